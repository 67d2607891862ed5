"""The steps that the fits for the training period and for other times share."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import Scaling, scaled_targets, target_scaling
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.band import fit_band
from kertile._model.centre.cells import Centre
from kertile._model.centre.held_out import fit_centre
from kertile._model.effects import EffectsFit
from kertile._model.gaps import complete_rows, fit_gaps
from kertile._model.inputs import InputMap, Sample, fit_inputs
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned
from kertile._model.kernel.relevance import relevance
from kertile._model.location import HeldOut, Known, Location, timeless
from kertile._model.model import Stages
from kertile._model.novelty import fit_novelty
from kertile._model.report import Trial
from kertile._model.sampling import evenly
from kertile._model.support import sign_bounds
from kertile._model.time.timeline import Timeline
from kertile._model.warping import TargetWarp
from kertile._model.weights import counting_weights, precisions
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Encoded:
    """The training rows as the stages see them. The sample's targets are scaled and pulled in."""

    data: TrainingData  # Its weights count independent rows.
    input_map: InputMap
    scaling: Scaling
    sample: Sample


@dataclass(frozen=True)
class Centred:
    learned: Learned
    warp: TargetWarp
    centre: Centre
    effects: EffectsFit
    shares: Array  # The relevance of the features,
    label_shares: Array  # and of the labels.
    rows: HeldOut
    complete: Rows  # The places among those of the ones that a band is fitted to.


def encode(
    data: TrainingData,
    kinds: list[Kind],
    time: int | None,
    job: Job,
    scaling: Scaling | None = None,
) -> Encoded | None:
    """None if the inputs can say nothing."""
    if len(data) < settings.LEAST_ROWS or data.y[0] == data.y[-1]:
        return None
    counted = replace(data, weights=counting_weights(data.weights))
    if not (encoded := fit_inputs(counted, kinds, time)):
        return None
    scaling = scaling or target_scaling(data.y, data.weights)
    y = scaled_targets(scaling, data.y)
    groups = np.arange(len(data)) if data.groups is None else data.groups
    sample = Sample(encoded[1], y, precisions(data.weights), groups, job.validation.clusters)
    return Encoded(counted, encoded[0], scaling, sample)


def unwarp_of(centred: Centred, job: Job) -> TargetWarp | None:
    """Quantiles pass through the target's warp, so only expectiles need it undone first."""
    return None if job.question.loss is QUANTILE else centred.warp


def fit_centred(
    table: Encoded, learned: Learned, job: Job, detrended: tuple[TargetWarp, Sample] | None = None
) -> Centred:
    """`detrended` is a warp, and the sample with what a trend leaves of the warped targets."""
    warp, sample = detrended or (learned.warp, table.sample)
    y, pulled_in = table.scaling.apply(table.data.y), table.sample.y
    if job.question.loss is QUANTILE:
        y, pulled_in = warp.apply(y), warp.apply(pulled_in)
    fitted, effects = fit_centre(sample, sample.y if detrended else pulled_in, learned, job)
    tested, estimate = fitted.rows, fitted.held_out
    shift, variance = (part[tested] for part in effects.held_out(job.validation))
    estimate = replace(estimate, value=estimate.value + shift + learned.corrections[tested])
    inputs = sample.inputs if len(tested) == len(sample) else sample.inputs[tested]
    rows = HeldOut(
        known=Known(inputs, estimate, variance, timeless(len(tested))),
        y=y[tested],
        pulled_in=pulled_in[tested],
        weights=table.data.weights[tested],
        origins=tested,
        clusters=sample.clusters[tested],
    )
    shares, label_shares = relevance(learned.kernel, sample.inputs)
    complete = complete_rows(table.input_map.encoding, table.data.X, shares, tested)
    complete = complete[evenly(len(complete), settings.ERROR_ROWS)]
    return Centred(learned, warp, fitted.centre, effects, shares, label_shares, rows, complete)


def finish(
    table: Encoded,
    centred: Centred,
    rows: HeldOut,
    location: Location,
    timeline: Timeline | None,
    job: Job,
) -> tuple[Trial, tuple[float, float]]:
    """Fit the band to the errors of these rows. Also return the bounds that the sign gives."""
    warp, shares = None if location.warp else centred.warp, centred.shares
    piles = centred.warp.apply(table.scaling.apply(job.piles))
    band, body, scaled, residuals = fit_band(
        rows, warp, location, centred.learned, shares, piles, job
    )

    # Gaps, support and novelty.
    known, nearest = body.known, centred.rows.known.estimate.nearest
    stages = Stages(
        target_scaling=table.scaling,
        warp=warp,
        inputs=table.input_map,
        metric=centred.learned.kernel.metric,
        effects=centred.effects.result(),
        centre=centred.centre,
        timeline=timeline,
        band=band,
        gaps=fit_gaps(
            shares, known.inputs, known.estimate.value - known.timing.shift, residuals, body.weights
        ),
        novelty=fit_novelty(table.sample.inputs.unskewed, shares, centred.label_shares, nearest),
    )
    zero = table.scaling.apply(np.zeros(1))
    zeros = ((warp.apply(zero) if warp else zero) - scaled.location) / scaled.scale
    trial = Trial(stages, rows, body.origins, scaled, table.data, centred.learned.optimism, job)
    return trial, sign_bounds(table.data.y, zeros, residuals, centred.learned.kernel.skew)

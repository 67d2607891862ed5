"""Fits the model, stage by stage in the order of docs/method.md."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import Scaling, target_scaling
from kertile._inputs.time import LEAST_TIMES
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.band import fit_band
from kertile._model.centre.cells import Centre
from kertile._model.centre.held_out import fit_centre
from kertile._model.effects import EffectsFit
from kertile._model.gaps import complete_rows, fit_gaps
from kertile._model.inputs import InputMap, Sample, fit_inputs
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned, learn_kernel
from kertile._model.kernel.relevance import relevance
from kertile._model.location import HeldOut, Known, Location, fit_location, timeless
from kertile._model.model import Model, Stages
from kertile._model.novelty import fit_novelty
from kertile._model.outliers import pull_in_outliers
from kertile._model.report import Trial
from kertile._model.sampling import evenly
from kertile._model.support import sign_bounds
from kertile._model.time.fit import fit_timeline, take_off_trend
from kertile._model.time.timeline import Timeline
from kertile._model.warping import UNWARPED, TargetWarp
from kertile._model.weights import counting_weights, precisions
from kertile._types import Array, Rows
from kertile._validation.order import serial_runs

PROGRESS_STEPS = 6  # What the calls of `Resources.advance` add up to.


class Fitted(NamedTuple):
    model: Model
    importances: Array  # Each column's share of the distance between rows.
    bounds: tuple[float, float]  # What the target's sign says of the predictions.
    trials: list[Trial]  # Of the training period, and then of the forecasts.


@dataclass(frozen=True)
class _Table:
    """The training rows as the stages see them. The sample's targets are scaled and pulled in."""

    data: TrainingData  # Its weights count independent rows.
    input_map: InputMap
    scaling: Scaling
    sample: Sample


@dataclass(frozen=True)
class _Centred:
    learned: Learned
    warp: TargetWarp
    centre: Centre
    effects: EffectsFit
    shares: Array  # The relevance of the features,
    label_shares: Array  # and of the labels.
    rows: HeldOut
    complete: Rows  # The places among those of the ones that a band is fitted to.


def fit_model(data: TrainingData, kinds: list[Kind], time: int | None, job: Job) -> Fitted:
    """The rows are in the order of their targets, and none is a copy of another."""
    constants = job.question.loss.sample_levels(data.y, data.weights, job.question.levels)
    if (table := _read(data, kinds, None, job)) is None:
        return Fitted(Model(constants, None, None), np.zeros(len(kinds)), (-np.inf, np.inf), [])

    # Outliers.
    pulled_in = pull_in_outliers(table.sample, job.resources.threads)
    table = replace(table, sample=replace(table.sample, y=pulled_in))

    # Kernel and centre. Rows that turn out to be in time order are held out by runs.
    job = job.taking(1 if time is None else 0.5)
    centred = _fit_centre(table, job)
    errors = centred.warp.apply(pulled_in[centred.rows.origins]) - centred.rows.known.estimate.value
    if time is None and (runs := serial_runs(job.validation, data.y, errors)) is not None:
        job = replace(job, validation=job.validation.by_runs(runs))
        table = replace(table, sample=replace(table.sample, groups=runs, clusters=runs))
        centred = _fit_centre(table, job.taking(0))

    # Band.
    rows = centred.rows[centred.complete]
    trial, bounds = _finish(
        table, centred, rows, fit_location(_unwarp(centred, job), rows), None, job
    )

    # The same again for other times than these.
    ahead, trials = None, [trial]
    if time is not None and (
        found := _fit_ahead(data, kinds, time, table, centred.learned.kernel.skew, job)
    ):
        ahead, signs, trials = found[0].stages, found[1], [trial, found[0]]
        bounds = (
            0.0 if min(bounds[0], signs[0]) > 0 else -np.inf,
            0.0 if max(bounds[1], signs[1]) < 0 else np.inf,
        )

    importances, encoding = np.zeros(len(kinds)), table.input_map.encoding
    np.add.at(importances, encoding.owners, centred.shares)
    importances[encoding.labelled] += centred.label_shares + centred.effects.priors()
    model = Model(constants, trial.stages, ahead)
    return Fitted(model, importances / importances.sum(), bounds, trials)


def _fit_ahead(
    data: TrainingData, kinds: list[Kind], time: int, within: _Table, skew: float, job: Job
) -> tuple[Trial, tuple[float, float]] | None:
    """Its kernel sees only the cycles of the time. A timeline forecasts what that leaves."""
    dated = np.flatnonzero(within.input_map.encoding.known(data.X, time))
    job = replace(job, validation=job.validation.afresh(dated))
    if len(np.unique(data.X[dated, time])) < LEAST_TIMES or not (
        table := _read(data.take(dated), kinds, time, job, within.scaling)
    ):
        return None
    table = replace(table, sample=replace(table.sample, y=within.sample.y[dated]))
    zero = float(table.scaling.apply(np.zeros(1))[0])
    trend, left, job = take_off_trend(
        table.data.X, kinds, time, table.input_map, table.sample, zero, skew, job
    )
    centred = _fit_centre(table, job, (trend.warp, left))
    unwarp, metric = _unwarp(centred, job), centred.learned.kernel.metric

    def in_sample(rows: Rows) -> Array:
        points, question = metric.points(left.inputs[rows]), job.question.without_levels()
        shifts = centred.effects.result().predict(left.inputs.labels[rows]).mean
        return centred.centre.estimate(points, question, job.resources.threads).value + shifts

    timeline, forecasts = fit_timeline(
        trend, left.y, centred.rows, centred.complete, in_sample, unwarp, job
    )
    # Forecasts from nearby origins share their errors, so the band is validated on long stretches.
    job = replace(job, validation=job.validation.by_runs(trend.stretches))
    kernel = replace(centred.learned.kernel, skew=trend.skew)
    optimism = (
        1
        + timeline.location.trust * (centred.learned.optimism - 1)
        + settings.TIME_FREEDOM / len(left)
    )
    centred = replace(centred, learned=replace(centred.learned, kernel=kernel, optimism=optimism))
    return _finish(table, centred, forecasts, Location(unwarp, 0.0, 1.0), timeline, job)


def _read(
    data: TrainingData,
    kinds: list[Kind],
    time: int | None,
    job: Job,
    scaling: Scaling | None = None,
) -> _Table | None:
    """None if the inputs can say nothing."""
    if len(data) < settings.LEAST_ROWS or data.y[0] == data.y[-1]:
        return None
    counted = replace(data, weights=counting_weights(data.weights))
    if not (encoded := fit_inputs(counted, kinds, time)):
        return None
    scaling = scaling or target_scaling(data.y, data.weights)
    y = scaling.apply(data.y)
    if not np.abs(y).max() <= 1e100:
        raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
    groups = np.arange(len(data)) if data.groups is None else data.groups
    sample = Sample(encoded[1], y, precisions(data.weights), groups, job.validation.clusters)
    return _Table(counted, encoded[0], scaling, sample)


def _unwarp(centred: _Centred, job: Job) -> TargetWarp | None:
    """Quantiles pass through the target's warp, so only expectiles need it undone first."""
    return None if job.question.loss is QUANTILE else centred.warp


def _learn_ahead(sample: Sample, job: Job) -> Learned:
    """Rows that follow one another are alike, so a spread of them teaches as much as all."""
    some = evenly(len(sample), int(np.clip(len(sample) // 3, *settings.AHEAD_ROWS)))
    learned, corrections = learn_kernel(sample[some], job, UNWARPED), np.zeros(len(sample))
    corrections[some] = learned.corrections
    optimism = 1 + (learned.optimism - 1) * len(some) / len(sample)
    return replace(learned, optimism=optimism, corrections=corrections)


def _fit_centre(
    table: _Table, job: Job, detrended: tuple[TargetWarp, Sample] | None = None
) -> _Centred:
    """`detrended` is a warp, and the sample with what a trend leaves of the warped targets."""
    sample = detrended[1] if detrended else table.sample
    learned = _learn_ahead(sample, job) if detrended else learn_kernel(sample, job)
    warp = detrended[0] if detrended else learned.warp
    y, pulled_in = table.scaling.apply(table.data.y), table.sample.y
    if job.question.loss is QUANTILE:
        y, pulled_in = warp.apply(y), warp.apply(pulled_in)
    fitted, effects = fit_centre(sample, sample.y if detrended else pulled_in, learned, job)
    tested, estimate = fitted.rows, fitted.held_out
    shift, variance = (part[tested] for part in effects.held_out(job.validation))
    estimate = replace(estimate, value=estimate.value + shift + learned.corrections[tested])
    rows = HeldOut(
        known=Known(sample.inputs[tested], estimate, variance, timeless(len(tested))),
        y=y[tested],
        pulled_in=pulled_in[tested],
        weights=table.data.weights[tested],
        origins=tested,
        clusters=sample.clusters[tested],
    )
    shares, label_shares = relevance(learned.kernel, sample.inputs)
    complete = complete_rows(table.input_map.encoding, table.data.X, shares, tested)
    complete = complete[evenly(len(complete), settings.ERROR_ROWS)]
    return _Centred(learned, warp, fitted.centre, effects, shares, label_shares, rows, complete)


def _finish(
    table: _Table,
    centred: _Centred,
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

"""Fits the model, stage by stage in the order of docs/method.md."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import target_scaling
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.blend import Blend, fit_blend
from kertile._model.centre.held_out import fit_centre
from kertile._model.gaps import complete_rows, fit_gaps
from kertile._model.inputs import InputMap, Sample, fit_inputs
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned, learn_kernel
from kertile._model.kernel.relevance import relevance
from kertile._model.levels import Levels, fit_levels, scale_residuals
from kertile._model.location import HeldOut, Known, Location, fit_location, measure_redundancy
from kertile._model.model import Model, Stages
from kertile._model.novelty import fit_novelty
from kertile._model.outliers import pull_in_outliers
from kertile._model.sampling import evenly
from kertile._model.scale import Scale, Scaled, fit_scale
from kertile._model.support import find_atoms, sign_bounds
from kertile._model.warping import TargetWarp
from kertile._model.weights import counting_weights, precisions
from kertile._types import Array

PROGRESS_STEPS = 6  # What the calls of `Resources.advance` add up to.


class Fitted(NamedTuple):
    model: Model
    importances: Array  # Each column's share of the distance between rows.
    bounds: tuple[float, float]  # What the target's sign says of the predictions.


def fit_model(data: TrainingData, kinds: list[Kind], job: Job) -> Fitted:
    """The rows are in the order of their targets, and none is a copy of another."""
    constants = job.question.loss.sample_levels(data.y, data.weights, job.question.levels)
    if len(data) >= settings.LEAST_ROWS and data.y[0] < data.y[-1]:
        weights = counting_weights(data.weights)
        if encoded := fit_inputs(replace(data, weights=weights), kinds):
            input_map, inputs = encoded
            groups = np.arange(len(data)) if data.groups is None else data.groups
            sample = Sample(
                inputs, data.y, precisions(data.weights), groups, job.validation.clusters
            )
            return _fit_stages(data, weights, input_map, sample, constants, job)
    return Fitted(Model(constants, None), np.zeros(len(kinds)), (-np.inf, np.inf))


def _fit_stages(
    data: TrainingData,
    weights: Array,
    input_map: InputMap,
    sample: Sample,
    constants: Array,
    job: Job,
) -> Fitted:
    # Outliers.
    scaling = target_scaling(data.y, data.weights)
    y = scaling.apply(data.y)
    if not np.abs(y).max() <= 1e100:
        raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
    sample = replace(sample, y=pull_in_outliers(replace(sample, y=y), job.resources.threads))

    # Kernel. Quantiles pass through the target's warp, so they are found on the warped target.
    learned = learn_kernel(sample, job)
    shares, label_shares = relevance(learned.kernel, sample.inputs)
    is_quantile = job.question.loss is QUANTILE
    warp = learned.warp if is_quantile else None
    y, pulled_in, zero = (
        warp.apply(part) if warp else part for part in (y, sample.y, scaling.apply(np.zeros(1)))
    )

    # Centre, with the categories' effects.
    fitted, effects = fit_centre(sample, pulled_in, learned, job)
    some = complete_rows(input_map.encoding, data.X, shares, fitted.rows)
    some = some[evenly(len(some), settings.ERROR_ROWS)]
    tested, estimate = fitted.rows[some], fitted.held_out[some]
    shift, variance = (part[tested] for part in effects.held_out(job.validation))
    estimate = replace(estimate, value=estimate.value + shift + learned.corrections[tested])
    rows = HeldOut(
        known=Known(sample.inputs[tested], estimate, variance),
        y=y[tested],
        pulled_in=pulled_in[tested],
        weights=weights[tested],
        slopes=warp.slope(warp.invert(estimate.value)) if warp else np.ones(len(tested)),
        origins=tested,
        clusters=sample.clusters[tested],
    )

    band = _fit_band(rows, None if warp else learned.warp, learned, shares, job)

    # Gaps, support and novelty.
    stages = Stages(
        target_scaling=scaling,
        warp=warp,
        inputs=input_map,
        metric=learned.kernel.metric,
        effects=effects.result(),
        centre=fitted.centre,
        location=band.location,
        scale=band.scale,
        levels=band.levels,
        blend=band.blend,
        gaps=fit_gaps(shares, rows.known.inputs, estimate.value, band.residuals, rows.weights),
        atoms=find_atoms(data.y) if is_quantile else np.empty(0),
        novelty=fit_novelty(sample.inputs.unskewed, shares, label_shares, fitted.held_out.nearest),
    )
    zeros = (zero - band.scaled.location) / band.scaled.scale
    bounds = sign_bounds(data.y, zeros, band.residuals, learned.kernel.skew)
    importances = np.zeros(data.X.shape[1])
    np.add.at(importances, input_map.encoding.owners, shares)
    importances[input_map.encoding.labelled] += label_shares + effects.priors()
    return Fitted(Model(constants, stages), importances / importances.sum(), bounds)


@dataclass(frozen=True)
class _Band:
    location: Location
    scale: Scale
    levels: Levels
    blend: Blend | None
    scaled: Scaled  # Of the held-out rows,
    residuals: Array  # and their scaled errors, as large as a new row's.


def _fit_band(
    rows: HeldOut, unwarp: TargetWarp | None, learned: Learned, shares: Array, job: Job
) -> _Band:
    # Scale.
    loss, location = job.question.loss, fit_location(unwarp, rows)
    centre = location.predict(rows.known.estimate)
    redundancy = measure_redundancy(rows, centre)
    margin = settings.CLEAR_GAIN_ON_CURVES if learned.kernel.rounded else settings.CLEAR_GAIN
    margin *= np.sqrt(redundancy) if len(centre) >= settings.FEW_ROWS else np.inf
    scale, scaled = fit_scale(rows, location, loss, shares, redundancy, margin)
    job.resources.advance(1)

    # Levels.
    points = scale.features.for_levels(rows.known, centre, scaled.noise)
    residuals = scale_residuals(rows, scaled, points, loss)
    levels = fit_levels(residuals, rows.weights.sum() / redundancy, job)
    job.resources.advance(1)

    # Blend.
    blend = fit_blend(rows, scaled, points, levels, margin, job)
    job.resources.advance(1)

    widened = scale.pivot + learned.optimism * (residuals.values - scale.pivot)
    levels = levels.widened(learned.optimism, scale.pivot)
    return _Band(location, scale, levels, blend, scaled, widened)

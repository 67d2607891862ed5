"""Fits the model, stage by stage in the order of docs/method.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import target_scaling
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.band import fit_band
from kertile._model.centre.held_out import fit_centre
from kertile._model.gaps import complete_rows, fit_gaps
from kertile._model.inputs import InputMap, Sample, fit_inputs
from kertile._model.job import Job
from kertile._model.kernel.learning import learn_kernel
from kertile._model.kernel.relevance import relevance
from kertile._model.location import HeldOut, Known, Location, fit_location, timeless
from kertile._model.model import Model, Stages
from kertile._model.novelty import fit_novelty
from kertile._model.outliers import pull_in_outliers
from kertile._model.sampling import evenly
from kertile._model.support import find_atoms, sign_bounds
from kertile._model.time.fit import add_timeline, take_off_trend
from kertile._model.warping import UNWARPED
from kertile._model.weights import counting_weights, precisions
from kertile._types import Array

PROGRESS_STEPS = 6  # What the calls of `Resources.advance` add up to.


class Fitted(NamedTuple):
    model: Model
    importances: Array  # Each column's share of the distance between rows.
    bounds: tuple[float, float]  # What the target's sign says of the predictions.


def fit_model(data: TrainingData, kinds: list[Kind], time: int | None, job: Job) -> Fitted:
    """The rows are in the order of their targets, and none is a copy of another."""
    constants = job.question.loss.sample_levels(data.y, data.weights, job.question.levels)
    if len(data) >= settings.LEAST_ROWS and data.y[0] < data.y[-1]:
        weights = counting_weights(data.weights)
        if encoded := fit_inputs(replace(data, weights=weights), kinds, time):
            input_map, inputs = encoded
            groups = np.arange(len(data)) if data.groups is None else data.groups
            sample = Sample(
                inputs, data.y, precisions(data.weights), groups, job.validation.clusters
            )
            return _fit_stages(data, kinds, time, weights, input_map, sample, constants, job)
    return Fitted(Model(constants, None), np.zeros(len(kinds)), (-np.inf, np.inf))


def _fit_stages(
    data: TrainingData,
    kinds: list[Kind],
    time: int | None,
    weights: Array,
    input_map: InputMap,
    sample: Sample,
    constants: Array,
    job: Job,
) -> Fitted:
    # Outliers.
    scaling = target_scaling(data.y, data.weights)
    y, zero = scaling.apply(data.y), scaling.apply(np.zeros(1))
    if not np.abs(y).max() <= 1e100:
        raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
    pulled_in = pull_in_outliers(replace(sample, y=y), job.resources.threads)
    sample = replace(sample, y=pulled_in)

    # Trend.
    trend = None
    if time is not None:
        trend, sample, job = take_off_trend(data.X, kinds, time, input_map, sample, zero[0], job)

    # Kernel. Quantiles pass through the target's warp, so they are found on the warped target.
    learned = learn_kernel(sample, job, UNWARPED if trend else None)
    shares, label_shares = relevance(learned.kernel, sample.inputs)
    is_quantile = job.question.loss is QUANTILE
    whole_warp = trend.warp if trend else learned.warp
    warp, unwarp = (whole_warp, None) if is_quantile else (None, whole_warp)
    y, pulled_in, zero = (warp.apply(part) if warp else part for part in (y, pulled_in, zero))

    # Centre, with the categories' effects.
    fitted, effects = fit_centre(sample, sample.y if trend else pulled_in, learned, job)
    shift, variance = (part[fitted.rows] for part in effects.held_out(job.validation))
    estimate = fitted.held_out
    estimate = replace(estimate, value=estimate.value + shift + learned.corrections[fitted.rows])
    rows = HeldOut(
        known=Known(sample.inputs[fitted.rows], estimate, variance, timeless(len(shift))),
        y=y[fitted.rows],
        pulled_in=pulled_in[fitted.rows],
        weights=weights[fitted.rows],
        origins=fitted.rows,
        clusters=sample.clusters[fitted.rows],
    )
    some = complete_rows(input_map.encoding, data.X, shares, fitted.rows)
    some = some[evenly(len(some), settings.ERROR_ROWS)]

    # Time, and the band: among the training rows, and ahead of them.
    timeline, ahead = None, None
    if trend:
        timeline, rows, forecasts = add_timeline(trend, sample, rows, some, unwarp, job)
        location = Location(unwarp, 0.0, 1.0)
        silent = replace(job, resources=replace(job.resources, advance=lambda done: None))
        ahead = fit_band(
            forecasts, warp, location, replace(learned, optimism=1.0), shares, silent
        ).band
    else:
        rows = rows[some]
        location = fit_location(unwarp, rows)
    band, scaled, residuals = fit_band(rows, warp, location, learned, shares, job)

    # Gaps, support and novelty.
    stages = Stages(
        target_scaling=scaling,
        warp=warp,
        inputs=input_map,
        metric=learned.kernel.metric,
        effects=effects.result(),
        centre=fitted.centre,
        timeline=timeline,
        band=band,
        ahead=ahead,
        gaps=fit_gaps(
            shares, rows.known.inputs, rows.known.estimate.value, residuals, rows.weights
        ),
        atoms=find_atoms(data.y) if is_quantile else np.empty(0),
        novelty=fit_novelty(sample.inputs.unskewed, shares, label_shares, fitted.held_out.nearest),
    )
    zeros = (zero - scaled.location) / scaled.scale
    bounds = sign_bounds(data.y, zeros, residuals, trend.skew if trend else learned.kernel.skew)
    importances = np.zeros(data.X.shape[1])
    np.add.at(importances, input_map.encoding.owners, shares)
    importances[input_map.encoding.labelled] += label_shares + effects.priors()
    return Fitted(Model(constants, stages), importances / importances.sum(), bounds)

"""Fits the model, stage by stage in the order of docs/method.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._model.job import Job
from kertile._model.kernel.learning import learn_kernel
from kertile._model.location import fit_location
from kertile._model.model import Model
from kertile._model.outliers import pull_in_outliers
from kertile._model.report import Trial
from kertile._model.settings import PERIODS
from kertile._model.steps import encode, finish, fit_centred, unwarp_of
from kertile._model.time.ahead import Within, fit_ahead
from kertile._types import Array
from kertile._validation.order import serial_runs

PROGRESS_STEPS = 6  # What the calls of `Resources.advance` add up to.


class Fitted(NamedTuple):
    model: Model
    importances: Array  # Each column's share of the distance between rows.
    bounds: tuple[float, float]  # What the target's sign says of the predictions.
    trials: list[Trial]  # Of the training period, and then of the forecasts.


def fit_model(data: TrainingData, kinds: list[Kind], time: int | None, job: Job) -> Fitted:
    """The rows are in the order of their targets, and none is a copy of another."""
    constants = job.question.loss.sample_levels(data.y, data.weights, job.question.levels)
    job = job.taking(1 if time is None else 0.5)
    if (found := _fit_within(data, kinds, time is None, job)) is None:
        return Fitted(Model(constants, None, None), np.zeros(len(kinds)), (-np.inf, np.inf), [])
    within, importances, bounds = found
    trial = within.trial

    # The same again for other times than these, when a target may come nearer to 0 than ever.
    if time is None or not (later := fit_ahead(data, kinds, time, within, job)):
        return Fitted(Model(constants, trial.stages, None), importances, bounds, [trial])
    ahead, signs = later
    low = 0.0 if min(bounds[0], signs[0]) > 0 else -np.inf
    high = 0.0 if max(bounds[1], signs[1]) < 0 else np.inf
    model = Model(constants, trial.stages, ahead.stages)
    return Fitted(model, importances, (low, high), [trial, ahead])


def _fit_within(
    data: TrainingData, kinds: list[Kind], is_timeless: bool, job: Job
) -> tuple[Within, Array, tuple[float, float]] | None:
    """Also return the importances and the bounds. None if the inputs can say nothing."""
    if (table := encode(data, kinds, None, job)) is None:
        return None

    # Outliers.
    pulled_in = pull_in_outliers(table.sample, job.resources.threads)
    table = replace(table, sample=replace(table.sample, y=pulled_in))

    # Kernel and centre. Rows that turn out to be in time order are held out by runs.
    centred = fit_centred(table, learn_kernel(table.sample, job), job)
    errors = centred.warp.apply(pulled_in[centred.rows.origins]) - centred.rows.known.estimate.value
    if is_timeless and (runs := serial_runs(job.validation, data.y, errors, PERIODS)) is not None:
        job = replace(job, validation=job.validation.by_runs(runs))
        table = replace(table, sample=replace(table.sample, groups=runs, clusters=runs))
        centred = fit_centred(table, learn_kernel(table.sample, job.taking(0)), job.taking(0))

    # Band.
    rows = centred.rows[centred.complete]
    location = fit_location(unwarp_of(centred, job), rows)
    trial, bounds = finish(table, centred, rows, location, None, job)

    importances, encoding = np.zeros(len(kinds)), table.input_map.encoding
    for columns in encoding.owners, encoding.partners:
        np.add.at(importances, columns, centred.shares / 2)
    importances[encoding.labelled] += centred.label_shares + centred.effects.priors()
    within = Within(trial, pulled_in, centred.learned.kernel.skew)
    return within, importances / importances.sum(), bounds

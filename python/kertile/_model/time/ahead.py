"""Fits the stages that forecast, in the order of docs/time.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.time import LEAST_TIMES
from kertile._model.inputs import Sample
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned, learn_kernel
from kertile._model.location import Location
from kertile._model.report import Trial
from kertile._model.sampling import evenly
from kertile._model.steps import encode, finish, fit_centred, unwarp_of
from kertile._model.time import settings
from kertile._model.time.alone import fit_no_centre, needs_kernel
from kertile._model.time.fit import fit_timeline, take_off_trend
from kertile._model.time.hindsight import as_forecast, in_hindsight
from kertile._model.warping import UNWARPED
from kertile._types import Array, Rows


class Within(NamedTuple):
    """What the fit for the training period hands on."""

    trial: Trial
    pulled_in: Array  # The scaled targets, but for outliers.
    skew: float


def _learn_ahead(sample: Sample, job: Job) -> Learned:
    """Rows that follow one another are alike, so a spread of them teaches as much as all."""
    some = evenly(len(sample), int(np.interp(len(sample), *settings.AHEAD_ROWS)))
    learned, corrections = learn_kernel(sample[some], job, UNWARPED), np.zeros(len(sample))
    corrections[some] = learned.corrections
    optimism = 1 + (learned.optimism - 1) * len(some) / len(sample)
    return replace(learned, optimism=optimism, corrections=corrections)


def fit_ahead(
    data: TrainingData, kinds: list[Kind], time: int, within: Within, job: Job
) -> tuple[Trial, tuple[float, float]] | None:
    """Its kernel sees only the cycles of the time. A timeline forecasts what that leaves."""
    stages = within.trial.stages
    dated = np.flatnonzero(stages.inputs.encoding.known(data.X, time))
    job = replace(job, validation=job.validation.afresh(dated), random=job.random.spawn(1)[0])
    if len(np.unique(data.X[dated, time])) < LEAST_TIMES:
        return None
    if not (table := encode(data.take(dated), kinds, time, job, stages.target_scaling)):
        return None
    table = replace(table, sample=replace(table.sample, y=within.pulled_in[dated]))
    zero = float(table.scaling.apply(np.zeros(1))[0])
    trend, left, job = take_off_trend(
        table.data.X, kinds, time, table.input_map, table.sample, zero, within.skew, job
    )
    if is_alone := not needs_kernel(table, trend, left):
        centred = fit_no_centre(table, trend, left, job)
    else:
        centred = fit_centred(table, _learn_ahead(left, job), job, (trend.warp, left))
    unwarp, metric = unwarp_of(centred, job), centred.learned.kernel.metric

    def in_sample(rows: Rows) -> Array:
        points, question = metric.points(left.inputs[rows]), job.question.without_levels()
        shifts = centred.effects.result().predict(left.inputs.labels[rows]).mean
        return centred.centre.estimate(points, question, job.resources.threads).value + shifts

    timeline, forecasts, surprises = fit_timeline(
        trend, left.y, centred.rows, centred.complete, in_sample, unwarp, job
    )
    # Forecasts from nearby origins share their errors, so the band is validated on long stretches.
    job = replace(job, validation=job.validation.by_runs(trend.stretches))
    kernel = replace(centred.learned.kernel, skew=trend.skew)
    optimism = 1 + timeline.location.trust * (centred.learned.optimism - 1)
    optimism += settings.TIME_FREEDOM / len(left)
    centred = replace(centred, learned=replace(centred.learned, kernel=kernel, optimism=optimism))
    timeline, location = replace(timeline, is_alone=is_alone), Location(unwarp, 0.0, 1.0)
    trial, bounds = finish(
        table, centred, in_hindsight(forecasts, surprises), location, timeline, job
    )
    return as_forecast(trial, forecasts, surprises), bounds

"""What a fit can say of itself: how rows were held out, and how well it predicted them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from kertile._inputs.columns import MISSING, Kind
from kertile._inputs.data import TrainingData
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.band import Law
from kertile._model.job import Job, Question
from kertile._model.location import HeldOut, Known
from kertile._model.model import Model, Stages
from kertile._model.sampling import evenly
from kertile._model.scale import Scale, Scaled
from kertile._types import Array, Rows
from kertile._validation.plan import Validation

Holding = Literal["singly", "groups", "runs", "splits"]

_LEAST_SAMPLE, _SAMPLE_SHARE = 2000, 0.1  # Of the held-out rows: about 1% of the fit's time.
_USUAL_INTERVAL = (0.05, 0.95)
_HORIZON_BANDS = 3
_ORIGIN_BANDS = 10  # A forecast's rival, the constant of the rows before it, is renewed so often.


class Trial(NamedTuple):
    """Fitted stages, and the held-out rows that their band was fitted to."""

    stages: Stages
    rows: HeldOut
    body: Rows  # The origins of those that the scale was fitted to,
    scaled: Scaled  # and the scale of each as it would be without that row.
    data: TrainingData  # What the rows' origins number.
    optimism: float  # A new row's error over theirs.
    job: Job


@dataclass(frozen=True)
class Scores:
    """Weighted means over some rows, for each level."""

    loss: Array  # Of the target over `Figures.unit`.
    below: Array  # The share of targets below the prediction; for expectiles, of the errors' sum.
    at_most: Array  # The same with the targets that equal it.
    prediction: Array  # Over the unit too.


@dataclass(frozen=True)
class Figures:
    rows: int
    unit: float
    horizons: tuple[float, float]  # The least and the most, in the time column's units.
    error: float  # The standard error of the model's loss over all levels, as a share of it.
    model: Scores
    constant: Scores


@dataclass(frozen=True)
class Report:
    rows: int  # With a weight above 0,
    distinct: int  # and once copies are merged.
    missing: Array  # Each column's share of missing values.
    holding: Holding
    parts: int  # Held out in turn.
    skips_gaps: bool  # The figures leave out rows that lack an input that matters.
    learned: int  # The centre's rows at the end of the fit. Later rows add to them.
    levels: Array  # Of the figures: the model's own, and beside a single quantile an interval's.
    held_out: Figures | None  # None if the model is a constant.
    forecasts: list[Figures]  # At all horizons, and then from the near to the far.


def make_report(
    trials: list[Trial],
    given: TrainingData,
    kinds: list[Kind],
    validation: Validation,
    model: Model,
    asked: Question,
    clip: tuple[float, float],
) -> Report:
    """The first trial is of the training period, and a second is of the forecasts."""
    holding, parts = _holding(trials[0].job.validation if trials else validation)
    if asked.loss is QUANTILE and len(asked.levels) == 1:
        own = np.round(asked.levels, 15)  # 1 - 0.95 is not quite 0.05.
        asked = replace(asked, levels=np.union1d(own, _USUAL_INTERVAL))
    is_category = np.equal(kinds, "category")
    missing = np.count_nonzero(np.isnan(given.X), axis=0).astype(float)
    missing[is_category] = np.count_nonzero(given.X[:, is_category] == MISSING, axis=0)
    return Report(
        rows=len(given),
        distinct=len(validation.origins),
        missing=missing / len(given),
        holding=holding,
        parts=parts,
        skips_gaps=bool(trials) and _skips_gaps(trials[0]),
        learned=len(trials[0].stages.centre.y) if trials else 0,
        levels=asked.levels,
        held_out=_judge(trials[0], model, asked, clip)[0] if trials else None,
        forecasts=_judge(trials[1], model, asked, clip) if len(trials) > 1 else [],
    )


def _holding(validation: Validation) -> tuple[Holding, int]:
    if validation.splits:
        return "splits", len(validation.splits)
    parts = int(validation.folds.max()) + 1
    if validation.groups is not None:
        return "groups", parts
    return "runs" if parts < len(validation.folds) else "singly", parts


def _skips_gaps(trial: Trial) -> bool:
    tests = [test for _, test in trial.job.validation.splits]
    tested = len(np.unique(np.concatenate(tests))) if tests else len(trial.data)
    return len(trial.rows.y) < min(tested, settings.ERROR_ROWS)


@dataclass(frozen=True)
class _HeldOutScale(Scale):
    """Gives the rows that it was fitted to the scales that they would have without themselves."""

    places: Rows
    scaled: Scaled

    def predict(self, rows: Known, location: Array) -> Scaled:
        found = super().predict(rows, location)
        found[self.places] = self.scaled
        return found


def held_out_law(trial: Trial, some: Rows) -> Law:
    """Return these rows' law in y's units, from a centre and a scale that have not seen them.

    The widening that is meant for new rows is undone too, and the loss grows by it instead.
    """
    rows, band = trial.rows[some], trial.stages.band.widened(1 / trial.optimism)
    in_body = np.isin(trial.rows.origins, trial.body)
    places = np.flatnonzero(in_body[some])
    scaled = trial.scaled[in_body.cumsum()[some[places]] - 1]
    band = replace(band, scale=_HeldOutScale(**vars(band.scale), places=places, scaled=scaled))
    # Of the neighbours' levels, the rows have only the anchors.
    estimate, question = rows.known.estimate, trial.job.question.inner()
    local = estimate.local_levels @ question.mixing()
    known = replace(rows.known, estimate=replace(estimate, local_levels=local))
    law = trial.stages.in_units(band.predict(known, trial.job.resources.threads)[1])
    return replace(law, levels=np.sort(law.levels, axis=1))


def _judge(
    trial: Trial, whole: Model, question: Question, clip: tuple[float, float]
) -> list[Figures]:
    """Return the figures of a sample of the rows, and then those of each band of horizons."""
    data, count = trial.data, len(trial.rows.y)
    some = evenly(count, max(_LEAST_SAMPLE, int(_SAMPLE_SHARE * count)))
    rows, unit = trial.rows[some], float(trial.stages.target_scaling.scale)
    y, weights = data.y[rows.origins] / unit, data.weights[rows.origins]
    predictions = whole.read(held_out_law(trial, some), clip, question) / unit
    parts, horizons = [np.arange(len(y))], np.zeros(len(y))
    if timeline := trial.stages.timeline:
        times, step = data.X[:, timeline.column], timeline.layers.layers[0].process.clock.step
        horizons = step * np.expm1(rows.known.timing.horizon[:, 0])
        constants = _past_constants(data, times, times[rows.origins] - horizons, question) / unit
        parts += _bands(np.round(horizons / step), _HORIZON_BANDS)
    else:
        constants = question.loss.sample_levels(data.y, data.weights, question.levels) / unit
        constants = np.broadcast_to(constants, predictions.shape)
    growth = trial.optimism**question.loss.degree
    figures = []
    for part in parts:
        model, constant = (
            _score(y[part], levels[part], weights[part], question)
            for levels in (predictions, constants)
        )
        ends = horizons[part].min(), horizons[part].max()
        model = replace(model, loss=growth * model.loss)
        losses = question.loss.values(y[part, None] - predictions[part], question.levels)
        error = _relative_error(losses.sum(axis=1), weights[part], rows.clusters[part])
        figures.append(Figures(len(part), unit, ends, error, model, constant))
    return figures


def _relative_error(losses: Array, weights: Array, clusters: Rows) -> float:
    shares = weights * losses / (weights @ losses + 1e-300)
    return float(
        np.linalg.norm(np.bincount(clusters, shares - shares.sum() * weights / weights.sum()))
    )


def _bands(values: Array, count: int) -> list[Rows]:
    """Part the rows by rising value into bands of much the same size. Ties stay together."""
    numbers = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _past_constants(data: TrainingData, times: Array, origins: Array, question: Question) -> Array:
    """Return for each forecast the levels of the targets that were known at about its origin."""
    constants = np.empty((len(origins), len(question.levels)))
    for part in _bands(origins, _ORIGIN_BANDS):
        past = np.flatnonzero(times <= max(np.median(origins[part]), times.min()))
        past = past[evenly(len(past), _LEAST_SAMPLE)]
        constants[part] = question.loss.sample_levels(
            data.y[past], data.weights[past], question.levels
        )
    return constants


def _score(y: Array, predictions: Array, weights: Array, question: Question) -> Scores:
    residuals = y[:, None] - predictions
    sizes = weights[:, None] * np.abs(residuals) ** (question.loss.degree - 1)
    total = sizes.sum(axis=0) + 1e-300
    return Scores(
        loss=question.loss.means(y, predictions, question.levels, weights),
        below=np.sum(sizes * (residuals < 0), axis=0) / total,
        at_most=np.sum(sizes * (residuals <= 0), axis=0) / total,
        prediction=weights @ predictions / weights.sum(),
    )

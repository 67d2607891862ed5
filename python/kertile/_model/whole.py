"""Fits what a model knows of y alone, around its stages: the piles, the atoms, the constants."""

from dataclasses import replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._losses import QUANTILE
from kertile._model import band_settings, settings
from kertile._model.censored.completion import ROUNDS, complete
from kertile._model.censored.constant import fit_constant
from kertile._model.fit import Fitted, fit_model
from kertile._model.job import Job, Question
from kertile._model.model import Model
from kertile._model.piles import find_piles
from kertile._model.sampling import evenly
from kertile._model.steps import encode
from kertile._model.support import find_atoms
from kertile._model.tails import fit_tails
from kertile._model.weights import counting_weights
from kertile._types import Array, Flags


def _quantiles(y: Array, weights: Array, question: Question) -> Array:
    """Return a sample's quantiles, with tails beyond it."""
    inner = QUANTILE.sample_levels(y, weights, question.inner().levels)[None]
    if y[0] == y[-1]:
        return np.full(len(question.levels), y[0])
    scale = np.array([(inner[0, -1] - inner[0, 0]) or (y[-1] - y[0])])
    counts = counting_weights(weights) if len(y) >= settings.LEAST_ROWS else np.ones(len(y))
    anchors = np.broadcast_to(inner[:, [0, inner.size // 2, -1]], (len(y), 3))
    return fit_tails(anchors, scale.repeat(len(y)), y, counts).around(inner, scale)[0]


def fit_whole(
    data: TrainingData, kinds: list[Kind], time: int | None, bounds: tuple[float, float], job: Job
) -> Fitted:
    """As `fit_model`. The `bounds` are those of the predictions, on which targets may pile up.

    Where most targets lie on a pile at one end, expectiles too are read from a distribution.
    """
    if data.censored is not None:
        return _fit_censored(data, data.censored, kinds, time, bounds, job)
    piles = find_piles(data, bounds)
    if job.question.loss is QUANTILE:
        return _fit_quantiles(data, kinds, time, replace(job, piles=piles))
    for end in np.intersect1d(piles, data.y[[0, -1]]):
        if np.average(data.y == end, weights=data.weights) > band_settings.MAJOR_PILE:
            job = replace(job, question=replace(job.question, loss=QUANTILE), piles=piles)
            fitted = _fit_quantiles(data, kinds, time, job)
            return fitted._replace(model=_balanced(fitted.model, data, end, bounds, job))
    fitted = fit_model(data, kinds, time, job)
    return fitted._replace(
        model=replace(fitted.model, loss="expectile", levels=job.question.levels)
    )


def _fit_censored(
    data: TrainingData,
    censored: Flags,
    kinds: list[Kind],
    time: int | None,
    bounds: tuple[float, float],
    job: Job,
) -> Fitted:
    """The trials' targets are in part drawn."""
    if encode(data, kinds, None, job) is None:
        model = fit_constant(data.y, censored, data.weights)
        return Fitted(model, np.zeros(len(kinds)), (-np.inf, np.inf), [])
    y = complete(data, censored, kinds, time, fit_whole, job.taking(ROUNDS / (ROUNDS + 1)))
    order = np.argsort(y, kind="stable")
    job = replace(job.taking(1 / (ROUNDS + 1)), validation=job.validation.reordered(order))
    return fit_whole(replace(data, y=y, censored=None).take(order), kinds, time, bounds, job)


def _balanced(
    model: Model, data: TrainingData, pile: float, bounds: tuple[float, float], job: Job
) -> Model:
    """Make the training rows' means add up to their targets, wild ones included."""
    some = evenly(len(data), band_settings.BALANCE_ROWS)
    means = model.distribution(model.predict(data.X[some], job.resources.threads)[0], bounds).mean()
    predicted = np.average(means - pile, weights=data.weights[some])
    seen = np.average(np.clip(data.y, *bounds) - pile, weights=data.weights)
    return replace(model, balance=seen / predicted) if np.sign(seen) * predicted > 0 else model


def _fit_quantiles(data: TrainingData, kinds: list[Kind], time: int | None, job: Job) -> Fitted:
    fitted, question, piles = fit_model(data, kinds, time, job), job.question, job.piles
    is_on = data.y[:, None] == piles
    is_free = ~is_on.any(axis=1)
    model = replace(
        fitted.model,
        constants=_quantiles(data.y[is_free], data.weights[is_free], question),
        levels=question.levels,
        atoms=find_atoms(data.y),
        piles=piles,
        shares=data.weights @ is_on / data.weights.sum(),
    )
    return fitted._replace(model=model)

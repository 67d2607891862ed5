"""Fits what a model knows of y alone, around its stages: the piles, the atoms, the constants."""

from dataclasses import replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.fit import Fitted, fit_model
from kertile._model.job import Job, Question
from kertile._model.piles import find_piles
from kertile._model.support import find_atoms
from kertile._model.tails import fit_tails
from kertile._model.weights import counting_weights
from kertile._types import Array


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
    """As `fit_model`. The `bounds` are those of the predictions, on which targets may pile up."""
    question = job.question
    if question.loss is not QUANTILE:
        fitted = fit_model(data, kinds, time, job)
        return fitted._replace(model=replace(fitted.model, levels=question.levels))
    atoms = find_atoms(data.y)
    piles = find_piles(data, bounds, len(atoms) > 0)
    fitted = fit_model(data, kinds, time, replace(job, piles=piles))
    is_on = data.y[:, None] == piles
    is_free = ~is_on.any(axis=1)
    model = replace(
        fitted.model,
        constants=_quantiles(data.y[is_free], data.weights[is_free], question),
        levels=question.levels,
        atoms=atoms,
        piles=piles,
        shares=data.weights @ is_on / data.weights.sum(),
    )
    return fitted._replace(model=model)

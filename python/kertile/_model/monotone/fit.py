"""Puts a fitted model under monotone constraints, and keeps it there as it takes in rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._model.background import by_weight
from kertile._model.model import Model, Stages
from kertile._model.monotone import settings
from kertile._model.monotone.anchors import fit_constrained
from kertile._model.monotone.layer import Monotone
from kertile._model.monotone.layer_fit import Lesson, fit_layer
from kertile._model.sampling import scattered
from kertile._types import Array


class Setting(NamedTuple):
    worth: Array  # Each column's importance.
    bounds: tuple[float, float]  # Of the predictions.
    threads: int

    def sides(self, piles: Array) -> Array:
        return 1.0 * (piles > self.bounds[0]) - (piles < self.bounds[1])


def constrain(model: Model, data: TrainingData, signs: Array, setting: Setting) -> Model:
    """`signs` has each column's direction. A constant needs no constraint."""
    if model.stages is None or not signs.any():
        return model
    X = _without_sentinels(data.X, signs, model.stages)
    rows = X[by_weight(data.weights, min(len(X), settings.KEPT_ROWS))]
    return _with_layers(model, _with_ends(rows, X, signs), len(X), signs, setting)


def reconstrain(model: Model, new: TrainingData, setting: Setting) -> Model:
    """The free model has taken in these rows, and tells of them through the anchors at once."""
    old = model.monotone
    assert old and model.stages
    signs, count = np.zeros(len(setting.worth)), old.count + len(new)
    signs[old.constrained.columns] = old.constrained.signs
    X, size = _without_sentinels(new.X, signs, model.stages), min(count, settings.KEPT_ROWS)
    added = X[by_weight(new.weights, -(-size * len(new) // count))]
    kept = old.rows[np.sort(scattered(len(old.rows))[: size - len(added)])]
    rows = _with_ends(np.vstack([kept, added]), np.vstack([old.rows, X]), signs)
    has_same_piles = np.array_equal(old.within.outputs.sides, setting.sides(model.piles))
    if has_same_piles and count < settings.REFIT_GROWTH * old.learned_from:
        return replace(model, monotone=replace(old, rows=rows, count=count))
    return _with_layers(model, rows, count, signs, setting)


def _without_sentinels(X: Array, signs: Array, stages: Stages) -> Array:
    X = X.copy()
    for column in np.flatnonzero(signs).tolist():
        X[~stages.inputs.encoding.known(X, column), column] = np.nan
    return X


def _with_ends(rows: Array, X: Array, signs: Array) -> Array:
    """Add the rows of X that widen the range of a constrained column."""
    sample, whole = (
        np.nan_to_num(np.hstack([part[:, signs != 0], -part[:, signs != 0]]), nan=np.inf)
        for part in (rows, X)
    )
    is_wider = whole.min(axis=0) < sample.min(axis=0)
    return np.vstack([rows, X[np.unique(whole.argmin(axis=0)[is_wider])]])


def _with_layers(model: Model, rows: Array, count: int, signs: Array, setting: Setting) -> Model:
    constrained, sides = fit_constrained(rows, signs), setting.sides(model.piles)
    lesson = Lesson(rows, count, constrained, setting.worth, sides)
    within, pattern, misfit = fit_layer(model, lesson, setting.threads)

    # A constrained time must not choose between layers, so its forecasts follow the end's slope.
    ahead, dated = None, rows[model.has_time(rows)]
    timeline = model.ahead and model.ahead.timeline
    if timeline and not signs[timeline.column] and len(dated) > 1:
        # The forecasts' own stages are asked about the training period, whose rows are known.
        later = replace(model, stages=model.ahead, ahead=None)
        ahead = fit_layer(later, lesson._replace(rows=dated), setting.threads).layer
    monotone = Monotone(constrained, within, ahead, pattern, misfit, rows, count, count)
    return replace(model, monotone=monotone)

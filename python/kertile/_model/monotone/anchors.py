"""A row's anchors: the same row, with typical values in its constrained columns.

They depend on the other columns alone, so rows that differ in constrained ones share them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from kertile._model.inputs import InputMap
from kertile._model.monotone import settings
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Constrained:
    columns: Rows
    signs: Array
    values: Array  # For each column some quantiles, the ends included, from the lowest prediction.

    def blinded(self, X: Array) -> Array:
        """Return the rows with medians for their constrained values. A gap stays one."""
        return self.with_values(X, self.values[:, self.values.shape[1] // 2])

    def with_values(self, X: Array, values: Array) -> Array:
        X = X.copy()
        X[:, self.columns] = np.where(np.isnan(X[:, self.columns]), np.nan, values)
        return X

    def places(self, values: Array) -> Array:
        """Scale the values, along a last axis, so that the training range runs from 0 to 1."""
        first, last = self.values[:, 0] / 2, self.values[:, -1] / 2  # Halves cannot overflow.
        with np.errstate(over="ignore"):
            places = (values / 2 - first) / np.where(first == last, np.inf, last - first)
        return np.clip(places, -settings.TREND_REACH, 1 + settings.TREND_REACH)


def fit_constrained(X: Array, signs: Array) -> Constrained:
    columns, values = np.flatnonzero(signs), []
    for column in columns:
        known = np.sort(X[~np.isnan(X[:, column]), column])[:: int(signs[column])]
        places = np.linspace(0, len(known) - 1, settings.ANCHOR_VALUES).round().astype(np.intp)
        values.append(known[places] if len(known) else np.zeros(len(places)))
    return Constrained(columns, signs[columns], np.array(values))


@dataclass(frozen=True)
class Anchors:
    inputs: InputMap
    features: Rows  # The most important first.
    slopes: Array  # Of the constrained values' normal scores, on the features.
    offsets: Array  # Of each anchor's scores.

    def describe(self, blinded: Array) -> Array:
        return self.inputs.apply(blinded).bounded[:, self.features]

    def values(self, features: Array, constrained: Constrained) -> Array:
        """Return each anchor's constrained values, for each row."""
        count, size = constrained.values.shape
        shares = ndtr(features @ self.slopes + self.offsets[:, None])
        return constrained.values[np.arange(count), np.rint(shares * (size - 1)).astype(np.intp)]


def fit_anchors(inputs: InputMap, X: Array, constrained: Constrained, worth: Array) -> Anchors:
    """Put them where the data are, since the free model knows little elsewhere.

    `worth` is each column's importance.
    """
    features = inputs.apply(constrained.blinded(X)).bounded
    order = np.argsort(-worth[inputs.encoding.owners], kind="stable")
    order = order[np.ptp(features, axis=0)[order] > 0][: settings.ANCHOR_FEATURES]
    features, values = features[:, order], X[:, constrained.columns] * constrained.signs
    ranks = rankdata(values, axis=0, nan_policy="omit")
    scores = np.nan_to_num(ndtri((ranks - 0.5) / np.maximum(np.sum(ranks > 0, axis=0), 1)))
    centred = features - features.mean(axis=0)
    slopes = np.linalg.solve(
        centred.T @ centred + len(order) * np.eye(len(order)), centred.T @ scores
    )
    left = scores - features @ slopes
    middle, left = left.mean(axis=0), left - left.mean(axis=0)

    # The anchors lie along a rising line, which is short if the data hardly vary that way.
    step, count = left.std(axis=0), len(middle)
    distance = step @ np.linalg.solve(left.T @ left / len(left) + 1e-6 * np.eye(count), step)
    step *= np.sqrt(count / max(distance, count))
    return Anchors(inputs, order, slopes, middle + np.outer(settings.ANCHOR_SCORES, step))

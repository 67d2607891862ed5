"""The pinball loss of `min(target, bound) - min(prediction, bound)`, in expectation.

Its slope in the prediction q is `P(bound > q | x) (F(q | x) - τ)`, so it is least at the true
quantile. Unlike weights by the inverse of that chance, it stays finite where the chance is 0.

Targets have shape (t, n), and predictions (t, n, k).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kertile._censoring.kaplan_meier import kaplan_meier
from kertile._censoring.strata import fit_strata
from kertile._inputs.columns import read_table
from kertile._inputs.data import check_censored
from kertile._inputs.holders import unpack
from kertile._types import Array, Flags, Rows, Table


@dataclass(frozen=True)
class _Target:
    y: Array
    censored: Flags
    weights: Array
    strata: list[Rows]

    def losses(self, predictions: Array, levels: Array) -> Array:
        """Return each level's mean loss."""
        totals = levels * (self.weights @ np.maximum(self.y[:, None] - predictions, 0))
        for rows in self.strata:
            followed = kaplan_meier(self.y[rows], self.censored[rows], self.weights[rows])
            exact = rows[~self.censored[rows]]
            y = self.y[exact, None]
            seen = followed.integral(y, np.maximum(predictions[exact], y))
            chances = np.maximum(followed.at(y), np.finfo(float).tiny)
            totals += (1 - levels) * (self.weights[exact] @ (seen / chances))
        return totals / self.weights.sum()

    def d2(self, predictions: Array, levels: Array) -> float:
        quantiles = kaplan_meier(self.y, ~self.censored, self.weights).quantiles(levels)
        constants = np.broadcast_to(np.minimum(quantiles, self.y.max()), predictions.shape)
        achieved, baseline = (self.losses(each, levels).sum() for each in (predictions, constants))
        return float(1 - achieved / baseline) if baseline > 0 else float(achieved == 0)


def _targets(y: Array, weights: Array, censored: Any, X: Table | None) -> Iterator[_Target]:
    """Leave out the rows of weight 0."""
    count, kept = y.shape[1], weights > 0
    flags = check_censored(censored, count, len(y))
    table, schema = read_table(np.zeros((count, 1)) if X is None else unpack(X), None)
    if len(table) != count:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {len(table)} rows, and y_true {count}."
        )
    table, kinds, weights = table[kept], [column.kind for column in schema], weights[kept]
    for values, is_bound in zip(y[:, kept], flags[:, kept], strict=True):
        strata = fit_strata(table, kinds, values, is_bound, weights).members(table)
        yield _Target(values, is_bound, weights, list(strata.values()))


def censored_losses(
    y: Array, predictions: Array, levels: Array, weights: Array, censored: Any, X: Table | None
) -> Array:
    """Return the mean loss of each target at each level."""
    pairs = zip(_targets(y, weights, censored, X), predictions[:, weights > 0], strict=True)
    return np.array([target.losses(own, levels) for target, own in pairs])


def censored_d2(
    y: Array, predictions: Array, levels: Array, weights: Array, censored: Any, X: Table
) -> float:
    """Return the share of the loss of Kaplan and Meier's constants that is saved."""
    pairs = zip(_targets(y, weights, censored, X), predictions[:, weights > 0], strict=True)
    return float(np.mean([target.d2(own, levels) for target, own in pairs]))

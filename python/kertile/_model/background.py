"""A few training rows that stand for all, against which predictions are explained."""

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._types import Array, Rows

BACKGROUND_ROWS = 100  # As many as shap takes. An explanation's time grows with them.
_CANDIDATES = 1000
_COLUMNS = 16  # The most important are matched,
_CUTS = 8  # each in its mean, its spread, and its share of rows below so many quantiles.


def by_weight(weights: Array, count: int) -> Rows:
    """Return `count` evenly spaced rows, each about as often as its weight asks."""
    totals = weights.cumsum()
    return totals[:-1].searchsorted((np.arange(count) + 0.5) / count * totals[-1])


def choose_background(data: TrainingData, worth: Array) -> Array:
    """Take all of a few rows. Of more, herd some whose columns are spread as those of all are.

    Each next row is the one that best mends the means of some features. That misses a column's mean
    effect by several times less than a random sample does. A heavy row comes several times. `worth`
    is each column's importance.
    """
    if len(data) <= BACKGROUND_ROWS:
        return data.X[
            by_weight(data.weights, BACKGROUND_ROWS if np.ptp(data.weights) else len(data))
        ]
    some = by_weight(data.weights, min(len(data), _CANDIDATES))
    columns = np.argsort(-worth, kind="stable")[:_COLUMNS]
    values = np.nan_to_num(data.X[np.ix_(some, columns)].T, nan=np.inf)
    cuts = np.sort(values)[:, by_weight(np.ones(len(some)), _CUTS)].T[:, :, None]
    finite = np.where(np.isfinite(values), values, 0)
    finite /= np.abs(finite).max(axis=1, keepdims=True) + 1e-300
    finite -= finite.mean(axis=1, keepdims=True)
    standard = finite / (finite.std(axis=1, keepdims=True) + 1e-12)
    features = np.concatenate([values <= cuts, [standard, 2 * np.abs(standard)]], dtype=float)
    features *= (worth[columns, None] + 1e-6) ** 0.25
    features = features.reshape(-1, len(some))
    features = (features - features.mean(axis=1, keepdims=True)).astype(np.float32)

    costs, chosen = np.einsum("ij,ij->j", features, features) / 2, []
    for _ in range(BACKGROUND_ROWS):
        chosen.append(best := costs.argmin())
        costs += features[:, best] @ features
        costs[best] = np.inf
    return data.X[some[np.sort(chosen)]]

"""What the user's weights mean to a model of noise, which counts observations."""

import numpy as np

from kertile._model import settings
from kertile._types import Array, Rows


def counting_weights(weights: Array) -> Array:
    """Scale the weights to sum to the number of independent rows, with no few rows dominant."""
    capped = np.minimum(weights, np.sort(weights)[-settings.LEAST_ROWS])
    capped /= capped.max()
    return capped / np.average(capped, weights=capped)


def precisions(weights: Array, copies: Rows) -> Array:
    """Return how many observations each row counts as, together with its copies."""
    totals = np.bincount(copies, weights)
    distinct = totals[totals > 0]
    heavy = np.quantile(distinct, 1 - settings.HEAVY_SHARE)
    unit = min(np.average(distinct, weights=distinct), heavy)
    return np.minimum(totals[copies] / unit, settings.MOST_PRECISION)

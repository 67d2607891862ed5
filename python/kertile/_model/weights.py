"""What the user's weights mean to a model of noise, which counts observations."""

import numpy as np

from kertile._model import settings
from kertile._types import Array


def counting_weights(weights: Array) -> Array:
    """Scale the weights to sum to the number of independent rows, with no few rows dominant."""
    capped = np.minimum(weights, np.sort(weights)[-settings.LEAST_ROWS])
    capped /= capped.max()
    return capped / np.average(capped, weights=capped)


def precisions(weights: Array) -> Array:
    """Return how many observations each row counts as."""
    unit = min(np.average(weights, weights=weights), np.quantile(weights, 1 - settings.HEAVY_SHARE))
    return np.minimum(weights / unit, settings.MOST_PRECISION)

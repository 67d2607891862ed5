"""The values that the target can take: only those seen, if it is discrete, or only one sign."""

import numpy as np

from kertile._model import band_settings, settings
from kertile._types import Array


def find_atoms(y: Array) -> Array:
    """Return the values of a discrete target: one that seldom takes a value only once."""
    values, counts = np.unique(y, return_counts=True)
    return values if np.sum(counts == 1) <= settings.SINGLE_SHARE * len(y) else values[:0]


def sign_bounds(y: Array, zeros: Array, residuals: Array, skew: float) -> tuple[float, float]:
    """Keep predictions on the targets' side of zero, if it is no chance that they all lie there.

    It is none if the warp is like a logarithm, or if the scaled `residuals` would have carried some
    rows across. `zeros` is the scaled residual of a target of 0, for each row.
    """
    sign = np.sign(y[0])
    if np.any(np.sign(y) != sign):
        return -np.inf, np.inf
    crossings = np.searchsorted(np.sort(sign * residuals), sign * zeros).sum() / len(residuals)
    if crossings < band_settings.CLEAR_CROSSINGS and sign * skew < band_settings.LOG_LIKE_SKEW:
        return -np.inf, np.inf
    return (y.min() / 2, np.inf) if sign > 0 else (-np.inf, y.max() / 2)

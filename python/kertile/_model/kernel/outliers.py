"""Gives more noise to rows that the others predict badly, as under Student's t distribution."""

import numpy as np

from kertile._model import settings
from kertile._types import Array


def outlier_factors(coef: Array, precision: Array, noise: Array, factors: Array) -> Array:
    """Return what each row's `noise` should be multiplied by, given a fit with `factors`."""
    residual = coef / precision
    variance = np.maximum(1 / precision - noise * factors, 0)
    for _ in range(settings.OUTLIER_ROUNDS):
        share = 1 / (1 + variance / (noise * factors))
        square = ((residual * share) ** 2 + variance * share) / noise
        factors = (settings.TAIL_DEGREES + square) / (settings.TAIL_DEGREES + 1)
    return factors

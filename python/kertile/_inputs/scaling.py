"""Shifts and scales that free a model from the units of its data."""

from dataclasses import dataclass

import numpy as np

from kertile._losses import QUANTILE
from kertile._types import Array, Flags


@dataclass(frozen=True)
class Scaling:
    """The map `(values - shift) / scale`. An infinite scale ignores a column."""

    shift: Array | float = 0.0
    scale: Array | float = 1.0

    def apply(self, values: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):  # Infinitely far is still far.
            scaled = values - self.shift
            scaled /= self.scale
        return scaled

    def invert(self, scaled: Array) -> Array:
        return self.shift + self.scale * scaled


def drop_last_digits(values: Array) -> Array:
    """Round to 28 significant bits, far coarser than the errors that a change of units leaves."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 2.0**28), exponents - 28)


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """Return the midpoint of all the quantiles at this level, which mirrors with the values."""
    lower = QUANTILE.sample_levels(values, weights, [level])[0]
    upper = -QUANTILE.sample_levels(-values, weights, [1 - level])[0]
    return float(lower if lower == upper else lower / 2 + upper / 2)


def varies(low: Array, high: Array) -> Flags:
    """Tell which columns, given their ranges, are not constant, rounding aside."""
    return high / 2 - low / 2 > 2 * np.finfo(float).eps * np.abs(low / 2 + high / 2)


def column_scaling(X: Array, weights: Array) -> Scaling:
    """Return the scaling to weighted mean 0 and deviation 1.

    A column that is constant, rounding aside, is ignored, since it has no unit to measure by.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    # Within ±1, squares cannot overflow.
    unit = Scaling(middle, np.where(varies(low, high), reach, np.inf)).apply(X)
    mean = np.average(unit, axis=0, weights=weights)
    deviation = reach * np.sqrt(np.average((unit - mean) ** 2, axis=0, weights=weights))
    return Scaling(middle + reach * mean, np.where(deviation > 0, deviation, np.inf))


def target_scaling(y: Array, weights: Array) -> Scaling:
    """Return the median, and a robust scale that is about a normal sample's deviation.

    The scale is a mean distance from the median. It leaves out the targets at the median, which
    may be most of them, and caps the distances of the farthest fifth.
    """
    median = weighted_quantile(y, weights, 0.5)
    halves = np.abs(y / 2 - median / 2)
    halves, weights = halves[halves > 0], weights[halves > 0]
    if not len(halves):
        return Scaling(median, abs(median) or 1.0)
    cap = weighted_quantile(halves, weights, 0.8)
    share = float(np.average(np.minimum(halves, cap) / cap, weights=weights))
    return Scaling(median, 2.85 * share * cap)

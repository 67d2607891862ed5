"""Shifts and scales that free a model from the units of its data."""

from dataclasses import dataclass

import numpy as np

from kertile import _core
from kertile._losses import QUANTILE
from kertile._types import Array, Flags

_BULK = 0.9  # At least this share of a column's weight is never wild.
_WILD_JUMP = 5.0  # The largest of a log-normal sample is seldom this many times the next.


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


def _inlier_range(values: Array, weights: Array) -> tuple[float, float]:
    halves = np.abs(values / 2 - weighted_quantile(values, weights, 0.5) / 2)
    steps = np.unique(halves[halves > 0])
    # Where most cells are equal, the nearer half of the others, by count or by value, set the unit.
    unit = min(np.median(halves[halves > 0]), steps[max(len(steps) // 2 - 1, 0)])
    bulk = max(weighted_quantile(halves, weights, _BULK), unit)
    steps = steps[max(np.searchsorted(steps, bulk, side="right") - 1, 0) :]
    with np.errstate(over="ignore"):
        jumps = steps[1:] / steps[:-1] > _WILD_JUMP * np.maximum(steps[:-1] / bulk, 1)
    inliers = values[halves <= steps[jumps.argmax()]] if jumps.any() else values
    return inliers.min(), inliers.max()


def inlier_bounds(X: Array, weights: Array) -> tuple[Array, Array]:
    """Return the range of each column without its wild cells, such as 9999 for "unknown".

    Going outwards from the median, cells are wild from the first jump in distance that is far
    larger than the growth of the tail so far. So a long tail is not wild, and nor is a rare flag,
    which has no distance to jump from. Gaps are skipped, and a column of gaps has NaN for bounds.
    """
    ordered = np.sort(X.T, axis=1)
    low, high = ordered[:, 0].copy(), np.fmax.reduce(ordered, axis=1)
    # A jump leaves most of the range empty, which rules out nearly all columns at little cost.
    widest = np.fmax.reduce(np.diff(ordered / 2, axis=1), axis=1, initial=0)
    for column in np.flatnonzero(widest > (high / 2 - low / 2) / 10):
        known = ~np.isnan(X[:, column])
        values = X[known, column]
        if ((low[column] < values) & (values < high[column])).any():
            low[column], high[column] = _inlier_range(values, weights[known])
    return low, high


def robust_column_scaling(X: Array, weights: Array) -> Scaling:
    """Return `column_scaling` with each wild cell moved to the end of its column's inliers."""
    return column_scaling(np.clip(X, *inlier_bounds(X, weights)), weights)


def target_scaling(y: Array, weights: Array) -> Scaling:
    """Return the median, and a robust scale that is about a normal sample's deviation.

    The scale is a mean distance from the median. It leaves out the targets at the median, which
    may be most of them, and caps the distances of the farthest fifth.
    """
    median, scale = _core.median_and_scale(y, weights)
    # The mean distance of targets near 1e-323 may round to 0.
    return Scaling(median, scale or np.ptp(y) or abs(median) or 1.0)


def scaled_targets(scaling: Scaling, targets: Array) -> Array:
    """Refuse targets so far from the others that sums of their squares could overflow."""
    y = scaling.apply(targets)
    if not np.abs(y).max() <= 1e100:
        raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
    return y

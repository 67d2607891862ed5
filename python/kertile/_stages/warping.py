"""Monotone maps that make the inputs and the target easier for a stationary kernel."""

import numpy as np

from kertile._data import Array
from kertile._scaling import column_scaling

SOFT_LIMIT = 4.0
_POWERS = (1.0, 0.7, 1.3, 0.35, 1.65, 0.001, 1.999)


def _yeo_johnson(values: Array, power: Array | float) -> Array:
    exponent = np.where(values >= 0, power, 2 - power)
    return np.copysign(np.expm1(exponent * np.log1p(np.abs(values))) / exponent, values)


def _likeliest_powers(values: Array, weights: Array) -> Array:
    slope = np.copysign(np.log1p(np.abs(values)), values).T @ weights / weights.sum()
    scores = [
        (power - 1) * slope - np.log(column_scaling(_yeo_johnson(values, power), weights).scale)
        for power in _POWERS
    ]
    return np.array(_POWERS)[np.argmax(np.round(scores, 9), axis=0)]


def soft_clip(values: Array) -> Array:
    return values / np.sqrt(1 + (values / SOFT_LIMIT) ** 2)


class InputWarp:
    """Standardises each column, removes its skew, and standardises it again."""

    def __init__(self, features: Array, weights: Array) -> None:
        self.before = column_scaling(features, weights)
        standard = self._standardise(features)
        self.powers = _likeliest_powers(standard, weights)
        self.after = column_scaling(_yeo_johnson(standard, self.powers), weights)

    def _standardise(self, features: Array) -> Array:
        return np.clip(self.before.apply(features), -1e30, 1e30)

    def apply(self, features: Array) -> Array:
        return self.after.apply(_yeo_johnson(self._standardise(features), self.powers))


class TargetWarp:
    """A shifted logarithm of targets whose median is 0, standardised.

    A `skew` of 0 is linear. Towards 1 the logarithm's pole nears the smallest target, and towards
    -1 the largest.
    """

    def __init__(self, y: Array, skew: float, bounds: tuple[float, float]) -> None:
        self.bounds = bounds
        slightest = min(1e-12, -0.5 / bounds[0])  # Even this must keep the pole below the targets.
        self.bend = skew / (-bounds[0] if skew > 0 else bounds[1]) or slightest
        logarithms = np.log1p(self.bend * y)
        bent = logarithms / self.bend
        self.shift, self.scale = bent.mean(), bent.std() or 1.0
        self.log_slope = -logarithms.sum() - len(y) * np.log(self.scale)

    def apply(self, y: Array) -> Array:
        return (np.log1p(self.bend * y) / self.bend - self.shift) / self.scale

    def invert(self, values: Array) -> Array:
        """Beyond the targets' range it goes on in a straight line, so that it cannot explode."""
        within = np.clip(values, *self.apply(np.array(self.bounds)))
        y = np.expm1(self.bend * (within * self.scale + self.shift)) / self.bend
        return y + (values - within) * self.scale * (1 + self.bend * y)


def tame(y: Array) -> Array:
    """Pull wild targets in to a few times the range of the others."""
    outer = max(len(y) // 100, 1)
    low, high = np.partition(y, (outer, -1 - outer))[[outer, -1 - outer]]
    return np.clip(y, low - 2 * (high - low), high + 2 * (high - low)) if high > low else y

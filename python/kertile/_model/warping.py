"""Monotone maps that make the inputs and the target easier for a stationary kernel."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.scaling import Scaling, column_scaling
from kertile._model import settings
from kertile._types import Array

_FARTHEST = 1e30  # Its square is still finite.


def _yeo_johnson(values: Array, power: Array | float) -> Array:
    exponent = np.where(values >= 0, power, 2 - power)
    return np.copysign(np.expm1(exponent * np.log1p(np.abs(values))) / exponent, values)


def _likeliest_powers(values: Array, weights: Array) -> Array:
    slope = np.copysign(np.log1p(np.abs(values)), values).T @ weights / weights.sum()
    scores = [
        (power - 1) * slope - np.log(column_scaling(_yeo_johnson(values, power), weights).scale)
        for power in settings.POWERS
    ]
    return np.array(settings.POWERS)[np.argmax(np.round(scores, 9), axis=0)]


def soft_clip(values: Array) -> Array:
    return values / np.sqrt(1 + (values / settings.SOFT_LIMIT) ** 2)


@dataclass(frozen=True)
class InputWarp:
    """Standardises each column, removes its skew, and standardises it again."""

    before: Scaling
    powers: Array
    after: Scaling

    def apply(self, features: Array) -> Array:
        standard = np.clip(self.before.apply(features), -_FARTHEST, _FARTHEST)
        return self.after.apply(_yeo_johnson(standard, self.powers))


def fit_input_warp(features: Array, weights: Array) -> InputWarp:
    before = column_scaling(features, weights)
    standard = np.clip(before.apply(features), -_FARTHEST, _FARTHEST)
    powers = _likeliest_powers(standard, weights)
    return InputWarp(before, powers, column_scaling(_yeo_johnson(standard, powers), weights))


@dataclass(frozen=True)
class TargetWarp:
    """The shifted logarithm `log(1 + bend × y) / bend`, standardised."""

    bend: float
    shift: float
    scale: float
    bounds: tuple[float, float]

    def apply(self, y: Array) -> Array:
        return (np.log1p(self.bend * y) / self.bend - self.shift) / self.scale

    def log_slope(self, y: Array) -> float:
        """Return the sum of the logarithms of the warp's slopes at these targets."""
        return -np.log1p(self.bend * y).sum() - len(y) * np.log(self.scale)

    def invert(self, values: Array) -> Array:
        """Beyond the bounds it goes on in a straight line, so that it cannot explode."""
        within = np.clip(values, *self.apply(np.array(self.bounds)))
        y = np.expm1(self.bend * (within * self.scale + self.shift)) / self.bend
        return y + (values - within) * self.scale * (1 + self.bend * y)


def fit_target_warp(y: Array, skew: float, bounds: tuple[float, float]) -> TargetWarp:
    """Return the warp of targets whose median is 0.

    A `skew` of 0 is linear. Towards 1 the logarithm's pole nears the lower bound, and towards -1
    the upper.
    """
    slightest = min(1e-12, -0.5 / bounds[0])  # Even this must keep the pole below the targets.
    bend = skew / (-bounds[0] if skew > 0 else bounds[1]) or slightest
    bent = np.log1p(bend * y) / bend
    return TargetWarp(bend, bent.mean(), bent.std() or 1.0, bounds)


def winsorise(y: Array) -> Array:
    """Pull wild targets in to a few times the range of the others."""
    outer = max(int(len(y) * settings.OUTER_SHARE), 1)
    low, high = np.partition(y, (outer, -1 - outer))[[outer, -1 - outer]]
    reach = settings.OUTER_REACH * (high - low)
    return np.clip(y, low - reach, high + reach) if high > low else y

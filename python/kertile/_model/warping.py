"""Monotone maps that make the inputs and the target easier for a stationary kernel."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.scaling import Scaling, column_scaling
from kertile._model import settings
from kertile._model.sampling import evenly
from kertile._types import Array, Rows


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


def soft_clip(values: Array, limit: float = settings.SOFT_LIMIT) -> Array:
    return values / np.sqrt(1 + (values / limit) ** 2)


@dataclass(frozen=True)
class InputWarp:
    """Standardises each column, removes its skew, and standardises it again."""

    before: Scaling
    powers: Array
    after: Scaling

    def standardise(self, features: Array) -> Array:
        return np.clip(self.before.apply(features), -settings.FARTHEST, settings.FARTHEST)

    def unskew(self, standard: Array) -> Array:
        return self.after.apply(_yeo_johnson(standard, self.powers))

    def of(self, features: Rows) -> "InputWarp":
        """Return the warp of some of the features."""
        before, after = (
            Scaling(np.take(part.shift, features), np.take(part.scale, features))
            for part in (self.before, self.after)
        )
        return InputWarp(before, self.powers[features], after)


def fit_input_warp(features: Array, weights: Array) -> InputWarp:
    before, some = column_scaling(features, weights), evenly(len(weights), settings.SUMMARY_ROWS)
    # A sample could miss the few rows of a rare flag.
    some = np.union1d(some, np.r_[features.argmin(axis=0), features.argmax(axis=0)])
    standard, weights = (
        np.clip(before.apply(features[some]), -settings.FARTHEST, settings.FARTHEST),
        weights[some],
    )
    powers = _likeliest_powers(standard, weights)
    return InputWarp(before, powers, column_scaling(_yeo_johnson(standard, powers), weights))


@dataclass(frozen=True)
class TargetWarp:
    """The shifted logarithm `log(1 + bend × y) / bend`, standardised.

    Beyond the bounds it goes on in a straight line, so that it has no pole and cannot explode.
    """

    bend: float
    shift: float
    scale: float
    bounds: tuple[float, float]

    def slope(self, y: Array) -> Array:
        """Return the derivative of y with respect to its warped value."""
        return self.scale * (1 + self.bend * np.clip(y, *self.bounds))

    def apply(self, y: Array) -> Array:
        within = np.clip(y, *self.bounds)
        warped = (np.log1p(self.bend * within) / self.bend - self.shift) / self.scale
        return warped + (y - within) / self.slope(within)

    def invert(self, values: Array) -> Array:
        ends = (np.log1p(self.bend * np.array(self.bounds)) / self.bend - self.shift) / self.scale
        within = np.clip(values, *ends)
        y = np.expm1(self.bend * (within * self.scale + self.shift)) / self.bend
        return y + (values - within) * self.slope(y)


@dataclass(frozen=True)
class WarpFamily:
    """The warps of some targets, by their skew.

    A skew of 0 is linear. As it rises, the logarithm's pole nears the lowest target, and the slope
    there is `exp(skew)` times that at the median. A negative skew mirrors this.
    """

    reference: Array  # The targets that are standardised.
    bounds: tuple[float, float]
    skews: tuple[float, float]  # The least and the most.

    def member(self, skew: float) -> TargetWarp:
        low, high = self.bounds
        slightest = min(1e-12, -0.5 / low)  # Even this must keep the pole below the targets.
        bend = np.expm1(-abs(skew)) / (low if skew > 0 else high) or slightest
        bent = np.log1p(bend * self.reference) / bend
        # On the pole's side, the curve goes on for most of the way there.
        if bend > 0:
            low -= min(settings.POLE_SHARE * (1 / bend + low), high - low)
        else:
            high += min(settings.POLE_SHARE * (-1 / bend - high), high - low)
        return TargetWarp(bend, bent.mean(), bent.std() or 1.0, (low, high))


UNWARPED = WarpFamily(np.array([-1.0, 1.0]), (-1.0, 1.0), (0.0, 0.0))


def _lower_end(rising: Array) -> tuple[float, float]:
    """Return the lower bound, and the most skew.

    The likelihood has no bound as the pole nears a pile of targets, so it is kept well away.
    """
    low, ties = rising[0], np.searchsorted(rising, rising[0], side="right")
    if ties > len(rising) / 4 or low >= 0:
        low = min(low, -settings.LEAST_REACH)
    gap = rising[min(settings.POLE_TIES * ties, len(rising) - 1)] - low
    return low, float(
        np.clip(np.log1p(-low / (gap + 1e-200)), settings.USUAL_SKEW, settings.MOST_SKEW)
    )


def fit_warp_family(rising: Array) -> WarpFamily:
    """The targets ascend, and their median is 0."""
    (low, most), (high, least) = _lower_end(rising), _lower_end(-rising[::-1])
    reference = rising[evenly(len(rising), settings.REFERENCE_ROWS)]
    # A rare group far from the rest must not set the scale, to which all priors refer.
    first, last = np.quantile(reference, [settings.OUTER_SHARE, 1 - settings.OUTER_SHARE])
    span = max(last - first, settings.LEAST_SPAN)
    return WarpFamily(np.clip(reference, first - span, last + span), (low, -high), (-least, most))

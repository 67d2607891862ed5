"""The scale of a row's errors: `√(noise² + variance)`.

The variance is what the centre does not know: that of the categories' effects, and the kernel's as
far as it exceeds what is usual among held-out rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._losses import Loss
from kertile._model import band_settings, settings
from kertile._model.growth import Growth, fit_growth
from kertile._model.location import HeldOut, Known, Location
from kertile._model.sampling import ByRow, is_clear_gain
from kertile._model.spread import Sizes, Spread, deviance, fit_spread
from kertile._model.warping import TargetWarp, soft_clip
from kertile._types import Array, Rows

MEAN_SIZE = np.sqrt(2 / np.pi)  # Of a standard normal number. A scale is such a mean size.


@dataclass(frozen=True)
class Features:
    """What the spread and the levels may depend on."""

    inputs: Rows  # The most relevant,
    input_scales: Array  # and how much each counts in the levels' kernel.
    local: bool  # Whether the neighbours count too.
    least_scatter: float
    reach: float  # The centre is clipped softly here, so that a rare group has no great leverage.
    has_variance: bool = False  # Whether the centre's variance counts, which rises with the errors.

    def _centre(self, rows: Known) -> Array:
        """Without what time adds, or a trend would let the band learn the dates by heart."""
        return soft_clip(rows.estimate.value - rows.timing.shift, self.reach)

    def for_spread(self, rows: Known, location: Array) -> Array:
        estimate = rows.estimate
        features = [rows.inputs.bounded[:, self.inputs], self._centre(rows)]
        features.append(rows.timing.reach)
        if self.local:
            scatter = np.hypot(estimate.local_spread, estimate.local_mean - location)
            features += [estimate.distance, np.log(scatter + self.least_scatter)]
        if self.has_variance:
            features.append(np.log(estimate.variance + settings.ROUNDING_NOISE) / 2)
        return np.column_stack(features)

    def for_levels(self, rows: Known, location: Array, noise: Array) -> Array:
        # None is standardised: a held-out centre that barely varies gives its row's target away.
        lean = self.local * np.arcsinh((rows.estimate.local_mean - location) / noise)
        size = band_settings.SPREAD_WEIGHT * np.log(
            noise / (rows.timing.unit * rows.timing.settled)
        )
        relevant = rows.inputs.bounded[:, self.inputs] * self.input_scales
        horizon = settings.HORIZON_WEIGHT * rows.timing.reach
        return np.column_stack([self._centre(rows), size, lean, relevant, horizon])


@dataclass(frozen=True)
class Uncertainty:
    """The centre's part of the scale's square, in the units of the warped target."""

    thresholds: Array  # The kernel's variance counts from each of these on,
    weights: Array  # this much more. Below the first, it is a part of the measured noise.
    least: float  # What rounding leaves uncertain in a new row, even if there is no noise.

    def predict(self, rows: Known) -> Array:
        unusual = np.maximum(rows.estimate.variance[:, None] - self.thresholds, 0) @ self.weights
        return MEAN_SIZE**2 * (unusual + rows.effect_variance)


def _fit_uncertainty(variance: Array, sizes: Array) -> Uncertainty:
    """A few neighbours overstate the variance of a target with little noise, unless all are far."""
    usual, rare, most = np.quantile(variance, [*band_settings.USUAL_VARIANCE, 1])
    square = np.mean(sizes**2)
    weight = min(square / (variance.mean() + 1e-200), 1)
    far = most + weight * (rare - most) + band_settings.FAR_SHARE * square
    # The slack is ignored, and then made up for, so that a clearly unusual row loses none of it.
    slack = band_settings.VARIANCE_SLACK * square
    thresholds = [usual + slack, usual + 2 * slack, far]
    weights = [2 * weight, -weight, band_settings.FAR_VARIANCE]
    return Uncertainty(np.array(thresholds), np.array(weights, float), settings.ROUNDING_NOISE)


@dataclass(frozen=True)
class Scaled(ByRow):
    location: Array
    noise: Array  # The part of the scale whose shape validation has seen.
    scale: Array

    @property
    def noise_share(self) -> Array:
        """Of the variance."""
        return (self.noise / self.scale) ** 2


@dataclass(frozen=True)
class Scale:
    features: Features
    spread: Spread
    growth: Growth
    uncertainty: Uncertainty
    pivot: float  # The middle of the noise, in scales. The centre's variance spreads around it.
    warp: TargetWarp | None  # If the scale is measured on the warped target, and then unwarped.

    def predict(self, rows: Known, location: Array) -> Scaled:
        noise = self.spread.predict(self.features.for_spread(rows, location), rows.inputs.labels)
        noise *= rows.timing.unit * self.growth.factor(
            rows.inputs.standard[:, self.features.inputs]
        )
        known = self.uncertainty.predict(rows) + self.uncertainty.least
        return _combine(
            location, noise, known, _slope(self.warp, location), self.pivot, rows.timing.settled
        )


def _slope(warp: TargetWarp | None, location: Array) -> Array | float:
    return warp.slope(location) if warp else 1.0


def _combine(
    location: Array, noise: Array, known: Array, slope: Array | float, pivot: float, settled: Array
) -> Scaled:
    noise, scale = slope * noise * settled, slope * np.sqrt(noise**2 + known)
    return Scaled(location - (scale - noise) * pivot, noise, scale)


class _Trial(NamedTuple):
    features: Features
    spread: Spread
    noise: Array  # Each row's, held out, as are the next two.
    scale: Array
    deviance: Array

    def unless(self, other: "_Trial", margin: float) -> "_Trial":
        """Give way to the other if it gains `margin` standard errors."""
        return other if is_clear_gain(self.deviance - other.deviance, margin) else self


def _is_curve(rows: Known) -> bool:
    """Has it so few columns that people look at its curves? A forecast's horizon is no curve."""
    columns = rows.inputs.bounded.shape[1] + rows.inputs.labels.shape[1]
    return columns <= settings.CURVE_INPUTS and not rows.timing.horizon.size


def fit_scale(
    rows: HeldOut,
    location: Location,
    loss: Loss,
    relevance: Array,
    redundancy: float,
    margin: float,
) -> tuple[Scale, Scaled]:
    """Also return each row's held-out scale. The neighbours must gain `margin` standard errors."""
    known, centre = rows.known, location.predict(rows.known.estimate)
    slope, misses = _slope(location.warp, centre), np.abs(rows.pulled_in - centre)
    least_scatter = band_settings.LEAST_SCATTER * (np.average(misses, weights=rows.weights) + 1e-12)
    uncertainty = _fit_uncertainty(known.estimate.variance, misses / slope)
    unit, unknown = known.timing.unit, uncertainty.predict(known)
    sizes = Sizes(
        misses / slope / unit, unknown / unit**2, rows.weights, known.inputs.labels, redundancy
    )
    inputs = np.argsort(-relevance, kind="stable")[: band_settings.SPREAD_INPUTS]
    input_scales = np.sqrt(relevance[inputs] / relevance.sum())
    plain = Features(inputs, input_scales, False, least_scatter, settings.SOFT_LIMIT)

    def trial(features: Features, step: float, has_centre: bool = True) -> _Trial:
        table = features.for_spread(known, centre)
        table[:, len(inputs)] *= has_centre
        narrowest = np.full(table.shape[1], band_settings.OTHER_STEP)
        narrowest[: len(inputs)] = step
        spread, noise = fit_spread(table, narrowest, sizes)
        scale = slope * unit * np.sqrt(noise**2 + sizes.known)
        return _Trial(features, spread, noise, scale, deviance(misses, scale) * rows.weights)

    best = trial(plain, band_settings.INPUT_STEP)
    if _is_curve(known):
        # Outer curves magnify each ripple of the spread, and each of the centre that it follows.
        smooth = trial(plain, band_settings.CURVE_STEP, has_centre=False)
        best = smooth.unless(best, band_settings.CURVE_GAIN * np.sqrt(redundancy))
    if margin < np.inf:
        local = replace(plain, local=True, has_variance=True)
        best = best.unless(trial(local, band_settings.INPUT_STEP), margin)
    features, spread, noise, scale, _ = best
    growth = fit_growth(known.inputs.standard[:, inputs], noise)
    pivot = loss.sample_levels((rows.y - centre) / scale, rows.weights, [0.5])[0]
    scaled = _combine(centre, unit * noise, unknown, slope, pivot, known.timing.settled)
    return Scale(features, spread, growth, uncertainty, pivot, location.warp), scaled

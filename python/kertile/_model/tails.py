"""The quantiles beyond the outermost anchors: generalised Pareto tails of the held-out errors.

A tail is the posterior predictive of the errors that pass an anchor, under a prior that centres on
the exponential. So it is the heavier the fewer they are. Where many errors lie beyond a level,
their own quantile takes over.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import boxcox1p, softmax

from kertile._losses import QUANTILE
from kertile._model import band_settings
from kertile._model.sampling import evenly
from kertile._model.warping import TargetWarp
from kertile._types import Array

Given = tuple[Array, Array, Array]  # Each row's median, its outermost anchor and its scale.

_SHAPES = np.linspace(*band_settings.TAIL_SHAPES)[:, None, None]
_LOG_SCALES = np.linspace(-1, 1, 21)[:, None]
_EXCESSES = np.r_[0, np.geomspace(0.01, 1e5, 100)]  # In the scale's first guess.


def _log_survival(excess: Array) -> Array:
    return -np.log(np.maximum(1 + _SHAPES * excess, 1e-100)) / _SHAPES


def pareto_excesses(excess: Array, weights: Array, prior_scale: float, shares: Array) -> Array:
    """Return the excesses that these `shares` of new ones pass. Weights count independent rows."""
    worth, deviation = weights.sum(), band_settings.TAIL_SCALE_PRIOR
    guess, prior_rows = prior_scale, deviation**-2
    if worth > 0:
        seen = QUANTILE.sample_levels(excess, weights, [0.5])[0] / np.log(2)
        guess *= (seen / prior_scale) ** (worth / (worth + prior_rows))
    scales = np.exp(_LOG_SCALES * (0.3 + 4 / np.sqrt(worth + prior_rows)))
    # Of a wild error it counts only that it is far, or it alone would settle the shape.
    is_near = excess < band_settings.WILD_EXCESS * guess
    survival = _log_survival(np.minimum(excess / guess, band_settings.WILD_EXCESS) / scales)
    likelihood = (survival + is_near * (_SHAPES * survival - np.log(scales))) @ weights
    prior = (_SHAPES / band_settings.TAIL_SHAPE_PRIOR) ** 2
    prior = prior + (np.log(scales * guess / prior_scale) / deviation) ** 2
    posterior = softmax(likelihood - prior[..., 0] / 2).ravel()
    beyond = posterior @ np.exp(_log_survival(_EXCESSES / scales)).reshape(len(posterior), -1)
    return guess * np.interp(-np.log(shares), -np.log(beyond + 1e-300), _EXCESSES)


def _fit_excesses(excess: Array, weights: Array, usual: float) -> Array:
    """Return how far each level of a tail lies beyond the anchor, where the excess is 0."""
    levels, edge = np.array(band_settings.TAIL_LEVELS), band_settings.ANCHORS[0]
    count, beyond = weights.sum(), np.flatnonzero(excess > 0)
    share = (weights[beyond].sum() + 1) / (count + 1 / edge)
    some = beyond[np.argsort(excess[beyond])][evenly(len(beyond), band_settings.TAIL_EXCESSES)]
    counted = weights[some] * weights[beyond].sum() / (weights[some].sum() + 1e-300)
    shares = np.minimum(levels / share, 1)
    fitted = pareto_excesses(excess[some], counted, usual, shares)
    observed = np.maximum(QUANTILE.sample_levels(excess, weights, 1 - levels), 0)
    rows = count * levels
    trust = np.where(rows > 1, rows**2 / (rows**2 + band_settings.PRIOR_ROWS**2), 0)
    observed = np.minimum(observed, band_settings.WILD_EXCESS * fitted.max())
    return np.maximum.accumulate(fitted + trust * (observed - fitted))


@dataclass(frozen=True)
class Tilt:
    """The logarithm of a tail's length rises at this rate with a feature, within its span."""

    least: float
    usual: float
    greatest: float
    rate: float

    def factor(self, feature: Array) -> Array:
        return np.exp(self.rate * (np.clip(feature, self.least, self.greatest) - self.usual))


_LEVEL = Tilt(0.0, 0.0, 0.0, 0.0)


def _fit_tilt(feature: Array, excess: Array, weights: Array) -> Tilt:
    """Regress the relative excesses on the feature, as far as the slope is more than luck."""
    beyond = excess > 0
    feature, excess, weights = feature[beyond], excess[beyond], weights[beyond]
    if weights.sum() < band_settings.PRIOR_ROWS or not np.ptp(feature):
        return _LEVEL
    least, greatest = np.quantile(feature, [band_settings.KNOT_TAIL, 1 - band_settings.KNOT_TAIL])
    feature = np.clip(feature, least, greatest)
    usual, width = np.average(feature, weights=weights), (greatest - least) or 1.0
    x = (feature - usual) / width

    def pulls(rate: float) -> Array:
        sizes = excess * np.exp(-rate * x)
        sizes = np.minimum(sizes, np.quantile(sizes, band_settings.TILT_CAP))
        return x * (sizes / np.average(sizes, weights=weights) - 1)

    agreement, luck = weights @ pulls(0), band_settings.TILT_LUCK * (weights @ pulls(0) ** 2)
    if agreement**2 <= luck:
        return _LEVEL
    rate = 0.0
    for _ in range(band_settings.TILT_STEPS):
        rate += float(weights @ pulls(rate) / (weights @ x**2))
    return Tilt(least, usual, greatest, float((1 - luck / agreement**2) * rate / width))


def _tempered(excesses: Array, arms: Array, reach: float, power: float) -> Array:
    """Return each row's excesses, which grow as their `power` once they are large."""
    knee = np.hypot(reach, arms)[:, None]
    return knee * boxcox1p(arms[:, None] / knee * excesses, power)


@dataclass(frozen=True)
class Side:
    """One tail. It is given each row's median, its outermost anchor, and its scale.

    On the long side of a `warp`, the tail is that of y itself. A Pareto tail of its logarithm would
    have no mean, and would magnify each error of the scale.
    """

    sign: int
    warp: TargetWarp | None
    arm: float  # The usual distance from the median to the anchor, in scales.
    excesses: Array  # Of each further level, in arms.
    by_anchor: Tilt = _LEVEL  # A warp that suits the bulk may not suit the tail,
    by_scale: Tilt = _LEVEL  # and a rare event may be as large in a quiet row as in a noisy one.
    reach: float = 0.0  # An excess beyond about this, in the units of y,
    power: float = 1.0  # grows as this power of what it would be.

    def unwarp(self, values: Array) -> Array:
        return self.warp.invert(values) if self.warp else values

    def place(self, median: Array, anchor: Array, scale: Array) -> tuple[Array, Array]:
        """Return where each row's tail starts, and its arm.

        A row's own arm shows a change of shape, and the usual one keeps it from vanishing.
        """
        end = (anchor + median + self.sign * self.arm * scale) / 2
        middle, start, end = self.unwarp(np.array([median, anchor, end]))
        arms = np.maximum(np.abs(end - middle), np.spacing(np.abs(middle) + 1e-200))
        return start, arms * self._tilt(anchor, scale)

    def _tilt(self, anchor: Array, scale: Array) -> Array:
        return self.by_anchor.factor(anchor) * self.by_scale.factor(np.log(scale))

    def _easing(self, anchor: Array, scale: Array) -> Array:
        """Return the share by which the first gap grows. A short tail would start with a spike."""
        return np.maximum(self._tilt(anchor, scale) ** -0.5 - 1, 0)[:, None]

    def eased(self, excesses: Array, anchor: Array, scale: Array) -> Array:
        """Return each row's version of some of the tail's excesses."""
        return excesses + np.minimum(excesses, self.excesses[0]) * self._easing(anchor, scale)

    def beyond(self, median: Array, anchor: Array, scale: Array) -> Array:
        """Return the further quantiles of each row, going outwards."""
        start, arms = self.place(median, anchor, scale)
        excesses = _tempered(self.eased(self.excesses, anchor, scale), arms, self.reach, self.power)
        quantiles = start[:, None] + self.sign * excesses
        return self.warp.apply(quantiles) if self.warp else quantiles

    def through(self, median: Array, anchor: Array, scale: Array, further: Array) -> "Side":
        """Return the tail, not yet tempered, that gives one row these further quantiles."""
        start, arm = self.place(median, anchor, scale)
        excesses = np.maximum(self.sign * (self.unwarp(further) - start) / arm, 0)
        easing = self._easing(anchor, scale)[0]
        return replace(self, excesses=excesses - excesses[0] * easing / (1 + easing))


def _fit_side(side: Side, given: Given, y: Array, weights: Array) -> Side:
    _, anchor, scale = given
    start, arms = side.place(*given)
    misses = side.sign * (side.unwarp(y) - start)
    side = replace(side, by_anchor=_fit_tilt(anchor, misses / arms, weights))
    arms = side.place(*given)[1]
    # At a rate of -1 the tail is as long in all rows. A steeper one is chance among like scales.
    tilt = _fit_tilt(np.log(scale), misses / arms, weights)
    side = replace(side, by_scale=replace(tilt, rate=float(np.clip(tilt.rate, -1, 1))))
    arms = side.place(*given)[1]
    # The prior is for the warped target.
    end = anchor + band_settings.USUAL_EXCESS * side.sign * side.arm * scale
    usual = np.median(np.abs(side.unwarp(end) - start) / arms)
    return replace(side, excesses=_fit_excesses(misses / arms, weights, usual or 1.0))


def _slices(excesses: Array) -> tuple[Array, Array]:
    """Return some of a tail's excesses and their probabilities, whose sums are integrals."""
    edge, (depths, shares) = band_settings.ANCHORS[0], np.polynomial.laguerre.laggauss(10)
    known = np.log(edge / np.array([edge, *band_settings.TAIL_LEVELS]))
    curve = make_interp_spline(known, np.log1p(np.r_[0, excesses]), k=1)
    return np.expm1(curve(depths)), edge * shares


def _balance(side: Side, given: Given, y: Array, weights: Array) -> Side:
    """Temper the tail until the rows' expected excesses add up to those seen, but for luck.

    The fit of a tail counts all rows alike, and a few wide ones can hold most of the mean. So this
    moves their tails, and the far levels, and leaves the rest.
    """
    (start, arms), (excesses, shares) = side.place(*given), _slices(side.excesses)
    excesses = side.eased(excesses, *given[1:])
    y, median = side.unwarp(y), side.unwarp(given[0])
    wild = band_settings.WILD_EXCESS * side.excesses[1] * arms
    seen = np.clip(side.sign * (y - start), 0, wild)
    errors = np.minimum(np.abs(y - median), np.abs(start - median) + wild)
    miss = weights @ (seen - arms * (excesses @ shares))
    luck = band_settings.MEAN_LUCK * np.hypot.reduce(np.sqrt(weights) * errors)
    if abs(miss) <= luck or not seen.any():
        return side
    reach = QUANTILE.sample_levels(seen, weights * seen, [0.5])[0]
    powers = np.linspace(*band_settings.TAIL_POWERS)
    totals = [weights @ _tempered(excesses, arms, reach, power) @ shares for power in powers]
    power = np.interp(weights @ seen - luck / miss * luck, totals, powers)
    return replace(side, reach=reach, power=float(power))


@dataclass(frozen=True)
class Tails:
    lower: Side
    upper: Side

    def inner(self, levels: Array) -> Array:
        """Return the levels that lie between the tails."""
        return levels[len(self.lower.excesses) : -len(self.upper.excesses)]

    def around(self, inner: Array, scale: Array) -> Array:
        """Return all the quantiles of each row, given the inner ones, which ascend."""
        median = inner[:, inner.shape[1] // 2]
        lower = self.lower.beyond(median, inner[:, 0], scale)
        return np.hstack([lower[:, ::-1], inner, self.upper.beyond(median, inner[:, -1], scale)])

    def through(self, knots: Array, scale: Array) -> "Tails":
        """Return the tails that give these quantiles, at all levels, to a row of this scale."""
        inner, further = self.inner(knots)[:, None], len(self.lower.excesses)
        median = inner[len(inner) // 2]
        return Tails(
            self.lower.through(median, inner[0], scale, knots[:further][::-1]),
            self.upper.through(median, inner[-1], scale, knots[-further:]),
        )

    def balanced(self, inner: Array, scale: Array, y: Array, weights: Array) -> "Tails":
        """Make the long tail of a skewed target hold as much of the mean as it does in `y`."""
        median, sides = inner[:, inner.shape[1] // 2], []
        for side, anchor in (self.lower, inner[:, 0]), (self.upper, inner[:, -1]):
            sides.append(_balance(side, (median, anchor, scale), y, weights) if side.warp else side)
        return Tails(*sides)

    def widened(self, factor: float) -> "Tails":
        return Tails(*(replace(side, arm=factor * side.arm) for side in (self.lower, self.upper)))


def fit_tails(
    inner: Array, scale: Array, y: Array, weights: Array, warp: TargetWarp | None = None
) -> Tails:
    """`inner` is each row's held-out quantiles. The weights count independent rows."""
    median, anchors = inner[:, inner.shape[1] // 2], inner.T[[0, -1]]
    arms = np.average(np.abs(anchors - median) / scale, axis=1, weights=weights)
    arms, sides = np.maximum(arms, band_settings.LEAST_ARM * (arms.max() or 1)), []
    for sign, arm, anchor in zip((-1, 1), arms, anchors, strict=True):
        own = warp if warp and sign * warp.bend > 0 else None
        side = Side(sign, own, arm, np.empty(0))
        sides.append(_fit_side(side, (median, anchor, scale), y, weights))
    return Tails(*sides)

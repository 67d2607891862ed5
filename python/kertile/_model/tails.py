"""The quantiles beyond the outermost anchors: generalised Pareto tails of the held-out errors.

A tail is the posterior predictive of the errors that pass an anchor, under a prior that centres on
the exponential. So it is the heavier the fewer they are. Where many errors lie beyond a level,
their own quantile takes over.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from kertile._losses import QUANTILE
from kertile._model import band_settings
from kertile._model.sampling import evenly
from kertile._model.warping import TargetWarp
from kertile._types import Array

_SHAPES = np.linspace(*band_settings.TAIL_SHAPES)[:, None, None]
_LEVEL = (0.0, 0.0, 0.0), 0.0  # The span and the tilt of a tail that has none.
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


def _fit_tilt(
    anchor: Array, excess: Array, weights: Array
) -> tuple[tuple[float, float, float], float]:
    """Regress the excesses' logarithm on their anchor, as far as the slope is more than luck.

    A warp that suits the bulk may not suit the tail, whose length then changes with its start.
    """
    beyond = excess > 0
    anchor, excess, weights = anchor[beyond], excess[beyond], weights[beyond]
    if weights.sum() < band_settings.PRIOR_ROWS or not np.ptp(anchor):
        return _LEVEL
    least, greatest = np.quantile(anchor, [band_settings.KNOT_TAIL, 1 - band_settings.KNOT_TAIL])
    anchor, sizes = np.clip(anchor, least, greatest), np.log(excess + np.median(excess) / 4)
    usual, width = np.average(anchor, weights=weights), (greatest - least) or 1.0
    x, sizes = (anchor - usual) / width, sizes - np.average(sizes, weights=weights)
    agreement, squares = weights @ (x * sizes), weights @ x**2
    luck = band_settings.TILT_LUCK * (weights @ (x * sizes) ** 2)
    if agreement**2 <= luck:
        return _LEVEL
    return (least, usual, greatest), (1 - luck / agreement**2) * agreement / squares / width


@dataclass(frozen=True)
class Side:
    """One tail. It is given each row's median, its outermost anchor, and its scale.

    On the long side of a `warp`, the tail is that of y itself. A Pareto tail of its logarithm would
    have no mean, and would magnify each error of the scale.
    """

    sign: int
    warp: TargetWarp | None
    arm: float  # The usual distance from the median to the anchor, in scales.
    span: tuple[float, float, float]  # The least, the usual and the greatest anchor,
    tilt: float  # with which the logarithm of the excesses rises at this rate.
    excesses: Array  # Of each further level, in arms.

    def unwarp(self, values: Array) -> Array:
        return self.warp.invert(values) if self.warp else values

    def place(self, median: Array, anchor: Array, scale: Array) -> tuple[Array, Array]:
        """Return where each row's tail starts, and its arm.

        A row's own arm shows a change of shape, and the usual one keeps it from vanishing.
        """
        end = (anchor + median + self.sign * self.arm * scale) / 2
        middle, start, end = self.unwarp(np.array([median, anchor, end]))
        arms = np.maximum(np.abs(end - middle), np.spacing(np.abs(middle) + 1e-200))
        if self.tilt:
            least, usual, greatest = self.span
            arms *= np.exp(self.tilt * (np.clip(anchor, least, greatest) - usual))
        return start, arms

    def beyond(self, median: Array, anchor: Array, scale: Array) -> Array:
        """Return the further quantiles of each row, going outwards."""
        start, arms = self.place(median, anchor, scale)
        quantiles = start[:, None] + arms[:, None] * (self.sign * self.excesses)
        return self.warp.apply(quantiles) if self.warp else quantiles


def _fit_side(side: Side, given: tuple[Array, Array, Array], y: Array, weights: Array) -> Side:
    _, anchor, scale = given
    start, arms = side.place(*given)
    misses = side.sign * (side.unwarp(y) - start)
    span, tilt = _fit_tilt(anchor, misses / arms, weights)
    side = replace(side, span=span, tilt=tilt)
    # The prior is for the warped target.
    end = anchor + band_settings.USUAL_EXCESS * side.sign * side.arm * scale
    arms = side.place(*given)[1]
    usual = np.median(np.abs(side.unwarp(end) - start) / arms)
    return replace(side, excesses=_fit_excesses(misses / arms, weights, usual or 1.0))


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
        side = Side(sign, own, arm, *_LEVEL, np.empty(0))
        sides.append(_fit_side(side, (median, anchor, scale), y, weights))
    return Tails(*sides)

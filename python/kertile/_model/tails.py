"""The quantiles beyond the outermost anchors: generalised Pareto tails of the held-out errors.

A tail is the posterior predictive of the errors that pass an anchor, under a prior that centres on
the exponential. So it is the heavier the fewer they are. Where many errors lie beyond a level,
their own quantile takes over.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from kertile._losses import QUANTILE
from kertile._model import settings
from kertile._model.sampling import evenly
from kertile._types import Array

_SHAPES = np.linspace(*settings.TAIL_SHAPES)[:, None, None]
_LOG_SCALES = np.linspace(-1, 1, 21)[:, None]
_EXCESSES = np.r_[0, np.geomspace(0.01, 1e5, 100)]  # In the scale's first guess.


def _log_survival(excess: Array) -> Array:
    return -np.log(np.maximum(1 + _SHAPES * excess, 1e-100)) / _SHAPES


def pareto_excesses(excess: Array, weights: Array, prior_scale: float, shares: Array) -> Array:
    """Return the excesses that these `shares` of new ones pass. Weights count independent rows."""
    worth, deviation = weights.sum(), settings.TAIL_SCALE_PRIOR
    guess, prior_rows = prior_scale, deviation**-2
    if worth > 0:
        seen = QUANTILE.sample_levels(excess, weights, [0.5])[0] / np.log(2)
        guess *= (seen / prior_scale) ** (worth / (worth + prior_rows))
    scales = np.exp(_LOG_SCALES * (0.3 + 4 / np.sqrt(worth + prior_rows)))
    # Of a wild error it counts only that it is far, or it alone would settle the shape.
    is_near = excess < settings.WILD_EXCESS * guess
    survival = _log_survival(np.minimum(excess / guess, settings.WILD_EXCESS) / scales)
    likelihood = (survival + is_near * (_SHAPES * survival - np.log(scales))) @ weights
    prior = (_SHAPES / settings.TAIL_SHAPE_PRIOR) ** 2
    prior = prior + (np.log(scales * guess / prior_scale) / deviation) ** 2
    posterior = softmax(likelihood - prior[..., 0] / 2).ravel()
    beyond = posterior @ np.exp(_log_survival(_EXCESSES / scales)).reshape(len(posterior), -1)
    return guess * np.interp(-np.log(shares), -np.log(beyond + 1e-300), _EXCESSES)


def _fit_side(excess: Array, weights: Array, levels: Array, edge: float) -> Array:
    """Return how far these falling levels lie beyond the level `edge`, where the excess is 0."""
    count, beyond = weights.sum(), np.flatnonzero(excess > 0)
    share = (weights[beyond].sum() + 1) / (count + 1 / edge)
    some = beyond[np.argsort(excess[beyond])][evenly(len(beyond), settings.TAIL_EXCESSES)]
    counted = weights[some] * weights[beyond].sum() / (weights[some].sum() + 1e-300)
    shares = np.minimum(levels / share, 1)
    fitted = pareto_excesses(excess[some], counted, settings.USUAL_EXCESS, shares)
    observed = np.maximum(QUANTILE.sample_levels(excess, weights, 1 - levels), 0)
    rows = count * levels
    trust = np.where(rows > 1, rows**2 / (rows**2 + settings.PRIOR_ROWS**2), 0)
    observed = np.minimum(observed, settings.WILD_EXCESS * fitted.max())
    return np.maximum.accumulate(fitted + trust * (observed - fitted))


def _arms(inner: Array) -> Array:
    return np.abs(inner[:, [0, -1]] - inner[:, inner.shape[1] // 2, None])


def _fit_tilt(anchor: Array, excess: Array, weights: Array) -> tuple[list[float], float]:
    """Regress the excesses' logarithm on their anchor, as far as the slope is more than luck.

    A warp that suits the bulk may not suit the tail, whose length then changes with its start.
    """
    beyond = excess > 0
    anchor, excess, weights = anchor[beyond], excess[beyond], weights[beyond]
    if weights.sum() < settings.PRIOR_ROWS or not np.ptp(anchor):
        return [0.0, 0.0, 0.0], 0.0
    least, greatest = np.quantile(anchor, [settings.KNOT_TAIL, 1 - settings.KNOT_TAIL])
    anchor, sizes = np.clip(anchor, least, greatest), np.log(excess + np.median(excess) / 4)
    usual, width = np.average(anchor, weights=weights), (greatest - least) or 1.0
    x, sizes = (anchor - usual) / width, sizes - np.average(sizes, weights=weights)
    agreement, squares = weights @ (x * sizes), weights @ x**2
    luck = settings.TILT_LUCK * (weights @ (x * sizes) ** 2)
    if agreement**2 <= luck:
        return [0.0, 0.0, 0.0], 0.0
    return [least, usual, greatest], (1 - luck / agreement**2) * agreement / squares / width


@dataclass(frozen=True)
class Tails:
    """Each array has a row for the lower side, and one for the upper."""

    arms: Array  # The usual distance from the median to the outermost anchor, in scales.
    excesses: Array  # Of each further level, in such distances.
    spans: Array  # The least, the usual and the greatest value of that anchor,
    tilts: Array  # with which the logarithm of the excesses rises at this rate.

    def inner(self, levels: Array) -> Array:
        """Return the levels that lie between the tails."""
        return levels[self.excesses.shape[1] : -self.excesses.shape[1]]

    def units(self, inner: Array, scale: Array) -> Array:
        """A row's own arm shows a change of shape, and the usual one keeps it from vanishing."""
        least, usual, greatest = self.spans.T
        tilt = np.exp(self.tilts * (np.clip(inner[:, [0, -1]], least, greatest) - usual))
        return tilt * (_arms(inner) + scale[:, None] * self.arms) / 2

    def around(self, inner: Array, scale: Array) -> Array:
        """Return all the quantiles of each row, given the inner ones, which ascend."""
        units = self.units(inner, scale)
        lower = inner[:, :1] - units[:, :1] * self.excesses[0, ::-1]
        return np.hstack([lower, inner, inner[:, -1:] + units[:, 1:] * self.excesses[1]])

    def widened(self, factor: float) -> "Tails":
        return replace(self, arms=factor * self.arms)


def fit_tails(inner: Array, scale: Array, y: Array, weights: Array) -> Tails:
    """`inner` is each row's held-out quantiles. The weights count independent rows."""
    arms = np.average(_arms(inner) / scale[:, None], axis=0, weights=weights)
    arms = np.maximum(arms, settings.LEAST_ARM * (arms.max() or 1))
    tails = Tails(arms, np.empty((2, 0)), np.zeros((2, 3)), np.zeros(2))
    misses = np.column_stack([inner[:, 0] - y, y - inner[:, -1]])
    pairs = zip(inner.T[[0, -1]], (misses / tails.units(inner, scale)).T, strict=True)
    spans, tilts = zip(*(_fit_tilt(*pair, weights) for pair in pairs), strict=True)
    tails = replace(tails, spans=np.array(spans), tilts=np.array(tilts))
    beyond = misses / tails.units(inner, scale)
    levels, edge = np.array(settings.TAIL_LEVELS), settings.ANCHORS[0]
    sides = [_fit_side(side, weights, levels, edge) for side in beyond.T]
    return replace(tails, excesses=np.array(sides))

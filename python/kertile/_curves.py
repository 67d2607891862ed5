"""One rising curve for each row, through its values at some shared levels.

A curve is a function of the level's normal score, so a normal law's quantiles are a straight line.
Between knots it is Gregory and Delbourgo's rational quadratic, which is smooth, never falls, and
inverts in closed form. Past the outermost knot it is a generalised Pareto tail through the last
three, whose levels must be in geometric progression.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, log_ndtr, ndtri, ndtri_exp

from kertile._types import Array, Flags, Rows

HEAVIEST_SHAPE = 0.8  # Of a tail. At 1 it has no mean.
_LEAST_SHAPE = 1e-12  # Exponential. A lighter tail would end, and call some values impossible.


class _Pieces(NamedTuple):
    """`start + rise × (t² + a t (1 - t)) / (1 + (a + b - 2) t (1 - t))`, for t from 0 to 1."""

    start: Array
    rise: Array
    a: Array  # The slopes at the two ends, over the mean slope.
    b: Array


class Tail(NamedTuple):
    """`start + sign × scale × ((share / p)^shape - 1) / shape`, where p lies beyond."""

    sign: int
    start: Array
    scale: Array
    shape: Array
    share: float

    def at(self, scores: Array) -> Array:
        depth = np.log(self.share) - log_ndtr(-self.sign * scores)
        with np.errstate(over="ignore"):  # The bounds or an infinity stand for what is too far.
            return self.start + self.sign * self.scale * depth * exprel(self.shape * depth)

    def scores(self, y: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            excess = np.where(self.scale > 0, np.abs(y - self.start) / self.scale, np.inf)
        depth = np.log1p(self.shape * excess) / self.shape
        return -self.sign * ndtri_exp(np.log(self.share) - depth)

    def density(self, y: Array, scores: Array) -> Array:
        reach = self.scale + self.shape * np.abs(y - self.start)
        return _ratio(np.exp(log_ndtr(-self.sign * scores)), reach)


def _ratio(above: Array, below: Array) -> Array:
    """It is 0 where there is nothing to divide by."""
    with np.errstate(over="ignore"):  # The density of targets near 1e-310 is beyond any float.
        return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)


def normal_density(scores: Array) -> Array:
    return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Curves:
    """Arguments and results have a row for each curve. An argument may have one row for all.

    A curve takes its slopes and its tails from its own knots, so raising one knot can lower it
    somewhere. If all take them from the knots of one `pattern`, higher knots give a higher curve.
    """

    levels: Array
    knots: Array
    pattern: Array | None = None

    @property
    def _shaping(self) -> Array:
        return self.knots if self.pattern is None else self.pattern[None]

    def at(self, scores: Array) -> Array:
        """Return the values at the levels with these normal scores."""
        grid = ndtri(self.levels)
        places = grid[1:-1].searchsorted(scores, "right")
        if len(scores) == 1 and (grid[places] == scores).all():
            return self.knots[:, places[0]]
        t = np.clip((scores - grid[places]) / np.diff(grid)[places], 0, 1)
        start, rise, a, b = self._pieces(grid, places)
        hump = t * (1 - t)
        values = start + rise * ((t * t + a * hump) / (1 + (a + b - 2) * hump))
        for sign, is_beyond in (-1, scores < grid[0]), (1, scores > grid[-1]):
            if is_beyond.any():
                is_beyond, wide = np.broadcast_arrays(is_beyond, scores, values)[:2]
                values[is_beyond] = self._tail_of(sign, is_beyond).at(wide[is_beyond])
        return values

    def invert(self, y: Array) -> tuple[Array, Array]:
        """Return the normal score of the highest level at or below y, and the density there."""
        grid, y = ndtri(self.levels), np.broadcast_to(y, (len(self.knots), y.shape[1]))
        reached = (self.knots[:, None] <= y[:, :, None]).sum(axis=2)
        places = np.clip(reached - 1, 0, len(grid) - 2)
        start, rise, a, b = self._pieces(grid, places)
        share, bend = _ratio(np.clip(y - start, 0, rise), rise), a + b - 2
        linear = a - bend * share
        root = np.sqrt(np.maximum(linear**2 + 4 * (1 - linear) * share, 0))
        t, width = np.minimum(_ratio(2 * share, linear + root), 1), np.diff(grid)[places]
        scores, hump = grid[places] + t * width, t * (1 - t)
        slope = rise / width * (b * t * t + 2 * hump + a * (1 - t) ** 2) / (1 + bend * hump) ** 2
        density = _ratio(normal_density(scores), slope)
        for sign, is_beyond in (-1, reached == 0), (1, reached == len(grid)):
            if is_beyond.any():
                tail = self._tail_of(sign, is_beyond)
                scores[is_beyond] = tail.scores(y[is_beyond])
                density[is_beyond] = tail.density(y[is_beyond], scores[is_beyond])
        return scores, density

    def tail(self, sign: int) -> Tail:
        """Return each curve's lower tail for a sign of -1, or its upper one for 1."""
        inner, middle, outer = self._shaping[:, ::sign][:, -3:].T
        beyond = self.levels[:2] if sign < 0 else 1 - self.levels[:-3:-1]
        step, last = np.log(beyond[1] / beyond[0]), np.abs(outer - middle)
        growth = np.maximum(_ratio(last, np.abs(middle - inner)), 1)
        shape = np.clip(np.log(growth) / step, _LEAST_SHAPE, HEAVIEST_SHAPE)
        start, scale = self.knots[:, ::sign][:, -1], last / (step * exprel(-shape * step))
        start, scale, shape = np.broadcast_arrays(start, scale, shape)
        return Tail(sign, start, scale, shape, beyond[0])

    def _tail_of(self, sign: int, is_beyond: Flags) -> Tail:
        tail, rows = self.tail(sign), np.nonzero(is_beyond)[0]
        return Tail(sign, tail.start[rows], tail.scale[rows], tail.shape[rows], tail.share)

    def _pieces(self, grid: Array, places: Rows) -> _Pieces:
        rises = np.diff(self._shaping, axis=1)
        slopes, (a, b) = rises / np.diff(grid), np.ones((2, *rises.shape))
        across = (rises[:, :-1] + rises[:, 1:]) / (grid[2:] - grid[:-2])
        a[:, 1:], b[:, :-1] = _ratio(slopes[:, :-1], across), _ratio(slopes[:, 1:], across)
        shaped = places + rises.shape[1] * np.arange(len(rises))[:, None]
        own = places + len(grid) * np.arange(len(self.knots))[:, None]
        start = self.knots.take(own)
        return _Pieces(start, self.knots.take(own + 1) - start, a.take(shaped), b.take(shaped))

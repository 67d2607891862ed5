"""Series that follow one process independently: one of all rows, or one for each key."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kertile import _core
from kertile._model.effects import Normal
from kertile._model.sampling import ByRow
from kertile._model.time.process import Process
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Knots(ByRow):
    """The mean of the rows of one series at one time. Ordered by series, and then by time."""

    series: Rows
    times: Array
    values: Array
    weights: Array  # A knot without any only asks for an estimate.


def gather(series: Rows, times: Array, values: Array, weights: Array) -> tuple[Knots, Rows]:
    """Also return each row's knot."""
    distinct, moments = np.unique(times, return_inverse=True)
    codes, places = np.unique(series * len(distinct) + moments, return_inverse=True)
    mass = np.bincount(places, weights).astype(float)
    means = np.bincount(places, weights * values) / np.where(mass, mass, 1)
    return Knots(codes // len(distinct), distinct[codes % len(distinct)], means, mass), places


def series_bounds(series: Rows) -> Rows:
    return np.r_[0, np.flatnonzero(np.diff(series)) + 1, len(series)]


def timing(process: Process, times: Array) -> tuple[Array, Array, Rows]:
    """Return the core's times, loadings and moments."""
    distinct, moments = np.unique(times, return_inverse=True)
    return process.clock.read(distinct), process.loadings(distinct), moments


@dataclass(frozen=True)
class Layer:
    process: Process
    noise: float  # The variance of a row of weight 1.
    knots: Knots

    def smooth(self, knots: Knots, threads: int) -> Normal:
        """Estimate each of these knots from the others."""
        return Normal(*_core.smooth(*self._arguments(knots), threads)[:2])

    def without_own_row(self, places: Rows, values: Array, weights: Array, threads: int) -> Normal:
        """Estimate each of the rows that were gathered into the knots at these places."""
        mean, variance = (part[places] for part in self.smooth(self.knots, threads))
        own = self.knots[places]
        others = np.maximum(own.weights - weights, 0) / self.noise
        pull = (own.weights * (own.values - mean) - weights * (values - mean)) / self.noise
        variance = variance / (1 + variance * others)
        return Normal(mean + variance * pull * (others > 0), variance)

    def predict(self, series: Rows, times: Array, threads: int) -> Normal:
        """A series that has no knots gets the prior."""
        found, is_before = np.empty((2, len(times))), times < self.process.clock.first
        if is_before.any():
            found[:, is_before] = self._mirrored._predict(
                series[is_before], -times[is_before], threads
            )
        if not is_before.all():
            found[:, ~is_before] = self._predict(series[~is_before], times[~is_before], threads)
        return Normal(*found)

    def _predict(self, series: Rows, times: Array, threads: int) -> Array:
        asked, places = gather(series, times, *np.zeros((2, len(times))))
        found = np.empty((2, len(asked.times)))
        ends = self._beliefs[:, 0].take(asked.series, mode="clip")
        is_later = self.process.clock.read(asked.times) >= ends
        if is_later.any():
            later = asked[is_later]
            beliefs = self._beliefs.take(np.unique(later.series), axis=0, mode="clip")
            found[:, is_later] = _core.forecast(*self._arguments(later), beliefs, threads)[:2]
        if not is_later.all():
            earlier = asked[~is_later]
            merged, order = self._with(earlier, earlier.times)
            found[:, ~is_later] = np.array(self.smooth(merged, threads))[:, order]
        return found[:, places]

    def replay(self, series: Rows, times: Array, origins: Array, threads: int) -> Normal:
        """Forecast each time from the knots up to its origin."""
        merged, order = self._with(Knots(series, times, *np.zeros((2, len(times)))), origins)
        return Normal(*(part[order] for part in self._filter(merged, threads)[:2]))

    @cached_property
    def _filtered(self) -> tuple[Array, Array]:
        mean, variance, ends = self._filter(self.knots, 1)
        # An outlier has lost weight, which must not make its error look smaller.
        series, weights = self.knots.series, self.knots.weights
        weights = np.maximum(weights, (np.bincount(series, weights) / np.bincount(series))[series])
        errors = (self.knots.values - mean) / np.sqrt(variance + self.noise / weights)
        return errors, np.vstack([ends, np.zeros(ends.shape[1])])

    @property
    def errors(self) -> Array:
        """Of each knot's forecast from those before it, over its deviation."""
        return self._filtered[0]

    @property
    def _beliefs(self) -> Array:
        """Where each series ends. The last row is the prior, for new series."""
        return self._filtered[1]

    def latest(self, series: Rows, times: Array) -> Rows:
        """Return the last knot of each series up to each time, or -1 if it has none."""
        distinct, codes = self._codes
        asked = series * len(distinct) + distinct.searchsorted(times, "right")
        places = codes.searchsorted(asked) - 1
        return np.where(self.knots.series[places] == series, places, -1)

    @cached_property
    def _codes(self) -> tuple[Array, Rows]:
        distinct, moments = np.unique(self.knots.times, return_inverse=True)
        return distinct, self.knots.series * len(distinct) + moments

    @cached_property
    def _mirrored(self) -> "Layer":
        """The past is forecast as the future is, with time running backwards."""
        knots = replace(self.knots, times=-self.knots.times)
        clock = replace(self.process.clock, first=knots.times.min())
        return Layer(
            replace(self.process, clock=clock),
            self.noise,
            knots[np.lexsort([knots.times, knots.series])],
        )

    def _filter(self, knots: Knots, threads: int) -> tuple[Array, Array, Array]:
        size, count = len(self.process.rates), len(series_bounds(knots.series)) - 1
        priors = np.zeros((count, 1 + size + size**2))
        return _core.forecast(*self._arguments(knots), priors, threads)

    def _with(self, asked: Knots, after: Array) -> tuple[Knots, Rows]:
        """Put the knots that are asked for among their series', each after a time. Say where."""
        known = self.knots[np.isin(self.knots.series, asked.series)]
        both = Knots(
            *map(np.concatenate, zip(vars(known).values(), vars(asked).values(), strict=True))
        )
        order = np.lexsort([np.r_[known.times, after], both.series])
        return both[order], np.argsort(order)[len(known.times) :]

    def _arguments(self, knots: Knots) -> tuple[list, Array, Array, Rows, Array, Array, Rows]:
        with np.errstate(divide="ignore"):
            noise = self.noise / knots.weights
        timed = timing(self.process, knots.times)
        return self.process.states(), *timed, knots.values, noise, series_bounds(knots.series)

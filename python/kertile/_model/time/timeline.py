"""What time adds to a row's centre, and how much larger it makes the row's error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kertile._model import settings as common
from kertile._model.effects import Normal
from kertile._model.location import Known, Location, Timing
from kertile._model.scale import Scaled
from kertile._model.time import settings
from kertile._model.time.keys import Key
from kertile._model.time.layer import series_bounds
from kertile._model.time.layers import Layers
from kertile._model.time.process import Clock
from kertile._model.time.volatility import Doubt, Volatility
from kertile._model.warping import TargetWarp
from kertile._types import Array, Flags, Rows


@dataclass(frozen=True)
class Timeline:
    column: int
    keys: list[Key]
    layers: Layers
    location: Location  # Of the kernel's part, which the layers were fitted beside.
    usual: float  # The variance of a row among the training rows,
    settled: float  # and of a forecast one period ahead.
    growth: float  # Of the variance beyond that, over what the layers expect.
    volatility: Volatility
    doubt: Doubt | None = None
    is_alone: bool = False  # The kernel beside it is idle.

    @property
    def clock(self) -> Clock:
        return self.layers.layers[0].process.clock

    @cached_property
    def _states(self) -> Array:
        """Of the volatility, after each knot of the last layer and then in a new series."""
        layer = self.layers.layers[-1]
        states = self.volatility.states(layer.errors, series_bounds(layer.knots.series))
        return np.vstack([states, np.zeros(states.shape[1])])

    def _horizons(self, times: Array) -> Array:
        """Return how far each time is from the nearest in training."""
        known = self.layers.layers[0].knots.times
        after = np.searchsorted(known, times)
        return np.abs(times - known.take([after - 1, after], mode="clip")).min(axis=0)

    def is_ahead(self, X: Array) -> Flags:
        """Say which rows lie outside the training period, or far into a gap in it."""
        known, times = self.layers.layers[0].knots.times, X[:, self.column]
        is_far = self._horizons(times) > settings.WITHIN_STEPS * self.clock.step
        return is_far | (times < known[0]) | (times > known[-1])

    def remoteness(self, timing: Timing) -> Array:
        """As `Novelty` measures that of an input."""
        spans = np.expm1(timing.horizon[:, 0]) * self.clock.step / self.clock.span
        return (spans - common.RANGE_SLACK) / common.NOVELTY_REACH

    def size(self, series: Rows, times: Array, origins: Array) -> Array:
        """Return the volatility that is expected at these times, in series of the last layer."""
        layer = self.layers.layers[-1]
        latest = layer.latest(series, origins)
        steps = (times - layer.knots.times[latest]) / self.pace
        return self.volatility.factor(self._states[latest], steps)

    def in_hindsight(self, units: Array, expected: Array, series: Rows, times: Array) -> Array:
        """Put the volatility that the step before each time knew in place of the `expected` one.

        Only a row's own noise has it, which is little of the error of a random walk.
        """
        came = self.size(series, times, np.nextafter(times, -np.inf))
        own = np.minimum(units / expected, 1)
        return np.sqrt(units**2 + own**2 * (came**2 - expected**2))

    def timing(
        self, found: Normal, series: Rows, times: Array, origins: Array, horizons: Array
    ) -> Timing:
        """`series` is that of the last layer."""
        step, period = self.clock.step, max(self.clock.span / common.PERIODS, self.clock.step)
        variance = found.variance + (self.growth - 1) * np.maximum(found.variance - self.settled, 0)
        unit = np.sqrt(variance / self.usual) * self.size(series, times, origins)
        settled = np.sqrt(np.minimum(self.settled / found.variance, 1))
        reach = np.minimum(horizons, period)
        return Timing(
            found.mean, unit, settled, *np.log1p(np.array([horizons, reach]) / step)[:, :, None]
        )

    @cached_property
    def pace(self) -> float:
        """The mean time from one knot of a series to the next."""
        knots = self.layers.layers[-1].knots
        gaps = np.diff(knots.times)[np.diff(knots.series) == 0]
        return float(gaps.mean())

    def add(self, rows: Known, timing: Timing, unwarp: TargetWarp | None) -> Known:
        """Move what the kernel and the neighbours say by what time adds."""
        estimate = rows.estimate
        mean, levels = (
            estimate.local_mean + timing.shift,
            estimate.local_levels + timing.shift[:, None],
        )
        if unwarp:
            mean, levels = unwarp.invert(mean), unwarp.invert(levels)
        value = self.location.predict(estimate) + timing.shift
        estimate = replace(estimate, value=value, local_mean=mean, local_levels=levels)
        return replace(rows, estimate=estimate, timing=timing)

    def in_doubt(self, levels: Array, scaled: Scaled, timing: Timing) -> Array:
        """Let the band's levels, which are for a known volatility, allow for an unknown one."""
        if self.doubt is None:
            return levels
        location, scale = scaled.location[:, None], scaled.scale[:, None]
        errors = levels - location
        return location + errors * self.doubt.stretch(errors / scale, timing.horizon)

    def predict(self, X: Array, threads: int) -> Timing:
        times, series = X[:, self.column], [key.series(X) for key in self.keys]
        found = self.layers.predict(series, times, threads)
        return self.timing(found, series[-1], times, times, self._horizons(times))

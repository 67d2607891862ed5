"""What time adds to a row's centre: a layer that all rows share, and one for each series."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kertile._model import settings as common
from kertile._model.effects import Normal
from kertile._model.kernel.blocks import outlier_factors
from kertile._model.location import Known, Location, Timing
from kertile._model.time import settings
from kertile._model.time.keys import Key
from kertile._model.time.layer import Layer, gather, series_bounds
from kertile._model.time.learning import LayerFit, learn_layer
from kertile._model.time.process import Clock
from kertile._model.time.volatility import Volatility
from kertile._model.warping import TargetWarp
from kertile._types import Array, Flags, Rows


@dataclass(frozen=True)
class Dated:
    """Training rows that have a time."""

    clock: Clock
    times: Array
    series: list[Rows]  # In each layer.
    weights: Array


@dataclass(frozen=True)
class Layers:
    layers: list[Layer]
    precisions: Array  # Of the noise, in each of the last layer's series and then in a new one.

    def total(self, parts: list[Normal], series: Rows) -> Normal:
        """Add up the layers, and the noise of a row in this series of the last."""
        mean, variance = np.sum(parts, axis=0)
        return Normal(
            mean, variance + self.layers[-1].noise / self.precisions.take(series, mode="clip")
        )

    def predict(self, series: list[Rows], times: Array, threads: int) -> Normal:
        pairs = zip(self.layers, series, strict=True)
        return self.total([layer.predict(own, times, threads) for layer, own in pairs], series[-1])

    def replay(self, series: list[Rows], times: Array, origins: Array, threads: int) -> Normal:
        pairs = zip(self.layers, series, strict=True)
        parts = [layer.replay(own, times, origins, threads) for layer, own in pairs]
        return self.total(parts, series[-1])

    def moved(self, series: Rows, times: Array, moves: Array) -> "Layers":
        """Add to the values of the last layer's rows, which are all those from some time on."""
        layer, added = self.layers[-1], gather(series, times, moves, np.ones(len(moves)))[0]
        values = layer.knots.values.copy()
        values[layer.knots.times >= times.min()] += added.values
        layer = replace(layer, knots=replace(layer.knots, values=values))
        return replace(self, layers=[*self.layers[:-1], layer])


def _first_parts(rows: Dated, values: Array) -> Array:
    """Each series' level apart from the others', or one that joins late would move them all."""
    parts, moments = (
        np.zeros((len(rows.series), len(values))),
        np.unique(rows.times, return_inverse=True)[1],
    )
    for _ in range(common.EFFECT_ROUNDS * (len(parts) > 1)):
        for part, codes in zip(parts[::-1], (rows.series[-1], moments), strict=True):
            left = values - parts.sum(axis=0) + part
            part[:] = (np.bincount(codes, rows.weights * left) / np.bincount(codes, rows.weights))[
                codes
            ]
            if codes is not moments:
                part -= part.mean()
    return parts


def fit_layers(
    rows: Dated, columns: Array, steps: tuple[int, ...], threads: int
) -> tuple[Layers, Normal]:
    """Let the layers take turns at what the others leave. Also return the held-out errors.

    The first column has the values, and any others are regressors. Between the rounds, outliers and
    noisy series lose weight.
    """
    values, regressors = columns[:, 0], columns[:, 1:]
    parts, last = _first_parts(rows, values), rows.series[-1]
    found = [Normal(part, part) for part in parts]
    weights, precisions = rows.weights, np.ones(last.max() + 2)
    fits: dict[int, LayerFit] = {}
    for turn, count in enumerate(steps):
        if turn:
            noise = fits[len(found) - 1].layer.noise / rows.weights
            residuals, variance = values - sum(part.mean for part in found), found[-1].variance
            if len(found) > 1:
                squares = np.minimum(residuals**2 / (noise + variance), common.LARGEST_RATIO**2)
                prior, size = common.TAIL_DEGREES, len(precisions)
                precisions = (prior + np.bincount(last, minlength=size)) / (
                    prior + np.bincount(last, squares, size)
                )
            factors = outlier_factors(residuals, variance, noise / precisions[last])
            weights = rows.weights * precisions[last] / factors
        for index, series in enumerate(rows.series):
            left = values - sum(part.mean for part in found) + found[index].mean
            given = regressors if index == len(found) - 1 else regressors[:, :0]
            start = fits[index].logarithms if turn else None
            fits[index] = fit = learn_layer(
                rows.clock,
                series,
                rows.times,
                np.column_stack([left, given]),
                weights,
                start,
                count,
                threads,
            )
            values, left = values - given @ fit.slopes, left - given @ fit.slopes
            found[index] = fit.layer.without_own_row(fit.places, left, weights, threads)
    layers = Layers([fit.layer for fit in fits.values()], precisions)
    mean, variance = layers.total(found, last)
    return layers, Normal(values - mean, variance)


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
        shared, times = self.layers.layers[0], X[:, self.column]
        is_far = self._horizons(times) > settings.WITHIN_STEPS * shared.process.clock.step
        return is_far | (times < shared.knots.times[0]) | (times > shared.knots.times[-1])

    def remoteness(self, X: Array) -> Array:
        """As `Novelty` measures that of an input."""
        spans = self._horizons(X[:, self.column]) / self.layers.layers[0].process.clock.span
        return (spans - common.RANGE_SLACK) / common.NOVELTY_REACH

    def timing(
        self, found: Normal, series: Rows, times: Array, origins: Array, horizons: Array
    ) -> Timing:
        """`series` is that of the last layer."""
        layer = self.layers.layers[-1]
        latest, step = layer.latest(series, origins), layer.process.clock.step
        steps = (times - layer.knots.times[latest]) / self.pace
        variance = found.variance + (self.growth - 1) * np.maximum(found.variance - self.settled, 0)
        unit = np.sqrt(variance / self.usual) * self.volatility.factor(self._states[latest], steps)
        settled = np.sqrt(np.minimum(self.settled / found.variance, 1))
        reach = np.minimum(horizons, max(layer.process.clock.span / common.PERIODS, step))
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

    def predict(self, X: Array, threads: int) -> Timing:
        times, series = X[:, self.column], [key.series(X) for key in self.keys]
        found = self.layers.predict(series, times, threads)
        return self.timing(found, series[-1], times, times, self._horizons(times))

"""Learns a layer's amplitudes by marginal likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from kertile import _core
from kertile._model import settings as common
from kertile._model.sampling import evenly, scattered
from kertile._model.time import settings
from kertile._model.time.layer import Knots, Layer, gather, series_bounds, timing
from kertile._model.time.process import Clock, Terms, make_terms
from kertile._types import Array, Rows


class LayerFit(NamedTuple):
    layer: Layer
    places: Rows  # Each row's knot.
    logarithms: Array  # Of the amplitudes and the noise, to go on from.
    slopes: Array  # Of the regressors.


def _variogram(knots: Knots, lag: float) -> float:
    if lag == np.inf:
        return float(np.mean(knots.values**2)) + common.ROUNDING_NOISE
    length = len(knots.times) / (knots.series.max() + 1)
    apart = max(int(min(lag, 0.5) * length), 1)
    pairs = knots.series[apart:] == knots.series[:-apart]
    if not pairs.any():
        return _variogram(knots, np.inf)
    squares = (knots.values[apart:] - knots.values[:-apart])[pairs] ** 2
    return float(squares.mean() / 2) + common.ROUNDING_NOISE


def _learning_knots(knots: Knots) -> Rows:
    """Take some series. Of each, take the latest knots, which show its memory, and some others."""
    bounds, most = series_bounds(knots.series), settings.LEARNING_KNOTS
    count = max(most * (len(bounds) - 1) // len(knots.times), settings.LEARNING_SERIES)
    chosen = evenly(len(bounds) - 1, count)
    half = max(
        most // len(chosen) // 2, int(np.median(np.diff(bounds))) * (len(knots.times) <= most), 1
    )
    parts = []
    for first, last in zip(bounds[chosen], bounds[chosen + 1], strict=True):
        older = max(last - first - half, 0)
        # Not evenly, or the stride could hide a season.
        kept = np.sort(scattered(older)[:half])
        parts += [first + kept, np.arange(first + older, last)]
    return np.concatenate(parts)


def _prior(gaps: Array, pulls: Array) -> tuple[float, Array]:
    """Return minus the log prior of logarithms this far from their middles, and its slopes.

    It is normal above them. Below, its slope levels off at `pulls`, so that a term can vanish.
    """
    precision = settings.TIME_PRIOR**-2
    roots = np.hypot(1, np.minimum(gaps, 0) * precision / pulls)
    return float(np.sum(precision * gaps**2 / (1 + roots))), precision * gaps / roots


@dataclass(frozen=True)
class _Objective:
    """Minus the log posterior. The vector is the logarithms, and then the regressors' slopes."""

    terms: Terms
    knots: Knots
    timed: tuple[Array, Array, Rows]
    columns: Array  # The knots' values and regressors,
    scatter: Array  # and the products of their rows' deviations from them,
    freedom: float  # which have so many degrees of freedom.
    middles: Array
    threads: int

    def __call__(self, vector: Array) -> tuple[float, Array]:
        logarithms, mix = vector[: len(self.middles)], np.r_[1, -vector[len(self.middles) :]]
        amplitudes, noise = np.exp(logarithms[:-1]), np.exp(logarithms[-1])
        values, noises = self.columns @ mix, noise / self.knots.weights
        mean, variance, value, by_start, by_diffusion = _core.smooth(
            self.terms.weighted(amplitudes).states(),
            *self.timed,
            values,
            noises,
            series_bounds(self.knots.series),
            self.threads,
        )
        precision = 1 / (variance + noises)
        coef, within = (values - mean) * precision, self.scatter @ mix / noise
        by_noise = ((precision - coef**2) @ noises + self.freedom - mix @ within) / 2
        by_term = (self.terms.starts @ by_start + self.terms.diffusions @ by_diffusion) * amplitudes
        cost, pull = _prior(logarithms - self.middles, np.r_[self.terms.pulls, settings.NOISE_PULL])
        value += cost + (self.freedom * logarithms[-1] + mix @ within) / 2
        return value, np.r_[np.r_[by_term, by_noise] + pull, -(coef @ self.columns + within)[1:]]

    def improve(self, start: Array, steps: int) -> list[Array]:
        """Return better logarithms, and the slopes."""
        # The noise and the slopes are far better known than the amplitudes, and take shorter steps.
        count, rows = len(self.middles), 1 + 10 * self.freedom / len(self.columns)
        changes = np.sum(np.diff(self.columns, axis=0) ** 2, axis=0) + self.scatter.diagonal()
        noise = np.exp(self.middles[-1]) / settings.NOISE_SHARE
        units = np.r_[
            np.ones(count - 1), rows**-0.5 / 3, 3 * np.sqrt(noise / (changes[1:] + 1e-18))
        ]
        free = np.full(len(units) - count, np.inf)
        low = np.r_[self.middles - settings.TIME_REACH, -free]
        low[count - 1] = max(low[count - 1], np.log(common.ROUNDING_NOISE))
        bounds = Bounds(low / units, np.r_[self.middles + settings.TIME_REACH / 2, free] / units)

        def scaled(vector: Array) -> tuple[float, Array]:
            value, slopes = self(vector * units)
            return value, slopes * units

        options = {"maxfun": steps, "maxiter": steps, **settings.TIME_OPTIMISER}
        first = np.r_[start, np.zeros(len(free))] / units
        found = minimize(scaled, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return np.split(found.x * units, [count])


def learn_layer(
    clock: Clock,
    series: Rows,
    times: Array,
    columns: Array,
    weights: Array,
    start: Array | None,
    steps: int,
    threads: int,
) -> LayerFit:
    """The first of the `columns` has the values. Any others are regressors, to take off them."""
    knots, places = gather(series, times, columns[:, 0], weights)
    means = np.column_stack(
        [np.bincount(places, weights * column) / knots.weights for column in columns.T]
    )
    some = _learning_knots(knots)
    rows = np.flatnonzero(np.isin(places, some))
    deviations = columns[rows] - means[places[rows]]
    scatter, freedom = (deviations.T * weights[rows]) @ deviations, len(rows) - len(some)
    terms = make_terms(clock, lambda lag: _variogram(knots, lag), freedom > 0)
    noise = (scatter[0, 0] + _variogram(knots, 0)) / (freedom + 1)
    middles = np.log(np.r_[terms.usual, settings.NOISE_SHARE * noise])
    timed = timing(terms.process, knots.times[some])
    objective = _Objective(
        terms, knots[some], timed, means[some], scatter, freedom, middles, threads
    )

    logarithms, slopes = objective.improve(middles if start is None else start, steps)
    amplitudes = np.exp(logarithms)
    knots = Knots(knots.series, knots.times, means @ np.r_[1, -slopes], knots.weights)
    layer = Layer(terms.weighted(amplitudes[:-1]), amplitudes[-1], knots)
    return LayerFit(layer, places, logarithms, slopes)

"""The layers in time: one that all rows share, and one for each series."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings as common
from kertile._model.effects import Normal
from kertile._model.kernel.blocks import outlier_factors
from kertile._model.time.layer import Layer, gather
from kertile._model.time.learning import LayerFit, learn_layer
from kertile._model.time.process import Clock
from kertile._types import Array, Rows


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


def _reweighted(
    rows: Dated, residuals: Array, variance: Array, noise: float
) -> tuple[Array, Array]:
    """Let outliers and noisy series lose weight. Also return the series' precisions."""
    last, noises = rows.series[-1], noise / rows.weights
    precisions = np.ones(last.max() + 2)
    if len(rows.series) > 1:
        squares = np.minimum(residuals**2 / (noises + variance), common.LARGEST_RATIO**2)
        prior, size = common.TAIL_DEGREES, len(precisions)
        precisions = (prior + np.bincount(last, minlength=size)) / (
            prior + np.bincount(last, squares, size)
        )
    factors = outlier_factors(residuals, variance, noises / precisions[last])
    return rows.weights * precisions[last] / factors, precisions


def fit_layers(
    rows: Dated, columns: Array, steps: tuple[int, ...], threads: int
) -> tuple[Layers, Normal]:
    """Let the layers take turns at what the others leave. Also return the held-out errors.

    The first column has the values, and any others are regressors.
    """
    values, regressors = columns[:, 0], columns[:, 1:]
    parts, last = _first_parts(rows, values), rows.series[-1]
    found = [Normal(part, part) for part in parts]
    weights, precisions = rows.weights, np.ones(last.max() + 2)
    fits: dict[int, LayerFit] = {}
    for turn, count in enumerate(steps):
        if turn:
            residuals = values - sum(part.mean for part in found)
            noise = fits[len(found) - 1].layer.noise
            weights, precisions = _reweighted(rows, residuals, found[-1].variance, noise)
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

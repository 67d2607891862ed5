"""Forecasts of the training rows from earlier origins, whose errors the band ahead is fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from kertile._model.effects import Normal
from kertile._model.location import Timing
from kertile._model.sampling import evenly, scattered
from kertile._model.time import settings
from kertile._model.time.layers import Dated, Layers
from kertile._model.time.timeline import Timeline
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Forecasts:
    rows: Rows  # Some are forecast several times.
    series: Rows  # In the last layer.
    times: Array
    origins: Array
    found: Normal

    @property
    def horizons(self) -> Array:
        return self.times - self.origins

    def timing(self, timeline: Timeline) -> Timing:
        return timeline.timing(self.found, self.series, self.times, self.origins, self.horizons)

    def variance_at(self, horizon: float) -> float:
        """Return a high one among the longest forecasts that go no further than this."""
        horizons = self.horizons
        near = horizons <= max(horizon, horizons.min())
        longest = near & (horizons >= np.quantile(horizons[near], 0.8))
        return float(np.quantile(self.found.variance[longest], 0.75))


def make_forecasts(layers: Layers, dated: Dated, complete: Rows, threads: int) -> Forecasts:
    """Forecast the later rows, or only the `complete` among them if there are any.

    Half of the horizons are spread evenly, and half by their logarithm, so that both the next step
    and the far future are seen.
    """
    known, moments = np.unique(dated.times, return_inverse=True)
    first = max(int(len(known) * settings.LEAST_HISTORY), 1)
    rows = complete[moments[complete] > first]
    rows = rows if len(rows) else np.flatnonzero(moments > first)
    rows = rows[np.argsort(moments[rows], kind="stable")]
    rows = np.repeat(rows, -(-settings.LEAST_FORECASTS // len(rows)))
    rows = rows[evenly(len(rows), settings.MOST_FORECASTS)]
    shares = 2 * (np.argsort(scattered(len(rows))) + 0.5) / len(rows)
    most = np.minimum(moments[rows] - first, max(len(known) * settings.MOST_HORIZON, 2))
    steps = np.where(shares < 1, (most + 1) ** shares, 1 + (shares - 1) * most).astype(np.intp)
    series, times = [own[rows] for own in dated.series], dated.times[rows]
    origins = known[moments[rows] - steps]
    return Forecasts(
        rows, series[-1], times, origins, layers.replay(series, times, origins, threads)
    )


def fit_growth(timeline: Timeline, forecasts: Forecasts, values: Array) -> tuple[float, float]:
    """Return the variance beyond one period over that expected: in the past, and in the future.

    A history holds few long forecasts that do not overlap, and they count for no more than that.
    """
    found, count = forecasts.found, len(forecasts.rows)
    sizes = np.abs(values[forecasts.rows] - found.mean) / forecasts.timing(timeline).unit
    history = timeline.clock.span * len(timeline.keys[-1].values)
    windows = settings.FORECAST_WINDOWS * history / forecasts.horizons
    weights = np.minimum(windows, len(np.unique(forecasts.rows))) / count
    steps = np.linspace(-4, 4, 65)
    logarithms, shares = (
        settings.GROWTH_PRIOR * steps,
        1 - np.minimum(timeline.settled / found.variance, 1),
    )
    factors = np.sqrt(1 + np.expm1(logarithms)[:, None] * shares)
    costs = np.log(sizes / factors @ weights + 1e-300) * weights.sum() + np.log(factors) @ weights
    middles = np.log([[1.0], [settings.USUAL_GROWTH]]) / settings.GROWTH_PRIOR
    chances = softmax(-settings.SIZE_SHAPE * costs - (steps - middles) ** 2 / 2, axis=1)
    past, future = np.exp(chances @ logarithms)
    return past, future

"""Forecasts of the training rows from earlier origins, whose errors the band ahead is fitted to."""

import numpy as np
from scipy.special import softmax

from kertile._model import settings
from kertile._model.sampling import evenly, scattered
from kertile._types import Array, Rows


def plan_forecasts(times: Array, known: Array) -> tuple[Rows, Array]:
    """Return which rows to forecast, some of them several times, and from which origins.

    `known` is the distinct times. Half of the horizons are spread evenly, and half by their
    logarithm, so that both the next step and the far future are seen.
    """
    moments = np.searchsorted(known, times)
    first = max(int(len(known) * settings.LEAST_HISTORY), 1)
    rows = np.flatnonzero(moments > first)
    rows = rows[np.argsort(moments[rows], kind="stable")]
    rows = np.repeat(rows, -(-settings.LEAST_FORECASTS // max(len(rows), 1)))
    rows = rows[evenly(len(rows), settings.MOST_FORECASTS)]
    shares = 2 * (np.argsort(scattered(len(rows))) + 0.5) / len(rows)
    most = np.minimum(moments[rows] - first, max(len(known) * settings.MOST_HORIZON, 2))
    steps = np.where(shares < 1, (most + 1) ** shares, 1 + (shares - 1) * most).astype(np.intp)
    return rows, known[moments[rows] - steps]


def fit_growth(errors: Array, shares: Array, windows: Array) -> tuple[float, float]:
    """Return how much larger than expected the `shares` of the errors' variances were, and will be.

    A history holds few long forecasts that do not overlap. `windows` is their number, at the
    horizon of each error.
    """
    weights, steps = windows / len(errors), np.linspace(-4, 4, 65)
    logarithms = settings.GROWTH_PRIOR * steps
    factors = np.sqrt(1 + np.expm1(logarithms)[:, None] * shares)
    sizes = np.log(np.abs(errors) / factors @ weights + 1e-300) * weights.sum()
    costs = settings.SIZE_SHAPE * (sizes + np.log(factors) @ weights)
    middles = np.log([[1.0], [settings.USUAL_GROWTH]]) / settings.GROWTH_PRIOR
    past, future = np.exp(softmax(-costs - (steps - middles) ** 2 / 2, axis=1) @ logarithms)
    return past, future

"""Forecasts from a column of times, against the known laws of generated series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm

from kertile import ExpectileRegressor, QuantileRegressor
from kertile.metrics import quantile_loss

LEVELS = np.array([0.05, 0.5, 0.95])


def days(count):
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=count)})


def fit(X, y, **parameters):
    return QuantileRegressor(LEVELS, n_jobs=1, **parameters).fit(X, y)


def chances(band, mean, deviation):
    """Return the chance that each row's band holds a normal target."""
    return norm.cdf(band[:, -1], mean, deviation) - norm.cdf(band[:, 0], mean, deviation)


def trend_and_week(seed):
    steps = np.arange(4 * 365)
    truth = 10 + 0.02 * steps + 2 * np.sin(2 * np.pi * steps / 7)
    return days(len(steps)), truth + np.random.default_rng(seed).normal(size=len(steps)), truth


def memory(random, count, share):
    return lfilter([np.sqrt(1 - share**2)], [1, -share], random.normal(size=count))

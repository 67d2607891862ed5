"""The Regressors inside a library that builds the lags."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from kertile import ExpectileRegressor, QuantileRegressor

mlforecast = pytest.importorskip("mlforecast")


def test_mlforecast_recovers_an_autoregression_from_its_own_lags():
    series = np.random.default_rng(0).normal(size=(4, 150))
    for day in range(1, 150):
        series[:, day] += 0.8 * series[:, day - 1]
    days = np.tile(pd.date_range("2024-01-01", periods=150), 4)
    table = pd.DataFrame({"unique_id": np.repeat(list("abcd"), 150), "ds": days})
    models = {"mean": ExpectileRegressor(0.5), "high": QuantileRegressor(0.9)}
    forecaster = mlforecast.MLForecast(models, freq="D", lags=[1])
    forecasts = forecaster.fit(table.assign(y=series.ravel())).predict(3)

    expected = series[:, -1:] * 0.8 ** np.arange(1, 4)
    assert_allclose(forecasts["mean"], expected.ravel(), atol=0.3)
    assert_allclose(forecasts["high"][::3], expected[:, 0] + ndtri(0.9), atol=0.3)

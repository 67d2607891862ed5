"""Kernel expectile and quantile regression."""

from kertile import risk as risk  # So that `load` knows its estimator too.
from kertile._censoring.reach import UnidentifiedWarning
from kertile._core import instruction_set
from kertile._estimators.regressor import ExpectileRegressor, QuantileRegressor
from kertile._estimators.saved import load
from kertile._estimators.svr import ExpectileSVR, QuantileSVR
from kertile._explanation import Explanation
from kertile._horizons import BacktestResult
from kertile._rolling import backtest
from kertile.distribution import Distribution

__all__ = [
    "BacktestResult",
    "Distribution",
    "ExpectileRegressor",
    "ExpectileSVR",
    "Explanation",
    "QuantileRegressor",
    "QuantileSVR",
    "UnidentifiedWarning",
    "backtest",
    "instruction_set",
    "load",
]
__version__ = "0.1.0"

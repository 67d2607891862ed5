"""Kernel expectile and quantile regression."""

from kertile._core import instruction_set
from kertile._regressor import ExpectileRegressor, QuantileRegressor
from kertile._svr import ExpectileSVR, QuantileSVR

__all__ = [
    "ExpectileRegressor",
    "ExpectileSVR",
    "QuantileRegressor",
    "QuantileSVR",
    "instruction_set",
]
__version__ = "0.1.0"

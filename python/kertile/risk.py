"""Value at risk and expected shortfall, their backtests, and their link to expectiles."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, optimize, stats
from scipy.special import expit, exprel

from kertile._backtests import (
    christoffersen_test,
    joint_loss,
    kupiec_test,
    shortfall_test,
    traffic_light,
)
from kertile._estimators.tail_risk import TailRisk
from kertile._inputs.data import check_column
from kertile._parameters import check_probability
from kertile._types import Array
from kertile._validation.forward import ForwardSplit as ForwardSplit

__all__ = [
    "TailRisk",
    "christoffersen_test",
    "expectile_level",
    "joint_loss",
    "kupiec_test",
    "shortfall_test",
    "tail_probability",
    "traffic_light",
]

_LEAST_PROBABILITY = 1e-9  # Many laws find a quantile through 1 - p, which loses a smaller p.
_HEAVIEST_SHAPE = 0.999  # At 1 there would be no mean.
_MOST_LOG_ODDS = 30.0


class Law(Protocol):
    """A continuous distribution of SciPy's: a frozen one, or one such as `stats.Normal()`."""

    def cdf(self, value: ArrayLike, /) -> ArrayLike: ...


class _Quantiles(NamedTuple):
    lower: Callable[[ArrayLike], Array]  # From the probability below,
    upper: Callable[[ArrayLike], Array]  # and from that above.
    mean: float


def expectile_level(probability: float, distribution: Law | ArrayLike | None = None) -> float:
    """Return the level whose expectile has `probability` of the distribution below it.

    That is `E[(q - Y)₊] / E|q - Y|` at the quantile q. `distribution` is a continuous distribution
    of SciPy's, such as `stats.t(4)` or `stats.Normal()`, or a sample; the default is the normal.
    """
    probability = check_probability("probability", probability)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        shortfall = np.quantile(sample, probability, method="inverted_cdf") - sample
        return float(np.maximum(shortfall, 0).sum() / np.abs(shortfall).sum())
    return _level_under(_checked_law(distribution), probability)


def tail_probability(expectile: float, distribution: Law | ArrayLike | None = None) -> float:
    """Return the probability below the expectile at this level: 0.043 for a normal's 0.01.

    It inverts `expectile_level`, and takes the same distributions.
    """
    level = check_probability("expectile", expectile)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        return float(np.mean(sample <= stats.expectile(sample, level)))
    law = _checked_law(distribution)

    def excess(log_odds: float) -> float:
        return _level_under(law, expit(log_odds)) - level

    # Walk out from the median, since quantiles far beyond the answer may be unreliable.
    near, step = 0.0, -2.0 if excess(0.0) > 0 else 2.0
    while step * excess(near + step) < 0:
        if abs(near := near + step) >= _MOST_LOG_ODDS:
            return float(expit(near))
    return float(expit(optimize.brentq(excess, near, near + step)))


def _level_under(law: _Quantiles, probability: float) -> float:
    """Integrate over the smaller tail's probabilities, so that the law's units do not matter."""
    is_lower = probability <= 0.5
    mass, quantiles = (probability, law.lower) if is_lower else (1 - probability, law.upper)
    edge, least = quantiles(mass), min(_LEAST_PROBABILITY, mass / 100)
    beyond, _ = integrate.fixed_quad(
        lambda u: np.abs(edge - quantiles(np.exp(u))) * np.exp(u), *np.log([least, mass]), n=96
    )
    # Further out the tail is taken as generalised Pareto, whose shape three quantiles give.
    far, middle, near = np.abs(edge - quantiles(least * np.exp([0, 1, 2])))
    beyond += least * far
    if far > middle > near:
        shape = min(np.log((far - middle) / (middle - near)), _HEAVIEST_SHAPE)
        beyond += least * (far - middle) / exprel(-shape) / (1 - shape)
    within = beyond + (law.mean - edge if is_lower else edge - law.mean)
    return float((beyond if is_lower else within) / (beyond + within))


def _is_sample(distribution: Any) -> bool:
    return distribution is not None and not hasattr(distribution, "cdf")


def _checked_sample(values: Any) -> Array:
    """Return the sample on [0, 1]: neither mapping depends on location or scale."""
    sample = check_column("distribution", values, np.size(values))
    if not np.ptp(sample):
        raise ValueError("distribution is a constant, so all of its expectiles are the same.")
    return (sample - sample.min()) / np.ptp(sample)


def _checked_law(distribution: Any) -> _Quantiles:
    law = stats.norm if distribution is None else distribution
    lower, upper = (law.ppf, law.isf) if hasattr(law, "ppf") else (law.icdf, law.iccdf)
    # A discrete law has no density, or an infinite one at every quantile.
    is_continuous = hasattr(law, "pdf") and np.isfinite(law.pdf(lower([0.3, 0.7]))).any()
    if not is_continuous or not np.isfinite(mean := law.mean()):
        raise ValueError("distribution must be continuous and have a finite mean, or be a sample.")
    return _Quantiles(lower, upper, mean)

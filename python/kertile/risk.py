"""Value at risk and expected shortfall, their backtests, and their link to expectiles."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, optimize, stats
from scipy.special import expit

from kertile._backtests import christoffersen_test, joint_loss, kupiec_test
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
    "tail_probability",
]


class Law(Protocol):
    """A frozen continuous distribution of SciPy's."""

    def ppf(self, probability: ArrayLike, /) -> ArrayLike: ...


def expectile_level(probability: float, distribution: Law | ArrayLike | None = None) -> float:
    """Return the level whose expectile has `probability` of the distribution below it.

    That is `E[(q - Y)₊] / E|q - Y|` at the quantile q. `distribution` is a frozen continuous
    distribution of SciPy's, such as `scipy.stats.t(4)`, or a sample; the default is the normal.
    """
    probability = check_probability("probability", probability)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        shortfall = np.quantile(sample, probability, method="inverted_cdf") - sample
        return float(np.maximum(shortfall, 0).sum() / np.abs(shortfall).sum())
    return _level_under(*_checked_law(distribution), probability)


def tail_probability(expectile: float, distribution: Law | ArrayLike | None = None) -> float:
    """Return the probability below the expectile at this level: 0.043 for a normal's 0.01.

    It inverts `expectile_level`, and takes the same distributions.
    """
    level = check_probability("expectile", expectile)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        return float(np.mean(sample <= stats.expectile(sample, level)))
    law, mean = _checked_law(distribution)
    log_odds = optimize.brentq(lambda z: _level_under(law, mean, expit(z)) - level, -30, 30)
    return float(expit(log_odds))


def _level_under(law: Any, mean: float, probability: float) -> float:
    """Integrate over the smaller tail's probabilities, so that the law's units do not matter."""
    is_lower = probability <= 0.5
    mass, quantiles = (probability, law.ppf) if is_lower else (1 - probability, law.isf)
    edge = quantiles(mass)
    # Substituting p = mass u¹⁶ smooths the pole that a heavy tail has at p = 0.
    beyond, _ = integrate.fixed_quad(
        lambda u: np.abs(edge - quantiles(mass * u**16)) * 16 * mass * u**15, 0, 1, n=48
    )
    within = beyond + (mean - edge if is_lower else edge - mean)
    return float((beyond if is_lower else within) / (beyond + within))


def _is_sample(distribution: Any) -> bool:
    return distribution is not None and not hasattr(distribution, "ppf")


def _checked_sample(values: Any) -> Array:
    """Return the sample on [0, 1]: neither mapping depends on location or scale."""
    sample = check_column("distribution", values, np.size(values))
    if not np.ptp(sample):
        raise ValueError("distribution is a constant, so all of its expectiles are the same.")
    return (sample - sample.min()) / np.ptp(sample)


def _checked_law(distribution: Any) -> tuple[Any, float]:
    """Return the distribution and its mean."""
    law = stats.norm if distribution is None else distribution
    if not hasattr(law, "pdf") or not np.isfinite(mean := law.mean()):
        raise ValueError("distribution must be continuous and have a finite mean, or be a sample.")
    return law, mean

"""Value at risk and expected shortfall, their backtests, and their link to expectiles."""

from typing import Any

import numpy as np
from scipy import integrate, optimize, stats

from kertile._backtests import christoffersen_test, joint_loss, kupiec_test
from kertile._data import Array, check_column
from kertile._parameters import check_probability
from kertile._tail_risk import TailRisk

__all__ = [
    "TailRisk",
    "christoffersen_test",
    "expectile_level",
    "joint_loss",
    "kupiec_test",
    "tail_probability",
]


def expectile_level(probability: float, distribution: Any = None) -> float:
    """Return the level whose expectile has `probability` of the distribution below it.

    That is `E[(q - Y)₊] / E|q - Y|` at the quantile q. `distribution` is a frozen continuous
    distribution of SciPy's, such as `scipy.stats.t(4)`, or a sample; the default is the normal.
    """
    probability = check_probability("probability", probability)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        shortfall = np.quantile(sample, probability, method="inverted_cdf") - sample
        return float(np.maximum(shortfall, 0).sum() / np.abs(shortfall).sum())
    law = _checked_law(distribution)
    quantile = law.ppf(probability)
    # Integrating over probabilities makes the result independent of the law's units.
    below = integrate.quad(lambda p: quantile - law.ppf(p), 0, probability, epsabs=0)[0]
    return float(below / (2 * below + law.mean() - quantile))


def tail_probability(expectile: float, distribution: Any = None) -> float:
    """Return the probability below the expectile at this level: 0.043 for a normal's 0.01.

    It inverts `expectile_level`, and takes the same distributions.
    """
    level = check_probability("expectile", expectile)
    if _is_sample(distribution):
        sample = _checked_sample(distribution)
        return float(np.mean(sample <= stats.expectile(sample, level)))
    law = _checked_law(distribution)
    return float(optimize.brentq(lambda p: expectile_level(p, law) - level, 1e-12, 1 - 1e-9))


def _is_sample(distribution: Any) -> bool:
    return distribution is not None and not hasattr(distribution, "ppf")


def _checked_sample(values: Any) -> Array:
    """Return the sample on [0, 1]: neither mapping depends on location or scale."""
    sample = check_column("distribution", values, np.size(values))
    if not np.ptp(sample):
        raise ValueError("distribution is a constant, so all of its expectiles are the same.")
    return (sample - sample.min()) / np.ptp(sample)


def _checked_law(distribution: Any) -> Any:
    law = stats.norm() if distribution is None else distribution
    if not hasattr(law, "pdf") or not np.isfinite(law.mean()):
        raise ValueError("distribution must be continuous and have a finite mean, or be a sample.")
    return law

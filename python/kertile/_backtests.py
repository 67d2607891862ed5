"""Backtests and a score for forecasts of tail risk. Their public home is `kertile.risk`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import rel_entr

from kertile._parameters import check_choice, check_probability
from kertile.metrics import _checked_pairs


class Backtest(NamedTuple):
    """A likelihood-ratio statistic and its p-value. A small p-value rejects the forecasts."""

    statistic: float
    pvalue: float


class ChristoffersenResult(NamedTuple):
    """The test that breaches do not cluster, and the joint test that their rate is right too."""

    independence: Backtest
    conditional_coverage: Backtest


def side_sign(side: str) -> int:
    """Return the factor that turns the tail on `side` into a lower tail."""
    check_choice("side", side, ("lower", "upper"))
    return 1 if side == "lower" else -1


def kupiec_test(breaches: ArrayLike, tail: float) -> Backtest:
    """Test whether the value at risk is breached at the rate `tail`.

    `breaches` has one truth value a period: `y < value_at_risk` for the lower side.
    """
    counts = np.bincount(_checked_breaches(breaches, least=1), minlength=2)
    rate = check_probability("tail", tail)
    return _chi_squared(_deviance(counts, counts.sum() * np.array([1 - rate, rate])), freedom=1)


def christoffersen_test(breaches: ArrayLike, tail: float) -> ChristoffersenResult:
    """Test whether a breach makes another in the next period more or less likely.

    `breaches` is in time order. The conditional coverage test adds Kupiec's statistic.
    """
    flags = _checked_breaches(breaches, least=2)
    transitions = np.bincount(2 * flags[:-1] + flags[1:], minlength=4).reshape(2, 2)
    clustering = _deviance(transitions, stats.contingency.expected_freq(transitions))
    return ChristoffersenResult(
        _chi_squared(clustering, freedom=1),
        _chi_squared(clustering + kupiec_test(flags, tail).statistic, freedom=2),
    )


def joint_loss(y_true: ArrayLike, y_pred: ArrayLike, *, tail: float, side: str = "lower") -> float:
    """Score value at risk q and expected shortfall e together; lower is better.

    This is the Fissler-Ziegel loss known as FZ0, which the true pair minimises. For the lower side
    it is the mean of `-(q - y)₊ / (tail e) + q / e + log(-e) - 1`, and needs `e < 0`.
    `y_pred` has shape `(n, 2)`, as `TailRisk.predict` gives.
    """
    sign, rate = side_sign(side), check_probability("tail", tail)
    y, pairs, _ = _checked_pairs(y_true, y_pred, "y_pred", None)
    y, (q, e) = sign * y, sign * pairs.T
    if np.any(e >= 0):
        raise ValueError(
            "joint_loss needs every expected shortfall to be a loss: negative for side='lower', "
            "positive for side='upper'. Subtract a reference value from y_true and y_pred."
        )
    return float(np.mean(-np.maximum(q - y, 0) / (rate * e) + q / e + np.log(-e) - 1))


def _checked_breaches(breaches: ArrayLike, least: int) -> NDArray[np.intp]:
    flags = np.asarray(breaches)
    if flags.ndim != 1 or len(flags) < least or not set(flags.tolist()) <= {0, 1}:
        raise ValueError(
            f"breaches must be a sequence of at least {least} truth values, none missing, "
            f"such as y < value_at_risk; got shape {flags.shape} of {flags.dtype}."
        )
    return flags.astype(np.intp)


def _deviance(observed: NDArray[np.intp], expected: NDArray[np.float64]) -> float:
    return max(2 * float(rel_entr(observed, expected).sum()), 0.0)


def _chi_squared(statistic: float, freedom: int) -> Backtest:
    return Backtest(statistic, float(stats.chi2.sf(statistic, freedom)))

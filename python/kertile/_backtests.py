"""Backtests and a score for forecasts of tail risk. Their public home is `kertile.risk`."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import rel_entr

from kertile._inputs.predictions import check_aligned, check_targets
from kertile._parameters import check_choice, check_probability
from kertile._types import Array

# The Basel Committee's framework of 1996: where the zones begin, and the multiplier's add-on for
# each number of breaches in 250 days at 1%.
_YELLOW, _RED = 0.95, 0.9999
_ADD_ONS = (0.0, 0.0, 0.0, 0.0, 0.0, 0.4, 0.5, 0.65, 0.75, 0.85, 1.0)


class Backtest(NamedTuple):
    """A statistic and its p-value. A small p-value rejects the forecasts."""

    statistic: float
    pvalue: float


class ChristoffersenResult(NamedTuple):
    """The test that breaches do not cluster, and the joint test that their rate is right too."""

    independence: Backtest
    conditional_coverage: Backtest


class TrafficLight(NamedTuple):
    """A zone, the breaches that led to it, and the chance of so many or fewer."""

    zone: Literal["green", "yellow", "red"]
    breaches: int
    probability: float
    add_on: float | None


def check_tail(tail: float) -> float:
    """Refuse a confidence level, such as 0.99, in place of the probability of a breach."""
    if (tail := check_probability("tail", tail)) > 0.5:
        raise ValueError(
            f"tail is the probability of a breach, at most 0.5; got {tail:g}. For a "
            f"{100 * tail:g}% value at risk, pass tail={1 - tail:g} and choose the side."
        )
    return tail


def side_sign(side: str) -> int:
    """Return the factor that turns the tail on `side` into a lower tail."""
    check_choice("side", side, ("lower", "upper"))
    return 1 if side == "lower" else -1


def kupiec_test(breaches: ArrayLike, tail: float) -> Backtest:
    """Test whether the value at risk is breached at the rate `tail`.

    `breaches` has one truth value a period: `y < value_at_risk` for the lower side.
    """
    counts = np.bincount(_checked_breaches(breaches, least=1), minlength=2)
    rate = check_tail(tail)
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


def traffic_light(breaches: ArrayLike, tail: float = 0.01) -> TrafficLight:
    """Return the Basel zone of a run of breaches, usually those of the last 250 days.

    It is yellow once a right value at risk would give so many or fewer with a `probability` of 95%,
    and red from 99.99%: from 5 and 10 breaches in 250 days at 1%. For that case alone there is an
    `add_on` to the capital multiplier, that of the framework of 1996; otherwise it is None.
    """
    flags, rate = _checked_breaches(breaches, least=1), check_tail(tail)
    count = int(flags.sum())
    probability = float(stats.binom.cdf(count, len(flags), rate))
    is_standard = len(flags) == 250 and np.isclose(rate, 0.01)
    add_on = _ADD_ONS[min(count, len(_ADD_ONS) - 1)] if is_standard else None
    if probability < _YELLOW or not count:
        return TrafficLight("green", count, probability, add_on)
    return TrafficLight("yellow" if probability < _RED else "red", count, probability, add_on)


def shortfall_test(
    y_true: ArrayLike, y_pred: ArrayLike, *, tail: float, side: str = "lower"
) -> Backtest:
    """Test whether the expected shortfall e is understated, given the value at risk q.

    For the lower side the statistic is the mean of `(q - y)₊ / (tail (q - e))`: what was lost
    beyond q, over what was foreseen. It averages 1 for right forecasts, and rises if breaches are
    too many or too deep. The p-value is one-sided. It takes their number as binomial, and their
    depths as gamma, with the spread that they show or that of an exponential tail if that is more.
    `y_pred` has shape `(n, 2)`, as `TailRisk.predict` gives.
    """
    rate, (y, q, e) = check_tail(tail), _as_lower_tail(y_true, y_pred, side)
    if np.any(e >= q):
        raise ValueError(
            f"The expected shortfall, y_pred's second column, must lie beyond the value at risk "
            f"for side={side!r}; in row {np.argmax(e >= q)} it does not."
        )
    depths = ((q - y) / (q - e))[y < q]
    if not len(depths):
        return Backtest(0.0, 1.0)
    spread = np.var(depths / depths.mean(), ddof=1) if len(depths) > 1 else 1.0
    shape, counts = 1 / max(spread, 1), np.arange(1, len(y) + 1)
    chances = stats.gamma.sf(shape * depths.sum(), shape * counts)
    pvalue = stats.binom.pmf(counts, len(y), rate) @ chances
    return Backtest(float(depths.sum() / (rate * len(y))), min(float(pvalue), 1.0))


def joint_loss(y_true: ArrayLike, y_pred: ArrayLike, *, tail: float, side: str = "lower") -> float:
    """Score value at risk q and expected shortfall e together; lower is better.

    This is the Fissler-Ziegel loss known as FZ0, which the true pair minimises. For the lower side
    it is the mean of `-(q - y)₊ / (tail e) + q / e + log(-e) - 1`, and needs `e < 0`.
    `y_pred` has shape `(n, 2)`, as `TailRisk.predict` gives.
    """
    rate, (y, q, e) = check_tail(tail), _as_lower_tail(y_true, y_pred, side)
    if np.any(e >= 0):
        raise ValueError(
            "joint_loss needs every expected shortfall to be a loss: negative for side='lower', "
            "positive for side='upper'. Subtract a reference value from y_true and y_pred."
        )
    return float(np.mean(-np.maximum(q - y, 0) / (rate * e) + q / e + np.log(-e) - 1))


def _as_lower_tail(y_true: ArrayLike, y_pred: ArrayLike, side: str) -> Array:
    """Return the targets, the values at risk and the shortfalls, each as a row."""
    sign, y = side_sign(side), check_targets(y_true, None)[0]
    if len(y) > 1:
        raise ValueError(f"y_true must be one series; got {len(y)} columns.")
    return sign * np.vstack([y, check_aligned("y_pred", y_pred, y, 2, "measures of risk")[0].T])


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

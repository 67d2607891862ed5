"""Recent errors raise the next ones, in each series.

The size of a one-step error is 1, plus weighted means of how much earlier sizes exceeded that: over
several memories, and for rises and falls apart. Further ahead, each memory fades.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter

from kertile._model import settings as common
from kertile._model.sampling import evenly
from kertile._model.time import settings
from kertile._types import Array, Rows


def _recent(errors: Array, bounds: Rows, usual: Array, memories: Array) -> Array:
    """Return for each knot, memory and side the mean excess up to there. A series starts at 0."""
    sides = np.clip(errors[:, None] * [-1, 1], 0, settings.LARGEST_SHOCK * usual.sum())
    excess, lengths = (sides - usual) / usual.sum(), np.diff(bounds)
    firsts = np.repeat(bounds[:-1], lengths)
    means = np.empty((len(errors), len(memories), 2))
    for index, kept in enumerate(1 - 1 / memories):
        running = lfilter([1 - kept], [1, -kept], excess, axis=0)
        inherited = np.vstack([[0, 0], running])[firsts]
        means[:, index] = (
            running - inherited * kept ** (np.arange(len(errors)) - firsts + 1)[:, None]
        )
    return means


@dataclass(frozen=True)
class Volatility:
    usual: Array  # The mean fall and the mean rise, as shares of all errors.
    memories: Array  # In steps.
    weights: Array  # For each memory and side.

    def states(self, errors: Array, bounds: Rows) -> Array:
        """Return each memory's part in the size of the error after each knot."""
        return np.sum(_recent(errors, bounds, self.usual, self.memories) * self.weights, axis=2)

    def factor(self, states: Array, steps: Array) -> Array:
        """Return the size of an error so many steps after these states."""
        fades = np.exp(
            -np.maximum(steps - 1, 0)[:, None] / (settings.VOLATILITY_FADE * self.memories)
        )
        return 1 + np.einsum("ij,ij->i", states, fades)


@dataclass(frozen=True)
class Doubt:
    """The variance of the logarithm of the volatility to come, at some of `Timing`'s horizons."""

    horizons: Array
    variances: Array

    def stretch(self, errors: Array, horizons: Array) -> Array:
        """Return the factor for each level of a noise whose mean size is 1, once that is in doubt.

        It is that of Student's t, to first order in the variance: the middle narrows, and the tails
        lengthen.
        """
        degrees, squares = settings.DOUBT_DEGREES, (settings.DOUBT_SIZE * errors) ** 2
        slopes = (degrees + 1) * (1 - degrees / (degrees + squares))
        return np.exp(np.interp(horizons, self.horizons, self.variances) * (slopes / 2 - 1))


def fit_volatility(errors: Array, bounds: Rows) -> Volatility:
    """`errors` are those of one step, over their deviations."""
    usual = np.maximum(errors[:, None] * [-1, 1], 0).mean(axis=0) + common.LEAST_SIZE
    memories = np.array(settings.VOLATILITY_MEMORIES)
    later = np.setdiff1d(np.arange(len(errors)), bounds)
    later = later[evenly(len(later), settings.MOST_FORECASTS)]
    recent = _recent(errors, bounds, usual, memories)[later - 1].reshape(
        len(later), 2 * len(memories)
    )
    sizes = np.minimum(np.abs(errors[later]) / usual.sum(), settings.LARGEST_SHOCK)
    shares = np.tile(usual / usual.sum(), len(memories))

    def objective(free: Array) -> tuple[float, Array]:
        """The weights are `free / (1 + free @ shares)`, which leaves the usual size a part."""
        total = 1 + free @ shares
        weights, doubt = free / total, settings.VOLATILITY_DOUBT
        expected = 1 + recent @ weights
        value = settings.SIZE_SHAPE * np.sum(np.log(expected) + sizes / expected)
        slopes = settings.SIZE_SHAPE * ((1 - sizes / expected) / expected @ recent)
        value += settings.VOLATILITY_COST * (weights @ shares) - doubt * np.log(weights).sum()
        slopes += settings.VOLATILITY_COST * shares - doubt / weights
        return value, (slopes - shares * (slopes @ free) / total) / total

    count = len(shares)
    free = minimize(
        objective,
        np.full(count, 0.1),
        jac=True,
        method="L-BFGS-B",
        bounds=[(settings.LEAST_PERSISTENCE, settings.MOST_PERSISTENCE)] * count,
    ).x
    return Volatility(usual, memories, (free / (1 + free @ shares)).reshape(-1, 2))

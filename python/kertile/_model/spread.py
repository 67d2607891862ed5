"""The spread: the expected size of a residual, whose logarithm is additive in some features.

It is a gamma regression on smooth steps in each feature. Each feature has a penalty of its own,
chosen by the evidence, so that useless ones drop out and little data gives a constant.
"""

from dataclasses import dataclass

import numpy as np

from kertile._model import settings
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Steps:
    """A basis: 1, each feature, and smooth steps in each. Features stop at `low` and `high`."""

    low: Array
    high: Array
    owners: Rows  # The feature of each step.
    middles: Array
    widths: Array
    heights: Array

    def basis(self, features: Array) -> Array:
        features = np.clip(features, self.low, self.high)
        steps = np.tanh((features[:, self.owners] - self.middles) / self.widths) * self.heights
        return np.hstack([np.ones((len(features), 1)), features, steps])


@dataclass(frozen=True)
class Spread:
    steps: Steps
    coef: Array
    bounds: tuple[float, float]  # Of the logarithm.
    unit: float

    def predict(self, features: Array) -> Array:
        return self.unit * np.exp(np.clip(self.steps.basis(features) @ self.coef, *self.bounds))


def deviance(sizes: Array, spread: Array) -> Array:
    """Return each row's part of what the regression minimises."""
    ratio, largest = sizes / spread, settings.LARGEST_RATIO
    beyond = largest * np.log(np.maximum(ratio / largest, 1))
    return np.log(spread) + np.minimum(ratio, largest) + beyond


def _place_steps(features: Array, narrowest: Array) -> Steps:
    shares = np.linspace(settings.KNOT_TAIL, 1 - settings.KNOT_TAIL, settings.SPREAD_STEPS + 1)
    knots = np.quantile(features, shares, axis=0).T
    gaps = np.diff(knots, axis=1)
    owners, places = np.nonzero(gaps > settings.LEAST_GAP)
    gaps = gaps[owners, places]
    return Steps(
        low=features.min(axis=0),
        high=features.max(axis=0),
        owners=owners,
        middles=knots[owners, places] + gaps / 2,
        widths=np.maximum(gaps / 2, narrowest[owners]),
        heights=np.sqrt(gaps) / 2,
    )


def fit_spread(
    features: Array, narrowest: Array, sizes: Array, weights: Array, redundancy: float = 1
) -> tuple[Spread, Array]:
    """Also return the spread of each row, as it would be without that row's residual.

    `narrowest` is the least width of a step, for each feature. `redundancy` rows carry as much
    news as one independent row.
    """
    steps, count = _place_steps(features, narrowest), features.shape[1]
    basis = steps.basis(features)
    terms = np.concatenate([[0], 1 + np.arange(count), 1 + count + steps.owners])
    gram = (basis.T * weights) @ basis
    unit = np.average(sizes, weights=weights) + 1e-12
    sizes = sizes / unit + settings.LEAST_SIZE
    penalties = np.r_[1e-6, np.full(2 * count, settings.START_PENALTY)]
    prior_freedom, prior_squares = settings.PENALTY_PRIOR
    logarithms = np.zeros(len(sizes))
    for _ in range(settings.SPREAD_ROUNDS):
        surprise = np.minimum(sizes * np.exp(-logarithms), settings.LARGEST_RATIO) - 1
        dispersion = max(np.average(surprise**2, weights=weights), settings.LEAST_DISPERSION)
        ridge = penalties[terms] * dispersion * redundancy
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coef = inverse @ ((logarithms + surprise) * weights @ basis)
        logarithms = basis @ coef
        freedom = np.bincount(terms, 1 - inverse.diagonal() * ridge, len(penalties))
        squares = np.bincount(terms, coef**2, len(penalties))
        penalties[1:] = ((freedom + prior_freedom) / (squares + prior_squares))[1:]
    leverage = np.einsum("ij,ij->i", basis @ inverse, basis) * weights
    leverage = np.minimum(leverage * redundancy, settings.MOST_LEVERAGE)
    held_out = unit * np.exp(logarithms - leverage / (1 - leverage) * surprise)
    return Spread(steps, coef, (logarithms.min(), logarithms.max()), unit), held_out

"""The spread: the expected size of a residual, whose logarithm is additive in some features.

It is a gamma regression on smooth steps in each feature. Each feature has a penalty of its own,
chosen by the evidence, so that useless ones drop out and little data gives a constant. Categories
shift it as random effects. It is the noise alone: what is known to be uncertain is added to it.
"""

from dataclasses import dataclass

import numpy as np

from kertile._model import band_settings, settings
from kertile._model.effects import Effects, fit_effects, no_effects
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
    effects: Effects

    def predict(self, features: Array, labels: Rows) -> Array:
        logarithms = np.clip(self.steps.basis(features) @ self.coef, *self.bounds)
        # Adding the variance gives the root mean square of a spread that is not known.
        return self.unit * np.exp(logarithms + sum(self.effects.predict(labels)))


@dataclass(frozen=True)
class Sizes:
    """Absolute residuals, each with the square of the size that is expected without any noise."""

    sizes: Array
    known: Array
    weights: Array
    labels: Rows
    redundancy: float  # This many rows carry as much news as one independent row.


def deviance(sizes: Array, spread: Array) -> Array:
    """Return each row's part of what the regression minimises."""
    ratio, largest = sizes / spread, settings.LARGEST_RATIO
    beyond = largest * np.log(np.maximum(ratio / largest, 1))
    return np.log(spread) + np.minimum(ratio, largest) + beyond


def place_steps(features: Array, narrowest: Array) -> Steps:
    shares = np.linspace(
        band_settings.KNOT_TAIL, 1 - band_settings.KNOT_TAIL, band_settings.SPREAD_STEPS + 1
    )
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


def fit_spread(features: Array, narrowest: Array, rows: Sizes) -> tuple[Spread, Array]:
    """Also return the spread of each row, as it would be without that row's residual.

    `narrowest` is the least width of a step, for each feature.
    """
    steps, count, weights = place_steps(features, narrowest), features.shape[1], rows.weights
    basis = steps.basis(features)
    terms = np.concatenate([[0], 1 + np.arange(count), 1 + count + steps.owners])
    gram = (basis.T * weights) @ basis
    unit = np.average(rows.sizes, weights=weights) + 1e-12
    sizes, known = rows.sizes / unit + settings.LEAST_SIZE, rows.known / unit**2
    start = band_settings.START_PENALTY * max(1, band_settings.PRIOR_PENALTY / len(sizes))
    penalties = np.r_[1e-6, np.full(2 * count, start)]
    prior_freedom = band_settings.PRIOR_FREEDOM * np.log(2 * count)
    prior_squares = prior_freedom / band_settings.PRIOR_PENALTY
    smooth, shifts, effects = np.zeros(len(sizes)), np.zeros(len(sizes)), no_effects(rows.labels)

    def surprises() -> tuple[Array, Array]:
        """Return each row's relative excess, and the noise's share of its variance."""
        noise = np.exp(2 * (smooth + shifts))
        ratios = np.minimum(sizes / np.sqrt(noise + known), settings.LARGEST_RATIO)
        return ratios - 1, noise / (noise + known)

    for _ in range(band_settings.SPREAD_ROUNDS):
        surprise, share = surprises()
        dispersion = max(np.average(surprise**2, weights=weights), band_settings.LEAST_DISPERSION)
        dispersion *= rows.redundancy
        ridge = penalties[terms] * dispersion
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coef = inverse @ ((smooth + share * surprise) * weights @ basis)
        smooth = basis @ coef
        freedom = np.bincount(terms, 1 - inverse.diagonal() * ridge, len(penalties))
        squares = np.bincount(terms, coef**2, len(penalties))
        penalties[1:] = ((freedom + prior_freedom) / (squares + prior_squares))[1:]
        if rows.labels.size:
            excess, part = surprises()
            noise = dispersion / (weights + 1e-100)
            effects = fit_effects(rows.labels, shifts + part * excess, noise, effects)
            shifts = effects.result().predict(rows.labels).mean
    leverage = np.einsum("ij,ij->i", basis @ inverse, basis) * weights
    leverage = np.minimum(leverage * rows.redundancy, band_settings.MOST_LEVERAGE)
    held_out = (
        smooth - leverage / (1 - leverage) * share * surprise + sum(effects.without_own_row())
    )
    spread = Spread(steps, coef, (smooth.min(), smooth.max()), unit, effects.result())
    return spread, unit * np.exp(held_out)

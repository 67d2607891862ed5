"""The spread: the expected size of a residual, whose logarithm is additive in some clues.

It is a gamma regression on smooth steps in each clue. Each clue has a penalty of its own, chosen
by the evidence, so that useless clues drop out and little data gives a constant.
"""

import numpy as np

from kertile._data import Array

STEPS = 6
LARGEST_RATIO = 6.0  # A residual of more spreads than this pulls no harder.


def deviance(sizes: Array, spread: Array) -> Array:
    """Return each row's part of what the regression minimises."""
    ratio = sizes / spread
    beyond = LARGEST_RATIO * np.log(np.maximum(ratio / LARGEST_RATIO, 1))
    return np.log(spread) + np.minimum(ratio, LARGEST_RATIO) + beyond


class Spread:
    def __init__(self, clues: Array, narrowest: Array) -> None:
        """Place the steps. `narrowest` is the least width of a step, for each clue."""
        self.low, self.high = clues.min(axis=0), clues.max(axis=0)
        knots = np.quantile(clues, np.linspace(0.005, 0.995, STEPS + 1), axis=0).T
        gaps = np.diff(knots, axis=1)
        self.owners, places = np.nonzero(gaps > 1e-6)
        gaps = gaps[self.owners, places]
        self.middles = knots[self.owners, places] + gaps / 2
        self.widths = np.maximum(gaps / 2, narrowest[self.owners])
        self.heights = np.sqrt(gaps) / 2

    def _basis(self, clues: Array) -> Array:
        clues = np.clip(clues, self.low, self.high)
        steps = np.tanh((clues[:, self.owners] - self.middles) / self.widths) * self.heights
        return np.hstack([np.ones((len(clues), 1)), clues, steps])

    def fit(self, clues: Array, sizes: Array, weights: Array, redundancy: float = 1) -> Array:
        """Return the spread of each row, as it would be without that row's residual.

        `redundancy` rows carry as much news as one independent row.
        """
        count = clues.shape[1]
        basis = self._basis(clues)
        terms = np.concatenate([[0], 1 + np.arange(count), 1 + count + self.owners])
        gram = (basis.T * weights) @ basis
        self.unit = np.average(sizes, weights=weights) + 1e-12
        sizes = sizes / self.unit + 1e-3
        penalties = np.r_[1e-6, np.full(2 * count, 30.0)]
        logarithms = np.zeros(len(sizes))
        for _ in range(10):
            surprise = np.minimum(sizes * np.exp(-logarithms), LARGEST_RATIO) - 1
            dispersion = max(np.average(surprise**2, weights=weights), 0.3)
            ridge = penalties[terms] * dispersion * redundancy
            inverse = np.linalg.inv(gram + np.diag(ridge))
            self.coef = inverse @ ((logarithms + surprise) * weights @ basis)
            logarithms = basis @ self.coef
            freedom = np.bincount(terms, 1 - inverse.diagonal() * ridge, len(penalties))
            squares = np.bincount(terms, self.coef**2, len(penalties))
            penalties[1:] = ((freedom + 0.3) / (squares + 3e-4))[1:]
        self.bounds = logarithms.min(), logarithms.max()
        leverage = np.einsum("ij,ij->i", basis @ inverse, basis) * weights
        leverage = np.minimum(leverage * redundancy, 0.3)
        return self.unit * np.exp(logarithms - leverage / (1 - leverage) * surprise)

    def predict(self, clues: Array) -> Array:
        return self.unit * np.exp(np.clip(self._basis(clues) @ self.coef, *self.bounds))

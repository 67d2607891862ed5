"""Lets noise that grows with an input go on growing past the data. It never shrinks there."""

from dataclasses import dataclass

import numpy as np

from kertile._types import Array


@dataclass(frozen=True)
class Growth:
    """Each field has a row for the low ends of some features, and one for their high ends."""

    ends: Array
    rates: Array  # Of the noise, relative to that at the end, for each unit beyond it.

    def factor(self, features: Array) -> Array:
        beyond = np.maximum(np.array([[[-1]], [[1]]]) * (features - self.ends[:, None]), 0)
        # Between a straight line and the exponential, either of which the data may mean.
        return (1 + np.einsum("sij,sj->i", beyond, self.rates) / 2) ** 2


def fit_growth(features: Array, noise: Array) -> Growth:
    """Regress the log of the noise on how far each feature lies below its mean, and above it."""
    ends, middle = np.array([features.min(axis=0), features.max(axis=0)]), features.mean(axis=0)
    arms = np.maximum(np.hstack([middle - features, features - middle]), 0)
    arms -= arms.mean(axis=0)
    slopes = np.linalg.solve(arms.T @ arms + np.eye(arms.shape[1]), np.log(noise) @ arms)
    return Growth(ends, np.maximum(slopes.reshape(2, -1), 0))

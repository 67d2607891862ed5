"""The trend: the centre's kernel on a few landmarks, fitted to all rows at once.

A cell must learn every effect anew from its own few rows. Where the target is smooth and noisy,
the trend does far better, and held-out errors decide how much of each to take.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kertile import _core
from kertile._data import Array, Rows
from kertile._stages.metric import Mixture

LANDMARKS = 640
FOLDS = 8
BLOCK_ROWS = 2048


class Trend:
    def __init__(self, mixture: Mixture) -> None:
        self.mixture = mixture
        self.share = 0.0

    def fit(
        self, points: Array, targets: Array, noise: Array, units: Rows, local: Array, threads: int
    ) -> Array:
        """Return the blend of the held-out `local` values with the trend's own."""
        random = np.random.default_rng(0)
        self.landmarks = points[random.permutation(len(points))[:LANDMARKS]]
        numbers = np.unique(units, return_inverse=True)[1]
        folds = random.permutation(numbers.max() + 1)[numbers] % FOLDS
        members = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
        with ThreadPoolExecutor(threads) as pool:
            parts = list(
                pool.map(lambda rows: self._moments(points, targets, noise, rows), members)
            )
        total = np.add.reduce(np.array(parts))
        self.coef = self._solve(total)
        gaps = -local
        for rows, part in zip(members, parts, strict=True):
            gaps[rows] += self._expand(points[rows], self._solve(total - part), threads)
        weighted = gaps / (noise + np.median(noise))
        self.share = float(np.clip(weighted @ (targets - local) / (weighted @ gaps + 1e-300), 0, 1))
        return local + self.share * gaps

    def _moments(self, points: Array, targets: Array, noise: Array, rows: Rows) -> Array:
        """Return the normal equations of these rows, with the right-hand side as a last column."""
        moments = np.zeros((len(self.landmarks), len(self.landmarks) + 1))
        for first in range(0, len(rows), BLOCK_ROWS):
            block = rows[first : first + BLOCK_ROWS]
            root = noise[block] ** -0.5
            values = _core.covariances(points[block], self.landmarks, self.mixture)
            values *= root[:, None]
            moments[:, :-1] += values.T @ values
            moments[:, -1] += (targets[block] * root) @ values
        return moments

    def _solve(self, moments: Array) -> Array:
        matrix = moments[:, :-1] + _core.covariances(self.landmarks, self.landmarks, self.mixture)
        matrix[np.diag_indices_from(matrix)] *= 1 + 1e-12
        return np.asarray(np.linalg.solve(matrix, moments[:, -1]), dtype=float)

    def _expand(self, queries: Array, coef: Array, threads: int) -> Array:
        folds = np.zeros(len(queries)), np.ones(len(coef))
        return _core.survey(
            queries, folds[0], self.landmarks, folds[1], coef, self.mixture, 0, threads
        )[0]

    def apply(self, queries: Array, local: Array, threads: int) -> Array:
        if not self.share:
            return local
        return local + self.share * (self._expand(queries, self.coef, threads) - local)

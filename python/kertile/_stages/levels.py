"""The levels: the quantile or expectile SVR, on residuals divided by their spread."""

import numpy as np
from scipy.special import ndtri

from kertile import _core
from kertile._data import Array
from kertile._splits import Split
from kertile._stages.centre import Resources

MOST_ANCHORS = 7
KERNEL, WIDTH = "matern", 2.0
COSTS = np.array([1e-6, 0.02, 0.07, 0.25, 0.8])  # 1 / (2 λ n). The first gives a constant.


def anchor_levels(levels: Array) -> Array:
    """Return the few levels to solve. The shapes of the others lie between theirs."""
    if len(levels) <= MOST_ANCHORS:
        return levels
    scores = ndtri(levels)
    wanted = np.linspace(scores[0], scores[-1], MOST_ANCHORS)
    return levels[np.unique(np.abs(scores[:, None] - wanted).argmin(axis=0))]


class Levels:
    def __init__(self, loss: str, levels: Array, residuals: Array, weights: Array) -> None:
        """Start with the best constant for each level."""
        self.loss, self.levels, self.anchors = loss, levels, anchor_levels(levels)
        self.intercepts = _core.best_constants(residuals, weights, loss, levels)
        self.anchor_intercepts = self.intercepts[np.isin(levels, self.anchors)]
        scores, knots = ndtri(levels), ndtri(self.anchors)
        self.mixing = np.array([np.interp(scores, knots, unit) for unit in np.eye(len(knots))])
        self.support: tuple[Array, Array] | None = None

    def fit(
        self,
        points: Array,
        residuals: Array,
        weights: Array,
        splits: list[Split],
        resources: Resources,
    ) -> None:
        """Let the levels vary with `points`, as far as validation supports that."""
        task = _core.Task(
            points,
            residuals,
            weights,
            loss=self.loss,
            levels=self.anchors,
            kernel=KERNEL,
            tol=3e-3,
            cache_bytes=resources.cache_bytes,
            threads=resources.threads,
        )
        lams = 1 / (2 * len(points) * COSTS)
        unclipped = [(train, test, -np.inf, np.inf) for train, test in splits]
        results = task.select(unclipped, lams, [WIDTH])["results"]
        losses = np.array([results["mean_loss"][results["lam"] == lam].sum() for lam in lams])
        # A gain must exceed chance, which is larger where few rows lie in the tails.
        losses[0] *= 1 - 0.3 / (len(points) * np.minimum(self.anchors, 1 - self.anchors).mean())
        if best := np.argmin(losses):
            count = len(self.anchors)
            fit = task.fit(np.full(count, lams[best]), np.full(count, WIDTH))
            self.support = points, fit["coef"]

    def shapes(self, points: Array, threads: int) -> Array:
        """Return how far each anchor level lies from its constant."""
        if self.support is None:
            return np.zeros((len(points), len(self.anchors)))
        return _core.expand(points, *self.support, kernel=KERNEL, width=WIDTH, threads=threads).T

    def predict(self, points: Array, threads: int) -> Array:
        return self.intercepts + self.shapes(points, threads) @ self.mixing

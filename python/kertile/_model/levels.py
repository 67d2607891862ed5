"""The levels: the quantile or expectile SVR, on residuals divided by their scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from kertile import _core
from kertile._inputs.data import TrainingData
from kertile._losses import Loss
from kertile._model import settings
from kertile._runtime import Resources
from kertile._types import Array, Rows
from kertile._validation.splits import Split


def anchor_places(levels: Array) -> Rows:
    """Return the places of the few levels to solve. The shapes of the others lie between theirs."""
    if len(levels) <= settings.MOST_ANCHORS:
        return np.arange(len(levels))
    scores = ndtri(levels)
    wanted = np.linspace(scores[0], scores[-1], settings.MOST_ANCHORS)
    return np.unique(np.abs(scores[:, None] - wanted).argmin(axis=0))


@dataclass(frozen=True)
class Shapes:
    """How far each level lies from its constant: a kernel expansion for each anchor."""

    kernel: str
    width: float
    points: Array
    coef: Array
    mixing: Array  # Each anchor's part in each level.

    def predict(self, points: Array, threads: int) -> Array:
        anchors = _core.expand(
            points, self.points, self.coef, kernel=self.kernel, width=self.width, threads=threads
        )
        return anchors.T @ self.mixing


@dataclass(frozen=True)
class Levels:
    constants: Array
    shapes: Shapes | None

    def predict(self, points: Array, threads: int) -> Array:
        if self.shapes is None:
            return np.tile(self.constants, (len(points), 1))
        return self.constants + self.shapes.predict(points, threads)

    def at(self, places: Rows) -> "Levels":
        """Keep only the levels at these places."""
        shapes = self.shapes and replace(self.shapes, mixing=self.shapes.mixing[:, places])
        return Levels(self.constants[places], shapes)

    def widened(self, factor: float, pivot: float) -> "Levels":
        shapes = self.shapes and replace(self.shapes, coef=factor * self.shapes.coef)
        return Levels(pivot + factor * (self.constants - pivot), shapes)


def fit_shapes(
    data: TrainingData, loss: Loss, levels: Array, splits: list[Split], resources: Resources
) -> Shapes | None:
    """Let the levels of `data.y` vary with `data.X`, if validation supports that."""
    if not splits:
        return None
    anchors = levels[anchor_places(levels)]
    task = _core.Task(
        data.X,
        data.y,
        data.weights,
        loss=loss.name,
        levels=anchors,
        kernel=settings.SVR_KERNEL,
        tol=settings.SVR_TOLERANCE,
        cache_bytes=resources.cache_bytes,
        threads=resources.threads,
    )
    lams = 1 / (2 * len(data) * np.array(settings.SVR_COSTS))
    unclipped = [(train, test, -np.inf, np.inf) for train, test in splits]
    results = task.select(unclipped, lams, [settings.SVR_WIDTH])["results"]
    losses = np.array([results["mean_loss"][results["lam"] == lam].sum() for lam in lams])
    losses[0] *= 1 - settings.CHANCE_GAIN / (len(data) * np.minimum(anchors, 1 - anchors).mean())
    if not (best := np.argmin(losses)):
        return None
    fit = task.fit(np.full(len(anchors), lams[best]), np.full(len(anchors), settings.SVR_WIDTH))
    scores, knots = ndtri(levels), ndtri(anchors)
    mixing = np.array([np.interp(scores, knots, unit) for unit in np.eye(len(knots))])
    return Shapes(settings.SVR_KERNEL, settings.SVR_WIDTH, data.X, fit["coef"], mixing)

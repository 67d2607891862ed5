"""A kernel expansion's value at a row, and what the row's nearest neighbours say of its target."""

from dataclasses import dataclass

import numpy as np

from kertile import _core
from kertile._losses import Loss
from kertile._model import settings
from kertile._model.kernel.metric import Mixture
from kertile._model.sampling import ByRow
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Estimate(ByRow):
    """What the centre knows of each row."""

    value: Array  # Of the warped target.
    nearest: Array  # The kernel distance to the nearest neighbour,
    nearest_y: Array  # and its target.
    distance: Array  # The logarithm of a typical distance to the neighbours.
    local_mean: Array  # Of the neighbours' targets,
    local_spread: Array  # their mean distance from it,
    local_levels: Array  # and their quantiles or expectiles.


def blank_estimate(rows: int, levels: int) -> Estimate:
    value, nearest, nearest_y, distance, mean, spread = np.zeros((6, rows))
    return Estimate(value, nearest, nearest_y, distance, mean, spread, np.zeros((rows, levels)))


@dataclass(frozen=True)
class Question:
    """What is asked of the neighbours."""

    loss: Loss
    levels: Array


@dataclass(frozen=True)
class Expansion:
    """A fitted cell. Its rows are not neighbours of a query in the same fold."""

    mixture: Mixture
    softening: float
    points: Array
    coef: Array
    y: Array
    weights: Array
    folds: Rows

    def estimate(self, queries: Array, folds: Rows, question: Question, threads: int) -> Estimate:
        count = min(settings.NEIGHBOURS + 1, len(self.points))
        values, neighbours, distances = _core.expand_near(
            queries, folds, self.points, self.folds, self.coef, self.mixture, count, threads
        )
        shares, distance = _shares(distances, self.weights[neighbours], self.softening)
        y = self.y[neighbours]
        mean = np.einsum("ij,ij->i", shares, y)
        levels = y[:, :0]
        if len(question.levels):
            window = settings.QUANTILE_WINDOW
            levels = question.loss.row_levels(y, shares, question.levels, window, threads)
        return Estimate(
            value=values,
            nearest=np.minimum(distances[:, 0], self.mixture.smooth + self.mixture.rough),
            nearest_y=y[:, 0],
            distance=distance,
            local_mean=mean,
            local_spread=np.einsum("ij,ij->i", shares, np.abs(y - mean[:, None])),
            local_levels=levels,
        )


def _shares(distances: Array, weights: Array, softening: float) -> tuple[Array, Array]:
    """Return each neighbour's share, and the logarithm of their typical distance.

    Shares fall with the square of the distance, and to almost nothing at the last neighbour.
    """
    closeness = (np.minimum(distances, 1e30) + softening) ** -2.0
    closeness -= (1 - settings.LAST_NEIGHBOUR) * closeness[:, -1:]
    shares = closeness * weights
    return shares / shares.sum(axis=1, keepdims=True), -0.5 * np.log(closeness.sum(axis=1))

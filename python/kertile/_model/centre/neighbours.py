"""A kernel expansion's value at a row, and what the row's nearest neighbours say of its target."""

from dataclasses import dataclass

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.job import Question
from kertile._model.kernel.terms import UNUSED, Term
from kertile._model.sampling import ByRow
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Estimate(ByRow):
    """What the centre knows of each row."""

    value: Array  # Of the warped target.
    variance: Array  # Of that value, in the posterior.
    nearest: Array  # The kernel distance to the nearest neighbour.
    distance: Array  # The logarithm of a typical distance to the neighbours.
    local_mean: Array  # Of the neighbours' targets,
    local_spread: Array  # their mean distance from it,
    local_levels: Array  # and their quantiles or expectiles.


def blank_estimate(rows: int, levels: int) -> Estimate:
    value, variance, nearest, distance, mean, spread = np.zeros((6, rows))
    return Estimate(value, variance, nearest, distance, mean, spread, np.zeros((rows, levels)))


@dataclass(frozen=True)
class Expansion:
    """A fitted cell. Its rows are not neighbours of a query in the same fold."""

    terms: list[Term]
    softening: float
    points: Array
    coef: Array
    y: Array
    weights: Array
    folds: Rows
    noise: Array  # Without outliers' factors, which would make the variance jump. May be empty.
    slopes: Array  # Of the linear term, for each coordinate.
    unlearned: Array  # The share of each coordinate's deviation that the whole cell leaves.

    def estimate(self, queries: Array, folds: Rows, question: Question, threads: int) -> Estimate:
        count = min(settings.NEIGHBOURS + 1, len(self.points))
        # A cell learns the linear term from all its rows, so that says nothing of who is near.
        curved = [term for term in self.terms if not term.is_trend]
        values, neighbours, distances = _core.expand_near(
            queries, folds, self.points, self.folds, self.coef, curved, count, threads
        )
        shares, distance = _shares(distances, self.weights[neighbours], self.softening)
        y = self.y[neighbours]
        mean = np.einsum("ij,ij->i", shares, y)
        levels = y[:, :0]
        if len(question.levels):
            window = settings.QUANTILE_WINDOW
            levels = question.loss.row_levels(y, shares, question.levels, window, threads)
        farthest = sum(term.amplitude for term in curved[1:])
        return Estimate(
            value=values + queries @ self.slopes,
            variance=self._variance(queries, neighbours, threads),
            nearest=np.minimum(distances[:, 0], farthest),
            distance=distance,
            local_mean=mean,
            local_spread=np.einsum("ij,ij->i", shares, np.abs(y - mean[:, None])),
            local_levels=levels,
        )

    def _variance(self, queries: Array, neighbours: Rows, threads: int) -> Array:
        if not len(self.noise):
            return np.zeros(len(queries))
        terms, scales = self.terms, self.unlearned
        if any(term.formula == "linear" and term.label != UNUSED for term in terms):
            # A category's own slopes share the coordinates, and other rows teach them nothing.
            left = np.mean(scales[scales < 1] ** 2) if scales.min() < 1 else 1
            terms = [t._replace(amplitude=t.amplitude * left) if t.is_trend else t for t in terms]
            scales = np.ones(len(scales))
        nearest = neighbours[:, : settings.VARIANCE_NEIGHBOURS]
        return _core.variances(queries, nearest, self.points, self.noise, scales, terms, threads)


def _shares(distances: Array, weights: Array, softening: float) -> tuple[Array, Array]:
    """Return each neighbour's share, and the logarithm of their typical distance.

    Shares fall with the square of the distance, and to almost nothing at the last neighbour.
    """
    closeness = (np.minimum(distances, 1e30) + softening) ** -2.0
    closeness -= (1 - settings.LAST_NEIGHBOUR) * closeness[:, -1:]
    shares = closeness * weights
    return shares / shares.sum(axis=1, keepdims=True), -0.5 * np.log(closeness.sum(axis=1))

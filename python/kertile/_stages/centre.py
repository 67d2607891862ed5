"""The centre: kernel least squares in closed form, cell by cell, with held-out residuals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from kertile import _core
from kertile._data import Array, Rows
from kertile._runtime import serial_blas
from kertile._stages.learning import BLOCK_ROWS, block_bounds, outlier_factors
from kertile._stages.metric import Mixture
from kertile._stages.neighbours import NEIGHBOURS, neighbour_levels, neighbour_shares
from kertile._stages.partition import Partition, compact_blocks
from kertile._stages.trend import Trend

EXACT_ROWS = 3000

# The columns of a survey. The neighbours' value at each level follows them.
CENTRE, NEAREST, NEAREST_Y, DISTANCE, LOCAL_MEAN, LOCAL_SPREAD, LEVELS = range(7)


class Observations(NamedTuple):
    points: Array
    targets: Array  # Warped.
    noise: Array
    y: Array
    weights: Array
    groups: Rows
    folds: Rows

    def take(self, rows: Rows) -> "Observations":
        return Observations._make(part[rows] for part in self)


@dataclass(frozen=True)
class Kernel:
    """What all cells have in common."""

    mixture: Mixture
    stretch: Array
    least_noise: float
    softening: float
    loss: str


@dataclass(frozen=True)
class Resources:
    threads: int
    cache_bytes: float
    advance: Callable[[float], object]  # Takes the share of a stage that has just been done.


def _survey(
    kernel: Kernel,
    cell: tuple[Array, Array, Array, Array, Rows],
    queries: Array,
    folds: Rows,
    levels: Array,
    threads: int,
) -> Array:
    points, coef, y, weights, cell_folds = cell
    count = min(NEIGHBOURS + 1, len(points))
    values, neighbours, distances = _core.survey(
        queries, folds, points, cell_folds, coef, kernel.mixture, count, threads
    )
    shares, distance = neighbour_shares(distances, weights[neighbours], kernel.softening)
    y = y[neighbours]
    mean = np.einsum("ij,ij->i", shares, y)
    spread = np.einsum("ij,ij->i", shares, np.abs(y - mean[:, None]))
    nearest = np.minimum(distances[:, 0], kernel.mixture.smooth + kernel.mixture.rough)
    columns = [values, nearest, y[:, 0], distance, mean, spread]
    if len(levels):
        columns.append(neighbour_levels(y, shares, kernel.loss, levels))
    return np.column_stack(columns)


def _robust_noise(kernel: Kernel, rows: Observations, threads: int) -> Array:
    blocks = compact_blocks(rows.points * kernel.stretch, BLOCK_ROWS)
    order = np.concatenate(blocks)
    rows = rows.take(order)
    noise = rows.noise + kernel.least_noise
    *_, coef, precision = _core.likelihood(
        rows.points, rows.targets, noise, rows.groups, kernel.mixture, block_bounds(blocks), threads
    )
    factors = outlier_factors(coef, precision, noise, np.ones(len(noise)))
    return (rows.noise * factors)[np.argsort(order)]


def fit_cell(
    kernel: Kernel, rows: Observations, own: int, levels: Array, threads: int
) -> tuple[Array, Array, Array]:
    """Return the coefficients, and for the first `own` rows a held-out survey and their noise."""
    with serial_blas():
        noise = _robust_noise(kernel, rows, threads) / rows.weights + kernel.least_noise
        coef, residual = _core.ridge(
            rows.points, rows.targets, noise, rows.groups, kernel.mixture, rows.folds, threads
        )
        cell = rows.points, coef, rows.y, rows.weights, rows.folds
        survey = _survey(kernel, cell, rows.points[:own], rows.folds[:own], levels, threads)
    survey[:, CENTRE] = (rows.targets - residual)[:own]
    return coef, survey, noise[:own]


def _cell_count(rows: int, cache_bytes: float) -> int:
    """A cell trains on twice its own rows. They shrink as the data grow, to keep fits quick."""
    fitting = max(np.sqrt(cache_bytes / 8), 200)
    if rows <= min(EXACT_ROWS, fitting):
        return 1
    own = min(np.interp(rows, (EXACT_ROWS, 5 * EXACT_ROWS), (1200, 750)), fitting / 2)
    return int(np.ceil(rows / own))


class Centre:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def fit(self, rows: Observations, levels: Array, resources: Resources) -> Array:
        """Fit the cells as independent tasks, and return a survey of each row, held out."""
        self.points, self.y, self.weights = rows.points, rows.y, rows.weights
        count = _cell_count(len(rows.y), resources.cache_bytes)
        self.partition = Partition(count, rows.points.shape[1])
        cells = list(self.partition.grow(rows.points * self.kernel.stretch, 1.0))
        self.members = [np.concatenate(cell) for cell in cells]
        self.coefs = []
        survey = np.empty((len(rows.y), LEVELS + len(levels)))
        fits = self._fit_cells(rows, [len(own) for own, _ in cells], levels, resources)
        noise = np.empty(len(rows.y))
        for (coef, found, own_noise), (own, _) in zip(fits, cells, strict=True):
            self.coefs.append(coef)
            survey[own], noise[own] = found, own_noise
            resources.advance(1 / count)
        self.trend = Trend(self.kernel.mixture)
        if count > 1:
            survey[:, CENTRE] = self.trend.fit(
                rows.points, rows.targets, noise, rows.folds, survey[:, CENTRE], resources.threads
            )
        return survey

    def _fit_cells(
        self, rows: Observations, sizes: list[int], levels: Array, resources: Resources
    ) -> Iterator[tuple[Array, Array, Array]]:
        if len(sizes) == 1:
            return iter([fit_cell(self.kernel, rows, sizes[0], levels, resources.threads)])
        fitting = int(resources.cache_bytes / (8 * max(map(len, self.members)) ** 2))
        jobs = max(min(resources.threads, fitting), 1)
        return Parallel(jobs, prefer="threads", return_as="generator")(
            delayed(fit_cell)(self.kernel, rows.take(members), own, levels, 1)
            for members, own in zip(self.members, sizes, strict=True)
        )

    def survey(self, queries: Array, levels: Array, threads: int) -> Array:
        """Blend what the cells near each query say of it."""
        total = np.zeros((len(queries), LEVELS + len(levels)))
        say = np.zeros(len(queries))
        for index, rows, weights in self.partition.route(queries * self.kernel.stretch):
            members = self.members[index]
            cell = (
                self.points[members],
                self.coefs[index],
                self.y[members],
                self.weights[members],
                members,
            )
            found = _survey(
                self.kernel, cell, queries[rows], np.full(len(rows), -1), levels, threads
            )
            # Among ties, a cell can border on a row and yet hold nothing near it.
            weights /= (found[:, NEAREST] + self.kernel.softening) ** 2
            total[rows] += weights[:, None] * found
            say[rows] += weights
        total /= say[:, None]
        total[:, CENTRE] = self.trend.apply(queries, total[:, CENTRE], threads)
        return total

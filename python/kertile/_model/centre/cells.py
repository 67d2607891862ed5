"""Kernel least squares in closed form, cell by cell, with held-out estimates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.centre.landmarks import Landmarks, fit_landmarks
from kertile._model.centre.neighbours import Estimate, Expansion, Question, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.kernel.metric import Mixture
from kertile._model.kernel.outliers import outlier_factors
from kertile._model.partition import Partition, compact_blocks, fit_partition
from kertile._model.sampling import block_bounds
from kertile._runtime import Resources, run_tasks
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Centre:
    mixture: Mixture
    softening: float
    points: Array
    y: Array
    weights: Array
    partition: Partition
    bounds: Rows  # Of each cell's part of the next two.
    members: Rows
    coef: Array
    landmarks: Landmarks | None

    def estimate(self, queries: Array, question: Question, threads: int) -> Estimate:
        """Blend the estimates of the cells near each query."""
        if len(self.bounds) == 2:
            return self._cell(0).estimate(queries, np.full(len(queries), -1), question, threads)
        total, mass = blank_estimate(len(queries), len(question.levels)), np.zeros(len(queries))
        for index, rows, weights in self.partition.route(self.mixture.stretch(queries)):
            folds = np.full(len(rows), -1)
            found = self._cell(index).estimate(queries[rows], folds, question, threads)
            # Among ties, a cell can border on a row and yet hold nothing near it.
            weights /= (found.nearest + self.softening) ** 2
            mass[rows] += weights
            for name, part in vars(total).items():
                part[rows] += (weights * getattr(found, name).T).T
        for part in vars(total).values():
            np.divide(part.T, mass, out=part.T)
        if self.landmarks is None:
            return total
        return replace(
            total, value=self.landmarks.blend(self.mixture, queries, total.value, threads)
        )

    def _cell(self, index: int) -> Expansion:
        span = slice(*self.bounds[index : index + 2])
        members = self.members[span]
        return Expansion(
            self.mixture,
            self.softening,
            self.points[members],
            self.coef[span],
            self.y[members],
            self.weights[members],
            members,
        )


@dataclass(frozen=True)
class Problem:
    """What all cells have in common."""

    mixture: Mixture
    least_noise: float
    softening: float
    question: Question


@dataclass(frozen=True)
class CellFit:
    coef: Array
    held_out: Estimate  # Of the cell's own rows,
    noise: Array  # as is this.


def _robust_noise(problem: Problem, rows: Observations, threads: int) -> Array:
    blocks = compact_blocks(problem.mixture.stretch(rows.points), settings.BLOCK_ROWS)
    order, edges = np.concatenate(blocks), block_bounds(blocks)
    rows = rows[order]
    noise = rows.noise + problem.least_noise
    *_, coef, precision = _core.likelihood(
        rows.points, rows.targets, noise, rows.groups, problem.mixture, edges, threads
    )
    factors = outlier_factors(coef, precision, noise, np.ones(len(noise)))
    return (rows.noise * factors)[np.argsort(order)]


def fit_cell(problem: Problem, rows: Observations, own: int, threads: int) -> CellFit:
    """The first `own` rows are the cell's own."""
    noise = _robust_noise(problem, rows, threads) / rows.weights + problem.least_noise
    coef, residual = _core.ridge(
        rows.points, rows.targets, noise, rows.groups, problem.mixture, rows.folds, threads
    )
    cell = Expansion(
        problem.mixture, problem.softening, rows.points, coef, rows.y, rows.weights, rows.folds
    )
    found = cell.estimate(rows.points[:own], rows.folds[:own], problem.question, threads)
    return CellFit(coef, replace(found, value=(rows.targets - residual)[:own]), noise[:own])


def _cell_count(rows: int, cache_bytes: float) -> int:
    fitting = max(np.sqrt(cache_bytes / 8), settings.LEAST_CELL_ROWS)
    if rows <= min(settings.EXACT_ROWS, fitting):
        return 1
    own = min(np.interp(rows, *settings.CELL_ROWS), fitting / (1 + settings.CELL_OVERLAP))
    return int(np.ceil(rows / own))


def _fit_each(
    problem: Problem, rows: Observations, cells: list[tuple[Rows, Rows]], resources: Resources
) -> Iterable[CellFit]:
    if len(cells) == 1:
        return [fit_cell(problem, rows, len(rows.y), resources.threads)]
    largest = max(len(own) + len(others) for own, others in cells)
    jobs = max(min(resources.threads, int(resources.cache_bytes / (8 * largest**2))), 1)
    tasks = ((problem, rows[np.concatenate(cell)], len(cell[0]), 1) for cell in cells)
    return run_tasks(fit_cell, tasks, jobs)


def fit_cells(
    problem: Problem, rows: Observations, random: np.random.Generator, resources: Resources
) -> tuple[Centre, Estimate]:
    """Fit the cells as independent tasks. Also return an estimate of each row, made without it."""
    count = _cell_count(len(rows.y), resources.cache_bytes)
    partition, cells = fit_partition(problem.mixture.stretch(rows.points), count)
    held_out = blank_estimate(len(rows.y), len(problem.question.levels))
    coefs, noise = [], np.empty(len(rows.y))
    for fit, (own, _) in zip(_fit_each(problem, rows, cells, resources), cells, strict=True):
        coefs.append(fit.coef)
        held_out[own], noise[own] = fit.held_out, fit.noise
        resources.advance(1 / count)
    landmarks = None
    if count > 1:
        landmarks, held_out.value[:] = fit_landmarks(
            problem.mixture, replace(rows, noise=noise), held_out.value, random, resources.threads
        )
    members = [np.concatenate(cell) for cell in cells]
    centre = Centre(
        mixture=problem.mixture,
        softening=problem.softening,
        points=rows.points,
        y=rows.y,
        weights=rows.weights,
        partition=partition,
        bounds=block_bounds(members),
        members=np.concatenate(members),
        coef=np.concatenate(coefs),
        landmarks=landmarks,
    )
    return centre, held_out

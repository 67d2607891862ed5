"""Kernel least squares in closed form, cell by cell, with held-out estimates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.centre.landmarks import Landmarks, fit_landmarks
from kertile._model.centre.neighbours import Estimate, Expansion, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.job import Question
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.terms import Term, with_groups
from kertile._model.partition import Partition, fit_partition
from kertile._model.sampling import block_bounds
from kertile._runtime import Resources, run_tasks
from kertile._types import Array, Effort, Rows


@dataclass(frozen=True)
class Solved:
    """What an update needs of the problem that the centre solves, and a prediction does not."""

    targets: Array
    factors: Array  # Of the outliers' noise.
    groups: Rows
    group: float  # The variance of the noise that a group's rows share.
    cell_size: float  # When the cells were last cut and solved whole.
    effort: Effort


@dataclass(frozen=True)
class Centre:
    terms: list[Term]
    stretch: Array
    softening: float
    points: Array
    y: Array
    weights: Array
    noise: Array  # Empty if the variance is not known.
    partition: Partition
    bounds: Rows  # Of each cell's part of the next two.
    members: Rows
    coef: Array
    slopes: Array  # A row for each cell,
    unlearned: Array  # as has this.
    landmarks: Landmarks | None
    solved: Solved | None = None

    def estimate(self, queries: Array, question: Question, threads: int) -> Estimate:
        """Blend the estimates of the cells near each query."""
        if len(self.bounds) == 2:
            return self._cell(0).estimate(queries, np.full(len(queries), -1), question, threads)
        total, mass = blank_estimate(len(queries), len(question.levels)), np.zeros(len(queries))
        for index, rows, weights in self.partition.route(queries * self.stretch):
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
        return replace(total, value=self.landmarks.blend(self.terms, queries, total.value, threads))

    def _cell(self, index: int) -> Expansion:
        span = slice(*self.bounds[index : index + 2])
        members = self.members[span]
        rows = members if len(self.bounds) > 2 else span
        return Expansion(
            terms=self.terms,
            softening=self.softening,
            points=self.points[rows],
            coef=self.coef[span],
            y=self.y[rows],
            weights=self.weights[rows],
            folds=members,
            noise=self.noise[rows] if len(self.noise) else self.noise,
            slopes=self.slopes[index],
            unlearned=self.unlearned[index],
        )


@dataclass(frozen=True)
class KeptKernel:
    """As much of a kernel as the cells need."""

    terms: list[Term]
    stretch: Array
    group: float


def linear_span(terms: list[Term]) -> slice:
    """Return the coordinates of the linear term that all rows share."""
    return next(slice(term.first, term.first + term.size) for term in terms if term.is_trend)


def typical_size(sizes: Rows) -> float:
    """Return the size of the cell that a row is in, on average."""
    return float(np.average(sizes, weights=sizes))


@dataclass(frozen=True)
class Problem:
    """What all cells have in common."""

    kernel: Kernel | KeptKernel
    softening: float
    question: Question
    effort: Effort


@dataclass(frozen=True)
class CellFit:
    coef: Array
    slopes: Array
    unlearned: Array
    held_out: Estimate  # Of the cell's own rows.


def fit_cell(problem: Problem, rows: Observations, own: int, threads: int) -> CellFit:
    """The first `own` rows are the cell's own."""
    kernel, linear = problem.kernel, linear_span(problem.kernel.terms)
    points, terms = with_groups(rows.points, kernel.terms, rows.groups, kernel.group)
    whole, probes = [0, len(points)], points[:, linear]
    coef, residual, _, explained = _core.ridge(
        points, rows.targets, rows.noise, terms, whole, rows.folds, probes, threads
    )
    slopes, unlearned = np.zeros(rows.points.shape[1]), np.ones(rows.points.shape[1])
    slopes[linear] = coef @ probes
    unlearned[linear] = np.sqrt(np.minimum(np.abs(1 - explained), 1))
    cell = Expansion(
        terms=kernel.terms,
        softening=problem.softening,
        points=rows.points,
        coef=coef,
        y=rows.y,
        weights=rows.weights,
        folds=rows.folds,
        noise=rows.noise / rows.factors,
        slopes=slopes,
        unlearned=unlearned,
    )
    found = cell.estimate(rows.points[:own], rows.folds[:own], problem.question, threads)
    return CellFit(coef, slopes, unlearned, replace(found, value=(rows.targets - residual)[:own]))


def _cell_count(rows: int, cache_bytes: float, effort: settings.Effort) -> int:
    fitting = max(np.sqrt(cache_bytes / 8), settings.LEAST_CELL_ROWS)
    if rows <= min(effort.exact_rows, fitting):
        return 1
    own = min(
        np.interp(rows, *np.transpose(effort.cell_rows)), fitting / (1 + settings.CELL_OVERLAP)
    )
    return int(np.ceil(rows / own))


def _fit_each(
    problem: Problem, rows: Observations, cells: list[tuple[Rows, Rows]], resources: Resources
) -> Iterable[CellFit]:
    if len(cells) == 1:
        return [fit_cell(problem, rows[cells[0][0]], len(rows.y), resources.threads)]
    largest = max(len(own) + len(others) for own, others in cells)
    jobs = max(min(resources.threads, int(resources.cache_bytes / (8 * largest**2))), 1)
    tasks = ((problem, rows[np.concatenate(cell)], len(cell[0]), 1) for cell in cells)
    return run_tasks(fit_cell, tasks, jobs)


def fit_cells(
    problem: Problem, rows: Observations, random: np.random.Generator, resources: Resources
) -> tuple[Centre, Estimate]:
    """Fit the cells as independent tasks. Also return an estimate of each row, made without it."""
    count = _cell_count(len(rows.y), resources.cache_bytes, settings.EFFORTS[problem.effort])
    partition, cells = fit_partition(rows.points, problem.kernel.stretch, count)
    held_out = blank_estimate(len(rows.y), len(problem.question.levels))
    coefs, slopes, unlearned = [], [], []
    for fit, (own, _) in zip(_fit_each(problem, rows, cells, resources), cells, strict=True):
        coefs.append(fit.coef)
        slopes.append(fit.slopes)
        unlearned.append(fit.unlearned)
        held_out[own] = fit.held_out
        resources.advance(1 / count)
    landmarks, members = None, [np.concatenate(cell) for cell in cells]
    if count == 1:  # An only cell keeps its rows in their own order, and predicts without a copy.
        rows, members = rows[members[0]], [np.sort(members[0])]
    else:
        landmarks, held_out.value[:] = fit_landmarks(
            problem.kernel.terms, rows, held_out.value, random, resources.threads
        )
    size = typical_size(np.diff(block_bounds(members)))
    centre = Centre(
        terms=problem.kernel.terms,
        stretch=problem.kernel.stretch,
        softening=problem.softening,
        points=rows.points,
        y=rows.y,
        weights=rows.weights,
        noise=rows.noise / rows.factors,
        partition=partition,
        bounds=block_bounds(members),
        members=np.concatenate(members),
        coef=np.concatenate(coefs),
        slopes=np.array(slopes),
        unlearned=np.array(unlearned),
        landmarks=landmarks,
        solved=Solved(
            rows.targets, rows.factors, rows.groups, problem.kernel.group, size, problem.effort
        ),
    )
    return centre, held_out

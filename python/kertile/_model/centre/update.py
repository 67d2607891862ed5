"""Takes new rows into a fitted centre, whose kernel stays as it is.

A cell's coefficients solve `(K + noise) coef = targets`. New rows join it with coefficients of 0,
and one block Gauss-Seidel step then solves exactly for theirs and for those of some old rows. The
step also corrects what earlier ones left undone there, so errors do not pile up.
"""

from dataclasses import replace

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.centre.cells import (
    Centre,
    KeptKernel,
    Problem,
    Solved,
    fit_cells,
    linear_span,
    typical_size,
)
from kertile._model.centre.landmarks import Landmarks, expand, normal_equations
from kertile._model.centre.observations import Observations
from kertile._model.job import Question
from kertile._model.kernel.terms import Term, with_groups
from kertile._model.sampling import block_bounds, deal, evenly
from kertile._runtime import Resources
from kertile._types import Array, Rows


def _nearest(terms: list[Term], queries: Array, points: Array, threads: int) -> Rows:
    curved = [term for term in terms if not term.is_trend]
    count, zeros = min(settings.STEP_NEIGHBOURS, len(points)), np.zeros(len(points))
    apart = np.ones(len(queries))
    return _core.expand_near(queries, apart, points, zeros, zeros, curved, count, threads)[1]


def noise_around(centre: Centre, points: Array, threads: int) -> Array:
    """Return the variance of a row of weight 1, as it is among the rows nearest to each point."""
    noise, mass = np.zeros((2, len(points)))
    for cell, rows, shares in centre.partition.route(points * centre.stretch):
        members = centre.members[centre.bounds[cell] : centre.bounds[cell + 1]]
        near = members[_nearest(centre.terms, points[rows], centre.points[members], threads)]
        noise[rows] += shares * np.median(centre.noise[near] * centre.weights[near], axis=1)
        mass[rows] += shares
    return noise / mass


def _all_rows(centre: Centre, solved: Solved, new: Observations) -> Observations:
    """The new rows' groups and folds, which are numbered from 0, follow the old rows'."""
    groups = np.r_[solved.groups, solved.groups.max() + 1 + new.groups]
    return Observations(
        points=np.vstack([centre.points, new.points]),
        targets=np.r_[solved.targets, new.targets],
        noise=np.r_[centre.noise * solved.factors, new.noise],
        factors=np.r_[solved.factors, new.factors],
        y=np.r_[centre.y, new.y],
        weights=np.r_[centre.weights, new.weights],
        groups=groups,
        folds=groups,
    )


def _step(kernel: KeptKernel, rows: Observations, coef: Array, threads: int) -> Array:
    """Return the coefficients of a cell's `rows`, given those of all but the last few."""
    old, count = len(coef), len(rows.y)
    near = _nearest(kernel.terms, rows.points[old:], rows.points[:old], threads)
    spread = (evenly(old, settings.STEP_SPREAD) + count**2) % old  # Other rows each time.
    block = np.unique(np.r_[near.ravel(), spread, old:count])
    coef = np.r_[coef, np.zeros(count - old)]
    points, terms = with_groups(rows.points, kernel.terms, rows.groups, kernel.group)
    fitted = expand(terms, points[block], points, coef, threads)
    misses = (rows.targets - rows.noise * coef)[block] - fitted
    whole, no_probes = [0, len(block)], points[block, :0]
    coef[block] += _core.ridge(
        points[block], misses, rows.noise[block], terms, whole, block, no_probes, threads
    )[0]
    return coef


def _step_landmarks(
    landmarks: Landmarks, terms: list[Term], rows: Observations, old: int, threads: int
) -> Landmarks:
    """Take a Newton step for the rows from `old` on. A sample gives the others' curvature."""
    # New rows become landmarks as often as in a fit, or a new region would have none.
    draws = np.random.default_rng(old).integers(len(rows.y), size=len(rows.y) - old)
    added = rows.points[old:][draws < settings.LANDMARKS]
    points, coef = np.vstack([landmarks.points, added]), np.r_[landmarks.coef, np.zeros(len(added))]
    recent = max(old - settings.LANDMARK_RECENT, 0)
    spread = evenly(recent, settings.LANDMARK_SPREAD)
    some = rows[np.r_[spread, recent : len(rows.y)]]
    some.noise[: len(spread)] *= len(spread) / max(recent, 1)
    fitted = expand(terms, rows.points[old:], points, coef, threads)
    some.targets[:] = np.r_[np.zeros(len(some.y) - len(fitted)), rows.targets[old:] - fitted]
    moments = normal_equations(terms, points, some, np.arange(len(some.y)))
    matrix = moments[:, :-1] + _core.covariances(points, points, terms)
    matrix[np.diag_indices_from(matrix)] *= 1 + 1e-12  # Landmarks may coincide.
    return replace(landmarks, points=points, coef=coef + np.linalg.solve(matrix, moments[:, -1]))


def update_centre(
    centre: Centre, new: Observations, question: Question, resources: Resources
) -> Centre:
    solved = centre.solved
    assert solved  # Only a model of format 1 lacks it.
    kernel = KeptKernel(centre.terms, centre.stretch, solved.group)
    rows, old, threads = _all_rows(centre, solved, new), len(centre.y), resources.threads
    # A cell trains on the rows up to twice as far out as it predicts.
    wide = replace(centre.partition, reaches=2 * centre.partition.reaches)
    arrivals = {cell: old + found for cell, found, _ in wide.route(new.points * centre.stretch)}
    sizes = np.diff(centre.bounds)
    sizes[list(arrivals)] += [len(found) for found in arrivals.values()]
    has_grown = typical_size(sizes) > settings.CELL_GROWTH * solved.cell_size
    if has_grown or len(new.y) > settings.LARGE_BATCH * old:
        problem = Problem(kernel, centre.softening, question.without_levels(), solved.effort)
        return fit_cells(problem, rows, np.random.default_rng(0), resources)[0]

    members = np.split(centre.members, centre.bounds[1:-1])
    coefs = np.split(centre.coef, centre.bounds[1:-1])
    slopes, linear = centre.slopes.copy(), linear_span(centre.terms)
    for cell, found in arrivals.items():
        for part in deal(found, settings.STEP_ROWS):
            members[cell] = np.r_[members[cell], part]
            coefs[cell] = _step(kernel, rows[members[cell]], coefs[cell], threads)
        slopes[cell, linear] = coefs[cell] @ rows.points[members[cell], linear]
    landmarks = centre.landmarks
    if len(members) == 1:  # An only cell keeps its rows in their own order.
        coefs, members = [coefs[0][np.argsort(members[0])]], [np.sort(members[0])]
    return replace(
        centre,
        points=rows.points,
        y=rows.y,
        weights=rows.weights,
        noise=rows.noise / rows.factors,
        solved=replace(solved, targets=rows.targets, factors=rows.factors, groups=rows.groups),
        bounds=block_bounds(members),
        members=np.concatenate(members),
        coef=np.concatenate(coefs),
        slopes=slopes,
        landmarks=landmarks and _step_landmarks(landmarks, centre.terms, rows, old, threads),
    )

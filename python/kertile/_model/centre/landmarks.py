"""The centre's kernel on a few landmarks, fitted to all rows at once.

A cell must learn every effect anew from its own few rows. Where the target is smooth and noisy,
this global fit does far better, and held-out errors decide how much of each to take.
"""

from dataclasses import dataclass

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.centre.observations import Observations
from kertile._model.kernel.terms import Term
from kertile._runtime import run_tasks
from kertile._types import Array, Rows
from kertile._validation.splits import deal_folds


@dataclass(frozen=True)
class Landmarks:
    points: Array
    coef: Array
    share: float

    def blend(self, terms: list[Term], queries: Array, local: Array, threads: int) -> Array:
        overall = expand(terms, queries, self.points, self.coef, threads)
        return local + self.share * (overall - local)


def expand(terms: list[Term], queries: Array, points: Array, coef: Array, threads: int) -> Array:
    folds = np.zeros(len(queries)), np.ones(len(coef))
    return _core.expand_near(queries, folds[0], points, folds[1], coef, terms, 0, threads)[0]


def normal_equations(terms: list[Term], points: Array, rows: Observations, fold: Rows) -> Array:
    """Return those of one fold, with the right-hand side as a last column."""
    moments = np.zeros((len(points), len(points) + 1))
    for first in range(0, len(fold), settings.LANDMARK_BLOCK_ROWS):
        block = rows[fold[first : first + settings.LANDMARK_BLOCK_ROWS]]
        root = block.noise**-0.5
        values = _core.covariances(block.points, points, terms)
        values *= root[:, None]
        moments[:, :-1] += values.T @ values
        moments[:, -1] += (block.targets * root) @ values
    return moments


def fit_landmarks(
    terms: list[Term], rows: Observations, local: Array, random: np.random.Generator, threads: int
) -> tuple[Landmarks | None, Array]:
    """Also return the blend of the cells' held-out values, `local`, with the landmarks' own."""
    points = rows.points[random.permutation(len(local))[: settings.LANDMARKS]]
    prior = _core.covariances(points, points, terms)

    def solve(moments: Array) -> Array:
        matrix = moments[:, :-1] + prior
        matrix[np.diag_indices_from(matrix)] *= 1 + 1e-12  # Landmarks may coincide.
        return np.asarray(np.linalg.solve(matrix, moments[:, -1]), dtype=float)

    folds = [test for _, test in deal_folds(rows.folds, settings.LANDMARK_FOLDS, random)]
    if not folds:
        return None, local
    tasks = ((terms, points, rows, fold) for fold in folds)
    parts = list(run_tasks(normal_equations, tasks, threads, local=True))
    total = np.add.reduce(np.array(parts))
    gaps = -local
    for fold, part in zip(folds, parts, strict=True):
        gaps[fold] += expand(terms, rows.points[fold], points, solve(total - part), threads)
    weighted = gaps / (rows.noise + np.median(rows.noise))
    share = float(np.clip(weighted @ (rows.targets - local) / (weighted @ gaps + 1e-300), 0, 1))
    return Landmarks(points, solve(total), share) if share else None, local + share * gaps

"""Intervals and centiles from a few fitted quantiles, for a model that knows no others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from kertile._inputs.data import check_column
from kertile._types import Array, Rows

LEVEL_TOLERANCE = 1e-6  # Wide enough for levels that were held in single precision.
TAIL_BASE = 0.5  # A tail's scale is measured over at least this many normal scores.


@dataclass(frozen=True)
class FittedLevels:
    levels: Array  # They ascend,
    quantiles: Array  # as does each row here.
    bounds: tuple[float, float]

    def interval(self, coverage: float) -> Array:
        pairs, coverages = central_pairs(self.levels)
        if (match := find_coverage(coverages, coverage)) is None:
            offer = ", ".join(f"{value:.6g}" for value in coverages)
            raise ValueError(
                f"coverage={coverage:g} needs the levels {(1 - coverage) / 2:.6g} and "
                f"{(1 + coverage) / 2:.6g}; add them to quantile and fit again."
                + (f" The fitted levels give a coverage of {offer}." if offer else "")
            )
        return self.quantiles[:, pairs[match]]

    def cdf(self, y: ArrayLike) -> Array:
        if len(self.levels) < 2:
            raise ValueError(
                "cdf interpolates between levels, so fit two or more, such as "
                f"quantile=[0.03, 0.1, 0.5, 0.9, 0.97]; got only {self.levels[0]:g}."
            )
        rows = len(self.quantiles)
        targets = check_column("y", np.full(rows, y) if np.isscalar(y) else y, rows)
        centiles = ndtr(_normal_scores(targets, self.quantiles, ndtri(self.levels)))
        centiles[targets < self.bounds[0]] = 0
        centiles[targets > self.bounds[1]] = 1
        return centiles


def find_coverage(coverages: Array, coverage: float) -> int | None:
    matches = np.flatnonzero(np.abs(coverages - coverage) <= 2 * LEVEL_TOLERANCE)
    return int(matches[0]) if len(matches) else None


def central_pairs(levels: Array) -> tuple[Rows, Array]:
    """Return the columns of each pair τ and 1 - τ among ascending levels, and its coverage."""
    lower = np.flatnonzero(levels < 0.5 - LEVEL_TOLERANCE)
    mirrors = 1 - levels[lower]
    upper = np.minimum(np.searchsorted(levels, mirrors - LEVEL_TOLERANCE), len(levels) - 1)
    pairs = np.column_stack([lower, upper])[np.abs(levels[upper] - mirrors) <= LEVEL_TOLERANCE]
    return pairs, levels[pairs[:, 1]] - levels[pairs[:, 0]]


def _normal_scores(y: Array, quantiles: Array, scores: Array) -> Array:
    """Interpolate each row's target among its ascending quantiles, which lie at `scores`."""
    last = len(scores) - 1
    # With dense levels the outermost gap is mostly noise, so a tail's line starts further in.
    low_partner = min(int(np.searchsorted(scores, scores[0] + TAIL_BASE)), last)
    high_partner = max(int(np.searchsorted(scores, scores[-1] - TAIL_BASE, "right")) - 1, 0)
    reached = (quantiles <= y[:, None]).sum(axis=1)
    anchor = np.maximum(reached - 1, 0)
    partner = np.select([reached == 0, reached > last], [low_partner, high_partner], reached)

    rows = np.arange(len(y))
    offset = y - quantiles[rows, anchor]
    gap = np.abs(quantiles[rows, partner] - quantiles[rows, anchor])
    with np.errstate(divide="ignore", over="ignore"):  # A tail of no width ends at once.
        steps = np.divide(offset, gap, out=np.zeros_like(offset), where=offset != 0)
        return scores[anchor] + steps * np.abs(scores[partner] - scores[anchor])

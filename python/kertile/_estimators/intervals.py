"""Prediction intervals, their conformal calibration, and centiles, for the quantile estimators."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from kertile._estimators.base import LevelEstimator
from kertile._estimators.targets import per_target
from kertile._inputs.data import check_column
from kertile._parameters import check_probability
from kertile._types import Array, Rows, Table

LEVEL_TOLERANCE = 1e-6  # Wide enough for levels that were held in single precision.
TAIL_BASE = 0.5  # A tail's scale is measured over at least this many normal scores.


class QuantileMixin(LevelEstimator):
    """What fitted quantiles give beyond `predict`."""

    calibration_scores_: Array

    @per_target
    def predict_interval(self, X: Table, coverage: float = 0.9) -> Array:
        """Return the lower and upper ends of a central interval, in shape `(n, 2)`.

        The ends are the quantiles at `(1 - coverage) / 2` and `(1 + coverage) / 2`, which must be
        among the fitted levels. After `calibrate`, both move by the conformal correction.
        """
        self._check_fitted()
        coverage = check_probability("coverage", coverage)
        pairs, coverages = central_pairs(self._distinct_levels_)
        matches = np.flatnonzero(np.abs(coverages - coverage) <= 2 * LEVEL_TOLERANCE)
        if not len(matches):
            offer = ", ".join(f"{value:.6g}" for value in coverages)
            raise ValueError(
                f"coverage={coverage:g} needs the levels {(1 - coverage) / 2:.6g} and "
                f"{(1 + coverage) / 2:.6g}; add them to quantile and fit again."
                + (f" The fitted levels give a coverage of {offer}." if offer else "")
            )
        band = self._predict_ordered(X)[:, pairs[matches[0]]]
        if not hasattr(self, "calibration_scores_"):
            return band
        scores = self.calibration_scores_[:, matches[0]]
        correction = scores[_conformal_rank(len(scores), coverage) - 1]
        return np.clip(_corrected(band, correction), *self._explicit_clip_)

    @per_target
    def calibrate(self, X: Table, y: ArrayLike) -> Self:
        """Calibrate `predict_interval` on rows that `fit` has not seen, and return the estimator.

        A row's score is `max(lower - y, y - upper)`. Intervals then widen, or shrink, by the
        `⌈(n + 1) coverage⌉`-th smallest of the n scores, and so hold a new target with probability
        at least `coverage` if new rows are exchangeable with these. `predict` and `cdf` do not
        change. A later `calibrate` replaces the calibration, and `fit` clears it.
        """
        self._check_fitted()
        pairs, coverages = central_pairs(self._distinct_levels_)
        if not len(pairs):
            raise ValueError(
                "calibrate needs a fitted pair of levels τ and 1 - τ, such as "
                f"quantile=[0.05, 0.95]; got quantile={np.asarray(self.levels_).tolist()}."
            )
        quantiles = self._predict_ordered(X)
        targets = check_column("y", y, len(quantiles))[:, None]
        _conformal_rank(len(targets), coverages.min())  # Refuses rows too few for any interval.
        scores = np.maximum(
            quantiles[:, pairs[:, 0]] - targets, targets - quantiles[:, pairs[:, 1]]
        )
        self.calibration_scores_ = np.sort(scores, axis=0)
        return self

    @per_target
    def cdf(self, X: Table, y: ArrayLike) -> Array:
        """Return the level at which `y`, one value or one a row, is the predicted quantile.

        Between fitted levels, y is linear in the level's normal score, which is exact for normal
        noise. Beyond the outermost, the tail is a normal one, scaled to the outer quantiles; past
        the bounds `clip_` it is 0 or 1. Where quantiles tie, the highest of their levels counts.
        """
        self._check_fitted()
        if len(self._distinct_levels_) < 2:
            raise ValueError(
                "cdf interpolates between levels, so fit two or more, such as "
                f"quantile=[0.03, 0.1, 0.5, 0.9, 0.97]; got only {self._distinct_levels_[0]:g}."
            )
        quantiles = self._predict_ordered(X)
        rows = len(quantiles)
        targets = check_column("y", np.full(rows, y) if np.isscalar(y) else y, rows)
        centiles = ndtr(_normal_scores(targets, quantiles, ndtri(self._distinct_levels_)))
        centiles[targets < self.clip_[0]] = 0
        centiles[targets > self.clip_[1]] = 1
        return centiles


def central_pairs(levels: Array) -> tuple[Rows, Array]:
    """Return the columns of each pair τ and 1 - τ among ascending levels, and its coverage."""
    lower = np.flatnonzero(levels < 0.5 - LEVEL_TOLERANCE)
    mirrors = 1 - levels[lower]
    upper = np.minimum(np.searchsorted(levels, mirrors - LEVEL_TOLERANCE), len(levels) - 1)
    pairs = np.column_stack([lower, upper])[np.abs(levels[upper] - mirrors) <= LEVEL_TOLERANCE]
    return pairs, levels[pairs[:, 1]] - levels[pairs[:, 0]]


def _conformal_rank(rows: int, coverage: float) -> int:
    """Return `⌈(rows + 1) coverage⌉`, or refuse if there are not that many rows."""
    coverage -= 1e-7 * (1 - coverage) + 1e-15  # 20 × 0.9 must not round up to 19.
    rank = math.ceil((rows + 1) * coverage)
    if rank > rows:
        raise ValueError(
            f"A coverage of {coverage:.6g} needs at least {math.ceil(coverage / (1 - coverage))} "
            f"calibration rows; got {rows}."
        )
    return max(rank, 1)


def _corrected(band: Array, correction: float) -> Array:
    """Move both ends outwards. A band that would turn inside out shrinks to its middle."""
    if correction == 0:
        return band
    # Tied targets can sit exactly on a corrected end, where rounding must not shut them out.
    reach = correction + 2 * np.spacing(np.abs(band) + abs(correction))
    middle = band.mean(axis=1)
    return np.column_stack(
        [np.minimum(band[:, 0] - reach[:, 0], middle), np.maximum(band[:, 1] + reach[:, 1], middle)]
    )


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

"""Prediction intervals, their conformal calibration, and centiles, for the quantile estimators."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kertile._estimators.base import LevelEstimator
from kertile._estimators.fitted_levels import FittedLevels, central_pairs, find_coverage
from kertile._estimators.targets import draft_of, per_target
from kertile._inputs.data import TrainingData, check_column
from kertile._parameters import check_probability, is_integer, refuse
from kertile._types import Array, Table
from kertile.distribution import Distribution

_MOST_BATCHES = 64  # Of the latest rows from `partial_fit`, each of which slows every interval.


@dataclass(frozen=True)
class Batch:
    """Rows, and what the model predicted before it had seen them."""

    predicted: Distribution | FittedLevels
    y: Array
    groups: Array

    def scores(self, coverage: float) -> Array:
        lower, upper = self.predicted.interval(coverage).T
        return np.maximum(lower - self.y, self.y - upper)


@dataclass(frozen=True)
class Calibration:
    by: int | None  # The column whose values are the groups.
    batches: list[Batch]


def _groups(X: Array, by: int | None) -> Array:
    """Rows with no value are a group too."""
    return np.zeros(len(X)) if by is None else np.where(np.isnan(X[:, by]), np.inf, X[:, by])


class QuantileMixin(LevelEstimator):
    """What fitted quantiles give beyond `predict`."""

    calibration_scores_: Array
    _calibration_: Calibration  # A calibrated model of format 1 has only the scores.

    def _knowledge(self, X: Array) -> Distribution | FittedLevels:
        """Return all that the model predicts of these rows."""
        return FittedLevels(self._distinct_levels_, self._ordered(X), self.clip_)

    @per_target
    def predict_interval(self, X: Table, coverage: float = 0.9) -> Array:
        """Return the lower and upper ends of a central interval, in shape `(n, 2)`.

        The ends are the quantiles at `(1 - coverage) / 2` and `(1 + coverage) / 2`. For an SVR
        they must be among the fitted levels. After `calibrate`, both move by the conformal
        correction.
        """
        self._check_fitted()
        coverage = check_probability("coverage", coverage)
        table = self._read_features(X, reset=False)
        self._warn_if_unidentified(table, (1 + coverage) / 2)
        band = self._knowledge(table).interval(coverage)
        if not hasattr(self, "calibration_scores_"):
            return band
        return np.clip(_corrected(band, self._corrections(table, coverage)), *self._explicit_clip_)

    @per_target
    def calibrate(self, X: Table, y: ArrayLike, by: str | int | None = None) -> Self:
        """Calibrate `predict_interval` on rows that `fit` has not seen, and return the estimator.

        A row's score is `max(lower - y, y - upper)`. Intervals then widen, or shrink, by the
        `⌈(n + 1) coverage⌉`-th smallest of the n scores, and so hold a new target with probability
        at least `coverage` if new rows are exchangeable with these. `predict` and `cdf` do not
        change. A later `calibrate` replaces the calibration, and `fit` clears it.

        `by` is the name or position of a column of X. Each of its values then has a correction of
        its own, and the guarantee holds within each. A group needs `coverage / (1 - coverage)`
        rows, and one with fewer is refused.
        """
        self._check_fitted()
        self._refuse_if_censored("calibrate")
        draft, column = draft_of(self, self), self._find_column(by)
        table = draft._read_groups(X, column)
        predicted, coverages = draft._knowledge(table), central_pairs(self._distinct_levels_)[1]
        if not len(coverages) and isinstance(predicted, FittedLevels):
            raise ValueError(
                "calibrate needs a fitted pair of levels τ and 1 - τ, such as "
                f"quantile=[0.05, 0.95]; got quantile={np.asarray(self.levels_).tolist()}."
            )
        batch = Batch(predicted, check_column("y", y, len(table)), _groups(table, column))
        if len(coverages):  # Refuse rows too few for any of the intervals that were fitted for.
            values, counts = np.unique(batch.groups, return_counts=True)
            draft._rank(counts.min(), coverages.min(), column, values[counts.argmin()])
        draft._set_calibration(Calibration(column, [batch]))
        self.__dict__ = draft.__dict__
        return self

    @per_target
    def cdf(self, X: Table, y: ArrayLike) -> Array:
        """Return the probability of a target of `y` or less. `y` is one value, or one a row.

        `QuantileRegressor` reads it from its distribution. An SVR has only its fitted levels.
        Between them, y is linear in the level's normal score, which is exact for normal noise.
        Beyond the outermost, the tail is a normal one, scaled to the outer quantiles; past the
        bounds `clip_` it is 0 or 1. Where quantiles tie, the highest of their levels counts.
        """
        self._check_fitted()
        return self._knowledge(self._read_features(X, reset=False)).cdf(y)

    def _find_column(self, by: object) -> int | None:
        names, count = list(getattr(self, "feature_names_in_", ())), self.n_features_in_
        if by is None:
            return None
        if is_integer(by) and -count <= by < count:
            return int(by) % count
        if isinstance(by, str) and by in names:
            return names.index(by)
        named = "the name of a column of X, or " * bool(names)
        raise refuse("by", by, f"None, or {named}a column's position, below {count}")

    def _set_calibration(self, calibration: Calibration) -> None:
        coverages = central_pairs(self._distinct_levels_)[1]
        scores = np.empty((sum(len(batch.y) for batch in calibration.batches), len(coverages)))
        for column, coverage in zip(scores.T, coverages, strict=True):
            column[:] = np.concatenate([batch.scores(coverage) for batch in calibration.batches])
        self._calibration_, self.calibration_scores_ = calibration, np.sort(scores, axis=0)

    def _extend_calibration(self, new: TrainingData) -> None:
        """The model has not seen these rows yet, so their scores are as good as any."""
        if len(new) and hasattr(self, "_calibration_"):
            by, (first, *later) = self._calibration_.by, self._calibration_.batches
            later.append(Batch(self._knowledge(new.X), new.y, _groups(new.X, by)))
            self._set_calibration(Calibration(by, [first, *later[-_MOST_BATCHES:]]))

    def _corrections(self, X: Array, coverage: float) -> Array:
        by = self._calibration_.by if hasattr(self, "_calibration_") else None
        fitted = find_coverage(central_pairs(self._distinct_levels_)[1], coverage)
        if by is None and fitted is not None:
            scores = self.calibration_scores_[:, fitted]
            return np.full(len(X), scores[self._rank(len(scores), coverage) - 1])
        batches = self._calibration_.batches
        scores = np.concatenate([batch.scores(coverage) for batch in batches])
        groups = np.concatenate([batch.groups for batch in batches])
        order = np.lexsort([scores, groups])
        values, places = np.unique(_groups(X, by), return_inverse=True)
        firsts, ends = (groups[order].searchsorted(values, side) for side in ("left", "right"))
        counts = zip(ends - firsts, values, strict=True)
        ranks = [self._rank(count, coverage, by, value) for count, value in counts]
        return scores[order[firsts + ranks - 1]][places]

    def _rank(self, rows: int, coverage: float, by: int | None = None, group: float = 0) -> int:
        """Return `⌈(rows + 1) coverage⌉`, or refuse if there are not that many rows."""
        coverage -= 1e-7 * (1 - coverage) + 1e-15  # 20 × 0.9 must not round up to 19.
        if (rank := math.ceil((rows + 1) * coverage)) <= rows:
            return max(rank, 1)
        least = math.ceil(coverage / (1 - coverage))
        needs = f"A coverage of {coverage:.6g} needs at least {least} calibration rows"
        if by is None:
            raise ValueError(f"{needs}; got {rows}.")
        name = self.feature_names_in_[by] if hasattr(self, "feature_names_in_") else by
        raise ValueError(
            f"{needs} in each group; got {rows} where column {name!r} is "
            f"{self._name_value(by, group)}. Add rows, merge small groups, or calibrate without by."
        )


def _corrected(band: Array, corrections: Array) -> Array:
    """Move both ends outwards. A band that would turn inside out shrinks to its middle."""
    # Tied targets can sit exactly on a corrected end, where rounding must not shut them out.
    moves = corrections[:, None]
    reach = moves + 2 * np.spacing(np.abs(band) + np.abs(moves)) * (moves != 0)
    middle = band.mean(axis=1)
    return np.column_stack(
        [np.minimum(band[:, 0] - reach[:, 0], middle), np.maximum(band[:, 1] + reach[:, 1], middle)]
    )

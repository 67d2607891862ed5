"""What all four estimators share: checks, an all-or-nothing fit, clipping and ordering."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from kertile._estimators.saved import Saved
from kertile._estimators.targets import draft_of, per_target, several_targets
from kertile._inputs.clipping import clip_bounds
from kertile._inputs.data import TrainingData, check_rows, check_size
from kertile._inputs.holders import Named, unpack
from kertile._losses import Loss
from kertile._parameters import (
    check_clip,
    check_flag,
    check_levels,
    check_number,
    is_integer,
    refuse,
    warn,
)
from kertile._runtime import serial_blas
from kertile._types import Array, Clip, Names, Rows, Seed, Splits, Table
from kertile._validation.splits import Splitter, check_cv
from kertile.metrics import d2_score

_Number = TypeVar("_Number", bound=np.generic)
_SHARED_BY_TARGETS = {"levels_", "n_features_in_", "feature_names_in_", "time_"}


class LevelEstimator(RegressorMixin, Saved, ABC):
    """Predicts one or several levels of y given X.

    Subclasses work on `_distinct_levels_`, which ascend; callers see their own order, `levels_`.
    They see one target: a public method serves several through `per_target`.
    """

    _loss: ClassVar[Loss]
    _clip_reach: ClassVar[float] = 1  # In ranges of the targets.

    cv: Splits
    clip: Clip
    cache_size: float
    n_jobs: int | None
    random_state: Seed
    verbose: bool

    n_features_in_: int
    feature_names_in_: Names
    levels_: Array | float
    estimators_: list["LevelEstimator"]  # Only with several targets, and then nothing below.
    clip_: tuple[float, float]
    _distinct_levels_: Array
    _columns_: Rows  # The place of each of the caller's levels among them.
    _explicit_clip_: tuple[float, float]

    @abstractmethod
    def _read_features(self, X: Table, *, reset: bool) -> Array:
        """Check X and return it as numbers. `reset` is true in `fit`."""

    @abstractmethod
    def _fit(self, data: TrainingData, splitter: Splitter) -> None:
        """Fit `_distinct_levels_`. It may replace `clip_`, which comes from all of `data`."""

    @abstractmethod
    def _predict(self, X: Array) -> Array:
        """Return a new array with a column for each distinct level, unclipped and unordered."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _unpack(self, X: Table, *, reset: bool) -> Any:
        """Unpack X. If it is `Named`, which scikit-learn cannot read, also see to its names."""
        if not isinstance(table := unpack(X), Named):
            return table
        if not reset:
            return table.pick(getattr(self, "feature_names_in_", None))
        if not all(isinstance(name, str) for name in table.by_name):
            raise refuse("The keys of X", list(table.by_name), "strings")
        self.feature_names_in_ = np.array(list(table.by_name), dtype=object)
        self.n_features_in_ = len(table.by_name)
        return table

    def _read_groups(self, X: Table, column: int | None) -> Array:
        """Read X so that the values of this column stay apart, also in later calls."""
        return self._read_features(X, reset=False)

    def _name_value(self, column: int, value: float) -> str:
        """Name a value of a column, as it was read, for a message."""
        return f"{value:.15g}" if np.isfinite(value) else "missing"

    def _extend_calibration(self, new: TrainingData) -> None:
        """Take note of rows that the model has not seen yet, if it is calibrated."""

    def _refuse_if_censored(self, method: str) -> None:
        """Refuse a call that would take censored targets for exact ones, if the fit had any."""

    def _warn_if_unidentified(self, X: Array, level: float) -> None:
        """Warn of the rows for which censoring hid this level from the fit."""

    def _check_parameters(self) -> None:
        check_cv(self.cv)
        check_number("cache_size", self.cache_size, positive=True)
        check_flag("verbose", self.verbose)
        if self.n_jobs is not None and (not is_integer(self.n_jobs) or self.n_jobs == 0):
            raise refuse("n_jobs", self.n_jobs, "None or an integer other than 0")
        seed = self.random_state
        is_seed = is_integer(seed) and 0 <= seed < 2**32
        if not (seed is None or is_seed or isinstance(seed, np.random.RandomState)):
            raise refuse("random_state", seed, "None, an integer in [0, 2**32) or a RandomState")

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit every level, and return the estimator. If it fails, nothing has changed.

        A row's `sample_weight` multiplies its loss, and a weight of 0 leaves it out. Rows with the
        same label in `groups` stay on the same side of every validation split, unless `cv`
        goes forward in time. A `y` of several columns gets a model for each, in `estimators_`.
        """
        return self._fit_targets(X, several_targets(y) or [y], sample_weight, groups)

    def _fit_targets(
        self,
        X: Table,
        targets: list[Any],
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        """Each target is what `_read_training` takes as y."""
        draft = draft_of(self)
        if len(targets) > 1:
            draft._fit_each(X, targets, sample_weight, groups)
        else:
            draft._check_and_fit(X, targets[0], sample_weight, groups)
        self.__dict__ = draft.__dict__
        return self

    def _fit_each(
        self,
        X: Table,
        targets: list[Array],
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> None:
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        self.estimators_ = [draft_of(self) for _ in targets]
        for model, target in zip(self.estimators_, targets, strict=True):
            model.cv = cv
            model._check_and_fit(X, target, sample_weight, groups)
        for name in vars(model).keys() & _SHARED_BY_TARGETS:
            setattr(self, name, getattr(model, name))

    def _check_and_fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> None:
        self._fit_rows(self._check_and_read(X, y, sample_weight, groups))

    def _check_and_read(
        self, X: Table, y: Any, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> TrainingData:
        asked = getattr(self, self._loss.name)
        levels = check_levels(self._loss.name, asked)
        self.levels_ = levels if np.ndim(asked) else float(levels[0])
        self._distinct_levels_, self._columns_ = np.unique(levels, return_inverse=True)
        self._explicit_clip_ = check_clip(self.clip)
        self._check_parameters()
        check_size(X)
        return self._read_training(X, y, sample_weight, groups)

    def _fit_rows(self, all_data: TrainingData) -> None:
        data = all_data.take(np.flatnonzero(all_data.weights))
        self.clip_ = clip_bounds(self.clip, data, self._clip_reach)
        _warn_of_empty_tail(np.ravel(self.levels_), len(data))
        with serial_blas():
            self._fit(data, Splitter(all_data, self.random_state))

    def _read_training(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> TrainingData:
        return check_rows(self._read_features(X, reset=True), y, sample_weight, groups)

    @per_target
    def predict(self, X: Table) -> Array:
        """Return shape `(n,)` for one level, or `(n, k)` in the order of a sequence of levels.

        A higher level's prediction is never below a lower one's. With t targets, the shapes are
        `(n, t)` and `(n, t, k)`, and every other method's result gains that axis too.
        """
        return self._in_callers_order(self._predict_ordered(X))

    @per_target
    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return D², the share of the best constant's loss that this model saves.

        With several targets it is the mean of theirs.
        """
        predictions = self.predict(X)
        return d2_score(
            y, predictions, levels=self.levels_, loss=self._loss.name, sample_weight=sample_weight
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "levels_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if hasattr(self, "estimators_"):
            raise ValueError("This model has several targets; make this call on its estimators_.")

    def _predict_ordered(self, X: Table) -> Array:
        """Return the final predictions, with a column for each of `_distinct_levels_`."""
        self._check_fitted()
        return self._ordered(self._read_features(X, reset=False))

    def _ordered(self, X: Array) -> Array:
        predictions = self._predict(X)
        np.clip(predictions, *self.clip_, out=predictions)
        predictions.sort(axis=1)
        return predictions

    def _in_callers_order(self, values: NDArray[_Number]) -> NDArray[_Number]:
        """Reorder a last axis of distinct levels, or drop it if the level was a plain number."""
        return np.take(values, self._columns_ if np.ndim(self.levels_) else 0, axis=-1)


def _warn_of_empty_tail(levels: Array, rows: int) -> None:
    level = levels[np.argmax(np.abs(levels - 0.5))]
    expected = rows * min(level, 1 - level)
    if expected < 1 - 1e-9:
        warn(
            f"At level {level:g}, only {expected:.2g} rows of the {rows} are expected in the tail, "
            "so the data say little about it."
        )

"""The estimators that most users should call: nothing to tune, and no preprocessing."""

from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from kertile import _core
from kertile._base import LevelEstimator
from kertile._data import Array, TrainingData, check_unmasked
from kertile._frames import TableReader
from kertile._intervals import QuantileMixin
from kertile._runtime import ProgressBar, thread_count
from kertile._scaling import target_scaling
from kertile._splits import Splitter
from kertile._stages.centre import Resources
from kertile._stages.encoding import Encoding
from kertile._stages.model import LEAST_ROWS, STAGES, Model
from kertile._stages.validation import Validation
from kertile._stages.warping import tame

_BLOCK_VALUES = 2**22

_SHARED_DOC = """
    cv : None, int, "holdout", splitter or list of splits, default=None
        Which rows are held out together, to measure the errors that the levels are fitted to. None
        is one row, or one of `groups`, at a time. Pass a `TimeSeriesSplit` for a time series.
        "holdout" keeps the centre fitted to half the rows; all the others refit on every row.
    clip : "auto", None, float or (low, high), default="auto"
        Bounds on predictions, in y's units. "auto" stops where the targets pile up.
    cache_size : float, default=1024
        Megabytes for kernel matrices, all threads together. Below 72, cells are smaller.
    n_jobs : int or None, default=-1
        Threads; -1 is all processors. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Chooses the blocks of rows that the metric is learned from, and shuffles folds.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    levels_ : float or array
        The fitted levels.
    feature_importances_ : array of shape (n_features_in_,)
        Each column's share of the distance between rows in the learned metric.
    clip_ : (float, float)
        The bounds on predictions.
"""


class BaseRegressor(LevelEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def novelty(self, X: Any) -> Array:
        """Return 0 for each row that lies among the training rows, rising to 1 far from them.

        It is also the weight that `predict` gives to the unconditional levels of y.
        """
        self._check_fitted()
        return self._evaluate(self._read_features(X, reset=False))[1]

    def _read_features(self, X: Any, *, reset: bool) -> Array:
        check_unmasked("X", X)
        if reset:
            self._reader_ = TableReader()
        if hasattr(X, "columns"):  # Wrong names explain more than a column of the wrong kind.
            validate_data(self, X, reset=reset, skip_check_array=True)
            return self._reader_.read(X, reset=reset)
        table = self._reader_.read(X, reset=reset)
        return validate_data(self, table, reset=reset, skip_check_array=True)

    def _fit(self, data: TrainingData, splitter: Splitter) -> None:
        validation = Validation(self.cv, data, splitter)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        levels = self._distinct_levels_
        self._constants_ = _core.best_constants(data.y, data.weights, self._loss, levels)
        self._model_: Model | None = None
        self.feature_importances_ = np.zeros(data.X.shape[1])
        if len(data) < LEAST_ROWS or data.y.min() == data.y.max():
            return
        self._y_scaling_ = target_scaling(data.y, data.weights)
        y = self._y_scaling_.apply(data.y)
        if not np.abs(y).max() <= 1e100:
            raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
        self._encoding_ = Encoding()
        splits = validation.covering_splits(random) if "category" in self._reader_.kinds else []
        features = self._encoding_.fit(data.X, self._reader_.kinds, tame(y), data.weights, splits)
        if not features.size:
            return
        bar_format = "{l_bar}{bar}| {elapsed}"
        with ProgressBar(
            desc=type(self).__name__, total=STAGES, bar_format=bar_format, disable=not self.verbose
        ) as bar:
            resources = Resources(
                thread_count(self.n_jobs),
                self.cache_size * 2.0**20,
                lambda share: bar.update(min(share, STAGES - bar.n)),
            )
            encoded = TrainingData(features, y, data.weights, data.groups)
            self._model_ = Model(encoded, self._loss, levels, validation, random, resources)
        shares = np.bincount(self._encoding_.owners, self._model_.relevance, data.X.shape[1])
        self.feature_importances_ = shares / shares.sum()

    def _predict(self, X: Array) -> Array:
        return self._evaluate(X)[0]

    def _evaluate(self, X: Array) -> tuple[Array, Array]:
        predictions, novelty = np.tile(self._constants_, (len(X), 1)), np.zeros(len(X))
        if self._model_ is None:
            return predictions, novelty
        size = _BLOCK_VALUES // (32 + len(self._constants_) + len(self._encoding_.owners)) + 1
        for first in range(0, len(X), size):
            block = slice(first, first + size)
            features = self._encoding_.apply(X[block])
            scaled, novelty[block] = self._model_.predict(features, thread_count(self.n_jobs))
            predictions[block] = self._y_scaling_.shift + self._y_scaling_.scale * scaled
        return predictions, novelty


class QuantileRegressor(QuantileMixin, BaseRegressor):
    """Conditional quantiles of y, from a table as it is: `centre(x) + spread(x) × SVR(x)`.

    X may have text, categories, booleans, dates and missing values. Time grows in proportion to
    the rows.

    Parameters
    ----------
    quantile : float or sequence of floats, default=0.5
        The levels, each in (0, 1)."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = "quantile"

    def __init__(
        self,
        quantile: Any = 0.5,
        *,
        cv: Any = None,
        clip: Any = "auto",
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.quantile = quantile
        self.cv = cv
        self.clip = clip
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class ExpectileRegressor(BaseRegressor):
    """Conditional expectiles of y, from a table as it is: `centre(x) + spread(x) × SVR(x)`.

    X may have text, categories, booleans, dates and missing values. Time grows in proportion to
    the rows.

    Parameters
    ----------
    expectile : float or sequence of floats, default=0.5
        The levels, each in (0, 1). At 0.5 this is the conditional mean."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = "expectile"

    def __init__(
        self,
        expectile: Any = 0.5,
        *,
        cv: Any = None,
        clip: Any = "auto",
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.expectile = expectile
        self.cv = cv
        self.clip = clip
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

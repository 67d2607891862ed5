"""The estimators that most users should call: nothing to tune, and no preprocessing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from kertile._estimators.censored import CensoredRegressor, Flagged
from kertile._estimators.explaining import ExplainingMixin
from kertile._estimators.fitted_levels import FittedLevels
from kertile._estimators.history import start_history
from kertile._estimators.intervals import QuantileMixin
from kertile._estimators.targets import per_target
from kertile._inputs.clipping import clip_bounds
from kertile._inputs.constraints import read_constraints
from kertile._inputs.data import TrainingData, check_rows
from kertile._inputs.time import choose_time
from kertile._losses import EXPECTILE, QUANTILE
from kertile._model import settings
from kertile._model.background import choose_background
from kertile._model.band import Law
from kertile._model.fit import PROGRESS_STEPS
from kertile._model.job import Job, Question, whole_question
from kertile._model.model import Model
from kertile._model.monotone.fit import Setting, constrain, reconstrain
from kertile._model.report import make_report
from kertile._model.whole import fit_whole
from kertile._parameters import check_levels, refuse
from kertile._runtime import ProgressBar, Resources, thread_count
from kertile._types import Array, Clip, Effort, Seed, Splits, Table
from kertile._validation.forward import ForwardSplit
from kertile._validation.plan import plan_validation
from kertile._validation.splits import Splitter
from kertile.distribution import Distribution

Constraints = ArrayLike | Mapping[str, int] | Mapping[int, int] | None

_BLOCK_ROWS = 2**16  # Whose distributions are held at once, where only some levels are wanted.

_SHARED_DOC = """
    time : "auto", None, str or int, default="auto"
        The column that says when a row happened. Rows of other times than training's are forecast,
        with trends, seasons and a band that widens with the horizon. "auto" takes a date column if
        there is one, the latest of several. A name or position may also pick numbers, such as a
        year or a step. None treats dates as ordinary inputs.
    monotonic_cst : None, sequence of int or dict, default=None
        1 for each column with which no level may fall, -1 for one with which none may rise, and 0
        for a free one. A dict by name or position leaves the other columns free. It holds for any
        rows, outside the training range too. A category cannot be constrained.
    effort : "normal" or "high", default="normal"
        "high" may take ten times as long, for a lower loss.
    cv : None, int, "holdout", splitter or list of splits, default=None
        Which rows are held out together, to measure the errors that the levels are fitted to. None
        is one row, or one of `groups`, at a time; or a run of rows, if they are in time order.
        "holdout" keeps the centre fitted to half the rows; all the others refit on every row.
    clip : "auto", None, float or (low, high), default="auto"
        Bounds on predictions, in y's units. "auto" stops where the targets pile up, and keeps a
        positive target's levels positive.
    cache_size : float, default=1024
        Megabytes for kernel matrices, all threads together. Below 72, cells are smaller.
    n_jobs : int or None, default=-1
        Threads; -1 is all processors. Results do not depend on it.
    random_state : int, RandomState or None, default=0
        Shuffles the folds of `cv`, and chooses the landmarks among more than 3,000 rows.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    levels_ : float or array
        The levels that `predict` gives by default.
    time_ : str, int or None
        The name of the time column, or its position if X has no names.
    feature_importances_ : array of shape (n_features_in_,)
        Each column's share of the distance between rows in the learned metric.
    clip_ : (float, float)
        The bounds on predictions.
"""


class BaseRegressor(ExplainingMixin, CensoredRegressor):
    _clip_reach = settings.CLIP_REACH

    time: str | int | None
    monotonic_cst: Constraints
    effort: Effort

    time_: str | int | None
    feature_importances_: Array
    _model_: Model

    @per_target
    def novelty(self, X: Table) -> Array:
        """Return 0 for each row that lies among the training rows, rising to 1 far from them.

        Well beyond where it reaches 1, `predict` gives way to the unconditional levels of y.
        """
        self._check_fitted()
        return self._evaluate(self._read_features(X, reset=False))[1]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.effort, str) or self.effort not in get_args(Effort):
            raise refuse("effort", self.effort, '"normal" or "high"')

    def _time_column(self, X: Array) -> int | None:
        kinds = [column.kind for column in self._schema_]
        return choose_time(self.time, getattr(self, "feature_names_in_", None), kinds, X)

    def _fit_in_time_order(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> None:
        """Fit one target. Without a time column or a `cv`, the order of the rows is the time."""
        data = self._check_and_read(X, Flagged(y, None), sample_weight, groups)
        if self.cv is None and self._time_column(data.X[data.weights > 0]) is None:
            self.cv = ForwardSplit()
        self._fit_rows(data)

    def _fit(self, data: TrainingData, splitter: Splitter) -> None:
        kinds, time = [column.kind for column in self._schema_], self._time_column(data.X)
        names = getattr(self, "feature_names_in_", None)
        self.time_ = time if names is None or time is None else names[time]
        signs = read_constraints(self.monotonic_cst, names, kinds)
        given, self.clip_ = data, clip_bounds(self.clip, data, self._clip_reach, time)
        data, validation = plan_validation(self.cv, data, np.equal(kinds, "category"), splitter)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        with ProgressBar(
            desc=type(self).__name__,
            total=PROGRESS_STEPS,
            bar_format="{l_bar}{bar}| {elapsed}",
            disable=not self.verbose,
        ) as bar:
            resources = Resources(
                thread_count(self.n_jobs),
                self.cache_size * 2.0**20,
                lambda share: bar.update(min(share, PROGRESS_STEPS - bar.n)),
            )
            job = Job(whole_question(self._loss), validation, random, resources, self.effort)
            fitted = fit_whole(data, kinds, time, self.clip_, job)
            self._model_, self.feature_importances_, bounds, trials = fitted
            resources.advance(PROGRESS_STEPS)
        self._history_ = start_history(given, data.weights, self._model_, self.cv)
        if isinstance(self.clip, str):
            self.clip_ = max(self.clip_[0], bounds[0]), min(self.clip_[1], bounds[1])
        asked = Question(self._loss, self._distinct_levels_)
        self._report_ = make_report(
            trials, given, kinds, validation, self._model_, asked, self.clip_
        )
        model = replace(self._model_, background=choose_background(data, self.feature_importances_))
        self._model_ = constrain(model, data, signs, self._setting())
        self._note_censoring(given)

    def _setting(self) -> Setting:
        return Setting(self.feature_importances_, self.clip_, thread_count(self.n_jobs))

    def _check_and_update(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        before = self._model_
        super()._check_and_update(X, y, sample_weight)
        model = self._model_
        if before.monotone and model.monotone is before.monotone and model is not before:
            new = check_rows(self._read_features(X, reset=False), y, sample_weight, None)
            self._model_ = reconstrain(
                model, new.take(np.flatnonzero(new.weights)), self._setting()
            )

    def _evaluate(self, X: Array) -> tuple[Law, Array]:
        return self._model_.predict(X, thread_count(self.n_jobs))

    def _is_from_format_1(self) -> bool:
        """Such a model knows only the levels that it was fitted to."""
        return self._history_ is None

    def _law(self, X: Array) -> Law:
        if self._is_from_format_1():
            raise ValueError(
                "This model is from kertile 0.1, and knows only its own levels; fit it again."
            )
        return self._model_.law(X, thread_count(self.n_jobs))

    def _predict(self, X: Array) -> Array:
        if self._is_from_format_1():
            return self._evaluate(X)[0].levels
        return self._levels_of(X, self._distinct_levels_)

    def _levels_of(self, X: Array, levels: Array) -> Array:
        self._warn_if_unidentified(X, levels.max())
        found, asked = np.empty((len(X), len(levels))), Question(self._loss, levels)
        for first in range(0, len(X), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            found[block] = self._model_.read(self._law(X[block]), self.clip_, asked)
        return found

    def _predict_at(self, X: Table, asked: ArrayLike | None) -> Array:
        if asked is None:
            return self._in_callers_order(self._predict_ordered(X))
        self._check_fitted()
        levels = check_levels(f"{self._loss.name}s", asked)
        if self._is_from_format_1() and np.isin(levels, self._distinct_levels_).all():
            found = self._predict_ordered(X)[:, self._distinct_levels_.searchsorted(levels)]
        else:
            found = self._levels_of(self._read_features(X, reset=False), levels)
        return found if np.ndim(asked) else found[:, 0]


class QuantileRegressor(QuantileMixin, BaseRegressor, home="kertile"):
    """Conditional quantiles of y, from a table as it is: `centre(x) + scale(x) × SVR(x)`.

    X may have text, categories, booleans, dates and missing values. Time grows in proportion to
    the rows.

    Parameters
    ----------
    quantile : float or sequence of floats, default=0.5
        The levels that `predict` gives by default, each in (0, 1). The fit does not depend on
        them."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = QUANTILE

    def __init__(
        self,
        quantile: ArrayLike = 0.5,
        *,
        time: str | int | None = "auto",
        monotonic_cst: Constraints = None,
        effort: Effort = "normal",
        cv: Splits = None,
        clip: Clip = "auto",
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.quantile = quantile
        self.time = time
        self.monotonic_cst = monotonic_cst
        self.effort = effort
        self.cv = cv
        self.clip = clip
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @per_target
    def predict(self, X: Table, quantiles: ArrayLike | None = None) -> Array:
        """Return shape `(n,)` for one level, or `(n, k)` in the order of a sequence of levels.

        `quantiles` may be any levels, and is by default the parameter `quantile`. A higher level's
        prediction is never below a lower one's. With t targets, the shapes are `(n, t)` and
        `(n, t, k)`, and every other method's result gains that axis too.
        """
        return self._predict_at(X, quantiles)

    @per_target
    def predict_distribution(self, X: Table) -> Distribution:
        """Return each row's whole distribution, from which `predict` and `cdf` read too.

        With several targets it returns a list, with a `Distribution` for each.
        """
        self._check_fitted()
        return self._model_.distribution(self._law(self._read_features(X, reset=False)), self.clip_)

    def _find_column(self, by: object) -> int | None:
        column, monotone = super()._find_column(by), self._model_.monotone
        if monotone and column in monotone.constrained.columns:
            raise ValueError(
                f"by={by!r} is under monotonic_cst, which a correction for each of its values "
                "would break. Calibrate by another column, or without by."
            )
        return column

    def _knowledge(self, X: Array) -> Distribution | FittedLevels:
        if self._is_from_format_1():
            return super()._knowledge(X)
        return self._model_.distribution(self._law(X), self.clip_)


class ExpectileRegressor(BaseRegressor, home="kertile"):
    """Conditional expectiles of y, from a table as it is: `centre(x) + scale(x) × SVR(x)`.

    X may have text, categories, booleans, dates and missing values. Time grows in proportion to
    the rows.

    Parameters
    ----------
    expectile : float or sequence of floats, default=0.5
        The levels that `predict` gives by default, each in (0, 1). At 0.5 this is the conditional
        mean. The fit does not depend on them."""

    __doc__ = (__doc__ or "") + _SHARED_DOC
    _loss = EXPECTILE

    def __init__(
        self,
        expectile: ArrayLike = 0.5,
        *,
        time: str | int | None = "auto",
        monotonic_cst: Constraints = None,
        effort: Effort = "normal",
        cv: Splits = None,
        clip: Clip = "auto",
        cache_size: float = 1024,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.expectile = expectile
        self.time = time
        self.monotonic_cst = monotonic_cst
        self.effort = effort
        self.cv = cv
        self.clip = clip
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @per_target
    def predict(self, X: Table, expectiles: ArrayLike | None = None) -> Array:
        """Return shape `(n,)` for one level, or `(n, k)` in the order of a sequence of levels.

        `expectiles` may be any levels, and is by default the parameter `expectile`. A higher
        level's prediction is never below a lower one's. With t targets, the shapes are `(n, t)` and
        `(n, t, k)`.
        """
        return self._predict_at(X, expectiles)

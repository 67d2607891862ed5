"""How the SVRs scale their data, select, fit and predict, whatever their loss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from kertile import _core
from kertile._estimators.column_weights import (
    ColumnWeights,
    check_column_weights,
    learn_column_weights,
)
from kertile._estimators.svr_summary import SummarisedSVR, describe_search
from kertile._inputs.clipping import clip_bounds
from kertile._inputs.clocks import Times
from kertile._inputs.data import TrainingData
from kertile._inputs.holders import Cells, Named, take_columns
from kertile._inputs.scaling import Scaling, drop_last_digits, robust_column_scaling, target_scaling
from kertile._parameters import (
    check_choice,
    check_flag,
    check_grid,
    check_number,
    is_integer,
    refuse,
    warn,
)
from kertile._runtime import ProgressBar, thread_count
from kertile._types import Array, Grid, Rows, Table
from kertile._validation.copies import find_copies
from kertile._validation.splits import Split, Splitter, is_holdout

SLOW_ROWS = 20_000
_LEAST_CARRIERS = 5  # One for each of the default folds.


def _not_numbers(what: str) -> ValueError:
    return ValueError(
        f"Input X contains {what}. The SVRs need numbers; QuantileRegressor and "
        "ExpectileRegressor also take text, dates and missing values."
    )


def _numbers(name: object, cells: Cells) -> Array:
    if isinstance(cells, Times):
        raise _not_numbers(f"dates or times, in column {name!r}")
    try:
        return np.asarray(cells, dtype=float)
    except (TypeError, ValueError) as error:
        raise _not_numbers(f"text or other values, in column {name!r} ({error})") from error


def _require_spread_weight(weights: Array) -> None:
    """Refuse weights that leave next to nothing to validate on. Tiny tables may be uneven."""
    carriers = weights.sum() ** 2 / (weights @ weights)
    if carriers < min(_LEAST_CARRIERS, len(weights) / 4):
        raise ValueError(
            f"Too few rows carry the weight to choose lam and width: sample_weight leaves "
            f"{carriers:.2g} effective rows of {len(weights)}, and the heaviest holds "
            f"{weights.max() / weights.sum():.0%} of it. Even out the weights, or give lam and "
            "width as numbers."
        )


class BaseSVR(SummarisedSVR):
    kernel: str
    lam: Grid
    width: Grid
    standardize: bool
    column_weights: ColumnWeights = "auto"  # A model of format 1 has none of its own.
    fit_intercept: bool
    tol: float
    atol: float
    solver: str
    max_iter: int | None

    intercept_: Array | float
    n_iter_: Rows | int
    dual_coef_: Array
    _x_scaling_: Scaling

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = False
        return tags

    def _tube(self) -> float:
        return 0.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("kernel", self.kernel, _core.kernel_names())
        check_choice("solver", self.solver, ("auto", "smo"))
        check_flag("standardize", self.standardize)
        check_flag("fit_intercept", self.fit_intercept)
        check_number("tol", self.tol)
        check_number("atol", self.atol)
        if self.tol == self.atol == 0:
            raise ValueError("tol and atol are both 0; at least one must be positive.")
        if self.max_iter is not None and not (is_integer(self.max_iter) and self.max_iter > 0):
            raise refuse("max_iter", self.max_iter, "None or a positive integer")

    def _read_features(self, X: Table, *, reset: bool) -> Array:
        X = self._unpack(X, reset=reset)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, Named) or hasattr(X, "columns"):
            table = np.column_stack([_numbers(*column) for column in take_columns(X).items()])
        else:
            table = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        if table.dtype.kind in "mM":
            raise _not_numbers("dates or times")
        try:
            table = np.ascontiguousarray(table, np.float64)
        except ValueError as error:
            raise _not_numbers(f"text ({error})") from error
        if not np.isfinite(table).all():
            row, column = np.argwhere(~np.isfinite(table))[0]
            place = f"first in row {row} of column {column}"
            if np.isnan(table[row, column]):
                raise _not_numbers(f"NaN, {place}")
            raise ValueError(f"Input X contains infinity, {place}.")
        return table

    def _fit(self, data: TrainingData, splitter: Splitter) -> None:
        lams, widths = check_grid("lam", self.lam), check_grid("width", self.width)
        fixed = np.ndim(self.lam) == np.ndim(self.width) == 0 and len(lams) == len(widths) == 1
        splits, copies = ([], np.arange(len(data))) if fixed else self._split(data, splitter)
        self._kernel_ = self.kernel
        x_scaling, y_scaling = self._scalings(data)
        factors = self._weigh_columns(data, x_scaling, splits, copies)
        with np.errstate(divide="ignore", over="ignore"):
            self._x_scaling_ = Scaling(x_scaling.shift, x_scaling.scale / factors)
        self._check_sizes(data, self._x_scaling_, y_scaling)
        self._search_ = describe_search(data, splits, self._loss, self._distinct_levels_, factors)
        if len(data) > SLOW_ROWS:
            warn(
                f"An exact kernel fit to {len(data):,} rows may take very long. QuantileRegressor "
                "and ExpectileRegressor take time in proportion to the rows."
            )
        count = len(self._distinct_levels_)
        with ProgressBar(desc=type(self).__name__, unit=" solves", disable=not self.verbose) as bar:
            if fixed:
                lams, widths = np.repeat(lams, count), np.repeat(widths, count)
            else:
                searched = data
                if not (len(lams) and len(widths)):  # The search counts only exact copies as one.
                    searched = replace(data, X=data.X[copies], y=data.y[copies])
                lams, widths = self._select(
                    searched,
                    y_scaling,
                    splits,
                    (lams, widths),
                    lambda done: bar.update(done - bar.n),
                )
                bar.update(len(splits) * len(self.cv_results_["lam"]) - bar.n)
                if is_holdout(self.cv):
                    data = data.take(splits[0][0])
                    self.clip_ = clip_bounds(self.clip, data)
            fit = self._task(data, y_scaling).fit(lams, widths)
            bar.update(count)
        self._warn_unless(fit["converged"], "final")
        self._keep(fit, data.X, y_scaling)
        self.lam_, self.width_ = self._in_callers_order(lams), self._in_callers_order(widths)
        if fixed:
            self.cv_results_ = {
                "level": self._distinct_levels_.copy(),
                "lam": lams,
                "width": widths,
                "mean_loss": np.full(count, np.nan),
                "std_loss": np.full(count, np.nan),
                "duality_gap": fit["duality_gap"],
            }

    def _deals_rows(self) -> bool:
        return self.cv is None or is_integer(self.cv) or is_holdout(self.cv)

    def _split(self, data: TrainingData, splitter: Splitter) -> tuple[list[Split], Rows]:
        """Return the splits, and for each row the first of the copies that they keep with it."""
        cv, copies = 5 if self.cv is None else self.cv, np.arange(len(data))
        if self._deals_rows():
            copies = find_copies(data.X, data.y, np.zeros(data.X.shape[1], bool))
        splits = splitter.split(cv, copies)
        _require_spread_weight(data.weights)
        return splits, copies

    def _scalings(self, data: TrainingData) -> tuple[Scaling, Scaling]:
        x_scaling, y_scaling = Scaling(), Scaling()
        if self.standardize:
            x_scaling = robust_column_scaling(data.X, data.weights)
            y_scaling = target_scaling(data.y, data.weights)
            if not self.fit_intercept:
                y_scaling = Scaling(0.0, y_scaling.scale)
        self._check_sizes(data, x_scaling, y_scaling)
        return x_scaling, y_scaling

    def _check_sizes(self, data: TrainingData, x_scaling: Scaling, y_scaling: Scaling) -> None:
        for name, scaled in ("X", x_scaling.apply(data.X)), ("y", y_scaling.apply(data.y)):
            if not np.abs(scaled).max() <= 1e100:
                unit = "times its spread" if self.standardize else "and standardize is off"
                raise ValueError(f"{name} has a value too large to fit: over 1e100, {unit}.")

    def _weigh_columns(
        self, data: TrainingData, scaling: Scaling, splits: list[Split], copies: Rows
    ) -> Array:
        given = check_column_weights(self.column_weights, data.X.shape[1])
        if given is not None:
            return given
        # What tells near rows apart may be of no use for a new group or a later time.
        shuffled = self._deals_rows() and data.groups is None
        if not (shuffled and self.standardize and isinstance(self.width, str)):
            return np.ones(data.X.shape[1])
        rows = splits[0][0] if is_holdout(self.cv) else np.arange(len(data))
        weights = np.bincount(copies[rows], data.weights[rows], len(data)).astype(float)
        return learn_column_weights(data.X, data.y, weights, scaling, thread_count(self.n_jobs))

    def _task(self, data: TrainingData, y_scaling: Scaling, *, rough: bool = False) -> _core.Task:
        X, y, weights = self._x_scaling_.apply(data.X), y_scaling.apply(data.y), data.weights
        if rough:
            # The search solves loosely, so last digits can tip its choice between close rivals.
            # Without them, the same data in other units are the same bits and get the same choice.
            weights = drop_last_digits(weights)
            if self.standardize:
                X, y = drop_last_digits(X), drop_last_digits(y)
        return _core.Task(
            X,
            y,
            weights,
            loss=self._loss.name,
            levels=self._distinct_levels_,
            tube=min(self._tube() / float(y_scaling.scale), 1e101),
            kernel=self.kernel,
            fit_intercept=bool(self.fit_intercept),
            tol=self.tol,
            atol=self.atol,
            max_iter=min(self.max_iter or 0, 2**62),
            solver=self.solver,
            cache_bytes=self.cache_size * 2.0**20,
            threads=thread_count(self.n_jobs),
        )

    def _select(
        self,
        data: TrainingData,
        y_scaling: Scaling,
        splits: list[Split],
        grid: tuple[Array, Array],
        progress: Callable[[int], object],
    ) -> tuple[Array, Array]:
        """Set `cv_results_`, and return each level's λ and width."""
        clipped_splits = []
        for train, test in splits:
            low, high = y_scaling.apply(np.array(clip_bounds(self.clip, data.take(train))))
            clipped_splits.append((train, test, low, high))
        searches = not all(map(len, grid))
        found = self._task(data, y_scaling, rough=searches).select(clipped_splits, *grid, progress)
        self._warn_unless(found["converged"], "validation")
        self.cv_results_ = found["results"]
        with np.errstate(over="ignore", invalid="ignore"):
            for name in "mean_loss", "std_loss":
                self.cv_results_[name] *= np.float64(y_scaling.scale) ** self._loss.degree
        return found["lam"], found["width"]

    def _warn_unless(self, converged: Array, kind: str) -> None:
        if not converged.all():
            warn(
                f"{np.sum(converged == 0)} of {len(converged)} {kind} fits stopped before their "
                f"duality gap met tol={self.tol:g} and atol={self.atol:g}. Try a larger lam, tol "
                "or max_iter.",
                ConvergenceWarning,
            )

    def _keep(self, fit: dict[str, Any], X: Array, y_scaling: Scaling) -> None:
        support = fit["coef"].any(axis=0)
        self.support_vectors_ = X[support]
        self.dual_coef_ = self._in_callers_order(y_scaling.scale * fit["coef"].T[support])
        self.intercept_ = self._in_callers_order(y_scaling.invert(fit["intercept"]))
        self.duality_gap_ = self._in_callers_order(fit["duality_gap"])
        # Checking the gap of the starting point counts as an iteration.
        self.n_iter_ = self._in_callers_order(np.maximum(fit["n_iter"], 1))

    def _predict(self, X: Array) -> Array:
        columns = np.unique(self._columns_, return_index=True)[1]
        queries, points = self._x_scaling_.apply(X), self._x_scaling_.apply(self.support_vectors_)
        coefs = np.atleast_2d(self.dual_coef_.T)[columns]
        widths = np.atleast_1d(self.width_)[columns]
        predictions = np.empty((len(X), len(columns)))
        for width in np.unique(widths):
            predictions[:, widths == width] = _core.expand(
                queries,
                points,
                coefs[widths == width],
                kernel=self._kernel_,
                width=width,
                threads=thread_count(self.n_jobs),
            ).T
        predictions += np.atleast_1d(self.intercept_)[columns]
        return predictions

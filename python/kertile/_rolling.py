"""Forecasts from rolling origins. Its public home is `kertile`."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from kertile._estimators.base import LevelEstimator
from kertile._estimators.tail_risk import TailRisk
from kertile._horizons import BacktestResult, Kind
from kertile._inputs.columns import Column, read_table
from kertile._inputs.data import check_column
from kertile._inputs.holders import Named, unpack
from kertile._inputs.time import choose_time
from kertile._parameters import check_flag, refuse, warn
from kertile._runtime import ProgressBar
from kertile._types import Array, Rows, Table
from kertile._validation.origins import Moments, Window, as_moments, rolling_windows


def backtest(
    model: BaseEstimator,
    X: Table,
    y: ArrayLike,
    *,
    horizon: int | timedelta | np.timedelta64,
    origins: int | ArrayLike = 5,
    refit: bool = True,
    verbose: bool = False,
) -> BacktestResult:
    """Fit a copy of the model on the rows up to each origin, and forecast those that follow.

    Time is the column that the model's `time` names, or else the date column, or else the order of
    the rows. The rows need not be sorted, and those at one time stay on one side of each origin.
    The forecast rows' other inputs are taken as known, so lags must be at least `horizon` old.

    Parameters
    ----------
    model : estimator
        One of the four estimators, a `TailRisk`, or a `Pipeline` that ends in one of those.
    horizon : int or timedelta
        How far to forecast: a count of distinct times, or a length of time.
    origins : int or sequence, default=5
        The last moments of training. A count lays that many forecasts end to end, up to the last
        time. Without a time column, they are positions of rows.
    refit : bool, default=True
        If False, only the first origin calls `fit`, and the others `partial_fit`. A pipeline's
        earlier steps then stay as they were at the first origin.
    verbose : bool, default=False
        Show a progress bar.
    """
    estimator = _last_step(model)
    if not isinstance(estimator, LevelEstimator | TailRisk):
        raise TypeError(
            "backtest needs one of kertile's estimators, or a Pipeline that ends in one; got "
            f"{type(estimator).__name__}."
        )
    if isinstance(estimator, LevelEstimator):
        estimator._refuse_if_censored("backtest")
    check_flag("refit", refit)
    check_flag("verbose", verbose)
    if not refit and not hasattr(estimator, "partial_fit"):
        raise refuse("refit", refit, f"True, since {type(estimator).__name__} has no partial_fit")
    times, column = _read_times(model, X)
    targets = check_column("y", y, len(times))
    windows = rolling_windows(times, column, horizon, origins)
    model = clone(model)
    with ProgressBar(
        _forecasts(model, X, targets, windows, refit),
        desc="backtest",
        total=len(windows),
        unit="origin",
        disable=not verbose,
    ) as forecasts:
        predictions = np.concatenate(list(forecasts))
    rows = np.concatenate([window.test for window in windows])
    result = BacktestResult(
        rows,
        np.concatenate([np.full(len(window.test), window.origin) for window in windows]),
        np.concatenate([window.horizons for window in windows]),
        targets[rows],
        predictions,
        *_question(_last_step(model)),
    )
    if np.isnan(result.mean_loss):
        warn(
            "The joint loss is NaN where an expected shortfall is no loss: it must be negative for "
            "side='lower' and positive for side='upper'. Subtract a reference value from y."
        )
    return result


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _question(fitted: Any) -> tuple[Array, Kind]:
    if isinstance(fitted, TailRisk):
        if np.ndim(fitted.tail):
            raise ValueError(f"backtest judges one tail at a time; got tail={fitted.tail!r}.")
        side: Kind = "lower" if fitted.side == "lower" else "upper"
        return np.ravel(fitted.estimator_.levels_)[:1], side
    return np.ravel(fitted.levels_), fitted._loss.name


def _time_column(
    model: Any, names: list[str] | None, schema: list[Column], table: Array
) -> int | None:
    time, kinds = getattr(_last_step(model), "time", None), [column.kind for column in schema]
    # A pipeline's earlier steps may have moved the column, or made it.
    if time is None or (isinstance(model, Pipeline) and time not in (names or ())):
        time = "auto"
    # Dates that are too few to be a model's time still must not be cut in two.
    few = (at for at, kind in enumerate(kinds) if kind == "time" and np.ptp(table[:, at]) > 0)
    chosen = choose_time(time, names, kinds, table)
    return next(few, None) if chosen is None else chosen


def _read_times(model: Any, X: Table) -> tuple[Moments, Column]:
    table, schema = read_table(held := unpack(X), None)
    names = list(held.by_name) if isinstance(held, Named) else None
    if nw.dependencies.is_into_dataframe(held):
        names = nw.from_native(held).columns
    index = _time_column(model, names, schema, table)
    if index is None:
        return np.arange(len(table)), Column("number", [])
    if len(missing := np.flatnonzero(np.isnan(table[:, index]))):
        raise ValueError(
            f"Column {names[index] if names else index!r} of X gives no time for {len(missing):,} "
            f"rows, first for row {missing[0]}, so they lie on neither side of an origin."
        )
    return as_moments(table[:, index], schema[index]), schema[index]


def _take(X: Any, rows: Rows) -> Any:
    """Return these rows, held as X is."""
    if isinstance(X, Mapping):
        return {name: _safe_indexing(values, rows) for name, values in X.items()}
    return _safe_indexing(X, rows)


def _update(model: Any, X: Table, y: Array) -> None:
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    model.partial_fit(X, y)


def _forecasts(
    model: Any, X: Table, y: Array, windows: list[Window], refit: bool
) -> Iterator[Array]:
    seen = 0
    for window in windows:
        if refit or not seen:
            model.fit(_take(X, window.train), y[window.train])
        elif len(new := window.train[seen:]):
            _update(model, _take(X, new), y[new])
        seen = len(window.train)
        yield model.predict(_take(X, window.test))

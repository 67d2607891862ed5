"""Forecasts from rolling origins, and their scores by horizon. Its public home is `kertile`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from kertile._backtests import joint_loss, side_sign
from kertile._estimators.base import LevelEstimator
from kertile._estimators.tail_risk import TailRisk
from kertile._inputs.columns import Column, read_table
from kertile._inputs.data import check_column
from kertile._inputs.holders import Named, unpack
from kertile._inputs.time import choose_time
from kertile._parameters import check_flag, is_integer, refuse, warn
from kertile._runtime import ProgressBar
from kertile._types import Array, Rows, Table
from kertile._validation.origins import Moments, Window, as_moments, rolling_windows
from kertile.metrics import expectile_loss, interval_coverage, quantile_coverage, quantile_loss

Kind = Literal["quantile", "expectile", "lower", "upper"]

_PRINTED_LINES = 10


class Scores(NamedTuple):
    """The scores of ranges of horizons, with an entry for each range."""

    first: Moments
    last: Moments
    counts: Rows
    loss: Array
    coverage: Array


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult:
    """The forecasts of `backtest`, and their scores. It prints as a short table.

    Attributes
    ----------
    rows, origins, horizons, targets, predictions : array
        For each forecast: its row's position in X, its origin, how far ahead of that it lies, its
        target, and what `predict` gave. Dates with a zone are on their local clock.
    steps : array
        The distinct horizons, ascending.
    loss : array
        For each of `steps`: the model's own loss, or `kertile.risk.joint_loss` for `TailRisk`.
    coverage : array
        For each of `steps`: the share of targets between the outermost levels, below an only
        level, or short of the value at risk. Ties count as in `kertile.metrics.quantile_coverage`.
    levels : array
        The model's levels. For `TailRisk`, that of the value at risk.
    kind : str
        "quantile", "expectile", or the side of a `TailRisk`.
    """

    __module__ = "kertile"

    rows: Rows
    origins: Moments
    horizons: Moments
    targets: Array
    predictions: Array
    levels: Array
    kind: Kind

    @cached_property
    def _by_step(self) -> Scores:
        return self.pooled(len(self.rows))

    @property
    def steps(self) -> Moments:
        return self._by_step.first

    @property
    def loss(self) -> Array:
        return self._by_step.loss

    @property
    def coverage(self) -> Array:
        return self._by_step.coverage

    @property
    def breach_rate(self) -> Array:
        """For each of `steps`, the share of targets that are not covered."""
        return 1 - self.coverage

    @property
    def mean_loss(self) -> float:
        """The loss over all forecasts."""
        return self._loss(slice(None))

    @property
    def mean_coverage(self) -> float:
        """The coverage over all forecasts."""
        return self._coverage(slice(None))

    @property
    def nominal_coverage(self) -> float:
        """The coverage that a correct model has. Expectiles promise none, and give NaN."""
        if self.kind == "expectile":
            return np.nan
        return float(1 - self.levels[0] if self.kind == "lower" else _width(np.unique(self.levels)))

    def pooled(self, ranges: int) -> Scores:
        """Score at most so many ranges of horizons, each of equally many `steps` but the last.

        The result has `first`, `last`, `counts`, `loss` and `coverage`, with an entry for each.
        """
        if not is_integer(ranges) or ranges < 1:
            raise refuse("ranges", ranges, "a positive integer")
        order = np.argsort(self.horizons, kind="stable")
        horizons = self.horizons[order]
        starts = np.unique(horizons, return_index=True)[1]
        starts = starts[:: -(-len(starts) // ranges)]
        parts, ends = np.split(order, starts[1:]), np.r_[starts[1:], len(order)]
        loss, coverage = np.array([(self._loss(part), self._coverage(part)) for part in parts]).T
        return Scores(horizons[starts], horizons[ends - 1], ends - starts, loss, coverage)

    def _loss(self, some: Rows | slice) -> float:
        y, predictions = self.targets[some], self.predictions[some]
        if self.kind in ("quantile", "expectile"):
            metric = quantile_loss if self.kind == "quantile" else expectile_loss
            return float(metric(y, predictions, levels=self.levels))
        if np.any(side_sign(self.kind) * predictions[:, 1] >= 0):
            return np.nan
        return joint_loss(y, predictions, tail=1 - self.nominal_coverage, side=self.kind)

    def _coverage(self, some: Rows | slice) -> float:
        y = self.targets[some]
        columns = np.unique([self.levels.argmin(), self.levels.argmax()])
        columns = columns[np.argsort(self.levels[columns])]
        ends = self.predictions[some].reshape(len(y), -1)[:, columns]
        if self.kind == "expectile":
            return interval_coverage(y, ends) if len(columns) > 1 else float(np.mean(y <= ends.T))
        share = _width(np.asarray(quantile_coverage(y, ends, levels=self.levels[columns])))
        return 1 - share if self.kind == "lower" else share

    def __repr__(self) -> str:
        is_risk = self.kind in ("lower", "upper")

        def line(label: str, count: int, loss: float, coverage: float) -> tuple[str, ...]:
            return label, f"{count:,}", f"{loss:.4g}", f"{abs(is_risk - coverage):.1%}"

        names = ("joint loss", "breaches") if is_risk else (f"{self.kind} loss", "coverage")
        lines: list[tuple[str, ...]] = [("horizon", "rows", *names)]
        first, last, *scores = self.pooled(_PRINTED_LINES)
        numbers, unit = in_plain_units(np.array([first, last]))
        for ends, *values in zip(numbers.T, *scores, strict=True):
            label = "-".join(dict.fromkeys(f"{end:.5g}" for end in ends))
            lines.append(line(f"{label} {unit}".strip(), *values))
        lines.append(line("all", len(self.rows), self.mean_loss, self.mean_coverage))
        if self.kind != "expectile":
            lines.append(("nominal", "", "", f"{abs(is_risk - self.nominal_coverage):.1%}"))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, cells, widths)) for cells in lines)


def _width(ascending: Array) -> float:
    """Return the probability between the outermost levels, or below an only one."""
    return float(ascending[-1] - ascending[0] if len(ascending) > 1 else ascending[0])


def in_plain_units(horizons: Moments) -> tuple[Array, str]:
    """Return horizons as numbers, and the name of their unit if they are timedeltas."""
    if horizons.dtype.kind != "m":
        return horizons.astype(float), ""
    seconds = horizons / np.timedelta64(1, "s")
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    name = next((name for name, size in units.items() if seconds.max() > 2 * size), "seconds")
    return seconds / units.get(name, 1), name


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

"""Which series a row belongs to, where a table holds many."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kertile._model import settings as common
from kertile._model.sampling import scattered
from kertile._model.time import settings
from kertile._types import Array, Flags, Rows


def _combine(codes: Rows, values: Array | Rows) -> Rows:
    """Number the distinct pairs."""
    distinct, numbers = np.unique(values, return_inverse=True)
    return np.unique(codes * len(distinct) + numbers, return_inverse=True)[1]


def _distinct(X: Array) -> tuple[list[tuple[float, ...]], Rows]:
    """Return the distinct rows, and each row's place among them. A gap is a value like another."""
    X, codes = np.nan_to_num(X, nan=np.inf), np.zeros(len(X), np.intp)
    for values in X.T:
        codes = _combine(codes, values)
    return list(map(tuple, X[np.unique(codes, return_index=True)[1]].tolist())), codes


@dataclass(frozen=True)
class Key:
    """Rows that agree in these columns are one series. Without columns, all rows are."""

    columns: Rows
    values: Array  # A row for each series.

    @cached_property
    def _numbers(self) -> dict[tuple[float, ...], int]:
        return {tuple(row): number for number, row in enumerate(self.values.tolist())}

    def series(self, X: Array) -> Rows:
        """All new series get the number after the last."""
        rows, places = _distinct(X[:, self.columns])
        return np.array([self._numbers.get(row, len(self.values)) for row in rows])[places]

    def extended(self, X: Array) -> "Key":
        new = [row for row in _distinct(X[:, self.columns])[0] if row not in self._numbers]
        return Key(self.columns, np.array([*self._numbers, *new], float))


def _key(X: Array, columns: list[int]) -> Key:
    return Key(np.array(columns, np.intp), np.empty((0, len(columns)))).extended(X)


def _series_columns(X: Array, moments: Rows, candidates: list[int]) -> list[int]:
    """Return the few columns that tell apart the rows of one time, and whose values recur."""
    chosen: list[int] = []
    codes, knots = np.zeros(len(X), np.intp), moments.max() + 1
    while knots < len(X):
        trials = [(column, _combine(codes, X[:, column])) for column in candidates]
        counts = [(_combine(moments, trial).max() + 1, trial.max() + 1) for _, trial in trials]
        # A series that is present at few of the times is a chance meeting of values.
        least = max(settings.LEAST_PRESENCE * (moments.max() + 1), common.LEAST_ROWS)
        usable = [
            (-found, series, at)
            for at, (found, series) in enumerate(counts)
            if found >= least * series and found > settings.KEY_GAIN * knots
        ]
        if not usable:
            break
        knots, (column, codes) = -min(usable)[0], trials[min(usable)[2]]
        chosen.append(column)
    return chosen


def _steadiest_column(X: Array, y: Array, moments: Rows, candidates: list[int]) -> list[int]:
    """Return the one, if any, within whose values the target moves least from a row to the next."""
    order = np.argsort(moments + np.argsort(scattered(len(y))) / len(y))
    least, chosen = np.abs(np.diff(y[order])).mean(), []
    for column in candidates:
        codes = _combine(np.zeros_like(moments), X[:, column])
        if _combine(moments, codes).max() + 1 >= common.LEAST_ROWS * (codes.max() + 1):
            own = order[np.argsort(codes[order], kind="stable")]
            if (move := np.abs(np.diff(y[own]))[np.diff(codes[own]) == 0].mean()) < least:
                least, chosen = move, [column]
    return chosen


def find_keys(X: Array, y: Array, time: int, is_category: Flags) -> list[Key]:
    """The first is that of all rows. Whole numbers can name a series too, if categories do not."""
    moments = np.unique(X[:, time], return_inverse=True)[1]
    is_whole = np.all(X[:: len(X) // common.SUMMARY_ROWS + 1] % 1 == 0, axis=0)
    is_whole[time], categories = False, np.flatnonzero(is_category).tolist()
    for candidates in categories, np.flatnonzero(is_category | is_whole).tolist():
        key = _key(X, _series_columns(X, moments, candidates))
        knots = _combine(moments, key.series(X)).max() + 1
        if len(key.columns) and knots >= settings.PANEL_SHARE * len(X):
            break
    else:
        key = _key(X, _steadiest_column(X, y, moments, categories))
    return [_key(X, []), key] if len(key.columns) else [_key(X, [])]

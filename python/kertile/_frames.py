"""Reads a table as users hold it into one column of numbers for each of its columns."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from kertile._data import Array

Kind = Literal["number", "category", "time"]

_NAMES = {"number": "numbers", "category": "text or categories", "time": "dates or times"}
_SECONDS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNSEEN, _MISSING = 0, 1


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, Real) and value != value)


def _label(value: object) -> str:
    """Name a category, so that 1, 1.0 and "1" are the same one."""
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value)


def _objects(values: list[Any]) -> tuple[Kind | None, Any]:
    """Read a column of Python objects, whose kind only its values show."""
    known = [value for value in values if not _is_missing(value)]
    if not known:
        return None, np.full(len(values), np.nan)
    if all(hasattr(value, "toordinal") for value in known):
        return "time", np.array([np.nan if _is_missing(v) else _seconds(v) for v in values])
    if any(isinstance(value, str | bytes) for value in known):
        return "category", values
    return "number", np.array([np.nan if value is None else float(value) for value in values])


def _seconds(moment: Any) -> float:
    """Count from 1970. A time without a zone is taken as UTC, as in a typed column."""
    if getattr(moment, "tzinfo", None) is not None:
        return moment.timestamp()
    return np.datetime64(moment, "us").astype(np.int64) / 1e6


def _series(series: Any) -> tuple[Kind | None, Any]:
    """Return a column's kind, or None if it is empty, and its floats or its list of labels."""
    dtype, missing = series.dtype, series.is_null().to_numpy()
    if missing.all():
        return None, np.full(len(missing), np.nan)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return "number", series.cast(nw.Float64).to_numpy()
    if dtype in (nw.Datetime, nw.Duration):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        seconds = np.full(len(missing), np.nan)
        ticks = series.drop_nulls().to_numpy()
        seconds[~missing] = ticks.astype(np.int64) / _SECONDS[np.datetime_data(ticks.dtype)[0]]
        return "time" if dtype == nw.Datetime else "number", seconds
    values = [None if gap else value for value, gap in zip(series.to_list(), missing, strict=True)]
    return ("category", values) if dtype in (nw.Categorical, nw.Enum) else _objects(values)


def _columns(X: Any) -> list[tuple[str, Kind | None, Any]]:
    named: list[tuple[object, Any]]
    read: Callable[[Any], tuple[Kind | None, Any]]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        named, read = [(s.name, s) for s in frame.iter_columns()], _series
    else:
        table = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        if table.dtype.kind in "biuf":
            return [(str(i), "number", column) for i, column in enumerate(table.T)]
        if table.dtype.kind == "M":
            table = table.astype("datetime64[us]")
        elif not isinstance(X, np.ndarray):
            table = np.array(X, dtype=object)  # Or a list's numbers would turn into text.
        named, read = list(enumerate(table.T.tolist())), _objects
    columns = []
    for name, column in named:
        try:
            columns.append((repr(name), *read(column)))
        except TypeError as error:
            raise TypeError(f"Column {name!r} of X cannot be read: {error}") from error
    return columns


class TableReader:
    """Times become seconds, categories become codes, and a missing number is NaN."""

    def __init__(self) -> None:
        self.kinds: list[Kind] = []
        self.codes: dict[int, dict[str, int]] = {}

    def read(self, X: Any, *, reset: bool) -> Array:
        columns = _columns(X)
        if reset:
            self.kinds = [kind or "number" for _, kind, _ in columns]
        table = np.empty((len(columns[0][2]), len(columns)))
        for index, (name, kind, values) in enumerate(columns[: len(self.kinds)]):
            if self.kinds[index] == "category":
                table[:, index] = self._code(index, values, reset)
            elif kind in (None, self.kinds[index]):
                table[:, index] = values
            else:
                raise ValueError(
                    f"Column {name} of X holds {_NAMES[kind or 'number']}, but held "
                    f"{_NAMES[self.kinds[index]]} in training."
                )
        if (infinite := np.isinf(table)).any():
            raise ValueError(
                f"Input X contains infinity, in column {columns[infinite.any(0).argmax()][0]}."
            )
        return table

    def _code(self, index: int, values: Any, reset: bool) -> list[int]:
        labels = [None if _is_missing(value) else _label(value) for value in values]
        if reset:
            names = sorted({label for label in labels if label is not None})
            self.codes[index] = {name: code for code, name in enumerate(names, _MISSING + 1)}
        codes = self.codes[index]
        return [_MISSING if label is None else codes.get(label, _UNSEEN) for label in labels]

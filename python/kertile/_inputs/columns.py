"""Reads a table as users hold it into one column of numbers for each of its columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from kertile._types import Array, Table

Kind = Literal["number", "category", "time"]
Values = tuple[Kind, Any]  # Floats, or for a category a list of values.

_NAMES = {"number": "numbers", "category": "text or categories", "time": "dates or times"}
_TICKS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNSEEN, MISSING = 0, 1  # The codes of a category that are not names.


def _is_missing(value: Any) -> bool:
    """None, NaN and NaT, and pandas's NA, whose comparisons give NA again."""
    same = value == value
    return value is None or not (same is True or same is np.True_)


def _label(value: object) -> str | None:
    """Name a category, so that 1, 1.0 and "1" are the same one."""
    if _is_missing(value):
        return None
    if isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    return str(value)


def _seconds(moment: Any) -> float:
    """Count from 1970. A time without a zone is taken as UTC, as in a typed column."""
    if getattr(moment, "tzinfo", None) is not None:
        return moment.timestamp()
    return np.datetime64(moment, "us").astype(np.int64) / 1e6


def _objects(values: list[Any]) -> Values:
    """Read a column of Python objects, whose kind only its values show."""
    types = set(map(type, values))
    if any(issubclass(found, str | bytes) for found in types):
        return "category", values
    is_time = any(hasattr(value, "toordinal") and not _is_missing(value) for value in values)
    convert = _seconds if is_time else float
    numbers = np.array([np.nan if _is_missing(value) else convert(value) for value in values])
    return "time" if is_time else "number", numbers


def _series(series: Any) -> Values:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return "category", series.to_list()
    if dtype not in (nw.Datetime, nw.Duration):
        return _objects(series.to_list())
    if getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    seconds, ticks = np.full(len(series), np.nan), series.drop_nulls().to_numpy()
    seconds[~series.is_null().to_numpy()] = ticks.astype(np.int64) / _TICKS[dtype.time_unit]
    return "time" if dtype == nw.Datetime else "number", seconds


def _checked(X: Any, dtype: type | None) -> Any:
    return check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")


def _named(name: object, read: Callable[[Any], Values], values: Any) -> Values:
    try:
        return read(values)
    except (TypeError, ValueError) as error:
        raise TypeError(f"Column {name!r} of X cannot be read: {error}") from error


def _frame_columns(frame: Any) -> dict[object, Values]:
    schema = frame.schema
    plain = {
        index: name
        for index, (name, dtype) in enumerate(schema.items())
        if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
    }
    numbers = {}
    if plain:  # All at once, since each call on a column costs as much as predicting a row.
        part = frame if len(plain) == len(schema) else frame[:, list(plain)]
        numbers = dict(zip(plain.values(), _checked(part.to_native(), float).T, strict=True))
    return {
        name: ("number", numbers[name])
        if name in numbers
        else _named(name, _series, frame.get_column(name))
        for name in schema
    }


def _columns(X: Any) -> dict[object, Values]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        return _frame_columns(frame)
    table = _checked(X, None)
    if table.dtype.kind in "biuf":
        return {index: ("number", column) for index, column in enumerate(table.T)}
    if table.dtype.kind == "M":
        table = table.astype("datetime64[us]")
    elif not isinstance(X, np.ndarray):
        table = np.array(X, dtype=object)  # Or a list's numbers would turn into text.
    return {index: _named(index, _objects, values) for index, values in enumerate(table.T.tolist())}


@dataclass(frozen=True)
class Column:
    """How a column of X is read, which the fit decides."""

    kind: Kind
    categories: list[str]

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {name: code for code, name in enumerate([None, *self.categories], MISSING)}

    def code(self, values: list[Any]) -> list[int]:
        codes = {value: self._codes.get(_label(value), UNSEEN) for value in set(values)}
        return [codes[value] for value in values]

    def extended(self, values: Any) -> "Column":
        """Append the unseen categories among `values`. The old ones keep their codes."""
        new = [name for name in _describe(self.kind, values).categories if name not in self._codes]
        return replace(self, categories=self.categories + new) if new else self


def _describe(kind: Kind, values: Any) -> Column:
    labels = map(_label, set(values)) if kind == "category" else ()
    return Column(kind, sorted({label for label in labels if label is not None}))


def read_table(
    X: Table, schema: list[Column] | None, *, extend: bool = False
) -> tuple[Array, list[Column]]:
    """Times become seconds, categories become codes, and a missing number is NaN.

    Without a schema, X decides it. With `extend`, the schema that is returned has gained X's
    unseen categories. The caller checks the number of columns.
    """
    names, columns = zip(*_columns(X).items(), strict=True)
    schema = schema or [_describe(*column) for column in columns]
    if extend:
        schema = [old.extended(values) for old, (_, values) in zip(schema, columns, strict=False)]
    table = np.zeros((len(columns[0][1]), len(columns)))
    for index, (fitted, (kind, values)) in enumerate(zip(schema, columns, strict=False)):
        if fitted.kind == "category":
            table[:, index] = fitted.code(list(values))
        elif kind == fitted.kind:
            table[:, index] = values
        elif all(map(_is_missing, values)):
            table[:, index] = np.nan
        else:
            raise ValueError(
                f"Column {names[index]!r} of X holds {_NAMES[kind]}, but held "
                f"{_NAMES[fitted.kind]} in training."
            )
    if (infinite := np.isinf(table).any(axis=0)).any():
        raise ValueError(f"Input X contains infinity, in column {names[infinite.argmax()]!r}.")
    return table, schema

"""Decides at the fit what each column holds, and reads every later table in the same way."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kertile._inputs.categories import MISSING, UNSEEN, Codes, labels, quote
from kertile._inputs.clocks import UTC_CLOCK, Clock, Times, fit_clock, read_times
from kertile._inputs.holders import Cells, Labels, take_columns
from kertile._inputs.ids import FEW_VALUES
from kertile._inputs.values import (
    Value,
    is_code,
    is_local_date,
    is_local_number,
    is_missing,
    is_placeholder,
    read_value,
)
from kertile._parameters import warn
from kertile._types import Array, Rows

__all__ = ["MISSING", "UNSEEN", "Column", "Kind", "as_categories", "read_table"]

Kind = Literal["number", "category", "time"]

_NAMES = {"number": "numbers", "category": "text or categories", "time": "dates or times"}
_MOST = 0.9  # A column is what this share of its different values is.


@dataclass(frozen=True)
class _Parsed:
    """A column of objects, with each different one read once."""

    cells: list[Any]
    values: list[Value]
    rows: Rows  # The place of each row's cell among them.


def _parse(cells: Cells) -> Array | Times | _Parsed:
    if not isinstance(cells, list):
        return cells
    if set(map(type, cells)) <= {float, int, bool, type(None)}:
        return np.array(cells, dtype=float)
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    rows = np.array([places[cell] for cell in cells], np.intp)
    return _Parsed(list(places), [read_value(cell) for cell in places], rows)


def _kind(value: Value) -> Kind:
    if isinstance(value, str):
        return "category"
    return "time" if isinstance(value, datetime) else "number"


def _times(parsed: _Parsed) -> Times:
    return read_times([v if isinstance(v, datetime) else None for v in parsed.values], parsed.rows)


@dataclass(frozen=True)
class Column:
    """How a column of X is read, which the fit decides. The defaults are those of format 1."""

    kind: Kind
    categories: list[str]
    clock: Clock = UTC_CLOCK
    gaps: list[str] = field(default_factory=list)  # The fit's own words for a missing value.
    was_empty: bool = False  # Then nothing is known of its kind, and no value is wrong.
    was_digits: bool = False  # It held text of digits alone, which may yet be ids.

    @cached_property
    def _codes(self) -> Codes:
        return Codes(self.categories)

    def extended(self, cells: Cells, name: object) -> "Column":
        """Append the unseen categories among `cells`. The old ones keep their codes."""
        if self.kind != "category" or not isinstance(cells, list):
            return self
        codes = self._codes
        new = [c for c in dict.fromkeys(cells) if codes.find(c) == UNSEEN and not codes.twin(c)]
        codes.check_unseen(new, name)
        return replace(self, categories=self.categories + labels(new)) if new else self

    def read(self, cells: Cells, name: object) -> Array | list[int]:
        if self.kind == "number" and isinstance(cells, np.ndarray):
            return cells
        if self.kind == "category" and isinstance(cells, list):
            return self._codes.read(cells, name)
        return self._measure(_parse(cells), name)

    def _measure(self, found: Array | Times | _Parsed, name: object) -> Array:
        if isinstance(found, _Parsed):
            self._check_strays([value for value in found.values if value is not None], name)
            if self.kind == "number":
                kept = [value if _kind(value) == "number" else None for value in found.values]
                return np.array(kept, dtype=float)[found.rows]
            found = _times(found)
        kind, numbers = ("time", found.wall) if isinstance(found, Times) else ("number", found)
        if kind == self.kind:
            return self.clock.read(found, name) if isinstance(found, Times) else found
        if not (self.was_empty or np.isnan(numbers).all()):
            raise ValueError(self._clash(kind, name) + ".")
        return np.full(len(numbers), np.nan)

    def _clash(self, kind: str, name: object) -> str:
        held = _NAMES[self.kind]
        return f"Column {name!r} of X holds {_NAMES[kind]}, but held {held} in training"

    def _check_strays(self, values: list[Value], name: object) -> None:
        strays = [value for value in values if _kind(value) != self.kind]
        if not strays or self.was_empty:
            return
        gaps = {*self.gaps, *(v for v in strays if isinstance(v, str) and is_placeholder(v))}
        if wrong := [value for value in strays if value not in gaps]:
            raise ValueError(f"{self._clash(_kind(wrong[0]), name)}: it has {quote(wrong)}.")
        warn(
            f"Column {name!r} of X holds {_NAMES[self.kind]}, and also {quote(strays)}, which is "
            "read as missing. If these are all labels, make the column's type categorical."
        )


def _decide_kind(parsed: _Parsed, name: object) -> Kind:
    """Text is what it spells. Refuse what is plainly numbers or dates, and yet cannot be read."""
    values = [value for value in parsed.values if value is not None]
    kinds = [_kind(value) for value in values]
    kind: Kind = "time" if kinds.count("time") > kinds.count("number") else "number"
    strays = [str(value) for value, own in zip(values, kinds, strict=True) if own != kind]
    readable, most = len(values) - len(strays), _MOST * len(values)
    if any(map(is_code, parsed.cells)) and kind == "number":
        return "category"
    if not strays or (readable and len(strays) == 1 and is_placeholder(strays[0])):
        return kind
    with_digits = [text for text in strays if any(map(str.isdigit, text))]
    dates = [text for text in with_digits if is_local_date(text)]
    if dates and readable + len(dates) >= min(most, len(values) - 1):  # One word may be a gap.
        raise ValueError(
            f"Column {name!r} of X holds dates such as {quote(dates)}, whose spelling is ambiguous "
            "or differs between countries. Parse them with their format, or write them as "
            "2020-04-03. If they are labels, make the column's type categorical."
        )
    is_few = len(values) <= min(FEW_VALUES, len(parsed.rows) / 2)
    if is_few or readable + sum(map(is_local_number, with_digits)) < most:
        return "category"
    if with_digits:
        raise ValueError(
            f"Column {name!r} of X looks like {_NAMES[kind]}, but {quote(with_digits)} cannot be "
            "read as such. Write numbers as 1234.5 and dates as 2020-04-03, or, if these are "
            "labels, make the column's type categorical."
        )
    return kind


def _fit_column(cells: Cells, name: object) -> tuple[Column, Array | list[int]]:
    """Return how to read the column, and its numbers."""
    if isinstance(cells, Labels):
        column = Column("category", labels(set(cells)))
        return column, column.read(cells, name)
    found = _parse(cells)
    if isinstance(found, _Parsed):
        kind = _decide_kind(found, name)
        if kind == "category" and isinstance(cells, list):
            return _fit_column(Labels(cells), name)
        gaps = sorted({value for value in found.values if isinstance(value, str)})
        clock = fit_clock(_times(found)) if kind == "time" else UTC_CLOCK
        digits = all(c.isdigit() if isinstance(c, str) else is_missing(c) for c in found.cells)
        column = Column(kind, [], clock, gaps, was_digits=digits)
    elif isinstance(found, Times):
        column = Column("time", [], fit_clock(found))
    else:
        column = Column("number", [])
    numbers = column._measure(found, name)
    is_empty = np.isnan(numbers[0]) and np.isnan(numbers).all()
    return replace(column, was_empty=True) if is_empty else column, numbers


def as_categories(values: Array) -> tuple[Column, Array | list[int]]:
    """Return a column whose categories are these numbers, and their codes."""
    return _fit_column(Labels(values.tolist()), None)


def read_table(
    X: Any, schema: list[Column] | None, *, extend: bool = False
) -> tuple[Array, list[Column]]:
    """Times become seconds on their clock, categories become codes, and a missing number is NaN.

    X is unpacked. Without a schema, X decides it. With `extend`, the schema that is returned has
    gained X's unseen categories. The caller checks the number of columns.
    """
    exact = {index for index, column in enumerate(schema or ()) if column.kind == "category"}
    columns = take_columns(X, exact)
    table = np.zeros((len(next(iter(columns.values()))), len(columns)))
    if schema is not None and len(schema) != len(columns):
        return table, schema
    fitted = []
    for index, (name, cells) in enumerate(columns.items()):
        if schema is None:
            column, table[:, index] = _fit_column(cells, name)
        else:
            column = schema[index].extended(cells, name) if extend else schema[index]
            table[:, index] = column.read(cells, name)
        fitted.append(column)
    if (infinite := np.isinf(table).any(axis=0)).any():
        name = list(columns)[infinite.argmax()]
        raise ValueError(f"Input X contains infinity, in column {name!r}.")
    return table, fitted

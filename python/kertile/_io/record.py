"""Fitted state as a record: dicts, lists, strings, numbers and arrays, with no class named in it.

The way back follows the annotations of the fields, so a record cannot choose what is built. A
field with a default may be absent, as it is from a model that was saved before there was one.
"""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from kertile._types import Array, Flags, Names, Rows, Singles

# Raise it when a released record changes, and add a migration beside format_1.py.
FORMAT = 2

_DTYPES: dict[object, type] = {
    Array: np.float64,
    Singles: np.float32,
    Rows: np.intp,
    Flags: np.bool_,
}

annotations = cache(get_type_hints)


class RecordError(ValueError):
    """A record does not have the form that it should."""


def check_format(number: int) -> None:
    if number > FORMAT:
        raise ValueError(
            f"This model was saved in format {number}, and this version of kertile reads formats "
            f"up to {FORMAT}. Upgrade kertile to load it."
        )


def to_record(value: Any) -> Any:
    """Arrays are not copied. An estimator within stays as it is, and saves itself."""
    if is_dataclass(value):
        return {field.name: to_record(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "_asdict"):
        return to_record(value._asdict())
    if isinstance(value, dict):
        return {name: to_record(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [to_record(part) for part in value]
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype == object):
        return value.tolist()
    return value


def from_record(kind: Any, record: Any, path: str) -> Any:
    """Build a value of this type. `path` says where it lies, for the error."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        kind = next((part for part in parts if _has_form(part, record)), parts[0])
        return from_record(kind, record, path)
    if not _has_form(kind, record):
        raise RecordError(f"{path} is missing, or is not what it should be")
    if kind in _DTYPES:
        return record.astype(_DTYPES[kind], copy=False)
    if kind == Names:
        return np.array(from_record(list[str], record, path), dtype=object)
    if kind is float:
        return np.float64(record)
    if origin is dict:
        return {
            name: from_record(parts[1], part, f"{path}.{name}") for name, part in record.items()
        }
    if origin in (list, tuple):
        kinds = parts if origin is tuple else parts * len(record)
        return origin(from_record(*pair, path) for pair in zip(kinds, record, strict=True))
    if _has_fields(kind):
        types = annotations(kind)
        found = {key: from_record(types[key], record[key], f"{path}.{key}") for key in record}
        return kind(**found)
    return record


def _has_fields(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


@cache
def _needed(kind: Any) -> set[str]:
    if not is_dataclass(kind):
        return set(kind._fields) - kind._field_defaults.keys()
    return {part.name for part in fields(kind) if part.default is part.default_factory is MISSING}


def _has_form(kind: Any, record: Any) -> bool:
    """Look at the outside of the record alone, which is enough to tell alternatives apart."""
    origin = get_origin(kind)
    if kind in _DTYPES:
        return isinstance(record, np.ndarray) and np.can_cast(record.dtype, _DTYPES[kind], "equiv")
    if kind == Names or origin is list:
        return isinstance(record, list)
    if origin is tuple:
        return isinstance(record, list) and len(record) == len(get_args(kind))
    if origin is Literal:
        return isinstance(record, str) and record in get_args(kind)
    if kind in (NoneType, bool, int, float, str):
        return type(record) is kind
    if _has_fields(kind):
        return isinstance(record, dict) and _needed(kind) <= set(record) <= set(annotations(kind))
    return isinstance(record, origin or kind)

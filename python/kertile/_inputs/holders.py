"""Takes the columns out of whatever holds them: frames, arrays, sparse matrices, lists, dicts."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from kertile._inputs.categories import quote
from kertile._inputs.clocks import Times, is_zone_name, naive_times, zoned_times
from kertile._inputs.data import check_unmasked
from kertile._types import Array, Names

MOST_SPARSE_CELLS = 125_000_000  # A gigabyte, once they are dense.


class Labels(list[Any]):
    """The cells of a column whose type says that it is categorical."""


Cells = Array | Times | list[Any]


@dataclass(frozen=True)
class Named:
    """A table whose columns are found by their names."""

    by_name: dict[Any, Any]

    def pick(self, names: Names | None) -> "Named":
        """Keep the columns that the fit had, in its order."""
        if names is None:
            raise ValueError("X names its columns, but training had no names to match them with.")
        if absent := [name for name in names if name not in self.by_name]:
            raise ValueError(
                f"X lacks {quote(absent)}, which training had; it has {quote(self.by_name)}. "
                "Give None for a value that is not known."
            )
        return Named({name: self.by_name[name] for name in names})


def _is_column(values: object) -> bool:
    is_single = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
    return hasattr(values, "__len__") and not is_single


def _named(X: Any) -> dict[Any, Any] | None:
    if isinstance(X, np.ndarray) and X.dtype.names:
        return {name: X[name].ravel() for name in X.dtype.names}
    if isinstance(X, Mapping):
        if any(map(_is_column, X.values())):
            return dict(X)
        X = [X]
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return None
    names = dict.fromkeys(name for row in X for name in row)
    return {name: [row.get(name) for row in X] for name in names}


def unpack(X: Any) -> Any:
    """Return dicts and records as `Named`, a sparse matrix as an array, and all else as it is."""
    check_unmasked("X", X)
    if issparse(X):
        if (cells := math.prod(X.shape)) > MOST_SPARSE_CELLS:
            raise ValueError(
                f"X is sparse, but is used as a dense table, of {cells:,} cells; the limit is "
                f"{MOST_SPARSE_CELLS:,}. Reduce its columns first, for instance by TruncatedSVD."
            )
        return X.toarray()
    if (columns := _named(X)) is None:
        if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it first: X.collect(), or X.compute().")
        return X
    sizes = {name: len(part) if _is_column(part) else 0 for name, part in columns.items()}
    if len(set(sizes.values())) != 1 or not all(sizes.values()):
        raise ValueError(f"X must have columns of one length, above 0; their lengths are {sizes}.")
    return Named(columns)


def _objects(cells: list[Any], name: object) -> list[Any]:
    """Lists and dicts are no values. A stray one is like a stray word, and stands as its text."""
    if all(issubclass(kind, Hashable) for kind in set(map(type, cells))):
        return cells
    nested = [cell for cell in cells if not isinstance(cell, Hashable)]
    if len(nested) > 1 or len(cells) == 1:
        raise TypeError(
            f"Column {name!r} of X cannot be read: its cells hold {type(nested[0]).__name__} "
            "objects. Give each of their items a column."
        )
    return [str(cell) if cell is nested[0] else cell for cell in cells]


def _from_array(values: Any, name: object, exact: bool) -> Cells:
    kind = values.dtype.kind
    if values.ndim != 1:
        return _objects(list(values), name)
    if exact or kind not in "biufmM":
        return _objects(list(values) if kind in "mM" else values.tolist(), name)
    if kind == "M":
        return naive_times(values)
    return values / np.timedelta64(1, "s") if kind == "m" else values


def _from_series(series: Any, name: object, exact: bool) -> Cells:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return Labels(series.to_list())
    zone = getattr(dtype, "time_zone", None)
    if exact or dtype not in (nw.Datetime, nw.Duration) or (zone and not is_zone_name(zone)):
        return _objects(series.to_list(), name)
    if (gaps := series.is_null().to_numpy()).all():
        return np.full(len(series), np.nan)
    if zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    known = series.drop_nulls().to_numpy()  # Some libraries turn a column with gaps into objects.
    values = np.full(len(series), "NaT", known.dtype)
    values[~gaps] = known
    return zoned_times(values, zone) if zone else _from_array(values, name, exact)


def _from_column(values: Any, name: object, exact: bool) -> Cells:
    if isinstance(values, np.ndarray):
        return _from_array(values, name, exact)
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _from_series(series, name, exact)
    return _objects(list(values), name)


def _checked(X: Any, dtype: type | None) -> Any:
    return check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")


def _is_plain(dtype: Any) -> bool:
    is_number = dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
    return is_number and dtype not in (nw.Int128, nw.UInt128)  # NumPy has no such integers.


def _from_frame(frame: Any, exact: Collection[int]) -> dict[object, Cells]:
    schema = frame.schema
    plain = {
        index: name
        for index, (name, dtype) in enumerate(schema.items())
        if _is_plain(dtype) and index not in exact
    }
    numbers = {}
    if plain:  # All at once, since each call on a column costs as much as predicting a row.
        part = frame if len(plain) == len(schema) else frame[:, list(plain)]
        numbers = dict(zip(plain.values(), _checked(part.to_native(), float).T, strict=True))
    return {
        name: numbers[name]
        if name in numbers
        else _from_series(frame.get_column(name), name, index in exact)
        for index, name in enumerate(schema)
    }


def take_columns(X: Any, exact: Collection[int] = ()) -> dict[object, Cells]:
    """Return the cells of an unpacked table. Columns at the places `exact` keep their objects."""
    if isinstance(X, Named):
        return {
            name: _from_column(values, name, index in exact)
            for index, (name, values) in enumerate(X.by_name.items())
        }
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        return _from_frame(frame, exact)
    table = _checked(X, None)
    if table.dtype.kind in "biuf" and not exact:
        return dict(enumerate(table.T))
    if isinstance(X, list | tuple) and (exact or table.dtype.kind in "SU"):
        table = np.array(X, dtype=object)  # Or its numbers would turn into text, or into floats.
    return {index: _from_array(part, index, index in exact) for index, part in enumerate(table.T)}

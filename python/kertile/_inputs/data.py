"""The training rows, checked and with the rows of weight zero left out."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from kertile._types import Array, Flags, Rows

MOST_ROWS = 100_000_000
MOST_FEATURES = 100_000
LARGEST_TARGET = 1e250  # Predictions and coefficients may be far larger, and must not overflow.


@dataclass(frozen=True)
class TrainingData:
    """Weights are positive with mean 1, and groups are numbered from 0."""

    X: Array
    y: Array
    weights: Array
    groups: Rows | None
    censored: Flags | None = None  # Where the real target is y or more. None if it is nowhere.

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Rows) -> "TrainingData":
        weights = self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        censored = None if self.censored is None else self.censored[rows]
        if censored is not None and not censored.any():
            censored = None
        return TrainingData(self.X[rows], self.y[rows], weights / weights.mean(), groups, censored)


def check_size(X: Any) -> None:
    """Refuse a table past the limits, before anything copies it."""
    shape = getattr(X, "shape", ())
    for size, most, what in zip(
        shape, (MOST_ROWS, MOST_FEATURES), ("rows", "features"), strict=False
    ):
        if isinstance(size, int) and size > most:  # A lazy frame does not know its rows.
            raise ValueError(f"X has {size:,} {what}; the limit is {most:,}.")


def check_unmasked(name: str, values: Any) -> None:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in or drop those rows.")


def check_column(name: str, values: Any, rows: int) -> Array:
    """Return one finite number for each row of X."""
    check_unmasked(name, values)
    try:
        column = check_array(
            values, dtype=None, ensure_2d=False, ensure_all_finite=False, input_name=name
        )
        if column.dtype.kind in "mM":
            raise ValueError(f"its type is {column.dtype}, which has no one unit")
        column = column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold one number for each row: {error}") from error
    if name == "y":
        column = column_or_1d(column, warn=True)
    if column.shape != (rows,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows} rows, and {name} has shape "
            f"{column.shape}."
        )
    if not np.isfinite(column).all():
        row = np.flatnonzero(~np.isfinite(column))[0]
        what = "NaN" if np.isnan(column[row]) else "infinity"
        raise ValueError(f"Input {name} contains {what}, first in row {row}.")
    return column


def check_censored(censored: Any, rows: int, targets: int) -> Flags:
    """Return a row of flags for each target. One plain True or False stands for all."""
    check_unmasked("censored", censored)
    allowed = "censored must hold only True and False, or 1 and 0"
    try:
        given = np.asarray(censored)
    except ValueError as error:
        raise ValueError(f"{allowed}: {error}") from error
    shapes = [(rows, targets)] if targets > 1 else [(rows,), (rows, 1)]
    if given.ndim and given.shape not in shapes:
        raise ValueError(
            f"censored must have a flag for each value of y, in shape {shapes[0]}; got shape "
            f"{given.shape}."
        )
    cells = np.broadcast_to(given.reshape(rows, -1) if given.ndim else given, (rows, targets))
    if cells.dtype.kind in "biuf":
        is_flag = (cells == 0) | (cells == 1)
    else:
        is_flag = np.vectorize(_is_flag, [bool])(cells.astype(object))
    if not is_flag.all():
        row, column = np.argwhere(~is_flag)[0]
        raise ValueError(f"{allowed}; got {cells[row].tolist()[column]!r} in row {row}.")
    return cells.astype(bool).T


def _is_flag(cell: object) -> bool:
    return isinstance(cell, Real | np.bool_) and cell in (0, 1)


def _check_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_column("sample_weight", sample_weight, rows)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min()}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for all rows; at least one must be positive.")
    weights /= weights.max()
    weights[weights < 1e-100] = 0  # No sum can feel them, and their reciprocals overflow.
    return weights


def _number_groups(groups: Any, rows: int) -> Rows | None:
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape not in {(rows,), (rows, 1)}:
        raise ValueError(f"groups must have one label for each of {rows} rows; got {labels.shape}.")
    try:
        names, numbers = np.unique(labels.ravel(), return_inverse=True)
        complete = all(name is not None and name == name for name in names)
    except TypeError:
        complete = False
    if not complete:
        raise ValueError("groups must be labels of one type, with none missing.")
    return numbers


def check_rows(X: Array, y: Any, sample_weight: Any, groups: Any) -> TrainingData:
    """Check everything against the rows of X. Zero weights are still in the result."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    rows = len(X)
    targets = check_column("y", y, rows)
    if (size := np.abs(targets).max()) > LARGEST_TARGET:
        raise ValueError(f"y has a value of size {size:g}; the limit is {LARGEST_TARGET:g}.")
    return TrainingData(
        X,
        targets,
        _check_weights(sample_weight, rows),
        _number_groups(groups, rows),
    )

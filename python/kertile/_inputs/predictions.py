"""Checks what a metric is given. Targets get shape (t, n) and predictions (t, n, k), for any t."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from kertile._inputs.data import check_rows, check_unmasked
from kertile._parameters import check_levels
from kertile._types import Array


def _finite(name: str, values: ArrayLike) -> Array:
    check_unmasked(name, values)
    return check_array(values, dtype=np.float64, ensure_2d=False, allow_nd=True, input_name=name)


def check_targets(y_true: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Array, Array]:
    y = _finite("y_true", y_true)
    if y.ndim > 2 or not y.size:
        raise ValueError(f"y_true must have shape (n,), or (n, t) for t targets; got {y.shape}.")
    y = y.reshape(len(y), -1)
    return y.T, check_rows(y, y[:, 0], sample_weight, groups=None).weights


def check_aligned(name: str, values: ArrayLike, y: Array, columns: int, what: str) -> Array:
    """Axes of length 1 may be left out."""
    given, (targets, rows) = _finite(name, values), y.shape
    wanted = [size for size in (targets, columns) if size != 1]
    if len(given) != rows or [size for size in given.shape[1:] if size != 1] != wanted:
        raise ValueError(
            f"{name} must have shape {(rows, *wanted)}, with a row for each of y_true's and a "
            f"column for each of the {columns} {what}; got shape {given.shape}."
        )
    return given.reshape(rows, targets, columns).swapaxes(0, 1)


def check_predictions(
    y_true: ArrayLike, y_pred: ArrayLike, levels: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array, Array]:
    """Return the targets, the predictions, the levels and the weights."""
    y, weight = check_targets(y_true, sample_weight)
    taus = check_levels("levels", levels)
    return y, check_aligned("y_pred", y_pred, y, len(taus), "levels"), taus, weight


def check_ends(
    y_true: ArrayLike, intervals: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Return the targets, the intervals and the weights."""
    y, weight = check_targets(y_true, sample_weight)
    return y, check_aligned("intervals", intervals, y, 2, "ends"), weight

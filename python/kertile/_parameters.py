"""Checks of parameters. Each error gives the name, the value and what is allowed."""

import sys
import traceback
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

MOST_LEVELS = 10_000
LEAST_TAIL = 1e-12


def refuse(name: str, value: object, allowed: str) -> ValueError:
    """Return the error for a parameter whose value is not among those allowed."""
    return ValueError(f"{name} must be {allowed}; got {value!r}.")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called kertile, however deep the call has gone."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = [frame.f_globals.get("__name__", "").startswith("kertile.") for frame in frames]
    warnings.warn(message, category, stacklevel=[*inside, False].index(False) + 1)


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, Integral | np.bool_):
        raise refuse(name, value, "True or False")


def check_number(name: str, value: Any, *, positive: bool = False) -> None:
    if not is_real(value) or not 0 <= value < np.inf or (positive and value == 0):
        raise refuse(name, value, f"a finite number {'above' if positive else 'of at least'} 0")


def check_probability(name: str, value: Any) -> float:
    if not is_real(value) or not 0 < value < 1:
        raise refuse(name, value, "a probability in (0, 1), not a percentage")
    return float(value)


def _numbers(name: str, value: Any, allowed: str) -> NDArray[np.float64]:
    """Return a number, or a flat sequence of them that is not empty, as a new 1-D array."""
    items = np.atleast_1d(np.asarray(value, dtype=object))
    if items.ndim != 1 or not items.size or not all(map(is_real, items)):
        raise refuse(name, value, allowed)
    return items.astype(np.float64)


def check_levels(name: str, value: Any) -> NDArray[np.float64]:
    """Return one level or a sequence of them as a 1-D array, in the caller's order."""
    allowed = "a number in (0, 1), such as 0.95, or a non-empty sequence of such numbers"
    levels = _numbers(name, value, allowed)
    if not np.all((levels > 0) & (levels < 1)):
        raise refuse(name, value, allowed)
    if levels.min() < LEAST_TAIL or levels.max() > 1 - LEAST_TAIL:
        raise refuse(name, value, f"in (0, 1), and at least {LEAST_TAIL:g} from either end")
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"{name} has {len(levels):,} levels; the limit is {MOST_LEVELS:,}.")
    return levels


def check_grid(name: str, value: Any) -> NDArray[np.float64]:
    """Return the values of `lam` or `width` as a 1-D array, which is empty for "auto"."""
    if isinstance(value, str) and value == "auto":
        return np.empty(0)
    allowed = '"auto", a positive number from 1e-100 to 1e100, or a non-empty sequence of them'
    values = _numbers(name, value, allowed)
    if not np.all((values >= 1e-100) & (values <= 1e100)):
        raise refuse(name, value, allowed)
    return values


def check_clip(clip: Any) -> tuple[float, float]:
    """Return the bounds that the user has set, which are infinite for "auto" and None."""
    if clip is None or (isinstance(clip, str) and clip == "auto"):
        return -np.inf, np.inf
    if is_real(clip) and clip > 0:
        return -float(clip), float(clip)
    if isinstance(clip, tuple | list | np.ndarray) and np.shape(np.array(clip, object)) == (2,):
        low = -np.inf if clip[0] is None else clip[0]
        high = np.inf if clip[1] is None else clip[1]
        if is_real(low) and is_real(high) and low <= high and low < np.inf and high > -np.inf:
            return float(low), float(high)
    raise refuse("clip", clip, '"auto", None, a positive number, or (low, high) with low <= high')

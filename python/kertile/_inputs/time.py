"""Which column says when a row happened."""

from collections.abc import Sequence

import numpy as np

from kertile._inputs.columns import Kind
from kertile._parameters import is_integer, refuse
from kertile._types import Array

LEAST_TIMES = 5  # Fewer distinct times show no trend and allow no forecast to be checked.
KNOWN_SHARE = 0.5  # Of the rows must have a time. A date that most lack is not when they happened.


def _fault(values: Array, kind: Kind) -> str | None:
    """Say why a column cannot be the time."""
    known = values[~np.isnan(values)]
    if kind == "category":
        return "it holds text or categories, not dates or numbers"
    if len(known) < KNOWN_SHARE * len(values):
        return f"it is missing in {len(values) - len(known)} of {len(values)} rows"
    if (count := len(np.unique(known))) < LEAST_TIMES:
        return f"it needs at least {LEAST_TIMES} distinct values, and has {count}"
    return None


def choose_time(
    time: object, names: Sequence[object] | None, kinds: Sequence[Kind], X: Array
) -> int | None:
    """Return the position of the column that the parameter `time` means.

    Of several date columns, "auto" takes the latest: a row cannot hold a birth or an order that
    comes after it.
    """
    if time is None:
        return None
    known = [] if names is None else list(names)
    if isinstance(time, str) and time == "auto":
        dates = [at for at, kind in enumerate(kinds) if kind == "time"]
        usable = [at for at in dates if not _fault(X[:, at], "time")]
        return max(usable, key=lambda at: np.nanmedian(X[:, at]), default=None)
    if is_integer(time) and -len(kinds) <= time < len(kinds):
        position = int(time) % len(kinds)
    elif isinstance(time, str) and time in known:
        position = known.index(time)
    else:
        allowed = (
            f"one of the columns {known}, or "
            if 0 < len(known) <= 20
            else "a column's name, or " * bool(known)
        )
        raise refuse("time", time, f'"auto", None, {allowed}a position below {len(kinds)}')
    if fault := _fault(X[:, position], kinds[position]):
        raise ValueError(f"time={time!r} cannot be used: {fault}.")
    return position

"""Which way the parameter `monotonic_cst` says that predictions go with each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kertile._inputs.categories import quote
from kertile._inputs.columns import Kind
from kertile._parameters import is_integer, is_real, refuse
from kertile._types import Array

_NAME = "monotonic_cst"


def read_constraints(given: Any, names: Sequence[object] | None, kinds: Sequence[Kind]) -> Array:
    """Return 1, -1 or 0 for each column."""
    signs = np.zeros(len(kinds))
    if given is None:
        return signs
    labels = list(range(len(kinds)) if names is None else names)
    # A pandas Series that is indexed by name is a dict, whatever its order.
    if hasattr(given, "keys") and not all(map(is_integer, given.keys())):
        given = dict(given)
    if isinstance(given, Mapping):
        pairs = [(_position(key, names, len(kinds)), sign) for key, sign in given.items()]
    else:
        values = np.asarray(given, dtype=object)
        if values.ndim != 1:
            raise refuse(
                _NAME, given, "None, 1, -1 or 0 for each column, or a dict of those by name"
            )
        if len(values) != len(kinds):
            raise ValueError(f"{_NAME} has {len(values)} entries, but X has {len(kinds)} columns.")
        pairs = list(enumerate(values))
    for at, sign in pairs:
        if not is_real(sign) or sign not in (-1, 0, 1):
            raise refuse(f"{_NAME} for column {labels[at]!r}", sign, "1, -1 or 0")
        if sign and kinds[at] == "category":
            raise ValueError(
                f"{_NAME} constrains column {labels[at]!r}, which holds text or categories. If its "
                "values have an order, give them as numbers."
            )
        signs[at] = sign
    return signs


def _position(key: object, names: Sequence[object] | None, count: int) -> int:
    if is_integer(key) and 0 <= key < count:
        return int(key)
    if names is not None and key in list(names):
        return list(names).index(key)
    known = f"has {count} columns without names" if names is None else f"has {quote(names)}"
    raise ValueError(f"{_NAME} names the column {key!r}, which is not in X. That {known}.")

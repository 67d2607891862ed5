"""Names categories at the fit, and finds them again in whatever type or spelling they come."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from kertile._inputs.values import Value, is_missing, read_value
from kertile._parameters import warn

UNSEEN, MISSING = 0, 1  # The codes of a category that are not names.

_EXACT_FLOATS = 2**53
_SHOWN = 3  # Values that a message quotes.


def quote(values: Iterable[object]) -> str:
    first = list(values)
    more = f" and {len(first) - _SHOWN:,} more" if len(first) > _SHOWN else ""
    return ", ".join(map(repr, first[:_SHOWN])) + more


def _label(cell: Any) -> str | None:
    """Name a category, so that 1, 1.0 and "1" are the same one. Blank text has no name."""
    if is_missing(cell):
        return None
    if isinstance(cell, float | np.floating) and cell.is_integer():
        cell = int(cell)
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return text if text.strip() else None


def labels(cells: Iterable[object]) -> list[str]:
    return sorted({label for cell in cells if (label := _label(cell))})


def _loosely(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


class Codes:
    """The codes of the fit's categories, which follow MISSING in the order of `names`."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.by_name = {name: code for code, name in enumerate(names, MISSING + 1)}

    @cached_property
    def by_value(self) -> dict[Value, int]:
        found = {read_value(name): code for name, code in reversed(self.by_name.items())}
        return found | {None: MISSING}

    @cached_property
    def twins(self) -> dict[str, str]:
        return {_loosely(name): name for name in reversed(self.names)}

    @cached_property
    def types(self) -> set[type]:
        return set(map(type, self.by_value)) - {type(None)}

    def find(self, cell: Any) -> int:
        """Return the code of this very name, or else of one with the same value."""
        if is_missing(cell):
            return MISSING
        named = self.by_name.get(_label(cell) or "") or self.by_name.get(str(cell))
        return named or self.by_value.get(read_value(cell), UNSEEN)

    def twin(self, cell: object) -> str | None:
        """Return a name that differs from this one only in case, spaces and Unicode form."""
        return self.twins.get(_loosely(cell)) if isinstance(cell, str) else None

    def read(self, cells: list[Any], name: object) -> list[int]:
        codes = {cell: self.find(cell) for cell in dict.fromkeys(cells)}
        unseen = [cell for cell, code in codes.items() if code == UNSEEN]
        twins = {cell: twin for cell in unseen if (twin := self.twin(cell))}
        if twins:
            warn(
                f"Column {name!r} of X holds {quote(twins)} where training had "
                f"{quote(twins.values())}. They are spelt nearly alike, and are read as one."
            )
            codes |= {cell: self.by_name[twin] for cell, twin in twins.items()}
        self.check_unseen([cell for cell in unseen if cell not in twins], name)
        return [codes[cell] for cell in cells]

    def check_unseen(self, cells: list[Any], name: object) -> None:
        """Tell a new category from an old one that has been recoded."""
        if not cells or not self.types:
            return
        values = [read_value(cell) for cell in cells]

        def clash(found: list[Any]) -> str:
            return f"Column {name!r} of X holds {quote(found)}, but held {quote(self.names)}"

        recoded: list[Any]
        if self.types == {bool}:
            recoded = [value for value in values if not isinstance(value, bool)]
        else:
            flags = [cell for cell in cells if isinstance(cell, bool | np.bool_)]
            recoded = [] if bool in self.types else flags
        if recoded:
            raise ValueError(f"{clash(recoded)} in training. Spell them as they were then.")
        if rounded := [c for c in cells if isinstance(c, float) and abs(c) > _EXACT_FLOATS]:
            raise ValueError(
                f"{clash(rounded)} in training. Floats lose the last digits of ids this long; "
                "keep them as integers or text."
            )
        pairs = zip(cells, values, strict=True)
        typed = [c for c, value in pairs if not isinstance(c, str) and not isinstance(value, str)]
        if typed and self.types == {str}:
            warn(f"{clash(typed)} in training, so these count as new categories.")

"""Subsets and blocks of rows, and the test that an optional part must pass."""

from collections.abc import Callable
from typing import Self

import numpy as np

from kertile._model import settings
from kertile._types import Array, Flags, Rows


class ByRow:
    """A dataclass whose fields are arrays with an entry for each row, or such dataclasses."""

    def __getitem__(self, rows: Rows | Flags | slice) -> Self:
        return type(self)(**{name: part[rows] for name, part in vars(self).items()})

    def __setitem__(self, rows: Rows | slice, other: Self) -> None:
        for name, part in vars(self).items():
            part[rows] = getattr(other, name)


def evenly(count: int, most: int) -> Rows:
    """Return at most `most` of the numbers below `count`, evenly spaced.

    Among rows in the order of their targets, that stratifies.
    """
    return ((np.arange(min(count, most)) + 0.5) * max(count / most, 1)).astype(np.intp)


def scattered(count: int) -> Rows:
    """Return a shuffle that needs no seed: by the golden ratio, so that any run is evenly spread.

    Wherever rows can tie, they go in this order, or the order of their targets would break the tie.
    """
    return np.argsort(np.arange(count) * (np.sqrt(5) - 1) / 2 % 1)


def deal(rows: Rows, most_rows: float) -> list[Rows]:
    """Deal the rows in turn into as few blocks as can hold them."""
    count = int(np.ceil(len(rows) / most_rows))
    return [rows[first::count] for first in range(count)]


def block_bounds(blocks: list[Rows]) -> Rows:
    """Return where each block starts once they are laid end to end, and where the last ends."""
    return np.cumsum([0, *map(len, blocks)])


def in_blocks(function: Callable[[Array], Array], rows: Array) -> Array:
    """Apply a function of rows in parts, so that its temporary arrays stay small."""
    size = settings.BLOCK_VALUES // max(rows.shape[1], 1) + 1
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])


def is_clear_gain(gains: Array, margin: float) -> bool:
    """Is the mean of the rows' gains `margin` standard errors above zero?"""
    return bool(margin < np.inf and gains.sum() > margin * np.linalg.norm(gains - gains.mean()))

"""Subsets and blocks of rows, and the test that an optional part must pass."""

from collections.abc import Callable
from typing import Self

import numpy as np

from kertile._model import settings
from kertile._types import Array, Rows


class ByRow:
    """A dataclass whose fields are arrays with an entry for each row, or such dataclasses."""

    def __getitem__(self, rows: Rows | slice) -> Self:
        return type(self)(**{name: part[rows] for name, part in vars(self).items()})

    def __setitem__(self, rows: Rows | slice, other: Self) -> None:
        for name, part in vars(self).items():
            part[rows] = getattr(other, name)


def sample_rows(count: int, most: int, random: np.random.Generator) -> Rows:
    """Return at most `most` of the numbers below `count`, in ascending order."""
    return np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))


def block_bounds(blocks: list[Rows]) -> Rows:
    """Return where each block starts once they are laid end to end, and where the last ends."""
    return np.cumsum([0, *map(len, blocks)])


def in_blocks(function: Callable[[Array], Array], rows: Array) -> Array:
    """Apply a function of rows in parts, so that its temporary arrays stay small."""
    size = settings.BLOCK_VALUES // max(rows.shape[1], 1) + 1
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])


def is_clear_gain(gains: Array, margin: float) -> bool:
    """Is the mean of the rows' gains `margin` standard errors above zero?"""
    return bool(gains.sum() > margin * np.linalg.norm(gains - gains.mean()))

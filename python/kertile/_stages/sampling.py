"""Subsets and blocks of rows, and the test that an optional part must pass."""

from collections.abc import Callable

import numpy as np

from kertile._data import Array, Rows


def sample_rows(count: int, most: int, random: np.random.Generator) -> Rows:
    """Return at most `most` of the numbers below `count`, in ascending order."""
    return np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))


def in_blocks(function: Callable[[Array], Array], rows: Array) -> Array:
    """Apply a function of rows in parts, so that its temporary arrays stay small."""
    size = 2**18 // max(rows.shape[1], 1) + 1
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])


def is_clear_gain(gains: Array, margin: float) -> bool:
    """Is the mean of the rows' gains `margin` standard errors above zero?"""
    return bool(gains.sum() > margin * np.linalg.norm(gains - gains.mean()))

"""Subsets of rows, and the test that an optional part must pass."""

import numpy as np

from kertile._data import Array, Rows


def sample_rows(count: int, most: int, random: np.random.Generator) -> Rows:
    """Return at most `most` of the numbers below `count`, in ascending order."""
    return np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))


def is_clear_gain(gains: Array, margin: float) -> bool:
    """Is the mean of the rows' gains `margin` standard errors above zero?"""
    return bool(gains.sum() > margin * np.linalg.norm(gains - gains.mean()))

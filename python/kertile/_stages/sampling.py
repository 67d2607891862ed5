"""Subsets of rows, for the stages that do not need all of them."""

import numpy as np

from kertile._data import Rows


def sample_rows(count: int, most: int, random: np.random.Generator) -> Rows:
    """Return at most `most` of the numbers below `count`, in ascending order."""
    return np.arange(count) if count <= most else np.sort(random.choice(count, most, replace=False))

"""Tells ids from amounts. Whole numbers that were kept as text may be either."""

import numpy as np

from kertile._types import Array, Rows

FEW_VALUES = 20  # So few lose little, whether they are read as categories or as numbers.
_DEVIATIONS = 5.0  # An amount is taken for an id in about one table of 5,000.


def _jumps_between_neighbours(groups: Rows, scores: Array) -> bool:
    """Do the means of adjacent groups differ by more than noise, and half as much as any two?"""
    counts = np.bincount(groups)
    means = np.bincount(groups, scores) / counts
    spare = len(scores) - len(counts)
    within = np.sum((scores - means[groups]) ** 2) / spare
    between = np.mean(counts * (means - scores.mean()) ** 2)
    adjacent = np.mean(np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1]))
    chance = _DEVIATIONS * within * np.sqrt(3 / len(counts) + 2 / spare)
    return bool(adjacent - within > max(chance, (between - within) / 2))


def are_ids(values: Array, y: Array) -> bool:
    """Does the level or the spread of y depend on these values, and not on their order?"""
    known = ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    if not FEW_VALUES < len(distinct) <= len(groups) / 2:
        return False
    ordered = np.sort(y[known])
    ranks = (np.searchsorted(ordered, y[known]) + np.searchsorted(ordered, y[known], "right")) / 2
    return any(
        _jumps_between_neighbours(groups, scores)
        for scores in (ranks, np.abs(ranks - ranks.mean()))
    )

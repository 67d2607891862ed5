"""Finds the rows that are copies of others."""

import numpy as np

from kertile._types import Array, Rows

# Rows with equal inputs are copies if their targets differ this much less often than by chance.
_CHANCE_SHARE = 0.2


def number_copies(X: Array, y: Array) -> tuple[Rows, bool]:
    """Give each row the number of the first row that it is a copy of, or else its own.

    Rows with the same inputs are copies only if their targets agree far more often than chance
    would have it; otherwise they are repeated measurements. Also return whether they always agree.
    """
    rows = np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}").ravel()
    _, firsts, inverse = np.unique(rows, return_index=True, return_inverse=True)
    first, own = firsts[inverse], np.arange(len(y))
    differs = y != y[first]
    by_chance = 1 - np.sum((np.unique(y, return_counts=True)[1] / len(y)) ** 2)
    if differs.sum() > _CHANCE_SHARE * by_chance * np.sum(first != own):
        return own, False
    return np.where(np.isin(inverse, inverse[differs]), own, first), not differs.any()

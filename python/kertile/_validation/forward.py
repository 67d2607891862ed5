"""Validation forward in time."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from kertile._types import Array, Rows
from kertile._validation.splits import Split

FORWARD_FOLDS = 5


class ForwardSplit:
    """`TimeSeriesSplit` over rows, or over groups in the order in which they first appear."""

    __module__ = "kertile.risk"  # Where pickles find it.

    def split(self, X: Array, y: Array, groups: Rows | None) -> Iterator[Split]:
        labels = np.arange(len(X)) if groups is None else groups
        _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        if len(firsts) <= FORWARD_FOLDS:
            raise ValueError(
                f"Validating forward in time needs at least {FORWARD_FOLDS + 1} "
                f"{'rows' if groups is None else 'groups'}; got n_samples={len(firsts)}."
            )
        ranks = firsts.argsort().argsort()[numbers]
        for split in TimeSeriesSplit(FORWARD_FOLDS).split(firsts):
            train, test = (np.flatnonzero(np.isin(ranks, side)) for side in split)
            yield train, test

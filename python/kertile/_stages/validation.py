"""Which rows are held out together, in every stage."""

from typing import Any

import numpy as np

from kertile._data import Array, Rows, TrainingData
from kertile._splits import Split, Splitter, is_holdout

MOST_FOLDS = 10  # More than these are merged, in the stages that must fit each one.
# Where this many rows are copies, new rows will be too, and a known row's target is recalled.
COPIED_SHARE = 0.05


def _as_folds(splits: list[Split], rows: int) -> Rows | None:
    """Number each row by its split, if each is held out once and against all the others."""
    folds = np.full(rows, -1)
    for number, (train, test) in enumerate(splits):
        if (folds[test] >= 0).any() or (np.bincount(np.r_[train, test], minlength=rows) != 1).any():
            return None
        folds[test] = number
    return folds if folds.min() >= 0 else None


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
    if differs.sum() > 0.2 * by_chance * np.sum(first != own):
        return own, False
    return np.where(np.isin(inverse, inverse[differs]), own, first), not differs.any()


def _random_folds(units: Rows, count: int, random: np.random.Generator) -> list[Split]:
    names, numbers = np.unique(units, return_inverse=True)
    folds = random.permutation(len(names))[numbers] % count
    tests = [folds == fold for fold in range(min(len(names), count))]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if not test.all()]


class Validation:
    """`splits` are the user's. If they are not plain folds, each needs a fit of its own.

    Rows with the same number in `folds` are held out together, and are not each other's
    neighbours. That is a row and its copies, unless there are groups or the splits are folds.
    """

    def __init__(self, cv: Any, data: TrainingData, splitter: Splitter) -> None:
        if cv is None and data.groups is not None and np.ptp(data.groups) == 0:
            raise ValueError("groups must have at least 2 labels, so that one can be held out.")
        self.splits = [] if cv is None else splitter.split(cv)
        self.keeps_split = is_holdout(cv)
        folds = _as_folds(self.splits, len(data))
        self.refits = bool(self.splits) and folds is None
        self.copies, all_agree = number_copies(data.X, data.y)
        self.dependent = data.groups is not None or (self.refits and not self.keeps_split)
        copied = np.count_nonzero(self.copies != np.arange(len(data)))
        common = copied >= max(COPIED_SHARE * len(data), 20)
        self.recalls = bool(all_agree and common and not self.dependent)
        # Rows of one cluster may have much the same error, and a row has `kin` such others.
        self.clusters, self.kin = self.copies, 1.0
        if data.groups is not None:
            self.clusters, self.kin = data.groups, len(data) / len(np.unique(data.groups))
        elif self.dependent:
            self.clusters = np.arange(len(data)) // 16
            self.kin = float(np.mean([len(test) for _, test in self.splits]))
        if folds is None:
            self.folds = self.copies if data.groups is None else data.groups
        else:
            self.folds = folds[self.copies] if data.groups is None else folds

    def splits_among(self, rows: Rows, random: np.random.Generator) -> list[Split]:
        """Return splits of `rows`, by their places in it: the user's, or else three folds."""
        if self.refits or len(self.splits) <= MOST_FOLDS:
            sides = [[np.flatnonzero(np.isin(rows, side)) for side in s] for s in self.splits]
            if usable := [(train, test) for train, test in sides if len(train) and len(test)]:
                return usable
        return _random_folds(self.folds[rows], 3, random)

    def covering_splits(self, random: np.random.Generator) -> list[Split]:
        """Return folds that hold out every row, then the user's splits if those are not folds."""
        return _random_folds(self.folds, MOST_FOLDS, random) + self.splits * self.refits

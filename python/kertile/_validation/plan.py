"""Which rows are held out together, in every stage of the Regressors."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._types import Rows, Splits
from kertile._validation.copies import number_copies
from kertile._validation.splits import Split, Splitter, is_holdout, random_folds

_MOST_FOLDS = 10  # More than these are merged, in the stages that must fit each one,
_MERGED_FOLDS = 3  # into as few as can rank a handful of candidates.
_RUN_ROWS = 16  # Rows in time order that are taken to share their errors.
# Where this many rows are copies, new rows will be too, and a known row's target is recalled.
_COPIED_SHARE, _LEAST_COPIED = 0.05, 20


@dataclass(frozen=True)
class Validation:
    splits: list[Split]  # The user's.
    refits: bool  # They are not plain folds, so each needs a fit of its own.
    keeps_split: bool  # The model of the only split is the final one.
    dependent: bool  # The rows are not independent.
    recalls: bool
    copies: Rows  # The first row that each is a copy of.
    folds: Rows  # Rows with the same number are held out together, and are not neighbours.
    clusters: Rows  # Rows with the same number may have much the same error.
    cluster_size: float  # How many rows are held out together because they may be alike.

    def splits_among(self, rows: Rows, random: np.random.Generator) -> list[Split]:
        """Return splits of `rows`, by their places in it: the user's, or else a few folds."""
        if self.refits or len(self.splits) <= _MOST_FOLDS:
            sides = [[np.flatnonzero(np.isin(rows, side)) for side in s] for s in self.splits]
            if usable := [(train, test) for train, test in sides if len(train) and len(test)]:
                return usable
        return random_folds(self.folds[rows], _MERGED_FOLDS, random)

    def covering_splits(self, random: np.random.Generator) -> list[Split]:
        """Return folds that hold out every row, then the user's splits if those are not folds."""
        return random_folds(self.folds, _MOST_FOLDS, random) + self.splits * self.refits


def _as_folds(splits: list[Split], rows: int) -> Rows | None:
    """Number each row by its split, if each is held out once and against all the others."""
    folds = np.full(rows, -1)
    for number, (train, test) in enumerate(splits):
        if (folds[test] >= 0).any() or (np.bincount(np.r_[train, test], minlength=rows) != 1).any():
            return None
        folds[test] = number
    return folds if folds.min() >= 0 else None


def plan_validation(cv: Splits, data: TrainingData, splitter: Splitter) -> Validation:
    """By default a row is held out with its copies, or with its group if there are groups."""
    if cv is None and data.groups is not None and np.ptp(data.groups) == 0:
        raise ValueError("groups must have at least 2 labels, so that one can be held out.")
    splits = [] if cv is None else splitter.split(cv)
    folds = _as_folds(splits, len(data))
    refits = bool(splits) and folds is None
    dependent = data.groups is not None or (refits and not is_holdout(cv))
    copies, all_agree = number_copies(data.X, data.y)
    copied = np.count_nonzero(copies != np.arange(len(data)))
    common = copied >= max(_COPIED_SHARE * len(data), _LEAST_COPIED)
    clusters, cluster_size = copies, 1.0
    if data.groups is not None:
        clusters, cluster_size = data.groups, len(data) / len(np.unique(data.groups))
    elif dependent:
        clusters = np.arange(len(data)) // _RUN_ROWS
        cluster_size = float(np.mean([len(test) for _, test in splits]))
    if folds is None:
        folds = copies if data.groups is None else data.groups
    elif data.groups is None:
        folds = folds[copies]
    return Validation(
        splits=splits,
        refits=refits,
        keeps_split=is_holdout(cv),
        dependent=dependent,
        recalls=bool(all_agree and common and not dependent),
        copies=copies,
        folds=folds,
        clusters=clusters,
        cluster_size=cluster_size,
    )

"""Which rows are held out together, in every stage of the Regressors."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import drop_last_digits
from kertile._types import Array, Flags, Rows, Splits
from kertile._validation.copies import find_copies
from kertile._validation.splits import Split, Splitter, deal_folds, is_holdout

_MOST_FOLDS = 10  # More than these are merged, in the stages that must fit each one,
_MERGED_FOLDS = 3  # into as few as can rank a handful of candidates.
_MOST_KEYS = 32  # Columns that order rows of equal target. Further ones would seldom matter.
_COPIED_SHARE = 0.1  # Of the rows must be copies to expose an id,
_ID_SHARE = 0.9  # and this share of those must differ in it.
_ALIKE_ROWS = 8  # Of a run, the kernel learns from no more than one in so many at a time.
_RUN_ROWS = 16  # Rows in time order that are taken to share their errors.


@dataclass(frozen=True)
class Validation:
    splits: list[Split]  # The user's.
    refits: bool  # They are not plain folds, so each needs a fit of its own.
    keeps_split: bool  # The model of the only split is the final one.
    dependent: bool  # The rows are not independent.
    groups: Rows | None
    folds: Rows  # Rows with the same number are held out together, and are not neighbours.
    clusters: Rows  # Rows with the same number may have much the same error.
    cluster_size: float  # How many rows are held out together because they may be alike.
    origins: Rows  # Where each row was in the caller's table.

    def afresh(self, rows: Rows) -> "Validation":
        """Return that of these rows without the user's splits: one row, or one group, at a time."""
        groups = None if self.groups is None else self.groups[rows]
        return _plan([], False, groups, self.origins[rows])

    def reordered(self, order: Rows) -> "Validation":
        """Return that of the same rows in this order."""
        places = np.argsort(order)
        return replace(
            self,
            splits=[(np.sort(places[train]), np.sort(places[test])) for train, test in self.splits],
            groups=None if self.groups is None else self.groups[order],
            folds=self.folds[order] if self.splits or self.dependent else self.folds,
            clusters=self.clusters[order] if self.dependent else self.clusters,
            origins=self.origins[order],
        )

    def by_runs(self, runs: Rows) -> "Validation":
        """Hold out together the rows that follow one another."""

        return replace(
            self,
            dependent=True,
            folds=runs,
            clusters=runs,
            cluster_size=_ALIKE_ROWS,
        )

    def splits_among(self, rows: Rows) -> list[Split]:
        """Return splits of `rows`, by their places in it: the user's, or else a few folds."""
        if self.refits or len(self.splits) <= _MOST_FOLDS:
            sides = [[np.flatnonzero(np.isin(rows, side)) for side in s] for s in self.splits]
            if usable := [(train, test) for train, test in sides if len(train) and len(test)]:
                return usable
        return deal_folds(self.folds[rows], _MERGED_FOLDS)


def is_nested(inner: Rows, outer: Rows) -> bool:
    """Do rows with the same number in `inner` always have the same one in `outer`?"""
    lasts = np.empty(inner.max() + 1, np.intp)
    lasts[inner] = outer
    return bool(np.all(lasts[inner] == outer))


def _as_folds(splits: list[Split], rows: int) -> Rows | None:
    """Number each row by its split, if each is held out once and against all the others."""
    folds = np.full(rows, -1)
    for number, (train, test) in enumerate(splits):
        if (folds[test] >= 0).any() or (np.bincount(np.r_[train, test], minlength=rows) != 1).any():
            return None
        folds[test] = number
    return folds if folds.min() >= 0 else None


def _without_ids(X: Array, copies: Rows) -> Array:
    """Blank the whole numbers or labels in which copies differ: they cannot bear on the target."""
    copied = np.flatnonzero(copies != np.arange(len(X)))
    if len(copied) < _COPIED_SHARE * len(X):
        return X
    own, first = X[copied], X[copies[copied]]
    is_id = np.mean((own != first) & (own % 1 == 0) & (first % 1 == 0), axis=0) > _ID_SHARE
    return np.where(is_id, 0, X) if is_id.any() else X


def _merge_copies(data: TrainingData, categorical: Flags) -> tuple[TrainingData, Rows]:
    """Return each row once, with its copies' weight, and where it came from.

    The rows are put in an order that depends only on their values, which is that of the targets.
    """
    copies = find_copies(data.X, data.y, categorical)
    keys = list(data.X[:, :_MOST_KEYS].T)
    if data.censored is not None:  # A bound is no copy of an exact target.
        _, firsts, sets = np.unique(2 * copies + data.censored, True, True)
        copies, keys = firsts[sets], [*keys, data.censored]
    firsts = np.unique(copies)
    order = np.argsort(data.y[firsts], kind="stable")
    if np.any(np.diff(data.y[firsts[order]]) == 0):
        order = np.lexsort([key[firsts] for key in (*keys, data.y)])
    totals = np.bincount(copies, data.weights, len(data))
    # A fit amplifies last digits, which depend on the order of the rows and the weights' unit.
    weights = drop_last_digits(totals / totals.max())
    merged = replace(data, X=_without_ids(data.X, copies), weights=weights)
    return merged.take(firsts[order]), firsts[order]


def plan_validation(
    cv: Splits, data: TrainingData, categorical: Flags, splitter: Splitter
) -> tuple[TrainingData, Validation]:
    """Return the rows without copies, and how to hold them out: by default singly or by groups."""
    if cv is None and data.groups is not None and np.ptp(data.groups) == 0:
        raise ValueError("groups must have at least 2 labels, so that one can be held out.")
    given, places = [] if cv is None else splitter.split(cv), np.full(len(data), -1)
    data, origins = _merge_copies(data, categorical)
    places[origins] = np.arange(len(data))
    sides = [[places[side][places[side] >= 0] for side in split] for split in given]
    splits = [(train, test) for train, test in sides if len(train) and len(test)]
    return data, _plan(splits, is_holdout(cv), data.groups, origins)


def one_by_one(rows: int) -> Validation:
    """Hold out each row alone, whatever the rows have in common and however they came."""
    return _plan([], False, None, np.arange(rows))


def _plan(splits: list[Split], holdout: bool, groups: Rows | None, origins: Rows) -> Validation:
    own, folds = np.arange(len(origins)), _as_folds(splits, len(origins))
    refits = bool(splits) and folds is None
    dependent = groups is not None or (refits and not holdout)
    clusters, cluster_size = own, 1.0
    if groups is not None:
        clusters, cluster_size = groups, len(own) / len(np.unique(groups))
    elif dependent:
        clusters = origins // _RUN_ROWS
        cluster_size = float(np.mean([len(test) for _, test in splits]))
    if folds is None:
        folds = own if groups is None else np.unique(groups, return_inverse=True)[1]
    return Validation(
        splits=splits,
        refits=refits,
        keeps_split=refits and holdout,
        dependent=dependent,
        groups=groups,
        folds=folds,
        clusters=clusters,
        cluster_size=cluster_size,
        origins=origins,
    )

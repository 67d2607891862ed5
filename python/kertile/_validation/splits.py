"""From the `cv` parameter to training and validation rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state

from kertile._inputs.data import TrainingData
from kertile._parameters import is_integer, refuse
from kertile._types import Rows

Split = tuple[Rows, Rows]


def is_holdout(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "holdout"


def check_cv(cv: Any) -> None:
    """Check what can be checked without data. None passes: it is each estimator's default."""
    given = not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable))
    if not (cv is None or given or is_holdout(cv) or (is_integer(cv) and cv >= 2)):
        raise refuse("cv", cv, 'a count of at least 2, "holdout", a splitter or a list of splits')


@dataclass(frozen=True)
class Splitter:
    """Splits the rows of positive weight, and numbers them among themselves.

    A splitter or a list of splits sees all of the caller's rows, as the caller expects.
    """

    all_data: TrainingData
    random_state: Any

    def split(self, cv: Any, copies: Rows | None = None) -> list[Split]:
        """Where kertile deals the rows, those with the same number in `copies` stay together."""
        kept = self.all_data.weights > 0
        if is_holdout(cv) or is_integer(cv):
            groups = None if self.all_data.groups is None else self.all_data.groups[kept]
            rows = int(kept.sum())
            needed = int(cv) if is_integer(cv) else 3 if groups is None else 2
            _require_units(cv if is_holdout(cv) else needed, needed, rows, groups)
            units = _units(rows, groups, copies, needed)
            if is_holdout(cv):
                return [self._holdout(units)]
            return self._folds(needed, units)
        data = self.all_data
        given = cv.split(data.X, data.y, data.groups) if hasattr(cv, "split") else cv
        places = np.where(kept, np.cumsum(kept) - 1, -1)
        splits = [_renumber(split, places) for split in given]
        usable = [(train, test) for train, test in splits if len(train) and len(test)]
        if not usable:
            raise ValueError(
                "cv gave no split with weighted rows both to train and to validate on."
            )
        if data.groups is not None:
            _require_whole_groups(cv, usable, data.groups[kept])
        return usable

    def _folds(self, count: int, units: Rows) -> list[Split]:
        folds = KFold(count, shuffle=True, random_state=self.random_state)
        tests = (np.isin(units, test) for _, test in folds.split(np.empty(units.max() + 1)))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]

    def _holdout(self, units: Rows) -> Split:
        """Train on ⌊n/2⌋ + 1 shuffled rows, or on the fewest units that have as many."""
        random = check_random_state(self.random_state)
        order = random.permutation(units.max() + 1)
        last = np.searchsorted(np.cumsum(np.bincount(units)[order]), len(units) // 2 + 1)
        trains = np.isin(units, order[: min(last + 1, len(order) - 1)])
        return np.flatnonzero(trains), np.flatnonzero(~trains)


def _units(rows: int, groups: Rows | None, copies: Rows | None, needed: int) -> Rows:
    """Number the sets of rows that groups and copies link, unless copies link too much."""
    own = np.arange(rows)
    units = own if groups is None else np.unique(groups, return_inverse=True)[1]
    if copies is None:
        return units
    links = coo_array((np.ones(rows, bool), (units, units[copies])), shape=(units.max() + 1,) * 2)
    count, joined = connected_components(links, directed=False)
    usable = count >= needed and np.bincount(joined[units]).max() <= rows / 2
    return joined[units] if usable else units


def _require_units(cv: object, needed: int, rows: int, groups: Rows | None) -> None:
    if groups is not None and (count := len(np.unique(groups))) < needed:
        raise ValueError(f"cv={cv!r} needs at least {needed} groups; got {count}.")
    if rows < needed:
        raise ValueError(
            f"cv={cv!r} needs at least {needed} rows of positive weight; got n_samples={rows}."
        )


def _require_whole_groups(cv: object, splits: list[Split], groups: Rows) -> None:
    """Splits that all go forward in time may predict a group from its own past."""
    if all(train.max() < test.min() for train, test in splits):
        return
    for number, (train, test) in enumerate(splits):
        if shared := len(np.intersect1d(groups[train], groups[test])):
            name = type(cv).__name__ if hasattr(cv, "split") else "the given splits"
            raise ValueError(
                f"cv does not keep groups together: split {number} of {name} has {shared} of them "
                "on both sides. Give cv as a number of folds or as a GroupKFold, or omit groups."
            )


def _renumber(split: Any, places: Rows) -> Split:
    try:
        train, test = (places[np.asarray(side)] if len(side) else places[:0] for side in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give pairs of row numbers, (train, test): {error}") from error
    return train[train >= 0], test[test >= 0]


def deal_folds(units: Rows, count: int, random: np.random.Generator | None = None) -> list[Split]:
    """Deal the rows into at most `count` folds, keeping together those with the same number."""
    names, numbers = np.unique(units, return_inverse=True)
    folds = (random.permutation(len(names))[numbers] if random else numbers) % count
    tests = [folds == fold for fold in range(min(len(names), count))]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if not test.all()]

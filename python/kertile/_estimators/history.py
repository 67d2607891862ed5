"""What a Regressor keeps of its training rows so that it can take in more."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import PredefinedSplit

from kertile._inputs.data import TrainingData
from kertile._model import settings
from kertile._model.model import Model
from kertile._model.weights import precisions
from kertile._types import Array, Flags, Rows, Splits

_WIDEST_RATIO = 1e100  # Of two weights, as in a fit.
_DISTINCT_SHARE = 0.95  # Of the targets, or else rows can be equal by chance.


@dataclass(frozen=True)
class History:
    unit: float  # Of the weights here, in the caller's own.
    observation: float  # The weight that counts as one.
    extremes: tuple[float, float]  # Of the targets.
    learned_from: int  # So many telling rows taught the kernel.
    fingerprints: Rows  # Of the rows so far, ascending. Empty if rows can be equal by chance.
    rows: TrainingData | None  # All so far, while the model has too few to keep its kernel.

    def in_units(self, unit: float) -> "History":
        return replace(self, unit=float(unit))

    def weigh(self, new: TrainingData, unit: float) -> TrainingData:
        """Put weights of that `unit` into this one, and leave out those that no sum can feel."""
        weights = new.weights * min(unit / float(self.unit), _WIDEST_RATIO)
        return _some(replace(new, weights=weights), weights >= 1 / _WIDEST_RATIO)

    def as_observations(self, new: TrainingData) -> TrainingData:
        counts = np.minimum(new.weights / self.observation, settings.MOST_PRECISION)
        return replace(new, weights=counts)

    def including(self, new: TrainingData) -> "History":
        extremes = min(self.extremes[0], new.y.min()), max(self.extremes[1], new.y.max())
        marks = self.fingerprints
        if len(marks):
            marks = np.sort(np.r_[marks, _fingerprints(new)], kind="stable")
        rows = self.rows and _joined(self.rows, new)
        return replace(self, extremes=extremes, fingerprints=marks, rows=rows)

    def without_repeats(self, new: TrainingData) -> TrainingData:
        """Batches often overlap, and a row that the model holds has no honest error."""
        marks = _fingerprints(new)
        first, last = (self.fingerprints.searchsorted(marks, side) for side in ("left", "right"))
        return _some(new, first == last)

    def is_outgrown(self) -> bool:
        most = settings.RELEARN_GROWTH * self.learned_from
        return self.rows is not None and _telling_rows(self.rows.y) > most


def _telling_rows(y: Array) -> int:
    """A pile of equal targets, such as zeros, tells little of the others, and counts as one row."""
    return int(len(y) + 1 - np.unique(y, return_counts=True)[1].max())


def _some(data: TrainingData, kept: Flags) -> TrainingData:
    """Unlike `take`, this leaves the weights' unit alone."""
    return TrainingData(data.X[kept], data.y[kept], data.weights[kept], None)


def _fingerprints(data: TrainingData) -> Rows:
    """Hash each row with its target."""
    marks = np.zeros(len(data), np.uint64)
    for values in *data.X.T, data.y:
        marks ^= np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        marks ^= marks >> np.uint64(32)
        marks *= np.uint64(0x9E3779B97F4A7C15)
    return marks.astype(np.intp)


def _joined(old: TrainingData, new: TrainingData) -> TrainingData:
    """Each new row is a group of its own."""
    groups = old.groups
    if groups is not None:
        groups = np.r_[groups, groups.max() + 1 + np.arange(len(new))]
    X, y, weights = np.vstack([old.X, new.X]), np.r_[old.y, new.y], np.r_[old.weights, new.weights]
    return TrainingData(X, y, weights, groups)


def start_history(given: TrainingData, merged: Array, model: Model, cv: Splits) -> History:
    """`merged` is the weights once copies are one row, with a mean of 1."""
    given = replace(given, weights=given.weights / given.weights.max())
    mean = given.weights.sum() / len(merged)
    observation = float(mean * np.median(merged) / np.median(precisions(merged)))
    names_rows = isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str)
    is_young = model.stages is None or len(given) < settings.YOUNG_ROWS
    are_distinct = model.ahead is not None or len(np.unique(given.y)) >= _DISTINCT_SHARE * len(
        merged
    )
    return History(
        unit=1.0,
        observation=observation,
        extremes=(given.y.min(), given.y.max()),
        learned_from=_telling_rows(given.y) if model.stages else 0,
        fingerprints=np.sort(_fingerprints(given)) if are_distinct else np.empty(0, np.intp),
        rows=given if is_young and not names_rows else None,
    )


def moved_clip(
    clip: tuple[float, float], before: tuple[float, float], after: tuple[float, float]
) -> tuple[float, float]:
    """Return the automatic bounds, once the targets' extremes have moved.

    A pile or a sign remains a bound for as long as no target passes it.
    """
    reach = settings.CLIP_REACH * (after[1] - after[0])

    def lower(bound: float, old: float, new: float) -> float:
        if bound == old == new:
            return bound
        return max(new - reach, new / 2 if min(bound, new) >= 0 else -np.inf)

    return lower(clip[0], before[0], after[0]), -lower(-clip[1], -before[1], -after[1])

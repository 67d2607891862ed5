"""Turns columns of numbers, category codes and times into complete numeric features."""

from dataclasses import dataclass, field, replace

import numpy as np

from kertile._inputs.columns import MISSING, Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import inlier_bounds, varies
from kertile._model import settings
from kertile._model.radii import Radii, find_radii, no_radii
from kertile._types import Array, Flags, Rows
from kertile._validation.plan import is_nested

DAY = 86_400.0

# What a cell tells of its features. Those that it leaves open hold a typical value.
KNOWN, GAP, NEW = range(3)


def _is_missing(values: Array, sentinels: Array) -> Flags:
    missing = np.isnan(values)
    for low, high in sentinels:
        missing |= (low <= values) & (values <= high)
    return missing


@dataclass(frozen=True)
class Numbers:
    """A missing value becomes `fill`. A time also gives its place in each of the `cycles`."""

    fill: float
    flags_missing: bool
    learns_gaps: bool  # Training had enough of them to tell what they mean.
    cycles: Array
    sentinels: Array  # Ranges, a row for each, whose values count as missing.
    since: int = -1  # The column that the value is counted from, if any. So is `fill`.

    def is_missing(self, values: Array) -> Flags:
        return _is_missing(values, self.sentinels)

    def encode(self, values: Array, X: Array) -> list[Array]:
        missing = self.is_missing(values)
        counted = values if self.since < 0 else values - X[:, self.since]
        features = [
            np.where(missing, self.fill, counted),
            *[missing.astype(float)] * self.flags_missing,
        ]
        values = np.where(missing, self.fill, values)
        for cycle in self.cycles:
            angle = 2 * np.pi * (values % cycle / cycle)
            features += [np.sin(angle), np.cos(angle)]
        return features

    def states(self, values: Array) -> Rows:
        return GAP * (self.is_missing(values) & (not self.learns_gaps))


@dataclass(frozen=True)
class Lookup:
    """The features and the state of each category, by its code. The last serves higher codes."""

    table: Array
    state: Rows

    def encode(self, values: Array, X: Array) -> list[Array]:
        return list(self.table.take(values.astype(np.intp), axis=1, mode="clip"))

    def states(self, values: Array) -> Rows:
        return self.state.take(values.astype(np.intp), mode="clip")


@dataclass(frozen=True)
class Encoding:
    columns: list[Numbers | Lookup]
    kept: Flags  # The features that vary.
    owners: Rows  # The column of each of those,
    flags: Flags  # and whether it only says that the column is missing.
    labelled: Rows  # The columns whose categories are random effects.
    radii: Radii = field(default_factory=no_radii)  # Of the kept features, which they follow.

    @property
    def partners(self) -> Rows:
        """As `owners`, but a radius has the column of its second feature."""
        seconds = self.owners[self.radii.features[1]]
        return np.r_[self.owners[: len(self.owners) - len(seconds)], seconds]

    def apply(self, X: Array) -> Array:
        pairs = zip(self.columns, X.T, strict=True)
        features = [feature for column, values in pairs for feature in column.encode(values, X)]
        table = np.array(features, dtype=float)[self.kept]
        return (np.vstack([table, self.radii.apply(table)]) if self.radii.units.size else table).T

    def known(self, X: Array, index: int) -> Flags:
        """Say which rows have a number in this column."""
        column = self.columns[index]
        assert isinstance(column, Numbers)
        return ~column.is_missing(X[:, index])

    def states(self, X: Array, features: Rows) -> Rows:
        """Return what each row tells of these features."""
        owners = np.r_[self.owners[features], self.partners[features]]
        found = {owner: self.columns[owner].states(X[:, owner]) for owner in set(owners)}
        both = np.array([found[owner] for owner in owners], np.intp)
        states = both.reshape(2, len(features), len(X)).max(axis=0)
        return states.T * ~self.flags[features]


def usual_step(times: Array) -> float:
    gaps = np.diff(np.unique(times))
    return float(np.median(gaps)) if len(gaps) else np.inf


def _cycles(times: Array) -> Array:
    """Return those that the times span, and are close enough to show."""
    cycles = DAY * np.array(settings.CYCLES)
    is_shown = cycles >= settings.LEAST_WAVE * usual_step(times)
    return cycles[(np.ptp(times) >= settings.LEAST_CYCLES * cycles) & is_shown]


def _fit_numbers(values: Array, inliers: tuple[float, float], is_date: bool) -> Numbers:
    """Cells far beyond the `inliers` are sentinels or slips, unless they take many values."""
    wild = [
        side
        for side in (values[values < inliers[0]], values[values > inliers[1]])
        if 0 < len(np.unique(side)) < settings.LEAST_ROWS
    ]
    sentinels = np.array([(side.min(), side.max()) for side in wild]).reshape(-1, 2)
    known = values[~_is_missing(values, sentinels)]
    gaps = len(values) - len(known)
    if not len(known):
        return Numbers(0.0, False, True, np.empty(0), sentinels)
    return Numbers(
        fill=np.partition(known, len(known) // 2)[len(known) // 2],
        flags_missing=gaps >= settings.LEAST_ROWS,
        learns_gaps=gaps >= min(settings.LEARNED_GAPS, settings.LEARNED_GAP_SHARE * len(values)),
        cycles=_cycles(known) if is_date else np.empty(0),
        sentinels=sentinels,
    )


def _counted_from(column: Numbers, values: Array, times: Array, time: int) -> Numbers:
    """A date that keeps pace with the time, such as that of a booking, becomes a lead or an age."""
    known = ~column.is_missing(values)
    gaps = (values - times)[known]
    if not known.any() or gaps.var() > values[known].var():
        return column
    # Its cycles would only repeat those of the time.
    cycles = column.cycles[: 0 if gaps.any() else None]
    return replace(column, fill=float(np.median(gaps)), cycles=cycles, since=time)


def _fit_lookup(codes: Rows, data: TrainingData) -> tuple[Lookup, bool]:
    """Give each of a few categories an indicator. Also return whether they need random effects."""
    counts = np.bincount(codes, minlength=codes.max() + 2)
    mass = np.bincount(codes, data.weights, len(counts))
    if counts[MISSING] < settings.LEAST_ROWS and counts[MISSING] < len(codes):
        mass[MISSING] = 0
    present = np.flatnonzero(mass)
    is_group = (
        data.groups is not None and is_nested(codes, data.groups) and is_nested(data.groups, codes)
    )
    if is_group or len(present) > settings.MOST_INDICATORS:
        blank = Lookup(np.zeros((1, 1)), np.array([KNOWN]))
        return blank, bool(counts[counts > 1].sum() >= settings.LEAST_ROWS)
    shown = present[:1] if len(present) == 2 else present
    table = (np.arange(len(mass)) == shown[:, None]).astype(float)
    table[:, mass == 0] = mass[shown, None] / mass.sum()
    state = np.where(mass > 0, KNOWN, NEW)
    state[MISSING] = KNOWN if mass[MISSING] else GAP
    return Lookup(table, state), False


def fit_encoding(data: TrainingData, kinds: list[Kind], time: int | None) -> tuple[Encoding, Array]:
    """Also return the training rows' features. The `time`, if any, gives only its cycles."""
    columns: list[Numbers | Lookup] = []
    features: list[Array] = []
    owners: list[int] = []
    labelled, flags = [], []
    bounds = zip(*inlier_bounds(data.X, data.weights), strict=True)
    for index, (values, kind, inliers) in enumerate(zip(data.X.T, kinds, bounds, strict=True)):
        column: Numbers | Lookup
        if kind == "category":
            column, has_effects = _fit_lookup(values.astype(np.intp), data)
            labelled += [index] * has_effects
        else:
            column = _fit_numbers(values, inliers, kind == "time")
            if time is not None and (kind == kinds[time] == "time" or index == time):
                column = _counted_from(column, values, data.X[:, time], time)
            flags += [len(features) + 1] * column.flags_missing
        columns.append(column)
        features += column.encode(values, data.X)
        owners += [index] * (len(features) - len(owners))
    table = np.array(features, dtype=float)
    kept = varies(table.min(axis=1), table.max(axis=1))
    # A kernel needs a coordinate, even a constant.
    kept[0] |= (bool(labelled) or time is not None) and not kept.any()
    table, is_flag = table[kept], np.isin(np.flatnonzero(kept), flags)
    owned = np.array(owners)[kept]
    is_number = np.equal(kinds, "number")[owned] & ~is_flag & (owned != time)
    radii = find_radii(table, np.flatnonzero(is_number), data.y)
    encoding = Encoding(
        columns=columns,
        kept=kept,
        owners=np.r_[owned, owned[radii.features[0]]],
        flags=np.r_[is_flag, is_flag[radii.features[0]]],
        labelled=np.array(labelled, np.intp),
        radii=radii,
    )
    return encoding, np.vstack([table, radii.apply(table)]).T

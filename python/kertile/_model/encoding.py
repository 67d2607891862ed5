"""Turns columns of numbers, category codes and times into complete numeric features."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import varies
from kertile._model import settings
from kertile._types import Array, Flags, Rows
from kertile._validation.splits import Split

_DAY = 86_400.0


@dataclass(frozen=True)
class Numbers:
    """A missing value becomes `fill`. A time also gives its place in each of the `cycles`."""

    fill: float
    flags_missing: bool
    cycles: Array

    def encode(self, values: Array) -> list[Array]:
        missing = np.isnan(values)
        values = np.where(missing, self.fill, values)
        features = [values, missing] if self.flags_missing else [values]
        for cycle in self.cycles:
            angle = 2 * np.pi * (values % cycle / cycle)
            features += [np.sin(angle), np.cos(angle)]
        return features


@dataclass(frozen=True)
class Lookup:
    """The features of each category, by its code. The last entry serves all higher codes."""

    table: Array

    def encode(self, values: Array) -> list[Array]:
        return list(self.table.take(values.astype(np.intp), axis=1, mode="clip"))


@dataclass(frozen=True)
class Encoding:
    columns: list[Numbers | Lookup]
    kept: Flags  # The features that vary.
    owners: Rows  # The column of each of those.

    def apply(self, X: Array) -> Array:
        pairs = zip(self.columns, X.T, strict=True)
        features = [feature for column, values in pairs for feature in column.encode(values)]
        return np.array(features, dtype=float)[self.kept].T


def _fit_numbers(values: Array, is_time: bool) -> Numbers:
    known = values[~np.isnan(values)]
    cycles = _DAY * np.array(settings.CYCLES)
    if not len(known):
        return Numbers(0.0, True, cycles[:0])
    median = np.partition(known, len(known) // 2)[len(known) // 2]
    cycles = cycles[np.ptp(known) >= settings.LEAST_CYCLES * cycles] if is_time else cycles[:0]
    return Numbers(median, len(known) < len(values), cycles)


def _shrunk_means(codes: Rows, y: Array, weights: Array, count: int) -> Array:
    """Return each category's mean target, less the overall mean and shrunk as noise demands."""
    y = y - np.average(y, weights=weights)
    mass, total = np.bincount(codes, weights, count), np.bincount(codes, weights * y, count)
    present = int(np.count_nonzero(mass))
    within = float(weights @ (y - total[codes] / mass[codes]) ** 2) / max(len(y) - present, 1)
    variance = float(np.average(y**2, weights=weights)) + 1e-300
    between = max(variance - within, variance * settings.LEAST_CATEGORY_SHARE)
    return total / (mass + max(within / between, settings.LEAST_SHRINKAGE))


def _fit_lookup(
    values: Array, y: Array, weights: Array, splits: list[Split]
) -> tuple[Lookup, list[Array]]:
    """Give the commonest categories an indicator each, and if there are more, a mean target.

    An unseen category gets the features' averages. Also return the training rows' features, whose
    mean targets are made without the rows' own.
    """
    codes = values.astype(np.intp)
    mass = np.bincount(codes, weights, codes.max() + 2)
    present = np.count_nonzero(mass)
    common = np.argsort(-mass, kind="stable")[: min(present, settings.MOST_INDICATORS)]
    if present > settings.MOST_INDICATORS:
        common = common[mass[common] >= settings.COMMON_SHARE * mass.sum()]
    elif present == 2:
        common = common[:1]
    table = (np.arange(len(mass)) == common[:, None]).astype(float)
    table[:, mass == 0] = mass[common, None] / mass.sum()
    features = Lookup(table).encode(values)
    if present <= settings.MOST_INDICATORS:
        return Lookup(table), features
    means = np.zeros(len(codes))
    for train, test in splits:
        means[test] = _shrunk_means(codes[train], y[train], weights[train], len(mass))[codes[test]]
    table = np.vstack([table, _shrunk_means(codes, y, weights, len(mass))])
    return Lookup(table), [*features, means]


def fit_encoding(
    data: TrainingData, kinds: list[Kind], splits: list[Split]
) -> tuple[Encoding, Array]:
    """Also return the training rows' features. Later splits take the place of earlier ones."""
    columns: list[Numbers | Lookup] = []
    features: list[Array] = []
    owners: list[int] = []
    for index, (values, kind) in enumerate(zip(data.X.T, kinds, strict=True)):
        column: Numbers | Lookup
        if kind == "category":
            column, encoded = _fit_lookup(values, data.y, data.weights, splits)
        else:
            column = _fit_numbers(values, kind == "time")
            encoded = column.encode(values)
        columns.append(column)
        features += encoded
        owners += [index] * len(encoded)
    table = np.array(features, dtype=float)
    kept = varies(table.min(axis=1), table.max(axis=1))
    return Encoding(columns, kept, np.array(owners)[kept]), table[kept].T

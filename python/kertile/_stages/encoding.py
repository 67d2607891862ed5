"""Turns columns of numbers, category codes and times into complete numeric features."""

import numpy as np

from kertile._data import Array, Rows
from kertile._frames import Kind
from kertile._splits import Split

MOST_INDICATORS = 12
_DAY = 86_400.0
_CYCLES = np.array([_DAY, 7 * _DAY, 365.2425 * _DAY])


class Numbers:
    """A missing value becomes the median, and is flagged if any was missing in training."""

    def __init__(self, values: Array, is_time: bool) -> None:
        known = values[~np.isnan(values)]
        self.flags_missing = len(known) < len(values)
        self.fill = np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0.0
        self.cycles = _CYCLES[:0]
        if is_time and len(known):
            self.cycles = _CYCLES[np.ptp(known) >= 1.5 * _CYCLES]

    def encode(self, values: Array) -> list[Array]:
        missing = np.isnan(values)
        values = np.where(missing, self.fill, values)
        features = [values, missing] if self.flags_missing else [values]
        for cycle in self.cycles:
            angle = 2 * np.pi * (values % cycle / cycle)
            features += [np.sin(angle), np.cos(angle)]
        return features


def _shrunk_means(codes: Rows, y: Array, weights: Array, count: int) -> Array:
    """Return each category's mean target, less the overall mean and shrunk as noise demands."""
    y = y - np.average(y, weights=weights)
    mass, total = np.bincount(codes, weights, count), np.bincount(codes, weights * y, count)
    present = int(np.count_nonzero(mass))
    within = float(weights @ (y - total[codes] / mass[codes]) ** 2) / max(len(y) - present, 1)
    variance = float(np.average(y**2, weights=weights)) + 1e-300
    return total / (mass + max(within / max(variance - within, variance / 100), 0.1))


class Categories:
    """The commonest categories get an indicator each. If there are more, a mean target as well.

    Code 0 is a category not seen in training, and it gets the features' averages.
    """

    def __init__(self, values: Array, y: Array, weights: Array) -> None:
        codes = values.astype(np.intp)
        mass = np.bincount(codes, weights, codes.max() + 2)
        present = np.count_nonzero(mass)
        common = np.argsort(-mass, kind="stable")[: min(present, MOST_INDICATORS)]
        self.has_means = present > MOST_INDICATORS
        if self.has_means:
            common = common[mass[common] >= 0.02 * mass.sum()]
        elif present == 2:
            common = common[:1]
        self.table = (np.arange(len(mass)) == common[:, None]).astype(float)
        self.table[:, mass == 0] = mass[common, None] / mass.sum()
        if self.has_means:
            self.table = np.vstack([self.table, _shrunk_means(codes, y, weights, len(mass))])

    def encode(self, values: Array) -> list[Array]:
        return list(self.table.take(values.astype(np.intp), axis=1, mode="clip"))

    def held_out_means(self, values: Array, y: Array, weights: Array, splits: list[Split]) -> Array:
        """Return the last feature for the training rows, without their own targets in it."""
        codes, means = values.astype(np.intp), np.zeros(len(values))
        for train, test in splits:
            found = _shrunk_means(codes[train], y[train], weights[train], self.table.shape[1])
            means[test] = found[codes[test]]
        return means


class Encoding:
    def fit(
        self, X: Array, kinds: list[Kind], y: Array, weights: Array, splits: list[Split]
    ) -> Array:
        """Return the training rows' features. Later splits take the place of earlier ones."""
        self.columns: list[Numbers | Categories] = []
        features: list[Array] = []
        owners: list[int] = []
        for index, (values, kind) in enumerate(zip(X.T, kinds, strict=True)):
            column = (
                Categories(values, y, weights)
                if kind == "category"
                else Numbers(values, kind == "time")
            )
            encoded = column.encode(values)
            if isinstance(column, Categories) and column.has_means:
                encoded[-1] = column.held_out_means(values, y, weights, splits)
            self.columns.append(column)
            features += encoded
            owners += [index] * len(encoded)
        table = np.array(features, dtype=float)
        low, high = table.min(axis=1) / 2, table.max(axis=1) / 2
        self.varies = high - low > 2 * np.finfo(float).eps * np.abs(high + low)
        self.owners = np.array(owners)[self.varies]
        return table[self.varies].T

    def apply(self, X: Array) -> Array:
        pairs = zip(self.columns, X.T, strict=True)
        features = [feature for column, values in pairs for feature in column.encode(values)]
        return np.array(features, dtype=float)[self.varies].T

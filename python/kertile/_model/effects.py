"""Categories as random effects: each value shifts a response by a draw from a normal law.

A value's estimate is its rows' mean residual, shrunk as far as they are few, and it has a posterior
variance. Columns take turns to explain what the others leave of each row, given the other rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kertile._model import settings
from kertile._types import Array, Rows
from kertile._validation.plan import Validation, is_nested


class Normal(NamedTuple):
    mean: Array
    variance: Array


@dataclass(frozen=True)
class Effects:
    """The columns' tables, end to end. The last entry of each serves all higher codes."""

    bounds: Rows
    means: Array
    variances: Array

    def predict(self, labels: Rows) -> Normal:
        places = np.minimum(self.bounds[:-1] + labels, self.bounds[1:] - 1)
        return Normal(self.means[places].sum(axis=1), self.variances[places].sum(axis=1))

    def tables(self) -> list[Normal]:
        spans = map(slice, self.bounds[:-1], self.bounds[1:])
        return [Normal(self.means[span], self.variances[span]) for span in spans]

    def with_columns(self, count: int) -> "Effects":
        """Add columns until there are so many. Their values have no effect."""
        tables = self.tables()
        return _join(tables + [Normal(np.zeros(1), np.zeros(1))] * (count - len(tables)))

    def with_values(self, column: int, codes: Rows, variance: float) -> "Effects":
        """Give these values of a column effects that are not known yet."""
        tables = self.tables()
        tables[column] = _covering(tables[column], codes)
        tables[column].variance[codes] = variance
        return _join(tables)


def _join(tables: list[Normal]) -> Effects:
    bounds = np.cumsum([0, *(len(table.mean) for table in tables)])
    return Effects(bounds, *np.hstack([np.empty((2, 0)), *tables]))


def _covering(table: Normal, codes: Rows) -> Normal:
    """Return a copy in which each of the codes has an entry of its own."""
    places = np.arange(max(len(table.mean), codes.max() + 2))
    return Normal(*(part.take(places, mode="clip") for part in table))


def unseen_variance(values: int) -> float:
    """Return a new value's variance, over that of the `values` seen, as Student's t has it."""
    return (values + 1) / max(values - 3, 1)


@dataclass(frozen=True)
class Evidence:
    """What each row says of its value's effect, in one column."""

    codes: Rows
    precision: Array
    pull: Array  # The precision times the residual.
    prior: float  # The variance between values.

    def _posterior(self, precision: Array, pull: Array) -> Normal:
        variance = self.prior / (1 + self.prior * np.maximum(precision, 0))
        return Normal(variance * pull, variance)

    def _sums(self, codes: Rows, rows: Rows | slice = slice(None)) -> Array:
        parts, count = (self.precision, self.pull), codes.max() + 2
        return np.array([np.bincount(codes[rows], part[rows], count) for part in parts])

    def without_own_row(self) -> Normal:
        return self._posterior(*self._sums(self.codes)[:, self.codes] - [self.precision, self.pull])

    def held_out(self, validation: Validation) -> Normal:
        """A column that names the groups is taken as known: a new group's variance is the prior."""
        if validation.groups is not None and is_nested(self.codes, validation.groups):
            return self.without_own_row()
        pairs = np.unique(self.codes * len(self.codes) + validation.folds, return_inverse=True)[1]
        sums = self._sums(self.codes)[:, self.codes] - self._sums(pairs)[:, pairs]
        for train, test in validation.splits * validation.refits:
            sums[:, test] = self._sums(self.codes, train)[:, self.codes[test]]
        return self._posterior(*sums)

    def table(self) -> Normal:
        precision, pull = self._sums(self.codes)
        mean, variance = self._posterior(precision, pull)
        variance[precision == 0] *= unseen_variance(int(np.count_nonzero(precision)))
        return Normal(mean, variance)


@dataclass(frozen=True)
class EffectsFit:
    columns: list[Evidence]
    means: Array  # For each column and row, given the other rows.
    variances: Array

    def without_own_row(self) -> Normal:
        return Normal(self.means.sum(axis=0), self.variances.sum(axis=0))

    def held_out(self, validation: Validation) -> Normal:
        parts = [column.held_out(validation) for column in self.columns]
        return Normal(*np.sum(parts, axis=0)) if parts else self.without_own_row()

    def priors(self) -> Array:
        """Return each column's variance between values."""
        return np.array([column.prior for column in self.columns])

    def result(self) -> Effects:
        return _join([column.table() for column in self.columns])


def no_effects(labels: Rows) -> EffectsFit:
    return EffectsFit([], *np.zeros((2, *labels.T.shape)))


def _weigh(codes: Rows, residuals: Array, precision: Array) -> Evidence:
    """The variance between values is the covariance of two rows that share one.

    That needs no estimate of the noise, and a value with one row says nothing of it.
    """
    mass = np.bincount(codes, precision)
    pairs = mass**2 - np.bincount(codes, precision**2)
    prior = 0.0
    for _ in range(settings.EFFECT_ROUNDS):
        shrunk = 1 / (1 + prior * mass)
        centre = shrunk @ np.bincount(codes, precision * residuals) / (shrunk @ mass)
        pull = precision * (residuals - centre)
        products = np.bincount(codes, pull) ** 2 - np.bincount(codes, pull**2)
        prior = max(float(shrunk**2 @ products / (shrunk**2 @ pairs + 1e-300)), 0.0)
    return Evidence(codes, precision, pull, prior)


def fit_effects(labels: Rows, response: Array, noise: Array, start: EffectsFit) -> EffectsFit:
    """Give each column one turn, going on from `start`. `noise` is a variance for each row.

    Columns with fewer values go first, so that a district explains what its schools share.
    """
    means, variances = start.means.copy(), start.variances.copy()
    columns = {}
    for index in np.argsort(labels.max(axis=0), kind="stable"):
        means[index] = variances[index] = 0
        precision = 1 / (noise + variances.sum(axis=0))
        columns[index] = _weigh(labels[:, index], response - means.sum(axis=0), precision)
        means[index], variances[index] = columns[index].without_own_row()
    return EffectsFit([columns[index] for index in sorted(columns)], means, variances)


def _given(prior: Normal, precision: Array, pull: Array) -> Normal:
    """`pull` is the precision times the residual from the prior's mean."""
    variance = prior.variance / (1 + prior.variance * np.maximum(precision, 0))
    return Normal(prior.mean + variance * pull, variance)


def update_effects(
    effects: Effects, labels: Rows, response: Array, noise: Array
) -> tuple[Effects, Normal]:
    """Take in new rows, with the effects so far as the prior.

    Also return each new row's effect, given all the other rows.
    """
    priors = [_covering(*pair) for pair in zip(effects.tables(), labels.T, strict=True)]
    tables, (means, variances) = list(priors), np.zeros((2, *labels.T.shape))
    for index, codes in enumerate(labels.T):
        means[index], variances[index] = (part[codes] for part in priors[index])
    for index in list(range(len(priors))) * settings.EFFECT_SWEEPS:
        codes, prior = labels[:, index], priors[index]
        own = Normal(prior.mean[codes], prior.variance[codes])
        means[index], variances[index] = own.mean, 0
        precision = 1 / (noise + variances.sum(axis=0))
        parts = np.array([precision, precision * (response - means.sum(axis=0))])
        sums = np.array([np.bincount(codes, part, len(prior.mean)) for part in parts])
        tables[index] = _given(prior, *sums)
        means[index], variances[index] = _given(own, *(sums[:, codes] - parts))
    return _join(tables), Normal(means.sum(axis=0), variances.sum(axis=0))

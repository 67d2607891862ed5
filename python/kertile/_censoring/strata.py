"""Parts the rows into strata, within each of which the bounds do not depend on the inputs.

The strata are the leaves of a tree, which grows while a log-rank test tells the bounds of two sides
apart. Beside the columns it may cut along one linear index of them all.
"""

from dataclasses import dataclass

import numpy as np

from kertile._censoring.kaplan_meier import hazards
from kertile._inputs.columns import Kind
from kertile._types import Array, Flags, Rows

_LEAST_ROWS = 20  # In a stratum, and for a category's value to be placed by its own bounds.
_MOST_ROWS = 10_000  # Grow the tree, which may still have hundreds of leaves.
_MOST_DEPTH = 16  # Bounds the time where cuts peel off few rows.
_MOST_INDEXED = 100  # Columns. Those that say most of the bounds are enough for the index.
_CLEAR = 14.0  # A squared z-score, which the best cut reaches in a few per cent of tables by luck.


@dataclass(frozen=True)
class Axes:
    """The columns as numbers without gaps, and then the index."""

    recoded: Rows  # The categories whose values are put in the order of their bounds,
    tables: list[Array]  # by these numbers. The last is for values that are new.
    fills: Array  # For gaps, in the index.
    slopes: Array

    def apply(self, X: Array) -> Array:
        X = X.copy()
        for column, table in zip(self.recoded, self.tables, strict=True):
            X[:, column] = table[np.minimum(X[:, column].astype(np.intp), len(table) - 1)]
        is_gap = np.isnan(X)
        with np.errstate(over="ignore", invalid="ignore"):  # A far row may go to either side.
            index = np.where(is_gap, 0, X - self.fills) @ self.slopes
        return np.column_stack([np.where(is_gap, -np.inf, X), index])


@dataclass(frozen=True)
class Strata:
    """A tree. Each array has an entry for each node."""

    axes: Axes
    columns: Rows
    cuts: Array  # Rows above go to the second child.
    children: Rows  # The first of two, or 0 at a leaf.

    def find(self, X: Array) -> Rows:
        """Return each row's leaf."""
        points, nodes = self.axes.apply(X), np.zeros(len(X), np.intp)
        while len(rows := np.flatnonzero(self.children[nodes])):
            at = nodes[rows]
            nodes[rows] = self.children[at] + (points[rows, self.columns[at]] > self.cuts[at])
        return nodes

    def members(self, X: Array) -> dict[int, Rows]:
        """Return the rows of each leaf that has any."""
        nodes = self.find(X)
        order = np.argsort(nodes, kind="stable")
        leaves, firsts = np.unique(nodes[order], return_index=True)
        return dict(zip(leaves.tolist(), np.split(order, firsts[1:]), strict=True))


def _surprises(y: Array, censored: Flags, weights: Array) -> tuple[Array, Array]:
    """Return by how much each row was censored sooner than expected, and the variance of that."""
    values, shares = hazards(y, censored, weights)
    expected = shares.cumsum()[values.searchsorted(y)]
    return weights * (censored - expected), weights**2 * expected


def _order_values(codes: Rows, surprises: Array, variances: Array) -> Array | None:
    """Return a number for each code, if the values' bounds clearly differ."""
    is_common = np.append(np.bincount(codes) >= _LEAST_ROWS, False)
    totals, sizes = (np.append(np.bincount(codes, part), 0) for part in (surprises, variances))
    effects, count = is_common * totals / (sizes + 1), is_common.sum()
    return effects if effects @ totals > count + np.sqrt(2 * _CLEAR * count) else None


def _fit_axes(X: Array, kinds: list[Kind], surprises: Array, variances: Array) -> Axes:
    tables = {
        int(column): table
        for column in np.flatnonzero(np.equal(kinds, "category"))
        if (table := _order_values(X[:, column].astype(np.intp), surprises, variances)) is not None
    }
    recoded, zeros = np.array(list(tables), np.intp), np.zeros(X.shape[1])
    X = Axes(recoded, list(tables.values()), zeros, zeros).apply(X)[:, :-1]
    is_known = np.isfinite(X)
    X = np.where(is_known, X, 0)
    units = np.maximum(np.abs(X).max(axis=0), 1e-300)
    means = (X / units).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    centred = is_known * (X / units - means)
    norms = np.maximum(np.linalg.norm(centred, axis=0), 1e-8)
    main = np.argsort(-np.abs(surprises @ centred) / norms, kind="stable")[:_MOST_INDEXED]
    slopes = zeros.copy()
    slopes[main] = np.linalg.lstsq(centred[:, main] / norms[main], surprises, rcond=1e-6)[0]
    with np.errstate(over="ignore"):
        slopes = np.nan_to_num(slopes / norms / units)
    return Axes(recoded, list(tables.values()), means * units, slopes)


def _best_cut(
    points: Array, surprises: Array, variances: Array, needed: Array
) -> tuple[int, float] | None:
    """Of the clear cuts, return the one that moves most, which favours even sides."""
    best, found, inner = 0.0, None, slice(_LEAST_ROWS - 1, -_LEAST_ROWS)
    for column, values in enumerate(points.T):
        order = np.argsort(values, kind="stable")
        ordered, sizes = values[order], variances[order].cumsum()
        moved = surprises[order].cumsum()[inner] ** 2
        is_clear = moved * sizes[-1] > needed[column] * (sizes * (sizes[-1] - sizes) + 1e-9)[inner]
        moved *= is_clear & (ordered[inner] < np.roll(ordered, -1)[inner])
        if moved.max(initial=0) > best:
            best, at = moved.max(), _LEAST_ROWS - 1 + moved.argmax()
            found = column, float(ordered[at] / 2 + ordered[at + 1] / 2)
    return found


def fit_strata(X: Array, kinds: list[Kind], y: Array, censored: Flags, weights: Array) -> Strata:
    """The weights are positive."""
    some = np.argsort(y, kind="stable")[:: -(-len(y) // _MOST_ROWS)]
    X, y, censored, weights = X[some], y[some], censored[some], weights[some] / weights[some].mean()
    axes = _fit_axes(X, kinds, *_surprises(y, censored, weights))
    points, needed = axes.apply(X), np.full(X.shape[1] + 1, _CLEAR + 2 * np.log(X.shape[1]))
    needed[-1] += min(X.shape[1], _MOST_INDEXED)  # The index was fitted to these rows.
    nodes, splits = [(np.arange(len(y)), 0)], []
    for rows, depth in nodes:
        surprises = _surprises(y[rows], censored[rows], weights[rows])
        cut = _best_cut(points[rows], *surprises, needed) if depth < _MOST_DEPTH else None
        splits.append((0, 0.0, 0) if cut is None else (*cut, len(nodes)))
        if cut is not None:
            is_above = points[rows, cut[0]] > cut[1]
            nodes += [(rows[~is_above], depth + 1), (rows[is_above], depth + 1)]
    columns, cuts, children = zip(*splits, strict=True)
    return Strata(axes, np.array(columns, np.intp), np.array(cuts), np.array(children, np.intp))

"""Shapley values of any function of rows, against a background.

A walk turns a background row into the explained one, a column at a time, and credits each change of
the function to its column. The values are the mean over all orders and all background rows. Any
walks add up exactly, and their order matters only where columns interact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import comb, ndtri
from scipy.stats import rankdata

from kertile._types import Array, Rows

_BLOCK_VALUES = 2**17  # In a table of rows on the way.
_TOLERANCE = 0.004  # Of a value's standard error, in the function's deviations: a fifth of 2%.
_FAR_DEVIATIONS = 10  # A row further from the mean has values too large to need that.
_LEAST_FREEDOM = 40  # Degrees of it, before a standard error is believed.
_MOST_ROUNDS = 32  # Of walks there and back. Up to 9 columns, the exact values cost less.
_ORDERS = 256  # To choose among, for a single walk,
_BALANCED_COLUMNS = 20  # by how they order so many of the most important columns.


@dataclass(frozen=True)
class Game:
    function: Callable[[Array], Array]
    background: Array
    starts: Array  # The function at the background's rows.

    @property
    def base(self) -> float:
        return float(self.starts.mean())

    def walk(self, X: Array, ends: Array, ranks: Rows) -> Array:
        """Return the credits, for each row of X, each background row and each column.

        `ends` is the function at X, and `ranks` each column's turn in each background row's walk.
        """
        rows = self.background
        differs = (X[:, None] != rows) & ~(np.isnan(X[:, None]) & np.isnan(rows))
        changes = np.take_along_axis(differs, ranks.argsort()[None], axis=2)
        made = changes.cumsum(axis=2)
        is_over = made == made[:, :, -1:]

        # Only a turn that changes the row needs the function, and the last such gives the row of X.
        values = np.zeros(changes.shape)
        turns, size = np.argwhere(changes & ~is_over), _BLOCK_VALUES // X.shape[1] + 1
        for first in range(0, len(turns), size):
            row, start, turn = turns[first : first + size].T
            mixed = np.where(ranks[start] <= turn[:, None], X[row], rows[start])
            values[row, start, turn] = self.function(mixed)
        latest = np.maximum.accumulate(changes * np.arange(X.shape[1]), axis=2)
        values, starts = np.take_along_axis(values, latest, axis=2), self.starts[None, :, None]
        values = np.where(made == 0, starts, np.where(is_over, ends[:, None, None], values))
        steps = np.diff(values, prepend=np.broadcast_to(starts, (*values.shape[:2], 1)))
        return np.take_along_axis(steps, ranks[None], axis=2)

    def exact(self, x: Array) -> Array:
        """Return one row's values, from every set of its columns in every background row."""
        rows, count = self.background, len(x)
        sets = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        parts = np.array_split(sets, min(len(sets) * rows.size // _BLOCK_VALUES + 1, len(sets)))
        found = [self.function(np.where(own[:, None], x, rows).reshape(-1, count)) for own in parts]
        gains = (np.concatenate(found).reshape(len(sets), -1) - self.starts).mean(axis=1)
        others = sets.sum(axis=1, keepdims=True) - sets
        return gains @ (np.where(sets, 1, -1) / (count * comb(count - 1, others)))

    def refined(self, X: Array, ends: Array) -> Array:
        """Walk in random orders and their reverses, until each row's values are sure.

        Such a pair is exact if columns interact no more than two at a time. A row that would need
        more walks than there are sets of columns gets its exact values.
        """
        size, random = len(self.background), np.random.default_rng(0)
        plain = np.broadcast_to(np.arange(X.shape[1]), self.background.shape)
        exact_rounds = 2 ** min(X.shape[1], 30) / (2 * X.shape[1])
        spread = np.hypot.reduce(self.starts - self.base) / np.sqrt(size)
        units = np.maximum(spread, np.abs(ends - self.base) / _FAR_DEVIATIONS)
        units[units == 0] = 1
        means, squares = np.zeros((2, len(X), *plain.shape))
        needed, count = np.full(len(X), np.ceil(1 + _LEAST_FREEDOM / size)), 0
        while count < _MOST_ROUNDS:
            is_exact = exact_rounds <= np.minimum(needed, _MOST_ROUNDS)
            if not len(unsure := np.flatnonzero((needed > count) & ~is_exact)):
                break
            ranks, count = random.permuted(plain, axis=1), count + 1
            pair = [self.walk(X[unsure], ends[unsure], own) for own in (ranks, ranks.max() - ranks)]
            news = (pair[0] + pair[1]) / 2 / units[unsure, None, None] - means[unsure]
            means[unsure] += news / count
            squares[unsure] += news**2 * (1 - 1 / count)
            if count - 1 >= _LEAST_FREEDOM / size:
                variances = squares[unsure].mean(axis=1).max(axis=1) / size / (count - 1)
                needed[unsure] = variances / _TOLERANCE**2
        values = means.mean(axis=1) * units[:, None]
        for row in np.flatnonzero(is_exact):
            values[row] = self.exact(X[row])
        return values


def balanced_ranks(rows: Array, worth: Array) -> Rows:
    """Give each background row an order, so that two columns come first equally often.

    That is so among the rows with high, middling and low values of either column too, which cancels
    most of a smooth interaction's error. Each row in turn takes the order that best mends the rest.
    """
    plain = np.broadcast_to(np.arange(rows.shape[1]), (_ORDERS, rows.shape[1]))
    ranks = np.random.default_rng(0).permuted(plain, axis=1)
    leading = np.argsort(-worth, kind="stable")[:_BALANCED_COLUMNS]
    first, second = np.array(list(combinations(range(len(leading)), 2)), np.intp).reshape(-1, 2).T
    signs = np.sign(ranks[:, leading[first]] - ranks[:, leading[second]]).astype(np.float32)
    places = (rankdata(np.nan_to_num(rows[:, leading], nan=np.inf), axis=0) - 0.5) / len(rows)
    scores = ndtri(places)
    waves = np.stack([np.ones(scores.shape), scores, np.cos(2 * np.pi * places)], axis=1)
    waves *= np.sqrt(worth[leading])
    features = waves[:, :, None, first] * waves[:, None, :, second]
    features = features.reshape(len(rows), 9, -1).astype(np.float32)

    chosen = np.arange(len(rows)) % _ORDERS
    excess = np.einsum("bfp,bp->fp", features, signs[chosen])
    for row in range(len(rows)):
        excess -= features[row] * signs[chosen[row]]
        chosen[row] = np.argmin(signs @ np.einsum("fp,fp->p", excess, features[row]))
        excess += features[row] * signs[chosen[row]]
    return ranks[chosen]


def shapley_values(
    function: Callable[[Array], Array], X: Array, background: Array, worth: Array, refine: bool
) -> tuple[Array, float]:
    """Also return the function's mean over the background. `worth` is each column's importance.

    Without `refine`, each background row walks once.
    """
    starts, ends = np.split(function(np.vstack([background, X])), [len(background)])
    game, values = Game(function, background, starts), np.empty(X.shape)
    ranks = None if refine else balanced_ranks(background, worth)
    size = _BLOCK_VALUES // background.size + 1
    for block in (slice(first, first + size) for first in range(0, len(X), size)):
        if ranks is None:
            values[block] = game.refined(X[block], ends[block])
        else:
            values[block] = game.walk(X[block], ends[block], ranks).mean(axis=1)
    return values, game.base

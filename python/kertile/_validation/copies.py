"""Finds the rows that are copies of others.

Rows *tie* if their inputs and targets agree, exactly or nearly, and are *twins* if their inputs do.
Ties are copies where there are far more of them than chance explains.
"""

import numpy as np
from numpy.typing import NDArray

from kertile._types import Array, Flags, Rows
from kertile._validation.near_ties import number_near_ties

# Ties are copies if chance explains at most this share of them.
_CHANCE_SHARE = 0.2
# By chance, this many sets of ties all have an even size once in a million tables.
_LEAST_EVEN_SETS = 20
_MOST_REPEATS = 10  # Of a row, that even a tiny table may hold as copies.
_TIMES = 3e8, 5e9  # Seconds from 1970, for the years 1980 to 2128.
# A time is real if, without it, twins differ in the target this many times as often as they tie.
# Three measurements of each input, loaded twice, reach it.
_MOST_CHANGES = 4
_DECIMALS = range(2, 7)  # What exports round to. Further decimals leave near ties.
_ROUNDED_SHARE = 0.2  # By chance, a tenth of the numbers end in a zero.


def find_copies(X: Array, y: Array, categorical: Flags) -> Rows:
    """Give each row the number of the first row that it is a copy of, or else its own.

    X holds NaN for gaps, codes in the `categorical` columns, and times as seconds.
    """
    ordered = np.sort(X.T, axis=1)
    varying = ~np.isnan(ordered[:, 0]) & (ordered[:, 0] != ordered[:, -1])
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        distinct = (ordered[:, 1:] > ordered[:, :-1]).all(axis=1)
        coarse = categorical | _on_lattice(ordered)
    times = ~categorical & (_TIMES[0] < ordered[:, 0]) & (ordered[:, -1] < _TIMES[1])
    stamps = varying & (times | (distinct & coarse))
    own = np.arange(len(y))
    findings = [own]
    # Ids and times may say only when a row was stored, so rows are compared without them too.
    for kept in [varying, varying & ~stamps][: 1 + stamps.any()]:
        if kept.any():
            ignored = varying & ~kept
            findings += [
                _find(
                    *version,
                    categorical[kept],
                    stamped=bool(ignored.any()),
                    timed=bool(times[ignored].any()),
                    coarse=bool(coarse[kept].all()),
                )
                for version in _versions(X if kept.all() else X[:, kept], y)
            ]
    return min(findings, key=lambda firsts: np.sum(firsts == own))


def _versions(X: Array, y: Array) -> list[tuple[Array, Array]]:
    """Return the table, and if only some of its rows were rounded, the table rounded likewise.

    Among small or coarse numbers, rounding moves a copy too far for it to be a near tie.
    """
    values, places = np.unique(y, return_inverse=True)  # Or a pile of zeros would look rounded.
    inputs, targets = _round_alike(X), _round_alike(values[:, None])[places, 0]
    return [(X, y)] if inputs is X and np.array_equal(targets, y) else [(X, y), (inputs, targets)]


def _round_alike(X: Array) -> Array:
    """Round to the fewest decimals that hold many rows exactly, or else return X itself."""
    if not np.fmax.reduce(np.abs(X), axis=None) < 1e300:  # Rounding would overflow.
        return X
    for decimals in _DECIMALS:
        rows = np.arange(len(X))
        for column in X.T:
            values = column[rows]
            rows = rows[~(np.abs(values.round(decimals) - values) > 0)]
            if len(rows) < _ROUNDED_SHARE * len(X):
                break
        else:
            return X if len(rows) == len(X) else X.round(decimals)
    return X


def _on_lattice(ordered: Array) -> Flags:
    """Tell which sorted rows hold whole numbers, or would in other units."""
    head = ordered[:, :1000]  # No continuous column passes for so long.
    gaps = np.diff(head, axis=1)
    steps = gaps / np.min(gaps, axis=1, where=gaps > 0, initial=np.inf, keepdims=True)
    even = ~(np.abs(steps - np.round(steps)) > 1e-3).any(axis=1)
    return even | ~(np.abs(head - np.round(head)) > 0).any(axis=1)


def _hashes(X: Array) -> NDArray[np.uint64]:
    """Return a 64-bit digest of each row, by the mixing steps of SplitMix64."""
    salts = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    digests = []
    for block in np.array_split(X, X.size // 2**16 + 1):  # Each stays in the cache.
        bits = np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64) + salts
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        digests.append((bits ^ (bits >> np.uint64(31))).sum(axis=1))
    return np.concatenate(digests)


def _number(values: NDArray[np.generic]) -> Rows:
    return np.unique(values, return_inverse=True)[1]


def _sizes(numbers: Rows) -> Rows:
    """Count, for each row, the rows with its number."""
    return np.bincount(numbers)[numbers]


def _firsts(numbers: Rows) -> Rows:
    """Return the first row with each number."""
    firsts = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(firsts, numbers, np.arange(len(numbers)))
    return firsts


def _with_near_ties(X: Array, y: Array, categorical: Flags, exact: Rows, twins: Rows) -> Rows:
    """Join those of the `exact` sets that nearly tie. Categories and gaps must match."""
    rows = np.sort(_firsts(exact))
    table = X if len(rows) == len(X) else X[rows]
    numbers = table[:, ~categorical] if categorical.any() else table
    gaps = np.isnan(numbers)
    kinds = np.zeros(len(rows), np.intp)
    if categorical.any() or gaps.any():
        kinds = _number(_hashes(np.column_stack([table[:, categorical], gaps])))
        numbers = np.where(gaps, np.fmin.reduce(numbers, axis=0), numbers)
    joined = np.empty(len(rows), np.intp)
    joined[exact[rows]] = number_near_ties(numbers, y[rows], kinds, twins[rows])
    return joined[exact]


def _find(
    X: Array, y: Array, categorical: Flags, *, stamped: bool, timed: bool, coarse: bool
) -> Rows:
    """Find the copies by all of X's columns.

    `stamped` says that others were left out, `timed` that one of those was a time, and `coarse`
    that X has only categories and lattices.
    """
    own = np.arange(len(y))
    twins, targets = _number(_hashes(X)), _number(y)
    exact = twins if twins.max() + 1 == len(y) else _number(twins * len(y) + targets)
    ties = _with_near_ties(X, y, categorical, exact, twins)
    if ties.max() + 1 == len(y):
        return own
    if ties.max() < exact.max():
        twins = _with_near_ties(X, np.zeros(len(y)), categorical, twins, twins)
    sizes = _sizes(ties)
    others = np.maximum(_sizes(twins) - sizes, 0)  # The twins with another target.
    if timed and others.sum() > _MOST_CHANGES * np.sum(sizes - 1):
        return own
    shares = (np.maximum(_sizes(targets), sizes) - 1) / (len(y) - 1)
    # A target that follows from a few coarse inputs repeats whenever they do.
    follows = stamped and coarse and not others.any()
    chances = np.maximum.reduce(
        [
            _chance_twins(X) * (1 if follows else shares),
            _chance_among_twins(twins, targets, ties, others, shares),
            # What fills much of a table is a common value.
            (sizes > _MOST_REPEATS) * (sizes - 1) / (ties.max() + 1),
        ]
    )
    copied = _beyond_chance(ties, chances)
    copies = np.where(copied, _firsts(ties)[ties], own)
    # If the whole table was repeated, its chance ties were too, and they are dealt out again.
    repeats = np.gcd.reduce(sizes)
    if repeats > 1 and (copied.any() or (not stamped and ties.max() + 1 >= _LEAST_EVEN_SETS)):
        rest = own[~copied][np.argsort(ties[~copied], kind="stable")]
        copies[rest] = np.repeat(rest[::repeats], repeats)
    return copies


def _chance_twins(X: Array) -> Array:
    """Return how many twins each row would have if the columns were independent."""
    expected = np.full(len(X), len(X) - 1.0)
    for column in X.T:
        expected *= (_sizes(_number(column)) - 1) / (len(X) - 1)
        if expected.sum() < 1e-9:  # No further column can change a verdict.
            break
    return expected


def _chance_among_twins(
    twins: Rows, targets: Rows, ties: Rows, others: Rows, shares: Array
) -> Array:
    """Return how many of each row's twins would tie with it, as repeated measurements.

    The twins with `others` targets show how many are such measurements. One of those ties as often
    as any row `shares` the target, and no less often than it has the next target up.
    """
    count = others + _sizes(ties) - 1
    measured = min((others.sum() + 1) / (count @ (1 - shares) + 1), 1)
    cells, firsts, sizes = np.unique(
        twins * (len(twins) + 1) + targets, return_index=True, return_counts=True
    )
    misses = (np.diff(cells) == 1) & (np.diff(ties[firsts]) != 0)
    next_up = (sizes[:-1] * sizes[1:]) @ misses / max(count.sum(), 1)
    return count * np.maximum(measured * shares, next_up)


def _beyond_chance(ties: Rows, chances: Array) -> Flags:
    """Tell which rows are copies, given how many ties chance would give each.

    This bounds the rate of false discoveries: sets are taken from the least likely up, for as long
    as chance, with a deviation to spare, explains few of those taken.
    """
    worst = np.zeros(ties.max() + 1)
    np.maximum.at(worst, ties, chances)
    levels, places = np.unique(worst[ties], return_inverse=True)
    tied = _sizes(ties) > 1
    expected, found = (np.cumsum(np.bincount(places, part)) / 2 for part in (chances, tied))
    passes = (levels <= _CHANCE_SHARE) & (expected + np.sqrt(expected) <= _CHANCE_SHARE * found)
    return tied & (places <= np.flatnonzero(passes).max(initial=-1))

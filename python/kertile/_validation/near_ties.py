"""Finds the rows that are far nearer to each other than their surroundings explain.

Rows that merely lie densely have at least twice as many neighbours between one radius and three
as within the first, since they fill at least a line. Near copies have none there.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kertile._inputs.scaling import column_scaling
from kertile._types import Array, Rows

# In deviations of each column: from a double's rounding errors, to a change that a model can feel.
_RADII = np.geomspace(1e-12, 0.03, 45)
_SHELL = 3.0
_EXCESS = 5.0  # Near ties must be this many times as common as chance makes them.
_DIRECTIONS = 5  # So many random directions keep distant rows apart, and a tree still prunes.
_NEIGHBOURS = 16  # A row with this many near it is in a crowd, not among its copies.
_PROBES = 512  # Enough rows to notice that one in a hundred has a near copy.
_KNOTS = 33  # Enough to follow the density of a target that spans many decades.
# Equal inputs with unequal targets are repeated measurements, unless the targets agree as well as
# rounding leaves them. This puts the largest radius at 0.03% of the targets' distribution.
_REPEAT_STRETCH = 100.0


def _coordinates(numbers: Array, y: Array, kinds: Rows) -> Array:
    """Return the inputs in a few directions, then the target, then what must match exactly."""
    weights = np.ones(len(y))
    halves = numbers / 2  # Their differences cannot overflow.
    inputs = column_scaling(halves, weights).apply(halves)
    count = inputs.shape[1]
    if count > _DIRECTIONS:
        inputs = inputs @ np.random.default_rng(0).normal(size=(count, _DIRECTIONS))
        count *= _DIRECTIONS
    target = column_scaling(y[:, None], weights).apply(y[:, None])
    return np.column_stack([inputs / np.sqrt(max(count, 1)), target, kinds])


def _shares_below(y: Array) -> Array:
    """Return the distribution function of the distinct targets, smoothed to keep near ones near."""
    values = np.unique(y)
    places = np.unique(np.linspace(0, len(values) - 1, _KNOTS).astype(int))
    # The slope between two denormal targets overflows.
    return np.minimum(np.interp(y, values[places], places / len(values)), 1)


def _radius(distances: Array) -> float:
    """Return the radius that best parts near ties from other neighbours, or 0 if there are none."""
    ordered = distances[np.isfinite(distances[:, 0]), :, None]
    within, around = (ordered <= _RADII).sum(axis=1), (ordered <= _SHELL * _RADII).sum(axis=1)
    crowded = (around > within) | (around == distances.shape[1])
    tied = np.sum((within > 0) & ~crowded, axis=0)
    chance = crowded.sum(axis=0) / (_SHELL - 1)
    # An empty shell is itself a matter of luck, so a few pairs prove nothing.
    gain = np.where(tied > _EXCESS * (chance + 2), tied - chance, 0)
    return float(_RADII[gain.argmax()] * np.sqrt(_SHELL)) if gain.any() else 0.0


def number_near_ties(numbers: Array, y: Array, kinds: Rows, inputs: Rows) -> Rows:
    """Number distinct rows, giving near ties the same number.

    Rows of different `kinds` never tie. Rows with the same number in `inputs` have equal inputs.
    """
    points, shares = _coordinates(numbers, y, kinds), _shares_below(y)
    order = np.argsort(points @ np.sqrt(np.arange(2, points.shape[1] + 2)))
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def neighbours(rows: Rows, reach: float) -> tuple[Array, Rows]:
        distances, others = tree.query(points[rows], _NEIGHBOURS + 1, distance_upper_bound=reach)
        distances[others == rows[:, None]] = np.inf
        row, place = np.nonzero(np.isfinite(distances))
        this, other = rows[row], others[row, place]
        apart = (
            _REPEAT_STRETCH * np.abs(shares[this] - shares[other]) * (inputs[this] == inputs[other])
        )
        distances[row, place] = np.maximum(distances[row, place], apart)
        return distances, others

    probes = order[np.linspace(0, len(y) - 1, min(len(y), _PROBES)).astype(int)]
    distances = np.sort(neighbours(probes, _SHELL * _RADII[-1])[0], axis=1)[:, :_NEIGHBOURS]
    if not (radius := _radius(distances)):
        return np.arange(len(y))
    links, crowded = [], np.zeros(len(y), bool)
    for rows in np.array_split(tree.indices, len(y) // 2**16 + 1):
        distances, others = neighbours(rows, radius)
        crowded[rows] = others[:, -1] < len(y)
        row, place = np.nonzero(distances <= radius)
        links.append(np.array([rows[row], others[row, place]]))
    pairs = np.hstack(links)
    pairs = pairs[:, ~crowded[pairs].any(axis=0)]
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(y), len(y)))
    return connected_components(graph, directed=False)[1].astype(np.intp)

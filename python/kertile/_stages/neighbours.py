"""What the targets of a row's nearest neighbours say about its own."""

import numpy as np

from kertile._data import Array, Rows

NEIGHBOURS = 32


def neighbour_shares(distances: Array, weights: Array, softening: float) -> tuple[Array, Array]:
    """Return each neighbour's share of the say, and the logarithm of their typical distance.

    Shares fall with the square of the distance, and to almost nothing at the last neighbour, so
    that nothing jumps when another takes its place.
    """
    closeness = (np.minimum(distances, 1e30) + softening) ** -2.0
    closeness -= 0.999 * closeness[:, -1:]
    shares = closeness * weights
    return shares / shares.sum(axis=1, keepdims=True), -0.5 * np.log(closeness.sum(axis=1))


def _count_below(rising: Array, levels: Array) -> tuple[Rows, Rows]:
    """Index, for each row and level, the first entry that reaches it. Rows rise from 0 to 1."""
    rows = np.arange(len(rising))[:, None]
    found = np.searchsorted((rising + 2 * rows).ravel(), levels + 2 * rows)
    return rows, np.clip(found - rows * rising.shape[1], 0, rising.shape[1] - 1)


def neighbour_levels(targets: Array, shares: Array, loss: str, levels: Array) -> Array:
    """Return the weighted quantiles or expectiles of each row of `targets`.

    A quantile is averaged over nearby levels, which makes it continuous in the shares.
    """
    order = np.argsort(targets, axis=1)
    targets, shares = np.take_along_axis(targets, order, 1), np.take_along_axis(shares, order, 1)
    least = targets[:, :1]
    targets = targets - least
    mass, moment = np.cumsum(shares, axis=1), np.cumsum(shares * targets, axis=1)
    if loss == "quantile":

        def integral(upto: Array) -> Array:
            at = _count_below(mass, upto)
            return moment[at] - (mass[at] - upto) * targets[at]

        half = np.clip(np.minimum(levels, 1 - levels) / 2, 1e-6, 0.05)
        return least + (integral(levels + half) - integral(levels - half)) / (2 * half)
    below = np.maximum(mass * targets - moment, 0)
    above = np.maximum(moment[:, -1:] - targets + below, 0)
    rows, after = _count_below(below / (below + above + 1e-300), levels)
    at = rows, np.maximum(after - 1, 0)
    tilt = 1 - 2 * levels
    return least + (levels * moment[:, -1:] + tilt * moment[at]) / (levels + tilt * mass[at])

"""Cuts the rows into overlapping cells, by halving them along principal axes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kertile._model import settings
from kertile._model.sampling import scattered
from kertile._types import Array, Rows


def _principal_axis(points: Array) -> Array:
    """Return a unit vector, or zeros if all points are the same."""
    centred = points - points[0]
    centred -= centred.mean(axis=0)
    axis = centred[np.argmax(np.einsum("ij,ij->i", centred, centred))]
    for _ in range(settings.AXIS_ROUNDS):
        axis = (centred @ axis) @ centred
        axis /= np.linalg.norm(axis) or 1.0
    return axis


class _Cloud:
    """The points on one Euclidean scale, numbered in a scattered order. They are not copied."""

    def __init__(self, points: Array, stretch: Array) -> None:
        self.points, self.stretch, self.order = points, stretch, scattered(len(points))

    def along(self, rows: Rows, axis: Array) -> Array:
        parts = np.array_split(self.order[rows], len(rows) * len(axis) // settings.BLOCK_VALUES + 1)
        return np.concatenate([self.points[part] @ (axis * self.stretch) for part in parts])

    def halve(self, rows: Rows, parts: int) -> tuple[Array, float, Rows, Rows]:
        """Return an axis, a threshold on it, and the rows for `parts // 2` parts and the rest."""
        some = self.order[rows[:: max(len(rows) // settings.AXIS_ROWS, 1)]]
        axis = _principal_axis(self.points[some] * self.stretch)
        positions, cut = self.along(rows, axis), len(rows) * (parts // 2) // parts
        order = np.argpartition(positions, cut)
        return axis, positions[order[cut]], np.sort(rows[order[:cut]]), np.sort(rows[order[cut:]])


def compact_blocks(points: Array, stretch: Array, most_rows: int) -> list[Rows]:
    """Return blocks of nearly equal size that hold each row once."""
    cloud = _Cloud(points, stretch)

    def divide(rows: Rows, parts: int) -> list[Rows]:
        if parts == 1:
            return [np.sort(cloud.order[rows])]
        *_, lower, upper = cloud.halve(rows, parts)
        return divide(lower, parts // 2) + divide(upper, parts - parts // 2)

    return divide(np.arange(len(points)), -(-len(points) // most_rows))


@dataclass(frozen=True)
class Partition:
    """A tree whose leaves are the cells. Node i cuts between cells i - 1 and i.

    A point's distance from a cell is the norm of how far it lies on the wrong side of each cut
    above the cell. A cell's weight in a prediction falls smoothly to nothing at its reach.
    """

    axes: Array
    thresholds: Array
    reaches: Array

    def route(self, points: Array) -> Iterator[tuple[int, Rows, Array]]:
        """Yield cells, with the points that each reaches and its weight at them."""
        pending = [(0, len(self.reaches), np.arange(len(points)), np.zeros(len(points)))]
        while pending:
            first, last, rows, squares = pending.pop()
            reach = self.reaches[first:last].max()
            near = squares < reach**2
            rows, squares = rows[near], squares[near]
            if not len(rows):
                continue
            if last - first == 1:
                yield first, rows, (1 - squares / reach**2) ** 2
                continue
            node = (first + last) // 2
            beyond = points[rows] @ self.axes[node] - self.thresholds[node]
            pending.append((first, node, rows, squares + np.maximum(beyond, 0) ** 2))
            if self.axes[node].any():  # Among identical rows, one cell serves for all.
                pending.append((node, last, rows, squares + np.minimum(beyond, 0) ** 2))


def fit_partition(
    points: Array, stretch: Array, count: int
) -> tuple[Partition, list[tuple[Rows, Rows]]]:
    """Also return each cell's own rows, and the nearest others, which it trains on too.

    A cell reaches half as far out as those others lie.
    """
    axes, thresholds, reaches = np.zeros((count, points.shape[1])), np.zeros(count), np.zeros(count)
    cloud, cells, rows = _Cloud(points, stretch), [], np.arange(len(points))
    pending = [(0, count, rows, rows[:0], np.empty(0))]
    while pending:
        first, last, own, others, squares = pending.pop()
        if len(others) > (most := int(settings.CELL_OVERLAP * len(own))):
            nearest = np.argpartition(squares, most)[:most]
            others, squares = others[nearest], squares[nearest]
        if last - first == 1:
            reaches[first] = 1e-9 + np.sqrt(squares.max(initial=0)) / 2
            cells.append((cloud.order[own], cloud.order[others]))
            continue
        node = (first + last) // 2
        axes[node], thresholds[node], lower, upper = cloud.halve(own, last - first)
        sides = ((node, last), upper, lower, -1), ((first, node), lower, upper, 1)
        for half, inside, outside, sign in sides:
            around = np.concatenate([others, outside])
            beyond = np.maximum(sign * (cloud.along(around, axes[node]) - thresholds[node]), 0) ** 2
            beyond[: len(others)] += squares
            pending.append((*half, inside, around, beyond))
    return Partition(axes, thresholds, reaches), cells

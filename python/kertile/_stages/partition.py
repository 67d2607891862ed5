"""Cuts the rows into overlapping cells, by halving them along principal axes."""

from collections.abc import Iterator

import numpy as np

from kertile._data import Array, Rows


def _principal_axis(points: Array) -> Array:
    """Return a unit vector, or zeros if all points are the same."""
    centred = points - points[0]
    centred -= centred.mean(axis=0)
    axis = centred[np.argmax(np.einsum("ij,ij->i", centred, centred))]
    for _ in range(8):
        axis = (centred @ axis) @ centred
        axis /= np.linalg.norm(axis) or 1.0
    return axis


def _halve(points: Array, rows: Rows, parts: int) -> tuple[Array, float, Rows, Rows]:
    """Return an axis, a threshold on it, and the rows for `parts // 2` parts and for the rest."""
    axis = _principal_axis(points[rows[:: max(len(rows) // 500, 1)]])
    positions = points[rows] @ axis
    cut = len(rows) * (parts // 2) // parts
    order = np.argpartition(positions, cut)
    return axis, positions[order[cut]], np.sort(rows[order[:cut]]), np.sort(rows[order[cut:]])


def compact_blocks(points: Array, most_rows: int) -> list[Rows]:
    """Return blocks of nearly equal size that hold each row once."""

    def divide(rows: Rows, parts: int) -> list[Rows]:
        if parts == 1:
            return [rows]
        *_, lower, upper = _halve(points, rows, parts)
        return divide(lower, parts // 2) + divide(upper, parts - parts // 2)

    return divide(np.arange(len(points)), -(-len(points) // most_rows))


class Partition:
    """A tree whose leaves are the cells.

    A point's distance from a cell is the norm of how far it lies on the wrong side of each cut
    above the cell. A cell trains on its own rows and the nearest others. It has a say in
    predictions half as far out as those reach, and its say falls smoothly to nothing there.
    """

    def __init__(self, count: int, dimensions: int) -> None:
        # Node i cuts between cells i - 1 and i.
        self.axes = np.zeros((count, dimensions))
        self.thresholds = np.zeros(count)
        self.reaches = np.full(count, 1e-9)

    def grow(self, points: Array, overlap: float) -> Iterator[tuple[Rows, Rows]]:
        """Place the cuts. Yield each cell's own rows, and `overlap` times as many around them."""
        rows = np.arange(len(points))
        return self._grow(points, overlap, (0, len(self.reaches)), rows, rows[:0], np.empty(0))

    def _grow(
        self,
        points: Array,
        overlap: float,
        span: tuple[int, int],
        own: Rows,
        others: Rows,
        squares: Array,
    ) -> Iterator[tuple[Rows, Rows]]:
        first, last = span
        if len(others) > (most := int(overlap * len(own))):
            nearest = np.argpartition(squares, most)[:most]
            others, squares = others[nearest], squares[nearest]
        if last - first == 1:
            self.reaches[first] += np.sqrt(squares.max(initial=0)) / 2
            yield own, others
            return
        node = (first + last) // 2
        axis, threshold, lower, upper = _halve(points, own, last - first)
        self.axes[node], self.thresholds[node] = axis, threshold
        sides = ((first, node), lower, upper, 1), ((node, last), upper, lower, -1)
        for half, inside, outside, sign in sides:
            around = np.concatenate([others, outside])
            beyond = np.maximum(sign * (points[around] @ axis - threshold), 0) ** 2
            beyond[: len(others)] += squares
            yield from self._grow(points, overlap, half, inside, around, beyond)

    def route(self, points: Array) -> Iterator[tuple[int, Rows, Array]]:
        """Yield cells, with the points that each has a say in and the weight of that say."""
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
            if self.axes[node].any():  # Among identical rows, one cell speaks for all.
                pending.append((node, last, rows, squares + np.minimum(beyond, 0) ** 2))

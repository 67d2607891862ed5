"""How unlike the training rows a new row is, from 0 to 1."""

import numpy as np

from kertile._data import Array


def _smooth_step(values: Array) -> Array:
    values = np.clip(values, 0, 1)
    return values * values * (3 - 2 * values)


class Novelty:
    """A row is novel if it lies well outside the inputs' ranges, or in a gap between the rows."""

    def __init__(self, ranges: Array, relevance: Array, nearest: Array) -> None:
        """`nearest` is each training row's kernel distance to the next."""
        self.low, self.high = ranges
        # An input that hardly matters must be further out to count.
        self.units = (self.high - self.low) / np.sqrt(np.maximum(relevance / relevance.max(), 0.01))
        self.slack = 0.25 + 10 / len(nearest)  # Few rows span only part of the true range.
        self.usual, self.typical = np.quantile(nearest, 0.99), relevance.sum()

    def measure(self, warped: Array, nearest: Array) -> Array:
        outside = np.maximum(np.maximum(self.low - warped, warped - self.high), 0) / self.units
        beyond = _smooth_step((outside.max(axis=1) - self.slack) / 1.5)
        return np.maximum(beyond, _smooth_step((nearest - self.usual) / self.typical - 0.25))

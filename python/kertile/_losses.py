"""The two losses: the value of a residual, and the level of a weighted sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kertile import _core
from kertile._types import Array

_BLOCK_VALUES = 2**15  # Small enough for the processor's cache.


@dataclass(frozen=True)
class Loss:
    """`τ |r|^degree` for a residual `r ≥ 0`, else `(1 - τ) |r|^degree`."""

    name: str  # The core's name for it, and that of the estimators' parameter for the levels.
    degree: int

    def values(self, residuals: Array, levels: Array) -> Array:
        """Return the loss of each residual. They have a column for each level."""
        pinball = residuals * (levels - (residuals < 0))
        return pinball if self.degree == 1 else pinball * np.abs(residuals)

    def means(self, y: Array, predictions: Array, levels: Array, weights: Array) -> Array:
        """Return each level's mean loss."""
        totals = np.zeros(len(levels))
        size = _BLOCK_VALUES // len(levels) + 1
        for first in range(0, len(y), size):
            block = slice(first, first + size)
            totals += weights[block] @ self.values(y[block, None] - predictions[block], levels)
        return totals / weights.sum()

    def sample_levels(self, values: Array, weights: Array, levels: ArrayLike) -> Array:
        """Return the constants of least loss: a weighted sample's quantiles or expectiles."""
        return self.row_levels(values[None], weights[None], np.asarray(levels, float))[0]

    def row_levels(
        self, values: Array, weights: Array, levels: Array, window: float = 0, threads: int = 1
    ) -> Array:
        """The same for each row of `values`.

        An expectile is continuous in the weights. A quantile becomes so with a `window`: it is
        then averaged over the levels that near, or halfway to 0 or 1 if that is nearer.
        """
        windows = np.zeros(len(levels))
        if window and self.degree == 1:
            windows = np.minimum(np.minimum(levels, 1 - levels) / 2, window)
        return _core.sample_levels(values, weights, self.name, levels, windows, threads)


QUANTILE = Loss("quantile", 1)
EXPECTILE = Loss("expectile", 2)
LOSSES = {loss.name: loss for loss in (QUANTILE, EXPECTILE)}


def slice_means(values: Array, weights: Array, edges: Array) -> Array:
    """Return the mean of a weighted sample between each pair of neighbouring levels."""
    middles, halves = (edges[:-1] + edges[1:]) / 2, np.diff(edges) / 2
    return _core.sample_levels(values[None], weights[None], "quantile", middles, halves, 1)[0]

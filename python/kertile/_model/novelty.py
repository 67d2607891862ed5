"""How unlike the training rows a new row is, from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from kertile._model import settings
from kertile._types import Array


def _smooth_step(values: Array) -> Array:
    values = np.clip(values, 0, 1)
    return values * values * (3 - 2 * values)


@dataclass(frozen=True)
class Novelty:
    """A row is novel if it lies well outside the inputs' ranges, or in a gap between the rows.

    Novelty starts at `low` and `high`, or at a distance of `gap` from the nearest row, and is
    whole one unit further out.
    """

    low: Array
    high: Array
    units: Array
    gap: float
    gap_unit: float

    def measure(self, warped: Array, nearest: Array) -> Array:
        outside = np.maximum(self.low - warped, warped - self.high) / self.units
        return _smooth_step(np.maximum(outside.max(axis=1), (nearest - self.gap) / self.gap_unit))


def fit_novelty(ranges: Array, relevance: Array, nearest: Array) -> Novelty:
    """`nearest` is each training row's kernel distance to the next."""
    low, high = ranges
    # An input that hardly matters must be further out to count.
    spans = (high - low) / np.sqrt(
        np.maximum(relevance / relevance.max(), settings.LEAST_RELEVANCE)
    )
    slack = spans * (settings.RANGE_SLACK + settings.SLACK_ROWS / len(nearest))
    usual, typical = np.quantile(nearest, settings.USUAL_SHARE), relevance.sum()
    gap = usual + settings.GAP_SLACK * typical
    return Novelty(low - slack, high + slack, settings.NOVELTY_REACH * spans, gap, typical)

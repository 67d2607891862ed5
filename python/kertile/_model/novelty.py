"""How unlike the training rows a new row is, from 0 to 1."""

from dataclasses import dataclass, replace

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
    fallback: tuple[float, float]  # From where to where the unconditional levels take over.

    def outside(self, unskewed: Array) -> Array:
        """Return how many units each input lies beyond its range."""
        return np.maximum(self.low - unskewed, unskewed - self.high) / self.units

    def remoteness(self, unskewed: Array, nearest: Array) -> Array:
        outside = self.outside(unskewed).max(axis=1)
        return np.maximum(outside, np.minimum((nearest - self.gap) / self.gap_unit, 1))

    def including(self, unskewed: Array) -> "Novelty":
        """Stretch the ranges over further rows, and the units with them."""
        share = settings.RANGE_SLACK / (1 + 2 * settings.RANGE_SLACK)
        slack = share * (self.high - self.low)
        low = np.minimum(self.low, unskewed.min(axis=0) - slack)
        high = np.maximum(self.high, unskewed.max(axis=0) + slack)
        units = self.units * (high - low) / (self.high - self.low)
        return replace(self, low=low, high=high, units=units)

    def measure(self, remoteness: Array) -> tuple[Array, Array]:
        """Return the novelty, and the share of the unconditional levels in the prediction."""
        start, end = self.fallback
        return _smooth_step(remoteness), _smooth_step((remoteness - start) / (end - start))


def fit_novelty(unskewed: Array, relevance: Array, labels: Array, nearest: Array) -> Novelty:
    """`labels` is their relevance, and `nearest` each row's kernel distance to the next."""
    low, high = unskewed.min(axis=0), unskewed.max(axis=0)
    # An input that hardly matters must be further out to count.
    matters = np.maximum(relevance / relevance.max(), settings.LEAST_RELEVANCE)
    spans = np.where(high > low, high - low, 1) / np.sqrt(matters)
    slack = spans * (settings.RANGE_SLACK + settings.SLACK_ROWS / len(nearest))
    usual, typical = np.quantile(nearest, settings.USUAL_SHARE), relevance.sum() + labels.sum()
    gap, units = usual + settings.GAP_SLACK * typical, settings.NOVELTY_REACH * spans
    return Novelty(low - slack, high + slack, units, gap, typical, settings.FALLBACK)

"""Kaplan and Meier's estimate of a distribution from values of which some are only lower bounds."""

from typing import NamedTuple

import numpy as np

from kertile._types import Array, Flags

_ROUNDING = 1e-12  # A product of ratios that should equal a level may fall just short of it.


class Survival(NamedTuple):
    """A falling step function: the chance of more than each value."""

    values: Array  # Distinct and ascending.
    beyond: Array

    def at(self, points: Array) -> Array:
        return np.r_[1, self.beyond][self.values.searchsorted(points, "right")]

    def quantiles(self, levels: Array) -> Array:
        """Return the least values that reach the levels, or infinity where none does."""
        return np.r_[self.values, np.inf][(1 - self.beyond).searchsorted(levels - _ROUNDING)]

    def integral(self, starts: Array, ends: Array) -> Array:
        """Return the area under the function between each start and its end."""
        areas = np.r_[0, np.cumsum(self.beyond[:-1] * np.diff(self.values))]

        def up_to(points: Array) -> Array:
            last = np.maximum(self.values.searchsorted(points, "right") - 1, 0)
            return areas[last] + (points - self.values[last]) * self.at(points)

        return up_to(ends) - up_to(starts)


def hazards(y: Array, is_exact: Flags, weights: Array) -> tuple[Array, Array]:
    """Return the distinct values, and the share of the rows that reach each which end on it.

    A row that is not exact counts as having passed its value.
    """
    values, places = np.unique(y, return_inverse=True)
    at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
    return values, np.bincount(places, weights * is_exact) / at_risk


def kaplan_meier(y: Array, is_exact: Flags, weights: Array) -> Survival:
    values, shares = hazards(y, is_exact, weights)
    return Survival(values, np.cumprod(1 - shares, dtype=float))

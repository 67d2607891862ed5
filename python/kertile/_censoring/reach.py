"""How far the rows like a given one were followed. Beyond that, the data are silent."""

from dataclasses import dataclass

import numpy as np

from kertile._censoring.kaplan_meier import kaplan_meier
from kertile._censoring.strata import Strata, fit_strata
from kertile._inputs.columns import Kind
from kertile._types import Array, Flags

_LEAST_FOLLOWED = 5  # Rows of a stratum. Fewer say nothing of what happens later,
_LEAST_SHARE = 0.1  # unless they are this share of it, and so its size is to blame.


class UnidentifiedWarning(UserWarning):
    """A predicted level lies where censoring hid the targets, so it is an extrapolation."""

    __module__ = "kertile"


@dataclass(frozen=True)
class Reach:
    strata: Strata
    ends: Array  # For each node. It is infinite where censoring hides nothing.

    def of(self, X: Array) -> Array:
        return self.ends[self.strata.find(X)]


def fit_reach(X: Array, kinds: list[Kind], y: Array, censored: Flags, weights: Array) -> Reach:
    strata = fit_strata(X, kinds, y, censored, weights)
    ends = np.full(len(strata.cuts), np.inf)
    for leaf, rows in strata.members(X).items():
        followed = kaplan_meier(y[rows], censored[rows], weights[rows])
        share, last = min(_LEAST_FOLLOWED / len(rows), _LEAST_SHARE), followed.values[-1]
        ends[leaf] = followed.quantiles(np.array([1 - share]))[0]
        if censored[rows][y[rows] == last].any():
            ends[leaf] = min(ends[leaf], last)
    return Reach(strata, ends)

"""A distribution whose every quantile is at least another row's, if its knots are.

The usual curve takes its slopes and its tails from the row's own knots, so raising one knot can
lower it somewhere. Here all rows take them from one pattern.
"""

from dataclasses import dataclass

import numpy as np

from kertile._curves import Curves, Tail, _Pieces
from kertile._types import Array, Rows
from kertile.distribution import Distribution


@dataclass(frozen=True)
class PatternedCurves(Curves):
    pattern: Array

    def tail(self, sign: int) -> Tail:
        shared, start = self._shared().tail(sign), super().tail(sign).start
        scale, shape = (np.broadcast_to(part, start.shape) for part in (shared.scale, shared.shape))
        return shared._replace(start=start, scale=scale, shape=shape)

    def _pieces(self, grid: Array, places: Rows) -> _Pieces:
        shared = self._shared()._pieces(grid, places.reshape(1, -1))
        start, end = (np.take_along_axis(self.knots, places + step, axis=1) for step in (0, 1))
        a, b = (np.broadcast_to(part.reshape(places.shape), start.shape) for part in shared[2:])
        return _Pieces(start, end - start, a, b)

    def _shared(self) -> Curves:
        return Curves(self.levels, self.pattern[None])


@dataclass(frozen=True, eq=False, repr=False)
class OrderedDistribution(Distribution):
    _curves: PatternedCurves
    _pattern: Array  # Which a choice of rows thus keeps.

    def __post_init__(self) -> None:
        curves = PatternedCurves(self._curves.levels, self._curves.knots, self._pattern)
        object.__setattr__(self, "_curves", curves)

"""Leans on the neighbours' own quantiles or expectiles, the more the nearer they are.

This helps where a centre and a spread describe the targets badly: a few distinct values, or two
humps.
"""

import itertools

import numpy as np
from scipy.special import expit

from kertile._data import Array
from kertile._stages.sampling import is_clear_gain

_OFFSETS = (-4.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.0, 1.0)
_SLOPES = (0.0, 1.0, 2.0, 4.0)


class Blend:
    def __init__(self, distance: Array, margin: float) -> None:
        self.margin = margin
        self.middle, self.unit = np.median(distance), max(distance.std(), 0.3)
        self.gate: tuple[float, float] | None = None

    def _share(self, gate: tuple[float, float], distance: Array) -> Array:
        return expit(gate[0] - gate[1] * (distance - self.middle) / self.unit)[:, None]

    def fit(
        self, misses: Array, pulls: Array, distance: Array, weights: Array, loss: str, levels: Array
    ) -> None:
        """Keep the best gate, if it clearly lowers the loss.

        `misses` are the targets less the model's levels, and `pulls` the neighbours' levels less
        the model's.
        """

        def losses(residuals: Array) -> Array:
            sizes = np.abs(residuals) if loss == "quantile" else residuals**2
            return (np.abs(levels - (residuals < 0)) * sizes) @ np.ones(len(levels)) * weights

        def gains(gate: tuple[float, float]) -> Array:
            return plain - losses(misses - self._share(gate, distance) * pulls)

        plain = losses(misses)
        best = max(itertools.product(_OFFSETS, _SLOPES), key=lambda gate: gains(gate).sum())
        if is_clear_gain(gains(best), self.margin):
            self.gate = best

    def apply(self, model: Array, neighbours: Array, distance: Array) -> Array:
        if self.gate is None:
            return model
        return model + self._share(self.gate, distance) * (neighbours - model)

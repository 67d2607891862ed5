"""Minus the log posterior of the kernel's parameters, over blocks of rows taken as independent."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from kertile import _core
from kertile._model import settings
from kertile._model.effects import Normal
from kertile._model.inputs import Sample
from kertile._model.kernel.parameters import Layout, Parameters, kernel_slopes, make_kernel
from kertile._model.kernel.segments import Placed
from kertile._model.kernel.terms import with_groups
from kertile._model.warping import WarpFamily
from kertile._types import Array, Rows

_NUDGE = 1e-5  # Of the skew, whose derivative is a difference.


@dataclass(frozen=True)
class Objective:
    rows: Sample  # The blocks, end to end,
    edges: Rows  # and where each starts.
    placed: Placed
    effects: Normal  # Of each row's categories.
    factors: Array  # Of each row's noise.
    layout: Layout
    warps: WarpFamily
    skew_precision: float
    threads: int
    rounded: bool = False
    emphasis: float = 0.0  # The held-out densities' share, beside the marginal likelihood's.

    @property
    def unit(self) -> float:
        return settings.FIRST_STEP / len(self.rows)

    def _warp(self, skew: float) -> tuple[Array, float]:
        """Return the warped targets, and what the warp adds to the objective."""
        warp = self.warps.member(skew)
        cost = self.skew_precision * (skew - self.layout.structure.skew) ** 2 / 2
        return warp.apply(self.rows.y), cost + np.log(warp.slope(self.rows.y)).sum()

    def __call__(self, vector: Array) -> tuple[float, Array]:
        kernel = make_kernel(self.layout, self.layout.unpack(vector), self.rounded)
        inputs = self.rows.inputs
        points = kernel.metric.embed(inputs, self.placed)
        points, terms = with_groups(points, kernel.terms, self.rows.groups, kernel.group)
        noise = kernel.noise.variance(inputs.bounded) * self.factors
        (targets, cost), (nudged, nudged_cost) = map(
            self._warp, (kernel.skew, kernel.skew + _NUDGE)
        )
        share = 1 - self.emphasis
        found = _core.likelihood(
            points,
            targets - self.effects.mean,
            noise + self.effects.variance + kernel.noise.least,
            terms,
            self.edges,
            np.full(len(targets) if self.emphasis else 0, self.emphasis / share),
            self.threads,
        )
        value, by_point, by_term, by_target, by_noise = (share * part for part in found)
        by_metric = kernel.metric.pull_back(inputs, self.placed, points, by_point)
        slopes = Parameters(
            noise=np.array([by_noise @ noise]),
            noise_slopes=(by_noise * noise) @ inputs.bounded,
            skew=np.array([by_target @ (nudged - targets) + nudged_cost - cost]) / _NUDGE,
            **kernel_slopes(self.layout.structure, kernel, by_term, by_metric),
        )
        pull = self.layout.precision * vector
        value += vector @ pull / 2 + cost
        return value * self.unit, (self.layout.pack_slopes(slopes) + pull) * self.unit

    def improve(self, vector: Array, steps: int) -> tuple[Array, float]:
        """Return a better vector, and its value."""
        options = {"maxfun": steps, "maxiter": steps, **settings.OPTIMISER}
        found = minimize(
            self, vector, jac=True, method="L-BFGS-B", bounds=self.layout.bounds, options=options
        )
        return found.x, found.fun

"""Minus the log posterior of the kernel's parameters, over blocks of rows taken as independent."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kertile import _core
from kertile._model import settings
from kertile._model.kernel.parameters import Kernel, Layout, Parameters, make_kernel
from kertile._model.kernel.segments import Placed, Segments
from kertile._model.warping import fit_target_warp
from kertile._types import Array, Rows

_NUDGE = 1e-6  # Of the skew, whose derivative is a difference.


class Evaluation(NamedTuple):
    value: float
    slopes: Array
    coef: Array
    precision: Array
    noise: Array  # Without the outliers' factors.


@dataclass(frozen=True)
class Objective:
    placed: Placed
    y: Array
    bounds: tuple[float, float]  # Of all targets.
    groups: Rows | None
    edges: Rows  # Of the blocks.
    factors: Array  # Of each row's noise.
    segments: Segments
    layout: Layout
    threads: int
    rounded: bool = False

    @property
    def unit(self) -> float:
        return settings.FIRST_STEP / len(self.y)

    def kernel(self, vector: Array) -> Kernel:
        parameters = self.layout.unpack(vector)
        return make_kernel(self.segments, parameters, self.groups is not None, self.rounded)

    def evaluate(self, vector: Array) -> Evaluation:
        kernel = self.kernel(vector)
        points, noise = kernel.metric.embed(self.placed), kernel.noise.variance(self.placed.inputs)
        warp, nudged = (
            fit_target_warp(self.y, kernel.skew + step, self.bounds) for step in (0, _NUDGE)
        )
        targets, noisier = warp.apply(self.y), noise * self.factors
        value, point_slopes, amplitude_slopes, coef, precision = _core.likelihood(
            points,
            targets,
            noisier + kernel.noise.least,
            np.arange(len(targets)) if self.groups is None else self.groups,
            kernel.mixture,
            self.edges,
            self.threads,
        )
        by_noise = (precision - coef**2) * noisier / 2
        log_slope = warp.log_slope(self.y)
        by_skew = coef @ (nudged.apply(self.y) - targets) - (nudged.log_slope(self.y) - log_slope)
        scales, mix, steepness = kernel.metric.pull_back(self.placed, points, point_slopes)
        slopes = Parameters(
            amplitudes=amplitude_slopes * kernel.mixture[:3],
            noise=by_noise.sum(keepdims=True),
            noise_slopes=by_noise @ self.placed.inputs,
            skew=np.array([by_skew / _NUDGE]),
            zooms=scales.sum(axis=1),
            scales=scales,
            mix=mix,
            steepness=steepness,
        )
        pull = self.layout.precision * vector
        value += vector @ pull / 2 - log_slope
        gradient = (self.layout.pack_slopes(slopes) + pull) * self.unit
        return Evaluation(value * self.unit, gradient, coef, precision, noise + kernel.noise.least)

    def improve(self, vector: Array, steps: int) -> tuple[Array, Evaluation]:
        """Return a better vector, and the last evaluation on the way to it."""
        last: list[Evaluation] = []

        def value_and_slopes(at: Array) -> tuple[float, Array]:
            last[:] = [self.evaluate(at)]
            return last[0].value, last[0].slopes

        found = minimize(
            value_and_slopes,
            vector,
            jac=True,
            method="L-BFGS-B",
            bounds=self.layout.bounds,
            options={"maxfun": steps, "maxiter": steps, **settings.OPTIMISER},
        )
        return found.x, last[0]

"""The learned metric: where each row lies for the two kernels, and how noisy it is.

The smooth (Matérn) kernel sees the inputs scaled and mixed by a matrix. The rough (Manhattan)
kernel sees each input through a rising piecewise-linear map, which can be steep at a threshold.
"""

from typing import NamedTuple

import numpy as np

from kertile._data import Array, Rows
from kertile._stages.sampling import in_blocks
from kertile._stages.warping import SOFT_LIMIT

SEGMENTS = 12
MOST_MIXED = 32


class Parameters(NamedTuple):
    """All are 0 for an isotropic kernel and constant noise; all but `mix` and `skew` are logs."""

    amplitudes: Array  # Smooth, rough, and the noise that a group shares.
    noise: Array
    noise_slopes: Array
    skew: Array
    zooms: Array  # For each kernel.
    scales: Array  # For each kernel and input.
    mix: Array
    steepness: Array  # For each segment of each input.


class Mixture(NamedTuple):
    """The kernel is `1 + smooth × Matérn + rough × Manhattan`, plus `group` within a group."""

    smooth: float
    rough: float
    group: float
    rounded: bool  # A second Matérn kernel takes the Manhattan one's place.


class Placed(NamedTuple):
    """Inputs, with the segment that each value is in and how far along it."""

    inputs: Array
    segment: Rows
    fraction: Array


class Segments:
    """Cuts each input at its quantiles, or at each value if there are few."""

    def __init__(self, inputs: Array) -> None:
        knots = []
        for column in np.sort(inputs, axis=0).T:
            values = np.unique(column)
            if len(values) > 2 * SEGMENTS + 1:
                values = np.unique(column[np.linspace(0, len(column) - 1, SEGMENTS + 1, dtype=int)])
            values = values[np.diff(values, prepend=-np.inf) > 1e-6]
            knots.append(values if len(values) > 1 else values[0] + np.array([0.0, 1.0]))
        self.starts = np.concatenate([values[:-1] for values in knots])
        self.lengths = np.concatenate([np.diff(values) for values in knots])
        # Laid end to end, all inputs' segments are found by one search.
        self.offsets = 4 * SOFT_LIMIT * np.arange(len(knots))
        edges = [np.r_[-2 * SOFT_LIMIT, values[1:-1]] for values in knots]
        self.edges = np.concatenate(
            [edge + at for edge, at in zip(edges, self.offsets, strict=True)]
        )

    def place(self, inputs: Array) -> Placed:
        segment = np.searchsorted(self.edges, inputs + self.offsets) - 1
        return Placed(inputs, segment, (inputs - self.starts[segment]) / self.lengths[segment])


class Metric:
    def __init__(
        self, segments: Segments, parameters: Parameters, grouped: bool, rounded: bool
    ) -> None:
        self.segments, self.parameters = segments, parameters
        count = len(segments.offsets)
        self.scales = np.exp(parameters.scales + parameters.zooms[:, None])
        self.scales *= 0.5 / np.array([[np.sqrt(count)], [count]])
        self.rises = segments.lengths * np.exp(parameters.steepness)
        self.amplitudes = np.exp(parameters.amplitudes - (1, 1, 2)) * (1, 1, grouped)
        self.mixture = Mixture._make([*self.amplitudes.tolist(), rounded])
        # Less noise than this would be lost in rounding, and the factorisation would fail.
        self.least_noise = 1e-9 * (10 + self.amplitudes.sum())

    def noise(self, inputs: Array) -> Array:
        logarithm = self.parameters.noise - 2 + inputs @ self.parameters.noise_slopes
        return np.exp(np.minimum(logarithm, 20))

    def embed(self, placed: Placed) -> Array:
        """Return the smooth kernel's coordinates, and beside them the rough kernel's."""
        smooth = placed.inputs * self.scales[0]
        if self.parameters.mix.size:
            smooth += smooth @ self.parameters.mix
        heights = np.cumsum(self.rises) - self.rises
        rough = heights[placed.segment] + placed.fraction * self.rises[placed.segment]
        return np.hstack([smooth, rough * self.scales[1]])

    def points(self, inputs: Array) -> Array:
        return in_blocks(lambda block: self.embed(self.segments.place(block)), inputs)

    def pull_back(self, placed: Placed, points: Array, slopes: Array) -> tuple[Array, Array, Array]:
        """Turn a gradient with respect to the points into ones for scales, mix and steepness."""
        count = placed.inputs.shape[1]
        smooth, rough = slopes[:, :count], slopes[:, count:]
        scaled = placed.inputs * self.scales[0]
        mix = self.parameters.mix
        if mix.size:
            mix, smooth = scaled.T @ smooth, smooth + smooth @ mix.T
        scales = np.array(
            [np.einsum("ij,ij->j", smooth, scaled), np.einsum("ij,ij->j", rough, points[:, count:])]
        )
        segment, rough = placed.segment.ravel(), (rough * self.scales[1]).ravel()
        whole = np.bincount(segment, rough, len(self.rises))
        partial = np.bincount(segment, rough * placed.fraction.ravel(), len(self.rises))
        return scales, mix, (whole.sum() - np.cumsum(whole) + partial) * self.rises

    def stretch(self) -> Array:
        """Return factors for the coordinates that put both kernels on one Euclidean scale."""
        return np.repeat(np.sqrt(self.amplitudes[:2]), len(self.segments.offsets))

    def relevance(self, inputs: Array) -> Array:
        """Return each input's part of the mean kernel distance between two of these rows."""
        points = self.points(inputs)
        smooth_gaps, rough_gaps = np.hsplit(points - np.roll(points, len(points) // 2, axis=0), 2)
        root, rough_gaps = np.sqrt(3 * np.sum(smooth_gaps**2, axis=1)), np.abs(rough_gaps)
        distances = 1 - (1 + root) * np.exp(-root), -np.expm1(-rough_gaps.sum(axis=1))
        parts = np.array([self.scales[0] ** 2, rough_gaps.mean(axis=0)]) + 1e-100
        if self.parameters.mix.size:
            parts[0] *= np.sum((np.eye(inputs.shape[1]) + self.parameters.mix) ** 2, axis=1)
        totals = self.amplitudes[:2] * (np.mean(distances, axis=1) + 1e-12)
        return totals / parts.sum(axis=1) @ parts

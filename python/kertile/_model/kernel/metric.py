"""The learned kernel: where each row lies for its two terms, and how much each term counts.

The smooth (Matérn) term sees the inputs scaled and mixed by a matrix. The rough (Manhattan) term
sees each input through a rising piecewise-linear map, which can be steep at a threshold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kertile import _core
from kertile._model.kernel.segments import Placed, Segments
from kertile._model.sampling import in_blocks
from kertile._types import Array


class Mixture(NamedTuple):
    """The kernel is `1 + smooth × Matérn + rough × Manhattan`, plus `group` within a group."""

    smooth: float
    rough: float
    group: float
    rounded: bool  # A second Matérn kernel takes the Manhattan one's place.

    def stretch(self, points: Array) -> Array:
        """Put both terms' coordinates on one Euclidean scale."""
        return points * np.repeat(np.sqrt([self.smooth, self.rough]), points.shape[1] // 2)


@dataclass(frozen=True)
class Metric:
    segments: Segments
    scales: Array  # For each term and input.
    mix: Array  # Empty if the inputs are not mixed.
    rises: Array  # Of each segment.

    def embed(self, placed: Placed) -> Array:
        """Return the smooth term's coordinates, and beside them the rough term's."""
        smooth = placed.inputs * self.scales[0]
        if self.mix.size:
            smooth += smooth @ self.mix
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
        mix = self.mix
        if mix.size:
            mix, smooth = scaled.T @ smooth, smooth + smooth @ mix.T
        scales = np.array(
            [np.einsum("ij,ij->j", smooth, scaled), np.einsum("ij,ij->j", rough, points[:, count:])]
        )
        segment, rough = placed.segment.ravel(), (rough * self.scales[1]).ravel()
        whole = np.bincount(segment, rough, len(self.rises))
        partial = np.bincount(segment, rough * placed.fraction.ravel(), len(self.rises))
        return scales, mix, (whole.sum() - np.cumsum(whole) + partial) * self.rises


def relevance(metric: Metric, mixture: Mixture, inputs: Array) -> Array:
    """Return each input's part of the mean kernel distance between two of these rows."""
    points = metric.points(inputs)
    gaps = points - np.roll(points, len(points) // 2, axis=0)
    alone = mixture._replace(smooth=1.0, rough=0.0), mixture._replace(smooth=0.0, rough=1.0)
    origin = np.zeros((1, gaps.shape[1]))
    distances = [2 - _core.covariances(origin, gaps, term).mean() for term in alone]
    parts = np.array([metric.scales[0] ** 2, np.abs(np.hsplit(gaps, 2)[1]).mean(axis=0)]) + 1e-100
    if metric.mix.size:
        parts[0] *= np.sum((np.eye(inputs.shape[1]) + metric.mix) ** 2, axis=1)
    totals = np.array([mixture.smooth, mixture.rough]) * (np.array(distances) + 1e-12)
    return totals / parts.sum(axis=1) @ parts

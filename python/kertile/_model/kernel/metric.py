"""Where each row lies for the terms of the kernel.

The smooth (Matérn) term sees the inputs scaled and mixed by a matrix. The rough (Manhattan) term
sees each input through a rising piecewise-linear map, which can be steep at a threshold. The linear
term sees the features before any warp, so that a trend goes on past the data.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kertile._model import settings
from kertile._model.inputs import Inputs
from kertile._model.kernel.segments import Placed, Segments
from kertile._types import Array, Rows


class MetricSlopes(NamedTuple):
    scales: Array
    linear: Array
    rawness: Array
    mix: Array
    steepness: Array


@dataclass(frozen=True)
class Metric:
    """A point is the smooth, the rough and the linear coordinates, and then the labels."""

    segments: Segments
    scales: Array  # For the smooth and the rough term, and each input.
    mix: Array  # Empty if the inputs are not mixed.
    rises: Array  # Of each segment.
    linear: Array  # The deviation of each feature's slope. Empty without a linear term.
    rawness: Array  # From 0, where that term sees a feature unskewed, to 1, where it sees it as is.
    labels: Rows  # Those whose values have curves of their own.

    @property
    def linear_span(self) -> slice:
        return slice(self.scales.size, self.scales.size + self.linear.size)

    def embed(self, inputs: Inputs, placed: Placed) -> Array:
        smooth = inputs.bounded * self.scales[0]
        if self.mix.size:
            smooth += smooth @ self.mix
        heights = np.cumsum(self.rises) - self.rises
        rough = heights[placed.segment] + placed.fraction * self.rises[placed.segment]
        unskewed, standard = (
            part[:, : self.linear.size] for part in (inputs.unskewed, inputs.standard)
        )
        linear = unskewed + self.rawness * (standard - unskewed)
        linear = np.clip(linear, -settings.LINEAR_REACH, settings.LINEAR_REACH) * self.linear
        return np.hstack([smooth, rough * self.scales[1], linear, inputs.labels[:, self.labels]])

    def points(self, inputs: Inputs) -> Array:
        rows, size = len(inputs.bounded), settings.BLOCK_VALUES // max(self.scales.size, 1) + 1
        points = np.empty((rows, self.linear_span.stop + len(self.labels)))
        for first in range(0, rows, size):
            block = inputs[first : first + size]
            points[first : first + size] = self.embed(block, self.segments.place(block.bounded))
        return points

    def pull_back(
        self, inputs: Inputs, placed: Placed, points: Array, slopes: Array
    ) -> MetricSlopes:
        """Turn a gradient with respect to the points into one for the logarithms of the fields."""
        count = len(self.linear)
        smooth, rough = slopes[:, :count], slopes[:, count : 2 * count]
        scaled, mix = inputs.bounded * self.scales[0], self.mix
        if mix.size:
            mix, smooth = scaled.T @ smooth, smooth + smooth @ mix.T
        by_scale = np.einsum("ij,ij->j", slopes, points)
        scales = np.array([np.einsum("ij,ij->j", smooth, scaled), by_scale[count : 2 * count]])
        segment, rough = placed.segment.ravel(), (rough * self.scales[1]).ravel()
        whole = np.bincount(segment, rough, len(self.rises))
        partial = np.bincount(segment, rough * placed.fraction.ravel(), len(self.rises))
        steepness = (whole.sum() - np.cumsum(whole) + partial) * self.rises
        skews = inputs.standard - inputs.unskewed
        rawness = np.einsum("ij,ij->j", slopes[:, self.linear_span], skews) * self.linear
        return MetricSlopes(scales, by_scale[self.linear_span], rawness, mix, steepness)

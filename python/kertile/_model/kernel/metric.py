"""Where each row lies for the terms of the kernel.

Each curved term has a view of the inputs: each input goes through a rising piecewise-linear map and
is scaled, and a matrix may then mix them. It also has an envelope, whose logarithm is linear in the
inputs, so that the function may vary more in one region than in another. The linear term sees the
features before any warp, so that a trend goes on past the data.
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
    rises: Array
    mix: Array
    tilts: Array
    linear: Array
    rawness: Array


@dataclass(frozen=True)
class Metric:
    """A point is each view's coordinates, the linear ones, the envelopes and the labels."""

    segments: Segments
    heights: Array  # For each view: where the map is at the start of each segment,
    rises: Array  # how far it rises there,
    scales: Array  # each input's factor,
    mix: Array  # a matrix, unless this is empty,
    tilts: Array  # and the slopes of its envelope, unless this is empty.
    linear: Array  # The deviation of each feature's slope. Empty without a linear term.
    rawness: Array  # From 0, where that term sees a feature unskewed, to 1, where it sees it as is.
    labels: Rows  # Those whose values have curves of their own.

    @property
    def linear_span(self) -> slice:
        return slice(self.scales.size, self.scales.size + self.linear.size)

    @property
    def envelope_span(self) -> slice:
        return slice(self.linear_span.stop, self.linear_span.stop + len(self.tilts))

    def _scaled(self, placed: Placed) -> Array:
        """Return the views before their mixing, on the first axis."""
        scaled = self.rises.take(placed.segment, axis=1) * placed.fraction
        scaled += self.heights.take(placed.segment, axis=1)
        return scaled * self.scales[:, None]

    def embed(self, inputs: Inputs, placed: Placed) -> Array:
        views = self._scaled(placed)
        if self.mix.size:
            views += views @ self.mix
        unskewed, standard = (
            part[:, : self.linear.size] for part in (inputs.unskewed, inputs.standard)
        )
        linear = unskewed + self.rawness * (standard - unskewed)
        linear = np.clip(linear, -settings.LINEAR_REACH, settings.LINEAR_REACH) * self.linear
        envelopes = np.exp(np.minimum(inputs.bounded @ self.tilts.T, settings.MOST_LOG_ENVELOPE))
        return np.hstack([*views, linear, envelopes, inputs.labels[:, self.labels]])

    def points(self, inputs: Inputs) -> Array:
        rows, size = len(inputs.bounded), settings.BLOCK_VALUES // max(self.scales.size, 1) + 1
        points = np.empty((rows, self.envelope_span.stop + len(self.labels)))
        for first in range(0, rows, size):
            block = inputs[first : first + size]
            points[first : first + size] = self.embed(block, self.segments.place(block.bounded))
        return points

    def pull_back(
        self, inputs: Inputs, placed: Placed, points: Array, slopes: Array
    ) -> MetricSlopes:
        """Turn a gradient with respect to the points into one for the fields.

        Those of the scales, the rises and `linear` are for their logarithms.
        """
        views = slopes[:, : self.scales.size].reshape(-1, *self.scales.shape).swapaxes(0, 1)
        scaled, mix = self._scaled(placed), self.mix
        if mix.size:
            mix, views = scaled.swapaxes(1, 2) @ views, views + views @ mix.swapaxes(1, 2)
        segment, fraction, count = (
            placed.segment.ravel(),
            placed.fraction.ravel(),
            len(self.rises.T),
        )
        by_map = (views * self.scales[:, None]).reshape(len(views), -1)
        whole = np.array([np.bincount(segment, part, count) for part in by_map])
        partial = np.array([np.bincount(segment, part * fraction, count) for part in by_map])
        # A rise lifts all later segments. For other inputs that is a shift, which changes nothing.
        later = whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1)
        by_linear, envelopes = slopes[:, self.linear_span], self.envelope_span
        is_free = points[:, envelopes] < np.exp(settings.MOST_LOG_ENVELOPE)
        skews = inputs.standard - inputs.unskewed
        return MetricSlopes(
            scales=np.einsum("vij,vij->vj", views, scaled),
            rises=(later + partial) * self.rises,
            mix=mix,
            tilts=(slopes[:, envelopes] * points[:, envelopes] * is_free).T @ inputs.bounded,
            linear=np.einsum("ij,ij->j", by_linear, points[:, self.linear_span]),
            rawness=np.einsum("ij,ij->j", by_linear, skews) * self.linear,
        )

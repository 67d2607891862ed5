"""Cuts each input into segments, on which a piecewise-linear map of it is learned."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kertile._model import settings
from kertile._types import Array, Rows


class Placed(NamedTuple):
    """The segment that each value is in, and how far along it."""

    segment: Rows
    fraction: Array


@dataclass(frozen=True)
class Segments:
    """All inputs' segments are laid end to end, `offsets` apart, so one search finds them."""

    starts: Array
    lengths: Array
    offsets: Array
    edges: Array

    def place(self, inputs: Array) -> Placed:
        segment = np.searchsorted(self.edges, inputs + self.offsets) - 1
        return Placed(segment, (inputs - self.starts[segment]) / self.lengths[segment])

    @cached_property
    def firsts(self) -> Rows:
        """Each input's first segment."""
        return np.searchsorted(self.edges, self.offsets - 2 * settings.SOFT_LIMIT)

    @cached_property
    def owners(self) -> Rows:
        """Each segment's input."""
        return np.searchsorted(self.firsts, np.arange(len(self.starts)), "right") - 1

    @cached_property
    def usual_rises(self) -> Array:
        """The lengths, but for a rare flag's, whose few rows cannot learn a curve of their own."""
        is_flag = np.bincount(self.owners)[self.owners] == 1
        shares = np.minimum(settings.BALANCED_FLAG / self.lengths, 1) ** settings.FLAG_POWER
        return self.lengths * np.where(is_flag, shares, 1)

    @cached_property
    def waves(self) -> Array:
        """The slow cosines along each input's segments, weaker as they are quicker."""
        counts, ranks = np.bincount(self.owners), np.arange(len(self.owners))
        places = (ranks - self.firsts[self.owners] + 0.5) / counts[self.owners]
        orders = np.arange(1, settings.BEND_WAVES + 1)[:, None]
        return np.cos(np.pi * orders * places) / orders * (orders < counts[self.owners])


def fit_segments(inputs: Array) -> Segments:
    """Cut each input at its quantiles, or at each value if there are few."""
    knots = []
    for column in np.sort(inputs, axis=0).T:
        values = np.unique(column)
        if len(values) > 2 * settings.SEGMENTS + 1:
            ranks = np.linspace(0, len(column) - 1, settings.SEGMENTS + 1, dtype=int)
            values = np.unique(column[ranks])
        values = values[np.diff(values, prepend=-np.inf) > settings.LEAST_GAP]
        knots.append(values if len(values) > 1 else values[0] + np.array([0.0, 1.0]))
    offsets = 4 * settings.SOFT_LIMIT * np.arange(len(knots), dtype=float)
    edges = [np.r_[-2 * settings.SOFT_LIMIT, values[1:-1]] for values in knots]
    return Segments(
        starts=np.concatenate([values[:-1] for values in knots]),
        lengths=np.concatenate([np.diff(values) for values in knots]),
        offsets=offsets,
        edges=np.concatenate([edge + at for edge, at in zip(edges, offsets, strict=True)]),
    )

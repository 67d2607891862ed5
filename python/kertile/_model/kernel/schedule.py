"""The blocks of rows on which the kernel takes its stochastic steps."""

from typing import NamedTuple

import numpy as np

from kertile._model import settings
from kertile._model.partition import compact_blocks
from kertile._model.sampling import deal
from kertile._types import Array, Effort, Rows


class Schedule(NamedTuple):
    block_rows: int
    blocks: int  # In all rounds together,
    batch: int  # and in one step.


def plan_steps(rows: int, effort: Effort) -> Schedule:
    """More rows bear more steps before the kernel is overfitted, and have finer detail to show."""
    sizes, *columns = np.transpose(settings.EFFORTS[effort].schedule)
    return Schedule(*(round(np.interp(rows, sizes, column)) for column in columns))


def _cut(points: Array, size: int, thinning: float, random: np.random.Generator) -> list[Rows]:
    """Return blocks of neighbours in a random order, cut along random directions."""
    seen = points @ random.normal(size=(points.shape[1], settings.CUT_AXES))
    # Blocks are thinned to keep a cluster's rows apart, or the metric would learn to copy them.
    parts = deal(random.permutation(len(points)), max(len(points) / thinning, size))
    blocks = [
        part[block] for part in parts for block in compact_blocks(seen[part], np.ones(1), size)
    ]
    return [blocks[index] for index in random.permutation(len(blocks))[: settings.MOST_BLOCKS]]


def draw_blocks(
    points: Array, size: int, count: int, thinning: float, random: np.random.Generator
) -> tuple[list[Rows], list[Rows]]:
    """Return `count` blocks, and those of the last cut, which share no row.

    Each pass over the rows has a cut of its own, so that no pair of neighbours is always apart.
    """
    blocks: list[Rows] = []
    near: list[Rows] = []
    while len(blocks) < count:
        if len(near) < settings.MOST_BLOCKS:
            near = _cut(points, size, thinning, random)
        # Each block has its own constant and slopes, so neighbours alone could miss a slow bend.
        wide = deal(random.permutation(len(points)), size)
        found = near + wide[: random.binomial(len(near), settings.WIDE_SHARE)]
        blocks += [found[index] for index in random.permutation(len(found))]
    return blocks[:count], near

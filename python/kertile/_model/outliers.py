"""Pulls in the wild targets: those far from the others that no input explains.

A few of them would wreck least squares before a t distribution could discount them. The levels are
fitted to the true targets, so the tails and the mean still see them in full.
"""

from dataclasses import replace

import numpy as np

from kertile._model import settings
from kertile._model.inputs import Sample
from kertile._model.kernel.search import start_search
from kertile._model.sampling import deal, evenly
from kertile._model.warping import WarpFamily
from kertile._types import Array


def pull_in_outliers(sample: Sample, threads: int) -> Array:
    """Return the targets. A pilot model, on a scale that is logarithmic far out, is the judge."""
    y, outer = sample.y, max(int(len(sample) * settings.OUTER_SHARE), 1)
    span = max(y[-1 - outer] - y[outer], settings.LEAST_SPAN)
    # The long side of a skewed target is for the warp to deal with.
    arms = np.maximum([-y[outer], y[-1 - outer]], span / settings.MOST_ARM_RATIO)
    below, above = settings.OUTER_REACH * span * np.maximum(arms / arms[::-1], 1)
    fences = y[outer] - below, y[-1 - outer] + above
    within = np.clip(y, *fences)
    far, near = np.flatnonzero(y != within), np.flatnonzero(y == within)
    if not len(far):
        return y
    count = max(settings.FIRST_ROWS - len(far), settings.NEAR_ROWS * len(far))
    rows = np.union1d(far, near[evenly(len(near), count)])
    excess = (y - within)[rows] / span
    squeezed = within[rows] + span * np.sign(excess) * np.log1p(np.abs(excess))
    warps = WarpFamily(squeezed, (min(squeezed[0], -1), max(squeezed[-1], 1)), (0.0, 0.0))
    pilot = replace(sample[rows], y=squeezed)
    search = start_search(pilot, np.arange(len(rows)), warps, threads)
    # Large blocks from all over, since small neighbourhoods could part a row from its group.
    misses = (
        search.pilot(deal(np.arange(len(rows)), settings.FIRST_ROWS)).residuals
        * warps.member(0).scale
    )
    is_wild = misses * np.sign(excess) > settings.UNEXPLAINED_SHARE * np.abs(squeezed)
    pulled = y.copy()
    pulled[rows[is_wild]] = within[rows[is_wild]]
    return pulled

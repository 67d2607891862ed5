"""Learns the kernel by marginal likelihood, and how much that flatters the held-out errors.

Blocks of rows from all over come first. Then blocks of neighbours in the metric so far show the
data at their true density. Between rounds, outliers get more noise and categories are fitted anew.
Where the blocks are many, the last round takes stochastic steps through them.

A kernel that was tuned on a row predicts it too well, even with the row held out. So some rows
join only the last round, and how much more their errors fall than the others' is that optimism. On
few rows this measure is too noisy, and each fold is predicted by a kernel learned without it.
"""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.inputs import Sample
from kertile._model.job import Job
from kertile._model.kernel.blocks import Pilot, neighbourhoods
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.search import Search, start_search
from kertile._model.sampling import deal, evenly, sample_rows, scattered
from kertile._model.warping import TargetWarp, WarpFamily, fit_warp_family
from kertile._types import Array, Flags, Rows
from kertile._validation.splits import Split, deal_folds


@dataclass(frozen=True)
class Learned:
    kernel: Kernel
    warp: TargetWarp
    optimism: float  # A new row's error over a held-out row's,
    corrections: Array  # or else what to add to each row's held-out value to make it a new row's.


def _learning_rows(weights: Array) -> Rows:
    """Light rows are thinned in proportion to their weight."""
    totals = np.floor(np.cumsum(np.minimum(weights / settings.KEPT_WEIGHT, 1)) + 0.5)
    kept = np.flatnonzero(np.diff(totals, prepend=0))
    kept = kept if len(kept) >= settings.LEAST_ROWS else np.arange(len(weights))
    return kept[evenly(len(kept), settings.LEARNING_ROWS)]


def _neighbour_blocks(search: Search, most: int, job: Job) -> list[Rows]:
    """Return up to `most` blocks: a few from all over, then neighbours, which may repeat rows."""
    kernel, count, size = search.kernel, len(search.sample), settings.BLOCK_ROWS
    points = kernel.metric.points(search.sample.inputs)
    # Blocks are thinned to keep a cluster's rows apart, or the metric would learn to copy them.
    thinned = deal(np.arange(count), max(count / job.validation.cluster_size, size))
    blocks = [rows[block] for rows in thinned for block in neighbourhoods(kernel, points[rows])]
    if len(blocks) == 1:
        return blocks
    # Each block has its own constant and slopes, so neighbours alone could miss a slow bend.
    some = scattered(count)[: int(settings.WIDE_SHARE * min(count, most * size))]
    wide = deal(np.sort(some), size)
    chosen = sample_rows(len(blocks), most - len(wide), job.random)
    return wide + [blocks[index] for index in chosen]


def _optimism(before: Pilot, after: Pilot, early: Flags, late: Flags) -> float:
    """Compare how the errors of the `late` rows and of the `early` ones fell in the last round."""
    if not (early.any() and late.any()):
        return 1.0
    unit = np.sqrt(after.noise + after.variance)
    then, now = (np.abs(pilot.residuals) / unit + 1e-9 for pilot in (before, after))
    then = np.minimum(then, settings.LARGEST_RATIO * np.median(then[late]))
    ratio = then[late].sum() / now[late].sum() / (then[early].sum() / now[early].sum())
    # The early rows were a part of all, and the more rows share a kernel, the less it fits each.
    return float(np.clip(1 + (ratio - 1) * early.mean(), 1, settings.MOST_OPTIMISM))


def _learn_in_rounds(sample: Sample, warps: WarpFamily, job: Job) -> tuple[Search, float]:
    """Also return the optimism."""
    units = np.unique(sample.clusters, return_inverse=True)[1]
    used = (
        min(len(sample), settings.MOST_BLOCKS * settings.BLOCK_ROWS) / job.validation.cluster_size
    )
    period = max(int(used) // settings.LATE_ROWS, settings.KERNEL_FOLDS)
    is_late = units % period == period // 2
    search = start_search(sample, np.flatnonzero(~is_late), warps, job.resources.threads)
    job.resources.advance(1)

    blocks = _neighbour_blocks(search, settings.MOST_BLOCKS, job)
    early = [block[~is_late[block]] for block in blocks]
    search = search.improve(early, settings.STEPS[1]).with_new_effects()
    job.resources.advance(1)

    # A curve has too few parameters to gain from more blocks.
    is_curve = sample.inputs.bounded.shape[1] <= settings.CURVE_INPUTS
    most = settings.MOST_BLOCKS if is_curve else settings.LAST_BLOCKS
    blocks = _neighbour_blocks(search, most, job)
    before = search.pilot(blocks)
    search = replace(search, factors=before.factors)
    if len(blocks) > settings.MOST_BLOCKS:
        search = search.improve_in_turns(blocks)
    else:
        search = search.improve(blocks, settings.STEPS[2])
    seen = np.isin(units, units[np.concatenate(early)])
    last = np.isin(np.arange(len(sample)), np.concatenate(blocks))
    optimism = _optimism(before, search.pilot(blocks), last & seen, last & ~seen)
    if is_curve:
        # Take the kernel without corners, unless the data clearly speak against it.
        rounded = replace(search, rounded=True).improve(blocks, settings.STEPS[1])
        search = rounded if rounded.value < search.value + settings.CLEAR_EVIDENCE else search
    return search, optimism


def _cross_fit(
    sample: Sample, warps: WarpFamily, folds: list[Split], job: Job
) -> tuple[Search, Array]:
    """Go on from the mean of the folds' kernels. Also return the corrections."""
    vectors, fresh = [], np.empty(len(sample))
    rounded = sample.inputs.bounded.shape[1] <= settings.CURVE_INPUTS
    for train, test in folds:
        search = start_search(sample, train, warps, job.resources.threads)
        search = replace(search, rounded=rounded).with_new_factors()
        search = search.improve([train], settings.FOLD_STEPS)
        fresh[test] = search.held_out()[test]
        vectors.append(search.vector)
        job.resources.advance(2 / len(folds))
    search = replace(search, vector=np.mean(vectors, axis=0)).with_new_factors()
    search = search.improve([np.arange(len(sample))], settings.FOLD_STEPS)
    return search, search.warp.apply(fresh) - search.warp.apply(search.held_out())


def learn_kernel(sample: Sample, job: Job, warps: WarpFamily | None = None) -> Learned:
    warps, kept = warps or fit_warp_family(np.sort(sample.y)), _learning_rows(sample.weights)
    optimism, corrections, some = 1.0, np.zeros(len(sample)), sample[kept]
    few = max(settings.FEW_ROWS, settings.ROWS_AN_INPUT * some.inputs.bounded.shape[1])
    if len(some) < min(few, settings.BLOCK_ROWS) and (
        folds := deal_folds(some.clusters, settings.KERNEL_FOLDS)
    ):
        search, corrections[kept] = _cross_fit(some, warps, folds, job)
    else:
        search, optimism = _learn_in_rounds(some, warps, job)
    return Learned(search.kernel, search.warp, optimism, corrections)

"""Learns the kernel by marginal likelihood, and how much that flatters the held-out errors.

Blocks of rows from all over come first. Then blocks of neighbours in the metric so far show the
data at their true density. Between rounds, outliers get more noise and categories are fitted anew.
Those rounds take stochastic steps, whose noise keeps the kernel from overfitting. With a high
effort they are taken several times, and the kernel is the mean of the results.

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
from kertile._model.kernel.parameters import Kernel, Parameters
from kertile._model.kernel.schedule import Schedule, draw_blocks, plan_steps
from kertile._model.kernel.search import Search, pool, start_search
from kertile._model.sampling import evenly
from kertile._model.warping import TargetWarp, WarpFamily, fit_warp_family
from kertile._types import Array, Flags, Rows
from kertile._validation.splits import Split, deal_folds


@dataclass(frozen=True)
class Learned:
    kernel: Kernel
    warp: TargetWarp
    optimism: float  # A new row's error over a held-out row's,
    corrections: Array  # or else what to add to each row's held-out value to make it a new row's.


def _is_curve(sample: Sample) -> bool:
    return sample.inputs.bounded.shape[1] <= settings.CURVE_INPUTS


def _learning_rows(weights: Array) -> Rows:
    """Light rows are thinned in proportion to their weight."""
    totals = np.floor(np.cumsum(np.minimum(weights / settings.KEPT_WEIGHT, 1)) + 0.5)
    kept = np.flatnonzero(np.diff(totals, prepend=0))
    kept = kept if len(kept) >= settings.LEAST_ROWS else np.arange(len(weights))
    return kept[evenly(len(kept), settings.LEARNING_ROWS)]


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


def _draw(
    search: Search, rows: Rows, plan: Schedule, share: float, job: Job, random: np.random.Generator
) -> tuple[list[Rows], list[Rows]]:
    """Return this share of the plan's blocks, from these rows, and some that share no row."""
    kernel, count = search.kernel, round(share * plan.blocks)
    points = kernel.metric.points(search.sample.inputs[rows]) * kernel.stretch
    blocks, near = draw_blocks(points, plan.block_rows, count, job.validation.cluster_size, random)
    return [rows[block] for block in blocks], [rows[block] for block in near]


def _late_rows(sample: Sample, job: Job) -> Flags:
    units = np.unique(sample.clusters, return_inverse=True)[1]
    used = min(len(sample), settings.OPTIMISM_ROWS) / job.validation.cluster_size
    period = max(int(used) // settings.LATE_ROWS, settings.KERNEL_FOLDS)
    return np.asarray(units % period == period // 2)


def _learn_member(
    search: Search, early: Rows, job: Job, random: np.random.Generator
) -> tuple[Search, float]:
    """Take the second and the last round. Also return the optimism."""
    clusters, every = search.sample.clusters, np.arange(len(search.sample))
    plan = plan_steps(len(every), job.effort)
    steps, blocks = _draw(search, early, plan, settings.EARLY_SHARE, job, random)
    search = search.improve_in_turns(steps, plan.batch).with_new_effects()
    search = search.without_idle_term(blocks[: settings.TRIAL_BLOCKS])
    seen = np.isin(clusters, clusters[np.concatenate(blocks)])
    job.resources.advance(1 / 2)

    steps, blocks = _draw(search, every, plan, 1 - settings.EARLY_SHARE, job, random)
    before, last = search.pilot(blocks), np.isin(every, np.concatenate(blocks))
    search = replace(search, factors=before.factors).improve_in_turns(steps, plan.batch)
    optimism = _optimism(before, search.pilot(blocks), last & seen, last & ~seen)
    if _is_curve(search.sample):
        # Take the kernel without corners, unless the data clearly speak against it.
        blocks = neighbourhoods(search.kernel, search.kernel.metric.points(search.sample.inputs))
        blocks = [blocks[index] for index in evenly(len(blocks), settings.TRIAL_BLOCKS)]
        rounded = search.improve(blocks, settings.CURVE_STEPS[0])
        cornered = replace(rounded, rounded=False).improve(blocks, settings.CURVE_STEPS[1])
        # Each segment's steepness gains up to a half by chance.
        margin = settings.CLEAR_EVIDENCE + len(search.layout.structure.segments.starts) / 2
        search = rounded if rounded.value < cornered.value + margin else cornered
    job.resources.advance(1 / 2)
    return search, optimism


def _member_count(search: Search, rows: int, job: Job) -> int:
    """A curve has too few parameters for another search to end elsewhere."""
    fitting = settings.MOST_POINT_VALUES // (rows * search.kernel.metric.scales.size)
    most = 1 if _is_curve(search.sample) else settings.EFFORTS[job.effort].members
    return max(min(most, fitting), 1)


def _learn_in_rounds(
    sample: Sample, warps: WarpFamily, rows: int, job: Job
) -> tuple[Search, float]:
    """Also return the optimism. The kernel is for this many `rows`, of which these are some."""
    early = np.flatnonzero(~_late_rows(sample, job))
    start = start_search(sample, early, warps, job.resources.threads)
    start = replace(start, rounded=_is_curve(sample))
    job.resources.advance(1)
    # Rows are in the order of their targets, so a fixed seed makes the fit one of the data alone.
    random, count = np.random.default_rng(settings.SEED), _member_count(start, rows, job)
    starts = (start.shaken(random) if index else start for index in range(count))
    found = [_learn_member(each, early, job.taking(1 / count), random) for each in starts]
    return pool([search for search, _ in found]), float(np.mean([each for _, each in found]))


def _cross_fit(
    sample: Sample, warps: WarpFamily, folds: list[Split], job: Job
) -> tuple[Search, Array]:
    """Go on from the mean of the folds' kernels. Also return the corrections."""
    found, fresh = [], np.empty(len(sample))
    for train, test in folds:
        search = start_search(sample, train, warps, job.resources.threads)
        search = replace(search, rounded=_is_curve(sample)).with_new_factors()
        search = search.improve([train], settings.FOLD_STEPS)
        fresh[test] = search.held_out()[test]
        found.append(search.layout.unpack(search.vector))
        job.resources.advance(2 / len(folds))
    mean = Parameters(*(np.mean(parts, axis=0) for parts in zip(*found, strict=True)))
    search = search.at(search.layout, mean).with_new_factors()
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
        search, optimism = _learn_in_rounds(some, warps, len(sample), job)
    return Learned(search.kernel, search.warp, optimism, corrections)

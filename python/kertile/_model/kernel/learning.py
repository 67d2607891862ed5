"""Learns the kernel by marginal likelihood.

Random blocks of rows come first. Then blocks of neighbours in the metric so far show the data at
their true density. Between rounds, outliers are given more noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._model import settings
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.outliers import outlier_factors
from kertile._model.kernel.parameters import Kernel, lay_out
from kertile._model.kernel.segments import fit_segments
from kertile._model.partition import compact_blocks
from kertile._model.sampling import block_bounds, sample_rows
from kertile._model.warping import TargetWarp, fit_target_warp
from kertile._runtime import Resources
from kertile._types import Array, Rows
from kertile._validation.plan import Validation


@dataclass(frozen=True)
class Learned:
    kernel: Kernel
    target_warp: TargetWarp
    parameter_share: float  # About how many parameters it has fitted for each row that it saw.


def _learning_sample(
    data: TrainingData, validation: Validation, random: np.random.Generator
) -> TrainingData:
    """Leave out copies, which look like data without noise, and keep light rows only by chance."""
    own = np.arange(len(data))
    chance = random.random(len(data)) < data.weights / settings.KEPT_WEIGHT
    kept = np.flatnonzero((validation.copies == own) & chance)
    kept = kept if len(kept) >= settings.LEAST_ROWS else own
    return data.take(kept[sample_rows(len(kept), settings.LEARNING_ROWS, random)])


def _starting_point(objective: Objective) -> Array:
    """Start isotropic, but among many inputs favour those that explain the target on their own.

    From an isotropic start, the gradient cannot find a few useful inputs among hundreds.
    """
    layout, inputs, y = objective.layout, objective.placed.inputs, objective.y
    vector = np.zeros(len(layout.units))
    if inputs.shape[1] <= settings.MOST_MIXED:
        return vector
    centred = inputs - inputs.mean(axis=0)
    scores = ((y - y.mean()) @ centred) ** 2 / (np.sum(centred**2, axis=0) * y.var() + 1e-12)
    excess = np.maximum(scores - 2 * np.log(len(scores)), 0)  # Over what chance would give.
    scales = np.log1p(len(scores) * excess / (excess.sum() + settings.SCREENING_PRIOR)) / 2
    return layout.pack(layout.unpack(vector)._replace(scales=np.tile(scales, (2, 1))))


def _random_blocks(count: int, most: int, size: float, random: np.random.Generator) -> list[Rows]:
    rows = random.permutation(sample_rows(count, most, random))
    return np.array_split(rows, np.ceil(len(rows) / size))


def _neighbour_blocks(
    points: Array, cluster_size: float, random: np.random.Generator
) -> list[Rows]:
    count, size = len(points), settings.BLOCK_ROWS
    # Blocks are thinned to keep a cluster's rows apart, or the metric would learn to copy them.
    thinned = _random_blocks(count, count, max(count / cluster_size, size), random)
    blocks = [rows[block] for rows in thinned for block in compact_blocks(points[rows], size)]
    if len(blocks) <= settings.MOST_BLOCKS:
        return blocks
    wide = _random_blocks(count, settings.WIDE_BLOCKS * size, size, random)
    chosen = sample_rows(len(blocks), settings.MOST_BLOCKS - len(wide), random)
    return wide + [blocks[index] for index in chosen]


def _try_rounding(objective: Objective, vector: Array) -> tuple[Objective, Array]:
    """Switch to the kernel without corners, unless the data clearly speak against it."""
    rounded = replace(objective, rounded=True)
    rounder, _ = rounded.improve(vector, settings.STEPS[-1])
    bar = objective.evaluate(vector).value + settings.CLEAR_EVIDENCE * objective.unit
    return (rounded, rounder) if rounded.evaluate(rounder).value < bar else (objective, vector)


def learn_kernel(
    data: TrainingData, validation: Validation, random: np.random.Generator, resources: Resources
) -> Learned:
    """The weights of `data` count observations, and the median of its targets is 0."""
    sample = _learning_sample(data, validation, random)
    bounds = min(data.y.min(), -settings.LEAST_REACH), max(data.y.max(), settings.LEAST_REACH)
    segments = fit_segments(sample.X[sample_rows(len(sample), settings.SUMMARY_ROWS, random)])
    layout = lay_out(segments)

    def pose(blocks: list[Rows]) -> Objective:
        rows = np.concatenate(blocks)
        return Objective(
            placed=segments.place(sample.X[rows]),
            y=sample.y[rows],
            bounds=bounds,
            groups=None if sample.groups is None else sample.groups[rows],
            edges=block_bounds(blocks),
            factors=np.ones(len(rows)),
            segments=segments,
            layout=layout,
            threads=resources.threads,
        )

    first = _random_blocks(len(sample), settings.FIRST_ROWS, settings.FIRST_BLOCK_ROWS, random)
    objective = pose(first)
    vector, _ = objective.improve(_starting_point(objective), settings.STEPS[0])
    kernel = objective.kernel(vector)
    points = kernel.mixture.stretch(kernel.metric.points(sample.X))
    objective = pose(_neighbour_blocks(points, validation.cluster_size, random))
    for steps in settings.STEPS[1:]:
        resources.advance(1)
        vector, last = objective.improve(vector, steps)
        factors = outlier_factors(last.coef, last.precision, last.noise, objective.factors)
        objective = replace(objective, factors=factors)
    if sample.X.shape[1] <= settings.CURVE_INPUTS:
        objective, vector = _try_rounding(objective, vector)
    kernel = objective.kernel(vector)
    fitted = np.minimum(layout.precision * vector**2, 1).sum()
    warp = fit_target_warp(sample.y, kernel.skew, bounds)
    return Learned(kernel, warp, float(fitted / len(objective.y)))

"""Learns the metric by marginal likelihood, over blocks of rows taken as independent.

Random blocks come first. Then blocks of neighbours in the metric so far show the data at their
true density. In between, rows that the others predict badly are given more noise, as under a
Student's t distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from kertile import _core
from kertile._data import Array, Rows
from kertile._stages.metric import MOST_MIXED, Metric, Parameters, Segments
from kertile._stages.partition import compact_blocks
from kertile._stages.sampling import sample_rows
from kertile._stages.warping import TargetWarp

BLOCK_ROWS = 384
STEPS = (12, 20, 30)
TAIL_DEGREES = 8
CURVE_INPUTS = 3  # With so few inputs, people look at the curves, and expect smooth ones.
CLEAR_EVIDENCE = 5.0  # A difference of log likelihoods.


def outlier_factors(coef: Array, precision: Array, noise: Array, factors: Array) -> Array:
    """Return what each row's `noise` should be multiplied by, given a fit with `factors`."""
    residual = coef / precision
    doubt = np.maximum(1 / precision - noise * factors, 0)
    for _ in range(5):
        share = 1 / (1 + doubt / (noise * factors))
        factors = (TAIL_DEGREES + ((residual * share) ** 2 + doubt * share) / noise) / (
            TAIL_DEGREES + 1
        )
    return factors


def block_bounds(blocks: list[Rows]) -> Rows:
    return np.cumsum([0, *map(len, blocks)])


class Prior:
    """Independent normal priors, and the flat vector of parameters that the optimiser sees."""

    def __init__(self, segments: Segments) -> None:
        count = len(segments.offsets)
        mixed = count if 1 < count <= MOST_MIXED else 0
        # The shape, the prior's deviation, the optimiser's unit, and the largest magnitude.
        table = (
            ((3,), 2.0, 1.0, 8.0),
            ((1,), 4.0, 1.0, 22.0),
            ((count,), 0.3, 0.3, 2.0),
            ((1,), 1.0, 0.2, 0.92),
            ((2,), 1.5, 0.5, 8.0),
            ((2, count), 1.5, 1.0, 8.0),
            ((mixed, mixed), 0.15, 0.15 * 1.5, 8.0),
            ((len(segments.starts),), 0.7, 0.7 * 1.5, 8.0),
        )
        self.shapes = [row[0] for row in table]
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        self.ends = np.cumsum(sizes).tolist()
        deviation, self.units, largest = np.repeat([row[1:] for row in table], sizes, axis=0).T
        self.precision = (self.units / deviation) ** 2
        self.bounds = Bounds(-largest / self.units, largest / self.units)

    def unpack(self, vector: Array) -> Parameters:
        values = vector * self.units
        spans = zip([0, *self.ends], self.ends, self.shapes, strict=False)
        return Parameters(*(values[first:last].reshape(shape) for first, last, shape in spans))

    def pack(self, parameters: Parameters) -> Array:
        return np.concatenate([part.ravel() for part in parameters]) / self.units

    def pack_slopes(self, slopes: Parameters) -> Array:
        return self.pack(slopes) * self.units**2


@dataclass
class Sample:
    """The rows to learn from. The targets' median is 0, and they lie within `bounds`."""

    inputs: Array
    y: Array
    groups: Rows | None
    bounds: tuple[float, float]
    kin: float  # How many rows are held out together because they may be alike.


class Objective:
    """Minus the log posterior of the parameters, given some blocks of rows."""

    def __init__(
        self, sample: Sample, blocks: list[Rows], segments: Segments, prior: Prior, threads: int
    ) -> None:
        rows = np.concatenate(blocks)
        self.edges, self.placed = block_bounds(blocks), segments.place(sample.inputs[rows])
        self.y, self.bounds = sample.y[rows], sample.bounds
        self.grouped = sample.groups is not None
        self.groups = rows if sample.groups is None else sample.groups[rows]
        self.segments, self.prior, self.threads = segments, prior, threads
        self.factors = np.ones(len(rows))
        self.rounded = False
        self.unit = 10 / len(rows)  # Makes the optimiser's first step about the right size.

    def metric(self, vector: Array) -> Metric:
        return Metric(self.segments, self.prior.unpack(vector), self.grouped, self.rounded)

    def __call__(self, vector: Array) -> tuple[float, Array]:
        metric = self.metric(vector)
        points, noise = metric.embed(self.placed), metric.noise(self.placed.inputs)
        skew = metric.parameters.skew[0]
        warp, nudged = (TargetWarp(self.y, skew + step, self.bounds) for step in (0, 1e-6))
        targets, noisier = warp.apply(self.y), noise * self.factors
        value, point_slopes, amplitude_slopes, coef, precision = _core.likelihood(
            points,
            targets,
            noisier + metric.least_noise,
            self.groups,
            metric.mixture,
            self.edges,
            self.threads,
        )
        self.last_fit = coef, precision, noise + metric.least_noise
        by_noise = (precision - coef**2) * noisier / 2
        by_skew = coef @ (nudged.apply(self.y) - targets) - (nudged.log_slope - warp.log_slope)
        scales, mix, steepness = metric.pull_back(self.placed, points, point_slopes)
        slopes = Parameters(
            amplitudes=amplitude_slopes * metric.amplitudes,
            noise=by_noise.sum(keepdims=True),
            noise_slopes=by_noise @ self.placed.inputs,
            skew=np.array([by_skew / 1e-6]),
            zooms=scales.sum(axis=1),
            scales=scales,
            mix=mix,
            steepness=steepness,
        )
        pull = self.prior.precision * vector
        value += vector @ pull / 2 - warp.log_slope
        return value * self.unit, (self.prior.pack_slopes(slopes) + pull) * self.unit

    def improve(self, vector: Array, steps: int) -> Array:
        options = {"maxfun": steps, "maxiter": steps, "maxcor": 20, "ftol": 1e-4}
        return minimize(
            self, vector, jac=True, method="L-BFGS-B", bounds=self.prior.bounds, options=options
        ).x

    def try_rounding(self, vector: Array) -> Array:
        """Switch to the kernel without corners, unless the data clearly speak against it."""
        cornered = self(vector)[0]
        self.rounded = True
        rounder = self.improve(vector, STEPS[-1])
        self.rounded = bool(self(rounder)[0] < cornered + CLEAR_EVIDENCE * self.unit)
        return rounder if self.rounded else vector

    def discount_outliers(self) -> None:
        self.factors = outlier_factors(*self.last_fit, self.factors)


def _starting_point(objective: Objective) -> Array:
    """Start isotropic, but among many inputs favour those that explain the target on their own.

    From an isotropic start, the gradient cannot find a few useful inputs among hundreds.
    """
    vector = np.zeros(len(objective.prior.units))
    inputs, y = objective.placed.inputs, objective.y
    if inputs.shape[1] > MOST_MIXED:
        centred = inputs - inputs.mean(axis=0)
        scores = ((y - y.mean()) @ centred) ** 2 / (np.sum(centred**2, axis=0) * y.var() + 1e-12)
        excess = np.maximum(scores - 2 * np.log(len(scores)), 0)  # Over what chance would give.
        scales = np.log1p(len(scores) * excess / (excess.sum() + 10)) / 2
        vector = objective.prior.pack(
            objective.prior.unpack(vector)._replace(scales=np.tile(scales, (2, 1)))
        )
    return vector


def _random_blocks(count: int, most: int, size: float, random: np.random.Generator) -> list[Rows]:
    rows = random.permutation(sample_rows(count, most, random))
    return np.array_split(rows, np.ceil(len(rows) / size))


def _neighbour_blocks(sample: Sample, metric: Metric, random: np.random.Generator) -> list[Rows]:
    most = 12
    points = metric.points(sample.inputs) * metric.stretch()
    # Blocks are thinned to keep kin apart, or the metric would learn to copy from them.
    thinned = _random_blocks(
        len(points), len(points), max(len(points) / sample.kin, BLOCK_ROWS), random
    )
    blocks = [rows[block] for rows in thinned for block in compact_blocks(points[rows], BLOCK_ROWS)]
    if len(blocks) <= most:
        return blocks
    # Small neighbourhoods alone would say little about the kernel at longer range.
    wide = _random_blocks(len(sample.y), 2 * BLOCK_ROWS, BLOCK_ROWS, random)
    return wide + [blocks[index] for index in sample_rows(len(blocks), most - len(wide), random)]


def learn_metric(
    sample: Sample, random: np.random.Generator, threads: int, advance: Callable[[float], object]
) -> tuple[Metric, float]:
    """Return the metric, and about how many parameters it has spent on each row that it saw."""
    segments = Segments(sample.inputs[sample_rows(len(sample.y), 10_000, random)])
    prior = Prior(segments)
    blocks = _random_blocks(len(sample.y), 1200, 200, random)
    objective = Objective(sample, blocks, segments, prior, threads)
    vector = objective.improve(_starting_point(objective), STEPS[0])
    blocks = _neighbour_blocks(sample, objective.metric(vector), random)
    objective = Objective(sample, blocks, segments, prior, threads)
    for steps in STEPS[1:]:
        advance(1)
        vector = objective.improve(vector, steps)
        objective.discount_outliers()
    if sample.inputs.shape[1] <= CURVE_INPUTS:
        vector = objective.try_rounding(vector)
    spent = np.minimum(prior.precision * vector**2, 1).sum()
    return objective.metric(vector), float(spent / len(objective.y))

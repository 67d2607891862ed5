"""Fits the model, stage by stage in the order of docs/method.md."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import target_scaling
from kertile._model import settings
from kertile._model.blend import Blend, fit_blend
from kertile._model.centre.held_out import Validated, fit_centre
from kertile._model.centre.neighbours import Question
from kertile._model.centre.observations import Observations
from kertile._model.encoding import fit_encoding
from kertile._model.kernel.learning import Learned, learn_kernel
from kertile._model.kernel.metric import relevance
from kertile._model.levels import Levels, anchor_places, fit_shapes
from kertile._model.location_scale import HeldOut, fit_location, fit_scale, measure_redundancy
from kertile._model.model import Model, Stages
from kertile._model.novelty import fit_novelty
from kertile._model.sampling import in_blocks, sample_rows
from kertile._model.warping import fit_input_warp, soft_clip, winsorise
from kertile._model.weights import counting_weights, precisions
from kertile._runtime import Resources
from kertile._types import Array, Rows
from kertile._validation.plan import Validation

PROGRESS_STEPS = 6  # What the calls of `Resources.advance` add up to.


@dataclass(frozen=True)
class Job:
    """What every stage of one fit shares."""

    question: Question
    validation: Validation
    random: np.random.Generator
    resources: Resources

    @property
    def anchors(self) -> Question:
        return replace(
            self.question, levels=self.question.levels[anchor_places(self.question.levels)]
        )


def fit_model(data: TrainingData, kinds: list[Kind], job: Job) -> tuple[Model, Array]:
    """Return the model, and each column's share of its metric."""
    loss, levels = job.question.loss, job.question.levels
    stages, importances = _fit_stages(data, kinds, job) or (None, np.zeros(len(kinds)))
    constants = loss.sample_levels(data.y, data.weights, levels)
    return Model(constants, stages), importances


def _fit_stages(data: TrainingData, kinds: list[Kind], job: Job) -> tuple[Stages, Array] | None:
    if len(data) < settings.LEAST_ROWS or data.y.min() == data.y.max():
        return None
    validation, random = job.validation, job.random

    # Inputs.
    scaling = target_scaling(data.y, data.weights)
    y = scaling.apply(data.y)
    if not np.abs(y).max() <= 1e100:
        raise ValueError("y has a value too large to fit: over 1e100, times its spread.")
    data = replace(data, y=winsorise(y))
    splits = validation.covering_splits(random) if "category" in kinds else []
    encoding, table = fit_encoding(data, kinds, splits)
    if not table.size:
        return None
    weights = counting_weights(data.weights)
    some = sample_rows(len(data), settings.SUMMARY_ROWS, random)
    warp = fit_input_warp(table[some], weights[some])
    inputs = in_blocks(lambda block: soft_clip(warp.apply(block)), table)
    data = replace(data, X=inputs, weights=precisions(data.weights, validation.copies))

    # Kernel.
    learned = learn_kernel(data, validation, random, job.resources)
    kernel = learned.kernel
    shares = relevance(kernel.metric, kernel.mixture, inputs[random.permutation(some)])

    # Centre.
    fitted = _fit_centre(data, learned, job)
    some = sample_rows(len(fitted.rows), settings.ERROR_ROWS, random)
    tested = fitted.rows[some]
    rows = HeldOut(
        inputs[tested],
        fitted.held_out[some],
        y[tested],
        data.y[tested],
        weights[tested],
        validation.clusters[tested],
    )
    location = fit_location(learned.target_warp, rows)
    centre = location.predict(rows.estimate)

    # Spread.
    redundancy = measure_redundancy(rows, centre)
    margin = settings.CLEAR_GAIN_ON_CURVES if kernel.mixture.rounded else settings.CLEAR_GAIN
    margin *= np.sqrt(redundancy)
    features, spread, scale = fit_scale(rows, location, shares, redundancy, margin)
    job.resources.advance(1)

    # Levels. With these weights, the loss of the scaled residuals is the loss in y's units.
    points = features.for_levels(rows.inputs, rows.estimate, centre, scale)
    loss_weights = rows.weights * (scale / scale.mean()) ** job.question.loss.degree
    residuals = TrainingData(points, (rows.y - centre) / scale, loss_weights, None)
    levels = _fit_levels(residuals, tested, job)

    # Blend.
    blend = _fit_blend(rows, centre, scale, points, levels, margin, job)

    # Held-out errors understate new ones, because the metric has seen their rows.
    seen = min(learned.parameter_share * redundancy, settings.MOST_PARAMETER_SHARE)
    pivot = job.question.loss.sample_levels(residuals.y, residuals.weights, [0.5])[0]
    levels = levels.widened(np.exp(settings.OPTIMISM * seen), pivot)

    # Novelty.
    ranges = warp.apply(np.array([table.min(axis=0), table.max(axis=0)]))
    novelty = fit_novelty(ranges, shares, fitted.held_out.nearest)

    stages = Stages(
        target_scaling=scaling,
        encoding=encoding,
        input_warp=warp,
        metric=kernel.metric,
        centre=fitted.centre,
        location=location,
        features=features,
        spread=spread,
        levels=levels,
        blend=blend,
        novelty=novelty,
        recall_distance=1e-13 * shares.sum() if validation.recalls else -1.0,
    )
    importances = np.bincount(encoding.owners, shares, len(kinds))
    return stages, importances / importances.sum()


def _fit_centre(data: TrainingData, learned: Learned, job: Job) -> Validated:
    copies, folds = job.validation.copies, job.validation.folds
    rows = Observations(
        points=learned.kernel.metric.points(data.X),
        targets=learned.target_warp.apply(data.y),
        noise=learned.kernel.noise.variance(data.X),
        y=data.y,
        weights=data.weights / np.bincount(copies)[copies],
        groups=folds if data.groups is None else data.groups,
        folds=folds,
    )
    return fit_centre(learned.kernel, rows, job.anchors, job.validation, job.random, job.resources)


def _fit_levels(residuals: TrainingData, tested: Rows, job: Job) -> Levels:
    loss, levels = job.question.loss, job.question.levels
    some = sample_rows(len(residuals), settings.SVR_ROWS, job.random)
    splits = job.validation.splits_among(tested[some], job.random)
    sample = TrainingData(residuals.X[some], residuals.y[some], residuals.weights[some], None)
    shapes = fit_shapes(sample, loss, levels, splits, job.resources)
    job.resources.advance(1)
    return Levels(loss.sample_levels(residuals.y, residuals.weights, levels), shapes)


def _fit_blend(
    rows: HeldOut,
    centre: Array,
    scale: Array,
    points: Array,
    levels: Levels,
    margin: float,
    job: Job,
) -> Blend | None:
    some = sample_rows(len(centre), settings.BLEND_ROWS, job.random)
    anchors = levels.at(anchor_places(job.question.levels))
    scaled = anchors.predict(points[some], job.resources.threads)
    model, rows = centre[some, None] + scale[some, None] * scaled, rows[some]
    blend = fit_blend(model, rows.estimate, rows.y, rows.weights, job.anchors, margin)
    job.resources.advance(1)
    return blend

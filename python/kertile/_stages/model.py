"""Joins the stages: warping, the metric, the centre, its errors, and novelty."""

import numpy as np

from kertile import _core
from kertile._data import Array, Rows, TrainingData
from kertile._stages.centre import (
    NEAREST,
    NEAREST_Y,
    Kernel,
    Observations,
    Resources,
)
from kertile._stages.errors import Errors, HeldOut
from kertile._stages.held_out import fit_centre
from kertile._stages.learning import Sample, learn_metric
from kertile._stages.levels import anchor_levels
from kertile._stages.novelty import Novelty
from kertile._stages.sampling import in_blocks, sample_rows
from kertile._stages.validation import Validation
from kertile._stages.warping import InputWarp, TargetWarp, soft_clip, tame

STAGES = 6  # How often the progress bar advances.
LEAST_ROWS = 5
SUMMARY_ROWS = 10_000
LEARNING_ROWS = 200_000
ERROR_ROWS = 100_000


def _counting_weights(weights: Array) -> Array:
    """Scale the weights to sum to the number of independent rows, with no few rows dominant."""
    capped = np.minimum(weights, np.sort(weights)[-LEAST_ROWS])
    capped /= capped.max()
    return capped / np.average(capped, weights=capped)


def _precisions(weights: Array, copies: Rows) -> Array:
    """Return how many observations each row counts as, together with its copies.

    The heaviest tenth count at least once, so that a few huge weights do not silence the rest.
    """
    totals = np.bincount(copies, weights)
    distinct = totals[totals > 0]
    unit = min(np.average(distinct, weights=distinct), np.quantile(distinct, 0.9))
    return np.minimum(totals[copies] / unit, 1e3)


class Model:
    """Works on complete numeric features that vary, and a target with median 0 and scale 1."""

    def __init__(
        self,
        data: TrainingData,
        loss: str,
        levels: Array,
        validation: Validation,
        random: np.random.Generator,
        resources: Resources,
    ) -> None:
        self.levels = levels
        self.constants = _core.best_constants(data.y, data.weights, loss, levels)
        weights = _counting_weights(data.weights)
        some = sample_rows(len(data), SUMMARY_ROWS, random)
        self.input_warp = InputWarp(data.X[some], weights[some])
        ranges = self.input_warp.apply(np.array([data.X.min(axis=0), data.X.max(axis=0)]))
        tamed = TrainingData(
            in_blocks(lambda block: soft_clip(self.input_warp.apply(block)), data.X),
            tame(data.y),
            _precisions(data.weights, validation.copies),
            data.groups,
        )

        sample = _learning_sample(tamed, validation, random)
        metric, spent = learn_metric(sample, random, resources.threads, resources.advance)
        self.metric = metric
        target_warp = TargetWarp(sample.y, metric.parameters.skew[0], sample.bounds)
        self.relevance = metric.relevance(tamed.X[random.permutation(some)])

        rows = self._observations(tamed, target_warp, validation)
        softening = 0.02 * np.median(rows.noise) + metric.least_noise
        kernel = Kernel(metric.mixture, metric.stretch(), metric.least_noise, softening, loss)
        self.centre, seen, survey = fit_centre(
            kernel, rows, anchor_levels(levels), validation, resources
        )
        self.recalls = validation.recalls
        self.novelty = Novelty(ranges, self.relevance, survey[:, NEAREST])

        some = sample_rows(len(seen), ERROR_ROWS, random)
        seen = seen[some]
        self.errors = Errors(target_warp, self.relevance, spent, metric.mixture.rounded)
        self.errors.fit(
            HeldOut(
                tamed.X[seen],
                survey[some],
                data.y[seen],
                tamed.y[seen],
                weights[seen],
                validation.clusters[seen],
            ),
            loss,
            levels,
            lambda places: validation.splits_among(seen[places], random),
            random,
            resources,
        )

    def _observations(
        self, data: TrainingData, target_warp: TargetWarp, validation: Validation
    ) -> Observations:
        return Observations(
            points=self.metric.points(data.X),
            targets=target_warp.apply(data.y),
            noise=self.metric.noise(data.X),
            y=data.y,
            weights=data.weights / np.bincount(validation.copies)[validation.copies],
            groups=validation.folds if data.groups is None else data.groups,
            folds=validation.folds,
        )

    def predict(self, features: Array, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and its novelty."""
        warped = self.input_warp.apply(features)
        inputs = soft_clip(warped)
        wanted = self.levels if self.errors.blend.gate else self.levels[:0]
        survey = self.centre.survey(self.metric.points(inputs), wanted, threads)
        near = self.errors.predict(inputs, survey, threads)
        if self.recalls:
            known = survey[:, NEAREST] <= 1e-13 * self.relevance.sum()
            near[known] = survey[known, NEAREST_Y, None]
        novelty = self.novelty.measure(warped, survey[:, NEAREST])
        return near + novelty[:, None] * (self.constants - near), novelty


def _learning_sample(
    data: TrainingData, validation: Validation, random: np.random.Generator
) -> Sample:
    """Leave out copies, which look like data without noise, and keep light rows only by chance."""
    own = np.arange(len(data))
    chance = random.random(len(data)) < 2 * data.weights
    kept = np.flatnonzero((validation.copies == own) & chance)
    kept = kept if len(kept) >= LEAST_ROWS else own
    sample = data.take(kept[sample_rows(len(kept), LEARNING_ROWS, random)])
    bounds = min(data.y.min(), -0.3), max(data.y.max(), 0.3)
    return Sample(sample.X, sample.y, sample.groups, bounds, validation.kin)

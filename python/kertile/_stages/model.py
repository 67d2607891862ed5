"""Joins the stages: warping, the metric, the centre, its errors, and novelty."""

from dataclasses import replace

import numpy as np

from kertile import _core
from kertile._data import Array, Rows, TrainingData
from kertile._stages.centre import (
    CENTRE,
    LEVELS,
    NEAREST,
    NEAREST_Y,
    Centre,
    Kernel,
    Observations,
    Resources,
)
from kertile._stages.errors import Errors, HeldOut
from kertile._stages.learning import Sample, learn_metric
from kertile._stages.levels import anchor_levels
from kertile._stages.novelty import Novelty
from kertile._stages.sampling import sample_rows
from kertile._stages.validation import Validation
from kertile._stages.warping import InputWarp, TargetWarp, soft_clip, tame

STAGES = 6  # How often the progress bar advances.
LEAST_ROWS = 5
SUMMARY_ROWS = 10_000
ERROR_ROWS = 100_000
# Where this many rows are copies, new rows will be too, and a known row's target is recalled.
COPIED_SHARE = 0.05


def effective_weights(weights: Array) -> tuple[Array, Array]:
    """Scale the weights to count independent rows. In the second array, no few rows dominate."""
    capped = np.minimum(weights, np.sort(weights)[-LEAST_ROWS])
    unit = capped.max() * np.average(capped / capped.max(), weights=capped)
    return np.minimum(weights / unit, 1e3), capped / unit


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
        self.loss, self.levels = loss, levels
        self.constants = _core.best_constants(data.y, data.weights, loss, levels)
        precision, weights = effective_weights(data.weights)
        some = sample_rows(len(data), SUMMARY_ROWS, random)
        self.input_warp = InputWarp(data.X[some], weights[some])
        warped = self.input_warp.apply(data.X)
        tamed = TrainingData(soft_clip(warped), tame(data.y), precision, data.groups)

        sample = _learning_sample(tamed, validation, random)
        self.metric, spent = learn_metric(sample, random, resources.threads, resources.advance)
        target_warp = TargetWarp(sample.y, self.metric.parameters.skew[0], sample.bounds)
        self.relevance = self.metric.relevance(tamed.X[random.permutation(some)])

        rows = self._observations(tamed, target_warp, validation)
        self.centre, seen, survey = self._choose_centre(rows, validation, resources)
        copied = np.count_nonzero(validation.copies != np.arange(len(data)))
        self.recalls = not validation.dependent and copied >= max(COPIED_SHARE * len(data), 20)
        self.novelty = Novelty(warped, self.relevance, survey[:, NEAREST])

        some = sample_rows(len(seen), ERROR_ROWS, random)
        seen = seen[some]
        self.errors = Errors(target_warp, self.relevance, spent, self.metric.mixture.rounded)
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

    def _choose_centre(
        self, rows: Observations, validation: Validation, resources: Resources
    ) -> tuple[Centre, Rows, Array]:
        """Dependent rows count for less than they seem, so smooth more for as long as that pays."""

        def miss(fit: tuple[Centre, Rows, Array]) -> float:
            _, seen, survey = fit
            return float(rows.weights[seen] @ np.abs(rows.targets[seen] - survey[:, CENTRE]))

        best = self._fit_centre(rows, validation, resources)
        silent = replace(resources, advance=lambda share: None)
        for factor in (4, 16, 64) if validation.dependent else ():
            trial = self._fit_centre(
                rows._replace(weights=rows.weights / factor), validation, silent
            )
            if miss(trial) >= miss(best):
                break
            best = trial
        return best

    def _fit_centre(
        self, rows: Observations, validation: Validation, resources: Resources
    ) -> tuple[Centre, Rows, Array]:
        """Return the centre, the rows that validation holds out, and a held-out survey of each."""
        metric, anchors = self.metric, anchor_levels(self.levels)
        softening = 0.02 * np.median(rows.noise) + metric.least_noise
        centre = Centre(
            Kernel(metric.mixture, metric.stretch(), metric.least_noise, softening, self.loss)
        )
        if not validation.refits:
            return centre, np.arange(len(rows.y)), centre.fit(rows, anchors, resources)
        survey = np.full((len(rows.y), LEVELS + len(anchors)), np.nan)
        silent = replace(resources, advance=lambda share: None)
        for train, test in validation.splits:
            centre.fit(rows.take(train), anchors[:0], silent)
            survey[test] = centre.survey(rows.points[test], anchors, resources.threads)
            resources.advance(1 / len(validation.splits))
        if not validation.keeps_split:
            centre.fit(rows, anchors[:0], silent)
        seen = np.flatnonzero(~np.isnan(survey[:, CENTRE]))
        return centre, seen, survey[seen]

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
    sample = data.take(kept if len(kept) >= LEAST_ROWS else own)
    bounds = min(data.y.min(), -0.3), max(data.y.max(), 0.3)
    return Sample(sample.X, sample.y, sample.groups, bounds, validation.kin)

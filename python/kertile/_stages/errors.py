"""From the centre's held-out errors to the levels: `centre + spread × SVR`, and the blend."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kertile import _core
from kertile._data import Array, Rows
from kertile._splits import Split
from kertile._stages.blend import Blend
from kertile._stages.centre import (
    CENTRE,
    DISTANCE,
    LEVELS,
    LOCAL_MEAN,
    LOCAL_SPREAD,
    Resources,
)
from kertile._stages.levels import Levels
from kertile._stages.sampling import is_clear_gain, sample_rows
from kertile._stages.spread import Spread, deviance
from kertile._stages.warping import TargetWarp

MOST_INPUTS = 24
SVR_ROWS = 5000
BLEND_ROWS = 10_000


class HeldOut(NamedTuple):
    """Training rows, each with a survey made without it."""

    inputs: Array
    survey: Array
    y: Array
    tamed: Array
    weights: Array
    clusters: Rows  # Rows with the same number may have much the same error.


def _redundancy(residuals: Array, clusters: Rows) -> float:
    """Return how many rows carry as much news as one independent row."""
    residuals = residuals - residuals.mean()
    totals = np.bincount(clusters, residuals)
    return float(np.clip(totals @ totals / (residuals @ residuals + 1e-300), 1, 16))


class Errors:
    def __init__(
        self, target_warp: TargetWarp, relevance: Array, spent: float, rounded: bool
    ) -> None:
        """The metric has `spent` parameters on each row, and is `rounded` if curves are smooth."""
        self.target_warp, self.spent = target_warp, spent
        # What the neighbours say makes curves jagged, so it must clearly pay.
        self.margin = 5.0 if rounded else 2.0
        self.chief = np.argsort(-relevance, kind="stable")[:MOST_INPUTS]
        self.chief_scales = np.sqrt(relevance[self.chief] / relevance.sum())

    def fit(
        self,
        rows: HeldOut,
        loss: str,
        levels: Array,
        split: Callable[[Rows], list[Split]],
        random: np.random.Generator,
        resources: Resources,
    ) -> None:
        inputs, survey, y, tamed, weights, clusters = rows
        self._weigh_centre(rows)
        centre = self._centre(survey)
        redundancy = _redundancy((tamed - centre) * weights, clusters)
        self.margin *= np.sqrt(redundancy)
        # Held-out errors understate new ones, because the metric has seen their rows.
        self.optimism = np.exp(1.25 * min(self.spent * redundancy, 0.3))
        spread = self._fit_spread(rows, centre, redundancy)
        resources.advance(1)

        # With these weights, the loss of the scaled residuals is the loss in y's units.
        scaled = (y - centre) / spread
        scaled_weights = weights * (spread / spread.mean()) ** (1 if loss == "quantile" else 2)
        self.levels = Levels(loss, levels, scaled, scaled_weights)
        self.pivot = _core.best_constants(scaled, scaled_weights, loss, [0.5])[0]
        points = self._level_points(inputs, survey, centre, spread)
        some = sample_rows(len(y), SVR_ROWS, random)
        if splits := split(some):
            self.levels.fit(points[some], scaled[some], scaled_weights[some], splits, resources)
        resources.advance(1)

        some = sample_rows(len(y), BLEND_ROWS, random)
        shapes = self.levels.anchor_intercepts + self.levels.shapes(points[some], resources.threads)
        fitted = centre[some, None] + spread[some, None] * shapes
        distance = survey[some, DISTANCE]
        misses, pulls = y[some, None] - fitted, survey[some, LEVELS:] - fitted
        self.blend = Blend(distance, self.margin)
        self.blend.fit(misses, pulls, distance, weights[some], loss, self.levels.anchors)
        resources.advance(1)

    def _weigh_centre(self, rows: HeldOut) -> None:
        """Shrink the centre towards a constant, as far as the held-out targets ask."""
        centre = self.target_warp.invert(rows.survey[:, CENTRE])
        self.middle = np.average(centre, weights=rows.weights)
        self.miss = np.average(np.abs(rows.tamed - centre), weights=rows.weights) + 1e-12
        centre -= self.middle
        weighted = rows.weights * centre
        self.trust = np.clip(weighted @ rows.tamed / (weighted @ centre + 1e-300), 0, 1)

    def _centre(self, survey: Array) -> Array:
        return self.middle + self.trust * (self.target_warp.invert(survey[:, CENTRE]) - self.middle)

    def _fit_spread(self, rows: HeldOut, centre: Array, redundancy: float) -> Array:
        sizes = np.abs(rows.tamed - centre)
        fits = []
        for local in False, True:
            clues = self._clues(rows.inputs, rows.survey, centre, local)
            narrowest = np.where(np.arange(clues.shape[1]) < len(self.chief), 0.15, 0.3)
            model = Spread(clues, narrowest)
            spread = model.fit(clues, sizes, rows.weights, redundancy)
            fits.append((model, spread, deviance(sizes, spread) * rows.weights))
        self.local = is_clear_gain(fits[0][2] - fits[1][2], self.margin)
        self.spread, spread, _ = fits[self.local]
        return spread

    def _clues(self, inputs: Array, survey: Array, centre: Array, local: bool) -> Array:
        """Return what the spread may depend on, with the neighbours' clues if `local`."""
        clues = [inputs[:, self.chief], survey[:, CENTRE]]
        if local:
            scatter = np.hypot(survey[:, LOCAL_SPREAD], survey[:, LOCAL_MEAN] - centre)
            clues += [survey[:, DISTANCE], np.log(scatter + 0.1 * self.miss)]
        return np.column_stack(clues)

    def _level_points(self, inputs: Array, survey: Array, centre: Array, spread: Array) -> Array:
        # None is standardised: a held-out centre that barely varies gives its row's target away.
        lean = np.arcsinh((survey[:, LOCAL_MEAN] - centre) / spread)
        chief = inputs[:, self.chief] * self.chief_scales
        return np.column_stack([survey[:, CENTRE], 1.5 * np.log(spread), self.local * lean, chief])

    def predict(self, inputs: Array, survey: Array, threads: int) -> Array:
        centre = self._centre(survey)
        spread = self.spread.predict(self._clues(inputs, survey, centre, self.local))
        scaled = self.levels.predict(self._level_points(inputs, survey, centre, spread), threads)
        scaled = self.pivot + self.optimism * (scaled - self.pivot)
        model = centre[:, None] + spread[:, None] * scaled
        return self.blend.apply(model, survey[:, LEVELS:], survey[:, DISTANCE])

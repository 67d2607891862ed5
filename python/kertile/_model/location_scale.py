"""From the centre's held-out errors to a location and a scale for each row."""

from dataclasses import dataclass

import numpy as np

from kertile._model import settings
from kertile._model.centre.neighbours import Estimate
from kertile._model.sampling import ByRow, is_clear_gain
from kertile._model.spread import Spread, deviance, fit_spread
from kertile._model.warping import TargetWarp
from kertile._types import Array, Rows


@dataclass(frozen=True)
class HeldOut(ByRow):
    """Training rows, each with an estimate made without it."""

    inputs: Array
    estimate: Estimate
    y: Array
    winsorised: Array
    weights: Array
    clusters: Rows  # Rows with the same number may have much the same error.


@dataclass(frozen=True)
class Location:
    """The centre in the target's units, shrunk towards a constant."""

    warp: TargetWarp
    middle: float
    trust: float

    def predict(self, estimate: Estimate) -> Array:
        return self.middle + self.trust * (self.warp.invert(estimate.value) - self.middle)


def fit_location(warp: TargetWarp, rows: HeldOut) -> Location:
    """Shrink the centre as far as the held-out targets ask."""
    centre = warp.invert(rows.estimate.value)
    middle = float(np.average(centre, weights=rows.weights))
    centre -= middle
    weighted = rows.weights * centre
    trust = np.clip(weighted @ rows.winsorised / (weighted @ centre + 1e-300), 0, 1)
    return Location(warp, middle, float(trust))


def measure_redundancy(rows: HeldOut, location: Array) -> float:
    """Return how many rows carry as much news as one independent row."""
    residuals = (rows.winsorised - location) * rows.weights
    residuals -= residuals.mean()
    totals = np.bincount(rows.clusters, residuals)
    ratio = totals @ totals / (residuals @ residuals + 1e-300)
    return float(np.clip(ratio, 1, settings.MOST_REDUNDANCY))


@dataclass(frozen=True)
class Features:
    """What the spread and the levels may depend on."""

    inputs: Rows  # The most relevant,
    input_scales: Array  # and how much each counts in the levels' kernel.
    local: bool  # Whether the neighbours' targets count too.
    least_scatter: float

    def for_spread(self, inputs: Array, estimate: Estimate, location: Array) -> Array:
        features = [inputs[:, self.inputs], estimate.value]
        if self.local:
            scatter = np.hypot(estimate.local_spread, estimate.local_mean - location)
            features += [estimate.distance, np.log(scatter + self.least_scatter)]
        return np.column_stack(features)

    def for_levels(self, inputs: Array, estimate: Estimate, location: Array, scale: Array) -> Array:
        # None is standardised: a held-out centre that barely varies gives its row's target away.
        lean = self.local * np.arcsinh((estimate.local_mean - location) / scale)
        size = settings.SPREAD_WEIGHT * np.log(scale)
        relevant = inputs[:, self.inputs] * self.input_scales
        return np.column_stack([estimate.value, size, lean, relevant])


def fit_scale(
    rows: HeldOut, location: Location, relevance: Array, redundancy: float, margin: float
) -> tuple[Features, Spread, Array]:
    """Also return each row's held-out scale. The neighbours must gain `margin` standard errors."""
    inputs = np.argsort(-relevance, kind="stable")[: settings.SPREAD_INPUTS]
    misses = np.abs(rows.winsorised - location.warp.invert(rows.estimate.value))
    least_scatter = settings.LEAST_SCATTER * (np.average(misses, weights=rows.weights) + 1e-12)
    centre = location.predict(rows.estimate)
    sizes = np.abs(rows.winsorised - centre)
    fits = []
    for local in False, True:
        features = Features(
            inputs, np.sqrt(relevance[inputs] / relevance.sum()), local, least_scatter
        )
        table = features.for_spread(rows.inputs, rows.estimate, centre)
        is_input = np.arange(table.shape[1]) < len(inputs)
        narrowest = np.where(is_input, settings.INPUT_STEP, settings.OTHER_STEP)
        fits.append((features, *fit_spread(table, narrowest, sizes, rows.weights, redundancy)))
    plain, local_too = (deviance(sizes, scale) * rows.weights for *_, scale in fits)
    return fits[is_clear_gain(plain - local_too, margin)]

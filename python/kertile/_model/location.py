"""What is known of a row without its target, and the location that follows from it."""

from dataclasses import dataclass

import numpy as np

from kertile._model import band_settings, settings
from kertile._model.centre.neighbours import Estimate
from kertile._model.inputs import Inputs
from kertile._model.sampling import ByRow
from kertile._model.warping import TargetWarp
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Timing(ByRow):
    """What its time says of each row."""

    shift: Array  # Of the warped target.
    unit: Array  # How many times larger its error is expected to be than among the training rows.
    settled: Array  # The share of that error which validation sees. The rest lasts too long.
    horizon: Array  # One column, the logarithm of 1 + the steps ahead; none if there is no time.
    reach: Array  # The same up to one period, as far as validation can tell horizons apart.


def timeless(rows: int) -> Timing:
    return Timing(np.zeros(rows), np.ones(rows), np.ones(rows), *np.empty((2, rows, 0)))


@dataclass(frozen=True)
class Known(ByRow):
    """All that is known of some rows but their targets."""

    inputs: Inputs
    estimate: Estimate  # Its value includes the categories' effects,
    effect_variance: Array  # and its variance does not.
    timing: Timing


@dataclass(frozen=True)
class HeldOut(ByRow):
    """Training rows, each known only through the others."""

    known: Known
    y: Array
    pulled_in: Array  # The same, but for outliers.
    weights: Array
    origins: Rows  # The rows' numbers in training.
    clusters: Rows  # Rows with the same number may have much the same error.


@dataclass(frozen=True)
class Location:
    """The centre, unwarped if there is a `warp`, and shrunk towards a constant."""

    warp: TargetWarp | None
    middle: float
    trust: float

    def predict(self, estimate: Estimate) -> Array:
        centre = self.warp.invert(estimate.value) if self.warp else estimate.value
        return self.middle + self.trust * (centre - self.middle)


def fit_location(warp: TargetWarp | None, rows: HeldOut) -> Location:
    """Shrink the centre as far as the held-out targets ask, and as far as its gain may be luck."""
    centre = Location(warp, 0.0, 1.0).predict(rows.known.estimate)
    # Where the warp is steep the noise is large, and a few such rows must not decide for all.
    weights = rows.weights / warp.slope(centre) ** 2 if warp else rows.weights
    middle = float(np.average(centre, weights=weights))
    centre, y = centre - middle, rows.pulled_in - np.average(rows.pulled_in, weights=weights)
    if (agreement := weights * centre @ y) <= 0:
        return Location(warp, middle, 0.0)
    slope = float(agreement / (weights @ centre**2))
    luck = np.sum((weights * centre * (y - slope * centre) / agreement) ** 2)
    return Location(warp, middle, float(min(slope, 1) * max(1 - settings.LUCK * luck, 0)))


def measure_redundancy(rows: HeldOut, location: Array) -> float:
    """Return how many rows carry as much news as one independent row."""
    residuals = (rows.pulled_in - location) * rows.weights / rows.known.timing.unit
    residuals -= residuals.mean()
    totals = np.bincount(rows.clusters, residuals)
    own = np.bincount(rows.origins, residuals)  # A row may be forecast from several origins.
    ratio = totals @ totals / (own @ own + 1e-300)
    return float(
        np.clip(
            ratio,
            1,
            max(
                band_settings.MOST_REDUNDANCY,
                len(residuals) / settings.PERIODS * rows.known.timing.horizon.any(),
            ),
        )
    )

"""From what is known of a row to its levels: the location, the scale, the levels and the blend."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._model import settings
from kertile._model.blend import Blend, fit_blend
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned
from kertile._model.levels import Levels, fit_levels, scale_residuals
from kertile._model.location import HeldOut, Known, Location, measure_redundancy
from kertile._model.scale import Scale, Scaled, fit_scale
from kertile._model.warping import TargetWarp
from kertile._types import Array


@dataclass(frozen=True)
class Band:
    location: Location
    scale: Scale
    levels: Levels
    blend: Blend | None

    def predict(self, rows: Known, threads: int) -> tuple[Scaled, Array]:
        centre = self.location.predict(rows.estimate)
        scaled = self.scale.predict(rows, centre)
        points = self.scale.features.for_levels(rows, centre, scaled.noise)
        levels = self.levels.predict(scaled, points, threads)
        if self.blend is not None:
            levels = self.blend.apply(levels, rows.estimate, scaled.noise_share)
        return scaled, levels


class BandFit(NamedTuple):
    band: Band
    scaled: Scaled  # Of the held-out rows,
    residuals: Array  # and their scaled errors, as large as a new row's.


def fit_band(
    rows: HeldOut,
    warp: TargetWarp | None,
    location: Location,
    learned: Learned,
    shares: Array,
    job: Job,
) -> BandFit:
    """The rows' targets have been through `warp`. `shares` is each feature's relevance."""
    # Scale.
    loss, centre = job.question.loss, location.predict(rows.known.estimate)
    redundancy = measure_redundancy(rows, centre)
    margin = settings.CLEAR_GAIN_ON_CURVES if learned.kernel.rounded else settings.CLEAR_GAIN
    margin *= np.sqrt(redundancy) if len(centre) >= settings.FEW_ROWS else np.inf
    scale, scaled = fit_scale(rows, location, loss, shares, redundancy, margin)
    job.resources.advance(1)

    # Levels.
    points = scale.features.for_levels(rows.known, centre, scaled.noise)
    slopes = warp.slope(warp.invert(rows.known.estimate.value)) if warp else np.ones(len(centre))
    residuals = scale_residuals(rows, slopes, scaled, points, loss)
    levels = fit_levels(residuals, rows.weights.sum() / redundancy, job)
    job.resources.advance(1)

    # Blend.
    blend = fit_blend(
        replace(rows, weights=rows.weights * slopes), scaled, points, levels, margin, job
    )
    job.resources.advance(1)

    widened = scale.pivot + learned.optimism * (residuals.values - scale.pivot)
    levels = levels.widened(learned.optimism, scale.pivot)
    return BandFit(Band(location, scale, levels, blend), scaled, widened)

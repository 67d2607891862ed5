"""From what is known of a row to its levels: location, scale, levels, blend, tails and piles."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kertile._losses import QUANTILE
from kertile._model import band_settings, settings
from kertile._model.blend import Blend, fit_blend
from kertile._model.job import Job, Question
from kertile._model.kernel.learning import Learned
from kertile._model.levels import Levels, fit_levels, scale_residuals
from kertile._model.location import HeldOut, Known, Location, fit_location, measure_redundancy
from kertile._model.piles import Piles, fit_body, fit_piles
from kertile._model.sampling import ByRow, evenly
from kertile._model.scale import Scale, Scaled, fit_scale
from kertile._model.smoothing import smooth_law
from kertile._model.tails import Tails, fit_tails
from kertile._model.warping import TargetWarp
from kertile._types import Array


@dataclass(frozen=True)
class Law(ByRow):
    """What is predicted of each row."""

    levels: Array  # Of the targets that are on no pile.
    chances: Array  # Of each pile.


@dataclass(frozen=True)
class Band:
    location: Location
    scale: Scale
    levels: Levels
    blend: Blend | None
    tails: Tails | None  # Expectiles have none: even the farthest depends on all the errors.
    piles: Piles | None

    def neighbours_question(self, question: Question) -> Question:
        """Return what the rows' estimates must hold of their neighbours."""
        if self.blend is None:
            return question.without_levels()
        return (
            replace(question, levels=self.tails.inner(question.levels)) if self.tails else question
        )

    def predict(self, rows: Known, threads: int) -> tuple[Scaled, Law]:
        body = self.piles.body.apply(rows) if self.piles else rows
        centre = self.location.predict(body.estimate)
        scaled = self.scale.predict(body, centre)
        points = self.scale.features.for_levels(body, centre, scaled.noise)
        levels = self.levels.predict(scaled, points, threads)
        if self.blend is not None:
            levels = self.blend.apply(levels, body.estimate, scaled.noise_share)
        if self.tails is not None:
            levels = self.tails.around(np.sort(levels, axis=1), scaled.scale)
        chances = self.piles.chances(rows, scaled.scale) if self.piles else levels[:, :0]
        return scaled, Law(levels, chances)

    def widened(self, factor: float) -> "Band":
        levels = self.levels.widened(factor, self.scale.pivot)
        return replace(self, levels=levels, tails=self.tails and self.tails.widened(factor))


class BandFit(NamedTuple):
    band: Band
    body: HeldOut  # The rows that are on no pile,
    scaled: Scaled  # their scales,
    residuals: Array  # and their scaled errors, as large as a new row's.


def fit_band(
    rows: HeldOut,
    warp: TargetWarp | None,
    location: Location,
    learned: Learned,
    shares: Array,
    piles: Array,
    job: Job,
) -> BandFit:
    """The targets and `piles` have been through `warp`. `shares` is each feature's relevance."""
    if not len(piles):
        return _fit_body_band(rows, warp, location, learned, shares, job)
    redundancy = measure_redundancy(rows, location.predict(rows.known.estimate))
    body, free = fit_body(rows, piles, shares, redundancy)
    fit = _fit_body_band(free, warp, fit_location(None, free), learned, shares, job)
    moved = body.apply(rows.known)
    scale = fit.band.scale.predict(moved, fit.band.location.predict(moved.estimate)).scale
    return fit._replace(
        band=replace(fit.band, piles=fit_piles(body, piles, rows, scale, redundancy))
    )


def _fit_body_band(
    rows: HeldOut,
    warp: TargetWarp | None,
    location: Location,
    learned: Learned,
    shares: Array,
    job: Job,
) -> BandFit:
    # Scale.
    loss, centre = job.question.loss, location.predict(rows.known.estimate)
    redundancy = measure_redundancy(rows, centre)
    margin = (
        band_settings.CLEAR_GAIN_ON_CURVES if learned.kernel.rounded else band_settings.CLEAR_GAIN
    )
    margin *= np.sqrt(redundancy) if len(centre) >= settings.FEW_ROWS else np.inf
    scale, scaled = fit_scale(rows, location, loss, shares, redundancy, margin)
    job.resources.advance(1)

    # Levels.
    question, job = job.question, replace(job, question=job.question.inner())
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

    # Tails of quantiles, or the balance of expectiles.
    tails, some = (
        None,
        evenly(len(centre), band_settings.TAIL_ROWS if levels.shapes else len(centre)),
    )
    anchors, part = levels.at(job.question.anchor_places()), scaled[some]
    found = anchors.predict(part, points[some], job.resources.threads)
    if blend is not None:
        found = blend.apply(found, rows.known.estimate[some], part.noise_share)
    y, counts = rows.y[some], rows.weights[some] / redundancy
    if loss is QUANTILE:
        found.sort(axis=1)
        tails = fit_tails(found, part.scale, y, counts, warp)
        moves, tails = smooth_law(levels.constants, tails, found, part, counts, question)
        levels = replace(levels, constants=levels.constants + moves)
        found += part.scale[:, None] * moves[job.question.anchor_places()]
        tails = tails.balanced(found, part.scale, y, counts)
    else:
        levels = levels.balanced(y - found[:, found.shape[1] // 2], part.scale, counts)

    band = Band(location, scale, levels, blend, tails, None).widened(learned.optimism)
    widened = scale.pivot + learned.optimism * (residuals.values - scale.pivot)
    return BandFit(band, rows, scaled, widened)

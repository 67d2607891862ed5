"""Leans on the neighbours' own quantiles or expectiles, the more the nearer they are.

This helps where a location and a scale describe the targets badly: a few distinct values, or two
humps.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kertile._model import band_settings, settings
from kertile._model.centre.neighbours import Estimate
from kertile._model.job import Job, Question
from kertile._model.levels import Levels
from kertile._model.location import HeldOut
from kertile._model.sampling import evenly, is_clear_gain
from kertile._model.scale import Scaled
from kertile._types import Array


@dataclass(frozen=True)
class Blend:
    """The neighbours' share is a logistic function of their log distance."""

    offset: float
    slope: float

    def apply(self, model: Array, estimate: Estimate, noise_share: Array) -> Array:
        """Neighbours know only of the noise, which is `noise_share` of the model's variance."""
        share = expit(self.offset - self.slope * estimate.distance) * noise_share
        return model + share[:, None] * (estimate.local_levels - model)


def best_blend(
    model: Array,
    estimate: Estimate,
    noise_share: Array,
    y: Array,
    weights: Array,
    question: Question,
    margin: float,
) -> Blend | None:
    """Return the best blend with the `model`'s levels, if it gains `margin` standard errors."""

    def losses(predictions: Array) -> Array:
        values = question.loss.values(y[:, None] - predictions, question.levels)
        return values @ np.ones(len(question.levels)) * weights

    middle = float(np.median(estimate.distance))
    unit = max(estimate.distance.std(), band_settings.LEAST_GATE_UNIT)
    gates = itertools.product(band_settings.GATE_OFFSETS, band_settings.GATE_SLOPES)
    blends = [Blend(offset + slope * middle / unit, slope / unit) for offset, slope in gates]
    best = min(blends, key=lambda blend: losses(blend.apply(model, estimate, noise_share)).sum())
    gains = losses(model) - losses(best.apply(model, estimate, noise_share))
    return best if is_clear_gain(gains, margin) else None


def fit_blend(
    rows: HeldOut, scaled: Scaled, points: Array, levels: Levels, margin: float, job: Job
) -> Blend | None:
    some = evenly(len(rows.y), settings.BLEND_ROWS)
    rows, scaled, anchors = rows[some], scaled[some], levels.at(job.question.anchor_places())
    model = anchors.predict(scaled, points[some], job.resources.threads)
    question = job.question.anchors()
    return best_blend(
        model, rows.known.estimate, scaled.noise_share, rows.y, rows.weights, question, margin
    )

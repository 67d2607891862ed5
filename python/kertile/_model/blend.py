"""Leans on the neighbours' own quantiles or expectiles, the more the nearer they are.

This helps where a location and a scale describe the targets badly: a few distinct values, or two
humps.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kertile._model import settings
from kertile._model.centre.neighbours import Estimate, Question
from kertile._model.sampling import is_clear_gain
from kertile._types import Array


@dataclass(frozen=True)
class Blend:
    """The neighbours' share is a logistic function of their log distance."""

    offset: float
    slope: float

    def apply(self, model: Array, estimate: Estimate) -> Array:
        share = expit(self.offset - self.slope * estimate.distance)[:, None]
        return model + share * (estimate.local_levels - model)


def fit_blend(
    model: Array, estimate: Estimate, y: Array, weights: Array, question: Question, margin: float
) -> Blend | None:
    """Return the best blend with the `model`'s levels, if it gains `margin` standard errors."""

    def losses(predictions: Array) -> Array:
        values = question.loss.values(y[:, None] - predictions, question.levels)
        return values @ np.ones(len(question.levels)) * weights

    middle = float(np.median(estimate.distance))
    unit = max(estimate.distance.std(), settings.LEAST_GATE_UNIT)
    gates = itertools.product(settings.GATE_OFFSETS, settings.GATE_SLOPES)
    blends = [Blend(offset + slope * middle / unit, slope / unit) for offset, slope in gates]
    best = min(blends, key=lambda blend: losses(blend.apply(model, estimate)).sum())
    gains = losses(model) - losses(best.apply(model, estimate))
    return best if is_clear_gain(gains, margin) else None

"""What every stage of one fit shares."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import ndtri

from kertile._losses import QUANTILE, Loss
from kertile._model import band_settings
from kertile._runtime import Resources
from kertile._types import Array, Effort, Rows
from kertile._validation.plan import Validation


@dataclass(frozen=True)
class Question:
    """Which quantiles or expectiles are wanted. The levels ascend."""

    loss: Loss
    levels: Array

    def anchor_places(self) -> Rows:
        """Return the places of the few levels to solve. The others' shapes lie between theirs."""
        return np.flatnonzero(np.isin(self.levels, band_settings.ANCHORS))

    def mixing(self) -> Array:
        """Return each anchor's part in each level."""
        scores, anchors = ndtri(self.levels), ndtri(self.anchors().levels)
        return CubicSpline(anchors, np.eye(len(anchors)))(np.clip(scores, *anchors[[0, -1]])).T

    def inner(self) -> "Question":
        """Leave out the quantiles that the tails give."""
        is_inner = (band_settings.ANCHORS[0] <= self.levels) & (
            self.levels <= band_settings.ANCHORS[-1]
        )
        return Question(self.loss, self.levels[is_inner]) if self.loss is QUANTILE else self

    def anchors(self) -> "Question":
        return Question(self.loss, self.levels[self.anchor_places()])

    def without_levels(self) -> "Question":
        return Question(self.loss, self.levels[:0])


def whole_question(loss: Loss) -> Question:
    """Return what every fit answers, whichever levels its user wants."""
    lower = np.sort([*band_settings.TAIL_LEVELS, *band_settings.INNER_LEVELS])
    return Question(loss, np.r_[lower, 0.5, np.round(1 - lower[::-1], 15)])


@dataclass(frozen=True)
class Job:
    question: Question
    validation: Validation
    random: np.random.Generator
    resources: Resources
    effort: Effort = "normal"
    piles: Array = field(default_factory=lambda: np.empty(0))  # Values that many targets share.

    def taking(self, share: float) -> "Job":
        """Return a job whose progress counts for this share of this one's."""
        advance = self.resources.advance
        resources = replace(self.resources, advance=lambda done: advance(share * done))
        return replace(self, resources=resources)

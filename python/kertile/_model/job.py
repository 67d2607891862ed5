"""What every stage of one fit shares."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from kertile._losses import Loss
from kertile._model import settings
from kertile._runtime import Resources
from kertile._types import Array, Rows
from kertile._validation.plan import Validation


@dataclass(frozen=True)
class Question:
    """Which quantiles or expectiles are wanted. The levels ascend."""

    loss: Loss
    levels: Array

    def anchor_places(self) -> Rows:
        """Return the places of the few levels to solve. The others' shapes lie between theirs."""
        if len(self.levels) <= settings.MOST_ANCHORS:
            return np.arange(len(self.levels))
        scores = ndtri(self.levels)
        wanted = np.linspace(scores[0], scores[-1], settings.MOST_ANCHORS)
        return np.unique(np.abs(scores[:, None] - wanted).argmin(axis=0))

    def anchors(self) -> "Question":
        return Question(self.loss, self.levels[self.anchor_places()])

    def without_levels(self) -> "Question":
        return Question(self.loss, self.levels[:0])


@dataclass(frozen=True)
class Job:
    question: Question
    validation: Validation
    random: np.random.Generator
    resources: Resources

    def taking(self, share: float) -> "Job":
        """Return a job whose progress counts for this share of this one's."""
        advance = self.resources.advance
        resources = replace(self.resources, advance=lambda done: advance(share * done))
        return replace(self, resources=resources)

"""The fitted model, and how it predicts."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.scaling import Scaling
from kertile._model import settings
from kertile._model.blend import Blend
from kertile._model.centre.cells import Centre
from kertile._model.centre.neighbours import Question
from kertile._model.encoding import Encoding
from kertile._model.kernel.metric import Metric
from kertile._model.levels import Levels
from kertile._model.location_scale import Features, Location
from kertile._model.novelty import Novelty
from kertile._model.spread import Spread
from kertile._model.warping import InputWarp, soft_clip
from kertile._types import Array


@dataclass(frozen=True)
class Stages:
    """The levels of y given x. Inside, the target has median 0 and scale 1."""

    target_scaling: Scaling
    encoding: Encoding
    input_warp: InputWarp
    metric: Metric
    centre: Centre
    location: Location
    features: Features
    spread: Spread
    levels: Levels
    blend: Blend | None
    novelty: Novelty
    recall_distance: float  # A row this near a training row gets its target; negative for never.

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and its novelty."""
        warped = self.input_warp.apply(self.encoding.apply(X))
        inputs = soft_clip(warped)
        if self.blend is None:
            question = Question(question.loss, question.levels[:0])
        estimate = self.centre.estimate(self.metric.points(inputs), question, threads)
        location = self.location.predict(estimate)
        scale = self.spread.predict(self.features.for_spread(inputs, estimate, location))
        points = self.features.for_levels(inputs, estimate, location, scale)
        found = location[:, None] + scale[:, None] * self.levels.predict(points, threads)
        if self.blend is not None:
            found = self.blend.apply(found, estimate)
        known = estimate.nearest <= self.recall_distance
        found[known] = estimate.nearest_y[known, None]
        return self.target_scaling.invert(found), self.novelty.measure(warped, estimate.nearest)


@dataclass(frozen=True)
class Model:
    constants: Array  # The unconditional levels of y.
    stages: Stages | None  # None if the inputs can say nothing.

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and its novelty."""
        predictions, novelty = np.tile(self.constants, (len(X), 1)), np.zeros(len(X))
        if self.stages is None:
            return predictions, novelty
        width = settings.NEIGHBOURS + len(self.constants) + len(self.stages.encoding.owners)
        size = settings.PREDICTION_VALUES // width + 1
        for first in range(0, len(X), size):
            block = slice(first, first + size)
            near, novelty[block] = self.stages.predict(X[block], question, threads)
            predictions[block] = near + novelty[block, None] * (self.constants - near)
        return predictions, novelty

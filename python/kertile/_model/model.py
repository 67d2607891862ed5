"""The fitted model, and how it predicts."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.scaling import Scaling
from kertile._model import settings
from kertile._model.blend import Blend
from kertile._model.centre.cells import Centre
from kertile._model.effects import Effects
from kertile._model.gaps import Gaps
from kertile._model.inputs import InputMap, Inputs
from kertile._model.job import Question
from kertile._model.kernel.metric import Metric
from kertile._model.levels import Levels
from kertile._model.location import Known, Location
from kertile._model.novelty import Novelty
from kertile._model.scale import Scale
from kertile._model.support import snap
from kertile._model.warping import TargetWarp
from kertile._types import Array


@dataclass(frozen=True)
class Prediction:
    location: Array
    scale: Array
    levels: Array
    nearest: Array  # The kernel distance to the nearest training row.


@dataclass(frozen=True)
class Stages:
    """The levels of y given x. Inside, the target has median 0 and scale 1, or is warped too."""

    target_scaling: Scaling
    warp: TargetWarp | None  # Quantiles are found on the warped target, since they pass through.
    inputs: InputMap
    metric: Metric
    effects: Effects
    centre: Centre
    location: Location
    scale: Scale
    levels: Levels
    blend: Blend | None
    gaps: Gaps | None
    atoms: Array
    novelty: Novelty

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and how remote it is from the training rows."""
        inputs = self.inputs.apply(X)
        found = self._predict_complete(inputs, question, threads)
        if self.gaps is not None:
            self._integrate(self.gaps, X, inputs, found.levels, question, threads)
        levels = self.warp.invert(found.levels) if self.warp else found.levels
        remoteness = self.novelty.remoteness(inputs.unskewed, found.nearest)
        return snap(self.target_scaling.invert(levels), self.atoms), remoteness

    def _predict_complete(self, inputs: Inputs, question: Question, threads: int) -> Prediction:
        if self.blend is None:
            question = question.without_levels()
        estimate = self.centre.estimate(self.metric.points(inputs), question, threads)
        shift = self.effects.predict(inputs.labels)
        rows = Known(inputs, replace(estimate, value=estimate.value + shift.mean), shift.variance)
        centre = self.location.predict(rows.estimate)
        scaled = self.scale.predict(rows, centre)
        points = self.scale.features.for_levels(rows, centre, scaled.noise)
        levels = self.levels.predict(scaled, points, threads)
        if self.blend is not None:
            levels = self.blend.apply(levels, estimate, scaled.noise_share)
        return Prediction(scaled.location, scaled.scale, levels, estimate.nearest)

    def _integrate(
        self, gaps: Gaps, X: Array, inputs: Inputs, levels: Array, question: Question, threads: int
    ) -> None:
        """Replace the `levels` of the rows that leave some input open."""
        states = self.inputs.encoding.states(X, gaps.features)
        if not states.any():
            return
        for rows, standard, novelty in gaps.complete(inputs, states, self.inputs.warp):
            shape = standard.shape[:2]
            labels = inputs.labels[rows].repeat(shape[1], axis=0)
            draws = self.inputs.from_standard(standard.reshape(len(labels), -1), labels)
            found = self._predict_complete(draws, question, threads)
            locations, scales = found.location.reshape(shape), found.scale.reshape(shape)
            levels[rows] = gaps.draw_shares @ found.levels.reshape(*shape, -1)
            levels[rows] += gaps.mix(locations, scales, novelty, question, threads)


@dataclass(frozen=True)
class Model:
    constants: Array  # The unconditional levels of y.
    stages: Stages | None  # None if the inputs can say nothing.

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and its novelty."""
        predictions, novelty = np.tile(self.constants, (len(X), 1)), np.zeros(len(X))
        if self.stages is None:
            return predictions, novelty
        width = settings.NEIGHBOURS + len(self.constants) + self.stages.centre.points.shape[1]
        size = settings.PREDICTION_VALUES // width + 1
        for first in range(0, len(X), size):
            block = slice(first, first + size)
            near, remoteness = self.stages.predict(X[block], question, threads)
            novelty[block], share = self.stages.novelty.measure(remoteness)
            predictions[block] = (1 - share[:, None]) * near + share[:, None] * self.constants
        return predictions, novelty

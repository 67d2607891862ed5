"""The fitted model, and how it predicts."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.scaling import Scaling
from kertile._model import settings
from kertile._model.band import Band
from kertile._model.centre.cells import Centre
from kertile._model.effects import Effects
from kertile._model.gaps import Gaps
from kertile._model.inputs import InputMap, Inputs
from kertile._model.job import Question
from kertile._model.kernel.metric import Metric
from kertile._model.location import Known, Timing, timeless
from kertile._model.novelty import Novelty
from kertile._model.support import snap
from kertile._model.time.timeline import Timeline
from kertile._model.warping import TargetWarp
from kertile._types import Array, Flags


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
    timeline: Timeline | None
    band: Band
    gaps: Gaps | None
    atoms: Array
    novelty: Novelty

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and how remote it is from the training rows."""
        timing = self.timeline.predict(X, threads) if self.timeline else timeless(len(X))
        inputs = self.inputs.apply(X)
        found = self.predict_complete(inputs, timing, question, threads)
        if self.gaps is not None:
            self._integrate(self.gaps, X, inputs, timing, found.levels, question, threads)
        levels = self.warp.invert(found.levels) if self.warp else found.levels
        remoteness = self.novelty.remoteness(inputs.unskewed, found.nearest)
        return snap(self.target_scaling.invert(levels), self.atoms), remoteness

    def predict_complete(
        self, inputs: Inputs, timing: Timing, question: Question, threads: int
    ) -> Prediction:
        band = self.band
        if band.blend is None:
            question = question.without_levels()
        estimate = self.centre.estimate(self.metric.points(inputs), question, threads)
        shift = self.effects.predict(inputs.labels)
        rows = Known(
            inputs, replace(estimate, value=estimate.value + shift.mean), shift.variance, timing
        )
        if self.timeline:
            rows = self.timeline.add(rows, timing, band.location.warp)
        scaled, levels = band.predict(rows, threads)
        return Prediction(scaled.location, scaled.scale, levels, estimate.nearest)

    def _integrate(
        self,
        gaps: Gaps,
        X: Array,
        inputs: Inputs,
        timing: Timing,
        levels: Array,
        question: Question,
        threads: int,
    ) -> None:
        """Replace the `levels` of the rows that leave some input open."""
        states = self.inputs.encoding.states(X, gaps.features)
        if not states.any():
            return
        for rows, standard, novelty in gaps.complete(inputs, states, self.inputs.warp):
            shape, each = standard.shape[:2], rows.repeat(standard.shape[1])
            draws = self.inputs.from_standard(standard.reshape(len(each), -1), inputs.labels[each])
            found = self.predict_complete(draws, timing[each], question, threads)
            locations, scales = found.location.reshape(shape), found.scale.reshape(shape)
            levels[rows] = gaps.draw_shares @ found.levels.reshape(*shape, -1)
            levels[rows] += gaps.mix(locations, scales, novelty, question, threads)


@dataclass(frozen=True)
class Model:
    constants: Array  # The unconditional levels of y.
    stages: Stages | None  # None if the inputs can say nothing.
    ahead: Stages | None  # For rows whose time is not among the training rows'.

    def has_time(self, X: Array) -> Flags:
        if self.stages and self.ahead and self.ahead.timeline:
            return self.stages.inputs.encoding.known(X, self.ahead.timeline.column)
        return np.zeros(len(X), bool)

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and its novelty."""
        predictions, novelty = np.tile(self.constants, (len(X), 1)), np.zeros(len(X))
        is_ahead = self.has_time(X)
        if self.ahead and self.ahead.timeline:
            is_ahead[is_ahead] = self.ahead.timeline.is_ahead(X[is_ahead])
        for stages, is_own in (self.stages, ~is_ahead), (self.ahead, is_ahead):
            if stages is None:
                continue
            width = settings.NEIGHBOURS + len(self.constants) + stages.centre.points.shape[1]
            size, own = settings.PREDICTION_VALUES // width + 1, np.flatnonzero(is_own)
            for first in range(0, len(own), size):
                block = own[first : first + size]
                near, remoteness = stages.predict(X[block], question, threads)
                novelty[block], share = stages.novelty.measure(remoteness)
                predictions[block] = (1 - share[:, None]) * near + share[:, None] * self.constants
                if stages.timeline:  # A far date is novel, but the band allows for it.
                    far = stages.novelty.measure(stages.timeline.remoteness(X[block]))[0]
                    novelty[block] = np.maximum(novelty[block], far)
        return predictions, novelty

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
    timeline: Timeline | None
    band: Band
    ahead: Band | None  # For rows whose time is not among the training rows'.
    gaps: Gaps | None
    atoms: Array
    novelty: Novelty

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Array, Array]:
        """Return each row's levels, and how remote it is from the training rows."""
        timing = self.timeline.predict(X, threads) if self.timeline else timeless(len(X))
        is_ahead = timing.horizon.any(axis=1)
        levels, remoteness = np.empty((len(X), len(question.levels))), np.empty(len(X))
        for band, rows in (self.band, ~is_ahead), (self.ahead, is_ahead):
            if band and rows.any():
                some = slice(None) if rows.all() else np.flatnonzero(rows)
                levels[some], remoteness[some] = self._predict(
                    band, X[some], timing[some], question, threads
                )
        return levels, remoteness

    def _predict(
        self, band: Band, X: Array, timing: Timing, question: Question, threads: int
    ) -> tuple[Array, Array]:
        inputs = self.inputs.apply(X)
        found = self._predict_complete(band, inputs, timing, question, threads)
        if (
            self.gaps is not None
            and (states := self.inputs.encoding.states(X, self.gaps.features)).any()
        ):
            for rows, standard, novelty in self.gaps.complete(inputs, states, self.inputs.warp):
                shape, each = standard.shape[:2], rows.repeat(standard.shape[1])
                draws = self.inputs.from_standard(
                    standard.reshape(len(each), -1), inputs.labels[each]
                )
                drawn = self._predict_complete(band, draws, timing[each], question, threads)
                locations, scales = drawn.location.reshape(shape), drawn.scale.reshape(shape)
                found.levels[rows] = self.gaps.draw_shares @ drawn.levels.reshape(*shape, -1)
                found.levels[rows] += self.gaps.mix(locations, scales, novelty, question, threads)
        levels = self.warp.invert(found.levels) if self.warp else found.levels
        remoteness = self.novelty.remoteness(inputs.unskewed, found.nearest)
        return snap(self.target_scaling.invert(levels), self.atoms), remoteness

    def _predict_complete(
        self, band: Band, inputs: Inputs, timing: Timing, question: Question, threads: int
    ) -> Prediction:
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

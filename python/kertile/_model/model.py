"""The fitted model, and how it predicts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from kertile._curves import Curves
from kertile._inputs.scaling import Scaling
from kertile._losses import EXPECTILE, LOSSES
from kertile._model import settings
from kertile._model.band import Band, Law
from kertile._model.centre.cells import Centre
from kertile._model.effects import Effects
from kertile._model.gaps import Gaps
from kertile._model.inputs import InputMap, Inputs
from kertile._model.job import Question
from kertile._model.kernel.metric import Metric
from kertile._model.location import Known, Timing, timeless
from kertile._model.monotone.layer import Monotone
from kertile._model.novelty import Novelty
from kertile._model.piles import with_lattice
from kertile._model.time.timeline import Timeline
from kertile._model.warping import TargetWarp
from kertile._types import Array, Flags
from kertile.distribution import Distribution


@dataclass(frozen=True)
class Prediction:
    location: Array
    scale: Array
    law: Law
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
    novelty: Novelty

    def predict(self, X: Array, question: Question, threads: int) -> tuple[Law, Array, Array]:
        """Return each row's law, its novelty, and the share that the constants should have."""
        timing = self.timeline.predict(X, threads) if self.timeline else timeless(len(X))
        inputs = self.inputs.apply(X)
        found = self.predict_complete(inputs, timing, question, threads)
        if self.gaps is not None:
            self._integrate(self.gaps, X, inputs, timing, found.law, question, threads)
        remoteness = self.novelty.remoteness(inputs.unskewed, found.nearest)
        novelty, share = self.novelty.measure(remoteness)
        if self.timeline:  # A far date is novel, but the band allows for it.
            novelty = np.maximum(novelty, self.novelty.measure(self.timeline.remoteness(timing))[0])
        return self.in_units(found.law), novelty, share

    def in_units(self, law: Law) -> Law:
        """Return the band's prediction in the units of y."""
        levels = self.warp.invert(law.levels) if self.warp else law.levels
        return Law(self.target_scaling.invert(levels), law.chances)

    def predict_complete(
        self, inputs: Inputs, timing: Timing, question: Question, threads: int
    ) -> Prediction:
        band, question = self.band, self.band.neighbours_question(question)
        estimate = self.centre.estimate(self.metric.points(inputs), question, threads)
        shift = self.effects.predict(inputs.labels)
        rows = Known(
            inputs, replace(estimate, value=estimate.value + shift.mean), shift.variance, timing
        )
        if self.timeline:
            rows = self.timeline.add(rows, timing, band.location.warp)
        scaled, law = band.predict(rows, threads)
        if self.timeline:
            law = replace(law, levels=self.timeline.in_doubt(law.levels, scaled, timing))
        return Prediction(scaled.location, scaled.scale, law, estimate.nearest)

    def _integrate(
        self,
        gaps: Gaps,
        X: Array,
        inputs: Inputs,
        timing: Timing,
        law: Law,
        question: Question,
        threads: int,
    ) -> None:
        """Replace the `law` of the rows that leave some input open."""
        states = self.inputs.encoding.states(X, gaps.features)
        if not states.any():
            return
        for rows, standard, novelty in gaps.complete(inputs, states, self.inputs.warp):
            shape, each = standard.shape[:2], rows.repeat(standard.shape[1])
            draws = self.inputs.from_standard(standard.reshape(len(each), -1), inputs.labels[each])
            found = self.predict_complete(draws, timing[each], question, threads)
            locations, scales = found.location.reshape(shape), found.scale.reshape(shape)
            levels = gaps.draw_shares @ found.law.levels.reshape(*shape, -1)
            levels += gaps.mix(locations, scales, novelty, question, threads)
            chances = found.law.chances.reshape(*shape, law.chances.shape[1])
            law[rows] = Law(levels, gaps.draw_shares @ chances)


def _none() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Model:
    constants: Array  # The unconditional levels of the targets that are on no pile.
    stages: Stages | None  # None if the inputs can say nothing.
    ahead: Stages | None  # For rows whose time is not among the training rows'.
    loss: Literal["quantile", "expectile"] = "quantile"  # What the stages predict,
    levels: Array = field(default_factory=_none)  # and at which levels.
    atoms: Array = field(default_factory=_none)  # The values seen, if the target is discrete.
    piles: Array = field(default_factory=_none)
    shares: Array = field(default_factory=_none)  # The piles' unconditional chances.
    balance: float = 1.0  # Of expectiles that are read from quantiles: a factor around the pile.
    monotone: Monotone | None = None
    background: Array | None = None  # Rows to explain against. A model of format 1 has none.

    @property
    def question(self) -> Question:
        return Question(LOSSES[self.loss], self.levels)

    def has_time(self, X: Array) -> Flags:
        if self.stages and self.ahead and self.ahead.timeline:
            return self.stages.inputs.encoding.known(X, self.ahead.timeline.column)
        return np.zeros(len(X), bool)

    def is_ahead(self, X: Array) -> Flags:
        found = self.has_time(X)
        if self.ahead and self.ahead.timeline:
            found[found] = self.ahead.timeline.is_ahead(X[found])
        return found

    def law(self, X: Array, threads: int) -> Law:
        """Return each row's law, under the constraints if there are any."""

        def free(rows: Array) -> Law:
            return self.predict(rows, threads)[0]

        if (monotone := self.monotone) is None:
            return free(X)
        law, is_ahead = self._unconditional(len(X)), self.is_ahead(X) & bool(monotone.ahead)
        for layer, is_own in (monotone.within, ~is_ahead), (monotone.ahead, is_ahead):
            if layer and len(own := np.flatnonzero(is_own)):
                law[own] = layer.predict(X[own], monotone.constrained, free)
        return law

    def _unconditional(self, rows: int) -> Law:
        return Law(self.constants[None].repeat(rows, 0), self.shares[None].repeat(rows, 0))

    def predict(self, X: Array, threads: int) -> tuple[Law, Array]:
        """Return each row's law without constraints, whose levels ascend, and its novelty."""
        law, is_ahead = self._unconditional(len(X)), self.is_ahead(X)
        question, novelty = self.question, np.zeros(len(X))
        for stages, is_own in (self.stages, ~is_ahead), (self.ahead, is_ahead):
            if stages is None:
                continue
            width = settings.NEIGHBOURS + len(self.constants) + stages.centre.points.shape[1]
            size, own = settings.PREDICTION_VALUES // width + 1, np.flatnonzero(is_own)
            for first in range(0, len(own), size):
                block = own[first : first + size]
                near, novelty[block], share = stages.predict(X[block], question, threads)
                if share.any():
                    kept, given = 1 - share[:, None], share[:, None]
                    levels = kept * near.levels + given * self.constants
                    near = Law(levels, kept * near.chances + given * self.shares)
                law[block] = near
        law.levels.sort(axis=1)
        return law, novelty

    @cached_property
    def _body_atoms(self) -> Array:
        return np.setdiff1d(with_lattice(self.atoms), self.piles)

    def distribution(self, law: Law, bounds: tuple[float, float]) -> Distribution:
        """Of expectiles, its `quantile` is the curve through them, and the rest means nothing."""
        atoms = self._body_atoms
        atoms = atoms[atoms.searchsorted(bounds[0]) : atoms.searchsorted(bounds[1], "right")]
        curves = Curves(self.levels, law.levels, self.monotone.pattern if self.monotone else None)
        return Distribution(curves, atoms, bounds, np.clip(self.piles, *bounds), law.chances)

    def read(self, law: Law, bounds: tuple[float, float], asked: Question) -> Array:
        """Return each row's quantiles or expectiles."""
        distribution = self.distribution(law, bounds)
        if asked.loss is not EXPECTILE or self.loss == "expectile":
            return distribution.quantile(asked.levels)
        pile = self.piles[self.shares.argmax()] if len(self.piles) else 0.0
        return np.clip(pile + self.balance * (distribution.expectile(asked.levels) - pile), *bounds)

"""Predicts laws that rise with the constrained inputs, from the free model's at two anchors.

Every knot of the body's curve rises, the chance of a pile at the lower bound falls, and that of one
at the upper bound rises. So does every quantile of the mixture, then, and every expectile.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from kertile._curves import Curves
from kertile._inputs.scaling import Scaling
from kertile._model.band import Law
from kertile._model.monotone import settings
from kertile._model.monotone.anchors import Anchors, Constrained
from kertile._model.monotone.surface import Located, Surface
from kertile._model.warping import TargetWarp
from kertile._types import Array
from kertile.distribution import Distribution

Free = Callable[[Array], Law]

_BLOCK_ROWS = 256  # Their terms stay in the processor's cache.


@dataclass(frozen=True)
class Outputs:
    """A law as numbers that must all rise: its warped levels, and its piles' signed log odds."""

    scaling: Scaling
    warp: TargetWarp
    levels: Array
    piles: Array
    sides: Array  # -1 for a pile at the lower bound, 1 at the upper, and 0 between.

    def of(self, law: Law) -> list[Array]:
        """Return those of the body and of each pile at a bound, with the rows along a last axis."""
        knots, is_inner = law.levels, self.sides == 0
        if is_inner.any():  # No direction suits such a pile, so it becomes a flat part of the body.
            rest = np.maximum(1 - law.chances[:, ~is_inner].sum(axis=1, keepdims=True), 1e-12)
            chances, curves = law.chances[:, is_inner] / rest, Curves(self.levels, knots)
            whole = Distribution(
                curves, np.empty(0), (-np.inf, np.inf), self.piles[is_inner], chances
            )
            knots = whole.quantile(self.levels)
        least = settings.LEAST_CHANCE
        odds = (self.sides * logit(np.clip(law.chances, least, 1 - least)))[:, ~is_inner]
        return [self.warp.apply(self.scaling.apply(knots)).T, *odds.T[:, None]]

    def law(self, outputs: list[Array]) -> Law:
        """The way back, with the rows along the first axis. Sorting keeps the levels rising."""
        levels = np.sort(self.scaling.invert(self.warp.invert(outputs[0])), axis=1)
        chances = np.zeros((len(levels), len(self.sides)))
        for at, odds in zip(np.flatnonzero(self.sides), outputs[1:], strict=True):
            chances[:, at] = np.minimum(expit(self.sides[at] * odds[:, 0]), 1 - chances.sum(axis=1))
        return Law(levels, chances)


def locate(
    X: Array, constrained: Constrained, anchors: Anchors, outputs: Outputs, free: Free
) -> list[Located]:
    """Ask the free model at the rows' anchors, and return what each surface needs."""
    features = anchors.describe(constrained.blinded(X))
    values, own = anchors.values(features, constrained), X[:, constrained.columns]
    found = outputs.of(free(np.vstack([constrained.with_values(X, each) for each in values])))
    places = constrained.places(np.concatenate([own[None], values]))
    places = np.where(np.isnan(own), places[1:].mean(axis=0), places)
    places = np.ascontiguousarray(places.transpose(0, 2, 1))
    features = np.ascontiguousarray(features[:, : settings.GATE_FEATURES].T)
    return [
        Located(places, features, part.reshape(len(part), len(values), -1).transpose(1, 0, 2))
        for part in found
    ]


@dataclass(frozen=True)
class Layer:
    anchors: Anchors
    outputs: Outputs
    surfaces: list[Surface]

    def predict(self, X: Array, constrained: Constrained, free: Free) -> Law:
        located, found = locate(X, constrained, self.anchors, self.outputs, free), []
        blocks = [slice(first, first + _BLOCK_ROWS) for first in range(0, len(X), _BLOCK_ROWS)]
        for surface, rows in zip(self.surfaces, located, strict=True):
            found.append(np.vstack([surface.predict(rows.some(block)) for block in blocks]))
        return self.outputs.law(found)


@dataclass(frozen=True)
class Monotone:
    constrained: Constrained
    within: Layer
    ahead: Layer | None  # For forecasts.
    pattern: Array  # The levels of a typical row, whose curve shapes every row's between its knots.
    misfit: float  # How far the median is from the free model's, in the noise's deviations.
    rows: Array  # A sample of the training rows, to learn all this again from,
    count: int  # which stands for so many,
    learned_from: int  # of which the layers know so many.

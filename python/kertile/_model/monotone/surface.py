"""A function that rises with some inputs by construction, and is free in all others.

It is the mean of the free model at a row's anchors, plus a sum of terms with positive weights, less
their own mean at the anchors. A term is a product of ramps between 0 and 1. Those in the variables
that rise with the constrained inputs all rise, or else all fall and the term is negated. The
others, the gates, do not depend on those inputs, and may point either way.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from kertile._types import Array, Flags, Rows, Singles

RISE_GATE = 2  # Its place, after the constant and the location.

_Values = TypeVar("_Values", Array, Singles)


class Located(NamedTuple):
    """Some rows, along the last axis. A first axis has the row itself, and then its anchors."""

    places: Array  # Each constrained input, signed and scaled to run from 0 to 1 in training.
    features: Array  # Of the other inputs, without that first axis.
    anchored: Array  # The free model's ascending outputs, at the anchors alone.

    def some(self, rows: Flags | slice) -> "Located":
        return Located(*(part[..., rows] for part in self))

    def are_inside(self) -> Flags:
        return (np.abs(self.places[0] - 0.5) <= 0.5).all(axis=0)


@dataclass(frozen=True)
class Ramps:
    """Each is 0 at its start and 1 at its end, which may be the lower."""

    variables: Rows
    starts: Array
    ends: Array

    def at(self, values: Array) -> Array:
        """The last two axes are those of the variables, or of the ramps, and of the rows."""
        ramps = values.take(self.variables, axis=-2)
        ramps -= self.starts[:, None]
        ramps /= (self.ends - self.starts)[:, None]
        return np.clip(ramps, 0, 1, out=ramps)


@dataclass(frozen=True)
class Products:
    ramps: Ramps
    factors: list[Rows]  # The first ramp of each product, then the second of those that have one...

    def at(self, values: Array) -> Array:
        ramps = self.ramps.at(values)
        products = ramps.take(self.factors[0], axis=-2)
        for factors in self.factors[1:]:
            products[..., : len(factors), :] *= ramps.take(factors, axis=-2)
        return products


def contrast(values: _Values) -> _Values:
    """Return the value at each row, less its mean at the row's anchors."""
    return values[0] - values[1:].mean(axis=0)


def summaries(anchored: Array) -> Array:
    """Return the free model's location, its rise between the anchors, and its spread."""
    middle, spread = anchored[:, anchored.shape[1] // 2], anchored[:, -1] - anchored[:, 0]
    return np.vstack([middle.mean(axis=0), np.diff(middle, axis=0), spread.mean(axis=0)])


@dataclass(frozen=True)
class Variables:
    """What ramps are taken of. Beside the inputs, a few functions of them save many terms."""

    knots: list[Array]  # Each constrained input's own rising curve, on average,
    heights: list[Array]
    slopes: Array  # and a linear index of those inputs, and then of the features.
    limits: Array  # The least and the most of each summary.

    def rising(self, rows: Located) -> Array:
        """Return the inputs, their curves, the sum of those and the location, and the index."""
        inputs, count = rows.places.transpose(1, 0, 2), len(self.knots)
        curves = np.array(list(map(np.interp, inputs, self.knots, self.heights)))
        total = curves.sum(axis=0)
        total += summaries(rows.anchored)[0] - total[1:].mean(axis=0)
        index = (self.slopes[:count, None, None] * np.clip(inputs, 0, 1)).sum(axis=0)
        index += (self.slopes[count:, None] * rows.features).sum(axis=0)
        return np.concatenate([inputs, curves, [total, index]]).transpose(1, 0, 2)

    def gates(self, rows: Located) -> Array:
        return np.vstack([self.free(rows), rows.features])

    def free(self, rows: Located) -> Array:
        """Return a constant and the summaries, whose weights may have either sign."""
        found = np.clip(summaries(rows.anchored), *self.limits[:, :, None])
        return np.vstack([np.ones(found.shape[1]), found])


@dataclass(frozen=True)
class Terms:
    rising: Products
    gates: Products
    pairs: Rows  # Each term's product of either kind.
    signs: Array

    def at(self, rising: Array, gates: Array) -> Array:
        terms = contrast(self.rising.at(rising))[self.pairs[:, 0]]
        terms *= self.gates.at(gates)[self.pairs[:, 1]]
        return terms


@dataclass(frozen=True)
class Surface:
    variables: Variables
    terms: Terms
    weights: Array  # Of each term in each output. None is negative.
    free_weights: Array

    def predict(self, rows: Located) -> Array:
        """Return a row of outputs for each row."""
        variables = self.variables
        terms = self.terms.at(variables.rising(rows), variables.gates(rows))
        base = rows.anchored.mean(axis=0).T + variables.free(rows).T @ self.free_weights
        return base + terms.T @ (self.terms.signs[:, None] * self.weights)

"""Proposes terms for a surface: those that agree best with its errors, for their rough size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kertile._model.monotone import settings
from kertile._model.monotone.surface import contrast
from kertile._model.monotone.terms import (
    Ramp,
    Term,
    coarse_ramps,
    nested_ramps,
    pack,
    pack_ramps,
    term,
)
from kertile._types import Array, Singles


@dataclass(frozen=True)
class Problem:
    """Weighted least squares, from which the free terms have been projected out."""

    rising: Array
    gates: Array
    roots: Array  # Of the rows' weights.
    free: Array  # An orthonormal basis of the weighted free terms.

    def left(self, values: Array) -> Array:
        values = values * self.roots
        values -= values @ self.free @ self.free.T
        return values

    def columns(self, terms: list[Term]) -> Array:
        packed = pack(terms)
        return self.left(packed.at(self.rising, self.gates) * packed.signs[:, None])


@dataclass(frozen=True)
class Candidates:
    """Ramps, and their values at the rows. Single precision is enough to rate them."""

    problem: Problem
    singles: list[Term]
    single_values: Singles
    factors: list[Ramp]
    factor_values: Singles
    gates: list[Ramp]
    gate_values: Singles

    def propose(self, terms: list[Term], seeds: list[Term], errors: Array) -> list[Term]:
        """Return single ramps, pieces of the `terms`, and those or `seeds` times a ramp."""
        singles = errors.astype(np.float32)
        pieces = _pieces(terms)
        piece_values = self.problem.columns(pieces).astype(np.float32)
        found = _best(self.singles, self.single_values, singles, settings.NEW_TERMS // 3)
        found += _best(pieces, piece_values, singles, settings.NEW_TERMS)
        found += islice(self._products(_parents(terms, seeds), singles), settings.NEW_TERMS)
        return [each for each in dict.fromkeys(found) if each not in terms]

    def _products(self, parents: list[Term], errors: Singles) -> Iterator[Term]:
        """Yield the best first, and only one for a parent and a variable."""
        ramps = [*self.gates, *map(Ramp.mirrored, self.gates), *self.factors]
        tried = set()
        for flat in np.argsort(-self._rate(parents, errors), axis=None, kind="stable"):
            place, at = divmod(int(flat), len(ramps))
            parent, ramp, is_gate = parents[place], ramps[at], at < 2 * len(self.gates)
            if (key := (place, ramp.variable, is_gate)) in tried:
                continue
            tried.add(key)
            if is_gate:
                yield term(parent.rising, [*parent.gates, ramp])
            else:
                yield term(
                    [*parent.rising, ramp.mirrored() if parent.falls else ramp], parent.gates
                )

    def _rate(self, parents: list[Term], errors: Singles) -> Singles:
        """Rate each parent times each gate, each mirrored gate and each factor."""
        problem, packed, factors = self.problem, pack(parents), self.factor_values
        values = packed.rising.at(problem.rising).astype(np.float32)[:, packed.pairs[:, 0]]
        values *= packed.gates.at(problem.gates)[packed.pairs[:, 1]] * problem.roots
        moves, signs = contrast(values), packed.signs[:, None].astype(np.float32)
        pulled, squares = signs * moves * errors[:, None], moves**2
        whole, pulls = pulled.sum(axis=2, keepdims=True), pulled @ self.gate_values.T
        sizes = _spread(squares, self.gate_values)
        gated = [_scores(pulls, sizes), _scores(whole - pulls, sizes)]

        # A falling parent takes the mirror of a factor.
        pairs = zip(values, factors, strict=True)
        products: Singles = np.array([own * errors[:, None] @ each.T for own, each in pairs])
        roots = problem.roots.astype(np.float32)
        centred = values[0] - np.outer(values[0] @ roots / (roots @ roots), roots)
        sizes = _spread(squares, factors[0]) + centred**2 @ (contrast(factors) ** 2).T
        return np.hstack([*gated, _scores(contrast(products) + whole * (signs < 0), sizes)])


def list_candidates(problem: Problem, inputs: int, pieces: int) -> Candidates:
    """The rising variables are so many inputs, as many curves of them, and then indices."""
    singles, factors = [], []
    for at, values in enumerate(problem.rising[0]):
        is_curve = inputs <= at < 2 * inputs
        singles += [term([ramp]) for ramp in nested_ramps(at, values, 1 if is_curve else pieces)]
        factors += nested_ramps(at, values, 1) if is_curve else coarse_ramps(at, values)
    gates = [ramp for at, values in enumerate(problem.gates) for ramp in coarse_ramps(at, values)]
    single_values = np.empty((len(singles), len(problem.roots)), np.float32)
    for first in range(0, len(singles), settings.NEW_TERMS):
        block = slice(first, first + settings.NEW_TERMS)
        single_values[block] = problem.columns(singles[block])
    factor_values = pack_ramps(factors).at(problem.rising).astype(np.float32)
    gate_values = pack_ramps(gates).at(problem.gates).astype(np.float32)
    return Candidates(problem, singles, single_values, factors, factor_values, gates, gate_values)


def _spread(weights: Singles, values: Singles) -> Singles:
    """Return the sum of squares of each row of values about its mean, under each row of weights.

    The mean is no part of a product's size, since the parent gives it already.
    """
    totals = weights.sum(axis=1, keepdims=True) + 1e-30
    return np.maximum(weights @ (values**2).T - (weights @ values.T) ** 2 / totals, 0)


def _scores(pulls: Singles, sizes: Singles) -> Singles:
    """Return what each term alone would gain. Rounding spoils a size far below the others."""
    return (np.maximum(pulls, 0) ** 2).sum(axis=0) / (sizes + 1e-5 * sizes.max(initial=0) + 1e-30)


def _best(terms: list[Term], values: Singles, errors: Singles, count: int) -> list[Term]:
    scores = _scores(errors @ values.T, np.einsum("ij,ij->i", values, values))
    return [terms[at] for at in np.argsort(-scores, kind="stable")[:count]]


def _pieces(terms: list[Term]) -> list[Term]:
    def is_wide(whole: Term) -> bool:
        return all(abs(r.end - r.start) > settings.LEAST_SPAN for r in whole.rising + whole.gates)

    found = (piece for whole in terms if is_wide(whole) for piece in whole.pieces())
    return list(dict.fromkeys(islice(found, settings.PIECES)))


def _parents(terms: list[Term], seeds: list[Term]) -> list[Term]:
    """Return the seeds, the worthiest terms, and those that lack one of their factors."""
    found = list(seeds)
    for each in terms:
        found += [each] * (len(each.rising) + len(each.gates) < settings.MOST_FACTORS)
        found += each.shorter()
    found = list(dict.fromkeys(found))[: settings.PARENTS]
    singles = (each for each in found if len(each.rising) == 1)
    return found + [each._replace(rising=(each.rising[0].mirrored(),)) for each in singles]

"""Fits a surface: its variables, and then its terms, of which each round tries some more."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from kertile._model.monotone import settings
from kertile._model.monotone.candidates import Candidates, Problem, list_candidates
from kertile._model.monotone.squares import positive_weights, select
from kertile._model.monotone.surface import (
    RISE_GATE,
    Located,
    Surface,
    Variables,
    contrast,
    summaries,
)
from kertile._model.monotone.terms import Ramp, Term, pack, pack_ramps, place_knots, spans, term
from kertile._types import Array, Rows

_LEAST_SINGULAR = 1e-6  # Of a direction that counts, over the largest.


def fit_surface(
    rows: Located, outputs: Array, precisions: Array, searched: Rows, least_gain: float
) -> Surface:
    """Mimic the free model's `outputs`, of which the `searched` choose the terms.

    The squared errors times the `precisions` add up to their mean share of the noise's variance.
    Rows outside the training range give the slopes there, and bend nothing within it.
    """
    is_inside, roots = rows.are_inside(), np.sqrt(precisions)
    inside, outside = (
        (rows.some(own), outputs[:, own], roots[own]) for own in (is_inside, ~is_inside)
    )
    terms, surface = _fit_inside(*inside, searched, least_gain)
    trends, weights = _fit_outside(surface, *outside)
    return replace(
        surface, terms=pack(terms + trends), weights=np.vstack([surface.weights, weights])
    )


def _fit_inside(
    rows: Located, outputs: Array, roots: Array, searched: Rows, least_gain: float
) -> tuple[list[Term], Surface]:
    inputs = rows.places.shape[1]
    pieces = int(np.clip(2 ** int(np.log2(settings.ALL_PIECES / inputs)), *settings.FINE_PIECES))
    knots = [np.unique(place_knots(values, pieces)) for values in rows.places[0]]
    variables = _fit_variables(rows, knots, outputs[len(outputs) // 2], roots)
    free, rises = variables.free(rows), outputs - rows.anchored.mean(axis=0)
    problem = Problem(variables.rising(rows), variables.gates(rows), roots, _basis(free * roots))

    # Every level may use each input's curve and its line.
    tops = [float(heights[-1]) for heights in variables.heights]
    plain = [
        term([ramp])
        for at in np.argsort(np.negative(tops), kind="stable").tolist()
        for ramp in (*spans(inputs + at, [(0.0, tops[at])]), Ramp(at, 0.0, 1.0))
    ]
    targets, candidates = problem.left(rises), list_candidates(problem, inputs, pieces)
    terms = list(dict.fromkeys(_search(candidates, plain, targets[searched], least_gain) + plain))
    weights = positive_weights(problem.columns(terms), targets)
    used = np.flatnonzero(weights.any(axis=0))
    terms, weights = [terms[at] for at in used], weights[:, used]
    packed = pack(terms)
    left = rises - (weights * packed.signs) @ packed.at(problem.rising, problem.gates)
    free_weights = np.linalg.lstsq((free * roots).T, (left * roots).T, rcond=_LEAST_SINGULAR)[0]
    return terms, Surface(variables, packed, weights.T, free_weights)


def _fit_outside(
    surface: Surface, rows: Located, outputs: Array, roots: Array
) -> tuple[list[Term], Array]:
    """Return terms for the slopes past each end, which may follow the rise between the anchors."""
    variables, reach = surface.variables, settings.TREND_REACH
    rises = spans(RISE_GATE, [tuple(variables.limits[:, RISE_GATE - 1])])
    gates = [[ramp] for rise in rises for ramp in (rise, rise.mirrored())] or [[]]
    ends = product(range(rows.places.shape[1]), [(-reach, 0.0), (1.0, 1 + reach)], gates)
    terms = [term([Ramp(at, *pair)], gate) for at, pair, gate in ends]
    columns = pack(terms).at(variables.rising(rows), variables.gates(rows)) * roots
    return terms, positive_weights(columns, (outputs - surface.predict(rows).T) * roots).T


def _search(
    candidates: Candidates, plain: list[Term], targets: Array, least_gain: float
) -> list[Term]:
    terms: list[Term] = []
    columns, fresh, error = targets[:0], plain, np.inf
    for _ in range(settings.ROUNDS):
        terms, columns = terms + fresh, np.vstack([columns, candidates.problem.columns(fresh)])
        kept, weights = select(columns, targets, least_gain)
        terms, columns = [terms[at] for at in kept], columns[kept]
        errors = targets - weights @ columns
        error, before = np.sum(errors**2) / len(errors), error
        if before - error < max(settings.LEAST_ROUND_GAIN, least_gain):
            break
        fresh = candidates.propose(terms, plain[: settings.PARENTS // 3], errors)
    return terms


def _basis(columns: Array) -> Array:
    basis, sizes, _ = np.linalg.svd(columns.T, full_matrices=False)
    return basis[:, sizes > _LEAST_SINGULAR * sizes[0]]


def _fit_variables(rows: Located, knots: list[Array], middle: Array, roots: Array) -> Variables:
    """`middle` is the free model's location at each row."""
    found = summaries(rows.anchored)
    steps = pack_ramps([Ramp(at, *pair) for at, own in enumerate(knots) for pair in pairwise(own)])
    columns, target = contrast(steps.at(rows.places)) * roots, (middle - found[0]) * roots
    rises = positive_weights(columns, target[None])[0]
    owned = [steps.variables == at for at in range(len(knots))]
    heights = [np.r_[0, rises[own].cumsum()] for own in owned]
    curves = np.array([rises[own] @ columns[own] for own in owned])
    slopes = _fit_index(rows, middle, roots, np.vstack([curves, roots]), target)
    return Variables(knots, heights, slopes, np.array([found.min(axis=1), found.max(axis=1)]))


def _fit_index(rows: Located, middle: Array, roots: Array, curves: Array, target: Array) -> Array:
    """Return the slopes of the index whose own curve best explains what the inputs' `curves` leave.

    Gauss and Newton's steps start from the slopes of a plane through the location.
    """
    places, count = rows.places, rows.places.shape[1]
    features = np.broadcast_to(rows.features, (len(places), *rows.features.shape))
    table = np.concatenate([places, features], axis=1)
    plane = np.vstack([table[0], np.ones(len(middle))])
    slopes = np.linalg.lstsq(plane.T, middle, rcond=_LEAST_SINGULAR)[0][:-1].astype(float)
    basis = _basis(np.vstack([curves, *(contrast(places**power) * roots for power in (1, 2, 3))]))

    def left(values: Array) -> Array:
        return values - values @ basis @ basis.T

    target, best, least = left(target), slopes, np.inf
    for _ in range(settings.INDEX_ROUNDS):
        slopes[:count] = np.maximum(slopes[:count], 0)
        index = slopes @ table
        centres = np.quantile(index[0], np.linspace(0.02, 0.98, settings.INDEX_STEPS))
        width = 1.5 * np.ptp(centres) / settings.INDEX_STEPS + settings.LEAST_SPAN
        steps = np.tanh((index[:, None] - centres[:, None]) / width)
        link = left(contrast(steps) * roots)
        weights = _ridge(link, target)
        errors = target - weights @ link
        if (error := float(errors @ errors)) >= least:
            break
        best, least = slopes, error
        moves = left(contrast((weights @ (1 - steps**2) / width)[:, None] * table) * roots)
        slopes = slopes + _ridge(np.vstack([moves, link]), errors)[: len(slopes)]
    return best


def _ridge(columns: Array, target: Array) -> Array:
    gram = columns @ columns.T
    gram += np.diag(settings.INDEX_RIDGE * gram.diagonal() + 1e-9)
    return np.linalg.solve(gram, columns @ target).astype(float)

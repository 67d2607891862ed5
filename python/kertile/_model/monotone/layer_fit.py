"""Fits one layer to what the free model says of rows like the training rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri
from sklearn.neighbors import NearestNeighbors

from kertile._curves import Curves, normal_density
from kertile._losses import QUANTILE
from kertile._model.job import Question
from kertile._model.model import Model
from kertile._model.monotone import settings
from kertile._model.monotone.anchors import Constrained, fit_anchors
from kertile._model.monotone.layer import Layer, Outputs, locate
from kertile._model.monotone.search import fit_surface
from kertile._model.monotone.surface import Located, Surface
from kertile._types import Array, Flags, Rows

_HALVINGS = 16  # Of the range in which a root is sought.


class Lesson(NamedTuple):
    """What a layer is fitted from, beside the free model."""

    rows: Array  # A sample of the training rows,
    stands_for: int  # and how many there are in all.
    constrained: Constrained
    worth: Array  # Each column's importance.
    sides: Array  # Of the piles, as in `Outputs`.


class LayerFit(NamedTuple):
    layer: Layer
    pattern: Array  # These two are as in `Monotone`.
    misfit: float


def fit_layer(model: Model, lesson: Lesson, threads: int) -> LayerFit:
    rows, count, constrained, worth, sides = lesson
    stages = model.stages
    warp = stages and (stages.warp or stages.band.location.warp)
    assert stages and warp
    points = stages.inputs.apply(rows).bounded * np.sqrt(worth[stages.inputs.encoding.owners])
    X = _made_rows(rows, points, constrained)
    anchors = fit_anchors(stages.inputs, rows, constrained, worth)
    outputs = Outputs(stages.target_scaling, warp, model.levels, model.piles, sides)
    located = locate(X, constrained, anchors, outputs, lambda X: model.predict(X, threads)[0])
    law = model.predict(X, threads)[0]
    (knots, *odds), is_inside = outputs.of(law), located[0].are_inside()

    # An error counts by the band's width: as its square over the noise's, times the row's loss.
    shares = np.maximum(1 - law.chances @ np.abs(sides), settings.LEAST_CHANCE)
    middle, most = len(knots) // 2, settings.MOST_WEIGHT
    searched = np.abs(model.levels[:, None] - settings.SEARCH_LEVELS).argmin(axis=0)
    noise = np.ptp(knots[searched], axis=0) / np.ptp(_normal_levels(model.question)[searched])
    noise = np.maximum(noise, max(np.median(noise), noise.mean() / most, 1e-6) / most)
    sizes = (noise * warp.slope(warp.invert(knots[middle]))) ** model.question.loss.degree
    losses = shares * np.clip(sizes / sizes.mean(), 1 / most, most)
    precisions = losses / losses[is_inside].sum() / noise**2
    noisiness = np.median(noise) / np.hypot(np.median(noise), knots[middle, is_inside].std())
    least = max(settings.LEAST_GAIN, settings.LUCK * noisiness / count)
    body = fit_surface(located[0], knots, precisions, searched, least)

    found = body.predict(located[0])
    misfit = np.sqrt(is_inside * precisions @ (found[:, middle] - knots[middle]) ** 2)
    body = _shifted(
        body, _coverage_shifts(found, knots.T, noise, is_inside * losses / noise, model.question)
    )
    piles = [_fit_odds(*pair, least) for pair in zip(located[1:], odds, strict=True)]
    pattern = np.median(law.levels - law.levels[:, [middle]], axis=0)
    return LayerFit(Layer(anchors, outputs, [body, *piles]), pattern, float(misfit))


def _lenders(rows: Array, points: Array, is_free: Flags, random: np.random.Generator) -> Rows:
    """Return the row that each cell of each made row comes from.

    Where rows repeat each other's free cells, as in a designed table, new rows will too. The model
    is far surer of those than of mixed ones, so as many made rows take theirs whole.
    """
    count = int(np.clip(settings.MADE_PER_ROW * len(rows), *settings.MADE_ROWS))
    _, repeats = np.unique(np.nan_to_num(rows[:, is_free], nan=np.inf), axis=0, return_counts=True)
    share = 1 - np.sum(repeats == 1) / len(rows)
    near, wide = np.minimum([settings.CROSS_NEIGHBOURS, settings.WHOLE_NEIGHBOURS], len(rows))
    neighbours = NearestNeighbors(n_neighbors=wide).fit(points).kneighbors(points)[1]
    places = random.integers(near, size=(count, rows.shape[1]))
    is_whole = random.random((count, 1)) < share
    places = np.where(is_whole & is_free, random.integers(wide, size=(count, 1)), places)
    return neighbours[np.resize(random.permutation(len(rows)), count)[:, None], places]


def _made_rows(rows: Array, points: Array, constrained: Constrained) -> Array:
    """Return new rows among these, since the model knows its own too well."""
    random = np.random.default_rng(0)
    is_free = ~np.isin(np.arange(rows.shape[1]), constrained.columns)
    made = np.take_along_axis(rows, _lenders(rows, points, is_free, random), axis=0)
    count = len(made)

    # A value that no other row shares is one of a continuum, and moves part of the way to the next.
    for column in constrained.columns:
        values, counts = np.unique(rows[~np.isnan(rows[:, column]), column], return_counts=True)
        if len(values) > 1:
            places = values.searchsorted(made[:, column])
            moves = (counts.take(places, mode="clip") == 1) * random.uniform(-1, 1, count)
            moved = np.interp(places + moves, np.arange(len(values)), values)
            made[:, column] = np.where(np.isnan(made[:, column]), np.nan, moved)

    outside = np.flatnonzero(random.random(count) < settings.OUTSIDE_SHARE)
    which, side = random.integers([[len(constrained.columns)], [2]], size=(2, len(outside)))
    end, other_end = constrained.values[which, -side], constrained.values[which, side - 1]
    beyond = random.uniform(0, settings.OUTSIDE_REACH, len(outside))
    with np.errstate(over="ignore"):
        far = np.nan_to_num(end + (beyond * end - beyond * other_end))
    made[outside, constrained.columns[which]] = far
    return made


def _root(function: Callable[[Array], Array], reach: Array) -> Array:
    """Return where each output of a rising function is 0, which is within its reach of 0."""
    found = np.zeros(len(reach))
    for halving in range(_HALVINGS):
        found -= np.sign(function(found)) * reach / 2 ** (halving + 1)
    return found


def _loss_slopes(scores: Array, question: Question) -> Array:
    """Return the slope of the expected loss of predicting these values of a standard normal law."""
    if question.loss is QUANTILE:
        return ndtr(scores) - question.levels
    below = scores * ndtr(scores) + normal_density(scores)
    return (1 - question.levels) * below - question.levels * (below - scores)


def _normal_levels(question: Question) -> Array:
    return _root(lambda at: _loss_slopes(at, question), np.full(len(question.levels), 8.0))


def _coverage_shifts(
    found: Array, knots: Array, noise: Array, weights: Array, question: Question
) -> Array:
    """Return each level's shift of least loss, if the free model's `knots` are right.

    So the band widens by what a constraint keeps it from following.
    """
    found, knots, noise, weights = (
        part[: settings.COVERAGE_ROWS] for part in (found, knots, noise, weights)
    )
    grid, normal = ndtri(question.levels), _normal_levels(question)
    # A slight slope keeps the tied levels of a discrete target apart.
    tilt = 1e-6 * noise[:, None] * grid
    curves = Curves(question.levels, knots + tilt)

    def slopes(shifts: Array) -> Array:
        scores = np.clip(curves.invert(found + tilt + shifts)[0], -1e3, 1e3)
        return weights @ _loss_slopes(scores + np.interp(scores, grid, normal - grid), question)

    return _root(slopes, np.abs(found - knots).max(axis=0))


def _shifted(surface: Surface, shifts: Array) -> Surface:
    weights = surface.free_weights.copy()
    weights[0] += shifts
    return replace(surface, free_weights=weights)


def _fit_odds(rows: Located, odds: Array, least_gain: float) -> Surface:
    """Errors count by their effect on the chance, whose mean stays as it is."""
    chances = expit(odds[0])
    variances = chances * (1 - chances)
    precisions = np.maximum(variances, variances.mean() / settings.MOST_WEIGHT) / len(chances)
    surface = fit_surface(rows, odds, precisions, np.zeros(1, np.intp), least_gain)
    found = surface.predict(rows)

    def excess(shift: Array) -> Array:
        return rows.are_inside() @ (expit(found + shift) - chances[:, None])

    return _shifted(surface, _root(excess, np.abs(found - odds.T).max(axis=0)))

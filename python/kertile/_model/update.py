"""Takes new rows into a fitted model, whose kernel, warps and shapes of noise stay as they are.

A new row's error before the update is a held-out one. It sizes the band, and tells an outlier.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from kertile._inputs.data import TrainingData
from kertile._inputs.scaling import scaled_targets
from kertile._model import settings
from kertile._model.band import Band
from kertile._model.centre.observations import Observations
from kertile._model.centre.update import noise_around, update_centre
from kertile._model.effects import update_effects
from kertile._model.encoding import KNOWN, NEW, Lookup, Numbers
from kertile._model.inputs import Inputs
from kertile._model.job import Question
from kertile._model.kernel.blocks import outlier_factors
from kertile._model.location import Timing, timeless
from kertile._model.model import Model, Stages
from kertile._model.piles import lie_on
from kertile._model.sampling import ByRow, evenly
from kertile._model.time.update import hindsight_units, periods_of, update_timeline
from kertile._runtime import Resources
from kertile._types import Array, Flags, Rows

_NORMAL_MEDIAN = ndtri(0.75) ** 2  # Of the square of a standard normal number.


@dataclass(frozen=True)
class NewRows(ByRow):
    X: Array
    inputs: Inputs
    timing: Timing
    points: Array
    y: Array  # In the units of the levels,
    targets: Array  # and in those of the centre.
    weights: Array  # How many observations each counts as.
    is_complete: Flags  # The row leaves no input open that matters.


def update_model(model: Model, data: TrainingData, resources: Resources) -> Model:
    """The weights of `data` say how many observations each row counts as."""

    def updated(stages: Stages | None, rows: Rows) -> Stages | None:
        if stages and len(rows):
            for period in periods_of(stages.timeline, data.X[rows]):
                some = rows[period]
                part = TrainingData(data.X[some], data.y[some], data.weights[some], None)
                stages = _update(stages, part, model.question, resources)
        return stages

    ahead = updated(model.ahead, np.flatnonzero(model.has_time(data.X)))
    stages, atoms = updated(model.stages, np.arange(len(data))), _atoms(model.atoms, data.y)
    return replace(model, stages=stages, ahead=ahead, atoms=atoms)


def within_bounds(model: Model, bounds: tuple[float, float]) -> Model:
    """Drop the piles that were at a bound which has moved. Zero is a pile wherever it lies."""
    kept = np.isin(model.piles, [0, *bounds])

    def thinned(stages: Stages | None) -> Stages | None:
        if stages is None or stages.band.piles is None:
            return stages
        return replace(stages, band=replace(stages.band, piles=stages.band.piles.only(kept)))

    if kept.all():
        return model
    model = replace(model, piles=model.piles[kept], shares=model.shares[kept])
    return replace(model, stages=thinned(model.stages), ahead=thinned(model.ahead))


def _update(before: Stages, data: TrainingData, question: Question, resources: Resources) -> Stages:
    stages, threads = _with_new_values(before, data.X), resources.threads
    rows, timeline = _read_rows(before, stages, data, threads), stages.timeline

    # The effects and the centre explain what the forecast of the timeline leaves.
    targets = rows.targets - rows.timing.shift
    unforeseen = timeline.usual * np.maximum(rows.timing.unit**2 - 1, 0) if timeline else 0.0

    # Outliers.
    estimate = stages.centre.estimate(rows.points, question.without_levels(), threads)
    labels, errors = rows.inputs.labels, targets - estimate.value
    shift, noise = stages.effects.predict(labels), noise_around(stages.centre, rows.points, threads)
    variance = estimate.variance + unforeseen
    factors, excess = _judge(errors - shift.mean, variance + shift.variance, noise)

    # The error of a row whose category is hardly known says little of the noise.
    rows = replace(rows, is_complete=rows.is_complete & (shift.variance < noise))

    # Effects, and the centre on what they leave.
    own = noise * factors / rows.weights
    effects, shift = update_effects(stages.effects, labels, errors, own + variance)
    told, unwarp, numbers = targets - excess, stages.band.location.warp, np.arange(len(targets))
    new = Observations(
        points=rows.points,
        targets=targets - shift.mean,
        noise=own + shift.variance + unforeseen,
        factors=factors,
        y=unwarp.invert(told) if unwarp and not timeline else told,
        weights=rows.weights,
        groups=numbers,
        folds=numbers,
    )
    is_idle = timeline and timeline.is_alone
    centre = stages.centre if is_idle else update_centre(stages.centre, new, question, resources)

    # Time, on what the held-out centre leaves.
    if timeline:
        held_out = timeline.location.predict(replace(estimate, value=estimate.value + shift.mean))
        left = rows.targets - held_out
        moved = update_timeline(timeline, rows.X, left, rows.weights / factors, threads)
        unit = hindsight_units(timeline, moved, rows.X, rows.timing.unit)
        timeline, rows = moved, replace(rows, timing=replace(rows.timing, unit=unit))

    # Band and novelty.
    return replace(
        stages,
        effects=effects,
        centre=centre,
        timeline=timeline,
        band=_resized(stages, rows, question, threads),
        novelty=stages.novelty.including(rows.inputs.unskewed),
    )


def _atoms(atoms: Array, y: Array) -> Array:
    """A discrete target gains new values, unless too many of them are one of a kind."""
    singles = np.sum(np.unique(y[~np.isin(y, atoms)], return_counts=True)[1] == 1)
    is_discrete = len(atoms) and singles < max(settings.SINGLE_SHARE * len(y), settings.LEAST_ROWS)
    return np.union1d(atoms, y) if is_discrete else atoms[:0]


def _with_new_values(stages: Stages, X: Array) -> Stages:
    """Give a random effect to each new value of a column of indicators, whose metric is fixed."""
    encoding, effects = stages.inputs.encoding, stages.effects
    columns, labelled = list(encoding.columns), list(encoding.labelled)
    for index, column in enumerate(columns):
        values = X[:, index]
        if not isinstance(column, Lookup) or NEW not in (states := column.states(values)):
            continue
        codes = np.unique(values[states == NEW]).astype(np.intp)
        state = column.states(np.arange(max(codes[-1] + 2, len(column.state))))
        state[codes] = KNOWN
        columns[index] = replace(column, state=state)
        if index not in labelled:
            labelled.append(index)
            effects = effects.with_columns(len(labelled))
        effects = effects.with_values(labelled.index(index), codes, settings.NEW_VALUE_VARIANCE)
    encoding = replace(encoding, columns=columns, labelled=np.array(labelled, np.intp))

    band, spread = stages.band, stages.band.scale.spread
    spread = replace(spread, effects=spread.effects.with_columns(len(labelled)))
    band = replace(band, scale=replace(band.scale, spread=spread))
    return replace(
        stages, inputs=replace(stages.inputs, encoding=encoding), effects=effects, band=band
    )


def _without_wild_cells(stages: Stages, X: Array) -> Array:
    """As in a fit, numbers far beyond the others count as missing, unless they take many values."""
    encoding, novelty = stages.inputs.encoding, stages.novelty
    is_far = novelty.outside(stages.inputs.apply(X).unskewed) > novelty.fallback[0]
    X = X.copy()
    for feature in np.flatnonzero(is_far.any(axis=0)):
        owner, far = encoding.owners[feature], is_far[:, feature]
        is_number = isinstance(encoding.columns[owner], Numbers)
        if is_number and len(np.unique(X[far, owner])) < settings.LEAST_ROWS:
            X[far, owner] = np.nan
    return X


def _read_rows(before: Stages, stages: Stages, data: TrainingData, threads: int) -> NewRows:
    y = scaled_targets(stages.target_scaling, data.y)
    X, warp = _without_wild_cells(stages, data.X), stages.warp or stages.band.location.warp
    assert warp and stages.gaps  # Only a model of format 1 lacks gaps.
    inputs, targets = stages.inputs.apply(X), warp.apply(y)
    states = before.inputs.encoding.states(X, stages.gaps.features[: stages.gaps.leading])
    return NewRows(
        X=X,
        inputs=inputs,
        timing=stages.timeline.predict(X, threads) if stages.timeline else timeless(len(X)),
        points=stages.metric.points(inputs),
        y=targets if stages.warp else y,
        targets=targets,
        weights=data.weights,
        is_complete=np.count_nonzero(states, axis=1) == 0,
    )


def _judge(errors: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
    """Return how much noisier each row is for being an outlier, and the wild part of its error.

    An error that much of the batch shares is news of a change, so its median is the yardstick.
    """
    squares = np.r_[errors**2 / (variance + noise) / _NORMAL_MEDIAN, np.ones(settings.LEAST_ROWS)]
    unit = np.sqrt(max(np.median(squares), 1))
    reach = 2 * settings.LARGEST_RATIO * unit * np.sqrt(variance + noise)
    return outlier_factors(
        errors / unit, variance, noise, settings.PILOT_DEGREES
    ), errors - np.clip(errors, -reach, reach)


def _mass(stages: Stages) -> float:
    """Return how many observations the stages hold."""
    if stages.timeline and stages.timeline.is_alone:
        return float(stages.timeline.layers.layers[-1].knots.weights.sum())
    return float(stages.centre.weights.sum())


def _resized(stages: Stages, rows: NewRows, question: Question, threads: int) -> Band:
    """Move the noise's size towards that which gives errors as large as the levels expect.

    The piles' odds move likewise.
    """
    band, gaps, own = stages.band, stages.gaps, np.flatnonzero(rows.is_complete)
    if gaps is None or not len(own):
        return band
    some = rows[own[evenly(len(own), settings.BLEND_ROWS)]]
    found = stages.predict_complete(some.inputs, some.timing, question, threads)
    weights, memory = some.weights, settings.BAND_MEMORY * _mass(stages)
    mass = rows.weights[own].sum()
    if band.piles is not None:
        is_free = ~lie_on(some.y, band.piles.values).any(axis=1)
        piles = band.piles.nudged(some.y, found.law.chances, weights, memory * weights.sum() / mass)
        band, mass = replace(band, piles=piles), mass * np.average(is_free, weights=weights)
        if not mass:
            return band
        memory *= np.average(1 - found.law.chances.sum(axis=1), weights=weights)
        weights = weights * is_free

    def mean_size(residuals: Array, weights: Array) -> float:
        sizes = np.minimum(np.abs(residuals), settings.LARGEST_RATIO)
        return float(np.average(sizes, weights=weights)) + settings.LEAST_SIZE

    # A scale is a mean size, but for the optimism that the residuals of the gaps have been given.
    expected = mean_size(gaps.residuals, gaps.residual_shares)
    seen = mean_size((some.y - found.location) / found.scale, weights)
    gain, spread = mass / (mass + memory), band.scale.spread
    spread = replace(spread, unit=spread.unit * (1 + gain * (seen / expected - 1)))
    return replace(band, scale=replace(band.scale, spread=spread))

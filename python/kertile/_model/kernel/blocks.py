"""The kernel fitted to small blocks of neighbours, which is quick and tells much of each row."""

from dataclasses import dataclass

import numpy as np

from kertile import _core
from kertile._model import settings
from kertile._model.effects import EffectsFit, fit_effects
from kertile._model.inputs import Sample
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.terms import with_groups
from kertile._model.partition import compact_blocks
from kertile._model.sampling import block_bounds
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Pilot:
    """What the rows of each block say of one another. Arrays have an entry for each row."""

    residuals: Array  # Without the row's group.
    variance: Array  # Of the centre, without the row.
    noise: Array  # Larger for outliers, as under Student's t distribution,
    factors: Array  # by this much.


def outlier_factors(
    residual: Array, variance: Array, noise: Array, degrees: float = settings.TAIL_DEGREES
) -> Array:
    factors = np.ones(len(noise))
    for _ in range(settings.OUTLIER_ROUNDS):
        share = 1 / (1 + variance / (noise * factors))
        square = ((residual * share) ** 2 + variance * share) / noise
        factors = (degrees + square) / (degrees + 1)
    return factors


def neighbourhoods(kernel: Kernel, points: Array) -> list[Rows]:
    return compact_blocks(points, kernel.stretch, settings.BLOCK_ROWS)


def ridge_by_blocks(
    kernel: Kernel,
    points: Array,
    targets: Array,
    noise: Array,
    groups: Rows,
    folds: Rows,
    blocks: list[Rows],
    threads: int,
) -> Array:
    """Return the coefficients, held-out residuals and precisions of the blocks, end to end."""
    found = []
    for first in range(0, len(blocks), settings.MOST_BLOCKS):
        some = blocks[first : first + settings.MOST_BLOCKS]
        rows, bounds = np.concatenate(some), block_bounds(some)
        own, terms = with_groups(points[rows], kernel.terms, groups[rows], kernel.group)
        given = own, targets[rows], noise[rows], terms, bounds, folds[rows], own[:, :0]
        found.append(_core.ridge(*given, threads)[:3])
    return np.hstack(found)


def fit_pilot(
    kernel: Kernel,
    sample: Sample,
    points: Array,
    targets: Array,
    effects: EffectsFit,
    blocks: list[Rows],
    threads: int,
) -> Pilot:
    """Rows that are in no block get zeros, and a factor of 1. Of several blocks the last counts."""
    rows, shift = np.concatenate(blocks), effects.without_own_row()
    noise = kernel.noise.variance(sample.inputs.bounded) + kernel.noise.least
    left, total, groups = targets - shift.mean, noise + shift.variance, sample.groups
    coef, residual, precision = ridge_by_blocks(
        kernel, points, left, total, groups, groups, blocks, threads
    )
    (residuals, variance), factors = np.zeros((2, len(noise))), np.ones(len(noise))
    uncertain = np.maximum(1 / precision - noise[rows], 0)
    factors[rows] = outlier_factors(
        coef / precision, uncertain, noise[rows], settings.PILOT_DEGREES
    )
    residuals[rows], variance[rows] = residual, np.maximum(uncertain - shift.variance[rows], 0)
    return Pilot(residuals, variance, noise * factors, factors)


def refit_effects(sample: Sample, pilot: Pilot, effects: EffectsFit) -> EffectsFit:
    """Fit the categories to what the kernel leaves."""
    response = pilot.residuals + effects.without_own_row().mean
    noise = pilot.noise / sample.weights + pilot.variance
    for _ in range(settings.EFFECT_SWEEPS):
        effects = fit_effects(sample.inputs.labels, response, noise, effects)
    return effects

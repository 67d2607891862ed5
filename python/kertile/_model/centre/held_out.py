"""Fits the centre so that the user's splits decide what each row's held-out error is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.centre.cells import Centre, Problem, fit_cells
from kertile._model.centre.neighbours import Estimate, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.effects import EffectsFit
from kertile._model.inputs import Sample
from kertile._model.job import Job
from kertile._model.kernel.blocks import fit_pilot, neighbourhoods, refit_effects, ridge_by_blocks
from kertile._model.kernel.learning import Learned
from kertile._model.kernel.parameters import Kernel
from kertile._model.kernel.start import first_effects
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Validated:
    centre: Centre
    rows: Rows  # Those that validation holds out,
    held_out: Estimate  # and an estimate of each, made without it.


def _without_levels(problem: Problem) -> Problem:
    return replace(problem, question=problem.question.without_levels())


def _validate(problem: Problem, rows: Observations, job: Job) -> Validated:
    validation, random, resources = job.validation, job.random, job.resources
    held_out = blank_estimate(len(rows.y), len(problem.question.levels))
    count = len(validation.splits)
    share = replace(resources, advance=lambda done: resources.advance(done / count))
    for train, test in validation.splits:
        centre, _ = fit_cells(_without_levels(problem), rows[train], random, share)
        held_out[test] = centre.estimate(rows.points[test], problem.question, resources.threads)
    tested = np.unique(np.concatenate([test for _, test in validation.splits]))
    return Validated(centre, tested, held_out[tested])


def _block_errors(kernel: Kernel, rows: Observations, blocks: list[Rows], threads: int) -> Array:
    """Return each row's held-out error within its block."""
    errors = np.empty(len(rows.y))
    errors[np.concatenate(blocks)] = ridge_by_blocks(
        kernel, rows.points, rows.targets, rows.noise, rows.groups, rows.folds, blocks, threads
    )[1]
    return errors


def _discounted(
    rows: Observations, errors: Callable[[Observations], Array]
) -> tuple[int, Observations]:
    """Dependent rows count for less than they seem, so discount them for as long as that pays.

    Return the number of the best trial, and its rows.
    """
    least, best = np.inf, (0, rows)
    for trial, discount in enumerate(settings.DISCOUNTS):
        discounted = replace(rows, noise=rows.noise * discount)
        if (miss := float(rows.weights @ np.abs(errors(discounted)))) > (
            1 - settings.LEAST_GAIN
        ) * least:
            break
        least, best = miss, (trial, discounted)
    return best


def _fit_splits(problem: Problem, rows: Observations, job: Job) -> Validated:
    """Where each split needs a fit of its own, those fits also decide the discount."""
    trials: list[Validated] = []

    def errors(discounted: Observations) -> Array:
        trials.append(trial := _validate(problem, discounted, job.taking(not trials)))
        found = np.zeros(len(rows.y))
        found[trial.rows] = rows.targets[trial.rows] - trial.held_out.value
        return found

    if job.validation.keeps_split:
        return _validate(problem, rows, job)
    best, chosen = _discounted(rows, errors)
    centre = fit_cells(_without_levels(problem), chosen, job.random, job.taking(0).resources)[0]
    return replace(trials[best], centre=centre)


def fit_centre(
    sample: Sample, told: Array, learned: Learned, job: Job
) -> tuple[Validated, EffectsFit]:
    """Fit the categories and the outliers' noise by blocks, and the kernel to what they leave.

    `told` is each row's target as its neighbours are to hear it.
    """
    kernel, targets = learned.kernel, learned.warp.apply(sample.y)
    points, effects = kernel.metric.points(sample.inputs), first_effects(sample, targets)
    blocks = neighbourhoods(kernel, points)
    for _ in range(settings.BACKFITS if effects.columns else 1):
        pilot = fit_pilot(kernel, sample, points, targets, effects, blocks, job.resources.threads)
        effects = refit_effects(sample, pilot, effects)
    shift, least = effects.without_own_row(), kernel.noise.least
    noise = pilot.noise / sample.weights + shift.variance + least
    rows = Observations(
        points,
        targets - shift.mean,
        noise,
        pilot.factors,
        told,
        sample.weights,
        sample.groups,
        job.validation.folds,
    )
    softening = settings.SOFTENING * float(np.median(pilot.noise / pilot.factors)) + least
    problem = Problem(kernel, softening, job.question.anchors(), job.effort)
    if job.validation.refits:
        return _fit_splits(problem, rows, job), effects
    if job.validation.dependent:
        threads = job.resources.threads
        rows = _discounted(rows, lambda trial: _block_errors(kernel, trial, blocks, threads))[1]
    centre, held_out = fit_cells(problem, rows, job.random, job.resources)
    return Validated(centre, np.arange(len(rows.y)), held_out), effects

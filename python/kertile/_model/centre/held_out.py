"""Fits the centre so that the user's splits decide what each row's held-out error is."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.centre.cells import Centre, Problem, fit_cells
from kertile._model.centre.neighbours import Estimate, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.effects import EffectsFit
from kertile._model.inputs import Sample
from kertile._model.job import Job
from kertile._model.kernel.blocks import fit_pilot, neighbourhoods, refit_effects
from kertile._model.kernel.learning import Learned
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
    if not validation.refits:
        centre, held_out = fit_cells(problem, rows, random, resources)
        return Validated(centre, np.arange(len(rows.y)), held_out)
    held_out = blank_estimate(len(rows.y), len(problem.question.levels))
    count = len(validation.splits)
    share = replace(resources, advance=lambda done: resources.advance(done / count))
    for train, test in validation.splits:
        centre, _ = fit_cells(_without_levels(problem), rows[train], random, share)
        held_out[test] = centre.estimate(rows.points[test], problem.question, resources.threads)
    tested = np.unique(np.concatenate([test for _, test in validation.splits]))
    return Validated(centre, tested, held_out[tested])


def _discounted(problem: Problem, rows: Observations, job: Job) -> Validated:
    """Dependent rows count for less than they seem, so discount them for as long as that pays."""
    validation, silent = job.validation, replace(job.resources, advance=lambda done: None)
    least = np.inf
    for discount in settings.DISCOUNTS if validation.dependent else (1,):
        discounted = replace(rows, noise=rows.noise * discount)
        reporting = job if discount == 1 else replace(job, resources=silent)
        trial = _validate(problem, discounted, reporting)
        errors = np.abs(rows.targets[trial.rows] - trial.held_out.value)
        if (miss := float(rows.weights[trial.rows] @ errors)) > (1 - settings.LEAST_GAIN) * least:
            break
        least, best, chosen = miss, trial, discounted
    if not validation.refits or validation.keeps_split:
        return best
    return replace(best, centre=fit_cells(_without_levels(problem), chosen, job.random, silent)[0])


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
    problem = Problem(kernel, softening, job.question.anchors())
    return _discounted(problem, rows, job), effects

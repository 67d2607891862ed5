"""Fits the centre so that the user's splits decide what each row's held-out error is."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.centre.cells import Centre, Problem, fit_cells
from kertile._model.centre.neighbours import Estimate, Question, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.kernel.parameters import Kernel
from kertile._runtime import Resources
from kertile._types import Rows
from kertile._validation.plan import Validation


@dataclass(frozen=True)
class Validated:
    centre: Centre
    rows: Rows  # Those that validation holds out,
    held_out: Estimate  # and an estimate of each, made without it.


def _without_levels(problem: Problem) -> Problem:
    return replace(problem, question=replace(problem.question, levels=np.empty(0)))


def _validate(
    problem: Problem,
    rows: Observations,
    validation: Validation,
    random: np.random.Generator,
    resources: Resources,
) -> Validated:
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


def fit_centre(
    kernel: Kernel,
    rows: Observations,
    question: Question,
    validation: Validation,
    random: np.random.Generator,
    resources: Resources,
) -> Validated:
    """Dependent rows count for less than they seem, so discount them for as long as that pays."""
    softening = settings.SOFTENING * float(np.median(rows.noise)) + kernel.noise.least
    problem = Problem(kernel.mixture, kernel.noise.least, softening, question)
    silent = replace(resources, advance=lambda done: None)
    least = np.inf
    for discount in settings.DISCOUNTS if validation.dependent else (1,):
        discounted = replace(rows, weights=rows.weights / discount)
        reporting = resources if discount == 1 else silent
        trial = _validate(problem, discounted, validation, random, reporting)
        errors = np.abs(rows.targets[trial.rows] - trial.held_out.value)
        if (miss := float(rows.weights[trial.rows] @ errors)) > (1 - settings.LEAST_GAIN) * least:
            break
        least, best, chosen = miss, trial, discounted
    if not validation.refits or validation.keeps_split:
        return best
    return replace(best, centre=fit_cells(_without_levels(problem), chosen, random, silent)[0])

"""Fits the centre so that the user's splits decide what each row's held-out error is."""

from dataclasses import replace

import numpy as np

from kertile._data import Array, Rows
from kertile._stages.centre import CENTRE, LEVELS, Centre, Kernel, Observations, Resources
from kertile._stages.validation import Validation


def _validate(
    centre: Centre, rows: Observations, levels: Array, validation: Validation, resources: Resources
) -> tuple[Rows, Array]:
    if not validation.refits:
        return np.arange(len(rows.y)), centre.fit(rows, levels, resources)
    survey = np.full((len(rows.y), LEVELS + len(levels)), np.nan)
    share = replace(
        resources, advance=lambda done: resources.advance(done / len(validation.splits))
    )
    for train, test in validation.splits:
        centre.fit(rows.take(train), levels[:0], share)
        survey[test] = centre.survey(rows.points[test], levels, resources.threads)
    seen = np.flatnonzero(~np.isnan(survey[:, CENTRE]))
    return seen, survey[seen]


def fit_centre(
    kernel: Kernel, rows: Observations, levels: Array, validation: Validation, resources: Resources
) -> tuple[Centre, Rows, Array]:
    """Return the centre, the rows that validation holds out, and a held-out survey of each.

    Dependent rows count for less than they seem, so they are discounted for as long as that pays.
    """
    silent = replace(resources, advance=lambda done: None)
    least = np.inf
    for discount in (1, 4, 16, 64) if validation.dependent else (1,):
        trial, discounted = Centre(kernel), rows._replace(weights=rows.weights / discount)
        reporting = resources if discount == 1 else silent
        seen, found = _validate(trial, discounted, levels, validation, reporting)
        miss = float(rows.weights[seen] @ np.abs(rows.targets[seen] - found[:, CENTRE]))
        if miss > 0.998 * least:
            break
        least, centre, survey, chosen = miss, trial, found, discounted
    if validation.refits and not validation.keeps_split:
        centre.fit(chosen, levels[:0], silent)
    return centre, seen, survey

"""Leaves the forecast to the timeline alone, where a kernel would have nothing to learn."""

from dataclasses import replace

import numpy as np

from kertile._model import settings as common
from kertile._model.inputs import Sample
from kertile._model.job import Job
from kertile._model.kernel.learning import Learned
from kertile._model.kernel.parameters import lay_out, make_kernel
from kertile._model.kernel.start import Line, guess_structure
from kertile._model.sampling import evenly
from kertile._model.steps import Centred, Encoded, fit_centred
from kertile._model.time import settings
from kertile._model.time.fit import Trend
from kertile._model.time.layer import Knots, gather
from kertile._model.warping import UNWARPED, soft_clip

_NOTHING = -20.0  # The logarithm of an amplitude that no prediction feels.


def _recurrence(knots: Knots, cycle: float, step: float) -> float:
    """Return the z-score of the likeness of a series' values at the same place in a cycle."""
    count = round(cycle / step)
    places = np.round((knots.times - knots.times.min()) / cycle * count).astype(np.intp) % count
    codes = np.unique(knots.series * count + places, return_inverse=True)[1]
    values = soft_clip(knots.values)
    sums, squares, fourths = (np.bincount(codes, values**power) for power in (1, 2, 4))
    # Neighbouring places are alike as far as the series has a memory, and count for less.
    kept = (values[1:] @ values[:-1] / (values @ values + 1)) ** 2
    variance = 2 * np.sum(squares**2 - fourths) * (1 + kept) / (1 - kept)
    return float(np.sum(sums**2 - squares) / np.sqrt(variance + 1))


def needs_kernel(table: Encoded, trend: Trend, left: Sample) -> bool:
    """Is there an input beside the time and the series' names, or a season that the trend lacks?"""
    encoding, rows = table.input_map.encoding, trend.rows
    columns = np.r_[encoding.owners, encoding.labelled]
    if not np.isin(columns, [trend.column, *trend.keys[-1].columns]).all():
        return True
    values = left.y - np.average(left.y, weights=rows.weights)
    layers = [gather(series, rows.times, values, rows.weights)[0] for series in rows.series]
    return any(
        _recurrence(knots, cycle, rows.clock.step) > settings.CLEAR_RECURRENCE
        for knots in layers
        for cycle in rows.clock.cycles
        if round(cycle / rows.clock.step) > 2 * settings.HARMONICS  # Or the waves fit any shape.
    )


def fit_no_centre(table: Encoded, trend: Trend, left: Sample, job: Job) -> Centred:
    """Return a centre that is 0 everywhere: a kernel without amplitudes, on a few rows."""
    layout = lay_out(guess_structure(left, Line(0.0, 1.0, 1.0, False), UNWARPED))
    flat = layout.unpack(np.zeros(len(layout.units)))
    flat.amplitudes[:] = flat.label_amplitudes[:] = flat.zooms[-1] = _NOTHING
    flat.noise[:] = -common.LOG_NOISE  # The trend leaves a deviation of 1.
    zeros = np.zeros(len(left))
    learned = Learned(make_kernel(layout, flat, False), UNWARPED.member(0.0), 1.0, zeros)
    split = evenly(len(left), 2 * common.NEIGHBOURS), np.arange(len(left))
    validation = replace(job.validation, splits=[split], refits=True, keeps_split=True)
    job.resources.advance(2)
    return fit_centred(
        table, learned, replace(job, validation=validation), (trend.warp, replace(left, y=zeros))
    )

"""The two stages of a fit that deal with time: one before the kernel, and one after the centre."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._model import settings as common
from kertile._model.inputs import InputMap, Sample
from kertile._model.job import Job
from kertile._model.location import HeldOut, fit_location
from kertile._model.time import settings
from kertile._model.time.cycles import make_clock
from kertile._model.time.forward import fit_growth, make_forecasts
from kertile._model.time.hindsight import measure_surprises
from kertile._model.time.keys import Key, find_keys
from kertile._model.time.layer import series_bounds
from kertile._model.time.layers import Dated, fit_layers
from kertile._model.time.timeline import Timeline
from kertile._model.time.trend import fit_trend, periods
from kertile._model.time.volatility import fit_volatility
from kertile._model.warping import TargetWarp
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Trend:
    column: int
    keys: list[Key]
    rows: Dated
    warp: TargetWarp
    skew: float
    values: Array  # Of every training row, warped.

    @property
    def stretches(self) -> Rows:
        """Number the rows by the part of the forecast times that they lie in. Few are one part."""
        runs, first = periods(self.rows), settings.LEAST_HISTORY
        shares = np.maximum(runs / (runs.max() + 1) - first, 0) / (1 - first)
        return (shares * settings.STRETCHES * (len(runs) >= settings.SHAPE_ROWS)).astype(np.intp)


def take_off_trend(
    X: Array,
    kinds: list[Kind],
    time: int,
    input_map: InputMap,
    sample: Sample,
    zero: float,
    guess: float,
    job: Job,
) -> tuple[Trend, Sample, Job]:
    """Also return the sample with the targets that are left, and a job that holds out periods."""
    keys = find_keys(X, sample.y, time, np.equal(kinds, "category"))
    series = [key.series(X) for key in keys]
    rows = Dated(
        make_clock(X[:, time], sample.y, kinds[time] == "time"), X[:, time], series, sample.weights
    )
    inputs = sample.inputs.unskewed[:, input_map.encoding.owners != time]
    inputs = inputs[:, : 0 if inputs.shape[1] > len(inputs) else None]  # No line could be told.
    warp, skew, values = fit_trend(rows, sample.y, zero, guess, inputs, job.resources.threads)
    sample = replace(sample, y=warp.apply(sample.y) - values)
    if job.validation.groups is None:
        runs = periods(rows)
        job = replace(job, validation=job.validation.by_runs(runs))
        sample = replace(sample, groups=runs, clusters=runs)
    return Trend(time, keys, rows, warp, skew, values), sample, job


def fit_timeline(
    trend: Trend,
    left: Array,
    rows: HeldOut,
    complete: Rows,
    in_sample: Callable[[Rows], Array],
    unwarp: TargetWarp | None,
    job: Job,
) -> tuple[Timeline, HeldOut, Array]:
    """Fit the layers to what the held-out centre leaves. `left` is what that was fitted to.

    Also return some of the `complete` rows, as earlier ones forecast them, and the surprises of
    their volatility.
    """
    threads, dated, estimate = job.resources.threads, trend.rows, rows.known.estimate
    location = fit_location(None, replace(rows, pulled_in=left))
    values = left + trend.values - location.predict(estimate)
    layers, inside = fit_layers(dated, values[:, None], settings.TIME_STEPS, threads)
    forecasts = make_forecasts(layers, dated, complete, threads)
    own = layers.layers[-1]
    timeline = Timeline(
        column=trend.column,
        keys=trend.keys,
        layers=layers,
        location=location,
        usual=float(np.median(inside.variance)),
        settled=forecasts.variance_at(dated.clock.span / common.PERIODS),
        growth=1.0,
        volatility=fit_volatility(own.errors, series_bounds(own.knots.series)),
    )
    past, future = fit_growth(timeline, forecasts, values)
    timing, picked, runs = (
        forecasts.timing(replace(timeline, growth=past)),
        forecasts.rows,
        periods(dated),
    )
    rows = replace(
        rows[picked],
        known=timeline.add(rows.known[picked], timing, unwarp),
        weights=(rows.weights[picked] / np.bincount(picked)[picked]) * timing.settled**2,
        clusters=runs[picked],
    )
    surprises, doubt = measure_surprises(timeline, forecasts, rows, values[picked] - timing.shift)

    # A forecast adds the centre of all rows, so the layers must end on what that one leaves.
    last = np.flatnonzero(runs == runs.max())
    moves = location.trust * (estimate.value[last] - in_sample(last))
    layers = layers.moved(dated.series[-1][last], dated.times[last], moves)
    return replace(timeline, growth=future, layers=layers, doubt=doubt), rows, surprises

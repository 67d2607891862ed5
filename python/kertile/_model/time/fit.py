"""The two stages of a fit that deal with time: one before the kernel, and one after the centre."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._inputs.columns import Kind
from kertile._model import settings
from kertile._model.effects import Normal
from kertile._model.encoding import Numbers, usual_step
from kertile._model.inputs import InputMap, Sample
from kertile._model.job import Job
from kertile._model.location import HeldOut, fit_location
from kertile._model.time.forward import plan_forecasts
from kertile._model.time.keys import Key, find_keys
from kertile._model.time.process import Clock
from kertile._model.time.timeline import Dated, Timeline, fit_layers
from kertile._model.time.trend import fit_trend, periods
from kertile._model.warping import TargetWarp
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Trend:
    column: int
    reader: Numbers
    keys: list[Key]
    dated: Rows  # The training rows that have a time,
    rows: Dated  # and those times.
    warp: TargetWarp
    skew: float
    values: Array  # Of every training row, warped.


def _clock(times: Array, kind: Kind) -> Clock:
    cycles = 86_400.0 * np.array(settings.CYCLES)
    shown = (np.ptp(times) >= settings.LEAST_TURNS * cycles) & (kind == "time")
    return Clock(times.min(), np.ptp(times), usual_step(times), cycles * shown)


def take_off_trend(
    X: Array,
    kinds: list[Kind],
    time: int,
    input_map: InputMap,
    sample: Sample,
    zero: float,
    job: Job,
) -> tuple[Trend, Sample, Job]:
    """Also return the sample with the targets that are left, and a job that holds out periods."""
    reader = input_map.encoding.columns[time]
    assert isinstance(reader, Numbers)
    dated = np.flatnonzero(~reader.is_missing(X[:, time]))
    table = X[dated]
    times, keys = table[:, time], find_keys(table, time, np.equal(kinds, "category"))
    series = [key.series(table) for key in keys]
    rows = Dated(_clock(times, kinds[time]), times, series, sample.weights[dated])
    inputs = sample.inputs.unskewed[np.ix_(dated, input_map.encoding.owners != time)]
    warp, skew, found = fit_trend(rows, sample.y[dated], zero, inputs, job.resources.threads)
    values, runs = np.full(len(X), found.mean()), np.arange(len(X)) % settings.PERIODS
    values[dated], runs[dated] = found, periods(rows)
    left = warp.apply(sample.y) - values
    job = replace(
        job, validation=job.validation.by_runs(runs, settings.RUN_SIZE, settings.DEPENDENT)
    )
    sample = replace(sample, y=left, clusters=job.validation.clusters)
    if settings.GROUPED:
        sample = replace(sample, groups=runs)
    return Trend(time, reader, keys, dated, rows, warp, skew, values), sample, job


def add_timeline(
    trend: Trend, sample: Sample, rows: HeldOut, some: Rows, unwarp: TargetWarp | None, job: Job
) -> tuple[Timeline, HeldOut, HeldOut]:
    """Fit the layers to what the held-out centre leaves.

    Also return `some` of the rows as the others predict them, and as earlier ones forecast them.
    """
    threads, dated = job.resources.threads, trend.rows
    location = fit_location(None, replace(rows, pulled_in=sample.y[rows.origins]))
    left = sample.y + trend.values
    left[rows.origins] -= location.predict(rows.known.estimate)
    layers, inside = fit_layers(dated, left[trend.dated, None], settings.TIME_STEPS, threads)
    usual = float(np.median(inside.variance))
    anytime = float(inside.mean.mean()), float(inside.mean.var() + usual)
    places = np.full(len(left), -1)
    places[trend.dated] = np.arange(len(trend.dated))
    rows = rows[some[places[rows.origins[some]] >= 0]]
    own = places[rows.origins]

    picked, origins = plan_forecasts(dated.times[own], np.unique(dated.times))
    times = dated.times[own[picked]]
    found = layers.replay([series[own[picked]] for series in dated.series], times, origins, threads)
    is_near = times - origins <= max(dated.clock.span / settings.PERIODS, np.min(times - origins)) * settings.NEAR
    near = np.flatnonzero(is_near)
    farthest = near[(times - origins)[near] >= np.quantile((times - origins)[near], 0.8)]
    settled = float(np.quantile(found.variance[farthest], 0.75))
    timeline = Timeline(trend.column, trend.reader, trend.keys, layers, location, usual, settled, anytime)

    def timed(rows: HeldOut, found: Normal, horizons: Array) -> HeldOut:
        known = timeline.add(rows.known, timeline.timing(found, horizons), unwarp)
        return replace(rows, known=known)

    forecasts = timed(rows[picked], found, times - origins)
    forecasts = replace(forecasts, weights=forecasts.weights / np.bincount(picked)[picked] * forecasts.known.timing.settled ** settings.SETTLED_POWER)
    return (
        timeline,
        timed(rows, Normal(*(part[own] for part in inside)), np.zeros(len(own))),
        forecasts,
    )

"""Parts a forecast's error into the noise, and the change of the volatility since its origin.

Far ahead the volatility is unknown, which makes the errors' tails heavier than the next step's, and
makes spells look like seasons of the spread. So the band is fitted to errors over the volatility
that came, as the step before the target knew it. A forecast puts the doubt back.
"""

from dataclasses import replace

import numpy as np

from kertile._model.location import HeldOut
from kertile._model.report import Trial
from kertile._model.time import settings
from kertile._model.time.forward import Forecasts
from kertile._model.time.timeline import Timeline
from kertile._model.time.volatility import Doubt
from kertile._types import Array


def _foretold(rows: HeldOut, values: Array) -> Array:
    """Regress on the inputs and the neighbours' scatter, if whole periods agree on their slopes."""
    scatter = rows.known.estimate.local_spread
    scatter = np.log(scatter + scatter.mean() + 1e-12)
    features = np.column_stack([rows.known.inputs.bounded, scatter])
    features, values = features - features.mean(axis=0), values - values.mean()
    totals = np.array([np.bincount(rows.clusters, feature * values) for feature in features.T])
    is_clear = np.abs(totals.sum(axis=1)) > settings.CLEAR_SIGN * np.linalg.norm(totals, axis=1)
    features = features[:, is_clear]
    return features @ np.linalg.lstsq(features, values, rcond=None)[0]


def measure_surprises(
    timeline: Timeline, forecasts: Forecasts, rows: HeldOut, errors: Array
) -> tuple[Array, Doubt]:
    """Return how much larger each forecast's error would have been expected one step before it.

    What the inputs foretell, such as a stormy season, is no surprise, and is left for the band to
    learn. Errors over their surprises keep their mean size in each octave of horizons. Also return
    how widely the surprises vary there.
    """
    series, times, step = forecasts.series, forecasts.times, timeline.clock.step
    expected, units = timeline.size(series, times, forecasts.origins), rows.known.timing.unit
    surprises = timeline.in_hindsight(units, expected, series, times) / units
    surprises /= np.exp(_foretold(rows, np.log(surprises)))
    sizes = np.abs(errors) / units + 1e-12
    steps, logarithms = forecasts.horizons / step, np.log(surprises)
    octaves = np.unique(np.log2(np.maximum(steps, 1)).astype(np.intp), return_inverse=True)[1]

    def means(values: Array) -> Array:
        return np.bincount(octaves, values) / np.bincount(octaves)

    doubt = Doubt(means(np.log1p(steps)), means((logarithms - means(logarithms)[octaves]) ** 2))
    return surprises * (means(sizes / surprises) / means(sizes))[octaves], doubt


def in_hindsight(rows: HeldOut, surprises: Array) -> HeldOut:
    timing = replace(rows.known.timing, unit=rows.known.timing.unit * surprises)
    return replace(rows, known=replace(rows.known, timing=timing))


def as_forecast(trial: Trial, rows: HeldOut, surprises: Array) -> Trial:
    """Undo the hindsight, so that the fit's figures are those of true forecasts."""
    own, scaled = surprises[np.isin(rows.origins, trial.body)], trial.scaled
    scaled = replace(scaled, noise=scaled.noise / own, scale=scaled.scale / own)
    return trial._replace(rows=rows, scaled=scaled)

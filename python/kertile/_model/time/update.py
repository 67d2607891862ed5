"""Takes new rows into the layers of a timeline, whose processes stay as they are."""

from dataclasses import replace

import numpy as np

from kertile._model import settings as common
from kertile._model.time.layer import gather
from kertile._model.time.layers import Layers
from kertile._model.time.timeline import Timeline
from kertile._types import Array, Rows


def periods_of(timeline: Timeline | None, X: Array) -> list[Rows]:
    """Cut new rows into periods like those of a fit, so that none is forecast from afar."""
    if timeline is None:
        return [np.arange(len(X))]
    distinct, moments = np.unique(X[:, timeline.column], return_inverse=True)
    known = len(timeline.layers.layers[0].knots.times)
    # Each is the same share of the times before it.
    periods = (common.PERIODS * np.log1p(np.arange(len(distinct)) / known)).astype(int)[moments]
    return [np.flatnonzero(periods == period) for period in np.unique(periods)]


def update_timeline(
    timeline: Timeline, X: Array, values: Array, weights: Array, threads: int
) -> Timeline:
    """The layers take turns at what the others leave of the `values`."""
    layers = list(timeline.layers.layers)
    keys, times = [key.extended(X) for key in timeline.keys], X[:, timeline.column]
    series = [key.series(X) for key in keys]
    precisions = timeline.layers.precisions.take(np.arange(len(keys[-1].values) + 1), mode="clip")
    weights = weights * precisions[series[-1]]
    for index, own in enumerate(series):
        left, doubt = values, np.zeros(len(values))
        for other in set(range(len(layers))) - {index}:
            mean, variance = layers[other].predict(series[other], times, threads)
            left, doubt = left - mean, doubt + variance
        # A series that has just begun says little of the layer that all share.
        old, mass = layers[index].knots, weights / np.maximum(doubt / timeline.usual, 1)
        knots, _ = gather(
            np.r_[old.series, own],
            np.r_[old.times, times],
            np.r_[old.values, left],
            np.r_[old.weights, mass],
        )
        layers[index] = replace(layers[index], knots=knots)
    return replace(timeline, keys=keys, layers=Layers(layers, precisions))


def hindsight_units(before: Timeline, after: Timeline, X: Array, units: Array) -> Array:
    """Return the new rows' `units` with the volatility that came, as the band was fitted to them.

    Or a wild spell within a batch would widen the band twice: for good, and while it lasts.
    """
    times = X[:, after.column]
    expected = before.size(before.keys[-1].series(X), times, times)
    return after.in_hindsight(units, expected, after.keys[-1].series(X), times)

"""Takes off the target what time explains, before the kernel learns what the inputs do.

Each row loses only what is known from outside its own period. Or else a short memory would take
over from inputs that change slowly, and nothing would be left to forecast with.
"""

from dataclasses import replace

import numpy as np

from kertile._model import settings
from kertile._model.time.layer import gather
from kertile._model.time.timeline import Dated, Layers, fit_layers
from kertile._model.warping import TargetWarp, WarpFamily, fit_warp_family
from kertile._types import Array, Rows


def periods(rows: Dated, least_steps: int = 1) -> Rows:
    """Number the stretches of time that are held out together. Each has as many distinct times."""
    distinct, moments = np.unique(rows.times, return_inverse=True)
    return moments // max(len(distinct) // settings.PERIODS, least_steps)


def _within(codes: Rows, columns: Array) -> Array:
    """Subtract the mean of the rows with the same code."""
    codes = np.unique(codes, return_inverse=True)[1]
    sums = np.zeros((codes.max() + 1, columns.shape[1]))
    np.add.at(sums, codes, columns)
    return columns - (sums / np.bincount(codes)[:, None])[codes]


def _slopes(inputs: Array, targets: Array) -> Array:
    ridge = (
        np.eye(inputs.shape[1])
        * max(inputs.shape[1] ** 2 / len(inputs), 1e-6)
        * settings.ROWS_A_SLOPE
    )
    return np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ targets)


def _choose_warp(
    warps: WarpFamily, y: Array, zero: float, guess: float, inputs: Array, codes: Rows
) -> tuple[TargetWarp, float]:
    """Take the warp under which a line within each period is likeliest, if it is clearly better.

    The rivals of no warp are the logarithm of a positive target, and the `guess` of its skew.
    A slight bend that is not real would still bend a forecast.
    """
    low, high = y.min(), y.max()
    logarithm = np.log(zero / (zero - low)) if zero < low < 0 else 0.0
    has_pile = max(np.mean(y == low), np.mean(y == high)) > settings.PILE_SHARE + 1 / len(y)
    skews = np.r_[0, logarithm * np.array(settings.LOG_SHARES), guess * (not has_pile)]
    members = [warps.member(skew) for skew in np.clip(skews, *warps.skews)]
    targets = _within(codes, np.column_stack([warp.apply(y) for warp in members]))
    left = targets - inputs @ _slopes(inputs, targets)
    costs = np.log(np.mean(left**2, axis=0) + 1e-20) / 2 + [
        np.log(warp.slope(y)).mean() for warp in members
    ]
    costs += settings.TIME_SKEW_COST * np.minimum(skews**2, settings.USUAL_SKEW * np.abs(skews)) / 2
    costs[0] -= settings.WARP_EVIDENCE / len(y)
    warp = members[np.argmin(costs)]
    # Growth goes on past the data, for a while.
    low, high = warp.bounds
    far = (low, high + settings.GROWTH_REACH * (high - low)) if warp.bend > 0 else (low, high)
    return replace(warp, bounds=far), float(skews[np.argmin(costs)])


def _from_other_periods(layers: Layers, rows: Dated, threads: int) -> Array:
    folds, total = periods(rows) % settings.PERIOD_FOLDS, np.zeros(len(rows.times))
    for layer, series in zip(layers.layers, rows.series, strict=True):
        places = gather(series, rows.times, total, rows.weights)[1]
        for fold in range(settings.PERIOD_FOLDS):
            weights = layer.knots.weights.copy()
            weights[places[folds == fold]] = 0
            mean = layer.smooth(replace(layer.knots, weights=weights), threads).mean
            total[folds == fold] += mean[places[folds == fold]]
    return total


def fit_trend(
    rows: Dated, y: Array, zero: float, guess: float, inputs: Array, threads: int
) -> tuple[TargetWarp, float, Array]:
    """Return a warp, its skew, and each row's warped trend, which leaves a deviation of 1.

    The inputs may follow the time too. So two lines in them compete with it, one that is fitted
    within periods and one around a straight trend.
    """
    codes = rows.series[-1] * len(y) + periods(rows, settings.LEAST_PERIOD)
    local = _within(codes, inputs)
    warp, skew = _choose_warp(fit_warp_family(np.sort(y)), y, zero, guess, local, codes)
    targets = warp.apply(y)
    near = inputs @ _slopes(local, targets)
    overall = _within(rows.series[-1], np.column_stack([inputs, rows.clock.read(rows.times)]))
    far = inputs @ _slopes(overall, targets)[:-1]
    columns = np.column_stack([targets - near, near, far - near])
    layers, _ = fit_layers(
        rows, columns[:, : 3 if np.ptp(near) else 1], settings.TREND_STEPS, threads
    )
    trend = _from_other_periods(layers, rows, threads)
    left = targets - trend
    middle, size = np.median(left), max(float(np.std(left)), settings.LEAST_LEFT)
    return replace(warp, scale=warp.scale * size), skew, (trend + middle) / size

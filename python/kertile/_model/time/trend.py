"""Takes off the target what time explains, before the kernel learns what the inputs do.

Each row loses only what is known from outside its own period. Or else a short memory would take
over from inputs that change slowly, and nothing would be left to forecast with.
"""

from dataclasses import replace

import numpy as np

from kertile._model import settings as common
from kertile._model.time import settings
from kertile._model.time.layer import gather
from kertile._model.time.layers import Dated, Layers, fit_layers
from kertile._model.warping import TargetWarp, WarpFamily, fit_warp_family
from kertile._types import Array, Rows


def periods(rows: Dated, least_steps: int = 1) -> Rows:
    """Number the stretches of time that are held out together. Each has as many distinct times."""
    distinct, moments = np.unique(rows.times, return_inverse=True)
    return moments // max(len(distinct) // common.PERIODS, least_steps)


def _within(codes: Rows, columns: Array) -> Array:
    """Subtract the mean of the rows with the same code."""
    codes = np.unique(codes, return_inverse=True)[1]
    sums = np.zeros((codes.max() + 1, columns.shape[1]))
    np.add.at(sums, codes, columns)
    return columns - (sums / np.bincount(codes)[:, None])[codes]


def _slopes(inputs: Array, targets: Array) -> Array:
    rows, count = inputs.shape
    ridge = np.eye(count) * common.ROWS_A_SLOPE * max(count**2 / rows, common.LEAST_GAP)
    return np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ targets).astype(float)


def _warp_cost(warp: TargetWarp, skew: float, y: Array, errors: Array) -> float:
    """Return minus the log posterior, for each row.

    A slight bend that is not real would still bend a forecast, so any bend needs evidence.
    """
    prior = settings.TIME_SKEW_COST * min(skew**2, common.USUAL_SKEW * abs(skew)) / 2
    prior += settings.WARP_EVIDENCE / len(y) * bool(skew)
    return np.log(np.mean(errors**2) + 1e-20) / 2 + np.log(warp.slope(y)).mean() + prior


def _likeliest_skew(
    warps: WarpFamily, y: Array, zero: float, guess: float, local: Array, codes: Rows
) -> float:
    """Try the logarithm of a positive target, and the `guess`, on a line within each period."""
    low, high = y.min(), y.max()
    logarithm = np.log(zero / (zero - low)) if zero < low < 0 else 0.0
    has_pile = max(np.mean(y == low), np.mean(y == high)) > settings.PILE_SHARE + 1 / len(y)
    skews = np.r_[0, logarithm * np.array(settings.LOG_SHARES), guess * (not has_pile)]
    skews = np.clip(skews, *warps.skews).tolist()
    targets = _within(codes, np.column_stack([warps.member(skew).apply(y) for skew in skews]))
    errors = dict(zip(skews, (targets - local @ _slopes(local, targets)).T, strict=True))
    return min(errors, key=lambda skew: _warp_cost(warps.member(skew), skew, y, errors[skew]))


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
    overall = _within(rows.series[-1], np.column_stack([inputs, rows.clock.read(rows.times)]))
    warps, trials = fit_warp_family(np.sort(y)), []
    # A skewed season looks like skewed noise within a period, so the layers have the last word.
    for skew in {0.0, _likeliest_skew(warps, y, zero, guess, local, codes)}:
        warp = warps.member(skew)
        targets = warp.apply(y)
        near, far = inputs @ _slopes(local, targets), inputs @ _slopes(overall, targets)[:-1]
        columns = np.column_stack([targets - near, near, far - near])[:, : 3 if np.ptp(near) else 1]
        layers, errors = fit_layers(rows, columns, settings.TREND_STEPS, threads)
        trials.append((_warp_cost(warp, skew, y, errors.mean), skew, warp, layers))
    _, skew, warp, layers = min(trials, key=lambda trial: trial[:2])
    low, high = warp.bounds  # Growth goes on past the data, for a while.
    warp = replace(warp, bounds=(low, high + settings.GROWTH_REACH * (high - low) * (skew > 0)))
    trend = _from_other_periods(layers, rows, threads)
    left = warp.apply(y) - trend
    middle, size = np.median(left), max(float(np.std(left)), settings.LEAST_LEFT)
    return replace(warp, scale=warp.scale * size), skew, (trend + middle) / size

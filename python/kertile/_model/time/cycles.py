"""Which cycles a series may follow: the calendar's, or else those that its spectrum shows."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import find_peaks, periodogram

from kertile._model import settings as common
from kertile._model.encoding import DAY, usual_step
from kertile._model.time import settings
from kertile._model.time.process import Clock
from kertile._types import Array

_PADDING = 8  # Frequencies are tried this much closer than the span can tell them apart.


def _spectral_cycles(times: Array, y: Array, step: float) -> Array:
    """Return the periods of the lines that stand out, but for their harmonics."""
    distinct, moments = np.unique(times, return_inverse=True)
    count = min(round(np.ptp(times) / step) + 1, common.SUMMARY_ROWS)
    grid = distinct[-1] - step * np.arange(count)
    series = np.interp(grid, distinct, np.bincount(moments, y) / np.bincount(moments))
    rates, power = periodogram(np.diff(series), window=("tukey", 0.25), nfft=_PADDING * count)
    floor = median_filter(power, settings.LINE_WINDOW * _PADDING + 1, mode="mirror")
    lines = rates[
        find_peaks(power, height=settings.CLEAR_LINE * floor + 1e-20, distance=3 * _PADDING)[0]
    ]
    found: list[float] = []
    for rate in lines[lines * count >= settings.LEAST_REPEATS].tolist():
        if not any(
            abs(rate - np.arange(2, settings.HARMONICS + 1) / period).min() * count < 2
            for period in found
        ):
            whole = round(1 / rate)
            found.append(whole if abs(rate - 1 / whole) * count < 0.5 else 1 / rate)
    return step * np.array(found[: len(common.CYCLES)], float)


def make_clock(times: Array, y: Array, is_date: bool) -> Clock:
    step, span, cycles = usual_step(times), np.ptp(times), DAY * np.array(common.CYCLES)
    cycles = (
        cycles[span >= settings.LEAST_TURNS * cycles]
        if is_date
        else _spectral_cycles(times, y, step)
    )
    return Clock(times.min(), span, step, cycles)

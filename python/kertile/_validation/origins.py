"""Rolling origins: which rows train, and which are forecast, at each."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kertile._inputs.columns import Column, read_table
from kertile._parameters import is_integer, refuse
from kertile._types import Rows

Moments = NDArray[Any]  # Dates, numbers, or the rows' own numbers.
Span = int | np.timedelta64

_LEAST_TIMES = 2  # Before the first origin. A model cannot see time pass in fewer.


@dataclass(frozen=True)
class Window:
    origin: Any
    train: Rows  # Those at the origin or before it, in time order.
    test: Rows
    horizons: Moments  # Of the `test` rows, in the horizon's own kind of unit.


def as_moments(values: NDArray[np.float64], column: Column) -> Moments:
    """Dates become whole microseconds, so that rounding moves none across an origin."""
    return (values * 1e6).round().astype("datetime64[us]") if column.kind == "time" else values


def _check_horizon(horizon: Any, times: Moments) -> Span:
    if isinstance(horizon, timedelta | np.timedelta64):
        span = np.timedelta64(horizon)
        if times.dtype.kind != "M":
            raise refuse("horizon", horizon, "a count of times, since X has no date column")
        if np.datetime_data(span.dtype)[0] not in ("Y", "M", "generic") and span > span * 0:
            return span
    elif is_integer(horizon) and horizon > 0:
        return int(horizon)
    raise refuse("horizon", horizon, "a positive count of times, or a timedelta of fixed length")


def _last_origins(distinct: Moments, horizon: Span, count: int) -> Moments:
    """Walk back from the last time, so that the forecasts follow each other and none is empty."""
    origins: list[Any] = []
    end = len(distinct)
    while len(origins) < count:
        if isinstance(horizon, int):
            end = max(end - horizon, 0)
            origin = distinct[end - 1]
        else:
            origin = distinct[end - 1] - horizon
            end = int(np.searchsorted(distinct, origin, side="right"))
        if end < _LEAST_TIMES:
            raise ValueError(
                f"X has {len(distinct):,} distinct times, from {distinct[0]} to {distinct[-1]}, "
                f"which leave room for {len(origins)} origins at horizon={horizon}; got "
                f"origins={count}. Shorten the horizon"
                + (", ask for fewer origins, or list them." if origins else ".")
            )
        origins.append(origin)
    return np.array(origins[::-1])


def _given_origins(origins: Any, distinct: Moments, column: Column) -> Moments:
    kind = "dates" if column.kind == "time" else "numbers"
    error = refuse("origins", origins, f"a positive count, or a sequence of {kind} like the times")
    if np.ndim(origins) != 1 or not len(origins):
        raise error
    try:
        values = read_table([[origin] for origin in origins], [column])[0][:, 0]
    except (TypeError, ValueError) as cause:
        raise error from cause
    if np.isnan(values).any():
        raise error
    moments = np.unique(as_moments(values, column))
    if np.searchsorted(distinct, moments[0], side="right") < _LEAST_TIMES:
        raise ValueError(
            f"The origin {moments[0]} leaves too little to train on: it needs {_LEAST_TIMES} "
            f"distinct times up to it, and the first is {distinct[0]}."
        )
    return moments


def rolling_windows(times: Moments, column: Column, horizon: Any, origins: Any) -> list[Window]:
    """Rows at one time are on one side of each origin. `column` is how the times were read."""
    order = np.argsort(times, kind="stable")
    times = times[order]
    distinct, ranks = np.unique(times, return_inverse=True)
    span = _check_horizon(horizon, times)
    if is_integer(origins) and origins > 0:
        moments = _last_origins(distinct, span, origins)
    else:
        moments = _given_origins(origins, distinct, column)
    windows = []
    for origin in moments:
        cut = np.searchsorted(times, origin, side="right")
        ahead = ranks[cut:] - ranks[cut - 1] if isinstance(span, int) else times[cut:] - origin
        if not (count := np.count_nonzero(ahead <= span)):
            raise ValueError(
                f"No row lies within horizon={span} after the origin {origin}; the times run "
                f"from {distinct[0]} to {distinct[-1]}."
            )
        windows.append(Window(origin, order[:cut], order[cut : cut + count], ahead[:count].copy()))
    return windows

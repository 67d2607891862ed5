"""The bounds that predictions are clipped to."""

from typing import Any

import numpy as np

from kertile._inputs.data import TrainingData
from kertile._parameters import check_clip
from kertile._types import Array

_PILE_SPAN = 0.25  # Of the period. A trend that rests so long has few values in all.


def _span(times: Array) -> float:
    return float(np.fmax.reduce(times) - np.fmin.reduce(times))


def _piles_up(data: TrainingData, value: float, time: int | None) -> bool:
    rows = np.flatnonzero(data.y == value)
    if data.weights[rows].sum() < 0.005 * data.weights.sum():
        return False
    # A trend ends on its highest value for a while, and goes on. A cap is met again and again.
    times = None if time is None else data.X[:, time]
    if times is not None and not _span(times[rows]) >= _PILE_SPAN * _span(times):
        return False
    # A few copies of one row are no more a pile than that row with a larger weight.
    return len(rows) >= 10 or len({data.X[row].tobytes() for row in rows}) >= 3


def clip_bounds(
    clip: Any, data: TrainingData, reach: float = 1, time: int | None = None
) -> tuple[float, float]:
    """Return `(low, high)` in y's units, for a model that is trained on `data`.

    "auto" stops at an extreme target where targets pile up, such as zero output or a cap, and
    otherwise `reach` whole ranges further out. Censored targets are no pile, and show that a pile
    at or below them is no cap.
    """
    if not isinstance(clip, str):
        return check_clip(clip)
    low, high = float(data.y.min()), float(data.y.max())
    if data.censored is not None:
        exact = data.take(np.flatnonzero(~data.censored))
        floor, cap, room = exact.y.min(), exact.y.max(), reach * (high - low or abs(high) or 1)
        is_passed = data.y[data.censored].max() >= cap
        return (
            float(floor) if _piles_up(exact, floor, time) else low - room,
            high if not is_passed and _piles_up(exact, cap, time) else high + room,
        )
    return (
        low if _piles_up(data, low, time) else low - reach * (high - low),
        high if _piles_up(data, high, time) else high + reach * (high - low),
    )

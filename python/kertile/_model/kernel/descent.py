"""Stochastic steps, which learn from many blocks for the price of a few."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.optimize import Bounds

from kertile._model import settings
from kertile._types import Array


def descend(
    parts: Iterable[Callable[[Array], tuple[float, Array]]],
    count: int,
    vector: Array,
    bounds: Bounds,
) -> Array:
    """Lower the mean of `count` parts, each a value and a gradient, by one step of Adam on each.

    The steps shrink over the second half, and its mean is returned, in which their noise cancels.
    """
    memories = np.array(settings.DESCENT_MEMORIES)[:, None]
    moments, path = np.zeros((2, len(vector))), []
    for step, part in enumerate(parts, 1):
        slopes = part(vector)[1]
        moments = memories * moments + (1 - memories) * [slopes, slopes**2]
        mean, square = moments / (1 - memories**step)
        rate = settings.DESCENT_RATE * min(step / settings.DESCENT_RAMP, 1, 2 - 2 * step / count)
        vector = vector - rate * mean / (np.sqrt(square) + settings.LEAST_SLOPE)
        path.append(vector := np.clip(vector, bounds.lb, bounds.ub))
    return np.mean(path[count // 2 :], axis=0)

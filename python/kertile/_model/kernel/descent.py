"""Stochastic steps, which learn from many blocks for the price of L-BFGS on a few."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import Bounds

from kertile._model import settings
from kertile._types import Array


def descend(
    parts: Sequence[Callable[[Array], tuple[float, Array]]], vector: Array, bounds: Bounds
) -> Array:
    """Lower the sum of the `parts`, each a value and a gradient, by Adam's steps on each in turn.

    The steps shrink over the second half, and its mean is returned, in which their noise cancels.
    """
    count = len(parts) * max(round(settings.DESCENT_STEPS / len(parts)), 2)
    memories = np.array(settings.DESCENT_MEMORIES)[:, None]
    moments, path = np.zeros((2, len(vector))), []
    for step in range(1, count + 1):
        slopes = parts[step % len(parts)](vector)[1]
        moments = memories * moments + (1 - memories) * [slopes, slopes**2]
        mean, square = moments / (1 - memories**step)
        rate = settings.DESCENT_RATE * min(step / settings.DESCENT_RAMP, 1, 2 - 2 * step / count)
        vector = vector - rate * mean / (np.sqrt(square) + settings.LEAST_SLOPE)
        path.append(vector := np.clip(vector, bounds.lb, bounds.ub))
    return np.mean(path[count // 2 :], axis=0)

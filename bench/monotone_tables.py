"""Made tables whose every quantile rises with some columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from kertile._types import Array


class Truth(NamedTuple):
    columns: int
    constrained: int  # The first so many.
    draw: Callable[[Array, Array, np.random.Generator], Array]  # Of the columns and normal noise.
    correlation: float = 0.0


TRUTHS = {
    "one input": Truth(1, 1, lambda x, e, _: np.sqrt(x[0]) + 0.2 * e),
    "step": Truth(3, 1, lambda x, e, _: 2 * (x[0] > 0.4) + np.sin(6 * x[1]) + 0.3 * e),
    "additive": Truth(
        5,
        3,
        lambda x, e, _: 2 * x[0] + x[1] ** 3 + expit(12 * x[2] - 6) + np.sin(6 * x[3]) + 0.3 * e,
    ),
    "slope": Truth(4, 1, lambda x, e, _: 2 * x[0] * (1 + np.sin(6 * x[1])) + x[2] + 0.1 * e),
    "moving step": Truth(3, 1, lambda x, e, _: 2 * expit(12 * (x[0] - x[1])) + x[2] + 0.1 * e),
    "product": Truth(4, 3, lambda x, e, _: 6 * x[0] * x[1] * x[2] + np.cos(5 * x[3]) + 0.1 * e),
    "maximum": Truth(3, 2, lambda x, e, _: 3 * np.maximum(x[0], x[1]) + x[2] + 0.1 * e),
    "all eight": Truth(
        8, 8, lambda x, e, _: 3 * expit(2 * x[:6].sum(0) - 6) + x[6] * x[7] + 0.1 * e
    ),
    "growing noise": Truth(4, 2, lambda x, e, _: 3 * x[0] + x[1] + x[2] + (0.1 + 0.6 * x[0]) * e),
    "skewed": Truth(4, 2, lambda x, e, _: np.exp(2 * x[0] + x[1] * x[2] + 0.4 * e)),
    "correlated": Truth(
        4, 2, lambda x, e, _: 3 * x[0] ** 2 + x[1] - 2 * x[2] * x[3] + 0.1 * e, 0.95
    ),
    "counts": Truth(3, 2, lambda x, _, r: 1.0 * r.poisson(np.exp(2 * x[0] + x[1] - x[2] - 0.5))),
    "zeros": Truth(3, 2, lambda x, e, _: np.maximum(3 * x[0] + x[1] - 2 * x[2] - 1 + 0.5 * e, 0)),
}


def make(truth: Truth, rows: int, seed: int) -> tuple[Array, Array]:
    """The inputs are uniform on [0, 1]."""
    random = np.random.default_rng(seed)
    shared, own = random.normal(size=(rows, 1)), random.normal(size=(rows, truth.columns))
    X = ndtr(np.sqrt(truth.correlation) * shared + np.sqrt(1 - truth.correlation) * own)
    return X, truth.draw(X.T, random.normal(size=rows), random)

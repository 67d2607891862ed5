"""Finds out whether the rows came in time order, though no column says so."""

import numpy as np
from scipy.stats import rankdata

from kertile._types import Array, Rows
from kertile._validation.plan import Validation

_LEAST_RUN = 5  # Rows. Shorter runs would still give one another away.
_CLEAR = 5.0  # Standard errors, which shuffled rows reach once in millions of tables.
_LEAST_CORRELATION = 0.2  # Less makes a band too narrow by under 2%.
_SORTED_SHARE = 0.9  # Of the steps go one way in a table that is sorted by its target, in parts.


def serial_runs(validation: Validation, y: Array, errors: Array, count: int) -> Rows | None:
    """Number about `count` runs of rows, if a row's held-out error resembles the next one's."""
    if validation.splits or validation.groups is not None:
        return None
    order = np.argsort(validation.origins)
    ranks = rankdata(errors)[order] - (len(y) + 1) / 2
    correlation = ranks[1:] @ ranks[:-1] / (ranks @ ranks + 1e-300)
    steps = np.sign(np.diff(y[order]))
    is_sorted = abs(steps.sum()) >= (2 * _SORTED_SHARE - 1) * np.count_nonzero(steps)
    if is_sorted or correlation < max(_LEAST_CORRELATION, _CLEAR / np.sqrt(len(y))):
        return None
    return np.argsort(order) // max(len(y) // count, _LEAST_RUN)

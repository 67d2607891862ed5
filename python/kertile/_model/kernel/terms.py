"""The kernel is a sum of terms, each on some of a point's coordinates."""

from typing import NamedTuple

import numpy as np

from kertile._types import Array, Rows

UNUSED = -1


class Term(NamedTuple):
    """`amplitude × envelope(x) × envelope(x') × formula(x, x')` within a label, and otherwise 0."""

    formula: str  # "constant", "linear", "gaussian", "matern", "laplace" or "manhattan".
    first: int  # The coordinates that it sees.
    size: int
    label: int  # The coordinate that must be equal.
    amplitude: float
    envelope: int = UNUSED  # The coordinate that holds it.

    @property
    def is_trend(self) -> bool:
        """Is it the linear term that all rows share?"""
        return self.formula == "linear" and self.label == UNUSED


def with_groups(
    points: Array, terms: list[Term], groups: Rows, variance: float
) -> tuple[Array, list[Term]]:
    """Add the noise that the rows of a group share. It is no part of a prediction."""
    if not variance:
        return points, terms
    shared = Term("constant", 0, 0, points.shape[1], variance)
    return np.column_stack([points, groups]), [*terms, shared]

"""The values that a target can take: its atoms, and its sign."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from kertile._model.support import find_atoms, sign_bounds

NORMAL = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
UNBOUNDED = (-np.inf, np.inf)
each_sign = pytest.mark.parametrize("sign", [-1, 1])


def test_only_a_discrete_target_has_atoms():
    counts = np.r_[np.random.default_rng(0).poisson(3, 1000), 99.0]
    assert_array_equal(find_atoms(counts), sorted(set(counts)))
    for y in NORMAL, NORMAL.round(3), np.maximum(NORMAL, 1):
        assert len(find_atoms(y)) == 0


@each_sign
@pytest.mark.parametrize(
    ("distance", "skew", "is_bounded"),
    [(2.5, 0, True), (3.2, 0, False), (9, 2, True), (9, -2, False)],
)
def test_a_sign_is_kept_only_if_it_is_no_chance(sign, distance, skew, is_bounded):
    """Of 1,000 normal rows, 6 lie beyond 2.5 deviations, and 0.7 beyond 3.2."""
    y, zeros = sign * np.linspace(1, 9, 1000), np.full(1000, -sign * distance)
    bounds = tuple(sorted([sign * 0.5, sign * np.inf])) if is_bounded else UNBOUNDED
    assert sign_bounds(y, zeros, NORMAL, sign * skew) == bounds


@each_sign
def test_a_target_of_both_signs_has_no_bounds(sign):
    y = np.sort(sign * np.r_[-0.1, np.linspace(1, 9, 999)])
    assert sign_bounds(y, np.zeros(1000), NORMAL, 2 * sign) == UNBOUNDED

"""The core's filter and smoother, against the dense Gaussian process of the same equation."""

import numpy as np
import pytest
from scipy.linalg import expm

from kertile import _core

# A level with a slope and a damped slope, a smooth process, a rough one, and a drifting season.
STATES = [
    (0.0, 2.0, 0.3, -1),
    (0.0, 0.5, 0.1, 0),
    (1.5, 0.2, 0.7, 0),
    (2.0, 0.0, 0.4, -1),
    (4.0, 0.1, 9.0, 3),
    (6.0, 0.3, 2.0, -1),
    (0.0, 0.6, 0.2, -1),
    (0.0, 0.6, 0.2, -1),
]
RANDOM = np.random.default_rng(0)
TIMES = np.sort(np.r_[RANDOM.uniform(0, 2, 27), 1, 1, 1 + 1e-6])
LOADINGS = np.column_stack(
    [np.tile([1, 0, 0, 1, 0, 1], (30, 1)), np.sin(9 * TIMES), np.cos(9 * TIMES)]
)
VALUES, NOISE, ROWS = RANDOM.normal(size=30), RANDOM.uniform(0.05, 0.5, 30), np.arange(30)


def dense_kernel(states):
    rate, start, diffusion, feeds = np.array(states).T
    drift = np.diag(-rate)
    drift[feeds[feeds >= 0].astype(int), np.flatnonzero(feeds >= 0)] = 1
    size, kernel = len(states), np.zeros((30, 30))
    for i, time in enumerate(TIMES):  # Van Loan's way to the covariance at a time.
        both = expm(time * np.block([[-drift, np.diag(diffusion)], [0 * drift, drift.T]]))
        move = both[size:, size:].T
        covariance = move @ (both[:size, size:] + np.diag(start) @ move.T)
        for j in range(i, 30):
            later = LOADINGS[j] @ expm((TIMES[j] - time) * drift)
            kernel[i, j] = kernel[j, i] = later @ covariance @ LOADINGS[i]
    return kernel


KERNEL = dense_kernel(STATES)


def posterior(row, given):
    weights = np.linalg.solve(
        KERNEL[np.ix_(given, given)] + np.diag(NOISE[given]), KERNEL[given, row]
    )
    return weights @ VALUES[given], KERNEL[row, row] - weights @ KERNEL[given, row]


def smooth(states=STATES, noise=NOISE, bounds=(0, 30)):
    return _core.smooth(states, TIMES, LOADINGS, ROWS, VALUES, noise, bounds, 2)


def test_each_row_is_estimated_from_the_other_values_of_its_series():
    asks, second = ROWS % 4 == 1, ROWS >= 12
    found = smooth(noise=np.where(asks, np.inf, NOISE), bounds=(0, 12, 30))[:2]
    expected = [posterior(i, ROWS[~asks & (i != ROWS) & (second == second[i])]) for i in ROWS]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-6)


def test_the_likelihood_and_its_slopes():
    covariance = KERNEL + np.diag(NOISE)
    value, *slopes = smooth()[2:]
    exact = np.linalg.slogdet(covariance)[1] + VALUES @ np.linalg.solve(covariance, VALUES)
    assert value == pytest.approx(exact / 2, abs=1e-6)
    for field, found in enumerate(slopes, 1):
        for index, state in enumerate(STATES):
            nudged = list(STATES)
            nudged[index] = (*state[:field], state[field] + 1e-7, *state[field + 1 :])
            assert (smooth(nudged)[2] - value) / 1e-7 == pytest.approx(found[index], abs=1e-4)


def test_a_forecast_knows_the_rows_before_it_and_can_be_taken_up_again():
    order = np.r_[0:10, 25, 12, 10:20, 29]
    noise = np.where(np.isin(np.arange(23), [10, 11, 22]), np.inf, NOISE[order])
    beliefs, found = np.zeros((1, 73)), []
    for part in slice(15), slice(15, None):
        rows = order[part]
        *estimates, beliefs = _core.forecast(
            STATES, TIMES, LOADINGS, rows, VALUES[rows], noise[part], (0, len(rows)), beliefs, 1
        )
        found.append(np.transpose(estimates))
    expected = [posterior(row, order[:i][noise[:i] < np.inf]) for i, row in enumerate(order)]
    np.testing.assert_allclose(np.vstack(found), expected, atol=1e-6)


@pytest.mark.parametrize("feeds", [-2, 1, 3, 8])
def test_a_state_cannot_feed_just_any_other(feeds):
    with pytest.raises(ValueError, match="may feed only"):
        smooth([*STATES[:7], (0.0, 1.0, 1.0, feeds)])

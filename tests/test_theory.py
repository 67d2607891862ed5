"""The papers' calibration inequalities and their theorem on the median, on known distributions."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from kertile import ExpectileSVR, QuantileSVR
from kertile.metrics import expectile_loss, quantile_loss

GRID = np.linspace(0, 1, 101)[:, None]
ROWS = 3000
RANKS = (np.arange(2000) + 0.5) / 2000


def centre(X):
    return np.sin(6 * X[:, 0])


def draw(noise, rows):
    r = np.random.default_rng(0)
    X = r.uniform(0, 1, (rows, 1))
    return X, centre(X) + noise.rvs(rows, random_state=r)


def asymptotic_error(slope_variance, curvature):
    """Return the standard error of an M-estimator with about eight effective parameters."""
    return np.sqrt(slope_variance * 8 / ROWS) / curvature


def excess_risk(loss, level, noise, fitted, best):
    """Integrate over the grid and the noise."""
    y = (centre(GRID)[:, None] + noise.ppf(RANKS)).ravel()
    risks = [loss(y, curve.repeat(len(RANKS)), levels=level) for curve in (fitted, best)]
    return risks[0] - risks[1]


each_level = pytest.mark.parametrize("level", [0.1, 0.5, 0.8])
each_noise = pytest.mark.parametrize("noise", [stats.norm(0, 0.3), stats.expon(0, 0.3)])


@each_level
@each_noise
@pytest.mark.parametrize("miss", [-0.3, 0.02, np.cos(9 * GRID[:, 0])], ids=["low", "near", "wavy"])
def test_the_expectile_loss_brackets_the_distance_to_the_expectile(noise, level, miss):
    """This holds for any curve, so it tests the loss and not a fit."""
    best = centre(GRID) + stats.expectile(noise.ppf(RANKS), level)
    excess = excess_risk(expectile_loss, level, noise, best + miss, best)
    squared_distance = np.mean(np.square(miss))
    assert excess / max(level, 1 - level) <= squared_distance * (1 + 1e-6)
    assert squared_distance <= excess / min(level, 1 - level) * (1 + 1e-6)


@each_level
@each_noise
def test_a_fit_is_as_near_to_the_expectile_as_its_rows_allow(noise, level):
    fitted = ExpectileSVR(level, lam=2e-5, width=1.0).fit(*draw(noise, ROWS)).predict(GRID)
    expectile = stats.expectile(noise.ppf(RANKS), level)
    residuals = noise.ppf(RANKS) - expectile
    weights = np.where(residuals > 0, level, 1 - level)
    error = asymptotic_error(np.mean((weights * residuals) ** 2), weights.mean())
    best = centre(GRID) + expectile
    assert np.sqrt(np.mean((fitted - best) ** 2)) < 1.5 * error
    excess = excess_risk(expectile_loss, level, noise, fitted, best)
    assert excess < weights.mean() * (1.5 * error) ** 2


@pytest.mark.parametrize("level", [0.3, 0.5, 0.7])
def test_excess_risk_bounds_the_distance_to_the_quantile(level):
    noise, density = stats.uniform(-0.5, 1), 1
    fitted = QuantileSVR(level).fit(*draw(noise, 500)).predict(GRID)
    best = centre(GRID) + noise.ppf(level)
    distance = np.abs(fitted - best).mean()
    bound = np.sqrt(2 * excess_risk(quantile_loss, level, noise, fitted, best) / density)
    assert distance <= bound < 0.1


@pytest.mark.parametrize("epsilon", [0.1, 0.4])
@pytest.mark.parametrize("noise", [stats.laplace(0, 0.3), stats.cauchy(0, 0.2)])
def test_a_tube_finds_the_median_under_symmetric_noise(noise, epsilon):
    model = QuantileSVR(epsilon=epsilon, lam=2e-5, width=1.0).fit(*draw(noise, ROWS))
    error = asymptotic_error(2 * noise.sf(epsilon), 2 * noise.pdf(epsilon))
    assert np.abs(model.predict(GRID) - centre(GRID)).mean() < 1.5 * error


def test_a_tube_misses_the_median_under_skewed_noise():
    noise, epsilon = stats.expon(0, 0.3), 0.6
    model = QuantileSVR(epsilon=epsilon, lam=2e-5, width=1.0).fit(*draw(noise, ROWS))
    offset = np.mean(model.predict(GRID) - centre(GRID))
    assert offset > noise.median() + 0.2
    # It settles where as many rows lie above the tube as below it.
    balanced = brentq(lambda at: noise.sf(at + epsilon) - noise.cdf(at - epsilon), 0, 2)
    assert offset == pytest.approx(balanced, abs=0.03)

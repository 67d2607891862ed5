"""The papers' calibration inequalities and their theorem on the median, on known distributions."""

import numpy as np
import pytest
from scipy import stats

from kertile import ExpectileSVR, QuantileSVR
from kertile.metrics import expectile_loss, quantile_loss

GRID = np.linspace(0, 1, 101)[:, None]
RANKS = (np.arange(2000) + 0.5) / 2000


def centre(X):
    return np.sin(6 * X[:, 0])


def draw(noise, rows):
    r = np.random.default_rng(0)
    X = r.uniform(0, 1, (rows, 1))
    return X, centre(X) + noise.rvs(rows, random_state=r)


def excess_risk(loss, level, noise, fitted, best):
    """Integrate over the grid and the noise."""
    y = (centre(GRID)[:, None] + noise.ppf(RANKS)).ravel()
    risks = [loss(y, curve.repeat(len(RANKS)), levels=level) for curve in (fitted, best)]
    return risks[0] - risks[1]


@pytest.mark.parametrize("lam", [1e-1, 1e-4])
@pytest.mark.parametrize("level", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("noise", [stats.norm(0, 0.3), stats.expon(0, 0.3)])
def test_excess_risk_brackets_the_distance_to_the_expectile(noise, level, lam):
    fitted = ExpectileSVR(level, lam=lam, width=0.8).fit(*draw(noise, 300)).predict(GRID)
    best = centre(GRID) + stats.expectile(noise.ppf(RANKS), level)
    excess = excess_risk(expectile_loss, level, noise, fitted, best)
    squared_distance = np.mean((fitted - best) ** 2)
    assert excess / max(level, 1 - level) <= squared_distance * (1 + 1e-6)
    assert squared_distance <= excess / min(level, 1 - level) * (1 + 1e-6)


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
    model = QuantileSVR(epsilon=epsilon, lam=2e-5, width=1.0).fit(*draw(noise, 3000))
    # The asymptotic error of this M-estimator, with about eight effective parameters.
    error = np.sqrt(2 * noise.sf(epsilon) * 8 / 3000) / (2 * noise.pdf(epsilon))
    assert np.abs(model.predict(GRID) - centre(GRID)).mean() < 1.5 * error


def test_a_tube_misses_the_median_under_skewed_noise():
    noise, epsilon = stats.expon(0, 0.3), 0.6
    model = QuantileSVR(epsilon=epsilon, lam=2e-5, width=1.0).fit(*draw(noise, 3000))
    assert np.mean(model.predict(GRID) - centre(GRID)) > noise.median() + 0.2

"""What the tests of the 5% to 95% band share. A figure is always a mean over seeds."""

import numpy as np
from scipy import stats

from kertile import ExpectileRegressor, QuantileRegressor

BAND = np.array([0.05, 0.5, 0.95])
NORMAL_QUANTILES = stats.norm.ppf(BAND)
NORMAL_EXPECTILES = np.array([-1.1402, 0, 1.1402])
FRESH = 2000  # Rows to test on.
CELLS = {"cache_size": 2}  # Cells of about 500 rows.


def generators(count):
    return map(np.random.default_rng, range(count))


def signal(X):
    return np.sin(4 * X[:, 0]) + X[:, 1]


def plain(random, rows=400, columns=3, noise=0.3):
    """Return uniform inputs, and `signal` with normal noise."""
    X = random.random((rows, columns))
    return X, signal(X) + noise * random.normal(size=rows)


def fit(X, y, kind=QuantileRegressor, groups=None, **settings):
    return kind(BAND, n_jobs=1, **settings).fit(X, y, groups=groups)


def fit_expectiles(X, y):
    return fit(X, y, ExpectileRegressor)


def coverage(band, y):
    return np.mean((band[:, 0] <= y) & (y <= band[:, -1]))


def width(band):
    return np.mean(band[:, -1] - band[:, 0])


def pinball(band, y):
    residuals = y[:, None] - band
    return np.mean(residuals * (BAND - (residuals < 0)))


def expectile_error(band, mean, deviation):
    """Return the worst level's mean distance from a normal law's expectile, in deviations."""
    standardised = (band - np.reshape(mean, (-1, 1))) / np.reshape(deviation, (-1, 1))
    return np.abs(standardised - NORMAL_EXPECTILES).mean(axis=0).max()


def assert_mean(name, figures, low=-np.inf, high=np.inf):
    """Check the mean of figures that have a row for each seed, column by column."""
    mean = np.mean(figures, axis=0)
    assert np.all((low <= mean) & (mean <= high)), (
        f"{name}: {np.round(mean, 4)} over {len(figures)} seeds, outside [{low:g}, {high:g}]"
    )


def assert_right(coverages, of="coverage"):
    assert_mean(of, coverages, 0.87, 0.93)

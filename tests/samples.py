"""Data and estimators that many tests share."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from kertile import ExpectileRegressor, ExpectileSVR, QuantileRegressor, QuantileSVR

SVRS = [QuantileSVR, ExpectileSVR]
ESTIMATORS = [*SVRS, QuantileRegressor, ExpectileRegressor]
LEVELS = [0.1, 0.5, 0.9]
GRID = np.linspace(0.02, 0.98, 49)[:, None]

each_svr = pytest.mark.parametrize("kind", SVRS)
each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def loss_of(kind):
    return "quantile" if kind.__name__.startswith("Quantile") else "expectile"


def wave(rows=500, seed=0):
    """Return one feature, and a sine wave with noise that grows along it."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 1, rows)
    return x[:, None], np.sin(6 * x) + (0.1 + 0.5 * x) * random.normal(size=rows)


def hills(rows, features=3, seed=0, noise=0.3):
    """Return normal features, a smooth target with noise, and uneven weights."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    y = np.sin(2 * X[:, 0]) + 0.5 * X[:, -1] + noise * random.normal(size=rows)
    return X, y, random.uniform(0.2, 3, rows)


def assert_same(actual, expected, y, share=0.02):
    """Compare predictions to a share of the targets' spread."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.std(y))


def run_python(script, *arguments):
    """Run a script in a new process that can import this module, and return what it prints."""
    header = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    command = [sys.executable, "-c", header + textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout

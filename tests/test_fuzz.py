"""Whatever it is given, `fit` gives finite, ordered predictions or an error that names the cause.

KERTILE_FUZZ sets the number of examples.
"""

import os
import re
import warnings

import numpy as np
from hypothesis import event, given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from kertile import QuantileSVR
from reference import KERNELS
from samples import ESTIMATORS, SVRS

SHAPES = {
    "normal": lambda random, rows: random.normal(size=rows),
    "ties": lambda random, rows: random.integers(0, 3, rows),
    "wild": lambda random, rows: random.standard_cauchy(rows) ** 3,
    "skewed": lambda random, rows: np.exp(5 * random.normal(size=rows)),
    "mostly zero": lambda random, rows: random.normal(size=rows) * (random.random(rows) < 0.15),
    "near copies": lambda random, rows: np.arange(rows) // 2 + 1e-14 * random.random(rows),
    "one far": lambda random, rows: np.r_[1e40, random.random(rows - 1)],
    "constant": lambda random, rows: np.ones(rows),
}
DTYPES = ["float64"] * 4 + ["float32", "float16", "int64", "uint8", "bool"]
CAUSES = r"\b(X|y|sample_weight|groups|cv|rows|quantile|expectile|n_samples)\b"


def mostly(usual, unusual):
    return st.one_of(st.just(usual), unusual)


def powers_of_ten(low, high):
    return st.integers(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def columns(draw, rows):
    random = np.random.default_rng(draw(st.integers(0, 255)))
    values = SHAPES[draw(st.sampled_from(list(SHAPES)))](random, rows)
    scale = draw(mostly(1.0, powers_of_ten(-12, 12) | powers_of_ten(-320, 308)))
    with np.errstate(all="ignore"):
        return np.nan_to_num((values + draw(st.sampled_from([0, 0, 1e9, -1e15]))) * scale)


@st.composite
def stored(draw, values):
    """Draw the same values, as far as they fit, in some dtype and layout."""
    with np.errstate(all="ignore"):
        values = np.nan_to_num(values.astype(draw(st.sampled_from(DTYPES))))
    values = np.array(values, order=draw(st.sampled_from("CF")))
    values.flags.writeable = draw(st.booleans())
    return values


@st.composite
def tables(draw):
    rows = draw(st.integers(5, 36) | st.integers(1, 12))
    X = np.column_stack(draw(st.lists(columns(rows), min_size=1, max_size=4)))
    if draw(st.integers(0, 15)) == 15:
        X[:: draw(st.integers(1, 3)), 0] = np.nan
    weights = draw(mostly(None, columns(rows).map(np.abs)))
    groups = draw(mostly(None, st.integers(1, 3).map(lambda size: np.arange(rows) // size)))
    X = X if np.isnan(X).any() else draw(stored(X))
    return X, draw(stored(draw(columns(rows)))), weights, groups


def axis(low, high):
    value = powers_of_ten(low, high) | powers_of_ten(-100, 100)
    return mostly("auto", value | st.lists(value, min_size=1, max_size=2))


LEVEL = st.integers(1, 99).map(lambda percent: percent / 100) | st.sampled_from(
    [0.5, 0.05, 0.95, 1e-3, 1 - 1e-3, 1e-6, 1 - 1e-6, 1e-12, 1 - 1e-12, 1e-300]
)
SHARED = {
    "cv": st.sampled_from([2, 3, "holdout"]),
    "clip": st.none() | powers_of_ten(-3, 3) | st.just((0, None)),
    "cache_size": powers_of_ten(-6, 30),
    "n_jobs": st.sampled_from([1, 3]),
}
FOR_SVRS = {
    "kernel": st.sampled_from(list(KERNELS)),
    "lam": axis(-12, 3),
    "width": axis(-3, 3),
    "standardize": st.booleans(),
    "fit_intercept": st.booleans(),
    "tol": powers_of_ten(-16, 2),
    "atol": powers_of_ten(-9, 2),
    "solver": st.just("smo"),
}


@st.composite
def models(draw):
    kind = draw(st.sampled_from(ESTIMATORS))
    levels = draw(LEVEL | st.lists(LEVEL, min_size=1, max_size=4))
    parameters = draw(st.fixed_dictionaries({}, optional=SHARED))
    if kind in SVRS:
        # Hopeless problems would otherwise take seconds each to give up.
        limit = {"max_iter": st.sampled_from([2000, 1])}
        parameters |= draw(st.fixed_dictionaries(limit, optional=FOR_SVRS))
    if kind is QuantileSVR and draw(st.integers(0, 4)) == 4:
        levels, parameters["epsilon"] = 0.5, draw(powers_of_ten(-3, 1) | powers_of_ten(-300, 300))
    return kind(levels, **parameters)


@settings(max_examples=int(os.environ.get("KERTILE_FUZZ", "200")))
@given(models(), tables())
def test_fit_gives_finite_ordered_predictions_or_a_clear_error(model, table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "At level")
        try:
            model.fit(*table)
        except ValueError as error:
            assert re.search(CAUSES, str(error))
            event("refused: " + re.sub(r"\d+", "#", str(error))[:50])
            return
    X = table[0]
    predicted = model.predict(np.vstack([X, X[::-1] / -2, np.zeros(X.shape[1])]))
    assert predicted.shape == (2 * len(X) + 1, *np.shape(model.levels_))
    assert np.isfinite(predicted).all()
    ascending = predicted.reshape(len(predicted), -1)[:, np.argsort(np.ravel(model.levels_))]
    assert np.all(ascending[:, 1:] >= ascending[:, :-1])

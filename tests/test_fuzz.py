"""`fit` gives finite, ordered predictions for valid input, and otherwise names a true cause.

KERTILE_FUZZ sets the number of examples.
"""

import os
import warnings

import numpy as np
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from kertile import QuantileSVR
from reference import KERNELS
from samples import ESTIMATORS, SVRS, each_estimator, hills, loss_of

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
SPOILERS = [np.nan, np.inf, -np.inf]

rarely = st.integers(0, 15).map(lambda number: number == 15)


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
    if draw(rarely):
        X[:: draw(st.integers(1, 3)), 0] = np.nan
    weights = draw(mostly(None, columns(rows).map(np.abs)))
    groups = draw(mostly(None, st.integers(1, 3).map(lambda size: np.arange(rows) // size)))
    X = X if np.isnan(X).any() else draw(stored(X))
    table = [X, draw(stored(draw(columns(rows)))), weights, groups]
    if draw(rarely):
        part = draw(st.integers(0, 2))
        table[part] = np.ones(rows) if table[part] is None else table[part].astype(float)
        table[part].flat[draw(st.integers(0, rows - 1))] = draw(st.sampled_from(SPOILERS))
    if weights is not None and draw(rarely):
        table[2] = -table[2]
    return table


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


def split_faults(model, rows, groups):
    """Every fold needs a row, or a group, and an SVR with nothing to choose makes no folds."""
    is_svr = type(model) in SVRS
    if is_svr and isinstance(model.lam, float) and isinstance(model.width, float):
        return {}
    units = rows if groups is None else len(set(groups))
    if model.cv is None and not is_svr:
        return {"groups.*at least 2": groups is not None and units < 2}
    if model.cv == "holdout":  # More than half of the rows train, which leaves none of two.
        return {"cv.*at least 3 rows": rows < 3} if groups is None else {"cv.*2 groups": units < 2}
    folds = model.cv or 5
    return {f"cv.*at least {folds} {'rows' if groups is None else 'groups'}": units < folds}


def has_too_few_carriers(model, weights):
    """An SVR with something to choose needs five effective rows, or a quarter of the rows."""
    if type(model) not in SVRS or (isinstance(model.lam, float) and isinstance(model.width, float)):
        return False
    if not (weights.any() and np.isfinite(weights).all() and weights.min() >= 0):
        return False
    shares = weights / weights.max()
    return shares.sum() ** 2 / np.sum(shares**2) < min(5, np.sum(shares >= 1e-100) / 4)


def faults(model, X, y, weights, groups):
    """Return a pattern for the error of each rule that the input breaks."""
    X, y = X.astype(float), y.astype(float)
    weights = np.ones(len(y)) if weights is None else weights
    kept = weights > 0
    name = loss_of(type(model))
    levels = np.array(getattr(model, name))
    is_svr = type(model) in SVRS
    unscaled = is_svr and not model.standardize
    rules = {
        f"{name} must.*1e-12": np.any((levels < 1e-12) | (levels > 1 - 1e-12)),
        "X contains NaN": is_svr and np.isnan(X).any(),
        "X contains infinity": np.isinf(X).any(),
        "y contains NaN": np.isnan(y).any(),
        "y contains infinity": np.isinf(y).any(),
        r"^y .*limit is 1e\+250": np.any(np.abs(y) > 1e250),
        "^X .*too large.*standardize": unscaled and np.any(np.abs(X[kept]) > 1e100),
        "^y .*too large.*standardize": unscaled and np.any(np.abs(y[kept]) > 1e100),
        "sample_weight contains NaN": np.isnan(weights).any(),
        "sample_weight contains infinity": np.isinf(weights).any(),
        "sample_weight.*negative": np.any(weights < 0),
        "sample_weight.*zero": not weights.any(),
        "Too few rows carry": has_too_few_carriers(model, weights),
        **split_faults(model, kept.sum(), None if groups is None else groups[kept]),
    }
    return [pattern for pattern, broken in rules.items() if broken]


def check_fit(model, table):
    patterns = faults(model, *table)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "At level")
        if patterns:
            with pytest.raises(ValueError, match="|".join(patterns)):
                model.fit(*table)
            return
        model.fit(*table)
    X = table[0]
    predicted = model.predict(np.vstack([X, X[::-1] / -2, np.zeros(X.shape[1])]))
    assert predicted.shape == (2 * len(X) + 1, *np.shape(model.levels_))
    assert np.isfinite(predicted).all()
    ascending = predicted.reshape(len(predicted), -1)[:, np.argsort(np.ravel(model.levels_))]
    assert np.all(ascending[:, 1:] >= ascending[:, :-1])


@settings(max_examples=int(os.environ.get("KERTILE_FUZZ", "500")))
@given(models(), tables())
def test_valid_input_is_fitted_and_the_rest_gets_the_error_for_its_fault(model, table):
    event(next(iter(faults(model, *table)), "valid"))
    check_fit(model, table)


@each_estimator
@pytest.mark.parametrize("part", range(3), ids=["X", "y", "sample_weight"])
@pytest.mark.parametrize("value", [*SPOILERS, -1.0, 0.0])
def test_one_odd_value_in_a_sound_table(kind, part, value):
    """Chance seldom draws such a fault without another one, which could answer for it."""
    table = [*hills(30), None]
    table[part].flat[7] = value
    check_fit(kind(), table)

"""`fit` gives finite, ordered predictions for valid input, and otherwise names a true cause.

Frames mean the same in every holder, and a damaged file is refused or harmless. KERTILE_FUZZ sets
the number of examples of each of the three.
"""

import datetime as dt
import io
import json
import os
import warnings
from contextlib import suppress
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, QuantileSVR
from kertile._inputs.columns import MISSING
from kertile.risk import TailRisk
from reference import KERNELS
from samples import ESTIMATORS, SVRS, each_estimator, hills, loss_of
from test_archive import members, npy, rewrite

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


def examples(default):
    return settings(max_examples=int(os.environ.get("KERTILE_FUZZ", default)))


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


@examples(500)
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


EPOCH = dt.datetime(1970, 1, 1)
ZONES = [ZoneInfo(name) for name in ("UTC", "Europe/Madrid", "Australia/Lord_Howe")]
WORDS = ["North", "south ", "$5 café", "a,b", "1st", "<18", "日本", "?", "x" * 300]


def wall_seconds(moment):
    return (moment.replace(tzinfo=None) - EPOCH).total_seconds()


# How a whole number makes a cell, and the number that the cell stands for, or None for a category.
CELLS = {
    "integer": (int, float),
    "float": (lambda n: n / 7, float),
    "flag": (lambda n: n % 2 == 0, float),
    "date": (
        lambda n: dt.date(2020, 1, 1) + dt.timedelta(n % 40_000),
        lambda day: 86_400.0 * (day - EPOCH.date()).days,
    ),
    "moment": (lambda n: EPOCH + dt.timedelta(seconds=n % 2**32 - 2**30), wall_seconds),
    **{
        zone.key: (lambda n, z=zone: dt.datetime.fromtimestamp(1.6e9 + n % 2**28, z), wall_seconds)
        for zone in ZONES
    },
    "duration": (lambda n: dt.timedelta(seconds=n % 10**8), dt.timedelta.total_seconds),
    "time of day": (lambda n: dt.time(n % 24, n % 60), lambda at: 60 * (60 * at.hour + at.minute)),
    "word": (lambda n: f"{WORDS[n % len(WORDS)]} {'abcdefg'[n % 7]}", None),
    "zip": (lambda n: f"0{n % 9999:04}", None),
    "long id": (lambda n: str(10**17 + n), None),
}
HOLDERS = [
    pd.DataFrame,
    lambda table: pl.from_arrow(pa.table(table)),
    pa.table,
    dict,
    lambda table: pd.DataFrame(table, dtype=object),
    lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    lambda table: [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
]


def random_column(random, rows, name):
    """Return cells of this kind, in order or not, with ties and gaps, and what they stand for."""
    make, meaning = CELLS[name]
    steps = random.integers(0, random.choice([1, 3, 50, 10**6]), rows)
    steps = steps.cumsum() if random.random() < 0.3 else steps
    gaps = random.random(rows) < random.choice([0, 0, 0.1, 0.8])
    gaps[0] = False
    numbers = (steps * random.choice([1, 3600, 86_400])).tolist()
    cells = [None if gap else make(number) for number, gap in zip(numbers, gaps, strict=True)]
    if meaning:
        return cells, [np.nan if cell is None else meaning(cell) for cell in cells]
    names = [None, *sorted(set(cells) - {None})]
    return cells, [MISSING + names.index(cell) for cell in cells]


def hold(random, table, kinds):
    """Put the table in some holder, with some columns as text and some as categoricals."""
    table = dict(table)
    for name, kind in zip(table, kinds, strict=True):
        if random.random() < 0.4:  # Signed, since digits alone may be taken for ids.
            gap, sign = random.choice([None, "", " "]), "+" * (kind == "integer")
            table[name] = [gap if cell is None else f"{sign}{cell}" for cell in table[name]]
    held = HOLDERS[random.integers(len(HOLDERS))](table)
    labels = [n for n, kind in zip(table, kinds, strict=True) if CELLS[kind][1] is None]
    if labels and random.random() < 0.5:
        if isinstance(held, pd.DataFrame):
            return held.astype(dict.fromkeys(labels, "category"))
        if isinstance(held, pl.DataFrame):
            return held.cast(dict.fromkeys(labels, pl.Categorical))
    return held


@examples(60)
@given(
    st.sampled_from([QuantileRegressor, ExpectileRegressor]),
    st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4),
    st.integers(1, 30),
    st.sampled_from(list(SHAPES)),
    st.integers(0, 2**32),
)
@pytest.mark.filterwarnings("ignore:At level", "ignore:.*another offset from UTC")
def test_a_frame_is_fitted_and_means_the_same_in_every_holder(kind, kinds, rows, shape, seed):
    random = np.random.default_rng(seed)
    cells, meanings = zip(*(random_column(random, rows, name) for name in kinds), strict=True)
    table = {f"column {index}": column for index, column in enumerate(cells)}
    y = SHAPES[shape](random, rows)
    model = kind([0.2, 0.8], n_jobs=1).fit(hold(random, table, kinds), y)
    read = model._read_features(hold(random, table, kinds), reset=False)
    assert_array_equal(read, np.transpose(meanings))
    fresh = {name: random_column(random, 4, k)[0] for name, k in zip(table, kinds, strict=True)}
    predicted = model.predict(hold(random, {n: table[n] + fresh[n] for n in table}, kinds))
    assert predicted.shape == (rows + 4, 2)
    assert np.isfinite(predicted).all() and np.all(predicted[:, 0] <= predicted[:, 1])


@cache
def saved_model(number):
    """Return a fitted model, some rows, and its predictions for them."""
    X, y, _ = hills(60)
    frame = pd.DataFrame(
        {
            "x": X[:, 0],
            "site": list("abcdefghijklmno") * 4,
            "day": pd.date_range("2020", periods=60),
        }
    )
    model, X, y = [
        (QuantileRegressor([0.1, 0.9]), frame, y + np.arange(60) / 9),
        (ExpectileRegressor(), X, y),
        (QuantileSVR(lam=0.01, width=1.0), X, np.column_stack([y, -y])),
        (TailRisk(0.1), X, y),
    ][number]
    return model.set_params(n_jobs=1).fit(X, y), X[:5], model.predict(X[:5])


def damage_bytes(random, whole):
    """Flip a bit, or zero, scramble, drop or repeat a stretch. A zip's directory is at its end."""
    start = random.integers(random.choice([0, len(whole) * 0.9]), len(whole))
    size = random.choice([1, 4, 64, 4096, len(whole)])
    part = whole[start : start + size]
    flipped = bytes([part[0] ^ 1 << random.integers(8)]) + part[1:]
    stretches = flipped, bytes(len(part)), random.bytes(len(part)), b"", part + part
    return whole[:start] + stretches[random.integers(5)] + whole[start + size :]


def edit_member(random, contents):
    """Return one member, with a value of the record or the contents of an array changed."""
    if random.random() < 0.5:
        name = random.choice([name for name in contents if name.endswith(".npy")])
        array = np.load(io.BytesIO(contents[name]))
        edits = array[..., :-1], array.T[None], array[::-1], np.full_like(array, 10_000)
        return {name: npy(edits[random.integers(4)])}
    part = record = json.loads(contents["model.json"])
    key = "fitted"
    while isinstance(part[key], dict | list) and part[key] and random.random() < 0.9:
        part = part[key]
        key = random.choice(list(part)) if isinstance(part, dict) else random.integers(len(part))
    part[key] = [None, -1, 10_000, 0.5, "x", [], {}][random.integers(7)]
    return {"model.json": json.dumps(record).encode()}


@pytest.fixture(scope="module")
def saved_files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("saved") / "model.zip" for _ in range(4)]
    for number, path in enumerate(paths):
        saved_model(number)[0].save(path)
    return [(path, path.read_bytes()) for path in paths]


@examples(200)
@given(number=st.integers(0, 3), is_signed=st.booleans(), seed=st.integers(0, 2**32))
def test_a_damaged_file_is_refused_or_harmless(saved_files, number, is_signed, seed):
    """An edit with checksums to match may be another model, but must not crash the process."""
    random, (path, whole) = np.random.default_rng(seed), saved_files[number]
    path.write_bytes(whole if is_signed else damage_bytes(random, whole))
    if is_signed:
        rewrite(path, edit_member(random, members(path)), sign=True)
    _, X, expected = saved_model(number)
    try:
        loaded = kertile.load(path)
    except ValueError as error:
        assert "model.zip is not a model" in str(error)
        return
    if is_signed:
        with suppress(Exception):
            loaded.predict(X)
    else:
        assert_array_equal(loaded.predict(X), expected)

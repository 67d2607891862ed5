"""Arrays in any form give the same model, and bad input an error that names its cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from kertile import QuantileSVR
from samples import GRID, each_estimator, each_svr, loss_of, wave


def read_only(values):
    values = values.astype(float)
    values.flags.writeable = False
    return values


def unaligned(values):
    memory = b"\0" + values.astype(float).tobytes()
    return np.frombuffer(memory, float, offset=1).reshape(values.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "column-major": lambda values: np.asfortranarray(values, dtype=float),
    "strided": lambda values: np.repeat(values[::-1].astype(float), 2, axis=0)[::-2],
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": np.ma.array,
    **{
        name: lambda values, name=name: values.astype(name)
        for name in ("float16", "float32", "longdouble", ">f8", "uint8", "int64", "object")
    },
}


def small_integers():
    random = np.random.default_rng(0)
    X = random.integers(0, 200, (40, 2))
    return X, X[:, 0] // 2 + random.integers(0, 50, 40), random.integers(1, 4, 40)


def with_entry(values, entry):
    values = np.array(values, dtype=type(entry) if isinstance(entry, float) else object)
    values.flat[7] = entry
    return values


@each_estimator
def test_any_dtype_and_layout_gives_the_same_model(kind):
    data = small_integers()
    expected = kind(0.7).fit(*(part.astype(float) for part in data)).predict(data[0].astype(float))
    for name, convert in FORMS.items():
        model = kind(0.7).fit(*map(convert, data))
        assert_array_equal(model.predict(convert(data[0])), expected, err_msg=name)


@each_estimator
def test_the_model_neither_changes_nor_keeps_the_callers_arrays(kind):
    data = [part.astype(float) for part in small_integers()]
    levels = np.array([0.7, 0.2])
    model = kind(levels).fit(*data)
    expected = model.predict(data[0])
    for part, original in zip(data, small_integers(), strict=True):
        assert_array_equal(part, original)
    for part in *data, levels:
        part[:] = 0.5
    assert_array_equal(model.predict(small_integers()[0]), expected)
    assert_array_equal(model.levels_, [0.7, 0.2])


@each_estimator
@pytest.mark.parametrize("level", [0, 1, 95, -0.1, np.nan, [], [0.5, 1.5], "0.5", None, 1e-300])
def test_a_bad_level_shows_the_value_and_the_range(kind, level):
    with pytest.raises(ValueError, match=rf"{loss_of(kind)} .*\(0, 1\)") as caught:
        kind(level).fit(*wave(20))
    assert f"got {level!r}" in str(caught.value)


@each_estimator
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("y", with_entry(np.arange(20), entry))
            for entry in (np.nan, np.inf, 1e308, None, "a", 1j)
        ],
        ("y", np.ma.masked_equal(np.arange(20), 3)),
        ("y", pd.array([None, *range(19)], dtype="Int64")),
        ("y", np.arange(20) * 1j),
        ("y", np.arange(20).astype("datetime64[D]")),
        ("y", np.ones((20, 2, 2))),
        ("y", np.ones(19)),
        ("y", None),
        *[("sample_weight", with_entry(np.ones(20), w)) for w in (np.nan, np.inf, -1.0)],
        ("sample_weight", np.zeros(20)),
        ("sample_weight", np.ones(21)),
        *[("X", with_entry(np.ones((20, 1)), entry)) for entry in (np.inf, -np.inf)],
        ("X", np.ma.masked_equal(np.arange(20)[:, None], 3)),
        ("groups", np.arange(19)),
        ("groups", with_entry(np.arange(20), np.nan)),
        ("groups", with_entry(np.arange(20), None)),
        ("groups", np.zeros(20)),
    ],
)
def test_bad_data_is_named(kind, name, value):
    X, y = wave(20)
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        kind().fit(**{"X": X, "y": y, name: value})


@each_estimator
def test_bad_queries_are_refused(kind):
    with pytest.raises(NotFittedError):
        kind().predict(GRID)
    model = kind().fit(*wave(20))
    for X, message in ([[np.inf]], "infinity"), ([[1, 2]], "2 features"), ([1, 2], "2D"):
        with pytest.raises(ValueError, match=message):
            model.predict(X)


@each_svr
@pytest.mark.parametrize(
    "X",
    [
        with_entry(np.ones((20, 1)), np.nan),
        pd.DataFrame({"count": pd.array([None, *range(19)], dtype="Int64"), "x": 1.0}),
        pd.DataFrame({"day": pd.date_range("2020", periods=20)}),
        pd.DataFrame({"city": ["Oslo", "Lima"] * 10}),
        pd.DataFrame({"day": pd.date_range("2020", periods=20), "x": 1.0}),
    ],
    ids=["NaN", "NA", "dates", "text", "dates and numbers"],
)
def test_the_svrs_leave_messy_tables_to_the_regressors(kind, X):
    with pytest.raises(ValueError, match=r"(?s)\bX\b.*QuantileRegressor"):
        kind().fit(X, np.arange(20))


SHARED_PARAMETERS = {
    "cv": [1, 2.5, "loo", True, [], [([0, 1], [99])], [(0, 1)]],
    "clip": [0, -1, np.nan, (2, 1), (1, 2, 3), "none", ("a", None)],
    "cache_size": [0, np.inf, "1GB"],
    "n_jobs": [0, 1.5],
    "random_state": [-1, 2**32, "seed"],
    "verbose": ["yes"],
}
SVR_PARAMETERS = {
    "kernel": ["rbf", None],
    "lam": [0, -1, [], [1, np.nan], "scale", None],
    "width": [0, np.inf, [[1]]],
    "tol": [-1, np.nan, 0],
    "atol": [-1, None],
    "solver": ["sweep"],
    "max_iter": [0, -1, 10.5],
    "standardize": ["no"],
    "fit_intercept": [None],
}


def assert_each_is_refused(kind, parameters):
    for name, values in parameters.items():
        for value in values:
            with pytest.raises(ValueError, match=rf"\b{name}\b"):
                kind(**{name: value}).fit(*wave(20))


@each_estimator
def test_bad_shared_parameters_are_named(kind):
    assert_each_is_refused(kind, SHARED_PARAMETERS)


@each_svr
def test_bad_svr_parameters_are_named(kind):
    assert_each_is_refused(kind, SVR_PARAMETERS)


def test_a_tube_is_only_for_the_median():
    assert_each_is_refused(QuantileSVR, {"epsilon": [-0.1, np.inf]})
    with pytest.raises(ValueError, match=r"needs quantile=0\.5"):
        QuantileSVR(0.9, epsilon=0.1).fit(*wave(20))


@each_estimator
@pytest.mark.parametrize("shape", [(10**9, 1), (10, 10**9)])
def test_a_table_past_the_limits_is_refused_before_it_is_copied(kind, shape):
    with pytest.raises(ValueError, match="the limit is"):
        kind().fit(np.broadcast_to(0.0, shape), np.broadcast_to(0.0, shape[0]))


@each_estimator
def test_a_failed_fit_leaves_the_model_as_it_was(kind):
    model = kind().fit(*wave(30))
    before = pickle.dumps(model)
    for change in {"y": np.ones(29)}, {"groups": np.zeros(30)}:
        with pytest.raises(ValueError):
            model.fit(**{"X": pd.DataFrame(np.eye(30)), "y": np.arange(30), **change})
        assert pickle.dumps(model) == before

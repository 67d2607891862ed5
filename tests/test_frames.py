"""Tables as users hold them."""

import copy
import csv
import datetime as dt
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kertile import ExpectileRegressor, QuantileRegressor

START = pd.Timestamp("2024-01-01")
EFFECTS = {"<1H OCEAN": 0.0, "$5 café": 2.0, "INLAND": -2.0}


def houses(rows=300, seed=0):
    """Return a frame with text, gaps, booleans and dates, and its target without noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "floor area": random.uniform(0, 2, rows).round(3),
            "place": random.choice(list(EFFECTS), rows),
            "y": random.random(rows) < 0.5,
            "sold": START + pd.to_timedelta(random.integers(0, 300, rows), "D"),
            "rooms": np.where(random.random(rows) < 0.2, np.nan, random.integers(1, 6, rows)),
        }
    )
    truth = frame["floor area"] + frame["place"].map(EFFECTS) + frame["y"] + frame["rooms"].isna()
    return frame, truth.to_numpy(float)


def noisy(truth):
    return truth + 0.2 * np.random.default_rng(9).normal(size=len(truth))


@pytest.fixture(scope="module")
def model():
    frame, truth = houses()
    return QuantileRegressor().fit(frame, noisy(truth))


def test_every_kind_of_column_is_used(model):
    frame, truth = houses(seed=1)
    assert np.abs(model.predict(frame) - truth).mean() < 0.1
    importances = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    assert max(importances, key=importances.get) == "place"
    assert min(importances, key=importances.get) == "sold"


@pytest.mark.parametrize(("kind", "gap"), [(QuantileRegressor, ""), (ExpectileRegressor, "NA")])
def test_a_plain_read_csv_predicts_as_the_typed_frame(kind, gap):
    frame, truth = houses(120)
    frame["seen"] = (frame.sold + pd.Timedelta("-30h")).dt.tz_localize("UTC").dt.tz_convert("CET")
    frame["month"], frame["wait"] = frame.sold.dt.to_period("M"), frame.sold - START
    frame.loc[::9, "sold"] = pd.NaT
    expected = kind().fit(frame, noisy(truth)).predict(frame)
    text = frame.to_csv(index=False, na_rep=gap)
    tables = [
        pd.read_csv(io.StringIO(text)),
        pl.read_csv(io.StringIO(text)),
        list(csv.DictReader(io.StringIO(text))),
    ]
    for index, table in enumerate(tables):
        assert_array_equal(kind().fit(table, noisy(truth)).predict(tables[index - 1]), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.astype({"place": "category", "rooms": "Int64", "y": "boolean"}),
        lambda f: f.astype({"place": pd.CategoricalDtype([*reversed(EFFECTS), "unused"])}),
        lambda f: f.astype(object),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.assign(sold=f.sold.dt.date),
        lambda f: f.assign(sold=f.sold.astype("datetime64[s]")),
        lambda f: f.assign(sold=f.sold.dt.tz_localize("UTC")),
        lambda f: f.astype(str),
        lambda f: f.set_axis(np.zeros(len(f))),
        lambda f: pl.from_pandas(f).with_columns(pl.col("place").cast(pl.Categorical)),
    ],
)
def test_the_storage_type_does_not_matter(model, change):
    frame, _ = houses(20, seed=1)
    assert_array_equal(model.predict(change(frame)), model.predict(frame))


def test_lists_and_object_arrays_with_text_are_tables_too(model):
    frame, truth = houses()
    expected = model.predict(frame)
    for table in frame.to_numpy(), frame.to_numpy().tolist():
        assert_array_equal(QuantileRegressor().fit(table, noisy(truth)).predict(table), expected)


def test_unseen_and_missing_values_predict_something_ordinary(model):
    frame = houses(1)[0]
    known = [model.predict(frame.assign(place=place))[0] for place in EFFECTS]
    for place in "ISLAND", None:
        assert min(known) < model.predict(frame.assign(place=place))[0] < max(known)
    empty = pd.DataFrame({name: [None] for name in frame})
    assert -2 < model.predict(empty)[0] < 6


def test_wrong_columns_are_named(model):
    frame, _ = houses(5)
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(frame[frame.columns[::-1]])
    with pytest.raises(ValueError, match="now missing:\n- place"):
        model.predict(frame.drop(columns="place"))
    with pytest.raises(ValueError, match="'rooms' of X holds text or categories, but held numbers"):
        model.predict(frame.assign(rooms="three"))
    with pytest.raises(ValueError, match="infinity, in column 'rooms'"):
        model.predict(frame.assign(rooms=np.inf))


def test_thousands_of_categories_help_and_do_not_leak():
    random = np.random.default_rng(0)
    shop = random.integers(0, 300, 3000)
    y = random.normal(size=300)[shop] + 0.5 * random.normal(size=3000)
    frame = pd.DataFrame({"shop": shop.astype(str), "receipt": [f"r{n}" for n in range(3000)]})
    model = QuantileRegressor([0.05, 0.95]).fit(frame[:2000], y[:2000])
    low, high = model.predict(frame[2000:]).T
    assert np.mean((low < y[2000:]) & (y[2000:] < high)) == pytest.approx(0.9, abs=0.03)
    assert np.mean(high - low) < 2.2  # Without the shop it is 3.7, and 1.64 with its true effect.


def test_a_daily_cycle_carries_past_the_last_date():
    hours = np.arange(24 * 22)
    frame = pl.DataFrame(
        {"at": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=int(h)) for h in hours]}
    )
    truth = np.sin(2 * np.pi * hours / 24)
    model = QuantileRegressor().fit(frame[:-24], noisy(truth)[:-24])
    assert_allclose(model.predict(frame[-24:]), truth[-24:], atol=0.2)
    assert model.novelty(frame[-24:]).max() < 0.01
    assert model.novelty(pl.DataFrame({"at": [dt.datetime(2030, 1, 1)]})) == 1


def test_a_pickle_holds_nothing_from_the_frame_libraries(model):
    saved = pickle.dumps(model)
    assert not any(name in saved for name in (b"pandas", b"narwhals", b"sklearn", b"scipy"))
    frame, _ = houses(5)
    assert_array_equal(pickle.loads(saved).predict(frame), model.predict(frame))


def test_a_schema_gains_categories_and_keeps_its_codes(model):
    grown, frame = copy.copy(model), houses(4)[0]
    frame["place"] = ["INLAND", "BAY", None, "$5 café"]
    assert_array_equal(grown._read_features(frame, reset=False, extend=True)[:, 1], [4, 5, 1, 2])
    assert_array_equal(grown._read_features(frame, reset=False)[:, 1], [4, 5, 1, 2])
    assert_array_equal(model._read_features(frame, reset=False)[:, 1], [4, 0, 1, 2])

"""A column's kind is decided at the fit, and its values mean the same in every holder."""

import datetime as dt
import io
import re
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kertile import QuantileRegressor
from kertile._inputs.columns import MISSING, UNSEEN, Column, read_table
from kertile._inputs.holders import unpack
from kertile._inputs.ids import are_ids
from samples import each_estimator, each_svr, hills

NAN, HOUR, DAY = np.nan, 3600, 86_400
MARCH_4 = 18_325 * DAY  # Of 2020.
AMOUNTS = [f"{number / 8}" for number in range(40)]
HOLDERS = {
    "pandas": lambda cells: pd.DataFrame({"a": cells}),
    "pandas objects": lambda cells: pd.DataFrame({"a": cells}, dtype=object),
    "polars": lambda cells: pl.from_arrow(pa.table({"a": cells})),
    "pyarrow": lambda cells: pa.table({"a": cells}),
    "array": lambda cells: np.array(cells, object)[:, None],
    "lists": lambda cells: [[cell] for cell in cells],
    "dicts": lambda cells: [{"a": cell} for cell in cells],
    "dict": lambda cells: {"a": cells},
}
each_holder = pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)


def fit(X):
    table, schema = read_table(unpack(X), None)
    return table[:, 0], schema[0]


def read(X, column):
    return read_table(unpack(X), [column])[0][:, 0]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1.5", " -2 ", "1e3", ".5", "+7"], "number", [1.5, -2, 1000, 0.5, 7]),
        (["0", "", " ", "NA", "n/a", "NaN", "null", None], "number", [0, *[NAN] * 7]),
        (["True", "false", None], "number", [1, 0, NAN]),
        ([Decimal("1.25"), None], "number", [1.25, NAN]),
        ([dt.time(6, 30), None], "number", [6.5 * HOUR, NAN]),
        (["6:30", "23:00:01"], "number", [6.5 * HOUR, 23 * HOUR + 1]),
        ([dt.timedelta(1, 2), None], "number", [DAY + 2, NAN]),
        (["1 days 00:00:02", "-1 days +23:00:00", "3 days"], "number", [DAY + 2, -HOUR, 3 * DAY]),
        ([None, None], "number", [NAN, NAN]),
        ([dt.date(2020, 3, 4), None], "time", [MARCH_4, NAN]),
        ([dt.datetime(2020, 3, 4, 1), None], "time", [MARCH_4 + HOUR, NAN]),
        (["2020-03-04", "2020/3/4", "2020.03.04", ""], "time", [*[MARCH_4] * 3, NAN]),
        (["2020-03-04T01:00", "2020-03-04 00:00:00.5"], "time", [MARCH_4 + HOUR, MARCH_4 + 0.5]),
        (["2020-03", "2020Q1", "2020-W10-3"], "time", MARCH_4 - DAY * np.array([3, 63, 0])),
        (["2020-03-04T00:00:00Z", "2020-03-04 00:00:00 UTC"], "time", [MARCH_4] * 2),
        (["2020-03-04 00:00+01:00", "2020-03-04 05:00+02:00"], "time", [MARCH_4, MARCH_4 + 18e3]),
        (["02134", "94110", None], "category", [2, 3, MISSING]),
        (["123456789012345678", "123456789012345679"], "category", [2, 3]),
        (["1", "2", "3+"], "category", [2, 3, 4]),
        (["2011-12", "2012-13", "2013-14"], "category", [2, 3, 4]),
        (["1.2.10", "1.3.0"], "category", [2, 3]),
        (["+", "-", "0"], "category", [2, 3, 4]),
        (["EU", "NA", "None", "", " "], "category", [2, 3, 4, MISSING, MISSING]),
    ],
)
def test_values_mean_the_same_in_every_holder(cells, kind, expected):
    first = fit(HOLDERS["lists"](cells))[1]
    for name, hold in HOLDERS.items():
        numbers, column = fit(hold(cells))
        assert column == first and column.kind == kind, name
        assert_array_equal(numbers, expected, name)
        assert_array_equal(read(hold(cells[:1]), column), expected[:1], name)


@pytest.mark.parametrize(
    ("X", "kind", "expected"),
    [
        (pd.DataFrame([pd.Period("2020-03-04"), pd.NaT]), "time", [MARCH_4, NAN]),
        (pd.DataFrame([pd.Period("2020-03")]), "time", [MARCH_4 - 3 * DAY]),
        (pd.DataFrame({"a": pd.arrays.SparseArray([0, 2.5, NAN])}), "number", [0, 2.5, NAN]),
        (pd.DataFrame({"a": pd.arrays.SparseArray([False, True])}), "number", [0, 1]),
        (np.array([[90], ["NaT"]], "timedelta64[m]"), "number", [5400, NAN]),
        (np.array([[2_000_000_000]], "timedelta64[ns]"), "number", [2]),
        (np.array([["2020-03-04"], ["NaT"]], "datetime64[ns]"), "time", [MARCH_4, NAN]),
        ([[np.datetime64("2020-03-04"), 1.5]], "time", [MARCH_4]),
        (np.array([["2020-03-04"]], "S10"), "time", [MARCH_4]),
        (np.array([(1.5, "x")], [("a", float), ("b", "U1")]), "number", [1.5]),
        (pl.DataFrame({"a": [2**70, None]}, {"a": pl.Int128}), "number", [2.0**70, NAN]),
        (pd.DataFrame({"a": ["1", "2"]}, dtype="category"), "category", [2, 3]),
    ],
)
def test_types_that_only_one_library_has(X, kind, expected):
    numbers, column = fit(X)
    assert column.kind == kind
    assert_array_equal(numbers, expected)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%m-%Y", "%d-%b-%y", "%B %d, %Y"]
)
@pytest.mark.parametrize("days", [2, 90])
def test_dates_in_a_local_spelling_are_refused(spelling, days):
    text = pd.date_range("2020-03-04", periods=days).strftime(spelling)
    with pytest.raises(ValueError, match=f"'sold' of X holds dates such as '{text[0]}'.*ambiguous"):
        fit({"sold": [*text, None, "unknown"]})


@pytest.mark.parametrize(
    "cells",
    [
        [*AMOUNTS, "1,234.5"],
        [*AMOUNTS, "<0.01"],
        [text.replace(".", ",") for text in AMOUNTS],
        [f"${text}" for text in AMOUNTS],
        [f"{text}-" for text in AMOUNTS],
        [f"{text}%" for text in AMOUNTS],
        [*(f"2020-01-{day:02}" for day in range(1, 32)), "2020-02-30"],
    ],
)
def test_numbers_that_cannot_be_read_are_refused(cells):
    with pytest.raises(ValueError, match=r"'price' of X looks like .*cannot be read") as caught:
        fit({"price": cells})
    assert repr(cells[0]) in str(caught.value) or repr(cells[-1]) in str(caught.value)


@pytest.mark.parametrize(("cells", "stray"), [(AMOUNTS, "?"), (AMOUNTS, "unknown"), ("12", "-")])
def test_a_stray_word_among_numbers_is_a_gap_with_a_warning(cells, stray):
    with pytest.warns(
        UserWarning, match=re.escape(f"'a' of X holds numbers, and also {stray!r}")
    ) as caught:
        numbers, column = fit({"a": [stray, *cells]})
        assert_array_equal(read({"a": [stray, "--", "3"]}, column), [NAN, NAN, 3])
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert_array_equal(numbers, [NAN, *map(float, cells)])
    with pytest.raises(ValueError, match=r"'a' of X holds text.*but held numbers.*'three'"):
        read({"a": ["three"]}, column)


def test_labels_of_which_some_look_like_numbers_are_categories():
    tickets = [*map(str, range(100, 160)), *(f"A/5 {number}" for number in range(20))]
    assert fit({"a": tickets})[1].categories == sorted(tickets)


@pytest.mark.parametrize(("rows", "values"), [(400, 25), (400, 100), (20_000, 60)])
def test_digits_are_ids_only_if_the_target_jumps_between_neighbours(rows, values):
    for random in map(np.random.default_rng, range(20)):
        x, noise = random.integers(0, values, rows), random.normal(size=rows)
        amounts = 0 * x, noise, x, np.sin(12 * x / values) + noise / 9, x * noise, (x > 9) + noise
        assert not any(are_ids(1.0 * x, y) for y in amounts)
        assert are_ids(1.0 * x, 3 * random.normal(size=values)[x] + noise)


def test_a_column_that_was_empty_takes_anything():
    column = fit({"a": [None, None]})[1]
    assert_array_equal(read({"a": ["joint", "2020-03-04"]}, column), [NAN, NAN])


def test_a_column_of_vectors_is_refused():
    with pytest.raises(TypeError, match=r"'a' of X.*hold list objects"):
        fit(pl.DataFrame({"a": [[1.0, 2.0], [3.0, 4.0]]}))


@each_holder
@pytest.mark.parametrize(
    "cells",
    [
        [False, True],
        [dt.date(2020, 3, 4), dt.date(2020, 3, 5)],
        [dt.datetime(2020, 3, 4), dt.datetime(2020, 3, 4, 5)],
        [dt.datetime(2020, 3, day, tzinfo=dt.UTC) for day in (4, 5)],
        [dt.timedelta(1), dt.timedelta(2)],
        [123456789012345678, 123456789012345679],
        [0.5, 2.0],
    ],
)
def test_categories_are_found_in_a_column_that_is_not_categorical(hold, cells):
    codes, column = fit(pd.DataFrame({"a": pd.Series(cells).astype("category")}))
    assert_array_equal(codes, [2, 3])
    assert_array_equal(read(hold(cells), column), codes)
    assert_array_equal(read(hold(list(map(str, cells))), column), codes)


def test_ids_keep_their_meaning_or_say_that_they_lost_it():
    zips = fit({"a": ["02134", "94110"]})[1]
    by_pandas = pd.read_csv(io.StringIO("a\n02134\nNA\n94110\n10001"))
    assert_array_equal(read(by_pandas, zips), [2, MISSING, 3, UNSEEN])
    schema = read_table([["123456789012345679", 0.5]], None)[1]
    assert read_table([[123456789012345679, 0.5]], schema)[0][0, 0] == 2
    with pytest.raises(ValueError, match="Floats lose the last digits"):
        read_table([[123456789012345679.0, 0.5]], schema)


@pytest.mark.parametrize("spelling", ["north", "North ", " NORTH", "North\xa0", "Ｎorth"])
def test_a_near_twin_of_a_category_is_named(spelling):
    column = fit({"a": ["North", "South"]})[1]
    with pytest.warns(UserWarning, match="'a' of X holds") as caught:
        assert_array_equal(read({"a": [spelling, "West", "NA"]}, column), [2, UNSEEN, MISSING])
    assert f"{spelling!r} where training had 'North'" in str(caught[0].message)


@each_holder
def test_a_recoded_category_is_not_taken_for_a_new_one(hold):
    words = fit({"a": ["yes", "no"]})[1]
    with pytest.raises(ValueError, match="holds True, but held 'no', 'yes' in training"):
        read(hold([True]), words)
    with pytest.warns(UserWarning, match="holds 1, but held 'no', 'yes' in training"):
        read(hold([1]), words)
    flags = fit(pd.DataFrame({"a": [True, False]}, dtype="category"))[1]
    with pytest.raises(ValueError, match="holds 'yes', but held 'False', 'True' in training"):
        read(hold(["yes"]), flags)


YEAR = pd.date_range("2021-01-01", "2022-01-01", freq="7h", tz="Europe/Madrid")
WALL = (YEAR.tz_localize(None) - pd.Timestamp(0)).total_seconds()


@each_holder
@pytest.mark.parametrize("form", [list, lambda times: [at.isoformat() for at in times]])
def test_a_zoned_time_is_read_on_its_own_clock(hold, form):
    times = [at.astimezone(ZoneInfo("Europe/Madrid")) for at in YEAR[::9].to_pydatetime()]
    assert_array_equal(fit(hold(form(times)))[0], WALL[::9])
    column = fit(pd.DataFrame({"a": YEAR}))[1]
    for zone in "UTC", "Asia/Kolkata", "America/New_York":
        elsewhere = [at.astimezone(ZoneInfo(zone)) for at in times]
        assert_array_equal(read(hold(form(elsewhere)), column), WALL[::9])
    assert_array_equal(read(hold(form(YEAR[::9].tz_localize(None))), column), WALL[::9])


def test_bare_offsets_follow_daylight_saving_and_say_what_they_cannot_know():
    text, in_utc = YEAR.astype(str), YEAR.tz_convert("UTC").astype(str)
    winter = fit({"a": text[:100]})[1]
    assert_array_equal(read({"a": text}, winter), WALL)
    assert_array_equal(read({"a": in_utc[:100]}, winter), WALL[:100])
    with pytest.warns(UserWarning, match="'a' of X has another offset"):
        assert_allclose(read({"a": in_utc}, fit({"a": text})[1]), WALL, rtol=0, atol=HOUR)


def test_times_without_a_zone_count_as_utc_and_so_do_those_of_format_1():
    zoned, instants = pd.DataFrame({"a": YEAR}), [at.timestamp() for at in YEAR]
    assert_array_equal(read(zoned, Column("time", [])), instants)
    with pytest.warns(UserWarning, match="had none in training"):
        assert_array_equal(read(zoned, fit({"a": YEAR.tz_localize(None)})[1]), instants)


def test_load_that_follows_the_local_clock_is_predicted_as_from_local_times():
    times = YEAR[::4]
    y = np.sin(2 * np.pi * times.hour / 24) + np.random.default_rng(0).normal(0, 0.1, len(times))
    zoned, local = pd.DataFrame({"at": times}), pd.DataFrame({"at": times.tz_localize(None)})
    expected = QuantileRegressor().fit(local, y).predict(local)
    in_utc = pl.from_pandas(pd.DataFrame({"at": times.tz_convert("UTC")}))
    assert_array_equal(QuantileRegressor().fit(zoned, y).predict(in_utc), expected)


@each_estimator
def test_dicts_are_matched_by_name(kind):
    X, y, _ = hills(30)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = kind().fit(frame.to_dict("records"), y)
    expected, shuffled = model.predict(frame), frame[["c", "a", "b"]].assign(request="x")
    for table in shuffled.to_dict("records"), shuffled.to_dict("list"), dict(shuffled):
        assert_array_equal(model.predict(table), expected)
    assert_allclose(model.predict(shuffled.to_dict("records")[0]), expected[:1])
    with pytest.raises(ValueError, match="X lacks 'b', which training had; it has 'a', 'B', 'c'"):
        model.predict([{"a": 1, "B": 2, "c": 3}])
    with pytest.raises(TypeError, match="Collect it"):
        model.predict(pl.from_pandas(frame).lazy())
    model.fit(X, y)
    with pytest.raises(ValueError, match="training had no names"):
        model.predict([{"a": 1, "b": 2, "c": 3}])


@each_svr
def test_the_svrs_take_numbers_of_every_type_and_name_a_column_of_others(kind):
    x, y = np.arange(20), hills(20)[1]
    model = kind().fit({"a": x}, y)
    for X in (
        pl.DataFrame({"a": x}, {"a": pl.Int128}),
        pd.DataFrame({"a": x}, dtype="Sparse[float]"),
    ):
        assert_array_equal(model.predict(X), model.predict({"a": x}))
    with pytest.raises(ValueError, match=r"in column 'a'.*The SVRs need numbers"):
        model.predict({"a": dt.date(2020, 3, 4)})


def test_the_last_day_of_the_calendar_can_be_put_on_a_clock():
    never = read({"a": "9999-12-31T23:59:59Z"}, fit(pd.DataFrame({"a": YEAR}))[1])
    assert_allclose(never, dt.datetime.max.replace(tzinfo=dt.UTC).timestamp(), rtol=0, atol=DAY)


def test_a_key_that_some_rows_lack_is_missing_there():
    table = read_table(unpack([{"a": 1}, {"b": "x", "a": 2}, {"b": "y"}]), None)[0]
    assert_array_equal(table, [[1, MISSING], [2, 2], [NAN, 3]])
    with pytest.raises(ValueError, match="columns of one length"):
        unpack({"a": [1, 2], "b": [1]})


@each_estimator
def test_a_sparse_matrix_is_a_table_unless_it_is_huge(kind):
    X, y, _ = hills(30)
    X[X < 0.3] = 0
    model = kind().fit(sparse.csr_matrix(X), y)
    assert_array_equal(model.predict(sparse.coo_array(X)), kind().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="5,000,000,000 cells; the limit is 125,000,000"):
        kind().fit(sparse.coo_array((100_000, 50_000)), np.zeros(100_000))

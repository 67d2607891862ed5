"""Copies of rows are found, and ties that chance or a second measurement explains are not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kertile._validation.copies import find_copies

DAY, YEAR_2020 = 86_400.0, 1_577_836_800.0
each_seed = pytest.mark.parametrize("seed", range(3))


def table(rows=400, features=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, features))
    return X, np.sin(4 * X[:, 0]) + X[:, -1] + 0.3 * random.normal(size=rows)


def copies(X, y, categories=()):
    X = np.column_stack(X) if isinstance(X, list) else X
    return find_copies(X.astype(float), y.astype(float), np.isin(range(X.shape[1]), categories))


def twice(values):
    return np.concatenate([values, values])


def jitter(size):
    return lambda values: values + size * np.random.default_rng(9).normal(size=values.shape)


CHANGES = {
    "none": lambda values: values,
    "float32": lambda values: values.astype(np.float32),
    "4 decimals": lambda values: values.round(4),
    "3 decimals": lambda values: values.round(3),
    "jitter 1e-6": jitter(1e-6),
    "jitter 1e-4": jitter(1e-4),
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@each_change
@pytest.mark.parametrize("features", [2, 3, 10, 300])
@pytest.mark.parametrize("target_too", [False, True])
def test_a_changed_copy_is_found(change, features, target_too):
    X, y = table(features=features)
    found = copies(np.r_[X, change(X)], np.r_[y, change(y) if target_too else y])
    assert_array_equal(found, twice(np.arange(400)))


@each_change
def test_a_changed_copy_of_one_input_is_found(change):
    X, y = table(features=1)
    found = copies(np.r_[X, change(X)], np.r_[y, change(y)])
    assert np.mean(found == twice(np.arange(400))) > 0.99


@each_change
@pytest.mark.parametrize("rows", [20, 100])
def test_copies_of_a_part_are_found(change, rows):
    X, y = table()
    found = copies(np.r_[X, change(X[:rows])], np.r_[y, change(y[:rows])])
    assert_array_equal(found, np.r_[:400, :rows])


@pytest.mark.parametrize("decimals", [3, 4])
def test_rounding_may_take_most_digits_of_a_column(decimals):
    X, y = table()
    X[:, 1] /= 1000
    found = copies(np.r_[X, X.round(decimals)], np.r_[y, y.round(decimals)])
    assert_array_equal(found, twice(np.arange(400)))


def test_one_exact_copy_is_found():
    X, y = table()
    assert_array_equal(copies(np.r_[X, X[7:8]], np.r_[y, y[7]]), np.r_[:400, 7])


@pytest.mark.parametrize("repeats", [2, 3, 10])
@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("stamp", ["serial", "sparse", "text", "moment", "batch"])
def test_copies_may_differ_in_a_stamp(repeats, features, stamp):
    X, y = table(features=features)
    rows, random = np.tile(np.arange(400), repeats), np.random.default_rng(1)
    stamps = {
        "serial": np.arange(len(rows)),
        "sparse": random.choice(10**8, len(rows), replace=False),
        "text": random.permutation(len(rows)),
        "moment": YEAR_2020 + DAY * random.random(len(rows)),
        "batch": YEAR_2020 + DAY * (np.arange(len(rows)) // 400),
    }
    assert_array_equal(copies([stamps[stamp], X[rows]], y[rows], [0] * (stamp == "text")), rows)


@each_change
def test_copies_among_repeated_measurements(change):
    X = twice(table(200)[0])
    y = np.sin(4 * X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=400)
    found = copies([np.arange(800), np.r_[X, change(X)]], np.r_[y, change(y)])
    assert np.mean(found == twice(np.arange(400))) > 0.99


@each_change
def test_copies_with_a_discrete_target(change):
    X, y = table(features=6)
    found = copies(np.r_[X, change(X[:100])], np.r_[y.round(), change(y[:100].round())])
    assert_array_equal(found, np.r_[:400, :100])


@each_change
def test_copies_with_gaps_categories_and_a_sentinel(change):
    X, y = table()
    X[::7, 1], X[5, 0], codes = np.nan, 99999, np.arange(400) % 5
    found = copies([twice(codes), np.r_[X, change(X)]], twice(y), [0])
    assert_array_equal(found, twice(np.arange(400)))


def test_a_discrete_table_doubled_keeps_its_chance_ties_apart():
    random = np.random.default_rng(0)
    X, y = twice(random.integers(3, size=(500, 2))), twice(random.poisson(2, 500))
    found = copies(X, y)
    assert set(np.bincount(found)) == {0, 2}
    assert_array_equal(np.c_[X, y][found], np.c_[X, y])


def distinct_tables(random):
    """Yield a name, the columns, the target and the categorical columns of tables with no copy."""
    X, noise = np.repeat(random.random((200, 3)), 3, axis=0), random.normal(size=600)
    signal = np.sin(4 * X[:, 0]) + X[:, 1]
    for size in 0.3, 0.01, 0.001:
        yield f"repeats, noise {size}", X, signal + size * noise, []
    yield "rounded repeats", X, (signal + 0.05 * noise).round(1), []
    yield "rated repeats", X, (signal + 0.3 * noise).round(), []
    yield "repeats over decades", X, 10 ** (12 * X[:, 0]) * np.exp(0.3 * noise), []
    yield "repeats and a wild target", X, np.r_[1e12, (signal + 0.3 * noise)[1:]], []
    yield "repeats of zero", X, np.maximum(noise - 1, 0), []
    for rows, levels, count in (100, 3, 2), (3000, 2, 3), (3000, 10, 3), (3000, 10, 6):
        D = random.integers(levels, size=(rows, count))
        yield "counts", D, random.poisson(1 + D[:, 0]), []
        yield "counts with ids", [np.arange(rows), D], random.poisson(1 + D[:, 0]), []
        yield "ratings", D, random.integers(5, size=rows), range(count)
        yield "zeros", D, random.lognormal(size=rows) * (random.random(rows) < 0.1), []
        yield "cents", D, random.normal(size=rows).round(2), []
    codes = random.integers(30, size=2000)
    yield "one-hot", np.eye(30)[codes], (codes + 0.4 * random.normal(size=2000)).round(), []
    yield "a price list", [codes], random.random(30)[codes], [0]
    for x in random.random(10_000), np.linspace(0, 10, 10_000), np.arange(50.0), random.random(50):
        yield "a line", [x], 2 * x + 1, []
        yield "a thin line", [x], 2 * x + 1 + 1e-4 * random.normal(size=len(x)), []
        yield "steps", [x], np.floor(5 * x / x.max()), []
    x = 10 ** (12 * random.random(1000))
    yield "decades", [x], x * np.exp(0.3 * random.normal(size=1000)), []
    days = np.arange(1400)
    dates, week, season = YEAR_2020 + DAY * days, days % 7, days % 100
    yield "a weekly target", [dates], random.random(7)[week], []
    yield "and its weekday", [dates, week, np.sin(week)], random.random(7)[week], [1]
    yield "a season", [dates, season], random.random(100)[season], []
    yield "daily counts", [dates, week], random.poisson(3, 1400), []
    shops, prices = np.repeat(np.arange(50), 100), np.repeat(random.random(500), 10)
    yield "prices that last", [np.tile(dates[:100], 50), shops, np.sqrt(shops)], prices, [1]
    bursts = np.repeat(1e7 * random.random(300), 3) + random.random(900)
    yield "bursts", [bursts], random.random(900) < 0.2, []
    X, y = table()
    yield "another category", [np.arange(800) // 400, twice(X)], twice(y), [0]
    yield "another flag", [np.arange(800) // 400, twice(X)], twice(y), []


@each_seed
def test_ties_that_are_not_copies_stay_apart(seed):
    merged = [
        (name, len(y), count)
        for name, X, y, categories in distinct_tables(np.random.default_rng(seed))
        if (count := np.sum(copies(X, y, categories) != np.arange(len(y))))
    ]
    assert merged == []


@each_change
def test_the_sets_depend_on_neither_order_nor_units(change):
    X, y = table(1000, 8)
    X, y = np.c_[np.r_[X, change(X[:300])], :1300], np.r_[y, change(y[:300])]
    order = np.random.default_rng(0).permutation(1300)
    other = copies(X[order] * np.geomspace(1e-6, 0.3, 9) + 1e-5, 1e9 * y[order] - 4)
    found = copies(X, y)[order]
    assert len(set(other)) == len(set(found)) == len(set(zip(other, found, strict=True))) == 1000


@pytest.mark.parametrize("rows", [1, 2, 3, 50])
@pytest.mark.parametrize("value", [0.0, np.nan, 1e308])
def test_a_table_that_says_nothing_has_no_copies(rows, value):
    X = np.full((rows, 2), value)
    assert_array_equal(copies(X, np.ones(rows)), np.arange(rows))
    X[::2] *= -1
    assert_array_equal(copies(X, np.arange(rows)), np.arange(rows))


def test_the_largest_numbers_do_not_overflow():
    assert_array_equal(copies([np.r_[1.7e308, [-1e308] * 4]], np.arange(5)), np.arange(5))

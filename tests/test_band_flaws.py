"""Copied rows, sentinels and wild targets leave the band as it is on the clean table."""

from functools import cache

import numpy as np
import pytest

from bands import (
    CELLS,
    FRESH,
    assert_mean,
    assert_right,
    coverage,
    expectile_error,
    fit,
    fit_expectiles,
    generators,
    pinball,
    plain,
    signal,
    width,
)


@cache
def clean(seed, rows=400, **settings):
    """Return a table, fresh rows, and the model of the table as it is."""
    random = np.random.default_rng(seed)
    table = plain(random, rows)
    return table, plain(random, FRESH), fit(*table, **settings)


def assert_as_without_the_copy(comparisons):
    """Each comparison is the band with the copy, the band without it, and fresh targets."""
    assert_right([coverage(band, y) for band, _, y in comparisons])
    widths = [width(band) / width(before) for band, before, _ in comparisons]
    assert_mean("width over that without the copy", widths, 0.92, 1.08)
    losses = [pinball(band, y) / pinball(before, y) for band, before, y in comparisons]
    assert_mean("loss over that without the copy", losses, high=1.03)


def joined(X, y, copy):
    return np.r_[X, copy(X)], np.r_[y, copy(y)]


def single(values):
    return values.astype(np.float32)


COPIES = {
    "exact": np.copy,
    "float32": single,
    "rounded": lambda values: values.round(4),
    "a third, rounded twice": lambda values: np.r_[values[::3].round(3), values[::3].round(5)],
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_of_the_table_changes_nothing(copy):
    comparisons = []
    for table, (X, y), before in map(clean, range(4)):
        comparisons.append((fit(*joined(*table, copy)).predict(X), before.predict(X), y))
    assert_as_without_the_copy(comparisons)


def test_a_copy_of_the_table_changes_nothing_in_cells():
    comparisons = []
    for seed in range(2):
        table, (X, y), before = clean(seed, 900, **CELLS)
        band = fit(*joined(*table, single), **CELLS).predict(X)
        comparisons.append((band, before.predict(X), y))
    assert_as_without_the_copy(comparisons)


def test_a_copy_of_the_table_leaves_the_expectiles_right():
    errors = []
    for table, (X, _), _ in map(clean, range(2)):
        band = fit_expectiles(*joined(*table, single)).predict(X)
        errors.append(expectile_error(band, signal(X), 0.3))
    assert_mean("error in deviations", errors, high=0.25)


@pytest.mark.parametrize(
    ("rows", "first_fresh_id"),
    [(np.arange(400).repeat(2), 0), (np.tile(np.arange(400), 2), 800)],
    ids=["side by side", "appended, and later ids to predict"],
)
def test_a_serial_id_does_not_hide_that_each_row_comes_twice(rows, first_fresh_id):
    comparisons = []
    for (inputs, targets), (X, y), before in map(clean, range(4)):
        model = fit(np.c_[inputs[rows], np.arange(800)], targets[rows])
        ids = first_fresh_id + np.linspace(0, 799, FRESH).round()
        comparisons.append((model.predict(np.c_[X, ids]), before.predict(X), y))
    assert_as_without_the_copy(comparisons)


@pytest.mark.parametrize(("inputs", "repeats"), [(200, 2), (40, 10)])
def test_repeated_measurements_count_and_their_copies_do_not(inputs, repeats):
    comparisons = []
    for random in generators(4):
        measured = random.random((inputs, 3)).repeat(repeats, axis=0)
        table = measured, signal(measured) + 0.3 * random.normal(size=len(measured))
        X, y = plain(random, FRESH)
        comparisons.append((fit(*joined(*table, np.copy)).predict(X), fit(*table).predict(X), y))
    assert_as_without_the_copy(comparisons)


@pytest.mark.parametrize("times", [2, 5])
def test_a_copied_training_row_is_not_recalled(times):
    comparisons, random = [], np.random.default_rng(100)
    for (X, y), _, before in map(clean, range(4)):
        model = fit(np.tile(X, (times, 1)), np.tile(y, times))
        again = np.tile(X, (5, 1))
        fresh = signal(again) + 0.3 * random.normal(size=len(again))
        comparisons.append((model.predict(again), before.predict(again), fresh))
    assert_as_without_the_copy(comparisons)


@pytest.mark.parametrize(
    ("sentinel", "cells", "rows", "settings"),
    [
        (99999, ([7], [0]), 400, {}),
        (99999, ([7], [1]), 400, {}),
        (-999, ([1, 2, 3, 4, 5], [0, 0, 0, 1, 1]), 400, {}),
        (1e9, ([7, 8], [0, 1]), 900, CELLS),
    ],
    ids=["in the curved column", "in the linear column", "several", "in cells"],
)
def test_a_sentinel_does_not_cost_its_column(sentinel, cells, rows, settings):
    for seed in range(2):
        (inputs, targets), (X, y), before = clean(seed, rows, **settings)
        inputs = inputs.copy()
        inputs[cells] = sentinel
        band = fit(inputs, targets, **settings).predict(X)
        ratio = pinball(band, y) / pinball(before.predict(X), y)
        assert ratio <= 1.1, f"{ratio:.3f} times the clean fit's loss at seed {seed}"


def test_a_sentinel_leaves_the_expectiles_right():
    errors = []
    for (inputs, targets), (X, _), _ in map(clean, range(2)):
        inputs = inputs.copy()
        inputs[7, 0] = 99999
        errors.append(expectile_error(fit_expectiles(inputs, targets).predict(X), signal(X), 0.3))
    assert_mean("error in deviations", errors, high=0.25)


def test_wild_targets_that_no_input_explains_are_still_outliers():
    ratios = []
    for (inputs, targets), (X, y), before in map(clean, range(3)):
        band = fit(inputs, targets + 100 * (np.arange(400) < 3)).predict(X)
        ratios.append(pinball(band, y) / pinball(before.predict(X), y))
    assert_mean("loss over the clean fit's", ratios, high=1.1)

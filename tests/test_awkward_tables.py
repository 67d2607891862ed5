"""The benchmark's generator of awkward tables states their true quantiles and expectiles."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

GENERATOR = runpy.run_path(str(Path(__file__).parents[1] / "bench" / "awkward_tables.py"))
draw, sample_levels = GENERATOR["draw"], GENERATOR["sample_levels"]
LEVELS = np.array([0.05, 0.5, 0.95])


def assert_levels_hold(is_below):
    shares = is_below.mean(axis=0)
    errors = np.sqrt(LEVELS * (1 - LEVELS) / len(is_below))
    assert np.all(np.abs(shares - LEVELS) < 4 * errors + 0.001), f"{shares} lie below"


def test_the_true_quantiles_have_their_coverage_also_where_a_row_hides_something():
    with_gaps, with_new_values = [], []
    for table in map(draw, range(16)):
        is_below = table.y_test[:, None] <= table.truth(LEVELS)
        assert_levels_hold(is_below)
        is_new = np.zeros(len(is_below), bool)
        for name in table.X_test.filter(regex="^c"):
            values = table.X_test[name]
            is_new |= (values.notna() & ~values.isin(table.X_train[name])).to_numpy()
        with_gaps.append(is_below[table.X_test.isna().any(axis=1).to_numpy()])
        with_new_values.append(is_below[is_new])
    for rows in map(np.concatenate, (with_gaps, with_new_values)):
        assert len(rows) > 1000
        assert_levels_hold(rows)


def test_expectiles_are_scipys():
    samples = np.random.default_rng(0).lognormal(size=(4, 30))
    expected = [[stats.expectile(row, level) for level in LEVELS] for row in samples]
    assert sample_levels(samples, LEVELS, "expectile") == pytest.approx(np.array(expected))


def test_a_seed_fixes_the_table():
    one, two = draw(3), draw(3)
    pd.testing.assert_frame_equal(one.X_train, two.X_train)
    np.testing.assert_array_equal(one.y_train, two.y_train)
    np.testing.assert_array_equal(one.outcomes, two.outcomes)

"""The SVRs' band stays right with copies, wild cells, few rows and uneven weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kertile import QuantileSVR
from kertile._inputs.data import check_rows
from kertile._inputs.scaling import column_scaling, inlier_bounds, robust_column_scaling
from kertile._validation.splits import Splitter
from reference import losses
from samples import GRID, assert_same, each_svr, loss_of, wave

BAND = np.array([0.05, 0.5, 0.95])


def target(X, random):
    return np.sin(4 * X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=len(X))


def table(rows=400, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, 3))
    return X, target(X, random)


def fresh(kind, X, y):
    """Return the loss and the coverage on fresh rows."""
    X_new, y_new = table(3000, seed=999)
    found = kind(BAND).fit(X, y).predict(X_new)
    inside = (found[:, 0] <= y_new) & (y_new <= found[:, -1])
    return losses(y_new[:, None] - found, loss_of(kind), BAND).mean(), inside.mean()


@pytest.mark.parametrize("cells", [[9999], [-999], [99999] * 20, [9999, 99999, -999], [1e308]])
def test_inlier_bounds_leave_out_wild_cells(cells):
    random = np.random.default_rng(0)
    flags = random.random((400, 2)) < [0.5, 0.02]
    X = np.c_[random.random(400), random.normal(size=400), random.lognormal(size=400), flags]
    X[::9, 0] = np.nan
    spoilt = np.r_[X, np.repeat(np.array(cells)[:, None], 5, axis=1)]
    expected = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    assert_array_equal(inlier_bounds(spoilt, np.ones(len(spoilt))), expected)


@pytest.mark.parametrize("rows", [1, 5, 400, 5000])
def test_ordinary_columns_are_scaled_by_their_plain_moments(rows):
    random = np.random.default_rng(0)
    amounts, rare = random.lognormal(size=rows), random.random(rows) < 0.03
    X = np.c_[amounts, amounts**2, rare, rare * amounts, random.poisson(0.1, rows), np.ones(rows)]
    weights = random.uniform(0.5, 2, rows)
    robust, plain = robust_column_scaling(X, weights), column_scaling(X, weights)
    assert_array_equal([robust.shift, robust.scale], [plain.shift, plain.scale])


@each_svr
@pytest.mark.parametrize(
    "cells", [[9999], [99999], [-999], [1e30], [9999] * 5, [9999, -999, 99999]], ids=str
)
def test_wild_cells_do_not_cost_their_column(kind, cells):
    X, y = table()
    clean = fresh(kind, X, y)[0]
    X[: len(cells), 0] = cells
    assert fresh(kind, X, y)[0] < 1.1 * clean


@each_svr
@pytest.mark.parametrize("decimals", [17, 7, 4])
def test_a_doubled_table_fits_as_the_table_does(kind, decimals):
    X, y = table()
    doubled = fresh(kind, np.r_[X, X.round(decimals)], np.r_[y, y.round(decimals)])
    assert doubled == pytest.approx(fresh(kind, X, y), rel=0.02)


def test_doubled_repeated_measurements_cover_as_they_do_alone():
    single, doubled = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = np.tile(random.random((200, 3)), (2, 1))
        y = target(X, random)
        single.append(fresh(QuantileSVR, X, y))
        doubled.append(fresh(QuantileSVR, np.r_[X, X], np.r_[y, y]))
    assert np.mean(doubled, axis=0) == pytest.approx(np.mean(single, axis=0), rel=0.01)


@pytest.mark.parametrize("cv", [5, "holdout"])
@pytest.mark.parametrize("groups", [None, np.arange(120) // 3])
def test_copies_and_groups_stay_on_one_side(cv, groups):
    copies = np.r_[:100, :20]
    for train, test in Splitter(check_rows(*table(120), None, groups), 0).split(cv, copies):
        assert sorted(np.r_[train, test]) == list(range(120))
        assert not set(copies[train]) & set(copies[test])
        assert groups is None or not set(groups[train]) & set(groups[test])


def test_copies_that_link_all_groups_leave_the_groups_as_given():
    groups = np.arange(100) // 20
    splits = Splitter(check_rows(*table(100), None, groups), 0).split(5, np.arange(100) % 20)
    assert [len(set(groups[test])) for _, test in splits] == [1] * 5


@pytest.mark.parametrize("rows", [100, 400])
@pytest.mark.parametrize("seed", range(8))
def test_faint_noise_leaves_the_curves_alone(rows, seed):
    X, y = wave(rows, seed)
    shaken = y + 1e-7 * np.random.default_rng(100 + seed).normal(size=rows)
    first, second = (QuantileSVR(BAND).fit(X, values).predict(GRID) for values in (y, shaken))
    assert_same(first, second, y, share=0.02)


@pytest.mark.parametrize("rows", [50, 100])
def test_a_band_from_few_rows_covers(rows):
    assert np.mean([fresh(QuantileSVR, *table(rows, seed))[1] for seed in range(30)]) >= 0.83


@each_svr
@pytest.mark.parametrize("heavy", [[1e12], [1e3], [1e6, 1e6, 1e6]], ids=str)
def test_weight_on_too_few_rows_is_refused(kind, heavy):
    weights = np.r_[heavy, np.ones(400 - len(heavy))]
    with pytest.raises(ValueError, match="Too few rows carry the weight"):
        kind(BAND).fit(*table(), weights)

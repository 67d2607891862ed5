"""The SVRs' band stays right with copies, wild cells, few rows and uneven weights."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kertile._inputs.scaling import column_scaling, inlier_bounds, robust_column_scaling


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

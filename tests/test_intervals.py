import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.exceptions import NotFittedError

from kertile import QuantileRegressor, QuantileSVR
from kertile.metrics import interval_coverage

LEVELS = [0.95, 0.05, 0.5, 0.1, 0.9, 0.25, 0.75]


def draw(rows, seed):
    r = np.random.default_rng(seed)
    x = r.uniform(0, 1, rows)
    return x[:, None], np.sin(6 * x) + (0.1 + 0.5 * x) * r.normal(size=rows)


@pytest.fixture(scope="module", params=[QuantileSVR, QuantileRegressor])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(kind):
    return kind(LEVELS).fit(*draw(500, 0))


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def test_an_interval_is_a_pair_of_fitted_quantiles(model):
    X, _ = draw(20, 1)
    quantiles = model.predict(X)
    np.testing.assert_array_equal(model.predict_interval(X), quantiles[:, [1, 0]])
    np.testing.assert_array_equal(model.predict_interval(X, 0.1 + 0.7), quantiles[:, [3, 4]])


def test_single_precision_levels_are_matched(kind):
    X, y = draw(100, 0)
    model = kind(np.float32([0.05, 0.95])).fit(X, y)
    assert model.calibrate(*draw(9, 1)).predict_interval(X).shape == (100, 2)


def test_errors_say_what_to_do(kind, model):
    X, _ = draw(50, 1)
    with pytest.raises(ValueError, match=r"coverage must be a probability.*90"):
        model.predict_interval(X, coverage=90)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.calibrate(X, np.full(50, np.nan))
    with pytest.raises(NotFittedError):
        kind().predict_interval(X)


def test_an_svr_knows_only_its_fitted_levels():
    X, y = draw(50, 1)
    with pytest.raises(ValueError, match=r"levels 0\.025 and 0\.975.*0\.9, 0\.8, 0\.5"):
        QuantileSVR(LEVELS).fit(X, y).predict_interval(X, coverage=0.95)
    median = QuantileSVR().fit(X, y)
    with pytest.raises(ValueError, match="pair of levels"):
        median.calibrate(X, y)
    with pytest.raises(ValueError, match="two or more"):
        median.cdf(X, y)


@pytest.mark.parametrize(("rows", "rank"), [(9, 9), (19, 18), (20, 19), (99, 90)])
def test_the_correction_is_the_conformal_order_statistic(model, rows, rank):
    X, y = draw(rows, 2)
    band = model.predict_interval(X)
    score = np.sort(np.maximum(band[:, 0] - y, y - band[:, 1]))[rank - 1]
    intervals = model.calibrate(X, y).predict_interval(X)
    np.testing.assert_allclose(intervals, band + np.array([-score, score]), atol=1e-12)
    assert interval_coverage(y, intervals) == pytest.approx(rank / rows)


def test_eight_rows_cannot_calibrate_ninety_percent(kind, model):
    X, y = draw(8, 2)
    assert model.calibrate(X, y).predict_interval(X, 0.8).shape == (8, 2)
    with pytest.raises(ValueError, match="at least 9 calibration rows; got 8"):
        model.predict_interval(X, 0.9)
    with pytest.raises(ValueError, match="at least 9 calibration rows; got 8"):
        kind([0.05, 0.95]).fit(*draw(100, 0)).calibrate(X, y)


def test_calibration_restores_coverage_on_noisier_data(model):
    def noisier(rows, seed):
        X, y = draw(rows, seed)
        return X, y + np.random.default_rng([seed, 1]).standard_t(3, rows)

    X, y = noisier(5000, 0)
    assert interval_coverage(y, model.predict_interval(X)) < 0.6
    model.calibrate(*noisier(3000, 1))
    assert interval_coverage(y, model.predict_interval(X)) == pytest.approx(0.9, abs=0.02)


def test_calibration_survives_a_pickle_and_not_a_fit(model):
    X, y = draw(200, 3)
    quantiles = model.predict(X)
    intervals = model.calibrate(X, y + 1).predict_interval(X)
    np.testing.assert_array_equal(model.predict(X), quantiles)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X), intervals)
    model.fit(X, y)
    np.testing.assert_array_equal(model.predict_interval(X), model.predict(X)[:, [1, 0]])


def test_a_shrinking_correction_never_turns_an_interval_inside_out(kind):
    r = np.random.default_rng(0)
    x, grid = r.uniform(0, 1, 500), np.linspace(0, 1, 101)[:, None]
    model = kind([0.1, 0.9]).fit(x[:, None], x * r.normal(size=500))
    before = np.diff(model.predict_interval(grid, 0.8))
    model.calibrate(x[:, None], 0.01 * x * r.normal(size=500))
    after = np.diff(model.predict_interval(grid, 0.8))
    assert np.all(after < before)
    assert after.min() == 0


def test_only_an_explicit_clip_bounds_calibrated_intervals(kind):
    r = np.random.default_rng(0)
    x, grid = r.uniform(0, 1, 500), np.linspace(-1, 2, 200)[:, None]
    y = np.clip(1.3 * np.sin(2 * np.pi * x) + 0.2 * r.normal(size=500), 0, 1)
    automatic = kind([0.05, 0.95]).fit(x[:, None], y)
    explicit = kind([0.05, 0.95], clip=(0, 1)).fit(x[:, None], y)
    assert np.ptp(np.append(automatic.predict_interval(grid), [0, 1])) == 1

    shuffled = r.permutation(y)
    wide = explicit.calibrate(x[:, None], shuffled).predict_interval(grid)
    assert (wide.min(), wide.max()) == (0, 1)
    assert automatic.calibrate(x[:, None], shuffled).predict_interval(grid).min() < 0


def test_a_regressor_calibrates_any_coverage():
    model, (X, y) = QuantileRegressor().fit(*draw(200, 0)), draw(99, 1)
    model.calibrate(X, 2 * y)
    for coverage in 0.37, 0.9, 0.99:
        assert interval_coverage(2 * y, model.predict_interval(X, coverage)) == pytest.approx(
            100 * coverage / 99
        )


def by_site(rows, seed, noise=(1, 1, 1)):
    X, y = draw(rows, seed)
    site = np.arange(rows) % len(noise)
    y = y + np.take(noise, site) * np.random.default_rng([seed, 1]).normal(size=rows)
    return pd.DataFrame({"x": X[:, 0], "site": site}), y


@pytest.mark.parametrize("by", ["site", 1, -1])
def test_each_group_gets_its_own_order_statistic(kind, by):
    model, (X, y) = kind([0.05, 0.95]).fit(*by_site(90, 0)), by_site(297, 1, (0.1, 1, 5))
    low, high = pickle.loads(pickle.dumps(model.calibrate(X, y, by=by))).predict_interval(X).T
    assert np.bincount(X.site, (low <= y) & (y <= high)).tolist() == [90, 90, 90]


def test_groups_may_be_new_or_missing_and_a_small_one_is_named():
    def named(rows, seed, names):
        X, y = by_site(rows, seed, np.arange(1, len(names) + 1))
        return X.assign(site=np.array(names, object)[X.site]), y

    model = QuantileRegressor([0.05, 0.95]).fit(*named(100, 0, ["north", "south"]))
    X, y = named(76, 1, ["north", "east", "west", None])
    low, high = model.calibrate(X, y, by="site").predict_interval(X).T
    assert ((low <= y) & (y <= high)).reshape(-1, 4).sum(axis=0).tolist() == [18] * 4
    with pytest.raises(
        ValueError, match="9 calibration rows in each group; got 0 where column 'site' is 'south'"
    ):
        model.predict_interval(X.assign(site="south"))
    with pytest.raises(ValueError, match=r"at least 99 calibration rows in each group; got 19"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ValueError, match="got 8 where column 'site' is missing"):
        model.calibrate(X[:35], y[:35], by="site")
    with pytest.raises(ValueError, match="by must be None, or the name of a column of X"):
        model.calibrate(X, y, by="place")
    np.testing.assert_array_equal(model.predict_interval(X), np.c_[low, high])
    assert model.partial_fit(*named(20, 2, ["south"])).predict_interval(X.assign(site="south")).size


def test_cdf_inverts_predict(model):
    X, _ = draw(50, 4)
    quantiles = model.predict(X)
    for level, column in zip(LEVELS, quantiles.T, strict=True):
        np.testing.assert_allclose(model.cdf(X, column), level, atol=1e-12)


class KnownQuantiles(QuantileSVR):
    """Predicts the rows of X themselves, so that the quantiles are exact."""

    def _predict(self, X):
        return X.copy()


def known(levels, **settings):
    X = np.random.default_rng(0).normal(size=(100, len(levels)))
    return KnownQuantiles(levels, lam=1, width=1, **settings).fit(X, X[:, 0])


@pytest.mark.parametrize("levels", [[0.1, 0.5, 0.9], [0.4, 0.45], np.arange(1, 100) / 100])
def test_cdf_of_a_normal_is_right_between_levels_and_in_the_tails(levels):
    values, truth = np.linspace(-4, 10, 29), norm(3, 2)
    centiles = known(levels, clip=None).cdf(np.tile(truth.ppf(levels), (29, 1)), values)
    np.testing.assert_allclose(centiles, truth.cdf(values))


def test_cdf_of_targets_that_pile_up_at_a_bound():
    model = known([0.1, 0.3, 0.5, 0.9], clip=(0, 3))
    centiles = model.cdf([[0, 0, 0, 2]] * 5, [-1e-9, 0, 1, 2, 3.1])
    assert centiles == pytest.approx([0, 0.5, norm.cdf(norm.ppf(0.9) / 2), 0.9, 1])
    assert model.cdf([[1, 1, 1, 1]] * 3, [0.5, 1, 1.5]) == pytest.approx([0, 0.9, 1])
    assert model.cdf([[0, 1, 2, 3], [0, 0, 1, 2]], 1) == pytest.approx([0.3, 0.5])

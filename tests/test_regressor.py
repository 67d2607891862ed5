"""The Regressors' statistical behaviour, against known distributions and the plain SVR."""

import numpy as np
import pytest
from mapie.regression import ConformalizedQuantileRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from kertile import ExpectileRegressor, QuantileRegressor, QuantileSVR, _core
from reference import losses
from samples import GRID, LEVELS, assert_same, hills, loss_of, wave

REGRESSORS = [QuantileRegressor, ExpectileRegressor]
BAND = [0.05, 0.95]

each_regressor = pytest.mark.parametrize("kind", REGRESSORS)


def true_wave(levels, X=GRID):
    return np.sin(6 * X) + (0.1 + 0.5 * X) * stats.norm.ppf(levels)


def pinball(y, predictions, levels=LEVELS):
    return np.mean(
        [losses(y - p, "quantile", t) for p, t in zip(predictions.T, levels, strict=True)]
    )


def coverage(model, X, y):
    low, high = model.predict(X).T
    return np.mean((low <= y) & (y <= high))


@parametrize_with_checks([kind() for kind in REGRESSORS])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_regressor
def test_feature_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


def test_the_band_is_calibrated_and_follows_the_noise():
    model = QuantileRegressor(BAND).fit(*wave(2000))
    X, y = wave(50_000, seed=1)
    assert_allclose(np.mean(y[:, None] < model.predict(X), axis=0), BAND, atol=0.02)
    narrow, wide = np.diff(model.predict([[0.1], [0.9]]))[:, 0]
    assert wide / narrow == pytest.approx(3.7, rel=0.15)


def test_expectiles_are_near_the_truth():
    standard = [stats.expectile(stats.norm.ppf(np.arange(1, 9999) / 9999), t) for t in LEVELS]
    truth = np.sin(6 * GRID) + (0.1 + 0.5 * GRID) * standard
    assert np.abs(ExpectileRegressor(LEVELS).fit(*wave(1000)).predict(GRID) - truth).mean() < 0.04


def test_the_curves_of_one_feature_are_smooth():
    curves = QuantileRegressor(LEVELS).fit(*wave(1000)).predict(np.linspace(0, 1, 1000)[:, None])
    turns = np.count_nonzero(np.diff(np.sign(np.diff(curves, axis=0)), axis=0), axis=0)
    assert turns.max() <= 4


def test_many_levels_agree_with_few():
    X, y = wave()
    many = QuantileRegressor(np.arange(1, 100) / 100).fit(X, y).predict(GRID)
    assert_same(many[:, [9, 49, 89]], QuantileRegressor(LEVELS).fit(X, y).predict(GRID), y)


@each_regressor
def test_useless_columns_get_no_importance_and_do_little_harm(kind):
    X, y, _ = hills(400, features=12)
    model = kind().fit(X, y)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[1:-1].sum() < 0.1
    new, truth, _ = hills(500, features=12, seed=1, noise=0)
    assert np.abs(model.predict(new) - truth).mean() < 0.12


def test_pure_noise_costs_little_more_than_a_constant():
    ratios = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        X, y = random.uniform(size=(2090, 3)), random.normal(size=2090)
        predictions = QuantileRegressor(LEVELS).fit(X[:90], y[:90]).predict(X[90:])
        constant = np.quantile(y[:90], LEVELS)[None]
        ratios.append(pinball(y[90:], predictions) / pinball(y[90:], constant))
    assert np.mean(ratios) < 1.05


def test_few_distinct_inputs_do_as_well_as_the_plain_svr():
    ratios = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        x = random.choice(random.uniform(size=40), 2300)
        X, y = x[:, None], np.sin(6 * x) + (0.1 + 0.5 * x) * random.normal(size=2300)
        ours, plain = (k(LEVELS).fit(X[:300], y[:300]) for k in (QuantileRegressor, QuantileSVR))
        ratios.append(pinball(y, ours.predict(X)) / pinball(y, plain.predict(X)))
    assert np.mean(ratios) < 1.05


def test_a_skewed_target_on_fifty_inputs_is_covered():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 10, 13_000), random.integers(0, 5, 13_000)])
    level = 0.2 * X[:, 0] + 0.3 * X[:, 1]
    y = random.lognormal(level, 0.3 + 0.1 * level)
    model = QuantileRegressor(BAND).fit(X[:3000], y[:3000])
    assert 0.88 <= coverage(model, X[3000:], y[3000:]) <= 0.92


@each_regressor
def test_copied_rows_do_not_narrow_the_band_of_new_rows(kind):
    X, y, _ = hills(200)
    new = hills(500, seed=1)[0]
    once, thrice = (kind(BAND).fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 3))
    assert np.diff(thrice.predict(new)).mean() > 0.85 * np.diff(once.predict(new)).mean()


@pytest.mark.parametrize("wild", [1e3, 1e6])
def test_one_wild_target_does_not_move_the_quantiles(wild):
    X, y = wave()

    def error(y):
        return np.abs(QuantileRegressor(LEVELS).fit(X, y).predict(GRID) - true_wave(LEVELS)).mean()

    assert error(np.r_[wild, y[1:]]) < 1.2 * error(y)


def test_an_expectile_feels_a_wild_target():
    X, y = wave()
    y[0] = 1e3
    assert ExpectileRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.5)


@each_regressor
def test_weights_choose_between_two_populations(kind):
    X, y = wave(800)
    favoured = np.arange(800) % 2 == 0
    model = kind(LEVELS).fit(X, np.where(favoured, y, 3 - y), np.where(favoured, 1, 1e-4))
    expected = kind(LEVELS).fit(X[favoured], y[favoured]).predict(GRID)
    assert np.abs(model.predict(GRID) - expected).mean() < 0.03


@each_regressor
def test_integer_weights_are_much_like_repeated_rows(kind):
    X, y = wave()
    counts = np.random.default_rng(0).integers(1, 4, 500)
    repeated = kind(LEVELS).fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = kind(LEVELS).fit(X, y, counts)
    assert np.abs(weighted.predict(GRID) - repeated.predict(GRID)).mean() < 0.02 * y.std()


@each_regressor
def test_sorted_rows_fit_as_shuffled_ones_do(kind):
    X, y = wave()
    order = np.argsort(X[:, 0])
    assert_same(kind().fit(X[order], y[order]).predict(GRID), kind().fit(X, y).predict(GRID), y)


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(4), "holdout"])
def test_groups_of_near_copies_keep_the_band_honest(cv):
    random = np.random.default_rng(0)
    X, y, _ = hills(200)
    groups = np.repeat(np.arange(200), 4)
    X, y = (
        X[groups] + 1e-3 * random.normal(size=(800, 3)),
        y[groups] + 1e-3 * random.normal(size=800),
    )
    model = QuantileRegressor(BAND, cv=cv).fit(X, y, groups=groups)
    assert 0.84 < coverage(model, *hills(3000, seed=1)[:2]) < 0.96


@pytest.mark.parametrize("cv", [TimeSeriesSplit(4, gap=10), GroupKFold(3), KFold(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_the_svr_validates_on_exactly_the_given_splits(cv, monkeypatch):
    X, y = wave(600)
    groups, used, select = np.arange(600) // 50, [], _core.Task.select

    def spy(task, splits, *grid):
        used.extend(splits)
        return select(task, splits, *grid)

    monkeypatch.setattr(_core.Task, "select", spy)
    QuantileRegressor(cv=cv).fit(X, y, groups=groups)
    given = list(cv.split(X, y, groups))
    seen = np.unique(np.concatenate([test for _, test in given]))
    expected = [(kept, test) for train, test in given if len(kept := np.intersect1d(train, seen))]
    seen = seen[np.argsort(y[seen])]  # The model holds its rows in the order of their targets.
    for (train, test, *_), sides in zip(used, expected, strict=True):
        assert_array_equal(np.sort(seen[train]), sides[0])
        assert_array_equal(np.sort(seen[test]), sides[1])


def test_forward_splits_give_a_random_walk_the_band_of_a_forecast():
    X, walks = np.arange(670.0)[:, None], np.random.default_rng(0).normal(size=(5, 670)).cumsum(1)

    def covered(cv):
        model = QuantileRegressor(BAND, cv=cv)
        return np.mean([coverage(model.fit(X[:600], y[:600]), X[610:], y[610:]) for y in walks])

    assert covered(TimeSeriesSplit(4, gap=10)) > 0.75


def test_mapie_conformalises_a_pipeline():
    covered = []
    for seed in range(4):
        pipeline = make_pipeline(StandardScaler(), QuantileRegressor())
        mapie = ConformalizedQuantileRegressor(pipeline, confidence_level=0.9)
        mapie.fit(*wave(200, seed)).conformalize(*wave(400, seed + 10))
        X, y = wave(1000, seed + 20)
        low, high = mapie.predict_interval(X)[1][:, :, 0].T
        covered.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


@each_regressor
def test_far_from_the_data_the_levels_are_the_unconditional_ones(kind):
    X, y = wave()
    model = kind(LEVELS).fit(X, y)
    assert not model.novelty(X).any()
    rising = model.novelty([[1.02], [1.3], [1.5], [5]])
    assert rising[0] == 0 < rising[1] < rising[2] < rising[3] == 1
    far = [[-1e300], [-10], [1e6]]
    assert_array_equal(model.novelty(far), 1)
    if loss_of(kind) == "quantile":
        expected = np.quantile(y, LEVELS, method="inverted_cdf")
    else:
        expected = [stats.expectile(y, level) for level in LEVELS]
    assert_allclose(model.predict(far), [expected] * 3, atol=1e-9)


def test_a_wide_gap_between_the_rows_is_novel():
    x, y = wave()
    X = x + 9 * (np.arange(500) % 2)[:, None]
    novelty = QuantileRegressor().fit(X, y).novelty([[0.5], [5], [9.5]])
    assert novelty[0] == novelty[2] == 0
    assert novelty[1] > 0.5


def test_verbose_shows_a_bar_that_completes(capsys):
    QuantileRegressor().fit(*wave(50))
    assert not capsys.readouterr().err
    QuantileRegressor(verbose=True).fit(*wave(50))
    assert "QuantileRegressor: 100%" in capsys.readouterr().err

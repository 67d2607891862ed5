"""Data that has broken other libraries of this kind, with the right answer for each."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

from kertile import ExpectileSVR, QuantileSVR
from reference import best_constant, losses
from samples import (
    GRID,
    LEVELS,
    assert_same,
    each_estimator,
    each_svr,
    hills,
    loss_of,
    wave,
)


@each_estimator
@pytest.mark.filterwarnings("ignore:At level")
def test_levels_never_cross_and_keep_the_callers_order(kind):
    X, y = wave(60)
    levels, queries = np.arange(1, 100) / 100, np.linspace(-1, 2, 301)[:, None]
    predicted = kind(levels).fit(X, y).predict(queries)
    assert np.all(np.diff(predicted, axis=1) >= 0)
    assert_array_equal(kind(levels[::-1]).fit(X, y).predict(queries), predicted[:, ::-1])


@each_estimator
def test_the_shape_of_the_levels_is_that_of_the_predictions(kind):
    X, y = wave(40)
    alone = kind(0.3).fit(X, y).predict(GRID)
    assert alone.shape == (len(GRID),)
    assert_array_equal(kind([0.3]).fit(X, y).predict(GRID), alone[:, None])
    assert_array_equal(kind((0.3, 0.3)).fit(X, y).predict(GRID), np.c_[alone, alone])


@each_estimator
@pytest.mark.parametrize("level", [0.999, 0.001])
def test_a_level_beyond_the_data_warns(kind, level):
    with pytest.warns(UserWarning, match=r"0\.2 rows"):
        model = kind(level).fit(*wave(200))
    assert np.isfinite(model.predict(GRID)).all()


@each_estimator
def test_the_units_of_y_do_not_matter(kind):
    X, y = wave()
    expected = kind(LEVELS).fit(X, y).predict(GRID)
    for scale, shift in (1e-6, 0), (1e-2, 0), (1e9, 0), (1e-200, 0), (1e200, 0), (1, 1e9):
        predicted = kind(LEVELS).fit(X, scale * y + shift).predict(GRID)
        assert_same((predicted - shift) / scale, expected, y)


@each_estimator
def test_the_units_of_each_column_do_not_matter(kind):
    X, y, _ = hills(200)
    moved = X * [1e-200, 1e200, 1] + [0, 0, -1e8]
    assert_same(kind(LEVELS).fit(moved, y).predict(moved), kind(LEVELS).fit(X, y).predict(X), y)


def assert_time_stamps_fit(model):
    steps, (X, y) = np.arange(500)[:, None], wave()
    y = y[np.argsort(X[:, 0])]
    expected = model.fit(steps, y).predict(steps)
    assert model.score(steps, y) > 0.4
    for stamps in 1.7e9 + steps, 1_700_000_000 + steps:
        assert_same(model.fit(stamps, y).predict(stamps), expected, y)


@each_estimator
def test_time_stamps_fit_like_small_numbers(kind):
    assert_time_stamps_fit(kind(LEVELS))


@each_svr
def test_time_stamps_fit_without_standardizing(kind):
    assert_time_stamps_fit(kind(LEVELS, standardize=False))


@each_estimator
def test_constant_columns_change_nothing(kind):
    X, y = wave(200)

    def padded(X, value):
        return np.c_[np.zeros(len(X)), X, np.full(len(X), value)]

    model = kind(LEVELS).fit(padded(X, 1e9), y)
    assert_same(model.predict(padded(GRID, 1e9)), kind(LEVELS).fit(X, y).predict(GRID), y)


@each_estimator
@pytest.mark.parametrize("value", [3.5, 0.0, -1e200])
def test_a_constant_target_is_predicted_at_every_level(kind, value):
    model = kind(LEVELS).fit(wave()[0], np.full(500, value))
    assert_allclose(model.predict(np.r_[GRID, [[1e6]]]), value, rtol=1e-12)


@each_estimator
def test_constant_features_give_the_unconditional_level(kind):
    X, y = np.ones((101, 2)), np.arange(1.0, 102)
    level, expected = {"quantile": (0.9, 91), "expectile": (0.5, 51)}[loss_of(kind)]
    assert_same(kind(level).fit(X, y).predict(X[:1]), expected, y)


@each_estimator
def test_identical_points_get_their_own_level(kind):
    x, noise = np.repeat([0.0, 1, 2], 101), np.linspace(0, 1, 101)
    model = kind(0.9).fit(x[:, None], 10 * x + np.tile(noise, 3))
    expected = 10 * np.arange(3) + best_constant(noise, loss_of(kind), 0.9)
    assert_allclose(model.predict([[0], [1], [2]]), expected, atol=0.1)


@each_estimator
@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.filterwarnings("ignore:At level")
def test_very_few_rows_fit_or_say_how_many_are_needed(kind, rows):
    X, y = wave(rows)
    try:
        predicted = kind().fit(X, y).predict(X)
    except ValueError as error:
        assert f"n_samples={rows}" in str(error) and "at least" in str(error)
    else:
        assert np.all((y.min() - 1e-9 <= predicted) & (predicted <= y.max() + 1e-9))


@pytest.mark.parametrize(
    ("kind", "level", "expected"),
    [(QuantileSVR, 0.25, 3), (QuantileSVR, 0.5, 10), (ExpectileSVR, 0.5, 7.6)],
)
def test_weights_by_eye(kind, level, expected):
    model = kind(level, lam=1e-3, width=1.0).fit(np.zeros((4, 1)), [1, 2, 3, 10], [1, 1, 1, 7])
    assert model.predict([[0]]) == pytest.approx([expected], abs=0.01)


@each_svr
def test_integer_weights_are_repeated_rows(kind):
    X, y = wave(100)
    counts = np.random.default_rng(0).integers(0, 4, 100)
    model = kind(LEVELS, lam=1e-3, width=0.7, tol=1e-12)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(GRID)
    assert_same(model.fit(X, y, counts).predict(GRID), repeated, y, share=1e-5)


@each_estimator
def test_weights_shift_the_levels_and_their_scale_does_not(kind):
    X, y = np.zeros((40, 1)), np.tile([1.0, 2, 3, 10], 10)
    weights = np.tile([1, 1, 1, 7], 10)
    expected = {"quantile": 10, "expectile": 7.6}[loss_of(kind)]
    assert_same(kind().fit(X, y, weights).predict(X[:1]), expected, y)
    X, y, weights = hills(100)
    expected = kind(LEVELS).fit(X, y, weights).predict(X)
    for scale in 1000, 1e-300, 1e300:
        assert_same(kind(LEVELS).fit(X, y, scale * weights).predict(X), expected, y)


@each_estimator
def test_rows_of_weight_zero_are_left_out(kind):
    X, y = wave(150)
    weights = np.arange(150) % 3 > 0
    expected = kind(LEVELS).fit(X[weights], y[weights]).predict(GRID)
    X[~weights], y[~weights] = 1e6, -1e6
    assert_same(kind(LEVELS).fit(X, y, weights).predict(GRID), expected, y[weights], share=1e-6)


@each_estimator
def test_targets_that_are_mostly_zero(kind):
    random = np.random.default_rng(0)
    X = random.uniform(size=(500, 1))
    y = np.where(X[:, 0] > 0.8, random.uniform(5, 7, 500), 0)
    predicted = kind().fit(X, y).predict(GRID)
    assert 0 <= predicted.min() <= predicted[GRID[:, 0] < 0.7].max() < 0.1
    assert predicted[GRID[:, 0] > 0.83].mean() == pytest.approx(6, abs=0.3)


@each_estimator
def test_predictions_stop_where_the_targets_pile_up(kind):
    X, _ = wave()
    noise = np.random.default_rng(1).normal(size=500)
    y = np.clip(1.3 * np.sin(2 * np.pi * X[:, 0]) + 0.2 * noise, 0, 1)
    predicted = kind(LEVELS).fit(X, y).predict(np.linspace(-1, 2, 301)[:, None])
    assert (predicted.min(), predicted.max()) == (0, 1)


@each_svr
def test_a_hopeless_problem_ends_and_warns_unless_it_is_solved(kind):
    X, y = wave(200)[0], np.random.default_rng(0).standard_cauchy(200)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = kind(lam=1e-12, width=1.0, standardize=False).fit(X, y)
    constant = losses(y - model.intercept_, loss_of(kind), 0.5).mean()
    assert caught or model.duality_gap_ <= 1e-3 * constant
    assert losses(y - model.predict(X), loss_of(kind), 0.5).mean() <= constant


@each_estimator
def test_far_queries_are_finite_and_ordered(kind):
    predicted = kind(LEVELS).fit(*wave(80)).predict([[-1.7e308], [1e30], [1.7e308]])
    assert np.all(np.abs(predicted) < 5) and np.all(np.diff(predicted) > 0)


@each_estimator
@pytest.mark.parametrize(
    ("clip", "bounds"), [(0.5, (-0.5, 0.5)), ((-0.2, 0.3), (-0.2, 0.3)), ((None, 0), (None, 0))]
)
def test_an_explicit_clip_is_in_the_units_of_y(kind, clip, bounds):
    predicted = kind(LEVELS, clip=clip).fit(*wave(100)).predict(GRID)
    assert predicted.max() == bounds[1]
    assert predicted.min() == bounds[0] if bounds[0] else predicted.min() < -1


# The Regressors' own tests hold them to the rest of this file.


def test_the_band_covers_and_widens_with_the_noise():
    model = QuantileSVR([0.05, 0.95]).fit(*wave(2000))
    X_new, y_new = wave(50_000, seed=1)
    assert_allclose(
        np.mean(y_new[:, None] <= model.predict(X_new), axis=0), [0.05, 0.95], atol=0.02
    )
    narrow, wide = np.diff(model.predict([[0.1], [0.9]]))[:, 0]
    assert wide / narrow == pytest.approx(3.7, rel=0.2)


@each_svr
def test_pure_noise_is_not_fitted(kind):
    ratios = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(2090, 3)), random.normal(size=2090)
        predicted = kind(LEVELS).fit(X[:90], y[:90]).predict(X[90:])
        constant = [best_constant(y[:90], loss_of(kind), level) for level in LEVELS]
        ours, plain = (
            losses(y[90:, None] - found, loss_of(kind), np.array(LEVELS)).mean()
            for found in (predicted, constant)
        )
        ratios.append(ours / plain)
    assert np.mean(ratios) < 1.05


@pytest.mark.parametrize("wild", [1e3, 1e6, -1e15, 1e37])
def test_one_wild_target_leaves_the_quantiles_alone(wild):
    X, y = wave()
    truth = np.sin(6 * GRID) + (0.1 + 0.5 * GRID) * norm.ppf(LEVELS)
    clean = np.abs(QuantileSVR(LEVELS).fit(X, y).predict(GRID) - truth).mean()
    y[0] = wild
    assert np.abs(QuantileSVR(LEVELS).fit(X, y).predict(GRID) - truth).mean() < 1.25 * clean


@each_svr
def test_sorted_rows_fit_as_well_as_shuffled_ones(kind):
    X, y = wave()
    order, new = np.argsort(X[:, 0]), wave(5000, seed=1)
    shuffled = kind(LEVELS).fit(X, y).score(*new)
    assert kind(LEVELS).fit(X[order], y[order]).score(*new) > shuffled - 0.02


def test_few_distinct_inputs_with_a_skewed_target_are_covered():
    random = np.random.default_rng(0)
    X = random.integers(0, [5, 10], size=(23_000, 2))
    y = np.exp(0.3 * X[:, 0] + 0.1 * X[:, 1] + 0.5 * random.normal(size=len(X)))
    low, high = QuantileSVR([0.05, 0.95]).fit(X[:3000], y[:3000]).predict(X[3000:]).T
    assert 0.88 <= np.mean((low <= y[3000:]) & (y[3000:] <= high)) <= 0.92

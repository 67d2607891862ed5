"""Updates, against the closed form, refits and known distributions."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, _core
from kertile._model import settings
from kertile._model.effects import Effects, update_effects
from kertile.metrics import interval_coverage, quantile_loss
from kertile.risk import TailRisk
from samples import assert_same, hills, wave
from saved_models import FOLDER

LEVELS = [0.05, 0.5, 0.95]
X, Y, WEIGHTS = hills(1000)
FRESH = hills(3000, seed=1)[:2]


def fed(model, X, y, size):
    model = copy.deepcopy(model)
    for first in range(0, len(y), size):
        model.partial_fit(X[first : first + size], y[first : first + size])
    return model


def loss(model, X=FRESH[0], y=FRESH[1]):
    return quantile_loss(y, model.predict(X), levels=LEVELS)


@pytest.fixture(scope="module")
def model():
    return QuantileRegressor(LEVELS).fit(X[:600], Y[:600])


@pytest.mark.parametrize("make", [QuantileRegressor, ExpectileRegressor, lambda: TailRisk(0.2)])
def test_a_first_call_is_fit_and_a_second_changes_the_model(make):
    first = X[:60], Y[:60], WEIGHTS[:60]
    model = make().partial_fit(*first)
    assert_array_equal(model.predict(X), before := make().fit(*first).predict(X))
    assert model.partial_fit(X[60:70], Y[60:70] + 2) is model
    assert np.mean(model.predict(X[60:70]) > before[60:70]) > 0.5


def test_many_steps_stay_at_the_closed_form_and_near_a_refit(model):
    updated = fed(model, X[600:850], Y[600:850], 10)
    centre = updated._model_.stages.centre
    matrix = _core.covariances(centre.points, centre.points, centre.terms)
    exact = np.linalg.solve(
        matrix + np.diag(centre.noise * centre.solved.factors), centre.solved.targets
    )
    assert len(exact) == 850
    assert np.std(matrix @ (centre.coef - exact)) < 0.1 * np.sqrt(centre.noise.mean())
    assert_array_equal(updated.feature_importances_, model.feature_importances_)
    assert loss(updated) < 1.02 * loss(QuantileRegressor(LEVELS).fit(X[:850], Y[:850]))


def test_a_small_batch_moves_the_curves_little(model):
    moves = fed(model, X[600:605], Y[600:605], 5).predict(FRESH[0]) - model.predict(FRESH[0])
    assert 0 < np.abs(moves).mean() < 0.01 * Y.std()


@pytest.mark.parametrize("size", [40, 400])
def test_cells_learn_a_new_region(size):
    x, y = wave(1600)
    is_old = x[:, 0] < 0.75
    before = QuantileRegressor(LEVELS, cache_size=2).fit(x[is_old], y[is_old])
    after = fed(before, x[~is_old], y[~is_old], size)
    grid = np.linspace(0.05, 0.98, 30)[:, None]
    assert len(before._model_.stages.centre.bounds) > 2
    assert_allclose(after.predict(grid)[:, 1], np.sin(6 * grid[:, 0]), atol=0.2)
    assert before.novelty([[1.2]]) > after.novelty([[1.2]]) == 0


def test_a_stream_that_starts_with_one_row_ends_as_a_refit_does():
    with pytest.warns(UserWarning, match="At level"):
        model = QuantileRegressor(LEVELS).partial_fit(X[:1], Y[:1])
    model = fed(fed(model, X[1:7], Y[1:7], 1), X[7:], Y[7:], 50)
    assert 0.87 < interval_coverage(FRESH[1], model.predict_interval(FRESH[0])) < 0.93
    assert loss(model) < 1.02 * loss(QuantileRegressor(LEVELS).fit(X, Y))


def test_a_kernel_from_little_but_zeros_is_learned_again_when_other_targets_come():
    rows, y = X[:130], np.r_[np.zeros(100), 1e-3, Y[101:130]]
    model = QuantileRegressor(LEVELS).fit(rows[:101], y[:101]).partial_fit(rows[101:], y[101:])
    assert_array_equal(model.predict(X), QuantileRegressor(LEVELS).fit(rows, y).predict(X))


@pytest.mark.parametrize("noise", [0.15, 0.6])
def test_the_band_follows_the_new_rows_errors(noise, monkeypatch):
    monkeypatch.setattr(settings, "YOUNG_ROWS", 0)
    model = QuantileRegressor(LEVELS).fit(*hills(200, 1)[:2])
    model = fed(model, *hills(1200, 1, seed=2, noise=noise)[:2], 100)
    later, y, _ = hills(3000, 1, seed=1, noise=noise)
    assert 0.87 < interval_coverage(y, model.predict_interval(later)) < 0.93


@pytest.mark.parametrize("sites", [1, 4, 30])
def test_a_new_site_is_learned_and_the_others_stay(sites):
    r = np.random.default_rng(0)
    codes, effects = r.integers(sites, size=300), r.normal(0, 2, sites)
    table = pd.DataFrame({"x": X[:300, 0], "site": [f"site {code}" for code in codes]})
    before = QuantileRegressor(LEVELS).fit(table, table.x + effects[codes] + r.normal(0, 0.3, 300))
    new = pd.DataFrame({"x": X[300:360, 0], "site": "new"})
    after = fed(before, new, new.x + 3 + r.normal(0, 0.3, 60), 20)
    grid = pd.DataFrame({"x": [-1.0, 0, 1], "site": "new"})
    assert_allclose(after.predict(grid), np.add.outer([-1, 0, 1], [2.5, 3, 3.5]), atol=0.35)
    assert np.abs(after.predict(table) - before.predict(table)).mean() < 0.06
    assert np.isfinite(after.predict(grid.assign(site="another"))).all()


def test_effects_are_the_normal_posterior():
    prior = Effects(np.array([0, 2]), np.array([1.0, 0]), np.array([0.5, 2]))
    labels, response = np.array([[0], [3], [3]]), np.array([4.0, 1, 4])
    effects, others = update_effects(prior, labels, response, np.ones(3))
    assert_allclose(effects.predict(np.array([[0], [3], [9]])), [[2, 2, 0], [1 / 3, 0.4, 2]])
    assert_allclose(others, [[1, 8 / 3, 2 / 3], [0.5, 2 / 3, 2 / 3]])


@pytest.mark.parametrize("place", ["target", "input"])
def test_a_wild_value_does_no_harm(model, place):
    rows, y = X[600:610].copy(), Y[600:610].copy()
    clean = fed(model, rows, y, 10)
    (y if place == "target" else rows[:, 2])[0] = 99999
    assert loss(fed(model, rows, y, 10)) < 1.01 * loss(clean)


def test_rows_that_are_sent_twice_count_once(model):
    assert_array_equal(fed(model, X[500:600], Y[500:600], 50).predict(X), model.predict(X))


def test_weights_are_in_the_units_of_the_first_ones():
    def pull(first, second):
        model = ExpectileRegressor().fit(X[:100], Y[:100], first * WEIGHTS[:100])
        before = model.predict(X[100:104])
        model.partial_fit(X[100:105], Y[100:105] + 0.5, second * np.array([1, 1, 1, 1, 0]))
        return model.predict(X[100:104]) - before

    assert_allclose(pull(1e6, 1e6), usual := pull(1, 1), atol=1e-6)
    assert np.abs(pull(1e6, 1)).max() < 1e-3 * np.abs(usual).max()


def test_atoms_and_automatic_bounds_follow_the_targets():
    x = np.random.default_rng(0).uniform(0, 1, (400, 1))
    counts = np.floor(4 * x[:, 0])
    model = QuantileRegressor().fit(x[:300], counts[:300])
    assert model.partial_fit(x[300:310], counts[300:310]).clip_ == (0, 3)
    model.partial_fit(1 + x[300:] / 4, np.full(100, 4.0))
    assert model.clip_[0] == 0
    assert_array_equal(model.predict([[0.6], [1.15]]), [2, 4])
    fixed = QuantileRegressor(clip=2).fit(x[:50], counts[:50])
    assert fixed.partial_fit(x[:5], np.full(5, 9)).clip_ == (-2, 2)


def test_a_calibration_gains_the_scores_of_the_unseen_rows(model):
    whole = copy.deepcopy(model).calibrate(X[600:720], Y[600:720])
    parts = copy.deepcopy(model).calibrate(X[600:700], Y[600:700])
    parts.partial_fit(X[700:720], Y[700:720])
    assert_allclose(parts.calibration_scores_, whole.calibration_scores_)


def test_a_failed_update_changes_nothing():
    table = pd.DataFrame({"x": X[:50, 0], "site": list("ab") * 25})
    model = QuantileRegressor().fit(table, Y[:50])
    before = pickle.dumps(model)
    for y, message in (np.nan, "NaN"), (1e200, "too large"):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(table[:1].assign(site="c"), [y])
        assert pickle.dumps(model) == before


def test_a_saved_model_goes_on_as_the_original(model, tmp_path):
    model = fed(model, X[600:610], Y[600:610], 10)
    model.save(tmp_path / "model")
    pair = (
        fed(each, X[610:620], Y[610:620], 10) for each in (model, kertile.load(tmp_path / "model"))
    )
    assert_array_equal(*(each.predict(X) for each in pair))


def test_groups_keep_their_shared_noise():
    groups = np.arange(200) // 10
    y = Y[:200] + np.random.default_rng(0).normal(size=20)[groups]
    model = QuantileRegressor().fit(X[:200], y, groups=groups)
    before = model.predict(X)
    assert_same(model.partial_fit(X[200:201], before[200:201]).predict(X), before, y)


def test_models_that_cannot_take_in_rows_say_to_fit_again():
    old = pickle.loads((FOLDER / "format_1/QuantileRegressor.pickle").read_bytes())[0]
    constant = QuantileRegressor(cv=list(KFold(2).split(X[:10]))).fit(X[:10], np.zeros(10))
    for model in old, constant:
        with pytest.raises(ValueError, match="fit it again"):
            model.partial_fit(X[:5, : model.n_features_in_], Y[:5])


def walks(count, days):
    """Return random walks with little noise, a row for each series and day."""
    r = np.random.default_rng(0)
    y = r.normal(size=(days, count)).cumsum(axis=0) + r.normal(0, 10, count)
    dates = pd.date_range("2020-01-01", periods=days).repeat(count)
    table = pd.DataFrame({"day": dates, "shop": np.tile(list("abcdef"[:count]), days)})
    return table, y.ravel() + r.normal(0, 0.1, y.size)


@pytest.mark.parametrize(("count", "days"), [(1, 1), (1, 30), (5, 1)])
def test_a_walk_is_forecast_from_its_latest_value(count, days):
    table, y = walks(count, 131)
    cut = 100 * count
    model = QuantileRegressor(LEVELS).fit(table[:cut], y[:cut])
    one_step = np.ptp(model.predict(table[cut : cut + count]), axis=1).mean()
    model = fed(model, table[cut:-count], y[cut:-count], count * days)
    low, middle, high = model.predict(table[-count:]).T
    assert_allclose(middle, y[-2 * count : -count], atol=0.8)
    assert np.mean(high - low) == pytest.approx(one_step, rel=0.25)
    again = fed(model, table[cut:-count], y[cut:-count], 100)
    assert_array_equal(again.predict(table[-count:]), model.predict(table[-count:]))


def test_a_series_that_begins_later_finds_its_own_level():
    table, y = walks(5, 111)
    y[4::5] += 30
    is_old, is_new = (table.index < 500) & (table.shop != "e"), slice(500, -5)
    model = QuantileRegressor().fit(table[is_old], y[is_old])
    model = fed(model, table[is_new], y[is_new], 5)
    assert_allclose(model.predict(table[-5:]), y[-10:-5], atol=1)


def test_several_targets_are_updated_each_as_if_alone():
    both = np.column_stack([Y, -X[:, 1]])
    models = [
        fed(QuantileRegressor().fit(X[:50], y[:50]), X[50:60], y[50:60], 10) for y in (both, Y)
    ]
    assert_array_equal(models[0].predict(X)[:, 0], models[1].predict(X))

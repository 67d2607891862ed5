"""Selection: listed grids, the pruned search, and the splits that they use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from kertile import ExpectileSVR
from reference import losses
from samples import GRID, LEVELS, assert_same, each_svr, hills, loss_of, wave

PLAIN = {"standardize": False, "clip": None, "tol": 1e-8}


def refitted_loss(model, X, y, splits):
    """Return the mean validation loss of separate fits, one to each split."""
    loss = loss_of(type(model))
    residuals = (y[test] - model.fit(X[train], y[train]).predict(X[test]) for train, test in splits)
    return np.mean([losses(residual, loss, model.levels_).mean() for residual in residuals])


@each_svr
def test_a_listed_grid_is_solved_whole_and_each_level_takes_its_best(kind):
    lams, widths = [1e-5, 1e-1, 1e-3], [0.05, 0.7]
    model = kind([0.9, 0.2], lam=lams, width=widths).fit(*wave(150))
    results = model.cv_results_
    assert {len(column) for column in results.values()} == {12}
    solved = set(zip(results["level"], results["lam"], results["width"], strict=True))
    assert solved == {(t, lam, width) for t in (0.9, 0.2) for lam in lams for width in widths}
    for level, lam, width in zip(model.levels_, model.lam_, model.width_, strict=True):
        best = np.argmin(np.where(results["level"] == level, results["mean_loss"], np.inf))
        assert (lam, width) == (results["lam"][best], results["width"][best])


@each_svr
def test_the_model_is_refitted_on_all_rows(kind):
    X, y = wave(150)
    chosen = kind(0.8, tol=1e-8).fit(X, y)
    fixed = kind(0.8, lam=chosen.lam_, width=chosen.width_, tol=1e-8).fit(X, y)
    assert_same(chosen.predict(GRID), fixed.predict(GRID), y, share=1e-3)


@each_svr
@pytest.mark.parametrize("splitter", [TimeSeriesSplit(4, gap=10), GroupKFold(3)], ids=repr)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_exactly_the_given_splits_are_used(kind, splitter):
    X = np.arange(600.0)[:, None]
    y, groups = np.random.default_rng(0).normal(size=600).cumsum(), np.arange(600) // 50
    splits = list(splitter.split(X, y, groups))
    expected = refitted_loss(kind(0.7, lam=1e-3, width=40.0, **PLAIN), X, y, splits)
    for cv in splitter, splits:
        model = kind(0.7, lam=[1e-3], width=40.0, cv=cv, **PLAIN).fit(X, y, groups=groups)
        assert_allclose(model.cv_results_["mean_loss"], expected, rtol=1e-3)


@each_svr
def test_validation_losses_are_clipped_and_in_the_units_of_y(kind):
    X, y = wave(100)
    test = np.arange(60, 100)
    model = kind(0.7, lam=[1e-3], width=1.0, clip=(300, 300), cv=[(np.arange(60), test)])
    expected = losses(1000 * y[test] - 300, loss_of(kind), 0.7).mean()
    assert_allclose(model.fit(X, 1000 * y).cv_results_["mean_loss"], expected)


@each_svr
def test_holdout_keeps_the_model_of_just_over_half_the_rows(kind):
    X, y = wave(101)
    model = kind(0.7, lam=[1e-2, 1e-4], width=0.3, cv="holdout", **PLAIN).fit(X, y)
    trained = np.isin(X[:, 0], model.support_vectors_)
    assert trained.sum() == 51
    held_out_loss = losses(y - model.predict(X), loss_of(kind), 0.7)[~trained].mean()
    assert_allclose(model.cv_results_["mean_loss"].min(), held_out_loss, rtol=1e-3)


@each_svr
@pytest.mark.parametrize("cv", [5, "holdout"])
def test_no_group_is_on_both_sides(kind, cv):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X = random.normal(size=(60, 2))[groups] + 1e-4 * random.normal(size=(300, 2))
    y = random.normal(size=60)[groups] + 0.05 * random.normal(size=300)  # Alike, but no copies.
    grid = {"lam": [1e-1, 1e-5], "width": 0.05, "cv": cv}
    leaky, grouped = (kind(**grid).fit(X, y, groups=g).cv_results_ for g in (None, groups))
    constant = losses(y - np.median(y), loss_of(kind), 0.5).mean()
    assert leaky["mean_loss"].min() < 0.3 * constant < 0.7 * constant < grouped["mean_loss"].min()


@each_svr
def test_random_state_decides_the_folds(kind):
    X, y = wave(80)
    first, again, other = (
        kind(lam=[1e-3], width=1.0, random_state=seed).fit(X, y).cv_results_["mean_loss"]
        for seed in (3, np.random.RandomState(3), 4)
    )
    assert_array_equal(first, again)
    assert first != other


@each_svr
@pytest.mark.parametrize("features", [1, 4])
def test_the_pruned_search_is_near_the_full_grid(kind, features):
    X, y, _ = hills(300, features)
    X_new, y_new, _ = hills(5000, features, seed=1)
    pruned = kind(LEVELS).fit(X, y)
    full = kind(LEVELS, lam=np.geomspace(1e-7, 1e-1, 10), width=np.geomspace(0.2, 20, 10)).fit(X, y)
    assert len(pruned.cv_results_["lam"]) < len(full.cv_results_["lam"]) / 2
    assert 1 - pruned.score(X_new, y_new) < 1.05 * (1 - full.score(X_new, y_new))


@each_svr
@pytest.mark.parametrize(("frequency", "noise"), [(100, 0.05), (0.3, 1e-3)])
@pytest.mark.parametrize("rows", [500, 600])
def test_the_search_goes_as_far_as_the_data_ask(kind, frequency, noise, rows):
    random = np.random.default_rng(0)
    X = random.uniform(size=(rows, 1))
    y = np.sin(frequency * X[:, 0]) + noise * random.normal(size=rows)
    model = kind().fit(X, y)
    assert np.abs(model.predict(GRID) - np.sin(frequency * GRID[:, 0])).mean() < noise
    if frequency > 1:
        widths = model.cv_results_["width"]
        assert widths.min() < model.width_ < widths.max() / 5


@each_svr
@pytest.mark.parametrize("fixed", [{"lam": 1e-3}, {"width": 0.8}])
def test_one_axis_can_be_searched_alone(kind, fixed):
    ((name, value),) = fixed.items()
    model = kind(**fixed).fit(*wave(200))
    assert set(model.cv_results_[name]) == {value}
    assert np.abs(model.predict(GRID) - np.sin(6 * GRID[:, 0])).mean() < 0.1


@each_svr
def test_many_levels_search_a_few_and_lose_little(kind):
    X, y = wave(300)
    levels = np.arange(1, 20) / 20
    many = kind(levels).fit(X, y)
    assert len(set(many.cv_results_["level"])) < 10
    assert many.dual_coef_.shape == (len(many.support_vectors_), 19)
    X_new, y_new = wave(5000, seed=1)
    together, alone = many.predict(X_new)[:, 5], kind(0.3).fit(X, y).predict(X_new)
    loss = [losses(y_new - found, loss_of(kind), 0.3).mean() for found in (together, alone)]
    assert loss[0] < 1.03 * loss[1]


@each_svr
def test_verbose_shows_a_progress_bar_and_the_default_is_silent(kind, capfd):
    kind().fit(*wave(50))
    assert capfd.readouterr() == ("", "")
    kind(verbose=True).fit(*wave(50))
    assert "solves" in capfd.readouterr().err


@each_svr
def test_fine_detail_on_a_trend_is_found(kind):
    random = np.random.default_rng(0)
    X = random.uniform(size=(600, 1))
    y = 10 * X[:, 0] ** 2 + 0.5 * np.sin(150 * X[:, 0]) + 0.1 * random.normal(size=600)
    truth = 10 * GRID[:, 0] ** 2 + 0.5 * np.sin(150 * GRID[:, 0])
    assert np.abs(kind().fit(X, y).predict(GRID) - truth).mean() < 0.1


@each_svr
@pytest.mark.parametrize("kernel", ["gaussian", "manhattan"])
def test_kept_distances_change_nothing(kind, kernel):
    X, y, _ = hills(200, features=20)
    grid = {"kernel": kernel, "lam": [1e-2, 1e-4], "width": [5.0, 20.0], "tol": 1e-8}
    kept, computed = (kind(0.7, cache_size=size, **grid).fit(X, y) for size in (1024, 0.5))
    assert_allclose(kept.cv_results_["mean_loss"], computed.cv_results_["mean_loss"], rtol=1e-3)
    assert_same(kept.predict(X), computed.predict(X), y, share=1e-3)


@each_svr
@pytest.mark.parametrize("seed", range(4))
def test_a_change_of_units_leaves_the_choice_exactly_as_it_was(kind, seed):
    X, y, weights = hills(120, seed=seed)
    plain = kind(LEVELS).fit(X, y, weights)
    other = kind(LEVELS).fit(0.3 * X + 7, 1e-6 * y, 1000 * weights)
    assert_array_equal(other.lam_, plain.lam_)
    assert_array_equal(other.width_, plain.width_)


@each_svr
def test_the_search_on_many_rows_is_near_a_full_grid(kind):
    X, y, _ = hills(600, features=2)
    pruned = kind(0.8, column_weights=None).fit(X, y).cv_results_
    grid = {"lam": np.geomspace(1e-6, 1e-2, 7), "width": np.geomspace(0.5, 8, 6), "tol": 0.01}
    full = kind(0.8, **grid).fit(X, y).cv_results_
    assert len(set(zip(pruned["lam"], pruned["width"], strict=True))) == len(pruned["lam"]) < 20
    assert pruned["mean_loss"].min() < 1.02 * full["mean_loss"].min()


@each_svr
def test_candidates_measured_in_single_precision_score_as_in_double(kind):
    X, y, _ = hills(1100)
    grid = {"lam": [1e-3, 1e-5, 1e-7], "width": 3.0, "cv": 2}
    single, double = (kind(0.8, cache_size=size, **grid).fit(X, y) for size in (1024, 30))
    assert_allclose(single.cv_results_["mean_loss"], double.cv_results_["mean_loss"], rtol=3e-3)


def test_a_faint_direction_without_noise_is_not_left_to_a_narrow_kernel():
    common, y = np.random.default_rng(0).uniform(size=(2, 600))
    X = np.c_[common, common + 0.05 * y]
    results = ExpectileSVR(column_weights=None).fit(X, y).cv_results_
    full = ExpectileSVR(lam=results["lam"].min(), width=np.geomspace(0.1, 10, 7)).fit(X, y)
    assert results["mean_loss"].min() < 3 * full.cv_results_["mean_loss"].min()

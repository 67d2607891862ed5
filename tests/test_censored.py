"""Fits to censored targets, against known laws and Kaplan and Meier's estimate."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, UnidentifiedWarning, metrics

pytestmark = pytest.mark.filterwarnings("ignore::kertile.UnidentifiedWarning")

LEVELS = np.array([0.1, 0.25, 0.5, 0.75])
ROWS = 500


def survival(seed, rows=ROWS):
    """About 40% are censored, at bounds that depend on the inputs. Fresh rows follow."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows + 1000, 3))
    law = stats.lognorm(0.5, scale=np.exp(np.sin(5 * X[:, 0]) + X[:, 1]))
    real = law.rvs(random_state=rng)
    bounds = rng.exponential(4.5 * np.exp(X[:, 1] - X[:, 2]))
    return X, np.minimum(real, bounds), real >= bounds, real, law


def fit(X, y, censored=None, levels=LEVELS, kind=QuantileRegressor, **keywords):
    return kind(levels, n_jobs=1).fit(X, y, censored=censored, **keywords)


@pytest.fixture(scope="module")
def small():
    X, y, censored = (part[:150] for part in survival(0)[:3])
    return fit(X, y, censored), X, y, censored


def test_the_error_is_near_that_of_the_uncensored_fit_and_the_band_is_honest():
    errors, below = np.zeros(2), []
    for seed in range(3):
        X, y, censored, real, law = survival(seed)
        assert 0.35 < censored.mean() < 0.45
        models = fit(X[:ROWS], y[:ROWS], censored[:ROWS]), fit(X[:ROWS], real[:ROWS])
        truth = law.ppf(LEVELS[:, None]).T[ROWS:]
        errors += [np.abs(model.predict(X[ROWS:]) - truth).mean() for model in models]
        below.append(law.cdf(models[0].predict(X, [0.05, 0.95]).T)[:, ROWS:].mean(axis=1))
    assert errors[0] < 1.5 * errors[1]
    assert np.mean(below, axis=0) == pytest.approx([0.05, 0.95], abs=0.025)


def test_expectiles_with_weights_groups_and_folds():
    X, y, censored, real, _ = survival(3)
    weights, groups = np.random.default_rng(0).integers(4, size=ROWS), np.arange(ROWS) // 4
    model = ExpectileRegressor(n_jobs=1, cv=4)
    found, wanted = (
        model.fit(X[:ROWS], target[:ROWS], weights, groups, flags).predict(X[ROWS:])
        for target, flags in [(y, censored[:ROWS]), (real, None)]
    )
    assert y.mean() < 0.75 * real.mean()
    assert np.mean(found / wanted) == pytest.approx(1, abs=0.08) and np.std(found / wanted) < 0.2


def kaplan_meier(y, censored, weights, level):
    alive = Fraction(1)
    for time in np.unique(y[~censored]):
        alive *= 1 - Fraction(weights[(y == time) & ~censored].sum(), weights[y >= time].sum())
        if 1 - alive >= Fraction(str(level)):
            return time
    return np.inf


@pytest.mark.parametrize(("rows", "decimals"), [(3, 9), (40, 9), (150, 0), (150, 1)])
def test_without_inputs_the_quantiles_are_kaplan_and_meiers(rows, decimals):
    rng = np.random.default_rng(rows)
    real, bounds = rng.gamma(2, 3, rows), np.minimum(rng.uniform(0, 20, rows), 9)
    y, censored = np.minimum(real, bounds).round(decimals), real > bounds
    weights, X = rng.integers(1, 4, rows), np.ones((rows, 1))
    levels = np.round(np.arange(1, 40) * 0.025, 3)
    wanted = np.array([kaplan_meier(y, censored, weights.astype(object), p) for p in levels])
    model = fit(X, y, censored, 0.5, sample_weight=weights)
    found, is_given = model.predict(X[:1], levels)[0], np.isfinite(wanted)
    assert found[is_given] == pytest.approx(wanted[is_given], rel=1e-9)
    assert np.array_equal(levels <= model.identified_level(X[:1]) + 1e-9, is_given)
    assert np.all(found[~is_given] >= y.max())


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"risk": rng.random(900), "cover": rng.choice(["basic", "full"], 900)})
    law = stats.lognorm(0.8, scale=np.exp(X.risk))
    real = (rng.random(900) < 0.7) * law.rvs(random_state=rng)
    limits = np.where(X.cover == "basic", 1.5, 3.0)
    return fit(X, np.minimum(real, limits), real >= limits), X, law, limits


def test_a_limit_is_no_pile_and_no_bound_but_zero_is(claims):
    model, X, law, limits = claims
    found = model.predict_distribution(X)
    assert found.cdf(0).mean() == pytest.approx(0.3, abs=0.04) and model.clip_[0] == 0
    for limit in 1.5, 3.0:
        assert np.all(found.cdf(limit + 1e-6) - found.cdf(limit - 1e-6) < 1e-3)
    assert np.abs(found.cdf(limits) - 0.3 - 0.7 * law.cdf(limits)).mean() < 0.04
    assert np.all(model.predict(X, 0.99) > 3)


def test_levels_beyond_a_limit_are_said_to_be_unidentified(claims):
    model, X, law, _ = claims
    is_full = X.cover == "full"
    wanted = 0.3 + 0.7 * law.cdf(np.where(is_full, 3.0, 1.5))
    assert np.abs(model.identified_level(X) - wanted).mean() < 0.04
    with pytest.warns(UnidentifiedWarning, match=r"900 of 900 rows.*quantile at 0\.995"):
        model.predict(X, [0.5, 0.995])
    with pytest.warns(UnidentifiedWarning, match=r"quantile at 0\.95"):
        model.predict_interval(X)
    with pytest.warns(UnidentifiedWarning, match=r"2 of 2 rows.*quantile at 0\.99"):
        model.explain(X[:2], (0.5, 0.99))
    assert "targets were censored" in model.summary() and "covers" not in model.summary()


@pytest.mark.filterwarnings("error")
def test_identified_levels_give_no_warning(claims):
    model, X = claims[:2]
    assert model.predict(X, 0.35).shape == (900,)


@pytest.mark.parametrize("zeros", [0, 0.75])
def test_a_mean_beyond_a_limit_is_unidentified(zeros):
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    real = (rng.random(200) > zeros) * rng.exponential(1 + X[:, 0])
    model = fit(X, np.minimum(real, 1.5), real >= 1.5, 0.5, ExpectileRegressor)
    with pytest.warns(UnidentifiedWarning, match="200 of 200 rows.*expectile"):
        assert model.predict(X).mean() > 1.15 * np.minimum(real, 1.5).mean()


def test_sold_out_days_forecast_the_demand_in_whole_numbers():
    rng, days = np.random.default_rng(0), np.arange(428)
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=428)})
    demand = stats.poisson(12 * (1 + 0.5 * (days % 7 < 2)))
    real, stock = demand.rvs(random_state=rng), np.round(demand.mean() + rng.integers(-2, 6, 428))
    model = fit(X[:400], np.minimum(real, stock)[:400], (real >= stock)[:400])
    found = model.predict(X[400:])
    assert model.time_ == "day" and np.array_equal(found, found.round())
    assert np.abs(found - demand.ppf(LEVELS[:, None]).T[400:]).mean() < 0.8


def test_no_censored_row_is_the_plain_fit(small):
    _, X, y, censored = small
    plain = fit(X, y)
    assert np.array_equal(fit(X, y, np.zeros(150, bool)).predict(X), plain.predict(X))
    assert np.all(plain.identified_level(X) == 1)
    left_out = fit(X, y, censored, sample_weight=~censored)
    assert np.array_equal(left_out.predict(X), fit(X[~censored], y[~censored]).predict(X))


def test_order_and_copies_change_nothing(small):
    model, X, y, censored = small
    rows = np.random.default_rng(0).permutation(300) % 150
    assert fit(X[rows], y[rows], censored[rows]).predict(X) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("kind", "effort"), [(QuantileRegressor, "high"), (ExpectileRegressor, "normal")]
)
def test_with_a_constraint_reasons_and_saving(small, kind, effort, tmp_path):
    _, X, y, censored = small
    model = kind(LEVELS, monotonic_cst=[0, 1, 0], effort=effort, n_jobs=1)
    model.fit(X, y, censored=censored).save(tmp_path / "model")
    loaded = kertile.load(tmp_path / "model")
    found = loaded.predict(X)
    assert np.array_equal(found, model.predict(X))
    assert np.all(loaded.predict(X + np.array([0, 0.1, 0])) >= found)
    truth = np.exp(np.sin(5 * X[:, 0]) + X[:, 1])
    assert np.median(found[:, 2] / truth) == pytest.approx(1, abs=0.2)
    assert np.median(loaded.identified_level(X)) > 0.5
    assert "never fall" in loaded.summary() and "before the" not in loaded.summary()
    reasons = loaded.explain(X[:3], 0.25)
    assert reasons.base_values + reasons.values.sum(axis=1) == pytest.approx(found[:3, 1])


def test_several_targets_have_flags_of_their_own(small):
    model, X, y, censored = small
    flags = pd.DataFrame({"a": censored, "b": False})
    both = fit(X, np.c_[y, y], flags)
    plain = fit(X, y)
    assert np.array_equal(both.predict(X), np.stack([model.predict(X), plain.predict(X)], 1))
    assert both.identified_level(X).shape == (150, 2)
    scores = model.score(X, y, censored=censored), plain.score(X, y)
    assert both.score(X, np.c_[y, y], censored=flags) == pytest.approx(np.mean(scores), abs=0.005)
    with pytest.raises(ValueError, match=r"shape \(150, 2\)"):
        fit(X, np.c_[y, y], censored)


@pytest.mark.filterwarnings("ignore:At level")
@pytest.mark.parametrize("kind", [QuantileRegressor, ExpectileRegressor])
@pytest.mark.parametrize(
    ("y", "censored"),
    [
        (np.arange(12.0), np.arange(12) > 0),
        (np.arange(12.0) - 20, np.arange(12) < 11),
        (np.arange(12) % 2 * 5.0, np.arange(12) % 2),
        (np.full(12, 3.0), np.arange(12) % 2),
        (np.arange(12) // 3 * 1e200, np.arange(12) < 3),
    ],
)
def test_tiny_and_degenerate_tables(kind, y, censored):
    X = np.random.default_rng(0).random((12, 2))
    X[0, 0] = np.nan
    model = fit(X, y, censored, kind=kind)
    found = model.predict(X)
    assert np.isfinite(found).all() and np.all(np.diff(found) >= 0)
    assert np.all(model.predict(X, 0.99) >= np.median(y)) and "censored" in model.summary()


@pytest.mark.parametrize(
    ("censored", "message"),
    [([True] * 150, "All targets are"), ([0, 1], "shape"), ([np.nan] * 150, "nan in row 0")],
)
def test_bad_flags_leave_the_model_as_it_was(small, censored, message):
    model, X, y, _ = small
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, censored=censored)
    assert np.array_equal(model.predict(X), before)


def test_what_would_take_bounds_for_targets_is_refused(small):
    model, X, y, censored = small
    for call in model.partial_fit, model.calibrate, model.score:
        with pytest.raises(ValueError, match="fitted to censored targets"):
            call(X, y)
    with pytest.raises(ValueError, match="backtest would take"):
        kertile.backtest(model, X, y, horizon=5)
    with pytest.raises(ValueError, match="needs `censored`"):
        metrics.loss_scorer()(model, X, y)
    for scorer in metrics.crps_scorer(), metrics.interval_scorer():
        with pytest.raises(ValueError, match="beyond their bounds"):
            scorer(model, X, y, censored=censored)
    with pytest.raises(ValueError, match="The expectile loss depends"):
        fit(X[:20], y[:20], None, 0.5, ExpectileRegressor).score(X, y, censored=censored)


def test_the_score_prefers_the_model_that_knew(small):
    model, X, y, _ = small
    fresh, seen, censored, real, _ = survival(9)
    score = model.score(fresh, seen, censored=censored)
    assert score > fit(X, y).score(fresh, seen, censored=censored) + 0.05
    exact = metrics.d2_score(real, model.predict(fresh), levels=LEVELS)
    assert model.score(fresh, real, censored=False) == exact


def test_saving_keeps_what_is_identified_and_a_new_fit_forgets_it(claims, tmp_path):
    model, X = claims[:2]
    model.save(tmp_path / "model")
    for loaded in kertile.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(loaded.identified_level(X), model.identified_level(X))
        assert loaded.summary() == model.summary()
    assert np.all(loaded.fit(X[:20], X.risk[:20]).identified_level(X) == 1)


def test_pipelines_and_searches_pass_the_flags_on():
    X, y, censored = (part[:60] for part in survival(0)[:3])
    pipeline = make_pipeline(StandardScaler(), QuantileRegressor(n_jobs=1))
    pipeline.fit(X[30:], y[30:], quantileregressor__censored=censored[30:])
    wanted = metrics.censored_quantile_loss(
        y[:30], pipeline.predict(X[:30]), levels=0.5, censored=censored[:30], X=X[:30]
    )
    with sklearn.config_context(enable_metadata_routing=True):
        score = pipeline.score(X[:30], y[:30], censored=censored[:30])
        for scoring, expected in (metrics.loss_scorer(), -wanted), (None, score):
            search = GridSearchCV(pipeline, {}, scoring=scoring, cv=KFold(2), refit=False)
            results = search.fit(X, y, censored=censored).cv_results_
            assert results["split0_test_score"] == pytest.approx([expected])

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scoringrules
import sklearn
from scipy.optimize import minimize_scalar
from scipy.stats import kstest
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kertile import ExpectileSVR, QuantileRegressor, QuantileSVR, metrics

LEVELS = [0.9, 0.1, 0.5]


@pytest.fixture
def sample():
    r = np.random.default_rng(0)
    y = r.lognormal(size=200)
    return y, y[:, None] + r.normal(size=(200, 3)), r.integers(0, 4, 200)


def test_losses_by_eye():
    y, predictions = [0, 4], [[1, 1], [2, 2]]  # Residuals of -1 and 2.
    each = {"levels": [0.25, 0.5], "average": False}
    assert metrics.quantile_loss(y, predictions, **each) == pytest.approx([0.625, 0.75])
    assert metrics.expectile_loss(y, predictions, **each) == pytest.approx([0.875, 1.25])
    assert metrics.expectile_loss(y, predictions, levels=[0.25, 0.5]) == pytest.approx(1.0625)


def test_d2_agrees_with_scikit_learn(sample):
    y, predictions, weight = sample
    given = {"y_true": y, "y_pred": predictions[:, 0], "sample_weight": weight}
    assert metrics.d2_score(**given, levels=0.8) == pytest.approx(
        d2_pinball_score(**given, alpha=0.8)
    )
    assert metrics.d2_score(**given, levels=0.5, loss="expectile") == pytest.approx(
        r2_score(**given)
    )


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_best_constant_expectile_scores_zero_in_any_unit(sample, unit):
    y = sample[0]
    best = minimize_scalar(lambda c: np.mean(np.where(y > c, 0.99, 0.01) * (y - c) ** 2)).x
    score = metrics.d2_score(unit * y, np.full(200, unit * best), levels=0.99, loss="expectile")
    assert score == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("loss", ["quantile", "expectile"])
def test_d2_of_a_constant_target(loss):
    assert metrics.d2_score([2, 2], [2, 2], levels=0.3, loss=loss) == 1
    assert metrics.d2_score([2, 2], [2, 3], levels=0.3, loss=loss) == 0


@pytest.mark.parametrize(
    "metric",
    [metrics.quantile_loss, metrics.expectile_loss, metrics.d2_score, metrics.quantile_coverage],
)
def test_weights_equal_repeated_rows(sample, metric):
    y, predictions, weight = sample
    repeated = metric(y.repeat(weight), predictions.repeat(weight, axis=0), levels=LEVELS)
    assert metric(y, predictions, levels=LEVELS, sample_weight=weight) == pytest.approx(repeated)


def test_coverage_of_tied_targets():
    y = [0] * 6 + [1, 2, 3, 4]
    zeros = np.zeros((10, 3))
    assert metrics.quantile_coverage(y, zeros, levels=LEVELS) == pytest.approx([0.6, 0.1, 0.5])
    assert metrics.quantile_coverage(y, np.full(10, 0.01), levels=0.1) == 0.6
    assert metrics.quantile_coverage(y, np.full(10, 0.01), levels=0.1, atol=0.05) == 0.1
    assert metrics.interval_coverage(y, [[0, 2]] * 10) == 0.8


@pytest.mark.parametrize("make", [metrics.loss_scorer, metrics.d2_scorer])
@pytest.mark.parametrize(("loss", "best"), [("quantile", 8.5), ("expectile", 7.1)])
def test_scorers_choose_the_level_and_not_the_mean(make, loss, best):
    y = np.tile(np.linspace(0, 10, 101), 2)  # The 0.85 expectile of U(0, 10) is 7.04.
    grid = {"constant": [5.0, 7.1, 8.5, 9.9]}
    search = GridSearchCV(DummyRegressor(strategy="constant"), grid, scoring=make(0.85, loss), cv=2)
    assert search.fit(y[:, None], y).best_params_ == {"constant": best}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"levels": 95}, "levels.*95"),
        ({"levels": [0.1, 0.9]}, "column for each of the 2 levels"),
        ({"y_true": [1, np.nan]}, "y_true"),
        ({"y_true": np.ma.masked_equal([1, 2], 2)}, "y_true has masked"),
        ({"y_pred": [1, np.inf]}, "y_pred"),
        ({"sample_weight": [1, -1]}, "sample_weight"),
        ({"sample_weight": [0, 0]}, "sample_weight"),
        ({"loss": "huber"}, "loss.*huber"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        metrics.d2_score(**{"y_true": [1, 2], "y_pred": [1, 2], "levels": 0.5, **change})


def test_the_interval_score_agrees_with_scoringrules(sample):
    y, predictions, weight = sample
    ends = np.sort(predictions[:, :2])
    expected = np.average(scoringrules.interval_score(y, *ends.T, 0.2), weights=weight)
    score = metrics.interval_score(y, ends, coverage=0.8, sample_weight=weight)
    assert score == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("holder", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_coverage_by_group_by_eye(holder):
    y, by = [1, 5, 1, 1, 5, 5], holder(["b", "b", "a", None, None, "c"])
    found = metrics.coverage_by_group(y, [[0, 2]] * 6, by, sample_weight=[3, 1, 1, 1, 1, 0])
    assert found == pytest.approx({"b": 0.75, "a": 1, None: 0.5})
    found = metrics.coverage_by_group(y, [2] * 6, by, levels=0.9)
    assert found == {"b": 0.5, "a": 1, None: 0.5, "c": 0}
    with pytest.raises(ValueError, match="one label for each of the 5 rows"):
        metrics.coverage_by_group(y[1:], [[0, 2]] * 5, by)


def test_several_targets_are_each_judged_alone(sample):
    y, predictions, weight = sample
    parts = [(y, predictions), (100 * y[::-1], 90 * predictions[::-1])]
    Y, stacked = (np.stack(side, axis=1) for side in zip(*parts, strict=True))

    def both(metric, columns=slice(None), **given):
        each = [metric(own, p[:, columns], sample_weight=weight, **given) for own, p in parts]
        return metric(pd.DataFrame(Y), stacked[..., columns], sample_weight=weight, **given), each

    for whole, each in (
        both(metrics.quantile_loss, levels=LEVELS),
        both(metrics.expectile_loss, 0, levels=0.9),
        both(metrics.d2_score, levels=LEVELS),
        both(metrics.interval_score, [1, 0], coverage=0.8),
        both(metrics.interval_coverage, [1, 0]),
    ):
        assert whole == pytest.approx(np.mean(each))
    for whole, each in (
        both(metrics.quantile_loss, levels=LEVELS, average=False),
        both(metrics.quantile_coverage, levels=LEVELS),
        both(metrics.quantile_coverage, 0, levels=0.9),
    ):
        np.testing.assert_allclose(whole, each, strict=True)
    with pytest.raises(ValueError, match=r"must have shape \(200, 2, 3\)"):
        metrics.quantile_loss(Y, stacked.swapaxes(1, 2), levels=LEVELS)


def _svr(kind=QuantileSVR, levels=LEVELS):
    return kind(levels, lam=1e-3, width=1.0, n_jobs=1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"lam": [1e-3]}, cv=2),
        lambda model: TransformedTargetRegressor(model, func=np.cbrt, inverse_func=lambda z: z**3),
    ],
)
@pytest.mark.parametrize(
    ("kind", "metric"),
    [(QuantileSVR, metrics.quantile_loss), (ExpectileSVR, metrics.expectile_loss)],
)
def test_scorers_take_the_models_levels_and_refuse_others(sample, wrap, kind, metric):
    y, X, _ = sample
    model = wrap(_svr(kind)).fit(X, y)
    expected = -metric(y, model.predict(X), levels=LEVELS)
    for levels in None, LEVELS, np.float32(sorted(LEVELS)):
        assert metrics.loss_scorer(levels)(model, X, y) == pytest.approx(expected)
    for make in metrics.loss_scorer, metrics.d2_scorer:
        with pytest.raises(ValueError, match=r"0.95\], but the model predicts \[0.9, 0.1, 0.5\]"):
            make([0.05, 0.5, 0.95])(model, X, y)


def test_another_librarys_model_needs_levels(sample):
    y, X, _ = sample
    with pytest.raises(ValueError, match="DummyRegressor does not say which levels"):
        metrics.loss_scorer()(DummyRegressor().fit(X, y), X, y)


def test_scorers_serve_several_targets_and_pipelines(sample):
    y, X, _ = sample
    Y = np.column_stack([y, X[:, 0]])
    model = make_pipeline(StandardScaler(), _svr()).fit(X, Y)
    assert metrics.d2_scorer()(model, X, Y) == pytest.approx(model.score(X, Y))
    ends = model.predict(X)
    expected = scoringrules.interval_score(Y, ends[..., 1], ends[..., 0], 0.2).mean()
    scorer = pickle.loads(pickle.dumps(metrics.interval_scorer(0.8)))
    assert scorer(model, X, Y) == pytest.approx(-expected)
    with pytest.raises(ValueError, match=r"needs predict_interval.*ExpectileSVR"):
        scorer(_svr(ExpectileSVR).fit(X, y), X, y)


def test_weights_are_routed_to_scorers(sample):
    y, X, weight = sample
    train, test = next(KFold(2).split(X))
    predictions = _svr().fit(X[train], y[train]).predict(X[test])
    loss = metrics.quantile_loss(y[test], predictions, levels=LEVELS, sample_weight=weight[test])
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.loss_scorer().set_score_request(sample_weight=True)
        model = _svr().set_fit_request(sample_weight=False)
        given = {"cv": [(train, test)], "params": {"sample_weight": weight}}
        assert cross_val_score(model, X, y, scoring=scorer, **given) == pytest.approx([-loss])


def test_a_weighted_search_takes_several_scorers(sample):
    y, X, weight = sample
    scoring = {"loss": metrics.loss_scorer(), "interval": metrics.interval_scorer(0.8)}
    search = GridSearchCV(_svr(), {"lam": [1e3, 1e-3]}, scoring=scoring, refit="interval", cv=2)
    assert search.fit(X, y, sample_weight=weight).best_params_ == {"lam": 1e-3}


def _counts(rows, seed):
    r = np.random.default_rng(seed)
    X = r.random((rows, 1))
    return X, r.poisson(0.3 + 2 * X[:, 0])


def test_crps_agrees_with_scoringrules(sample):
    y, X, weight = sample
    laws = QuantileRegressor(n_jobs=1).fit(X[:, :1], y).predict_distribution(X[:, 1:2])
    levels = (np.arange(4000) + 0.5) / 4000
    each = scoringrules.crps_quantile(y, laws.quantile(levels), levels)
    assert metrics.crps(y, laws, sample_weight=weight) == pytest.approx(
        np.average(each, weights=weight), rel=1e-3
    )
    with pytest.raises(ValueError, match=r"1 × 199 targets, but the distributions have \[200\]"):
        metrics.crps(y[1:], laws)
    with pytest.raises(TypeError, match="predict_distribution"):
        metrics.crps(y, X)


def test_the_crps_scorer_of_counts_is_near_the_true_laws():
    (X, y), (fresh, z) = _counts(600, 0), _counts(2000, 1)
    model = make_pipeline(StandardScaler(), QuantileRegressor(n_jobs=1))
    model.fit(X, np.column_stack([y, 3 * y]))
    best = 2 * scoringrules.crps_poisson(z, 0.3 + 2 * fresh[:, 0]).mean()
    score = metrics.crps_scorer()(model, fresh, np.column_stack([z, 3 * z]))
    assert best < -score < 1.04 * best


def test_pit_values_of_counts_are_uniform():
    laws = (
        QuantileRegressor(n_jobs=1).fit(*_counts(200, 0)).predict_distribution(_counts(3000, 1)[0])
    )
    y = laws.sample(1, random_state=1)[:, 0]
    assert kstest(metrics.pit(y, laws), "uniform").pvalue > 0.01
    assert kstest(laws.cdf(y), "uniform").pvalue < 1e-9

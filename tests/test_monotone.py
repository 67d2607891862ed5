"""`monotonic_cst`: the guarantee, its cost in loss, and its errors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from sklearn.base import clone

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, metrics
from kertile._curves import Curves

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
SIGNS = {"a": 1, "b": -1, "count": 1}
TARGETS = {
    "waves": lambda signal, random: signal,
    "skewed": lambda signal, random: np.exp(signal),
    "zeros": lambda signal, random: np.maximum(signal, 0),
    "two piles": lambda signal, random: np.clip(signal, -0.5, 1),
    "inner pile": lambda signal, random: np.where(np.abs(signal) < 0.6, 0, signal),
    "counts": lambda signal, random: 1.0 * random.poisson(np.exp(signal / 2)),
}


def random_table(random, rows, target="waves", dated=False):
    """The truth breaks every constraint, and its noise changes with the constrained columns."""
    X = pd.DataFrame(random.random((rows, 3)), columns=["a", "b", "free"])
    X["count"], X["site"] = random.poisson(1.5, rows), random.choice(list("xyz"), rows)
    waves = np.sin(X[["a", "b", "count"]] * random.uniform(1, 7, 3) + random.uniform(0, 6, 3))
    signal = waves["a"] * (1 + X.free) + waves["b"] * waves["count"] + X.a + (X.site == "x")
    signal += (0.1 + X.a * X.b) * random.normal(size=rows)
    if dated:
        X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows), "D")
        signal += np.arange(rows) / rows
    X.loc[random.random(rows) < 0.03, "free"] = np.nan
    return X, TARGETS[target](signal.to_numpy() - signal.median(), random)


def ordered_pairs(random, X, signs=SIGNS, rows=150):
    """Return rows, and the same moved up in some constrained columns, by a hair or by far."""
    low = X.sample(rows, replace=True, random_state=random).reset_index(drop=True)
    low = low.astype(dict.fromkeys(signs, float))
    low.loc[random.random(rows) < 0.05, "site"] = "new"
    low.loc[random.random(rows) < 0.05, "free"] = 40.0
    if "day" in low:
        low["day"] += pd.to_timedelta(random.choice([0, 200, -400], rows), "D")
    for name in signs:
        low[name] += random.choice([0, 0.1, 3, 1e6], rows, p=[0.3, 0.5, 0.15, 0.05]) * (
            random.normal(size=rows)
        )
        low.loc[random.random(rows) < 0.03, name] = np.nan
    high = low.copy()
    for name, sign in signs.items():
        high[name] += sign * 10 ** random.uniform(-6, 1.5, rows) * (random.random(rows) < 0.5)
    return low, high


def assert_rises(low, high):
    """Rounding aside."""
    assert np.isfinite(low).all() and np.all(high >= low - 1e-13 * (1 + np.abs(low)))


def assert_ordered(model, random, X, signs=SIGNS):
    low, high = ordered_pairs(random, X, signs)
    levels = np.r_[1e-9, np.sort(expit(random.normal(0, 4, 40))), 1 - 1e-9]
    below, above = model.predict(low, levels), model.predict(high, levels)
    assert_rises(below, above)
    assert_rises(below[:, :-1], below[:, 1:])
    assert np.any(above > below)
    if isinstance(model, QuantileRegressor):
        first, second = model.predict_distribution(low), model.predict_distribution(high)
        values = np.quantile(below, random.random(20))[None]
        assert_rises(second.cdf(values), first.cdf(values))
        assert_rises(first.mean(), second.mean())
        assert_rises(model.predict_interval(low, 0.83), model.predict_interval(high, 0.83))


@pytest.mark.parametrize(("seed", "target"), list(enumerate(TARGETS)))
def test_no_pair_of_rows_is_out_of_order_at_any_level(seed, target):
    random = np.random.default_rng(seed)
    X, y = random_table(random, 150, target)
    assert_ordered(QuantileRegressor(monotonic_cst=SIGNS, n_jobs=1).fit(X, y), random, X)


@pytest.mark.parametrize("target", ["skewed", "zeros"])
def test_nor_at_any_expectile(target):
    random = np.random.default_rng(10)
    X, y = random_table(random, 150, target)
    y = np.maximum(y - 0.5, 0) if target == "zeros" else y
    assert_ordered(ExpectileRegressor(monotonic_cst=SIGNS, n_jobs=1).fit(X, y), random, X)


def test_the_order_outlasts_forecasts_calibration_new_rows_and_saving(tmp_path):
    random = np.random.default_rng(11)
    X, y = random_table(random, 260, dated=True)
    model = QuantileRegressor(monotonic_cst=SIGNS, n_jobs=1).fit(X[:160], y[:160])
    model.calibrate(X[160:220], y[160:220], by="site")
    for rows in slice(220, 225), slice(225, 260):
        model.partial_fit(X[rows], y[rows])
    model.save(tmp_path / "model.zip")
    for copy in kertile.load(tmp_path / "model.zip"), pickle.loads(pickle.dumps(model)):
        assert copy.monotonic_cst == SIGNS
        assert np.array_equal(
            copy.predict_interval(X[:40], 0.7), model.predict_interval(X[:40], 0.7)
        )
    assert_ordered(model.calibrate(X[160:], y[160:]), random, X)
    with pytest.raises(ValueError, match="by='count' is under monotonic_cst"):
        model.calibrate(X, y, by="count")


def test_the_time_itself_may_be_constrained():
    random = np.random.default_rng(12)
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=500)})
    y = np.arange(200) / 50 + np.sin(np.arange(200) / 8) + 0.2 * random.normal(size=200)
    model = QuantileRegressor(LEVELS, monotonic_cst=[1], n_jobs=1).fit(days[100:300], y)
    curves = model.predict(days)
    assert_rises(curves[:-1], curves[1:])
    assert curves[299, 2] - curves[100, 2] > 2


def test_curves_of_one_pattern_keep_the_order_of_their_knots():
    random, levels = np.random.default_rng(0), np.array([1e-3, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999])
    low = random.exponential(size=(200, 7)).cumsum(axis=1)
    high, scores = np.sort(low + random.exponential(size=low.shape)), np.linspace(-5, 5, 99)[None]
    assert np.any(Curves(levels, high).at(scores) < Curves(levels, low).at(scores))
    below, above = (Curves(levels, knots, low[0]) for knots in (low, high))
    assert np.all(above.at(scores) >= below.at(scores))
    assert np.allclose(below.invert(below.at(scores))[0], scores)
    assert np.allclose(below.at(ndtri(levels)[None]), low)


TRUTHS = {
    "sum": lambda a, b, c, noise: 2 * a + (b > 0.5) + np.sin(6 * c) + 0.4 * noise,
    "slope": lambda a, b, c, noise: 2 * a * (1 + np.sin(6 * c)) + b + 0.2 * noise,
    "maximum": lambda a, b, c, noise: 3 * np.maximum(a, b) + c + 0.15 * noise,
    "growing noise": lambda a, b, c, noise: 3 * a + b * c + (0.1 + 0.6 * a) * noise,
}


@pytest.mark.parametrize("estimator", [QuantileRegressor, ExpectileRegressor])
def test_a_true_constraint_does_not_raise_the_loss(estimator):
    random, ratios = np.random.default_rng(0), []
    for truth in TRUTHS.values():
        X = random.random((3200, 3))
        y = truth(*X.T, random.normal(size=len(X)))
        free, bound = (
            1
            - estimator(LEVELS, monotonic_cst=signs, n_jobs=1)
            .fit(X[:200], y[:200])
            .score(X[200:], y[200:])
            for signs in (None, [1, 1, 0])
        )
        ratios.append(bound / free)
    assert np.mean(ratios) < 1 and max(ratios) < 1.02


def test_it_follows_the_free_model_on_a_designed_table_with_almost_no_noise():
    """Twenty designs are each tried at 14 speeds, and the model must tell them apart."""
    random = np.random.default_rng(0)
    designs, speeds = random.random((20, 4)).repeat(14, axis=0), np.tile(np.linspace(0, 1, 14), 20)
    drag = speeds * (5 + designs[:, 0]) + np.sin(5 * speeds + 4 * designs[:, 1]) * designs[:, 2] / 2
    X, y = np.c_[designs, speeds], np.exp(drag + 0.01 * random.normal(size=280))
    train, test = np.split(random.permutation(280), [190])
    free, bound = (
        QuantileRegressor(monotonic_cst=signs, n_jobs=1)
        .fit(X[train], y[train])
        .predict(X[test], LEVELS)
        for signs in (None, [0, 0, 0, 0, 1])
    )
    misfit = (bound - free)[:, 2] / np.ptp(free, axis=1)
    assert np.sqrt(np.mean(misfit**2)) < 0.15


def test_a_false_constraint_gives_a_flat_band_that_still_covers():
    random = np.random.default_rng(0)
    X = random.random((2300, 2))
    y = -3 * X[:, 0] + X[:, 1] + 0.1 * random.normal(size=len(X))
    model = QuantileRegressor(monotonic_cst=[1, 0], n_jobs=1).fit(X[:300], y[:300])
    assert 0.86 < metrics.interval_coverage(y[300:], model.predict_interval(X[300:])) < 0.94
    assert np.abs(model.predict(X[300:]) - (X[300:, 1] - 1.5)).mean() < 0.2
    assert "Predictions never fall with x0." in model.summary()


def test_a_trend_goes_on_past_the_data_and_new_rows_bend_it():
    random = np.random.default_rng(0)
    x = np.r_[random.uniform(0, 10, 200), random.uniform(10, 20, 100)][:, None]
    y = np.minimum(2 * x[:, 0], 20 + x[:, 0] / 5) + 0.3 * random.normal(size=300)
    model = QuantileRegressor(monotonic_cst=[1], n_jobs=1).fit(x[:200], y[:200])
    assert model.predict([[-2], [12]]) == pytest.approx([-4, 24], abs=0.5)
    assert model.partial_fit(x[200:], y[200:]).predict([[18]]) == pytest.approx(23.6, abs=0.5)


def test_every_spelling_means_the_same():
    X, y = random_table(np.random.default_rng(0), 100)
    X = X[["a", "b", "site"]]
    model = QuantileRegressor(monotonic_cst=np.array([1.0, -1, 0]), n_jobs=1)
    expected = model.fit(X, y).predict(X)
    for signs in {"b": -1, "a": 1, "site": 0}, {0: 1, 1: -1}, pd.Series({"b": -1, "a": 1}):
        found = clone(model).set_params(monotonic_cst=signs).fit(X, y).predict(X)
        assert np.array_equal(found, expected)
    free, zeros = (QuantileRegressor(monotonic_cst=c).fit(X, y).predict(X) for c in (None, [0] * 3))
    assert np.array_equal(free, zeros)


@pytest.mark.parametrize(
    "column",
    [
        np.ones(30),
        np.full(30, np.nan),
        np.arange(30) == 3,
        np.arange(30) * 5e306,
        np.arange(30) * 1e-320,
    ],
    ids=["constant", "empty", "rare", "huge", "tiny"],
)
def test_a_degenerate_column_may_be_constrained(column):
    random = np.random.default_rng(0)
    X = np.column_stack([column, random.random(30)])
    model = QuantileRegressor(monotonic_cst=[1, 0], n_jobs=1).fit(X, X[:, 1] + random.random(30))
    found = model.predict([[value, 0.5] for value in (-1.7e308, 0, 1e-319, 1, 1e307, 1.7e308)])
    assert_rises(found[:-1], found[1:])


@pytest.mark.parametrize(
    ("signs", "message"),
    [
        ({"site": 1}, "constrains column 'site', which holds text or categories"),
        ([0, 0, 0, 0, -1], "constrains column 'site'"),
        ({"age": 1}, "names the column 'age', which is not in X"),
        ({5: 1}, "names the column 5"),
        ([1, 0], "has 2 entries, but X has 5 columns"),
        ([2, 0, 0, 0, 0], "for column 'a' must be 1, -1 or 0; got 2"),
        ({"b": "up"}, "for column 'b' must be 1, -1 or 0; got 'up'"),
        ({"b": np.nan}, "for column 'b' must be 1, -1 or 0"),
        (1, "for each column, or a dict"),
    ],
)
def test_a_wrong_constraint_is_named(signs, message):
    with pytest.raises(ValueError, match=message):
        ExpectileRegressor(monotonic_cst=signs).fit(*random_table(np.random.default_rng(0), 20))


def test_names_need_a_table_that_has_them():
    with pytest.raises(ValueError, match="2 columns without names"):
        QuantileRegressor(monotonic_cst={"a": 1}).fit(np.eye(9, 2), np.arange(9))

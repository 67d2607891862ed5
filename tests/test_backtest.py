"""Rolling origins, against loops written out by hand and scikit-learn's own splits and losses."""

import dataclasses
import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from kertile import ExpectileSVR, QuantileRegressor, QuantileSVR, backtest, plot
from kertile.risk import TailRisk
from reference import losses
from samples import each_estimator, hills, loss_of

LEVELS = [0.9, 0.1, 0.5]
DAYS = pd.date_range("2024-01-01", periods=40)


def quick(levels=LEVELS):
    return QuantileSVR(levels, lam=0.01, width=1.0)


def on_x(seen=None):
    """A pipeline that drops the date, and notes each table that it is given."""

    def pick(X):
        (seen if seen is not None else []).append(X)
        return np.asarray(X["x"])[:, None]

    return make_pipeline(FunctionTransformer(pick), quick())


def panel(days=DAYS):
    """Return three shops' rows, shuffled."""
    r = np.random.default_rng(0)
    X = pd.DataFrame({"shop": np.tile(list("abc"), len(days)), "day": days.repeat(3)})
    X = X.assign(x=r.normal(size=len(X))).sample(frac=1, random_state=0)
    return X, X.x + r.normal(size=len(X))


@each_estimator
def test_rows_without_a_time_are_split_as_by_time_series_split(kind):
    X, y, _ = hills(60, 2)
    model = kind(LEVELS)
    result = backtest(model, X, y, horizon=10, origins=2)
    splits = list(TimeSeriesSplit(2, test_size=10).split(X))
    expected = np.array([clone(model).fit(X[a], y[a]).predict(X[b]) for a, b in splits])
    targets = y[40:].reshape(2, 10)
    assert not hasattr(model, "levels_")
    assert_array_equal(result.rows, np.arange(40, 60))
    assert_array_equal(result.origins, np.repeat([39, 49], 10))
    assert_array_equal(result.steps, np.arange(1, 11))
    assert_array_equal(result.predictions, expected.reshape(20, 3))
    each = [losses(targets - expected[..., i], loss_of(kind), t) for i, t in enumerate(LEVELS)]
    assert_allclose(result.loss, np.mean(each, axis=(0, 1)))
    inside = (expected[..., 1] <= targets) & (targets <= expected[..., 0])
    assert_allclose(result.coverage, inside.mean(axis=0))
    assert result.mean_coverage == pytest.approx(inside.mean())


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("horizon", [4, timedelta(days=4), np.timedelta64(96, "h")])
def test_a_shuffled_panel_is_cut_between_its_days_and_keeps_its_type(library, horizon):
    X, y = panel()
    given, seen = X if library == "pandas" else pl.from_pandas(X), []
    result = backtest(on_x(seen), given, y, horizon=horizon, origins=2)
    assert {type(table) for table in seen} == {type(given)}
    for table, days in zip(seen, [DAYS[:32], DAYS[32:36], DAYS[:36], DAYS[36:]], strict=True):
        assert_array_equal(np.asarray(table["day"]), days.repeat(3))
    assert_array_equal(result.origins, DAYS[[31, 35]].repeat(12))
    assert_array_equal(result.targets, y.iloc[result.rows])
    ahead = X.day.to_numpy()[result.rows] - result.origins
    assert_array_equal(result.horizons, ahead / np.timedelta64(1, "D") if horizon == 4 else ahead)


@pytest.mark.parametrize("convert", [list, np.array, lambda days: [day.date() for day in days]])
def test_listed_origins_may_overlap_and_run_off_the_end(convert):
    result = backtest(on_x(), *panel(), horizon=5, origins=convert(DAYS[[36, 20, 22]]))
    assert_array_equal(result.origins, DAYS[[20, 22, 36]].repeat([15, 15, 9]))
    assert_array_equal(result.pooled(5).counts, [9, 9, 9, 6, 6])


def test_a_length_of_time_steps_over_gaps():
    weekdays = pd.bdate_range("2024-01-01", "2024-01-30")
    X, y = panel(weekdays)
    result = backtest(on_x(), X, y, horizon=pd.Timedelta(days=1), origins=4)
    assert_array_equal(X.day.iloc[result.rows], weekdays[-4:].repeat(3))


def test_one_level_is_scored_alone_and_ties_count_fairly():
    X, y, _ = hills(100, 1)
    result = backtest(quick(0.8), X, y, horizon=20, origins=1)
    assert result.predictions.shape == (20,)
    assert result.mean_loss == pytest.approx(
        mean_pinball_loss(y[80:], result.predictions, alpha=0.8)
    )
    assert result.mean_coverage == np.mean(y[80:] <= result.predictions)
    tied = backtest(quick(), X, np.zeros(100), horizon=3)
    assert_allclose([*tied.coverage, tied.nominal_coverage], 0.8)


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_tail_risk_gives_breach_rates_and_the_joint_loss(side):
    r = np.random.default_rng(0)
    X, y, sign = r.normal(size=(160, 1)), r.normal(size=160), 1 if side == "lower" else -1
    result = backtest(TailRisk(0.2, side), X, y, horizon=80, origins=1)
    (q, e), later = sign * result.predictions.T, sign * y[80:]
    assert_array_equal(result.breach_rate.round(9), later < q)
    assert_allclose(result.loss, -np.maximum(q - later, 0) / (0.2 * e) + q / e + np.log(-e) - 1)
    assert str(result).splitlines()[-1].split() == ["nominal", "20.0%"]
    ax = plot.backtest_plot(result, ax=Figure().subplots())
    assert ax.get_ylabel() == "breach rate"
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.mean((later < q)[:6]))


def test_a_shortfall_that_is_no_loss_still_gives_breach_rates():
    X, y, _ = hills(80, 1)
    with pytest.warns(UserWarning, match="joint loss is NaN"):
        result = backtest(TailRisk(0.2), X, y + 100, horizon=20, origins=1)
    assert np.isnan(result.loss).all()
    assert 1 - result.mean_coverage == pytest.approx(
        np.mean(result.targets < result.predictions[:, 0])
    )


def test_the_result_is_frozen_prints_briefly_and_plots(capsys):
    X, y, _ = hills(200, 1)
    result = backtest(quick(), X, y, horizon=60, origins=2, verbose=True)
    assert "2/2" in capsys.readouterr().err
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.rows = None
    lines = [line.split() for line in repr(pickle.loads(pickle.dumps(result))).splitlines()]
    assert len(lines) == 13
    assert lines[1][:3] == ["1-6", "12", f"{result.loss[:6].mean():.4g}"]
    ax = plot.backtest_plot(result, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert_allclose(ax.lines[0].get_ydata(), result.coverage.reshape(15, 4).mean(axis=1))
    heights = [bar.get_height() for bar in ax.figure.axes[1].patches]
    assert_allclose(heights, result.loss.reshape(15, 4).mean(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "positive count"),
        ({"horizon": 2.5}, "positive count"),
        ({"horizon": timedelta(days=-1)}, "positive count"),
        ({"horizon": np.timedelta64(1, "M")}, "fixed length"),
        ({"horizon": 40}, "40 distinct times.*room for 0 origins"),
        ({"horizon": timedelta(days=10)}, "room for 3 origins"),
        ({"origins": 0}, "origins must be"),
        ({"origins": []}, "origins must be"),
        ({"origins": [10, 20]}, "sequence of dates"),
        ({"origins": [date(2023, 1, 1)]}, "too little to train on"),
        ({"origins": [date(2024, 2, 9)]}, "No row lies within"),
        ({"refit": False}, "QuantileSVR has no partial_fit"),
    ],
)
def test_what_the_data_cannot_give_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(on_x(), *panel(), **{"horizon": 3, **options})


def test_other_slips_are_named():
    X, y = panel()
    with pytest.raises(TypeError, match="got Ridge"):
        backtest(Ridge(), X, y, horizon=1)
    with pytest.raises(ValueError, match="no date column"):
        backtest(ExpectileSVR(), X[["x"]], y, horizon=timedelta(days=1))
    with pytest.raises(ValueError, match="inconsistent numbers"):
        backtest(on_x(), X, y[1:], horizon=1)
    with pytest.raises(ValueError, match="'day' of X gives no time for 3 rows"):
        backtest(on_x(), X.assign(day=X.day.where(X.day != DAYS[5])), y, horizon=1)


def test_without_refits_the_last_step_takes_in_the_new_rows():
    X, y, _ = hills(90, 2)
    model = make_pipeline(StandardScaler(), QuantileRegressor(LEVELS))
    result = backtest(model, X, y, horizon=5, origins=2, refit=False)
    scaler, regressor = model.fit(X[:80], y[:80])
    regressor.partial_fit(scaler.transform(X[80:85]), y[80:85])
    assert_array_equal(result.predictions[5:], model.predict(X[85:]))


@pytest.mark.parametrize("hold", [lambda table: table, lambda table: table.to_dict("list")])
def test_the_models_own_time_decides(hold):
    X, y = panel()
    X = X.assign(step=X.day.dt.day_of_year * 10, day=X.day.max() + (X.day.max() - X.day))
    result = backtest(QuantileRegressor(time="step"), hold(X), y, horizon=2, origins=[355])
    assert_array_equal(X.step.iloc[result.rows], np.repeat([360, 370], 3))


def test_origins_are_read_on_the_columns_own_clock():
    X, y = panel(DAYS.tz_localize("Asia/Tokyo"))
    result = backtest(on_x(), X, y, horizon=timedelta(days=1), origins=["2024-01-20"])
    assert set(X.day.iloc[result.rows]) == {pd.Timestamp("2024-01-21", tz="Asia/Tokyo")}

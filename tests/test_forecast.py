"""Forecasts from a column of times, against the known laws of generated series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm

from kertile import ExpectileRegressor, QuantileRegressor
from kertile.metrics import quantile_loss

LEVELS = np.array([0.05, 0.5, 0.95])


def days(count):
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=count)})


def fit(X, y, **parameters):
    return QuantileRegressor(LEVELS, n_jobs=1, **parameters).fit(X, y)


def chances(band, mean, deviation):
    """Return the chance that each row's band holds a normal target."""
    return norm.cdf(band[:, -1], mean, deviation) - norm.cdf(band[:, 0], mean, deviation)


def trend_and_week(seed):
    steps = np.arange(4 * 365)
    truth = 10 + 0.02 * steps + 2 * np.sin(2 * np.pi * steps / 7)
    return days(len(steps)), truth + np.random.default_rng(seed).normal(size=len(steps)), truth


def memory(random, count, share):
    return lfilter([np.sqrt(1 - share**2)], [1, -share], random.normal(size=count))


def assert_right(coverage):
    assert np.all((np.asarray(coverage) >= 0.87) & (np.asarray(coverage) <= 0.93)), coverage


def test_a_trend_and_a_week_go_on_for_a_year():
    quarters = []
    for seed in range(3):
        X, y, truth = trend_and_week(seed)
        model = fit(X[:1095], y[:1095])
        found = chances(model.predict(X[1095:]), truth[1095:], 1)
        quarters.append([part.mean() for part in np.array_split(found, 4)])
    assert model.time_ == "day"
    assert_right(np.mean(quarters, axis=0))


def test_rows_within_the_period_are_as_without_a_time():
    X, y, truth = trend_and_week(0)
    tested = np.random.default_rng(1).random(len(y)) < 0.25
    tested[[0, -1]] = False
    band, plain = (fit(X[~tested], y[~tested], time=t).predict(X[tested]) for t in ("auto", None))
    assert_array_equal(band, plain)
    assert_right(chances(band, truth[tested], 1).mean())


HORIZONS = np.array([1, 3, 10, 30, 100])


def test_the_band_of_a_random_walk_grows_as_the_root_of_the_horizon():
    X, found, widths = days(1100), [], []
    for seed in range(12):
        y = np.random.default_rng(seed).normal(size=1000).cumsum()
        band = fit(X[:1000], y).predict(X.iloc[999 + HORIZONS])
        found.append(chances(band, y[-1], np.sqrt(HORIZONS)))
        widths.append(band[:, -1] - band[:, 0])
    assert_right(np.mean(found, axis=0))
    assert_allclose(np.mean(widths, axis=0), 2 * norm.ppf(0.95) * np.sqrt(HORIZONS), rtol=0.12)


def panel(names, steps):
    return pd.DataFrame(
        {"shop": np.repeat(names, len(steps)), "day": np.tile(days(400).day[steps], len(names))}
    )


@pytest.mark.parametrize("names", [np.arange(1, 41), np.arange(40).astype(str) + " Street"])
def test_many_walks_in_one_table(names):
    steps = 4000 // len(names)
    y = np.random.default_rng(0).normal(size=(len(names), steps)).cumsum(axis=1)
    model, horizons = fit(panel(names, np.arange(steps)), y.ravel()), np.array([1, 3, steps // 4])
    band = model.predict(panel(names, steps - 1 + horizons))
    found = chances(band, y[:, -1].repeat(3), np.tile(np.sqrt(horizons), len(names)))
    assert_right(found.reshape(-1, 3).mean(axis=0))
    new = model.predict(panel(names[-1:] + names[-1:], [steps]))
    assert chances(new, 0, np.sqrt(steps + 1))[0] > 0.85


def test_series_that_never_share_a_time():
    random = np.random.default_rng(0)
    sensors, minutes = random.integers(6, size=1500), np.arange(1500)
    walks = random.normal(size=(1501, 6)).cumsum(axis=0)
    X = pd.DataFrame({"at": pd.Timestamp("2020") + pd.to_timedelta(minutes, "min")})
    model = fit(X.assign(sensor=np.array(list("abcdef"))[sensors]), walks[minutes, sensors])
    band = model.predict(
        pd.DataFrame({"at": X["at"].max() + pd.Timedelta("100min"), "sensor": list("abcdef")})
    )
    lasts = np.array([minutes[sensors == each].max() for each in range(6)])
    assert_right(chances(band, walks[lasts, np.arange(6)], np.sqrt(1599 - lasts)).mean())


def test_the_past_is_forecast_as_the_future_is():
    X, y, truth = trend_and_week(0)
    band = fit(X[700:], y[700:]).predict(X[400:700])
    assert_right(chances(band, truth[400:700], 1).mean())


def test_inputs_gaps_and_uneven_times():
    random = np.random.default_rng(0)
    steps = np.sort(random.uniform(0, 1000, 900))
    steps = steps[np.abs(steps - 400) > 60]
    X = pd.DataFrame(
        {
            "at": pd.Timestamp("2020") + pd.to_timedelta(steps, "D"),
            "x": random.uniform(-2, 2, len(steps)),
        }
    )
    X["booked"] = X["at"] - pd.to_timedelta(lead := random.uniform(0, 30, len(steps)), "D")
    truth = 0.01 * steps + X.x**2 + lead / 10
    y, past = truth + 0.3 * random.normal(size=len(steps)), steps < 800
    X.loc[[5, 50], "at"] = pd.NaT
    model = fit(X[past], y[past])
    assert model.time_ == "at"
    assert 0.85 < chances(model.predict(X[~past]), truth[~past], 0.3).mean() < 0.95
    assert np.abs(model.predict(X[~past])[:, 1] - truth[~past]).mean() < 0.12
    assert np.isfinite(model.predict(X.loc[[5]])).all()


def test_a_numbered_step_has_its_season_found():
    steps = np.arange(330.0)
    truth = 0.05 * steps + 3 * (steps % 12 == 3) + np.sin(2 * np.pi * steps / 12)
    y = truth + 0.3 * np.random.default_rng(0).normal(size=330)
    model = ExpectileRegressor(time=0).fit(steps[:300, None], y[:300])
    assert model.time_ == 0
    assert np.abs(model.predict(steps[300:, None]) - truth[300:]).mean() < 0.15


@pytest.mark.parametrize("rate", [0.02, -0.02])
def test_growth_and_decay_stay_exponential(rate):
    X = pd.DataFrame({"month": pd.date_range("2010", periods=144, freq="MS")})
    truth = 100 * np.exp(rate * np.arange(144) + 0.2 * np.sin(np.arange(144) * np.pi / 6))
    y = truth * np.exp(0.03 * np.random.default_rng(0).normal(size=144))
    assert_allclose(fit(X[:120], y[:120]).predict(X[120:])[:, 1], truth[120:], rtol=0.08)


def test_a_count_that_rises_in_steps_is_not_capped_at_its_last():
    y = np.arange(330) // 15
    assert fit(days(300), y[:300]).predict(days(330)[-1:])[0, 1] > 20


def test_a_band_follows_recent_errors():
    noise = np.random.default_rng(0).normal(size=1500)
    sizes = np.where(np.arange(1500) // 100 % 2, 3, 1)
    for end in 1390, 1490:
        band = fit(days(end), (sizes * noise)[:end]).predict(days(end + 1)[-1:])
        assert 0.8 < chances(band, 0, sizes[end])[0] < 0.98


def spells(random, count):
    """Return a deviation that wanders, with a memory of 50 steps."""
    return np.exp(0.5 * memory(random, count, 0.98))


def test_a_stormy_season_is_foreseen():
    X, sizes = days(5 * 365), np.exp(0.7 * np.sin(np.arange(5 * 365) * 2 * np.pi / 365))
    y = sizes * np.random.default_rng(0).normal(size=len(X))
    widths = np.ptp(fit(X[:-365], y[:-365]).predict(X[-365:]), axis=1)
    assert np.polyfit(np.log(sizes[-365:]), np.log(widths), 1)[0] > 0.5


def test_far_ahead_the_tails_allow_for_spells_to_come():
    levels, X, found = [0.01, 0.25, 0.75, 0.99], days(2700), []
    for seed in range(3):
        random = np.random.default_rng(seed)
        model = fit(X[:2000], y := spells(random, 2000) * random.normal(size=2000))
        near, far = (
            model.predict(part, quantiles=levels).mean(axis=0) for part in (X[2000:2001], X[2300:])
        )
        laws = near, far, np.quantile(y, levels)
        found.append([(q[3] - q[0]) / (q[2] - q[1]) for q in laws])
    near, far, pooled = np.mean(found, axis=0)
    assert near < 0.85 * pooled
    assert far == pytest.approx(pooled, rel=0.15)


def test_a_wild_batch_widens_the_band_no_longer_than_its_days_would():
    y, X = np.random.default_rng(0).normal(size=1400), days(1401)
    y[:1000] *= spells(np.random.default_rng(1), 1000)
    y[1000:1024] *= 5
    widths = []
    for size in 2, 24:
        model = fit(X[:1000], y[:1000])
        for first in range(1000, 1024, size):
            model.partial_fit(X[first : first + size], y[first : first + size])
        widths.append(np.ptp(model.partial_fit(X[1024:1400], y[1024:]).predict(X[-1:])))
    assert widths[1] == pytest.approx(widths[0], rel=0.02)


def test_a_season_sharper_than_the_waves_is_learned_from_the_dates_alone():
    X = pd.DataFrame({"at": pd.date_range("2020", periods=5 * 168, freq="h")})
    truth = 5.0 * (X["at"].dt.hour.between(9, 16) & (X["at"].dt.day_of_week < 5)).to_numpy()
    y = truth + 0.5 * np.random.default_rng(0).normal(size=len(X))
    medians = fit(X[:-168], y[:-168]).predict(X[-168:])[:, 1]
    assert np.abs(medians - truth[-168:]).mean() < 0.25


def test_rows_in_time_order_without_a_date():
    found = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = np.column_stack([memory(random, 1500, 0.98) for _ in range(4)])
        truth = np.sin(X[:, 0]) + X[:, 1]
        y = truth + 0.5 * memory(random, 1500, 0.9)
        found.append(chances(fit(X[:1000], y[:1000]).predict(X[1000:]), truth[1000:], 0.5).mean())
    assert 0.85 <= np.mean(found) <= 0.95


@pytest.mark.parametrize("key", ["x", "y"])
def test_a_sorted_table_is_not_taken_for_a_series(key):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(400)})
    table["y"] = np.sin(4 * table.x) + 0.3 * random.normal(size=400)
    models = [fit(part[["x"]], part.y) for part in (table, table.sort_values(key))]
    assert_allclose(*(model.predict(table[["x"]]) for model in models))


def test_a_day_taken_in_moves_the_forecast_on():
    y, X = np.random.default_rng(0).normal(size=1030).cumsum(), days(1031)
    model = fit(X[:1000], y[:1000])
    for day in range(1000, 1030):
        model.partial_fit(X[day : day + 1], y[day : day + 1])
    futures = y[-1] + norm.ppf((np.arange(200) + 0.5) / 200)
    losses = [
        quantile_loss(futures, np.tile(m.predict(X[-1:]), (200, 1)), levels=LEVELS)
        for m in (model, fit(X[:-1], y))
    ]
    assert losses[0] < 1.02 * losses[1]


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("when", "'day', 'never'"),
        (7, "a position below 5"),
        (1.5, "time must be"),
        ("never", "missing in 30 of 30 rows"),
        ("same", "at least 5 distinct values, and has 1"),
        ("text", "text or categories"),
    ],
)
def test_a_time_that_cannot_be_used(time, message):
    X = days(30).assign(never=pd.NaT, same=pd.Timestamp("2020"), text="a", x=np.arange(30))
    with pytest.raises(ValueError, match=message):
        fit(X, X.x, time=time)
    assert fit(X.drop(columns="day"), X.x).time_ is None

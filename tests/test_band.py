"""The band holds on little data, with gaps, under skew, and past the edge of the training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bands import (
    CELLS,
    FRESH,
    NORMAL_QUANTILES,
    assert_mean,
    assert_right,
    coverage,
    expectile_error,
    fit,
    fit_expectiles,
    generators,
    plain,
    width,
)


@pytest.mark.parametrize(
    ("rows", "columns", "seeds"),
    [(20, 3, 60), (30, 3, 40), (50, 3, 25), (80, 300, 20), (40, 10, 30)],
)
def test_the_band_covers_on_few_rows(rows, columns, seeds):
    coverages = []
    for random in generators(seeds):
        model = fit(*plain(random, rows, columns))
        X, y = plain(random, 500, columns)
        coverages.append(coverage(model.predict(X), y))
    assert_right(coverages)


def test_the_band_covers_when_a_few_of_more_columns_than_rows_matter():
    coverages = []
    for random in generators(12):
        X = random.normal(size=(580, 300))
        y = X[:, :5].sum(axis=1) + random.normal(size=580)
        coverages.append(coverage(fit(X[:80], y[:80]).predict(X[80:]), y[80:]))
    assert_right(coverages)


def test_the_band_covers_on_few_rows_of_heavy_tailed_noise_alone():
    coverages = []
    for random in generators(35):
        X, y = random.normal(size=(530, 5)), random.standard_t(4, 530)
        coverages.append(coverage(fit(X[:30], y[:30]).predict(X[30:]), y[30:]))
    assert_right(coverages)


def linear(random, rows, correlation=0.0):
    X = random.normal(size=(rows, 3))
    X[:, 0] = correlation * X[:, 2] + np.sqrt(1 - correlation**2) * X[:, 0]
    return X, 3 * X[:, 0] + X[:, 1] + 0.5 * random.normal(size=rows)


def without_first(X):
    return np.c_[np.full(len(X), np.nan), X[:, 1:]]


@pytest.mark.parametrize(
    ("rows", "correlation", "settings"),
    [(800, 0, {}), (800, 0.9, {}), (1200, 0, CELLS)],
    ids=["independent", "correlated with another", "in cells"],
)
def test_the_band_holds_what_a_missing_input_would_have_explained(rows, correlation, settings):
    coverages, widths = [], []
    for random in generators(3):
        model = fit(*linear(random, rows, correlation), **settings)
        X, y = linear(random, FRESH, correlation)
        band = model.predict(without_first(X))
        coverages.append([coverage(band, y), coverage(model.predict(X), y)])
        widths.append(width(band))
    assert_right(coverages, "coverage without the input, and with it")
    true_width = np.ptp(NORMAL_QUANTILES) * np.sqrt(9 * (1 - correlation**2) + 0.25)
    assert_mean("width over the true width", np.divide(widths, true_width), high=1.2)


def test_a_curved_input_with_gaps_in_training_too_is_integrated_out():
    coverages = []
    for random in generators(4):
        X, y = plain(random, 800, noise=0.15)
        X[random.random(800) < 0.2, 0] = np.nan
        model = fit(X, y)
        X, y = plain(random, FRESH, noise=0.15)
        coverages.append([coverage(model.predict(rows), y) for rows in (without_first(X), X)])
    assert_right(coverages, "coverage without the input, and with it")


def test_expectiles_hold_what_a_missing_input_would_have_explained():
    errors = []
    for random in generators(2):
        model = fit_expectiles(*linear(random, 800))
        X, _ = linear(random, FRESH)
        errors.append(expectile_error(model.predict(without_first(X)), X[:, 1], np.hypot(3, 0.5)))
    assert_mean("error in deviations", errors, high=0.2)


FACTORS = {
    "log-normal": lambda random, rows: np.exp(0.3 * random.normal(size=rows)),
    "gamma": lambda random, rows: random.gamma(3, size=rows),
}


@pytest.mark.parametrize(
    ("decades", "factor"), [(12, "log-normal"), (6, "log-normal"), (-8, "gamma")]
)
def test_a_target_of_many_decades_has_positive_quantiles_that_cover_throughout(decades, factor):
    coverages = []
    for random in generators(4):
        X = random.random((6000, 3))
        y = 10 ** (decades * X[:, 0]) * FACTORS[factor](random, 6000)
        band = fit(X[:1000], y[:1000]).predict(X[1000:])
        assert band.min() > 0, f"the lowest quantile is {band.min():g}"
        fifths = [(5 * X[1000:, 0]).astype(int) == fifth for fifth in range(5)]
        coverages.append([coverage(band[rows], y[1000:][rows]) for rows in fifths])
    assert_right(coverages, "coverage in each fifth")


def test_a_target_of_many_decades_has_the_log_normal_expectiles():
    random = np.random.default_rng(0)
    X = random.random((1000 + FRESH, 3))
    size = 10 ** (6 * X[:, 0])
    model = fit_expectiles(X[:1000], size[:1000] * FACTORS["log-normal"](random, 1000))
    factors = stats.lognorm(0.3).ppf((np.arange(5000) + 0.5) / 5000)
    truth = size[1000:, None] * [stats.expectile(factors, level) for level in model.levels_]
    errors = np.abs(model.predict(X[1000:]) / truth - 1).mean(axis=0)
    assert_mean("relative error of each level", [errors], high=0.1)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(
    ("fitter", "beyond"),
    [(fit, [11, 12]), (fit, [-1, -2]), (fit_expectiles, [11, 12])],
    ids=["upwards", "downwards through zero", "expectiles"],
)
def test_a_line_continues_past_the_data(fitter, beyond, noise):
    random = np.random.default_rng(0)
    x, beyond = random.uniform(0, 10, 400), np.array(beyond, float)
    band = fitter(x[:, None], 2 * x + 1 + noise * random.normal(size=400)).predict(beyond[:, None])
    truth = 2 * beyond + 1
    assert coverage(band, truth) == 1, f"{band[:, [0, -1]].tolist()} does not hold {truth}"
    assert width(band) < 4, f"the band is {width(band):g} wide"


def test_a_trend_continues_beside_a_curve_in_cells():
    def target(X):
        return np.sin(4 * X[:, 0]) - 10 * X[:, 1] + 0.3 * random.normal(size=len(X))

    coverages, widths = [], []
    for random in generators(2):
        X, beyond = random.random((1200, 3)), random.uniform([0, 1.1, 0], [1, 1.2, 1], (FRESH, 3))
        band = fit(X, target(X), **CELLS).predict(beyond)
        coverages.append(coverage(band, target(beyond)))
        widths.append(width(band))
    assert_mean("coverage", coverages, low=0.85)
    assert_mean("width, where the noise alone needs 0.99", widths, high=3)


@pytest.mark.parametrize(
    ("inputs", "deviation", "beyond"),
    [
        (lambda u: 10**u, lambda s: s, 25),
        (lambda u: u, lambda s: np.exp(-2 * s), -0.4),
    ],
    ids=["in proportion", "exponentially, leftwards"],
)
def test_the_noise_keeps_growing_past_the_data(inputs, deviation, beyond):
    coverages, widths = [], []
    for random in generators(6):
        X, fresh = random.random((400, 3)), random.random((FRESH, 3))
        X[:, 0], fresh[:, 0] = inputs(X[:, 0]), beyond
        band = fit(X, deviation(X[:, 0]) * random.normal(size=400)).predict(fresh)
        coverages.append(coverage(band, deviation(beyond) * random.normal(size=FRESH)))
        widths.append(width(band) / (deviation(beyond) * np.ptp(NORMAL_QUANTILES)))
    assert_mean("coverage", coverages, low=0.8)
    assert_mean("width over the true width", widths, high=4)


def demand(random, days, mean, deviation):
    """Return hourly weather and a demand for power, which climbs with cooling above 22 degrees."""
    hour, day = np.tile(np.arange(24), days), np.arange(days).repeat(24)
    daylight = -np.cos(2 * np.pi * (hour - 3) / 24)
    weather = mean + deviation * random.normal(size=days)[day]
    temperature = weather + 4 * daylight + random.normal(size=len(day))
    works = 1 * (day % 7 < 5)
    cooling = 0.25 * np.logaddexp(0, (temperature - 22) / 2)
    load = 4 + 0.5 * daylight + works * (0.5 + 0.2 * daylight) + cooling
    X = pd.DataFrame({"hour": hour, "works": works, "temperature": temperature})
    return X, load * np.exp(0.035 * random.normal(size=len(day)))


def test_the_band_follows_demand_into_a_heat_wave():
    coverages = []
    for random in generators(5):
        model = fit(*demand(random, 45, mean=18, deviation=3.5))
        X, y = demand(random, 28, mean=32, deviation=2)
        coverages.append(coverage(model.predict(X), y))
    assert_mean("coverage", coverages, low=0.75)


def medical_costs(random, rows):
    """Return 14 weak inputs, and costs that are 0 for a quarter and heavy-tailed for the rest."""
    scores = random.normal(size=(rows, 14))
    X = pd.DataFrame(np.c_[scores[:, :4], scores[:, 4:8].round()]).add_prefix("x")
    for column in range(8, 13):
        X[f"flag{column}"] = np.where(scores[:, column] > (column - 8) / 4, "yes", "no")
    X["health"] = np.array(["best", "good", "fair", "poor"])[np.digitize(scores[:, 13], [0, 1, 2])]
    risk = scores @ random.normal(0, 0.15, 14)
    spends = risk + random.normal(size=rows) > -0.85
    return X, spends * np.exp(4 + risk + 1.4 * random.normal(size=rows))


def skewed_sales(random, rows):
    X = random.normal(size=(rows, 8))
    return X, random.gamma(2, np.exp(0.4 * X[:, 0] + 0.3 * np.abs(X[:, 1])))


@pytest.mark.parametrize(("table", "rows"), [(medical_costs, 2000), (skewed_sales, 1200)])
def test_another_random_state_hardly_moves_the_upper_level(table, rows):
    X, y = table(np.random.default_rng(0), rows + 1000)
    one, two = (fit(X[:rows], y[:rows], random_state=s).predict(X[rows:])[:, -1] for s in (0, 1))
    moves = np.abs(two / one - 1)
    assert np.median(moves) < 0.01, f"{np.median(moves):.2%} in the median, up to {moves.max():.0%}"


def test_a_line_in_a_skewed_input_continues_past_the_data():
    for random in generators(3):
        x = random.lognormal(size=400)
        beyond = x.max() * np.array([1.1, 1.2])
        band = fit(x[:, None], 2 * x + 1).predict(beyond[:, None])
        assert coverage(band, 2 * beyond + 1) == 1, band - (2 * beyond + 1)[:, None]

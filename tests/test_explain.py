"""`explain`, against Shapley's own formula."""

from datetime import datetime
from itertools import combinations
from math import comb

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import kertile
from kertile import ExpectileRegressor, QuantileRegressor, plot
from kertile._inputs.data import TrainingData
from kertile._model.background import choose_background
from kertile._model.shapley import shapley_values


def by_formula(function, x, background):
    count, values = len(x), np.zeros(len(x))
    sets = [some for size in range(count + 1) for some in combinations(range(count), size)]
    tables = [np.where(np.isin(range(count), some), x, background) for some in sets]
    worth = dict(
        zip(sets, function(np.vstack(tables)).reshape(len(sets), -1).mean(axis=1), strict=True)
    )
    for some in sets:
        for column in set(range(count)) - set(some):
            gain = worth[tuple(sorted([*some, column]))] - worth[some]
            values[column] += gain / count / comb(count - 1, len(some))
    return values


@pytest.fixture(scope="module")
def eight():
    random = np.random.default_rng(0)
    X = random.random((260, 8))
    y = 4 * X[:, 0] * X[:, 1] * X[:, 2] + np.sin(5 * X[:, 3]) + X[:, 4]
    y += (0.05 + 0.5 * X[:, 5]) * random.normal(size=len(y))
    return QuantileRegressor([0.1, 0.5, 0.9], n_jobs=1).fit(X[:200], y[:200]), X[200:]


@pytest.fixture(scope="module")
def shops():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "price $x$": np.where(random.random(150) < 0.1, np.nan, random.random(150)),
            "shop": random.choice(["north", "$5 & $6_", None], 150),
            "day": pd.date_range("2024-01-01", periods=150),
        }
    )
    y = X["price $x$"].fillna(0.5) + 3 * (X.shop == "north") + np.arange(150) / 75
    model = ExpectileRegressor(0.8, n_jobs=1).fit(X, y + 0.1 * random.normal(size=150))
    new = X[:3].assign(
        shop=["north", "west", None], day=pd.to_datetime(["2024-06-20", "2024-02-01", None])
    )
    new.loc[1, "price $x$"] = np.nan
    return model, new, model.explain(new)


@pytest.mark.parametrize("level", [None, 0.97, (0.05, 0.95)])
def test_values_add_up_and_are_shapleys_to_two_hundredths_of_the_spread(eight, level):
    model, X = eight

    def function(rows):
        found = model.predict(rows, level or 0.5)
        return found if found.ndim == 1 else found[:, 1] - found[:, 0]

    found = model.explain(X[:6], level)
    assert found.values.shape == (6, 8) and found.background.shape == (100, 8)
    assert found.values.sum(axis=1) + found.base_values == pytest.approx(function(X[:6]), abs=1e-12)
    assert found.base_values == pytest.approx(function(found.background).mean())
    exact = by_formula(function, X[0], found.background)
    assert np.abs(found.values[0] - exact).max() < 0.02 * function(X).std()
    assert np.allclose(model.explain(X[3:4], level).values, found.values[3], atol=1e-12)


@pytest.mark.parametrize("columns", [1, 2, 3, 5, 8, 10])
@pytest.mark.parametrize("rows", [1, 100])
def test_refined_values_are_right_where_all_columns_interact(columns, rows):
    random = np.random.default_rng(columns)
    X, background = np.split(np.round(3 * random.random((rows + 2, columns))), [2])

    def function(table):
        return np.sqrt(1 + table @ np.arange(1, columns + 1)) + (columns < 10) * (
            table.min(axis=1) > 0
        )

    values, base = shapley_values(function, X, background, np.ones(columns), True)
    exact = [by_formula(function, x, background) for x in X]
    assert np.abs(values - exact).max() < 0.02 * function(3 * random.random((99, columns))).std()
    assert values.sum(axis=1) + base == pytest.approx(function(X))


def test_one_walk_is_exact_for_a_sum_and_beats_random_orders_for_a_pair():
    random, calls = np.random.default_rng(0), []
    X, background = random.normal(size=(2, 100, 20))

    def function(table):
        calls.append(len(table))
        return np.sin(table[:, 2:]).sum(axis=1) + table[:, 0] * table[:, 1]

    worth = np.r_[3, 3, np.ones(18)]
    values = shapley_values(function, X, background, worth / worth.sum(), False)[0]
    assert sum(calls) < len(X) * 49_200 / 25  # shap's default is 12 times 41 masks on 100 rows.
    assert np.allclose(values[:, 2:], (np.sin(X) - np.sin(background).mean(axis=0))[:, 2:])
    first = ((X[:, None, 0] - background[:, 0]) * (X[:, None, 1] + background[:, 1])).mean(1) / 2
    swings = (X[:, None, :2] - background[:, :2]).prod(axis=2) / 2  # A walk's error, either way.
    assert np.mean((values[:, 0] - first) ** 2) < np.mean(swings**2) / len(background) / 4


def test_the_background_stands_for_the_weighted_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 5))
    weights = np.exp(X[:, 0] / 2)
    found = choose_background(TrainingData(X, X[:, 0], weights, None), np.full(5, 0.2))
    assert all((row == X).all(axis=1).any() for row in found)
    for effect in np.positive, np.tanh, np.abs:  # A random sample would be off by 0.1 deviations.
        errors = effect(found).mean(axis=0) - np.average(effect(X), 0, weights)
        assert np.all(np.abs(errors) < 0.05 * effect(X).std(axis=0))


def test_the_columns_are_the_users_own(shops, tmp_path):
    model, X, found = shops
    assert found.feature_names == list(X) and found.output_name == "80% expectile"
    assert found.data[:, 1].tolist() == ["north", "west", None]
    assert found.data[:, 2].tolist() == [datetime(2024, 6, 20), datetime(2024, 2, 1), None]
    assert found.values.sum(axis=1) + found.base_values == pytest.approx(model.predict(X))
    assert found.values[0, 1:] == pytest.approx([2, 1.3], abs=0.35)
    background = pd.DataFrame(found.background, columns=found.feature_names)
    assert model.predict(background).mean() == pytest.approx(found.base_values[0])
    assert np.allclose(model.explain(X, background=background).values, found.values)
    model.save(tmp_path / "model.zip")
    assert np.array_equal(kertile.load(tmp_path / "model.zip").explain(X).values, found.values)
    assert len(found[1]) == 1 and np.array_equal(found[[2, 0]].values, found.values[[2, 0]])


def test_each_of_several_targets_is_explained_under_its_constraints():
    X = np.random.default_rng(0).random((40, 2))
    y = np.column_stack([X.sum(axis=1) + np.sin(9 * X[:, 0]), np.ones(40)])
    model = QuantileRegressor(monotonic_cst=[1, 0], n_jobs=1).fit(X, y)
    rows = np.column_stack([np.linspace(0, 1, 9), np.full(9, 0.5)])
    first, second = model.explain(rows)
    assert first.values.sum(axis=1) + first.base_values == pytest.approx(model.predict(rows)[:, 0])
    assert np.all(np.diff(first.values[:, 0]) > -1e-12)
    assert not second.values.any() and second.base_values == pytest.approx(1)


@pytest.mark.parametrize("level", [95, "median", (0.9, 0.1), (0.5, 0.5), (0.1, 0.5, 0.9)])
def test_a_wrong_level_is_refused(eight, level):
    with pytest.raises(ValueError, match="level must be"):
        eight[0].explain(eight[1], level)


def test_the_waterfall_runs_from_the_mean_to_the_prediction(eight):
    model, X = eight
    found = model.explain(X[:2])
    ax = plot.reasons_plot(found, 1, most=4)
    top, *_, rest = ax.patches
    assert rest.get_x() == pytest.approx(found.base_values[1])
    assert top.get_x() + top.get_width() == pytest.approx(model.predict(X, 0.5)[1])
    labels, largest = [t.get_text() for t in ax.get_yticklabels()], np.abs(found.values[1]).argmax()
    assert labels[0] == f"x{largest} = {X[1, largest]:.4g}" and labels[3] == "5 other columns"
    with pytest.raises(ValueError, match="row must be the position of a row, below 2"):
        plot.reasons_plot(found, 2)
    with pytest.raises(TypeError, match="several targets"):
        plot.reasons_summary([found, found])
    plt.close("all")


def test_the_plots_show_every_value_and_keep_text_as_it_is(shops):
    found = shops[2]
    summary, waterfall = plot.reasons_summary(found), plot.reasons_plot(found, 1)
    assert sorted(summary.collections[0].get_offsets()[:, 0]) == sorted(found.values.ravel())
    labels = waterfall.get_yticklabels()
    expected = {"price $x$ = missing", "shop = west", "day = 2024-02-01"}
    assert {label.get_text() for label in labels} == expected
    assert not any(label.get_parse_math() for label in [*labels, *summary.get_yticklabels()])
    for ax in summary, waterfall:
        ax.figure.draw_without_rendering()
    plt.close("all")


@pytest.mark.filterwarnings("ignore:::shap")
def test_shap_draws_them(eight, shops):
    shap = pytest.importorskip("shap")
    for found in eight[0].explain(eight[1][:3]), shops[2]:
        theirs = found.to_shap()
        for draw, part in [
            (shap.plots.waterfall, theirs[1]),
            (shap.plots.bar, theirs),
            (shap.plots.beeswarm, theirs),
            (shap.plots.scatter, theirs[:, 0]),
        ]:
            draw(part, show=False)
            assert plt.gcf().axes[0].has_data()
            plt.close("all")

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kertile import ExpectileSVR, QuantileRegressor, QuantileSVR, plot

LEVELS = [0.9, 0.5, 0.1]


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def sample():
    r = np.random.default_rng(0)
    X = r.uniform(0, 1, (201, 2))
    return X, np.sin(6 * X[:, 1]) + X[:, 0] + 0.2 * r.normal(size=201)


def test_a_fan_chart_orders_rows_and_levels(ax):
    curves = [[9, 8, 7], [3, 2, 1], [6, 5, 4]]
    assert plot.fan_chart([2, 0, 1], curves, levels=LEVELS, y_true=[8, 2, 5], ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[0, 2], [1, 5], [2, 8]])
    corners = {tuple(point) for point in ax.collections[0].get_paths()[0].vertices}
    assert corners == {(0, 1), (1, 4), (2, 7), (0, 3), (1, 6), (2, 9)}
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["10–90%", "50%"]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_fan_chart_along_time_keeps_names_as_text(ax, zone):
    times = pd.Series(pd.date_range("2024-03-30", periods=48, freq="h", tz=zone), name="when")
    cost = pd.Series(np.ones(48), name=r"$\bad{ to $")
    levels = np.arange(1, 100) / 100
    plot.fan_chart(times, np.tile(levels, (48, 1)), levels=levels, y_true=cost, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("when", cost.name)
    assert len(ax.get_legend().get_texts()) == 6
    assert ax.get_xticklabels()[0].get_text() == "Mar-30"


@pytest.mark.parametrize("kind", ["datetime64[s, UTC]", "period[D]"])
def test_rows_without_a_time_are_left_out(ax, kind):
    days = pd.Series(["2024-01-03", None, "2024-01-01"], dtype=kind)
    plot.fan_chart(days, [3, 2, 1], levels=0.5, y_true=[3, 2, 1], ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[19723, 1], [19725, 3]])


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_other_features_stay_at_their_medians(ax, sample, table):
    X, y = sample
    model = make_pipeline(StandardScaler(), ExpectileSVR(LEVELS, lam=1e-3, width=1.0))
    plot.feature_fan_chart(model.fit(table(X), y), table(X), y, feature=1, ax=ax)
    grid, drawn = ax.lines[0].get_data()
    rows = np.column_stack([np.full(len(grid), np.median(X[:, 0])), grid])
    np.testing.assert_allclose(drawn, model.predict(table(rows))[:, 1])
    assert (grid[0], grid[-1]) == (X[:, 1].min(), X[:, 1].max())


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_text_stays_at_its_commonest_value(ax, sample, table):
    x, y = sample[0][:, 1], sample[1]
    shop = np.resize(["b", "a", "b"], len(y))
    frame = table({"shop": shop, "x": np.r_[np.nan, x[1:]]})
    model = QuantileRegressor(LEVELS).fit(frame, y + 5 * (shop == "a"))
    grid, drawn = plot.feature_fan_chart(model, frame, feature="x", ax=ax).lines[0].get_data()
    expected = model.predict(table({"shop": ["b"] * len(grid), "x": grid}))
    np.testing.assert_allclose(drawn, expected[:, 1])
    assert (ax.get_xlabel(), len(grid)) == ("x", len(y) - 1)


def test_a_calibration_plot_shows_the_shares():
    curves = np.tile([8.5, 2.5, 0.5], (10, 1))
    ax = plot.calibration_plot(np.arange(10), curves, levels=LEVELS)
    plt.close(ax.figure)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.1, 0.1], [0.5, 0.3], [0.9, 0.9]])


def test_the_validation_surface_stars_the_choice(ax, sample):
    model = QuantileSVR(LEVELS, lam=[1e-4, 1e-2], width=[0.1, 1, 10]).fit(*sample)
    plot.validation_surface(model, level=0.9, ax=ax)
    assert len(ax.collections[0].get_offsets()) == 6
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[model.width_[0], model.lam_[0]]])
    with pytest.raises(ValueError, match=r"searched, \[0.1, 0.5, 0.9\]; got 0.3"):
        plot.validation_surface(model, level=0.3, ax=ax)


def test_bad_input_is_named(ax, sample):
    fixed = QuantileSVR(lam=1e-3, width=1.0).fit(*sample)
    with pytest.raises(ValueError, match="no validation results"):
        plot.validation_surface(fixed, ax=ax)
    with pytest.raises(ValueError, match="feature 'age' is not a column"):
        plot.feature_fan_chart(fixed, sample[0], feature="age", ax=ax)
    with pytest.raises(ValueError, match="2 columns for 3 levels"):
        plot.fan_chart([0, 1], np.ones((2, 2)), levels=LEVELS, ax=ax)
    with pytest.raises(ValueError, match="held as text"):
        plot.fan_chart(["2024-01-01", "2024-01-02"], [1, 2], levels=0.5, ax=ax)


@pytest.fixture(scope="module")
def laws(sample):
    X, y = sample
    rows = np.random.default_rng(1).random((4000, 2))
    targets = {"smooth": y, "zeros": np.maximum(y, 0), "counts": np.round(2 * y)}
    fits = {name: QuantileRegressor(n_jobs=1).fit(X, own) for name, own in targets.items()}
    return {name: model.predict_distribution(rows) for name, model in fits.items()}


@pytest.mark.parametrize("kind", ["smooth", "zeros", "counts"])
def test_true_distributions_give_a_flat_histogram(ax, laws, kind):
    y = laws[kind].sample(1, random_state=1)[:, 0]
    assert plot.pit_histogram(y, laws[kind], bins=5, ax=ax) is ax
    np.testing.assert_allclose(ax.patches[-1].get_data().values, np.ones(5), atol=0.1)


def test_a_worm_shows_a_shift_and_a_wrong_spread(ax, laws):
    scores = 0.3 + 1.2 * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    one = laws["smooth"][[0] * 4000]
    plot.worm_plot(one[:1].quantile(stats.norm.cdf(scores))[0], one, ax=ax)
    expected, deviation = ax.lines[-1].get_data()
    np.testing.assert_allclose(deviation, 0.3 + 0.2 * expected, atol=0.11)
    assert np.polyfit(expected, deviation, 1) == pytest.approx([0.2, 0.3], abs=0.01)


@pytest.mark.parametrize("kind", ["smooth", "zeros", "counts"])
def test_a_density_and_its_atoms_add_up_to_one(ax, laws, kind):
    row = laws[kind][[np.argmin(np.abs(laws["smooth"].quantile(0.5)))]]
    plot.density_plot(row, [0.5], labels=[r"_$\bad{$"], ax=ax)
    area = np.trapezoid(*ax.lines[0].get_data()[::-1])
    (stems,) = [line for each in ax.figure.axes for line in each.lines if line.get_marker() == "o"]
    assert area + stems.get_ydata().sum() == pytest.approx(1, abs=0.01)
    assert (area > 0, len(stems.get_ydata()) > 0) == (kind != "counts", kind != "smooth")
    assert ax.get_legend().get_texts()[0].get_text() == r"_$\bad{$"


def test_too_many_densities_are_refused(ax, laws):
    with pytest.raises(ValueError, match=r"got 4,000\. Pick some"):
        plot.density_plot(laws["smooth"], ax=ax)

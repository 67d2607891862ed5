"""A Distribution against known laws, its parts against each other, and how estimators read it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import trapezoid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kertile import Distribution, ExpectileRegressor, QuantileRegressor
from kertile._curves import Curves
from kertile._losses import QUANTILE
from kertile._model.job import whole_question
from samples import GRID, wave
from saved_models import FOLDER

KNOTS = whole_question(QUANTILE).levels
OPEN = (-np.inf, np.inf)
LEVELS = np.r_[1e-9, 2e-4, np.linspace(0.013, 0.987, 21), 1 - 2e-4, 1 - 1e-9]


def build(knots, atoms=(), bounds=OPEN, piles=(), chances=()):
    knots = np.atleast_2d(knots)
    chances = np.tile(np.array(chances, float), (len(knots), 1))
    atoms, piles = np.array(atoms, float), np.array(piles, float)
    return Distribution(Curves(KNOTS, knots), atoms, bounds, piles, chances)


@st.composite
def laws(draw, smooth=False):
    """Rough curves, perhaps with a flat stretch, bounds, piles or a lattice."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    rises = np.diff(stats.t(5).ppf(KNOTS))
    rises[2:-2] *= random.lognormal(0, 0.3, len(rises) - 4)
    if not smooth and draw(st.booleans()):
        rises[random.integers(4, 18) + np.arange(2)] = 0
    knots = np.r_[0, rises.cumsum()] - rises[:12].sum()
    if smooth:
        return build(knots)
    atoms = np.arange(-20, 21) / 2 if draw(st.booleans()) else ()
    bounds = draw(st.sampled_from([OPEN, (-1.0, np.inf), (-1.0, 1.5)]))
    piles = draw(st.sampled_from([[], [-1.0], [0.0], [-1.0, 0.0, 1.5]]))
    return build(knots, atoms, bounds, piles, random.dirichlet(np.ones(len(piles) + 1))[1:])


def dense(law, low=0.0, high=1.0):
    """Return the quantiles at the middles of thin slices between two levels, and their shares."""
    edges = stats.norm.cdf(np.linspace(*np.clip(stats.norm.ppf([low, high]), -6.8, 6.8), 40_001))
    parts = np.split((edges[1:] + edges[:-1]) / 2, 4)
    return np.concatenate([law.quantile(part)[0] for part in parts]), np.diff(edges) / (high - low)


@given(laws(smooth=True))
def test_cdf_inverts_quantile_and_pdf_is_its_slope(law):
    values = law.quantile(LEVELS)
    assert_allclose(law.cdf(values)[0], LEVELS, rtol=1e-9)
    assert_allclose(law.z_score(values)[0], stats.norm.ppf(LEVELS), atol=1e-8)
    inner = values[:, :-1]
    slopes = (law.cdf(inner + 1e-7) - law.cdf(inner - 1e-7)) / 2e-7
    assert_allclose(law.pdf(inner), slopes, rtol=1e-4)


@given(laws())
def test_a_quantile_is_the_least_value_whose_cdf_reaches_its_level(law):
    values = law.quantile(LEVELS)
    assert np.all(np.diff(values) >= 0)
    assert np.all(law.cdf(values) >= LEVELS - 1e-7)
    assert np.all(law.cdf(values - 1e-6 * (1 + values**2)) < LEVELS)


@given(laws(), st.floats(0.001, 0.5), st.floats(-3, 3))
def test_moments_shortfalls_expectiles_and_crps_equal_their_integrals(law, tail, y):
    values, shares = dense(law)
    mean = shares @ values
    assert law.mean()[0] == pytest.approx(mean, abs=5e-4)
    assert law.std()[0] == pytest.approx(np.sqrt(shares @ (values - mean) ** 2), rel=2e-3)
    for side, ends in ("lower", (0, tail)), ("upper", (1 - tail, 1)):
        assert law.shortfall(tail, side)[0] == pytest.approx(np.dot(*dense(law, *ends)), abs=1e-3)
    expectile = stats.expectile(values, 0.8, weights=shares)
    assert law.expectile(0.8)[0] == pytest.approx(expectile, abs=2e-3)
    grid = np.linspace(-15, 15, 60_001)
    crps = trapezoid((law.cdf(grid[None])[0] - (grid >= y)) ** 2, grid)
    assert law.crps(y)[0] == pytest.approx(crps, abs=1e-3)


@given(laws())
def test_samples_follow_the_cdf(law):
    draws, grid = law.sample(20_000, random_state=0), np.arange(-12, 13)[None] / 4
    assert_allclose(np.mean(grid >= draws.T, axis=0), law.cdf(grid)[0], atol=0.012)


def test_a_normal_law_has_its_closed_forms():
    truth, y = stats.norm([[3], [-1]], [[2], [0.5]]), np.array([4.0, -2.5])
    law, z = build(truth.ppf(KNOTS)), np.array([0.5, -3])
    assert_allclose(law.quantile([0.3, 0.002]), truth.ppf([0.3, 0.002]))
    assert_allclose(law.interval(0.7), truth.ppf([0.15, 0.85]))
    assert_allclose(law.z_score(y), z)
    assert_allclose(law.pdf(y), truth.pdf(y[:, None])[:, 0])
    assert_allclose([law.mean(), law.std()], [[3, -1], [2, 0.5]], rtol=1e-5)
    assert_allclose(law.shortfall(0.025), [3, -1] - 2.337803 * np.array([2, 0.5]), rtol=1e-4)
    crps = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    assert_allclose(law.crps(y), [2, 0.5] * crps, rtol=1e-3)


@pytest.mark.parametrize("shape", [0.1, 0.3, 0.6])
def test_a_pareto_tail_goes_on_past_the_last_knot(shape):
    truth = stats.genpareto(shape)
    law = build(truth.ppf(KNOTS))
    assert_allclose(law.quantile(1 - 1e-8), truth.isf(1e-8), rtol=1e-6)
    assert_allclose(
        [law.mean()[0], law.std()[0]],
        [truth.mean(), truth.std() if shape < 0.5 else np.inf],
        rtol=5e-3,
    )


def test_atoms_by_eye():
    law = build(1 + 2 * KNOTS, atoms=[1, 2, 3], piles=[0], chances=[0.6])
    y = [[-1, 0, 0.5, 1, 2, 3]]
    assert_allclose(law.pdf(y), [[0, 0.6, 0, 0.1, 0.2, 0.1]])
    assert_allclose(law.cdf(y), [[0, 0.6, 0.6, 0.7, 0.9, 1]])
    assert_array_equal(law.quantile([0.6, 0.61, 0.8, 0.95]), [[0, 1, 2, 3]])
    assert_allclose(law.z_score([[0, 3]]), stats.norm.ppf([[0.3, 0.95]]))
    assert_allclose([law.mean(), law.shortfall(0.2, "upper")], [[0.8], [2.5]])


def test_a_single_value():
    law = build(np.full(len(KNOTS), 7.0))
    assert_array_equal(law.cdf([[6.9, 7, 8]]), [[0, 1, 1]])
    assert_allclose(
        [law.mean(), law.std(), law.pdf(7), law.crps(5)], [[7], [0], [1], [2]], atol=1e-12
    )


def test_rows_shapes_and_gaps():
    law = build(stats.norm(np.arange(5)[:, None]).ppf(KNOTS))
    for rows in 1, -1, [3, 0], slice(1, 4), np.arange(5) > 2, []:
        assert_array_equal(law[rows].quantile(0.5), np.atleast_1d(np.arange(5)[rows]))
    assert (len(law), len(list(law)), law.sample(3).shape, law[[]].mean().shape) == (
        5,
        5,
        (5, 3),
        (0,),
    )
    assert_array_equal(law.sample(2, 1), pickle.loads(pickle.dumps(law)).sample(2, 1))
    for y in [0, 1, None, 3, 4], pd.Series([0, 1, None, 3, 4], dtype="Float64"):
        assert_allclose(law.cdf(y), [0.5, 0.5, np.nan, 0.5, 0.5])
    assert_array_equal(law[0].cdf([[-np.inf, np.inf]]), [[0, 1]])


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("quantile", [95], r"levels must be a number in \(0, 1\)"),
        ("interval", [90], "coverage must be a probability"),
        ("shortfall", [0.1, "left"], "side must be one of"),
        ("sample", [0], "n must be a positive integer"),
        ("cdf", [[1, 2, 3]], r"has 2 rows, and y has shape \(3,\)"),
        ("crps", [["a", "b"]], "y must hold numbers"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(build([KNOTS, KNOTS]), method)(*arguments)


@pytest.fixture(scope="module")
def model():
    return QuantileRegressor(n_jobs=1).fit(*wave(300))


def test_everything_is_read_from_the_distribution(model):
    law = model.predict_distribution(GRID)
    assert_array_equal(model.predict(GRID), law.quantile(0.5))
    assert_array_equal(model.predict(GRID, quantiles=[0.99, 0.02]), law.quantile([0.99, 0.02]))
    assert_array_equal(model.predict_interval(GRID, 0.7), law.quantile([0.15, 0.85]))
    assert_array_equal(model.cdf(GRID, 0.3), law.cdf(0.3))


@pytest.mark.parametrize(
    ("kind", "name"), [(QuantileRegressor, "quantiles"), (ExpectileRegressor, "expectiles")]
)
def test_a_level_does_not_depend_on_the_others_and_passes_through_a_pipeline(kind, name):
    X, y = wave(300)
    alone, among = (
        make_pipeline(StandardScaler(), kind(levels, n_jobs=1)).fit(X, y)
        for levels in (0.93, np.arange(1, 100) / 100)
    )
    assert_array_equal(alone.predict(GRID), among.predict(GRID)[:, 92])
    assert_array_equal(alone.predict(GRID, **{name: 0.07}), among.predict(GRID)[:, 6])
    with pytest.raises(ValueError, match=f"{name} must be"):
        alone.predict(GRID, **{name: [5, 95]})


def test_several_targets_get_a_distribution_each():
    X, y = wave(120)
    model = QuantileRegressor(n_jobs=1).fit(X, np.c_[y, 3 - y])
    medians = model.predict(GRID, quantiles=[0.5, 0.9])[:, :, 0]
    assert_array_equal([law.quantile(0.5) for law in model.predict_distribution(GRID)], medians.T)


def test_an_old_model_knows_only_its_own_levels():
    model, X, known = pickle.loads((FOLDER / "format_1/blend.pickle").read_bytes())
    assert_allclose(model.predict(X, quantiles=0.1), known["predict"][:, 1])
    for call in model.predict_distribution, lambda X: model.predict(X, quantiles=0.2):
        with pytest.raises(ValueError, match="fit it again"):
            call(X)


def test_integrals_take_little_memory_beside_the_knots():
    law = build(np.tile(KNOTS, (20_000, 1)))
    tracemalloc.start()
    law.mean(), law.quantile([0.3, 0.7]), law.cdf(0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # All rows at once would take 300 MB.

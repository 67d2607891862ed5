"""Each stage of the Regressors on its own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import Bounds

from kertile import ExpectileRegressor, QuantileRegressor, _core
from kertile._losses import EXPECTILE, QUANTILE, slice_means
from kertile._model import settings
from kertile._model.blend import best_blend
from kertile._model.centre.landmarks import fit_landmarks
from kertile._model.centre.neighbours import blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.effects import Normal
from kertile._model.growth import fit_growth
from kertile._model.inputs import Inputs, Sample
from kertile._model.job import Question
from kertile._model.kernel.descent import descend
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.parameters import Structure, lay_out
from kertile._model.kernel.search import pool, start_search
from kertile._model.kernel.segments import fit_segments
from kertile._model.kernel.terms import UNUSED, Term
from kertile._model.levels import Levels, Residuals, fit_shapes, settle_between
from kertile._model.outliers import pull_in_outliers
from kertile._model.sampling import deal, evenly, scattered
from kertile._model.scale import Scaled
from kertile._model.spread import Sizes, fit_spread
from kertile._model.warping import WarpFamily, fit_input_warp, fit_warp_family, soft_clip
from kertile._runtime import Resources
from samples import hills

LEVELS = np.array([0.1, 0.5, 0.9])


def no_labels(rows):
    return np.zeros((rows, 0), np.intp)


def sample_of(X, y):
    """Return the rows as the stages get them: standardised, and in the order of their targets."""
    order, own = np.argsort(y), np.arange(len(y))
    standard = stats.zscore(X)[order]
    inputs = Inputs(standard, standard, soft_clip(standard), no_labels(len(y)))
    y = (y[order] - np.median(y)) / stats.iqr(y, scale="normal")
    return Sample(inputs, y, np.ones(len(y)), own, own)


def test_the_input_warp_keeps_order_and_removes_skew():
    X = np.sort(np.random.default_rng(0).gamma(2, size=(2000, 1)), axis=0) * [1, -1e9]
    warp = fit_input_warp(X, np.ones(2000))
    warped = warp.unskew(warp.standardise(X))
    assert (np.diff(warped, axis=0) * [1, -1] > 0).all()
    assert_allclose(stats.skew(warped), 0, atol=0.4)
    assert_allclose(warped.std(axis=0), 1)


@pytest.mark.parametrize("skew", [-0.9, 0, 0.9])
def test_the_target_warp_inverts_and_goes_on_straight(skew):
    y = np.linspace(-1, 4, 50)
    warp = WarpFamily(y, (-1, 4), (-1, 1)).member(skew)
    assert_allclose(warp.invert(warp.apply(y)), y, atol=1e-9)
    assert np.diff(warp.invert(np.array([10.0, 20, 30])), 2) == pytest.approx(0, abs=1e-9)
    slopes = (warp.apply(y + 1e-7) - warp.apply(y)) / 1e-7
    assert -np.log(warp.slope(y)).sum() == pytest.approx(np.log(slopes).sum(), abs=1e-3)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_lone_wild_target_is_pulled_in(sign):
    X, y, _ = hills(300)
    y[0] = sign * 1e6
    sample = sample_of(X, y)
    pulled, is_wild = pull_in_outliers(sample, 1), np.abs(sample.y) > 1e3
    assert_array_equal(pulled[~is_wild], sample.y[~is_wild])
    assert np.abs(pulled[~is_wild]).max() < sign * pulled[is_wild].item() < 20


@pytest.mark.parametrize("flagged", [False, True])
def test_a_rare_far_group_stays_only_if_an_input_marks_it(flagged):
    X, y, _ = hills(400)
    y[:8] += 100
    flag = np.roll(np.arange(400) < 8, 0 if flagged else 8)
    sample = sample_of(np.c_[X, flag], y)
    moved = np.flatnonzero(pull_in_outliers(sample, 1) != sample.y)
    assert_array_equal(moved, [] if flagged else np.arange(392, 400))


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_objectives_gradient_matches_differences(rounded, labelled, grouped):
    (X, y, _), own, random = hills(80), np.arange(80), np.random.default_rng(0)
    inputs = Inputs(np.expm1(X / 2), X, soft_clip(X), np.c_[own % 3, own % 4, own % 5])
    segments, groups = fit_segments(inputs.bounded), own % 7 if grouped else own
    labels = np.array([0, 2] if labelled else [], np.intp)
    curved = settings.SMOOTH, settings.ROUGH, settings.FINE
    layout = lay_out(
        Structure(curved, segments, np.full(3, 0.3), labels, grouped, 80, 0.2, (-2, 2))
    )
    objective = Objective(
        rows=Sample(inputs, y, np.ones(80), groups, groups),
        edges=np.array([0, 40, 80]),
        placed=segments.place(inputs.bounded),
        effects=Normal(0.1 * random.normal(size=80), 0.1 * random.random(80)),
        factors=np.linspace(1, 2, 80),
        layout=layout,
        warps=WarpFamily(y, (y.min(), y.max()), (-2, 2)),
        skew_precision=3.0,
        threads=1,
        rounded=rounded,
        emphasis=0.3 * grouped,
    )
    start = layout.unpack(0.3 * random.normal(size=len(layout.units)))
    vector = layout.pack(start._replace(rawness=np.array([0.2, 0.5, 0.8])))
    up, down = (
        np.array([objective(vector + step)[0] for step in size * np.eye(len(vector))])
        for size in (1e-6, -1e-6)
    )
    assert_allclose(objective(vector)[1], (up - down) / 2e-6, atol=1e-5)


def test_the_neighbours_levels_match_scipy():
    random = np.random.default_rng(0)
    targets, counts = (
        random.normal(size=(4, 12)).round(1),
        random.multinomial(1000, [1 / 12] * 12, 4),
    )
    expectiles = EXPECTILE.row_levels(targets, counts / 1000, LEVELS, window=0.05)
    quantiles = QUANTILE.row_levels(targets, counts / 1000, LEVELS, window=0.05)
    for row in range(4):
        sample = np.sort(np.repeat(targets[row], counts[row]))
        assert_allclose(expectiles[row], [stats.expectile(sample, level) for level in LEVELS])
        assert_allclose(
            quantiles[row], [sample[at - 50 : at + 50].mean() for at in (100, 500, 900)]
        )


def test_the_spread_finds_its_feature_and_ignores_the_rest():
    random = np.random.default_rng(0)
    features = random.uniform(-2, 2, (5000, 6))
    truth = np.exp(np.sin(1.5 * features[:, 0]))
    sizes = truth * np.abs(random.normal(size=5000))
    rows = Sizes(sizes, np.zeros(5000), np.ones(5000), no_labels(5000), 1.0)
    found = fit_spread(features, np.full(6, 0.15), rows)[0].predict(features, rows.labels)
    assert np.abs(np.log(found / (truth * np.sqrt(2 / np.pi)))).mean() < 0.05


def test_the_levels_follow_a_change_of_shape():
    random = np.random.default_rng(0)
    points, wanted = random.choice([-1.0, 1.0], (4000, 1)), np.arange(1, 20) / 20
    residuals = points[:, 0] * (random.exponential(size=4000) - 1)
    halves = np.split(np.arange(4000), 2)
    data = Residuals(residuals, np.ones(4000), points, np.arange(4000))
    shapes = fit_shapes(data, Question(QUANTILE, wanted), [tuple(halves)], Resources(1, 1e8, print))
    levels = Levels(QUANTILE.sample_levels(residuals, data.weights, wanted), shapes)
    levels = settle_between(levels, data, Question(QUANTILE, wanted), 1)
    truth = stats.expon.ppf(wanted) - 1
    found = levels.predict(Scaled(np.zeros(2), np.ones(2), np.ones(2)), np.array([[1.0], [-1]]), 1)
    assert_allclose(found, [truth, -truth[::-1]], atol=0.15)


def test_the_blend_trusts_only_neighbours_that_help():
    random = np.random.default_rng(0)
    y, model, estimate = random.normal(size=600), np.zeros((600, 1)), blank_estimate(600, 1)
    estimate.distance[:200], estimate.local_levels[:, 0] = -5, 2 * random.normal(size=600)
    ones = np.ones(600)
    given = model, estimate, ones, y, ones, Question(QUANTILE, LEVELS[1:2])
    assert best_blend(*given, margin=2) is None
    estimate.local_levels[:200, 0] = y[:200]
    blended = best_blend(*given, margin=2).apply(model, estimate, ones)
    near, far = (blended / estimate.local_levels)[[0, -1]]
    assert near > 0.9 > 0.1 > far


@pytest.mark.parametrize(("local_error", "share"), [(0.5, 1), (0, 0)])
def test_the_landmarks_count_as_far_as_they_beat_the_cells(local_error, share):
    random = np.random.default_rng(0)
    points = np.repeat(random.uniform(-2, 2, (3000, 1)), 2, axis=1)
    truth = np.sin(2 * points[:, 0])
    y = truth + 0.02 * random.normal(size=3000)
    local = truth + local_error * random.normal(size=3000)
    terms = [Term("matern", 0, 1, UNUSED, 1.0), Term("manhattan", 1, 1, UNUSED, 1.0)]
    own = np.arange(3000)
    rows = Observations(points, y, np.full(3000, 4e-4), np.ones(3000), y, np.ones(3000), own, own)
    landmarks, blended = fit_landmarks(terms, rows, local, random, 2)
    assert (landmarks.share if landmarks else 0) == pytest.approx(share, abs=0.1)
    assert np.abs(blended - truth).mean() < 0.015
    if landmarks:
        assert np.abs(landmarks.blend(terms, points, local, 2) - truth).mean() < 0.015


def test_a_linear_target_warp_copes_with_a_vast_range():
    y = np.array([-1e15, -1.0, 0.0, 1.0, 3e15])
    warp = WarpFamily(y, (y.min(), y.max()), (0, 0)).member(0.0)
    assert_allclose(warp.invert(warp.apply(y))[[0, -1]], y[[0, -1]])


def test_the_means_of_slices_match_those_of_the_repeated_sample():
    random = np.random.default_rng(0)
    values, counts = random.normal(size=30).round(1), random.multinomial(1000, [1 / 30] * 30)
    cuts = np.array([0, 1, 10, 333, 500, 990, 1000])
    slices = np.split(np.sort(np.repeat(values, counts)), cuts[1:-1])
    assert_allclose(slice_means(values, 7.0 * counts, cuts / 1000), list(map(np.mean, slices)))


def test_noise_grows_past_the_data_only_where_it_grew_within_them():
    features = np.random.default_rng(0).uniform(-2, 2, (5000, 2))
    growth = fit_growth(features, np.exp(0.5 * features[:, 0]))
    assert_array_equal(growth.factor(features), 1)
    assert_allclose(growth.factor(np.array([[-9.0, 0], [0, 9], [0, -9]])), 1, atol=0.01)
    beyond = np.array([0.5, 2, 8])
    factors = growth.factor(np.c_[2 + beyond, np.zeros(3)])
    assert np.all((1 + 0.5 * beyond < factors) & (factors < np.exp(0.5 * beyond)))


@pytest.mark.parametrize("count", [1, 2, 100, 1001])
def test_any_run_of_the_shuffle_is_evenly_spread(count):
    order = scattered(count)
    assert_array_equal(np.sort(order), np.arange(count))
    for first in range(count - 20):
        assert np.diff(np.sort(np.r_[0, order[first : first + 20], count])).max() < count / 6


@pytest.mark.parametrize(("count", "most"), [(3, 10), (10, 10), (11, 10), (100, 7), (1000, 1)])
def test_an_even_sample_has_the_middle_row_of_each_stratum(count, most):
    edges = np.linspace(0, count, min(count, most) + 1)
    assert_array_equal(evenly(count, most), np.floor((edges[:-1] + edges[1:]) / 2))


def test_rows_are_dealt_in_turn_into_the_fewest_blocks():
    rows = np.arange(10, 17)
    assert [list(block) for block in deal(rows, 3)] == [[10, 13, 16], [11, 14], [12, 15]]
    assert [len(deal(rows, most)) for most in (1, 3.5, 6, 7, 100)] == [7, 2, 2, 1, 1]


@pytest.mark.parametrize("kind", [QuantileRegressor, ExpectileRegressor])
@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize("case", ["plain", "tied targets", "categories", "groups"])
def test_a_fit_does_not_depend_on_the_order_of_the_rows(kind, rows, case):
    (X, y, weights), own = hills(rows), np.arange(rows)
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    if case == "categories":
        X["shop"], y = [f"shop {row % 20}" for row in own], y + np.sin(own % 20)
    y = y.round() if case == "tied targets" else y

    def predictions(order):
        groups = order // 4 if case == "groups" else None
        return kind(LEVELS).fit(X.iloc[order], y[order], weights[order], groups).predict(X)

    shuffled = np.random.default_rng(0).permutation(rows)
    assert_allclose(predictions(shuffled), predictions(own), rtol=0, atol=1e-9)


def test_stochastic_steps_find_the_least_sum_within_the_bounds():
    random = np.random.default_rng(0)
    centres, curvatures = [2, -1, 0.5] + 0.3 * random.normal(size=(6, 3)), np.array([100, 1, 0.01])
    parts = [lambda at, centre=centre: (0.0, curvatures * (at - centre)) for centre in centres]
    found = descend(parts * 20, 120, np.zeros(3), Bounds(-0.5, 5))
    assert_allclose(found, np.maximum(centres.mean(axis=0), -0.5), atol=0.03)


def search_of(X, y):
    sample = sample_of(X, y)
    return start_search(sample, np.arange(len(y)), fit_warp_family(sample.y), 1)


def test_steps_on_a_few_blocks_at_a_time_come_near_the_optimum_of_all():
    search, blocks = search_of(*hills(640)[:2]), deal(np.arange(640), 40)
    start, stepped = (
        found._objective(blocks)(found.vector)[0]
        for found in (search, search.improve_in_turns(blocks * 30, 4))
    )
    best = search._objective(blocks).improve(search.vector, 100)[1]
    assert stepped - best < 0.1 * (start - best)


def test_pooled_searches_have_the_mean_of_their_curved_terms():
    random, search = np.random.default_rng(0), search_of(*hills(120)[:2])
    members = [
        replace(search, vector=search.vector + random.normal(size=len(search.vector)) / 3)
        for _ in range(3)
    ]

    def curved(search):
        points = search.kernel.metric.points(search.sample.inputs)
        terms = [term for term in search.kernel.terms if not term.is_trend]
        return _core.covariances(points, points, terms)

    assert_allclose(curved(pool(members)), np.mean([curved(each) for each in members], axis=0))


def test_a_pilot_of_some_blocks_says_the_same_of_their_rows():
    search, blocks = search_of(*hills(120)[:2]), deal(np.arange(120), 40)
    some, whole = search.pilot(blocks[1:2]).residuals, search.pilot(blocks).residuals
    assert_allclose(some[blocks[1]], whole[blocks[1]])
    assert not np.delete(some, blocks[1]).any()


def test_a_steep_curve_learns_its_warp_and_a_line_keeps_none():
    random = np.random.default_rng(0)
    X, noise = random.random((200, 2)), 0.01 * random.normal(size=200)
    assert search_of(X, X[:, 0] + noise).kernel.skew == 0
    search = search_of(X, np.exp(7 * X[:, 0] + noise))
    assert search.kernel.skew != search.layout.structure.skew
    warped = search.warp.apply(search.sample.y)
    assert np.corrcoef(warped, search.sample.inputs.standard[:, 0])[0, 1] > 0.999

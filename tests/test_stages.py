"""Each stage of the Regressors on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from kertile._stages.blend import Blend
from kertile._stages.centre import Resources
from kertile._stages.learning import Objective, Prior, Sample
from kertile._stages.levels import Levels
from kertile._stages.metric import Segments
from kertile._stages.neighbours import neighbour_levels
from kertile._stages.spread import Spread
from kertile._stages.trend import Trend
from kertile._stages.validation import number_copies
from kertile._stages.warping import InputWarp, TargetWarp, soft_clip, tame
from samples import hills

LEVELS = np.array([0.1, 0.5, 0.9])


def test_the_input_warp_keeps_order_and_removes_skew():
    X = np.sort(np.random.default_rng(0).gamma(2, size=(2000, 1)), axis=0) * [1, -1e9]
    warped = InputWarp(X, np.ones(2000)).apply(X)
    assert (np.diff(warped, axis=0) * [1, -1] > 0).all()
    assert_allclose(stats.skew(warped), 0, atol=0.4)
    assert_allclose(warped.std(axis=0), 1)


@pytest.mark.parametrize("skew", [-0.9, 0, 0.9])
def test_the_target_warp_inverts_and_goes_on_straight(skew):
    y = np.linspace(-1, 4, 50)
    warp = TargetWarp(y, skew, (-1, 4))
    assert_allclose(warp.invert(warp.apply(y)), y, atol=1e-9)
    assert np.diff(warp.invert(np.array([10.0, 20, 30])), 2) == pytest.approx(0, abs=1e-9)
    slopes = (warp.apply(y + 1e-7) - warp.apply(y)) / 1e-7
    assert warp.log_slope == pytest.approx(np.log(slopes).sum(), abs=1e-3)


def test_taming_moves_only_wild_targets():
    y = np.r_[np.linspace(0, 1, 99), 1e6]
    assert_array_equal(tame(y)[:-1], y[:-1])
    assert 1 < tame(y)[-1] <= 3


@pytest.mark.parametrize("rounded", [False, True])
def test_the_objectives_gradient_matches_differences(rounded):
    X, y, _ = hills(80)
    inputs = soft_clip(X)
    sample = Sample(inputs, y, np.arange(80) % 7, (y.min(), y.max()), kin=1)
    segments = Segments(inputs)
    prior = Prior(segments)
    objective = Objective(sample, np.split(np.arange(80), 2), segments, prior, threads=1)
    objective.rounded = rounded
    vector = 0.3 * np.random.default_rng(0).normal(size=len(prior.units))
    steps = 1e-6 * np.eye(len(vector))
    differences = [(objective(vector + s)[0] - objective(vector - s)[0]) / 2e-6 for s in steps]
    assert_allclose(objective(vector)[1], differences, atol=1e-5)


def test_copies_are_told_from_repeated_measurements():
    X = np.array([[0.0], [1], [0], [2], [1]])
    assert_array_equal(number_copies(X, np.array([5, 6, 5, 7, 6]))[0], [0, 1, 0, 3, 1])
    assert_array_equal(number_copies(X, np.array([5, 6, 5, 7, 8]))[0], [0, 1, 2, 3, 4])
    mostly_zero = np.where(np.arange(100) < 95, 0, np.arange(100))
    assert_array_equal(number_copies(np.tile(X, (20, 1)), mostly_zero)[0], np.arange(100))


def test_the_neighbours_levels_match_scipy():
    random = np.random.default_rng(0)
    targets, counts = (
        random.normal(size=(4, 12)).round(1),
        random.multinomial(1000, [1 / 12] * 12, 4),
    )
    expectiles = neighbour_levels(targets, counts / 1000, "expectile", LEVELS)
    quantiles = neighbour_levels(targets, counts / 1000, "quantile", LEVELS)
    for row in range(4):
        sample = np.sort(np.repeat(targets[row], counts[row]))
        assert_allclose(expectiles[row], [stats.expectile(sample, level) for level in LEVELS])
        assert_allclose(
            quantiles[row], [sample[at - 50 : at + 50].mean() for at in (100, 500, 900)]
        )


def test_the_spread_finds_its_clue_and_ignores_the_rest():
    random = np.random.default_rng(0)
    clues = random.uniform(-2, 2, (5000, 6))
    truth = np.exp(np.sin(1.5 * clues[:, 0]))
    spread = Spread(clues, np.full(6, 0.15))
    spread.fit(clues, truth * np.abs(random.normal(size=5000)), np.ones(5000))
    assert np.abs(np.log(spread.predict(clues) / (truth * np.sqrt(2 / np.pi)))).mean() < 0.05


def test_the_levels_follow_a_change_of_shape():
    random = np.random.default_rng(0)
    points, wanted = random.choice([-1.0, 1.0], (4000, 1)), np.linspace(0.1, 0.9, 17)
    residuals = points[:, 0] * (random.exponential(size=4000) - 1)
    halves = np.split(np.arange(4000), 2)
    levels = Levels("quantile", wanted, residuals, np.ones(4000))
    levels.fit(points, residuals, np.ones(4000), [tuple(halves)], Resources(1, 1e8, print))
    truth = stats.expon.ppf(wanted) - 1
    assert_allclose(levels.predict(np.array([[1.0], [-1.0]]), 1), [truth, -truth[::-1]], atol=0.15)


def test_the_blend_trusts_only_neighbours_that_help():
    random = np.random.default_rng(0)
    misses, distance = random.normal(size=(600, 1)), np.repeat([-5.0, 0, 0], 200)
    useless = 2 * random.normal(size=(600, 1))
    blend = Blend(distance, margin=2)
    blend.fit(misses, useless, distance, np.ones(600), "quantile", LEVELS[1:2])
    assert blend.gate is None
    pulls = np.where(distance[:, None] < 0, misses, useless)
    blend.fit(misses, pulls, distance, np.ones(600), "quantile", LEVELS[1:2])
    near, far = blend.apply(np.zeros((2, 1)), np.ones((2, 1)), np.array([-5.0, 0]))
    assert near > 0.9 > 0.1 > far


@pytest.mark.parametrize(("local_error", "share"), [(0.5, 1), (0, 0)])
def test_the_trend_counts_as_far_as_it_beats_the_cells(local_error, share):
    random = np.random.default_rng(0)
    points = np.repeat(random.uniform(-2, 2, (3000, 1)), 2, axis=1)
    truth = np.sin(2 * points[:, 0])
    y = truth + 0.02 * random.normal(size=3000)
    local = truth + local_error * random.normal(size=3000)
    trend = Trend((1.0, 1.0, 0.0, False))
    blended = trend.fit(points, y, np.full(3000, 4e-4), np.arange(3000), local, 2)
    assert trend.share == pytest.approx(share, abs=0.1)
    assert np.abs(blended - truth).mean() < 0.015
    assert np.abs(trend.apply(points, local, 2) - truth).mean() < 0.015


def test_a_linear_target_warp_copes_with_a_vast_range():
    y = np.array([-1e15, -1.0, 0.0, 1.0, 3e15])
    warp = TargetWarp(y, 0.0, (y.min(), y.max()))
    assert_allclose(warp.invert(warp.apply(y))[[0, -1]], y[[0, -1]])

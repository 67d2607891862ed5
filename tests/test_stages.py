"""Each stage of the Regressors on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from kertile._inputs.data import TrainingData
from kertile._losses import EXPECTILE, QUANTILE
from kertile._model.blend import fit_blend
from kertile._model.centre.landmarks import fit_landmarks
from kertile._model.centre.neighbours import Question, blank_estimate
from kertile._model.centre.observations import Observations
from kertile._model.kernel.metric import Mixture
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.parameters import lay_out
from kertile._model.kernel.segments import fit_segments
from kertile._model.levels import Levels, fit_shapes
from kertile._model.spread import fit_spread
from kertile._model.warping import fit_input_warp, fit_target_warp, soft_clip, winsorise
from kertile._runtime import Resources
from kertile._validation.copies import number_copies
from samples import hills

LEVELS = np.array([0.1, 0.5, 0.9])


def test_the_input_warp_keeps_order_and_removes_skew():
    X = np.sort(np.random.default_rng(0).gamma(2, size=(2000, 1)), axis=0) * [1, -1e9]
    warped = fit_input_warp(X, np.ones(2000)).apply(X)
    assert (np.diff(warped, axis=0) * [1, -1] > 0).all()
    assert_allclose(stats.skew(warped), 0, atol=0.4)
    assert_allclose(warped.std(axis=0), 1)


@pytest.mark.parametrize("skew", [-0.9, 0, 0.9])
def test_the_target_warp_inverts_and_goes_on_straight(skew):
    y = np.linspace(-1, 4, 50)
    warp = fit_target_warp(y, skew, (-1, 4))
    assert_allclose(warp.invert(warp.apply(y)), y, atol=1e-9)
    assert np.diff(warp.invert(np.array([10.0, 20, 30])), 2) == pytest.approx(0, abs=1e-9)
    slopes = (warp.apply(y + 1e-7) - warp.apply(y)) / 1e-7
    assert warp.log_slope(y) == pytest.approx(np.log(slopes).sum(), abs=1e-3)


def test_winsorising_moves_only_wild_targets():
    y = np.r_[np.linspace(0, 1, 99), 1e6]
    assert_array_equal(winsorise(y)[:-1], y[:-1])
    assert 1 < winsorise(y)[-1] <= 3


@pytest.mark.parametrize("rounded", [False, True])
def test_the_objectives_gradient_matches_differences(rounded):
    X, y, _ = hills(80)
    inputs = soft_clip(X)
    segments = fit_segments(inputs)
    objective = Objective(
        placed=segments.place(inputs),
        y=y,
        bounds=(y.min(), y.max()),
        groups=np.arange(80) % 7,
        edges=np.array([0, 40, 80]),
        factors=np.linspace(1, 2, 80),
        segments=segments,
        layout=lay_out(segments),
        threads=1,
        rounded=rounded,
    )
    vector = 0.3 * np.random.default_rng(0).normal(size=len(objective.layout.units))
    up, down = (
        np.array([objective.evaluate(vector + step).value for step in size * np.eye(len(vector))])
        for size in (1e-6, -1e-6)
    )
    assert_allclose(objective.evaluate(vector).slopes, (up - down) / 2e-6, atol=1e-5)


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
    spread, _ = fit_spread(features, np.full(6, 0.15), sizes, np.ones(5000))
    assert np.abs(np.log(spread.predict(features) / (truth * np.sqrt(2 / np.pi)))).mean() < 0.05


def test_the_levels_follow_a_change_of_shape():
    random = np.random.default_rng(0)
    points, wanted = random.choice([-1.0, 1.0], (4000, 1)), np.linspace(0.1, 0.9, 17)
    residuals = points[:, 0] * (random.exponential(size=4000) - 1)
    halves = np.split(np.arange(4000), 2)
    data = TrainingData(points, residuals, np.ones(4000), None)
    shapes = fit_shapes(data, QUANTILE, wanted, [tuple(halves)], Resources(1, 1e8, print))
    levels = Levels(QUANTILE.sample_levels(residuals, data.weights, wanted), shapes)
    truth = stats.expon.ppf(wanted) - 1
    assert_allclose(levels.predict(np.array([[1.0], [-1.0]]), 1), [truth, -truth[::-1]], atol=0.15)


def test_the_blend_trusts_only_neighbours_that_help():
    random = np.random.default_rng(0)
    y, model, estimate = random.normal(size=600), np.zeros((600, 1)), blank_estimate(600, 1)
    estimate.distance[:200], estimate.local_levels[:, 0] = -5, 2 * random.normal(size=600)
    given = model, estimate, y, np.ones(600), Question(QUANTILE, LEVELS[1:2])
    assert fit_blend(*given, margin=2) is None
    estimate.local_levels[:200, 0] = y[:200]
    near, far = (fit_blend(*given, margin=2).apply(model, estimate) / estimate.local_levels)[
        [0, -1]
    ]
    assert near > 0.9 > 0.1 > far


@pytest.mark.parametrize(("local_error", "share"), [(0.5, 1), (0, 0)])
def test_the_landmarks_count_as_far_as_they_beat_the_cells(local_error, share):
    random = np.random.default_rng(0)
    points = np.repeat(random.uniform(-2, 2, (3000, 1)), 2, axis=1)
    truth = np.sin(2 * points[:, 0])
    y = truth + 0.02 * random.normal(size=3000)
    local = truth + local_error * random.normal(size=3000)
    mixture, own = Mixture(1.0, 1.0, 0.0, False), np.arange(3000)
    rows = Observations(points, y, np.full(3000, 4e-4), y, np.ones(3000), own, own)
    landmarks, blended = fit_landmarks(mixture, rows, local, random, 2)
    assert (landmarks.share if landmarks else 0) == pytest.approx(share, abs=0.1)
    assert np.abs(blended - truth).mean() < 0.015
    if landmarks:
        assert np.abs(landmarks.blend(mixture, points, local, 2) - truth).mean() < 0.015


def test_a_linear_target_warp_copes_with_a_vast_range():
    y = np.array([-1e15, -1.0, 0.0, 1.0, 3e15])
    warp = fit_target_warp(y, 0.0, (y.min(), y.max()))
    assert_allclose(warp.invert(warp.apply(y))[[0, -1]], y[[0, -1]])

"""The centre's C++ routines, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from kertile import _core

MIXTURE = (0.7, 1.3, 0.4, False)


def kernel(a, b, mixture=MIXTURE):
    def matern(a, b):
        distance = np.sqrt(3) * cdist(a, b)
        return (1 + distance) * np.exp(-distance)

    (a_smooth, a_rough), (b_smooth, b_rough) = np.hsplit(a, 2), np.hsplit(b, 2)
    rough = (
        matern(a_rough, b_rough) if mixture[3] else np.exp(-cdist(a_rough, b_rough, "cityblock"))
    )
    return 1 + mixture[0] * matern(a_smooth, b_smooth) + mixture[1] * rough


def covariance(points, noise, groups, mixture=MIXTURE):
    shared = mixture[2] * (groups[:, None] == groups)
    return kernel(points, points, mixture) + np.diag(noise) + shared


def observations(rows):
    random = np.random.default_rng(rows)
    points, y = random.normal(size=(rows, 6)), random.normal(size=rows)
    return points, y, random.uniform(0.1, 1, rows), random.integers(0, 9, rows)


@pytest.mark.parametrize("rounded", [False, True])
def test_the_likelihood_and_its_gradient(instruction_set, rounded):
    points, y, noise, groups = observations(75)
    amplitudes = np.array(MIXTURE[:3])

    def reference(points, amplitudes):
        whole = covariance(points, noise, groups, (*amplitudes, rounded))
        blocks = slice(0, 1), slice(1, 34), slice(34, 75)
        logs = sum(multivariate_normal(cov=whole[b, b]).logpdf(y[b]) for b in blocks)
        return -logs - 75 / 2 * np.log(2 * np.pi)

    value, by_points, by_amplitudes, *_ = _core.likelihood(
        points, y, noise, groups, (*amplitudes, rounded), [0, 1, 34, 75], 2
    )
    assert value == pytest.approx(reference(points, amplitudes), rel=1e-10)
    random = np.random.default_rng(0)
    move, rise = 1e-7 * random.normal(size=points.shape), 1e-7 * random.normal(size=3)
    moved = reference(points + move, amplitudes) - reference(points - move, amplitudes)
    risen = reference(points, amplitudes + rise) - reference(points, amplitudes - rise)
    assert np.sum(by_points * move) == pytest.approx(moved / 2, rel=1e-4)
    assert by_amplitudes @ rise == pytest.approx(risen / 2, rel=1e-4)


@pytest.mark.parametrize("fold_count", [3, 150])
def test_held_out_residuals_equal_those_of_refits(instruction_set, fold_count):
    points, y, noise, groups = observations(150)
    folds, matrix = np.arange(150) % fold_count, covariance(points, noise, groups)
    coef, residual = _core.ridge(points, y, noise, groups, MIXTURE, folds, 2)
    assert_allclose(coef, np.linalg.solve(matrix, y), atol=1e-9)
    for fold in range(3):
        out = folds == fold
        refit = matrix[out][:, ~out] @ np.linalg.solve(matrix[~out][:, ~out], y[~out])
        assert_allclose(residual[out], y[out] - refit, atol=1e-9)


def test_an_expansion_predicts_and_finds_the_nearest_points_of_other_folds(instruction_set):
    points, coef, _, folds = observations(101)
    queries, *_, query_folds = observations(70)
    values, neighbours, distances = _core.expand_near(
        queries, query_folds, points, folds, coef, MIXTURE, 5, 2
    )
    expected = kernel(queries, points)
    assert_allclose(_core.covariances(queries, points, MIXTURE), expected, atol=1e-12)
    assert_allclose(values, expected @ coef, atol=1e-10)
    gaps = np.where(query_folds[:, None] == folds, np.inf, 3 - expected)
    assert_array_equal(neighbours, np.argsort(gaps)[:, :5])
    assert_allclose(distances, np.sort(gaps)[:, :5], atol=1e-12)


def test_wrong_shapes_and_singular_matrices_are_refused():
    points, y, noise, groups = observations(20)
    for bounds in [0, 21], [1, 20], [0, 12, 8, 20], [0, 8, 8, 20], []:
        with pytest.raises(ValueError, match="bounds"):
            _core.likelihood(points, y, noise, groups, MIXTURE, bounds, 1)
    with pytest.raises(ValueError, match="for each point"):
        _core.ridge(points, y[1:], noise, groups, MIXTURE, groups, 1)
    with pytest.raises(ValueError, match="coef"):
        _core.expand_near(points, groups, points, groups, y[1:], MIXTURE, 3, 1)
    with pytest.raises(ValueError, match="positive definite"):
        _core.ridge(points, y, noise - 5, groups, MIXTURE, groups, 1)

"""The centre's C++ routines, against NumPy and SciPy."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from kertile import _core
from kertile._model.kernel.terms import Term


def matern(a, b):
    distance = np.sqrt(3) * cdist(a, b)
    return (1 + distance) * np.exp(-distance)


FORMULAS = {
    "constant": lambda a, b: np.ones((len(a), len(b))),
    "linear": lambda a, b: a @ b.T,
    "matern": matern,
    "gaussian": lambda a, b: np.exp(-cdist(a, b, "sqeuclidean")),
    "laplace": lambda a, b: np.exp(-cdist(a, b)),
    "manhattan": lambda a, b: np.exp(-cdist(a, b, "cityblock")),
}

# Coordinates 6 and 7 are labels. 5 is an envelope too, which may be any number.
MIXED = [
    Term("constant", 0, 0, -1, 1.0),
    Term("matern", 0, 3, -1, 0.7),
    Term("matern", 0, 3, 6, 0.2),
    Term("matern", 0, 3, 7, 0.3),
    Term("matern", 1, 3, -1, 0.1),
    Term("manhattan", 2, 3, 7, 0.5),
    Term("manhattan", 2, 3, -1, 1.3),
    Term("manhattan", 2, 3, -1, 0.2, 5),
    Term("linear", 4, 2, -1, 0.6),
    Term("linear", 4, 2, 6, 0.4),
    Term("constant", 0, 0, 7, 0.4),
]
KERNELS = {
    **{name: [Term(name, 1, 5, -1, 0.8)] for name in FORMULAS},
    **{f"labelled {name} in an envelope": [Term(name, 1, 5, 6, 0.8, 0)] for name in FORMULAS},
    "no coordinates": [Term(name, 8, 0, -1, 0.8) for name in FORMULAS],
    "no terms": [],
    "mixed": MIXED,
}
each_kernel = pytest.mark.parametrize("terms", KERNELS.values(), ids=KERNELS)


def kernel(a, b, terms=MIXED):
    total = np.zeros((len(a), len(b)))
    for formula, first, count, label, amplitude, envelope in terms:
        values = FORMULAS[formula](a[:, first : first + count], b[:, first : first + count])
        values *= 1 if envelope < 0 else np.outer(a[:, envelope], b[:, envelope])
        total += amplitude * values * (label < 0 or a[:, [label]] == b[:, label])
    return total


def covariance(points, noise, bounds, terms=MIXED):
    blocks = [points[first:last] for first, last in pairwise(bounds)]
    return block_diag(*(kernel(block, block, terms) for block in blocks)) + np.diag(noise)


def gaps(queries, points, terms=MIXED):
    own, other = (np.diag(kernel(rows, rows, terms)) for rows in (queries, points))
    return own[:, None] / 2 + other / 2 - kernel(queries, points, terms)


def observations(rows):
    """Some labels are 0, as the padding is."""
    random = np.random.default_rng(rows)
    points = np.c_[random.normal(size=(rows, 6)), random.integers(0, 3, (rows, 2))]
    return points, random.normal(size=rows), random.uniform(0.1, 1, rows)


def test_values_that_can_be_checked_by_eye():
    points = [[1, 2, 0], [3, 1, 0], [1, 2, 5]]
    terms = [Term("constant", 0, 0, -1, 10.0), Term("linear", 0, 2, 2, 2.0)]
    assert_array_equal(_core.covariances([[1, 1, 0]], points, terms), [[16, 18, 10]])


@each_kernel
@pytest.mark.parametrize("rows", [1, 16, 17, 277])
def test_covariances_follow_the_formulas(instruction_set, terms, rows):
    points, queries = observations(rows)[0], observations(263)[0]
    found = _core.covariances(queries, points, terms)
    assert_allclose(found, kernel(queries, points, terms), atol=1e-13, rtol=1e-13)


@each_kernel
@pytest.mark.parametrize("emphasis", [[], np.linspace(0, 2, 130)], ids=["marginal", "held out"])
def test_the_likelihood_and_its_gradient(instruction_set, terms, emphasis):
    points, y, noise = observations(130)
    points[::3, 2] = 0.5  # At a tie, the Manhattan term's slope is the mean of its two sides.
    bounds = [0, 1, 17, 50, 130]

    def reference(points, amplitudes, y, noise):
        changed = [t._replace(amplitude=size) for t, size in zip(terms, amplitudes, strict=True)]
        matrix = covariance(points, noise, bounds, changed)
        value = -multivariate_normal(cov=matrix).logpdf(y) - 65 * np.log(2 * np.pi)
        if not len(emphasis):
            return value
        inverse = np.linalg.inv(matrix)
        variances = 1 / np.diag(inverse)
        return value + emphasis @ ((inverse @ y) ** 2 * variances + np.log(variances)) / 2

    given = points, np.array([term.amplitude for term in terms]), y, noise
    value, *slopes = _core.likelihood(points, y, noise, terms, bounds, emphasis, 2)
    assert value == pytest.approx(reference(*given), rel=1e-10)
    assert not slopes[0][:, 6:].any()
    for index, slope in enumerate(slopes):
        move = 1e-6 * np.random.default_rng(0).normal(size=slope.shape)
        if index == 0:
            move[:, 6:] = 0
        up, down = (
            reference(*given[:index], given[index] + step, *given[index + 1 :])
            for step in (move, -move)
        )
        assert np.sum(slope * move) == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-10)


def test_a_large_offset_costs_the_gradient_no_digits(instruction_set):
    points, y, noise = observations(50)
    points = np.round(points * 1024) / 1024
    near, far = (
        _core.likelihood(points + offset, y, noise, MIXED[:7], [0, 50], [], 1)[1]
        for offset in (0, 2**40)
    )
    assert_allclose(far, near, atol=1e-12)


@pytest.mark.parametrize("bounds", [[0, 300], [0, 1, 33, 130, 300]])
@pytest.mark.parametrize("fold_count", [1, 3, 200, 300])
def test_held_out_residuals_equal_those_of_refits(instruction_set, bounds, fold_count):
    points, y, noise = observations(300)
    folds, matrix = np.arange(300) % fold_count, covariance(points, noise, bounds)
    probes, inverse = points[:, 3:6], np.linalg.inv(matrix)
    coef, residual, precision, explained = _core.ridge(
        points, y, noise, MIXED, bounds, folds, probes, 2
    )
    assert_allclose(coef, inverse @ y, atol=1e-9)
    assert_allclose(precision, np.diag(inverse), rtol=1e-9)
    assert_allclose(explained, np.diag(probes.T @ inverse @ probes), rtol=1e-9)
    for fold in np.unique(folds[[0, 1, 32, 150, 299]]):
        out = folds == fold
        refit = matrix[out][:, ~out] @ np.linalg.solve(matrix[~out][:, ~out], y[~out])
        assert_allclose(residual[out], y[out] - refit, atol=1e-9)


@each_kernel
@pytest.mark.parametrize(("rows", "count"), [(1, 1), (7, 9), (301, 0), (301, 5), (301, 40)])
def test_an_expansion_predicts_and_finds_the_nearest_points_of_other_folds(
    instruction_set, terms, rows, count
):
    (points, coef, _), queries = observations(rows), observations(70)[0]
    folds, query_folds = np.arange(rows) % 3, np.arange(70) % 4
    values, neighbours, distances = _core.expand_near(
        queries, query_folds, points, folds, coef, terms, count, 2
    )
    assert_allclose(values, kernel(queries, points, terms) @ coef, atol=1e-10)
    allowed = np.where(query_folds[:, None] == folds, np.inf, gaps(queries, points, terms))
    allowed = np.c_[allowed, np.full((70, count), np.inf)]
    assert_allclose(distances, np.sort(allowed)[:, :count], atol=1e-12)
    assert_allclose(distances, np.take_along_axis(allowed, neighbours, 1), atol=1e-12)
    assert_array_equal(neighbours == -1, np.isinf(distances))
    assert all(len(set(row[row >= 0])) == np.sum(row >= 0) for row in neighbours)


def test_a_linear_term_gives_half_the_squared_distance_and_ties_go_to_the_first(instruction_set):
    points = np.tile([[9.0], [3], [1], [0]], (50, 1))
    _, neighbours, distances = _core.expand_near(
        [[2]], [0], points, np.ones(200), np.ones(200), [Term("linear", 0, 1, -1, 1.0)], 4, 1
    )
    assert_array_equal(neighbours, [[1, 2, 5, 6]])
    assert_array_equal(distances, [[0.5] * 4])


@each_kernel
@pytest.mark.parametrize("count", [0, 4, 15, 70])
def test_variances_are_those_given_the_neighbours(instruction_set, terms, count):
    (points, _, noise), queries = observations(90), observations(12)[0]
    random = np.random.default_rng(count)
    neighbours = np.array([random.permutation(90)[:count] for _ in queries])
    neighbours[1], neighbours[3, 2:], neighbours[5, ::2] = -1, -1, -1
    scales = np.r_[random.uniform(0.2, 1, 5), 0, 1, 1]
    found = _core.variances(queries, neighbours, points, noise, scales, terms, 2)
    for query, row, variance in zip(queries, neighbours, found, strict=True):
        near = row[row >= 0]
        local = np.vstack([points[near], query]) * scales
        joint = kernel(local, local, terms)
        solved = np.linalg.solve(joint[:-1, :-1] + np.diag(noise[near]), joint[-1, :-1])
        assert variance == pytest.approx(joint[-1, -1] - joint[-1, :-1] @ solved, abs=1e-11)


def test_copies_without_noise_leave_no_variance(instruction_set):
    points = observations(5)[0]
    twice = np.c_[np.arange(5), np.arange(5)]
    found = _core.variances(points, twice, points, np.zeros(5), np.ones(8), MIXED, 1)
    assert np.all((found >= 0) & (found < 1e-12))


def predictions(queries, threads=1):
    points, coef, noise = observations(150)
    folds = np.zeros(len(queries)), np.ones(150)
    found = _core.expand_near(queries, folds[0], points, folds[1], coef, MIXED, 15, threads)
    return *found, _core.variances(queries, found[1], points, noise, np.ones(8), MIXED, threads)


def test_results_do_not_depend_on_the_threads(instruction_set):
    points, y, noise = observations(600)

    def results(threads):
        yield from predictions(points, threads)
        for bounds in [0, 600], [0, 100, 200, 600]:
            given = points, y, noise, MIXED, bounds
            yield from _core.likelihood(*given, noise, threads)
            yield from _core.ridge(*given, np.minimum(np.arange(600), 200), points, threads)

    for alone, together in zip(results(1), results(3), strict=True):
        assert_array_equal(alone, together)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_query_does_not_depend_on_the_others_even_if_they_are_not_finite(instruction_set, bad):
    queries = observations(39)[0]
    queries[::2] = bad
    together = predictions(queries)
    for row in 1, 17, 37:
        for alone, found in zip(predictions(queries[[row]]), together, strict=True):
            assert_array_equal(alone[0], found[row])


def test_a_point_that_is_not_a_number_is_no_neighbour(instruction_set):
    (points, coef, _), queries = observations(60), observations(9)[0]
    expected = np.argsort(gaps(queries, points[:40]))[:, :5]
    points[40:50] = np.nan
    points[50:, 4] = 100
    found = _core.expand_near(queries, np.zeros(9), points, np.ones(60), coef, MIXED, 5, 1)
    assert_array_equal(found[1], expected)


@pytest.mark.parametrize("row", [0, 40, 69])
def test_matrices_that_are_not_positive_definite_are_refused(instruction_set, row):
    points, y, noise = observations(70)
    spoilt = np.arange(70) == row
    for given in (
        (points, y, np.where(spoilt, -50, noise), MIXED),
        (points, y, np.where(spoilt, np.nan, noise), MIXED),
        (np.where(spoilt[:, None], np.nan, points), y, noise, MIXED),
        (points, y, noise, [Term("matern", 0, 3, -1, np.nan)]),
    ):
        with pytest.raises(ValueError, match="positive definite"):
            _core.likelihood(*given, [0, 70], [], 1)
        with pytest.raises(ValueError, match="positive definite"):
            _core.ridge(*given, [0, 70], np.arange(70), points, 1)


def test_a_window_averages_the_quantiles_within_it():
    random = np.random.default_rng(0)
    values, weights = random.integers(0, 9, (600, 12)), random.integers(0, 4, (600, 12))
    weights[:, 0] += 1
    levels, windows = np.array([0.1, 0.5, 0.77, 0.31]), np.array([0.1, 0.5, 0.02, 0])
    found = _core.sample_levels(values, weights, "quantile", levels, windows, 2)
    for row in range(0, 600, 37):
        sample = np.sort(np.repeat(values[row], weights[row]))
        edges = np.linspace(0, 1, len(sample) + 1)
        for level, window, mean in zip(levels[:3], windows, found[row], strict=False):
            shares = np.diff(np.clip(edges, level - window, level + window))
            assert mean == pytest.approx(np.average(sample, weights=shares))
        assert found[row, 3] == np.quantile(sample, 0.31, method="inverted_cdf")


def test_a_window_too_narrow_to_represent_gives_the_quantile():
    assert _core.sample_levels([[1, 2, 3]], [[1, 1, 1]], "quantile", [0.5], [1e-20], 1) == 2

"""Kernel values and their sums, in every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kertile
from kertile import _core
from reference import KERNELS, kernel_matrix

each_kernel = pytest.mark.parametrize("kernel", _core.kernel_names())


def core_matrix(queries, points, kernel, width):
    identity = np.eye(len(points))
    return _core.expand(queries, points, identity, kernel=kernel, width=width, threads=1).T


def test_gaussian_by_eye():
    values = core_matrix([[0.0, 0.0]], [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]], "gaussian", 5.0)
    assert_allclose(values, [[1, np.exp(-1), np.exp(-4)]], rtol=1e-15)


def test_the_widest_instruction_set_is_the_default():
    assert kertile.instruction_set() == _core.instruction_sets()[-1]


def test_every_kernel_has_a_reference():
    assert sorted(_core.kernel_names()) == sorted(KERNELS)


@each_kernel
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 17, 3), (101, 790, 2), (13, 130, 600)])
def test_sums_match_numpy(instruction_set, kernel, shape):
    queries, points, features = shape
    random = np.random.default_rng(0)
    A, B = random.normal(size=(queries, features)), random.normal(size=(points, features))
    coefs, width = random.normal(size=(7, points)), 0.7 * features
    values = _core.expand(A, B, coefs, kernel=kernel, width=width, threads=2)
    assert_allclose(values, coefs @ kernel_matrix(B, A, kernel, width), atol=1e-12)


@each_kernel
def test_values_keep_their_digits_at_all_distances(instruction_set, kernel):
    distances = np.geomspace(1e-9, 1e200, 2000)[:, None]
    values = core_matrix(distances, [[0.0]], kernel, 1.0)
    expected = kernel_matrix(np.minimum(distances, 1e3), [[0.0]], kernel, 1.0)
    assert_allclose(values, expected, rtol=1e-13, atol=1e-18)


@each_kernel
def test_an_offset_loses_no_digits(instruction_set, kernel):
    X = np.arange(40.0).reshape(20, 2) / 8
    assert_array_equal(
        core_matrix(X + 1.7e12, X + 1.7e12, kernel, 3.0), core_matrix(X, X, kernel, 3.0)
    )

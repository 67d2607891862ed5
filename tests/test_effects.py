"""Random effects, against the dense algebra of the one-way model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kertile._model.effects import fit_effects, no_effects
from kertile._validation.plan import Validation


def one_way(codes):
    """Return a response, and the variance of each row's noise."""
    random = np.random.default_rng(0)
    noise = random.uniform(0.5, 2, len(codes))
    return 3 + random.normal(size=codes.max() + 1)[codes] + random.normal(0, noise**0.5), noise


def fit(columns, y, noise):
    labels = np.column_stack(columns)
    return fit_effects(labels, y, noise, no_effects(labels))


def uneven_codes():
    return np.repeat(np.arange(24), 1 + np.arange(24) % 8)


def test_a_balanced_table_gives_the_textbook_estimates():
    codes = np.repeat(np.arange(30), 6)
    y = one_way(codes)[0]
    table = y.reshape(30, 6)
    between = table.mean(axis=1).var() - table.var(axis=1, ddof=1).mean() / 6
    share = between / (between + 1.3 / 6)
    effects = fit([codes], y, np.full(180, 1.3))
    found = effects.result().predict(np.arange(30)[:, None])
    assert_allclose(effects.priors(), [between])
    assert_allclose(found.mean, share * (table.mean(axis=1) - y.mean()))
    assert_allclose(found.variance, (1 - share) * between)


def test_uneven_values_solve_the_mixed_model_equations():
    codes = uneven_codes()
    y, noise = one_way(codes)
    effects = fit([codes], y, noise)
    design = np.c_[np.ones(len(y)), np.eye(24)[codes]]
    matrix = design.T / noise @ design + np.diag(np.r_[0, np.ones(24) / effects.priors()])
    found = effects.result().predict(np.arange(24)[:, None])
    assert_allclose(found.mean, np.linalg.solve(matrix, y / noise @ design)[1:], atol=1e-4)
    assert_allclose(found.variance, 1 / matrix.diagonal()[1:])


@pytest.mark.parametrize("fold_count", [None, 3])
def test_held_out_effects_match_refits(fold_count):
    codes = uneven_codes()
    (y, noise), own = one_way(codes), np.arange(len(codes))
    effects, folds = fit([codes], y, noise), own % (fold_count or len(own))
    prior = effects.priors()[0] * (codes[:, None] == codes)
    pulls = np.linalg.solve(prior + np.diag(noise), np.ones(len(y)))
    centred, expected = y - pulls @ y / pulls.sum(), []
    for row in own:
        rest = folds != folds[row]
        coef = np.linalg.solve(prior[rest][:, rest] + np.diag(noise[rest]), prior[row, rest])
        expected.append([coef @ centred[rest], prior[row, row] - coef @ prior[row, rest]])
    validation = Validation([], False, False, False, None, folds, own, 1.0, own)
    assert_allclose(effects.held_out(validation), np.transpose(expected), atol=1e-4)
    if fold_count is None:
        assert_allclose(effects.without_own_row(), np.transpose(expected), atol=1e-4)


def test_a_new_value_has_no_effect_and_more_than_the_variance_between_values():
    codes = uneven_codes()
    effects = fit([codes], *one_way(codes))
    found = effects.result().predict(np.array([[24], [1000]]))
    assert_array_equal(found.mean, 0)
    assert_allclose(found.variance, effects.priors()[0] * 25 / 21)


def test_an_id_column_gets_no_variance_and_changes_nothing():
    codes = uneven_codes()
    alone, both = (
        fit(columns, *one_way(codes)) for columns in ([codes], [np.arange(len(codes)), codes])
    )
    assert_array_equal(both.priors(), [0, *alone.priors()])
    assert_array_equal(both.without_own_row(), alone.without_own_row())

"""The SVRs' weights of columns: when they are learned, what they gain, and how to set them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.model_selection import TimeSeriesSplit

from kertile import ExpectileSVR, QuantileSVR
from samples import assert_same, each_svr

QUICK = {"lam": 1e-4, "n_jobs": 1}


def needle(rows=600, seed=0):
    """Return six columns, of which the first sets the centre and the second the spread."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(rows, 6))
    centre, spread = np.sin(9 * X[:, 0]), 0.1 + 0.6 * X[:, 1]
    return X, centre + spread * random.normal(size=rows), centre, spread


def learned(X, y, weights=None, **settings):
    return ExpectileSVR(**QUICK, **settings).fit(X, y, weights).column_weights_


def test_learned_weights_come_nearer_the_true_quantiles():
    X, y, *_ = needle()
    X_new, _, centre, spread = needle(2000, seed=1)
    truth = centre[:, None] + spread[:, None] * norm.ppf([0.1, 0.9])
    auto, alike = (
        np.abs(QuantileSVR([0.1, 0.9], column_weights=how).fit(X, y).predict(X_new) - truth).mean()
        for how in ("auto", None)
    )
    assert auto < 0.6 * alike


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_moves_only_the_spread_keeps_its_say(seed):
    X, y, centre, _ = needle(1000, seed)
    weights = learned(X, y)
    assert weights[0] > weights[1] > weights[2:].max()
    assert_allclose(np.mean(weights**2), 1)
    assert learned(X, y - centre).argmax() == 1


def test_wild_values_do_not_hide_the_useful_column():
    X, y, *_ = needle()
    X[0, 0], y[1:7] = 99999, 1e30
    weights = learned(X, y)
    assert weights[0] > 3 * weights[2:].max()


def test_the_weights_do_not_depend_on_the_form_of_the_data():
    X, y, *_ = needle()
    counts = np.arange(len(y)) % 2 + 1
    expected = learned(X, y, counts)
    assert_allclose(learned(X.repeat(counts, axis=0), y.repeat(counts)), expected, rtol=1e-6)
    assert_allclose(learned(1e9 * X[:, ::-1] + 7, -1e-6 * y, counts)[::-1], expected, rtol=1e-6)
    assert_allclose(learned(np.c_[X, np.ones(len(y))], y, counts)[:-1], expected, rtol=1e-6)


def test_holdout_learns_them_from_its_training_rows():
    X, y, *_ = needle(1100)
    model = ExpectileSVR(cv="holdout", **QUICK).fit(X, y)
    other = np.where(np.isin(X[:, 0], model.support_vectors_[:, 0]), y, y[::-1])
    assert model.column_weights_.argmax() == 0
    assert_allclose(learned(X, other, cv="holdout"), model.column_weights_)


@pytest.mark.parametrize(
    ("rows", "settings", "groups"),
    [
        (500, {}, None),
        (510, {"width": 2.0}, None),
        (510, {"width": [1.0, 2.0]}, None),
        (510, {"standardize": False}, None),
        (510, {"cv": TimeSeriesSplit(2)}, None),
        (510, {}, np.arange(510) // 5),
    ],
)
def test_columns_otherwise_count_alike(rows, settings, groups):
    X, y, *_ = needle(rows)
    model = ExpectileSVR(**QUICK, **settings).fit(X, y, groups=groups)
    assert_array_equal(model.column_weights_, np.ones(6))
    assert "alike" in str(model.summary())


def test_a_constant_target_is_fitted():
    X, y, *_ = needle()
    assert_array_equal(ExpectileSVR(**QUICK).fit(X, 0 * y + 3).predict(X[:5]), 3)


@each_svr
def test_the_fitted_choices_give_the_model_again(kind):
    X, y, *_ = needle()
    model = pickle.loads(pickle.dumps(kind(0.8, tol=1e-6).fit(X, y)))
    choices = {"lam": model.lam_, "width": model.width_, "column_weights": model.column_weights_}
    assert_same(kind(0.8, tol=1e-6, **choices).fit(X, y).predict(X), model.predict(X), y, 1e-3)
    assert "column_weights_" in str(model.summary())


def test_given_weights_multiply_the_columns():
    X, y, *_ = needle(80)
    weights = [3, 0.5, 0, 0, 1, 0]
    fixed = {"width": 1.0, "standardize": False, "tol": 1e-10, **QUICK}
    weighted = ExpectileSVR(column_weights=weights, **fixed).fit(X, y)
    plain = ExpectileSVR(**fixed).fit(X * weights, y)
    assert_same(weighted.predict(X), plain.predict(X * weights), y, share=1e-4)


@pytest.mark.parametrize("value", ["learn", 1.0, [1], [1, -1], [1, np.nan], [1, "2"], [[1, 1]]])
def test_bad_weights_are_named(value):
    X, y, *_ = needle(20)
    with pytest.raises(ValueError, match=r"column_weights must be .* each of the 2 columns"):
        ExpectileSVR(column_weights=value).fit(X[:, :2], y)

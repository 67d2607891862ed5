"""The SVRs solve the problem that they state, and report their gap truly."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge

from kertile import ExpectileSVR, QuantileSVR, _core
from reference import KERNELS, best_constant, convex_solution, kernel_matrix, objective
from samples import SVRS, assert_same, each_svr, hills, loss_of

PAPER = {"standardize": False, "fit_intercept": False, "clip": None}
LOSSES = [(QuantileSVR, 0.8, 0.0), (ExpectileSVR, 0.8, 0.0), (QuantileSVR, 0.5, 0.2)]


def small_problem(weighted):
    X, y, weights = hills(50)
    return X, y, weights if weighted else np.ones(50)


@cache
def judged(loss, level, tube, weighted, kernel):
    X, y, weights = small_problem(weighted)
    return convex_solution(kernel_matrix(X, X, kernel, 1.7), y, weights, 2e-3, loss, level, tube)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "level", "tube"), LOSSES)
def test_agrees_with_a_convex_solver(instruction_set, kind, level, tube, weighted, kernel):
    X, y, weights = small_problem(weighted)
    queries = np.vstack([X, hills(30, seed=1)[0]])
    coef = judged(loss_of(kind), level, tube, weighted, kernel)
    expected = kernel_matrix(queries, X, kernel, 1.7) @ coef
    settings = {"kernel": kernel, "lam": 2e-3, "width": 1.7, "tol": 1e-12, **PAPER}
    if tube:
        settings["epsilon"] = tube
    for solver in "smo", "auto":
        model = kind(level, solver=solver, **settings).fit(X, y, weights if weighted else None)
        assert_same(model.predict(queries), expected, y, share=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_middle_expectile_is_kernel_ridge(instruction_set, weighted):
    X, y, weights = small_problem(weighted)
    model = ExpectileSVR(lam=1e-4, width=2.5, tol=1e-13, **PAPER).fit(X, y, weights)
    ridge = KernelRidge(alpha=2e-4 * weights.sum(), kernel="rbf", gamma=2.5**-2).fit(X, y, weights)
    queries = hills(30, seed=1)[0]
    assert_same(model.predict(queries), ridge.predict(queries), y, share=1e-5)


@st.composite
def problems(draw):
    """Draw an unfitted model with a fixed λ and width, and its weighted data."""
    X, y, weights = hills(
        draw(st.integers(20, 150)), draw(st.integers(1, 4)), draw(st.integers(0, 99))
    )
    model = draw(st.sampled_from(SVRS))(
        draw(st.floats(0.05, 0.95)),
        kernel=draw(st.sampled_from(list(KERNELS))),
        lam=10 ** draw(st.floats(-4, 0)),
        width=draw(st.floats(0.3, 3)),
        solver=draw(st.sampled_from(["smo", "auto"])),
        tol=1e-11,
        **PAPER,
    )
    return model, X, y, weights if draw(st.booleans()) else np.ones(len(y))


def all_coefs(model, X):
    """Return a coefficient for each row of X, support vector or not."""
    return (X[:, None] == model.support_vectors_).all(axis=2) @ model.dual_coef_


def primal(model, X, y, weights):
    K, coef = kernel_matrix(X, X, model.kernel, model.width), all_coefs(model, X)
    return objective(K, coef, y, weights, model.lam, loss_of(type(model)), model.levels_)


def dual(model, X, y, weights):
    """Return a lower bound on the objective, from the model's coefficients made feasible."""
    K, coef = kernel_matrix(X, X, model.kernel, model.width), all_coefs(model, X)
    cost, level = weights / weights.sum() / (2 * model.lam), model.levels_
    if isinstance(model, QuantileSVR):
        coef, penalty = np.clip(coef, cost * (level - 1), cost * level), 0
    else:
        penalty = np.sum(coef**2 / (4 * cost * np.where(coef >= 0, level, 1 - level)))
    return 2 * model.lam * (coef @ y - coef @ K @ coef / 2 - penalty)


@given(problems())
def test_optimality_conditions(problem):
    model, X, y, weights = problem
    model.set_params(solver="smo").fit(X, y, weights)
    residual, level = y - model.predict(X), model.levels_
    force = all_coefs(model, X) * 2 * model.lam * weights.sum() / weights
    if isinstance(model, ExpectileSVR):
        assert_allclose(force, 2 * np.abs(level - (residual < 0)) * residual, atol=1e-4)
    else:
        off_the_curve = np.abs(residual) > 1e-4
        assert_allclose(force[off_the_curve], (level - (residual < 0))[off_the_curve], atol=1e-4)
        assert np.all(np.abs(force - level + 0.5) <= 0.5 + 1e-9)


@given(problems(), st.sampled_from([1e-1, 1e-3, 1e-6, 1e-9]))
def test_the_gap_bounds_the_error_and_meets_tol(problem, tol):
    model, *data = problem
    reached = primal(model.set_params(tol=tol).fit(*data), *data)
    gap = model.duality_gap_
    model.set_params(tol=1e-12, solver="smo").fit(*data)
    assert primal(model, *data) - dual(model, *data) <= 2e-12 * reached
    assert reached - dual(model, *data) <= gap + 2e-12 * reached
    assert 0 <= gap <= tol * reached


@given(problems(), st.floats(-8, 8), st.floats(-8, 8), st.floats(-1e4, 1e4))
def test_units_do_not_matter(problem, x_exponent, y_exponent, shift):
    model, X, y, weights = problem
    model.set_params(standardize=True, fit_intercept=True)
    expected = model.fit(X, y, weights).predict(X)
    moved = (X + shift) * 10 ** (x_exponent - np.arange(X.shape[1]))
    predicted = model.fit(moved, (y - shift) * 10**y_exponent, weights).predict(moved)
    assert_same(predicted / 10**y_exponent + shift, expected, y, share=1e-4)


@given(problems(), st.booleans())
def test_levels_mirror_with_the_targets(problem, standardize):
    model, X, y, weights = problem
    expected = model.set_params(standardize=standardize).fit(X, y, weights).predict(X)
    model.set_params(**{loss_of(type(model)): 1 - model.levels_})
    assert_same(-model.fit(X, -y, weights).predict(X), expected, y, share=1e-4)


@given(problems())
def test_warm_starts_agree_with_cold_ones(problem):
    model, *data = problem
    path = model.lam * np.array([30, 5, 1])
    warm = model.set_params(lam=path, cv=3).fit(*data).cv_results_
    for lam, loss in zip(warm["lam"], warm["mean_loss"], strict=True):
        cold = model.set_params(lam=[lam]).fit(*data).cv_results_
        assert cold["mean_loss"] == pytest.approx([loss], rel=1e-4)


@given(problems())
def test_a_cache_of_a_few_rows_changes_nothing(problem):
    model, X, y, weights = problem
    expected = model.fit(X, y, weights).predict(X)
    model.set_params(cache_size=4 * 8 * len(y) / 2**20)
    assert_same(model.fit(X, y, weights).predict(X), expected, y, share=1e-4)


def test_a_small_cache_evicts_and_a_large_one_computes_each_row_once():
    def rows_computed(cache_bytes):
        settings = {"loss": "quantile", "levels": [0.2, 0.7], "solver": "smo"}
        task = _core.Task(*hills(200), cache_bytes=cache_bytes, **settings)
        return task.fit([1e-4, 1e-4], [1.5, 1.5])["counts"]["rows_computed"]

    assert rows_computed(1e9) <= 200 < rows_computed(5000) / 2


@each_svr
@pytest.mark.parametrize("level", [0.03, 0.5, 0.8])
def test_the_intercept_is_the_unconditional_level(kind, level):
    X, y, weights = hills(101)
    model = kind(level, lam=0.1, width=2.0).fit(X, y, weights)
    assert model.intercept_ == pytest.approx(best_constant(y, loss_of(kind), level, weights))


def test_a_tube_leaves_out_the_rows_inside_it():
    X, y, _ = hills(300, features=1, noise=0.1)
    model = QuantileSVR(epsilon=0.25, lam=1e-3, width=0.8).fit(X, y)
    assert len(model.support_vectors_) < 100
    assert np.mean(np.abs(y - model.predict(X)) <= 0.26) > 0.9


@each_svr
@pytest.mark.parametrize("solver", ["smo", "auto"])
def test_stopping_short_warns(kind, solver):
    X, y, _ = hills(200)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = kind(0.8, lam=1e-6, width=2.0, tol=1e-9, max_iter=3, solver=solver).fit(X, y)
    assert model.n_iter_ <= 3
    assert model.duality_gap_ > 1e-9
    assert np.isfinite(model.predict(X)).all()


@each_svr
def test_atol_alone_stops_the_solver(kind):
    X, y, _ = hills(200)
    assert 0 < kind(lam=1e-4, width=2.0, tol=0, atol=1e-5).fit(X, y).duality_gap_ <= 1e-5


def test_a_wild_target_does_not_loosen_the_tolerance():
    X, y, _ = hills(200)
    y[0] = 1e9
    loose, tight = (QuantileSVR(lam=1e-3, width=1.5, tol=tol).fit(X, y) for tol in (1e-4, 1e-8))
    assert_same(loose.predict(X), tight.predict(X), y[1:])

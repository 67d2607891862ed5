"""The shared-factor sweep gives SMO's answers, with either kind of factor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from kertile import _core
from reference import best_constant, kernel_matrix, losses
from samples import assert_same, each_svr, hills, wave

ROWS = 400
LEVELS = [0.05, 0.5, 0.9]
LAMS = [3e-3, 1e-3, 2e-4]
WIDTH = 1.5
# The Laplace kernel has full rank. The Gaussian of one feature has a low rank, and this cache has
# no room for the whole matrix.
FACTORS = {
    "dense": (3, {"kernel": "laplace"}),
    "low rank": (1, {"kernel": "gaussian", "cache_bytes": 0.95 * 4 * ROWS**2}),
}
SPLITTERS = {
    "partition": KFold(3, shuffle=True, random_state=0),
    "forward in time": TimeSeriesSplit(3, gap=10),
    "overlapping": ShuffleSplit(3, train_size=0.6, test_size=0.3, random_state=0),
}

each_factor = pytest.mark.parametrize("factor", FACTORS)
each_splitter = pytest.mark.parametrize("splitter", SPLITTERS)
each_loss = pytest.mark.parametrize("loss", ["quantile", "expectile"])


def data_for(factor, weighted=True):
    X, y, weights = hills(ROWS, FACTORS[factor][0])
    return X, y, weights if weighted else np.ones(ROWS)


def make_task(data, factor, solver, **settings):
    settings = {"levels": LEVELS, "tol": 1e-7, "threads": 2, **FACTORS[factor][1], **settings}
    return _core.Task(*data, solver=solver, **settings)


def assert_solved_by(solver, result):
    counts = result["counts"]
    assert result["converged"].all()
    assert (counts["smo_steps"] > 0) == (solver == "smo")
    assert (counts["sweep_iterations"] > 0) == (solver == "sweep")


def fit(data, factor, solver, lam, queries, **settings):
    count = len(settings.get("levels", LEVELS))
    result = make_task(data, factor, solver, **settings).fit([lam] * count, [WIDTH] * count)
    assert_solved_by(solver, result)
    K = kernel_matrix(queries, data[0], FACTORS[factor][1]["kernel"], WIDTH)
    return K @ result["coef"].T + result["intercept"]


def validate(data, factor, solver, splits, **settings):
    unclipped = [(train, test, -np.inf, np.inf) for train, test in splits]
    result = make_task(data, factor, solver, **settings).select(unclipped, LAMS, [WIDTH])
    assert_solved_by(solver, result)
    return result["results"]


@each_factor
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "loss",
    [
        {"loss": "quantile"},
        {"loss": "expectile"},
        {"loss": "quantile", "levels": [0.5], "tube": 0.2},
    ],
    ids=["quantile", "expectile", "tube"],
)
def test_solutions_equal_smos(instruction_set, factor, weighted, loss):
    data = data_for(factor, weighted)
    swept, stepped = (fit(data, factor, s, 1e-3, data[0], **loss) for s in ("sweep", "smo"))
    assert_same(swept, stepped, data[1], share=5e-3)


@each_factor
@each_splitter
@each_loss
@pytest.mark.parametrize("weighted", [False, True])
def test_validation_losses_equal_smos(factor, splitter, loss, weighted):
    data = data_for(factor, weighted)
    splits = list(SPLITTERS[splitter].split(data[0]))
    swept, stepped = (validate(data, factor, s, splits, loss=loss) for s in ("sweep", "smo"))
    assert len(swept["lam"]) == len(LAMS) * len(LEVELS)
    assert_allclose(swept["mean_loss"], stepped["mean_loss"], rtol=2e-3)
    assert_allclose(swept["std_loss"], stepped["std_loss"], atol=3e-4)


@each_factor
@each_splitter
@each_loss
@pytest.mark.parametrize("solver", ["sweep", "smo"])
def test_a_folds_model_is_that_of_its_training_rows_alone(factor, splitter, loss, solver):
    X, y, weights = data = data_for(factor)
    splits = list(SPLITTERS[splitter].split(X))
    expected = []
    for train, test in splits:
        alone = fit([part[train] for part in data], factor, "smo", LAMS[-1], X[test], loss=loss)
        row_losses = losses(y[test, None] - alone, loss, np.array(LEVELS))
        expected.append(np.average(row_losses, axis=0, weights=weights[test]))
    results = validate(data, factor, solver, splits, loss=loss)
    last = results["lam"] == LAMS[-1]
    assert_allclose(results["mean_loss"][last], np.mean(expected, axis=0), rtol=2e-3)
    assert_allclose(results["std_loss"][last], np.std(expected, axis=0), atol=3e-4)


@each_factor
@each_loss
@pytest.mark.parametrize("solver", ["sweep", "smo"])
@pytest.mark.parametrize("training_rows", [100, 330])
def test_held_out_targets_change_nothing(factor, loss, solver, training_rows):
    X, y, weights = data_for(factor)
    train, probes = np.arange(training_rows), np.arange(ROWS - 5, ROWS)
    changed = y.copy()
    changed[training_rows:-5] = 1e3
    before, after = (
        validate((X, targets, weights), factor, solver, [(train, probes)], loss=loss, tol=1e-3)
        for targets in (y, changed)
    )
    for name in "mean_loss", "duality_gap":
        assert_allclose(after[name], before[name], rtol=1e-12)


@each_loss
def test_a_folds_intercept_and_clip_are_its_own(loss):
    X, y = wave(100)
    train, test = np.arange(70), np.arange(70, 100)
    task = _core.Task(X, y, np.ones(100), loss=loss, levels=[0.7])
    constant = best_constant(y[train], loss, 0.7)
    for high in np.inf, constant - 0.3:
        found = task.select([(train, test, -np.inf, high)], [1e12], [1.0])["results"]["mean_loss"]
        assert_allclose(found, losses(y[test] - min(constant, high), loss, 0.7).mean())


@each_svr
def test_auto_sweeps_where_smo_is_slow(kind):
    X, y, _ = hills(500)
    settings = {"lam": 1e-6, "width": 3.0}
    auto, smo = (kind(0.8, solver=solver, **settings).fit(X, y) for solver in ("auto", "smo"))
    assert auto.n_iter_ < smo.n_iter_ / 3
    assert auto.score(X, y) == pytest.approx(smo.score(X, y), abs=2e-3)


@each_svr
def test_extreme_levels_converge(kind):
    X, y = wave(1000)
    model = kind([0.001, 0.999]).fit(X, y)  # A ConvergenceWarning would be an error.
    X_new, y_new = wave(5000, seed=1)
    low, high = model.predict(X_new).T
    assert np.mean((low <= y_new) & (y_new <= high)) > 0.95
    assert model.score(X_new, y_new) > 0.2


@each_svr
@pytest.mark.parametrize("noise", [0, 1e-5])
def test_noise_free_data_converge(kind, noise):
    X, y, _ = hills(400, features=2, noise=noise)
    X_new, y_new, _ = hills(400, features=2, noise=0, seed=1)
    inside = np.linalg.norm(X_new, axis=1) < 1.5
    predicted = kind([0.05, 0.5, 0.95]).fit(X, y).predict(X_new[inside])
    assert np.abs(predicted - y_new[inside, None]).max() < 0.01

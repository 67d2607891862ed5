"""Cells, on threads and on a Dask cluster. A small `cache_size` brings them on early."""

import os
import signal
import threading
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from kertile import ExpectileRegressor, QuantileRegressor
from kertile._model.centre.landmarks import Landmarks
from kertile._model.partition import fit_partition
from samples import LEVELS, hills, wave

SMALL = {"cache_size": 2}  # Cells of about 500 rows.


@pytest.mark.parametrize("distinct", [None, 3, 1])
def test_each_row_has_one_cell_and_few_cells_reach_it(distinct):
    random = np.random.default_rng(0)
    points = random.normal(size=(5000, 4))
    if distinct:
        points = points[random.integers(0, distinct, 5000)]
    partition, cells = fit_partition(points, np.ones(points.shape[1]), 50)
    assert_array_equal(np.sort(np.concatenate([own for own, _ in cells])), np.arange(5000))
    assert {len(np.union1d(own, others)) for own, others in cells} == {200}
    queries = np.vstack([points, 100 * points])
    reaching = np.bincount(np.concatenate([rows for _, rows, _ in partition.route(queries)]))
    assert len(reaching) == len(queries)
    assert reaching.min() >= 1
    assert reaching.mean() < (8 if distinct else 2)


@pytest.mark.parametrize("kind", [QuantileRegressor, ExpectileRegressor])
def test_cells_are_about_as_accurate_as_one_model(kind):
    X, y, _ = hills(1500)
    new, truth, _ = hills(1000, seed=1, noise=0)
    exact, cells = (np.abs(kind(**s).fit(X, y).predict(new) - truth).mean() for s in ({}, SMALL))
    assert cells < 1.2 * exact < 0.06


def test_predictions_are_continuous_across_borders(monkeypatch):
    X, y = wave(2000)
    monkeypatch.setattr(Landmarks, "blend", lambda *given: given[3])  # They would hide the cells.
    model = QuantileRegressor(LEVELS, **SMALL).fit(X, y)
    steps = np.diff(model.predict(np.linspace(0, 1, 50_001)[:, None]), axis=0)
    assert np.abs(steps).max() < 5e-4  # The sine alone rises by 1.2e-4 a step.


def test_cells_cope_with_heavy_duplication():
    random = np.random.default_rng(0)
    x = random.choice(3, 4000, p=[0.8, 0.15, 0.05])
    model = QuantileRegressor(LEVELS, **SMALL).fit(x[:, None], 10 * x + random.random(4000))
    assert_allclose(model.predict([[0], [1], [2]]), np.add.outer([0, 10, 20], LEVELS), atol=0.06)


def test_neither_threads_nor_the_other_rows_change_a_prediction():
    X, y, _ = hills(1200)
    one, two = (QuantileRegressor(LEVELS, n_jobs=n, cache_size=3).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))
    assert_allclose(one.predict(X[7:8]), one.predict(X)[7:8], atol=1e-9)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def job():
    X, y, _ = hills(6000)
    return X, y, QuantileRegressor(LEVELS, **SMALL).fit(X, y).predict(X[:500])


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_cluster_gives_the_local_predictions(client, job):
    X, y, local = job
    with joblib.parallel_config(backend="dask"):
        model = QuantileRegressor(LEVELS, **SMALL | {"n_jobs": 1}).fit(X, y)
    busy = client.run(lambda dask_worker: dask_worker.state.executed_count > 0)
    assert list(busy.values()) == [True, True]  # The cluster decides how many, and not n_jobs.
    assert_allclose(model.predict(X[:500]), local, atol=1e-9)


def test_a_fit_outlives_a_worker(client, job):
    X, y, local = job
    victim, before = min(client.run(os.getpid).values()), tasks_run(client)
    killed, done = threading.Event(), threading.Event()

    def kill_once_cells_are_running():
        while not done.is_set():
            if tasks_run(client) > before:
                os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
                return killed.set()
            time.sleep(0.002)

    killer = threading.Thread(target=kill_once_cells_are_running)
    killer.start()
    try:
        with joblib.parallel_config(backend="dask"):
            model = QuantileRegressor(LEVELS, **SMALL).fit(X, y)
        assert killed.is_set()
    finally:
        done.set()
        killer.join()
    assert_allclose(model.predict(X[:500]), local, atol=1e-9)

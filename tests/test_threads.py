"""Results do not depend on threads, the core's or the caller's."""

import itertools
import os
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from kertile import QuantileSVR
from kertile._runtime import run_tasks, serial_blas
from samples import GRID, LEVELS, each_estimator, hills, run_python, wave


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@each_estimator
def test_any_n_jobs_gives_the_same_bits(kind):
    X, y, weights = hills(400)
    first, *others = (
        kind([0.2, 0.9], n_jobs=n_jobs).fit(X, y, weights).predict(X) for n_jobs in (1, 2, 4, 4)
    )
    for predicted in others:
        assert_array_equal(predicted, first)


@each_estimator
def test_many_threads_predict_from_one_model(kind):
    model = kind(LEVELS).fit(*wave(100))
    queries = [wave(300, seed)[0] for seed in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(
            list(pool.map(model.predict, queries)), list(map(model.predict, queries))
        )


@pytest.fixture
def three_blas_threads():
    """Set the count from threads that end, as one that lives on would keep control of it."""

    def set_limits(limits):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, limits).result()

    before = threadpool_info()
    set_limits({"blas": 3})
    if 3 not in blas_threads():
        pytest.skip("This BLAS has no count of threads for the whole process.")
    yield blas_threads()
    set_limits(before)


@each_estimator
def test_many_threads_fit_at_once(kind, three_blas_threads):
    def fit(seed):
        return kind(LEVELS).fit(*wave(30 + 7 * seed, seed)).predict(GRID)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, range(6))), list(map(fit, range(6))))
        assert blas_threads() == three_blas_threads


@each_estimator
def test_blas_has_one_thread_in_a_fit_and_the_users_count_after_a_failure(kind, three_blas_threads):
    class Spy:
        def split(self, X, y, groups):
            raise LookupError(blas_threads())

    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with pytest.raises(LookupError, match=r"^\{1\}$"):
            kind(cv=Spy()).fit(*wave(30))
        assert blas_threads() == before


def test_the_last_thread_to_leave_restores_what_the_first_one_limited(three_blas_threads):
    first, second = serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == three_blas_threads


def test_tasks_run_side_by_side_with_one_blas_thread_and_keep_their_order(three_blas_threads):
    second_done = threading.Event()

    def task(index):
        if index == 0:
            assert second_done.wait(60)
        if index == 2:
            second_done.set()
        return index, blas_threads()

    assert list(run_tasks(task, zip(range(5)), 2)) == [(index, {1}) for index in range(5)]
    assert blas_threads() == three_blas_threads


@pytest.mark.parametrize("threads", [1, 2])
def test_the_arguments_of_tasks_are_read_lazily(threads):
    results = run_tasks(pow, zip(itertools.count(), itertools.repeat(2)), threads)
    assert list(itertools.islice(results, 4)) == [0, 1, 4, 9]


@pytest.mark.parametrize("culprit", ["task", "caller"])
def test_no_task_runs_on_after_an_error(culprit):
    started, ended = [], []

    def task(index):
        if culprit == "task" and index == 1:
            raise LookupError
        started.append(index)
        time.sleep(0.05 + 0.1 * index)
        ended.append(index)

    with pytest.raises(LookupError):
        for _ in run_tasks(task, zip(range(50)), 2):
            if culprit == "caller":
                raise LookupError
    finished = sorted(ended)
    time.sleep(0.3)
    assert sorted(started) == finished
    assert len(finished) < 50


def test_an_error_cancels_the_tasks_that_are_in_the_core():
    fitting, outcomes = threading.Event(), []

    def task(index):
        if index == 1:
            assert fitting.wait(60)
            raise LookupError
        fitting.set()
        try:
            QuantileSVR(lam=1e-12, width=1.0).fit(*hills(3000, 8)[:2])
        except CancelledError:
            outcomes.append("cancelled")

    with pytest.raises(LookupError):
        list(run_tasks(task, zip(range(2)), 2))
    assert outcomes == ["cancelled"]


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_tasks_go_to_the_chosen_backend_with_one_blas_thread(backend):
    script = """
        import os, joblib
        from kertile._runtime import run_tasks
        from test_threads import blas_threads

        with joblib.parallel_config(backend=sys.argv[1]):
            assert list(run_tasks(pow, [(2, 3), (3, 2), (1, 5)], 2)) == [8, 9, 1]
            assert os.getpid() not in list(run_tasks(os.getpid, [()] * 3, 2))
            assert list(run_tasks(blas_threads, [()] * 3, 2)) == [{1}] * 3
    """
    run_python(script, backend)


def test_local_tasks_stay_in_the_process():
    with joblib.parallel_config(backend="multiprocessing"):
        assert set(run_tasks(os.getpid, [()] * 3, 2, local=True)) == {os.getpid()}

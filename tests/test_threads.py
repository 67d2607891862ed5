"""Results do not depend on threads, the core's or the caller's."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from kertile._runtime import thread_count
from samples import GRID, LEVELS, each_estimator, hills, wave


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


def test_the_default_is_the_processors_that_this_process_may_use():
    assert thread_count(-1) == joblib.cpu_count()
    assert [thread_count(n_jobs) for n_jobs in (None, 3, -1000)] == [1, 3, 1]


@each_estimator
def test_many_threads_predict_from_one_model(kind):
    model = kind(LEVELS).fit(*wave(100))
    queries = [wave(300, seed)[0] for seed in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(
            list(pool.map(model.predict, queries)), list(map(model.predict, queries))
        )


@each_estimator
def test_many_threads_fit_at_once_and_blas_is_as_the_user_left_it(kind):
    def fit(seed):
        return kind(LEVELS).fit(*wave(30 + 7 * seed, seed)).predict(GRID)

    with threadpool_limits(3, user_api="blas"):
        before = blas_threads()
        with ThreadPoolExecutor(4) as pool:
            assert_array_equal(list(pool.map(fit, range(8))), list(map(fit, range(8))))
        with pytest.raises(ValueError, match="groups"):
            kind().fit(*wave(30), groups=[0] * 30)
        assert blas_threads() == before
        assert 3 in before

"""Signals, exits, forks and memory. Each test has a process of its own."""

import sys

import pytest

from samples import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEMORY = """
    import warnings
    from pathlib import Path
    import numpy as np
    from samples import *

    def megabytes(name):
        status = Path("/proc/self/status").read_text()
        return int(status.partition(name + ":")[2].split()[0]) / 1024

    def peak_growth(work):
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        work()
        return megabytes("VmHWM") - before
"""


def test_ctrl_c_stops_a_fit_and_a_later_fit_works():
    run_python("""
        import signal, threading, time
        import numpy as np
        from samples import *

        random = np.random.default_rng(0)
        X, y = random.uniform(size=(8000, 4)), random.standard_cauchy(8000)
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt():
            global work_at_signal
            work_at_signal = time.process_time()
            signal.raise_signal(signal.SIGINT)

        for kind in ESTIMATORS:
            model = kind(LEVELS, n_jobs=2, **({"lam": 1e-12} if kind in SVRS else {}))
            threading.Timer(0.7, interrupt).start()
            try:
                while True:
                    model.fit(X, y)
            except KeyboardInterrupt:
                # The work done since, which a busy machine does not stretch.
                assert time.process_time() - work_at_signal < 2, kind
            assert kind(LEVELS).fit(*wave(100)).score(*wave(100)) > 0.4
    """)


def test_ctrl_c_among_the_cells_exits_cleanly():
    run_python("""
        import signal, threading
        import pytest
        from kertile import _core
        from samples import *

        signal.signal(signal.SIGINT, signal.default_int_handler)
        ridge, once = _core.ridge, threading.Lock()

        def ridge_with_ctrl_c(*arguments):
            on_a_worker = threading.current_thread() is not threading.main_thread()
            if on_a_worker and once.acquire(blocking=False):
                signal.raise_signal(signal.SIGINT)
            return ridge(*arguments)

        _core.ridge = ridge_with_ctrl_c
        with pytest.raises(KeyboardInterrupt):
            QuantileRegressor(LEVELS, n_jobs=2).fit(*hills(9000)[:2])
    """)


# Exit handlers run last to first, so this one sees the process after kertile's own.
DAEMON = """
    import atexit, io, threading, time

    @atexit.register
    def report():
        print(sys.stderr.getvalue(), end="")
        sys.stderr = sys.__stderr__
        print(at_exit())

    from samples import *

    sys.stderr = io.StringIO()
    at_exit = lambda: "clean"

    def exit_during(work):
        def repeat():
            while True:
                work()

        threading.Thread(target=repeat, daemon=True).start()
        time.sleep(0.7)
"""


@pytest.mark.parametrize("kind", ["QuantileSVR", "ExpectileSVR", "QuantileRegressor"])
@pytest.mark.parametrize("work", ["model.fit(X, y)", "model.predict(X)", "model.predict(X[:1])"])
def test_python_exits_cleanly_while_a_daemon_thread_works(kind, work):
    script = f"""
    X, y, _ = hills(4000)
    model = {kind}(LEVELS, n_jobs=2).fit(X[:300], y[:300])
    exit_during(lambda: {work})
    """
    assert run_python(DAEMON + script) == "clean\n"


def test_exit_stops_a_daemons_tasks_and_a_later_exit_handler_can_still_run_its_own():
    script = """
    from kertile._runtime import run_tasks

    def fit(rows):
        running.append(rows)
        try:
            return QuantileSVR(lam=1e-12, width=1.0).fit(*hills(rows, 8)[:2]).levels_
        finally:
            running.remove(rows)

    running = []
    at_exit = lambda: (list(run_tasks(fit, [(10,), (11,)], 2)), running)
    exit_during(lambda: list(run_tasks(fit, [(5000,)] * 4, 2)))
    """
    assert run_python(DAEMON + script) == "([0.5, 0.5], [])\n"


def test_python_exits_cleanly_while_a_daemon_thread_is_stuck_in_a_callback():
    """The callback outlasts the wait at exit, and wants the GIL back during shutdown."""
    script = """
    from kertile import _core

    def stuck(done):
        entered.set()
        while True:
            time.sleep(0.001)

    class SlowShutdown:
        def __del__(self, sleep=time.sleep):
            sleep(0.2)

    entered, sys.slow_shutdown = threading.Event(), SlowShutdown()
    task = _core.Task(*hills(2000), loss="quantile", levels=[0.5], solver="smo")
    exit_during(lambda: task.fit([1e-12], [1.0], stuck))
    assert entered.wait(60)
    """
    assert run_python(DAEMON + script) == "clean\n"


@linux_only
@pytest.mark.skipif(sys.platform == "win32", reason="has no fork")
def test_a_forked_pool_gets_the_parents_results():
    run_python("""
        import multiprocessing
        import numpy as np
        from samples import *

        def fit(kind):
            return kind(LEVELS, n_jobs=2).fit(*wave(200))

        def refit_and_predict(model):
            return fit(type(model)).predict(GRID), model.predict(GRID)

        models = list(map(fit, ESTIMATORS))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            for model, found in zip(models, pool.map(refit_and_predict, models)):
                np.testing.assert_array_equal(found, [model.predict(GRID)] * 2)
    """)


def test_the_default_threads_keep_to_the_limit_of_a_joblib_worker():
    run_python("""
        import joblib

        def threads_on_eight_processors():
            from kertile import _runtime

            _runtime._processors = lambda: 8
            return [_runtime.thread_count(n_jobs) for n_jobs in (-1, -2, 5)]

        with joblib.parallel_config("loky", inner_max_num_threads=3):
            found = joblib.Parallel(2)([joblib.delayed(threads_on_eight_processors)()])
        assert found == [[3, 2, 5]]
    """)


@linux_only
def test_the_default_threads_are_the_processors_that_the_process_may_use():
    run_python("""
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from kertile._runtime import thread_count

        assert [thread_count(n_jobs) for n_jobs in (-1, None, 3, -1000)] == [1, 1, 3, 1]
    """)


@linux_only
def test_memory_stays_near_cache_size_and_the_data():
    run_python(
        MEMORY
        + """
    X, y, _ = hills(30_000, 2)  # The whole kernel matrix would take 3,400 MB.
    for kind in SVRS:
        model = kind(lam=1e-4, width=0.02, max_iter=300, cache_size=30)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            growth = peak_growth(lambda: model.fit(X, y))
        assert growth < 30 + 25, (kind, growth)
        assert "QuantileRegressor" in str(caught[0].message)

    growth = peak_growth(lambda: ExpectileRegressor(cache_size=30).fit(X[:12_000], y[:12_000]))
    assert growth < 30 + 70, growth  # A whole matrix would take 550 MB.

    queries = wave(2_000_000)[0]
    for kind in QuantileSVR, ExpectileRegressor:  # Prediction is the same for either loss.
        model = kind(cache_size=256).fit(*wave(50))
        growth = peak_growth(lambda: model.predict(queries))
        assert growth < 256 + 6 * queries.nbytes / 2**20, (kind, growth)
    """
    )


@linux_only
def test_running_out_of_memory_raises_memory_error():
    run_python(
        MEMORY
        + """
    import resource
    import pytest

    X, y, _ = hills(15_000, 8)
    for kind in SVRS:
        model = kind(LEVELS, lam=1e-3, width=0.3, cache_size=1e5, n_jobs=2)
        expected = model.fit(X[:500], y[:500]).predict(X[:9])
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (int(megabytes("VmSize") + 300) << 20, hard))
        with pytest.raises(MemoryError):
            model.fit(X, y)
        np.testing.assert_array_equal(model.predict(X[:9]), expected)
        np.testing.assert_array_equal(model.fit(X[:500], y[:500]).predict(X[:9]), expected)
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    """
    )


@linux_only
def test_a_thousand_fits_do_not_grow_the_process():
    run_python(
        MEMORY
        + """
    import gc, os

    def fit_many(count):
        for turn in range(count):
            ESTIMATORS[turn % len(ESTIMATORS)]().fit(*wave(16, turn % 25)).predict(GRID)
        gc.collect()
        threads = len(os.listdir("/proc/self/task"))
        return np.array([megabytes("VmRSS"), len(gc.get_objects()), threads])

    before = fit_many(100)
    growth = fit_many(1000) - before
    assert np.all(growth <= [2, 100, 0]), growth
    """
    )

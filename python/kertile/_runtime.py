"""What a fit borrows from the process: processors, threads, BLAS and the terminal."""

import atexit
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import LibController, ThreadpoolController
from tqdm import tqdm

from kertile import _core

Result = TypeVar("Result")

# Work stops within a second. A thread that takes this long is stuck in the caller's own code, such
# as a splitter, and must not keep the process alive.
_EXIT_WAIT_SECONDS = 5.0

# Both take far longer to find out than a small prediction does. joblib's count respects the
# limits of a container.
_processors = cache(joblib.cpu_count)
_blas_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


def _allowed_processors() -> int:
    """joblib and Dask tell a worker its share of the processors as they tell OpenMP."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(limit), _processors()) if limit.isdecimal() and int(limit) else _processors()


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` means: None is 1, -1 all that are allowed, -2 one fewer."""
    if n_jobs is None:
        return 1
    return min(n_jobs, 64) if n_jobs > 0 else max(_allowed_processors() + 1 + n_jobs, 1)


@dataclass(frozen=True)
class Resources:
    """What a stage of a fit may use, and where it reports its progress."""

    threads: int
    cache_bytes: float
    advance: Callable[[float], object]  # Takes the share of a stage that has just been done.


class ProgressBar(tqdm):
    monitor_interval = 0  # Or even a disabled bar leaves a thread running until the process ends.


def _set_blas_threads(counts: dict[LibController, int]) -> None:
    for library, count in counts.items():
        library.set_num_threads(count)
    # From threadpoolctl 3.8 on, a thread that sets OpenBLAS's count locks all others out until it
    # leaves a limit. Another thread may be the one to restore the count, so leave one now.
    with _blas_libraries().limit(limits=None):
        pass


class _BlasLimit:
    """The limit is the whole process's, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.counts_before: dict[LibController, int] = {}

    def impose(self) -> None:
        counts = {library: library.num_threads for library in _blas_libraries().lib_controllers}
        _set_blas_threads(dict.fromkeys(counts, 1))
        self.counts_before = {lib: n for lib, n in counts.items() if lib.num_threads != n}

    def lift(self) -> None:
        if self.counts_before:
            _set_blas_threads(self.counts_before)
            self.counts_before = {}

    def forget_users(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.lift()


_blas = _BlasLimit()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_blas.forget_users)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS at one thread while the core's own threads call it. Safe to nest and overlap."""
    with _blas.lock:
        if not _blas.users:
            _blas.impose()
        _blas.users += 1
    try:
        yield
    finally:
        with _blas.lock:
            _blas.users = max(_blas.users - 1, 0)
            if not _blas.users:
                _blas.lift()


class _TaskGroup:
    """The tasks of one `run_tasks`. joblib ends its processes, but lets its threads run on."""

    def __init__(self) -> None:
        self.cancelled = False
        self.busy_threads: set[int] = set()
        self.changed = threading.Condition()

    def __reduce__(self) -> tuple[type, tuple]:
        return _TaskGroup, ()  # A task in another process shares nothing with this one.

    def run(self, function: Callable[..., Result], arguments: tuple) -> Result:
        """Run one task, in a context of its own that tells `_checkpoint` whose it is."""
        return copy_context().run(self._run, function, arguments)

    def _run(self, function: Callable[..., Result], arguments: tuple) -> Result:
        _current_group.set(self)
        try:
            with self.changed:
                self.busy_threads.add(threading.get_ident())
            _checkpoint()
            with serial_blas():
                return function(*arguments)
        finally:
            with self.changed:
                self.busy_threads.discard(threading.get_ident())
                self.changed.notify_all()

    def cancel(self) -> None:
        with self.changed:
            self.cancelled = True
            self.changed.wait_for(lambda: self.busy_threads <= {threading.get_ident()})


_current_group: ContextVar[_TaskGroup | None] = ContextVar("task_group", default=None)
_exiting_thread: int | None = None


def _checkpoint() -> None:
    """Raise if this thread should stop its work. The core calls it on entry and now and then."""
    if _exiting_thread not in (None, threading.get_ident()):
        raise SystemExit  # It ends a thread without a traceback.
    if (group := _current_group.get()) and group.cancelled:
        raise CancelledError


def _other_threads_are_in_kertile() -> bool:
    return any(
        frame.f_globals.get("__name__", "").startswith("kertile.")
        for thread, innermost in sys._current_frames().items()
        if thread != threading.get_ident()
        for frame, _ in traceback.walk_stack(innermost)
    )


def _stop_other_threads() -> None:
    """Stop the work of daemon threads, before BLAS frees the buffers that they compute in.

    NumPy and SciPy call BLAS too, so it is not enough that they have left the core.
    """
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    deadline = time.monotonic() + _EXIT_WAIT_SECONDS
    while _other_threads_are_in_kertile() and time.monotonic() < deadline:
        time.sleep(0.005)


_core.set_checkpoint(_checkpoint)
atexit.register(_stop_other_threads)


def _parallel(threads: int, local: bool) -> joblib.Parallel:
    if _exiting_thread is not None:  # A later exit handler may still fit, but no other thread.
        return joblib.Parallel(1, backend="sequential")
    hints = {"prefer": "threads", "require": "sharedmem"} if local else {"prefer": "threads"}
    try:
        return joblib.Parallel(threads, return_as="generator", **hints)
    except ValueError:  # Some backends, such as multiprocessing, only return all results at once.
        return joblib.Parallel(threads, **hints)


def run_tasks(
    function: Callable[..., Result],
    arguments: Iterable[tuple],
    threads: int,
    *,
    local: bool = False,
) -> Iterator[Result]:
    """Yield `function(*each)` for each of `arguments`, in order, with BLAS at one thread.

    The tasks run on threads, or on the backend of `joblib.parallel_config` unless they are `local`.
    A Dask cluster runs as many at once as its workers have threads, whatever `threads` is.
    `arguments` is read a few tasks ahead, possibly by another thread.

    The tasks stop when the iterator raises or is dropped. So loop over the call itself: a variable
    would live on in the traceback of an error in the loop's body.
    """
    group = _TaskGroup()
    results: Iterable[Result] = ()
    try:
        tasks = (joblib.delayed(group.run)(function, each) for each in arguments)
        results = _parallel(threads, local)(tasks)
        for result in results:
            _checkpoint()
            yield result
    finally:
        if isinstance(results, Generator):  # Closing it would make joblib warn of unused results.
            with suppress(CancelledError):
                results.throw(CancelledError())
        group.cancel()

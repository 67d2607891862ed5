"""What a fit borrows from the process: processors, threads, BLAS and the terminal."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import LibController, ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")

# Both take far longer to find out than a small prediction does. joblib's count respects the
# limits of a container.
_processors = cache(joblib.cpu_count)
_blas_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` means: None is 1, -1 all processors, -2 all but one."""
    if n_jobs is None:
        return 1
    return min(n_jobs, 64) if n_jobs > 0 else max(_processors() + 1 + n_jobs, 1)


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
        try:
            with self.changed:
                self.busy_threads.add(threading.get_ident())
            if self.cancelled:
                raise CancelledError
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


def _parallel(threads: int, local: bool) -> joblib.Parallel:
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
    `arguments` is read a few tasks ahead, possibly by another thread.

    The tasks stop when the iterator raises or is dropped. So loop over the call itself: a variable
    would live on in the traceback of an error in the loop's body.
    """
    group = _TaskGroup()
    results: Iterable[Result] = ()
    try:
        tasks = (joblib.delayed(group.run)(function, each) for each in arguments)
        results = _parallel(threads, local)(tasks)
        for result in results:  # noqa: UP028 (`yield from` would close it, at which joblib warns)
            yield result
    finally:
        if isinstance(results, Generator):
            with suppress(CancelledError):
                results.throw(CancelledError())
        group.cancel()

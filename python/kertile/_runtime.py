"""What a fit borrows from the process: processors, BLAS's thread count and the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import joblib
from threadpoolctl import LibController, ThreadpoolController
from tqdm import tqdm

# Both take far longer to find out than a small prediction does. joblib's count respects the
# limits of a container.
_processors = cache(joblib.cpu_count)
_blas_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


def thread_count(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` means: None is 1, -1 all processors, -2 all but one."""
    if n_jobs is None:
        return 1
    return min(n_jobs, 64) if n_jobs > 0 else max(_processors() + 1 + n_jobs, 1)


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

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_States = Sequence[tuple[float, float, float, int]]
_Terms = Sequence[tuple[str, int, int, int, float, int]]

def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...
def set_checkpoint(function: Callable[[], object]) -> None: ...
def kernel_names() -> list[str]: ...
def expand(
    queries: ArrayLike,
    points: ArrayLike,
    coefs: ArrayLike,
    *,
    kernel: str,
    width: float,
    threads: int,
) -> NDArray[np.float64]: ...
def median_and_scale(values: ArrayLike, weights: ArrayLike) -> tuple[float, float]: ...
def sample_levels(
    values: ArrayLike,
    weights: ArrayLike,
    loss: str,
    levels: ArrayLike,
    windows: ArrayLike,
    threads: int,
) -> NDArray[np.float64]: ...
def likelihood(
    points: ArrayLike,
    targets: ArrayLike,
    noise: ArrayLike,
    terms: _Terms,
    bounds: ArrayLike,
    emphasis: ArrayLike,
    threads: int,
) -> tuple[Any, ...]: ...
def ridge(
    points: ArrayLike,
    targets: ArrayLike,
    noise: ArrayLike,
    terms: _Terms,
    bounds: ArrayLike,
    folds: ArrayLike,
    probes: ArrayLike,
    threads: int,
) -> tuple[NDArray[np.float64], ...]: ...
def variances(
    queries: ArrayLike,
    neighbours: ArrayLike,
    points: ArrayLike,
    noise: ArrayLike,
    scales: ArrayLike,
    terms: _Terms,
    threads: int,
) -> NDArray[np.float64]: ...
def covariances(queries: ArrayLike, points: ArrayLike, terms: _Terms) -> NDArray[np.float64]: ...
def expand_near(
    queries: ArrayLike,
    query_folds: ArrayLike,
    points: ArrayLike,
    point_folds: ArrayLike,
    coef: ArrayLike,
    terms: _Terms,
    count: int,
    threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]: ...
def smooth(
    states: _States,
    times: ArrayLike,
    loadings: ArrayLike,
    moments: ArrayLike,
    values: ArrayLike,
    noise: ArrayLike,
    bounds: ArrayLike,
    threads: int,
) -> tuple[
    NDArray[np.float64], NDArray[np.float64], float, NDArray[np.float64], NDArray[np.float64]
]: ...
def forecast(
    states: _States,
    times: ArrayLike,
    loadings: ArrayLike,
    moments: ArrayLike,
    values: ArrayLike,
    noise: ArrayLike,
    bounds: ArrayLike,
    beliefs: ArrayLike,
    threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...

class Task:
    def __init__(
        self,
        points: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike,
        *,
        loss: str,
        levels: ArrayLike,
        tube: float = ...,
        kernel: str = ...,
        fit_intercept: bool = ...,
        tol: float = ...,
        atol: float = ...,
        max_iter: int = ...,
        solver: str = ...,
        cache_bytes: float = ...,
        threads: int = ...,
    ) -> None: ...
    def select(
        self,
        splits: Sequence[tuple[ArrayLike, ArrayLike, float, float]],
        lams: ArrayLike,
        widths: ArrayLike,
        progress: Callable[[int], object] | None = None,
    ) -> dict[str, Any]: ...
    def fit(
        self, lams: ArrayLike, widths: ArrayLike, progress: Callable[[int], object] | None = None
    ) -> dict[str, Any]: ...

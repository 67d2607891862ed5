"""Names for the types of arrays, and of what users pass."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Singles = NDArray[np.float32]
Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]
Names = NDArray[np.object_]


class Frame(Protocol):
    """A data frame of pandas, polars or another library that narwhals reads."""

    @property
    def columns(self) -> object: ...


class CrossValidator(Protocol):
    """A splitter such as scikit-learn's `KFold`."""

    def split(
        self, X: Array, y: Array, groups: Rows | None, /
    ) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


class Sparse(Protocol):
    """A sparse matrix or array of SciPy."""

    def toarray(self) -> object: ...


Table = ArrayLike | Frame | Sparse | Mapping[str, object] | Sequence[Mapping[str, object]]
Splits = int | Literal["holdout"] | CrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
Clip = Literal["auto"] | float | tuple[float | None, float | None] | None
Grid = Literal["auto"] | ArrayLike
Seed = int | np.random.RandomState | None
Effort = Literal["normal", "high"]

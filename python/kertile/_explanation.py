"""What each column adds to each row's prediction."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kertile._types import Array

if TYPE_CHECKING:
    import shap

Cells = Array | NDArray[np.object_]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Shapley values, as the Regressors' `explain` returns them.

    A row's values and its base value add up to its prediction. `len(e)` counts the rows, and
    `e[rows]` picks some. `kertile.plot.reasons_plot` and `reasons_summary` draw them.

    Attributes
    ----------
    values : array of shape (n, columns)
        What each column adds, in y's units.
    base_values : array of shape (n,)
        The mean prediction over the background, which is the same for all rows.
    data : array of shape (n, columns)
        The rows as they were read. If a column holds categories or times, it is an array of
        objects: their names, and `datetime` on the column's own clock. Such a gap is None.
    feature_names : list of str
        The columns' names, or x0, x1 and so on.
    output_name : str
        What is explained, such as "95% quantile".
    background : array of shape (rows, columns)
        The rows that these are compared with, in the form of `data`.
    """

    values: Array
    base_values: Array
    data: Cells
    feature_names: list[str]
    output_name: str
    background: Cells

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: ArrayLike | slice) -> "Explanation":
        if isinstance(rows, tuple) or np.ndim(rows) > 1:  # type: ignore[arg-type]
            raise IndexError("An Explanation is indexed by its rows alone.")
        picked = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        values, bases = self.values[picked], self.base_values[picked]
        return replace(self, values=values, base_values=bases, data=self.data[picked])

    def __repr__(self) -> str:
        rows, columns = self.values.shape
        return f"<Explanation of the {self.output_name}: {rows:,} rows, {columns:,} columns>"

    def to_shap(self) -> "shap.Explanation":
        """Return it as a `shap.Explanation`, for the plots of shap, which must be installed."""
        import shap

        return shap.Explanation(
            self.values, self.base_values, self.data, feature_names=self.feature_names
        )

"""How the Regressors take X: as a table of any kinds of columns."""

from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from kertile._estimators.base import LevelEstimator
from kertile._inputs.columns import MISSING, UNSEEN, Column, as_categories, read_table
from kertile._inputs.data import TrainingData
from kertile._inputs.holders import Named
from kertile._inputs.ids import are_ids
from kertile._types import Array, Table


class TableEstimator(LevelEstimator):
    _schema_: list[Column]

    def _read_features(self, X: Table, *, reset: bool, extend: bool = False) -> Array:
        """With `extend`, unseen categories get new codes, in a new list `_schema_`."""
        X = self._unpack(X, reset=reset)
        if is_frame := hasattr(X, "columns"):  # Wrong names explain more than a wrong kind.
            validate_data(self, X, reset=reset, skip_check_array=True)
        table, schema = read_table(X, None if reset else self._schema_, extend=extend)
        if not is_frame and not isinstance(X, Named):
            validate_data(self, table, reset=reset, skip_check_array=True)
        if reset or extend:
            self._schema_ = schema
        return table

    def _read_groups(self, X: Table, column: int | None) -> Array:
        """Categories that the fit did not see get codes, for that column alone."""
        if column is not None:
            schema = list(self._schema_)
            self._read_features(X, reset=False, extend=True)
            schema[column] = self._schema_[column]
            self._schema_ = schema
        return self._read_features(X, reset=False)

    def _name_value(self, column: int, value: float) -> str:
        if self._schema_[column].kind != "category":
            return super()._name_value(column, value)
        names = {UNSEEN: "a new value", MISSING: "missing"}
        return names.get(int(value)) or repr(self._schema_[column].categories[int(value) - 2])

    def _read_training(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> TrainingData:
        data = super()._read_training(X, y, sample_weight, groups)
        kept = data.weights > 0
        for index, column in enumerate(self._schema_):
            if column.was_digits and are_ids(data.X[kept, index], data.y[kept]):
                self._schema_[index], data.X[:, index] = as_categories(data.X[:, index])
        return data

"""How the Regressors take X: as a table of any kinds of columns."""

from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from kertile._estimators.base import LevelEstimator
from kertile._inputs.columns import Column, read_table
from kertile._inputs.holders import Named
from kertile._types import Array, Table


class TableEstimator(LevelEstimator):
    _schema_: list[Column]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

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

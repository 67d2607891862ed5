"""How the Regressors explain their predictions."""

import numpy as np

from kertile._estimators.tables import TableEstimator
from kertile._estimators.targets import draft_of, per_target
from kertile._explanation import Cells, Explanation
from kertile._inputs.columns import MISSING, UNSEEN, Column
from kertile._model.job import Question
from kertile._model.model import Model
from kertile._model.shapley import shapley_values
from kertile._parameters import check_flag, check_levels, refuse
from kertile._runtime import thread_count
from kertile._types import Array, Table

_REFINED_COLUMNS = 10  # As many as shap explains exactly. With more, a row could take seconds.


class ExplainingMixin(TableEstimator):
    """Its `_fit` chooses the background."""

    feature_importances_: Array
    _model_: Model

    @per_target
    def explain(
        self,
        X: Table,
        level: float | tuple[float, float] | None = None,
        *,
        background: Table | None = None,
        refine: bool | None = None,
    ) -> Explanation:
        """Return what each column adds to each row's prediction, as Shapley values.

        `level` is any level, or a pair for the width of the band between them. By default it is the
        one of `levels_` nearest to 0.5. With several targets it returns a list, one for each.

        Rows are compared with a `background`, by default up to 100 training rows that the model
        keeps. A row takes a prediction for each of those and each column. `refine` takes several
        times as many, until a value's standard error is 0.4% of the predictions' deviation. By
        default it does so for up to 10 columns.
        """
        self._check_fitted()
        levels, table = self._explained_levels(level), self._read_features(X, reset=False)
        check_flag("refine", refine is None or refine)
        if (rows := self._model_.background) is None:
            raise ValueError("This model is from kertile 0.1, and cannot explain; fit it again.")
        if background is not None:
            rows = self._read_features(background, reset=False)
        self._warn_if_unidentified(table, levels[-1])
        model, asked, threads = (
            self._model_,
            Question(self._loss, levels),
            thread_count(self.n_jobs),
        )

        def function(some: Array) -> Array:
            found = model.read(model.law(some, threads), self.clip_, asked)
            return found[:, 0] if len(levels) == 1 else found[:, 1] - found[:, 0]

        count = table.shape[1]
        refine = count <= _REFINED_COLUMNS if refine is None else refine
        values, base = shapley_values(function, table, rows, self.feature_importances_, refine)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(count)])
        shares = "–".join(f"{100 * each:.6g}" for each in levels)
        return Explanation(
            values=values,
            base_values=np.full(len(table), base),
            data=self._cells(table, X),
            feature_names=list(map(str, names)),
            output_name=f"{shares}% {self._loss.name if len(levels) == 1 else 'width'}",
            background=self._cells(rows, background),
        )

    def _explained_levels(self, level: object) -> Array:
        if level is None:
            own = self._distinct_levels_
            return own[[np.abs(own - 0.5).round(12).argmin()]]
        levels = check_levels("level", level)
        if len(levels) > 2 or np.any(np.diff(levels) <= 0):
            raise refuse("level", level, "one level, or a lower and a higher one for a width")
        return levels

    def _cells(self, table: Array, X: Table | None) -> Cells:
        """Return the values that a table stands for. X itself names the categories that are new."""
        schema = self._schema_
        if all(column.kind == "number" for column in schema):
            return table.copy()
        is_category = [column.kind == "category" for column in schema]
        if X is not None and np.any(table[:, is_category] == UNSEEN):
            draft = draft_of(self, self)
            table, schema = draft._read_features(X, reset=False, extend=True), draft._schema_
        return np.array(list(map(_column_cells, schema, table.T)), dtype=object).T


def _column_cells(column: Column, values: Array) -> list[object]:
    if column.kind == "category":
        return [column.categories[int(c) - MISSING - 1] if c > MISSING else None for c in values]
    if column.kind == "time":
        return np.round(values * 1e6).astype("datetime64[us]").tolist()
    return values.tolist()

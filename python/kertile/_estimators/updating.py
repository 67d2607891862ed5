"""How the Regressors take in new rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kertile._estimators.history import History, moved_clip
from kertile._estimators.tables import TableEstimator
from kertile._estimators.targets import draft_of, per_target
from kertile._inputs.data import check_rows, check_size
from kertile._model.model import Model
from kertile._model.update import update_model, within_bounds
from kertile._runtime import Resources, serial_blas, thread_count
from kertile._types import Table
from kertile._validation.splits import Splitter


def _largest(sample_weight: ArrayLike | None) -> float:
    """Return the unit of the weights, which `check_rows` has checked and divided by it."""
    return 1.0 if sample_weight is None else float(np.asarray(sample_weight, dtype=float).max())


class UpdatingEstimator(TableEstimator):
    """Its `_fit` starts the history."""

    _model_: Model
    _history_: History | None  # None in a model of format 1.

    @per_target
    def partial_fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Take in new rows, keeping the learned kernel, and return the estimator.

        A first call is `fit`. If a call fails, nothing has changed. Weights are in the units of
        the earlier ones. New values of a category are learned, and the new rows' errors keep the
        band's size right. A row that is sent again counts once. A calibration stays, and gains the
        new rows' scores.

        Fewer than 1,000 rows teach a poor kernel. Such a model keeps its rows, and fits afresh once
        they have tripled.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        draft = draft_of(self, self)
        with serial_blas():
            draft._check_and_update(X, y, sample_weight)
        self.__dict__ = draft.__dict__
        return self

    def _check_and_fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> None:
        super()._check_and_fit(X, y, sample_weight, groups)
        self._history_ = self._history_ and self._history_.in_units(_largest(sample_weight))

    def _check_and_update(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self._check_parameters()
        history, stages = self._history_, self._model_.stages
        if history is None:
            raise ValueError(
                "This model is from kertile 0.1, and cannot take in rows; fit it again."
            )
        check_size(X)
        new = check_rows(self._read_features(X, reset=False, extend=True), y, sample_weight, None)
        new = history.weigh(new, _largest(sample_weight))
        if not len(new):
            return
        unseen = history.as_observations(history.without_repeats(new))
        self._extend_calibration(unseen)
        self._history_ = grown = history.including(new)
        if grown.rows and grown.is_outgrown():
            data = grown.rows.take(np.arange(len(grown.rows)))
            self._fit(data, Splitter(data, self.random_state))
            self._history_ = self._history_ and self._history_.in_units(
                grown.unit * grown.rows.weights.max()
            )
            return
        if stages is None:
            raise ValueError(
                "This model is still a constant, and its cv lists the rows of its fit, so it "
                "cannot take in others; fit it again."
            )
        if not len(unseen):
            return
        resources = Resources(thread_count(self.n_jobs), self.cache_size * 2.0**20, lambda _: None)
        self._model_ = update_model(self._model_, unseen, resources)
        if self.clip_ != self._explicit_clip_:
            self.clip_ = moved_clip(self.clip_, history.extremes, grown.extremes)
            self._model_ = within_bounds(self._model_, self.clip_)

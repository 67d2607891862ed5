"""Scorers that ask a model what it predicts. Their public home is `kertile.metrics`."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import UNUSED

from kertile._censoring.reach import UnidentifiedWarning
from kertile._inputs.data import check_censored
from kertile._inputs.predictions import check_targets
from kertile._types import Array, Flags, Table


class Judged(NamedTuple):
    """The rows that a model is judged on."""

    X: Table
    y: ArrayLike
    weight: ArrayLike | None
    censored: Flags | None  # In the shape of y. None if no target is.

    def refuse_censored(self, what: str) -> None:
        if self.censored is not None:
            raise ValueError(
                f"{what} depends on how far censored targets lie beyond their bounds, which these "
                "rows do not show. Judge quantiles instead, by kertile.metrics.loss_scorer or "
                "censored_quantile_loss."
            )

    def censored_for(self, loss: str) -> Flags | None:
        if loss != "quantile":
            self.refuse_censored(f"The {loss} loss")
        return self.censored


class Scorer(BaseEstimator):
    """`judge(model, rows)` is the score. The base class routes the weights and the flags to it."""

    __metadata_request__score: ClassVar[dict[str, object]] = {"estimator": UNUSED, "censored": True}

    def __init__(self, judge: Callable[[Any, Judged], float]) -> None:
        self.judge = judge

    def score(
        self,
        estimator: object,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> float:
        flags = _read_flags(_innermost(estimator), y, censored)
        if flags is None:
            return self.judge(estimator, Judged(X, y, sample_weight, None))
        with warnings.catch_warnings():  # A censored loss judges nothing beyond the bounds.
            warnings.simplefilter("ignore", UnidentifiedWarning)
            return self.judge(estimator, Judged(X, y, sample_weight, flags))

    __call__ = score

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each this, and fails if one cannot answer."""
        return True


def _read_flags(model: Any, y: ArrayLike, censored: ArrayLike | None) -> Flags | None:
    if censored is not None:
        flags = check_censored(censored, *check_targets(y, None)[0].shape[::-1])
        return flags.T if flags.any() else None
    if is_censored(model):
        raise ValueError(
            "This model was fitted to censored targets, so its score needs `censored` too, or "
            "censored=False if all of these are exact. A search or a cross-validation passes it on "
            "after sklearn.set_config(enable_metadata_routing=True)."
        )
    return None


def is_censored(model: Any) -> bool:
    """Was this estimator fitted to some censored targets?"""
    return any(hasattr(part, "_censoring_") for part in getattr(model, "estimators_", [model]))


def own_question(model: Any, levels: Array | None, loss: str | None) -> tuple[Array, str]:
    """Return the levels and the loss to judge by. Those that are None are the model's own."""
    inner = _innermost(model)
    if not hasattr(inner, "_loss") or not hasattr(inner, "levels_"):
        if levels is None:
            raise ValueError(
                f"A {type(inner).__name__} does not say which levels it predicts, so give the "
                "scorer its levels."
            )
        return levels, loss or "quantile"
    own = np.atleast_1d(inner.levels_)
    if levels is not None and not _are_same(np.sort(levels), np.sort(own)):
        raise ValueError(
            f"The scorer has the levels {levels.tolist()}, but the model predicts {own.tolist()}. "
            "Leave the scorer's levels out, and it takes the model's own."
        )
    return own, loss or inner._loss.name


def _are_same(first: Array, second: Array) -> bool:
    """Levels may have been held in single precision."""
    slack = np.spacing(second.astype(np.float32))
    return len(first) == len(second) and bool(np.all(np.abs(first - second) <= slack))


def _innermost(model: Any) -> Any:
    """Look inside pipelines, searches and `TransformedTargetRegressor`."""
    if isinstance(model, Pipeline):
        return _innermost(model[-1])
    inner = getattr(model, "best_estimator_", getattr(model, "regressor_", None))
    return model if inner is None else _innermost(inner)


def ask(model: Any, method: str, X: Table, *arguments: object) -> Any:
    """Call a method that pipelines and searches do not pass on."""
    if isinstance(model, Pipeline):
        return ask(model[-1], method, model[:-1].transform(X) if len(model) > 1 else X, *arguments)
    if hasattr(model, "best_estimator_"):
        return ask(model.best_estimator_, method, X, *arguments)
    if not hasattr(model, method):
        raise ValueError(
            f"This scorer needs {method}, as QuantileRegressor has; got a {type(model).__name__}."
        )
    return getattr(model, method)(X, *arguments)

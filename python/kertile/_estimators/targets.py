"""Several targets at once: a model of each in `estimators_`, and methods that ask them all."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import narwhals.stable.v2 as nw
import numpy as np

from kertile._estimators.saved import is_fitted_name
from kertile._inputs.data import check_column
from kertile._types import Array

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Model = TypeVar("_Model")


def _columns(y: Any) -> list[Any]:
    frame = nw.from_native(y, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [column.to_numpy() for column in frame.iter_columns()]
    try:
        table = np.asanyarray(y)
    except ValueError:  # Its rows differ in length, which the check of a single target explains.
        return [y]
    return list(table.T) if table.ndim == 2 else [y]


def several_targets(y: Any) -> list[Array]:
    """Return the checked columns of y, or none if it is a single target."""
    columns = _columns(y)
    if len(columns) < 2:
        return []
    return [check_column(f"y[:, {at}]", part, len(part)) for at, part in enumerate(columns)]


def draft_of(model: _Model, fitted: object = None) -> _Model:
    """Return a shallow copy of `model`, with the fitted attributes of `fitted` or with none."""
    draft = object.__new__(type(model))
    draft.__dict__ = {name: part for name, part in vars(model).items() if not is_fitted_name(name)}
    if fitted is not None:
        draft.__dict__ |= {k: part for k, part in vars(fitted).items() if is_fitted_name(k)}
    return draft


def _joined(results: list[Any]) -> Any:
    if isinstance(results[0], np.ndarray):
        return np.stack(results, axis=1)
    return float(np.mean(results)) if isinstance(results[0], float) else results


def per_target(method: _Method) -> _Method:
    """Let a method of a single target serve a model of several.

    Each of `estimators_` gets its column of the argument `y`. Arrays are stacked along a second
    axis, numbers are averaged, and other results are listed. If the method returns its estimator,
    they all change or none does, provided that it replaces attributes and alters none in place.
    """
    signature = inspect.signature(method)

    @wraps(method)
    def for_each(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if not hasattr(self, "estimators_"):
            return method(self, *arguments, **keywords)
        drafts = [draft_of(self, part) for part in self.estimators_]
        call, results = signature.bind(self, *arguments, **keywords), []
        y = call.arguments.get("y")
        targets = [y] * len(drafts) if y is None or np.isscalar(y) else several_targets(y)
        if len(targets) != len(drafts):
            raise ValueError(
                f"y must have a column for each of the fit's {len(drafts)} targets; got shape "
                f"{np.asarray(y).shape}."
            )
        for draft, target in zip(drafts, targets, strict=True):
            if y is not None:
                call.arguments["y"] = target
            results.append(method(draft, *call.args[1:], **call.kwargs))
        if results[0] is not drafts[0]:
            return _joined(results)
        self.estimators_ = drafts
        return self

    return cast(_Method, for_each)

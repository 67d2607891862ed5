"""An estimator's parameters as a record. Unlike fitted state, they may be of any type."""

import inspect
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection

from kertile._validation.forward import ForwardSplit

# The splitters that are wholly given by the arguments of their constructors.
_SPLITTERS = {"ForwardSplit": ForwardSplit} | {
    name: getattr(model_selection, name)
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "ShuffleSplit",
        "TimeSeriesSplit",
    )
}


def parameter_record(value: Any) -> Any:
    """What is code, such as a user's own splitter, becomes a text that no later fit accepts."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, list):
        return [parameter_record(part) for part in value]
    if isinstance(value, tuple):
        return {"tuple": parameter_record(list(value))}
    if isinstance(value, Mapping) or (hasattr(value, "keys") and hasattr(value, "__array__")):
        return {"dict": [parameter_record(list(pair)) for pair in value.items()]}
    if isinstance(value, range) or hasattr(value, "__array__"):
        array = np.asarray(value)
        return array if array.dtype.kind in "biuf" else parameter_record(array.tolist())
    if isinstance(value, np.random.RandomState):
        state = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            return {"random_state": parameter_record(value.get_state())}
    name = type(value).__name__
    if _SPLITTERS.get(name) is type(value):
        keys = inspect.signature(type(value)).parameters
        return {name: {key: parameter_record(getattr(value, key)) for key in keys}}
    return f"<a {name}, which is code and was not saved>"


def parameter_value(record: Any) -> Any:
    if isinstance(record, list):
        return [parameter_value(part) for part in record]
    if not isinstance(record, dict):
        return record
    ((name, content),) = record.items()
    if name == "tuple":
        return tuple(parameter_value(content))
    if name == "dict":
        return dict(parameter_value(content))
    if name == "random_state":
        random = np.random.RandomState()
        random.set_state(parameter_value(content))
        return random
    return _SPLITTERS[name](**{key: parameter_value(part) for key, part in content.items()})

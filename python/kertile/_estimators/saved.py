"""Saving and loading. A file and a pickle hold the same record of the fitted attributes."""

import os
from typing import Any, ClassVar

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from kertile._io import format_1
from kertile._io.archive import read_archive, write_archive
from kertile._io.parameters import parameter_record, parameter_value
from kertile._io.record import FORMAT, RecordError, annotations, from_record, to_record
from kertile._saving import restore

_ROUTED_METHODS = ("fit", "partial_fit", "predict", "score")


def is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


class Saved(BaseEstimator):
    """An estimator whose class annotates each fitted attribute. Their names end in an underscore.

    A class that users call names its `home`, the public module under which pickles find it.
    """

    _public: ClassVar[dict[str, type["Saved"]]] = {}

    def __init_subclass__(cls, home: str | None = None, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        if home is not None:
            cls.__module__ = home
            Saved._public[cls.__name__] = cls

    def __sklearn_tags__(self) -> Tags:
        """X is a table as it is, unless a subclass takes less."""
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.allow_nan = takes.string = takes.categorical = takes.sparse = takes.dict = True
        return tags

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `kertile.load`. If that fails, an old file stays whole.

        The file is a zip of JSON and arrays. It holds the training rows, in a scaled form, and
        for a Regressor some or all of them as they came.
        """
        write_archive(path, self._file_record())

    @classmethod
    def _fitted_types(cls) -> dict[str, Any]:
        public = next(kind for kind in cls.__mro__ if kind in Saved._public.values())
        return {name: kind for name, kind in annotations(public).items() if is_fitted_name(name)}

    def _fitted_record(self) -> dict[str, Any]:
        names = [name for name in self._fitted_types() if name in vars(self)]
        return {name.strip("_"): to_record(getattr(self, name)) for name in names}

    def _set_fitted(self, record: dict[str, Any]) -> None:
        types = self._fitted_types()
        names = {name.strip("_"): name for name in types}
        needed = names.keys() - {
            "feature_names_in",
            "calibration_scores",
            "calibration",
            "censoring",
            "estimators",
        }
        if "estimators" in record:
            needed = {"estimators", "levels", "n_features_in"}
        if record and not needed <= record.keys() <= names.keys():
            raise RecordError(f"a {type(self).__name__} has other parts than {sorted(record)}")
        for key, part in record.items():
            setattr(self, names[key], from_record(types[names[key]], part, key))

    def _requests(self) -> dict[str, Any]:
        """Return what `set_fit_request` and its like were told, as plain values."""
        routing = vars(self).get("_metadata_request")
        requests = {name: getattr(routing, name).requests for name in _ROUTED_METHODS if routing}
        return {name: part for name, part in requests.items() if part}

    def _set_requests(self, requests: dict[str, Any]) -> None:
        for name in requests.keys() & _ROUTED_METHODS:
            with config_context(enable_metadata_routing=True):
                getattr(self, f"set_{name}_request")(**requests[name])

    def _file_record(self) -> dict[str, Any]:
        name = type(self).__name__
        if Saved._public.get(name) is not type(self):
            raise TypeError(f"save writes no code, so it cannot hold your class {name}; pickle it.")
        parameters = self.get_params(deep=False)
        return {
            "estimator": name,
            "parameters": {key: parameter_record(value) for key, value in parameters.items()},
            "requests": self._requests(),
            "fitted": {key: _in_file(part) for key, part in self._fitted_record().items()},
        }

    def __reduce__(self) -> tuple[object, ...]:
        return restore, (FORMAT, type(self)), self.__getstate__()

    def __getstate__(self) -> dict[str, object]:
        recorded = {*self._fitted_types(), "_metadata_request"}
        return {
            "attributes": {key: part for key, part in vars(self).items() if key not in recorded},
            "requests": self._requests(),
            "fitted": self._fitted_record(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_format") == 1:
            self.__dict__.update(format_1.migrate(state))
            self._set_fitted(self._fitted_record())
            return
        self.__dict__.update(state["attributes"])
        self._set_requests(state["requests"])
        self._set_fitted(state["fitted"])


def _in_file(part: Any) -> Any:
    if isinstance(part, list):
        return [_in_file(each) for each in part]
    return part._file_record() if isinstance(part, Saved) else part


def _build(record: dict[str, Any]) -> Saved:
    parameters = {key: parameter_value(part) for key, part in record["parameters"].items()}
    model = Saved._public[record["estimator"]](**parameters)
    model._set_requests(record["requests"])
    fitted = record["fitted"]
    if "estimator" in fitted:
        fitted["estimator"] = _build(fitted["estimator"])
    if "estimators" in fitted:
        fitted["estimators"] = parts = [_build(part) for part in fitted["estimators"]]
        if len(parts) < 2 or any(type(part) is not type(model) for part in parts):
            raise RecordError("it does not hold a model for each of several targets")
    model._set_fitted(fitted)
    return model


def load(path: str | os.PathLike[str]) -> Saved:
    """Return the model that `save` wrote to this file. Reading it runs no code from the file.

    A file that is cut off, altered, or from a newer kertile raises a `ValueError` that says so.
    """
    return read_archive(path, _build)

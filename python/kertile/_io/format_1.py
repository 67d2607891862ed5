"""Turns a pickle of format 1, which named the classes of release 0.1.0, into today's record.

Plain stand-ins take those names while it is read. The numbers here are that release's settings.
"""

import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

Record = dict[str, Any]

_ESTIMATORS = {
    "_regressor": ("kertile", "QuantileRegressor ExpectileRegressor"),
    "_svr": ("kertile", "QuantileSVR ExpectileSVR"),
    "_tail_risk": ("kertile.risk", "TailRisk ForwardSplit"),
}
_PARTS = {
    "_frames": "TableReader",
    "_scaling": "Scaling",
    "_stages.blend": "Blend",
    "_stages.centre": "Centre Kernel",
    "_stages.encoding": "Categories Encoding Numbers",
    "_stages.errors": "Errors",
    "_stages.levels": "Levels",
    "_stages.metric": "Metric Mixture Parameters Segments",
    "_stages.model": "Model",
    "_stages.novelty": "Novelty",
    "_stages.partition": "Partition",
    "_stages.spread": "Spread",
    "_stages.trend": "Trend",
    "_stages.warping": "InputWarp TargetWarp",
}
_Mixture = namedtuple("_Mixture", "smooth rough group rounded")
_Parameters = namedtuple(
    "_Parameters", "amplitudes noise noise_slopes skew zooms scales mix steepness"
)


class _PublicNames(ModuleType):
    """Looks its names up only when asked, since the estimators themselves import this file."""

    home: str
    names: list[str]

    def __getattr__(self, name: str) -> type:
        if name not in self.names:
            raise AttributeError(name)
        return getattr(import_module(self.home), name)


def lend_estimator_names() -> None:
    for place, (home, names) in _ESTIMATORS.items():
        module = sys.modules[f"kertile.{place}"] = _PublicNames(f"kertile.{place}")
        module.home, module.names = home, names.split()


def lend_part_names() -> None:
    tuples = {"Mixture": _Mixture, "Parameters": _Parameters}
    for place, names in _PARTS.items():
        module = ModuleType(f"kertile.{place}")
        vars(module).update({name: tuples.get(name, SimpleNamespace) for name in names.split()})
        sys.modules[module.__name__] = module


def migrate(state: Record) -> Record:
    """Return an estimator's attributes, with each fitted one as its record."""
    state = {name: part for name, part in state.items() if name != "_format"}
    if "_x_scaling_" in state:
        state["_x_scaling_"] = vars(state["_x_scaling_"])
    if "_reader_" in state:
        reader = state.pop("_reader_")
        state["_schema_"] = [
            {"kind": kind, "categories": list(reader.codes.get(index, ()))[1:]}
            for index, kind in enumerate(reader.kinds)
        ]
        model, scaling, encoding = (
            state.pop(name, None) for name in ("_model_", "_y_scaling_", "_encoding_")
        )
        state["_model_"] = {
            "constants": state.pop("_constants_"),
            "stages": model and _stages(model, scaling, encoding),
        }
    return state


def _pick(part: Any, names: str) -> Record:
    return {name: getattr(part, name) for name in names.split()}


def _stages(model: Any, scaling: Any, encoding: Any) -> Record:
    errors, warp, metric = model.errors, model.input_warp, model.metric
    return {
        "target_scaling": vars(scaling),
        "encoding": {
            "columns": [
                _pick(column, "table" if hasattr(column, "table") else "fill flags_missing cycles")
                for column in encoding.columns
            ],
            "kept": encoding.varies,
            "owners": encoding.owners,
        },
        "input_warp": {
            "before": vars(warp.before),
            "powers": warp.powers,
            "after": vars(warp.after),
        },
        "metric": {
            "segments": vars(metric.segments),
            "mix": metric.parameters.mix,
            **_pick(metric, "scales rises"),
        },
        "centre": _centre(model.centre),
        "location": {
            "warp": _pick(errors.target_warp, "bend shift scale bounds"),
            **_pick(errors, "middle trust"),
        },
        "features": {
            "inputs": errors.chief,
            "input_scales": errors.chief_scales,
            "local": errors.local,
            "least_scatter": 0.1 * errors.miss,
        },
        "spread": {
            "steps": _pick(errors.spread, "low high owners middles widths heights"),
            **_pick(errors.spread, "coef bounds unit"),
        },
        "levels": _levels(errors),
        "blend": errors.blend.gate and _blend(errors.blend),
        "novelty": _novelty(model.novelty),
        "recall_distance": 1e-13 * model.relevance.sum() if model.recalls else -1.0,
    }


def _centre(centre: Any) -> Record:
    trend = centre.trend
    landmarks = {"points": trend.landmarks, **_pick(trend, "coef share")} if trend.share else None
    return {
        **_pick(centre.kernel, "mixture softening"),
        **_pick(centre, "points y weights"),
        "partition": vars(centre.partition),
        "bounds": np.cumsum([0, *map(len, centre.members)]),
        "members": np.concatenate(centre.members),
        "coef": np.concatenate(centre.coefs),
        "landmarks": landmarks,
    }


def _levels(errors: Any) -> Record:
    levels = errors.levels
    shapes = levels.support and {
        "kernel": "matern",
        "width": 2.0,
        "points": levels.support[0],
        "coef": errors.optimism * levels.support[1],
        "mixing": levels.mixing,
    }
    constants = errors.pivot + errors.optimism * (levels.intercepts - errors.pivot)
    return {"constants": constants, "shapes": shapes}


def _blend(blend: Any) -> Record:
    offset, slope = blend.gate
    return {"offset": offset + slope * blend.middle / blend.unit, "slope": slope / blend.unit}


def _novelty(novelty: Any) -> Record:
    slack = novelty.slack * novelty.units
    return {
        "low": novelty.low - slack,
        "high": novelty.high + slack,
        "units": 1.5 * novelty.units,
        "gap": novelty.usual + 0.25 * novelty.typical,
        "gap_unit": novelty.typical,
    }

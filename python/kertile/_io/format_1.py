"""Turns a pickle of format 1, which named the classes of release 0.1.0, into today's record.

Plain stand-ins take those names while it is read. The numbers here are that release's settings.
"""

import sys
from collections import namedtuple
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from kertile._inputs.columns import Column
from kertile._io.record import to_record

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
_NONE, _NO_ROWS = np.empty(0), np.empty(0, np.intp)
_NO_EFFECTS = {"bounds": np.zeros(1, np.intp), "means": _NONE, "variances": _NONE}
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
    if "lam" not in state:  # All but the SVRs have gained this parameter.
        state["time"] = "auto"
    if "lam" not in state and state.keys() & {"quantile", "expectile"}:
        state |= {"monotonic_cst": None, "effort": "normal"}
    if "_x_scaling_" in state:
        state["_x_scaling_"] = vars(state["_x_scaling_"])
        state["_search_"] = None
    if "_reader_" in state:
        reader = state.pop("_reader_")
        state["_schema_"] = [
            to_record(Column(kind, list(reader.codes.get(index, ()))[1:]))
            for index, kind in enumerate(reader.kinds)
        ]
        model, scaling, encoding = (
            state.pop(name, None) for name in ("_model_", "_y_scaling_", "_encoding_")
        )
        state |= {"time_": None, "_history_": None, "_report_": None}
        state["_model_"] = {
            "constants": state.pop("_constants_"),
            "stages": model and _stages(model, scaling, encoding),
            "ahead": None,
            "loss": "quantile" if "quantile" in state else "expectile",
            "levels": state["_distinct_levels_"],
        }
    return state


def _pick(part: Any, names: str) -> Record:
    return {name: getattr(part, name) for name in names.split()}


def _stages(model: Any, scaling: Any, encoding: Any) -> Record:
    errors, warp, metric = model.errors, model.input_warp, model.metric
    return {
        "target_scaling": vars(scaling),
        "warp": None,
        "inputs": {
            "encoding": _encoding(encoding),
            "warp": {"before": vars(warp.before), "powers": warp.powers, "after": vars(warp.after)},
        },
        "metric": {
            "segments": vars(metric.segments),
            "heights": np.array([metric.segments.starts, np.cumsum(metric.rises) - metric.rises]),
            "rises": np.array([metric.segments.lengths, metric.rises]),
            "scales": metric.scales,
            "mix": np.multiply.outer([1.0, 0.0], metric.parameters.mix),
            "tilts": metric.scales[:0],
            "linear": _NONE,
            "rawness": _NONE,
            "labels": _NO_ROWS,
        },
        "effects": _NO_EFFECTS,
        "centre": _centre(model.centre),
        "timeline": None,
        "band": {
            "location": {
                "warp": _pick(errors.target_warp, "bend shift scale bounds"),
                **_pick(errors, "middle trust"),
            },
            "scale": _scale(errors),
            "levels": _levels(errors),
            "blend": errors.blend.gate and _blend(errors.blend),
            "tails": None,
            "piles": None,
        },
        "gaps": None,
        "novelty": _novelty(model.novelty),
    }


def _encoding(encoding: Any) -> Record:
    numbers = {"learns_gaps": True, "sentinels": np.empty((0, 2)), "since": -1}
    return {
        "columns": [
            {"table": column.table, "state": np.zeros(1, np.intp)}
            if hasattr(column, "table")
            else _pick(column, "fill flags_missing cycles") | numbers
            for column in encoding.columns
        ],
        "kept": encoding.varies,
        "owners": encoding.owners,
        "flags": np.zeros(len(encoding.owners), bool),
        "labelled": _NO_ROWS,
    }


def _scale(errors: Any) -> Record:
    ends = np.zeros((2, len(errors.chief)))
    return {
        "features": {
            "inputs": errors.chief,
            "input_scales": errors.chief_scales,
            "local": errors.local,
            "least_scatter": 0.1 * errors.miss,
            "reach": np.inf,
        },
        "spread": {
            "steps": _pick(errors.spread, "low high owners middles widths heights"),
            "effects": _NO_EFFECTS,
            **_pick(errors.spread, "coef bounds unit"),
        },
        "growth": {"ends": ends, "rates": ends},
        "uncertainty": {"thresholds": _NONE, "weights": _NONE, "least": 0.0},
        "pivot": 0.0,
        "warp": None,
    }


def _term(formula: str, first: int, size: int, amplitude: float) -> Record:
    return {"formula": formula, "first": first, "size": size, "label": -1, "amplitude": amplitude}


def _centre(centre: Any) -> Record:
    trend, mixture, count = centre.trend, centre.kernel.mixture, centre.points.shape[1] // 2
    by_cell = np.zeros((len(centre.coefs), 2 * count))
    landmarks = {"points": trend.landmarks, **_pick(trend, "coef share")} if trend.share else None
    return {
        "terms": [
            _term("constant", 0, 0, 1.0),
            _term("matern", 0, count, mixture.smooth),
            _term("matern" if mixture.rounded else "manhattan", count, count, mixture.rough),
        ],
        "noise": _NONE,
        "slopes": by_cell,
        "unlearned": by_cell,
        **_pick(centre.kernel, "stretch softening"),
        **_pick(centre, "points y weights"),
        "partition": vars(centre.partition),
        "bounds": np.cumsum([0, *map(len, centre.members)]),
        "members": np.concatenate(centre.members),
        "coef": np.concatenate(centre.coefs),
        "landmarks": landmarks,
        "solved": None,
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
        "fallback": [0.0, 1.0],
    }

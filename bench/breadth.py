"""Time every public function and method on inputs of four shapes, and the import.

    python bench/breadth.py [--only PATTERN] [--shapes small large wide levels]

Figures are milliseconds of processor time on one thread, the best of a few runs.
"""

import argparse
import json
import pickle
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from data import Array, Split, generated_quantiles, generated_split, machine
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import kertile
from kertile import metrics, plot, risk

Call = Callable[[], object]
# A name, and what prepares the call to time. Nothing is prepared for a name that is not wanted.
Cases = Iterator[tuple[str, Callable[[], Call]]]


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    levels: tuple[float, ...]
    new_rows: int


SHAPES = {
    "small": Shape(200, 4, (0.05, 0.5, 0.95), 200),
    "large": Shape(3000, 8, (0.05, 0.5, 0.95), 100_000),
    "wide": Shape(300, 500, (0.05, 0.5, 0.95), 2000),
    "levels": Shape(500, 4, tuple(np.arange(1, 100) / 100), 20_000),
}
ESTIMATORS = [
    kertile.QuantileSVR,
    kertile.ExpectileSVR,
    kertile.QuantileRegressor,
    kertile.ExpectileRegressor,
    risk.TailRisk,
]


def columns(X: Array, text: bool = False) -> dict[str, Any]:
    """Name the columns. With `text`, the last holds one of twenty words."""
    named = {f"x{index}": column for index, column in enumerate(X.T)}
    if text:
        named[f"x{X.shape[1] - 1}"] = [f"word {int(20 * value)}" for value in X[:, -1]]
    return named


FORMS: dict[str, Callable[[Array], Any]] = {
    "array": np.asarray,
    "pandas": lambda X: pd.DataFrame(columns(X)),
    "polars": lambda X: pl.DataFrame(columns(X)),
    "pandas with text": lambda X: pd.DataFrame(columns(X, text=True)),
    "polars with text": lambda X: pl.DataFrame(columns(X, text=True)),
}


def milliseconds(call: Call) -> float:
    """Return the least time of as many runs as start within a twentieth of a second."""
    times: list[float] = []
    while sum(times) < 0.05:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def drawn(draw: Callable[..., object], *arguments: Any, **settings: Any) -> None:
    """Plot and render, since most of a plot's cost comes when it is shown."""
    figure = Figure()
    draw(*arguments, **settings, ax=figure.subplots())
    figure.draw_without_rendering()


def estimator_cases(kind: Any, form: str, split: Split, levels: tuple[float, ...]) -> Cases:
    model = kind(n_jobs=1) if kind is risk.TailRisk else kind(levels, n_jobs=1)
    X, X_new, y_new = FORMS[form](split.X_train), FORMS[form](split.X_test), split.y_test
    fitted = cache(lambda: model if hasattr(model, "n_features_in_") else fit())
    fit = partial(model.fit, X, split.y_train)

    def on_fitted(function: Callable[..., object], *arguments: Any) -> Callable[[], Call]:
        return lambda: partial(function, fitted(), *arguments)

    yield "fit", lambda: fit
    yield "predict", on_fitted(kind.predict, X_new)
    yield "predict, one row", on_fitted(kind.predict, X_new[:1])
    if form != "array":  # The other methods read X as `predict` does.
        return
    yield "score", on_fitted(kind.score, X_new, y_new)
    yield "pickle and load", on_fitted(lambda model: pickle.loads(pickle.dumps(model)))
    optional = {"novelty": (), "predict_interval": (), "cdf": (y_new,), "calibrate": (y_new,)}
    for name, arguments in optional.items():
        if hasattr(kind, name):
            yield name, on_fitted(getattr(kind, name), X_new, *arguments)
    if kind is kertile.QuantileSVR:
        yield "validation_surface", on_fitted(partial(drawn, plot.validation_surface))
    if kind is kertile.QuantileRegressor:
        yield "feature_fan_chart", on_fitted(partial(drawn, plot.feature_fan_chart), X_new, y_new)


def function_calls(split: Split, levels: tuple[float, ...]) -> dict[str, Call]:
    y, predicted = split.y_test, generated_quantiles(split.X_test, levels)
    band, breaches = predicted[:, [0, -1]], y < predicted[:, 0]
    tail = predicted[:, :1] - [10, 11]
    given: dict[str, Any] = {"levels": levels}
    return {
        "quantile_loss": partial(metrics.quantile_loss, y, predicted, **given),
        "expectile_loss": partial(metrics.expectile_loss, y, predicted, **given),
        "d2_score": partial(metrics.d2_score, y, predicted, **given),
        "d2_score, expectile": partial(metrics.d2_score, y, predicted, loss="expectile", **given),
        "quantile_coverage": partial(metrics.quantile_coverage, y, predicted, **given),
        "interval_coverage": partial(metrics.interval_coverage, y, band),
        "loss_scorer": partial(metrics.loss_scorer, levels),
        "d2_scorer": partial(metrics.d2_scorer, levels),
        "kupiec_test": partial(risk.kupiec_test, breaches, tail=0.05),
        "christoffersen_test": partial(risk.christoffersen_test, breaches, tail=0.05),
        "joint_loss": partial(risk.joint_loss, y, tail, tail=0.05),
        "expectile_level": partial(risk.expectile_level, 0.05),
        "expectile_level, sample": partial(risk.expectile_level, 0.05, y),
        "tail_probability": partial(risk.tail_probability, 0.01),
        "tail_probability, sample": partial(risk.tail_probability, 0.01, y),
        "fan_chart": partial(drawn, plot.fan_chart, split.X_test[:, 0], predicted, **given),
        "calibration_plot": partial(drawn, plot.calibration_plot, y, predicted, **given),
        "instruction_set": kertile.instruction_set,
    }


def time_shape(shape: Shape, only: str) -> dict[str, float]:
    split = generated_split(shape.rows, shape.features, test_rows=shape.new_rows)
    times = {}
    for kind in ESTIMATORS:
        for form in FORMS:
            if "text" in form and "SVR" in kind.__name__:
                continue
            for method, prepare in estimator_cases(kind, form, split, shape.levels):
                if re.search(only, name := f"{kind.__name__} {method} ({form})"):
                    times[name] = milliseconds(prepare())
    for name, call in function_calls(split, shape.levels).items():
        if re.search(only, name):
            times[name] = milliseconds(call)
    return times


def import_times() -> dict[str, float]:
    """Time each import in a new process, after those before it."""
    modules = ["sklearn.base", "kertile", "kertile.risk", "kertile.plot"]
    script = "import time\n" + "".join(
        f"start = time.process_time()\nimport {name}\nprint(time.process_time() - start)\n"
        for name in modules
    )
    runs = [subprocess.check_output([sys.executable, "-c", script]).split() for _ in range(3)]
    return dict(zip(modules, 1000 * np.array(runs, float).min(axis=0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="a regular expression for the calls' names")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "At level")
    print(json.dumps(machine()))
    with threadpool_limits(1):
        table = {name: time_shape(SHAPES[name], options.only) for name in options.shapes}
    print(pd.DataFrame(table).to_string(float_format="{:.2f}".format))
    if re.search(options.only, "import"):
        for name, spent in import_times().items():
            print(f"import {name}: {spent:.0f}")


if __name__ == "__main__":
    main()

"""Measure fits to censored targets: against the fit to the real ones, and against lifelines.

    python bench/censored.py [--rows 1000] [--seeds 5]

40% of the targets are censored, at bounds that depend on the inputs. An error is the mean distance
from the true quantiles of fresh rows, at five levels, where those are identifiable: where 15% of
the bounds of like rows lie above. It is relative to that of the fit to the real targets, as is the
time. lifelines' is that of the best of three accelerated failure time models. The last table has
the largest relative difference from its Kaplan-Meier quantiles, on the data that it ships.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import lifelines
import numpy as np
import pandas as pd
from accuracy import print_header, print_row
from censored_tables import PROBLEMS, Sample, draw
from data import Array
from lifelines import datasets
from lifelines.exceptions import ApproximationWarning, ConvergenceError

from kertile import QuantileRegressor, UnidentifiedWarning

LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
FRESH = 1000
FITTERS = (lifelines.WeibullAFTFitter, lifelines.LogNormalAFTFitter, lifelines.LogLogisticAFTFitter)
REAL_SETS = {
    "gbsg2": ("time", "cens"),
    "kidney_transplant": ("time", "death"),
    "larynx": ("time", "death"),
    "lung": ("time", "status"),
    "rossi": ("week", "arrest"),
}


def by_kertile(sample: Sample, rows: int, y: Array, is_told: bool = False) -> Array:
    flags = sample.censored[:rows] if is_told else None
    model = QuantileRegressor(LEVELS, n_jobs=1).fit(sample.X[:rows], y[:rows], censored=flags)
    return model.predict(sample.X[rows:])


def by_lifelines(sample: Sample, rows: int, fitter: type) -> Array:
    """It is given the day of the week as a column, and positive targets."""
    X = sample.X.copy()
    if "day" in X:
        X = X.join(pd.get_dummies(X.day.dt.day_name(), drop_first=True, dtype=float))
        X["day"] = X.day.rank(pct=True)
    shift = 0 if sample.y.min() > 0 else 1 - sample.y.min()
    table = X.assign(y=sample.y + shift, event=~sample.censored)
    try:
        model = fitter().fit(table[:rows], "y", "event")
    except ConvergenceError:  # The best of the others then stands for lifelines.
        return np.full((len(X) - rows, len(LEVELS)), np.inf)
    found = [model.predict_percentile(X[rows:], p=1 - level) for level in LEVELS]
    return np.column_stack(found) - shift


def measure(sample: Sample, rows: int) -> Array:
    """Return each method's error and processor time."""
    truth = sample.law.ppf(LEVELS[:, None]).T[rows:]
    is_identifiable = truth < sample.reaches()[rows:, None]
    methods: list[Callable[[], Array]] = [
        partial(by_kertile, sample, rows, sample.real),
        partial(by_kertile, sample, rows, sample.y, is_told=True),
        partial(by_kertile, sample, rows, sample.y),
        *(partial(by_lifelines, sample, rows, fitter) for fitter in FITTERS),
    ]
    found = []
    for method in methods:
        start = time.process_time()
        errors = np.abs(method() - truth)
        found.append([errors[is_identifiable].mean(), time.process_time() - start])
    return np.array(found)


def from_kaplan_meier(name: str) -> tuple[int, float]:
    """Return how many whole per cents lifelines gives a quantile for, and the worst difference."""
    y, events = getattr(datasets, f"load_{name}")()[list(REAL_SETS[name])].to_numpy().T
    levels, X = np.arange(1, 100) / 100, np.ones((len(y), 1))
    theirs = lifelines.KaplanMeierFitter().fit(y, events)
    wanted = np.array([theirs.percentile(1 - level + 1e-12) for level in levels])
    found = QuantileRegressor().fit(X, y, censored=events == 0).predict(X[:1], levels)[0]
    is_given = np.isfinite(wanted)
    return int(is_given.sum()), np.abs(found / wanted - 1)[is_given].max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for category in UnidentifiedWarning, ApproximationWarning:
        warnings.simplefilter("ignore", category)
    print_header("table", "censored fit", "bounds taken for targets", "lifelines", "time")
    for make in PROBLEMS:
        samples = (draw(make, options.rows + FRESH, seed) for seed in range(options.seeds))
        means = np.mean([measure(sample, options.rows) for sample in samples], axis=0)
        errors, times = (means / means[0]).T
        print_row(make.__name__, errors[1], errors[2], errors[3:].min(), times[1])
    print()
    print_header("data", "levels", "difference")
    for name in REAL_SETS:
        count, difference = from_kaplan_meier(name)
        print_row(name, count, f"{difference:.1g}")


if __name__ == "__main__":
    main()

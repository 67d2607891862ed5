"""The libraries that kertile is compared with, each fitted and timed in the same way.

liquidSVM is optional, and under the AGPL: `pip install liquidSVM "setuptools<80"`.
"""

import multiprocessing
import sysconfig
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from data import LEVELS, Array, Split, Table
from joblib import Parallel, delayed
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, TargetEncoder

TREE_SHAPES = ((31, 10), (8, 20))  # (leaves, least rows in a leaf)


@dataclass(frozen=True)
class Boosting:
    """How a boosted model chooses its number of rounds, by early stopping on folds."""

    rate: float
    rounds: int
    patience: int
    folds: int


LIGHTGBM = Boosting(rate=0.05, rounds=1000, patience=40, folds=5)
LIGHTGBM_ON_TABLES = Boosting(rate=0.07, rounds=600, patience=30, folds=3)
CATBOOST = Boosting(rate=0.1, rounds=600, patience=30, folds=3)


@dataclass(frozen=True)
class Run:
    """What one method predicted for the test rows, and how long it took."""

    predictions: Array
    fit_seconds: float
    predict_seconds: float


def timed(fit: Callable[[Table, Array], Any], split: Split) -> Run:
    """Time `fit(X, y)`, and then the `predict` of the model that it returns."""
    start = time.perf_counter()
    model = fit(split.X_train, split.y_train)
    fitted = time.perf_counter()
    predictions = model.predict(split.X_test)
    return Run(predictions, fitted - start, time.perf_counter() - fitted)


def timed_on_unit_box(fit: Callable[[Array, Array], Any], split: Split) -> Run:
    """Run `timed` with X and y mapped onto [-1, 1], and map the predictions back."""
    features = MinMaxScaler((-1, 1)).fit(split.X_train)
    middle, radius = (split.y_train.max() + split.y_train.min()) / 2, np.ptp(split.y_train) / 2
    scaled = replace(
        split,
        X_train=np.ascontiguousarray(features.transform(split.X_train)),
        y_train=(split.y_train - middle) / radius,
        X_test=np.ascontiguousarray(features.transform(split.X_test)),
    )
    run = timed(fit, scaled)
    return replace(run, predictions=middle + radius * run.predictions)


def with_categories(split: Split) -> Split:
    """Turn a frame's text into categories, where missing and unseen values are one more."""
    if not isinstance(split.X_train, pd.DataFrame):
        return split
    train, test = split.X_train.copy(), split.X_test.copy()
    for name in train.select_dtypes(exclude=["number", "bool"]):
        known = pd.Index(train[name].dropna().unique())
        for frame in train, test:
            frame[name] = pd.Categorical(known.get_indexer(frame[name]), range(-1, len(known)))
    return replace(split, X_train=train, X_test=test)


def _categorical_columns(X: Table) -> list[str]:
    return list(pd.DataFrame(X).select_dtypes("category"))


def liquidsvm_grid(rows: int, features: int) -> tuple[Array, Array]:
    """Return the values of lambda and the widths that liquidSVM tries by default."""
    fold_rows = 0.8 * rows
    widest, narrowest = 5 * (1 + 5 / fold_rows) ** features, 0.2 * fold_rows ** (-1 / features)
    return np.geomspace(0.01, 0.001 / fold_rows, 10), np.geomspace(widest, narrowest, 10)


def _liquidsvm_here(split: Split, loss: str, settings: dict[str, Any]) -> Run:
    # liquidSVM finds its library by a variable that Python 3.11 removed.
    variables = sysconfig.get_config_vars()
    variables["SO"] = variables["EXT_SUFFIX"]
    import liquidSVM

    estimator = {"quantile": liquidSVM.qtSVM, "expectile": liquidSVM.exSVM}[loss]
    return timed_on_unit_box(lambda X, y: estimator(X, y, **settings), split)


def run_liquidsvm(
    split: Split,
    loss: str,
    levels: Sequence[float] = LEVELS,
    *,
    threads: int = 2,
    time_limit: float = 900,
    **options: Any,
) -> Run:
    """Fit liquidSVM in a child process, since it pins its threads and may not finish.

    `options` go to liquidSVM: `partition_choice=6` turns on its cells. The child's start is not
    timed. Raises `multiprocessing.TimeoutError` after `time_limit` seconds.
    """
    settings = {"weights": list(levels), "threads": threads, **options}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(_liquidsvm_here, (split, loss, settings)).get(time_limit)


def _lightgbm_task(loss: str, level: float) -> tuple[dict[str, Any], Callable[..., Any] | None]:
    """Return LightGBM's parameters for one level, and the validation metric if it lacks it."""
    common = {"num_threads": 1, "verbose": -1}
    if loss == "quantile":
        return {**common, "objective": "quantile", "alpha": level}, None

    def errors_and_weights(predictions: Array, rows: lightgbm.Dataset) -> tuple[Array, Array]:
        error = predictions - np.asarray(rows.get_label())
        return error, np.where(error > 0, 1 - level, level)

    def objective(predictions: Array, rows: lightgbm.Dataset) -> tuple[Array, Array]:
        error, weight = errors_and_weights(predictions, rows)
        return 2 * weight * error, 2 * weight

    def metric(predictions: Array, rows: lightgbm.Dataset) -> tuple[str, float, bool]:
        error, weight = errors_and_weights(predictions, rows)
        return "expectile", float(np.mean(weight * error**2)), False

    return {**common, "objective": objective, "metric": "None"}, metric


class DefaultLightGBM:
    """One LightGBM model for each level, at LightGBM's defaults.

    Whole models run side by side, which uses the cores better than LightGBM's own threads do on
    tables of this size.
    """

    def __init__(self, loss: str, levels: Sequence[float] = LEVELS, threads: int = 2) -> None:
        self.loss, self.levels, self.threads = loss, levels, threads

    def fit(self, X: Table, y: Array) -> Self:
        self.mean_, self.scale_ = y.mean(), y.std()
        self.boosters_ = self._train(X, (y - self.mean_) / self.scale_)
        return self

    def predict(self, X: Table) -> Array:
        columns = [
            np.mean([booster.predict(X, num_threads=self.threads) for booster in boosters], axis=0)
            for boosters in self.boosters_
        ]
        return self.mean_ + self.scale_ * np.column_stack(columns)

    def _train(self, X: Table, y: Array) -> list[list[lightgbm.Booster]]:
        """Return, for each level, the boosters whose predictions are averaged."""
        boosters = Parallel(self.threads, prefer="threads")(
            delayed(lightgbm.train)(_lightgbm_task(self.loss, level)[0], lightgbm.Dataset(X, y))
            for level in self.levels
        )
        return [[booster] for booster in boosters]


class TunedLightGBM(DefaultLightGBM):
    """For each level, the early-stopped fold models of the better of two tree shapes."""

    def __init__(
        self, loss: str, levels: Sequence[float], threads: int, boosting: Boosting
    ) -> None:
        super().__init__(loss, levels, threads)
        self.boosting = boosting

    def _train(self, X: Table, y: Array) -> list[list[lightgbm.Booster]]:
        trials = Parallel(self.threads, prefer="threads")(
            delayed(self._cross_validate)(X, y, level, *shape)
            for shape in TREE_SHAPES
            for level in self.levels
        )
        count = len(self.levels)
        return [min(trials[index::count], key=lambda trial: trial[0])[1] for index in range(count)]

    def _cross_validate(
        self, X: Table, y: Array, level: float, leaves: int, leaf_rows: int
    ) -> tuple[float, list[lightgbm.Booster]]:
        task, metric = _lightgbm_task(self.loss, level)
        shape = {"num_leaves": leaves, "min_data_in_leaf": leaf_rows}
        history: dict[str, Any] = lightgbm.cv(
            {**task, "learning_rate": self.boosting.rate, **shape},
            lightgbm.Dataset(X, y),
            num_boost_round=self.boosting.rounds,
            nfold=self.boosting.folds,
            stratified=False,
            feval=metric,
            callbacks=[lightgbm.early_stopping(self.boosting.patience, verbose=False)],
            return_cvbooster=True,
        )
        return min(history[f"valid {self.loss}-mean"]), history["cvbooster"].boosters


def run_lightgbm(
    split: Split,
    loss: str,
    levels: Sequence[float] = LEVELS,
    *,
    threads: int = 2,
    boosting: Boosting | None = LIGHTGBM,
) -> Run:
    """Fit and time LightGBM: tuned, or at its defaults if `boosting` is None."""
    task = loss, levels, threads
    model = TunedLightGBM(*task, boosting) if boosting else DefaultLightGBM(*task)
    return timed(model.fit, with_categories(split))


class FoldedCatBoost:
    """The mean of early-stopped fold models: one for all quantiles, or one for each expectile."""

    def __init__(self, loss: str, levels: Sequence[float], threads: int) -> None:
        self.objectives = {
            "quantile": ["MultiQuantile:alpha=" + ",".join(map(str, levels))],
            "expectile": [f"Expectile:alpha={level}" for level in levels],
        }[loss]
        self.threads = threads

    def fit(self, X: Table, y: Array) -> Self:
        from catboost import CatBoostRegressor, Pool

        self.mean_, self.scale_ = y.mean(), y.std()
        rows = Pool(X, (y - self.mean_) / self.scale_, cat_features=_categorical_columns(X))
        self.folds_ = [
            [
                CatBoostRegressor(
                    loss_function=objective,
                    learning_rate=CATBOOST.rate,
                    iterations=CATBOOST.rounds,
                    early_stopping_rounds=CATBOOST.patience,
                    thread_count=self.threads,
                    allow_writing_files=False,
                    verbose=False,
                ).fit(rows.slice(train), eval_set=rows.slice(test))
                for objective in self.objectives
            ]
            for train, test in KFold(CATBOOST.folds, shuffle=True, random_state=0).split(y)
        ]
        return self

    def predict(self, X: Table) -> Array:
        folds = [np.column_stack([model.predict(X) for model in fold]) for fold in self.folds_]
        return self.mean_ + self.scale_ * np.mean(folds, axis=0)


def run_catboost(
    split: Split, loss: str, levels: Sequence[float] = LEVELS, *, threads: int = 2
) -> Run:
    """Fit and time CatBoost."""
    return timed(FoldedCatBoost(loss, levels, threads).fit, with_categories(split))


def run_quantile_forest(
    split: Split, loss: str, levels: Sequence[float] = LEVELS, *, threads: int = 2
) -> Run:
    """Fit and time a quantile forest, with categories as their mean targets and gaps as medians."""
    from quantile_forest import RandomForestQuantileRegressor

    if loss != "quantile":
        raise ValueError(f"A quantile forest has no {loss} loss.")
    split = with_categories(split)
    means = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    inputs = ColumnTransformer(
        [("categories", means, _categorical_columns(split.X_train))],
        remainder=SimpleImputer(strategy="median"),
    )
    forest = RandomForestQuantileRegressor(
        default_quantiles=list(levels),
        min_samples_leaf=5,
        max_samples_leaf=None,
        max_features=0.5,
        n_jobs=threads,
        random_state=0,
    )
    return timed(make_pipeline(inputs, forest).fit, split)


METHODS: dict[str, Callable[..., Run]] = {
    "lightgbm": run_lightgbm,
    "lightgbm_default": partial(run_lightgbm, boosting=None),
    "catboost": run_catboost,
    "quantile_forest": run_quantile_forest,
    "liquidsvm": run_liquidsvm,
    "liquidsvm_adaptive": partial(run_liquidsvm, adaptivity_control=2),
    "liquidsvm_cells": partial(run_liquidsvm, partition_choice=6),
}

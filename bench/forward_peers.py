"""The peers of the forward suite. Each forecasts the test rows of a split whose X has a `time`.

StatsForecast is optional: `pip install statsforecast`.
"""

from collections.abc import Callable
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import peers
from data import LEVELS, Array, Split
from sklearn.linear_model import Ridge

YEAR = 365.25
BOOSTING = peers.LIGHTGBM_ON_TABLES
MSTL_SEASON = 24  # AutoETS fits no longer season than this.


def _with_calendar(split: Split) -> Split:
    """Replace the time by days elapsed, hour, weekday and, given a year, the day of the year."""
    start, end = split.X_train.time.min(), split.X_train.time.max()

    def encode(X: pd.DataFrame) -> pd.DataFrame:
        days, clock = (X.time - start) / pd.Timedelta(days=1), X.time.dt
        yearly = {"day_of_year": clock.day_of_year} if (end - start).days >= 365 else {}
        return X.assign(time=days, hour=clock.hour, weekday=clock.weekday, **yearly)

    encoded = replace(split, X_train=encode(split.X_train), X_test=encode(split.X_test))
    return peers.with_categories(encoded)


def _boost(X: pd.DataFrame, y: Array, threads: int, **task: object) -> lightgbm.Booster:
    """Choose the tree shape and the rounds on the last fifth of the rows, and refit on all."""
    cut, trials = 4 * len(y) // 5, []
    for leaves, leaf_rows in peers.TREE_SHAPES:
        shape = {"num_leaves": leaves, "min_data_in_leaf": leaf_rows}
        settings = task | shape | {"eta": BOOSTING.rate, "num_threads": threads, "verbose": -1}
        train = lightgbm.Dataset(X[:cut], y[:cut])
        stop = lightgbm.early_stopping(BOOSTING.patience, verbose=False)
        valid = [train.create_valid(X[cut:], y[cut:])]
        trial = lightgbm.train(settings, train, BOOSTING.rounds, valid, callbacks=[stop])
        trials.append((min(trial.best_score["valid_0"].values()), trial.best_iteration, settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(settings, lightgbm.Dataset(X, y), rounds)


def boosting(split: Split, threads: int) -> Array:
    split = _with_calendar(split)
    boosters = (
        _boost(split.X_train, split.y_train, threads, objective="quantile", alpha=level)
        for level in LEVELS
    )
    return np.column_stack([np.asarray(booster.predict(split.X_test)) for booster in boosters])


def quantile_forest(split: Split, threads: int) -> Array:
    return peers.run_quantile_forest(_with_calendar(split), "quantile", threads=threads).predictions


def trend_boosting(split: Split, threads: int) -> Array:
    """A ridge trend with a yearly wave, LightGBM on its residuals, and a band from two backtests.

    A positive target is taken in logarithms.
    """
    split = _with_calendar(split)
    X, is_positive = split.X_train, split.y_train.min() > 0
    y = np.log(split.y_train) if is_positive else split.y_train

    def forecast(end: int, later: pd.DataFrame) -> Array:
        def basis(days: pd.Series) -> Array:
            angles, has_year = 2 * np.pi * days / YEAR, X.time.iloc[end - 1] >= YEAR
            waves = has_year * np.sin(angles), has_year * np.cos(angles)
            return np.column_stack([days / X.time[:end].std(), *waves])

        trend = Ridge().fit(basis(X.time[:end]), y[:end])
        booster = _boost(X[:end], y[:end] - trend.predict(basis(X.time[:end])), threads)
        return trend.predict(basis(later.time)) + booster.predict(later)

    first, second = 6 * len(y) // 8, 7 * len(y) // 8
    errors = y[first:] - np.r_[forecast(first, X[first:second]), forecast(second, X[second:])]
    levels = forecast(len(y), split.X_test)[:, None] + np.quantile(errors, LEVELS)
    return np.exp(levels) if is_positive else levels


def statsforecast(split: Split) -> Array:
    """For one evenly spaced series: AutoETS, or MSTL where a season is too long for it."""
    from statsforecast.models import MSTL, AutoETS

    step = split.X_train.time.diff().mean() / pd.Timedelta(days=1)
    seasons = [round(days / step) for days in (1, 7, YEAR)]
    seasons = [length for length in seasons if 1 < length < len(split.y_train) / 2] or [1]
    model = MSTL(seasons) if seasons[-1] > MSTL_SEASON else AutoETS(seasons[-1])
    found = model.forecast(y=split.y_train, h=len(split.y_test), level=[50, 90])
    return np.column_stack([found[key] for key in ("lo-90", "lo-50", "mean", "hi-50", "hi-90")])


METHODS: dict[str, Callable[[Split, int], Array]] = {
    "lightgbm": boosting,
    "quantile_forest": quantile_forest,
    "trend_boosting": trend_boosting,
}

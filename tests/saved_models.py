"""Saves models that reach every path, in the current format: `python tests/saved_models.py`.

Run it once for each new format, with the release that writes it. The files of older formats stay,
and must still load. Each holds a model, some new rows as plain values, and its answers for them.
"""

import datetime as dt
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from kertile import ExpectileRegressor, ExpectileSVR, QuantileRegressor, QuantileSVR
from kertile._io.record import FORMAT
from kertile.risk import TailRisk
from samples import hills, wave

FOLDER = Path(__file__).parent / "saved"
LEVELS = [0.9, 0.1, 0.5]
CELLS = {"cache_size": 0.4}


def numbers(rows, seed, features=2):
    return hills(rows, features, seed)[:2]


def changing_shape(rows, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, 2))
    return X, np.sign(X[:, 0]) * (random.exponential(size=rows) - 1)


def ratings(rows, seed):
    X, y, _ = hills(rows, 4, seed, noise=0.05)
    return X, np.round(y)


def spots(rows, seed):
    """Rows in tight clusters, each with a target of its own, among scattered noisy rows."""
    random, places = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(60, 3))
    X = places[random.integers(0, 60, rows)] + 1e-3 * random.normal(size=(rows, 3))
    X[::2, :2] = random.normal(size=(len(X[::2]), 2))
    X[::2, 2] = random.standard_t(3, len(X[::2]))
    return X[:, :2], X[:, 2]


def noisy(rows, seed):
    return hills(rows, 4, seed, noise=1.0)[:2]


def skewed(sign):
    def make(rows, seed):
        X, y = numbers(rows, seed, 4)
        return X, sign * np.exp(y)

    return make


def copied(rows, seed):
    X, y = numbers(rows, seed)
    return np.tile(X, (2, 1)), np.tile(y, 2)


def sales(rows, seed):
    """Return the columns of a frame. Later seeds bring new categories, and gaps in new places."""
    random = np.random.default_rng(seed)
    shop, days = random.integers(0, 30 + 5 * seed, rows), random.uniform(0, 800, rows)
    area, rooms = random.uniform(0, 2, rows), random.integers(1, 6, rows).astype(float)
    place = random.choice(["north", "$5 café", "south", "new"][: 3 + (seed > 1)], rows)
    y = np.sin(shop) + area + (place == "north") + np.sin(days / 58) + random.normal(0, 0.2, rows)
    rooms[::5] = np.nan
    area[:seed] = np.nan
    start = dt.datetime(2024, 1, 1)
    columns = {
        "shop": [f"shop {number}" for number in shop],
        "place": [None if row % 11 == 0 else str(name) for row, name in enumerate(place)],
        "open": (shop % 2 == 0).tolist(),
        "kind": ["ab"[number % 2] for number in range(rows)],
        "sold": [start + dt.timedelta(hours=int(24 * day)) for day in days],
        "area": area.tolist(),
        "rooms": rooms.tolist(),
        "constant": [1.0] * rows,
    }
    return columns, y


# The estimator, its data, the number of rows, and further arguments of `fit`.
RECIPES = {
    "level_svr": (QuantileRegressor(np.arange(1, 20) / 20), changing_shape, 900, {}),
    "level_svr_expectile": (ExpectileRegressor(LEVELS), changing_shape, 900, {}),
    "blend": (QuantileRegressor(LEVELS), ratings, 500, {}),
    "blend_expectile": (ExpectileRegressor(LEVELS), spots, 500, {}),
    "cells": (QuantileRegressor(LEVELS, **CELLS), noisy, 700, {}),
    "cells_blend": (QuantileRegressor(LEVELS, **CELLS), spots, 700, {}),
    "frame": (QuantileRegressor(LEVELS), sales, 250, {}),
    "frame_expectile": (ExpectileRegressor(0.8, cv=KFold(3)), sales, 150, {}),
    "right_skew": (QuantileRegressor(LEVELS, clip=(0, None)), skewed(1), 120, {}),
    "left_skew": (ExpectileRegressor(LEVELS, cv="holdout"), skewed(-1), 120, {}),
    "wide": (QuantileRegressor(0.7), lambda *given: numbers(*given, 36), 60, {}),
    "groups": (QuantileRegressor(LEVELS), numbers, 90, {"groups": np.arange(90) // 3}),
    "forward": (QuantileRegressor(LEVELS, cv=TimeSeriesSplit(3)), numbers, 90, {}),
    "copies": (QuantileRegressor(LEVELS), copied, 50, {}),
    "few_rows": (ExpectileRegressor(), numbers, 4, {}),
    "no_features": (ExpectileRegressor(), lambda n, _: (np.ones((n, 2)), np.arange(n)), 9, {}),
    "svr": (QuantileSVR(LEVELS, kernel="matern"), numbers, 60, {}),
    "svr_plain": (ExpectileSVR(lam=1e-3, width=1.0, standardize=False), numbers, 40, {}),
    "svr_seeded": (ExpectileSVR(LEVELS, random_state=np.random.RandomState(1)), wave, 40, {}),
    "tail_risk_frame": (TailRisk(0.1, "upper"), sales, 200, {}),
}


def table(X):
    return pd.DataFrame(X) if isinstance(X, dict) else X


def fitted(name):
    """Return a fitted model, and new rows for it, of which the last numeric ones lie far out."""
    model, make, rows, arguments = RECIPES[name]
    X, y = make(rows, 0)
    model = clone(model).fit(table(X), y, **arguments)
    if hasattr(model, "calibrate") and np.ndim(model.levels_):
        X, y = make(20, 1)
        model.calibrate(table(X), y)
    X = make(30, 2)[0]
    return model, X if isinstance(X, dict) else np.vstack([X, 2 * X[:5], 9 * X[:3]])


def answers(model, X):
    X = table(X)
    found = {"predict": model.predict(X)}
    if hasattr(model, "calibration_scores_"):
        found |= {"interval": model.predict_interval(X, 0.8), "cdf": model.cdf(X, 0.0)}
    if hasattr(model, "novelty"):
        found["novelty"] = model.novelty(X)
    return found


if __name__ == "__main__":
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in RECIPES:
        model, X = fitted(name)
        with (folder / f"{name}.pickle").open("xb") as file:
            pickle.dump((model, X, answers(model, X)), file, protocol=5)
        model.save(folder / f"{name}.zip")

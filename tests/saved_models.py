"""Saves a small model of each estimator in the current format: `python tests/saved_models.py`.

Run it once for each new format. The files of older formats stay, and must still load.
"""

import pickle
from pathlib import Path

import numpy as np

from kertile._saving import FORMAT
from kertile.risk import TailRisk
from samples import ESTIMATORS, SVRS, hills

FOLDER = Path(__file__).parent / "saved"


def numbers(rows, seed):
    return hills(rows, 2, seed)[:2]


def mixed_table(rows, seed):
    X, y = numbers(rows, seed)
    table = np.column_stack([X.astype(object), np.where(y > 0, "high", "low")])
    table[::9, 1] = np.nan
    return table, y


def small_models():
    """Yield a fitted model of each estimator, with some new rows for it."""
    for kind in ESTIMATORS:
        make = numbers if kind in SVRS else mixed_table
        model = kind([0.9, 0.1]).fit(*make(60, 0))
        if hasattr(model, "calibrate"):
            model.calibrate(*make(20, 1))
        yield model, make(8, 2)[0]
    yield TailRisk(0.1).fit(*numbers(150, 0)), numbers(8, 2)[0]


def answers(model, X):
    found = {"predict": model.predict(X)}
    if hasattr(model, "calibrate"):
        found |= {"interval": model.predict_interval(X, 0.8), "cdf": model.cdf(X, 0.0)}
    if hasattr(model, "novelty"):
        found["novelty"] = model.novelty(X)
    return found


if __name__ == "__main__":
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(parents=True)
    for model, X in small_models():
        saved = pickle.dumps((model, X, answers(model, X)), protocol=5)
        (folder / f"{type(model).__name__}.pickle").write_bytes(saved)

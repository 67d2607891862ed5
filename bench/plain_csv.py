"""Check that a plain `read_csv`, by pandas and by polars, predicts as a carefully typed frame does.

    python bench/plain_csv.py --data FOLDER

For each file it compares the numbers that the Regressors read from all rows, and then the
predictions of fits to a few hundred. The exit status is 1 if any differ.
"""

import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import data
import numpy as np
import pandas as pd
import polars as pl
from data import Array

from kertile import QuantileRegressor
from kertile._inputs.columns import read_table

FITTED_ROWS, PREDICTED_ROWS = 300, 100
LAST_DIGITS = 1e-12  # pandas's default parser does not round every number correctly.
SAME_PREDICTIONS = 1e-6  # In deviations of the target.


def typed_column(text: pd.Series) -> pd.Series:
    with suppress(ValueError):
        return text.map(float, na_action="ignore").astype(float)
    with suppress(ValueError):
        return pd.to_datetime(text, format="ISO8601")
    return text.astype("category")


def typed_frame(path: Path) -> pd.DataFrame:
    text = pd.read_csv(path, dtype=object, keep_default_na=False, na_values=[""])
    return pd.DataFrame({name: typed_column(text[name]) for name in text})


def by_polars(path: Path) -> pl.DataFrame:
    try:
        return pl.read_csv(path)
    except pl.exceptions.ComputeError:  # Its first 100 rows misled it, and it says to do this.
        return pl.read_csv(path, infer_schema_length=None)


def outcome(frame: Any, y: Array) -> tuple[list[str], Array, Array]:
    """Return the kinds of the columns, their numbers, and some predictions."""
    X = frame[list(frame.columns[:-1])]
    table, schema = read_table(X, None)
    rows = min(FITTED_ROWS, len(y) * 3 // 4)
    model = QuantileRegressor([0.05, 0.5, 0.95]).fit(X[:rows], y[:rows])
    return [column.kind for column in schema], table, model.predict(X[rows : rows + PREDICTED_ROWS])


def differences(path: Path) -> dict[str, tuple[bool, float]]:
    """Return for each library whether it reads the same, and how far its predictions are off."""
    typed = typed_frame(path)
    y = typed.iloc[:, -1].to_numpy(float)
    kinds, table, predictions = outcome(typed, y)
    found = {}
    for name, frame in ("pandas", pd.read_csv(path)), ("polars", by_polars(path)):
        own_kinds, own_table, own = outcome(frame, y)
        same = own_kinds == kinds and np.allclose(own_table, table, LAST_DIGITS, 0, equal_nan=True)
        found[name] = same, float(np.abs(own - predictions).max() / y.std())
    return found


def main() -> int:
    arguments, failures = data.parse_sets(__doc__), 0
    warnings.filterwarnings("ignore", ".*spelt nearly alike")
    files = data.set_files(arguments.data)
    print(f"{'set':22}{'library':9}{'table':11}predictions differ by")
    for name in arguments.sets or files:
        for library, (same, gap) in differences(files[name]).items():
            print(f"{name:22}{library:9}{'same' if same else 'DIFFERENT':11}{gap:.1g}", flush=True)
            failures += not (same and gap <= SAME_PREDICTIONS)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

"""The benchmark suites, their splits and losses, and a record of the machine.

A data folder holds one CSV file for each set, plain or gzipped, with a header and the target in
the last column. Only the "tables" suite may have text and gaps. docs/datasets.md says where the
public sets come from.
"""

import argparse
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  (loads the BLAS that `machine` reports)
from numpy.typing import NDArray
from scipy.stats import gmean, norm
from threadpoolctl import threadpool_info

Array = NDArray[np.float64]
Table = Any  # An array, or in the "tables" suite a pandas frame.

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
LOSSES = ("quantile", "expectile")
FULL_SETS = ("bike_hourly", "cal_housing", "diamonds", "elevators", "gefcom_wind", "protein")
RACE_SETS = ("kin8nm", "cal_housing", "power_plant", "bike_hourly", "protein", "elevators")
MEDIUM_ROWS = 3000
TEST_ROWS = 5000


@dataclass(frozen=True)
class Split:
    """The training and test rows of one data set."""

    name: str
    X_train: Table
    y_train: Array
    X_test: Table
    y_test: Array

    def head(self, rows: int | None) -> "Split":
        """Keep the first `rows` training rows, or all of them for None."""
        return replace(self, X_train=self.X_train[:rows], y_train=self.y_train[:rows])


def set_files(folder: Path) -> dict[str, Path]:
    """Map the name of each data set in `folder` to its file."""
    paths = sorted([*Path(folder).glob("*.csv"), *Path(folder).glob("*.csv.gz")])
    if not paths:
        raise FileNotFoundError(f"No .csv or .csv.gz file in {folder}.")
    return {path.name.removesuffix(".gz").removesuffix(".csv"): path for path in paths}


def read_frame(folder: Path, name: str) -> pd.DataFrame:
    """Return one set as it stands in its file."""
    files = set_files(folder)
    if name not in files:
        raise FileNotFoundError(f"No set {name!r} in {folder}, which has {', '.join(files)}.")
    return pd.read_csv(files[name])


def read_set(folder: Path, name: str) -> tuple[Array, Array]:
    """Return the features and the target of one numeric set, in the file's order."""
    table = read_frame(folder, name).to_numpy(dtype=np.float64)
    return table[:, :-1], table[:, -1]


def load_split(folder: Path, name: str, rows: int | None = MEDIUM_ROWS, seed: int = 0) -> Split:
    """Shuffle a set, train on at most `rows` of the first 70%, and test on up to 5,000 others."""
    X, y = read_set(folder, name)
    order = np.random.default_rng(seed).permutation(len(y))
    cut = int(0.7 * len(y))
    train, test = order[:cut][:rows], order[cut:][:TEST_ROWS]
    return Split(name, X[train], y[train], X[test], y[test])


def load_table(folder: Path, name: str) -> Split:
    """Train on the first 70% of a shuffled file and test on the rest, with X as a raw frame."""
    frame = read_frame(folder, name)
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=np.float64)
    cut = 7 * len(y) // 10
    return Split(name, X[:cut], y[:cut], X[cut:], y[cut:])


def load_suite(
    folder: Path, suite: str = "medium", names: Sequence[str] | None = None, seed: int = 0
) -> list[Split]:
    """Load the "medium", "race", "full" or "tables" suite, or only `names`, split as it is."""
    if suite == "tables":
        return [load_table(folder, name) for name in names or set_files(folder)]
    members = {"medium": tuple(set_files(folder)), "race": RACE_SETS, "full": FULL_SETS}[suite]
    rows = None if suite == "full" else MEDIUM_ROWS
    return [load_split(folder, name, rows, seed) for name in names or members]


def _centre_and_spread(X: Array) -> tuple[Array, Array]:
    # Five inputs matter; with fewer features, some columns play several parts.
    a, b, c, d, e = (X[:, column % X.shape[1]] for column in range(5))
    centre = np.sin(2 * np.pi * a * b) + 2 * (c - 0.5) ** 2 + d + 0.5 * np.cos(6 * e)
    return centre, 0.1 + 0.4 * a


def generated_split(rows: int, features: int, seed: int = 0, test_rows: int = TEST_ROWS) -> Split:
    """Draw uniform inputs and a smooth target with normal noise of changing spread."""
    generator = np.random.default_rng(seed)

    def draw(count: int) -> tuple[Array, Array]:
        X = generator.uniform(size=(count, features))
        centre, spread = _centre_and_spread(X)
        return X, centre + spread * generator.normal(size=count)

    test = draw(test_rows)  # First, so that every training size has the same test rows.
    return Split(f"generated_{rows}x{features}", *draw(rows), *test)


def generated_quantiles(X: Array, levels: Sequence[float] = LEVELS) -> Array:
    """Return the true conditional quantiles of `generated_split`'s target."""
    centre, spread = _centre_and_spread(X)
    return centre[:, None] + spread[:, None] * norm.ppf(levels)


def mean_loss(y: Array, predictions: Array, loss: str, levels: Sequence[float] = LEVELS) -> float:
    """Average the loss over rows and levels, after sorting each row of predictions.

    This does not call kertile, so that the library is not its own judge.
    """
    residual = y[:, None] - np.sort(predictions, axis=1)
    weight = np.abs(np.asarray(levels) - (residual < 0))
    return float(np.mean(weight * np.abs(residual) ** {"quantile": 1, "expectile": 2}[loss]))


def band_coverage(y: Array, predictions: Array) -> float:
    """Return the share of targets between each row's lowest and highest prediction."""
    return float(np.mean((predictions.min(axis=1) <= y) & (y <= predictions.max(axis=1))))


def fair_coverage(y: Array, predictions: Array, nominal: float) -> float:
    """Return the band's coverage, with targets on its ends counted as suits `nominal` best.

    With tied targets, even the true quantiles only promise that `nominal` lies between the share
    strictly inside and the share with the ends included.
    """
    inside = np.mean((predictions.min(axis=1) < y) & (y < predictions.max(axis=1)))
    return float(np.clip(nominal, inside, band_coverage(y, predictions)))


def geometric_mean(values: Iterable[float]) -> float:
    """Return the geometric mean, the average to take of ratios."""
    return float(gmean(list(values)))


def parse_sets(description: str | None) -> argparse.Namespace:
    """Read the command line of a benchmark that takes only `--data` and `--sets`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--sets", nargs="+", help="these sets in place of the suite's")
    return parser.parse_args()


def machine() -> dict[str, Any]:
    """Describe the processor, and the kernel that each loaded BLAS chose for it."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.machine()),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "blas": sorted(
            f"{pool['internal_api']} {pool['version']} {pool.get('architecture')}"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        ),
    }

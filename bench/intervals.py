"""Compare calibrated 90% intervals with tuned LightGBM's, on the medium suite.

    python bench/intervals.py --data FOLDER

Both fit the levels 0.05 and 0.95. The test rows are halved at random, many times: one half
calibrates, by split-conformal quantile regression, and the other measures.
"""

import argparse
from pathlib import Path

import data
import numpy as np
import pandas as pd
import peers
from data import Array, Split

from kertile import QuantileRegressor

LEVELS = (0.05, 0.95)
HALVINGS = 20


def conformalized(band: Array, fresh_band: Array, fresh_y: Array) -> Array:
    """Correct a peer's band as `calibrate` corrects ours."""
    scores = np.sort(np.maximum(fresh_band[:, 0] - fresh_y, fresh_y - fresh_band[:, 1]))
    correction = scores[-(-9 * (len(scores) + 1) // 10) - 1]
    radius = np.maximum(np.ptp(band, axis=1) / 2 + correction, 0)
    return band.mean(axis=1, keepdims=True) + np.outer(radius, [-1, 1])


def compare(split: Split, threads: int) -> pd.Series:
    """Return both methods' coverage and interval length, averaged over the halvings."""
    model = QuantileRegressor(LEVELS, n_jobs=threads).fit(split.X_train, split.y_train)
    peer = np.sort(peers.run_lightgbm(split, "quantile", LEVELS, threads=threads).predictions)
    X, y = split.X_test, split.y_test
    generator = np.random.default_rng(0)
    records = []
    for _ in range(HALVINGS):
        fresh, test = np.array_split(generator.permutation(len(y)), 2)
        ours = model.calibrate(X[fresh], y[fresh]).predict_interval(X[test], coverage=0.9)
        theirs = conformalized(peer[test], peer[fresh], y[fresh])
        records.append(
            {
                "coverage": data.band_coverage(y[test], ours),
                "lightgbm_coverage": data.band_coverage(y[test], theirs),
                "length": np.ptp(ours, axis=1).mean(),
                "lightgbm_length": np.ptp(theirs, axis=1).mean(),
            }
        )
    return pd.DataFrame(records).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--sets", nargs="+", help="these sets only")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    splits = data.load_suite(options.data, "medium", options.sets)
    table = pd.DataFrame({split.name: compare(split, options.threads) for split in splits}).T
    table["length_ratio"] = table.length / table.lightgbm_length
    print(table.to_string(float_format="{:.4g}".format))
    summary = table[["coverage", "lightgbm_coverage", "length_ratio"]].agg(["mean", "median"])
    print(summary.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()

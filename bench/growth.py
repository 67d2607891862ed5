"""Fit centiles of Dutch boys' body mass index by age, and check them on held-out boys.

python bench/growth.py --data FOLDER --plot docs/images/growth.png
"""

import argparse
from pathlib import Path
from typing import Any

import data
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from data import Split
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import kertile
from kertile.plot import fan_chart

LEVELS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
BAND_EDGES = (0, 1, 4, 10, 15, 22)


def report_shares(model: Any, split: Split) -> None:
    """Print the held-out share below each centile in each age band, and judge the misses."""
    levels = np.array(LEVELS)
    below = pd.DataFrame(split.y_test[:, None] < model.predict(split.X_test), columns=levels)
    bands = below.groupby(pd.cut(split.X_test[:, 0], BAND_EDGES, right=False), observed=False)
    shares, held_out = bands.mean(), bands.size().to_numpy()
    trained = np.histogram(split.X_train, BAND_EDGES)[0]
    print((100 * shares).round(1).assign(boys=held_out).to_string())

    limit = norm.isf(0.025 / shares.size)
    print(f"A 95% limit for all {shares.size} shares at once is {limit:.2f} standard errors.")
    for samples, inverse_size in ("both", 1 / held_out + 1 / trained), ("held-out", 1 / held_out):
        errors = np.sqrt(np.outer(inverse_size, levels * (1 - levels)))
        misses = np.abs(shares.to_numpy() - levels) / errors
        print(
            f"Counting the noise of {samples} rows: the largest miss is {misses.max():.2f}, "
            f"and {np.sum(misses > 1.96)} exceed 1.96."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder with dutch_boys_bmi")
    parser.add_argument(
        "--estimator", choices=("QuantileSVR", "QuantileRegressor"), default="QuantileSVR"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="write the chart here")
    options = parser.parse_args()
    split = data.load_split(options.data, "dutch_boys_bmi", rows=None, seed=options.seed)
    # The cube root stretches infancy, where the curves change fastest.
    model = make_pipeline(FunctionTransformer(np.cbrt), getattr(kertile, options.estimator)(LEVELS))
    model.fit(split.X_train, split.y_train)
    report_shares(model, split)
    loss = data.mean_loss(split.y_test, model.predict(split.X_test), "quantile", LEVELS)
    print(f"Held-out pinball loss: {loss:.4f}")

    ages = np.linspace(split.X_train.min(), split.X_train.max(), 1000)
    curves = model.predict(ages[:, None])
    turns = np.count_nonzero(np.diff(np.diff(curves, axis=0) > 0, axis=0), axis=0)
    print("Turning points of each centile (a peak in infancy and a trough in childhood):", turns)
    if options.plot:
        figure, ax = plt.subplots(figsize=(8, 4.2), layout="constrained")
        fan_chart(ages, curves, levels=LEVELS, ax=ax)
        ax.scatter(split.X_test, split.y_test, s=4, color="0.1", alpha=0.3, linewidths=0)
        ax.set(xlabel="age, years", ylabel="body mass index, kg/m²", ylim=(10, 32))
        figure.savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()

"""Fit all four estimators to scikit-learn's diabetes data: `python -m kertile.demo`."""

import time

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, cross_val_predict

import kertile
from kertile import metrics
from kertile._runtime import thread_count

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def main() -> None:
    X, y = load_diabetes(return_X_y=True, scaled=False)
    folds = KFold(5, shuffle=True, random_state=0)
    print(f"kertile {kertile.__version__}: {kertile.instruction_set()}, {thread_count(-1)} threads")
    print(f"Diabetes progression: {len(y)} rows, each held out in one of 5 fits")
    print(f"Levels {LEVELS}\n")
    print(f"{'':20}{'loss':>9}{'D²':>7}{'coverage':>10}{'s a fit':>9}")
    for loss, model in (
        ("quantile", kertile.QuantileRegressor(LEVELS)),
        ("expectile", kertile.ExpectileRegressor(LEVELS)),
        ("quantile", kertile.QuantileSVR(LEVELS)),
        ("expectile", kertile.ExpectileSVR(LEVELS)),
    ):
        start = time.perf_counter()
        predictions = cross_val_predict(model, X, y, cv=folds)
        seconds = (time.perf_counter() - start) / 5
        mean_loss = getattr(metrics, f"{loss}_loss")(y, predictions, levels=LEVELS)
        d2 = metrics.d2_score(y, predictions, levels=LEVELS, loss=loss)
        covered = np.mean((predictions[:, 0] <= y) & (y <= predictions[:, -1]))
        print(f"{type(model).__name__:20}{mean_loss:9.2f}{d2:7.2f}{covered:10.0%}{seconds:9.2f}")
    print(
        "\nD² is the share of the best constant's loss that a model saves. Coverage is that of the"
        "\noutermost levels: about 90% for quantiles, and less for expectiles, which lie closer in."
        "\nCall the Regressors. The SVRs are the papers' plain estimator, with its settings."
    )


if __name__ == "__main__":
    main()

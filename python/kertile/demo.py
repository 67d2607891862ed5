"""Fit all four estimators to scikit-learn's diabetes data: `python -m kertile.demo`."""

import time

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import kertile
from kertile import metrics
from kertile._runtime import thread_count

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def main() -> None:
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    print(f"kertile {kertile.__version__}: {kertile.instruction_set()}, {thread_count(-1)} threads")
    print(f"Diabetes progression: {len(y_train)} rows to train on, {len(y_test)} held out")
    print(f"Levels {LEVELS}\n")
    print(f"{'':20}{'loss':>9}{'D²':>7}{'coverage':>10}{'seconds':>9}")
    for loss, model in (
        (metrics.quantile_loss, kertile.QuantileRegressor(LEVELS)),
        (metrics.expectile_loss, kertile.ExpectileRegressor(LEVELS)),
        (metrics.quantile_loss, kertile.QuantileSVR(LEVELS)),
        (metrics.expectile_loss, kertile.ExpectileSVR(LEVELS)),
    ):
        start = time.perf_counter()
        model.fit(X_train, y_train)
        seconds = time.perf_counter() - start
        predictions = model.predict(X_test)
        mean_loss = loss(y_test, predictions, levels=LEVELS)
        covered = np.mean((predictions[:, 0] <= y_test) & (y_test <= predictions[:, -1]))
        print(
            f"{type(model).__name__:20}{mean_loss:9.2f}{model.score(X_test, y_test):7.2f}"
            f"{covered:10.0%}{seconds:9.2f}"
        )
    print(
        "\nD² is the share of the best constant's loss that a model saves. Coverage is that of the"
        "\noutermost levels: about 90% for quantiles, and less for expectiles, which lie closer in."
        "\nCall the Regressors. The SVRs are the papers' plain estimator, with its settings."
    )


if __name__ == "__main__":
    main()

"""Measure how QuantileRegressor grows with rows and levels, on generated data of 8 features.

    python bench/scale.py rows [--rows 1000 10000 100000 1000000]
    python bench/scale.py lightgbm --rows 1000000
    python bench/scale.py latency
    python bench/scale.py cluster --rows 100000

The error is the mean distance to the true quantiles.
"""

import argparse
import multiprocessing
import resource
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import data
import joblib
import numpy as np
from data import LEVELS, Array, Split

from kertile import QuantileRegressor

FEATURES = 8


def error(split: Split, predictions: Array) -> float:
    truth = data.generated_quantiles(split.X_test)
    return float(np.abs(np.sort(predictions, axis=1) - truth).mean())


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def one_size(rows: int, threads: int) -> None:
    split, model = data.generated_split(rows, FEATURES), QuantileRegressor(LEVELS, n_jobs=threads)
    fit = seconds(lambda: model.fit(split.X_train, split.y_train))
    predict = seconds(lambda: model.predict(split.X_train))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    found = error(split, model.predict(split.X_test))
    print(f"| {rows:,} | {fit:.2f} | {predict:.3f} | {megabytes:,.0f} | {found:.4f} |", flush=True)


def by_rows(sizes: list[int], threads: int) -> None:
    print("| rows | fit, s | predict as many, s | peak MB | error |", flush=True)
    for rows in sizes:  # A process each, so that each has its own peak of memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(one_size, rows, threads).result()


def by_lightgbm(sizes: list[int], threads: int) -> None:
    import lightgbm

    for rows in sizes:
        split = data.generated_split(rows, FEATURES)
        for trees, rate in (100, 0.1), (500, 0.05):
            start = time.perf_counter()
            columns = [
                lightgbm.LGBMRegressor(
                    objective="quantile",
                    alpha=level,
                    n_estimators=trees,
                    learning_rate=rate,
                    n_jobs=threads,
                    verbose=-1,
                )
                .fit(split.X_train, split.y_train)
                .booster_.predict(split.X_test)
                for level in LEVELS
            ]
            found = error(split, np.column_stack(columns))
            print(f"{rows:,} rows, {trees} trees: {time.perf_counter() - start:.1f} s, {found:.4f}")


def latency(threads: int) -> None:
    import lightgbm

    split = data.generated_split(data.MEDIUM_ROWS, FEATURES)
    X, y, row = split.X_train, split.y_train, split.X_test[:1]
    few, many = (QuantileRegressor(t, n_jobs=threads) for t in (LEVELS, np.arange(1, 100) / 100))
    print(f"fit 5 levels: {seconds(lambda: few.fit(X, y), 3):.2f} s")
    print(f"fit 99 levels: {seconds(lambda: many.fit(X, y), 3):.2f} s")
    print(f"predict one row: {1000 * seconds(lambda: few.predict(row), 300):.2f} ms")
    trees = [
        lightgbm.LGBMRegressor(objective="quantile", alpha=level, verbose=-1).fit(X, y)
        for level in LEVELS
    ]
    each = seconds(lambda: [model.predict(row) for model in trees], 300)
    print(f"predict one row with five default LightGBM models: {1000 * each:.2f} ms")


def on_cluster(rows: int, workers: int) -> None:
    from distributed import Client, LocalCluster

    split, model = data.generated_split(rows, FEATURES), QuantileRegressor(LEVELS, n_jobs=workers)
    local = seconds(lambda: model.fit(split.X_train, split.y_train))
    cluster = LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        model.fit(split.X_train[:5000], split.y_train[:5000])  # The workers import kertile.
        remote = seconds(lambda: model.fit(split.X_train, split.y_train))
    print(f"{rows:,} rows: {local:.2f} s on threads, {remote:.2f} s on Dask")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=("rows", "lightgbm", "latency", "cluster"))
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**4, 10**5, 10**6])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print(data.machine(), flush=True)
    if options.table == "latency":
        latency(options.threads)
    elif options.table == "cluster":
        on_cluster(options.rows[0], options.threads)
    else:
        (by_rows if options.table == "rows" else by_lightgbm)(options.rows, options.threads)


if __name__ == "__main__":
    main()

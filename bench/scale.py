"""Measure how QuantileRegressor grows with rows and levels, on generated data of 8 features.

    python bench/scale.py rows [--rows 1000 10000 100000 1000000]
    python bench/scale.py lightgbm --rows 1000000
    python bench/scale.py latency
    python bench/scale.py series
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
import pandas as pd
from data import LEVELS, Array, Split

from kertile import QuantileRegressor

FEATURES = 8


def error(split: Split, predictions: Array) -> float:
    truth = data.generated_quantiles(split.X_test)
    return float(np.abs(np.sort(predictions, axis=1) - truth).mean())


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(work: Callable[..., None], *arguments: object) -> None:
    """Run it in a process of its own, so that it has its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(work, *arguments).result()


def one_size(rows: int, threads: int) -> None:
    split, model = data.generated_split(rows, FEATURES), QuantileRegressor(LEVELS, n_jobs=threads)
    fit = seconds(lambda: model.fit(split.X_train, split.y_train))
    predict = seconds(lambda: model.predict(split.X_train))
    megabytes = peak_megabytes()
    found = error(split, model.predict(split.X_test))
    print(f"| {rows:,} | {fit:.2f} | {predict:.3f} | {megabytes:,.0f} | {found:.4f} |", flush=True)


def by_rows(sizes: list[int], threads: int) -> None:
    print("| rows | fit, s | predict as many, s | peak MB | error |", flush=True)
    for rows in sizes:
        alone(one_size, rows, threads)


def one_panel(series: int, steps: int, unit: str, column: str | None, threads: int) -> None:
    """Random walks with a daily or weekly season, an input and noise. The last 5% are forecast."""
    random, step = np.random.default_rng(0), np.tile(np.arange(steps), series)
    X = pd.DataFrame({"at": np.datetime64("2010-01-01T00") + step.astype(f"m8[{unit}]")})
    X["series"], X["x"] = (
        np.arange(series).repeat(steps).astype(str).astype(object) + "s",
        random.normal(size=len(X)),
    )
    y = 0.05 * random.normal(size=(series, steps)).cumsum(axis=1).ravel() + np.sin(X.x.to_numpy())
    y += np.sin(2 * np.pi * step / (24 if unit == "h" else 7)) + 0.3 * random.normal(size=len(X))
    model, past = QuantileRegressor(LEVELS, time=column, n_jobs=threads), step < 0.95 * steps
    fit = seconds(lambda: model.fit(X[past], y[past]))
    band = model.predict(X[~past])
    covered = np.mean((band[:, 0] < y[~past]) & (y[~past] < band[:, -1]))
    figures = f"{fit:.1f} | {peak_megabytes():,.0f} | {covered:.3f}"
    print(f"| {series:,} | {steps:,} | {column} | {figures} |", flush=True)


def by_series(threads: int) -> None:
    print("| series | steps | time | fit, s | peak MB | coverage |", flush=True)
    for shape in (1, 8760, "h"), (1, 87_600, "h"), (100, 1000, "D"), (1000, 1000, "D"):
        for column in ["auto", None][: 2 - (shape[0] == 1000)]:
            alone(one_panel, *shape, column, threads)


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
    parser.add_argument("table", choices=("rows", "lightgbm", "latency", "cluster", "series"))
    parser.add_argument("--rows", type=int, nargs="+", default=[10**3, 10**4, 10**5, 10**6])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    print(data.machine(), flush=True)
    if options.table == "latency":
        latency(options.threads)
    elif options.table == "series":
        by_series(options.threads)
    elif options.table == "cluster":
        on_cluster(options.rows[0], options.threads)
    else:
        (by_rows if options.table == "rows" else by_lightgbm)(options.rows, options.threads)


if __name__ == "__main__":
    main()

"""Forecast the 99 percentiles of wind power by the protocol of GEFCom2014.

    python bench/gefcom.py --data FOLDER

FOLDER holds zone1.csv.gz to zone10.csv.gz. For each task and zone, one plain QuantileRegressor
learns from all earlier rows and predicts a month. It sees the date, the zone's wind forecasts, and
the other sites' at 100 m. The winning entry averaged 0.03742.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from data import mean_loss

from kertile import QuantileRegressor

LEVELS = tuple(np.arange(1, 100) / 100)
ZONES = range(1, 11)
SHARED_SITES = {5: 4, 8: 7}  # These zones have the forecasts of another.


def read_zones(folder: Path) -> dict[int, pd.DataFrame]:
    return {
        zone: pd.read_csv(folder / f"zone{zone}.csv.gz", parse_dates=["date"]) for zone in ZONES
    }


def with_neighbours(tables: dict[int, pd.DataFrame], zone: int) -> pd.DataFrame:
    table = tables[zone]
    for site in sorted(set(ZONES) - {*SHARED_SITES, SHARED_SITES.get(zone, zone)}):
        winds = tables[site][["date", "U100", "V100"]]
        table = table.merge(winds, on="date", how="left", suffixes=("", f"_at_{site}"))
    return table


def score_zone(table: pd.DataFrame, task: int, threads: int) -> dict[str, float]:
    X, past, month = table.drop(columns=["task", "y"]), table.task < task, table.task == task
    start = time.perf_counter()
    percentiles = (
        QuantileRegressor(LEVELS, n_jobs=threads).fit(X[past], table.y[past]).predict(X[month])
    )
    seconds, y = time.perf_counter() - start, table.y[month].to_numpy()
    unconditional = np.tile(np.quantile(table.y[past], LEVELS), (len(y), 1))
    return {
        "kertile": mean_loss(y, percentiles, "quantile", LEVELS),
        "unconditional": mean_loss(y, unconditional, "quantile", LEVELS),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of the ten zones")
    parser.add_argument("--tasks", type=int, nargs="+", default=range(4, 16))
    parser.add_argument("--zones", type=int, nargs="+", default=ZONES)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    tables = read_zones(options.data)
    inputs = [with_neighbours(tables, zone) for zone in options.zones]

    scores = {}
    for task in options.tasks:
        scores[task] = pd.DataFrame(
            score_zone(table, task, options.threads) for table in inputs
        ).mean()
        print(f"task {task}:", scores[task].round(5).to_dict(), flush=True)
    print("mean:", pd.DataFrame(scores).mean(axis=1).round(5).to_dict())


if __name__ == "__main__":
    main()

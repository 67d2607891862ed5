"""Forecast the 99 percentiles of wind power by the protocol of GEFCom2014.

    python bench/gefcom.py --data FOLDER

FOLDER holds zone1.csv.gz to zone10.csv.gz. For each task and zone, a model learns from all earlier
rows and predicts a month from weather forecasts alone. The winning entry averaged 0.03742.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from data import Array, mean_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

from kertile import QuantileRegressor, QuantileSVR

LEVELS = tuple(np.arange(1, 100) / 100)
STRIDE = 3  # Neighbouring hours are near-copies, so the percentiles learn from every third.
OWN_WIND = ("speed", "speed10", "U100", "V100")
ZONES = range(1, 11)
SITES = (1, 2, 3, 4, 6, 7, 9, 10)  # Zones 5 and 8 share the forecasts of zones 4 and 7.
DIRECTION_SITES = (2, 3, 6, 7, 10)


def read_zones(folder: Path) -> dict[int, pd.DataFrame]:
    return {
        zone: pd.read_csv(folder / f"zone{zone}.csv.gz", parse_dates=["date"], index_col="date")
        for zone in ZONES
    }


def hourly_weather(table: pd.DataFrame) -> pd.DataFrame:
    """Return one zone's wind forecasts and speeds for every hour, without its power."""
    wind = table[["U10", "V10", "U100", "V100"]].asfreq("h").interpolate()
    return wind.assign(speed=np.hypot(wind.U100, wind.V100), speed10=np.hypot(wind.U10, wind.V10))


def smoothed(series: pd.DataFrame, hours: int) -> pd.DataFrame:
    """Average over neighbouring hours, since forecasts often mistime a change in the wind."""
    return series.rolling(f"{hours}h", center=True).mean()


def features(weather: dict[int, pd.DataFrame], zone: int) -> pd.DataFrame:
    own = weather[zone]
    angle = 2 * np.pi * own.index.hour / 24
    columns = {name: own[name] for name in OWN_WIND}
    columns |= {"hour_sine": np.sin(angle), "hour_cosine": np.cos(angle)}
    columns |= {f"speed_{hours}h": smoothed(own.speed, hours) for hours in (7, 13)}
    columns["speed_change"] = (own.speed.shift(-2) - own.speed.shift(2)).fillna(0)
    columns |= {f"speed_at_{site}": smoothed(weather[site].speed, 3) for site in SITES}
    for part in ("U100", "V100"):
        columns |= {f"{part}_at_{s}": smoothed(weather[s][part], 3) for s in DIRECTION_SITES}
    return pd.DataFrame(columns)


def medians(
    X: pd.DataFrame, y: pd.Series, weeks: pd.Index, X_month: pd.DataFrame, threads: int
) -> tuple[Array, Array]:
    """Return a median for each past hour, made without its week, and for each of the month."""
    scales = np.where(X.columns.isin(OWN_WIND), 1, 2) * X.std()  # Its own wind counts double.
    points, new_points = (((rows - X.mean()) / scales).to_numpy() for rows in (X, X_month))
    # Lambda and the width are typical of what the search chooses on the data before task 1.
    model = QuantileSVR(
        kernel="matern", lam=0.3 / len(y), width=7.0, standardize=False, clip=(0, 1), tol=0.01
    ).set_params(n_jobs=threads)
    held_out = cross_val_predict(model, points, y, groups=weeks, cv=GroupKFold(4))
    return held_out, model.fit(points, y).predict(new_points)


def around_median(X: pd.DataFrame, median: Array) -> pd.DataFrame:
    """Return the median, how fast it changes, and the few inputs that its errors depend on."""
    series = pd.Series(median, index=X.index)
    kept = X[["speed", "U100", "V100", "hour_sine", "hour_cosine", "speed_change"]]
    return kept.assign(median=smoothed(series, 3), ramp=series.rolling("7h", center=True).std())


def forecast(X: pd.DataFrame, y: pd.Series, X_month: pd.DataFrame, threads: int) -> pd.DataFrame:
    """Fit on the past and return the month's percentiles."""
    weeks = (X.index - X.index[0]).days // 7  # Neighbouring hours must not validate each other.
    held_out, coming = medians(X, y, weeks, X_month, threads)
    model = QuantileRegressor(LEVELS, clip=(0, 1), n_jobs=threads)
    model.fit(around_median(X, held_out)[::STRIDE], y[::STRIDE], groups=weeks[::STRIDE])
    percentiles = model.predict(around_median(X_month, coming))
    return smoothed(pd.DataFrame(percentiles, index=X_month.index), 3)


def score_zone(table: pd.DataFrame, X: pd.DataFrame, task: int, threads: int) -> dict[str, float]:
    past, month = table.y[table.task < task], table.y[table.task == task]
    start = time.perf_counter()
    percentiles = forecast(X.loc[past.index], past, X.loc[month.index], threads).to_numpy()
    seconds = time.perf_counter() - start
    unconditional = np.tile(np.quantile(past, LEVELS), (len(month), 1))
    return {
        "kertile": mean_loss(month.to_numpy(), percentiles, "quantile", LEVELS),
        "unconditional": mean_loss(month.to_numpy(), unconditional, "quantile", LEVELS),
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
    weather = {zone: hourly_weather(table) for zone, table in tables.items()}
    inputs = {zone: features(weather, zone) for zone in options.zones}

    scores = {}
    for task in options.tasks:
        zones = [score_zone(tables[zone], X, task, options.threads) for zone, X in inputs.items()]
        scores[task] = pd.DataFrame(zones).mean()
        print(f"task {task}:", scores[task].round(5).to_dict(), flush=True)
    print("mean:", pd.DataFrame(scores).mean(axis=1).round(5).to_dict())


if __name__ == "__main__":
    main()

"""Forecast the S&P 500's daily value at risk and expected shortfall, beside GARCH.

    python bench/sp500.py --data sp500.csv.gz

Each year from 2007 is forecast, one day ahead, by models fitted to all earlier years.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arch import arch_model
from data import Array, mean_loss

from kertile import risk

TAILS = (0.01, 0.025)
FIRST_YEAR = 2007
WARM_UP_DAYS = 60


def volatility_and_features(returns: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Return a rough volatility for each day and the inputs, both known the evening before."""

    def recent(values: pd.Series, halflife: float) -> pd.Series:
        return values.ewm(halflife=halflife).mean().shift()

    squares, falls = returns**2, 2 * returns.clip(upper=0) ** 2
    volatility = np.sqrt((recent(squares, 20) + recent(falls, 7)) / 2)
    features = {
        "level": np.log(volatility),
        "week": np.sqrt(recent(squares, 3)) / volatility,
        "year": np.sqrt(recent(squares, 120)) / volatility,
        "trend": recent(returns, 5) / volatility,
    }
    return volatility[WARM_UP_DAYS:], pd.DataFrame(features)[WARM_UP_DAYS:]


def kertile_year(returns: pd.Series, year: int, tail: float) -> Array:
    volatility, X = volatility_and_features(returns)
    past, coming = X.index.year < year, X.index.year == year
    model = risk.TailRisk(tail).fit(X[past], (returns[X.index] / volatility)[past])
    return model.predict(X[coming]) * volatility[coming].to_numpy()[:, None]


def filtered_year(returns: pd.Series, year: int, tail: float) -> Array:
    """Scale the past's empirical tail by the rough volatility: kertile's set-up, less kertile."""
    volatility, _ = volatility_and_features(returns)
    years = volatility.index.year
    past = (returns[volatility.index] / volatility)[years < year]
    quantile = past.quantile(tail)
    return np.outer(volatility[years == year], [quantile, past[past <= quantile].mean()])


def garch_year(returns: pd.Series, year: int, tail: float, asymmetry: int = 0) -> Array:
    model = arch_model(returns, p=1, o=asymmetry, q=1, dist="t")
    fit = model.fit(last_obs=f"{year}-01-01", disp="off")
    variance = fit.forecast(start=0).variance["h.1"].shift()[returns.index.year == year]
    freedom = [fit.params["nu"]]
    quantile = model.distribution.ppf(tail, freedom)
    shortfall = model.distribution.partial_moment(1, float(quantile), freedom) / tail
    return fit.params["mu"] + np.outer(np.sqrt(variance), [quantile, shortfall])


METHODS: dict[str, Callable[[pd.Series, int, float], Array]] = {
    "kertile": kertile_year,
    "garch": garch_year,
    "gjr_garch": partial(garch_year, asymmetry=1),
    "filtered": filtered_year,
}


def backtest(y: Array, forecasts: Array, tail: float) -> dict[str, float]:
    breaches = y < forecasts[:, 0]
    return {
        "pinball": mean_loss(y, forecasts[:, :1], "quantile", [tail]),
        "breaches": breaches.mean(),
        "kupiec_p": risk.kupiec_test(breaches, tail).pvalue,
        "independence_p": risk.christoffersen_test(breaches, tail).independence.pvalue,
        "joint_loss": risk.joint_loss(y, forecasts, tail=tail),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="a CSV file of date and y, in %%")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--tails", nargs="+", type=float, default=TAILS)
    options = parser.parse_args()
    returns = pd.read_csv(options.data, parse_dates=["date"], index_col="date").y
    tested = returns[returns.index.year >= FIRST_YEAR]
    results = {}
    for tail in options.tails:
        for method in options.methods:
            years = [METHODS[method](returns, year, tail) for year in tested.index.year.unique()]
            results[tail, method] = backtest(tested.to_numpy(), np.vstack(years), tail)
    print(f"{len(tested):,} days")
    print(pd.DataFrame(results).T.to_string(float_format="{:.5f}".format))


if __name__ == "__main__":
    main()

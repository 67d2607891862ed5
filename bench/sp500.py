"""Forecast the S&P 500's daily value at risk and expected shortfall, beside GARCH.

    python bench/sp500.py --data sp500.csv.gz

Each year from 2007 is forecast, one day ahead, by models fitted to all earlier years. kertile
sees only the dates and the raw returns, and takes in each day by `partial_fit`.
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


def kertile_year(returns: pd.Series, year: int, tails: list[float]) -> Array:
    X, years = returns.index.to_frame(index=False), returns.index.year
    model, forecasts = risk.TailRisk(tails).fit(X[years < year], returns[years < year]), []
    for day in np.flatnonzero(years == year):
        forecasts.append(model.predict(X.iloc[[day]])[0])
        model.partial_fit(X.iloc[[day]], returns.iloc[[day]])
    return np.array(forecasts)


def garch_year(returns: pd.Series, year: int, tails: list[float], asymmetry: int = 0) -> Array:
    model = arch_model(returns, p=1, o=asymmetry, q=1, dist="t")
    fit = model.fit(last_obs=f"{year}-01-01", disp="off")
    variance = fit.forecast(start=0).variance["h.1"].shift()[returns.index.year == year]
    freedom = [fit.params["nu"]]
    quantiles = [float(model.distribution.ppf(tail, freedom)) for tail in tails]
    moments = [model.distribution.partial_moment(1, value, freedom) for value in quantiles]
    pairs = np.column_stack([quantiles, np.divide(moments, tails)])
    return fit.params["mu"] + np.multiply.outer(np.sqrt(variance.to_numpy()), pairs)


METHODS: dict[str, Callable[[pd.Series, int, list[float]], Array]] = {
    "kertile": kertile_year,
    "garch": garch_year,
    "gjr_garch": partial(garch_year, asymmetry=1),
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
    parser.add_argument("--years", nargs="+", type=int, default=range(2007, 2019))
    options = parser.parse_args()
    returns = pd.read_csv(options.data, parse_dates=["date"], index_col="date").y
    tested, results = returns[returns.index.year.isin(options.years)], {}
    for method in options.methods:
        found = np.vstack(
            [METHODS[method](returns, year, list(options.tails)) for year in options.years]
        )
        for index, tail in enumerate(options.tails):
            results[tail, method] = backtest(tested.to_numpy(), found[:, index], tail)
    print(f"{len(tested):,} days")
    print(pd.DataFrame(results).T.sort_index().to_string(float_format="{:.5f}".format))


if __name__ == "__main__":
    main()

"""Generated tables with censored targets, whose true quantiles are known."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from data import Array
from numpy.typing import NDArray
from scipy import optimize, stats
from scipy.spatial import KDTree

SHARE = 0.4  # Of the targets are censored.


class Problem(NamedTuple):
    X: pd.DataFrame
    law: Any  # Of each row's target, from scipy.stats.
    bounds: Callable[[float], Array]  # Of each row. They rise with the argument.


class Sample(NamedTuple):
    X: pd.DataFrame
    law: Any
    real: Array
    bounds: Array

    @property
    def y(self) -> Array:
        return np.minimum(self.real, self.bounds)

    @property
    def censored(self) -> NDArray[np.bool_]:
        return self.real >= self.bounds

    def reaches(self) -> Array:
        """Return the value that 15% of the bounds of each row's 20 nearest exceed, or its limit."""
        if "limit" in self.X:
            return self.bounds
        ranks = self.X.rank().to_numpy()
        return np.quantile(self.bounds[KDTree(ranks).query(ranks, 20)[1]], 0.85, axis=1)


def _uniform(random: np.random.Generator, rows: int, columns: int) -> tuple[pd.DataFrame, Array]:
    x = random.random((columns, rows))
    return pd.DataFrame(x.T).add_prefix("x"), x


def curved_survival(random: np.random.Generator, rows: int) -> Problem:
    X, x = _uniform(random, rows, 4)
    law = stats.lognorm(0.3 + 0.3 * x[2], scale=np.exp(np.sin(5 * x[0]) + 3 * (x[1] - 0.5) ** 2))
    ends = random.exponential(np.exp(x[0] - x[3]))
    return Problem(X, law, lambda shift: ends * np.exp(shift))


def weibull_study(random: np.random.Generator, rows: int) -> Problem:
    """Patients enter over some years, and the study ends."""
    X, x = _uniform(random, rows, 6)
    law = stats.weibull_min(1.5, scale=np.exp(np.cos(4 * x[0]) * x[1] + x[2]))
    ends = random.random(rows) * (1 + x[0])
    return Problem(X, law, lambda shift: ends * np.exp(shift))


def near_bounds(random: np.random.Generator, rows: int) -> Problem:
    """The bound follows the target's location."""
    X, x = _uniform(random, rows, 2)
    location = 2 * np.sin(6 * x[0]) + x[1]
    ends = location + x[1] + 0.5 * random.normal(size=rows)
    return Problem(X, stats.norm(location, 0.3 + 0.5 * x[0]), lambda shift: ends + shift)


def little_noise(random: np.random.Generator, rows: int) -> Problem:
    X, x = _uniform(random, rows, 5)
    location = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 5 * x[3]
    ends = 6 * x[3] + 5 * random.normal(size=rows)
    return Problem(X, stats.norm(location + 5, 0.5), lambda shift: ends + shift)


def one_limit(random: np.random.Generator, rows: int) -> Problem:
    X, x = _uniform(random, rows, 3)
    law = stats.lognorm(0.7, scale=np.exp(np.sin(4 * x[0]) + x[1]))
    return Problem(X, law, lambda shift: np.full(rows, np.exp(shift)))


def three_limits(random: np.random.Generator, rows: int) -> Problem:
    X, x = _uniform(random, rows, 3)
    X["limit"] = limits = 2.0 ** np.floor(1.5 * x[1] + 1.5 * random.random(rows))
    law = stats.gamma(2, scale=np.exp(np.sin(4 * x[0]) + x[1]))
    return Problem(X, law, lambda shift: limits * np.exp(shift))


def sold_out(random: np.random.Generator, rows: int) -> Problem:
    """Counts on days in random order, so that fresh rows lie within the period."""
    days = random.permutation(rows)
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    X["price"] = price = random.random(rows)
    usual = 20 * (1 + 0.4 * (days % 7 < 2)) * (1 + 0.5 * days / rows)
    stock = usual * random.uniform(0.8, 1.2, rows)
    law = stats.poisson(usual * np.exp(0.3 - 0.6 * price))
    return Problem(X, law, lambda shift: np.round(stock * np.exp(shift)))


PROBLEMS = [
    curved_survival,
    weibull_study,
    near_bounds,
    little_noise,
    one_limit,
    three_limits,
    sold_out,
]


def draw(make: Callable[[np.random.Generator, int], Problem], rows: int, seed: int) -> Sample:
    random = np.random.default_rng(seed)
    X, law, bounds = make(random, rows)
    real = law.rvs(rows, random_state=random).astype(float)
    shift = optimize.bisect(lambda shift: np.mean(real >= bounds(shift)) - SHARE, -30, 30)
    return Sample(X, law, real, bounds(shift))

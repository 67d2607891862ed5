"""Measure far quantiles on generated noise with heavy tails, against LightGBM and a forest.

    python bench/tails.py [--seeds 20] [--peer-seeds 3]

Each fit has 3,000 rows, and the noise's scale changes with an input. Rates and losses are exact
expectations under the true law, over fresh inputs. A rate is relative to the stated one, and a loss
to that of the true quantiles.
"""

import argparse
from typing import Any, NamedTuple

import numpy as np
import peers
from accuracy import print_header, print_row
from data import Array, Split
from scipy import stats

from kertile import QuantileRegressor

LEVELS = (0.99, 0.999)
ROWS, FRESH = 3000, 2000
NOISES = {"log-normal": stats.lognorm(1), "Pareto(3)": stats.pareto(3), "t(3)": stats.t(3)}


class Problem(NamedTuple):
    split: Split
    location: Array  # Of the fresh rows, as a column,
    scale: Array  # as is this.


def draw(noise: Any, seed: int) -> Problem:
    random = np.random.default_rng(seed)
    X = random.random((ROWS + FRESH, 5))
    location, scale = np.sin(4 * X[:, 0]) + X[:, 1], 0.3 + X[:, 2]
    y = location + scale * noise.rvs(len(X), random_state=random)
    split = Split("generated", X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    return Problem(split, location[ROWS:, None], scale[ROWS:, None])


def judge(noise: Any, problem: Problem, quantiles: Array) -> Array:
    """Return the relative rate of exceedance at each level, and then the relative loss."""
    tails = 1 - np.array(LEVELS)
    grid = noise.isf(np.geomspace(1 - 1e-9, 1e-15, 200_000))
    pieces = np.diff(grid) * (noise.sf(grid[1:]) + noise.sf(grid[:-1])) / 2
    excess = np.r_[pieces[::-1].cumsum()[::-1], 0]  # E(noise - value)₊

    def loss(values: Array) -> Array:
        beyond = np.interp(values, grid, excess) + np.maximum(grid[0] - values, 0)
        return np.mean(problem.scale * (beyond + tails * (values - noise.mean())), axis=0)

    standard = (quantiles - problem.location) / problem.scale
    return np.r_[noise.sf(standard).mean(axis=0) / tails, loss(standard) / loss(noise.isf(tails))]


def predict(method: str, split: Split) -> Array:
    if method != "kertile":
        return peers.METHODS[method](split, "quantile", LEVELS, threads=1).predictions
    model = QuantileRegressor(n_jobs=1).fit(split.X_train, split.y_train)
    return model.predict(split.X_test, quantiles=LEVELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--peer-seeds", type=int, default=3)
    options = parser.parse_args()
    seeds = dict.fromkeys(["lightgbm", "quantile_forest"], options.peer_seeds)
    figures = [f"{figure} at {level}" for figure in ("rate", "loss") for level in LEVELS]
    print_header("noise", "method", "seeds", *figures)
    for name, noise in NOISES.items():
        for method, count in ({"kertile": options.seeds} | seeds).items():
            problems = [draw(noise, seed) for seed in range(count)]
            found = [judge(noise, each, predict(method, each.split)) for each in problems]
            if found:
                print_row(name, method, str(count), *np.mean(found, axis=0))


if __name__ == "__main__":
    main()

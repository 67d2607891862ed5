"""Measure learning rates on targets of known smoothness, beside the rates that theory gives.

    python bench/rates.py --plot docs/images/rates.png

The excess risk of expectiles should fall as n^(-2α/(2α+d)), up to logarithms, and the L1 error of
quantiles as the square root of that.
"""

import argparse
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from data import LOSSES, Array
from scipy import stats

from kertile import ExpectileSVR, QuantileSVR

LEVEL = 0.75
REPEATS = {250: 16, 500: 12, 1000: 10, 2000: 6, 4000: 4, 8000: 3, 16000: 2}
RULES = ("schedule", "holdout")
NOISE_DEVIATION = 0.25
NOISES = {
    "bounded": stats.uniform(-(3**0.5) * NOISE_DEVIATION, 2 * 3**0.5 * NOISE_DEVIATION),
    "gaussian": stats.norm(0, NOISE_DEVIATION),
}
AMPLITUDE = 0.75  # The largest target value: with the noise's expectile it stays within [-1, 1].
LAM_CONSTANT, WIDTH_CONSTANT = 0.05, 1.0


@dataclass(frozen=True)
class Problem:
    """A target on the unit cube of Besov smoothness exactly `smoothness`, plus noise."""

    smoothness: int
    dimensions: int
    noise: str

    @property
    def exponent(self) -> float:
        return -2 * self.smoothness / (2 * self.smoothness + self.dimensions)

    def _series(self, X: Array) -> Array:
        # Coefficients of size |k|^(-α-d/2) leave an energy of K^(-2α) beyond frequency K.
        frequencies = np.arange(1, {1: 512, 2: 96}[self.dimensions] + 1)
        radius = np.linalg.norm(np.meshgrid(*[frequencies] * self.dimensions), axis=0)
        signs = np.random.default_rng(0).choice([-1, 1], radius.shape)
        coefficients = signs * radius ** -(self.smoothness + self.dimensions / 2)
        waves = np.cos(np.pi * X.T[:, :, None] * frequencies)
        along_first = waves[0] @ coefficients
        return along_first if self.dimensions == 1 else (along_first * waves[1]).sum(axis=1)

    @cached_property
    def test_inputs(self) -> Array:
        return stats.qmc.Halton(self.dimensions, scramble=False).random(4096)

    @cached_property
    def _scale(self) -> float:
        return AMPLITUDE / np.abs(self._series(self.test_inputs)).max()

    def target(self, X: Array) -> Array:
        return self._scale * self._series(X)

    @cached_property
    def test_targets(self) -> Array:
        return self.target(self.test_inputs)

    def draw(self, rows: int, seed: int) -> tuple[Array, Array]:
        generator = np.random.default_rng([rows, seed])
        X = generator.uniform(size=(rows, self.dimensions))
        return X, self.target(X) + NOISES[self.noise].rvs(rows, random_state=generator)

    def clipping_level(self, rows: int) -> float:
        """Return the bound on y, or for normal noise `2c (1 + ln n)^½` with `c = 1`."""
        bound = AMPLITUDE + NOISES[self.noise].support()[1]
        return bound if np.isfinite(bound) else 2 * np.sqrt(1 + np.log(rows))

    def error(self, model: Any, loss: str) -> float:
        """Return the excess risk of an expectile or the L1 error of a quantile, by quadrature."""
        offset = model.predict(self.test_inputs) - self.test_targets
        if loss == "quantile":
            return float(np.abs(offset - NOISES[self.noise].ppf(LEVEL)).mean())
        noise = NOISES[self.noise].ppf((np.arange(500) + 0.5) / 500)

        def risk(residual: Array) -> float:
            return float(np.mean(np.abs(LEVEL - (residual < 0)) * residual**2))

        return risk(noise - offset[:, None]) - risk(noise - stats.expectile(noise, LEVEL))


def estimator(problem: Problem, loss: str, rule: str, rows: int, threads: int) -> Any:
    """Return the papers' estimator: no scaling, no intercept, and clipped."""
    rate = -1 / (2 * problem.smoothness + problem.dimensions)
    schedule = {"lam": LAM_CONSTANT / rows, "width": WIDTH_CONSTANT * rows**rate}
    return {"quantile": QuantileSVR, "expectile": ExpectileSVR}[loss](
        LEVEL,
        clip=problem.clipping_level(rows),
        standardize=False,
        fit_intercept=False,
        n_jobs=threads,
        **(schedule if rule == "schedule" else {"cv": "holdout"}),
    )


def measure(problem: Problem, sizes: list[int], threads: int) -> pd.DataFrame:
    records = []
    for rows in sizes:
        for seed in range(REPEATS[rows]):
            X, y = problem.draw(rows, seed)
            for loss, rule in product(LOSSES, RULES):
                model = estimator(problem, loss, rule, rows, threads).fit(X, y)
                records.append((loss, rule, rows, problem.error(model, loss)))
    return pd.DataFrame(records, columns=["loss", "rule", "rows", "error"])


def theory(problem: Problem, loss: str) -> float:
    return problem.exponent / (2 if loss == "quantile" else 1)


def slopes(results: dict[Problem, pd.DataFrame]) -> pd.DataFrame:
    """Regress the log error of every run on the log of its rows."""
    lines = []
    for loss, (problem, runs) in product(LOSSES, results.items()):
        line = {"loss": loss, "α": problem.smoothness, "d": problem.dimensions}
        line |= {"noise": problem.noise, "theory": f"{theory(problem, loss):.2f}"}
        for rule in RULES:
            chosen = runs[(runs.loss == loss) & (runs.rule == rule)]
            fit = stats.linregress(np.log(chosen.rows), np.log(chosen.error))
            line[rule] = f"{fit.slope:.2f} ± {fit.stderr:.2f}"
        lines.append(line)
    return pd.DataFrame(lines)


def draw(results: dict[Problem, pd.DataFrame], path: Path) -> None:
    shapes = sorted({(problem.dimensions, problem.smoothness) for problem in results})
    figure, axes = plt.subplots(
        2, len(shapes), figsize=(11, 5.6), sharex=True, sharey="row", layout="constrained"
    )
    titles = {"expectile": "expectile: excess risk", "quantile": "quantile: L₁ error"}
    for (row, loss), (problem, runs) in product(enumerate(titles), results.items()):
        ax = axes[row, shapes.index((problem.dimensions, problem.smoothness))]
        means = runs[runs.loss == loss].groupby(["rule", "rows"]).error.agg(stats.gmean)
        style = "o-" if problem.noise == "bounded" else "s--"
        for rule, color in zip(RULES, ("C0", "C1"), strict=True):
            ax.loglog(means[rule], style, color=color, ms=3, label=f"{rule}, {problem.noise}")
        if problem.noise == "gaussian":
            sizes = means["schedule"].index.to_numpy()
            line = 0.6 * means["schedule"].iloc[0] * (sizes / sizes[0]) ** theory(problem, loss)
            ax.loglog(sizes, line, color="0.3", linewidth=1, label="slope in theory")
        axes[row, 0].set_ylabel(titles[loss])
    for top, bottom, (dimensions, smoothness) in zip(*axes, shapes, strict=True):
        top.set_title(f"α = {smoothness}, d = {dimensions}")
        bottom.set_xlabel("rows")
        bottom.set_xticks([250, 1000, 4000, 16000], ["250", "1,000", "4,000", "16,000"])
        bottom.set_xticks([], minor=True)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--most-rows", type=int, default=max(REPEATS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="write the log-log plot here")
    options = parser.parse_args()
    sizes = [rows for rows in REPEATS if rows <= options.most_rows]
    problems = [Problem(*settings) for settings in product((1, 2), (1, 2), NOISES)]
    results = {problem: measure(problem, sizes, options.threads) for problem in problems}
    print(slopes(results).to_string(index=False))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()

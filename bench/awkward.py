"""Measure the Regressors' coverage and loss on awkward tables whose truth is known.

    python bench/awkward.py --draws 200 --jobs 2
    python bench/awkward.py --seeds 17 42 --all --loss expectile

A draw fails if the fit raises an error, if its loss is over 1.03 times that of the training
targets' own levels, or if it has 200 distinct rows or more and its 5% to 95% band covers less than
85% or more than 95%. A band of expectiles has no stated coverage, so there the figure is 90% plus
the difference between what it covers and what the true band does.
"""

import argparse
import time
from dataclasses import dataclass

import data
import numpy as np
from awkward_tables import draw, sample_levels
from data import LEVELS, LOSSES
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import kertile

NOMINAL_COVERAGE = LEVELS[-1] - LEVELS[0]
COVERAGE_RANGE = 0.85, 0.95
ROWS_FOR_COVERAGE = 200
WORST_OVER_CONSTANT = 1.03
SIZES = {200: "20 to 199 rows", 3000: "200 to 2,999 rows", np.inf: "3,000 rows or more"}


@dataclass(frozen=True)
class Result:
    """The figures of one draw. After an error they are the worst possible."""

    seed: int
    rows: int
    traits: tuple[str, ...]
    coverage: float = 0
    over_constant: float = np.inf
    over_truth: float = np.inf
    fit_seconds: float = 0
    error: str = ""

    @property
    def covers(self) -> bool:
        return COVERAGE_RANGE[0] <= self.coverage <= COVERAGE_RANGE[1]

    @property
    def loses(self) -> bool:
        return not self.over_constant <= WORST_OVER_CONSTANT

    @property
    def fails(self) -> bool:
        return self.loses or (self.rows >= ROWS_FOR_COVERAGE and not self.covers)

    @property
    def size(self) -> str:
        return next(name for limit, name in SIZES.items() if self.rows < limit)

    def __str__(self) -> str:
        figures = self.error or (
            f"covers {self.coverage:.3f}  over constant {self.over_constant:.3f}  "
            f"over truth {self.over_truth:.3f}  fit {self.fit_seconds:4.1f} s"
        )
        verdict = "FAIL" if self.fails else "ok"
        traits = ", ".join(self.traits)
        return f"{verdict:4} seed {self.seed:4}  rows {self.rows:5}  {figures}  [{traits}]"


def measure(seed: int, loss: str) -> Result:
    """Fit one draw at the defaults, on one thread."""
    with threadpool_limits(1):
        table = draw(seed)
        model = getattr(kertile, loss.capitalize() + "Regressor")(list(LEVELS), n_jobs=1)
        try:
            start = time.perf_counter()
            model.fit(table.X_train, table.y_train)
            seconds = time.perf_counter() - start
            predictions = model.predict(table.X_test)
        except Exception as error:
            return Result(seed, table.rows, table.traits, error=repr(error))
    y, truth = table.y_test, table.truth(LEVELS, loss)
    constant = sample_levels(table.y_train[None], LEVELS, loss)
    ours, constants, best = (data.mean_loss(y, p, loss) for p in (predictions, constant, truth))
    coverage = data.band_coverage(y, predictions)
    if loss == "expectile":
        coverage += NOMINAL_COVERAGE - data.band_coverage(y, truth)
    return Result(seed, table.rows, table.traits, coverage, ours / constants, ours / best, seconds)


def print_trait(name: str, results: list[Result]) -> None:
    judged = [result for result in results if result.rows >= ROWS_FOR_COVERAGE]
    cells = (
        name,
        len(results),
        f"{sum(result.covers for result in judged)} of {len(judged)}",
        f"{np.mean([result.coverage for result in results]):.3f}",
        f"{np.max([result.over_constant for result in results]):.3f}",
        f"{data.geometric_mean(result.over_truth for result in results):.3f}",
    )
    print("| {:19} | {:5} | {:>10} | {:>13} | {:>19} | {:>10} |".format(*cells))


def summarise(results: list[Result]) -> None:
    if judged := [result.covers for result in results if result.rows >= ROWS_FOR_COVERAGE]:
        print(
            f"\ncoverage in 85 to 95%: {np.mean(judged):.1%}, "
            f"{sum(judged)} of the {len(judged)} draws with {ROWS_FOR_COVERAGE} rows or more"
        )
    worst = results[np.argmax([result.over_constant for result in results])]
    print(
        f"worst loss over the constant's: {worst.over_constant:.3f} (seed {worst.seed}); "
        f"{sum(result.loses for result in results)} of {len(results)} above {WORST_OVER_CONSTANT}\n"
    )
    print(
        f"| {'trait':19} | draws |   in range | mean coverage | worst over constant | over truth |"
    )
    print("|---|---|---|---|---|---|")
    print_trait("all", results)
    for name in *SIZES.values(), *sorted({trait for r in results for trait in r.traits}):
        if members := [result for result in results if name in (result.size, *result.traits)]:
            print_trait(name, members)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first draw")
    parser.add_argument("--seeds", type=int, nargs="+", help="these draws alone")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each with one thread")
    parser.add_argument("--loss", choices=LOSSES, default="quantile")
    parser.add_argument("--all", action="store_true", help="also print the draws that pass")
    options = parser.parse_args()
    if options.draws < 1:
        parser.error("--draws must be at least 1")
    seeds = options.seeds or range(options.first, options.first + options.draws)
    results = []
    work = (delayed(measure)(seed, options.loss) for seed in seeds)
    for result in Parallel(options.jobs, return_as="generator")(work):
        results.append(result)
        if options.all or result.fails:
            print(result, flush=True)
    summarise(results)


if __name__ == "__main__":
    main()

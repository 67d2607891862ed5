"""Compare the error of ExpectileRegressor(0.5) with those published for TabArena's regression sets.

    python bench/arena.py --data FOLDER --published FILE [--effort high] [--seeds 3]

The first two thirds of each file's rows train. FILE is a CSV file with a row for each `set`, and
its test RMSE in a column for each method, `best` among them. With several seeds, the last column is
how far the others move the error from the first's.
"""

import argparse
import time
from pathlib import Path

import data
import numpy as np
import pandas as pd
from accuracy import print_header, print_row

from kertile import ExpectileRegressor


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a folder of CSV files")
    parser.add_argument("--published", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", help="these sets in place of all")
    parser.add_argument("--effort", choices=("normal", "high"), default="normal")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    published, errors = pd.read_csv(options.published, index_col="set"), {}
    print_header("set", "rows", "RMSE", "over the best", "fit, s", "moved by a seed")
    for name in options.sets or published.index:
        X, y = data.read_set(options.data, name)
        cut, found = 2 * len(y) // 3, []
        for seed in range(options.seeds):
            model = ExpectileRegressor(
                effort=options.effort, n_jobs=options.threads, random_state=seed
            )
            start = time.perf_counter()
            model.fit(X[:cut], y[:cut])
            seconds = time.perf_counter() - start
            found.append(np.sqrt(np.mean((model.predict(X[cut:]) - y[cut:]) ** 2)))
        errors[name], moved = found[0], np.abs(np.divide(found, found[0]) - 1).max()
        ratio = found[0] / published.best[name]
        print_row(name, cut, f"{found[0]:.6g}", ratio, f"{seconds:.1f}", f"{moved:.2%}")
    print()
    for method, theirs in published.loc[list(errors)].items():
        print(
            f"geometric mean over {method}: {data.geometric_mean(pd.Series(errors) / theirs):.3f}"
        )


if __name__ == "__main__":
    main()

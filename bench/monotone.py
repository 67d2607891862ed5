"""What `monotonic_cst` does to the loss, the coverage and the times.

python bench/monotone.py --data FOLDER

The made tables are monotone in truth. On the real sets the constraints are only plausible. The loss
and the times, which are processor times, are over those of the same fit without constraints.
"""

import time

import data
import numpy as np
from monotone_tables import TRUTHS, make

from kertile import QuantileRegressor

MADE_ROWS, REAL_ROWS = (300, 1500), 1500
REAL = {
    "cal_housing": {"medianIncome": 1},
    "concrete": {"cement": 1, "slag": 1, "water": -1, "age": 1},
    "diamonds": {"carat": 1},
    "insurance": {"age": 1, "bmi": 1},
    "power_plant": {"AT": -1, "V": -1},
    "yacht": {"froude": 1},
}


def measure(split: data.Split, signs: list[int] | None) -> data.Array:
    """Return the loss, the seconds to fit and to predict, and the coverage of the 90% band."""
    model, start = (
        QuantileRegressor(data.LEVELS, monotonic_cst=signs, n_jobs=1),
        time.process_time(),
    )
    model.fit(split.X_train, split.y_train)
    fitted = time.process_time()
    found = model.predict(split.X_test)
    seconds = fitted - start, time.process_time() - fitted
    loss = data.mean_loss(split.y_test, found, "quantile")
    return np.array([loss, *seconds, data.fair_coverage(split.y_test, found, 0.9)])


def compare(split: data.Split, signs: list[int]) -> float:
    free, bound = measure(split, None), measure(split, signs)
    loss, fit, predict, _ = bound / free
    print(
        f"{split.name:14}{len(split.y_train):5} rows: loss {loss:.3f}, fit {fit:.1f}x "
        f"(+{bound[1] - free[1]:.1f} s), predict {predict:.1f}x, covers {bound[3]:.1%} "
        f"for {free[3]:.1%}",
        flush=True,
    )
    return loss


def main() -> None:
    options = data.parse_sets(__doc__)
    print(data.machine())
    for rows in MADE_ROWS:
        ratios = []
        for name, truth in TRUTHS.items():
            split = data.Split(name, *make(truth, rows, 0), *make(truth, data.TEST_ROWS, 1))
            ratios.append(
                compare(split, [int(at < truth.constrained) for at in range(truth.columns)])
            )
        print(f"{rows} rows: the loss is {data.geometric_mean(ratios):.3f} of the free model's")
    for name in options.sets or REAL:
        columns = data.read_frame(options.data, name).columns[:-1]
        signs = [REAL[name].get(column, 0) for column in columns]
        compare(data.load_split(options.data, name, REAL_ROWS), signs)


if __name__ == "__main__":
    main()

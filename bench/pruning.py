"""Compare the pruned search behind "auto" with a full grid, by test loss and by time.

    python bench/pruning.py --data FOLDER

The full grid has the search's spacing, and 154 points. Its candidates are solved
to a gap of 1%, and the chosen points again to the default tolerance. Both weigh the columns alike.
"""

import time
from typing import Any

import data
import numpy as np
from data import Array, Split

import kertile

ESTIMATORS = {"quantile": kertile.QuantileSVR, "expectile": kertile.ExpectileSVR}


def solve_grid(split: Split, loss: str) -> Any:
    rows, features = split.X_train.shape
    lams = 10 ** np.arange(1.5, -5.1, -0.5) / (2 * rows)
    widths = np.sqrt(features) * 1.5 ** np.arange(-6, 5)
    model = ESTIMATORS[loss](list(data.LEVELS), lam=lams, width=widths, tol=1e-2)
    return model.fit(split.X_train, split.y_train)


def refit(grid: Any, split: Split, loss: str) -> Array:
    points = zip(data.LEVELS, grid.lam_, grid.width_, strict=True)
    models = [ESTIMATORS[loss](level, lam=lam, width=width) for level, lam, width in points]
    return np.column_stack(
        [model.fit(split.X_train, split.y_train).predict(split.X_test) for model in models]
    )


def compare(split: Split, loss: str) -> tuple[float, float]:
    """Return the pruned search's test loss over the grid's, and the grid's time over its time."""
    start = time.perf_counter()
    pruned = ESTIMATORS[loss](list(data.LEVELS), column_weights=None)
    pruned.fit(split.X_train, split.y_train)
    middle = time.perf_counter()
    grid = solve_grid(split, loss)
    speedup = (time.perf_counter() - middle) / (middle - start)
    pruned_loss = data.mean_loss(split.y_test, pruned.predict(split.X_test), loss)
    return pruned_loss / data.mean_loss(split.y_test, refit(grid, split, loss), loss), speedup


def main() -> None:
    options = data.parse_sets(__doc__)
    splits = data.load_suite(options.data, "medium", options.sets)
    for loss in data.LOSSES:
        ratios = []
        for split in splits:
            ratio, speedup = compare(split, loss)
            ratios.append(ratio)
            print(f"{loss:10}{split.name:16} loss ratio {ratio:.3f}, {speedup:.1f}x", flush=True)
        print(f"{loss}: geometric mean {data.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()

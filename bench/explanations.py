"""Compare `explain` with shap's explainers on `predict`, against the same background.

python bench/explanations.py --data FOLDER

On 8 columns the reference is the exact explainer, and on 20 the permutation explainer. An error is
a share of the deviation of what is explained, over the test rows. Times are processor times.
"""

import time
from collections.abc import Callable
from functools import partial

import data
import numpy as np
import shap

from kertile import QuantileRegressor

TRAINING_ROWS, EXPLAINED_ROWS = 700, 4
Level = float | tuple[float, float]


def explained(model: QuantileRegressor, level: Level, X: data.Array) -> data.Array:
    found = model.predict(X, level)
    return found if found.ndim == 1 else found[:, 1] - found[:, 0]


def timed(function: Callable[[], data.Array]) -> tuple[data.Array, float]:
    start = time.process_time()
    return function(), (time.process_time() - start) / EXPLAINED_ROWS


def compare(model: QuantileRegressor, split: data.Split, level: Level) -> str:
    rows, function = split.X_test[:EXPLAINED_ROWS], partial(explained, model, level)
    background = model.explain(rows[:1], refine=False).background
    kind = shap.ExactExplainer if rows.shape[1] <= 8 else partial(shap.PermutationExplainer, seed=0)
    # A first call compiles shap's loops.
    kind(lambda X: X[:, 0].copy(), background)(rows[:1], silent=True)
    theirs, slow = timed(lambda: kind(function, background)(rows, silent=True).values)
    ours, quick = timed(lambda: model.explain(rows, level).values)
    errors = np.abs(ours - theirs) / function(split.X_test).std()
    return (
        f"{split.name:18}{level!s:14}{1000 * quick:5.0f} ms a row, {slow / quick:4.1f}x as quick; "
        f"error {np.sqrt(np.mean(errors**2)):.2%} in the mean square, {errors.max():.2%} at most"
    )


def main() -> None:
    options = data.parse_sets(__doc__)
    print(data.machine())
    names = options.sets or ["concrete", "kin8nm", "cpu_act"]
    splits = [data.load_split(options.data, name, TRAINING_ROWS) for name in names]
    for split in [*splits, *(data.generated_split(TRAINING_ROWS, count) for count in (8, 20))]:
        model = QuantileRegressor(n_jobs=1).fit(split.X_train, split.y_train)
        for level in 0.5, (0.05, 0.95):
            print(compare(model, split, level), flush=True)


if __name__ == "__main__":
    main()

"""TorchKM and scikit-learn's grid search, on the same 5-fold grid as liquidSVM and kertile.

Both take `C = 1 / (2 n lam)` for the pinball loss, and X and y mapped onto [-1, 1].
TorchKM is optional: `pip install torchkm`.
"""

from collections.abc import Sequence

import numpy as np
from data import Array, Split
from joblib import parallel_config
from peers import Run, liquidsvm_grid, timed_on_unit_box
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR


class _Columns:
    """Present one model for each level as a single model."""

    def __init__(self, models: Sequence[GridSearchCV]) -> None:
        self.models = models

    def predict(self, X: Array) -> Array:
        return np.column_stack([model.predict(X) for model in self.models])


def run_torchkm(split: Split, loss: str, levels: Sequence[float], *, threads: int = 2) -> Run:
    """Fit TorchKM's path over lambda for each level and width, and keep each level's best."""
    if loss != "quantile":
        raise ValueError(f"TorchKM fits only quantiles; got the {loss} loss.")
    import torch
    from torchkm.estimators import TorchKMKQR

    torch.set_num_threads(threads)
    lams, widths = liquidsvm_grid(*split.X_train.shape)
    settings = {"Cs": 1 / (2 * len(split.y_train) * lams), "device": "cpu", "random_state": 0}

    def best_path(X: Array, y: Array, level: float) -> TorchKMKQR:
        # TorchKM's kernel is exp(-2 sigma distance²).
        paths = (TorchKMKQR(tau=level, rbf_sigma=0.5 / w**2, **settings).fit(X, y) for w in widths)
        return min(paths, key=lambda path: np.nanmin(path.cv_loss_))

    return timed_on_unit_box(lambda X, y: _Columns([best_path(X, y, t) for t in levels]), split)


def run_grid_search(split: Split, loss: str, levels: Sequence[float], *, threads: int = 2) -> Run:
    """Fit `GridSearchCV(SVR(epsilon=0))`, which estimates the median."""
    if loss != "quantile" or list(levels) != [0.5]:
        raise ValueError("scikit-learn's SVR fits only the median: --losses quantile --levels 0.5")
    lams, widths = liquidsvm_grid(*split.X_train.shape)
    # SVR's loss is the absolute error, twice the pinball loss of the median.
    grid = {"C": 1 / (4 * 0.8 * len(split.y_train) * lams), "gamma": 1 / widths**2}
    search = GridSearchCV(
        SVR(epsilon=0),
        grid,
        scoring="neg_mean_absolute_error",
        cv=KFold(5, shuffle=True, random_state=0),
        n_jobs=threads,
    )
    with parallel_config(backend="threading"):  # LIBSVM releases the GIL; no workers to start.
        return timed_on_unit_box(lambda X, y: _Columns([search.fit(X, y)]), split)

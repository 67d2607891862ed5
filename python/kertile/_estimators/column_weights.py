"""How much each column counts in the SVRs' distance.

Equal deviations give a column of noise as much say as the one that decides y, and no single width
suits both. So each column gets a length of its own, by the marginal likelihood of a Gaussian
process on small blocks of rows: once for y, and once for the size of its held-out residuals, since
a column that moves only the spread still moves every level but the central one.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from kertile import _core
from kertile._inputs.scaling import Scaling, drop_last_digits, target_scaling
from kertile._model.kernel.terms import UNUSED, Term
from kertile._model.sampling import scattered
from kertile._parameters import is_real, refuse
from kertile._types import Array, Rows

ColumnWeights = Literal["auto"] | ArrayLike | None

# Up to here, weights that have seen the validation rows would flatter a rough model.
_FEW_ROWS = 500
_ROWS_A_COLUMN = 10
# Blocks twice as large take four times as long, and lower the error by another 1%.
_BLOCK_ROWS = 192
_MOST_ROWS = 8 * _BLOCK_ROWS
_CENTRE_STEPS, _SPREAD_STEPS = 10, 5
_TARGET_REACH = 6.0  # In robust deviations. A wild target would drown the others.
_LOG_BOUNDS = (-9.0, 5.0)  # They keep the covariance definite.
# The 5% and 95% quantiles of normal noise move by twice as much as its mean size does.
_TAIL_REACH = 2.0
# The SVR has far more rows than a block, and can resolve columns that a block must give up.
_SHRINKAGE = 0.7


def check_column_weights(value: ColumnWeights, columns: int) -> Array | None:
    """Return the weights that the user has set, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    items = np.ones(columns) if value is None else np.asarray(value, dtype=object)
    if items.shape != (columns,) or not all(is_real(item) and 0 <= item <= 1e100 for item in items):
        allowed = f'"auto", None, or a number from 0 to 1e100 for each of the {columns} columns'
        raise refuse("column_weights", value, allowed)
    return items.astype(np.float64)


@dataclass(frozen=True)
class _Process:
    slopes: Array  # The mean square of the function's slope along each column, up to a factor.
    residuals: Array  # Of each row, from the others in its block.


def _fit_process(X: Array, y: Array, steps: int, threads: int) -> _Process:
    rows, columns = X.shape
    bounds = np.linspace(0, rows, round(rows / _BLOCK_ROWS) + 1).astype(np.intp)
    unit = y.std() or 1.0
    targets = (y - y.mean()) / unit
    seen: list[tuple[float, _Process]] = []

    def objective(logs: Array) -> tuple[float, Array]:
        scales, (amplitude, noise) = np.exp(logs[:columns]), np.exp(logs[columns:])
        points, term = X * scales, Term("matern", 0, columns, UNUSED, amplitude)
        value, by_point, by_amplitude, coef, by_own = _core.likelihood(
            points, targets, np.full(rows, noise), [term], bounds, [], threads
        )
        precision = 2 * by_own + coef**2
        apart = logs[:columns] - logs[:columns].mean()  # Standard normal, before the data.
        value += apart @ apart / 2
        seen.append((value, _Process(amplitude * (unit * scales) ** 2, unit * coef / precision)))
        by_scale = np.einsum("ij,ij->j", points, by_point) + apart
        by_noise = noise * by_own.sum()
        return value / rows, np.r_[by_scale, amplitude * by_amplitude, by_noise] / rows

    start = np.log(np.r_[np.full(columns, 0.5 / np.sqrt(columns)), 1.5, 0.25])
    limits = {"bounds": [_LOG_BOUNDS] * len(start), "options": {"maxfun": steps}}
    minimize(objective, start, jac=True, method="L-BFGS-B", **limits)
    return min(seen, key=lambda pair: pair[0])[1]


def _draw_rows(weights: Array) -> Rows:
    """Draw in proportion to the weights, but no row twice, which would look free of noise."""
    rows = np.flatnonzero(weights)
    rows = rows[scattered(len(rows))]
    totals = np.cumsum(drop_last_digits(weights[rows] / weights.max()))
    marks = (np.arange(_MOST_ROWS) + 0.5) * totals[-1] / _MOST_ROWS
    return rows[np.unique(np.searchsorted(totals, marks))]


def learn_column_weights(
    X: Array, y: Array, weights: Array, scaling: Scaling, threads: int
) -> Array:
    """Return a factor for each column as `scaling` leaves it. Their mean square is 1."""
    factors, varies = np.ones(X.shape[1]), np.isfinite(scaling.scale)
    rows = _draw_rows(weights)
    if varies.sum() < 2 or len(rows) <= max(_FEW_ROWS, _ROWS_A_COLUMN * varies.sum()):
        return factors
    X, y = drop_last_digits(scaling.apply(X[rows])[:, varies]), y[rows]
    y = np.clip(target_scaling(y, np.ones(len(y))).apply(y), -_TARGET_REACH, _TARGET_REACH)
    centre = _fit_process(X, drop_last_digits(y), _CENTRE_STEPS, threads)
    spread = _fit_process(X, np.abs(centre.residuals), _SPREAD_STEPS, threads)
    squares = (centre.slopes + _TAIL_REACH**2 * spread.slopes) ** _SHRINKAGE
    factors[varies] = np.sqrt(squares / squares.mean())
    return factors

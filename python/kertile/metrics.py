"""Losses, scores and coverage for predicted quantiles and expectiles.

`y_pred` is what the estimators predict: shape `(n,)` when `levels` is a number, and `(n, k)`
when it is a sequence of k levels, in the same order.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer
from sklearn.utils import check_array, column_or_1d

from kertile._inputs.data import check_rows, check_unmasked
from kertile._losses import EXPECTILE, LOSSES, QUANTILE
from kertile._parameters import check_choice, check_levels, check_number
from kertile._types import Array

__all__ = [
    "d2_score",
    "d2_scorer",
    "expectile_loss",
    "interval_coverage",
    "loss_scorer",
    "quantile_coverage",
    "quantile_loss",
]


def quantile_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | Array:
    """Return the mean pinball loss: `τ r` for a residual `r ≥ 0`, else `(τ - 1) r`.

    It is averaged over the levels too, unless `average=False` asks for one value a level.
    """
    losses = QUANTILE.means(*_checked(y_true, y_pred, levels, sample_weight))
    return float(losses.mean()) if average else losses


def expectile_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | Array:
    """Return the mean asymmetric squared loss: `τ r²` for a residual `r ≥ 0`, else `(1 - τ) r²`.

    It is averaged over the levels too, unless `average=False` asks for one value a level.
    """
    losses = EXPECTILE.means(*_checked(y_true, y_pred, levels, sample_weight))
    return float(losses.mean()) if average else losses


def d2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    loss: str = "quantile",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return D², `1 - loss / loss of the best constants`, with each summed over the levels.

    `loss` is "quantile" or "expectile". A perfect model scores 1, and the unconditional levels of
    `y_true` score 0. As in scikit-learn, a constant `y_true` gives 1 if it is met and otherwise 0.
    """
    check_choice("loss", loss, LOSSES)
    y, predictions, taus, weight = _checked(y_true, y_pred, levels, sample_weight)
    unit = np.abs(y).max() or 1.0  # D² has no unit, and squares in y's own could overflow.
    y, predictions = y / unit, predictions / unit
    best = LOSSES[loss].sample_levels(y, weight, taus)
    constants = np.broadcast_to(best, predictions.shape)
    achieved = LOSSES[loss].means(y, predictions, taus, weight).sum()
    baseline = LOSSES[loss].means(y, constants, taus, weight).sum()
    return float(1 - achieved / baseline) if baseline > 0 else float(achieved == 0)


def quantile_coverage(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    sample_weight: ArrayLike | None = None,
    atol: float = 0.0,
) -> float | Array:
    """Return the share of targets below each predicted quantile, to compare with its level.

    A true τ-quantile q only promises `P(y < q) ≤ τ ≤ P(y ≤ q)`, and with tied targets (zeros,
    caps, counts) those two are far apart. The value returned is the one between them that is
    nearest to τ, so a correct model scores τ. Targets within `atol` of q count as equal to it.
    """
    y, predictions, taus, weight = _checked(y_true, y_pred, levels, sample_weight)
    check_number("atol", atol)
    residual = y[:, None] - predictions
    below = np.average(residual < -atol, axis=0, weights=weight)
    at_most = np.average(residual <= atol, axis=0, weights=weight)
    shares = np.clip(taus, below, at_most)
    return shares if np.ndim(levels) else float(shares[0])


def interval_coverage(
    y_true: ArrayLike,
    intervals: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    atol: float = 0.0,
) -> float:
    """Return the share of targets in `intervals`, of shape `(n, 2)`.

    A target on an end, or within `atol` of one, is inside.
    """
    y, ends, weight = _checked_pairs(y_true, intervals, "intervals", sample_weight)
    check_number("atol", atol)
    return float(np.average((ends[:, 0] - atol <= y) & (y <= ends[:, 1] + atol), weights=weight))


def loss_scorer(levels: ArrayLike, loss: str = "quantile") -> Callable[..., float]:
    """Return a scikit-learn scorer of the negated loss, for a model that predicts `levels`."""
    check_choice("loss", loss, LOSSES)
    metric = quantile_loss if loss == "quantile" else expectile_loss
    return make_scorer(metric, greater_is_better=False, levels=check_levels("levels", levels))


def d2_scorer(levels: ArrayLike, loss: str = "quantile") -> Callable[..., float]:
    """Return a scikit-learn scorer of `d2_score`, for a model that predicts `levels`."""
    check_choice("loss", loss, LOSSES)
    return make_scorer(d2_score, levels=check_levels("levels", levels), loss=loss)


def _finite(name: str, values: ArrayLike) -> Array:
    check_unmasked(name, values)
    return check_array(values, dtype=np.float64, ensure_2d=False, input_name=name)


def _checked_targets(y_true: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Array, Array]:
    y = column_or_1d(_finite("y_true", y_true))
    return y, check_rows(y[:, None], y, sample_weight, groups=None).weights


def _checked_pairs(
    y_true: ArrayLike, values: ArrayLike, name: str, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Return the targets, two values for each, and the weights."""
    y, weight = _checked_targets(y_true, sample_weight)
    pairs = _finite(name, values)
    if pairs.shape != (len(y), 2):
        raise ValueError(f"{name} must have shape ({len(y)}, 2); got {pairs.shape}.")
    return y, pairs, weight


def _checked(
    y_true: ArrayLike, y_pred: ArrayLike, levels: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array, Array]:
    """Return the targets, the predictions as `(n, k)`, the levels and the weights."""
    y, weight = _checked_targets(y_true, sample_weight)
    taus = check_levels("levels", levels)
    given = _finite("y_pred", y_pred)
    predictions = given.reshape(len(given), -1)
    if predictions.shape != (len(y), len(taus)):
        raise ValueError(
            f"y_pred must have a row for each of the {len(y)} targets and a column for each of "
            f"the {len(taus)} levels; got shape {given.shape}."
        )
    return y, predictions, taus, weight

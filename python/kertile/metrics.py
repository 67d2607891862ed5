"""Losses, scores and coverage for predicted quantiles, expectiles, intervals and distributions.

`y_pred` is what the estimators predict: shape `(n,)` when `levels` is a number, and `(n, k)`
when it is a sequence of k levels, in the same order.

With a `y_true` of t targets, predictions have shape `(n, t)` or `(n, t, k)`. A loss, a score or an
interval's coverage is then the mean of the targets' own. A result for each level gains a first axis
for the targets.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from kertile._censoring.loss import censored_d2, censored_losses
from kertile._inputs.predictions import check_ends, check_predictions, check_targets
from kertile._inputs.values import is_missing
from kertile._losses import EXPECTILE, LOSSES, QUANTILE, Loss
from kertile._parameters import check_choice, check_levels, check_number, check_probability
from kertile._scorers import Judged, Scorer, ask, own_question
from kertile._types import Array, Seed, Table
from kertile.distribution import Distribution

__all__ = [
    "censored_quantile_loss",
    "coverage_by_group",
    "crps",
    "crps_scorer",
    "d2_score",
    "d2_scorer",
    "expectile_loss",
    "interval_coverage",
    "interval_score",
    "interval_scorer",
    "loss_scorer",
    "pit",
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

    It is averaged over the levels and targets too, unless `average=False` asks for each value.
    """
    losses = _losses(QUANTILE, *check_predictions(y_true, y_pred, levels, sample_weight))
    return float(losses.mean()) if average else _by_target(losses)


def censored_quantile_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    censored: ArrayLike,
    X: Table | None,
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | Array:
    """Return the pinball loss of what could be seen, where some targets are only lower bounds.

    `censored` is True where the real target is `y_true` or more. Each row has a bound past which
    it would not have been followed, and both its target and its prediction are cut off there. So
    the true quantiles have the least expected loss, and no prediction is judged beyond the data.

    An exact target's bound is unknown. The loss is averaged over the bounds of the rows that are
    like it in `X`. Give `X=None` only if the bounds do not depend on the inputs. Without censored
    rows this is `quantile_loss`.
    """
    checked = check_predictions(y_true, y_pred, levels, sample_weight)
    losses = censored_losses(*checked, censored, X)
    return float(losses.mean()) if average else _by_target(losses)


def expectile_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | Array:
    """Return the mean asymmetric squared loss: `τ r²` for a residual `r ≥ 0`, else `(1 - τ) r²`.

    It is averaged over the levels and targets too, unless `average=False` asks for each value.
    """
    losses = _losses(EXPECTILE, *check_predictions(y_true, y_pred, levels, sample_weight))
    return float(losses.mean()) if average else _by_target(losses)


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
    y, predictions, taus, weight = check_predictions(y_true, y_pred, levels, sample_weight)
    pairs = zip(y, predictions, strict=True)
    return float(np.mean([_d2(LOSSES[loss], *pair, taus, weight) for pair in pairs]))


def interval_score(
    y_true: ArrayLike,
    intervals: ArrayLike,
    *,
    coverage: float,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean interval score, or Winkler score, of central intervals; lower is better.

    It is the width, plus `2 / (1 - coverage)` times the distance by which the target lies outside.
    """
    beyond = (1 - check_probability("coverage", coverage)) / 2
    y, ends, weight = check_ends(y_true, intervals, sample_weight)
    losses = _losses(QUANTILE, y, ends, np.array([beyond, 1 - beyond]), weight)
    return float(2 * losses.mean() / beyond)


def crps(
    y_true: ArrayLike,
    distribution: Distribution | Sequence[Distribution],
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean continuous ranked probability score, in y's units; lower is better.

    It is twice the pinball loss, averaged over all levels. `distribution` is what
    `predict_distribution` returns, and its own `crps` gives each row's score.
    """
    y, weight = check_targets(y_true, sample_weight)
    scores = [law.crps(own) for own, law in _with_laws(y, distribution)]
    return float(np.average(scores, axis=1, weights=weight).mean())


def pit(
    y_true: ArrayLike,
    distribution: Distribution | Sequence[Distribution],
    *,
    random_state: Seed = 0,
) -> Array:
    """Return each target's probability integral transform: `cdf(y)`, uniform if the model is right.

    At an atom, such as a zero or a count, the value is drawn uniformly from the step of `cdf`. The
    shape is `(n,)`, or `(n, t)` for several targets.
    """
    y, random, values = check_targets(y_true, None)[0], check_random_state(random_state), []
    for own, law in _with_laws(y, distribution):
        below, at_most = law.cdf(np.nextafter(own, -np.inf)), law.cdf(own)
        values.append(below + random.random(len(own)) * (at_most - below))
    return values[0] if len(values) == 1 else np.column_stack(values)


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
    y, predictions, taus, weight = check_predictions(y_true, y_pred, levels, sample_weight)
    check_number("atol", atol)
    return _shares_below(y, predictions, weight, taus if np.ndim(levels) else taus[0], atol)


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
    check_number("atol", atol)
    return _shares_inside(*check_ends(y_true, intervals, sample_weight), atol)


def coverage_by_group(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    by: ArrayLike,
    *,
    levels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    atol: float = 0.0,
) -> dict[Hashable, float | Array]:
    """Return the coverage within each value of `by`, which holds a label for each row.

    `y_pred` is intervals, as for `interval_coverage`; or, with `levels`, quantiles, as for
    `quantile_coverage`. The labels come in the order of their first rows, and missing ones are the
    one group None. Rows of weight 0 are left out.
    """
    check_number("atol", atol)
    shares: Callable[[Array, Array, Array], float | Array]
    if levels is None:
        y, predictions, weight = check_ends(y_true, y_pred, sample_weight)
        shares = partial(_shares_inside, atol=atol)
    else:
        y, predictions, taus, weight = check_predictions(y_true, y_pred, levels, sample_weight)
        shares = partial(_shares_below, levels=taus if np.ndim(levels) else taus[0], atol=atol)
    groups = _groups(by, weight).items()
    return {name: shares(y[:, rows], predictions[:, rows], weight[rows]) for name, rows in groups}


def loss_scorer(levels: ArrayLike | None = None, loss: str | None = None) -> Callable[..., float]:
    """Return a scikit-learn scorer of the negated loss.

    The levels and the loss default to the model's own, also within a pipeline, and other levels
    are an error. Another library's model needs `levels`, and its loss defaults to "quantile".

    With scikit-learn's metadata routing, it asks for `censored`, and then gives the negated
    `censored_quantile_loss`. It refuses to judge a model of censored targets without that.
    """
    return Scorer(partial(_judge_loss, *_checked_question(levels, loss)))


def d2_scorer(levels: ArrayLike | None = None, loss: str | None = None) -> Callable[..., float]:
    """Return a scikit-learn scorer of `d2_score`. The arguments are as for `loss_scorer`."""
    return Scorer(partial(_judge_d2, *_checked_question(levels, loss)))


def interval_scorer(coverage: float = 0.9) -> Callable[..., float]:
    """Return a scikit-learn scorer of the negated `interval_score` of `predict_interval`."""
    return Scorer(partial(_judge_intervals, check_probability("coverage", coverage)))


def crps_scorer() -> Callable[..., float]:
    """Return a scikit-learn scorer of the negated `crps` of `predict_distribution`."""
    return Scorer(_judge_distribution)


def _judge_loss(levels: Array | None, loss: str | None, model: Any, rows: Judged) -> float:
    levels, loss = own_question(model, levels, loss)
    checked = check_predictions(rows.y, model.predict(rows.X), levels, rows.weight)
    if rows.censored is None:
        return -float(_losses(LOSSES[loss], *checked).mean())
    return -float(censored_losses(*checked, rows.censored_for(loss), rows.X).mean())


def _judge_d2(levels: Array | None, loss: str | None, model: Any, rows: Judged) -> float:
    levels, loss = own_question(model, levels, loss)
    predictions = model.predict(rows.X)
    if rows.censored is None:
        return d2_score(rows.y, predictions, levels=levels, loss=loss, sample_weight=rows.weight)
    checked = check_predictions(rows.y, predictions, levels, rows.weight)
    return censored_d2(*checked, rows.censored_for(loss), rows.X)


def _judge_intervals(coverage: float, model: Any, rows: Judged) -> float:
    rows.refuse_censored("The interval score")
    intervals = ask(model, "predict_interval", rows.X, coverage)
    return -interval_score(rows.y, intervals, coverage=coverage, sample_weight=rows.weight)


def _judge_distribution(model: Any, rows: Judged) -> float:
    rows.refuse_censored("The CRPS")
    return -crps(rows.y, ask(model, "predict_distribution", rows.X), sample_weight=rows.weight)


# Below, targets have shape (t, n) and predictions (t, n, k), even where t is 1.


def _by_target(values: Array) -> float | Array:
    """Drop the first axis if there is one target."""
    values = values[0] if len(values) == 1 else values
    return values if values.ndim else float(values)


def _losses(loss: Loss, y: Array, predictions: Array, levels: Array, weight: Array) -> Array:
    return np.array(
        [loss.means(*pair, levels, weight) for pair in zip(y, predictions, strict=True)]
    )


def _d2(loss: Loss, y: Array, predictions: Array, levels: Array, weight: Array) -> float:
    """Of one target."""
    unit = np.abs(y).max() or 1.0  # D² has no unit, and squares in y's own could overflow.
    y, predictions = y / unit, predictions / unit
    constants = np.broadcast_to(loss.sample_levels(y, weight, levels), predictions.shape)
    achieved = loss.means(y, predictions, levels, weight).sum()
    baseline = loss.means(y, constants, levels, weight).sum()
    return float(1 - achieved / baseline) if baseline > 0 else float(achieved == 0)


def _shares_below(
    y: Array, predictions: Array, weight: Array, levels: Array | float, atol: float
) -> float | Array:
    residual = y[..., None] - predictions
    below = np.average(residual < -atol, axis=1, weights=weight)
    at_most = np.average(residual <= atol, axis=1, weights=weight)
    shares = np.clip(levels, below, at_most)
    return _by_target(shares if np.ndim(levels) else shares[:, 0])


def _shares_inside(y: Array, ends: Array, weight: Array, atol: float) -> float:
    inside = (ends[..., 0] - atol <= y) & (y <= ends[..., 1] + atol)
    return float(np.average(inside, axis=1, weights=weight).mean())


def _groups(by: Any, weight: Array) -> dict[Hashable, list[int]]:
    """Return each label's rows."""
    if np.shape(by) != weight.shape:
        raise ValueError(
            f"by must hold one label for each of the {len(weight)} rows; got shape {np.shape(by)}."
        )
    labels = by.to_pylist() if hasattr(by, "to_pylist") else list(by)
    groups = defaultdict(list)
    for row in np.flatnonzero(weight).tolist():
        groups[None if is_missing(labels[row]) else labels[row]].append(row)
    return groups


def _with_laws(y: Array, distribution: Any) -> list[tuple[Array, Distribution]]:
    """Pair each target with its distribution."""
    laws = distribution if isinstance(distribution, list | tuple) else [distribution]
    if not all(isinstance(law, Distribution) for law in laws):
        raise TypeError(
            "distribution must be what predict_distribution returns; got a "
            f"{type(distribution).__name__}. For predicted levels, use quantile_loss."
        )
    if [len(law) for law in laws] != [len(own) for own in y]:
        raise ValueError(
            f"y_true has {len(y)} × {y.shape[1]} targets, but the distributions have "
            f"{[len(law) for law in laws]} rows."
        )
    return list(zip(y, laws, strict=True))


def _checked_question(
    levels: ArrayLike | None, loss: str | None
) -> tuple[Array | None, str | None]:
    if loss is not None:
        check_choice("loss", loss, LOSSES)
    return None if levels is None else check_levels("levels", levels), loss

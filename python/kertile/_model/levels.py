"""The levels: the quantile or expectile SVR, on residuals divided by their scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from kertile import _core
from kertile._losses import Loss
from kertile._model import band_settings, settings
from kertile._model.job import Job, Question
from kertile._model.location import HeldOut
from kertile._model.sampling import ByRow, evenly
from kertile._model.scale import MEAN_SIZE, Scaled
from kertile._runtime import Resources
from kertile._types import Array, Rows, Singles
from kertile._validation.splits import Split


@dataclass(frozen=True)
class Residuals(ByRow):
    """Held-out errors over their scales."""

    values: Array
    weights: Array  # With these, their loss is much like the loss in y's units.
    points: Array  # What their shape may depend on.
    origins: Rows  # The rows' numbers in training.


def scale_residuals(
    rows: HeldOut, slopes: Array, scaled: Scaled, points: Array, loss: Loss
) -> Residuals:
    """`slopes` is that of y in its own units, with respect to y as it is here."""
    sizes, most = scaled.scale * slopes, band_settings.MOST_LOSS_WEIGHT
    weights = rows.weights * np.clip(sizes / np.median(sizes), 1 / most, most) ** loss.degree
    return Residuals((rows.y - scaled.location) / scaled.scale, weights, points, rows.origins)


@dataclass(frozen=True)
class Shapes:
    """How far each level lies from its constant: a kernel expansion for each anchor."""

    kernel: str
    width: float
    points: Singles | Array
    coef: Singles | Array
    mixing: Array  # Each anchor's part in each level.

    def predict(self, points: Array, threads: int) -> Array:
        anchors = _core.expand(
            points, self.points, self.coef, kernel=self.kernel, width=self.width, threads=threads
        )
        return anchors.T @ self.mixing


@dataclass(frozen=True)
class Levels:
    constants: Array
    shapes: Shapes | None

    def predict(self, scaled: Scaled, points: Array, threads: int) -> Array:
        """The shapes are the noise's, so they do not grow with the centre's variance."""
        levels = scaled.location[:, None] + scaled.scale[:, None] * self.constants
        if self.shapes is not None:
            levels += scaled.noise[:, None] * self.shapes.predict(points, threads)
        return levels

    def at(self, places: Rows) -> "Levels":
        """Keep only the levels at these places."""
        shapes = self.shapes and replace(self.shapes, mixing=self.shapes.mixing[:, places])
        return Levels(self.constants[places], shapes)

    def balanced(self, errors: Array, scale: Array, weights: Array) -> "Levels":
        """Shift all levels, so that these `errors` of the mean add up to nothing.

        Least squares weighs each by its scale, which leaves the mean of a skewed target biased.
        """
        return replace(self, constants=self.constants + weights @ errors / (weights @ scale))

    def widened(self, factor: float, pivot: float) -> "Levels":
        shapes = self.shapes and replace(self.shapes, mixing=factor * self.shapes.mixing)
        return Levels(pivot + factor * (self.constants - pivot), shapes)


def fit_constants(data: Residuals, question: Question, count: float) -> Array:
    """Return the levels of the residuals, which are worth `count` independent rows, for a new row.

    Few rows place a quantile badly. So it is taken at the rank that a new row falls below with the
    right chance, and shrunk towards that of Student's t distribution.
    """
    loss, levels = question.loss, question.levels
    if loss.degree > 1:
        return loss.sample_levels(data.values, data.weights, levels)
    half = 0.5 / max(count, 2)
    ranks = np.clip(levels + (2 * levels - 1) * half, half, 1 - half)
    observed = loss.row_levels(data.values[None], data.weights[None], ranks, half)[0]
    median = loss.sample_levels(data.values, data.weights, [0.5])[0]
    sizes = np.minimum(np.abs(data.values - median), settings.LARGEST_RATIO)
    size = np.average(sizes, weights=data.weights) / MEAN_SIZE * np.sqrt(1 + 3 / max(count, 2))
    normal = median + size * stdtrit(max(count - 1, 2), levels)
    share = band_settings.PRIOR_ROWS**2 / (count**2 + band_settings.PRIOR_ROWS**2)
    return observed + share * (normal - observed)


def fit_shapes(
    data: Residuals,
    question: Question,
    splits: list[Split],
    resources: Resources,
    redundancy: float = 1,
) -> Shapes | None:
    """Let the levels vary with the points, if validation supports that."""
    count, anchors = len(data.values), question.anchors().levels
    if not splits or count < settings.FEW_ROWS:
        return None
    task = _core.Task(
        data.points,
        data.values,
        data.weights,
        loss=question.loss.name,
        levels=anchors,
        kernel=band_settings.SVR_KERNEL,
        tol=band_settings.SVR_TOLERANCE,
        cache_bytes=resources.cache_bytes,
        threads=resources.threads,
    )
    lams = 1 / (2 * count * np.array(band_settings.SVR_COSTS))
    unclipped = [(train, test, -np.inf, np.inf) for train, test in splits]
    results = task.select(unclipped, lams, [band_settings.SVR_WIDTH])["results"]
    losses = np.array([results["mean_loss"][results["lam"] == lam].sum() for lam in lams])
    losses[0] *= 1 - band_settings.CHANCE_GAIN * redundancy / (
        count * np.minimum(anchors, 1 - anchors).mean()
    )
    if not (best := np.argmin(losses)):
        return None
    fit = task.fit(
        np.full(len(anchors), lams[best]), np.full(len(anchors), band_settings.SVR_WIDTH)
    )
    # Single precision is far finer than the tolerance, and halves their part of a saved model.
    points, coef = (part.astype(np.float32) for part in (data.points, fit["coef"]))
    return Shapes(
        band_settings.SVR_KERNEL, band_settings.SVR_WIDTH, points, coef, question.mixing()
    )


def settle_between(levels: Levels, data: Residuals, question: Question, threads: int) -> Levels:
    """Move the constant of each level that was not solved, to suit its interpolated shape."""
    if levels.shapes is None:
        return levels
    loss, left = question.loss, data.values - levels.shapes.predict(data.points, threads).T
    moves = -loss.sample_levels(data.values, data.weights, question.levels)
    for at, level in enumerate(question.levels):
        moves[at] += loss.sample_levels(left[at], data.weights, [level])[0]
    moves -= moves[question.anchor_places()] @ levels.shapes.mixing
    return replace(levels, constants=levels.constants + moves)


def fit_levels(residuals: Residuals, count: float, job: Job) -> Levels:
    """The residuals are worth `count` independent rows."""
    some = residuals[evenly(len(residuals.values), band_settings.SVR_ROWS)]
    shapes = fit_shapes(
        some,
        job.question,
        job.validation.splits_among(some.origins),
        job.resources,
        max(len(some.values) / count, 1),
    )
    levels = Levels(fit_constants(residuals, job.question, count), shapes)
    return settle_between(levels, some, job.question, job.resources.threads)

"""Integrates out the inputs that a row leaves open: a gap, or a category that is new.

Training rows lend their values, each as likely as the row's other inputs make it under a normal
law. The row's distribution is the mixture of those that the model gives to the completed rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from kertile._losses import slice_means
from kertile._model import settings
from kertile._model.effects import unseen_variance
from kertile._model.encoding import GAP, KNOWN, NEW, Encoding
from kertile._model.inputs import Inputs
from kertile._model.job import Question
from kertile._model.sampling import evenly
from kertile._model.scale import MEAN_SIZE
from kertile._model.warping import InputWarp, soft_clip
from kertile._types import Array, Rows


def normal_slices(count: int, reach: float) -> Array:
    """Return the edges of slices of probability that are evenly spaced in their normal scores."""
    return np.r_[0, ndtr(np.linspace(-reach, reach, count - 1)), 1]


class Completions(NamedTuple):
    rows: Rows
    standard: Array  # The features, for each of those rows and each draw.
    novelty: float  # The variance that a new category adds, over that among the draws.


@dataclass(frozen=True)
class Gaps:
    features: Rows  # Those that are drawn or tell of others, the most relevant first.
    leading: int  # So many of them matter enough to be worth the draws.
    donors: Array  # Their standardised values in some complete training rows,
    slopes: Array  # and their effects on the target.
    residuals: Array  # The means of slices of the scaled residuals,
    residual_shares: Array  # and their probabilities.
    draw_shares: Array

    def complete(self, inputs: Inputs, states: Rows, warp: InputWarp) -> Iterator[Completions]:
        """Yield the rows that leave the same features open, in blocks."""
        scores = soft_clip(warp.of(self.features).unskew(self.donors))
        middle, slopes = scores.mean(axis=0), self.slopes
        scores, covariance = scores - middle, _covariance(scores)
        middles = np.cumsum(self.draw_shares) - self.draw_shares / 2
        open_rows = np.flatnonzero(states[:, : self.leading].any(axis=1))
        patterns, numbers = np.unique(states[open_rows], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            is_open, members = pattern != KNOWN, open_rows[numbers.ravel() == number]
            # In the order of their effect, a few evenly spaced donors stand for all.
            order = np.argsort(scores[:, is_open] @ slopes[is_open], kind="stable")
            base, pulls, novelty = _odds(scores[order], covariance, pattern)
            for rows in np.array_split(members, len(members) // settings.GAP_BLOCK_ROWS + 1):
                given = inputs.bounded[np.ix_(rows, self.features)] - middle
                chances = softmax(base + given[:, pattern == KNOWN] @ pulls, axis=1).cumsum(axis=1)
                drawn = order[(chances[:, None, :-1] < middles[:, None]).sum(axis=2)]
                standard = np.repeat(inputs.standard[rows, None], len(middles), axis=1)
                columns = self.features[is_open]
                standard[:, :, columns] = self.donors[:, is_open][drawn]
                yield Completions(rows, standard, novelty)

    def mix(
        self, locations: Array, scales: Array, novelty: float, question: Question, threads: int
    ) -> Array:
        """Return the levels of each row's mixture, less the mean of its parts' levels."""
        location, scale = (part @ self.draw_shares for part in (locations, scales))
        between = (locations - location[:, None]) ** 2 @ self.draw_shares
        wider = np.sqrt(scales**2 + MEAN_SIZE**2 * novelty * between[:, None])
        values = (locations[:, :, None] + wider[:, :, None] * self.residuals).reshape(
            len(scale), -1
        )
        shares = np.outer(self.draw_shares, self.residual_shares).ravel()
        loss, levels, window = question.loss, question.levels, settings.MIXTURE_WINDOW
        mixed = loss.row_levels(
            values, np.broadcast_to(shares, values.shape), levels, window, threads
        )
        alone = loss.row_levels(self.residuals[None], self.residual_shares[None], levels, window)
        return mixed - location[:, None] - scale[:, None] * alone


def _covariance(scores: Array) -> Array:
    centred, count = scores - scores.mean(axis=0), scores.shape[1]
    return (centred.T @ centred + settings.GAP_RIDGE * count * np.eye(count)) / len(scores)


def _odds(scores: Array, covariance: Array, pattern: Rows) -> tuple[Array, Array, float]:
    """Return the donors' log odds as `base + known inputs @ pulls`, and the novelty."""
    gap, known = np.flatnonzero(pattern == GAP), np.flatnonzero(pattern == KNOWN)
    both = np.r_[gap, known]
    precision = np.linalg.inv(covariance[np.ix_(both, both)])[: len(gap)]
    excess = precision[:, : len(gap)] - np.linalg.inv(covariance[np.ix_(gap, gap)])
    lent = scores[:, gap]
    base = -np.einsum("ij,ij->i", lent @ excess, lent) / 2
    pulls = -(lent @ precision[:, len(gap) :]).T
    if NEW not in pattern:
        return base, pulls, 0.0
    # A new category is like any known one, however rare, and whatever its other inputs.
    _, kinds, counts = np.unique(
        scores[:, pattern == NEW], axis=0, return_inverse=True, return_counts=True
    )
    return base - np.log(counts[kinds.ravel()]), pulls, unseen_variance(len(counts)) - 1


def _open_features(relevance: Array) -> tuple[Rows, int]:
    """Return the features that may be drawn, and how many lead. The others keep a typical value."""
    order = np.argsort(-relevance, kind="stable")[: settings.GAP_FEATURES]
    return order, int(np.sum(relevance[order] >= settings.LEAST_GAP_RELEVANCE * relevance.sum()))


def complete_rows(encoding: Encoding, X: Array, relevance: Array, rows: Rows) -> Rows:
    """Return the places among `rows` of those that leave nothing open, unless they are too few."""
    features, leading = _open_features(relevance)
    is_complete = ~encoding.states(X, features[:leading])[rows].any(axis=1)
    enough = max(settings.COMPLETE_SHARE * len(rows), settings.COMPLETE_ROWS)
    return np.flatnonzero(is_complete | (is_complete.sum() < enough))


def fit_gaps(
    relevance: Array, complete: Inputs, y: Array, residuals: Array, weights: Array
) -> Gaps:
    features, leading = _open_features(relevance)
    edges = normal_slices(*settings.RESIDUAL_SLICES)
    means = slice_means(residuals, weights, edges)
    some = evenly(len(y), settings.DONORS)
    donors, scores = (
        part[np.ix_(some, features)] for part in (complete.standard, complete.bounded)
    )
    slopes = np.linalg.solve(_covariance(scores), (y[some] - y[some].mean()) @ scores / len(some))
    return Gaps(
        features,
        leading,
        donors,
        slopes,
        means,
        np.diff(edges),
        np.diff(normal_slices(*settings.DRAWS)),
    )

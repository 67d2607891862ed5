"""Finds the pairs of inputs that act through their distance from a point.

A wind's two components act through its speed, and a house's coordinates through the way to town.
A kernel would have to learn such a cone anew in every direction, so the distance becomes a feature.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from kertile._inputs.scaling import Scaling
from kertile._model import settings
from kertile._model.sampling import evenly
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Radii:
    """Each field has a row for the pairs' first features, and one for their second."""

    features: Rows
    centres: Array
    units: Array

    def apply(self, table: Array) -> Array:
        """The table, like the result, has a row for each feature."""
        scaling = Scaling(self.centres[..., None], self.units[..., None])
        return np.hypot(
            *np.clip(scaling.apply(table[self.features]), -settings.FARTHEST, settings.FARTHEST)
        )

    def __getitem__(self, pairs: Rows) -> "Radii":
        return Radii(self.features[:, pairs], self.centres[:, pairs], self.units[:, pairs])


def no_radii() -> Radii:
    return Radii(np.empty((2, 0), np.intp), np.empty((2, 0)), np.empty((2, 0)))


def _standard(values: Array) -> Array:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-300)


def _bowls(scores: Array, target: Array) -> tuple[Radii, Array]:
    """Fit a parabola in each of two inputs, and keep the pairs where they form a bowl or a dome.

    Also return the share of the target's variance that each of those explains.
    """
    count, basis = len(scores), np.vstack([scores, scores**2])
    basis -= basis.mean(axis=1, keepdims=True)
    pairs = np.array(np.triu_indices(count, 1))
    places, gram, moments = np.vstack([pairs, pairs + count]).T, basis @ basis.T, basis @ target
    matrices = gram[places[:, :, None], places[:, None]] + np.eye(4)
    coef = np.linalg.solve(matrices, moments[places, None])[..., 0]
    slopes, bends = coef.T[:2], coef.T[2:]
    is_near = np.abs(slopes) < 2 * settings.RADIUS_REACH * np.abs(bends)
    kept = np.flatnonzero(is_near.all(axis=0) & (bends.prod(axis=0) > 0))
    slopes, bends = slopes[:, kept], bends[:, kept]
    explained = np.sum(coef * moments[places], axis=1)[kept]
    units = np.sqrt(np.abs(bends).min(axis=0) / np.abs(bends))
    return Radii(pairs[:, kept], -slopes / (2 * bends), units), explained


def _scores(values: Array) -> tuple[Array, Array, Array]:
    """Return each feature in about deviations from its median, clipped; and those two."""
    levels = [settings.OUTER_SHARE, 0.5, 1 - settings.OUTER_SHARE]
    low, middles, high = np.quantile(values, levels, axis=1, method="nearest")
    limit = settings.SOFT_LIMIT
    units = np.where(high / limit > low / limit, high / limit - low / limit, np.inf)
    scores = Scaling(middles[:, None], units[:, None]).apply(values)
    return np.clip(np.nan_to_num(scores), -limit, limit), middles, units


def find_radii(table: Array, numbers: Rows, y: Array) -> Radii:
    """The table has a row for each feature, and `numbers` are those that are plain numbers."""
    if len(y) < settings.RADIUS_ROWS[0] or len(numbers) < 2:
        return no_radii()
    some = evenly(len(y), settings.RADIUS_ROWS[1])
    target = _standard(rankdata(y[some]))
    scores, middles, units = _scores(table[np.ix_(numbers, some)])
    is_rich = np.count_nonzero(np.diff(np.sort(scores)), axis=1) >= settings.SEGMENTS
    curved = np.argsort(-np.abs(_standard(scores**2) @ target), kind="stable")
    curved = curved[is_rich[curved]][: settings.MOST_MIXED]
    bowls, by_bowl = _bowls(scores[curved], target)

    # A cone must beat the two parabolas, which a sum of two effects would follow better.
    by_cone = (_standard(bowls.apply(scores[curved])) @ target) ** 2
    is_clear = len(some) * (by_cone - by_bowl) > settings.RADIUS_EVIDENCE * (1 - by_cone)
    chosen: list[int] = []
    for pair in sorted(
        np.flatnonzero(is_clear).tolist(), key=lambda pair: by_bowl[pair] - by_cone[pair]
    ):
        if not np.isin(bowls.features[:, pair], bowls.features[:, chosen]).any():
            chosen.append(pair)
    found = bowls[np.array(chosen, np.intp)]
    own = curved[found.features]
    return Radii(numbers[own], middles[own] + units[own] * found.centres, units[own] * found.units)

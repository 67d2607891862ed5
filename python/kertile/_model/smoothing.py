"""Takes the chance out of the gaps between a sample's quantiles, which would show as false modes.

The logarithm of the quantile function's slope, against the normal score, is a Gaussian process: a
parabola, which allows for skew and for heavy or light tails, plus as much roughness as the sample
gives evidence of. So one hump stays one, and two stay two.
"""

import numpy as np
from scipy.special import ndtri

from kertile._curves import normal_density
from kertile._model import band_settings
from kertile._model.job import Question
from kertile._model.scale import Scaled
from kertile._model.tails import Tails
from kertile._types import Array


def smooth_quantiles(quantiles: Array, levels: Array, count: float) -> Array:
    """The quantiles are those of `count` independent rows."""
    scores, rises = ndtri(levels), np.diff(quantiles)
    if rises.min() <= band_settings.TIED_GAP * rises.max():
        return quantiles
    middles, widths = (scores[1:] + scores[:-1]) / 2, np.diff(scores)
    noise = 1 / (count * np.diff(levels))  # A gap is the sum of so many exponential spacings.
    slopes = np.log(rises / widths)
    slopes -= np.average(slopes, weights=1 / noise)

    sides = np.minimum(middles, 0) ** 2, np.maximum(middles, 0) ** 2
    powers = np.column_stack([np.ones(len(middles)), middles, middles**2, *sides])
    powers *= band_settings.PARABOLA_PRIOR
    apart = np.abs(middles[:, None] - middles) / band_settings.ROUGH_WIDTH
    roughness = np.array(band_settings.ROUGHNESS)[:, None, None] ** 2
    covariances = powers @ powers.T + roughness * (1 + apart) * np.exp(-apart) + np.diag(noise)
    pulls = np.linalg.solve(covariances, slopes)
    costs = (pulls @ slopes + np.linalg.slogdet(covariances)[1]) / 2
    best = np.argmax(costs <= costs.min() + band_settings.ROUGH_EVIDENCE)
    curve = np.r_[0, np.cumsum(rises * np.exp(-noise * pulls[best]))]

    # Lay the curve over the quantiles, each as far as it is certain.
    certainty = normal_density(scores) / np.gradient(curve, scores) / np.sqrt(levels * (1 - levels))
    curve /= curve[-1]
    height, start = np.polyfit(curve, quantiles, 1, w=certainty / certainty.max())
    return start + height * curve


def smooth_law(
    constants: Array,
    tails: Tails,
    anchors: Array,
    scaled: Scaled,
    counts: Array,
    question: Question,
) -> tuple[Array, Tails]:
    """Smooth a usual row's quantiles, across the joins with the tails, and all rows' with them.

    Return how far the levels' `constants` move, and the new tails. `anchors` is each row's
    held-out ones, and the rows are worth `counts` independent ones.
    """
    inner, location = question.inner(), np.median(scaled.location)
    scale = np.median(scaled.scale, keepdims=True)
    standard = (anchors - scaled.location[:, None]) / scaled.scale[:, None]
    shapes = np.average(standard, axis=0, weights=counts) - constants[inner.anchor_places()]
    usual = location + scale * (constants + shapes @ inner.mixing())
    knots = tails.around(usual[None], scale)[0]

    near = np.minimum(question.levels, question.levels[::-1]) >= band_settings.SMOOTH_LEVEL
    moves = smooth_quantiles(knots[near], question.levels[near], counts.sum()) - knots[near]
    knots += np.interp(question.levels, question.levels[near], moves)
    return (tails.inner(knots) - usual) / scale, tails.through(knots, scale)

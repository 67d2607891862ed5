"""Where the search for the kernel starts: what a linear model with random effects can tell."""

from dataclasses import dataclass

import numpy as np

from kertile._model import settings
from kertile._model.effects import EffectsFit, fit_effects, no_effects
from kertile._model.inputs import Sample
from kertile._model.kernel.parameters import Layout, Structure
from kertile._model.kernel.segments import fit_segments
from kertile._model.sampling import evenly
from kertile._model.warping import WarpFamily
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Line:
    """The best linear model of the warped target, whose variance is 1."""

    skew: float
    left: float  # The variance that the slopes leave,
    left_by_all: float  # and that the categories' effects then leave.
    is_raw: bool  # Whether it is clearly better in the raw features than in the unskewed ones.


def _regress(inputs: Array, targets: Array) -> tuple[Array, Array]:
    """Return a ridge regression's residuals, and those of its slopes that are clearly not 0."""
    if inputs.shape[1] > len(inputs) / settings.ROWS_A_SLOPE:
        return targets, np.zeros(inputs.shape[1])
    inputs = inputs - inputs.mean(axis=0)
    inverse = np.linalg.inv(inputs.T @ inputs + np.eye(inputs.shape[1]))
    slopes = inverse @ (inputs.T @ targets)
    residuals = targets - inputs @ slopes
    errors = np.multiply.outer(np.sqrt(inverse.diagonal()), residuals.std(axis=0))
    return residuals, slopes * (np.abs(slopes) > settings.CLEAR_SLOPE * errors)


def _prior_slopes(unskewed: Array, targets: Array) -> Array:
    """Return the prior deviation of each feature's slope."""
    # A rare flag is many deviations from 0, which does not make its effect large.
    reach = np.maximum(np.abs(unskewed).max(axis=0) / settings.SOFT_LIMIT, 1)
    usual = np.sqrt(settings.LINEAR_SHARE / unskewed.shape[1]) / reach
    # Only a rare group can have a slope above 1, since the target is standardised without it.
    return np.hypot(usual, np.maximum(np.abs(_regress(unskewed, targets)[1]) - 1, 0))


def _with_effects(sample: Sample, residuals: Array) -> tuple[EffectsFit, float]:
    """Also return the variance that they leave."""
    effects, left = no_effects(sample.inputs.labels), residuals.var()
    noise = left + 1e-12
    for _ in range(settings.EFFECT_SWEEPS if sample.inputs.labels.size else 0):
        effects = fit_effects(sample.inputs.labels, residuals, noise / sample.weights, effects)
        mean, variance = effects.without_own_row()
        squares = (residuals - mean - np.mean(residuals - mean)) ** 2
        left = squares.mean()
        noise = np.mean(squares * noise / (noise + variance)) + 1e-12
    return effects, left


def fit_line(sample: Sample, warps: WarpFamily) -> Line:
    """Start without a warp, unless the target spans more decades than the search would cross."""
    skews = np.unique(np.clip(settings.START_SKEWS, *warps.skews))
    members = [warps.member(skew) for skew in skews]
    targets = np.column_stack([warp.apply(sample.y) for warp in members])
    features = sample.inputs.unskewed, sample.inputs.standard
    residuals = np.array([_regress(part, targets)[0].T for part in features])
    variances = residuals.var(axis=2)
    costs = [
        np.log(_with_effects(sample, residuals[better, index])[1] + 1e-12) / 2
        + np.log(members[index].slope(sample.y)).mean()
        for index, better in enumerate(variances.argmin(axis=0))
    ]
    priors = (skews / settings.SKEW_PRIOR.deviation) ** 2 / 2 / len(sample)
    priors += settings.SKEW_COST * np.abs(skews)
    best = np.argmin(costs + priors)
    best = best if abs(skews[best]) > settings.USUAL_SKEW else np.abs(skews).argmin()
    unskewed, raw = (_with_effects(sample, part)[1] for part in residuals[:, best])
    is_raw = raw < settings.RAW_SHARE * unskewed or raw < min(unskewed, settings.LINE_SHARE)
    return Line(skews[best], variances[:, best].min(), min(unskewed, raw), is_raw)


def _labels_with_terms(labels: Rows) -> Rows:
    """A value's own curves can be learned only if a block holds several of its rows."""
    others = np.array([np.bincount(codes)[codes].mean() - 1 for codes in labels.T])
    return np.flatnonzero(others * min(settings.BLOCK_ROWS / len(labels), 1) >= 1)


def guess_structure(sample: Sample, line: Line, warps: WarpFamily) -> Structure:
    inputs, skew = sample.inputs, line.skew
    reach = max(settings.USUAL_SKEW, 2 * abs(skew))
    targets, skews = warps.member(skew).apply(sample.y), (-reach, reach)
    if not skew and line.left < settings.LINE_SHARE:
        skews = skew, skew  # A warp would bend the line. Any other start is only a guess.
    # A curve is to be smooth, and among few rows or many inputs no two rows are near.
    has_fine = settings.CURVE_INPUTS < inputs.bounded.shape[1] <= settings.MOST_MIXED
    has_fine &= len(sample) >= settings.FEW_ROWS
    return Structure(
        curved=(settings.SMOOTH, settings.ROUGH, settings.FINE)[: 2 + has_fine],
        segments=fit_segments(inputs.bounded[evenly(len(sample), settings.SUMMARY_ROWS)]),
        slopes=_prior_slopes(inputs.unskewed, targets),
        labels=_labels_with_terms(inputs.labels),
        grouped=bool(np.bincount(sample.groups).max() > 1),
        rows=len(sample),
        skew=skew,
        skews=(max(warps.skews[0], skews[0]), min(warps.skews[1], skews[1])),
        is_raw=bool(line.is_raw),
    )


def first_effects(sample: Sample, targets: Array) -> EffectsFit:
    if not sample.inputs.labels.size:
        return no_effects(sample.inputs.labels)
    return _with_effects(sample, _regress(sample.inputs.unskewed, targets)[0])[0]


def first_vector(layout: Layout, line: Line, inputs: Array, targets: Array) -> Array:
    """Start isotropic, but among many inputs favour those that explain the target on their own.

    From an isotropic start, the gradient cannot find a few useful inputs among hundreds.
    """
    start = layout.unpack(np.zeros(len(layout.units)))
    start.skew[:], start.rawness[:] = line.skew, line.is_raw
    if line.left_by_all < settings.LINE_SHARE:
        # From the usual start, a warp and the curved terms would mimic the line, up to its end.
        start.zooms[-1] = -np.log(np.linalg.norm(layout.structure.slopes))
        start.amplitudes[:] = start.noise[:] = max(
            np.log(line.left_by_all + 1e-12), -settings.AMPLITUDE_PRIOR.largest
        )
    if inputs.shape[1] <= settings.MOST_MIXED:
        return layout.pack(start)
    centred, targets = inputs - inputs.mean(axis=0), targets - targets.mean()
    scores = (targets @ centred) ** 2 / (np.sum(centred**2, axis=0) * targets.var() + 1e-12)
    excess = np.maximum(scores - 2 * np.log(len(scores)), 0)  # Over what chance would give.
    scales = np.log1p(len(scores) * excess / (excess.sum() + settings.SCREENING_PRIOR)) / 2
    return layout.pack(
        start._replace(scales=np.tile(scales, (len(start.scales), 1)), linear=scales)
    )

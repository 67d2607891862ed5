"""Values on which the targets pile up, such as zero or a cap, and their chance in each row.

Where there are piles, the band describes the other targets, the body. The centre has seen all, so
an additive regression moves it to the body's location. Each pile's chance is a logistic one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from kertile._inputs.data import TrainingData
from kertile._model import band_settings, settings
from kertile._model.additive import Additive, fit_additive
from kertile._model.location import HeldOut, Known
from kertile._model.sampling import evenly
from kertile._model.warping import soft_clip
from kertile._types import Array, Flags, Rows


def find_piles(data: TrainingData, bounds: tuple[float, float]) -> Array:
    """Return those of zero and the bounds that hold many targets, and still leave a body.

    A pile stands out from the values beside it, unless it is large. The end of a count does not.
    """
    values, places, counts = np.unique(data.y, return_inverse=True, return_counts=True)
    shares = np.bincount(places, data.weights) / data.weights.sum()
    beside = np.maximum(np.r_[0, shares[:-1]], np.r_[shares[1:], 0])
    least = np.clip(
        band_settings.PILE_RATIO * beside, band_settings.PILE_SHARE, band_settings.LARGE_PILE
    )
    is_pile = np.isin(values, [0, *bounds]) & (bounds[0] <= values) & (values <= bounds[1])
    needed = np.clip(band_settings.LARGE_PILE * len(data), *band_settings.PILE_ROWS)
    found = np.flatnonzero(is_pile & (shares >= least) & (counts >= needed))
    order = found[np.argsort(-shares[found], kind="stable")]
    kept = order[len(data) - counts[order].cumsum() >= settings.LEAST_ROWS]
    return np.sort(values[kept])


def with_lattice(atoms: Array) -> Array:
    """Continue a discrete target's values past both ends, in its usual step and then in more."""
    if len(atoms) < 2:
        return atoms
    step = np.sort(np.diff(atoms))[(len(atoms) - 2) // 2]
    reach = band_settings.LATTICE_REACH * (atoms[-1] - atoms[0]) / step
    powers = np.arange(np.log(reach) / np.log(band_settings.LATTICE_GROWTH))
    offsets = step * np.unique(np.round(band_settings.LATTICE_GROWTH**powers))
    return np.concatenate([atoms[0] - offsets[::-1], atoms, atoms[-1] + offsets])


def lie_on(y: Array, values: Array) -> Flags:
    """Tell for each row and pile whether it is on it. Both have been warped, with rounding."""
    return np.isclose(y[:, None], values, rtol=1e-12, atol=1e-12)


@dataclass(frozen=True)
class Body:
    inputs: Rows  # The most relevant.
    shift: Additive

    def apply(self, rows: Known) -> Known:
        """Return the rows with the body's location for their centre."""
        return _shifted(rows, self.shift.predict(_features(rows, self.inputs)))


def _features(rows: Known, inputs: Rows) -> Array:
    estimate = rows.estimate
    centres = soft_clip(np.column_stack([estimate.value, estimate.local_mean]))
    return np.hstack([rows.inputs.bounded[:, inputs], centres])


def _shifted(rows: Known, shift: Array) -> Known:
    return replace(rows, estimate=replace(rows.estimate, value=rows.estimate.value + shift))


def fit_body(
    rows: HeldOut, values: Array, relevance: Array, redundancy: float
) -> tuple[Body, HeldOut]:
    """Also return the rows that are on no pile, each with its held-out location."""
    free = np.flatnonzero(~lie_on(rows.y, values).any(axis=1))
    rows = rows[free] if len(free) >= settings.LEAST_ROWS else rows
    inputs = np.argsort(-relevance, kind="stable")[: band_settings.PILE_INPUTS]
    errors, weights = rows.pulled_in - rows.known.estimate.value, rows.weights / redundancy
    shift, held_out = fit_additive(_features(rows.known, inputs), errors, weights, logistic=False)
    return Body(inputs, shift), replace(rows, known=_shifted(rows.known, held_out))


@dataclass(frozen=True)
class Piles:
    body: Body
    values: Array  # Of the warped target, ascending.
    odds: list[Additive]  # The log odds of each, for a row that is on none of the earlier.

    def features(self, rows: Known, scale: Array, value: float) -> Array:
        """If a pile is where a smooth law is cut off, its distance in scales tells its chance."""
        distance = np.arcsinh((rows.estimate.value - value) / scale)
        return np.column_stack([_features(rows, self.body.inputs), distance])

    def chances(self, rows: Known, scale: Array) -> Array:
        chances, left = np.empty((len(scale), len(self.values))), np.ones(len(scale))
        for at, (value, odds) in enumerate(zip(self.values, self.odds, strict=True)):
            chances[:, at] = left * expit(odds.predict(self.features(rows, scale, value)))
            left = left - chances[:, at]
        return chances

    def nudged(self, y: Array, chances: Array, weights: Array, memory: float) -> "Piles":
        """Move all rows' odds towards those of some new rows, against `memory` old ones."""
        odds, is_on = [], lie_on(y, self.values)
        for old, seen, chance in zip(self.odds, is_on.T, chances.T, strict=True):
            usual = np.average((seen + chance) / 2, weights=weights)
            information = (weights.sum() + memory) * usual * (1 - usual) + 1
            coef = old.coef.copy()
            coef[0] += weights @ (seen - chance) / information
            odds.append(replace(old, coef=coef))
        return replace(self, odds=odds)

    def only(self, kept: Flags) -> "Piles":
        odds = [each for each, is_kept in zip(self.odds, kept, strict=True) if is_kept]
        return replace(self, values=self.values[kept], odds=odds)


def fit_piles(body: Body, values: Array, rows: HeldOut, scale: Array, redundancy: float) -> Piles:
    """The rows are all, with the centre as it is, and with the body's scale."""
    piles, odds, is_on = Piles(body, values, []), [], lie_on(rows.y, values)
    for at, value in enumerate(values):
        left = np.flatnonzero(~is_on[:, :at].any(axis=1) | is_on[:, :at].any(axis=1).all())
        left = left[evenly(len(left), band_settings.CHANCE_ROWS)]
        features = piles.features(rows.known[left], scale[left], value)
        weights = rows.weights[left] / redundancy
        odds.append(fit_additive(features, 1.0 * is_on[left, at], weights, logistic=True)[0])
    return replace(piles, odds=odds)

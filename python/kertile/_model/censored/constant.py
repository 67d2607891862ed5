"""The model of censored targets where the inputs can say nothing: Kaplan and Meier's."""

import numpy as np

from kertile._censoring.kaplan_meier import kaplan_meier
from kertile._model.model import Model
from kertile._model.support import find_atoms
from kertile._types import Array, Flags

_STEPS = 200  # The quantiles are exact at the multiples of half a per cent.
_TAIL_LEVELS = np.array([1e-5, 1e-4, 1e-3])  # A curve's last three are in geometric progression.
_LEVELS = np.r_[_TAIL_LEVELS, np.arange(1, _STEPS) / _STEPS, 1 - _TAIL_LEVELS[::-1]]


def fit_constant(y: Array, censored: Flags, weights: Array) -> Model:
    """Past a last target that is censored, the hazard stays at its mean."""
    survival = kaplan_meier(y, ~censored, weights)
    quantiles, last = survival.quantiles(_LEVELS), survival.values[-1]
    if (is_open := np.isinf(quantiles)).any():
        exposure = np.average(y - y.min(), weights=weights) or abs(last) or 1.0
        scale = exposure / max(np.average(~censored, weights=weights), 1 / len(y))
        quantiles[is_open] = last + scale * np.log(survival.beyond[-1] / (1 - _LEVELS[is_open]))
    atoms = find_atoms(y[~censored])
    return Model(
        quantiles, None, None, levels=_LEVELS, atoms=atoms[: 0 if len(atoms) < 2 else None]
    )

"""What the centre is fitted to."""

from dataclasses import dataclass

from kertile._model.sampling import ByRow
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Observations(ByRow):
    points: Array
    targets: Array  # Warped.
    noise: Array  # The variance of one observation.
    y: Array
    weights: Array  # How many observations each row counts as.
    groups: Rows
    folds: Rows  # Rows with the same number are held out together.

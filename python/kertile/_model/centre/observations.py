"""What the centre is fitted to."""

from dataclasses import dataclass

from kertile._model.sampling import ByRow
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Observations(ByRow):
    points: Array
    targets: Array  # Warped, and less the effects of the row's categories.
    noise: Array  # Their variance,
    factors: Array  # which is this much larger for being an outlier.
    y: Array  # What a row tells its neighbours.
    weights: Array  # How many observations each row counts as.
    groups: Rows
    folds: Rows  # Rows with the same number are held out together.

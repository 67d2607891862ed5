"""A row as the stages see it."""

from dataclasses import dataclass

import numpy as np

from kertile._inputs.columns import Kind
from kertile._inputs.data import TrainingData
from kertile._model.encoding import Encoding, fit_encoding
from kertile._model.sampling import ByRow, in_blocks
from kertile._model.warping import InputWarp, fit_input_warp, soft_clip
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Inputs(ByRow):
    standard: Array  # The features, standardised,
    unskewed: Array  # then without their skew,
    bounded: Array  # and then clipped softly.
    labels: Rows  # The codes of the categories that are random effects.


@dataclass(frozen=True)
class InputMap:
    encoding: Encoding
    warp: InputWarp

    def apply(self, X: Array) -> Inputs:
        return self.from_features(self.encoding.apply(X), X)

    def from_features(self, features: Array, X: Array) -> Inputs:
        labels = X[:, self.encoding.labelled].astype(np.intp)
        return self.from_standard(self.warp.standardise(features), labels)

    def from_standard(self, standard: Array, labels: Rows) -> Inputs:
        unskewed = in_blocks(self.warp.unskew, standard)
        return Inputs(standard, unskewed, in_blocks(soft_clip, unskewed), labels)


def fit_inputs(
    data: TrainingData, kinds: list[Kind], time: int | None
) -> tuple[InputMap, Inputs] | None:
    """Also return the training rows' inputs. None if no column tells rows apart."""
    encoding, features = fit_encoding(data, kinds, time)
    if not features.size:
        return None
    input_map = InputMap(encoding, fit_input_warp(features, data.weights))
    return input_map, input_map.from_features(features, data.X)


@dataclass(frozen=True)
class Sample(ByRow):
    """Training rows, in the order of their targets, whose median is 0."""

    inputs: Inputs
    y: Array
    weights: Array  # How many observations each counts as.
    groups: Rows  # Without groups, each row is its own.
    clusters: Rows  # Rows with the same number may have much the same error.

    def __len__(self) -> int:
        return len(self.y)

"""The kernel's parameters: their priors, the optimiser's flat vector, and what they mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds

from kertile._model import settings
from kertile._model.kernel.metric import Metric, Mixture
from kertile._model.kernel.segments import Segments
from kertile._types import Array


class Parameters(NamedTuple):
    """All are 0 for an isotropic kernel and constant noise; all but `mix` and `skew` are logs."""

    amplitudes: Array  # Smooth, rough, and the noise that a group shares.
    noise: Array
    noise_slopes: Array
    skew: Array
    zooms: Array  # For each term.
    scales: Array  # For each term and input.
    mix: Array
    steepness: Array  # For each segment of each input.


@dataclass(frozen=True)
class Layout:
    """Where each parameter lies in the optimiser's vector, in what unit, and with what prior."""

    shapes: list[tuple[int, ...]]
    ends: list[int]
    units: Array
    precision: Array
    bounds: Bounds

    def unpack(self, vector: Array) -> Parameters:
        values = vector * self.units
        spans = zip([0, *self.ends], self.ends, self.shapes, strict=False)
        return Parameters(*(values[first:last].reshape(shape) for first, last, shape in spans))

    def pack(self, parameters: Parameters) -> Array:
        return np.concatenate([part.ravel() for part in parameters]) / self.units

    def pack_slopes(self, slopes: Parameters) -> Array:
        return self.pack(slopes) * self.units**2


def lay_out(segments: Segments) -> Layout:
    count = len(segments.offsets)
    mixed = count if 1 < count <= settings.MOST_MIXED else 0
    table = (
        ((3,), settings.AMPLITUDE_PRIOR),
        ((1,), settings.NOISE_PRIOR),
        ((count,), settings.NOISE_SLOPE_PRIOR),
        ((1,), settings.SKEW_PRIOR),
        ((2,), settings.ZOOM_PRIOR),
        ((2, count), settings.SCALE_PRIOR),
        ((mixed, mixed), settings.MIX_PRIOR),
        ((len(segments.starts),), settings.STEEPNESS_PRIOR),
    )
    shapes, priors = zip(*table, strict=True)
    sizes = [int(np.prod(shape)) for shape in shapes]
    deviation, units, largest = np.repeat(priors, sizes, axis=0).T
    bounds = Bounds(-largest / units, largest / units)
    return Layout(list(shapes), np.cumsum(sizes).tolist(), units, (units / deviation) ** 2, bounds)


@dataclass(frozen=True)
class Noise:
    """A variance whose logarithm is linear in the inputs. `least` is always added to it."""

    level: float
    slopes: Array
    least: float

    def variance(self, inputs: Array) -> Array:
        return np.exp(np.minimum(self.level + inputs @ self.slopes, settings.MOST_LOG_NOISE))


@dataclass(frozen=True)
class Kernel:
    metric: Metric
    mixture: Mixture
    noise: Noise
    skew: float  # Of the target's warp.


def make_kernel(segments: Segments, parameters: Parameters, grouped: bool, rounded: bool) -> Kernel:
    count = len(segments.offsets)
    scales = np.exp(parameters.scales + parameters.zooms[:, None])
    scales *= settings.START_DISTANCE / np.array([[np.sqrt(count)], [count]])
    rises = segments.lengths * np.exp(parameters.steepness)
    amplitudes = np.exp(parameters.amplitudes + settings.LOG_AMPLITUDES) * (1, 1, grouped)
    least = settings.ROUNDING_NOISE * (10 + amplitudes.sum())
    return Kernel(
        Metric(segments, scales, parameters.mix, rises),
        Mixture._make([*amplitudes.tolist(), rounded]),
        Noise(parameters.noise[0] + settings.LOG_NOISE, parameters.noise_slopes, least),
        parameters.skew[0],
    )

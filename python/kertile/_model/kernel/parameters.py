"""The kernel's parameters: their priors, the optimiser's flat vector, and what they mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds

from kertile._model import settings
from kertile._model.kernel.metric import Metric
from kertile._model.kernel.segments import Segments
from kertile._model.kernel.terms import NO_LABEL, Term
from kertile._types import Array, Rows


class Parameters(NamedTuple):
    """All are 0 for an isotropic kernel and constant noise; most are logarithms."""

    amplitudes: Array  # Smooth, rough, and the noise that a group shares.
    label_amplitudes: Array  # For each label: of its values' own smooth, rough and linear terms.
    noise: Array
    noise_slopes: Array
    skew: Array
    zooms: Array  # For the smooth, the rough and the linear term.
    scales: Array  # For the first two, and each input.
    linear: Array
    rawness: Array
    mix: Array
    steepness: Array  # For each segment of each input.


@dataclass(frozen=True)
class Structure:
    """What the data settle before any parameter is learned."""

    segments: Segments
    slopes: Array  # The prior deviation of each feature's slope.
    labels: Rows  # Those that get terms.
    grouped: bool
    rows: int
    skew: float  # Where it starts,
    skews: tuple[float, float]  # and how far it may go.


@dataclass(frozen=True)
class Layout:
    """Where each parameter lies in the optimiser's vector, in what unit, and with what prior."""

    structure: Structure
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


def lay_out(structure: Structure) -> Layout:
    count = len(structure.slopes)
    mixed = count if 1 < count <= settings.MOST_MIXED else 0
    table = (
        ((3,), settings.AMPLITUDE_PRIOR),
        ((len(structure.labels), 3), settings.AMPLITUDE_PRIOR),
        ((1,), settings.NOISE_PRIOR),
        ((count,), settings.NOISE_SLOPE_PRIOR),
        ((1,), settings.SKEW_PRIOR),
        ((3,), settings.ZOOM_PRIOR),
        ((2, count), settings.SCALE_PRIOR),
        ((count,), settings.SLOPE_PRIOR),
        ((count,), settings.RAWNESS_PRIOR),
        ((mixed, mixed), settings.MIX_PRIOR),
        ((len(structure.segments.starts),), settings.STEEPNESS_PRIOR),
    )
    shapes, priors = zip(*table, strict=True)
    sizes = [int(np.prod(shape)) for shape in shapes]
    deviation, units, largest = np.repeat(priors, sizes, axis=0).T
    ends, low, high = np.cumsum(sizes).tolist(), -largest, largest
    places = dict(zip(Parameters._fields, map(slice, [0, *ends], ends), strict=True))
    low[places["skew"]], high[places["skew"]] = structure.skews
    low[places["rawness"]] = 0
    for part in deviation, units:
        part[places["noise_slopes"]] *= min(
            1, np.sqrt(structure.rows / count / settings.NOISE_ROWS)
        )
    precision, bounds = (units / deviation) ** 2, Bounds(low / units, high / units)
    return Layout(structure, list(shapes), ends, units, precision, bounds)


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
    terms: list[Term]
    stretch: Array  # Puts all coordinates on one Euclidean scale.
    group: float  # The variance of the noise that the rows of a group have in common.
    noise: Noise
    skew: float  # Of the target's warp.
    rounded: bool  # A second Matérn term takes the Manhattan one's place.


def make_kernel(layout: Layout, parameters: Parameters, rounded: bool) -> Kernel:
    structure = layout.structure
    segments, count = structure.segments, len(structure.slopes)
    scales = np.exp(parameters.scales + parameters.zooms[:2, None])
    scales *= settings.START_DISTANCE / np.array([[np.sqrt(count)], [count]])
    linear = np.exp(parameters.linear + parameters.zooms[2]) * structure.slopes
    rises = segments.lengths * np.exp(parameters.steepness)
    smooth, rough, group = np.exp(parameters.amplitudes + settings.LOG_AMPLITUDES).tolist()
    own = np.exp(parameters.label_amplitudes + settings.LOG_LABEL_AMPLITUDES)
    shared = ("matern", smooth), ("matern" if rounded else "manhattan", rough), ("linear", 1.0)
    terms = [Term("constant", 0, 0, NO_LABEL, 1.0)]
    for part, (formula, amplitude) in enumerate(shared):
        terms.append(Term(formula, part * count, count, NO_LABEL, amplitude))
        for label, size in enumerate(own[:, part].tolist(), 3 * count):
            terms.append(Term(formula, part * count, count, label, size))
    # Near 0, half the squared distance in a linear term is a third of the Matérn term's.
    stretch = np.r_[np.sqrt([smooth, rough, 1 / 3]).repeat(count), np.zeros(len(own))]
    size = smooth + rough + group + own[:, :2].sum() + linear @ linear * (1 + own[:, 2].sum())
    noise = Noise(
        parameters.noise[0] + settings.LOG_NOISE,
        parameters.noise_slopes,
        settings.ROUNDING_NOISE * (10 + size),
    )
    metric = Metric(
        segments, scales, parameters.mix, rises, linear, parameters.rawness, structure.labels
    )
    return Kernel(
        metric, terms, stretch, group * structure.grouped, noise, parameters.skew[0], rounded
    )


def amplitude_slopes(kernel: Kernel, by_term: Array) -> tuple[Array, Array]:
    """Turn the slopes of the terms, the group's last, into those of the two kinds of amplitudes."""
    count = len(kernel.terms)
    table = (by_term[:count] * [term.amplitude for term in kernel.terms])[1:].reshape(3, -1)
    return np.r_[table[:2, 0], by_term[count:].sum() * kernel.group], table[:, 1:].T

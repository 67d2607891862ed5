"""The kernel's parameters: their priors, the optimiser's flat vector, and what they mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds

from kertile._model import settings
from kertile._model.kernel.metric import Metric, MetricSlopes
from kertile._model.kernel.segments import Segments
from kertile._model.kernel.terms import UNUSED, Term
from kertile._types import Array, Flags, Rows


class Parameters(NamedTuple):
    """All are 0 for an isotropic kernel and constant noise; most are logarithms."""

    amplitudes: Array  # Of each curved term, and of the noise that a group shares.
    label_amplitudes: Array  # For each label: of its values' own curved and linear terms.
    noise: Array
    noise_slopes: Array
    skew: Array
    zooms: Array  # For each curved term, and the linear one.
    scales: Array  # For each curved term and each input,
    tilts: Array  # as are these,
    bends: Array  # and for each wave in the steepness of its map, these.
    linear: Array
    rawness: Array
    mix: Array  # For each term that mixes its inputs.
    steepness: Array  # For each of the others, and each segment of each input.


_BY_TERM = ("scales", "tilts", "bends", "mix", "steepness")  # On their first axis,
_THEN_SHARED = ("amplitudes", "label_amplitudes", "zooms")  # and on their last, before one more.


def mean_kernel(members: list[Parameters]) -> Parameters:
    """Lay the members' curved terms end to end, and average what all terms share."""
    mean = {}
    for name, parts in zip(Parameters._fields, zip(*members, strict=True), strict=True):
        if name in _BY_TERM:
            mean[name] = np.concatenate(parts)
        elif name in _THEN_SHARED:
            own = [part[..., :-1] - (name != "zooms") * np.log(len(parts)) for part in parts]
            mean[name] = np.hstack([*own, np.mean([part[..., -1:] for part in parts], axis=0)])
        else:
            mean[name] = np.mean(parts, axis=0)
    return Parameters(**mean)


def without_last_term(parameters: Parameters) -> Parameters:
    """It is one that mixes its inputs."""
    fields = parameters._asdict()
    return parameters._replace(
        **{name: fields[name][:-1] for name in _BY_TERM if name != "steepness"},
        **{name: np.delete(fields[name], -2, axis=-1) for name in _THEN_SHARED},
    )


@dataclass(frozen=True)
class Structure:
    """What the data settle before any parameter is learned."""

    curved: tuple[settings.Curved, ...]
    segments: Segments
    slopes: Array  # The prior deviation of each feature's slope.
    labels: Rows  # Those that get terms.
    grouped: bool
    rows: int
    skew: float  # Where it starts,
    skews: tuple[float, float]  # and how far it may go.
    is_raw: bool = False  # A line has shown that the raw inputs are the better ones.
    signal: float = 1.0  # The share of the variance that is not noise, once that is known.

    @property
    def mixes(self) -> Flags:
        """A Manhattan term has thresholds, and the others mix their inputs."""
        return np.array([kind.formula != "manhattan" for kind in self.curved])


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
    count, curved, mixes = len(structure.slopes), len(structure.curved), structure.mixes
    mixed = count if 1 < count <= settings.MOST_MIXED else 0
    table = (
        ((curved + 1,), settings.AMPLITUDE_PRIOR),
        ((len(structure.labels), curved + 1), settings.AMPLITUDE_PRIOR),
        ((1,), settings.NOISE_PRIOR),
        ((count,), settings.NOISE_SLOPE_PRIOR),
        ((1,), settings.SKEW_PRIOR),
        ((curved + 1,), settings.ZOOM_PRIOR),
        ((curved, count), settings.SCALE_PRIOR),
        ((curved, count), settings.TILT_PRIOR),
        ((curved, settings.BEND_WAVES, count), settings.BEND_PRIOR),
        ((count,), settings.SLOPE_PRIOR),
        ((count,), settings.RAWNESS_PRIOR),
        ((mixes.sum(), mixed, mixed), settings.MIX_PRIOR),
        (((~mixes).sum(), len(structure.segments.starts)), settings.STEEPNESS_PRIOR),
    )
    shapes, priors = zip(*table, strict=True)
    sizes = [int(np.prod(shape)) for shape in shapes]
    deviation, units, largest = np.repeat(priors, sizes, axis=0).T
    ends, low, high = np.cumsum(sizes).tolist(), -largest, largest
    places = dict(zip(Parameters._fields, map(slice, [0, *ends], ends), strict=True))
    low[places["skew"]], high[places["skew"]] = structure.skews
    low[places["rawness"]] = 0
    trust = min(1, np.sqrt(structure.rows / count / settings.ROWS_A_SHAPE))
    # The tilts' prior is that of their sum, or the envelope would swing wider with each input.
    bends = structure.signal**2
    if count <= settings.CURVE_INPUTS:
        bends = settings.CURVE_BENDS * min(structure.rows / settings.CURVE_ROWS, 1)
    factors = {"noise_slopes": 1, "bends": bends, "tilts": count**-0.5}
    for name, factor in factors.items():
        deviation[places[name]] *= trust * factor
        units[places[name]] *= trust * factor
    deviation[places["rawness"]] = np.inf if structure.is_raw else settings.RAWNESS_PRIOR.deviation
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
    rounded: bool  # A Gaussian term, without thresholds, takes the Manhattan one's place.


def _make_metric(structure: Structure, parameters: Parameters, rounded: bool) -> Metric:
    segments, count, mixes = structure.segments, len(structure.slopes), structure.mixes
    zooms = parameters.zooms[:-1] + [kind.zoom for kind in structure.curved]
    scales = np.exp(parameters.scales + zooms[:, None])
    scales *= settings.START_DISTANCE / np.where(mixes, np.sqrt(count), count)[:, None]
    steepness = np.sum(parameters.bends[:, :, segments.owners] * segments.waves, axis=1)
    steepness[~mixes] += parameters.steepness * (not rounded)
    rises = segments.usual_rises * np.exp(steepness)
    heights = rises.cumsum(axis=1) - rises
    mix = np.zeros((len(mixes), *parameters.mix.shape[1:]))
    mix[mixes] = parameters.mix
    return Metric(
        segments=segments,
        heights=heights - heights[:, segments.firsts[segments.owners]],
        rises=rises,
        scales=scales,
        mix=mix,
        tilts=parameters.tilts,
        linear=np.exp(parameters.linear + parameters.zooms[-1]) * structure.slopes,
        rawness=parameters.rawness,
        labels=structure.labels,
    )


def make_kernel(layout: Layout, parameters: Parameters, rounded: bool) -> Kernel:
    structure, count = layout.structure, len(layout.structure.slopes)
    metric, curved = _make_metric(structure, parameters, rounded), structure.curved
    starts = [*(kind.amplitude for kind in curved), settings.LOG_GROUP_AMPLITUDE]
    *sizes, group = np.exp(parameters.amplitudes + starts).tolist()
    starts = [settings.LOG_LABEL_AMPLITUDES[0]] * len(curved) + [settings.LOG_LABEL_AMPLITUDES[1]]
    own, envelopes = np.exp(parameters.label_amplitudes + starts), metric.envelope_span
    shared = [
        ("gaussian" if rounded and kind == settings.ROUGH else kind.formula, size, envelope)
        for envelope, (kind, size) in enumerate(zip(curved, sizes, strict=True), envelopes.start)
    ]
    terms = [Term("constant", 0, 0, UNUSED, 1.0)]
    for part, (formula, amplitude, envelope) in enumerate([*shared, ("linear", 1.0, UNUSED)]):
        terms.append(Term(formula, part * count, count, UNUSED, amplitude, envelope))
        for label, size in enumerate(own[:, part].tolist(), envelopes.stop):
            terms.append(Term(formula, part * count, count, label, size, envelope))
    # Near 0, half the squared distance in a linear term is a third of the Matérn term's.
    stretch = np.r_[np.sqrt([*sizes, 1 / 3]).repeat(count), np.zeros(len(curved) + len(own))]
    size = sum(sizes) + group + own[:, :-1].sum()
    size += metric.linear @ metric.linear * (1 + own[:, -1].sum())
    noise = Noise(
        parameters.noise[0] + settings.LOG_NOISE,
        parameters.noise_slopes,
        settings.ROUNDING_NOISE * (10 + size),
    )
    return Kernel(
        metric, terms, stretch, group * structure.grouped, noise, parameters.skew[0], rounded
    )


def kernel_slopes(
    structure: Structure, kernel: Kernel, by_term: Array, by_metric: MetricSlopes
) -> dict[str, Array]:
    """Turn the slopes of the terms, the group's last, and of the metric into the parameters'."""
    count, segments, mixes = len(kernel.terms), structure.segments, structure.mixes
    table = (by_term[:count] * [term.amplitude for term in kernel.terms])[1:]
    table = table.reshape(len(mixes) + 1, -1)
    return {
        "amplitudes": np.r_[table[:-1, 0], by_term[count:].sum() * kernel.group],
        "label_amplitudes": table[:, 1:].T,
        "zooms": np.r_[by_metric.scales.sum(axis=1), by_metric.linear.sum()],
        "scales": by_metric.scales,
        "tilts": by_metric.tilts,
        "bends": np.add.reduceat(by_metric.rises[:, None] * segments.waves, segments.firsts, 2),
        "linear": by_metric.linear,
        "rawness": by_metric.rawness,
        "mix": by_metric.mix[mixes],
        "steepness": by_metric.rises[~mixes] * (not kernel.rounded),
    }

"""A search for the kernel's parameters, and the steps that it can take."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kertile._model import settings
from kertile._model.effects import EffectsFit, Normal
from kertile._model.inputs import Sample
from kertile._model.kernel.blocks import Pilot, fit_pilot, neighbourhoods, refit_effects
from kertile._model.kernel.descent import descend
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.parameters import (
    Kernel,
    Layout,
    Parameters,
    lay_out,
    make_kernel,
    mean_kernel,
    without_last_term,
)
from kertile._model.kernel.start import first_effects, first_vector, fit_line, guess_structure
from kertile._model.sampling import block_bounds, deal, evenly
from kertile._model.warping import TargetWarp, WarpFamily
from kertile._types import Array, Rows


@dataclass(frozen=True)
class Search:
    sample: Sample
    layout: Layout
    warps: WarpFamily
    threads: int
    vector: Array
    effects: EffectsFit
    factors: Array  # Of each row's noise.
    rounded: bool = False
    value: float = np.inf  # Of the objective, in log likelihoods.

    @property
    def kernel(self) -> Kernel:
        return make_kernel(self.layout, self.layout.unpack(self.vector), self.rounded)

    @property
    def warp(self) -> TargetWarp:
        return self.warps.member(self.layout.unpack(self.vector).skew[0])

    @cached_property
    def _shifts(self) -> Normal:
        return self.effects.without_own_row()

    def _objective(self, blocks: list[Rows], among: int = 0) -> Objective:
        """The blocks may stand for `among` rows, and then bear only their share of the prior."""
        blocks = [block for block in blocks if len(block)]
        places = np.concatenate(blocks)
        rows = self.sample[places]
        prior_share = len(places) / among if among else 1
        whole = min(among or len(places), settings.SKEW_ROWS)
        cost = settings.SKEW_COST * min(whole, settings.BLOCK_ROWS) / whole * len(places)
        # Among groups, a row given the others would be given its own group.
        emphasis = settings.EMPHASIS * min(among / settings.EMPHASIS_ROWS, 1)
        return Objective(
            rows=rows,
            edges=block_bounds(blocks),
            placed=self.layout.structure.segments.place(rows.inputs.bounded),
            effects=Normal(*(part[places] for part in self._shifts)),
            factors=self.factors[places],
            layout=replace(self.layout, precision=self.layout.precision * prior_share),
            warps=self.warps,
            skew_precision=cost,
            threads=self.threads,
            rounded=self.rounded,
            emphasis=0.0 if self.layout.structure.grouped else emphasis,
        )

    def _value(self, blocks: list[Rows]) -> float:
        """Return the objective on these blocks, in log likelihoods."""
        objective = self._objective(blocks)
        return objective(self.vector)[0] / objective.unit

    def improve(self, blocks: list[Rows], steps: int) -> "Search":
        objective = self._objective(blocks)
        vector, value = objective.improve(self.vector, steps)
        return replace(self, vector=vector, value=value / objective.unit)

    def improve_in_turns(self, blocks: list[Rows], size: int) -> "Search":
        """Take stochastic steps, each on the next few blocks. This leaves the value unknown."""
        among = len(np.unique(np.concatenate(blocks)))
        firsts = range(0, len(blocks), size)
        parts = (self._objective(blocks[first : first + size], among) for first in firsts)
        vector = descend(parts, len(firsts), self.vector, self.layout.bounds)
        return replace(self, vector=vector, value=np.inf)

    def shaken(self, random: np.random.Generator) -> "Search":
        """Start elsewhere, so as to end at another of the many kernels that fit as well."""
        moved = self.layout.unpack(self.vector)
        moved.scales[:] += settings.SHAKE * random.normal(size=moved.scales.shape)
        return self.at(self.layout, moved)

    def at(self, layout: Layout, parameters: Parameters) -> "Search":
        vector = np.clip(layout.pack(parameters), layout.bounds.lb, layout.bounds.ub)
        return replace(self, layout=layout, vector=vector)

    def with_known_signal(self) -> "Search":
        """Narrow the prior of the bends as far as noise would shape them."""
        signal = max(1 - np.exp(self.kernel.noise.level), settings.LEAST_SIGNAL)
        layout = lay_out(replace(self.layout.structure, signal=signal))
        return self.at(layout, self.layout.unpack(self.vector))

    def without_idle_term(self, blocks: list[Rows]) -> "Search":
        """Drop the fine term if noise does as well. It would cost time, and roughen the centre."""
        structure, parameters = self.layout.structure, self.layout.unpack(self.vector)
        if structure.curved[-1] != settings.FINE:
            return self
        size = parameters.amplitudes[-2] + settings.FINE.amplitude - settings.LOG_NOISE
        noise = np.logaddexp(parameters.noise, size + np.log(settings.FINE_NOISE))
        layout = lay_out(replace(structure, curved=structure.curved[:-1]))
        without = self.at(layout, without_last_term(parameters)._replace(noise=noise))
        kept, dropped = self._value(blocks), without._value(blocks)
        return without if dropped < kept + settings.FINE_EVIDENCE else self

    def pilot(self, blocks: list[Rows] | None = None) -> Pilot:
        """Fit these blocks, or else all rows by their neighbourhoods."""
        kernel, sample = self.kernel, self.sample
        rows = np.concatenate(blocks) if blocks else slice(None)
        found, targets = kernel.metric.points(sample.inputs[rows]), self.warp.apply(sample.y)
        points = np.zeros((len(sample), found.shape[1]))
        points[rows] = found
        blocks = blocks or neighbourhoods(kernel, points)
        return fit_pilot(kernel, sample, points, targets, self.effects, blocks, self.threads)

    def held_out(self) -> Array:
        """Return each row's target as the other rows predict it."""
        warp = self.warp
        return warp.invert(warp.apply(self.sample.y) - self.pilot().residuals)

    def with_new_effects(self) -> "Search":
        if not self.effects.columns:
            return self
        return replace(self, effects=refit_effects(self.sample, self.pilot(), self.effects))

    def with_new_factors(self) -> "Search":
        return replace(self, factors=self.pilot().factors)


def pool(searches: list[Search]) -> Search:
    """Return the mean of their kernels, which has all their curved terms."""
    first = searches[0]
    structure = first.layout.structure
    layout = lay_out(
        replace(
            structure,
            curved=tuple(kind for each in searches for kind in each.layout.structure.curved),
        )
    )
    mean = mean_kernel([search.layout.unpack(search.vector) for search in searches])
    return replace(first, layout=layout, vector=layout.pack(mean))


def start_search(sample: Sample, rows: Rows, warps: WarpFamily, threads: int) -> Search:
    """Take the first steps, on blocks from all over these rows."""
    line = fit_line(sample[rows[evenly(len(rows), settings.REFERENCE_ROWS)]], warps)
    layout = lay_out(guess_structure(sample, line, warps))
    targets = warps.member(line.skew).apply(sample.y)
    effects = first_effects(sample, targets)
    rows = rows[evenly(len(rows), settings.FIRST_ROWS)]
    left = (targets - effects.without_own_row().mean)[rows]
    vector = first_vector(layout, line, sample.inputs.bounded[rows], left)
    search = Search(sample, layout, warps, threads, vector, effects, np.ones(len(sample)))
    search = search.improve(deal(rows, settings.FIRST_BLOCK_ROWS), settings.FIRST_STEPS)
    return search.with_known_signal().with_new_effects()

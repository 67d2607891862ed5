"""A search for the kernel's parameters, and the steps that it can take."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.effects import EffectsFit, Normal
from kertile._model.inputs import Sample
from kertile._model.kernel.blocks import Pilot, fit_pilot, neighbourhoods, refit_effects
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.parameters import Kernel, Layout, lay_out, make_kernel
from kertile._model.kernel.start import first_effects, first_vector, guess_structure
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
    rounded: bool
    value: float = np.inf  # Of the objective, in log likelihoods.

    @property
    def kernel(self) -> Kernel:
        return make_kernel(self.layout, self.layout.unpack(self.vector), self.rounded)

    @property
    def warp(self) -> TargetWarp:
        return self.warps.member(self.layout.unpack(self.vector).skew[0])

    def improve(self, blocks: list[Rows], steps: int) -> "Search":
        blocks = [block for block in blocks if len(block)]
        places = np.concatenate(blocks)
        rows = self.sample[places]
        objective = Objective(
            rows=rows,
            edges=block_bounds(blocks),
            placed=self.layout.structure.segments.place(rows.inputs.bounded),
            effects=Normal(*(part[places] for part in self.effects.without_own_row())),
            factors=self.factors[places],
            layout=self.layout,
            warps=self.warps,
            threads=self.threads,
            rounded=self.rounded,
        )
        vector, value = objective.improve(self.vector, steps)
        return replace(self, vector=vector, value=value / objective.unit)

    def pilot(self, blocks: list[Rows] | None = None) -> Pilot:
        """Fit these blocks, or else all rows by their neighbourhoods."""
        kernel, sample = self.kernel, self.sample
        points, targets = kernel.metric.points(sample.inputs), self.warp.apply(sample.y)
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


def start_search(
    sample: Sample, rows: Rows, warps: WarpFamily, threads: int, *, rounded: bool = False
) -> Search:
    """Take the first steps, on blocks from all over these rows."""
    structure = guess_structure(sample, rows, warps)
    layout, targets = lay_out(structure), warps.member(structure.skew).apply(sample.y)
    effects = first_effects(sample, targets)
    rows = rows[evenly(len(rows), settings.FIRST_ROWS)]
    left = (targets - effects.without_own_row().mean)[rows]
    vector = first_vector(layout, sample.inputs[rows], left)
    search = Search(sample, layout, warps, threads, vector, effects, np.ones(len(sample)), rounded)
    search = search.improve(deal(rows, settings.FIRST_BLOCK_ROWS), settings.STEPS[0])
    return search.with_new_effects()

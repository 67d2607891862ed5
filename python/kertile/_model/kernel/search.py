"""A search for the kernel's parameters, and the steps that it can take."""

from dataclasses import dataclass, replace

import numpy as np

from kertile._model import settings
from kertile._model.effects import EffectsFit, Normal
from kertile._model.inputs import Sample
from kertile._model.kernel.blocks import Pilot, fit_pilot, neighbourhoods, refit_effects
from kertile._model.kernel.descent import descend
from kertile._model.kernel.objective import Objective
from kertile._model.kernel.parameters import Kernel, Layout, lay_out, make_kernel
from kertile._model.kernel.start import first_effects, first_vector, fit_line, guess_structure
from kertile._model.sampling import block_bounds, deal, evenly, scattered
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

    def _objective(self, blocks: list[Rows], prior_share: float = 1.0) -> Objective:
        blocks = [block for block in blocks if len(block)]
        places = np.concatenate(blocks)
        rows = self.sample[places]
        return Objective(
            rows=rows,
            edges=block_bounds(blocks),
            placed=self.layout.structure.segments.place(rows.inputs.bounded),
            effects=Normal(*(part[places] for part in self.effects.without_own_row())),
            factors=self.factors[places],
            layout=replace(self.layout, precision=self.layout.precision * prior_share),
            warps=self.warps,
            threads=self.threads,
            rounded=self.rounded,
        )

    def improve(self, blocks: list[Rows], steps: int) -> "Search":
        objective = self._objective(blocks)
        vector, value = objective.improve(self.vector, steps)
        return replace(self, vector=vector, value=value / objective.unit)

    def improve_in_turns(self, blocks: list[Rows]) -> "Search":
        """Take stochastic steps, each on a few of the blocks. This leaves the value unknown."""
        batches = deal(scattered(len(blocks)), settings.BATCH_BLOCKS)
        parts = [
            self._objective([blocks[index] for index in batch], 1 / len(batches))
            for batch in batches
        ]
        return replace(self, vector=descend(parts, self.vector, self.layout.bounds), value=np.inf)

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
    search = search.improve(deal(rows, settings.FIRST_BLOCK_ROWS), settings.STEPS[0])
    return search.with_new_effects()

"""The text of the SVRs' `summary()`: each level's choice, and its loss beside a constant's."""

from dataclasses import dataclass

import numpy as np

from kertile._estimators.summary import SummaryMixin, paragraph, saving, table
from kertile._inputs.data import TrainingData
from kertile._losses import Loss
from kertile._types import Array
from kertile._validation.splits import Split


@dataclass(frozen=True)
class Search:
    rows: int
    splits: int  # None are needed if lam and width are given.
    constant: Array  # Each level's loss, as a mean over the splits.
    column_weights: Array | None = None


def describe_search(
    data: TrainingData, splits: list[Split], loss: Loss, levels: Array, column_weights: Array
) -> Search:
    losses = np.zeros(len(levels))
    with np.errstate(over="ignore", invalid="ignore"):
        for train, test in splits:
            constants = loss.sample_levels(data.y[train], data.weights[train], levels)
            predictions = np.broadcast_to(constants, (len(test), len(levels)))
            losses += loss.means(data.y[test], predictions, levels, data.weights[test])
    return Search(len(data), len(splits), losses / max(len(splits), 1), column_weights)


class SummarisedSVR(SummaryMixin):
    lam_: Array | float
    width_: Array | float
    duality_gap_: Array | float
    support_vectors_: Array
    cv_results_: dict[str, Array]
    _kernel_: str
    _search_: Search | None  # None in a model of format 1.

    @property
    def column_weights_(self) -> Array:
        """The factor of each scaled column in the kernel's distance."""
        weights = self._search_.column_weights if self._search_ else None
        return np.ones(self.support_vectors_.shape[1]) if weights is None else weights

    def _describe_weights(self) -> str:
        weights = self.column_weights_
        if np.ptp(weights) == 0:
            return "alike"
        return f"from {weights.min():.2g} to {weights.max():.2g} (see column_weights_)"

    def _sections(self) -> list[str]:
        search, name = self._search_, type(self).__name__
        heading = paragraph(
            f"{name}, fitted to {search.rows:,} rows." if search else f"{name}, from kertile 0.1.",
            f"Its {self._kernel_} kernel reads every column as a number and weighs them",
            f"{self._describe_weights()},",
            f"and it keeps {len(self.support_vectors_):,} rows as support vectors.",
        )
        rows = [["level", "lam", "width", "duality gap"]]
        choices = np.column_stack([self.levels_, self.lam_, self.width_, self.duality_gap_])
        choices = choices[np.unique(self._columns_, return_index=True)[1]]
        rows += [[f"{level:.6g}", *(f"{v:.3g}" for v in values)] for level, *values in choices]
        if search is None:
            return [heading, table(rows), "Fit it again to see its loss beside a constant's."]
        if not search.splits:
            return [heading, table(rows), "No rows were held out, since lam and width were given."]
        rows[0] += ["loss", "constant's", "saved"]
        for row, choice, constant in zip(rows[1:], choices, search.constant.tolist(), strict=True):
            loss = self._validated_loss(choice[:3])
            if loss is None:
                row += ["-", f"{constant:.4g}", "-"]
            else:
                row += [f"{loss:.4g}", f"{constant:.4g}", saving(loss, constant)]
        ending = paragraph(
            f"Rows were held out by the splits of cv, {search.splits:,} in all.",
            "The same splits chose lam and width, so new rows may do a little worse.",
        )
        if len(np.unique(self.cv_results_["level"])) < len(choices):
            ending += "\n" + paragraph("A level without a loss took the choice of the nearest.")
        return [heading, table(rows), ending]

    def _validated_loss(self, choice: Array) -> float | None:
        """`choice` is a level with its λ and width. Of many levels, only some are searched."""
        points = np.column_stack([self.cv_results_[key] for key in ("level", "lam", "width")])
        losses = self.cv_results_["mean_loss"][np.all(points == choice, axis=1)]
        return float(losses[0]) if len(losses) else None

"""The scores of a backtest by horizon. Its public home is `kertile`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from kertile._backtests import joint_loss, side_sign
from kertile._parameters import is_integer, refuse
from kertile._types import Array, Rows
from kertile._validation.origins import Moments
from kertile.metrics import expectile_loss, interval_coverage, quantile_coverage, quantile_loss

Kind = Literal["quantile", "expectile", "lower", "upper"]

_PRINTED_LINES = 10


class Scores(NamedTuple):
    """The scores of ranges of horizons, with an entry for each range."""

    first: Moments
    last: Moments
    counts: Rows
    loss: Array
    coverage: Array


@dataclass(frozen=True, eq=False, repr=False)
class BacktestResult:
    """The forecasts of `backtest`, and their scores. It prints as a short table.

    Attributes
    ----------
    rows, origins, horizons, targets, predictions : array
        For each forecast: its row's position in X, its origin, how far ahead of that it lies, its
        target, and what `predict` gave. Dates with a zone are on their local clock.
    steps : array
        The distinct horizons, ascending.
    loss : array
        For each of `steps`: the model's own loss, or `kertile.risk.joint_loss` for `TailRisk`.
    coverage : array
        For each of `steps`: the share of targets between the outermost levels, below an only
        level, or short of the value at risk. Ties count as in `kertile.metrics.quantile_coverage`.
    levels : array
        The model's levels. For `TailRisk`, that of the value at risk.
    kind : str
        "quantile", "expectile", or the side of a `TailRisk`.
    """

    __module__ = "kertile"

    rows: Rows
    origins: Moments
    horizons: Moments
    targets: Array
    predictions: Array
    levels: Array
    kind: Kind

    @cached_property
    def _by_step(self) -> Scores:
        return self.pooled(len(self.rows))

    @property
    def steps(self) -> Moments:
        return self._by_step.first

    @property
    def loss(self) -> Array:
        return self._by_step.loss

    @property
    def coverage(self) -> Array:
        return self._by_step.coverage

    @property
    def breach_rate(self) -> Array:
        """For each of `steps`, the share of targets that are not covered."""
        return 1 - self.coverage

    @property
    def mean_loss(self) -> float:
        """The loss over all forecasts."""
        return self._loss(slice(None))

    @property
    def mean_coverage(self) -> float:
        """The coverage over all forecasts."""
        return self._coverage(slice(None))

    @property
    def nominal_coverage(self) -> float:
        """The coverage that a correct model has. Expectiles promise none, and give NaN."""
        if self.kind == "expectile":
            return np.nan
        return float(1 - self.levels[0] if self.kind == "lower" else _width(np.unique(self.levels)))

    def pooled(self, ranges: int) -> Scores:
        """Score at most so many ranges of horizons, each of equally many `steps` but the last.

        The result has `first`, `last`, `counts`, `loss` and `coverage`, with an entry for each.
        """
        if not is_integer(ranges) or ranges < 1:
            raise refuse("ranges", ranges, "a positive integer")
        order = np.argsort(self.horizons, kind="stable")
        horizons = self.horizons[order]
        starts = np.unique(horizons, return_index=True)[1]
        starts = starts[:: -(-len(starts) // ranges)]
        parts, ends = np.split(order, starts[1:]), np.r_[starts[1:], len(order)]
        loss, coverage = np.array([(self._loss(part), self._coverage(part)) for part in parts]).T
        return Scores(horizons[starts], horizons[ends - 1], ends - starts, loss, coverage)

    def _loss(self, some: Rows | slice) -> float:
        y, predictions = self.targets[some], self.predictions[some]
        if self.kind in ("quantile", "expectile"):
            metric = quantile_loss if self.kind == "quantile" else expectile_loss
            return float(metric(y, predictions, levels=self.levels))
        if np.any(side_sign(self.kind) * predictions[:, 1] >= 0):
            return np.nan
        return joint_loss(y, predictions, tail=1 - self.nominal_coverage, side=self.kind)

    def _coverage(self, some: Rows | slice) -> float:
        y = self.targets[some]
        columns = np.unique([self.levels.argmin(), self.levels.argmax()])
        columns = columns[np.argsort(self.levels[columns])]
        ends = self.predictions[some].reshape(len(y), -1)[:, columns]
        if self.kind == "expectile":
            return interval_coverage(y, ends) if len(columns) > 1 else float(np.mean(y <= ends.T))
        share = _width(np.asarray(quantile_coverage(y, ends, levels=self.levels[columns])))
        return 1 - share if self.kind == "lower" else share

    def __repr__(self) -> str:
        is_risk = self.kind in ("lower", "upper")

        def line(label: str, count: int, loss: float, coverage: float) -> tuple[str, ...]:
            return label, f"{count:,}", f"{loss:.4g}", f"{abs(is_risk - coverage):.1%}"

        names = ("joint loss", "breaches") if is_risk else (f"{self.kind} loss", "coverage")
        lines: list[tuple[str, ...]] = [("horizon", "rows", *names)]
        first, last, *scores = self.pooled(_PRINTED_LINES)
        numbers, unit = in_plain_units(np.array([first, last]))
        for ends, *values in zip(numbers.T, *scores, strict=True):
            label = "-".join(dict.fromkeys(f"{end:.5g}" for end in ends))
            lines.append(line(f"{label} {unit}".strip(), *values))
        lines.append(line("all", len(self.rows), self.mean_loss, self.mean_coverage))
        if self.kind != "expectile":
            lines.append(("nominal", "", "", f"{abs(is_risk - self.nominal_coverage):.1%}"))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, cells, widths)) for cells in lines)


def _width(ascending: Array) -> float:
    """Return the probability between the outermost levels, or below an only one."""
    return float(ascending[-1] - ascending[0] if len(ascending) > 1 else ascending[0])


def in_plain_units(horizons: Moments) -> tuple[Array, str]:
    """Return horizons as numbers, and the name of their unit if they are timedeltas."""
    if horizons.dtype.kind != "m":
        return horizons.astype(float), ""
    seconds = horizons / np.timedelta64(1, "s")
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    name = next((name for name, size in units.items() if seconds.max() > 2 * size), "seconds")
    return seconds / units.get(name, 1), name

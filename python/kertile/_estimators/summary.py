"""The text of `summary()`: what a fit made of the data, and whether to trust it."""

import textwrap
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from kertile._estimators.base import LevelEstimator
from kertile._estimators.fitted_levels import central_pairs
from kertile._estimators.updating import UpdatingEstimator
from kertile._inputs.columns import Column
from kertile._losses import QUANTILE
from kertile._model.report import Figures, Report, Scores
from kertile._types import Array

_WIDTH, _LONGEST_NAME, _MOST_COLUMNS = 88, 32, 20
_DURATIONS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_KINDS = {"number": "number", "category": "category", "time": "date or time"}
_HOLDINGS = {
    "singly": "one at a time",
    "groups": "by group, of which there are {:,}",
    "runs": "in {:,} runs, since they seem to be in time order",
    "splits": "by the splits of cv, {:,} in all",
}


class Summary(str):
    """Text that a notebook or a prompt shows as `print` does."""

    def __repr__(self) -> str:
        return str(self)


class SummaryMixin(LevelEstimator):
    @abstractmethod
    def _sections(self) -> list[str]:
        """Return the paragraphs and tables of one target's summary."""

    def summary(self) -> str:
        """Return a text that says how the data were read, and how well held-out rows were met.

        It is for people to read, and its layout may change. With several targets it covers each.
        """
        if hasattr(self, "estimators_"):
            models = [part for part in self.estimators_ if isinstance(part, SummaryMixin)]
            texts = [f"Target {at}: {model.summary()}" for at, model in enumerate(models)]
            return Summary("\n\n".join(texts))
        self._check_fitted()
        return Summary("\n\n".join(self._sections()))


def paragraph(*sentences: str) -> str:
    return textwrap.fill(" ".join(filter(None, sentences)), _WIDTH, break_on_hyphens=False)


def table(rows: Sequence[Sequence[str]], texts: int = 1) -> str:
    """The first row is the heading. The first `texts` columns are set left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * texts + [str.rjust] * (len(widths) - texts)
    lines = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def saving(loss: float, constant: float) -> str:
    return f"{1 - loss / constant:.1%}" if 0 < constant < np.inf else "-"


def _below(scores: Scores, at: int, rows: int) -> str:
    """Where targets tie with the prediction, a right level lies anywhere in a range."""
    below, at_most = f"{scores.below[at]:.1%}", f"{scores.at_most[at]:.1%}"
    ties = scores.at_most[at] - scores.below[at]
    return at_most if ties < max(0.005, 2 / rows) else f"{below} to {at_most}"


def _covered(scores: Scores, pair: Sequence[int]) -> str:
    return f"{scores.at_most[pair[1]] - scores.below[pair[0]]:.1%}"


def _chance(figures: Figures) -> str:
    return f"Chance alone moves their loss by about {max(figures.error, 0.01):.0%}."


def _reading(column: Column) -> str:
    if column.was_empty:
        return "empty"
    count = f" of {len(column.categories):,}" if column.kind == "category" else ""
    return _KINDS[column.kind] + count


class SummarisedRegressor(SummaryMixin, UpdatingEstimator):
    """Its `_fit` makes the report."""

    time_: str | int | None
    feature_importances_: Array
    _report_: Report | None  # None in a model of format 1.

    def _sections(self) -> list[str]:
        report, name = self._report_, type(self).__name__
        if report is None:
            return [
                f"{name}, from kertile 0.1",
                self._columns(None),
                paragraph("Fit it again to see how rows were held out, and their loss."),
            ]
        sections = [self._heading(report), self._columns(report.missing)]
        if report.held_out is None:
            return [
                *sections,
                paragraph(
                    "The model is a constant: the rows are too few, or y or X does not vary."
                ),
            ]
        sections += [
            *self._constraints("The figures are from before the constraints."),
            self._holding(report, report.held_out),
            *self._tables(report.held_out, report.levels),
        ]
        return sections + self._forecasts(report.forecasts, report.levels)

    def _heading(self, report: Report) -> str:
        stages, copies = self._model_.stages, report.rows - report.distinct
        later = len(stages.centre.y) - report.learned if stages else 0
        return paragraph(
            f"{type(self).__name__}, fitted to {report.rows:,} rows.",
            f"{copies:,} were copies, and were merged with their originals." if copies else "",
            f"partial_fit has added {later:,} since, which the figures leave out." if later else "",
            "The figures are from before calibrate." * hasattr(self, "calibration_scores_"),
        )

    def _name(self, index: int) -> str:
        if not hasattr(self, "feature_names_in_"):
            return f"x{index}"
        name = str(self.feature_names_in_[index])
        name = name if name and name.isprintable() and name == name.strip() else repr(name)
        half = _LONGEST_NAME // 2
        return name if len(name) <= _LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"

    def _columns(self, missing: Array | None) -> str:
        """Of a wide table, list the columns that are worth most, and count the rest."""
        order = np.argsort(-self.feature_importances_, kind="stable")
        rows = [["column", "read as", "missing", "worth"]]
        for at in order[:_MOST_COLUMNS]:
            gaps = "?" if missing is None else f"{missing[at]:.1%}" if missing[at] else "-"
            worth = f"{self.feature_importances_[at]:.1%}"
            rows.append([self._name(at), _reading(self._schema_[at]), gaps, worth])
        for kind, name in _KINDS.items():
            rest = [at for at in order[_MOST_COLUMNS:] if self._schema_[at].kind == kind]
            worth = f"{self.feature_importances_[rest].sum():.1%}"
            rows += [[f"({len(rest):,} more)", name, "", worth]] if rest else []
        return table(rows, texts=2)

    def _constraints(self, *remarks: str) -> list[str]:
        if (monotone := self._model_.monotone) is None:
            return []
        columns, signs = monotone.constrained.columns, monotone.constrained.signs
        ways = [
            f"Predictions never {way} with {', '.join(map(self._name, columns[signs == sign]))}."
            for sign, way in ((1, "fall"), (-1, "rise"))
            if sign in signs
        ]
        return [
            paragraph(
                *ways,
                f"That moves the median by {monotone.misfit:.2f} deviations of the noise.",
                "Above about 0.5, the data object to a constraint.",
                *remarks,
            )
        ]

    def _holding(self, report: Report, figures: Figures) -> str:
        return paragraph(
            f"Rows were held out {_HOLDINGS[report.holding].format(report.parts)}.",
            "Those that lack an input that matters are left out here." * report.skips_gaps,
            f"These figures are of {figures.rows:,} rows"
            + (" within the training period." if report.forecasts else "."),
            _chance(figures),
            "The band was fitted to their errors, so new rows tend to do a little worse.",
        )

    def _tables(self, figures: Figures, levels: Array) -> list[str]:
        model, constant = figures.model, figures.constant
        rows = [["level", "loss", "constant's", "saved", "below", "constant's"]]
        for at, level in enumerate(levels):
            losses = self._losses(figures, model.loss[at], constant.loss[at])
            shares = [_below(scores, at, figures.rows) for scores in (model, constant)]
            rows.append([f"{level:.6g}", *losses, *shares])
        if len(levels) > 1:
            losses = self._losses(figures, model.loss.mean(), constant.loss.mean())
            rows.append(["all", *losses, "", ""])
        intervals = [["interval", "covers", "constant's", "width", "constant's"]]
        for pair, coverage in self._intervals(levels):
            covered = [_covered(scores, pair) for scores in (model, constant)]
            widths = [float(np.diff(scores.prediction[pair])[0]) for scores in (model, constant)]
            shown = [f"{width * float(figures.unit):.4g}" for width in widths]
            intervals.append([f"{100 * coverage:.6g}%", *covered, *shown])
        return [table(each) for each in (rows, intervals) if len(each) > 1]

    def _losses(self, figures: Figures, loss: float, constant: float) -> list[str]:
        with np.errstate(over="ignore", invalid="ignore"):
            losses = np.array([loss, constant]) * np.float64(figures.unit) ** self._loss.degree
        return [*(f"{each:.4g}" for each in losses), saving(loss, constant)]

    def _intervals(self, levels: Array) -> list[tuple[list[int], float]]:
        """Return the places of each central interval's ends, and its coverage, widest first."""
        pairs, coverages = central_pairs(levels)
        found = sorted(zip(pairs.tolist(), coverages.tolist(), strict=True))
        return found if self._loss is QUANTILE else []

    def _forecasts(self, forecasts: list[Figures], levels: Array) -> list[str]:
        timeline = self._model_.ahead and self._model_.ahead.timeline
        if self.time_ is None:
            return []
        if not timeline:
            return [paragraph(f"The time, {self.time_!r}, has too few values to forecast from.")]
        key, widest = timeline.keys[-1], self._intervals(levels)[:1]
        names = " and ".join(self._name(at) for at in key.columns)
        text = paragraph(
            f"The time is {self._name(timeline.column)}.",
            f"There are {len(key.values):,} series, named by {names}." if names else "",
            f"{forecasts[0].rows:,} forecasts from earlier times,",
            f"{self._span(forecasts[0], timeline.column)} ahead, gave these figures.",
            _chance(forecasts[0]),
            "The model was tuned on all times; kertile.backtest is a stricter test.",
        )
        heading = [f"{100 * coverage:.6g}% covers" for _, coverage in widest]
        rows = [["ahead", "loss", "constant's", "saved", *heading]]
        for band in forecasts[1:]:
            losses = self._losses(band, band.model.loss.mean(), band.constant.loss.mean())
            covered = [_covered(band.model, pair) for pair, _ in widest]
            rows.append([self._span(band, timeline.column), *losses, *covered])
        return [text, *self._tables(forecasts[0], levels), table(rows)]

    def _span(self, figures: Figures, time: int) -> str:
        name, size = "", 1
        if self._schema_[time].kind == "time":
            fitting = (unit for unit in _DURATIONS.items() if figures.horizons[0] > 0.9 * unit[1])
            name, size = next(fitting, ("seconds", 1))
        ends = dict.fromkeys(f"{end / size:.4g}" for end in figures.horizons)
        return f"{' to '.join(ends)} {name[:-1] if list(ends) == ['1'] else name}".rstrip()

"""Plots of explanations. Their public home is `kertile.plot`."""

from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.stats import rankdata

from kertile._distribution_plots import axes
from kertile._explanation import Cells, Explanation
from kertile._parameters import is_integer, refuse
from kertile._types import Array, Rows

_LOWERS, _RAISES = "#2b6cb0", "#d1495b"
_COLOURS = LinearSegmentedColormap.from_list("", [_LOWERS, "#d9c7d6", _RAISES]).with_extremes(
    bad="0.45"
)
_LONGEST_TEXT = 28
_SWARM_BINS = 80


def reasons_plot(
    explanation: Explanation, row: int = 0, *, most: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw how one row's columns lead from the mean prediction to its own, as a waterfall.

    The largest reason is at the top. Past `most` bars, the least are summed in one.
    """
    count = len(_checked(explanation, most))
    if not is_integer(row) or not -count <= row < count:
        raise refuse("row", row, f"the position of a row, below {count}")
    shown, values = _leading(explanation.values[[row]], most)
    names, cells, values = explanation.feature_names, explanation.data[row], values[0]
    labels = [f"{_short(names[at])} = {_short(_text(cells[at]))}" for at in shown]
    base = explanation.base_values[row]
    ends, places = base + values[::-1].cumsum()[::-1], np.arange(len(values))

    ax = axes(ax)
    bars = ax.barh(places, values, 0.6, ends - values, color=np.where(values < 0, _LOWERS, _RAISES))
    ax.bar_label(bars, [_number(value, "+") for value in values], padding=3, fontsize="small")
    ax.vlines(ends[1:], places[1:] - 0.7, places[1:] - 0.3, color="0.5", linewidth=0.8)
    for value, name, style in (base, "mean", ":"), (ends[0], "this row", "-"):
        label = f"{name}: {_number(value)}"
        ax.axvline(value, color="0.4", linestyle=style, linewidth=0.8, label=label, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    _label_columns(ax, labels, len(names))
    ax.set_xlabel(explanation.output_name)
    ax.legend(loc=(0, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def reasons_summary(explanation: Explanation, *, most: int = 10, ax: Axes | None = None) -> Axes:
    """Draw a point for each row and column, at what the column adds, with the largest at the top.

    The colour is the rank of the cell in its column. Categories and gaps are grey. Past `most`
    lines, the least columns are summed in one.
    """
    shown, values = _leading(_checked(explanation, most).values, most)
    ranks = np.full(values.shape, np.nan)
    for place, at in enumerate(shown):
        ranks[:, place] = _ranks(explanation.data[:, at])
    places = (
        np.arange(values.shape[1]) + np.array([_swarm(own, np.ptp(values)) for own in values.T]).T
    )

    ax = axes(ax)
    ax.axvline(0, color="0.4", linewidth=0.8, zorder=0)
    size = np.clip(3000 / len(values), 4, 20)
    ax.scatter(values, places, size, _COLOURS(ranks.ravel()), linewidths=0)
    names = explanation.feature_names
    _label_columns(ax, [_short(names[at]) for at in shown], len(names))
    ax.set_xlabel(f"added to the {explanation.output_name}")
    bar = ax.figure.colorbar(
        ScalarMappable(cmap=_COLOURS), ax=ax, aspect=40, label="column's value"
    )
    bar.set_ticks([0, 1], labels=["low", "high"])
    return ax


def _checked(explanation: Explanation, most: int) -> Explanation:
    if not isinstance(explanation, Explanation):
        raise TypeError(
            "explanation must be what a Regressor's explain returns, or with several targets one "
            f"of those; got a {type(explanation).__name__}."
        )
    if not len(explanation):
        raise ValueError("The explanation has no rows.")
    if not is_integer(most) or most < 1:
        raise refuse("most", most, "a positive integer")
    return explanation


def _leading(values: Array, most: int) -> tuple[Rows, Array]:
    """Return the columns with the largest values, and those values, with the others' sum last."""
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")
    if len(order) <= most:
        return order, values[:, order]
    shown, rest = order[: most - 1], order[most - 1 :]
    return shown, np.column_stack([values[:, shown], values[:, rest].sum(axis=1)])


def _label_columns(ax: Axes, labels: list[str], columns: int) -> None:
    labels = labels + [f"{columns - len(labels):,} other columns"] * (len(labels) < columns)
    ax.set_yticks(range(len(labels)), labels, parse_math=False, usetex=False)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def _number(value: float, sign: str = "") -> str:
    return format(value, sign + (",.0f" if 1e3 <= abs(value) < 1e9 else ".3g"))


def _text(cell: object) -> str:
    if cell is None or cell != cell:
        return "missing"
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e3 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return str(cell)


def _short(text: str) -> str:
    text, half = " ".join(text.split()), _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[: half - 1]}…{text[-half:]}"


def _ranks(cells: Cells) -> Array:
    """Return each number's or time's place from 0 to 1, and NaN for the rest."""
    ranks = np.full(len(cells), np.nan)
    known = [isinstance(cell, float | datetime) and cell == cell for cell in cells]
    if any(known):
        found = rankdata(np.unique(cells[known], return_inverse=True)[1])
        ranks[known] = (found - found.min()) / np.ptp(found) if np.ptp(found) else 0.5
    return ranks


def _swarm(values: Array, span: float) -> Array:
    """Return offsets that spread the points of much the same value to either side of their line."""
    bins = np.rint((values - values.min()) / (span or 1) * _SWARM_BINS)
    turns = rankdata(bins, "ordinal") - rankdata(bins, "min")
    offsets = np.ceil(turns / 2) * (-1) ** turns
    return 0.4 * offsets / max(np.abs(offsets).max(), 5)

"""Plots of predicted distributions. Their public home is `kertile.plot`."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import ndtri

from kertile._inputs.data import check_column
from kertile._parameters import is_integer, refuse
from kertile._types import Array, Seed
from kertile.distribution import Distribution
from kertile.metrics import pit

_BAND: dict[str, Any] = {"color": "0.87", "linewidth": 0, "label": "95% sampling band"}
_LEAST_TAIL = 1e-16  # A probability nearer to 1 rounds to it.
_MOST_WORM_POINTS = 2000
_MOST_DENSITIES = 10  # As many as the default colours.
_SHOWN_LEVELS = np.linspace(0.002, 0.998, 499)


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def pit_histogram(
    y_true: ArrayLike,
    distribution: Distribution,
    *,
    bins: int = 20,
    random_state: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the histogram of `kertile.metrics.pit` on held-out rows, which is flat if all is right.

    A U means that the distributions are too narrow, a hump too wide, and a slope that they are
    biased. The grey band holds 95% of the bars that true distributions would give.
    """
    if not is_integer(bins) or bins < 1:
        raise refuse("bins", bins, "a positive integer")
    values = pit(y_true, _single(distribution), random_state=random_state)
    heights, edges = np.histogram(values, bins, (0, 1), density=True)
    band = np.array(stats.binom.interval(0.95, len(values), 1 / bins)) * bins / len(values)

    ax = axes(ax)
    ax.axhspan(*band, **_BAND)
    ax.axhline(1, color="0.4", linewidth=0.8)
    ax.stairs(heights, edges, baseline=None, linewidth=1.5, label="observed")
    ax.set(xlim=(0, 1), xlabel="predicted probability below the target", ylabel="density")
    ax.set_ylim(0, 1.1 * max(heights.max(), band[1]))
    ax.legend(frameon=False, fontsize="small", loc=(0, 1), ncols=2)
    return ax


def worm_plot(
    y_true: ArrayLike,
    distribution: Distribution,
    *,
    random_state: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw how far the sorted z-scores of held-out rows lie from a normal sample's.

    The worm is flat if all is right. Above zero, the distributions are too low; rising, too narrow;
    a U, too little skewed to the right; rising at both ends alone, too light in the tails. The
    grey band holds each point with a chance of 95%. Atoms count as in `kertile.metrics.pit`.
    """
    values = np.sort(pit(y_true, _single(distribution), random_state=random_state))
    count = len(values)
    ranks = np.arange(1, count + 1)
    if count > _MOST_WORM_POINTS:  # Even in z, which keeps every point of the tails.
        scores = np.linspace(1, -1, _MOST_WORM_POINTS) * ndtri(0.5 / count)
        ranks = np.unique(np.round(count * stats.norm.cdf(scores) + 0.5)).astype(np.intp)
    low, expected, high = ndtri(stats.beta.ppf([[0.025], [0.5], [0.975]], ranks, count + 1 - ranks))
    observed = ndtri(np.clip(values[ranks - 1], _LEAST_TAIL, 1 - _LEAST_TAIL))

    ax = axes(ax)
    ax.fill_between(expected, low - expected, high - expected, **_BAND)
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.plot(expected, observed - expected, ".", markersize=4, label="observed")
    reach = np.abs(ax.get_ylim()).max()
    ax.set(ylim=(-reach, reach), xlabel="expected z-score", ylabel="observed less expected")
    ax.legend(frameon=False, fontsize="small", loc=(0, 1), ncols=2)
    return ax


def density_plot(
    distribution: Distribution,
    y_true: ArrayLike | None = None,
    *,
    labels: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the density of each of up to ten rows, such as `distribution[:3]`, and mark its target.

    Atoms are stems, whose height is their probability. Beside densities they have their own axis,
    on the right. `labels` names the rows.
    """
    count = len(_single(distribution))
    if not 0 < count <= _MOST_DENSITIES:
        raise ValueError(
            f"density_plot draws 1 to {_MOST_DENSITIES} rows; got {count:,}. Pick some, as in "
            "distribution[:3]."
        )
    names = [f"row {row}" for row in range(count)] if labels is None else list(map(str, labels))
    if len(names) != count:
        raise ValueError(f"labels must name each of the {count} rows; got {len(names)}.")
    targets = np.empty(0)
    if y_true is not None:
        targets = check_column("y_true", np.atleast_1d(y_true), count)
    curves, stems = zip(*(_outline(distribution[[row]]) for row in range(count)), strict=True)
    has_curves, has_stems = (any(part.size for part in parts) for parts in (curves, stems))

    ax = axes(ax)
    chances = ax.twinx() if has_curves and has_stems else ax
    for row, (curve, stem) in enumerate(zip(curves, stems, strict=True)):
        ax.plot(*curve, color=f"C{row}")
        chances.vlines(stem[0], 0, stem[1], color=f"C{row}", linewidth=1, alpha=0.5)
        chances.plot(*stem, "o", color=f"C{row}", markersize=4)
    for row, target in enumerate(targets):
        ax.axvline(target, color=f"C{row}", linestyle=":")
    for each in chances, ax:
        each.set_ylim(bottom=0)
    chances.set_ylabel("probability")
    ax.set(xlabel="target", ylabel="density" if has_curves else "probability")
    handles = [Line2D([], [], color=f"C{row}") for row in range(count)]
    if len(targets):
        handles, names = [*handles, Line2D([], [], color="0.4", ls=":")], [*names, "observed"]
    # A name is set afterwards, since a legend drops one that starts with an underscore.
    legend = ax.legend(handles, [" "] * len(names), frameon=False, fontsize="small")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return ax


def _single(distribution: Distribution) -> Distribution:
    if not isinstance(distribution, Distribution):
        raise TypeError(
            "distribution must be what predict_distribution returns, for one target; got a "
            f"{type(distribution).__name__}."
        )
    return distribution


def _outline(row: Distribution) -> tuple[Array, Array]:
    """Return one row's density and its atoms, each as the values and their heights."""
    values, repeats = np.unique(row.quantile(_SHOWN_LEVELS), return_counts=True)
    steps = (row.cdf(values[None]) - row.cdf(np.nextafter(values, -np.inf)[None]))[0]
    is_atom = (repeats > 1) | (steps > 1e-9)
    grid = values[~is_atom]
    if len(grid):
        grid = np.union1d(grid, np.linspace(grid[0], grid[-1], len(_SHOWN_LEVELS)))
        grid = np.setdiff1d(grid, values[is_atom])
    heights = row.pdf(grid[None])[0] if len(grid) else grid
    return np.array([grid, heights]), np.array([values[is_atom], steps[is_atom]])

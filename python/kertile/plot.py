"""Plots of levels, distributions and explanations. They need matplotlib: the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgb
from matplotlib.dates import ConciseDateFormatter, DateLocator
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from kertile._distribution_plots import axes, density_plot, pit_histogram, worm_plot
from kertile._explanation_plots import reasons_plot, reasons_summary
from kertile._horizons import BacktestResult, in_plain_units
from kertile._parameters import check_levels
from kertile._types import Table
from kertile.metrics import quantile_coverage

__all__ = [
    "backtest_plot",
    "calibration_plot",
    "density_plot",
    "fan_chart",
    "feature_fan_chart",
    "pit_histogram",
    "reasons_plot",
    "reasons_summary",
    "validation_surface",
    "worm_plot",
]

_MOST_LABELLED_BANDS = 5
_PROFILE_POINTS = 300
_HORIZON_RANGES = 15


def fan_chart(
    x: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    y_true: ArrayLike | None = None,
    color: ColorType = "C0",
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted quantiles or expectiles as nested bands along `x`, numbers or times.

    The outermost levels bound the palest band, and a middle level is a line. `y_true` adds the
    observed targets. The rows may be in any order.
    """
    taus = check_levels("levels", levels)
    check_consistent_length(x, y_pred, y_true)
    positions = _positions(x)
    curves = np.asarray(y_pred, dtype=np.float64).reshape(len(positions), -1)
    if curves.shape[1] != len(taus):
        raise ValueError(f"y_pred has {curves.shape[1]} columns for {len(taus)} levels.")
    present = _placed(positions)
    rows, columns = present[np.argsort(positions[present], kind="stable")], np.argsort(taus)

    ax = axes(ax)
    _draw_bands(ax, positions[rows], curves[np.ix_(rows, columns)], taus[columns], color)
    if y_true is not None:
        _draw_targets(ax, positions, y_true)
    ax.set_xlabel(_name(x), parse_math=False)
    if isinstance(ticks := ax.xaxis.get_major_locator(), DateLocator):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ticks, tz=ticks.tz))
    ax.margins(x=0)
    ax.legend(frameon=False, fontsize="small")
    return ax


def feature_fan_chart(
    model: BaseEstimator,
    X: Table,
    y: ArrayLike | None = None,
    *,
    feature: int | str = 0,
    color: ColorType = "C0",
    ax: Axes | None = None,
) -> Axes:
    """Draw a fitted estimator or pipeline along one feature of `X`, given by position or name.

    The other features stay at their medians, or their commonest values if they are not ordered.
    `y` adds the observed targets, whose other features do vary.
    """
    is_frame = nw.dependencies.is_into_dataframe(X)
    along, grid, rows = (_frame_profile if is_frame else _array_profile)(X, feature)
    ax = fan_chart(grid, model.predict(rows), levels=_final_step(model).levels_, color=color, ax=ax)
    if y is not None:
        check_consistent_length(along, y)
        _draw_targets(ax, _positions(along), y)
    return ax


def calibration_plot(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    levels: ArrayLike,
    atol: float = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of held-out targets below each predicted quantile against its level.

    The grey band holds 95% of the shares that true quantiles would give on independent rows.
    Ties count as in `kertile.metrics.quantile_coverage`.
    """
    taus = check_levels("levels", levels)
    shares = np.asarray(quantile_coverage(y_true, y_pred, levels=taus, atol=atol))
    rows, order, grid = np.size(y_true), np.argsort(taus), np.linspace(0, 1, 201)
    low, high = np.array(stats.binom.interval(0.95, rows, grid)) / rows

    ax = axes(ax)
    ax.fill_between(grid, low, high, color="0.87", linewidth=0, label="95% sampling band")
    ax.plot([0, 1], [0, 1], color="0.4", linewidth=0.8)
    ax.plot(taus[order], shares[order], marker="o", markersize=3, label="observed")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="level", ylabel="share of targets below")
    ax.legend(frameon=False, fontsize="small")
    return ax


def backtest_plot(result: BacktestResult, *, ax: Axes | None = None) -> Axes:
    """Draw the coverage of `kertile.backtest` against the horizon, over bars of its loss.

    For `TailRisk` it draws the breach rate. Long horizons are pooled into 15 ranges. The loss has
    its own axis, on the right.
    """
    scores, is_risk = result.pooled(_HORIZON_RANGES), result.kind in ("lower", "upper")
    ends, unit = in_plain_units(np.array([scores.first, scores.last]))
    middles, name = ends.mean(axis=0), "breach rate" if is_risk else "coverage"
    width = 0.8 * np.diff(middles).min() if len(middles) > 1 else 0.8

    ax = axes(ax)
    bars = ax.twinx()
    label = "joint loss" if is_risk else f"{result.kind} loss"
    losses = bars.bar(middles, scores.loss, width, color="0.85", label=label)
    bars.set_ylabel(label)
    bars.margins(y=0.6)
    ax.set_zorder(bars.get_zorder() + 1)
    ax.patch.set_visible(False)
    shares = abs(is_risk - np.r_[scores.coverage, result.nominal_coverage])
    lines = ax.plot(middles, shares[:-1], marker="o", markersize=4, label=name)
    if np.isfinite(shares[-1]):
        lines.append(ax.axhline(shares[-1], color="C0", linestyle="--", lw=0.8, label="nominal"))
    ax.set(xlabel=f"horizon, {unit or 'steps'}", ylabel=name)
    ax.set_ylim(0, 1.3 * shares.max() if is_risk else 1.02)
    ax.xaxis.set_major_locator(MaxNLocator(integer=not unit, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(handles=[*lines, losses], loc=(0, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def validation_surface(
    model: BaseEstimator, *, level: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a fitted SVR's validation loss over λ and width, and star the lowest.

    Only the points that the search solved appear. `level` defaults to the searched level nearest
    to 0.5.
    """
    estimator = _final_step(model)
    check_is_fitted(estimator)
    results = getattr(estimator, "cv_results_", {})
    if np.isnan(results.get("mean_loss", np.nan)).all():
        raise ValueError(
            "validation_surface needs a QuantileSVR or ExpectileSVR that searched lam or width; "
            f"this {type(estimator).__name__} has no validation results."
        )
    searched = np.unique(results["level"])
    nearest = searched[np.argmin(np.abs(searched - (0.5 if level is None else level)))]
    if level is not None and not np.isclose(nearest, level):
        raise ValueError(f"level must be one of those searched, {searched.tolist()}; got {level}.")
    width, lam, loss = (
        results[key][results["level"] == nearest] for key in ("width", "lam", "mean_loss")
    )
    best = np.argmin(loss)
    # The differences that matter lie just above the minimum, so colours follow the excess.
    excess = 100 * (loss - loss[best]) / (loss[best] or 1.0)

    ax = axes(ax)
    scale = LogNorm(0.1, 100, clip=True)
    points = ax.scatter(
        width, lam, 170, np.maximum(excess, 0.1), marker="s", cmap="viridis_r", norm=scale
    )
    ax.plot(width[best], lam[best], marker="*", markersize=11, color="crimson")
    ax.set(xscale="log", yscale="log", xlabel="width", ylabel="λ", title=f"level {nearest:g}")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if np.ptp(np.log10(width)) < 3 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.figure.colorbar(
        points, ax=ax, extend="both", format="%g", label="validation loss above the lowest, %"
    )
    return ax


def _final_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _name(column: Any) -> str:
    name = getattr(column, "name", None)
    return "" if name is None else str(name)


def _positions(x: Any) -> NDArray[Any]:
    if str(getattr(x, "dtype", "")).startswith("period"):  # pandas' own; matplotlib needs times.
        x = getattr(x, "dt", x).to_timestamp()
    positions = np.asarray(x)
    if positions.ndim == 2 and positions.shape[1] == 1:
        positions = positions[:, 0]
    if positions.ndim != 1 or not positions.size or isinstance(positions[0], str):
        raise ValueError(
            "A fan chart runs along one column of numbers or times; got shape "
            f"{positions.shape} of {positions.dtype}. Parse dates that are held as text."
        )
    return positions


def _placed(positions: NDArray[Any]) -> NDArray[np.intp]:
    """Return the rows whose position is not NaN or NaT, which alone differ from themselves."""
    return np.flatnonzero(positions == positions)


def _draw_bands(
    ax: Axes,
    x: NDArray[Any],
    curves: NDArray[np.float64],
    levels: NDArray[np.float64],
    color: ColorType,
) -> None:
    """Draw `curves`, whose columns ascend with `levels`, pairing them from the outside in."""
    bands = len(levels) // 2
    labelled = np.linspace(0, bands - 1, _MOST_LABELLED_BANDS).round()
    for band in range(bands):
        depth = 0.2 + 0.5 * band / bands
        label = f"{100 * levels[band]:g}–{100 * levels[-1 - band]:g}%"
        ax.fill_between(
            x,
            curves[:, band],
            curves[:, -1 - band],
            color=1 - depth * (1 - np.array(to_rgb(color))),
            linewidth=0,
            label=label if band in labelled else None,
        )
    if len(levels) % 2:
        ax.plot(x, curves[:, bands], color=color, label=f"{100 * levels[bands]:g}%")


def _draw_targets(ax: Axes, x: NDArray[Any], y: ArrayLike) -> None:
    opacity = float(np.clip(400 / len(x), 0.15, 0.9))
    rows = _placed(x)
    ax.scatter(x[rows], np.asarray(y)[rows], s=5, color="0.1", alpha=opacity, linewidths=0)
    ax.set_ylabel(_name(y), parse_math=False)


def _evenly_ranked(count: int) -> NDArray[np.intp]:
    return np.unique(np.linspace(0, count - 1, _PROFILE_POINTS).round().astype(np.intp))


def _array_profile(X: Table, feature: int | str) -> tuple[Any, Any, Any]:
    """Return the feature's column, a grid over it, and a typical row for each grid point."""
    table = np.asarray(X, dtype=np.float64)
    if table.ndim != 2 or feature not in range(table.shape[1]):
        raise ValueError(f"feature {feature!r} is not a column of X, of shape {table.shape}.")
    along = table[:, int(feature)]
    rows = np.tile(np.nanmedian(table, axis=0), (_PROFILE_POINTS, 1))
    rows[:, int(feature)] = grid = np.linspace(np.nanmin(along), np.nanmax(along), len(rows))
    return along, grid, rows


def _present(column: nw.Series[Any]) -> nw.Series[Any]:
    return (column.fill_nan(None) if column.dtype.is_float() else column).drop_nulls()


def _typical(column: nw.Series[Any]) -> nw.Series[Any]:
    """Return the column's median or commonest value, as one row of the same type."""
    present = _present(column)
    if present.is_empty():
        return column.head(1)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return present.sort()[[len(present) // 2]]
    return present.mode().sort().head(1)


def _frame_profile(X: Any, feature: int | str) -> tuple[Any, Any, Any]:
    """As `_array_profile`. The grid takes the column's own values, and so keeps its type."""
    frame = nw.from_native(X, eager_only=True)
    names = dict(enumerate(frame.columns)) | {name: name for name in frame.columns}
    if feature not in names:
        raise ValueError(f"feature {feature!r} is not a column of X, which has {frame.columns}.")
    along = frame.get_column(names[feature])
    values = _present(along).unique().sort()
    grid = values[_evenly_ranked(len(values))]
    first = [0] * len(grid)
    columns = {
        column.name: grid if column.name == along.name else _typical(column)[first]
        for column in frame.iter_columns()
    }
    rows = nw.concat(
        [nw.maybe_reset_index(column.to_frame()) for column in columns.values()], how="horizontal"
    )
    return along.to_native(), grid.to_native(), rows.to_native()

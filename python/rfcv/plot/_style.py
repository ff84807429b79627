"""Panels, colours and lines. Styles are set on artists, never in matplotlib's global rcParams."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from numpy.typing import NDArray

from rfcv.plot._labels import FONT_SIZE, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
BLUE, RED, GREEN, PINK = COLORS[:4]
GREY = "#8a8a8a"

WIDTH, HEIGHT = 7.0, 4.0
_PANEL_HEIGHT = 1.9
_ROW_HEIGHT = 0.24
_MARGINS = 1.2

# A kind of score looks the same in every plot.
SCORES: dict[str, dict[str, Any]] = {
    "held-out": {"color": BLUE, "marker": "o", "zorder": 4},
    "out-of-bag": {"color": GREEN, "marker": "^", "zorder": 3},
    "training": {"color": RED, "marker": "s"},
    "test set": {"color": PINK, "marker": "D", "zorder": 3},
    "baseline": {"color": GREY, "marker": "x"},
}
DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": "--"}
RING: dict[str, Any] = {"marker": "o", "markersize": 13, "fillstyle": "none", "linestyle": ""}
MOST_MARKERS = 50


def panel(
    ax: Axes | None, height: float = HEIGHT, width: float = WIDTH, grid: str | None = "both"
) -> Axes:
    """The user's axes, or those of a new figure of that size in inches."""
    from rfcv.plot._figure import new_figure

    if ax is None:
        return _styled(new_figure(width, height).add_subplot(), grid)
    if not hasattr(ax, "spines"):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return _styled(ax, grid)


def row_panel(ax: Axes | None, n_rows: int, row_height: float = _ROW_HEIGHT) -> Axes:
    """A panel tall enough to name each of its rows."""
    ax = panel(ax, _MARGINS + row_height * max(n_rows, 4), grid="x")
    # Long names leave little room for the figures.
    ax.locator_params(axis="x", nbins=5, min_n_ticks=3)
    return ax


def metric_panels(ax: Axes | None, metrics: Sequence[str]) -> dict[str, Axes]:
    """A panel for each metric, one above another. The user's axes take the first metric."""
    from rfcv.plot._figure import new_figure

    if ax is not None or len(metrics) == 1:
        return {metrics[0]: panel(ax)}
    figure = new_figure(WIDTH, 0.6 + _PANEL_HEIGHT * len(metrics))
    axes = figure.subplots(len(metrics), sharex=True)
    figure.align_ylabels(axes)
    return {metric: panel(each) for metric, each in zip(metrics, axes, strict=True)}


def _styled(ax: Axes, grid: Any) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=FONT_SIZE)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GREY, alpha=0.2, linewidth=0.8)
    return ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure, also for axes in a subfigure."""
    return cast("Figure", cast("Any", ax.figure).figure)


def count_along_x(ax: Axes) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def score_line(ax: Axes, kind: str, x: Any, y: Any, spread: Any = None, **style: Any) -> Any:
    """A line in the style of its kind of score, in a band of `spread` either side."""
    size = 4.5 if len(x) <= MOST_MARKERS else 0
    style = {"markersize": size, "linewidth": 1.5, **SCORES[kind], **style}
    [line] = ax.plot(x, y, **style)
    if spread is not None:
        ax.fill_between(x, y - spread, y + spread, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


class Curve(NamedTuple):
    label: str
    x: NDArray[Any]
    y: NDArray[Any]


def class_curves(ax: Axes, curves: Sequence[Curve], **style: Any) -> None:
    """A line per class. The first few get a colour and a name, and the others are grey."""
    lines = [
        ax.plot(curve.x, curve.y, color=color, zorder=3, linewidth=1.6, **style)[0]
        for curve, color in zip(curves, COLORS, strict=False)
    ]
    entries = [(line, curve.label) for line, curve in zip(lines, curves, strict=False)]
    if others := curves[len(COLORS) :]:
        faint: dict[str, Any] = style | {"color": GREY, "alpha": 0.4, "linewidth": 0.7}
        faint["markersize"] = style.get("markersize", 0) / 2
        rest = ax.plot(*(part for curve in others for part in (curve.x, curve.y)), **faint)
        entries.append((rest[0], f"{len(others):,} more"))
    if any(label for _, label in entries):
        legend(ax, entries)

"""Panels, colours, lines and text.

Styles are set on artists, never in matplotlib's global rcParams. Text is never read as markup, and
is sized so that labels do not collide.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
BLUE, RED, GREEN, PINK = COLORS[:4]
GREY = "#8a8a8a"

_WIDTH, _HEIGHT = 7.0, 4.0
_PANEL_HEIGHT = 1.9
_ROW_HEIGHT = 0.24
_MARGINS = 1.2

# A kind of score looks the same in every plot.
_SCORE_STYLES: dict[str, dict[str, Any]] = {
    "held-out": {"color": BLUE, "marker": "o", "zorder": 4},
    "out-of-bag": {"color": GREEN, "marker": "^", "zorder": 3},
    "training": {"color": RED, "marker": "s"},
    "test set": {"color": PINK, "marker": "D", "zorder": 3},
    "baseline": {"color": GREY, "marker": "x"},
}
DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": "--"}
RING: dict[str, Any] = {"marker": "o", "markersize": 13, "fillstyle": "none", "linestyle": ""}
MAX_MARKERS = 50

FONT_SIZE = 9.0
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
POINTS_PER_INCH = 72

_SMALLEST_FONT = 6.0
_LINE_SPACING = 1.3
_LONGEST_LABEL = 36


class Curve(NamedTuple):
    label: str
    x: NDArray[Any]
    y: NDArray[Any]


def panel(
    ax: Axes | None, height: float = _HEIGHT, width: float = _WIDTH, grid: Any = "both"
) -> Axes:
    """The user's axes, or those of a new figure of that size in inches."""
    from rfcv.plot._matplotlib import new_figure

    if ax is None:
        ax = new_figure(width, height).add_subplot()
    elif not hasattr(ax, "spines"):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=FONT_SIZE)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GREY, alpha=0.2, linewidth=0.8)
    return ax


def row_panel(ax: Axes | None, n_rows: int, row_height: float = _ROW_HEIGHT) -> Axes:
    """A panel tall enough to name each of its rows."""
    ax = panel(ax, _MARGINS + row_height * max(n_rows, 4), grid="x")
    # Long names leave little room for the figures.
    ax.locator_params(axis="x", nbins=5, min_n_ticks=3)
    return ax


def metric_panels(ax: Axes | None, metrics: Sequence[str]) -> dict[str, Axes]:
    """A panel for each metric, one above another. The user's axes take the first metric."""
    from rfcv.plot._matplotlib import new_figure

    if ax is not None or len(metrics) == 1:
        return {metrics[0]: panel(ax)}
    figure = new_figure(_WIDTH, 0.6 + _PANEL_HEIGHT * len(metrics))
    axes = figure.subplots(len(metrics), sharex=True)
    figure.align_ylabels(axes)
    return {metric: panel(each) for metric, each in zip(metrics, axes, strict=True)}


def figure_of(ax: Axes) -> Figure:
    """The whole figure, also for axes in a subfigure."""
    return cast("Figure", cast("Any", ax.figure).figure)


def extent(ax: Axes) -> tuple[float, float]:
    """The panel's width and height in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def score_line(ax: Axes, kind: str, x: Any, y: Any, spread: Any = None, **style: Any) -> Any:
    """A line in the style of its kind of score, in a band of `spread` either side."""
    size = 4.5 if len(x) <= MAX_MARKERS else 0
    style = {"markersize": size, "linewidth": 1.5, **_SCORE_STYLES[kind], **style}
    [line] = ax.plot(x, y, **style)
    if spread is not None:
        ax.fill_between(x, y - spread, y + spread, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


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


def describe(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    if title:
        ax.set_title(title, loc="left", fontsize=FONT_SIZE + 2, **PLAIN)
    if x:
        ax.set_xlabel(x, fontsize=FONT_SIZE + 1, **PLAIN)
    if y:
        ax.set_ylabel(y, fontsize=FONT_SIZE + 1, **PLAIN)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], title: str | None = None) -> None:
    """Adds a legend beside the panel, where it hides no data."""
    # matplotlib may drop a label that starts with an underscore, so the texts go in afterwards.
    box = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        borderaxespad=0,
        frameon=False,
        alignment="left",
        labelspacing=0.7,
        fontsize=FONT_SIZE,
        title_fontsize=FONT_SIZE,
    )
    box.get_title().set(**PLAIN)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)


def color_bar(ax: Axes, colors: Any, label: str, width: float = 0.025, height: float = 1) -> Any:
    """Adds a colour bar as an inset beside the panel, so that it takes no room from the axes."""
    bar = figure_of(ax).colorbar(colors, ax.inset_axes((1.03, 1 - height, width, height)))
    bar.set_label(label, fontsize=FONT_SIZE)
    bar.ax.spines[:].set_visible(False)
    return bar


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the positions 0, 1, ... from the top down."""
    n_lines = 1 + max(name.count("\n") for name in names)
    step, size = _fit_labels(extent(ax)[1] / len(names) / n_lines)
    ax.set_yticks(range(0, len(names), step), names[::step], fontsize=size, **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[str], width: float | None = None) -> None:
    """Name the positions 0, 1, ... from the left, upright if they do not fit side by side."""
    # Unless the width is known, leave room for a legend to take some of it.
    room = (width or 0.7 * extent(ax)[0]) / len(names)
    step, size = _fit_labels(room)
    fits_across = all(text_width(name, size) + 3 <= room * step for name in names[::step])
    angle = 0 if fits_across else 90
    ax.set_xticks(range(0, len(names), step), names[::step], fontsize=size, rotation=angle, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def count_along_x(ax: Axes) -> None:
    """Puts the ticks of the x axis at whole numbers."""
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def shortened(text: object, length: int = _LONGEST_LABEL) -> str:
    """Puts text on one line, and cuts out its middle if too long, as names differ at the ends."""
    line = "".join(c if c.isprintable() else " " for c in str(text)) or '""'
    if len(line) <= length:
        return line
    tail = (length - 1) // 2
    return f"{line[: length - 1 - tail]}…{line[-tail:]}"


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """The width of one line of text, in points."""
    from rfcv.plot._matplotlib import outline_width

    # Hinting widens text on a screen.
    return 1.06 * outline_width(text, size)


def some_of(n_shown: int, n_all: int, noun: str) -> str:
    """A suffix for a title that says how many items are shown, if some were left out."""
    return f" ({n_shown:,} of {n_all:,} {noun})" if n_shown < n_all else ""


def _fit_labels(room: float) -> tuple[int, float]:
    """The step between labels to show, and their font size, if each has `room` points."""
    step = math.ceil(_SMALLEST_FONT * _LINE_SPACING / room)
    return step, min(FONT_SIZE, room * step / _LINE_SPACING)

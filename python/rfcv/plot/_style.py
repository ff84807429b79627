"""Panels, colours, lines and text.

Styles are set on artists, never in matplotlib's global rcParams. Text is never read as markup, and
is sized so that labels do not collide.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from numpy.typing import NDArray

from rfcv.plot._room import (
    FONT_SIZE,
    LINE_SPACING,
    POINTS_PER_INCH,
    SMALLEST_FONT,
    cell,
    cut_to_width,
    extent,
    inside,
    safe_width,
    shortened,
    text_width,
    thinned,
    wrapped,
)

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

MAX_ROWS = 250
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

type Entry = tuple[Any, str]
"""An artist, and its label in a legend."""

# A panel narrower than this, in points, gets smaller text.
_NARROW = 300
# The most of a panel's width that the names of its rows may take.
_NAMES_SHARE = 0.42
# These are multiples of the font size.
_LEGEND_SPACING: dict[str, Any] = {
    "handlelength": 1.5,
    "handletextpad": 0.5,
    "columnspacing": 1.0,
    "labelspacing": 0.5,
    "borderpad": 0.3,
    "borderaxespad": 0.2,
}
# The font sizes and lengths of label that a legend tries in turn.
_LEGEND_STEPS = [(FONT_SIZE, 36), (8.0, 36), (7.0, 36), (SMALLEST_FONT, 36), (SMALLEST_FONT, 23)]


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
    ax.tick_params(color=GREY, labelsize=_tick_size(ax))
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=GREY, alpha=0.2, linewidth=0.8)
    return ax


def row_panel(ax: Axes | None, n_rows: int, row_height: float = _ROW_HEIGHT) -> Axes:
    """A panel tall enough to name each of its rows."""
    return panel(ax, _MARGINS + row_height * max(n_rows, 4), grid="x")


def named_rows(ax: Axes | None, names: Sequence[str]) -> Axes:
    ax = row_panel(ax, len(names))
    name_rows(ax, list(map(shortened, names)))
    return ax


def rows_that_fit(ax: Axes | None) -> int:
    """How many rows of the user's axes, or of a new figure, can each have a name."""
    return MAX_ROWS if ax is None else int(_row_room(ax) / (SMALLEST_FONT * LINE_SPACING))


def _row_room(ax: Axes) -> float:
    # A title and the x axis take the rest of the height.
    return max(min(extent(ax)[1], cell(ax)[1] - 65), 1)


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


def score_line(ax: Axes, kind: str, x: Any, y: Any, spread: Any = None, **style: Any) -> Any:
    """A line in the style of its kind of score, in a band of `spread` either side."""
    size = 4.5 if len(x) <= MAX_MARKERS else 0
    style = {"markersize": size, "linewidth": 1.5, **_SCORE_STYLES[kind], **style}
    [line] = ax.plot(x, y, **style)
    if spread is not None:
        ax.fill_between(x, y - spread, y + spread, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def class_curves(ax: Axes, curves: Sequence[Curve], **style: Any) -> list[Entry]:
    """A line per class. The first few get a colour and an entry, and the others are grey."""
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
    return [entry for entry in entries if entry[1]]


def describe(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Adds a title and the axes' labels. Call it once any names and colour bar are in place."""
    from matplotlib.ticker import MaxNLocator

    size = _tick_size(ax) + 1
    if y:
        ax.set_ylabel(wrapped(y, 0.75 * cell(ax)[1], size), fontsize=size, **PLAIN)
    width = safe_width(ax)
    if title:
        ax.set_title(wrapped(title, width, size + 1), loc="left", fontsize=size + 1, **PLAIN)
    if x:
        ax.set_xlabel(wrapped(x, width, size), fontsize=size, **PLAIN)
    if isinstance(locator := ax.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=min(max(int(width / 36), 3), 7))


def legend(
    ax: Axes, entries: Sequence[Entry], title: str | None = None, corner: Any = None
) -> None:
    """Adds a legend within the panel. Call it last.

    Unless it is given a `corner` that the data leave free, it runs along the top, and the y axis
    grows to make room for it.
    """
    if not entries:
        return
    (width, height), narrowest = inside(ax), safe_width(ax)
    # The text can still shrink, so the legend may count on some of the width that is in doubt.
    width = (width + narrowest) / 2
    labels, n_columns, size = _legend_layout(
        [label for _, label in entries], _tick_size(ax), width, height, corner
    )
    # matplotlib may drop a label that starts with an underscore, so the texts go in afterwards.
    box = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),
        title=title and cut_to_width(title, width - size, size),
        loc=corner or "upper left",
        ncols=n_columns,
        alignment="left",
        fontsize=size,
        title_fontsize=size,
        markerscale=size / FONT_SIZE,
        edgecolor="none",
        **_LEGEND_SPACING,
    )
    box.set_in_layout(False)
    box.get_title().set(**PLAIN)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
    _keep_within_width(ax, box, size)
    if corner is None:
        share = min(
            box.get_window_extent().height * POINTS_PER_INCH / ax.figure.dpi / height + 0.02, 0.6
        )
        bottom, top = ax.get_ylim()
        if ax.yaxis_inverted():
            # The legend takes room from the names of the rows.
            names = [label.get_text() for label in ax.get_yticklabels()]
            _write_names(ax, ax.get_yticks(), names, height * (1 - share))
        ax.set_ylim(bottom, bottom + (top - bottom) / (1 - share))


def _keep_within_width(ax: Axes, box: Any, size: float) -> None:
    """Shrinks a legend's text whenever its panel turns out too narrow for it."""
    from rfcv.plot._matplotlib import TextScale

    needed = box.get_window_extent().width * POINTS_PER_INCH / ax.figure.dpi + size / 2
    # Markers and gaps keep their size, and may take this share of the width.
    fixed = 0.4 * needed

    def font_size() -> float:
        return size * min(max((extent(ax)[0] - fixed) / (needed - fixed), 0.6), 1)

    ax.add_artist(TextScale(box.get_texts(), font_size))


def _legend_layout(
    labels: Sequence[str], largest: float, width: float, height: float, corner: str | None
) -> tuple[list[str], int, float]:
    """The labels, columns and font size of the largest legend that leaves most of a panel free."""
    for size, length in (step for step in _LEGEND_STEPS if step[0] <= largest):
        margin = size * sum(
            _LEGEND_SPACING[key] for key in ("handlelength", "handletextpad", "columnspacing")
        )
        room = width - size
        fitted = [cut_to_width(shortened(label, length), room - margin, size) for label in labels]
        widest = max(text_width(label, size) for label in fitted) + margin
        most = 1 if corner else max(int(room / widest), 1)
        n_lines = math.ceil(len(labels) / most)
        if n_lines * size * 1.5 <= height * (0.45 if corner else 0.25) and (
            not corner or widest < 0.7 * width
        ):
            break
    return fitted, math.ceil(len(labels) / n_lines), size


def color_bar(ax: Axes, colors: Any, label: str, width: float = 0.025, height: float = 1) -> Any:
    """Adds a colour bar as an inset beside the panel, so that it takes no room from the axes."""
    bar = figure_of(ax).colorbar(colors, ax.inset_axes((1.03, 1 - height, width, height)))
    size = _tick_size(ax)
    bar.set_label(cut_to_width(label, cell(ax)[1] - 30, size), fontsize=size, **PLAIN)
    bar.ax.tick_params(labelsize=size)
    bar.ax.spines[:].set_visible(False)
    return bar


def name_rows(ax: Axes, names: Sequence[str], most: int | None = None) -> None:
    """Name the positions 0, 1, ... from the top down, or at `most` so many of them."""
    _write_names(ax, range(len(names)), names, _row_room(ax), most)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def _write_names(
    ax: Axes, rows: Any, names: Sequence[str], height: float, most: int | None = None
) -> None:
    n_lines = 1 + max(name.count("\n") for name in names)
    step, size = thinned(names, height / n_lines, most)
    size = min(size, _tick_size(ax))
    fitted = [cut_to_width(name, _NAMES_SHARE * cell(ax)[0], size) for name in names[::step]]
    ax.set_yticks(rows[::step], fitted, fontsize=size, **PLAIN)


def annotate_rows(ax: Axes, texts: Sequence[str]) -> None:
    """Writes a text to the right of each row that has a name."""
    rows, side = ax.get_yticks().astype(int), ax.secondary_yaxis("right")
    size = ax.get_yticklabels()[0].get_fontsize()
    side.set_ticks(rows, [texts[row] for row in rows], fontsize=size, **PLAIN)
    side.tick_params(length=0)
    side.spines[:].set_visible(False)


def name_columns(ax: Axes, names: Sequence[str], most: int | None = None) -> None:
    """Name the positions 0, 1, ... from the left, upright if they do not fit side by side."""
    ax.set_xticks([])
    width = 0.95 * safe_width(ax)
    step, size = thinned(names, width, most)
    # The last column is always named, since it may be that of the missing values.
    size, columns = min(size, _tick_size(ax)), range((len(names) - 1) % step, len(names), step)
    shown = [names[column] for column in columns]
    fits_across = all(text_width(name, size) + 3 <= width / len(names) * step for name in shown)
    if not fits_across:
        shown = [cut_to_width(name, 0.25 * cell(ax)[1], size) for name in shown]
    angle = 0 if fits_across else 90
    ax.set_xticks(columns, shown, fontsize=size, rotation=angle, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def is_narrow(ax: Axes | None) -> bool:
    return ax is not None and cell(ax)[0] <= _NARROW


def _tick_size(ax: Axes) -> float:
    return FONT_SIZE - 2 if is_narrow(ax) else FONT_SIZE


def count_along_x(ax: Axes) -> None:
    """Puts the ticks of the x axis at whole numbers."""
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def some_of(n_shown: int, n_all: int, noun: str) -> str:
    """A suffix for a title that says how many items are shown, if some were left out."""
    return f" ({n_shown:,} of {n_all:,} {noun})" if n_shown < n_all else ""

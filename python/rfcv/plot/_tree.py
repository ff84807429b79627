"""A tree from left to right, which leaves room for long names however many leaves there are."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rfcv.plot import _style
from rfcv.plot._inputs import floats
from rfcv.plot._room import FONT_SIZE, POINTS_PER_INCH, extent, shortened, text_width
from rfcv.plot._style import PLAIN, describe

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DEPTH, _MAX_LEAVES = 12, 64
_LINE_LENGTH, _CONDITION_LENGTH = 30, 240

# These sizes are in points.
_LINE, _PADDING, _BETWEEN_ROWS, _BETWEEN_COLUMNS, _TITLE = 1.35 * FONT_SIZE, 5, 6, 20, 30


def tree(
    nodes: pl.DataFrame,
    full_depth: int,
    predictions: Sequence[str],
    classes: tuple[Any, Any] | None,
    ax: Axes | None,
) -> Figure:
    """Draws `nodes`, the top of a tree. `classes` has each node's predicted class and its share."""
    from rfcv.plot._matplotlib import TextScale

    depths = nodes["depth"].to_numpy()
    parents = nodes["parent"].fill_null(0).to_numpy()
    is_cut = nodes["is_cut"].to_numpy()
    texts = list(map(_lines, nodes["condition"], predictions, nodes["n_samples"], strict=True))

    widths = np.zeros(depths.max() + 1)
    np.maximum.at(widths, depths, [max(map(text_width, text)) + 2 * _PADDING for text in texts])
    heights = np.array([len(text) * _LINE + 2 * _PADDING for text in texts])
    lefts = np.append(0, np.cumsum(widths + _BETWEEN_COLUMNS))
    x, y = lefts[depths], _centres(depths, parents, heights)
    width, height = max(lefts[-1], 180), (y + heights / 2).max() + _BETWEEN_ROWS

    ax = _style.panel(ax, (height + _TITLE) / POINTS_PER_INCH, (width + 8) / POINTS_PER_INCH, None)
    ax.set(xlim=(-1, width), ylim=(height, 0))
    ax.set_axis_off()
    ends = x + widths[depths]
    for node, parent in enumerate(parents[1:], 1):
        bend = x[node] - _BETWEEN_COLUMNS / 2
        path = [ends[parent], bend, bend, x[node]], [y[parent], y[parent], y[node], y[node]]
        ax.plot(*path, color=_style.GREY, linewidth=1, zorder=1)
    ax.hlines(y[is_cut], ends[is_cut], ends[is_cut] + 16, _style.GREY, ":", linewidth=1.5)
    fills = _fills(nodes, classes)
    ax.barh(y, widths[depths], heights, x, color=fills, edgecolor=_style.GREY, linewidth=0.6)
    style: dict[str, Any] = {
        "fontsize": FONT_SIZE,
        "va": "center",
        "linespacing": 1.25,
        "in_layout": False,
    }
    labels = [
        ax.text(left + _PADDING, middle, "\n".join(text), **style, **PLAIN)
        for left, middle, text in zip(x, y, texts, strict=True)
    ]

    def font_size() -> float:
        # The text stays in proportion to the drawing, however its panel is resized.
        panel_width, panel_height = extent(ax)
        return FONT_SIZE * min(panel_width / width, panel_height / height, 1.3)

    ax.add_artist(TextScale(labels, font_size))
    shown = f"Tree, to depth {depths.max()} of {full_depth:,}" if is_cut.any() else "Tree"
    describe(ax, shown)
    return _style.figure_of(ax)


def deepest_to_draw(nodes_per_depth: Sequence[int]) -> int:
    """The greatest depth that one picture can hold."""
    n_leaves = (np.cumsum(nodes_per_depth) + 1) // 2
    return min(_MAX_DEPTH, int(np.count_nonzero(n_leaves <= _MAX_LEAVES)) - 1)


def _lines(condition: str | None, prediction: str, n_rows: int) -> list[str]:
    condition = shortened(condition or "all rows", _CONDITION_LENGTH)
    # A comparison stays on one line with its number.
    condition = re.sub(" (<=|>) ", " \\1\N{NO-BREAK SPACE}", condition)
    lines = textwrap.wrap(condition, _LINE_LENGTH, break_on_hyphens=False)
    outcome, rows = shortened(prediction, _LINE_LENGTH), f"{n_rows:,} row{'s' * (n_rows != 1)}"
    is_short = len(outcome) + len(rows) + 3 <= _LINE_LENGTH
    return [*lines, f"{outcome} · {rows}"] if is_short else [*lines, outcome, rows]


def _centres(depths: Any, parents: Any, heights: Any) -> Any:
    """The y of each node. Leaves are stacked, and an inner node is midway between its children."""
    is_leaf = np.diff(depths, append=0) <= 0
    # An inner node is at least `room` from either edge of its subtree, so no two boxes overlap.
    room = max(heights[is_leaf].max(), heights.max() / 2) + _BETWEEN_ROWS
    y = (is_leaf.cumsum() - 0.5) * room * is_leaf
    for depth in range(depths.max(), 0, -1):
        np.add.at(y, parents[depths == depth], y[depths == depth] / 2)
    return y


def _fills(nodes: pl.DataFrame, classes: tuple[Any, Any] | None) -> Any:
    """Colours each node by its class, if colours suffice. Purer or larger values are darker."""
    from matplotlib.colors import to_rgba_array

    hues = np.zeros(len(nodes), np.intp)
    if classes is None:
        values = floats(nodes["value"]) / 2
        strength = (values - values.min()) / (np.ptp(values) or 1)
    else:
        codes, strength = classes
        distinct, ranks = np.unique(codes, return_inverse=True)
        if len(distinct) <= len(_style.COLORS):
            hues = codes if distinct.max() < len(_style.COLORS) else ranks
        strength = strength**2
    fills = to_rgba_array(list(_style.COLORS))[hues]
    fills[:, 3] = 0.05 + 0.4 * strength
    return fills

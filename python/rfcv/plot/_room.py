"""How much room a panel has, and how text is fitted into it.

A figure is laid out only when it is drawn, so the sizes here are estimates, in points.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FONT_SIZE = 9.0
SMALLEST_FONT = 6.0
LINE_SPACING = 1.3
POINTS_PER_INCH = 72

_LONGEST_LABEL = 36
_SHORTEST_LABEL = 7
_PADDING = 12


def extent(ax: Axes) -> tuple[float, float]:
    """The panel's width and height as they are now."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def cell(ax: Axes) -> tuple[float, float]:
    """The width and height of the panel's share of the figure, with its labels."""
    if (spec := ax.get_subplotspec()) is None:
        return extent(ax)
    grid, scale = spec.get_gridspec(), POINTS_PER_INCH / ax.figure.dpi
    widths, heights = np.array(grid.get_width_ratios()), np.array(grid.get_height_ratios())
    across = widths[spec.colspan].sum() / widths.sum()
    down = heights[spec.rowspan].sum() / heights.sum()
    return ax.figure.bbox.width * scale * across, ax.figure.bbox.height * scale * down


def inside(ax: Axes) -> tuple[float, float]:
    """The width and height that a layout will leave the panel, given the labels that it has now."""
    box = ax.get_tightbbox(bbox_extra_artists=ax.child_axes, for_layout_only=True)
    if ax.figure.figure.get_layout_engine() is None or box is None:
        return extent(ax)
    (width, height), scale = cell(ax), POINTS_PER_INCH / ax.figure.dpi
    own_width = width - (box.width - ax.bbox.width) * scale - _PADDING
    own_height = height - (box.height - ax.bbox.height) * scale - _PADDING
    return max(own_width, 1), max(own_height, 1)


def safe_width(ax: Axes) -> float:
    """The width for text along a panel. In a grid, the labels of other panels may narrow it."""
    (width, _), spec = inside(ax), ax.get_subplotspec()
    is_alone = spec is None or spec.get_gridspec().ncols == 1
    return width if is_alone else min(width, (width + 0.45 * cell(ax)[0]) / 2)


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """The width of the longest line of a text."""
    from rfcv.plot._matplotlib import outline_width

    # Hinting widens text on a screen.
    return 1.06 * max(outline_width(line, size) for line in text.split("\n"))


class Label(str):
    """A name and what follows it, such as a score. Shortening takes from the name first."""

    name: str
    tail: str

    def __new__(cls, name: str, tail: str) -> Label:
        label = super().__new__(cls, name + tail)
        label.name, label.tail = name, tail
        return label

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A figure that is copied or pickled needs only the text."""
        return str, (self.name + self.tail,)


def shortened(text: object, length: int = _LONGEST_LABEL) -> str:
    """Puts text on one line, and cuts out its middle if too long, as names differ at the ends."""
    if isinstance(text, Label) and length - len(text.tail) >= _SHORTEST_LABEL:
        return Label(shortened(text.name, length - len(text.tail)), text.tail)
    line = "".join(c if c.isprintable() else " " for c in str(text)) or '""'
    if len(line) <= length:
        return line
    tail = (length - 1) // 2
    return f"{line[: length - 1 - tail]}…{line[-tail:]}"


def cut_to_width(text: str, width: float, size: float) -> str:
    """Shortens each line of a text until it fits."""

    def cut(line: str) -> str:
        short = line
        while len(short) > _SHORTEST_LABEL and (own := text_width(short, size)) > width:
            short = shortened(line, max(int(len(short) * width / own), _SHORTEST_LABEL))
        return short

    return "\n".join(map(cut, text.split("\n"))) if "\n" in text else cut(text)


def wrapped(text: str, width: float, size: float) -> str:
    """Breaks a text into lines that fit, or nearly so if that would take very short lines."""
    lines, length = text, max(map(len, text.split("\n")))
    while length > 2 * _SHORTEST_LABEL and text_width(lines, size) > width:
        length -= 1
        lines = "\n".join(
            textwrap.fill(line, length, break_on_hyphens=False) for line in text.split("\n")
        )
    return lines


def thinned(labels: Sequence[str], room: float, most: int | None) -> tuple[int, float]:
    """The step between the labels to show along an axis of length `room`, and their font size."""
    each = room / len(labels)
    step = math.ceil(max(SMALLEST_FONT * LINE_SPACING / each, len(labels) / (most or math.inf)))
    return step, min(FONT_SIZE, each * step / LINE_SPACING)

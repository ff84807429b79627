"""Text in plots: never read as markup, and sized so that labels do not collide."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FONT_SIZE = 9.0
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
POINTS_PER_INCH = 72

_SMALLEST_FONT = 6.0
_LINE_SPACING = 1.3
_LONGEST_LABEL = 36


def shortened(text: object, length: int = _LONGEST_LABEL) -> str:
    """On one line, and less its middle if too long: names tend to differ at their ends."""
    line = "".join(c if c.isprintable() else " " for c in str(text)) or '""'
    if len(line) <= length:
        return line
    tail = (length - 1) // 2
    return f"{line[: length - 1 - tail]}…{line[-tail:]}"


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """Of one line, in points."""
    from rfcv.plot._figure import outline_width

    # Hinting widens text on a screen.
    return 1.06 * outline_width(text, size)


def extent(ax: Axes) -> tuple[float, float]:
    """The panel's width and height in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def describe(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    if title:
        ax.set_title(title, loc="left", fontsize=FONT_SIZE + 2, **PLAIN)
    if x:
        ax.set_xlabel(x, fontsize=FONT_SIZE + 1, **PLAIN)
    if y:
        ax.set_ylabel(y, fontsize=FONT_SIZE + 1, **PLAIN)


def some_of(n_shown: int, n_all: int, noun: str) -> str:
    """The end of a title, which owns up to what was left out."""
    return f" ({n_shown:,} of {n_all:,} {noun})" if n_shown < n_all else ""


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], title: str | None = None) -> None:
    """Beside the panel, where it hides no data."""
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


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the positions 0, 1, ... from the top down."""
    n_lines = 1 + max(name.count("\n") for name in names)
    step, size = _fitting(extent(ax)[1] / len(names) / n_lines)
    ax.set_yticks(range(0, len(names), step), names[::step], fontsize=size, **PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[str], width: float | None = None) -> None:
    """Name the positions 0, 1, ... from the left, upright if they do not fit side by side."""
    # Unless the width is known, leave room for a legend to take some of it.
    room = (width or 0.7 * extent(ax)[0]) / len(names)
    step, size = _fitting(room)
    is_level = all(text_width(name, size) + 3 <= room * step for name in names[::step])
    angle = 0 if is_level else 90
    ax.set_xticks(range(0, len(names), step), names[::step], fontsize=size, rotation=angle, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def _fitting(room: float) -> tuple[int, float]:
    """Every how many-th label fits when each has `room` points, and at what size."""
    step = math.ceil(_SMALLEST_FONT * _LINE_SPACING / room)
    return step, min(FONT_SIZE, room * step / _LINE_SPACING)

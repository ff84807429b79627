"""Plain-text reports that fit an 80-column terminal."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence

WIDTH = 80
MISSING = "-"
_GUTTER = "  "
_WIDEST_LABEL = 28
_WIDEST_CELL = WIDTH - _WIDEST_LABEL - len(_GUTTER)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings(texts: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in texts.items())


def number_format(values: Iterable[float | None]) -> Callable[[float | None], str]:
    """One format for figures that are read together: three or four digits of the largest."""
    largest = max((abs(v) for v in values if v is not None and math.isfinite(v)), default=0) or 1
    if 1e-3 <= largest < 1e6:
        spec = f",.{max(0, min(3, 3 - _exponent(largest)), 2 - _exponent(largest))}f"
    else:
        spec = ".2e"
    return lambda value: MISSING if value is None else format(value, f"z{spec}")


def _exponent(value: float) -> int:
    return math.floor(math.log10(value))


def table(rows: Sequence[Sequence[str]], n_header_rows: int = 1) -> list[str]:
    """Labels on the left and figures on the right, continued below where they do not fit.

    Columns with no figure at all are left out.
    """
    labels, *columns = filled_columns(rows, n_header_rows)
    columns = [_aligned([one_line(cell, _WIDEST_CELL) for cell in cells]) for cells in columns]
    labels = tuple(one_line(label, _WIDEST_LABEL) for label in labels)
    margin = [label.ljust(max(map(len, labels))) for label in labels]

    blocks = [margin]
    for cells in columns:
        if len(blocks[-1][0]) + len(cells[0]) > WIDTH:
            blocks.append(margin)
        blocks[-1] = [line + cell for line, cell in zip(blocks[-1], cells, strict=True)]
    trimmed = ([line.rstrip() for line in block if line.strip()] for block in blocks)
    return report(*trimmed).splitlines()


def filled_columns(rows: Sequence[Sequence[str]], n_header_rows: int) -> list[tuple[str, ...]]:
    """The labels, and the columns that have a figure."""
    labels, *columns = zip(*rows, strict=True)
    return [labels, *(cells for cells in columns if set(cells[n_header_rows:]) - {MISSING, ""})]


def _aligned(cells: Sequence[str]) -> tuple[str, ...]:
    width = max(map(len, cells))
    return tuple(_GUTTER + cell.rjust(width) for cell in cells)


def one_line(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


def paragraph(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False)


def heading(text: str) -> list[str]:
    return paragraph(text)


def notes_section(notes: Sequence[str]) -> list[str]:
    bullets = [
        textwrap.fill(
            note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        for note in notes
    ]
    return ["Notes", *bullets] if notes else []


def report(*sections: Sequence[str]) -> str:
    """The sections that have lines, with a blank line between them."""
    return "\n\n".join("\n".join(lines) for lines in sections if lines)

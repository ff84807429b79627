"""Reports as plain text and as HTML. A result lays its report out once, for either `Form`."""

import html
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import starmap

WIDTH = 80
MISSING = "-"

_GUTTER = "  "
_WIDEST_LABEL = 28
_WIDEST_CELL = WIDTH - _WIDEST_LABEL - len(_GUTTER)

_RULE = "1px solid rgba(128,128,128,.45)"
_TABLE = "border-collapse:collapse;border:0;margin:0;color:inherit;font-size:inherit;width:auto"
_CELL = "padding:.2em .7em;border:0;background:none;vertical-align:top;overflow-wrap:break-word"


class Text:
    """Lines that fit an 80-column terminal."""

    @staticmethod
    def heading(text: str) -> list[str]:
        return Text.paragraph(text)

    @staticmethod
    def paragraph(text: str) -> list[str]:
        return textwrap.wrap(text, WIDTH, break_on_hyphens=False)

    @staticmethod
    def table(rows: Sequence[Sequence[str]], n_header_rows: int = 1) -> list[str]:
        """Labels on the left and figures on the right, continued below where they do not fit.

        Columns with no figure at all are left out.
        """
        labels, *columns = _filled_columns(rows, n_header_rows)
        columns = [_aligned([one_line(cell, _WIDEST_CELL) for cell in cells]) for cells in columns]
        labels = tuple(one_line(label, _WIDEST_LABEL) for label in labels)
        margin = [label.ljust(max(map(len, labels))) for label in labels]

        blocks = [margin]
        for cells in columns:
            if len(blocks[-1][0]) + len(cells[0]) > WIDTH:
                blocks.append(margin)
            blocks[-1] = [line + cell for line, cell in zip(blocks[-1], cells, strict=True)]
        trimmed = ([line.rstrip() for line in block if line.strip()] for block in blocks)
        return Text.report(*trimmed).splitlines()

    @staticmethod
    def notes_section(notes: Sequence[str]) -> list[str]:
        bullets = [
            textwrap.fill(
                note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
            for note in notes
        ]
        return ["Notes", *bullets] if notes else []

    @staticmethod
    def report(*sections: Sequence[str]) -> str:
        """The sections that have lines, with a blank line between them."""
        return "\n\n".join("\n".join(lines) for lines in sections if lines)


class Html:
    """Markup for notebooks, in which every text is escaped.

    Colours are the page's own or a see-through grey, so a report reads on light and dark themes.
    Styles are inline, so they cannot reach the rest of the page.
    """

    @staticmethod
    def heading(text: str) -> list[str]:
        return [f'<div style="font-weight:600">{_escaped(text)}</div>']

    @staticmethod
    def paragraph(text: str) -> list[str]:
        return [f'<div style="margin:.2em 0">{_escaped(text)}</div>']

    @staticmethod
    def table(rows: Sequence[Sequence[str]], n_header_rows: int = 1) -> list[str]:
        """Labels on the left and figures on the right, less the columns with no figure at all."""
        lines = (
            _row(cells, index < n_header_rows, rule=index == n_header_rows - 1)
            for index, cells in enumerate(zip(*_filled_columns(rows, n_header_rows), strict=True))
        )
        return [f'<table style="{_TABLE};font-variant-numeric:tabular-nums">', *lines, "</table>"]

    @staticmethod
    def facts(values: Mapping[str, str]) -> list[str]:
        """Names beside their values."""
        lines = [_row(pair, is_header=False, align="left") for pair in values.items()]
        return [f'<table style="{_TABLE}">', *lines, "</table>"] if lines else []

    @staticmethod
    def preformatted(text: str) -> list[str]:
        style = "margin:0 .7em;padding:0;color:inherit;background:none;white-space:pre"
        return [f'<pre style="{style}">{_escaped(text)}</pre>']

    @staticmethod
    def notes_section(notes: Sequence[str]) -> list[str]:
        style = "border-left:3px solid #e69f00;padding:.1em .7em;margin:.3em 0;max-width:48em"
        return [f'<div style="{style}">{_escaped(note)}</div>' for note in notes]

    @staticmethod
    def report(*sections: Sequence[str]) -> str:
        """The sections that have lines, one below another."""
        style = "margin:.6em 0;overflow-x:auto"
        body = "".join(
            f'<div style="{style}">{"".join(lines)}</div>' for lines in sections if lines
        )
        return (
            f'<div class="rfcv tex2jax_ignore mathjax_ignore" style="line-height:1.4">{body}</div>'
        )


type Form = type[Text] | type[Html]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings(texts: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in texts.items())


def number_format(values: Iterable[float | None]) -> Callable[[float | None], str]:
    """A format for a set of figures, which shows three or four digits of the largest."""
    largest = max((abs(v) for v in values if v is not None and math.isfinite(v)), default=0) or 1
    if 1e-3 <= largest < 1e6:
        exponent = math.floor(math.log10(largest))
        spec = f",.{max(0, min(3, 3 - exponent), 2 - exponent)}f"
    else:
        spec = ".2e"
    return lambda value: MISSING if value is None else format(value, f"z{spec}")


def one_line(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


def _filled_columns(rows: Sequence[Sequence[str]], n_header_rows: int) -> list[tuple[str, ...]]:
    """Transposes a table, and drops the columns that have no figures. The labels come first."""
    labels, *columns = zip(*rows, strict=True)
    return [labels, *(cells for cells in columns if set(cells[n_header_rows:]) - {MISSING, ""})]


def _aligned(cells: Sequence[str]) -> tuple[str, ...]:
    width = max(map(len, cells))
    return tuple(_GUTTER + cell.rjust(width) for cell in cells)


def _escaped(text: str) -> str:
    # A span around each $ and backslash stops MathJax from reading the text as a formula.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _row(cells: Sequence[str], is_header: bool, align: str = "right", rule: bool = False) -> str:
    def cell(index: int, text: str) -> str:
        tag = "th" if is_header or index == 0 else "td"
        style = (
            f"{_CELL};text-align:{align if index else 'left'};"
            f"font-weight:{600 if is_header else 400};"
            f"white-space:{'nowrap' if is_header else 'normal'}"
        )
        style += f";border-bottom:{_RULE}" * rule
        return f'<{tag} style="{style}">{_escaped(text)}</{tag}>'

    row = "".join(starmap(cell, enumerate(cells)))
    return f'<tr style="background:none">{row}</tr>'

"""Reports for notebooks.

Every text is escaped here. Colours are the page's own or a see-through grey, so a report reads on
light and dark themes, and styles are inline, so they cannot reach the rest of the page.
"""

from __future__ import annotations

import html
import re
from collections.abc import Mapping, Sequence

from rfcv._display._text import filled_columns

_RULE = "1px solid rgba(128,128,128,.45)"
_TABLE = "border-collapse:collapse;border:0;margin:0;color:inherit;font-size:inherit;width:auto"
_CELL = "padding:.2em .7em;border:0;background:none;vertical-align:top;overflow-wrap:break-word"


def _escaped(text: str) -> str:
    # MathJax looks for its delimiters within one element's text.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _row(cells: Sequence[str], is_header: bool, align: str = "right", rule: bool = False) -> str:
    def cell(place: int, text: str) -> str:
        tag = "th" if is_header or place == 0 else "td"
        style = (
            f"{_CELL};text-align:{align if place else 'left'};"
            f"font-weight:{600 if is_header else 400};"
            f"white-space:{'nowrap' if is_header else 'normal'}"
        )
        style += f";border-bottom:{_RULE}" * rule
        return f'<{tag} style="{style}">{_escaped(text)}</{tag}>'

    return f'<tr style="background:none">{"".join(map(cell, range(len(cells)), cells))}</tr>'


def paragraph(text: str) -> list[str]:
    return [f'<div style="margin:.2em 0">{_escaped(text)}</div>']


def heading(text: str) -> list[str]:
    return [f'<div style="font-weight:600">{_escaped(text)}</div>']


def table(rows: Sequence[Sequence[str]], n_header_rows: int = 1) -> list[str]:
    """Labels on the left and figures on the right, less the columns with no figure at all."""
    lines = (
        _row(cells, place < n_header_rows, rule=place == n_header_rows - 1)
        for place, cells in enumerate(zip(*filled_columns(rows, n_header_rows), strict=True))
    )
    return [f'<table style="{_TABLE};font-variant-numeric:tabular-nums">', *lines, "</table>"]


def facts(values: Mapping[str, str]) -> list[str]:
    """Names beside their values."""
    lines = [_row(pair, is_header=False, align="left") for pair in values.items()]
    return [f'<table style="{_TABLE}">', *lines, "</table>"] if lines else []


def preformatted(text: str) -> list[str]:
    style = "margin:0 .7em;padding:0;color:inherit;background:none;white-space:pre"
    return [f'<pre style="{style}">{_escaped(text)}</pre>']


def notes_section(notes: Sequence[str]) -> list[str]:
    style = "border-left:3px solid #e69f00;padding:.1em .7em;margin:.3em 0;max-width:48em"
    return [f'<div style="{style}">{_escaped(note)}</div>' for note in notes]


def report(*sections: Sequence[str]) -> str:
    """The sections that have lines, one below another."""
    style = "margin:.6em 0;overflow-x:auto"
    body = "".join(f'<div style="{style}">{"".join(lines)}</div>' for lines in sections if lines)
    return f'<div class="rfcv tex2jax_ignore mathjax_ignore" style="line-height:1.4">{body}</div>'

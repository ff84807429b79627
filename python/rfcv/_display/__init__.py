"""Reports as plain text and as HTML. A result lays its report out once, in either `Form`."""

from collections.abc import Sequence
from typing import Protocol

from rfcv._display import _html, _text

__all__ = ["Form", "_html", "_text"]


class Form(Protocol):
    """What the modules `_text` and `_html` both offer."""

    def heading(self, text: str) -> list[str]: ...
    def table(self, rows: Sequence[Sequence[str]], n_header_rows: int = 1) -> list[str]: ...
    def paragraph(self, text: str) -> list[str]: ...
    def notes_section(self, notes: Sequence[str]) -> list[str]: ...
    def report(self, *sections: Sequence[str]) -> str: ...

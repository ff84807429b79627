"""The import of matplotlib. Other modules import this one inside functions, to keep it optional."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

try:
    from matplotlib import pyplot
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "plots need matplotlib, which is rfcv's plot extra: pip install matplotlib", name=error.name
    ) from error

if TYPE_CHECKING:
    from matplotlib.text import Text


def new_figure(width: float, height: float) -> Figure:
    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)


def outline_width(text: str, size: float) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0]


class TextScale(Artist):
    """Sets the font size of some texts each time that they are drawn, as after a resize."""

    zorder = -1

    def __init__(self, texts: Sequence[Text], font_size: Callable[[], float]) -> None:
        super().__init__()
        self._texts, self._font_size = texts, font_size

    def draw(self, renderer: object) -> None:
        size = self._font_size()
        for text in self._texts:
            text.set_fontsize(size)


class _ShownOnce(Figure):
    """A figure that closes when a notebook displays it, or pyplot would show it a second time."""

    def _repr_mimebundle_(self, **_: object) -> None:
        if "inline" in pyplot.get_backend():
            pyplot.close(self)

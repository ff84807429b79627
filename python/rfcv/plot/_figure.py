"""Where matplotlib enters. Other modules import this inside functions, to keep it optional."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rfcv.plot._labels import FONT_SIZE, extent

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
    from matplotlib.axes import Axes
    from matplotlib.text import Text


class ShownOnce(Figure):
    """A notebook shows a cell's value, and then each of pyplot's open figures."""

    def _repr_mimebundle_(self, **_: object) -> None:
        if "inline" in pyplot.get_backend():
            pyplot.close(self)


class TextScale(Artist):
    """Keeps texts in proportion to a drawing of `size` points, however its panel is resized."""

    zorder = -1

    def __init__(self, ax: Axes, texts: Sequence[Text], size: tuple[float, float]) -> None:
        super().__init__()
        self._panel, self._texts, self._size = ax, texts, size

    def draw(self, renderer: object) -> None:
        (width, height), (full_width, full_height) = extent(self._panel), self._size
        scale = min(width / full_width, height / full_height, 1.3)
        for text in self._texts:
            text.set_fontsize(FONT_SIZE * scale)


def outline_width(text: str, size: float) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0]


def new_figure(width: float, height: float) -> Figure:
    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=ShownOnce)

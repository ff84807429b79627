"""Reading back what a figure holds."""

import itertools

import numpy as np
from matplotlib.text import Text


def rows(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def bars(figure):
    return [bar.get_width() for bar in figure.axes[0].patches]


def title(figure):
    return figure.axes[0].get_title("left")


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def line(figure, label):
    """The x and y of the line that looks like that entry of the legend."""
    ax = figure.axes[0]

    def look(artist):
        return artist.get_color(), artist.get_marker(), artist.get_linestyle()

    handle = ax.get_legend().legend_handles[legend(figure).index(label)]
    [found] = [each for each in ax.lines if look(each) == look(handle)]
    return np.asarray(found.get_xdata()), np.asarray(found.get_ydata())


def rendered(figure, monkeypatch):
    """Each text that is really drawn, with its box."""
    boxes, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.canvas.draw()
    return boxes


def assert_legible(figure, boxes, smallest=6):
    page = figure.bbox.padded(1)
    for text, box in boxes.items():
        assert page.count_contains(box.corners()) == 4, f"{text} is cut off"
        assert text.get_fontsize() >= smallest, f"{text} is too small"
    for (one, box), (other, other_box) in itertools.combinations(boxes.items(), 2):
        assert not box.padded(-0.5).overlaps(other_box), f"{one} overlaps {other}"

"""Draws the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
COLOURS = {"rfcv": "#0072b2", "scikit-learn-intelex": "#e69f00", "scikit-learn": "#999999"}
TIME = re.compile(r"([\d.]+) (m?s) \(")


def fit_times():
    """Each workload's label, and the seconds of each library."""
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = text.split("### Fit, 100 full trees")[1].split("###")[0]
    for line in table.splitlines():
        if times := TIME.findall(line):
            name, shape = (cell.strip() for cell in line.split("|")[1:3])
            yield f"{name}\n{shape}", [float(n) / (1e3 if unit == "ms" else 1) for n, unit in times]


def main():
    labels, seconds = zip(*fit_times(), strict=True)
    speeds = np.array(seconds)[:, -1:] / seconds
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(labels))
    for offset, (name, colour), column in zip([-1, 0, 1], COLOURS.items(), speeds.T, strict=True):
        bars = ax.bar(places + 0.28 * offset, column, 0.27, label=name, color=colour)
        ax.bar_label(bars, fmt="%.1f", fontsize=8)
    ax.set_xticks(places, labels, fontsize=9)
    ax.set(ylabel="speed (scikit-learn = 1)", title="Fitting 100 fully grown trees on two threads")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left", ncols=3)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    main()

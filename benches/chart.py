"""Draws the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
COLOURS = {"rfcv": "#0072b2", "scikit-learn-intelex": "#e69f00", "scikit-learn": "#999999"}
TIME = re.compile(r"([\d.]+) ([mµ]?s) \(")
PER_SECOND = {"s": 1, "ms": 1e3, "µs": 1e6}


def fit_times():
    """Each workload's name, and the seconds of each library."""
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = text.split("### Fit, 100 full trees")[1].split("###")[0]
    for line in table.splitlines():
        if times := TIME.findall(line):
            name = line.split("|")[1].strip(" †")
            yield name, [float(number) / PER_SECOND[unit] for number, unit in times]


def main():
    names, seconds = map(np.array, zip(*fit_times(), strict=True))
    speeds = seconds[:, -1:] / seconds
    order, places = speeds[:, 0].argsort()[::-1], np.arange(len(names))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    ax = figure.subplots()
    for (library, colour), column in zip(COLOURS.items(), speeds[order].T, strict=True):
        ax.plot(places, column, "o", label=library, color=colour)
    ax.set_xticks(places, names[order], fontsize=9, rotation=45, ha="right")
    ax.set(ylabel="speed (scikit-learn = 1)", yscale="log")
    ax.set_yticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], list(map(str, ticks)))
    ax.set_title("Fitting 100 fully grown trees on two threads", loc="left")
    ax.grid(color="#eeeeee")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    main()

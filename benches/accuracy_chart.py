"""Draws the chart of docs/accuracy.md from that page's two tables of means."""

from chart import DOCS
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

OWN, PEER = "#0072b2", "#777777"


def means(title):
    """Each model's squared error and fit time, as multiples of CatBoost's."""
    text = (DOCS / "accuracy.md").read_text(encoding="utf-8")
    table = text.split(f"### {title}: geometric means")[1].split("###")[0]
    rows = [line.split("|")[1:-1] for line in table.splitlines() if line.startswith("|")]
    return {cells[0].strip(): (float(cells[1]), float(cells[-1])) for cells in rows[2:]}


def main():
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    titles = ["Thirty small tables", "Six large tables"]
    for ax, title in zip(figure.subplots(1, 2), titles, strict=True):
        ax.axhline(1, color=PEER, linewidth=0.8, linestyle="--")
        for name, (error, time) in means(title).items():
            is_own = "forest" in name
            label, colour = (f"rfcv {name}", OWN) if is_own else (name, PEER)
            ax.plot(time, error, "o", color=colour, markersize=8)
            ax.annotate(label, (time, error), (7, 2), textcoords="offset points", color=colour)
        ax.set(xscale="log", title=title, xlabel="fit time (CatBoost = 1)")
        ax.set_ylabel("held-out squared error (CatBoost = 1)")
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.margins(y=0.15)
        ax.set_xlim(0.008, 3)
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "accuracy.png", dpi=100)


if __name__ == "__main__":
    main()

"""Scores by fold and by model, and against the number of trees, splits or training rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rfcv import _core
from rfcv._types import Floats
from rfcv.plot import _style
from rfcv.plot._inputs import chosen_metrics, columns_of, floats, largest
from rfcv.plot._room import shortened
from rfcv.plot._style import describe, legend, name_columns, name_rows, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_CANDIDATES = 15
_LINE_HEIGHT = 0.16

_MOST_SPLITS_ON_A_LINEAR_AXIS = 40


def oob_curve(curve: pl.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Plot out-of-bag error against the number of trees. Where it is flat, more will not help.

    Parameters
    ----------
    curve : polars.DataFrame
        A forest's ``oob_.curve``.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure.
    """
    n_trees, error = map(floats, columns_of(curve, ["n_trees", "error"], "forest.oob_.curve"))
    ax = _style.panel(ax)
    _style.score_line(ax, "out-of-bag", n_trees, error)
    _style.count_along_x(ax)
    describe(ax, "Error as the forest grows", "trees", "out-of-bag error")
    return _style.figure_of(ax)


def cp_table(table: pl.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Plot a tree's error against its size, as rpart's ``plotcp``.

    If the table was cross-validated, the subtrees that ``cp="best"`` and ``cp="one_se"`` pick
    are ringed, and the band is one standard error either side.

    Parameters
    ----------
    table : polars.DataFrame
        A tree's ``cp_table_``.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure.
    """
    names = ["cp", "n_splits", "rel_error", "xerror", "xstd"]
    cp, n_splits, training, error, spread = map(floats, columns_of(table, names, "tree.cp_table_"))
    ax = _style.panel(ax)
    entries = [(_style.score_line(ax, "training", n_splits, training), "training")]
    if not np.isnan(error).all():
        entries.append((_style.score_line(ax, "held-out", n_splits, error, spread), "held-out"))
        chosen = _core.choose_subtrees(error.tolist(), np.nan_to_num(spread).tolist())
        limit = error[chosen["best"]] + np.nan_to_num(spread[chosen["best"]])
        entries.append((ax.axhline(limit, color=_style.GREY, **_style.DASHED), "best + 1 SE"))
        for rule, color, size in [("best", _style.GREEN, 11), ("one_se", _style.PINK, 15)]:
            row = chosen[rule]
            [ring] = ax.plot(n_splits[row], error[row], color=color, **_style.RING)
            ring.set(markersize=size, markeredgewidth=1.5)
            entries.append((ring, f"{rule}: cp={cp[row]:.3g}"))
    if n_splits.max() > _MOST_SPLITS_ON_A_LINEAR_AXIS:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xlim(-0.3, 1.3 * n_splits.max())
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        _style.count_along_x(ax)
    describe(ax, "Error as the tree grows", "splits", "error relative to the root's")
    legend(ax, entries)
    return _style.figure_of(ax)


def learning_curve(
    curve: pl.DataFrame, *, metric: str | None = None, ax: Axes | None = None
) -> Figure:
    """Plot held-out and training scores against the number of training rows.

    The band is one standard deviation over folds either side.

    Parameters
    ----------
    curve : polars.DataFrame
        What `rfcv.learning_curve` returns.
    metric : str, optional
        The default is a panel for each metric or, on `ax`, the first.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure.
    """
    figures = ["n_train", "mean", "std", "train"]
    metrics, *_ = columns_of(curve, ["metric", *figures], "rfcv.learning_curve returns")
    names = chosen_metrics(metric, metrics.unique(maintain_order=True).to_list())
    panels = _style.metric_panels(ax, names)
    for name, panel in panels.items():
        rows = curve.filter(metrics == name).sort("n_train")
        n_train, mean, std, train = (floats(rows[column]) for column in figures)
        entries = [
            (_style.score_line(panel, "held-out", n_train, mean, std), "held-out"),
            (_style.score_line(panel, "training", n_train, train), "training"),
        ]
        describe(panel, y=shortened(name, 20))
    _style.count_along_x(panel)
    describe(panel, x="training rows")
    describe(panels[names[0]], "Learning curve")
    legend(panels[names[0]], entries)
    return _style.figure_of(panel)


def folds(
    scores: Mapping[str, Mapping[str, Sequence[float | None]]],
    names: Sequence[str] | None,
    axis: str,
    ax: Axes | None,
) -> Figure:
    """Draws `scores[metric][kind]`, a value for each fold. Without `names`, folds are numbered."""
    panels = _style.metric_panels(ax, list(scores))
    entries = {}
    for metric, panel in panels.items():
        for kind, each in scores[metric].items():
            values = np.array(each, np.float64)
            if not np.isnan(values).all():
                dots = {"linestyle": "", "markersize": 5.5 if len(values) <= 100 else 2}
                entries[kind] = _style.score_line(panel, kind, np.arange(len(each)), values, **dots)
                if kind == "held-out":
                    mean = float(np.nanmean(values))
                    entries["held-out mean"] = panel.axhline(mean, c=_style.BLUE, **_style.DASHED)
        describe(panel, y=shortened(metric, 20))
    first, *_ = panels.values()
    describe(first, "Scores by fold")
    if names is None:
        _style.count_along_x(panel)
    else:
        name_columns(panel, [shortened(name, 16) for name in names])
    describe(panel, x=axis)
    legend(first, [(artist, kind) for kind, artist in entries.items()])
    return _style.figure_of(panel)


def models(summary: pl.DataFrame, metric: str, is_greater_better: bool, ax: Axes | None) -> Figure:
    """Draws each model's training and held-out scores from the `summary` of a comparison."""
    summary = summary.filter(summary["metric"] == metric).sort("rank", maintain_order=True)
    rows = np.arange(len(summary))
    ax = _style.row_panel(ax, len(summary) + 1, 0.42)
    held_out, low, high = (floats(summary[name]) for name in ("mean", "ci_low", "ci_high"))
    gap = ax.hlines(rows, held_out, floats(summary["train"]), _style.GREY, alpha=0.25, linewidth=7)
    entries: list[tuple[Any, str]] = []
    # Figures that are often close to the held-out one sit a little off its line.
    for kind, column, shift in [
        ("held-out", "mean", 0),
        ("training", "train", 0),
        ("out-of-bag", "oob", -0.24),
        ("test set", "holdout", 0.24),
        ("baseline", "baseline", 0),
    ]:
        if not np.isnan(values := floats(summary[column])).all():
            dots = _style.score_line(ax, kind, values, rows + shift, linestyle="", markersize=6)
            entries.append((dots, kind))
    if not np.isnan(low).all():
        entries.insert(1, (ax.hlines(rows, low, high, _style.BLUE, linewidth=1.5), "95% interval"))
    name_rows(ax, [shortened(name, 28) for name in summary["model"]])
    describe(ax, "Training against held-out", _with_direction(metric, is_greater_better))
    legend(ax, [*entries, (gap, "gap")])
    return _style.figure_of(ax)


def candidates(
    results: pl.DataFrame, winner: int, metric: str, is_greater_better: bool, ax: Axes | None
) -> Figure:
    """Draws a search's `results`: lines if one or two parameters vary, else the best candidates."""
    settings = results.get_columns()[: results.columns.index("mean")]
    varied = [column for column in settings if column.n_unique() > 1] or settings
    varied.sort(key=lambda column: (-column.n_unique(), not column.dtype.is_numeric()))
    mean, std, measure = floats(results["mean"]), floats(results["std"]), shortened(metric, 20)
    if len(varied) == 1 or (len(varied) == 2 and varied[1].n_unique() <= len(_style.COLORS)):
        ax = _style.panel(ax)
        _candidate_lines(ax, varied, mean, std, winner, _with_direction(measure, is_greater_better))
        return _style.figure_of(ax)

    order = largest(-floats(results["rank"]), _MAX_CANDIDATES)
    length = 20 if _style.is_narrow(ax) else 36
    n_lines = 1 + max(_setting(varied, row, length).count("\n") for row in order.tolist())
    order = order[: max(_style.rows_that_fit(ax) // n_lines - 1, 1)]
    if winner not in order:
        order[-1] = winner
    names = [_setting(varied, row, length) for row in order.tolist()]
    ax, rows = (
        _style.row_panel(ax, len(order) + 1, 0.1 + _LINE_HEIGHT * n_lines),
        np.arange(len(order)),
    )
    dots = _style.score_line(ax, "held-out", mean[order], rows, linestyle="")
    ax.hlines(rows, (mean - std)[order], (mean + std)[order], _style.BLUE, alpha=0.5, linewidth=1.2)
    [ring] = ax.plot(mean[winner], rows[order == winner], color=_style.RED, **_style.RING)
    name_rows(ax, names)
    title = "Best candidates" + some_of(len(order), len(results), "tried")
    describe(ax, title, _with_direction(measure, is_greater_better))
    legend(ax, [(dots, "mean" if np.isnan(std).all() else "mean ± std"), (ring, "chosen")])
    return _style.figure_of(ax)


def _candidate_lines(
    ax: Axes, varied: Sequence[pl.Series], mean: Floats, std: Floats, winner: int, measure: str
) -> None:
    along, *across = varied
    names, x = _distinct_values(along)
    labels, line_of = _distinct_values(across[0]) if across else (["mean"], np.zeros(len(x)))
    entries = []
    for index, (label, color) in enumerate(zip(labels, _style.COLORS, strict=False)):
        rows = np.flatnonzero(line_of == index)
        rows = rows[np.argsort(x[rows])]
        # The bands of several lines would hide each other.
        spread = None if across or np.isnan(std).all() else std[rows]
        line = _style.score_line(ax, "held-out", x[rows], mean[rows], spread, color=color)
        entries.append((line, label if spread is None else "mean ± std"))
    ink = ax.xaxis.label.get_color()
    [ring] = ax.plot(x[winner], mean[winner], color=ink, zorder=5, **_style.RING)
    describe(ax, "Candidates", shortened(along.name), measure)
    name_columns(ax, names)
    legend(ax, [*entries, (ring, "chosen")], shortened(across[0].name, 24) if across else None)


def _distinct_values(column: pl.Series) -> tuple[list[str], Any]:
    """A parameter's distinct values as text, and each candidate's index among them."""
    distinct = column.unique(maintain_order=True)
    values = (distinct.sort(nulls_last=True) if column.dtype.is_numeric() else distinct).to_list()
    positions = {repr(value): index for index, value in enumerate(values)}
    return list(map(_spell, values)), np.array(
        [positions[repr(value)] for value in column.to_list()]
    )


def _spell(value: object) -> str:
    return shortened(f"{value:.4g}" if isinstance(value, float) else value, 20)


def _setting(columns: Sequence[pl.Series], row: int, length: int) -> str:
    """A candidate's parameters, as many to a line as fit in `length` characters."""
    lines: list[str] = []
    for column in columns:
        pair = f"{shortened(column.name, 22)}={_spell(column[row])}"
        if lines and len(lines[-1]) + len(pair) <= length:
            lines[-1] += f", {pair}"
        else:
            lines.append(pair)
    return "\n".join(lines)


def _with_direction(metric: str, is_greater_better: bool) -> str:
    return f"{shortened(metric, 20)} ({'higher' if is_greater_better else 'lower'} is better)"

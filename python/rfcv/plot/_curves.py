"""Error against the number of trees, of splits, and of training rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rfcv.plot import _style
from rfcv.plot._inputs import chosen_metrics, columns_of, floats
from rfcv.plot._labels import describe, legend, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
        best = np.nanargmin(error)
        limit = error[best] + np.nan_to_num(spread[best])
        entries.append((ax.axhline(limit, color=_style.GREY, **_style.DASHED), "best + 1 SE"))
        for rule, row, color, size in [
            ("best", best, _style.GREEN, 11),
            ("one_se", np.argmax(error <= limit), _style.PINK, 15),
        ]:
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
    for place, (name, panel) in enumerate(_style.metric_panels(ax, names).items()):
        rows = curve.filter(metrics == name).sort("n_train")
        n_train, mean, std, train = (floats(rows[column]) for column in figures)
        entries = [
            (_style.score_line(panel, "held-out", n_train, mean, std), "held-out"),
            (_style.score_line(panel, "training", n_train, train), "training"),
        ]
        describe(panel, "Learning curve" * (place == 0), y=shortened(name, 20))
        if place == 0:
            legend(panel, entries)
    _style.count_along_x(panel)
    describe(panel, x="training rows")
    return _style.figure_of(panel)

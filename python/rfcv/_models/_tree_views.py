"""A fitted tree as a frame, as text and as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data import Labels
from rfcv._display import _html
from rfcv._models._displaying import Displaying
from rfcv._models._node_frame import digits_for, node_frame
from rfcv._scoring import Threshold, predicted_codes
from rfcv._types import Codes, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Deeper nodes state their depth, or a chain's text would grow as the square of its length.
_INDENTS = 32


class TreeViews(Displaying):
    """Reading a single tree."""

    def nodes(self) -> pl.DataFrame:
        """Return the tree as a frame with a row per node.

        Returns
        -------
        polars.DataFrame
            node, parent, left, right, depth
                Nodes are numbered parents first and left before right, as in `apply`.
            feature, threshold, left_levels, missing_left
                The split; null in a leaf. A row goes left if its value is at most `threshold`,
                or among `left_levels`, which lists only levels that can reach the node. A time's
                threshold is in its physical unit. An infinite one splits off the missing values.
            n_samples, weight
                The distinct training rows in the node, and their total weight.
            impurity, value
                `value` is the mean, or a list of shares in the order of ``classes_``.
            condition
                What leads here from the parent, as in `export_text`.

        Examples
        --------
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2], [3]], [10.0, 10.0, 40.0])
        >>> tree.nodes().select("condition", "n_samples", "value").rows()
        [(None, 3, 20.0), ('x0 <= 2.5', 2, 10.0), ('x0 > 2.5', 1, 40.0)]
        """
        return node_frame(self._state).drop("is_cut")

    def export_text(self, max_depth: int | None = 10) -> str:
        """Return the tree as text, with a line per node.

        A line gives the condition that leads to the node, and what the node predicts. Missing
        values follow the heavier branch, unless the other one says "or missing". Unlike
        scikit-learn's, this is a method, and knows the names of the columns and classes.

        Parameters
        ----------
        max_depth : int or None, default=10
            The deepest nodes to show; the root has depth 0. None shows all. A line ends in "..."
            if its node has children that are not shown.

        Examples
        --------
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
        >>> print(tree.export_text())
        root: no (66.7% of 3 rows)
        |--- x0 <= 2.5: no (100.0% of 2 rows)
        |--- x0 > 2.5: yes (100.0% of 1 row)
        """
        fitted = self._state
        nodes = node_frame(fitted, _depth_limit(max_depth))
        depth = pl.col("depth")
        if fitted.classes is None:
            says = _spell_means(nodes, np.array(_core.range_of_means(fitted.forest))) + " ("
        else:
            says = _spell_classes(nodes, fitted.classes, self._threshold(fitted))
        nodes = nodes.with_columns(prediction=says)
        indents = pl.Series(["", *("|   " * above + "|--- " for above in range(_INDENTS))])
        lines = pl.concat_str(
            indents.gather(nodes["depth"].clip(0, _INDENTS)),
            pl.when(depth > _INDENTS).then(pl.format("[depth {}] ", depth)),
            pl.col("condition").fill_null("root"),
            pl.lit(": "),
            pl.col("prediction"),
            pl.col("n_samples"),
            pl.when(pl.col("n_samples") == 1).then(pl.lit(" row)")).otherwise(pl.lit(" rows)")),
            pl.when("is_cut").then(pl.lit(" ...")),
            ignore_nulls=True,
        )
        one_line_each = lines.str.replace_many(["\n", "\r"], [r"\n", r"\r"])
        return "\n".join(nodes.select(one_line_each).to_series())

    def plot(self, max_depth: int | None = 3, *, ax: Axes | None = None) -> Figure:
        """Draw the tree from left to right, and return the matplotlib Figure.

        A box says what a line of `export_text` does. A dotted tail marks a node whose children
        are not shown.

        Parameters
        ----------
        max_depth : int or None, default=3
            The deepest nodes to show; the root has depth 0. None shows all. Either way a picture
            stops at depth 12 or 64 tips, and its title says so.
        ax : matplotlib Axes, optional
            Where to draw, with the text scaled to fit. The default is a figure of the tree's size.
        """
        from rfcv.plot import _tree as tree_plot

        fitted = self._state
        limit, counts = _depth_limit(max_depth), _core.nodes_per_depth(fitted.forest)
        nodes = node_frame(fitted, min(limit, tree_plot.deepest_to_draw(counts)))
        full_depth = len(counts) - 1
        if fitted.classes is None:
            means = _spell_means(nodes, nodes["value"].to_numpy())
            return tree_plot.tree(nodes, full_depth, means.to_list(), None, ax)
        codes, shares = _predicted_classes(nodes, fitted.classes, self._threshold(fitted))
        names = map(fitted.classes.names.__getitem__, codes)
        texts = list(map("{} ({:.0%})".format, names, shares))
        return tree_plot.tree(nodes, full_depth, texts, (codes, shares), ax)

    def _preview(self) -> list[str]:
        return _html.preformatted(self.export_text(max_depth=3))


def _depth_limit(max_depth: int | None) -> int:
    limit = _core.MAX_ROWS if max_depth is None else _checks.integer("max_depth", max_depth)
    if limit < 0:
        raise ValueError(f"max_depth must be at least 0, or None for all nodes, not {limit}")
    return min(limit, _core.MAX_ROWS)


def _spell_means(nodes: pl.DataFrame, among: Floats) -> pl.Series:
    """The nodes' means, with digits enough for the range of the means that they are `among`."""
    return pl.Series(np.char.mod(f"%.{digits_for(among)}g", nodes["value"].to_numpy()))


def _predicted_classes(
    nodes: pl.DataFrame, classes: Labels, threshold: Threshold | None
) -> tuple[Codes, Floats]:
    """Each node's class, and that class's share of the node."""
    shares = nodes["value"].list.to_array(len(classes)).to_numpy()
    codes = predicted_codes(shares, threshold)
    return codes, shares[np.arange(len(codes)), codes]


def _spell_classes(nodes: pl.DataFrame, classes: Labels, threshold: Threshold | None) -> pl.Series:
    codes, shares = _predicted_classes(nodes, classes, threshold)
    percents = np.char.mod(" (%.1f%% of ", 100 * shares)
    return pl.Series(classes.names).gather(codes) + pl.Series(percents)

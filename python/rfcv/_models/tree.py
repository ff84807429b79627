"""What a single tree has that a forest lacks: views of its nodes, and rpart's pruning."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._data.containers import Table
from rfcv._display import Html
from rfcv._fitted import CP_COLUMNS
from rfcv._models.base import Model
from rfcv._models.paths import paths_to
from rfcv._models.views import node_frame, node_means, predicted_classes, spell_means, tree_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Tree(Model):
    """What the two trees share."""

    _model = "tree"

    cp: float | Literal["best", "one_se"] | None
    cp_cv: Any

    def apply(self, X: Table) -> NDArray[np.int64]:
        """Return the leaf that each row reaches, as its ``node`` in `nodes`."""
        return self._leaves(X).ravel()

    def decision_path(self, X: Table) -> Any:
        """Return SciPy's ``csr_array`` of (rows, `nodes`), with 1 for each node on a row's path."""
        fitted = self._require_fitted()
        return paths_to(self._leaves(X).ravel(), fitted.forest, fitted.criterion)

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        return self._require_fitted().forest.depth()

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._require_fitted().forest.n_leaves

    def nodes(self) -> pl.DataFrame:
        """Return the tree as a frame with a row per node.

        Returns
        -------
        polars.DataFrame
            node, parent, left, right, depth
                Nodes are numbered parents first and left before right, as in `apply`.
            feature, threshold, left_levels, right_levels
                The split; null in a leaf. A row goes left if its value is at most `threshold`,
                or among `left_levels`. The two lists hold the known levels that can reach the
                node. A time's threshold is in its physical unit. An infinite one splits off the
                missing values.
            missing_left, unseen_left
                Whether a missing value goes left, and whether a level does that is in neither list.
            n_samples, weight
                The distinct training rows in the node, and their total weight.
            impurity, value
                `value` is the mean, or a list of shares in the order of ``classes_``. With several
                targets it lists each one's mean, or share of yes. In regression
                `impurity` is the variance, under either criterion.
            condition
                What leads here from the parent, as in `export_text`.

        Examples
        --------
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2], [3]], [10.0, 10.0, 40.0])
        >>> tree.nodes().select("condition", "n_samples", "value").rows()
        [(None, 3, 20.0), ('x0 <= 2.5', 2, 10.0), ('x0 > 2.5', 1, 40.0)]
        """
        return node_frame(self._require_fitted()).drop("is_cut")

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
        fitted = self._require_fitted()
        return tree_text(fitted, _depth_limit(max_depth), self._threshold(fitted))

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

        fitted = self._require_fitted()
        limit, counts = _depth_limit(max_depth), _core.nodes_per_depth(fitted.forest)
        nodes = node_frame(fitted, min(limit, tree_plot.deepest_to_draw(counts)))
        full_depth = len(counts) - 1
        if fitted.classes is None:
            means = node_means(nodes)
            texts = spell_means(means, means).to_list()
            nodes = nodes.with_columns(value=means.mean(axis=1))
            return tree_plot.tree(nodes, full_depth, texts, None, ax)
        codes, shares = predicted_classes(nodes, fitted.classes, self._threshold(fitted))
        names = map(fitted.classes.names.__getitem__, codes)
        texts = list(map("{} ({:.0%})".format, names, shares, strict=True))
        return tree_plot.tree(nodes, full_depth, texts, (codes, shares), ax)

    def _preview(self) -> list[str]:
        return Html.preformatted(self.export_text(max_depth=3))

    @property
    def cp_(self) -> float | None:
        """The `cp` that the tree was pruned at, which "best" and "one_se" choose; or None."""
        return self._require_fitted().cp

    @property
    def cp_table_(self) -> pl.DataFrame:
        """The subtrees that pruning gives, from the root alone upwards, as rpart's ``printcp``.

        ``cp`` is the least value that gives the subtree, and ``n_splits`` its size. ``rel_error``
        is its training error as a share of the root's: misclassified weight, or the sum of
        squares. ``xerror`` is its cross-validated error in the same unit, and ``xstd`` the
        standard error of that; both are null without ``cp_cv``.

        The table ends at a numeric `cp`. Under "best" or "one_se" it lists every candidate.
        """
        fitted = self._require_fitted()
        table = fitted.cp_table
        if table is None:
            table = np.pad(fitted.subtrees(), [(0, 0), (0, 2)], constant_values=np.nan)
        frame = pl.DataFrame(table, CP_COLUMNS, orient="row").fill_nan(None)
        return frame.cast({"n_splits": pl.Int64})

    def prune(self, cp: float) -> Self:
        """Return a copy without the splits that save at most `cp` of the root's error each.

        It is the tree that fitting with this `cp` gives. Its `cp_table_` is the top of this one's.

        Parameters
        ----------
        cp : float
            Such as a value from `cp_table_`. Pruning cannot bring back splits, so a value below
            `cp_` gives the same tree; it is an error if the table lists a larger one for it.

        Examples
        --------
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeClassifier().fit(rfcv.datasets.coin_toss(), "response")
        >>> tree.prune(0.1).get_n_leaves()
        2
        """
        fitted, cp = self._require_fitted(), _checks.number("cp", cp)
        if not 0 <= cp < np.inf:
            raise ValueError(f"cp must be finite and at least 0, not {cp}")
        table, pruned_at = fitted.cp_table, fitted.cp or 0.0
        if table is not None:
            table = table[: 1 + np.count_nonzero(table[:-1, 0] > cp)].copy()
            if table[-1, 1] >= fitted.forest.n_leaves:
                raise ValueError(
                    f"this tree is already pruned at cp={pruned_at:.6g}, and has lost the splits "
                    f"that cp={cp:.6g} keeps; fit again with that cp"
                )
            table[-1, 0] = max(cp, pruned_at)
        pruned = copy.copy(self)
        pruned.cp = cp = max(cp, pruned_at)
        pruned._fitted = replace(
            fitted, forest=_core.prune(fitted.forest, cp), cp=cp, cp_table=table
        )
        return pruned


def _depth_limit(max_depth: int | None) -> int:
    limit = _core.MAX_ROWS if max_depth is None else _checks.integer("max_depth", max_depth)
    if limit < 0:
        raise ValueError(f"max_depth must be at least 0, or None for all nodes, not {limit}")
    return min(limit, _core.MAX_ROWS)

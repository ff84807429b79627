"""The part of an ONNX graph that adds up the votes of a model's trees.

A leaf of `TreeEnsemble` adds one number to one target. That is enough if each leaf votes for one
output. Otherwise each tree gives the number of a row in a table of votes, and those rows are added
in the order of the trees. The sums then have the bits of rfcv's own, so classes tie where they do
in `predict`.
"""

import itertools

import numpy as np

from rfcv import _core
from rfcv._io.onnx.graph import Graph, Integers, check_size
from rfcv._io.onnx.inputs import Inputs, is_large
from rfcv._types import Codes, Floats

# Trees are taken in batches, so that a row's values within the runtime stay about this few.
VALUES_PER_ROW = 256

_AT_MOST, _IS_MEMBER = 0, 6
_LEAST_BYTES_PER_LEAF = 31


def add_sums(graph: Graph, inputs: Inputs, forest: _core.Forest) -> str:
    """Returns the sum of the trees' votes, by row and output."""
    check_size(_LEAST_BYTES_PER_LEAF * forest.n_leaves)
    encodings, sums = _core.leaf_encodings(forest), None
    for encoding in sorted(set(encodings)):
        indices = (index for index, own in enumerate(encodings) if own == encoding)
        per_tree = forest.n_outputs if encoding == "tabled" else 1
        for batch in itertools.batched(indices, max(VALUES_PER_ROW // per_tree, 1), strict=False):
            trees = _core.FlatTrees(forest, batch, encoding)
            if encoding == "tabled":
                sums = _add_in_order(graph, inputs, trees, sums)
                continue
            if encoding == "opposed":
                votes = graph.apply(
                    "Mul", _add_ensemble(graph, inputs, trees, 1), np.array([-1.0, 1])
                )
            else:
                votes = _add_ensemble(graph, inputs, trees, forest.n_outputs)
            sums = votes if sums is None else graph.apply("Add", sums, votes)
    assert sums is not None
    return sums


def _add_in_order(graph: Graph, inputs: Inputs, trees: _core.FlatTrees, sums: str | None) -> str:
    """Looks up each tree's votes in the table, and adds them to any earlier `sums`."""
    rows = graph.cast(_add_ensemble(graph, inputs, trees, len(trees.roots)), np.int64)
    votes = graph.apply("Gather", trees.votes, graph.apply("Transpose", rows))
    if sums is not None:
        votes = graph.apply("Concat", graph.apply("Unsqueeze", sums, np.array([0])), votes, axis=0)
    # ReduceSum may add in any order, and CumSum may not.
    return graph.apply("Gather", graph.apply("CumSum", votes, np.array(0)), np.array(-1))


def _add_ensemble(graph: Graph, inputs: Inputs, trees: _core.FlatTrees, n_targets: int) -> str:
    matrix, columns = _add_matrix(graph, inputs, trees)
    has_set, is_leaf = np.isnan(trees.limits), trees.children < 0
    children = np.where(is_leaf, ~trees.children, trees.children)
    return graph.apply(
        "TreeEnsemble",
        matrix,
        n_targets=n_targets,
        tree_roots=Integers(trees.roots),
        nodes_featureids=Integers(columns),
        nodes_modes=np.where(has_set, _IS_MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(has_set, 0, trees.limits),
        nodes_missing_value_tracks_true=Integers(trees.nan_passes),
        nodes_trueleafs=Integers(is_leaf[:, 0]),
        nodes_truenodeids=Integers(children[:, 0]),
        nodes_falseleafs=Integers(is_leaf[:, 1]),
        nodes_falsenodeids=Integers(children[:, 1]),
        leaf_targetids=Integers(trees.targets),
        leaf_weights=trees.weights,
        **({"membership_values": trees.members} if has_set.any() else {}),
    )


def _add_matrix(graph: Graph, inputs: Inputs, trees: _core.FlatTrees) -> tuple[str, Codes]:
    """Returns the matrix of just the columns that the trees read, and each split's column in it."""
    n_features, used = inputs.n_features, np.unique(trees.columns)
    for feature in np.unique(trees.columns[is_large(trees.limits)]).tolist():
        inputs.refuse_inexact(feature, trees.limits[trees.columns == feature])
    matrices, columns = inputs.matrices(used[used < n_features].tolist())

    orders: dict[int, dict[int, Floats]] = {}
    for column, (feature, positions) in enumerate(trees.orders, n_features):
        orders.setdefault(feature, {})[column] = positions
    for feature, by_column in orders.items():
        table = np.column_stack(list(by_column.values()))
        matrices.append(graph.apply("Gather", table, inputs.codes(feature)))
        columns += by_column

    place = np.zeros(n_features + len(trees.orders), np.uint32)
    place[columns] = np.arange(len(columns))
    return graph.apply("Concat", *matrices, axis=1), place[trees.columns]

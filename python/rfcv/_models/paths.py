"""The nodes that rows pass through, as SciPy's sparse matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcv import _core


def paths_to(leaves: NDArray[np.int64], tree: _core.Forest, criterion: str) -> Any:
    """A row for each of `leaves`, with a 1 for that node of `tree` and for each one above it."""
    from scipy.sparse import csr_array

    table = _core.Nodes(tree, criterion, None)
    parents, lengths = table.parent, table.depth[leaves].astype(np.int64) + 1
    ends = lengths.cumsum()
    _core.ensure_memory(16 * int(lengths.sum()), "ask for the paths of fewer rows at a time")
    indices = np.empty(lengths.sum(), np.int64)
    nodes, places = leaves, ends - 1
    while len(nodes):
        indices[places] = nodes
        is_below_root = nodes > 0
        nodes, places = parents[nodes[is_below_root]], places[is_below_root] - 1
    shape = len(leaves), len(parents)
    return csr_array((np.ones_like(indices), indices, np.r_[0, ends]), shape)

"""Features that are the target in another form: a copy, a relabelling, or such as its logarithm."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data._containers import Table, column_names, take
from rfcv._data._dtypes import is_text
from rfcv._data._features import as_matrix, position_names
from rfcv._data._labels import encode
from rfcv._data._targets import Target, Weights

_ROWS_TRIED_FIRST = 12
# With fewer rows outside the commonest value, some column may well match by chance.
_LEAST_EVIDENCE = 10


def giveaways(X: Table, target: Target, weights: Weights) -> list[str]:
    """The columns that match the target one to one; if it is a number, also in order."""
    rows = np.arange(len(target.values)) if weights is None else np.flatnonzero(weights)
    y, is_ordered = target.values[rows], target.classes is None
    spread = np.arange(_ROWS_TRIED_FIRST) * len(y) // _ROWS_TRIED_FIRST
    tried = np.append(spread, [y.argmin(), y.argmax()])
    tried = tried[y[tried].argsort()]
    names, truth = column_names(X), y[tried].tolist()
    try:
        X = as_matrix(X) if names is None else X
        found = [
            index
            for index, cells in enumerate(_cells(take(X, rows[tried])))
            if _matches_in_few(cells, truth, is_ordered)
            and _matches(take(_column(X, index), rows), y, is_ordered)
        ]
    except (TypeError, ValueError):
        # Another library's estimator may take documents, sparse matrices or any objects.
        return []
    return [(names or position_names(X.shape[1]))[index] for index in found]


def _cells(X: Table) -> Iterable[list[Any]]:
    """Each column as a list, which is empty for a type that Python may be unable to hold."""
    if isinstance(X, pl.DataFrame):
        return (column.to_list() if _is_plain(column.dtype) else [] for column in X.get_columns())
    columns: list[list[Any]] = np.asarray(X, object).T.tolist()
    return columns


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or is_text(dtype) or dtype == pl.Boolean


def _column(X: Table, index: int) -> Any:
    return X.iloc[:, index] if hasattr(X, "iloc") else X[:, index]


def _matches_in_few(cells: list[Any], truth: list[Any], is_ordered: bool) -> bool:
    """`_matches`, as far as a few rows in the order of the target can tell."""
    if not len(set(cells)) == len(set(truth)) == len(set(zip(cells, truth, strict=True))):
        return False
    if not is_ordered:
        return True
    return all(isinstance(c, int | float) for c in cells) and sorted(cells) in (cells, cells[::-1])


def _matches(column: Any, y: NDArray[Any], is_ordered: bool) -> bool:
    own, truth = encode(column, "X", allow_missing=True).codes, encode(y, "y").codes
    if own.max() != truth.max() or len(y) - np.bincount(truth).max() < _LEAST_EVIDENCE:
        return False
    if is_ordered:
        return np.array_equal(own, truth) or np.array_equal(own.max() - own, truth)
    partner = np.zeros(truth.max() + 1, np.uint32)
    partner[truth] = own
    return np.array_equal(partner[truth], own)

"""Features that are the target itself: a copy of it, or of its logarithm or exponential."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data._containers import Table, column_names, take
from rfcv._data._dtypes import is_text
from rfcv._data._features import as_matrix, position_names
from rfcv._data._labels import Labels, encode
from rfcv._data._targets import Target, Weights
from rfcv._data._vectors import as_floats, as_vector

_ROWS_TRIED_FIRST = 12
# With fewer rows outside the commonest value, some column may well match by chance.
_LEAST_EVIDENCE = 10
# Wide enough for a logarithm that was taken in float32.
_TOLERANCE = 1e-5


def copies_of_target(X: Table, target: Target, weights: Weights) -> list[str]:
    """The columns that restate the target. One that merely determines it is an honest feature."""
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
            and _matches(take(_column(X, index), rows), y, target.classes)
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
    """Whether a few rows, in the order of the target, match it one to one."""
    if not len(set(cells)) == len(set(truth)) == len(set(zip(cells, truth, strict=True))):
        return False
    if not is_ordered:
        return True
    return all(isinstance(c, int | float) for c in cells) and sorted(cells) in (cells, cells[::-1])


def _matches(column: Any, y: NDArray[Any], classes: Labels | None) -> bool:
    if len(y) - np.unique(y, return_counts=True)[1].max() < _LEAST_EVIDENCE:
        return False
    if classes is not None:
        own = encode(column, "X", allow_missing=True)
        return not own.n_missing and np.array_equal(
            classes.positions(own.labels.values)[own.codes], y
        )
    x = as_floats(as_vector(column, "X"))
    return x is not None and (np.array_equal(x, y) or _is_log(x, y) or _is_log(y, x))


def _is_log(logs: NDArray[np.float64], of: NDArray[np.float64]) -> bool:
    """To any base, of the numbers or of 1 more. Any two distinct values might pass for that."""
    with np.errstate(all="ignore"):
        for natural in (np.log(of), np.log1p(of)):
            far = np.abs(natural).argmax()
            if np.abs(natural / natural[far] * logs[far] - logs).max() < _TOLERANCE * np.ptp(logs):
                return len(np.unique(of)) > 2
    return False

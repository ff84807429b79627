"""Whether held-out rows have exact copies among the training rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data import Table, Vector, as_matrix, column_names, from_numpy, from_pandas
from rfcv._splitting import Plan

NOTABLE_SHARE = 0.1
_TIMES_CHANCE = 4
_MOST_ROWS_LOOKED_UP = 2_000_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Another library's estimator may take documents, sparse matrices or any objects.
_UNHASHABLE = (TypeError, ValueError, pl.exceptions.PolarsError)


def copied_share(X: Table, y: NDArray[Any], plan: Plan) -> float:
    """The share of held-out rows with a copy in training; 0 if small, or no more than chance."""
    try:
        rows = _repeated_rows(X, y)
    except _UNHASHABLE:
        return 0.0
    if rows is None:
        return 0.0
    _, kinds = np.unique(rows, return_inverse=True)
    n_copied = n_held_out = 0
    n_splits = min(len(plan), max(5, _MOST_ROWS_LOOKED_UP // len(y)))
    for index in range(n_splits):
        split = plan[index * len(plan) // n_splits]
        is_trained_on = np.zeros(len(y), np.bool_)
        is_trained_on[kinds[split.train]] = True
        n_copied += int(is_trained_on[kinds[split.test]].sum())
        n_held_out += len(split.test)
    return n_copied / n_held_out if n_copied >= NOTABLE_SHARE * n_held_out else 0.0


def copied_test_share(X: Table, y: NDArray[Any], X_test: Table, y_test: NDArray[Any]) -> float:
    """As `copied_share`, for a separate test set with the same columns."""
    try:
        rows, test_rows = _row_hashes(X, y), _row_hashes(X_test, y_test)
    except _UNHASHABLE:
        return 0.0
    share, chance = float(np.isin(test_rows, rows).mean()), _n_repeats(rows) / len(rows)
    return share if share >= max(NOTABLE_SHARE, _TIMES_CHANCE * chance) else 0.0


def _row_hashes(X: Table, y: NDArray[Any]) -> NDArray[np.uint64]:
    return reduce(lambda rows, column: rows * _MIXER + column, _column_hashes(X), _hashes(y))


def _repeated_rows(X: Table, y: NDArray[Any]) -> NDArray[np.uint64] | None:
    """A hash of each row, or None if few rows repeat, as a few columns usually show."""
    notable = NOTABLE_SHARE * len(y) / 2
    rows = _hashes(y)
    for count, column in enumerate(_column_hashes(X), 1):
        rows = rows * _MIXER + column
        if count.bit_count() == 1 and _n_repeats(rows) < notable:
            return None
    n_repeats = _n_repeats(rows)
    if n_repeats < notable:
        return None
    # Columns of few values give equal rows by chance, as they still do when each is shuffled.
    order = shuffle = np.random.RandomState(0).permutation(len(y))
    shuffled = np.zeros(len(y), np.uint64)
    for column in _column_hashes(X):
        shuffled, order = shuffled * _MIXER + column[order], order[shuffle]
    return rows if n_repeats > _TIMES_CHANCE * _n_repeats(shuffled) else None


def _column_hashes(X: Table) -> Iterator[NDArray[np.uint64]]:
    columns: Iterable[Vector]
    if isinstance(X, pl.DataFrame):
        columns = (column for column in X.iter_columns() if not column.dtype.is_object())
    elif column_names(X) is not None:
        columns = (from_pandas(column, "") for _, column in X.items())
    else:
        columns = as_matrix(X).T
    return map(_hashes, columns)


def _hashes(column: Vector) -> NDArray[np.uint64]:
    if isinstance(column, np.ndarray) and column.dtype.kind not in "biuf":
        column = from_numpy(column, "")
    if isinstance(column, pl.Series):
        return column.hash().to_numpy()
    # Arrays of numbers stay out of polars, which hangs in a forked process.
    bits = column.astype(np.float64 if column.dtype.kind == "f" else np.int64).view(np.uint64)
    bits = (bits ^ bits >> np.uint64(32)) * _MIXER
    return bits ^ bits >> np.uint64(29)


def _n_repeats(hashes: NDArray[np.uint64]) -> int:
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))

"""The columns of any table as floats, which is all that the checks for leaks need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data import Table, as_matrix, column_names, from_numpy, from_pandas, position_names, take
from rfcv._types import Floats

Rows = NDArray[np.integer[Any]]

# Another library's estimator may take documents, sparse matrices or any objects.
_UNREADABLE = (TypeError, ValueError, pl.exceptions.PolarsError)
_BITS_BEYOND_A_FLOAT = 11


class Columns:
    """Reads a table on demand. Numbers and times keep their order, and missing cells are NaN.

    Text becomes a hash, so that equal texts are equal and their order means nothing. What is no
    table has no columns, and a column that cannot be read is all NaN.
    """

    def __init__(self, X: Table, names: list[str] | None = None) -> None:
        own_names = column_names(X)
        if own_names is None:
            try:
                X = as_matrix(X)
            except _UNREADABLE:
                X = np.empty((0, 0))
        self.table = X
        self.names = names or own_names or position_names(X.shape[1])
        # Arrays of numbers stay out of polars, which hangs in a forked process.
        self._is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"

    def read(self, index: int, rows: Rows | None) -> Floats:
        """One column in those rows, or in all."""
        if self._is_numeric:
            return np.asarray(_take(self.table[:, index], rows), np.float64)
        return _as_floats(self._series(index, rows))

    def read_all(self, rows: Rows) -> Floats:
        """A few rows, with shape (columns, rows)."""
        X = self.table
        if self._is_numeric:
            return np.array(X[rows].T, np.float64, order="C")
        few = Columns(take(X, rows))
        if isinstance(X, pl.DataFrame) and set(X.dtypes) <= {pl.Float64(), pl.Float32()}:
            return np.asarray(few.table.to_numpy().T, np.float64)
        return np.array([few.read(index, None) for index in range(len(self.names))])

    def dates(self, rows: Rows) -> list[int]:
        """The places of the columns that hold dates or datetimes in those rows."""
        X = self.table
        if self._is_numeric:
            return []
        if isinstance(X, pl.DataFrame):
            dtypes = dict(enumerate(X.dtypes))
        else:
            own = [X.dtype] * X.shape[1] if isinstance(X, np.ndarray) else X.dtypes
            places = (index for index, dtype in enumerate(own) if dtype.kind in "OM")
            dtypes = {index: self._series(index, rows).dtype for index in places}
        return [i for i, dtype in dtypes.items() if isinstance(dtype, pl.Date | pl.Datetime)]

    def named(self, places: Sequence[int]) -> list[str]:
        return [self.names[index] for index in places]

    def _series(self, index: int, rows: Rows | None) -> pl.Series:
        X = self.table
        try:
            if isinstance(X, pl.DataFrame):
                return X.to_series(index) if rows is None else X.to_series(index).gather(rows)
            if isinstance(X, np.ndarray):
                return from_numpy(_take(X[:, index], rows), "")
            return from_pandas(_take(X.iloc[:, index], rows), "")
        except _UNREADABLE:
            return pl.Series().clear(len(X if rows is None else rows))


def _take(column: Any, rows: Rows | None) -> Any:
    return column if rows is None else column.take(rows)


def _as_floats(column: pl.Series) -> Floats:
    dtype = column.dtype
    if dtype.is_temporal():
        column = column.to_physical()
    elif isinstance(dtype, pl.Categorical | pl.Enum):
        column = column.cast(pl.String)
    elif isinstance(dtype, pl.Boolean | pl.Decimal | pl.Int128 | pl.UInt128):
        column = column.cast(pl.Float64)
    if column.dtype.is_numeric():
        return np.asarray(column.to_numpy(), np.float64)
    if column.dtype != pl.String:
        return np.full(len(column), np.nan)
    hashes: Floats = (column.hash().to_numpy() >> _BITS_BEYOND_A_FLOAT).astype(np.float64)
    if column.has_nulls():
        hashes[column.is_null().to_numpy()] = np.nan
    return hashes


def rows_with_weight(n_rows: int, weights: Floats | None) -> Rows:
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def shuffled(rows: Rows) -> Rows:
    """The rows in a random order that is the same on every call."""
    return np.random.default_rng(0).permutation(rows)

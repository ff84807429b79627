"""Columns that give the target away."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import Table, column_names, take
from rfcv._data.conversion import as_matrix, from_numpy, from_pandas, position_names
from rfcv._data.roles import Data
from rfcv._data.targets import Target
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


# With fewer rows to show a pattern, some column may well have it by chance.
_LEAST_EVIDENCE = 10
_ROWS_TRIED_FOR_A_COPY = 12
# A transform that was taken in float32 merges a few neighbouring values.
_LEAST_SHARE_OF_VALUES_KEPT = 0.9
_MOST_ROWS = 50_000
_ROWS_SCREENED = 128
_CLASSES_SCREENED = 32
# Limits on `_scatter`. That for a number means an R² of 0.99. That for classes is below the 0.08
# of the petals in Fisher's irises. A column with a value for each class may differ in 5% of rows.
_SCREENING_LIMIT = 0.35
_NUMBER_LIMIT = 0.1
_CLASS_LIMIT = 0.05
_NEAR_COPY_LIMIT = 0.2
# The share of the filled (or empty) cells that may lie outside their class.
_SCREENING_STRAYS = 0.15
_STRAYS = 0.02


class Giveaways(NamedTuple):
    """Columns by the way in which they tell the target."""

    by_value: list[str]
    """Each predicts the target almost exactly by itself."""
    by_presence: list[str]
    """Each is filled in, or else is empty, for one class only."""


def copies_of_target(X: Table, target: Target, weights: Floats | None) -> list[str]:
    """The columns that are the target: a copy, a relabelling, or a strictly monotone transform."""
    columns, rows = Columns(X), rows_with_weight(len(target.values), weights)
    if not columns.names:
        return []
    y = target.values[rows]
    spread = np.arange(_ROWS_TRIED_FOR_A_COPY) * len(y) // _ROWS_TRIED_FOR_A_COPY
    tried = np.array(
        sorted({*spread.tolist(), int(y.argmin()), int(y.argmax())}, key=lambda row: y.item(row))
    )
    truth, classifies = y[tried].tolist(), target.classes is not None
    return [
        columns.names[index]
        for index, cells in enumerate(_cells(take(columns.table, rows[tried])))
        if _may_be_copy(cells, truth, classifies)
        and _is_copy(columns.read(index, rows), y, classifies)
    ]


def _cells(X: Table) -> Iterable[list[Any]]:
    """Each column as a list. Times are left as numbers, since Python cannot hold them all."""
    if isinstance(X, pl.DataFrame):
        return (column.to_physical().to_list() for column in X.get_columns())
    columns: list[list[Any]] = np.asarray(X, object).T.tolist()
    return columns


def _may_be_copy(cells: list[Any], truth: list[Any], classifies: bool) -> bool:
    """Whether a few cells, in the order of the target, match it one to one."""
    try:
        if not len(set(cells)) == len(set(truth)) == len(set(zip(cells, truth, strict=True))):
            return False
        return classifies or len(set(truth)) < len(truth) or sorted(cells) in (cells, cells[::-1])
    except TypeError:
        return False


def _is_copy(x: Floats, y: NDArray[Any], classifies: bool) -> bool:
    counts = np.unique(y, return_counts=True)[1]
    if len(y) - counts.max() < _LEAST_EVIDENCE or np.isnan(x).any():
        return False
    n_values = sorted([len(np.unique(x)), len(counts)])
    for signed in (x, -x):
        ordered = signed[np.lexsort((signed, y))]
        if (ordered[1:] >= ordered[:-1]).all():
            return n_values[0] >= _LEAST_SHARE_OF_VALUES_KEPT * n_values[1]
    # Any two columns of distinct values match one to one, even in a table that is given twice.
    most_labels = (len(y) - _LEAST_EVIDENCE) // 2 if classifies else np.sqrt(len(y))
    n_runs = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    return bool(n_runs == n_values[0] == n_values[1] <= most_labels)


def giveaways(columns: Columns, data: Data, is_time: bool) -> Giveaways:
    """The columns that tell the target by themselves, whether by a leak or honestly.

    A few rows rule out most columns. The rest are judged on a large sample.
    """
    found = Giveaways([], [])
    if not columns.names:
        return found
    kept = rows_with_weight(data.n_rows, data.weights)
    rows, classifies = shuffled(kept)[:_MOST_ROWS], data.target.classes is not None
    y, groups = data.target.values[rows], data.group_codes
    few = _spread_over_values(y, _CLASSES_SCREENED if classifies else _ROWS_SCREENED)
    cells = columns.read_all(rows[few])

    if classifies and (is_empty := np.isnan(cells)).any():
        for index in np.flatnonzero(
            _marks_a_class(is_empty, y[few], _SCREENING_STRAYS, 1)
        ).tolist():
            marks = np.isnan(columns.read(index, rows))[np.newaxis]
            if _marks_a_class(marks, y, _STRAYS, _LEAST_EVIDENCE).item():
                found.by_presence.append(columns.names[index])

    scatter = _scatter(cells, y[few], classifies, None, 1)
    for index in np.flatnonzero(scatter <= _SCREENING_LIMIT).tolist():
        x = columns.read(index, rows)
        # Time splits test on later rows, about which a date or a row's number tells nothing.
        if is_time and (index in columns.dates(rows[few]) or _counts_rows(x, rows)):
            continue
        if _predicts(x, y, classifies, None if groups is None else groups[rows]):
            found.by_value.append(columns.names[index])
    return found


def _spread_over_values(y: NDArray[Any], most_values: int) -> Rows:
    """The places of a few rows, shuffled, as many for a rare value of `y` as for a common one."""
    order = y.argsort(kind="stable")
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    n_values = min(most_values, len(starts))
    chosen = np.arange(n_values) * len(starts) // n_values
    offsets = np.arange(_ROWS_SCREENED // n_values)
    places = starts[chosen, np.newaxis] + offsets
    return shuffled(order[places[offsets < counts[chosen, np.newaxis]]])


def _counts_rows(x: Floats, rows: Rows) -> bool:
    return bool(np.isfinite(x).all() and len(np.unique(x - rows)) == 1)


def _predicts(x: Floats, y: NDArray[Any], classifies: bool, groups: Rows | None) -> bool:
    """Whether the column is mostly filled in, and tells the target wherever it is."""
    is_filled = ~np.isnan(x)
    if is_filled.mean() < 1 / 2:
        return False
    x, y, groups = x[is_filled], y[is_filled], None if groups is None else groups[is_filled]
    if not classifies:
        limit = _NUMBER_LIMIT
    else:
        limit = _NEAR_COPY_LIMIT if len(np.unique(x)) <= len(np.unique(y)) else _CLASS_LIMIT
    return bool(_scatter(x[np.newaxis], y, classifies, groups, _LEAST_EVIDENCE).item() <= limit)


def _scatter(
    cells: Floats, y: NDArray[Any], classifies: bool, groups: Rows | None, least_evidence: int
) -> Floats:
    """For each column, how much the targets of neighbours differ when the rows are sorted by it.

    The scale runs from 0, for sorting by the target itself, to 1, for a random order. Classes
    differ or do not, and numbers differ by their ranks. The rows must come shuffled, so that ties
    fall at random. Neighbours of one group do not count, since the folds never part them.
    """
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    shares = counts / len(y)
    below = shares.cumsum() - shares
    # Ranks are scaled to run from 0 to 2, so that two halves differ by 1, as two classes do.
    ranks = 2 * below + shares
    chance = 1 - shares @ shares if classifies else 2 * (shares * ranks) @ (ranks - 1)

    # A stable sort gives the same verdict on every machine, but is too slow to screen with.
    orders = np.vstack([codes, cells]).argsort(axis=1, kind="stable" if len(cells) == 1 else None)
    steps = np.diff((codes if classifies else ranks[codes])[orders])
    counted = np.ones(steps.shape, bool) if groups is None else np.diff(groups[orders]) != 0
    n_pairs = counted.sum(axis=1)
    means = ((steps != 0 if classifies else np.abs(steps)) * counted).sum(axis=1) / n_pairs.clip(1)
    best, span = means[0], chance - means[0]
    is_judged = span * n_pairs[1:] >= least_evidence
    return np.asarray(np.divide(means[1:] - best, span, np.ones(len(cells)), where=is_judged))


def _marks_a_class(
    is_empty: NDArray[np.bool_], y: NDArray[Any], strays: float, least_evidence: int
) -> NDArray[np.bool_]:
    """For each column, whether one class has all its filled cells, or all its empty ones.

    Those cells must cover a quarter of the class, and be too many to miss the others by chance.
    """
    order = y.argsort()
    _, starts, sizes = np.unique(y[order], return_index=True, return_counts=True)
    n_empty = np.add.reduceat(is_empty[:, order], starts, axis=1, dtype=np.int64)
    inside = np.array([n_empty, sizes - n_empty])
    outside = inside.sum(axis=2, keepdims=True) - inside
    evidence = np.minimum(inside, inside / sizes * (len(y) - sizes))
    is_mark = (inside >= sizes / 4) & (evidence >= least_evidence) & (outside <= strays * evidence)
    return np.asarray(is_mark.any(axis=(0, 2)))

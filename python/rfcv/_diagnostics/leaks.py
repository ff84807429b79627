"""Columns that give the target away."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import Table, column_names, is_sparse, take
from rfcv._data.conversion import as_matrix, from_numpy, from_pandas, is_numeric, position_names
from rfcv._data.roles import Data
from rfcv._data.sparse import column_of, hashed_columns
from rfcv._data.targets import Target
from rfcv._types import Floats

Rows = NDArray[np.integer[Any]]

# Another library's estimator may take documents, or any objects.
_UNREADABLE = (TypeError, ValueError, pl.exceptions.PolarsError)
# A float64 holds 53 of a hash's 64 bits exactly.
_BITS_BEYOND_A_FLOAT = 11
# A pattern has to show in this many rows. In fewer, some column may well have it by chance.
_MIN_EVIDENCE = 10
_ROWS_TRIED_FOR_A_COPY = 12
# A transform that was computed in float32 merges a few neighbouring values.
_MIN_SHARE_OF_VALUES_KEPT = 0.9
_MAX_ROWS = 50_000
_ROWS_SCREENED = 128
_CLASSES_SCREENED = 32
# A sparse column that is zero in nearly all of a balanced sample cannot give the target away.
_MIN_SHARE_FILLED = 1 / 16

# A column is reported if its `_roughness` is within these limits. The limit for numbers means an
# R² of 0.99. The limit for classes is below the 0.08 of the petals in Fisher's irises, which are
# honest features. A column with one value for each class may be wrong in 5% of the rows.
_SCREENING_LIMIT = 0.35
_NUMBER_LIMIT = 0.1
_CLASS_LIMIT = 0.05
_NEAR_COPY_LIMIT = 0.2
# This share of a column's filled (or empty) cells may lie outside the class that they mark.
_SCREENING_TOLERANCE = 0.15
_TOLERANCE = 0.02


class Columns:
    """Reads a table's columns on demand, as floats, with NaN for missing cells.

    Numbers and times keep their order. Text is hashed, so only its equality has meaning. Input that
    is not a table has no columns, and a column that cannot be read is all NaN.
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
        self._is_numeric = is_sparse(X) or (isinstance(X, np.ndarray) and is_numeric(X))

    def for_comparing_rows(self) -> Columns:
        """Columns in which the same rows are equal. A sparse matrix has too many to read."""
        return Columns(hashed_columns(self.table)) if is_sparse(self.table) else self

    def read(self, index: int, rows: Rows | None) -> Floats:
        """One column in the given rows, or in all of them."""
        if self._is_numeric:
            X = self.table
            column = column_of(X, index) if is_sparse(X) else X[:, index]
            return np.asarray(_take(column, rows), np.float64)
        return _as_floats(self._series(index, rows))

    def screen(self, rows: Rows) -> tuple[Rows, Floats]:
        """The positions of the columns that could tell a few rows apart, and their cells there."""
        if not is_sparse(self.table):
            return np.arange(len(self.names)), self.read_all(rows)
        sample = self.table[rows]
        n_filled = np.bincount(sample.indices, minlength=len(self.names))
        positions = np.flatnonzero(n_filled >= _MIN_SHARE_FILLED * len(rows))
        return positions, np.asarray(sample[:, positions].toarray().T, np.float64)

    def read_all(self, rows: Rows) -> Floats:
        """Every column in a few rows, with shape (columns, rows)."""
        X = self.table
        if self._is_numeric:
            return np.array(X[rows].T, np.float64, order="C")
        sample = Columns(take(X, rows))
        if isinstance(X, pl.DataFrame) and set(X.dtypes) <= {pl.Float64(), pl.Float32()}:
            return np.asarray(sample.table.to_numpy().T, np.float64)
        return np.array([sample.read(index, None) for index in range(len(self.names))])

    def dates(self, rows: Rows) -> list[int]:
        """The positions of the columns that hold dates or datetimes in those rows."""
        X = self.table
        if self._is_numeric:
            return []
        if isinstance(X, pl.DataFrame):
            dtypes = dict(enumerate(X.dtypes))
        else:
            own = [X.dtype] * X.shape[1] if isinstance(X, np.ndarray) else X.dtypes
            positions = (index for index, dtype in enumerate(own) if dtype.kind in "OM")
            dtypes = {index: self._series(index, rows).dtype for index in positions}
        return [i for i, dtype in dtypes.items() if isinstance(dtype, pl.Date | pl.Datetime)]

    def named(self, positions: Sequence[int]) -> list[str]:
        return [self.names[index] for index in positions]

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


class Giveaways(NamedTuple):
    """The columns that reveal the target, by how they do so."""

    by_value: list[str]
    """Each of these predicts the target almost exactly by itself."""
    by_presence: list[str]
    """Each of these is filled in for one class only, or is empty for one class only."""


def giveaways(columns: Columns, data: Data, is_time: bool) -> Giveaways:
    """The columns that each predict the target alone, whether through a leak or honestly.

    A small sample rules out most columns. The rest are judged on a large one.
    """
    found = Giveaways([], [])
    if not columns.names:
        return found
    kept = rows_with_weight(data.n_rows, data.weights)
    rows, classifies = shuffled(kept)[:_MAX_ROWS], data.target.classes is not None
    y, groups = data.target.values[rows], data.group_codes
    sample = _balanced_sample(y, _CLASSES_SCREENED if classifies else _ROWS_SCREENED)
    positions, cells = columns.screen(rows[sample])

    if classifies and (is_empty := np.isnan(cells)).any():
        is_suspect = _marks_a_class(is_empty, y[sample], _SCREENING_TOLERANCE, 1)
        for index in positions[is_suspect].tolist():
            marks = np.isnan(columns.read(index, rows))[np.newaxis]
            if _marks_a_class(marks, y, _TOLERANCE, _MIN_EVIDENCE).item():
                found.by_presence.append(columns.names[index])

    roughness = _roughness(cells, y[sample], classifies, None, 1)
    for index in positions[roughness <= _SCREENING_LIMIT].tolist():
        x = columns.read(index, rows)
        # Time splits test on later rows, about which a date or a row's number tells nothing.
        if is_time:
            is_row_number = np.isfinite(x).all() and len(np.unique(x - rows)) == 1
            if is_row_number or index in columns.dates(rows[sample]):
                continue
        if _predicts(x, y, classifies, None if groups is None else groups[rows]):
            found.by_value.append(columns.names[index])
    return found


def copies_of_target(X: Table, target: Target, weights: Floats | None) -> list[str]:
    """The columns that are the target: a copy, a relabelling, or a strictly monotone transform."""
    columns, rows = Columns(X), rows_with_weight(len(target.values), weights)
    if not columns.names:
        return []
    y = target.values[rows]
    spread = np.arange(_ROWS_TRIED_FOR_A_COPY) * len(y) // _ROWS_TRIED_FOR_A_COPY
    tried = np.array(sorted({*spread.tolist(), int(y.argmin()), int(y.argmax())}, key=y.item))
    truth, classifies = y[tried].tolist(), target.classes is not None
    sample = take(columns.table, rows[tried])
    if isinstance(sample, pl.DataFrame):
        # Times stay as numbers, because Python's datetime cannot hold them all. Numbers skip
        # the conversion, which is a query for each column.
        by_column = [
            (column if column.dtype.is_numeric() else column.alias("").to_physical()).to_list()
            for column in sample.get_columns()
        ]
    else:
        by_column = np.asarray(sample, object).T.tolist()
    return [
        columns.names[index]
        for index, cells in enumerate(by_column)
        if _may_be_copy(cells, truth, classifies)
        and _is_copy(columns.read(index, rows), y, classifies)
    ]


def rows_with_weight(n_rows: int, weights: Floats | None) -> Rows:
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def shuffled(rows: Rows) -> Rows:
    """The rows in a random order that is the same on every call."""
    return np.random.default_rng(0).permutation(rows)


def _balanced_sample(y: NDArray[Any], max_values: int) -> Rows:
    """The positions of a shuffled sample in which rare and common values of `y` count equally."""
    order = y.argsort(kind="stable")
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    n_values = min(max_values, len(starts))
    chosen = np.arange(n_values) * len(starts) // n_values
    offsets = np.arange(_ROWS_SCREENED // n_values)
    positions = starts[chosen, np.newaxis] + offsets
    return shuffled(order[positions[offsets < counts[chosen, np.newaxis]]])


def _predicts(x: Floats, y: NDArray[Any], classifies: bool, groups: Rows | None) -> bool:
    """Whether the column is mostly filled in, and predicts the target where it is."""
    is_filled = ~np.isnan(x)
    if is_filled.mean() < 1 / 2:
        return False
    x, y, groups = x[is_filled], y[is_filled], None if groups is None else groups[is_filled]
    if not classifies:
        limit = _NUMBER_LIMIT
    else:
        limit = _NEAR_COPY_LIMIT if len(np.unique(x)) <= len(np.unique(y)) else _CLASS_LIMIT
    return bool(_roughness(x[np.newaxis], y, classifies, groups, _MIN_EVIDENCE).item() <= limit)


def _roughness(
    cells: Floats, y: NDArray[Any], classifies: bool, groups: Rows | None, min_evidence: int
) -> Floats:
    """For each column, how much the targets of adjacent rows differ once sorted by that column.

    The result is 0 for sorting by the target itself, and 1 for a random order. Two classes differ
    by 0 or 1, and two numbers by the distance between their ranks. The rows must be shuffled
    beforehand, so that ties fall at random. Adjacent rows of one group are skipped, because the
    folds never separate them.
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
    is_judged = span * n_pairs[1:] >= min_evidence
    return np.asarray(np.divide(means[1:] - best, span, np.ones(len(cells)), where=is_judged))


def _marks_a_class(
    is_empty: NDArray[np.bool_], y: NDArray[Any], tolerance: float, min_evidence: int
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
    is_mark = (inside >= sizes / 4) & (evidence >= min_evidence) & (outside <= tolerance * evidence)
    return np.asarray(is_mark.any(axis=(0, 2)))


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


def _may_be_copy(cells: list[Any], truth: list[Any], classifies: bool) -> bool:
    """Whether a few cells, sorted by their target, match it one to one."""
    try:
        if not len(set(cells)) == len(set(truth)) == len(set(zip(cells, truth, strict=True))):
            return False
        return classifies or len(set(truth)) < len(truth) or sorted(cells) in (cells, cells[::-1])
    except TypeError:
        return False


def _is_copy(x: Floats, y: NDArray[Any], classifies: bool) -> bool:
    counts = np.unique(y, return_counts=True)[1]
    if len(y) - counts.max() < _MIN_EVIDENCE or np.isnan(x).any():
        return False
    n_values = sorted([len(np.unique(x)), len(counts)])
    for signed in (x, -x):
        ordered = signed[np.lexsort((signed, y))]
        if (ordered[1:] >= ordered[:-1]).all():
            return n_values[0] >= _MIN_SHARE_OF_VALUES_KEPT * n_values[1]
    # What remains is a relabelling. Each label has to recur, because any two columns of distinct
    # values match one to one, even if every row is duplicated.
    max_labels = (len(y) - _MIN_EVIDENCE) // 2 if classifies else np.sqrt(len(y))
    n_runs = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    return bool(n_runs == n_values[0] == n_values[1] <= max_labels)

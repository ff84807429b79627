"""The rows to be split, and the splits of one repeat. Row indices are built only on demand."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import (
    Table,
    as_table,
    column_names,
    count_rows,
    refuse_lazy,
    take,
)
from rfcv._data.conversion import from_records, is_continuous
from rfcv._data.labels import Labels, encode
from rfcv._data.roles import get_column, is_by_name
from rfcv._types import Codes

_N_BINS = 5
_FEW_VALUES = 10

type Counts = NDArray[np.int64]
type _Pair = tuple[NDArray[Any], NDArray[Any]]
type _RowType = type[np.uint32] | type[np.int64]


@dataclass(frozen=True, eq=False)
class Population:
    """A splitter's view of the data: only the rows that have weight, numbered from 0."""

    X: Table
    y: Any
    """The target in all the given rows. It is read only for stratifying."""
    y_is_codes: bool
    groups: Codes | None
    n_given: int
    """The number of rows, including those of weight 0."""
    kept: Codes | None
    """The indices of the given rows that have weight, or None if all do."""

    @classmethod
    def from_arguments(cls, X: Table, y: Any, groups: Any) -> Population:
        """Checks the arguments of a splitter's `split`."""
        refuse_lazy(X, "splits refer to rows")
        X = from_records(X) if is_by_name(y) or is_by_name(groups) else X
        n_rows = count_rows(X)
        if n_rows > _core.MAX_ROWS:
            raise ValueError(f"cannot split {n_rows:,} rows: the limit is {_core.MAX_ROWS:,}")
        if groups is not None:
            groups = encode(get_column(X, groups, "groups"), "groups").codes
        return cls(X, y, False, groups, n_rows, None)

    @property
    def n_rows(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    def required_groups(self, splitter: object) -> Codes:
        if self.groups is None:
            raise ValueError(
                f"{type(splitter).__name__} needs groups: pass groups=, as a column's name or "
                "a value for each row"
            )
        return self.groups

    def column(self, spec: Any, role: str) -> Any:
        """The values of a name, an expression or an array, in the rows that have weight."""
        return self._rows_of(get_column(self.X, spec, role))

    def strata(self, stratify: Any, coarse: bool) -> Codes | None:
        """Each row's stratum, in the order of the values. `stratify=True` means the target.

        A continuous column keeps its ranks. It is cut into quintiles if `coarse` is set, or if it
        is one of several columns.
        """
        if stratify is None or stratify is False:
            return None
        if stratify is True and self._has_several_targets:
            raise ValueError(
                "y has several targets, so name the column to stratify on, or use KFold"
            )
        if stratify is True and self.y is None:
            raise ValueError("there is nothing to stratify on: pass y, or a column as stratify")
        if stratify is True and self.y_is_codes:
            return np.ascontiguousarray(self._rows_of(self.y), np.uint32)
        if stratify is True:
            return self._stratum(self.y, "y", coarse)
        is_list = isinstance(stratify, list | tuple) and lists_columns(stratify, self.X)
        first, *others = stratify if is_list else [stratify]
        strata = self._stratum(first, "stratify", coarse or bool(others))
        for spec in others:
            inner = self._stratum(spec, "stratify", True)
            pairs = strata.astype(np.int64) * (int(inner.max(initial=0)) + 1) + inner
            strata = encode(pairs, "stratify").codes
        return strata

    def for_foreign_splitter(self) -> tuple[Table, Any, Codes | None]:
        """`X`, `y` and `groups` for the `split` of another library's splitter."""
        if self._has_several_targets:
            return self._rows_of(as_table(self.X)), self._rows_of(self.y), self.groups
        y = None if self.y is None else np.asarray(self.column(self.y, "y"))
        return self._rows_of(as_table(self.X)), y, self.groups

    @property
    def _has_several_targets(self) -> bool:
        return getattr(self.y, "shape", ())[1:] not in ((), (1,))

    def _rows_of(self, given: Any) -> Any:
        return given if self.kept is None else take(given, self.kept)

    def _stratum(self, spec: Any, role: str, coarse: bool) -> Codes:
        coded = encode(self.column(spec, role), role, allow_missing=True)
        if not coarse or not _needs_bins(coded.labels, self.n_rows):
            return coded.codes
        bins = _core.quantile_bins(coded.codes, _N_BINS)
        bins[coded.codes == len(coded.labels)] = _N_BINS
        return bins


class Repeat(ABC):
    """A series of splits in which no row is held out twice, with the size of each side."""

    n_train: Counts
    n_test: Counts

    def __len__(self) -> int:
        return len(self.n_test)

    @abstractmethod
    def rows(self, fold: int, dtype: _RowType) -> _Pair:
        """The training and test rows of one split."""

    def fold_of_rows(self, n_rows: int) -> Counts:
        """The split that holds each row out, or -1."""
        folds = np.full(n_rows, -1, np.int64)
        for fold in range(len(self)):
            folds[self.rows(fold, np.int64)[1]] = fold
        return folds

    def shares_group(self, groups: Codes) -> bool:
        """Whether any split has a group on both sides."""
        held_out_in = np.full(int(groups.max()) + 1, -1, np.int32)
        for fold in range(len(self)):
            train, test = self.rows(fold, np.int64)
            held_out_in[groups[test]] = fold
            if (held_out_in[groups[train]] == fold).any():
                return True
        return False


class Partition(Repeat):
    """Splits that hold out each part in turn. Parts numbered below `first` are never held out."""

    def __init__(self, parts: Codes, first: int = 0) -> None:
        self._parts, self._first = parts, first
        self.n_test = _core.count_codes(parts)[first:].astype(np.int64)
        self.n_train = len(parts) - self.n_test

    def rows(self, fold: int, dtype: _RowType) -> _Pair:
        span = (self._first + fold, self._first + fold + 1)
        return (
            _rows_in(self._parts, span, False, self.n_train[fold], dtype),
            _rows_in(self._parts, span, True, self.n_test[fold], dtype),
        )

    def fold_of_rows(self, n_rows: int) -> Counts:
        return self._parts.astype(np.int64) - self._first

    def shares_group(self, groups: Codes) -> bool:
        return _core.has_shared_group(self._parts, groups)


class Window(NamedTuple):
    """The training and test periods of one split, as half-open ranges of time ranks."""

    train: tuple[int, int]
    test: tuple[int, int]


class Windows(Repeat):
    """Splits by time.

    `ranks[i]` is the rank of row `i`'s time, and `starts[r]` is the number of rows earlier than
    rank `r`. If `ranks` is None, the rows are in order and each has a time of its own.
    Otherwise `times` has the time of each rank.
    """

    def __init__(
        self,
        windows: list[Window],
        ranks: Codes | None,
        starts: Sequence[int],
        times: Labels | None,
    ) -> None:
        self._windows, self.ranks, self._times = windows, ranks, times
        self._all_rows: dict[_RowType, NDArray[Any]] = {}
        self.n_train, self.n_test = np.array(
            [[starts[stop] - starts[start] for start, stop in window] for window in windows],
            np.int64,
        ).T

    def periods(self) -> list[pl.Series]:
        """The first and last time of each split's training and test rows, if there are times."""
        if self._times is None:
            return []
        ranks = (np.array(self._windows) - [0, 1]).reshape(-1, 4).astype(np.uint32)
        names = "train_start", "train_end", "test_start", "test_end"
        return list(map(self._times.series, ranks.T, names, strict=True))

    def rows(self, fold: int, dtype: _RowType) -> _Pair:
        train, test = self._windows[fold]
        if self.ranks is None:
            if dtype not in self._all_rows:
                self._all_rows[dtype] = np.arange(self._windows[-1].test[1], dtype=dtype)
                # The splits are views of this array, so a write to one would change the others.
                self._all_rows[dtype].flags.writeable = False
            return self._all_rows[dtype][slice(*train)], self._all_rows[dtype][slice(*test)]
        return (
            _rows_in(self.ranks, train, True, self.n_train[fold], dtype),
            _rows_in(self.ranks, test, True, self.n_test[fold], dtype),
        )


class Listed(Repeat):
    """Splits given as row indices. A training set of None means all the other rows, in order."""

    def __init__(self, pairs: list[tuple[Codes | None, Codes]], n_rows: int) -> None:
        self._pairs, self._n_rows = pairs, n_rows
        self.n_test = np.array([len(test) for _, test in pairs], np.int64)
        self.n_train = np.array(
            [n_rows - len(test) if train is None else len(train) for train, test in pairs], np.int64
        )

    def rows(self, fold: int, dtype: _RowType) -> _Pair:
        train, test = self._pairs[fold]
        if train is None:
            train = np.delete(np.arange(self._n_rows, dtype=np.uint32), test)
        return train.astype(dtype), test.astype(dtype)


def lists_columns(items: Sequence[Any], X: Table) -> bool:
    """Whether a list names columns, as opposed to holding a value for each row."""
    if len(items) == 0 or not all(map(is_by_name, items)):
        return False
    if isinstance(X, pl.LazyFrame) or len(items) != count_rows(X):
        return True
    names = set(column_names(X) or ())
    return all(isinstance(item, pl.Expr) or item in names for item in items)


def _needs_bins(labels: Labels, n_rows: int) -> bool:
    """Whether these values are measurements: fractions, or too many whole numbers for classes."""
    is_ordered = labels.values.dtype.kind in "iufmM" or labels.dtype in (pl.Decimal, pl.Time)
    if not is_ordered or len(labels) <= _FEW_VALUES:
        return False
    return len(labels) > math.isqrt(n_rows) or is_continuous(labels.values)


def _rows_in(parts: Codes, span: tuple[int, int], inside: bool, count: int, dtype: _RowType) -> Any:
    """The `count` rows whose part is inside, or outside, the half-open `span`."""
    rows: Any = np.empty(count, dtype)
    _core.select_rows(parts, span, inside, rows)
    return rows

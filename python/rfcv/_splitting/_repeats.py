"""The splits of one repeat, stored compactly. Their rows are listed only when asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._types import Codes

Counts: TypeAlias = NDArray[np.int64]
Pair: TypeAlias = tuple[NDArray[Any], NDArray[Any]]
RowType: TypeAlias = type[np.uint32] | type[np.int64]


class Repeat(ABC):
    """Splits in which no row is held out twice, with the sizes of their sides."""

    n_train: Counts
    n_test: Counts

    def __len__(self) -> int:
        return len(self.n_test)

    @abstractmethod
    def rows(self, fold: int, dtype: RowType) -> Pair:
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


def _rows_in(parts: Codes, span: tuple[int, int], inside: bool, count: int, dtype: RowType) -> Any:
    """The `count` rows whose part is inside, or outside, the half-open `span`."""
    rows: Any = np.empty(count, dtype)
    _core.select_rows(parts, span, inside, rows)
    return rows


class Partition(Repeat):
    """Each part from `first` on is held out in turn, and all other rows train."""

    def __init__(self, parts: Codes, first: int = 0) -> None:
        self._parts, self._first = parts, first
        self.n_test = _core.count_codes(parts)[first:].astype(np.int64)
        self.n_train = len(parts) - self.n_test

    def rows(self, fold: int, dtype: RowType) -> Pair:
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
    """Half-open spans of the ranks of times."""

    train: tuple[int, int]
    test: tuple[int, int]


class Windows(Repeat):
    """Spans of time. `starts` counts the rows before each rank; without `ranks` a row is one."""

    def __init__(self, windows: list[Window], ranks: Codes | None, starts: Sequence[int]) -> None:
        self._windows, self.ranks = windows, ranks
        self._all_rows: dict[RowType, NDArray[Any]] = {}
        self.n_train, self.n_test = np.array(
            [[starts[stop] - starts[start] for start, stop in window] for window in windows],
            np.int64,
        ).T

    def rows(self, fold: int, dtype: RowType) -> Pair:
        train, test = self._windows[fold]
        if self.ranks is None:
            if dtype not in self._all_rows:
                self._all_rows[dtype] = np.arange(self._windows[-1].test[1], dtype=dtype)
                # The splits are views of it, so a write to one would change the others.
                self._all_rows[dtype].flags.writeable = False
            return self._all_rows[dtype][slice(*train)], self._all_rows[dtype][slice(*test)]
        return (
            _rows_in(self.ranks, train, True, self.n_train[fold], dtype),
            _rows_in(self.ranks, test, True, self.n_test[fold], dtype),
        )


class Listed(Repeat):
    """Splits given row by row. A training set of None is all the other rows, in order."""

    def __init__(self, pairs: list[tuple[Codes | None, Codes]], n_rows: int) -> None:
        self._pairs, self._n_rows = pairs, n_rows
        self.n_test = np.array([len(test) for _, test in pairs], np.int64)
        self.n_train = np.array(
            [n_rows - len(test) if train is None else len(train) for train, test in pairs], np.int64
        )

    def rows(self, fold: int, dtype: RowType) -> Pair:
        train, test = self._pairs[fold]
        if train is None:
            train = np.delete(np.arange(self._n_rows, dtype=np.uint32), test)
        return train.astype(dtype), test.astype(dtype)

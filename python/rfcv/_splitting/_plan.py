"""A resolved `cv`: checked splits, and what they allow one to conclude."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rfcv._checks import is_integer
from rfcv._data import Labels
from rfcv._splitting._repeats import Repeat, Windows
from rfcv._splitting._table import Table
from rfcv._splitting._time import TimeSeriesSplit
from rfcv._types import Codes

DEFAULT_FOLDS = 5
"""What ``cv=None`` stands for, as in scikit-learn."""


class Split(NamedTuple):
    """The rows of one split. `fold` is a fold column's label, or else counts from 0."""

    repeat: int
    fold: Any
    train: Codes
    test: Codes


class Plan:
    """A sequence of splits, whose rows are listed anew each time that one is taken.

    Attributes
    ----------
    repeats, n_train, n_test
        An entry for each split.
    test_ratio
        Test rows over training rows, for Nadeau and Bengio's interval; None where that does not
        hold.
    shares_groups
        Whether some split has a group on both sides.
    """

    def __init__(
        self, table: Table, repeats: list[Repeat], is_time: bool, labels: Labels | None = None
    ) -> None:
        self._kept, self.by_repeat = table.kept, repeats
        self._labels = labels
        self._folds = np.concatenate([np.arange(len(each)) for each in repeats])
        self.n_repeats = len(repeats)
        self.repeats = np.arange(len(repeats)).repeat([len(each) for each in repeats])
        self.n_train = np.concatenate([each.n_train for each in repeats])
        self.n_test = np.concatenate([each.n_test for each in repeats])
        self.is_time = is_time
        self.is_leave_one_out = not is_time and bool((self.n_train == table.n_rows - 1).all())
        self.is_leave_one_out &= len(self) >= table.n_rows
        holds = len(self) > 1 and not is_time
        self.test_ratio = float(self.n_test.sum() / self.n_train.sum()) if holds else None
        groups = table.groups
        self.shares_groups = groups is not None and any(r.shares_group(groups) for r in repeats)

    def __len__(self) -> int:
        return len(self._folds)

    def __getitem__(self, index: int) -> Split:
        repeat, fold = int(self.repeats[index]), int(self._folds[index])
        train, test = self.by_repeat[repeat].rows(fold, np.uint32)
        if self._kept is not None:
            train, test = self._kept[train], self._kept[test]
        label = fold if self._labels is None else self._labels.values.item(fold)
        return Split(repeat, label, train, test)

    def __iter__(self) -> Iterator[Split]:
        return map(self.__getitem__, range(len(self)))

    def fold_labels(self) -> pl.Series:
        """Each split's `fold`, in a fold column's own type."""
        labels = Labels(self._folds) if self._labels is None else self._labels
        return labels.series(name="fold")

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        """`cv` as it applies within one split's `train` rows: under time splits, in time order."""
        cv = DEFAULT_FOLDS if cv is None else cv
        if not self.is_time or not is_integer(cv):
            return cv
        times = self.times(train)
        if (n_times := np.count_nonzero(np.bincount(times))) <= cv:
            raise ValueError(
                f"a search's cv or a tree's cp_cv asks for {cv} splits in time order, but a "
                f"training set has only {n_times} distinct times; lower it, or start testing later"
            )
        return TimeSeriesSplit(cv, time=times)

    def times(self, rows: Codes) -> Codes:
        """Under time splits, numbers that order as the times of `rows` do."""
        windows = self.by_repeat[0]
        if not isinstance(windows, Windows) or windows.ranks is None:
            return rows
        return windows.ranks[rows if self._kept is None else np.searchsorted(self._kept, rows)]

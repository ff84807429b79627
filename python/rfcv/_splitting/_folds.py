"""Splitters that hold every row out exactly once in each repeat."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from rfcv import _checks, _core
from rfcv._data import count_rows, encode
from rfcv._running import RandomState, resolve_seed
from rfcv._splitting._base import MAX_REPEATS, Splitter
from rfcv._splitting._repeats import Partition, Repeat
from rfcv._splitting._table import Table
from rfcv._types import Codes


@dataclass(frozen=True, eq=False, repr=False)
class _Folds(Splitter):
    n_splits: int = 5
    _: KW_ONLY
    n_repeats: int = 1
    shuffle: bool = True
    random_state: RandomState = 0

    def __post_init__(self) -> None:
        _checks.count("n_splits", self.n_splits, 2)
        _checks.count("n_repeats", self.n_repeats, 1, MAX_REPEATS)
        _checks.flag("shuffle", self.shuffle)
        if self.n_repeats > 1 and not self.shuffle:
            raise ValueError("with shuffle=False all repeats are alike; set n_repeats=1 or shuffle")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits: `n_splits` for each repeat."""
        return int(self.n_splits) * int(self.n_repeats)

    def _strata(self, table: Table) -> Codes | None:
        return None

    def _repeats(self, table: Table) -> Iterator[Repeat]:
        groups = table.required_groups(self) if self._groups == "kept" else None
        strata, seed = self._strata(table), resolve_seed(self.random_state)
        for repeat in range(self.n_repeats):
            draw = (seed, repeat) if self.shuffle else None
            yield Partition(_core.k_fold(table.n_rows, self.n_splits, strata, groups, draw))


@dataclass(frozen=True, eq=False, repr=False)
class _StratifiedFolds(_Folds):
    _: KW_ONLY
    stratify: Any = None

    def _strata(self, table: Table) -> Codes | None:
        stratify = True if self.stratify is None else self.stratify
        return table.strata(stratify, coarse=self._groups == "kept")


class KFold(_Folds):
    """Folds of random rows, whose sizes differ by at most one.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    n_repeats : int, default 1
        How many times to deal the rows into folds anew.
    shuffle : bool, default True
        False makes each fold a run of consecutive rows. Unlike scikit-learn's, the default is
        True, since tables so often come sorted.
    random_state : int or None, default 0
        None draws a fresh seed at each call of `split`.

    Examples
    --------
    >>> import rfcv
    >>> [len(test) for train, test in rfcv.KFold(3).split(range(10))]
    [4, 3, 3]
    """


class StratifiedKFold(_StratifiedFolds):
    """Folds whose sizes, and whose counts of each class, differ by at most one.

    Unlike scikit-learn's, it shuffles by default, stratifies a continuous target by rank, and
    spreads a class of fewer than `n_splits` rows over as many folds as it has rows.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state
        As in `KFold`.
    stratify : column name, polars expression, list of those, or 1-D array, optional
        What to balance instead of the target. Several columns are balanced in combination, with
        continuous ones cut into quintiles. Missing values are a stratum of their own.

    Examples
    --------
    >>> import numpy as np
    >>> import rfcv
    >>> y = np.array([0] * 9 + [1] * 3)
    >>> [int(y[test].sum()) for train, test in rfcv.StratifiedKFold(3).split(y, y)]
    [1, 1, 1]
    """


class GroupKFold(_Folds):
    """Folds of whole groups. None is empty, and their sizes are as even as a greedy fill gets.

    Unlike scikit-learn's, it shuffles by default, and still balances the rows when it does.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state
        As in `KFold`.

    Examples
    --------
    >>> import rfcv
    >>> patient = ["a", "a", "a", "b", "b", "c"]
    >>> sorted(test.tolist() for _, test in rfcv.GroupKFold(3).split(patient, groups=patient))
    [[0, 1, 2], [3, 4], [5]]
    """

    _groups = "kept"


class StratifiedGroupKFold(_StratifiedFolds):
    """Folds of whole groups, none empty, that share out each class as evenly as they can.

    Unlike scikit-learn's, it shuffles by default, and cuts a continuous target into quintiles.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state, stratify
        As in `StratifiedKFold`.
    """

    _groups = "kept"


class LeaveOneOut(Splitter):
    """One split for each row, which is held out alone.

    Metrics that need several rows, such as ``roc_auc`` and ``r2``, have only a pooled value.
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of rows in `X`."""
        if X is None:
            raise ValueError("LeaveOneOut needs X to count its splits")
        return count_rows(X)

    def _repeats(self, table: Table) -> Iterator[Repeat]:
        if table.n_rows < 2:
            raise ValueError(f"LeaveOneOut needs at least 2 rows, not {table.n_rows}")
        yield Partition(np.arange(table.n_rows, dtype=np.uint32))


class LeaveOneGroupOut(Splitter):
    """One split for each group, which is held out whole, in the order of the groups' labels."""

    _groups = "kept"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of distinct `groups`."""
        if groups is None:
            raise ValueError("LeaveOneGroupOut needs groups to count its splits")
        return len(next(self._repeats(Table.of_user(groups if X is None else X, None, groups))))

    def _repeats(self, table: Table) -> Iterator[Repeat]:
        # Groups without weight have codes but no rows, and must not become empty folds.
        partition = Partition(encode(table.required_groups(self), "groups").codes)
        if len(partition) < 2:
            raise ValueError(f"LeaveOneGroupOut needs at least 2 groups, not {len(partition)}")
        yield partition

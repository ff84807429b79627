"""From any `cv` argument to a plan: checked splits, and what they allow one to conclude."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._checks import is_integer
from rfcv._data.labels import Labels, encode
from rfcv._data.roles import Data, Needs, Role, columns_read, is_by_name, needs_every_column
from rfcv._runtime import RandomState
from rfcv._splitting.rows import Listed, Partition, Population, Repeat, Windows, lists_columns
from rfcv._splitting.splitters import (
    GroupKFold,
    KFold,
    Splitter,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from rfcv._splitting.time_series import TimeSeriesSplit
from rfcv._types import Codes

_DEFAULT_FOLDS = 5
"""What ``cv=None`` stands for, as in scikit-learn."""


class Split(NamedTuple):
    """The rows of one split. `fold` is a fold column's label, or else counts from 0."""

    repeat: int
    fold: Any
    train: Codes
    test: Codes


class Plan:
    """A sequence of splits, whose row indices are built each time that a split is taken.

    Attributes
    ----------
    repeats, n_train, n_test
        An entry for each split.
    test_ratio
        Test rows over training rows, for Nadeau and Bengio's interval. It is None for a single
        split and for time splits, to which that interval does not apply.
    shares_groups
        Whether some split has a group on both sides.
    """

    def __init__(
        self,
        population: Population,
        repeats: list[Repeat],
        is_time: bool,
        labels: Labels | None = None,
    ) -> None:
        self._kept, self.by_repeat = population.kept, repeats
        self._labels = labels
        self._folds = np.concatenate([np.arange(len(each)) for each in repeats])
        self.n_repeats = len(repeats)
        self.repeats = np.arange(len(repeats)).repeat([len(each) for each in repeats])
        self.n_train = np.concatenate([each.n_train for each in repeats])
        self.n_test = np.concatenate([each.n_test for each in repeats])
        self.is_time = is_time
        self.is_leave_one_out = not is_time and bool((self.n_train == population.n_rows - 1).all())
        self.is_leave_one_out &= len(self) >= population.n_rows
        has_interval = len(self) > 1 and not is_time
        self.test_ratio = float(self.n_test.sum() / self.n_train.sum()) if has_interval else None
        groups = population.groups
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

    def periods(self) -> list[pl.Series]:
        """For splits by a column of times, when each one's training and test rows start and end."""
        return self.by_repeat[0].periods() if isinstance(self.by_repeat[0], Windows) else []

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        """The `cv` to use within one split's `train` rows. Time splits get time splits inside."""
        cv = _DEFAULT_FOLDS if cv is None else cv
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
        """For time splits, numbers that sort in the same order as the times of `rows`."""
        windows = self.by_repeat[0]
        if not isinstance(windows, Windows) or windows.ranks is None:
            return rows
        return windows.ranks[rows if self._kept is None else np.searchsorted(self._kept, rows)]


def plan_splits(
    cv: Any,
    X: Any,
    y: NDArray[Any],
    n_classes: int | None,
    groups: Codes | None = None,
    weights: NDArray[np.float64] | None = None,
    random_state: RandomState = 0,
    name: str = "cv",
) -> Plan:
    """Resolve and check `cv`, leaving out the rows of weight 0 before anything is drawn.

    `y` holds class codes if `n_classes` is given. `X` is read only for the columns that `cv`
    names, and by another library's splitter. `random_state` seeds a number of folds.
    """
    kept, classifies = None, n_classes is not None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights).astype(np.uint32)
        groups = None if groups is None else groups[kept]
    population = Population(X, y, classifies, groups, len(y), kept)
    return _checked_plan(cv, population, classifies, random_state, name)


def plan_for(data: Data, cv: Any, random_state: RandomState, name: str = "cv") -> Plan:
    """Calls `plan_splits` on resolved data."""
    target, groups = data.target, data.group_codes
    return plan_splits(
        cv, data.table, target.values, target.n_classes, groups, data.weights, random_state, name
    )


def needs_of_cv(cv: Any, X: Any, name: str = "cv") -> Needs:
    """The columns that `cv` reads. One of folds is not a feature; one of times or strata is."""
    if _is_fold_column(cv):
        roles = dict.fromkeys(columns_read(X, cv, name), Role("the folds"))
        others = (None,) * needs_every_column(cv)
        return Needs(roles=roles, others=others, by_position=(name,) * (not is_by_name(cv)))
    if not isinstance(cv, Splitter):
        lists_rows = isinstance(cv, Iterable) or hasattr(cv, "test_fold")
        by_time = type(cv).__name__ == TimeSeriesSplit.__name__
        return Needs(by_position=(name,) * lists_rows, splits_by_time=by_time)
    role = "time" if isinstance(cv, TimeSeriesSplit) else "stratify"
    given = getattr(cv, role, None)
    specs = [] if given is None or isinstance(given, bool) else [given]
    if isinstance(given, list | tuple) and lists_columns(given, X):
        specs = list(given)
    named = list(filter(is_by_name, specs))
    read = [column for spec in named for column in columns_read(X, spec, name)]
    return Needs(
        others=(None if any(map(needs_every_column, named)) else read,),
        by_position=(role,) * (len(named) < len(specs)),
        splits_by_time=role == "time",
    )


def assign_folds(
    X: Any, y: Any = None, *, cv: Any = 5, groups: Any = None, random_state: RandomState = 0
) -> pl.Series:
    """The fold in which each row is held out, to keep beside the data and pass as `cv`.

    Parameters
    ----------
    X : frame or array
        The rows to assign.
    y : column name, polars expression or 1-D array, optional
        With a number of folds, what to stratify on; a continuous one is stratified by rank.
    cv : int, splitter or index pairs, default 5
        As in `cross_validate`, but without repeats.
    groups : column name, polars expression or 1-D array, optional
        Keeps each group in one fold.
    random_state : int or None, default 0
        The seed for a number of folds. A splitter has its own.

    Returns
    -------
    polars.Series
        Named ``fold`` and counting from 0; null for a row that is never held out.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss(100)
    >>> tosses = tosses.with_columns(rfcv.assign_folds(tosses, "response", cv=4))
    >>> tosses["fold"].unique_counts().to_list()
    [25, 25, 25, 25]
    """
    population = Population.from_arguments(X, y, groups)
    plan = _checked_plan(cv, population, y is not None, random_state, "cv")
    if plan.n_repeats > 1:
        raise ValueError(
            f"cv has {plan.n_repeats} repeats, and a column holds only one fold for each row; "
            "use n_repeats=1, with another random_state for each column"
        )
    folds = pl.Series(plan.by_repeat[0].fold_of_rows(population.n_rows))
    return plan.fold_labels().gather(folds.replace(-1, None))


def _checked_plan(
    cv: Any, population: Population, stratify: bool, random_state: RandomState, name: str
) -> Plan:
    """Plans the splits, and refuses any that divide a group. `stratify` is for an integer `cv`."""
    cv = _DEFAULT_FOLDS if cv is None else cv
    if is_integer(cv):
        _checks.count(f"{name}, as a number of folds,", cv, 2)
        if population.groups is None:
            cv = (StratifiedKFold if stratify else KFold)(cv, random_state=random_state)
        else:
            cv = (StratifiedGroupKFold if stratify else GroupKFold)(cv, random_state=random_state)
    try:
        plan = _build_plan(cv, population, name)
    except ValueError as error:
        if name == "cv" or name in str(error):
            raise
        raise ValueError(f"{name}: {error}") from error
    if plan.shares_groups and not plan.is_time:
        raise ValueError(
            f"{name} puts rows of one group on both sides of a split, which leaks; give {name} as "
            "a number of folds, or use GroupKFold, StratifiedGroupKFold or LeaveOneGroupOut"
        )
    return plan


def _build_plan(cv: Any, population: Population, name: str) -> Plan:
    if isinstance(cv, Splitter):
        # Check the memory for all repeats first, since running out midway would end the process.
        n_cells = int(getattr(cv, "n_repeats", 1)) * population.n_rows
        _core.ensure_memory(n_cells * np.dtype(np.uint32).itemsize, f"lower n_repeats in {name}")
        return Plan(population, list(cv._repeats(population)), isinstance(cv, TimeSeriesSplit))
    if _is_fold_column(cv):
        folds = encode(population.column(cv, name), name)
        if len(folds.labels) < 2:
            raise ValueError(f"the column given as {name} must hold at least 2 distinct folds")
        return Plan(population, [Partition(folds.codes)], False, folds.labels)
    if isinstance(cv, type):
        raise TypeError(f"{name} is the class {cv.__name__}; make one, as in {cv.__name__}()")
    if hasattr(cv, "test_fold"):
        # scikit-learn's PredefinedSplit ignores its arguments, and indexes all the given rows.
        cv = cv.split()
    if hasattr(cv, "split") and not isinstance(cv, bytes):
        pairs = cv.split(*population.for_foreign_splitter())
        return Plan(population, *_read_pairs(pairs, population.n_rows, None, name))
    if isinstance(cv, Iterable) and not isinstance(cv, bytes):
        return Plan(population, *_read_pairs(cv, population.n_given, population.kept, name))
    raise TypeError(
        f"{name} must be a number of folds, a splitter, the name of a column of folds, or "
        f"(train, test) pairs of row numbers, not {cv!r}"
    )


def _is_fold_column(cv: Any) -> bool:
    if isinstance(cv, str | pl.Expr | pl.Series):
        return True
    return getattr(cv, "ndim", 0) == 1 and len(cv) > 0 and np.ndim(next(iter(cv))) == 0


def _read_pairs(
    pairs: Iterable[Any], n_rows: int, kept: Codes | None, name: str
) -> tuple[list[Repeat], bool]:
    """Groups (train, test) pairs into repeats, with rows renumbered among the `kept` ones.

    A new repeat starts whenever a row is held out for a second time. The second result says whether
    these are time splits, which always train on earlier rows.
    """
    n_kept, renumbered = n_rows if kept is None else len(kept), None
    if kept is not None:
        # Each kept row gets its position among the kept rows, and every other row gets `n_kept`.
        renumbered = np.full(n_rows, n_kept, np.uint32)
        renumbered[kept] = np.arange(n_kept, dtype=np.uint32)
    repeats: list[list[tuple[Codes | None, Codes]]] = []
    held_out = np.ones(n_kept, bool)
    n_splits, is_forward = 0, True
    for pair in pairs:
        split = f"split {n_splits} of {name}"
        train, test = _checked_pair(pair, n_rows, split)
        if renumbered is not None:
            train, test = (rows[rows < n_kept] for rows in (renumbered[train], renumbered[test]))
        if len(train) == 0 or len(test) == 0:
            side = "test" if len(train) else "training"
            raise ValueError(f"{split} has no {side} rows{'' if kept is None else ' with weight'}")
        if held_out[test].any():
            repeats.append([])
            held_out[:] = False
        held_out[test] = True
        is_the_rest = len(train) + len(test) == n_kept and (train[:-1] < train[1:]).all()
        repeats[-1].append((None if is_the_rest else train, test))
        n_splits += 1
        is_forward = is_forward and bool(train.max() < test.min())
    if n_splits == 0:
        raise ValueError(f"{name} gave no splits; a generator gives its splits only once")
    return [Listed(each, n_kept) for each in repeats], is_forward and n_splits > 1


def _checked_pair(pair: Any, n_rows: int, split: str) -> tuple[Codes, Codes]:
    try:
        train, test = pair
    except TypeError, ValueError:
        raise TypeError(
            f"{split} is not a pair of training rows and test rows; to give each row's fold "
            "instead, use a column's name, a Series or a NumPy array"
        ) from None
    train, test = (
        _checked_rows(train, n_rows, "training", split),
        _checked_rows(test, n_rows, "test", split),
    )
    in_test = np.zeros(n_rows, bool)
    in_test[test] = True
    if np.count_nonzero(in_test) < len(test):
        raise ValueError(f"the test rows of {split} repeat a row; list each once")
    shared = train[in_test[train]]
    if len(shared):
        raise ValueError(
            f"the training and test rows of {split} overlap, as at row {shared[0]}; "
            "a held-out row must not be trained on"
        )
    return train, test


def _checked_rows(given: Any, n_rows: int, side: str, split: str) -> Codes:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise TypeError(
            f"the {side} rows of {split} must be row numbers or a mask of all {n_rows} rows, "
            f"not {rows.dtype} values of shape {rows.shape}"
        )
    if len(rows) and not 0 <= rows.min() <= rows.max() < n_rows:
        invalid = rows.min() if rows.min() < 0 else rows.max()
        raise ValueError(
            f"the {side} rows of {split} are out of range: they include {invalid}, and the rows "
            f"are numbered from 0 to {n_rows - 1}"
        )
    return rows.astype(np.uint32)

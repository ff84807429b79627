"""From any `cv` argument to a plan."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._checks import is_integer
from rfcv._data import Data, Needs, Role, columns_read, is_by_name, needs_every_column
from rfcv._running import RandomState
from rfcv._splitting._base import Splitter
from rfcv._splitting._folds import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from rfcv._splitting._listed import read_pairs
from rfcv._splitting._plan import DEFAULT_FOLDS, Plan
from rfcv._splitting._repeats import Partition
from rfcv._splitting._table import Table, lists_columns
from rfcv._splitting._time import TimeSeriesSplit
from rfcv._types import Codes


def needs_of_cv(cv: Any, X: Any, name: str = "cv") -> Needs:
    """What `cv` asks of `X`. A column of folds is no feature; one of times or strata still is."""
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
    table = Table.of_training(X, y, n_classes is not None, groups, weights)
    return plan_table(cv, table, n_classes is not None, random_state, name)


def plan_for(data: Data, cv: Any, random_state: RandomState, name: str = "cv") -> Plan:
    """`plan_splits` of resolved data."""
    target, groups = data.target, data.group_codes
    return plan_splits(
        cv, data.table, target.values, target.n_classes, groups, data.weights, random_state, name
    )


def plan_table(cv: Any, table: Table, stratify: bool, random_state: RandomState, name: str) -> Plan:
    """As `plan_splits`; `stratify` says whether a number of folds is stratified."""
    cv = DEFAULT_FOLDS if cv is None else cv
    if is_integer(cv):
        _checks.count(f"{name}, as a number of folds,", cv, 2)
        if table.groups is None:
            cv = (StratifiedKFold if stratify else KFold)(cv, random_state=random_state)
        else:
            cv = (StratifiedGroupKFold if stratify else GroupKFold)(cv, random_state=random_state)
    try:
        plan = _plan(cv, table, name)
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


def _plan(cv: Any, table: Table, name: str) -> Plan:
    if isinstance(cv, Splitter):
        # The repeats are made one at a time, and running out midway would end the process.
        n_cells = int(getattr(cv, "n_repeats", 1)) * table.n_rows
        _core.ensure_memory(n_cells * np.dtype(np.uint32).itemsize, f"lower n_repeats in {name}")
        return Plan(table, list(cv._repeats(table)), isinstance(cv, TimeSeriesSplit))
    if _is_fold_column(cv):
        folds = table.coded(cv, name)
        if len(folds.labels) < 2:
            raise ValueError(f"the column given as {name} must hold at least 2 distinct folds")
        return Plan(table, [Partition(folds.codes)], False, folds.labels)
    if isinstance(cv, type):
        raise TypeError(f"{name} is the class {cv.__name__}; make one, as in {cv.__name__}()")
    if hasattr(cv, "test_fold"):
        # scikit-learn's PredefinedSplit numbers all the rows, whichever it is shown.
        cv = cv.split()
    if hasattr(cv, "split") and not isinstance(cv, bytes):
        pairs = cv.split(*table.for_foreign_splitter())
        return Plan(table, *read_pairs(pairs, table.n_rows, None, name))
    if isinstance(cv, Iterable) and not isinstance(cv, bytes):
        return Plan(table, *read_pairs(cv, table.n_given, table.kept, name))
    raise TypeError(
        f"{name} must be a number of folds, a splitter, the name of a column of folds, or "
        f"(train, test) pairs of row numbers, not {cv!r}"
    )


def _is_fold_column(cv: Any) -> bool:
    if isinstance(cv, str | pl.Expr | pl.Series):
        return True
    return getattr(cv, "ndim", 0) == 1 and len(cv) > 0 and np.ndim(next(iter(cv))) == 0

"""Whether a model leans on a date, under folds that let it see both past and future."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from rfcv._data import Data, Table, as_matrix, column_names, position_names
from rfcv._diagnostics._columns import Columns, Rows, shuffled
from rfcv._splitting import Plan, Split
from rfcv._types import Floats

_LEAST_ROWS = 20
_MOST_ROWS = 2000
_MOST_SPLITS_MERGED = 200
_NOTABLE_RISE = 0.1


def trial_split(plan: Plan) -> Split:
    """The first split. If it holds out too few rows to judge by, it takes in every fifth."""
    first = plan[0]
    if len(first.test) >= _LEAST_ROWS or plan.is_time:
        return first
    others = range(0, len(plan), max(5, len(plan) // _MOST_SPLITS_MERGED))
    test = np.unique(np.concatenate([plan[index].test for index in others]))
    return first._replace(train=np.setdiff1d(first.train, test), test=test)


def mixed_dates(columns: Columns, split: Split) -> list[int]:
    """The places of the date columns in which training rows surround the held-out ones."""
    train, test = (rows[:: 1 + len(rows) // _MOST_ROWS] for rows in (split.train, split.test))
    if len(test) < _LEAST_ROWS // 2:
        return []
    found = []
    for index in columns.dates(test):
        seen, unseen = columns.read(index, train), columns.read(index, test)
        is_inside = (np.fmin.reduce(seen, initial=np.inf) <= unseen) & (
            unseen <= np.fmax.reduce(seen, initial=-np.inf)
        )
        if 2 * is_inside.sum() > np.count_nonzero(~np.isnan(unseen)):
            found.append(index)
    return found


def leaned_on(
    columns: Columns, dates: list[int], data: Data, split: Split, losses: Callable[[Data], Floats]
) -> list[str]:
    """The dates whose shuffling raises the held-out loss by a tenth, and not by luck.

    `losses` gives each row's loss under a model that was fitted on the split's training rows.
    """
    rows = shuffled(split.test)[:_MOST_ROWS]
    test = data.take(rows)
    before, found = losses(test), []
    for index in dates:
        # Empty cells stay where they are: that a date is missing says nothing about time.
        order, filled = np.arange(len(rows)), np.flatnonzero(~np.isnan(columns.read(index, rows)))
        order[filled] = np.roll(filled, 1)
        name = columns.names[index]
        rise = losses(replace(test, table=_reordered(test.table, name, order))) - before
        if rise.mean() > _NOTABLE_RISE * before.mean() and _is_beyond_luck(rise):
            found.append(name)
    return found


def _is_beyond_luck(rise: Floats) -> bool:
    scaled = rise / np.abs(rise).max()
    return bool(scaled.mean() > 2.5 * scaled.std() / np.sqrt(len(scaled)))


def _reordered(X: Table, name: str, order: Rows) -> Table:
    """A copy of the table in which one column is in another order."""
    if isinstance(X, pl.DataFrame):
        return X.with_columns(X.get_column(name).gather(order))
    names = column_names(X)
    if names is None:
        X = as_matrix(X).copy()
        index = position_names(X.shape[1]).index(name)
        X[:, index] = X[order, index]
    else:
        X, index = X.copy(), names.index(name)
        X.isetitem(index, X.iloc[:, index].array.take(order))
    return X

"""What held-out errors show: missed classes, outliers, copies of rows, and dates that leak."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import Table, column_names, is_sparse, select
from rfcv._data.conversion import as_matrix, position_names
from rfcv._data.roles import Data
from rfcv._data.targets import Target
from rfcv._diagnostics.leaks import Columns, Rows, rows_with_weight, shuffled
from rfcv._splitting.plan import Plan, Split
from rfcv._types import Codes, Floats

type _Hashes = NDArray[np.uint64]

# Outliers. In fewer rows than this, ordinary noise often gives one row most of the error.
_MIN_ROWS_FOR_OUTLIER = 20
_NEGLIGIBLE_SHARE_OF_VARIANCE = 0.01

# Copies are reported if they are this share of the rows, and this many times what chance gives.
_NOTABLE_SHARE = 0.1
_TIMES_CHANCE = 4
_MANY_VALUES = 20
_ROWS_TRIED_FIRST = 128
_MAX_ROWS_LOOKED_UP = 2_000_000
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

# A date is reported if shuffling it raises the loss on one trial split by this share.
_NOTABLE_RISE = 0.1
_MIN_TRIAL_ROWS = 20
_MAX_TRIAL_ROWS = 2000
_MAX_SPLITS_MERGED = 200


class Errors(NamedTuple):
    """The held-out rows of all splits, one split after another."""

    rows: Codes
    losses: Floats
    labels: Codes | None
    """The predicted classes, or None for a regressor."""


class Outlier(NamedTuple):
    """A row that makes most of the squared error."""

    row: int
    target: float
    share: float


class Repeats(NamedTuple):
    """Rows that repeat more often than chance explains."""

    row_codes: Rows
    """A code for each row of the table. Equal rows have the same code."""
    identifiers: list[str]
    may_coincide: bool
    """Whether the columns have so few values that distinct cases could still be equal."""


class Copies(NamedTuple):
    """The share of the scored rows that have a copy in training."""

    share: float
    identifiers: list[str]
    """The columns in which a row and its copy differ."""


def squared_errors(target: Target, values: Floats | None, labels: Codes | None) -> Floats:
    """Each row's squared error. A classifier's is its Brier score, or 0/1 without probabilities."""
    truth = target.values
    if values is None:
        return np.asarray(labels != truth, np.float64)
    if target.several is not None:
        return np.asarray(((values - truth) ** 2).mean(axis=1))
    if target.classes is None:
        return np.asarray((values[:, 0] - truth) ** 2)
    of_truth = values[np.arange(len(truth)), truth]
    return np.asarray(np.einsum("ij,ij->i", values, values) - 2 * of_truth + 1)


def never_predicted(data: Data, errors: Errors) -> list[int]:
    """The codes of the classes that occur in held-out rows but are never predicted."""
    if errors.labels is None or data.target.classes is None:
        return []
    n_true, n_predicted = (
        np.bincount(codes, minlength=data.target.n_classes or 0)
        for codes in (data.target.values[errors.rows], errors.labels)
    )
    codes: list[int] = np.flatnonzero((n_true > 0) & (n_predicted == 0)).tolist()
    return codes


def outlier(data: Data, errors: Errors) -> Outlier | None:
    """The row that makes most of a regressor's squared error, unless that error is negligible."""
    if errors.labels is not None or len(errors.rows) < _MIN_ROWS_FOR_OUTLIER:
        return None
    weights = np.ones(len(errors.rows)) if data.weights is None else data.weights[errors.rows]
    weights = weights / weights.sum()
    by_row = np.bincount(errors.rows, errors.losses * weights)
    row, total = int(by_row.argmax()), by_row.sum()
    if not by_row[row] > total / 2:
        return None
    truth = data.target.values[errors.rows]
    variance = weights @ (truth - weights @ truth) ** 2
    if np.ptp(truth) == 0 or total < _NEGLIGIBLE_SHARE_OF_VARIANCE * variance:
        return None
    return Outlier(row, float(data.target.values[row]), float(by_row[row] / total))


def repeated_rows(columns: Columns, data: Data) -> Repeats | None:
    """Finds rows that are copies of each other apart from identifiers. None if there are few.

    Equal rows count as copies only if they are far more common than after shuffling each column,
    and if rows with equal features nearly always have equal targets.
    """
    rows = rows_with_weight(data.n_rows, data.weights)
    y, features = _target_hashes(data, rows), np.zeros(len(rows), np.uint64)
    notable = _NOTABLE_SHARE * len(rows) / 2
    if not columns.names or _n_repeats(y) < notable:
        return None
    columns = columns.for_comparing_rows()
    first = np.sort(columns.read_all(rows[:: 1 + len(rows) // _ROWS_TRIED_FIRST]))
    n_ties = ((first[:, 1:] == first[:, :-1]) | np.isnan(first[:, 1:])).sum(axis=1)
    compared: list[int] = []
    identifiers: list[int] = []
    for index in n_ties.argsort(kind="stable").tolist():
        x = columns.read(index, None if data.weights is None else rows)
        if not n_ties[index] and _is_identifier(x):
            identifiers.append(index)
            continue
        compared.append(index)
        features = features * _HASH_MULTIPLIER + _hashes(x)
        # Check after 1, 2, 4, ... columns, since a few usually show that the rows are distinct.
        if len(compared).bit_count() == 1 and _n_repeats(features * _HASH_MULTIPLIER + y) < notable:
            return None
    whole = features * _HASH_MULTIPLIER + y
    n_repeats = _n_repeats(whole)
    if not compared or n_repeats < notable or not _targets_agree(features, y):
        return None
    if n_repeats <= _TIMES_CHANCE * _n_repeats_by_chance(columns, compared, rows):
        return None

    row_codes = np.zeros(data.n_rows, np.intp)
    _, firsts, row_codes[rows], counts = np.unique(whole, True, True, True)
    repeated = rows[firsts[counts > 1]]
    n_values = max(len(np.unique(columns.read(index, repeated))) for index in compared)
    return Repeats(
        row_codes, columns.named(identifiers), n_values < _MANY_VALUES + len(repeated) / 4
    )


def held_out_copies(repeats: Repeats, plan: Plan, errors: Errors) -> Copies | None:
    """The share of held-out rows with a copy in training, or None if it is small.

    If rows may be equal by coincidence, those with a copy must also have a far lower loss. Common
    rows tend to be easy, so only rows that occur two or three times are compared. Whether such a
    row has a copy in training depends only on how the folds fell.
    """
    row_codes, found, positions = repeats.row_codes, [], []
    n_splits = min(len(plan), max(5, _MAX_ROWS_LOOKED_UP // len(row_codes)))
    ends = plan.n_test.cumsum()
    for index in (np.arange(n_splits) * len(plan) // n_splits).tolist():
        split = plan[index]
        is_trained_on = np.zeros(len(row_codes), np.bool_)
        is_trained_on[row_codes[split.train]] = True
        found.append(is_trained_on[row_codes[split.test]])
        positions.append(np.arange(ends[index] - len(split.test), ends[index]))
    has_copy, held_out = np.concatenate(found), np.concatenate(positions)
    if has_copy.mean() < _NOTABLE_SHARE:
        return None
    if repeats.may_coincide:
        is_judged = np.isin(np.bincount(row_codes)[row_codes[errors.rows[held_out]]], (2, 3))
        losses = errors.losses[held_out]
        remembered, new = losses[is_judged & has_copy], losses[is_judged & ~has_copy]
        if len(remembered) < _NOTABLE_SHARE * len(losses) or not _is_far_lower(remembered, new):
            return None
    return Copies(float(has_copy.mean()), repeats.identifiers)


def copies_in_test(train: Data, test: Data) -> Copies | None:
    """The share of test rows that are also training rows, if far above the repeats in training."""
    X, X_test = train.X, test.X
    names, test_names = column_names(X), column_names(X_test)
    if names is not None and test_names is not None:
        shared = [name for name in names if name in test_names]
        X, X_test = select(X, shared), select(X_test, shared)
    train_columns, test_columns = Columns(X), Columns(X_test)
    if len(train_columns.names) != len(test_columns.names):
        return None
    if is_sparse(X) != is_sparse(X_test):
        return None
    train_columns, test_columns = (c.for_comparing_rows() for c in (train_columns, test_columns))
    positions, kept = range(len(train_columns.names)), rows_with_weight(train.n_rows, train.weights)
    identifiers = [index for index in positions if _is_identifier(train_columns.read(index, kept))]
    for ignored in ([], identifiers) if identifiers else ([],):
        if compared := [index for index in positions if index not in ignored]:
            rows = _row_hashes(train_columns, compared, train)
            share = float(np.isin(_row_hashes(test_columns, compared, test), rows).mean())
            if share >= max(_NOTABLE_SHARE, _TIMES_CHANCE * _n_repeats(rows) / len(rows)):
                return Copies(share, train_columns.named(ignored))
    return None


def trial_split(plan: Plan) -> Split:
    """The split on which to test for leaking dates.

    It is the first split. If that holds out too few rows, the test rows of every fifth split are
    added to it.
    """
    first = plan[0]
    if len(first.test) >= _MIN_TRIAL_ROWS or plan.is_time:
        return first
    others = range(0, len(plan), max(5, len(plan) // _MAX_SPLITS_MERGED))
    test = np.unique(np.concatenate([plan[index].test for index in others]))
    return first._replace(train=np.setdiff1d(first.train, test), test=test)


def overlapping_dates(columns: Columns, split: Split) -> list[int]:
    """The positions of the date columns whose test dates lie mostly within the training range."""
    train, test = (rows[:: 1 + len(rows) // _MAX_TRIAL_ROWS] for rows in (split.train, split.test))
    if len(test) < _MIN_TRIAL_ROWS // 2:
        return []
    found = []
    for index in columns.dates(test):
        seen, unseen = columns.read(index, train), columns.read(index, test)
        first, last = np.fmin.reduce(seen, initial=np.inf), np.fmax.reduce(seen, initial=-np.inf)
        is_inside = (first <= unseen) & (unseen <= last)
        if 2 * is_inside.sum() > np.count_nonzero(~np.isnan(unseen)):
            found.append(index)
    return found


def leaking_dates(
    columns: Columns, dates: list[int], data: Data, split: Split, losses: Callable[[Data], Floats]
) -> list[str]:
    """The date columns whose shuffling raises the held-out loss by a tenth, and significantly.

    `losses` gives each row's loss under a model that was fitted on the split's training rows.
    """
    rows = shuffled(split.test)[:_MAX_TRIAL_ROWS]
    test = data.take(rows)
    before, found = losses(test), []
    for index in dates:
        # Empty cells are not moved, because a missing date says nothing about time.
        order, filled = np.arange(len(rows)), np.flatnonzero(~np.isnan(columns.read(index, rows)))
        order[filled] = np.roll(filled, 1)
        name = columns.names[index]
        rise = losses(replace(test, table=_with_column_reordered(test.table, name, order))) - before
        if rise.mean() > _NOTABLE_RISE * before.mean():
            scaled = rise / np.abs(rise).max()
            if scaled.mean() > 2.5 * scaled.std() / np.sqrt(len(scaled)):
                found.append(name)
    return found


def _is_identifier(x: Floats) -> bool:
    """Whether the column holds a different whole number, time or text in every row."""
    return bool((x == np.floor(x)).all()) and _n_repeats(x) == 0


def _targets_agree(features: _Hashes, y: _Hashes) -> bool:
    """Whether rows with equal features differ in target far less often than any two rows do."""
    order = shuffled(np.arange(len(y)))
    by_chance = np.mean(np.diff(y[order]) != 0)
    order = order[features[order].argsort(kind="stable")]
    differs = np.diff(y[order])[np.diff(features[order]) == 0] != 0
    return bool(_TIMES_CHANCE * differs.mean() <= by_chance)


def _n_repeats_by_chance(columns: Columns, positions: Iterable[int], rows: Rows) -> int:
    """How many rows repeat once each column is shuffled separately."""
    order = shuffle = shuffled(np.arange(len(rows)))
    hashes = np.zeros(len(rows), np.uint64)
    for index in positions:
        hashes, order = (
            hashes * _HASH_MULTIPLIER + _hashes(columns.read(index, rows[order])),
            order[shuffle],
        )
    return _n_repeats(hashes)


def _is_far_lower(losses: Floats, others: Floats) -> bool:
    """Whether the mean loss is under half that of the others, and 3 standard errors below it."""
    if len(others) < 2 or 2 * losses.mean() >= others.mean():
        return False
    losses, others = losses / others.max(), others / others.max()
    error = np.sqrt(losses.var() / len(losses) + others.var() / len(others))
    return bool(others.mean() - losses.mean() > 3 * error)


def _row_hashes(columns: Columns, positions: Iterable[int], data: Data) -> _Hashes:
    rows = rows_with_weight(data.n_rows, data.weights)
    hashes = _target_hashes(data, rows)
    for index in positions:
        hashes = hashes * _HASH_MULTIPLIER + _hashes(columns.read(index, rows))
    return hashes


def _hashes(values: NDArray[Any]) -> _Hashes:
    bits = np.asarray(values, np.float64).view(np.uint64)
    bits = (bits ^ bits >> np.uint64(32)) * _HASH_MULTIPLIER
    return bits ^ bits >> np.uint64(29)


def _n_repeats(values: NDArray[Any]) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _with_column_reordered(X: Table, name: str, order: Rows) -> Table:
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


def _target_hashes(data: Data, rows: NDArray[Any]) -> _Hashes:
    first, *others = (_hashes(target.values[rows]) for target in data.target.each())
    return functools.reduce(lambda hashes, more: hashes * _HASH_MULTIPLIER + more, others, first)

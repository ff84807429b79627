"""What held-out errors show: missed classes, outliers, copies of rows, and dates that leak."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import Table, column_names, select
from rfcv._data.conversion import as_matrix, position_names
from rfcv._data.roles import Data
from rfcv._data.targets import Target
from rfcv._diagnostics.leaks import Columns, Rows, rows_with_weight, shuffled
from rfcv._splitting.plan import Plan, Split
from rfcv._types import Codes, Floats

# Among fewer rows, ordinary noise often gives one of them most of the error.
_LEAST_ROWS = 20
_NEGLIGIBLE_SHARE_OF_VARIANCE = 0.01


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


def squared_errors(target: Target, values: Floats | None, labels: Codes | None) -> Floats:
    """Each row's squared error: of its number, its probabilities, or else its label."""
    truth = target.values
    if values is None:
        return np.asarray(labels != truth, np.float64)
    if target.classes is None:
        return np.asarray((values[:, 0] - truth) ** 2)
    of_truth = values[np.arange(len(truth)), truth]
    return np.asarray(np.einsum("ij,ij->i", values, values) - 2 * of_truth + 1)


def never_predicted(data: Data, errors: Errors) -> list[int]:
    """The codes of the classes that some held-out row has, and none is given."""
    if errors.labels is None:
        return []
    n_true, n_predicted = (
        np.bincount(codes, minlength=data.target.n_classes or 0)
        for codes in (data.target.values[errors.rows], errors.labels)
    )
    codes: list[int] = np.flatnonzero((n_true > 0) & (n_predicted == 0)).tolist()
    return codes


def outlier(data: Data, errors: Errors) -> Outlier | None:
    """The row that makes most of a regressor's squared error, unless that error is negligible."""
    if errors.labels is not None or len(errors.rows) < _LEAST_ROWS:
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


_Hashes: TypeAlias = NDArray[np.uint64]
_NOTABLE_SHARE = 0.1
_TIMES_CHANCE = 4
_MANY_VALUES = 20
_ROWS_TRIED_FIRST = 128
_MOST_ROWS_LOOKED_UP = 2_000_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Copies(NamedTuple):
    """The share of the scored rows that have a copy in training."""

    share: float
    identifiers: list[str]
    """The columns in which a row and its copy differ."""


class Repeats(NamedTuple):
    """Rows that repeat more often than chance explains."""

    kinds: Rows
    """A number for each row of the table, which equal rows share."""
    identifiers: list[str]
    may_coincide: bool
    """Whether the columns have so few values that distinct cases could still be equal."""


def repeated_rows(columns: Columns, data: Data) -> Repeats | None:
    """The rows that look like copies, identifiers apart, or None if few do.

    Copies are far more common than equal rows are once each column is shuffled, and rows with
    equal features nearly always have equal targets.
    """
    rows = rows_with_weight(data.n_rows, data.weights)
    y, features = _hashes(data.target.values[rows]), np.zeros(len(rows), np.uint64)
    notable = _NOTABLE_SHARE * len(rows) / 2
    if not columns.names or _n_repeats(y) < notable:
        return None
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
        features = features * _MIXER + _hashes(x)
        # On most tables the few columns with the most values show that the rows are distinct.
        if len(compared).bit_count() == 1 and _n_repeats(features * _MIXER + y) < notable:
            return None
    whole = features * _MIXER + y
    n_repeats = _n_repeats(whole)
    if not compared or n_repeats < notable or not _targets_agree(features, y):
        return None
    if n_repeats <= _TIMES_CHANCE * _n_repeats_by_chance(columns, compared, rows):
        return None

    kinds = np.zeros(data.n_rows, np.intp)
    _, firsts, kinds[rows], counts = np.unique(whole, True, True, True)
    repeated = rows[firsts[counts > 1]]
    n_values = max(len(np.unique(columns.read(index, repeated))) for index in compared)
    return Repeats(kinds, columns.named(identifiers), n_values < _MANY_VALUES + len(repeated) / 4)


def held_out_copies(repeats: Repeats, plan: Plan, errors: Errors) -> Copies | None:
    """The copies that the folds part, if many. Rows that may coincide must also score better.

    Common rows tend to be easy ones, so that is judged on rows that occur only two or three
    times. Whether such a row has a copy in training is the luck of the folds.
    """
    kinds, found, places = repeats.kinds, [], []
    n_splits = min(len(plan), max(5, _MOST_ROWS_LOOKED_UP // len(kinds)))
    ends = plan.n_test.cumsum()
    for index in (np.arange(n_splits) * len(plan) // n_splits).tolist():
        split = plan[index]
        is_trained_on = np.zeros(len(kinds), np.bool_)
        is_trained_on[kinds[split.train]] = True
        found.append(is_trained_on[kinds[split.test]])
        places.append(np.arange(ends[index] - len(split.test), ends[index]))
    has_copy, held_out = np.concatenate(found), np.concatenate(places)
    if has_copy.mean() < _NOTABLE_SHARE:
        return None
    if repeats.may_coincide:
        is_judged = np.isin(np.bincount(kinds)[kinds[errors.rows[held_out]]], (2, 3))
        losses = errors.losses[held_out]
        remembered, new = losses[is_judged & has_copy], losses[is_judged & ~has_copy]
        if len(remembered) < _NOTABLE_SHARE * len(losses) or not _is_far_lower(remembered, new):
            return None
    return Copies(float(has_copy.mean()), repeats.identifiers)


def copies_in_test(train: Data, test: Data) -> Copies | None:
    """The test rows that are also training rows, if far more than repeat within the training."""
    X, X_test = train.X, test.X
    names, test_names = column_names(X), column_names(X_test)
    if names is not None and test_names is not None:
        shared = [name for name in names if name in test_names]
        X, X_test = select(X, shared), select(X_test, shared)
    ours, theirs = Columns(X), Columns(X_test)
    if len(ours.names) != len(theirs.names):
        return None
    places, kept = range(len(ours.names)), rows_with_weight(train.n_rows, train.weights)
    identifiers = [index for index in places if _is_identifier(ours.read(index, kept))]
    for ignored in ([], identifiers) if identifiers else ([],):
        if compared := [index for index in places if index not in ignored]:
            rows = _row_hashes(ours, compared, train)
            share = float(np.isin(_row_hashes(theirs, compared, test), rows).mean())
            if share >= max(_NOTABLE_SHARE, _TIMES_CHANCE * _n_repeats(rows) / len(rows)):
                return Copies(share, ours.named(ignored))
    return None


def _is_identifier(x: Floats) -> bool:
    """Whether every row has a whole number, a time or a text of its own."""
    return bool((x == np.floor(x)).all()) and _n_repeats(x) == 0


def _targets_agree(features: _Hashes, y: _Hashes) -> bool:
    """Whether rows with equal features differ in target far less often than any two rows do."""
    order = shuffled(np.arange(len(y)))
    by_chance = np.mean(np.diff(y[order]) != 0)
    order = order[features[order].argsort(kind="stable")]
    differs = np.diff(y[order])[np.diff(features[order]) == 0] != 0
    return bool(_TIMES_CHANCE * differs.mean() <= by_chance)


def _n_repeats_by_chance(columns: Columns, places: Iterable[int], rows: Rows) -> int:
    order = shuffle = shuffled(np.arange(len(rows)))
    hashes = np.zeros(len(rows), np.uint64)
    for index in places:
        hashes, order = hashes * _MIXER + _hashes(columns.read(index, rows[order])), order[shuffle]
    return _n_repeats(hashes)


def _is_far_lower(losses: Floats, others: Floats) -> bool:
    """Whether the mean loss is under half that of the others, and not by luck."""
    if len(others) < 2 or 2 * losses.mean() >= others.mean():
        return False
    losses, others = losses / others.max(), others / others.max()
    error = np.sqrt(losses.var() / len(losses) + others.var() / len(others))
    return bool(others.mean() - losses.mean() > 3 * error)


def _row_hashes(columns: Columns, places: Iterable[int], data: Data) -> _Hashes:
    rows = rows_with_weight(data.n_rows, data.weights)
    hashes = _hashes(data.target.values[rows])
    for index in places:
        hashes = hashes * _MIXER + _hashes(columns.read(index, rows))
    return hashes


def _hashes(values: NDArray[Any]) -> _Hashes:
    bits = np.asarray(values, np.float64).view(np.uint64)
    bits = (bits ^ bits >> np.uint64(32)) * _MIXER
    return bits ^ bits >> np.uint64(29)


def _n_repeats(values: NDArray[Any]) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


_LEAST_TRIAL_ROWS = 20
_MOST_ROWS = 2000
_MOST_SPLITS_MERGED = 200
_NOTABLE_RISE = 0.1


def trial_split(plan: Plan) -> Split:
    """The first split. If it holds out too few rows to judge by, it takes in every fifth."""
    first = plan[0]
    if len(first.test) >= _LEAST_TRIAL_ROWS or plan.is_time:
        return first
    others = range(0, len(plan), max(5, len(plan) // _MOST_SPLITS_MERGED))
    test = np.unique(np.concatenate([plan[index].test for index in others]))
    return first._replace(train=np.setdiff1d(first.train, test), test=test)


def mixed_dates(columns: Columns, split: Split) -> list[int]:
    """The places of the date columns in which training rows surround the held-out ones."""
    train, test = (rows[:: 1 + len(rows) // _MOST_ROWS] for rows in (split.train, split.test))
    if len(test) < _LEAST_TRIAL_ROWS // 2:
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

"""Which columns a role takes from the features, and which rows are no rows at all."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data import (
    Exclusion,
    Role,
    Table,
    Target,
    Vector,
    Weights,
    as_floats,
    as_frame,
    as_matrix,
    column_names,
    encode,
    get_column,
    holds_text,
    is_missing_in,
    is_pandas,
    kind_of,
    name_of,
    needs_every_column,
    select,
    take,
)

# What pandas and polars call a Series that was given no name.
_DEFAULT_NAMES = ("", "0")


def target_roles(
    X: Table, y: Any, read: Sequence[str], vector: Vector, target: Target, weights: Weights
) -> dict[str, Role]:
    """The columns that `y` reads or is named after. One of which it is a function is the target."""
    if len(read) != 1:
        return dict.fromkeys(read, Role("y is computed from it"))
    [name] = read
    if isinstance(y, str) or (isinstance(y, pl.Expr) and y.meta.is_column()):
        is_target = True
    elif isinstance(y, pl.Expr):
        is_target = _is_row_by_row(y, X if needs_every_column(y) else select(X, read), vector)
    else:
        is_target = _is_function_of(get_column(X, name, "y"), target, weights)
    if is_target:
        return {name: Role("the target", Exclusion.ALWAYS)}
    if name in _DEFAULT_NAMES and not isinstance(y, pl.Expr):
        return {}
    return {name: Role("y is made from it", Exclusion.UNDECIDED)}


def _is_row_by_row(expression: pl.Expr, X: Table, values: Vector) -> bool:
    """Whether reordering the rows only reorders the `values`, as it does not for a shift."""
    order = np.r_[1 : len(values) : 2, 0 : len(values) : 2]
    found, expected = get_column(take(X, order), expression, "y"), take(values, order)
    if not expected.dtype.is_float():
        return bool(expected.equals(found))
    # A mean over the rows is rounded differently in another order.
    scale = np.abs(np.nan_to_num(expected.to_numpy(), posinf=0, neginf=0)).max()
    return bool(np.allclose(found, expected, 0, 1e-6 * scale, equal_nan=True))


def _is_function_of(column: Vector, target: Target, weights: Weights) -> bool:
    """Whether the target is a copy, a monotone transform or a relabelling of the column."""
    if isinstance(column, pl.Series) and kind_of(name_of(column.dtype)) is None:
        return True
    y = target.values
    if target.classes is None and (x := as_floats(column)) is not None and np.array_equal(x, y):
        return True
    if weights is not None:
        column, y = take(column, np.flatnonzero(weights)), y[weights > 0]
    coded = encode(column, "y", allow_missing=True)
    by_value = np.zeros(len(coded.labels) + 1, y.dtype)
    by_value[coded.codes] = y
    if not np.array_equal(by_value[coded.codes], y):
        return False
    if holds_text(coded.labels.values[:1]) or 2 * len(coded.labels) <= len(y):
        return True
    # Any target is some function of values that never recur, so those have to keep its order.
    steps = np.diff(by_value[:-1].astype(np.float64))
    if target.classes is not None:
        return int(np.count_nonzero(steps)) < len(target.classes)
    return bool((steps >= 0).all() or (steps <= 0).all())


def weight_roles(X: Table, spec: Any, read: Sequence[str], vector: Vector) -> dict[str, Role]:
    """A column that is the weight is no feature. One that the weight is computed from stays."""

    def is_weight(name: str) -> bool:
        own, given = as_floats(get_column(X, name, "sample_weight")), as_floats(vector)
        return own is not None and given is not None and np.array_equal(own, given, equal_nan=True)

    return {name: Role("the weights") for name in read if isinstance(spec, str) or is_weight(name)}


def excluded(
    roles: Mapping[str, Role], chosen: Sequence[str], named: set[str], has_features: bool
) -> dict[str, str]:
    """Which of the `chosen` columns their roles keep from being features, and why."""
    left_out = {}
    for name in filter(roles.__contains__, chosen):
        reason, exclusion = roles[name]
        if name in named and exclusion is not Exclusion.ALWAYS:
            continue
        if exclusion is Exclusion.UNDECIDED:
            keep = "list it in features=" if has_features else "pass y as an array with no name"
            raise ValueError(
                f"y is made from the column {name!r}, or named after it, but is not a function of "
                f"it row by row, so {name!r} may be a fair feature or may give y away. If it is "
                f"known when predicting, as today's value is for tomorrow's, {keep}; if not, "
                "drop it from X"
            )
        left_out[name] = reason
    return left_out


def empty_rows(X: Table, y: Vector, read: Sequence[str]) -> NDArray[np.intp]:
    """The rows with no value in any column, nor in a `y` from elsewhere, as blank lines give."""
    if is_pandas(X, "DataFrame") and read:
        probe = X.iloc[:, (column_names(X) or []).index(read[0])].isna().to_numpy()
    else:
        column = X.get_column(read[0]) if read else y
        is_whole = isinstance(column, pl.Series) and not column.has_nulls()
        probe = np.zeros(0, np.bool_) if is_whole else is_missing_in(column)
    rows = np.flatnonzero(probe)
    if len(rows) == 0 or len(rows) == len(y):
        return rows[:0]
    part, names = take(X, rows), column_names(X)
    # Another library's estimator may take documents or sparse matrices, which have no such rows.
    with contextlib.suppress(TypeError, ValueError):
        if is_pandas(part, "DataFrame"):
            part = as_frame(part, names or [])
        columns = as_matrix(part).T if names is None else part.get_columns()
        return np.asarray(rows[np.all(list(map(_is_blank, columns)), axis=0)])
    return rows[:0]


def _is_blank(column: Vector) -> NDArray[np.bool_]:
    if isinstance(column, pl.Series) and holds_text(column):
        return (column.cast(pl.String).str.strip_chars().fill_null("") == "").to_numpy()
    return is_missing_in(column)

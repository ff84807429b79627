"""Feature columns in any container, as something that the core reads in place."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data._advice import Advice
from rfcv._data._containers import Table, as_table, column_names, is_pandas, is_sparse
from rfcv._data._convert import (
    from_numpy,
    from_pandas,
    is_number_type,
    native_numbers,
    without_zone,
)
from rfcv._data._dtypes import conform, refuse_type

# polars copies a frame into one chunk to export it, which beats a call per column up to here.
_MAX_ROWS_TO_RECHUNK = 8192
_EXACT_IN_A_FLOAT = 2**53
_OBJECTS_ABORT_THE_EXPORT = pl.__version__.startswith("1.")


def position_names(width: int) -> list[str]:
    return [f"x{position}" for position in range(width)]


def as_matrix(X: Table) -> NDArray[Any]:
    """Anything but a frame as a 2-D array: of native numbers if it holds only numbers."""
    if is_sparse(X):
        raise TypeError("sparse input is not supported; pass X.toarray()")
    if hasattr(X, "columns") and column_names(X) is None:
        # As an array it would lose its names, and be matched by position.
        kind = f"{type(X).__module__.partition('.')[0]} {type(X).__name__}"
        raise TypeError(f"X is a {kind}; make a polars frame of it, as with pl.DataFrame(X)")
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = X.filled(np.nan) if X.dtype.kind == "f" else X.tolist()
    X = as_table(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("the rows of X differ in length; fill the gaps with None") from error
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row, or make "
            "a frame of it with pl.DataFrame(X)"
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: take the real part of X")
    if isinstance(X, list | tuple) and (array.dtype.kind in "USmM" or _may_have_rounded(array)):
        # One type for all cells would turn a number beside a text or a time into one.
        array = np.array([list(row) for row in X], object)
    if array.dtype.kind == "O":
        array = _as_floats_if_exact(array)
    return native_numbers(array) if is_numeric(array) else array


def _may_have_rounded(array: NDArray[Any]) -> bool:
    """Whether floats made from Python's numbers could have lost digits of an integer."""
    if array.dtype.kind != "f":
        return False
    return bool(((np.abs(array) >= _EXACT_IN_A_FLOAT) & np.isfinite(array)).any())


def _as_floats_if_exact(objects: NDArray[Any]) -> NDArray[Any]:
    types = set(map(type, objects.flat)) - {type(None)}
    plain = (int, float, np.floating, np.integer)
    if not all(issubclass(kind, plain) and is_number_type(kind) for kind in types):
        return objects
    try:
        floats = objects.astype(np.float64)
    except OverflowError as error:
        raise ValueError("X holds an integer too large for any number type; rescale it") from error
    has_integers = any(issubclass(kind, int | np.integer) for kind in types)
    return objects if has_integers and _may_have_rounded(floats) else floats


def is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def as_frame(X: Table, names: Sequence[str], dates: Collection[str] = ()) -> pl.DataFrame:
    """A pandas frame or a 2-D array as a polars frame with those column names.

    Of the columns named in `dates`, only the day will be read, so times keep their own clock.
    """

    def convert(column: Any, name: str) -> pl.Series:
        column = without_zone(column) if name in dates else column
        return (from_numpy if isinstance(column, np.ndarray) else from_pandas)(column, name)

    columns = (column for _, column in X.items()) if is_pandas(X, "DataFrame") else X.T
    return pl.DataFrame(dict(zip(names, map(convert, columns, names), strict=True)))


def as_columns(
    X: Table, names: Sequence[str], dates: Collection[str] = ()
) -> NDArray[Any] | pl.DataFrame:
    """A frame or a 2-D array as native numbers of one type if it is that, else as `as_frame`."""
    if isinstance(X, pl.DataFrame):
        return X
    if isinstance(X, np.ndarray):
        return X if is_numeric(X) else as_frame(X, names, dates)
    first, *others = set(X.dtypes)
    if not others and isinstance(first, np.dtype) and first.kind in "biuf":
        return native_numbers(X.to_numpy())
    return as_frame(X, names, dates)


def array_source(array: NDArray[Any], layout: _core.Layout) -> _core.Source | None:
    return _core.Source.from_array(array.view(np.uint8) if array.dtype == bool else array, layout)


def frame_source(
    frame: pl.DataFrame,
    dtypes: Sequence[str],
    layout: _core.Layout,
    advice: Advice,
) -> _core.Source:
    """Reads `frame` as columns of those types. It must be ours alone: it may be changed."""
    source = _export(frame, layout)
    if not source.misfits:
        return source
    for index in source.misfits:
        frame.replace_column(index, conform(frame.to_series(index), dtypes[index], advice))
    source = _export(frame, layout)
    if source.misfits:
        column = frame.to_series(source.misfits[0])
        raise TypeError(f"column {column.name!r} of type {column.dtype} cannot be read; cast it")
    return source


def _export(frame: pl.DataFrame, layout: _core.Layout) -> _core.Source:
    if _OBJECTS_ABORT_THE_EXPORT:
        for index, dtype in enumerate(frame.dtypes):
            if type(dtype) is pl.Object:
                raise refuse_type(frame.to_series(index))
    if "\0" in "".join(frame.columns):
        # polars aborts on a name that is no C string.
        frame = frame.clone()
        frame.columns = position_names(frame.width)
    parts = [frame] if frame.height <= _MAX_ROWS_TO_RECHUNK else map(_part, frame.get_columns())
    return _core.Source.from_arrow(list(parts), layout)


def _part(column: pl.Series) -> pl.Series | pl.DataFrame:
    """A Series keeps its chunks. But a Struct would pass for a frame, and polars 1.30 cannot
    export a dictionary outside one."""
    needs_frame = isinstance(column.dtype, pl.Struct | pl.Categorical | pl.Enum)
    return column.to_frame() if needs_frame else column

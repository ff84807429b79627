"""Single columns, whatever they arrive in, as arrays of numbers."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data._containers import is_pandas, is_sparse
from rfcv._data._convert import from_numpy, from_pandas, missing_objects
from rfcv._data._dtypes import is_text

Vector: TypeAlias = NDArray[Any] | pl.Series
"""One column's values."""


def as_vector(values: Any, what: str) -> Vector:
    """The values of anything one-dimensional, or of a table of one column."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, pl.LazyFrame) or is_sparse(values):
        remedy = "toarray" if is_sparse(values) else "collect"
        raise TypeError(f"{what} cannot be lazy or sparse; call its .{remedy}()")
    if isinstance(values, pl.DataFrame) and values.width == 1:
        return values.to_series()
    if is_pandas(values, "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if is_pandas(values, "Categorical"):
        values = sys.modules["pandas"].Series(values)
    if is_pandas(values, "Series", "Index") and not isinstance(values.dtype, np.dtype):
        return from_pandas(values, what)
    array = _as_array(values, what)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        found = f"has shape {array.shape}" if array.ndim else f"is {values!r}"
        raise ValueError(
            f"{what} should be a 1d array, a column's name or an expression, but {found}"
        )
    return array


def _as_array(values: Any, what: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.array(values.tolist(), object)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{what} should be a 1d array, with one value per row") from error
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: take the real part of {what}")
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would spell a NaN among strings as "nan".
        return np.array(values, object)
    return np.char.decode(array) if array.dtype.kind == "S" else array


def holds_text(vector: Vector) -> bool:
    if isinstance(vector, pl.Series):
        return is_text(vector.dtype)
    if vector.dtype.kind == "O":
        return any(issubclass(kind, str) for kind in set(map(type, vector.tolist())))
    return vector.dtype.kind in "UT"


def as_floats(vector: Vector) -> NDArray[np.float64] | None:
    """Contiguous floats, with NaN for what is missing. None if the values are not numbers."""
    if isinstance(vector, pl.Series):
        if not (vector.dtype.is_numeric() or vector.dtype in (pl.Boolean, pl.Null)):
            return None
        vector = vector.cast(pl.Float64).to_numpy()
    if vector.dtype.kind == "O" and not holds_text(vector):
        try:
            return np.where(missing_objects(vector), np.nan, vector).astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            return None
    return np.require(vector, np.float64, ["C", "A"]) if vector.dtype.kind in "biuf" else None


def is_continuous(vector: Vector) -> bool:
    """Whether the values are numbers, not all of them whole."""
    if vector.dtype.is_integer() if isinstance(vector, pl.Series) else vector.dtype.kind in "biu":
        return False
    floats = as_floats(vector)
    return floats is not None and bool((floats > np.floor(floats)).any())


def check_times(values: Any, what: str) -> None:
    """Raises unless the values are times or numbers, with none missing."""
    vector = as_vector(values, what)
    if isinstance(vector, np.ndarray) and vector.dtype.kind == "O":
        vector = from_numpy(vector, what)
    if isinstance(vector, pl.Series):
        refuse_missing(vector.null_count(), what)
        if vector.dtype == pl.Time:
            vector = vector.cast(pl.Duration("ns"))
        elif vector.dtype.is_decimal():
            vector = vector.cast(pl.Float64)
        if vector.dtype.is_numeric() or vector.dtype.is_temporal():
            vector = vector.to_numpy()
    if isinstance(vector, pl.Series) or vector.dtype.kind not in "iufmM":
        raise TypeError(
            f"{what} must hold times or numbers, not {vector.dtype}; "
            "parse text with .str.to_datetime()"
        )
    refuse_missing(int(np.isnan(vector).sum()), what)


def refuse_missing(count: int, what: str) -> None:
    refuse_rows(count, what, "missing (null or NaN)", ".drop_nulls() and .drop_nans()")


def refuse_rows(count: int, what: str, problem: str, remedy: str = ".filter()") -> None:
    if count:
        raise ValueError(
            f"{what} is {problem} in {count:,} row{'s' * (count > 1)}; mend those, or drop them "
            f"with {remedy}"
        )

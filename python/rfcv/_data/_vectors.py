"""Single columns, whatever they arrive in, as arrays of numbers."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data._advice import Advice
from rfcv._data._containers import is_pandas, is_sparse
from rfcv._data._convert import from_numpy, from_pandas, missing_objects
from rfcv._data._dtypes import is_text, read_times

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


def as_series(values: Any, what: str) -> pl.Series:
    vector = as_vector(values, what)
    return vector if isinstance(vector, pl.Series) else from_numpy(vector, what)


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
    if vector.dtype.kind == "O":
        if any(isinstance(cell, str | np.datetime64 | np.timedelta64) for cell in vector.tolist()):
            return None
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


def is_missing_in(vector: Vector) -> NDArray[np.bool_]:
    """Where a column is null or NaN."""
    if isinstance(vector, pl.Series):
        return (vector.fill_nan(None) if vector.dtype.is_float() else vector).is_null().to_numpy()
    if vector.dtype.kind == "O":
        return missing_objects(vector)
    return np.isnan(vector) if vector.dtype.kind in "fmM" else np.zeros(len(vector), np.bool_)


def as_times(values: Any, what: str, advice: Advice) -> Vector:
    """Times or numbers, with ISO 8601 text read as times."""
    vector = as_vector(values, what)
    if isinstance(vector, np.ndarray) and vector.dtype.kind in "OUT":
        vector = from_numpy(vector, what)
    if isinstance(vector, np.ndarray):
        is_ordered = vector.dtype.kind in "iufmM"
    elif is_text(vector.dtype):
        return read_times(vector, what, advice)
    else:
        is_ordered = vector.dtype.is_numeric() or vector.dtype.is_temporal()
    if not is_ordered:
        refuse_missing(int(is_missing_in(vector).sum()), what)
        raise TypeError(f"{what} must hold times or numbers, not {vector.dtype}")
    return vector


def refuse_missing(count: int, what: str) -> None:
    refuse_rows(count, what, "missing (null or NaN)")


def refuse_rows(count: int, what: str, problem: str) -> None:
    if count:
        raise ValueError(
            f"{what} is {problem} in {count:,} row{'s' * (count > 1)}; mend those, or drop them"
        )

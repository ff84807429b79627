"""Columns and tables from pandas, NumPy and Python, as polars Series or arrays of numbers."""

import datetime as dt
import decimal
import numbers
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import (
    Advice,
    Table,
    as_table,
    column_names,
    is_pandas,
    is_sparse,
    polars_errors,
)
from rfcv._data.dtypes import is_text, read_times
from rfcv._data.sparse import Sparse, as_csr

type Vector = NDArray[Any] | pl.Series
"""One column's values."""

_MAX_EXACT_INTEGER = 2**53
_MISSING_TYPE_NAMES = {"NoneType", "NAType", "NaTType"}
_NUMBERS = (numbers.Real, np.bool_, decimal.Decimal)
_TIMES = (dt.date, dt.time, dt.timedelta)


def as_columns(
    X: Table, names: Sequence[str], dates: Collection[str] = ()
) -> NDArray[Any] | Sparse | pl.DataFrame:
    """Converts a table to a 2-D array if it holds one numeric type, or else to a polars frame.

    A sparse matrix stays as it is.
    """
    if isinstance(X, pl.DataFrame) or is_sparse(X):
        return X
    if isinstance(X, np.ndarray):
        return X if is_numeric(X) else as_frame(X, names, dates)
    first, *others = set(X.dtypes)
    if not others and isinstance(first, np.dtype) and first.kind in "biuf":
        return _native_numbers(X.to_numpy())
    return as_frame(X, names, dates)


def as_frame(X: Table, names: Sequence[str], dates: Collection[str] = ()) -> pl.DataFrame:
    """Converts a pandas frame or a 2-D array to a polars frame with the given column names.

    The columns named in `dates` keep their local times, because only the day will be read.
    """

    def convert(column: Any, name: str) -> pl.Series:
        column = _without_zone(column) if name in dates else column
        return (from_numpy if isinstance(column, np.ndarray) else from_pandas)(column, name)

    columns = (column for _, column in X.items()) if is_pandas(X, "DataFrame") else X.T
    return pl.DataFrame(dict(zip(names, map(convert, columns, names, strict=True), strict=True)))


def as_matrix(X: Table) -> NDArray[Any] | Sparse:
    """Converts anything but a frame to a 2-D array, with a numeric dtype if it holds numbers.

    A sparse matrix stays sparse.
    """
    if is_sparse(X):
        _check_matrix(X)
        return as_csr(X.astype(np.float64) if X.dtype == np.longdouble else X)
    if hasattr(X, "columns") and column_names(X) is None:
        # As an array it would lose its names, and be matched by position.
        kind = f"{type(X).__module__.partition('.')[0]} {type(X).__name__}"
        raise TypeError(f"X is a {kind}; make a polars frame of it, as with pl.DataFrame(X)")
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = X.filled(np.nan) if X.dtype.kind == "f" else X.tolist()
    if isinstance(X, Mapping):
        raise TypeError(
            "X is a dict; pass [X] if it is one row, or pl.DataFrame(X) if it has columns"
        )
    X = as_table(X)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("the rows of X differ in length; fill the gaps with None") from error
    _check_matrix(array)
    if isinstance(X, list | tuple) and (array.dtype.kind in "USmM" or _may_have_rounded(array)):
        # NumPy gives all cells one type, which turns numbers into text or times, or rounds them.
        array = np.array([list(row) for row in X], object)
    if array.dtype.kind == "O":
        array = _as_floats_if_exact(array)
    return _native_numbers(array) if is_numeric(array) else array


def from_records(X: Any, wanted: Sequence[str] | None = None) -> Any:
    """A list of dicts as a frame with a column for each key. Any other container stays as it is.

    If all of `wanted` are among the keys, the others are not read.
    """
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return X
    keys = {str(key): key for key in dict.fromkeys(key for row in X for key in row)}
    names = wanted if wanted is not None and keys.keys() >= set(wanted) else keys
    return pl.DataFrame(
        {
            name: from_numpy(np.fromiter((row.get(keys[name]) for row in X), object), name)
            for name in names
        }
    )


def position_names(width: int) -> list[str]:
    return [f"x{position}" for position in range(width)]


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
            return np.where(_missing_objects(vector), np.nan, vector).astype(np.float64)
        except TypeError, ValueError, OverflowError:
            return None
    return np.require(vector, np.float64, ["C", "A"]) if vector.dtype.kind in "biuf" else None


def as_times(values: Any, what: str, advice: Advice) -> Vector:
    """A column of times or numbers. ISO 8601 text is read as times."""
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


def from_pandas(column: Any, name: str) -> pl.Series:
    """Converts a pandas Series or Index. Categories that are not text become plain values."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(column.to_numpy(), name)
    array = column.array
    if is_pandas(dtype, "CategoricalDtype"):
        codes = _with_nulls(pl.Series(array.codes.astype(np.uint32)), array.codes < 0)
        categories = from_pandas(dtype.categories, name)
        if categories.dtype == pl.String and categories.n_unique() == len(categories):
            categories = categories.cast(pl.Enum(categories))
        return categories.gather(codes)
    if is_pandas(dtype, "DatetimeTZDtype"):
        instants = from_numpy(array.tz_convert(None).to_numpy(), name).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(_zone_name(dtype.tz))
    if is_pandas(dtype, "ArrowDtype") or getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, array.__arrow_array__())
    if is_pandas(dtype, "SparseDtype"):
        return from_numpy(np.asarray(array), name)
    if is_pandas(dtype, "PeriodDtype"):
        return from_numpy(array.to_timestamp().to_numpy(), name)
    if is_pandas(dtype, "IntervalDtype"):
        return from_numpy(np.where(array.isna(), None, np.asarray(array).astype(str)), name)  # type: ignore[call-overload]
    if dtype.kind in "biuf":
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _with_nulls(from_numpy(values, name), array.isna())
    return from_numpy(array.to_numpy(object, na_value=None), name)


def from_numpy(values: NDArray[Any], name: str) -> pl.Series:
    kind = values.dtype.kind
    _refuse_complex(values, f"column {name!r}")
    if kind in "OTV":
        return _from_objects(values, name)
    if kind == "S":
        values = np.char.decode(values)
    elif kind in "mM":
        values = in_polars_unit(values)
    elif kind in "biuf":
        values = _native_numbers(values)
    return pl.Series(name, np.ascontiguousarray(values))


def in_polars_unit(times: NDArray[Any]) -> NDArray[Any]:
    """Casts times to a unit that polars has: days for dates, and otherwise ms, us or ns."""
    kind, (unit, _) = times.dtype.kind, np.datetime_data(times.dtype)
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        unit = "D"
    elif unit not in ("us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "ms"
    return times.astype(f"{kind}8[{unit}]", copy=False)


def is_numeric(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "biuf"


def holds_text(vector: Vector) -> bool:
    if isinstance(vector, pl.Series):
        return is_text(vector.dtype)
    if vector.dtype.kind == "O":
        return any(issubclass(kind, str) for kind in set(map(type, vector.tolist())))
    return vector.dtype.kind in "UT"


def is_continuous(vector: Vector) -> bool:
    """Whether the values are numbers, not all of them whole."""
    if vector.dtype.is_integer() if isinstance(vector, pl.Series) else vector.dtype.kind in "biu":
        return False
    floats = as_floats(vector)
    return floats is not None and bool((floats > np.floor(floats)).any())


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return type(value).__name__ in _MISSING_TYPE_NAMES


def is_missing_in(vector: Vector) -> NDArray[np.bool_]:
    """Where a column is null or NaN."""
    if isinstance(vector, pl.Series):
        return (vector.fill_nan(None) if vector.dtype.is_float() else vector).is_null().to_numpy()
    if vector.dtype.kind == "O":
        return _missing_objects(vector)
    return np.isnan(vector) if vector.dtype.kind in "fmM" else np.zeros(len(vector), np.bool_)


def refuse_missing(count: int, what: str) -> None:
    refuse_rows(count, what, "missing (null or NaN)")


def refuse_rows(count: int, what: str, problem: str) -> None:
    if count:
        raise ValueError(
            f"{what} is {problem} in {count:,} row{'s' * (count > 1)}; mend those, or drop them"
        )


def _check_matrix(array: NDArray[Any] | Sparse) -> None:
    if array.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row, or make "
            "a frame of it with pl.DataFrame(X)"
        )
    _refuse_complex(array, "X")


def _as_array(values: Any, what: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.array(values.tolist(), object)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{what} should be a 1d array, with one value per row") from error
    _refuse_complex(array, what)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would spell a NaN among strings as "nan".
        return np.array(values, object)
    return np.char.decode(array) if array.dtype.kind == "S" else array


def _from_objects(values: NDArray[Any], name: str) -> pl.Series:
    cells = values.tolist()
    types = set(map(type, cells))
    if not types <= {str, int, bool, type(None)}:
        cells = np.where(_missing_objects(values), None, values.astype(object)).tolist()  # type: ignore[call-overload]
        types = set(map(type, cells))
    types.discard(type(None))

    def all_are(kinds: type | tuple[type, ...]) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if not types:
        return pl.Series(name, cells, pl.Null)
    if all_are(str):
        return pl.Series(name, cells, pl.String)
    if all_are((np.datetime64, np.timedelta64)) and len(types) == 1:
        return from_numpy(np.array(cells, types.pop()), name)
    if all_are((bool, np.bool_)):
        return pl.Series(name, np.array(cells, np.float64), nan_to_null=True).cast(pl.Boolean)
    are_numbers = all(map(_is_number_type, types))
    if are_numbers and all_are(numbers.Integral):
        integers = pl.Series(name, cells, pl.Int128, strict=False)
        if integers.null_count() == cells.count(None):
            narrow = integers.cast(pl.Int64, strict=False)
            return narrow if narrow.null_count() == integers.null_count() else integers
    if are_numbers:
        return pl.Series(name, np.array(cells, np.float64))
    if all_are(_TIMES) and len(types) == 1:
        return pl.Series(name, cells)
    found = " and ".join(sorted(kind.__name__ for kind in types))
    raise TypeError(
        f"column {name!r} holds objects of type {found}, but the argument must be all strings "
        "or all numbers (or all times), column by column; convert it with .astype(str) or "
        ".astype(float)"
    )


def _as_floats_if_exact(objects: NDArray[Any]) -> NDArray[Any]:
    types = set(map(type, objects.flat)) - {type(None)}
    plain = (int, float, np.floating, np.integer)
    if not all(issubclass(kind, plain) and _is_number_type(kind) for kind in types):
        return objects
    try:
        floats = objects.astype(np.float64)
    except OverflowError as error:
        raise ValueError("X holds an integer too large for any number type; rescale it") from error
    has_integers = any(issubclass(kind, int | np.integer) for kind in types)
    return objects if has_integers and _may_have_rounded(floats) else floats


def _may_have_rounded(array: NDArray[Any]) -> bool:
    """Whether floats made from Python's numbers could have lost digits of an integer."""
    if array.dtype.kind != "f":
        return False
    return bool(((np.abs(array) >= _MAX_EXACT_INTEGER) & np.isfinite(array)).any())


def _zone_name(zone: dt.tzinfo) -> str:
    """The zone's name in polars. A zone that has none becomes UTC, which keeps the instants."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    hours, rest = divmod(zone.utcoffset(None) or dt.timedelta(), dt.timedelta(hours=1))
    # The Etc/GMT names use the POSIX sign, which is the opposite of ISO 8601's.
    return f"Etc/GMT{-hours:+d}" if hours and not rest and -12 <= hours <= 14 else "UTC"


def _without_zone(column: Any) -> Any:
    """Drops the zone from a pandas or NumPy column, keeping local times. polars may lack it."""
    if is_pandas(column.dtype, "DatetimeTZDtype"):
        return column.dt.tz_localize(None)
    if column.dtype != object:
        return column
    cells = [c.replace(tzinfo=None) if isinstance(c, dt.datetime) else c for c in column.tolist()]
    return np.fromiter(cells, object, len(cells))


def _is_number_type(kind: type) -> bool:
    """Whether this is a type of number. timedelta64 is not, though NumPy calls it an integer."""
    return issubclass(kind, _NUMBERS) and not issubclass(kind, np.timedelta64)


def _native_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """The numbers aligned, in native byte order, with floats of 32 or 64 bits. Rarely a copy."""
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.require(values, dtype, "A")


def _missing_objects(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an object array holds None, NaN, or pandas' NA or NaT."""
    return np.fromiter(map(is_missing, values.tolist()), np.bool_, len(values))


def _with_nulls(column: pl.Series, is_null: NDArray[np.bool_]) -> pl.Series:
    return column.scatter(np.flatnonzero(is_null), None) if is_null.any() else column


def _refuse_complex(array: NDArray[Any], what: str) -> None:
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: take the real part of {what}")


def output_names(expression: pl.Expr, X: Table, names: Sequence[str], what: str) -> list[str]:
    """The names of the columns that `expression` gives on `X`, whose own columns are `names`."""
    with polars_errors(what):
        X = X[:0].toarray() if is_sparse(X) else X
        frame = X if isinstance(X, pl.DataFrame | pl.LazyFrame) else as_frame(X, names)
        return frame.lazy().select(expression).collect_schema().names()

"""pandas columns and arrays of Python objects, as polars Series."""

from __future__ import annotations

import datetime as dt
import decimal
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data._containers import is_pandas

_MISSING_TYPE_NAMES = {"NoneType", "NAType", "NaTType"}
_NUMBERS = (numbers.Real, np.bool_, decimal.Decimal)
_TIMES = (dt.date, dt.time, dt.timedelta)


def from_pandas(column: Any, name: str) -> pl.Series:
    """A pandas Series or Index. Categories that are not text come back as their values."""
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


def _zone_name(zone: dt.tzinfo) -> str:
    """A name that polars knows. A zone without one is left as UTC, which keeps the instants."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    hours, rest = divmod(zone.utcoffset(None) or dt.timedelta(), dt.timedelta(hours=1))
    # These names have the sign of POSIX, which is the opposite of ISO 8601's.
    return f"Etc/GMT{-hours:+d}" if hours and not rest and -12 <= hours <= 14 else "UTC"


def without_zone(column: Any) -> Any:
    """A pandas or NumPy column with each time on its own clock, in zones that polars lacks too."""
    if is_pandas(column.dtype, "DatetimeTZDtype"):
        return column.dt.tz_localize(None)
    if column.dtype != object:
        return column
    cells = [c.replace(tzinfo=None) if isinstance(c, dt.datetime) else c for c in column.tolist()]
    return np.fromiter(cells, object, len(cells))


def from_records(X: Any) -> Any:
    """A list of dicts as a frame with a column for each key. Any other container stays as it is."""
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return X
    return pl.DataFrame(
        {
            str(key): from_numpy(np.fromiter((row.get(key) for row in X), object), str(key))
            for key in dict.fromkeys(key for row in X for key in row)
        }
    )


def is_number_type(kind: type) -> bool:
    """NumPy counts its durations as integers, which would lose their unit."""
    return issubclass(kind, _NUMBERS) and not issubclass(kind, np.timedelta64)


def from_numpy(values: NDArray[Any], name: str) -> pl.Series:
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: take the real part of column {name!r}")
    if kind in "OTV":
        return _from_objects(values, name)
    if kind == "S":
        values = np.char.decode(values)
    elif kind in "mM":
        values = in_polars_unit(values)
    elif kind in "biuf":
        values = native_numbers(values)
    return pl.Series(name, np.ascontiguousarray(values))


def native_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Real numbers, aligned and in a type of this machine. Most arrays need no copy."""
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.require(values, dtype, "A")


def in_polars_unit(times: NDArray[Any]) -> NDArray[Any]:
    """polars has days for dates, and otherwise only ms, us and ns."""
    kind, (unit, _) = times.dtype.kind, np.datetime_data(times.dtype)
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        unit = "D"
    elif unit not in ("us", "ns"):
        unit = "ns" if unit in ("ps", "fs", "as") else "ms"
    return times.astype(f"{kind}8[{unit}]", copy=False)


def missing_objects(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an object array holds None, NaN, or pandas' NA or NaT."""
    return np.fromiter(map(is_missing, values.tolist()), np.bool_, len(values))


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return type(value).__name__ in _MISSING_TYPE_NAMES


def _from_objects(values: NDArray[Any], name: str) -> pl.Series:
    cells = values.tolist()
    types = set(map(type, cells))
    if not types <= {str, int, bool, type(None)}:
        cells = np.where(missing_objects(values), None, values.astype(object)).tolist()  # type: ignore[call-overload]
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
    are_numbers = all(map(is_number_type, types))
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


def _with_nulls(column: pl.Series, is_null: NDArray[np.bool_]) -> pl.Series:
    return column.scatter(np.flatnonzero(is_null), None) if is_null.any() else column

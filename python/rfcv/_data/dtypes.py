"""Column types by name, and how a column or a text is read as another type."""

import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from rfcv._data.containers import Advice, listed

_MISSING_MARKS = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
"""How files spell a missing value, in lower case."""

_INTERVAL = re.compile(r"[\[(]\S+, \S+[\])]")
_POINT_ZERO = re.compile(r"\.0(?=[,\])])")
# polars' parser also takes years of one digit, and so would read "1-2-3" as a date.
_ISO_DATE = r"^\d{4}-\d\d(-\d\d)?$"
_ISO_DATETIME = r"^\d{4}-\d\d-\d\d[T ]"
_ISO_TIME = r"^\d\d:\d\d"
_TIME_FORMATS = ("%H:%M:%S%.f", "%H:%M")

_WIDTHS = (8, 16, 32, 64, 128)
_NUMBERS = [
    "Boolean",
    "Decimal",
    *(f"{sign}Int{width}" for sign in ("", "U") for width in _WIDTHS),
    *(f"Float{width}" for width in _WIDTHS[1:4]),
]
_KINDS = {
    **dict.fromkeys(_NUMBERS, "number"),
    **dict.fromkeys(("String", "Categorical", "Enum"), "text"),
    "Date": "date",
    "Time": "time",
    "Null": "empty",
}
_WITH_UNIT = re.compile(r"(Datetime|Duration)\[(ms|us|ns)(?:, (.+))?\]")


def name_of(dtype: pl.DataType) -> str:
    """The name of a type, such as "Int64", "Enum" or "Datetime[us, Europe/Oslo]"."""
    if isinstance(dtype, pl.Datetime | pl.Duration):
        zone = getattr(dtype, "time_zone", None)
        return f"{type(dtype).__name__}[{dtype.time_unit}{f', {zone}' if zone else ''}]"
    return dtype.base_type().__name__


def name_of_numpy(dtype: np.dtype[Any]) -> str:
    prefix = {"f": "Float", "i": "Int", "u": "UInt"}.get(dtype.kind)
    return f"{prefix}{8 * dtype.itemsize}" if prefix else "Boolean"


def dtype_of(name: str) -> pl.DataType:
    """The inverse of `name_of`. An Enum becomes String, since the name omits its categories."""
    if match := _WITH_UNIT.fullmatch(name):
        unit = cast(Any, match[2])
        return pl.Datetime(unit, match[3]) if match[1] == "Datetime" else pl.Duration(unit)
    if name not in _KINDS:
        raise ValueError(f"unknown column type {name!r}")
    stand_ins = {"Enum": "String", "Decimal": "Float64", "Float16": "Float32"}
    return cast(pl.DataType, getattr(pl, stand_ins.get(name, name))())


def kind_of(name: str) -> str | None:
    """What `_core.Layout` calls a type, or None if a feature cannot have it."""
    if name in _KINDS:
        return _KINDS[name]
    match = _WITH_UNIT.fullmatch(name)
    return match and f"{match[1].lower()}[{match[2]}]"


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def check_time_zone(name: str) -> None:
    """Raises ValueError if the type has a zone that polars lacks. Other types never call polars."""
    match = _WITH_UNIT.fullmatch(name)
    if match and match[3]:
        try:
            pl.Series([0], dtype=pl.Datetime("ms")).dt.replace_time_zone(match[3])
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"its time zone {match[3]!r} is unknown to polars") from error


def is_printable(name: str, ticks: Sequence[int | float]) -> bool:
    """Whether polars can print these values of a temporal type; beyond its calendar it panics."""
    if name == "Time":
        low, high = 0.0, 86_400e9
    else:
        high = 9e7 if name == "Date" else 7e15 if name.startswith("Datetime[ms") else 7e18
        low = -high
    return low <= min(ticks, default=0) and max(ticks, default=0) < high


def conform(column: pl.Series, expected: str, advice: Advice) -> pl.Series:
    """Converts a column that the core cannot read as the `expected` type, or raises TypeError."""
    dtype, found = column.dtype, name_of(column.dtype)
    kind, target = kind_of(expected), dtype_of(expected)
    if column.null_count() == len(column) or (
        kind != "number" and found in ("Float32", "Float64") and np.isnan(column.to_numpy()).all()
    ):
        # File readers give an empty column an arbitrary type, so its type is ignored.
        return pl.Series(column.name, [None]).new_from_index(0, len(column))
    if kind_of(found) is None:
        raise unsupported_type(column)
    if kind == kind_of(found) == "number":
        is_whole = dtype.is_integer() or getattr(dtype, "scale", None) == 0
        exact = column.cast(pl.Int128, strict=False) if is_whole else None
        if exact is not None and exact.null_count() == column.null_count():
            return exact
        return column.cast(pl.Float64)
    if is_text(dtype) and isinstance(target, pl.Date | pl.Datetime | pl.Time):
        column = read_times(column, f"column {column.name!r}", advice, target != pl.Date)
        dtype, found = column.dtype, name_of(column.dtype)
        if column.null_count() == len(column):
            return conform(column, expected, advice)
        if type(dtype) is type(target):
            return column
    if kind == "date" and isinstance(dtype, pl.Datetime):
        return column.dt.date() if dtype.time_zone else column.cast(pl.Date)
    if found == "Date" and isinstance(target, pl.Datetime):
        midnights = column.cast(pl.Datetime("ms"))
        return _in_zone(midnights, target.time_zone) if target.time_zone else midnights
    raise TypeError(
        f"column {column.name!r} is {found}, but was {expected} in training; "
        f"{_remedy(column, target, advice)}"
    )


def unsupported_type(column: pl.Series) -> TypeError:
    """The error for a column that cannot be a feature."""
    remedy = {
        "List": "spread it over columns with .list.to_struct() and .unnest()",
        "Array": "spread it over columns with .arr.to_struct() and .unnest()",
        "Struct": "spread it over columns with .unnest()",
        "Binary": "use .cast(pl.String) or .bin.encode('hex')",
        "Extension": "use .ext.storage()",
        "Object": "convert it with .map_elements(str, return_dtype=pl.String)",
    }.get(name_of(column.dtype), "cast it to a number, a time or pl.String")
    return TypeError(
        f"column {column.name!r} has type {column.dtype}, which cannot be a feature; "
        f"{remedy}, or leave it out with features="
    )


def read_times(column: pl.Series, what: str, advice: Advice, zone_aware: bool = True) -> pl.Series:
    """Parses a text column as times, and raises TypeError if a cell is not ISO 8601."""
    times = parse_times(column, zone_aware)
    if invalid := unparsed(column, times):
        raise TypeError(
            f"{what} must hold times, but has text such as {listed(invalid, 3)}, which is not "
            f"ISO 8601; {advice.to_time}"
        )
    return times


def parse_times(column: pl.Series, zone_aware: bool = True) -> pl.Series:
    """Parses ISO 8601 text as Date, Datetime or Time. Any other cell becomes null.

    A time with an offset is converted to UTC. If `zone_aware` is False, the offset is dropped and
    the local time is kept.
    """
    texts = column.cast(pl.String).str.strip_chars()
    if texts.str.contains(_ISO_DATETIME).any():
        return _parse_datetimes(texts, zone_aware)
    if (is_date := texts.str.contains(_ISO_DATE)).any():
        days = texts.zip_with(is_date.fill_null(False), texts.clear(1))
        return _coalesce([days.str.to_date(f, strict=False) for f in ("%Y-%m-%d", "%Y-%m")])
    clocks = texts.zip_with(texts.str.contains(_ISO_TIME).fill_null(False), texts.clear(1))
    return _coalesce([clocks.str.to_time(clock, strict=False) for clock in _TIME_FORMATS])


def unparsed(column: pl.Series, parsed: pl.Series) -> list[str]:
    """The distinct texts that failed to parse, except those that mean a missing value."""
    if parsed.null_count() == column.null_count():
        return []
    texts = column.cast(pl.String).filter(parsed.is_null()).drop_nulls().unique(maintain_order=True)
    return [text for text in texts.to_list() if not is_missing_mark(text)]


def is_missing_mark(text: str) -> bool:
    return text.strip().lower() in _MISSING_MARKS


def plain_level(text: str) -> str:
    """Normalises a level's spelling: trims it, and writes "(0.0, 5.0]" as "(0, 5]"."""
    text = text.strip()
    return _POINT_ZERO.sub("", text) if _INTERVAL.fullmatch(text) else text


def _parse_datetimes(texts: pl.Series, zone_aware: bool) -> pl.Series:
    offset = r" ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$"
    texts = texts.str.replace(r"^(.{10}) ", "${1}T").str.replace(r" UTC$", "Z")
    formats = [f"%Y-%m-%dT{clock}" for clock in _TIME_FORMATS]
    has_offsets = texts.str.contains(f"T.*{offset}").any()
    if has_offsets and not zone_aware:
        texts, has_offsets = texts.str.replace(f"(T.*?){offset}", "${1}"), False
    formats = [f"{each}%#z" for each in formats] * has_offsets + [*formats, "%Y-%m-%d"]
    parsed = (texts.str.to_datetime(each, strict=False, time_unit="us") for each in formats)
    times = _coalesce([each.dt.replace_time_zone(None) for each in parsed])
    return times.dt.replace_time_zone("UTC") if has_offsets else times


def _coalesce(attempts: list[pl.Series]) -> pl.Series:
    parsed, *others = attempts
    for other in others:
        parsed = parsed.zip_with(parsed.is_not_null(), other)
    return parsed


def _in_zone(midnights: pl.Series, zone: str) -> pl.Series:
    """Gives midnights a time zone. If daylight saving skips midnight, the day starts at 01:00."""

    def localise(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    return localise(midnights).fill_null(localise(midnights.dt.offset_by("1h")))


def _remedy(column: pl.Series, target: pl.DataType, advice: Advice) -> str:
    """Tells the user how to convert `column` to the type that it had in training."""
    if is_text(target):
        # A cast would not bring back what the reader dropped, such as the 0 of "01".
        return f"to keep its spelling, {advice.to_text.format(column.name)}"
    if not is_text(column.dtype) or target.is_temporal():
        return f"cast it to {target}"
    texts = column.cast(pl.String)
    numbers = texts.str.strip_chars().cast(pl.Float64, strict=False)
    invalid = texts.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
    if invalid.is_empty():
        return advice.to_number
    return f"mend its cells such as {listed(invalid.head(3).to_list())}, and {advice.to_number}"

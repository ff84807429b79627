"""Column types by name, and how a column or a text is read as another type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from rfcv._data.containers import Advice, listed

MISSING_MARKS = frozenset({"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
"""How files spell a missing value, in lower case."""

_INTERVAL = re.compile(r"[\[(]\S+, \S+[\])]")
_NEEDLESS_FRACTION = re.compile(r"\.0(?=[,\])])")
# polars' parser also takes years of one digit, and so would read "1-2-3" as a date.
_ISO_DATE, _ISO_DATETIME, _ISO_TIME = (
    r"^\d{4}-\d\d(-\d\d)?$",
    r"^\d{4}-\d\d-\d\d[T ]",
    r"^\d\d:\d\d",
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M")


def is_missing_mark(text: str) -> bool:
    return text.strip().lower() in MISSING_MARKS


def plain_level(text: str) -> str:
    """The same for all spellings of one level: padded or not, and "(0, 5]" or "(0.0, 5.0]"."""
    text = text.strip()
    return _NEEDLESS_FRACTION.sub("", text) if _INTERVAL.fullmatch(text) else text


def parse_times(column: pl.Series, zone_aware: bool = True) -> pl.Series:
    """ISO 8601 text as Date, Datetime or Time, with null for any cell that is no such text.

    A time with an offset becomes an instant in UTC, or unless `zone_aware` keeps its own clock.
    """
    texts = column.cast(pl.String).str.strip_chars()
    has_clock = texts.str.contains(_ISO_DATETIME)
    if has_clock.any():
        return _parse_datetimes(texts, zone_aware)
    if (is_date := texts.str.contains(_ISO_DATE)).any():
        days = texts.zip_with(is_date.fill_null(False), texts.clear(1))
        return _first_to_parse([days.str.to_date(f, strict=False) for f in ("%Y-%m-%d", "%Y-%m")])
    clocks = texts.zip_with(texts.str.contains(_ISO_TIME).fill_null(False), texts.clear(1))
    return _first_to_parse([clocks.str.to_time(clock, strict=False) for clock in _CLOCKS])


def _parse_datetimes(texts: pl.Series, zone_aware: bool) -> pl.Series:
    offset = r" ?(Z|UTC|[+-]\d\d(?::?\d\d)?)$"
    texts = texts.str.replace(r"^(.{10}) ", "${1}T").str.replace(r" UTC$", "Z")
    formats = [f"%Y-%m-%dT{clock}" for clock in _CLOCKS]
    has_offsets = texts.str.contains(f"T.*{offset}").any()
    if has_offsets and not zone_aware:
        texts, has_offsets = texts.str.replace(f"(T.*?){offset}", "${1}"), False
    formats = [f"{each}%#z" for each in formats] * has_offsets + [*formats, "%Y-%m-%d"]
    parsed = (texts.str.to_datetime(each, strict=False, time_unit="us") for each in formats)
    times = _first_to_parse([each.dt.replace_time_zone(None) for each in parsed])
    return times.dt.replace_time_zone("UTC") if has_offsets else times


def _first_to_parse(attempts: list[pl.Series]) -> pl.Series:
    parsed, *others = attempts
    for other in others:
        parsed = parsed.zip_with(parsed.is_not_null(), other)
    return parsed


def unparsed(column: pl.Series, parsed: pl.Series) -> list[str]:
    """The distinct texts that `parsed` has no value for, other than marks of a missing one."""
    if parsed.null_count() == column.null_count():
        return []
    texts = column.cast(pl.String).filter(parsed.is_null()).drop_nulls().unique(maintain_order=True)
    return [text for text in texts.to_list() if not is_missing_mark(text)]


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


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def name_of(dtype: pl.DataType) -> str:
    """Such as "Int64", "Enum" or "Datetime[us, Europe/Oslo]"."""
    if isinstance(dtype, pl.Datetime | pl.Duration):
        zone = getattr(dtype, "time_zone", None)
        return f"{type(dtype).__name__}[{dtype.time_unit}{f', {zone}' if zone else ''}]"
    return dtype.base_type().__name__


def name_of_numpy(dtype: np.dtype[Any]) -> str:
    prefix = {"f": "Float", "i": "Int", "u": "UInt"}.get(dtype.kind)
    return f"{prefix}{8 * dtype.itemsize}" if prefix else "Boolean"


def kind_of(name: str) -> str | None:
    """What `_core.Layout` calls a type, or None if a feature cannot have it."""
    if name in _KINDS:
        return _KINDS[name]
    match = _WITH_UNIT.fullmatch(name)
    return match and f"{match[1].lower()}[{match[2]}]"


def dtype_of(name: str) -> pl.DataType:
    """The type of that name. An Enum, whose categories a name leaves out, becomes String."""
    if match := _WITH_UNIT.fullmatch(name):
        unit = cast(Any, match[2])
        return pl.Datetime(unit, match[3]) if match[1] == "Datetime" else pl.Duration(unit)
    if name not in _KINDS:
        raise ValueError(f"unknown column type {name!r}")
    stand_ins = {"Enum": "String", "Decimal": "Float64", "Float16": "Float32"}
    return cast(pl.DataType, getattr(pl, stand_ins.get(name, name))())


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


def refuse_type(column: pl.Series) -> TypeError:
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


def conform(column: pl.Series, expected: str, advice: Advice) -> pl.Series:
    """A column that the core cannot read as the `expected` type, as one that it can."""
    dtype, found = column.dtype, name_of(column.dtype)
    kind, target = kind_of(expected), dtype_of(expected)
    if column.null_count() == len(column) or (
        kind != "number" and found in ("Float32", "Float64") and np.isnan(column.to_numpy()).all()
    ):
        # An empty column gets whatever type its reader fancies.
        return pl.Series(column.name, [None]).new_from_index(0, len(column))
    if kind_of(found) is None:
        raise refuse_type(column)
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


def read_times(column: pl.Series, what: str, advice: Advice, zone_aware: bool = True) -> pl.Series:
    """A text column that has to hold times."""
    times = parse_times(column, zone_aware)
    if strays := unparsed(column, times):
        raise TypeError(
            f"{what} must hold times, but has text such as {listed(strays, 3)}, which is not "
            f"ISO 8601; {advice.to_time}"
        )
    return times


def _in_zone(midnights: pl.Series, zone: str) -> pl.Series:
    """Where the clocks skip midnight, the day starts an hour later."""

    def localise(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    return localise(midnights).fill_null(localise(midnights.dt.offset_by("1h")))


def _remedy(column: pl.Series, target: pl.DataType, advice: Advice) -> str:
    if is_text(target):
        # A cast would not bring back what the reader dropped, such as the 0 of "01".
        return f"to keep its spelling, {advice.to_text.format(column.name)}"
    if not is_text(column.dtype) or target.is_temporal():
        return f"cast it to {target}"
    texts = column.cast(pl.String)
    numbers = texts.str.strip_chars().cast(pl.Float64, strict=False)
    strays = texts.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
    if strays.is_empty():
        return advice.to_number
    return f"mend its cells such as {listed(strays.head(3).to_list())}, and {advice.to_number}"

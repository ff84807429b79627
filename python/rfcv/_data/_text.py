"""What a text means whatever the table: which level it is, and which time it spells."""

from __future__ import annotations

import re

import polars as pl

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

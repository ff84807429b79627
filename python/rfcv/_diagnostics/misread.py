"""What a text column or a target really holds: categories, dates, numbers, or an identifier."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rfcv._data.containers import Advice, listed
from rfcv._data.conversion import Vector, holds_text
from rfcv._data.dtypes import is_missing_mark, name_of, parse_times, unparsed
from rfcv._data.labels import Labels, encode
from rfcv._data.schema import Schema
from rfcv._data.targets import USE_A_REGRESSOR, Target, Weights
from rfcv._runtime import DataWarning, warn

_FEW_VALUES = 20
"""Up to this many distinct values may well be categories, whatever they look like."""

# A text column is taken for numbers or dates if this share of its distinct values parse as such.
_MIN_PARSED_SHARE = 0.8
# A text column is an identifier if its distinct values number more than this share of its cells.
_IDENTIFIER_SHARE = 0.9
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d"
_NON_ISO_DATE = (
    rf"(?i)^\s*(?:[a-z]+,? )?(?:{_DAY}[/.-] ?{_DAY}[/.-] ?\d{{4}}|{_DAY}/{_DAY}/\d\d"
    rf"|[0-3]\d[.-][0-3]\d[.-]\d\d|\d{{4}}[/.-]{_DAY}[/.-]{_DAY}|[01]?\d/\d{{4}}"
    rf"|(?:{_DAY}(?:st|nd|rd|th|\.)?[ /-]?)?{_MONTH}[ /-]?(?:{_DAY}(?:st|nd|rd|th)?,?[ /-])?"
    rf"(?:\d\d){{1,2}})(?:[ ,T].*)?$"
)
_NUMBER_OR_DATE_START = re.compile(rf"\W*\d|[A-Z]{{1,2}}\$|(?i:(?:\w+,? )?{_MONTH}\W*\d|\w+, \d)")


def inspect_text(
    schema: Schema,
    frame: pl.DataFrame,
    distinct: Mapping[int, list[str]],
    declared: Collection[str],
    named: Collection[str],
    advice: Advice,
) -> Schema:
    """Amends the schema after looking at the `distinct` texts of each text feature.

    ISO 8601 text becomes times, padded text is trimmed, and identifiers are left out. Numbers and
    other dates that were read as text are refused. Columns that are `declared` categorical are
    never taken for dates or numbers, and those that are `named` are never left out.
    """
    dtypes: dict[int, str] = {}
    padded, identifiers = [], {}
    for feature, texts in distinct.items():
        name, trimmed = schema.feature_names[feature], list(map(str.strip, texts))
        may_be_misread = schema.dtypes[feature] == "String" and name not in declared
        if may_be_misread and _may_be_numbers_or_dates(texts):
            if (dtype := _time_type(name, texts, advice)) is not None:
                dtypes[feature] = dtype
                continue
            _check_numbers(name, texts, frame.to_series(feature).count(), advice)
        if trimmed != texts:
            padded.append(feature)
        if len(texts) > _FEW_VALUES and name not in named:
            n_present = frame.to_series(feature).count()
            # A mostly empty column is kept, because whether a cell is filled may be informative.
            if len(texts) > _IDENTIFIER_SHARE * n_present and 2 * n_present > frame.height:
                identifiers[feature] = "a different text in nearly every row"
    if dtypes or padded:
        types = tuple(dtypes.get(feature, dtype) for feature, dtype in enumerate(schema.dtypes))
        schema = replace(schema, dtypes=types, padded=tuple(padded))
    return schema.without(identifiers) if identifiers else schema


def refuse_misread_numbers(vector: Vector, what: str, name: str, advice: Advice) -> None:
    """Raises if a column that has to hold numbers holds them as text. `name` is its header."""
    if holds_text(vector):
        labels = encode(vector, what, allow_missing=True, keep_spelling=True).labels
        if (remedy := _remedy_for_numbers(name, labels.values.tolist(), advice)) is not None:
            raise ValueError(f"{what} holds numbers as text. To use them, {remedy}")


def check_classes(target: Target, weights: Weights, what: str, advice: Advice) -> None:
    """Looks for classes that are really missing values, or really amounts."""
    classes, counts = target.classes, target.class_counts(weights)
    assert classes is not None
    if classes.is_text:
        _refuse_missing_marks(classes, counts, what, advice)
    if len(classes) > _FEW_VALUES:
        _check_for_amounts(classes, counts, what)


def _may_be_numbers_or_dates(texts: list[str]) -> bool:
    """Checks a few texts, so that a column of plain words needs no calls to polars."""
    sample = texts[:: len(texts) // 32 + 1]
    n_values = sum(_NUMBER_OR_DATE_START.match(text) is not None for text in sample)
    return n_values > 0 and 2 * n_values >= sum(not is_missing_mark(text) for text in sample)


def _without_missing_marks(texts: list[str]) -> pl.Series:
    return pl.Series([text for text in texts if not is_missing_mark(text)], dtype=pl.String)


def _time_type(name: str, texts: list[str], advice: Advice) -> str | None:
    """The type of a column of ISO 8601 dates or times. Any other column of dates is refused."""
    if not any(mark in texts[len(texts) // 2] + texts[0] + texts[-1] for mark in "-/.: "):
        return None
    values = _without_missing_marks(texts)
    times = parse_times(values)
    if times.null_count() == 0:
        return name_of(times.dtype)
    is_non_iso = values.str.contains(_NON_ISO_DATE) & times.is_null()
    if (is_non_iso | times.is_not_null()).sum() < _MIN_PARSED_SHARE * len(values):
        return None
    if is_non_iso.any():
        problem = (
            f"such as {listed(values.filter(is_non_iso).to_list(), 1)}, which are not ISO 8601, "
            "so their format is not certain"
        )
        remedy = advice.to_time
    else:
        invalid = unparsed(values, times)
        problem, remedy = f"but also {listed(invalid, 3)}", _remedy_for_cells(name, invalid, advice)
    raise ValueError(
        f"column {name!r} holds dates as text, {problem}. To use them as dates, {remedy}. If they "
        f"are categories, pass categorical_features=[{name!r}]"
    )


def _check_numbers(name: str, texts: list[str], n_present: int, advice: Advice) -> None:
    """Refuses numbers that were read as text, unless they are codes or a few repeated values."""
    is_few = len(texts) <= _FEW_VALUES
    if (is_few and all(map(str.isdigit, texts))) or _are_codes(texts):
        return
    if (remedy := _remedy_for_numbers(name, texts, advice)) is None:
        return
    message = (
        f"column {name!r} holds numbers as text, so each of its {len(texts):,} values would be a "
        f"category of its own. To use them as numbers, {remedy}. If they are categories, pass "
        f"categorical_features=[{name!r}]"
    )
    if not is_few or 2 * len(texts) > n_present:
        raise ValueError(message)
    if _is_number(_without_missing_marks(texts)).all():
        warn(message.replace("would be", "is", 1), DataWarning)


def _are_codes(texts: list[str]) -> bool:
    """Whether the texts look like postcodes: several have leading zeros, and none is shorter."""
    digits = [text for text in map(str.strip, texts) if text.isdigit()]
    widths = [len(text) for text in digits if text[0] == "0" and text != "0"]
    return len(widths) > 1 and min(map(len, digits)) >= min(widths)


def _remedy_for_numbers(name: str, texts: list[str], advice: Advice) -> str | None:
    """How to mend a column whose distinct `texts` are mostly numbers; None if they are not."""
    values = _without_missing_marks(texts)
    is_number = _is_number(values)
    if is_number.sum() < max(2, _MIN_PARSED_SHARE * len(values)):
        return None
    invalid = [*filter(is_missing_mark, texts), *values.filter(~is_number)]
    numbers = values.filter(is_number).str.strip_chars()
    formatted = numbers.filter(numbers.cast(pl.Float64, strict=False).is_null())
    is_fraction = formatted.str.replace(",", ".").cast(pl.Float64, strict=False).is_not_null()
    steps = [_remedy_for_cells(name, invalid, advice)] if invalid else []
    if len(formatted) and is_fraction.all():
        steps.append(
            f"{advice.decimal_comma} if {formatted[0]!r} is a fraction, or else remove the commas"
        )
    elif len(formatted):
        example = formatted.filter(~is_fraction)[0]
        steps.append(f"remove the symbols in cells such as {example!r}, and {advice.to_number}")
    elif odd := [text for text in values.filter(is_number) if re.match(r"\s|0\d|.*\s$", text)]:
        steps.append(f"since it has cells such as {listed(odd, 3)}, {advice.to_number}")
    return "; and ".join(steps or [advice.to_number])


def _remedy_for_cells(name: str, invalid: list[str], advice: Advice) -> str:
    if name in invalid:
        return f"drop the rows that repeat the header {name!r}, and read the file again"
    cells = json.dumps(invalid[:5], ensure_ascii=False)
    more = f" and {len(invalid) - 5:,} more" * (len(invalid) > 5)
    return f"mend the cells {listed(invalid, 5)}, or {advice.mark_missing.format(cells)}{more}"


def _is_number(values: pl.Series) -> pl.Series:
    """Whether each text is a number, once currency signs, separators and a unit are removed."""
    bare = values.str.replace_all(r"[A-Z]{0,2}\p{Sc}|%|\u2212|^\s*\(|\)\s*$", "").str.strip_chars()
    units = bare.str.extract(r"\d(\D+)$").drop_nulls()
    if 2 * len(units) > len(bare) > _FEW_VALUES:
        bare = bare.str.strip_suffix(units.mode().min())
    bare = bare.str.replace_all(r"[,.'\u2019\s](\d{3})", "$1").str.replace(",", ".")
    return bare.cast(pl.Float64, strict=False).is_not_null()


def _refuse_missing_marks(classes: Labels, counts: np.ndarray, what: str, advice: Advice) -> None:
    """Refuses a rare class such as "NA" or "?", unless the target has a categorical type."""
    if classes.dtype not in (None, pl.String):
        return
    texts = classes.values.tolist()
    is_rare = counts < counts.mean() / 2
    marks = [
        text for text, rare in zip(texts, is_rare, strict=True) if rare and is_missing_mark(text)
    ]
    # Beside "EU", the class "NA" is North America.
    if marks == ["NA"] and any(text != "NA" and len(text) > 1 and text.isupper() for text in texts):
        return
    if marks:
        raise ValueError(
            f"{what} holds {listed(marks)}. If that means missing, "
            f"{advice.mark_missing.format(json.dumps(marks))} and drop those rows; if it is a "
            f"class, {advice.to_category}"
        )


def _check_for_amounts(classes: Labels, counts: np.ndarray, what: str) -> None:
    """Refuses, or warns of, a target with so many classes that it looks continuous."""
    n_rows, values = int(counts.sum()), classes.values
    message = (
        f"{what} has {len(classes):,} distinct values in {n_rows:,} rows, so it looks continuous. "
        f"{USE_A_REGRESSOR}"
    )
    # Class codes are consecutive or occur many times each. Amounts such as prices do neither.
    kind = values.dtype.kind
    step = (float(values[-1]) - float(values[0])) / len(values) if kind in "iuf" else 0
    is_scattered = step > 2 and (counts == 1).mean() >= 1 / 2
    if len(classes) > n_rows // 3 and (is_scattered or (kind == "f" and step > 1.25)):
        raise ValueError(f"{message}. If they are classes, cast them to text")
    if is_scattered or len(classes) > 0.9 * n_rows:
        warn(message, DataWarning)

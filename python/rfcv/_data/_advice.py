"""Remedies, worded for the library that the caller's table comes from."""

from __future__ import annotations

from typing import NamedTuple

import polars as pl

from rfcv._data._containers import Table, is_pandas


class Advice(NamedTuple):
    """Each field is a clause that tells the user what to do."""

    mark_missing: str
    """It has a place for a list of cells."""
    decimal_comma: str
    to_number: str
    to_time: str
    to_text: str
    to_category: str


_POLARS = Advice(
    mark_missing="read the file with null_values={}",
    decimal_comma="read the file with decimal_comma=True",
    to_number="convert it with .str.strip_chars().cast(pl.Float64)",
    to_time="convert it with .str.to_date(format) or .str.to_datetime(format)",
    to_text="read the file with schema_overrides={{{!r}: pl.String}}",
    to_category="cast it to pl.Categorical",
)
_PANDAS = Advice(
    mark_missing="read the file with na_values={}",
    decimal_comma='read the file with decimal=","',
    to_number="convert it with pd.to_numeric",
    to_time="convert it with pd.to_datetime and its format=",
    to_text="read the file with dtype={{{!r}: str}}",
    to_category='convert it with .astype("category")',
)
_NEITHER = Advice(
    mark_missing="put None in place of {}",
    decimal_comma="replace the decimal commas by points",
    to_number="convert it to floats",
    to_time="convert it to dates or datetimes",
    to_text="pass {!r} as the text that it was in training",
    to_category="pass it as a polars Series of type pl.Categorical",
)


def advice_for(X: Table) -> Advice:
    if isinstance(X, pl.DataFrame | pl.LazyFrame | pl.Series):
        return _POLARS
    return _PANDAS if is_pandas(X, "DataFrame", "Series") else _NEITHER

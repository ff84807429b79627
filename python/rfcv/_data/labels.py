"""Classes, groups, strata and folds: values to dense codes, and back."""

import datetime as dt
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import listed
from rfcv._data.conversion import as_vector, holds_text, in_polars_unit, is_missing, refuse_missing
from rfcv._data.dtypes import dtype_of, is_text, name_of, plain_level
from rfcv._types import Codes


@dataclass(frozen=True, eq=False)
class Labels:
    """Distinct values, in sorted order. A value's code is its position."""

    values: NDArray[Any]
    dtype: pl.DataType | None = None
    """The type of the column, if the labels came from polars."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> bool:
        return holds_text(self.values[:1])

    def series(self, codes: NDArray[Any] | None = None, name: str = "") -> pl.Series:
        """The labels of `codes`, or all of them, in the type that they came in."""
        return (self._series if codes is None else self._series.gather(codes)).alias(name)

    @cached_property
    def _series(self) -> pl.Series:
        values, dtype = self.values, self.dtype
        if values.dtype.kind in "OUT":
            return pl.Series(values.tolist(), dtype=dtype)
        series = pl.Series(in_polars_unit(values) if values.dtype.kind in "mM" else values)
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            return series.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
        return series if dtype is None else series.cast(dtype)

    @cached_property
    def names(self) -> list[str]:
        """Each label as polars prints it."""
        return spell(self._series)

    def code_of(self, label: object, parameter: str) -> int:
        """The code of a label that the user named in `parameter`."""
        if self.values.dtype.kind not in "mM":
            found = self._code_of(label)
        elif isinstance(label, dt.date | dt.timedelta):
            found = self.positions(pl.Series([label]).to_numpy())[0]
        elif isinstance(label, np.datetime64 | np.timedelta64):
            found = self.positions(np.array([label]))[0]
        else:
            found = -1
        if found < 0:
            raise ValueError(
                f"{parameter} names the class {label!r}, but the classes are "
                f"{listed(self.values.tolist())}"
            )
        return int(found)

    def positions(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """The code of each of a few values, or -1 where it is not a label."""
        if values.dtype.kind in "mM" and values.dtype.kind == self.values.dtype.kind:
            unit = np.promote_types(values.dtype, self.values.dtype)
            own = Labels(self.values.astype(unit).view(np.int64))
            return own.positions(values.astype(unit).view(np.int64))
        return np.array(list(map(self._code_of, values.tolist())), np.int64)

    def _code_of(self, value: object) -> int:
        if isinstance(value, str) and value not in self._codes:
            value = plain_level(value)
        return self._codes.get(value, -1)

    @cached_property
    def _codes(self) -> dict[object, int]:
        exact = {value: code for code, value in enumerate(self.values.tolist())}
        plain = {plain_level(text): code for text, code in exact.items() if isinstance(text, str)}
        return {**plain, **exact}

    def take(self, codes: Any) -> Labels:
        """Some of the labels, such as the classes that one fold was trained on."""
        return replace(self, values=self.values[codes])

    def __getstate__(self) -> dict[str, object]:
        return {"values": self.values, "dtype": self.dtype}

    def to_json(self) -> dict[str, Any]:
        """The labels as plain lists, strings and numbers."""
        values, dtype = self.values, self.dtype
        state = {
            "values": (values.view(np.int64) if values.dtype.kind in "mM" else values).tolist(),
            "numpy": "str" if values.dtype.kind in "UT" else values.dtype.name,
            "polars": None if dtype is None else name_of(dtype),
            "categories": dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None,
        }
        if isinstance(dtype, pl.Categorical) and not (own := dtype.categories).is_global():
            physical = own.physical().base_type().__name__
            state["named_categories"] = [own.name(), own.namespace(), physical]
        return state

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Labels:
        """The inverse of `to_json`. Raises ValueError if `state` is malformed."""
        try:
            numpy = np.dtype(state["numpy"])
            if numpy.kind not in "biufmMOU" or numpy.itemsize > 8:
                raise TypeError(numpy)
            values = np.array(state["values"], numpy)
            if values.ndim != 1 or len(set(values.tolist())) != len(values):
                raise TypeError(values)
            if state["categories"] is not None:
                return cls(values, pl.Enum(state["categories"]))
            if "named_categories" in state:
                name, namespace, physical = state["named_categories"]
                categories = pl.Categories(name, namespace, dtype_of(physical))
                return cls(values, pl.Categorical(categories))
            return cls(values, state["polars"] and dtype_of(state["polars"]))
        except (KeyError, TypeError, OverflowError, pl.exceptions.PolarsError) as error:
            raise ValueError("the class labels are malformed") from error


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as a code per row. A missing value has the code after the last label's."""

    codes: Codes
    labels: Labels
    n_missing: int = 0

    def series(self, rows: NDArray[Any] | None = None, name: str = "") -> pl.Series:
        """The column's own values, in all rows or some."""
        codes = self.codes if rows is None else self.codes[rows]
        labels = self.labels.series(name=name)
        return (labels.extend_constant(None, 1) if self.n_missing else labels).gather(codes)

    def take(self, rows: NDArray[Any]) -> Coded:
        """The given rows. Labels keep their codes, even those that no longer occur."""
        codes = self.codes[rows]
        n_missing = self.n_missing and int((codes == len(self.labels)).sum())
        return Coded(codes, self.labels, n_missing)


def encode(
    values: Any, what: str, *, allow_missing: bool = False, keep_spelling: bool = False
) -> Coded:
    """Encodes a column as codes that sort in the same order as its values.

    Texts that differ only in surrounding whitespace become one label, which is trimmed. With
    `keep_spelling`, the label is the shortest spelling that occurs, because a predicted class has
    to equal the `y` that the caller compares it with.
    """
    vector = as_vector(values, what)
    coded = (
        _encode_series(vector, what)
        if isinstance(vector, pl.Series)
        else _encode_array(vector, what)
    )
    if not allow_missing:
        refuse_missing(coded.n_missing, what)
    return _merge_padded(coded, keep_spelling) if coded.labels.is_text else coded


def spell(column: pl.Series, null: str = "null") -> list[str]:
    """Each value as text, as polars prints it."""
    if column.dtype == pl.Duration:
        column = column.dt.to_string("polars")
    elif column.dtype == pl.Datetime:
        zone = " %Z" if getattr(column.dtype, "time_zone", None) else ""
        column = column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")
    return column.cast(pl.String).fill_null(null).to_list()


def _encode_series(column: pl.Series, what: str) -> Coded:
    dtype, n_missing = column.dtype, column.null_count()
    if is_text(dtype):
        source = _core.Source.from_arrow([column.to_frame("")], _core.Layout(["text"], [False]))
        texts, codes = source.levels(0)
        return Coded(codes, Labels(np.array(texts, object), dtype), n_missing)
    if dtype == pl.Object:
        return _encode_array(np.fromiter(column.to_list(), object, len(column)), what)
    if n_missing == len(column):
        return Coded(np.zeros(n_missing, np.uint32), Labels(np.array([], object)), n_missing)
    present = column.drop_nulls() if n_missing else column
    fits_numpy = dtype.is_float() or (dtype.is_integer() and not name_of(dtype).endswith("128"))
    if fits_numpy or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Duration):
        coded = _encode_array(present.to_numpy(), what)
    else:
        labels = present.unique().sort().to_list()
        codes = present.rank("dense").to_numpy().astype(np.uint32) - np.uint32(1)
        coded = Coded(codes, Labels(np.fromiter(labels, object, len(labels))))
    coded = replace(coded, labels=Labels(coded.labels.values, dtype))
    return _with_missing(coded, column.is_not_null().to_numpy()) if n_missing else coded


def _encode_array(values: NDArray[Any], what: str) -> Coded:
    kind = values.dtype.kind
    if kind in "OUT":
        return _encode_objects(values, what)
    if kind in "fmM" and (is_nan := np.isnan(values)).any():
        return _with_missing(_encode_array(values[~is_nan], what), ~is_nan)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if kind in "biu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= len(values) and high < 2**63:
            return _encode_dense(values, low, high)
    labels, codes = np.unique(values, return_inverse=True)
    return Coded(codes.astype(np.uint32), Labels(labels))


def _encode_dense(values: NDArray[Any], low: int, high: int) -> Coded:
    """Encodes integers of a narrow range with a lookup table, which avoids a sort."""
    offsets = values.astype(np.int64, copy=False)
    if low:
        offsets = offsets - low
    is_used = np.zeros(high - low + 1, np.bool_)
    is_used[offsets] = True
    labels = Labels((np.flatnonzero(is_used) + low).astype(values.dtype))
    if is_used.all():
        return Coded(offsets.astype(np.uint32), labels)
    return Coded((np.cumsum(is_used, dtype=np.uint32) - np.uint32(1))[offsets], labels)


def _encode_objects(values: NDArray[Any], what: str) -> Coded:
    cells = values.tolist()
    try:
        distinct = set(cells)
        ordered = sorted(value for value in distinct if not is_missing(value))
    except TypeError as error:
        found = " and ".join(sorted({type(cell).__name__ for cell in cells}))
        raise TypeError(
            f"Unknown label type: {what} holds objects of type {found}, which cannot be sorted; "
            "make them all strings or all numbers"
        ) from error
    code_of = dict.fromkeys(distinct, len(ordered)) | {v: code for code, v in enumerate(ordered)}
    codes = np.fromiter(map(code_of.__getitem__, cells), np.uint32, len(cells))
    if all(isinstance(value, int | float | np.number | np.bool_) for value in ordered):
        labels = np.array(ordered)
    else:
        labels = np.fromiter(ordered, values.dtype if values.dtype.kind == "U" else object)
    return Coded(codes, Labels(labels), int((codes == len(ordered)).sum()))


def _merge_padded(coded: Coded, keep_spelling: bool) -> Coded:
    labels, texts = coded.labels, coded.labels.values.tolist()
    merged = list(map(str.strip, texts))
    if merged == texts:
        return coded
    if keep_spelling:
        shortest = {text.strip(): text for text in sorted(texts, key=len, reverse=True)}
        merged = [shortest[text] for text in merged]
    recoded = _encode_objects(np.array(merged, labels.values.dtype), "")
    # An Enum may not list the trimmed texts.
    dtype = pl.String() if isinstance(labels.dtype, pl.Enum) and not keep_spelling else labels.dtype
    codes = np.append(recoded.codes, np.uint32(len(recoded.labels)))[coded.codes]
    return Coded(codes, Labels(recoded.labels.values, dtype), coded.n_missing)


def _with_missing(coded: Coded, is_present: NDArray[np.bool_]) -> Coded:
    """Expands the codes of the rows that are present to all rows, marking the rest as missing."""
    codes = np.full(len(is_present), len(coded.labels), np.uint32)
    codes[is_present] = coded.codes
    return Coded(codes, coded.labels, coded.n_missing + len(codes) - len(coded.codes))

"""The rows to be split, and their columns as codes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core, _data
from rfcv._types import Codes

_N_BINS = 5
_FEW_VALUES = 10


@dataclass(frozen=True, eq=False)
class Table:
    """A splitter's view of the data: only the rows that have weight, numbered from 0."""

    X: _data.Table
    y: Any
    """A column of all the given rows, read only for stratifying."""
    y_is_codes: bool
    groups: Codes | None
    n_given: int
    kept: Codes | None
    """The given rows that have weight, unless all do."""

    @classmethod
    def of_user(cls, X: _data.Table, y: Any, groups: Any) -> Table:
        """From the arguments of a splitter's `split`."""
        _data.refuse_lazy(X, "splits refer to rows")
        X = _data.from_records(X) if _data.is_by_name(y) or _data.is_by_name(groups) else X
        n_rows = _data.count_rows(X)
        if n_rows > _core.MAX_ROWS:
            raise ValueError(f"cannot split {n_rows:,} rows: the limit is {_core.MAX_ROWS:,}")
        if groups is not None:
            groups = _data.encode(_data.get_column(X, groups, "groups"), "groups").codes
        return cls(X, y, False, groups, n_rows, None)

    @classmethod
    def of_training(
        cls,
        X: _data.Table,
        y: NDArray[Any],
        y_is_codes: bool,
        groups: Codes | None,
        weights: NDArray[np.float64] | None,
    ) -> Table:
        """From columns that have been checked for a fit."""
        if weights is None or weights.all():
            return cls(X, y, y_is_codes, groups, len(y), None)
        kept = np.flatnonzero(weights).astype(np.uint32)
        return cls(X, y, y_is_codes, None if groups is None else groups[kept], len(y), kept)

    @property
    def n_rows(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    def required_groups(self, splitter: object) -> Codes:
        if self.groups is None:
            raise ValueError(
                f"{type(splitter).__name__} needs groups: pass groups=, as a column's name or "
                "a value for each row"
            )
        return self.groups

    def coded(self, spec: Any, role: str) -> _data.Coded:
        """A column in which nothing may be missing."""
        return _data.encode(self._column(spec, role), role)

    def times(self, spec: Any) -> _data.Coded:
        column = _data.as_times(self._column(spec, "time"), "time", _data.advice_for(self.X))
        return _data.encode(column, "time")

    def strata(self, stratify: Any, coarse: bool) -> Codes | None:
        """Codes in the order of the values to balance; True stands for the target.

        A continuous column keeps its ranks, unless it is one of several or `coarse` is set.
        """
        if stratify is None or stratify is False:
            return None
        if stratify is True and self.y is None:
            raise ValueError("there is nothing to stratify on: pass y, or a column as stratify")
        if stratify is True and self.y_is_codes:
            return np.ascontiguousarray(self._rows_of(self.y), np.uint32)
        if stratify is True:
            return self._stratum(self.y, "y", coarse)
        is_list = isinstance(stratify, list | tuple) and lists_columns(stratify, self.X)
        first, *others = stratify if is_list else [stratify]
        strata = self._stratum(first, "stratify", coarse or bool(others))
        for spec in others:
            inner = self._stratum(spec, "stratify", True)
            pairs = strata.astype(np.int64) * (int(inner.max(initial=0)) + 1) + inner
            strata = _data.encode(pairs, "stratify").codes
        return strata

    def for_foreign_splitter(self) -> tuple[_data.Table, Any, Codes | None]:
        """`X`, `y` and `groups` for the `split` of another library's splitter."""
        y = None if self.y is None else np.asarray(self._column(self.y, "y"))
        return self._rows_of(_data.as_table(self.X)), y, self.groups

    def _rows_of(self, given: Any) -> Any:
        return given if self.kept is None else _data.take(given, self.kept)

    def _column(self, spec: Any, role: str) -> Any:
        return self._rows_of(_data.get_column(self.X, spec, role))

    def _stratum(self, spec: Any, role: str, coarse: bool) -> Codes:
        coded = _data.encode(self._column(spec, role), role, allow_missing=True)
        if not coarse or not _is_continuous(coded.labels, self.n_rows):
            return coded.codes
        bins = _core.quantile_bins(coded.codes, _N_BINS)
        bins[coded.codes == len(coded.labels)] = _N_BINS
        return bins


def lists_columns(items: Sequence[Any], X: _data.Table) -> bool:
    """Whether a list names columns, as opposed to holding a value for each row."""
    if len(items) == 0 or not all(map(_data.is_by_name, items)):
        return False
    if isinstance(X, pl.LazyFrame) or len(items) != _data.count_rows(X):
        return True
    names = set(_data.column_names(X) or ())
    return all(isinstance(item, pl.Expr) or item in names for item in items)


def _is_continuous(labels: _data.Labels, n_rows: int) -> bool:
    """Whether these values are measurements: fractions, or too many whole numbers for classes."""
    is_ordered = labels.values.dtype.kind in "iufmM" or labels.dtype in (pl.Decimal, pl.Time)
    if not is_ordered or len(labels) <= _FEW_VALUES:
        return False
    return len(labels) > math.isqrt(n_rows) or _data.is_continuous(labels.values)

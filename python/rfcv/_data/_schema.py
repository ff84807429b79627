"""The columns that a model was trained on, and how later input lines up with them."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rfcv import _core
from rfcv._data._containers import Table, as_table, column_names, is_pandas, listed, select
from rfcv._data._convert import from_numpy
from rfcv._data._dtypes import dtype_of, kind_of, name_of, name_of_numpy, refuse_type
from rfcv._data._features import (
    array_source,
    as_columns,
    as_frame,
    as_matrix,
    frame_source,
    is_numeric,
    position_names,
)
from rfcv._data._labels import spell
from rfcv._data._selection import Selection, choose
from rfcv._data._vectors import as_vector


@dataclass(frozen=True)
class Schema:
    """Each feature's name and type. The forest holds the levels."""

    names: tuple[str, ...] | None
    """None if the model was trained on an array."""
    dtypes: tuple[str, ...]
    """Such as "Float64", "String" or "Datetime[us, UTC]". A column of only nulls is "Null"."""
    numeric_levels: tuple[int, ...]
    """The features that are categorical although they are not text."""
    n_inputs: int
    """How many columns an array must have."""
    positions: tuple[int, ...] | None = None
    """Which of them are the features, if not all in order."""

    @cached_property
    def feature_names(self) -> list[str]:
        """`names`, or x0, x1, ... by position in the array."""
        if self.names is not None:
            return list(self.names)
        names = position_names(self.n_inputs)
        return names if self.positions is None else [names[index] for index in self.positions]

    @cached_property
    def _layout(self) -> _core.Layout:
        kinds = {dtype: kind_of(dtype) or dtype for dtype in set(self.dtypes)}
        marked = [False] * len(self.dtypes)
        for index in self.numeric_levels:
            marked[index] = True
        return _core.Layout(list(map(kinds.__getitem__, self.dtypes)), marked)

    def source(self, X: Table, model: str = "the model") -> _core.Source:
        """The features of `X`: by name if it and the training data have names, else by position."""
        if self.positions is None and (source := _from_array(X, self._layout)) is not None:
            return source
        return self._read(self._columns(X, model))

    def source_and_column(
        self, X: Table, feature: int, model: str
    ) -> tuple[_core.Source, pl.Series]:
        """`source`, and one feature's column as it was given."""
        columns = self._columns(X, model)
        is_array = isinstance(columns, np.ndarray)
        column = from_numpy(columns[:, feature], "") if is_array else columns.to_series(feature)
        return self._read(columns), column

    def source_of_values(self, values: Any, feature: int) -> tuple[_core.Source, pl.Series]:
        """Some values of one feature: as a source of one column, and as they were given."""
        name, vector = self.feature_names[feature], as_vector(values, "values")
        column = vector if isinstance(vector, pl.Series) else from_numpy(vector, name)
        levels = (0,) if feature in self.numeric_levels else ()
        alone = Schema((name,), (self.dtypes[feature],), levels, 1)
        return alone._read(column.to_frame(name)), column

    def _columns(self, X: Table, model: str) -> Any:
        names = column_names(X)
        if names is not None and self.names is not None:
            X = as_table(select(X, self.feature_names))
        else:
            X = as_matrix(X) if names is None else as_table(X)
            if X.shape[1] != self.n_inputs:
                raise ValueError(self._wrong_width(X.shape[1], model))
            X = _at_positions(X, names, self.positions)
        return as_columns(X, self.feature_names)

    def _wrong_width(self, width: int, model: str) -> str:
        order = "" if self.names is None else f": {listed(self.names)}, in that order"
        return (
            f"X has {width} features, but {model} is expecting {self.n_inputs} features as input"
            + order
        )

    def _read(self, columns: Any, suspects: dict[int, str] | None = None) -> _core.Source:
        if isinstance(columns, np.ndarray):
            if (source := array_source(columns, self._layout)) is not None:
                return source
            columns = as_frame(columns, self.feature_names)
        return frame_source(columns, self.dtypes, self._layout, suspects)

    def is_categorical(self, feature: int) -> bool:
        return kind_of(self.dtypes[feature]) == "text" or feature in self.numeric_levels

    def is_temporal(self, feature: int) -> bool:
        return self.dtypes[feature].startswith(("Date", "Duration", "Time"))

    def index_of(self, feature: str | int, parameter: str = "feature") -> int:
        """The position of a feature that the user named, or gave the position of."""
        if not isinstance(feature, str | int | np.integer) or isinstance(feature, bool):
            raise TypeError(f"{parameter} must be a name or a position, not {feature!r}")
        names = self.feature_names
        if self.positions is not None and not isinstance(feature, str):
            feature = f"x{feature}"
        if feature in names if isinstance(feature, str) else -len(names) <= feature < len(names):
            return names.index(feature) if isinstance(feature, str) else int(feature) % len(names)
        raise ValueError(f"{parameter}={feature!r} is not among the features: {listed(names)}")

    def times(self, feature: int, numbers: Sequence[int | float]) -> pl.Series:
        """A temporal feature's values or finite thresholds, in its own type.

        A threshold between two ticks is rounded down, which keeps `value <= threshold` true of
        the same values.
        """
        dtype = dtype_of(self.dtypes[feature])
        ticks = pl.Series(list(map(math.floor, numbers)), dtype=pl.Int64)
        return (ticks.cast(pl.Int32) if dtype == pl.Date else ticks).cast(dtype)

    def spell_times(self, feature: int, numbers: Sequence[int | float]) -> list[str]:
        """`times`, as polars prints them."""
        return spell(self.times(feature, numbers))

    def spell_levels(self, feature: int, levels: Sequence[str]) -> list[str]:
        """The forest's texts for a feature's levels, with times and Booleans as such."""
        if self.is_temporal(feature):
            return self.spell_times(feature, list(map(int, levels)))
        if self.dtypes[feature] == "Boolean":
            return ["false" if level == "0" else "true" for level in levels]
        return list(levels)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_json(self) -> dict[str, Any]:
        return self.__getstate__()

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Schema:
        """Raises ValueError unless `state` is such as `to_json` gives."""
        try:
            schema = cls(**{key: _frozen(value) for key, value in state.items()})
            if schema._is_sound():
                return schema
        except (AttributeError, TypeError):
            pass
        raise ValueError("the description of the features is malformed")

    def _is_sound(self) -> bool:
        width, names = len(self.dtypes), self.names

        def are_below(indices: Sequence[int], end: int) -> bool:
            return all(type(index) is int and 0 <= index < end for index in indices)

        return (
            all(map(kind_of, set(self.dtypes)))
            and are_below([self.n_inputs], _core.MAX_FEATURES + 1)
            and are_below(self.numeric_levels, width)
            and are_below(self.positions or (), self.n_inputs)
            and width == (self.n_inputs if self.positions is None else len(set(self.positions)))
            and (self.positions is None or (names is None and len(self.positions) == width))
            and (names is None or (set(map(type, names)) == {str} and len(set(names)) == width))
            and (names is None or len(names) == width)
        )


_from_array = _core.Source.from_array


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _at_positions(X: Table, names: list[str] | None, positions: Sequence[int] | None) -> Table:
    if names is not None:
        return select(X, names if positions is None else [names[index] for index in positions])
    return X if positions is None else X[:, positions]


def infer(
    X: Table, roles: Collection[str], features: Selection, categorical: Selection
) -> tuple[Schema, _core.Source]:
    """The schema of the chosen columns of `X`, less those with a role, and those columns."""
    given_names = column_names(X)
    if given_names is None:
        X = as_matrix(X)
        if features is None and categorical is None and is_numeric(X):
            # Naming each column of a wide array would take as long as encoding it.
            _check_width(X.shape[1], X.shape[0], ())
            schema = Schema(None, (name_of_numpy(X.dtype),) * X.shape[1], (), X.shape[1])
            return schema, schema._read(X)
    names = position_names(X.shape[1]) if given_names is None else given_names
    chosen = range(len(names)) if features is None else choose(features, X, names, "features")
    positions = [index for index in chosen if names[index] not in roles]
    _check_width(len(positions), X.shape[0], roles)
    marked = set(choose(categorical, X, names, "categorical_features"))
    if is_pandas(X, "DataFrame"):
        marked.update(i for i, dtype in enumerate(X.dtypes) if is_pandas(dtype, "CategoricalDtype"))
    is_marked = [index in marked for index in positions]

    feature_names = [names[index] for index in positions]
    subset = None if feature_names == names else tuple(positions)
    columns = as_columns(_at_positions(X, given_names, subset), feature_names)
    if isinstance(columns, np.ndarray):
        dtypes = (name_of_numpy(columns.dtype),) * len(positions)
    else:
        dtypes = tuple(map(_feature_type, columns.get_columns()))
    levels = tuple(i for i, dtype in enumerate(dtypes) if is_marked[i] and kind_of(dtype) != "text")
    if given_names is None:
        schema = Schema(None, dtypes, levels, len(names), subset)
    else:
        schema = Schema(tuple(feature_names), dtypes, levels, len(positions))
    suspects = {
        index: repr(feature_names[index])
        for index, dtype in enumerate(dtypes)
        if dtype == "String" and not is_marked[index]
    }
    return schema, schema._read(columns, suspects)


def _feature_type(column: pl.Series) -> str:
    name = name_of(column.dtype)
    if kind_of(name) is None:
        raise refuse_type(column)
    return "Null" if column.null_count() == len(column) else name


def _check_width(width: int, n_rows: int, roles: Collection[str]) -> None:
    if width == 0:
        cause = f" These have a role, so are not features: {listed(sorted(roles))}" if roles else ""
        raise ValueError(
            f"X has 0 feature(s) (shape=({n_rows}, 0)) while a minimum of 1 is required.{cause}"
        )
    if width > _core.MAX_FEATURES:
        raise ValueError(
            f"X has {width:,} features, and the limit is {_core.MAX_FEATURES:,}; "
            "pick some with features="
        )

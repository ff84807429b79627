"""The columns that a model was trained on, and how later input is read in their terms."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import (
    Advice,
    Table,
    advice_for,
    as_table,
    column_names,
    is_pandas,
    is_sparse,
    listed,
    refuse_lazy,
    select,
)
from rfcv._data.conversion import (
    as_columns,
    as_frame,
    as_matrix,
    from_records,
    is_numeric,
    position_names,
)
from rfcv._data.dtypes import (
    conform,
    dtype_of,
    is_text,
    kind_of,
    name_of,
    name_of_numpy,
    unsupported_type,
)
from rfcv._data.labels import spell
from rfcv._data.sparse import Sparse, source_of

type Features = NDArray[Any] | Sparse | pl.DataFrame
"""The features alone, in the schema's order: native numbers, dense or sparse, or a polars frame."""

type Respelled = Mapping[int, Mapping[str, str]] | None
"""For each feature, a map from other spellings of its levels to the spellings in training."""

# Exporting a whole frame copies it into one chunk. Up to this size, that beats a call per column.
_MAX_ROWS_TO_RECHUNK = 8192
_from_array = _core.Source.from_array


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
    """Which of an array's columns are the features. None means all of them, in order."""
    padded: tuple[int, ...] = ()
    """The text features that are trimmed when read, since they had padding in training."""
    left_out: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The columns that might have been features but are not, each with the reason."""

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

    @cached_property
    def _dates(self) -> frozenset[str]:
        if "Date" not in self.dtypes:
            return frozenset()
        return frozenset(
            n for n, t in zip(self.feature_names, self.dtypes, strict=True) if t == "Date"
        )

    def source(
        self, X: Table, model: str = "the model", respelled: Respelled = None
    ) -> _core.Source:
        """Reads the features of `X`, by name if both sides have names, or else by position."""
        if self.positions is None and (source := _from_array(X, self._layout)) is not None:
            return source
        refuse_lazy(X, "the result is matched to the rows of X", "use predict_expr() in the query")
        return self.read(self.columns(X, model), advice_for(X), respelled)

    def columns(self, X: Table, model: str) -> Features:
        """The features of `X`, in the types that they come in."""
        X = from_records(X, self.names)
        names = column_names(X)
        if names is not None and self.names is not None:
            X = as_table(select(X, self.feature_names))
        else:
            X = as_matrix(X) if names is None else as_table(X)
            if X.shape[1] != self.n_inputs:
                order = "" if self.names is None else f": {listed(self.names)}, in that order"
                raise ValueError(
                    f"X has {X.shape[1]} features, but {model} is expecting {self.n_inputs} "
                    f"features as input{order}"
                )
            X = _at_positions(X, names, self.positions)
        return as_columns(X, self.feature_names, self._dates)

    def as_read(self, X: Table) -> Features:
        """The features of `X` with text trimmed, and read as times, as the model sees them."""
        columns = self.columns(X, "the model")
        if isinstance(columns, pl.DataFrame):
            # Reading converts the frame's columns in place.
            self.read(columns, advice_for(X))
        return columns

    def only(self, feature: int) -> Schema:
        """The schema of a frame that holds just this feature."""
        levels, padded = ((0,) * (feature in each) for each in (self.numeric_levels, self.padded))
        return Schema(
            (self.feature_names[feature],), (self.dtypes[feature],), levels, 1, None, padded
        )

    def without(self, reasons: Mapping[int, str]) -> Schema:
        """This schema with some features moved to `left_out`."""
        kept = [feature for feature in range(len(self.dtypes)) if feature not in reasons]
        left_out = {**self.left_out, **{self.feature_names[i]: why for i, why in reasons.items()}}
        _check_width(len(kept), left_out)
        renumbered = {feature: index for index, feature in enumerate(kept)}
        levels, padded = (
            tuple(renumbered[feature] for feature in features if feature in renumbered)
            for features in (self.numeric_levels, self.padded)
        )
        dtypes = tuple(self.dtypes[feature] for feature in kept)
        if self.names is not None:
            names = tuple(self.names[feature] for feature in kept)
            return Schema(names, dtypes, levels, len(kept), None, padded, left_out)
        positions = tuple((self.positions or range(self.n_inputs))[feature] for feature in kept)
        return Schema(None, dtypes, levels, self.n_inputs, positions, padded, left_out)

    def read(self, columns: Features, advice: Advice, respelled: Respelled = None) -> _core.Source:
        """Converts the result of `columns` for the core. A frame may be changed in place."""
        if is_sparse(columns):
            return source_of(columns, self._layout)
        if isinstance(columns, np.ndarray):
            numbers = columns.view(np.uint8) if columns.dtype == bool else columns
            if (source := _from_array(numbers, self._layout)) is not None:
                return source
            columns = as_frame(columns, self.feature_names)
        for feature in {*self.padded, *(respelled or ())}:
            column = columns.to_series(feature)
            if is_text(column.dtype):
                column = column.cast(pl.String)
                column = column.str.strip_chars() if feature in self.padded else column
                if respelled and respelled.get(feature):
                    column = column.replace(respelled[feature])
                columns.replace_column(feature, column)
        return self._read_frame(columns, advice)

    def _read_frame(self, frame: pl.DataFrame, advice: Advice) -> _core.Source:
        """Exports the frame, converting in place any column whose type the core rejects."""
        source = _export(frame, self._layout)
        if not source.misfits:
            return source
        for index in source.misfits:
            frame.replace_column(index, conform(frame.to_series(index), self.dtypes[index], advice))
        source = _export(frame, self._layout)
        if source.misfits:
            column = frame.to_series(source.misfits[0])
            raise TypeError(
                f"column {column.name!r} of type {column.dtype} cannot be read; cast it"
            )
        return source

    @cached_property
    def has_levels(self) -> bool:
        return bool(self.numeric_levels) or "text" in map(kind_of, set(self.dtypes))

    @property
    def text_features(self) -> list[int]:
        return [index for index, dtype in enumerate(self.dtypes) if kind_of(dtype) == "text"]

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
        """The result of `times`, as polars prints it."""
        return spell(self.times(feature, numbers))

    def spell_levels(self, feature: int, levels: Sequence[str]) -> list[str]:
        """Formats levels for display. The forest stores times and Booleans as integers in text."""
        if self.is_temporal(feature):
            return self.spell_times(feature, list(map(int, levels)))
        if self.dtypes[feature] == "Boolean":
            return ["false" if level == "0" else "true" for level in levels]
        return list(levels)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def to_json(self) -> dict[str, Any]:
        return self.__getstate__()

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Schema:
        """The inverse of `to_json`. Raises ValueError if `state` is malformed."""
        try:
            tuples: dict[str, Any] = {k: tuple(v) for k, v in state.items() if isinstance(v, list)}
            schema = cls(**(state | tuples))
            if schema._is_consistent():
                return schema
        except AttributeError, TypeError:
            pass
        raise ValueError("the description of the features is malformed")

    def _is_consistent(self) -> bool:
        width, names = len(self.dtypes), self.names

        def are_below(indices: Sequence[int], end: int) -> bool:
            return all(type(index) is int and 0 <= index < end for index in indices)

        return (
            all(map(kind_of, set(self.dtypes)))
            and are_below([self.n_inputs], _core.MAX_FEATURES + 1)
            and are_below(self.numeric_levels, width)
            and are_below(self.padded, width)
            and all(kind_of(self.dtypes[feature]) == "text" for feature in self.padded)
            and all(type(reason) is str for reason in self.left_out.values())
            and are_below(self.positions or (), self.n_inputs)
            and width == (self.n_inputs if self.positions is None else len(set(self.positions)))
            and (self.positions is None or (names is None and len(self.positions) == width))
            and (names is None or (set(map(type, names)) == {str} and len(set(names)) == width))
            and (names is None or len(names) == width)
        )


def infer(
    X: Table, positions: Sequence[int], categorical: Collection[int], left_out: Mapping[str, str]
) -> tuple[Schema, Features]:
    """Takes the columns at `positions`, and infers their schema from their types alone."""
    _check_width(len(positions), left_out, X.shape[0])
    given_names = column_names(X)
    if (
        positions == range(X.shape[1])
        and not categorical
        and (isinstance(X, np.ndarray) or is_sparse(X))
        and is_numeric(X)
    ):
        # Naming each column of a wide array would take as long as encoding it.
        return Schema(None, (name_of_numpy(X.dtype),) * X.shape[1], (), X.shape[1]), X
    names = position_names(X.shape[1]) if given_names is None else given_names
    marked = set(categorical)
    if is_pandas(X, "DataFrame"):
        marked.update(i for i, dtype in enumerate(X.dtypes) if is_pandas(dtype, "CategoricalDtype"))
    is_marked = [index in marked for index in positions]

    feature_names = [names[index] for index in positions]
    subset = None if feature_names == names else tuple(positions)
    columns = as_columns(_at_positions(X, given_names, subset), feature_names)
    if not isinstance(columns, pl.DataFrame):
        dtypes = (name_of_numpy(columns.dtype),) * len(positions)
    else:
        dtypes = tuple(map(_feature_type, columns.get_columns()))
    levels = tuple(i for i, dtype in enumerate(dtypes) if is_marked[i] and kind_of(dtype) != "text")
    if given_names is None:
        return Schema(None, dtypes, levels, len(names), subset), columns
    return Schema(tuple(feature_names), dtypes, levels, len(positions), left_out=left_out), columns


def describe_features(n_features: int | None, left_out: Mapping[str, str]) -> str:
    """The line of a printout that says what a model learned from, and what it did not."""
    count = [] if n_features is None else [f"{n_features:,} feature{'s' * (n_features != 1)}"]
    return "; ".join(count + [f"left out: {spell_left_out(left_out)}"] * bool(left_out))


def spell_left_out(left_out: Mapping[str, str]) -> str:
    """Lists columns by reason, as in "'price' (the target); 'site', 'plot' (the groups)"."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names, 20)} ({reason})" for reason, names in by_reason.items())


def _at_positions(X: Table, names: list[str] | None, positions: Sequence[int] | None) -> Table:
    if names is not None:
        return select(X, names if positions is None else [names[index] for index in positions])
    return X if positions is None else as_matrix(X[:, list(positions)])


def _feature_type(column: pl.Series) -> str:
    name = name_of(column.dtype)
    if kind_of(name) is None:
        raise unsupported_type(column)
    return "Null" if column.null_count() == len(column) else name


def _check_width(width: int, left_out: Mapping[str, str], n_rows: int | None = None) -> None:
    if width == 0:
        shape = "" if n_rows is None else f" (shape=({n_rows}, 0))"
        cause = (
            f" Left out: {spell_left_out(left_out)}. "
            "Any column but the target is used if features= names it"
        ) * bool(left_out)
        raise ValueError(f"X has 0 feature(s){shape} while a minimum of 1 is required.{cause}")
    if width > _core.MAX_FEATURES:
        raise ValueError(
            f"X has {width:,} features, and the limit is {_core.MAX_FEATURES:,}; "
            "pick some with features="
        )


def _export(frame: pl.DataFrame, layout: _core.Layout) -> _core.Source:
    if "\0" in "".join(frame.columns):
        # polars aborts the process when it exports a name that contains a NUL.
        frame = frame.clone()
        frame.columns = position_names(frame.width)
    if frame.height <= _MAX_ROWS_TO_RECHUNK:
        return _core.Source.from_arrow([frame], layout)
    # A Series is exported with its chunks. A bare Struct would be taken for a frame, though.
    parts = [each.to_frame() if each.dtype == pl.Struct else each for each in frame.get_columns()]
    return _core.Source.from_arrow(parts, layout)

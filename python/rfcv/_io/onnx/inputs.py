"""The inputs of an ONNX graph, and how they become the columns that its trees read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.dtypes import kind_of
from rfcv._fitted import Fitted
from rfcv._io.onnx.graph import Graph
from rfcv._types import Floats

NULL = "<null>"
"""ONNX has no null, so this text stands for a missing string."""

_MATRIX = "X"
_LARGEST_EXACT = 2**53


def input_names(fitted: Fitted) -> Sequence[str]:
    return fitted.schema.names or [_MATRIX]


class Inputs:
    """Declares a model's inputs, and reads its features from them, each one at most once."""

    def __init__(self, graph: Graph, fitted: Fitted) -> None:
        self._graph, self._schema, self._forest = graph, fitted.schema, fitted.forest
        self._codes: dict[int, str] = {}
        self._columns: dict[int, str] = {}
        schema, self.n_features = fitted.schema, len(fitted.schema.dtypes)
        # An array has one type, so one text column makes all of its cells text.
        self._spells_numbers = schema.names is None and bool(schema.text_features)
        if schema.names is not None:
            for name, dtype in zip(schema.names, schema.dtypes, strict=True):
                graph.add_input(name, object if _is_text(dtype) else float, [], _meaning(dtype))
        elif self._spells_numbers:
            meaning = f'Text, or "{NULL}" if missing. Numbers and Booleans are digits, or "nan".'
            graph.add_input(_MATRIX, object, [schema.n_inputs], meaning)
        else:
            graph.add_input(_MATRIX, float, [schema.n_inputs], _meaning("Float64"))

    def matrices(self, features: Sequence[int]) -> tuple[list[str], list[int]]:
        """Matrices of doubles that hold the features, and the feature in each of their columns."""
        if self._schema.names is not None:
            return list(map(self._column, features)), list(features)
        # One node picks all the numbers of an array, however wide it is.
        levels = list(filter(self._schema.is_categorical, features))
        numbers = sorted(set(features).difference(levels))
        matrices = [self._numbers(self._from_matrix(numbers))] if numbers else []
        return [*matrices, *map(self._column, levels)], numbers + levels

    def codes(self, feature: int) -> str:
        """The code of each row's level."""
        if feature not in self._codes:
            levels = _core.feature_levels(self._forest, feature)
            keys, values = (
                self._text_keys(feature, levels)
                if _is_text(self._schema.dtypes[feature])
                else self._number_keys(feature, levels)
            )
            codes = np.arange(len(levels)) + _core.FIRST_LEVEL_CODE
            self._codes[feature] = self._graph.apply(
                "LabelEncoder",
                values,
                keys_tensor=keys,
                values_tensor=np.append(codes, _core.MISSING_CODE),
                default_tensor=np.array([_core.UNSEEN_CODE]),
            )
        return self._codes[feature]

    def refuse_inexact(self, feature: int, numbers: Floats) -> None:
        """Refuses a feature whose `numbers` a double cannot tell from their neighbours."""
        name, dtype = self._schema.feature_names[feature], self._schema.dtypes[feature]
        if dtype.startswith("Float") or not is_large(numbers).any():
            return
        remedy = (
            "cast it to a coarser unit, as with .dt.cast_time_unit('us')"
            if self._schema.is_temporal(feature)
            else "cast it to pl.Float64 if its last digits do not matter, or else to pl.String"
        )
        raise ValueError(
            f"column {name!r} ({dtype}) holds integers past 2**53, which ONNX's doubles would "
            f"round; {remedy}, and fit again"
        )

    def _column(self, feature: int) -> str:
        if feature not in self._columns:
            graph, is_categorical = self._graph, self._schema.is_categorical(feature)
            values = (
                graph.cast(self.codes(feature), float) if is_categorical else self._raw(feature)
            )
            self._columns[feature] = graph.as_column(values)
        return self._columns[feature]

    def _raw(self, feature: int) -> str:
        names = self._schema.names
        return self._from_matrix(feature) if names is None else names[feature]

    def _from_matrix(self, features: int | list[int]) -> str:
        positions = np.array(self._schema.positions or range(self._schema.n_inputs), np.int64)
        return self._graph.apply("Gather", _MATRIX, np.asarray(positions[features]), axis=1)

    def _numbers(self, values: str) -> str:
        return self._graph.cast(values, float) if self._spells_numbers else values

    def _number_keys(self, feature: int, levels: list[str]) -> tuple[Floats, str]:
        keys = np.array([*map(float, levels), np.nan])
        self.refuse_inexact(feature, keys)
        return keys, self._numbers(self._raw(feature))

    def _text_keys(self, feature: int, levels: list[str]) -> tuple[NDArray[np.object_], str]:
        if NULL in levels:
            raise ValueError(
                f"column {self._schema.feature_names[feature]!r} has the level {NULL!r}, which "
                "stands for a missing string in ONNX; replace it, and fit again"
            )
        texts = self._raw(feature)
        is_trimmed = all(level == level.strip(" ") for level in levels)
        return np.array([*levels, NULL], object), self._trimmed(texts) if is_trimmed else texts

    def _trimmed(self, texts: str) -> str:
        """ONNX has no operator that trims, but a split into one part drops the spaces around it."""
        graph = self._graph
        parts = graph.apply("StringSplit", texts, maxsplit=0)
        # If every text is blank, there are no parts at all.
        blanks = graph.apply("Expand", np.array("", object), graph.apply("Shape", texts))
        padded = graph.apply("Concat", parts, graph.as_column(blanks), axis=1)
        return graph.apply("Gather", padded, np.array(0), axis=1)


def is_large(numbers: Floats) -> NDArray[np.bool_]:
    return np.isfinite(numbers) & (np.abs(numbers) >= _LARGEST_EXACT)


def _is_text(dtype: str) -> bool:
    return kind_of(dtype) == "text"


def _meaning(dtype: str) -> str:
    """How to pass a value of a type. The input's description says so."""
    if _is_text(dtype):
        return f'Text, or "{NULL}" if missing. Trim any white space but spaces from its ends.'
    if dtype == "Null":
        return "Any number. The column was empty in training, so it is not read."
    kind, _, unit = (kind_of(dtype) or "").partition("[")
    unit = {"ms]": "Milliseconds", "us]": "Microseconds", "ns]": "Nanoseconds"}.get(unit, "")
    what = {
        "date": "Days since 1970-01-01",
        "datetime": f"{unit} since 1970-01-01 00:00{' UTC' * (',' in dtype)}",
        "duration": unit,
        "time": "Nanoseconds since midnight",
    }.get(kind, "1 for true and 0 for false" if dtype == "Boolean" else "A number")
    return f"{what}, or NaN if missing."

"""What goes into a fit, and what comes out."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data import ColumnChoice, Data, Labels, Schema, Table, advice_for, is_text
from rfcv._diagnostics import KnownLevels, read_features
from rfcv._types import Codes, Floats

Criterion: TypeAlias = Literal["gini", "entropy", "squared_error"]


class Outcomes(NamedTuple):
    """All but the features of some rows, in the order that `_core` takes them."""

    y: NDArray[Any]
    n_classes: int | None
    weights: Floats | None
    groups: Codes | None

    @classmethod
    def of(cls, data: Data) -> Outcomes:
        return cls(data.target.values, data.target.n_classes, data.weights, data.group_codes)

    def copy(self, rows: Codes | None) -> Outcomes:
        """All rows or some, in arrays that the user cannot change."""

        def part(array: Any) -> Any:
            return None if array is None else array.copy() if rows is None else array[rows]

        return Outcomes(part(self.y), self.n_classes, part(self.weights), part(self.groups))


@dataclass(frozen=True, eq=False)
class Training:
    """A table with its features encoded, and the rows of it to train on; None is all."""

    data: Data
    schema: Schema
    dataset: _core.Dataset
    rows: Codes | None = None

    @classmethod
    def encode(cls, data: Data, columns: ColumnChoice, n_threads: int) -> Training:
        schema, source = read_features(data, columns, n_threads)
        return cls(data, schema, _core.Dataset(source, *Outcomes.of(data), n_threads))

    def on(self, rows: Codes | None) -> Training:
        return replace(self, rows=rows)


@dataclass(frozen=True, eq=False)
class OutOfBagRows:
    """The arrays of a `_core.OutOfBag`."""

    curve: Floats
    values: Floats
    n_trees: Codes


@dataclass(frozen=True, eq=False)
class OutOfBagSummary:
    """What a model file keeps of the out-of-bag figures: nothing about any one row."""

    curve: Floats
    metrics: dict[str, float | None]
    n_never_left_out: int
    threshold: tuple[int, float] | None
    """The one that `metrics` were scored at."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a model has learned.

    A fit installs it in one assignment. So a fit that fails changes nothing, and a prediction
    on another thread sees the old model or the new one, never a mixture.
    """

    forest: _core.Forest
    criterion: Criterion
    schema: Schema
    classes: Labels | None
    """The class of each of the forest's outputs; None for regression."""
    oob: OutOfBagRows | OutOfBagSummary | None = None
    importance: Floats | None = None
    """Out-of-bag permutation importance: a row of means and a row of standard deviations."""
    draw: tuple[_core.Params, Outcomes] | None = None
    """What a forest's rows were drawn by and from. A model file leaves it out."""
    quantiles: _core.Quantiles | None = None
    cp: float | None = None
    """The price that a single tree was pruned at."""
    cp_table: Floats | None = None
    """The rows of its `cp_table_`, if they were cross-validated."""

    def predict(self, X: Table, model: str, n_threads: int) -> Floats:
        """The forest's outputs. Unlike `source`, it checks the levels as it goes, at no cost."""
        source = self.schema.source(X, model)
        outputs = self.forest.predict(source, n_threads)
        if self.schema.has_levels and (mended := self._mended(source, X, model)) is not None:
            return self.forest.predict(mended, n_threads)
        return outputs

    def source(self, X: Table, model: str) -> _core.Source:
        """The features of new rows, once their levels have been checked against the model's."""
        source = self.schema.source(X, model)
        self.forest.read_levels(source)
        return self._mended(source, X, model) or source

    def source_of_values(self, values: pl.Series, feature: int) -> _core.Source:
        """Some values of one feature, as a source of that column alone."""
        schema = self.schema.only(feature)
        frame = values.to_frame(schema.feature_names[0])
        texts = values.cast(pl.String).drop_nulls().to_list() if is_text(values.dtype) else []
        return schema.source(frame, respelled={0: self._known_levels.respelled(feature, texts)})

    def _mended(self, source: _core.Source, X: Table, model: str) -> _core.Source | None:
        """`X` again, if reading `source` has met known levels in another spelling."""
        if not (features := self.forest.unseen_columns(source)):
            return None
        respelled = self._known_levels.check(source, features, advice_for(X))
        return self.schema.source(X, model, respelled) if respelled else None

    @cached_property
    def _known_levels(self) -> KnownLevels:
        return KnownLevels(self.schema, self.forest)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the trees and the quantile data together, as a model file holds them."""
        names = {each.name for each in fields(self)} - {"forest", "quantiles"}
        others = {name: getattr(self, name) for name in sorted(names)}
        return _unpickle, (_core.encode_model("", self.forest, self.quantiles, 1), others)

    def with_trees(self, forest: _core.Forest) -> Fitted:
        """Other trees on the same columns and classes, without what was measured on these."""
        return Fitted(forest, self.criterion, self.schema, self.classes)


def _unpickle(file: bytes, others: dict[str, Any]) -> Fitted:
    _, forest, quantiles = _core.decode_model(file, 1)
    return Fitted(forest, quantiles=quantiles, **others)

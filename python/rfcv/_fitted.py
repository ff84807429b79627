"""What a fitted model has learned, and its predictions for new rows and out-of-bag rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import Table, advice_for
from rfcv._data.dtypes import is_text
from rfcv._data.labels import Labels
from rfcv._data.roles import Data
from rfcv._data.schema import Schema
from rfcv._data.several import Several
from rfcv._data.targets import Outputs, task_of_outputs
from rfcv._diagnostics.new_rows import KnownLevels
from rfcv._scoring.predictions import (
    Predicted,
    Threshold,
    predicted_codes,
    resolve_threshold,
    with_all_classes,
)
from rfcv._scoring.several import make_scorer
from rfcv._types import Codes, Floats

CP_COLUMNS = ("cp", "n_splits", "rel_error", "xerror", "xstd")


class Trial(NamedTuple):
    """One candidate of an auto forest, and how it did: a row of `candidates_`."""

    kind: str
    max_features: int
    max_depth: int | None
    min_samples_leaf: int
    learning_rate: float | None
    relative_error: float
    weight: float
    n_trees: int


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a model has learned.

    A fit installs it in one assignment. So a fit that fails changes nothing, and a prediction
    on another thread sees the old model or the new one, never a mixture.
    """

    forest: _core.Forest
    criterion: str
    schema: Schema
    classes: Labels | None
    """The class of each of the forest's outputs; None for regression."""
    oob: OutOfBagRows | OutOfBagSummary | None = None
    importance: Floats | None = None
    """Out-of-bag permutation importance: a row each of means, deviations and standard errors."""
    draw: tuple[_core.Params, RowData] | None = None
    """What it takes to draw each tree's rows again. A model file leaves it out."""
    quantiles: _core.Quantiles | None = None
    cp: float | None = None
    """The complexity parameter that a single tree was pruned at."""
    cp_table: Floats | None = None
    """The rows of a single tree's `cp_table_`, if they were cross-validated."""
    trials: tuple[Trial, ...] = ()
    """The candidates that an auto forest tried."""
    several: Several | None = None
    fingerprint: int | None = None
    """A checksum of the training data, if a later fit may add trees. A model file leaves it out."""

    @property
    def outputs(self) -> Outputs:
        return self.several or self.classes

    @cached_property
    def expected_value(self) -> Floats:
        """Each output's vote with every feature withheld."""
        return _core.expected_value(self.forest)

    def predict(self, X: Table, model: str, n_threads: int) -> Floats:
        """The forest's outputs for new rows. `model` is the name to use in messages.

        Predicting records any unseen levels, so they need no pass of their own, as in `source`.
        """
        source = self.schema.source(X, model)
        outputs = self.forest.predict(source, n_threads)
        if (
            self.schema.has_levels
            and (respelled := self._respelled_source(source, X, model)) is not None
        ):
            return self.forest.predict(respelled, n_threads)
        return outputs

    def predictor_of(self, data: Data, threshold: object) -> Callable[[Floats], Predicted]:
        """Puts the forest's outputs in terms of the data's classes, which may be more."""
        own, classes = self.classes, data.target.classes
        if own is None or classes is None:
            return Predicted
        codes = classes.positions(own.values).astype(np.uint32)
        # A threshold is between the model's two classes, and these rows may bring a third.
        has_third = threshold is not None and len(classes) > 2
        rule = resolve_threshold(threshold, (own if has_third else classes).values)
        is_complete = np.array_equal(codes, range(len(classes)))

        def predicted(outputs: Floats) -> Predicted:
            proba = outputs if is_complete else with_all_classes(outputs, codes, len(classes))
            if has_third:
                return Predicted(proba, labels=codes[predicted_codes(outputs, rule)])
            return Predicted(proba, rule)

        return predicted

    def source(self, X: Table, model: str) -> _core.Source:
        """The features of new rows, once their levels have been checked against the model's."""
        source = self.schema.source(X, model)
        self.forest.read_levels(source)
        return self._respelled_source(source, X, model) or source

    def source_of_values(self, values: pl.Series, feature: int) -> _core.Source:
        """Some values of one feature, as a source of that column alone."""
        schema = self.schema.only(feature)
        frame = values.to_frame(schema.feature_names[0])
        texts = values.cast(pl.String).drop_nulls().to_list() if is_text(values.dtype) else []
        return schema.source(frame, respelled={0: self._known_levels.respelled(feature, texts)})

    def _respelled_source(self, source: _core.Source, X: Table, model: str) -> _core.Source | None:
        """Checks the unseen levels that reading `source` met.

        If some are known levels in another spelling, it returns a source of `X` that maps them.
        """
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

    def subtrees(self) -> Floats:
        """``cp``, ``n_splits`` and ``rel_error`` of each subtree that pruning a tree can give."""
        return _core.cp_table(self.forest, self.cp or 0.0)


def _unpickle(file: bytes, others: dict[str, Any]) -> Fitted:
    _, forest, quantiles = _core.decode_model(file, 1)
    return Fitted(forest, quantiles=quantiles, **others)


class RowData(NamedTuple):
    """Each row's target, weight and group, in the order of `_core`'s arguments."""

    y: NDArray[Any]
    n_classes: int | None
    weights: Floats | None
    groups: Codes | None

    @classmethod
    def of(cls, data: Data) -> RowData:
        return cls(data.target.values, data.target.n_classes, data.weights, data.group_codes)

    def copy(self, rows: Codes | None) -> RowData:
        """A copy of some rows, or of all, which later changes to the user's arrays cannot reach."""

        def part(array: Any) -> Any:
            return None if array is None else array.copy() if rows is None else array[rows]

        return RowData(part(self.y), self.n_classes, part(self.weights), part(self.groups))


class OutOfBag:
    """How a forest does on its training rows, each predicted by the trees that did not draw it.

    Each figure is worked out when it is asked for.
    """

    def __init__(self, fitted: Fitted, threshold: Threshold | None) -> None:
        assert fitted.oob is not None
        self._fitted, self._oob, self._threshold = fitted, fitted.oob, threshold

    @property
    def metrics(self) -> dict[str, float | None]:
        """The default metrics, weighted, over the rows that some tree left out."""
        if isinstance(self._oob, OutOfBagSummary) and self._oob.threshold == self._threshold:
            return dict(self._oob.metrics)
        (rows, row_data), classes = self._per_row(), self._fitted.classes
        truth = row_data.y
        if classes is not None:
            # A fold's model may have only some of the table's classes.
            truth = np.searchsorted(self._fitted.forest.classes or [], truth).astype(np.uint32)
        scores = make_scorer(None, self._fitted.outputs).score(
            truth, rows.values, row_data.weights, threshold=self._threshold, skip_missing=True
        )
        return scores.values

    @property
    def n_never_left_out(self) -> int:
        """How many rows of positive weight every tree drew. `metrics` leaves them out."""
        if isinstance(self._oob, OutOfBagSummary):
            return self._oob.n_never_left_out
        rows, row_data = self._per_row()
        never = rows.n_trees == 0
        return int(np.sum(never if row_data.weights is None else never[row_data.weights > 0]))

    @property
    def predictions(self) -> pl.DataFrame:
        """``row``, ``n_trees``, ``prediction`` and ``proba_<class>``, for each training row.

        The last two are null where no tree left the row out, or its weight is 0.
        """
        rows, _ = self._per_row()
        frame = pl.DataFrame({"n_trees": rows.n_trees}).with_row_index("row").cast(pl.Int64)
        columns = prediction_frame(
            np.nan_to_num(rows.values), self._fitted.outputs, self._threshold
        )
        is_known = frame["n_trees"] > 0
        return frame.hstack([column.zip_with(is_known, column.clear(1)) for column in columns])

    @property
    def curve(self) -> pl.DataFrame:
        """``error`` after each number ``n_trees`` of trees, which shows whether more would help.

        It is the mean squared error, or the rate at which the most probable class is wrong.
        With several targets it is their mean squared error, also if they are yes or no.
        """
        errors = pl.Series(self._oob.curve, nan_to_null=True)
        return pl.DataFrame({"n_trees": np.arange(1, len(errors) + 1), "error": errors})

    @property
    def importance(self) -> pl.DataFrame:
        """How much shuffling each ``feature`` hurts a tree, on the rows that it did not draw.

        ``mean`` and ``std`` are over the trees. ``std_error`` is that of the mean, for another
        sample of rows or of groups.
        """
        if self._fitted.importance is None:
            raise UnavailableError("oob_.importance needs a forest fitted with oob_importance=True")
        return importance_frame(self._fitted.schema.feature_names, self._fitted.importance)

    def _per_row(self) -> tuple[OutOfBagRows, RowData]:
        if isinstance(self._oob, OutOfBagSummary) or self._fitted.draw is None:
            raise UnavailableError(
                "this needs each row's out-of-bag prediction, which save leaves out; "
                "pickle keeps them"
            )
        return self._oob, self._fitted.draw[1]

    def _summary(self) -> OutOfBagSummary:
        """What `save` keeps."""
        if isinstance(self._oob, OutOfBagSummary):
            return self._oob
        curve = self._oob.curve
        return OutOfBagSummary(curve, self.metrics, self.n_never_left_out, self._threshold)

    def __repr__(self) -> str:
        scores = self._summary().metrics.items()
        shown = (f"{name}={'None' if v is None else format(v, '.4g')}" for name, v in scores)
        return f"OutOfBag({', '.join(shown)}, n_never_left_out={self.n_never_left_out})"


@dataclass(frozen=True, eq=False)
class OutOfBagRows:
    """The arrays of a `_core.OutOfBag`, in a form that pickles."""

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
    """The threshold that `metrics` were scored at."""


class UnavailableError(ValueError, AttributeError):
    """A model lacks what was asked of it. As an AttributeError, it makes `hasattr` false."""


def prediction_column(values: Floats, outputs: Outputs, threshold: Threshold | None) -> pl.Series:
    """``prediction``: the number, the label in the type that it had, or a struct of several."""
    if outputs is None:
        return pl.Series("prediction", values[:, 0])
    if isinstance(outputs, Several):
        return outputs.frame(values).to_struct("prediction")
    return outputs.series(predicted_codes(values, threshold), "prediction")


def proba_columns(values: Floats, outputs: Labels | Several) -> pl.DataFrame:
    """``proba_<class>`` for each class, or ``proba_<target>`` for the yes of each target."""
    return pl.DataFrame(dict(zip((f"proba_{n}" for n in outputs.names), values.T, strict=True)))


def prediction_frame(values: Floats, outputs: Outputs, threshold: Threshold | None) -> pl.DataFrame:
    """``prediction`` or each ``prediction_<target>``, and a classifier's probabilities."""
    if isinstance(outputs, Several):
        frame = outputs.frame(values, "prediction_")
    else:
        frame = prediction_column(values, outputs, threshold).to_frame()
    if outputs is None or task_of_outputs(outputs) == "regression":
        return frame
    return frame.hstack(proba_columns(values, outputs))


def importance_frame(features: Sequence[str], importance: Floats) -> pl.DataFrame:
    mean, std, std_error = importance
    # `fill_nan` would start polars' threads, which abort the process if memory is short.
    columns = {"feature": features, "mean": mean, "std": std, "std_error": std_error}
    return pl.DataFrame(columns, nan_to_null=True)


def prediction_expression(
    schema: Schema, predict: Callable[[pl.DataFrame], pl.Series], dtype: pl.DataType, name: str
) -> pl.Expr:
    """An expression that calls `predict` on the features of each batch of a query."""
    if schema.names is None:
        raise ValueError(
            "an expression finds columns by name, and this model was fitted on an array; "
            "fit it on a frame, or call predict"
        )

    def interruptibly(batch: pl.Series) -> pl.Series:
        return _core.call_interruptibly(
            lambda: predict(batch.struct.unnest()), _raise_if_interrupted
        )

    features = pl.struct(map(_literal_column, schema.names))
    return features.map_batches(interruptibly, dtype, is_elementwise=True).alias(name)


def _raise_if_interrupted() -> None:
    """Raises KeyboardInterrupt if the user has pressed Ctrl-C during a polars query.

    The streaming engine predicts on threads that Python's signals do not reach. But polars raises
    on any computation that starts after Ctrl-C, so a trivial one serves as the check.
    """
    pl.Series([0]).sum()


def _literal_column(name: str) -> pl.Expr:
    """The column with exactly that name, even if `pl.col` would read it as a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)

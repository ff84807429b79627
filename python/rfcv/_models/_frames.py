"""A model's outputs as polars columns and expressions."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from rfcv import _core
from rfcv._data import Labels, Schema
from rfcv._scoring import Threshold, predicted_codes
from rfcv._types import Floats


def prediction_column(
    outputs: Floats, classes: Labels | None, threshold: Threshold | None
) -> pl.Series:
    """``prediction``: the number, or the label in the type that the target had."""
    if classes is None:
        return pl.Series("prediction", outputs[:, 0])
    return classes.series(predicted_codes(outputs, threshold), "prediction")


def proba_columns(outputs: Floats, classes: Labels) -> pl.DataFrame:
    """``proba_<class>`` for each class."""
    return pl.DataFrame(dict(zip((f"proba_{n}" for n in classes.names), outputs.T, strict=True)))


def importance_frame(schema: Schema, importance: Floats) -> pl.DataFrame:
    """A row for each feature, in the model's order."""
    mean, std = importance
    # `fill_nan` would start polars' threads, which abort the process if memory is short.
    columns = {"feature": schema.feature_names, "mean": mean, "std": std}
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

    def on_batch(batch: pl.Series) -> pl.Series:
        return predict(batch.struct.unnest())

    def interruptibly(batch: pl.Series) -> pl.Series:
        return _core.call_interruptibly(lambda: on_batch(batch), _raise_if_interrupted)

    features = pl.struct(map(_exactly, schema.names))
    return features.map_batches(interruptibly, dtype, is_elementwise=True).alias(name)


def _raise_if_interrupted() -> None:
    """After Ctrl-C, any computation that polars starts within the query raises KeyboardInterrupt.

    The streaming engine predicts on threads of its own, and would wait for their whole batches.
    """
    pl.Series([0]).sum()


def _exactly(name: str) -> pl.Expr:
    """The column of that name, which `pl.col` might take for a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)

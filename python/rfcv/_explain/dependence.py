"""Partial dependence on one feature or two, and the curves of single rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data.containers import Table, as_table, is_sparse, refuse_lazy, select
from rfcv._data.conversion import as_series
from rfcv._data.dtypes import is_text
from rfcv._data.schema import Features
from rfcv._data.sparse import column_of
from rfcv._data.targets import task_of_outputs
from rfcv._fitted import Fitted, prediction_frame, proba_columns
from rfcv._runtime import Progress, row_progress

# The default resolution, by the number of features.
_RESOLUTIONS = {1: 100, 2: 25}


def partial_dependence(
    fitted: Fitted,
    X: Table,
    model: str,
    feature: str | int | Sequence[str | int],
    values: Any,
    grid_resolution: int | None,
    individual: bool,
    n_threads: int,
    progress: Progress,
) -> pl.DataFrame:
    forest, schema = fitted.forest, fitted.schema
    given = _values_by_feature(fitted, feature, values)
    if individual and len(given) > 1:
        raise ValueError("individual curves follow one feature; name one, or leave individual out")
    size = _RESOLUTIONS[len(given)] if grid_resolution is None else grid_resolution
    size = _checks.cap("grid_resolution", size)
    if individual:
        refuse_lazy(X, "the curves are matched to the rows of X")
    # A mean does not depend on the order of the rows, so a LazyFrame will do.
    X = as_table(select(X, schema.names) if schema.names and isinstance(X, pl.LazyFrame) else X)
    source = fitted.source(X, model)
    grids = {
        index: _grid(fitted, X, source, index, size) if own is None else as_series(own, "values")
        for index, own in given.items()
    }
    sources = [fitted.source_of_values(grid, index) for index, grid in grids.items()]
    with row_progress(progress, source.n_rows, forest.n_trees, "Averaging") as report:
        found = _core.partial_dependence(
            forest, source, list(grids), sources, individual, n_threads, report
        )

    axes = [pl.Series("row", np.arange(source.n_rows, dtype=np.int64))] * individual
    for index, grid in grids.items():
        name = "value" if len(grids) == 1 else f"value_{schema.feature_names[index]}"
        axes.append((grid.fill_nan(None) if grid.dtype.is_float() else grid).alias(name))
    positions = np.indices(tuple(map(len, axes))).reshape(len(axes), -1)
    points = pl.DataFrame(list(map(pl.Series.gather, axes, positions, strict=True)))
    if fitted.outputs is None or task_of_outputs(fitted.outputs) == "regression":
        return points.hstack(prediction_frame(found, fitted.outputs, None))
    return points.hstack(proba_columns(found, fitted.outputs))


def _values_by_feature(fitted: Fitted, feature: Any, values: Any) -> dict[int, Any]:
    """The position of each feature that the user named, with the values given for it."""
    if not isinstance(feature, list | tuple | np.ndarray):
        return {fitted.schema.index_of(feature): values}
    indices = list(map(fitted.schema.index_of, feature))
    if len(set(indices)) != len(indices) or len(indices) not in _RESOLUTIONS:
        raise ValueError(f"feature must be one feature or two different ones, not {feature!r}")
    if values is None or len(indices) == 1:
        return dict.fromkeys(indices, values)
    is_pair = isinstance(values, list | tuple | np.ndarray) and len(values) == 2
    if not is_pair or any(each is not None and np.ndim(each) != 1 for each in values):
        raise ValueError(
            "values must have a list for each of the two features, or None for its own"
        )
    return dict(zip(indices, values, strict=True))


def _grid(fitted: Fitted, X: Table, source: _core.Source, feature: int, size: int) -> pl.Series:
    """At most `size` of a feature's values in `X`, in order, and then a missing one."""
    rows = _core.grid_rows(fitted.forest, source, feature, min(size, source.n_rows))
    grid = _column(fitted.schema.as_read(X), feature).gather(rows)
    if not fitted.schema.is_categorical(feature):
        return grid
    # The core sorts levels as text, but an Enum and numbers have an order of their own.
    own = _column(fitted.schema.columns(X, "the model"), feature).gather(rows)
    has_order = isinstance(own.dtype, pl.Enum) or not is_text(own.dtype)
    return grid.gather(own.arg_sort(nulls_last=True)) if has_order else grid


def _column(features: Features, index: int) -> pl.Series:
    return as_series(
        column_of(features, index) if is_sparse(features) else features[:, index], "X"
    ).alias("")

"""SHAP values as an array, as a frame, and as the `Explanation` of the shap package."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from rfcv import _core
from rfcv._data.containers import Table, is_sparse
from rfcv._data.labels import Labels, spell
from rfcv._data.several import Several
from rfcv._data.shap_values import OneOutput, ShapValues
from rfcv._data.targets import task_of_outputs
from rfcv._fitted import Fitted
from rfcv._runtime import Progress, row_progress
from rfcv._types import Floats


def shap_values(
    fitted: Fitted, X: Table, model: str, n_threads: int, progress: Progress = False
) -> ShapValues:
    forest, source = fitted.forest, fitted.source(X, model)
    with row_progress(progress, source.n_rows, forest.n_trees, "Explaining") as report:
        values = _core.shap_values(forest, source, n_threads, report)
    return _described(fitted, values, forest.predict(source, n_threads))


def of_no_rows(fitted: Fitted) -> ShapValues:
    """Values that have the model's columns, and that can check an `output` before any work."""
    nothing = np.zeros((0, fitted.forest.n_outputs))
    return _described(fitted, nothing, nothing)


def _described(fitted: Fitted, values: Floats, predictions: Floats) -> ShapValues:
    schema, outputs = fitted.schema, fitted.outputs
    has_names = schema.names is not None or schema.positions is not None
    values = values.reshape(len(predictions), len(schema.dtypes), fitted.forest.n_outputs)
    is_calibrated = _core.calibration(fitted.forest) is not None
    return ShapValues(
        values,
        schema.feature_names if has_names else None,
        Labels(np.array(outputs.names, object)) if isinstance(outputs, Several) else outputs,
        are_classes=isinstance(outputs, Labels),
        are_probabilities=task_of_outputs(outputs) == "classification",
        base_values=fitted.expected_value,
        predictions=predictions,
        calibration=predictions - fitted.expected_value - values.sum(1) if is_calibrated else None,
        are_levels=_core.categorical_features(fitted.forest),
    )


def as_explanation(fitted: Fitted, X: Table, compute: Callable[[], OneOutput]) -> Any:
    """`compute` is called only once the package is known to be there."""
    try:
        from shap import Explanation
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "shap_explanation needs the shap package: pip install shap", name=error.name
        ) from error

    one, names = compute(), fitted.schema.feature_names
    cells: Any = fitted.schema.as_read(X)
    cells = cells.toarray() if is_sparse(cells) else cells
    shown = None
    if isinstance(cells, pl.DataFrame):
        cells, shown = map(np.column_stack, zip(*map(_cells_for_shap, cells), strict=True))
    return Explanation(one.values, one.base_values, cells, shown, feature_names=names)


def _cells_for_shap(column: pl.Series) -> tuple[Any, Any]:
    """A column as the floats that shap colours and sorts by, and as what it should print."""
    column = column.alias("")
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64).to_numpy()
        return numbers, numbers
    ranks = column.rank("dense").cast(pl.Float64).fill_null(0).to_numpy()
    return ranks, np.array(spell(column, "(missing)"), object)

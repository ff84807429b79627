"""SHAP values, partial dependence and permutation importance: calls to the core, and results."""

import polars as pl
from numpy.typing import ArrayLike

from rfcv import _checks, _core
from rfcv._data.containers import Table, as_table, is_sparse, select, with_names
from rfcv._data.conversion import as_series
from rfcv._data.roles import Data
from rfcv._data.sparse import column_of
from rfcv._data.targets import task_of_outputs
from rfcv._fitted import Fitted, importance_frame, prediction_frame, proba_columns
from rfcv._runtime import Progress, progress_bar, row_progress
from rfcv._scoring.scorer import Scorer
from rfcv._types import Floats

MAX_PREDICTIONS = 2**23
"""Features are shuffled in batches whose predictions are about this many numbers."""


def shap_values(fitted: Fitted, source: _core.Source, n_threads: int, progress: Progress) -> Floats:
    with row_progress(progress, source.n_rows, fitted.forest.n_trees, "Explaining") as report:
        values = _core.shap_values(fitted.forest, source, n_threads, report)
    shape = source.n_rows, len(fitted.schema.dtypes)
    values = values.reshape(shape if fitted.outputs is None else (*shape, len(fitted.outputs)))
    if fitted.schema.names is None and fitted.schema.positions is None:
        return values
    return with_names(values, tuple(fitted.schema.feature_names))


def partial_dependence(
    fitted: Fitted,
    X: Table,
    model: str,
    feature: str | int,
    values: ArrayLike | pl.Series | None,
    grid_resolution: int,
    n_threads: int,
    progress: Progress,
) -> pl.DataFrame:
    forest, schema, index = fitted.forest, fitted.schema, fitted.schema.index_of(feature)
    size = _checks.cap("grid_resolution", grid_resolution)
    # A mean does not depend on the order of the rows, so a LazyFrame will do.
    X = as_table(select(X, schema.names) if schema.names and isinstance(X, pl.LazyFrame) else X)
    source = fitted.source(X, model)
    if values is None:
        features = schema.as_read(X)
        cells = column_of(features, index) if is_sparse(features) else features[:, index]
        column = as_series(cells, "X")
        values = column.gather(_core.grid_rows(forest, source, index, min(size, len(column))))
    shown = as_series(values, "values")
    grid = fitted.source_of_values(shown, index)
    with row_progress(progress, source.n_rows, forest.n_trees, "Averaging") as report:
        means = _core.partial_dependence(forest, source, index, grid, n_threads, report)
    shown = shown.fill_nan(None) if shown.dtype.is_float() else shown
    if fitted.outputs is None or task_of_outputs(fitted.outputs) == "regression":
        return shown.to_frame("value").hstack(prediction_frame(means, fitted.outputs, None))
    return shown.to_frame("value").hstack(proba_columns(means, fitted.outputs))


def permutation_importance(
    fitted: Fitted,
    source: _core.Source,
    data: Data,
    scorer: Scorer,
    threshold: object,
    n_repeats: int,
    seed: int,
    n_threads: int,
    progress: Progress,
) -> pl.DataFrame:
    name, scorer = scorer.ranking, scorer.only(scorer.ranking)

    def signed_score(outputs: Floats) -> float:
        """The score of the model's outputs, signed so that greater is better."""
        scores = scorer.score_rows(fitted.predicted(outputs, data, threshold), data)
        if (value := scores.values[name]) is None:
            raise ValueError(
                f"{name} is undefined on these rows, as {scores.reasons[name]}; "
                "give more rows or another scoring"
            )
        return scorer.direction(name) * value

    n_shuffles = n_repeats * len(fitted.schema.dtypes)
    with progress_bar(progress, n_shuffles, "Shuffling", "shuffle") as report:
        importance = _core.permutation_importance(
            fitted.forest,
            source,
            data.weights,
            n_repeats,
            seed,
            signed_score,
            MAX_PREDICTIONS,
            n_threads,
            report,
        )
    return importance_frame(fitted.schema, importance)

"""Shapley values and partial dependence."""

from __future__ import annotations

import polars as pl
from numpy.typing import ArrayLike

from rfcv import _checks, _core
from rfcv._data import Table, as_series, as_table, select, with_names
from rfcv._models._base import Model
from rfcv._models._frames import prediction_column, proba_columns
from rfcv._models._overrides import refuse_to_bypass
from rfcv._running import Progress, row_progress, thread_count
from rfcv._types import Floats


class Explaining(Model):
    """What a model's predictions are made of."""

    def shap_values(self, X: Table, *, progress: Progress = "auto") -> Floats:
        """Divide each row's prediction, less `expected_value_`, among the features.

        These are the exact Shapley values of path-dependent TreeSHAP: where a feature is
        withheld, a row follows both branches in proportion to their training weight.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array or list of rows
            As in `predict`.
        progress : bool or "auto", default="auto"
            As in `fit`.

        Returns
        -------
        ndarray
            (rows, features), with the features in the model's order. A classifier explains
            `predict_proba`, and gives (rows, features, classes).

        Examples
        --------
        >>> import numpy as np, rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(tosses, "response")
        >>> values = forest.shap_values(tosses)
        >>> values.shape
        (1000, 3, 2)
        >>> np.allclose(forest.expected_value_ + values.sum(axis=1), forest.predict_proba(tosses))
        True
        """
        refuse_to_bypass(self, "shap_values")
        fitted, n_threads = self._state, thread_count(self.n_jobs)
        source = fitted.source(X, type(self).__name__)
        with row_progress(progress, source.n_rows, fitted.forest.n_trees, "Explaining") as report:
            values = _core.shap_values(fitted.forest, source, n_threads, report)
        shape = source.n_rows, len(fitted.schema.dtypes)
        values = values.reshape(shape if fitted.classes is None else (*shape, len(fitted.classes)))
        if fitted.schema.names is None and fitted.schema.positions is None:
            return values
        return with_names(values, tuple(fitted.schema.feature_names))

    @property
    def expected_value_(self) -> float | Floats:
        """The prediction with every feature withheld: a number, or a probability per class."""
        fitted = self._state
        expected = _core.expected_value(fitted.forest)
        return float(expected[0]) if fitted.classes is None else expected

    def partial_dependence(
        self,
        X: Table,
        feature: str | int,
        *,
        values: ArrayLike | pl.Series | None = None,
        grid_resolution: int = 100,
        progress: Progress = "auto",
    ) -> pl.DataFrame:
        """Return the mean prediction over the rows of `X`, with `feature` set to each of a grid.

        Unlike scikit-learn's default for regression forests, it is exactly that mean, and not
        one over the training weight. The grid holds only values that occur in `X`.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array or list of rows
            As in `predict`.
        feature : str or int
            A feature's name or position.
        values : list, array or Series, optional
            The grid. The default is the feature's distinct values in `X`, in order, less levels
            that the model never saw, and then null if it has missing ones.
        grid_resolution : int, default=100
            Of more distinct values than this, the default grid takes the most common levels, or
            ordered values spread like quantiles.
        progress : bool or "auto", default="auto"
            As in `fit`.

        Returns
        -------
        DataFrame
            ``value``, and ``prediction`` or ``proba_<class>`` for each class.

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> forest = rfcv.RandomForestRegressor(min_samples_leaf=20).fit(tosses, "inst")
        >>> forest.partial_dependence(tosses, "volt").columns
        ['value', 'prediction']
        """
        refuse_to_bypass(self, "partial_dependence")
        fitted, n_threads = self._state, thread_count(self.n_jobs)
        forest, index = fitted.forest, fitted.schema.index_of(feature)
        size = _checks.cap("grid_resolution", grid_resolution)
        schema, name = fitted.schema, type(self).__name__
        # A mean does not depend on the order of the rows, so a LazyFrame will do.
        X = as_table(select(X, schema.names) if schema.names and isinstance(X, pl.LazyFrame) else X)
        source = fitted.source(X, name)
        if values is None:
            column = as_series(schema.as_read(X)[:, index], "X")
            values = column.gather(_core.grid_rows(forest, source, index, min(size, len(column))))
        shown = as_series(values, "values")
        grid = fitted.source_of_values(shown, index)
        with row_progress(progress, source.n_rows, forest.n_trees, "Averaging") as report:
            means = _core.partial_dependence(forest, source, index, grid, n_threads, report)
        shown = shown.fill_nan(None) if shown.dtype.is_float() else shown
        if fitted.classes is None:
            return shown.to_frame("value").hstack([prediction_column(means, None, None)])
        return shown.to_frame("value").hstack(proba_columns(means, fitted.classes))

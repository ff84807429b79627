"""The methods that explain a fitted model: SHAP values, partial dependence and importance."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from rfcv import _checks
from rfcv._data.containers import ColumnLike, Table
from rfcv._data.shap_values import ShapValues
from rfcv._explain.dependence import partial_dependence
from rfcv._explain.importance import (
    DEFAULT_REPEATS,
    FeatureGroups,
    Shuffling,
    permutation_importance,
)
from rfcv._explain.shap import as_explanation, of_no_rows, shap_values
from rfcv._fitted import Fitted, prediction_expression
from rfcv._models.base import Model, resolve_test_rows
from rfcv._models.protocol import refuse_to_bypass
from rfcv._runtime import Progress, RandomState, resolve_seed, thread_count
from rfcv._scoring.metrics import Scoring
from rfcv._scoring.several import scorer_for
from rfcv._types import Floats


class ExplainedModel(Model):
    """A model with its explanations. The classes of both tasks extend it."""

    def shap_values(self, X: Table, *, progress: Progress = "auto") -> Floats:
        """Divide each row's prediction, less `expected_value_`, among the features.

        These are the exact Shapley values of path-dependent TreeSHAP: where a feature is
        withheld, a row follows both branches in proportion to their training weight.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            As in `predict`.
        progress : bool or "auto", default="auto"
            As in `fit`.

        Returns
        -------
        ndarray
            (rows, features), with the features in the model's order. A classifier explains
            `predict_proba` as it is before any calibration, and gives (rows, features, classes).
            Several targets give (rows, features, targets).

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
        return self._shap_values(self._require_fitted(), X, progress).to_array()

    def _shap_values(self, fitted: Fitted, X: Table, progress: Progress) -> ShapValues:
        return shap_values(fitted, X, type(self).__name__, thread_count(self.n_jobs), progress)

    def shap_frame(
        self, X: Table, output: object = None, *, progress: Progress = "auto"
    ) -> pl.DataFrame:
        """Return the `shap_values` of one class or target, with a row for each row of `X`.

        Parameters
        ----------
        X, progress
            As in `shap_values`.
        output : optional
            The class to explain, or the name of one of several targets. The default is the second
            of two classes, or each row's most probable of more.

        Returns
        -------
        DataFrame
            ``output`` if there is a choice, ``base_value``, ``shap_<feature>`` for each feature,
            ``calibration`` if the model has one, and ``prediction`` or a classifier's ``proba``.
            The last is the sum of the numbers before it.

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> tree = rfcv.DecisionTreeClassifier(max_depth=3).fit(tosses, "response")
        >>> tree.shap_frame(tosses, "head").columns
        ['output', 'base_value', 'shap_inst', 'shap_volt', 'shap_water', 'proba']
        """
        fitted = self._fitted_with_output("shap_frame", output)
        return self._shap_values(fitted, X, progress).of(output).to_frame()

    def shap_expr(self, output: object = None) -> pl.Expr:
        """Return `shap_frame` as a polars struct named ``shap``.

        It works in eager, lazy and streaming queries, and keeps the model as it is now.
        """
        fitted, n_threads = self._fitted_with_output("shap_expr", output), thread_count(self.n_jobs)

        def explain(batch: pl.DataFrame) -> pl.Series:
            values = shap_values(fitted, batch, "the model", n_threads)
            return values.of(output).to_frame().to_struct()

        fields = of_no_rows(fitted).of(output).to_frame().schema
        return prediction_expression(fitted.schema, explain, pl.Struct(fields), "shap")

    def shap_explanation(
        self, X: Table, output: object = None, *, progress: Progress = "auto"
    ) -> Any:
        """Return `shap_frame` as a ``shap.Explanation``, for the plots of the shap package."""
        fitted = self._fitted_with_output("shap_explanation", output)
        return as_explanation(fitted, X, lambda: self._shap_values(fitted, X, progress).of(output))

    def _fitted_with_output(self, method: str, output: object) -> Fitted:
        """Refuses a call that would fail, before it computes any values."""
        refuse_to_bypass(self, method)
        fitted = self._require_fitted()
        of_no_rows(fitted).of(output)
        return fitted

    @property
    def expected_value_(self) -> float | Floats:
        """The prediction with every feature withheld, and before any calibration.

        It is a number, or one for each class.
        """
        fitted = self._require_fitted()
        expected = fitted.expected_value
        return float(expected[0]) if fitted.outputs is None else expected.copy()

    def partial_dependence(
        self,
        X: Table,
        feature: str | int | Sequence[str | int],
        *,
        values: ArrayLike | pl.Series | Sequence[Any] | None = None,
        grid_resolution: int | None = None,
        individual: bool = False,
        progress: Progress = "auto",
    ) -> pl.DataFrame:
        """Return the mean prediction over the rows of `X`, with `feature` set to each of a grid.

        Unlike scikit-learn's default for regression forests, it is exactly that mean, and not
        one over the training weight. The grid holds only values that occur in `X`.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            As in `predict`.
        feature : str or int, or a list of two
            A feature's name or position. Two features take every pair of their values.
        values : list, array or Series, optional
            The grid. The default is the feature's distinct values in `X`, in order, less levels
            that the model never saw, and then null if it has missing ones. For two features it is
            a list of two grids, of which either may be None.
        grid_resolution : int, optional
            Of more distinct values than this, the default grid takes the most common levels, or
            ordered values spread like quantiles. The default is 100, or 25 for each of two.
        individual : bool, default=False
            Whether to give each row's own predictions in place of their mean. These are also known
            as individual conditional expectation (ICE) curves.
        progress : bool or "auto", default="auto"
            As in `fit`.

        Returns
        -------
        DataFrame
            ``value``, and ``prediction`` or ``proba_<class>`` for each class. Two features each
            have a ``value_<feature>``. Individual curves start with the position of their ``row``.

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> forest = rfcv.RandomForestRegressor(min_samples_leaf=20).fit(tosses, "inst")
        >>> forest.partial_dependence(tosses, "volt").columns
        ['value', 'prediction']
        """
        refuse_to_bypass(self, "partial_dependence")
        fitted, n_threads = self._require_fitted(), thread_count(self.n_jobs)
        name, individual = type(self).__name__, _checks.flag("individual", individual)
        return partial_dependence(
            fitted, X, name, feature, values, grid_resolution, individual, n_threads, progress
        )

    def permutation_importance(
        self,
        X: Table,
        y: ColumnLike,
        *,
        scoring: Scoring = None,
        feature_groups: FeatureGroups | None = None,
        n_repeats: int = DEFAULT_REPEATS,
        pos_label: object = None,
        sample_weight: ColumnLike | None = None,
        random_state: RandomState = 0,
        progress: Progress = "auto",
    ) -> pl.DataFrame:
        """Measure how much worse the model scores when each feature is shuffled.

        Give it held-out rows: on its training rows, a deep tree depends on noise too.

        Parameters
        ----------
        X, y, sample_weight, progress
            As in `fit`.
        scoring : str, or dict of one name to a `Metric`, optional
            The default is brier or rmse, where scikit-learn's is accuracy or R².
        feature_groups : dict of name to features, optional
            Features to shuffle together, by name, position or polars selector. Each group gets one
            row in place of those of its features.
        n_repeats : int, default=5
            How often each feature is shuffled.
        pos_label : optional
            As in `evaluate`.
        random_state : int, NumPy generator or None, default=0
            The seed of the shuffles.

        Returns
        -------
        DataFrame
            ``feature``, and the ``mean`` and ``std`` of the change over the repeats. It is
            positive when the feature helps, whichever way the metric points. ``std_error`` is that
            of the mean, for another sample of independent rows.

        Examples
        --------
        >>> import rfcv
        >>> train, test = rfcv.train_test_split(rfcv.datasets.coin_toss())
        >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(train, "response")
        >>> forest.permutation_importance(test, "response").sort("mean")["feature"][-1]
        'inst'
        """
        refuse_to_bypass(self, "permutation_importance")
        fitted, n_repeats = self._require_fitted(), _checks.count("n_repeats", n_repeats)
        data = resolve_test_rows(X, y, sample_weight, fitted.outputs, fitted.schema)
        scorer = scorer_for(data, scoring, pos_label)
        source = fitted.source(data.table_for(fitted.schema), type(self).__name__)
        if scoring is not None and len(scorer.names) > 1:
            raise ValueError(f"scoring must be one metric here, not {scorer.names}")
        scorer, seed = scorer.only(scorer.ranking), resolve_seed(random_state)
        shuffling = Shuffling(scorer, feature_groups, n_repeats, seed, with_errors=True)
        threshold, n_threads = getattr(self, "threshold", None), thread_count(self.n_jobs)
        return permutation_importance(
            fitted, source, data, threshold, shuffling, n_threads, progress
        )

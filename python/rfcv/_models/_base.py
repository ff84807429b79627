"""What all four models do: fit, score, and describe their columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._cluster import Cluster
from rfcv._data import (
    ColumnChoice,
    ColumnLike,
    Data,
    Labels,
    Needs,
    Selection,
    Table,
    Task,
    column_names,
    describe_features,
    encode,
    select,
)
from rfcv._diagnostics import resolve
from rfcv._display._text import paragraph
from rfcv._models import _params
from rfcv._models._evaluation import Evaluation, call_predict
from rfcv._models._fitted import Criterion, Fitted, Training
from rfcv._models._overrides import PREDICTING, overrides
from rfcv._models._params import MaxFeatures, Size
from rfcv._models._problem import Growth, Problem, ranges
from rfcv._models._protocol import Estimator, UnavailableError, not_fitted
from rfcv._running import Progress, RandomState, progress_bar, resolve_seed, thread_count
from rfcv._scoring import Scoring, Threshold, scorer_for
from rfcv._types import Floats


class Model(Estimator):
    """A tree or a forest, of either task.

    `fit` is `resolve`, `_encode`, `_grow` and `_adopt`. Validation calls them apart, to encode a
    table once for many fits. A subclass adds parameters in `_settings`, and fitted state in
    `_complete`.
    """

    _task: ClassVar[Task]
    _criteria: ClassVar[dict[str, Criterion]]
    _score_name: ClassVar[str]

    criterion: str
    max_depth: int | None
    min_samples_split: Size
    min_samples_leaf: Size
    min_weight_fraction_leaf: float
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    max_features: MaxFeatures
    features: Selection
    categorical_features: Selection
    random_state: RandomState
    n_jobs: int | None

    _fitted: Fitted | None = None

    def fit(
        self,
        X: Table,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        *,
        groups: ColumnLike | None = None,
        progress: Progress = "auto",
        client: Any = None,
    ) -> Self:
        """Grow the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array or list of rows
            The features, and perhaps `y`, `sample_weight` and `groups`, which are left out of them.
        y : column name, polars expression, Series or 1-D array
            The target.
        sample_weight : as `y`, optional
            Each row's weight in impurities and leaves. A row of weight 0 is as if absent.
        groups : as `y`, optional
            What each row belongs to, such as a patient. A forest draws whole groups, so that
            its out-of-bag error is the error on new ones; a tree keeps them whole in ``cp_cv``.
        progress : bool or "auto", default="auto"
            "auto" shows a bar after two seconds, in a terminal or a notebook.
        client : dask.distributed.Client, optional
            A cluster to grow ranges of the trees on. The model is the same, bit for bit.

        Returns
        -------
        self
        """
        data = resolve(X, y, self._task, self._needs(X), sample_weight=sample_weight, groups=groups)
        params = self._core_params(data.target.classes)
        return self._fit_prepared(self._encode(data), params, progress, client)

    def _needs(self, X: Table) -> Needs:
        return Needs(choices=(self._columns(),))

    def _encode(self, data: Data) -> Training:
        return Training.encode(data, self._columns(), thread_count(self.n_jobs))

    def _columns(self) -> ColumnChoice:
        return ColumnChoice(self.features, self.categorical_features)

    def _core_params(self, classes: Labels | None, **changes: Any) -> _core.Params:
        """Every parameter, checked. Unless `random_state` is a number, each call draws a seed."""
        return _core.Params(**(self._settings(classes) | changes))

    def _settings(self, classes: Labels | None) -> dict[str, Any]:
        """The arguments of `_core.Params`."""
        own = {"criterion": self._criterion(), "seed": resolve_seed(self.random_state)}
        return _params.growth_settings(self) | own

    def _criterion(self) -> Criterion:
        return self._criteria[_checks.choice("criterion", self.criterion, list(self._criteria))]

    def _fit_prepared(
        self, training: Training, params: _core.Params, progress: Progress, client: Any = None
    ) -> Self:
        with progress_bar(progress, self._n_trees(), "Fitting") as report:
            if client is None:
                forest = self._grow(training, params, report)
            else:
                forest = self._grow_on(Cluster(client), training, params, report)
        return self._adopt(training, params, forest, progress)

    def _n_trees(self) -> int:
        return 1

    def _grow(
        self, training: Training, params: _core.Params, report: Callable[[int], None] | None
    ) -> _core.Forest:
        n_threads = thread_count(self.n_jobs)
        return _core.Forest.fit(training.dataset, params, n_threads, report, training.rows)

    def _grow_on(
        self,
        cluster: Cluster,
        training: Training,
        params: _core.Params,
        report: Callable[[int], None] | None,
    ) -> _core.Forest:
        growth = cluster.share(Growth(self._columns(), params, training.rows))
        # Workers follow what was decided about the columns here, and so repeat no warning.
        schemas = {self._columns().key(): training.schema}
        problem = cluster.share(Problem(replace(training.data, schemas=schemas)))
        parts = ranges(self._n_trees(), cluster.count_pieces())
        futures = cluster.submit(Growth.grow, [(growth, problem, trees) for trees in parts])
        steps = [stop - start for start, stop in parts]
        return _core.Forest.concat(list(cluster.results(futures, steps, report)))

    def _adopt(
        self,
        training: Training,
        params: _core.Params,
        forest: _core.Forest,
        progress: Progress = False,
    ) -> Self:
        """Become the model of `forest`, which was grown from `training` and `params`."""
        classes = training.data.target.classes
        if classes is not None and forest.classes and len(forest.classes) < len(classes):
            classes = classes.take(forest.classes)
        fitted = Fitted(forest, self._criterion(), training.schema, classes)
        self._fitted = self._complete(fitted, training, params, progress)
        return self

    def _complete(
        self, fitted: Fitted, training: Training, params: _core.Params, progress: Progress
    ) -> Fitted:
        """Add whatever can be worked out only while the training rows are at hand."""
        return fitted

    @property
    def _state(self) -> Fitted:
        """Read this once per call: another thread may be fitting."""
        if self._fitted is None:
            raise not_fitted(self)
        return self._fitted

    def _outputs(self, fitted: Fitted, X: Table) -> Floats:
        return fitted.predict(X, type(self).__name__, thread_count(self.n_jobs))

    def _leaves(self, X: Table) -> NDArray[np.int64]:
        fitted = self._state
        source = fitted.source(X, type(self).__name__)
        return fitted.forest.apply(source, thread_count(self.n_jobs))

    def _threshold(self, fitted: Fitted) -> Threshold | None:
        return None

    def evaluate(
        self,
        X: Table,
        y: ColumnLike,
        *,
        scoring: Scoring = None,
        pos_label: object = None,
        sample_weight: ColumnLike | None = None,
    ) -> dict[str, float | None]:
        """Score the model on some rows.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. A class that the model never saw has probability 0.
        scoring : str, list of str, or dict of name to `Metric`, optional
            The default is accuracy, roc_auc and brier, or rmse, mae and r2.
        pos_label : optional
            The class that metrics such as recall are about. Labels such as 0 and 1 need none.

        Returns
        -------
        dict
            Each metric's value, or None where it is undefined on these rows.
        """
        if overrides(self) & PREDICTING:
            return self._evaluate_overrides(X, y, scoring, pos_label, sample_weight)
        fitted = self._state
        test = self._evaluation(fitted, X, y, scoring, pos_label, sample_weight)
        return test.score(fitted.forest.predict(test.source, thread_count(self.n_jobs))).values

    def _evaluate_overrides(
        self,
        X: Table,
        y: ColumnLike,
        scoring: Scoring,
        pos_label: object,
        sample_weight: ColumnLike | None,
    ) -> dict[str, float | None]:
        """`evaluate` through the public methods, which get X less the columns with a role."""
        model: Any = self
        classes = None
        if self._task == "classification":
            classes = encode(model.classes_, "classes_", keep_spelling=True).labels
        needs = Needs(choices=(None,))
        data = resolve(
            X, y, self._task, needs, sample_weight=sample_weight, is_new=True, classes=classes
        )
        X, features = data.table, set(getattr(self, "feature_names_in_", ()))
        if (names := column_names(X)) is not None:
            X = select(X, [name for name in names if name in features or name not in data.roles])
        values, labels = call_predict(self, X, data)
        scorer = scorer_for(data, scoring, pos_label)
        return scorer.score(data.target.values, values, data.weights, labels=labels).values

    def _evaluation(
        self,
        fitted: Fitted,
        X: Table,
        y: ColumnLike,
        scoring: Scoring,
        pos_label: object,
        sample_weight: ColumnLike | None,
    ) -> Evaluation:
        data = resolve(
            X,
            y,
            self._task,
            Needs(others=(fitted.schema.names,)),
            sample_weight=sample_weight,
            is_new=True,
            classes=fitted.classes,
        )
        scorer = scorer_for(data, scoring, pos_label)
        source = fitted.source(data.table_for(fitted.schema), type(self).__name__)
        return Evaluation(data, source, scorer, self._threshold(fitted))

    def score(self, X: Table, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Return a classifier's accuracy or a regressor's R², which is NaN for a constant `y`."""
        [score] = self.evaluate(
            X, y, scoring=self._score_name, sample_weight=sample_weight
        ).values()
        return np.nan if score is None else score

    @property
    def n_features_in_(self) -> int:
        """The number of features; for a model fitted on an array, that array's width."""
        return self._state.schema.n_inputs

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The features' names. Only a model fitted on a frame has them."""
        names = self._state.schema.names
        if names is None:
            raise UnavailableError("feature_names_in_ needs a model that was fitted on a frame")
        return np.array(names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Iterable[str] | None) -> None:
        # shap assigns None before it passes arrays, which a model takes by position in any case.
        if names is not None and tuple(names) != self._state.schema.names:
            raise ValueError("a model's features cannot be renamed; rename the columns of X")

    @property
    def left_out_(self) -> dict[str, str]:
        """The columns that are no features, each with the reason.

        Those that ``features=`` did not pick are not listed.
        """
        return dict(self._state.schema.left_out)

    def __str__(self) -> str:
        if (fitted := self._fitted) is None:
            return repr(self)
        return "\n".join(
            [
                repr(self),
                *paragraph(describe_features(len(fitted.schema.dtypes), fitted.schema.left_out)),
            ]
        )

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity, for each of `n_features_in_`.

        On an array it follows the array's columns, with 0 for those that are no features.
        It favours columns with many values, even useless ones; permutation importance does not.
        """
        fitted, n_threads = self._state, thread_count(self.n_jobs)
        shares = _core.impurity_importance(fitted.forest, fitted.criterion, n_threads)
        if fitted.schema.positions is None:
            return shares
        by_column = np.zeros(fitted.schema.n_inputs)
        by_column[list(fitted.schema.positions)] = shares
        return by_column

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

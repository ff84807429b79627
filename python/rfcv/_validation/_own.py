"""rfcv's own trees and forests."""

from __future__ import annotations

import copy
from typing import Any, Self

from rfcv import _core
from rfcv._data import ColumnChoice, Data, Needs, Schema, Table, Task
from rfcv._diagnostics import read_features
from rfcv._models import Model, Pruning, Training, clone
from rfcv._scoring import Threshold, predicted_codes, resolve_threshold, with_all_classes
from rfcv._splitting import plan_for
from rfcv._types import Codes
from rfcv._validation._learner import InnerCV, Learner, Predicted

_EXTRAS = ("oob_score", "oob_importance", "store_quantiles")
_FEW_TREES = 5


class OwnLearner(Learner):
    """Groups and weights reach its draw, its impurities and its own folds."""

    estimator: Model

    @property
    def task(self) -> Task:
        return self.estimator._task

    @property
    def n_jobs(self) -> int | None:
        return self.estimator.n_jobs

    @property
    def n_trees(self) -> int:
        return int(self.estimator._n_trees())

    @property
    def scores_oob(self) -> bool:
        return bool(getattr(self.estimator, "oob_score", False))

    @property
    def is_plain(self) -> bool:
        """Whether a fit is only a matter of growing trees, with no folds of its own."""
        return self._cp_cv is None

    @property
    def _cp_cv(self) -> Any:
        return self.estimator._cp_folds() if isinstance(self.estimator, Pruning) else None

    @property
    def columns(self) -> ColumnChoice:
        return self.estimator._columns()

    def needs(self, X: Table) -> Needs:
        return self.estimator._needs(X)

    def params(self, data: Data) -> _core.Params:
        return self.estimator._core_params(data.target.classes)

    def threshold(self, data: Data) -> Threshold | None:
        threshold, classes = getattr(self.estimator, "threshold", None), data.target.classes
        return None if classes is None else resolve_threshold(threshold, classes.values)

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        self.params(data)
        if not self.is_plain:
            plan_for(data, inner_cv(self._cp_cv), 0, "cp_cv")

    def _schema(self, data: Data) -> Schema:
        return data.schemas.get(self.columns.key()) or read_features(data, self.columns, 1)[0]

    def inputs(self, data: Data) -> Table:
        return self._schema(data).as_read(data.table)

    def features_used(self, data: Data) -> tuple[int, dict[str, str]]:
        schema = self._schema(data)
        return len(schema.dtypes), dict(schema.left_out)

    def input_names(self, data: Data) -> list[str]:
        return list(self._schema(data).feature_names)

    def cheaper(self) -> Self:
        if self.n_trees <= _FEW_TREES:
            return self
        extras = {name: False for name in _EXTRAS if hasattr(self.estimator, name)}
        n_trees = max(_FEW_TREES, self.n_trees // 10)
        return type(self)(self._stand_in(n_estimators=n_trees, **extras))

    def inner_folds(self, inner_cv: InnerCV) -> dict[str, Any]:
        return {} if self.is_plain else {"cp_cv": inner_cv(self._cp_cv)}

    def fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Self:
        model = self._stand_in(n_jobs=n_threads, **self.inner_folds(inner_cv))
        model._fit_prepared(model._encode(data), self.params(data), progress=False)
        return self._fitted_as(model)

    def adopt(
        self,
        training: Training,
        rows: Codes,
        params: _core.Params,
        forest: _core.Forest,
        n_threads: int,
        in_full: bool = True,
    ) -> Self:
        """The fitted learner whose trees were grown on `rows`. Unless in full, it only predicts."""
        extras = [] if in_full else [name for name in _EXTRAS if hasattr(self.estimator, name)]
        model = self._stand_in(n_jobs=n_threads, **dict.fromkeys(extras, False))
        return self._fitted_as(model._adopt(training.on(rows), params, forest))

    def _stand_in(self, **settings: Any) -> Model:
        """A copy with settings that hold only while it is fitted."""
        model = copy.copy(self.estimator)
        # `set_params` would refuse those that a subclass's constructor does not list.
        vars(model).update(settings)
        return model

    def _fitted_as(self, stand_in: Model) -> Self:
        model = clone(self.estimator)
        model._fitted = stand_in._state
        return type(self)(model)

    def predict(self, data: Data, n_threads: int) -> Predicted:
        fitted, n_classes = self.estimator._state, data.target.n_classes
        X = data.table_for(fitted.schema)
        if data.is_new:
            own = fitted.predict(X, self.name, n_threads)
        else:
            own = fitted.forest.predict(fitted.schema.source(X, self.name), n_threads)
        values = with_all_classes(own, fitted.forest.classes, n_classes)
        if n_classes is None or n_classes <= 2:
            return Predicted(values, self.threshold(data))
        # A model has a threshold here only if these rows bring a class that it never saw.
        threshold = self.estimator._threshold(fitted)
        return Predicted(values, labels=threshold and predicted_codes(own, threshold))

    def check_columns(self, train: Data, test: Data) -> None:
        schema = self._schema(train)
        schema.source(test.table_for(schema), self.name)

    def n_leaves(self) -> int:
        return self.estimator._state.forest.n_leaves

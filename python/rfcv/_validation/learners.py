"""What validation needs of an estimator, and how rfcv's own models provide it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import polars as pl

from rfcv._data.containers import ColumnLike, Table
from rfcv._data.roles import ColumnChoice, Data, Needs, Role
from rfcv._data.schema import Schema
from rfcv._data.targets import Task
from rfcv._diagnostics.intake import infer_schemas, read_features, resolve
from rfcv._explain.importance import Shuffling, permutation_importance
from rfcv._fit import NO_ROWS, FitRows, FitSpec, InnerCV, Problem, Wanted, cp_folds, fit_all
from rfcv._fitted import Fitted
from rfcv._models.base import Model, fitted_of, needs_of, spec_of, task_of, with_fitted
from rfcv._models.forest import ForestRegressor, stored_quantiles
from rfcv._models.protocol import clone
from rfcv._models.tree import Tree
from rfcv._scoring.predictions import Predicted
from rfcv._splitting.plan import needs_of_cv, plan_for
from rfcv._types import Floats

_FEW_TREES = 5


class Learner(ABC):
    """An estimator as validation sees it. `fit` leaves it alone, and returns a fitted copy."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    @abstractmethod
    def task(self) -> Task | None:
        """The estimator's task, or None if it must be inferred from the target."""

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    @property
    def may_have_leaves(self) -> bool:
        """False if `n_leaves` is sure to be None after a fit."""
        return True

    @property
    def n_jobs(self) -> int | None:
        """The threads that the estimator asks rfcv to use."""
        return None

    @abstractmethod
    def needs(self, X: Table) -> Needs:
        """The columns of `X` that fitting will read."""

    @abstractmethod
    def check(self, data: Data, inner_cv: InnerCV) -> None:
        """Raise whatever can be known to be wrong without fitting."""

    @abstractmethod
    def check_columns(self, train: Data, test: Data) -> None:
        """Raise if a model fitted on `train` could not read `test`."""

    def inputs(self, data: Data) -> tuple[Table, list[str] | None]:
        """The columns that the estimator learns from, and their names if the table lacks them."""
        return data.X, None

    def features_used(self, data: Data) -> tuple[int | None, dict[str, str]]:
        """The number of features, if `X` has columns, and why each other column is left out."""
        shape: tuple[int, ...] = getattr(data.X, "shape", ())
        left_out = {name: role.reason for name, role in data.roles.items()}
        return (shape[1] if len(shape) == 2 else None), left_out

    def cheaper(self) -> Self:
        """A learner that relies on much the same columns, but is quicker to fit if possible."""
        return self

    def with_quantiles(self) -> Self:
        """A learner whose fitted copies can `predict_quantiles`."""
        raise ValueError(
            f"quantiles need RandomForestRegressor or ExtraTreesRegressor, or a search of one, "
            f"and not {self.name}"
        )

    def predict_quantiles(self, data: Data, levels: list[float], n_threads: int) -> Floats:
        raise NotImplementedError

    @property
    def has_own_trees(self) -> bool:
        """Whether fitted copies predict by rfcv's trees alone, as `importance` needs."""
        return False

    def importance(self, data: Data, shuffling: Shuffling, n_threads: int) -> pl.DataFrame:
        raise NotImplementedError

    def inner_folds(self, inner_cv: InnerCV) -> dict[str, Any]:
        """The estimator's own `cv` or `cp_cv` by name, adapted to an outer split's rows."""
        return {}

    @abstractmethod
    def fit(self, problem: Problem, rows: FitRows, n_threads: int) -> Self: ...

    @abstractmethod
    def predict(self, data: Data, n_threads: int) -> Predicted: ...

    @abstractmethod
    def n_leaves(self) -> int | None:
        """The size of a fitted model, if it is made of trees."""

    def chosen(self) -> dict[str, Any] | None:
        """The parameters that won, if this is a fitted search."""
        return None


class OwnLearner(Learner):
    """One of rfcv's models. Unlike other estimators, it is also given the groups."""

    estimator: Model

    @property
    def task(self) -> Task:
        return task_of(self.estimator)

    @property
    def n_jobs(self) -> int | None:
        return self.estimator.n_jobs

    @property
    def has_own_trees(self) -> bool:
        return True

    def needs(self, X: Table) -> Needs:
        return needs_of(self.estimator, X)

    def spec(self, data: Data) -> FitSpec:
        return spec_of(self.estimator, data, lambda _: self._schema(data))

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        if (cp_cv := self.spec(data).cp_cv) is not None:
            plan_for(data, inner_cv(cp_cv), 0, "cp_cv")

    def _schema(self, data: Data) -> Schema:
        columns = ColumnChoice(self.estimator.features, self.estimator.categorical_features)
        return data.schemas.get(columns.key()) or read_features(data, columns, 1)[0]

    def inputs(self, data: Data) -> tuple[Table, list[str] | None]:
        schema = self._schema(data)
        return schema.as_read(data.table), list(schema.feature_names)

    def features_used(self, data: Data) -> tuple[int, dict[str, str]]:
        schema = self._schema(data)
        return len(schema.dtypes), dict(schema.left_out)

    def check_columns(self, train: Data, test: Data) -> None:
        schema = self._schema(train)
        schema.source(test.table_for(schema), self.name)

    def cheaper(self) -> Self:
        if (n_trees := getattr(self.estimator, "n_estimators", 1)) <= _FEW_TREES:
            return self
        model = copy.copy(self.estimator)
        extras = vars(model).keys() & {"oob_score", "oob_importance", "store_quantiles"}
        vars(model).update(
            dict.fromkeys(extras, False), n_estimators=max(_FEW_TREES, n_trees // 10)
        )
        return type(self)(model)

    def with_quantiles(self) -> Self:
        if not isinstance(self.estimator, ForestRegressor):
            return super().with_quantiles()
        model = clone(self.estimator)
        vars(model).update(store_quantiles=True)
        return type(self)(model)

    def predict_quantiles(self, data: Data, levels: list[float], n_threads: int) -> Floats:
        fitted = fitted_of(self.estimator)
        source = fitted.schema.source(data.table_for(fitted.schema), self.name)
        return stored_quantiles(fitted).predict(source, levels, n_threads, None)

    def inner_folds(self, inner_cv: InnerCV) -> dict[str, Any]:
        # This builds no `FitSpec`: a subclass's `fit` may change the classes that one checks.
        model = self.estimator
        cp_cv = cp_folds(model.cp, model.cp_cv) if isinstance(model, Tree) else None
        return {} if cp_cv is None else {"cp_cv": inner_cv(cp_cv)}

    def fit(self, problem: Problem, rows: FitRows, n_threads: int) -> Self:
        spec, rows = self.spec(problem.data), rows._replace(test=NO_ROWS)
        [[fit]] = fit_all(problem, [spec], [rows], Wanted(model=True), n_threads)
        return self.fitted_as(fit.fitted())

    def fitted_as(self, fitted: Fitted) -> Self:
        """A learner whose estimator is a clone of this one's, with `fitted` installed."""
        return type(self)(with_fitted(clone(self.estimator), fitted))

    def predict(self, data: Data, n_threads: int) -> Predicted:
        fitted = fitted_of(self.estimator)
        X = data.table_for(fitted.schema)
        if data.is_new:
            outputs = fitted.predict(X, self.name, n_threads)
        else:
            outputs = fitted.forest.predict(fitted.schema.source(X, self.name), n_threads)
        return fitted.predictor_of(data, getattr(self.estimator, "threshold", None))(outputs)

    def importance(self, data: Data, shuffling: Shuffling, n_threads: int) -> pl.DataFrame:
        fitted, threshold = fitted_of(self.estimator), getattr(self.estimator, "threshold", None)
        source = fitted.schema.source(data.table_for(fitted.schema), self.name)
        return permutation_importance(fitted, source, data, threshold, shuffling, n_threads)

    def n_leaves(self) -> int:
        return fitted_of(self.estimator).forest.n_leaves


def resolve_for(
    learners: Sequence[Learner],
    X: Table,
    y: ColumnLike,
    cv: Any,
    groups: ColumnLike | None,
    sample_weight: ColumnLike | None,
    n_threads: int,
    keep: Sequence[str] = (),
    more: Needs | None = None,
) -> Data:
    """Resolves the roles and features once, for all of `learners` and all of their folds."""
    tasks = {learner.task for learner in learners} - {None}
    if len(tasks) > 1:
        raise ValueError("classifiers and regressors cannot be validated together; use one kind")
    kept = Needs(roles=dict.fromkeys(keep, Role("kept for predictions")))
    parts = [kept, more or Needs(), needs_of_cv(cv, X), *(each.needs(X) for each in learners)]
    needs, task = Needs.of_all(parts), tasks.pop() if tasks else None
    data = resolve(X, y, task, needs, sample_weight=sample_weight, groups=groups)
    return infer_schemas(data, needs, n_threads)

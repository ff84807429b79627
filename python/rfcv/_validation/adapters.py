"""Any estimator as a `Learner`: those of other libraries, and subclasses of rfcv's own."""

import copy
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from rfcv._data.containers import Table, as_table, column_names, listed, refuse_lazy, select
from rfcv._data.conversion import holds_text
from rfcv._data.labels import Coded
from rfcv._data.roles import Data, Exclusion, Needs, Selection, choose, named_in
from rfcv._data.targets import Task
from rfcv._fit import FitRows, InnerCV, Problem
from rfcv._models.base import Model
from rfcv._models.protocol import clone, overrides, parameters_of
from rfcv._models.tasks import Classifier
from rfcv._scoring.predictions import Predicted, call_predict, resolve_threshold
from rfcv._validation.learners import Learner, OwnLearner

_TASKS: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}


def as_learner(estimator: Any) -> Learner:
    if isinstance(estimator, type):
        raise TypeError(f"expected an estimator, not its class: write {estimator.__name__}()")
    if isinstance(estimator, Model) or hasattr(type(estimator), "_as_learner"):
        own = OwnLearner(estimator) if isinstance(estimator, Model) else estimator._as_learner()
        return _SubclassLearner(own) if overrides(estimator) else own
    foreign = ForeignLearner(estimator)
    if not (hasattr(estimator, "fit") and foreign.offers("predict")):
        raise TypeError(f"estimator must be a model with fit and predict, not {estimator!r}")
    return foreign


class ForeignLearner(Learner):
    """Another library's estimator.

    It gets X in the container given, less the columns with a role. It never sees the groups.
    """

    def __init__(self, estimator: Any, columns: list[str] | None = None) -> None:
        super().__init__(estimator)
        self._columns = columns

    def features(self, X: Table) -> Table:
        """The columns that the estimator was fitted on, in that order, if both have names."""
        refuse_lazy(X, "the result is matched to the rows of X")
        has_names = self._columns is not None and column_names(X) is not None
        return as_table(select(X, self._columns or []) if has_names else X)

    def _features_of(self, data: Data) -> Table:
        return self.features(data.X if self._columns is None else data.table)

    @property
    def task(self) -> Task | None:
        kind = getattr(self.estimator, "_estimator_type", None)
        if kind is None and hasattr(self._final_step()[1], "__sklearn_tags__"):
            kind = self._final_step()[1].__sklearn_tags__().estimator_type
        return _TASKS.get(kind, "classification" if self.has_probabilities else None)

    def offers(self, method: str) -> bool:
        """Whether the estimator has that method, or will have it once fitted."""
        if hasattr(self.estimator, "predict"):
            return hasattr(self.estimator, method)
        # A stack with the default final estimator hides its methods until `fit` has made that.
        return hasattr(type(self._final_step()[1]), method)

    @property
    def has_probabilities(self) -> bool:
        return self.offers("predict_proba")

    def _final_step(self) -> tuple[str, Any]:
        """The last estimator of a Pipeline, and the prefix that reaches its parameters."""
        prefix, step = "", self.estimator
        while isinstance(getattr(step, "steps", None), list | tuple):
            name, step = step.steps[-1]
            prefix += f"{name}__"
        return prefix, step

    def needs(self, X: Table) -> Needs:
        return Needs(choices=(None,))

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        _refuse_text_for_lightgbm(self.estimator, data.X)
        if not data.is_weighted:
            return
        _, step = self._final_step()
        if not _takes(step.fit, "sample_weight"):
            raise TypeError(
                f"{type(step).__name__}.fit takes no sample_weight; leave the weights out, or "
                "use an estimator that takes them"
            )

    def check_columns(self, train: Data, test: Data) -> None:
        ForeignLearner(self.estimator, column_names(train.X))._features_of(test)

    def fit(self, problem: Problem, rows: FitRows, n_threads: int) -> Self:
        data, model, weights = rows.training_data(problem.data), clone(self.estimator), {}
        if data.weights is not None and not data.weights.all():
            # Rows of weight 0 must not reach the steps that take no weights.
            data = data.take(np.flatnonzero(data.weights))
        if data.is_weighted:
            prefix = "" if _routes_metadata() else self._final_step()[0]
            weights[f"{prefix}sample_weight"] = data.weights
        X = data.X
        # The names are read first, since `fit` may change X.
        fitted = type(self)(model, column_names(X))
        model.fit(X, data.target.original(), **weights)
        return fitted

    def predict(self, data: Data, n_threads: int) -> Predicted:
        return call_predict(self.estimator, self._features_of(data), data)

    @property
    def may_have_leaves(self) -> bool:
        _, step = self._final_step()
        return hasattr(step, "get_n_leaves") or hasattr(step, "n_estimators")

    def n_leaves(self) -> int | None:
        _, step = self._final_step()
        trees = [step] if hasattr(step, "get_n_leaves") else getattr(step, "estimators_", [])
        # Gradient boosting keeps its trees in a matrix.
        trees = trees.ravel() if isinstance(trees, np.ndarray) else trees
        if len(trees) == 0 or not all(hasattr(tree, "get_n_leaves") for tree in trees):
            return None
        return sum(int(tree.get_n_leaves()) for tree in trees)


class _SubclassLearner(ForeignLearner):
    """A subclass of one of rfcv's estimators that overrides `fit` or a way of predicting.

    It is called through its public methods, and also gets the groups. `base` is the learner that
    would ignore the overrides. It does the fitting unless `fit` is overridden.
    """

    def __init__(self, base: Learner, columns: list[str] | None = None) -> None:
        super().__init__(base.estimator, columns)
        self._base = base
        self._fits_itself = "fit" in overrides(base.estimator)

    @property
    def name(self) -> str:
        return self._base.name

    @property
    def task(self) -> Task | None:
        return self._base.task

    @property
    def n_jobs(self) -> int | None:
        return self._base.n_jobs

    def needs(self, X: Table) -> Needs:
        """An override may read any column, and an override of `fit` may make its own features."""
        needs = self._base.needs(X)
        if self._fits_itself:
            return replace(needs, choices=(None,))
        return replace(needs, others=(None,))

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        if not self._fits_itself:
            self._base.check(data, inner_cv)
            return
        super().check(data, inner_cv)
        X = self._table_for_fit(data)
        for choice in filter(None, self._base.needs(data.table).choices):
            if any(_picks_other_columns(selection, data, X) for selection in choice):
                raise ValueError(
                    f"{self.name}.fit gets X without the target and other columns with a role, "
                    "which moves the rest; give features= and categorical_features= as names"
                )

    def check_columns(self, train: Data, test: Data) -> None:
        if not self._fits_itself:
            self._base.check_columns(train, test)

    def inputs(self, data: Data) -> tuple[Table, list[str] | None]:
        return super().inputs(data) if self._fits_itself else self._base.inputs(data)

    def features_used(self, data: Data) -> tuple[int | None, dict[str, str]]:
        return super().features_used(data) if self._fits_itself else self._base.features_used(data)

    def _table_for_fit(self, data: Data) -> Table:
        """X less the columns with a role, except those that the estimator's parameters name."""
        names = column_names(data.table)
        if names is None:
            return data.table
        needs = self._base.needs(data.table)
        named = set(names).intersection(
            *(named_in(choice and choice.features, names) for choice in needs.choices)
        )
        hidden = {
            name
            for name, role in data.roles.items()
            if name not in needs.roles and (name not in named or role.exclusion is Exclusion.ALWAYS)
        }
        return select(data.table, [name for name in names if name not in hidden])

    def features(self, X: Table) -> Table:
        """The training columns that `X` has. An override may not need them all."""
        names = column_names(X)
        if names is None or self._columns is None:
            return X
        return select(X, list(filter(set(names).__contains__, self._columns)))

    def fit(self, problem: Problem, rows: FitRows, n_threads: int) -> Self:
        if self._fits_itself:
            model = self._call_fit(rows.training_data(problem.data), rows.inner_cv, n_threads)
            fitted = type(self._base)(model)
        else:
            fitted = self._base.fit(problem, rows, n_threads)
        return type(self)(fitted, column_names(self._table_for_fit(problem.data)))

    def _call_fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Any:
        model, extras = clone(self.estimator), dict[str, Any]()
        if data.is_weighted:
            extras["sample_weight"] = data.weights
        elif data.weights is not None and not data.weights.all():
            data = data.take(np.flatnonzero(data.weights))
        if data.groups is not None and _takes(model.fit, "groups"):
            extras["groups"] = _group_values(data.groups)
        if "progress" in parameters_of(model.fit):
            extras["progress"] = False
        settings = self._base.inner_folds(inner_cv) | {"n_jobs": n_threads}
        own = {name: getattr(model, name) for name in settings}
        vars(model).update(settings)
        target, several = data.target, data.target.several
        y = several.frame(target.values) if several and several.has_names else target.original()
        model.fit(self._table_for_fit(data), y, **extras)
        vars(model).update(own)
        return model

    def predict(self, data: Data, n_threads: int) -> Predicted:
        model = copy.copy(self.estimator)
        model.n_jobs = n_threads
        predicted = call_predict(model, as_table(self._features_of(data)), data)
        if not isinstance(model, Classifier) or (classes := data.target.classes) is None:
            return predicted
        # The baseline is scored at the model's threshold.
        return predicted._replace(threshold=resolve_threshold(model.threshold, classes.values))

    @property
    def may_have_leaves(self) -> bool:
        return self._base.may_have_leaves

    def n_leaves(self) -> int | None:
        return self._base.n_leaves() if self.estimator.__sklearn_is_fitted__() else None

    def chosen(self) -> dict[str, Any] | None:
        return self._base.chosen() if self.estimator.__sklearn_is_fitted__() else None


def _refuse_text_for_lightgbm(estimator: Any, X: Table) -> None:
    """LightGBM aborts the interpreter on a polars column that is not numeric."""
    if type(estimator).__module__.startswith("lightgbm.") and isinstance(X, pl.DataFrame):
        schema = X.schema.items()
        if names := [
            name for name, t in schema if not (t.is_numeric() or t in (pl.Boolean, pl.Null))
        ]:
            raise TypeError(
                f"{type(estimator).__name__} would abort Python on the polars columns "
                f"{listed(names)}, which are not numbers; cast text to pl.Categorical and times "
                "to integers, and pass X.to_pandas()"
            )


def _picks_other_columns(selection: Selection, data: Data, X: Table) -> bool:
    """Whether a choice by position picks other columns in `X` than in the caller's table."""
    before, after = column_names(data.table) or [], column_names(X) or []
    items = selection if isinstance(selection, Iterable) else [selection]
    if selection is None or before == after or all(isinstance(item, str) for item in items):
        return False
    meant = [before[index] for index in choose(selection, data.table, before, "features")]
    try:
        picked = [after[index] for index in choose(selection, X, after, "features")]
    except ValueError:
        return True
    return picked != [name for name in meant if name in after]


def _group_values(groups: Coded) -> Any:
    """Each row's group, or its code if the groups are made of several columns."""
    labels = groups.labels.values
    if labels.dtype == object and not holds_text(labels[:1]):
        return groups.codes
    # Only a row of weight 0 can lack a group, and then any will do.
    return labels.take(groups.codes, mode="clip")


def _takes(method: Any, name: str) -> bool:
    parameters = parameters_of(method).values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _routes_metadata() -> bool:
    """Whether scikit-learn is set to take a step's weights by request, and not by prefix."""
    sklearn = sys.modules.get("sklearn")
    return sklearn is not None and bool(sklearn.get_config().get("enable_metadata_routing"))

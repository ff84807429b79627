"""Estimators and Pipelines in scikit-learn's style."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Self

import numpy as np

from rfcv._data import (
    Data,
    Needs,
    Table,
    Task,
    as_table,
    column_names,
    refuse_lazy,
    select,
)
from rfcv._models import call_predict, clone
from rfcv._validation._learner import InnerCV, Learner, Predicted

_TASKS: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}


class ForeignLearner(Learner):
    """Gets X in the container given, less the columns with a role. It never sees groups."""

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
        if not data.is_weighted:
            return
        _, step = self._final_step()
        if not takes(step.fit, "sample_weight"):
            raise TypeError(
                f"{type(step).__name__}.fit takes no sample_weight; leave the weights out, or "
                "use an estimator that takes them"
            )

    def check_columns(self, train: Data, test: Data) -> None:
        ForeignLearner(self.estimator, column_names(train.X))._features_of(test)

    def fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Self:
        model, weights = clone(self.estimator), {}
        if data.weights is not None:
            # Rows of weight 0 must not reach the steps that take no weights.
            data = data if data.weights.all() else data.take(np.flatnonzero(data.weights))
        if data.is_weighted:
            prefix = "" if _routes_metadata() else self._final_step()[0]
            weights[f"{prefix}sample_weight"] = data.weights
        X = data.X
        fitted = type(self)(model, column_names(X))
        model.fit(X, data.target.original(), **weights)
        return fitted

    def predict(self, data: Data, n_threads: int) -> Predicted:
        values, labels = call_predict(self.estimator, self._features_of(data), data)
        return Predicted(values, labels=labels)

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


def takes(method: Any, name: str) -> bool:
    parameters = inspect.signature(method).parameters.values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _routes_metadata() -> bool:
    """Whether scikit-learn is set to take a step's weights by request, and not by prefix."""
    sklearn = sys.modules.get("sklearn")
    return sklearn is not None and bool(sklearn.get_config().get("enable_metadata_routing"))

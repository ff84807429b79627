"""Subclasses of rfcv's estimators that override `fit`, `predict` or `predict_proba`."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rfcv._data import (
    Coded,
    Data,
    Exclusion,
    Needs,
    Selection,
    Table,
    Task,
    as_table,
    choose,
    column_names,
    holds_text,
    named_in,
    select,
)
from rfcv._models import call_predict, clone, overrides
from rfcv._validation._foreign import ForeignLearner, takes
from rfcv._validation._learner import InnerCV, Learner, Predicted


class SubclassLearner(ForeignLearner):
    """Is called as another library's estimator is, except that it also gets the groups.

    `base` is the learner that would ignore the overrides. It does the fitting unless `fit` is one.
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
        """An override may read any column, and one of `fit` may make its own features."""
        needs = self._base.needs(X)
        if self._fits_itself:
            return replace(needs, choices=(None,))
        return replace(needs, others=(None,))

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        if not self._fits_itself:
            self._base.check(data, inner_cv)
            return
        super().check(data, inner_cv)
        X = self._given(data)
        for choice in filter(None, self._base.needs(data.table).choices):
            if any(_moves(selection, data, X) for selection in choice):
                raise ValueError(
                    f"{self.name}.fit gets X without the target and other columns with a role, "
                    "which moves the rest; give features= and categorical_features= as names"
                )

    def check_columns(self, train: Data, test: Data) -> None:
        if not self._fits_itself:
            self._base.check_columns(train, test)

    def inputs(self, data: Data) -> Table:
        return super().inputs(data) if self._fits_itself else self._base.inputs(data)

    def features_used(self, data: Data) -> tuple[int | None, dict[str, str]]:
        return super().features_used(data) if self._fits_itself else self._base.features_used(data)

    def input_names(self, data: Data) -> list[str] | None:
        return None if self._fits_itself else self._base.input_names(data)

    def _given(self, data: Data) -> Table:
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
        """Of the columns that it was fitted with, those at hand: it may not need them all."""
        names = column_names(X)
        if names is None or self._columns is None:
            return X
        return select(X, list(filter(set(names).__contains__, self._columns)))

    def fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Self:
        if self._fits_itself:
            fitted = type(self._base)(self._call_fit(data, inner_cv, n_threads))
        else:
            fitted = self._base.fit(data, inner_cv, n_threads)
        return type(self)(fitted, column_names(self._given(data)))

    def _call_fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Any:
        model, extras = clone(self.estimator), dict[str, Any]()
        if data.is_weighted:
            extras["sample_weight"] = data.weights
        elif data.weights is not None and not data.weights.all():
            data = data.take(np.flatnonzero(data.weights))
        if data.groups is not None and takes(model.fit, "groups"):
            extras["groups"] = _values(data.groups)
        if "progress" in inspect.signature(model.fit).parameters:
            extras["progress"] = False
        settings = self._base.inner_folds(inner_cv) | {"n_jobs": n_threads}
        own = {name: getattr(model, name) for name in settings}
        vars(model).update(settings)
        model.fit(self._given(data), data.target.original(), **extras)
        vars(model).update(own)
        return model

    def predict(self, data: Data, n_threads: int) -> Predicted:
        model = copy.copy(self.estimator)
        model.n_jobs = n_threads
        values, labels = call_predict(model, as_table(self._features_of(data)), data)
        return Predicted(values, self._base.threshold(data), labels)

    @property
    def may_have_leaves(self) -> bool:
        return self._base.may_have_leaves

    def n_leaves(self) -> int | None:
        return self._base.n_leaves() if self.estimator.__sklearn_is_fitted__() else None

    def chosen(self) -> dict[str, Any] | None:
        return self._base.chosen() if self.estimator.__sklearn_is_fitted__() else None


def _moves(selection: Selection, data: Data, X: Table) -> bool:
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


def _values(groups: Coded) -> Any:
    """Each row's group, or its code if the groups are made of several columns."""
    labels = groups.labels.values
    if labels.dtype == object and not holds_text(labels[:1]):
        return groups.codes
    # Only a row of weight 0 can lack a group, and then any will do.
    return labels.take(groups.codes, mode="clip")

"""From a call's arguments to learners, data, a scorer and splits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rfcv._data import ColumnLike, Data, Needs, Role, Table
from rfcv._diagnostics import resolve, settle_features
from rfcv._models import Model, overrides
from rfcv._splitting import Plan, Split, needs_of_cv
from rfcv._types import Codes
from rfcv._validation._foreign import ForeignLearner
from rfcv._validation._learner import Learner
from rfcv._validation._own import OwnLearner
from rfcv._validation._subclass import SubclassLearner


def as_learner(estimator: Any) -> Learner:
    if isinstance(estimator, type):
        raise TypeError(f"expected an estimator, not its class: write {estimator.__name__}()")
    if isinstance(estimator, Model) or hasattr(type(estimator), "_as_learner"):
        own = OwnLearner(estimator) if isinstance(estimator, Model) else estimator._as_learner()
        return SubclassLearner(own) if overrides(estimator) else own
    foreign = ForeignLearner(estimator)
    if not (hasattr(estimator, "fit") and foreign.offers("predict")):
        raise TypeError(f"estimator must be a model with fit and predict, not {estimator!r}")
    return foreign


def resolve_for(
    learners: Sequence[Learner],
    X: Table,
    y: ColumnLike,
    cv: Any,
    groups: ColumnLike | None,
    sample_weight: ColumnLike | None,
    n_threads: int,
    keep: Sequence[str] = (),
) -> Data:
    """The data, as all of `learners` need it."""
    tasks = {learner.task for learner in learners} - {None}
    if len(tasks) > 1:
        raise ValueError("classifiers and regressors cannot be validated together; use one kind")
    kept = Needs(roles=dict.fromkeys(keep, Role("kept for predictions")))
    parts = [kept, needs_of_cv(cv, X), *(each.needs(X) for each in learners)]
    needs, task = Needs.of_all(parts), tasks.pop() if tasks else None
    data = resolve(X, y, task, needs, sample_weight=sample_weight, groups=groups)
    return settle_features(data, needs, n_threads)


class Splits(Protocol):
    """Splits whose rows are listed only when asked for. Sizes may be approximate."""

    @property
    def n_train(self) -> NDArray[np.int64]: ...
    @property
    def n_test(self) -> NDArray[np.int64]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Split: ...
    def inner_cv(self, cv: Any, train: Codes) -> Any: ...


class AllRows:
    """One split that trains on every row. Inner folds are in time order if `plan` is."""

    def __init__(self, data: Data, plan: Plan | None = None) -> None:
        self._plan, self._weights = plan, data.weights
        self.n_train, self.n_test = np.array([data.n_rows]), np.array([0])

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> Split:
        rows = np.arange(self.n_train[0], dtype=np.uint32)
        return Split(0, 0, rows, rows[:0])

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        if self._plan is None:
            return cv
        if self._weights is not None:
            # The plan has no time for a row of weight 0, and any will do.
            train = np.where(self._weights > 0, train, self._weights.argmax()).astype(np.uint32)
        return self._plan.inner_cv(cv, train)

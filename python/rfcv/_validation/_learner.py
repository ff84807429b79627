"""What the scheduler needs of an estimator, whoever wrote it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rfcv._data import Data, Needs, Table, Task
from rfcv._scoring import Scorer, Scores, Threshold, predicted_codes
from rfcv._types import Codes, Floats

InnerCV: TypeAlias = Callable[[Any], Any]
"""From an estimator's own `cv` to the one that it must use on the rows at hand."""


class Predicted(NamedTuple):
    """What a model says of some rows, in terms of all the data's classes."""

    values: Floats | None
    """(rows, outputs); None for a classifier that gives no probabilities."""
    threshold: Threshold | None = None
    labels: Codes | None = None
    """A foreign classifier's own choice of class, which need not be the most probable."""

    @classmethod
    def joined(cls, parts: Sequence[Predicted], classifies: bool) -> Predicted:
        """The parts one after another, with the classes that each one's threshold gave."""
        values = [part.values for part in parts if part.values is not None]
        return cls(
            np.concatenate(values) if len(values) == len(parts) else None,
            labels=np.concatenate([part.codes() for part in parts]) if classifies else None,
        )

    def codes(self) -> Codes:
        if self.labels is not None:
            return self.labels
        assert self.values is not None
        return predicted_codes(self.values, self.threshold)

    def score(self, scorer: Scorer, truth: NDArray[Any], weights: Floats | None) -> Scores:
        values, threshold, labels = self
        return scorer.score(truth, values, weights, threshold=threshold, labels=labels)

    def take(self, rows: NDArray[Any]) -> Predicted:
        values, labels = (None if a is None else a[rows] for a in (self.values, self.labels))
        return Predicted(values, self.threshold, labels)


class Learner(ABC):
    """An estimator, which is never changed: `fit` wraps a fitted copy in another learner."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    @abstractmethod
    def task(self) -> Task | None:
        """None if the target must tell."""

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
        """What it will ask of `X`."""

    @abstractmethod
    def check(self, data: Data, inner_cv: InnerCV) -> None:
        """Raise whatever can be known to be wrong without fitting."""

    @abstractmethod
    def check_columns(self, train: Data, test: Data) -> None:
        """Raise if a model fitted on `train` could not read `test`."""

    def inputs(self, data: Data) -> Table:
        """The columns that the estimator learns from."""
        return data.X

    def features_used(self, data: Data) -> tuple[int | None, dict[str, str]]:
        """How many columns it learns from, if `X` has columns, and why each other is left out."""
        shape: tuple[int, ...] = getattr(data.X, "shape", ())
        left_out = {name: role.reason for name, role in data.roles.items()}
        return (shape[1] if len(shape) == 2 else None), left_out

    def input_names(self, data: Data) -> list[str] | None:
        """What to call the columns of `inputs`, which may be only some of an array's."""
        return None

    def cheaper(self) -> Self:
        """A learner that uses the columns much as this one does, at less cost if it can."""
        return self

    def inner_folds(self, inner_cv: InnerCV) -> dict[str, Any]:
        """The parameter that holds the estimator's own folds, if any, as a fit must have it."""
        return {}

    def threshold(self, data: Data) -> Threshold | None:
        return None

    @abstractmethod
    def fit(self, data: Data, inner_cv: InnerCV, n_threads: int) -> Self: ...

    @abstractmethod
    def predict(self, data: Data, n_threads: int) -> Predicted: ...

    @abstractmethod
    def n_leaves(self) -> int | None:
        """The size of a fitted model, if it is made of trees."""

    def chosen(self) -> dict[str, Any] | None:
        """The parameters that won, if this is a fitted search."""
        return None

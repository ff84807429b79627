"""A job, the units of work that it is cut into, and what each fit leaves behind."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rfcv import _core
from rfcv._data import Data
from rfcv._models import Growth, Problem
from rfcv._scoring import Scorer, Scores, with_all_classes
from rfcv._splitting import Split
from rfcv._types import Codes, Floats
from rfcv._validation._arguments import Splits
from rfcv._validation._learner import InnerCV, Learner, Predicted
from rfcv._validation._own import OwnLearner


@dataclass(frozen=True)
class Request:
    """What to work out for each fit, besides its score on the held-out rows."""

    scorer: Scorer | None
    train: bool = False
    """The score on the training rows."""
    diagnostics: bool = False
    """Out-of-bag and baseline scores, and what the training rows lack."""
    predictions: bool = False
    models: bool = False
    test_is_out_of_bag: bool = False
    trial_model: bool = False
    """The first split's model, of each learner that is not plain and so has made it anyway."""


@dataclass
class Result:
    """One learner on one split. What was not requested is left as it is here."""

    n_train: int
    n_leaves: int | None
    test: Scores | None = None
    train: Scores | None = None
    oob: Scores | None = None
    baseline: Scores | None = None
    rows: Codes | None = None
    predicted: Predicted | None = None
    fitted: Learner | None = None
    trial_model: Learner | None = None
    chosen: dict[str, Any] | None = None
    absent_classes: list[int] = field(default_factory=list)
    n_never_out_of_bag: int = 0
    repeats_rows: bool = False
    """Whether a forest has no out-of-bag figure because its training rows repeat."""


class Unit(NamedTuple):
    """Some learners on some splits, by their places in the job."""

    splits: range
    learners: tuple[int, ...]


class _OutOfBag(NamedTuple):
    values: Floats
    n_trees: Codes


class _Fit(NamedTuple):
    """What a fit predicts, however it was made."""

    test: Predicted | None
    train: Predicted | None
    oob: _core.OutOfBag | _OutOfBag | None
    n_leaves: int | None
    fitted: Learner | None


class Job:
    """Every learner on every split. It pickles, and any unit of it can run anywhere."""

    def __init__(
        self, problem: Problem, splits: Splits, learners: Sequence[Learner], request: Request
    ) -> None:
        self.problem, self.splits, self.learners, self.request = problem, splits, learners, request
        self.plain: dict[int, tuple[OwnLearner, _core.Params]] = {
            place: (learner, learner.params(problem.data))
            for place, learner in enumerate(learners)
            if isinstance(learner, OwnLearner) and learner.is_plain
        }
        """The learners that the core can grow and score by itself, many at once."""

    @property
    def data(self) -> Data:
        return self.problem.data

    def check(self) -> None:
        """Raise what is wrong with any learner, before the first is fitted."""
        others = [each for place, each in enumerate(self.learners) if place not in self.plain]
        if others:
            rows = self.splits[int(self.splits.n_train.argmin())].train
            smallest = self.data.take(rows)
            for learner in others:
                learner.check(smallest, self._inner_cv(rows))

    def steps(self, unit: Unit) -> int:
        """The unit's share of a progress bar: its trees, and one for each fit of another kind."""
        each = (self.plain[j][0].n_trees if j in self.plain else 1 for j in unit.learners)
        return len(unit.splits) * sum(each)

    def run(
        self, unit: Unit, n_threads: int, report: Callable[[int], object] | None = None
    ) -> list[list[Result]]:
        """The unit's results by split, then learner."""
        splits = [self.splits[index] for index in unit.splits]
        if unit.learners[0] in self.plain:
            fits = self._grow(splits, unit.learners, n_threads, report)
        else:
            fits = [[self._fit(split, j, n_threads) for j in unit.learners] for split in splits]
        results = [
            [self._result(split, j, fit) for j, fit in zip(unit.learners, row, strict=True)]
            for split, row in zip(splits, fits, strict=True)
        ]
        if self.request.trial_model and unit.splits[0] == 0 and unit.learners[0] not in self.plain:
            for result, fit in zip(results[0], fits[0], strict=True):
                result.trial_model = fit.fitted
        return results

    def on(self, problem: Any) -> Job:
        """This job with another copy of its problem, or with None, to travel without one."""
        job = copy.copy(self)
        job.problem = problem
        return job

    def growth(self, unit: Unit) -> Growth:
        """The forest of a unit that is one plain learner on one split."""
        (index,), (place,) = unit
        learner, params = self.plain[place]
        return Growth(learner.columns, params, self.splits[index].train)

    def finish(self, unit: Unit, forest: _core.Forest, n_threads: int) -> list[list[Result]]:
        """What `run` gives, from the forest of `growth`."""
        (index,), (place,) = unit
        split, (learner, params) = self.splits[index], self.plain[place]
        training = self.problem.training(learner.columns, n_threads)
        fitted = learner.adopt(
            training, split.train, params, forest, n_threads, self.request.models
        )
        fit = self._predict(split, fitted, n_threads)
        if self._wants_oob(place):
            oob = forest.out_of_bag(training.dataset, params, n_threads, split.train)
            if oob is not None:
                values = with_all_classes(oob.values, forest.classes, self.data.target.n_classes)
                fit = fit._replace(oob=_OutOfBag(values, oob.n_trees))
        return [[self._result(split, place, fit)]]

    def _inner_cv(self, train: Codes) -> InnerCV:
        return functools.partial(self.splits.inner_cv, train=train)

    def _wants_oob(self, place: int) -> bool:
        if self.request.test_is_out_of_bag:
            return True
        return self.request.diagnostics and place in self.plain and self.plain[place][0].scores_oob

    def _grow(
        self,
        splits: list[Split],
        places: Sequence[int],
        n_threads: int,
        report: Callable[[int], object] | None,
    ) -> list[list[_Fit]]:
        request, plain = self.request, [self.plain[place] for place in places]
        training = self.problem.training(plain[0][0].columns, n_threads)
        outcomes = _core.validate(
            training.dataset,
            [(split.train, split.test) for split in splits],
            [params for _, params in plain],
            n_threads,
            report,
            train=request.train,
            oob=any(map(self._wants_oob, places)),
            keep_forests=request.models,
        )
        thresholds = [learner.threshold(self.data) for learner, _ in plain]

        def fit(split: Split, which: int, outcome: _core.PaddedOutcome) -> _Fit:
            (learner, params), forest = plain[which], outcome.forest
            return _Fit(
                Predicted(outcome.test, thresholds[which]),
                Predicted(outcome.train, thresholds[which]) if request.train else None,
                outcome.oob if self._wants_oob(places[which]) else None,
                outcome.n_leaves,
                forest and learner.adopt(training, split.train, params, forest, n_threads),
            )

        return [
            [fit(split, which, outcome) for which, outcome in enumerate(row)]
            for split, row in zip(splits, outcomes, strict=True)
        ]

    def _fit(self, split: Split, place: int, n_threads: int) -> _Fit:
        train, inner_cv = self.data.take(split.train), self._inner_cv(split.train)
        return self._predict(split, self.learners[place].fit(train, inner_cv, n_threads), n_threads)

    def _predict(self, split: Split, fitted: Learner, n_threads: int) -> _Fit:
        return _Fit(
            fitted.predict(self.data.take(split.test), n_threads) if len(split.test) else None,
            fitted.predict(self.data.take(split.train), n_threads) if self.request.train else None,
            None,
            fitted.n_leaves(),
            fitted,
        )

    def _result(self, split: Split, place: int, fit: _Fit) -> Result:
        request, rows, test = self.request, split.test, fit.test
        result = Result(len(split.train), fit.n_leaves)
        if fit.oob is not None:
            threshold = self.plain[place][0].threshold(self.data)
            left_out = np.flatnonzero(fit.oob.n_trees)
            oob_rows, oob = split.train, Predicted(fit.oob.values, threshold)
            result.n_never_out_of_bag = len(oob_rows) - len(left_out)
            if result.n_never_out_of_bag:
                oob_rows, oob = oob_rows[left_out], oob.take(left_out)
            if request.test_is_out_of_bag:
                rows, test = oob_rows, oob
            else:
                result.oob = self._score(oob_rows, oob)
        elif self._wants_oob(place):
            result.repeats_rows = bool(np.bincount(split.train).max() > 1)
        result.test, result.train = self._score(rows, test), self._score(split.train, fit.train)
        if request.diagnostics:
            assert test is not None
            result.baseline = self._baseline(split, test)
            result.absent_classes = self._absent_classes(split.train)
        if request.predictions:
            result.rows, result.predicted = rows, test
        if fit.fitted is not None:
            result.chosen = fit.fitted.chosen()
            result.fitted = fit.fitted if request.models else None
        return result

    def _score(self, rows: Codes, predicted: Predicted | None) -> Scores | None:
        if self.request.scorer is None or predicted is None:
            return None
        return predicted.score(self.request.scorer, *self._truth(rows))

    def _baseline(self, split: Split, test: Predicted) -> Scores:
        assert self.request.scorer is not None
        sides = *self._truth(split.train), *self._truth(split.test)
        return self.request.scorer.baseline(*sides, test.threshold)

    def _truth(self, rows: Codes) -> tuple[Any, Any]:
        weights = self.data.weights
        return self.data.target.values.take(rows), None if weights is None else weights.take(rows)

    def _absent_classes(self, train: Codes) -> list[int]:
        target = self.data.target
        if target.n_classes is None:
            return []
        counts = np.bincount(target.values.take(train), minlength=target.n_classes)
        absent: list[int] = np.flatnonzero(counts == 0).tolist()
        return absent

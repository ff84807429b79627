"""Fits every learner on every split, and scores the fits."""

import bisect
import contextlib
import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._dask import TreeRanges
from rfcv._data.roles import Data
from rfcv._explain.importance import Shuffling, UndefinedScoreError
from rfcv._fit import NO_ROWS, Fit, FitRows, FitSpec, Problem, Wanted, fit_all
from rfcv._scoring.metrics import Scoring, estimate_mean
from rfcv._scoring.predictions import Predicted
from rfcv._scoring.quantiles import QuantileScorer
from rfcv._scoring.scorer import Scorer, Scores
from rfcv._splitting.plan import Plan, Split
from rfcv._types import Codes, Floats, Report
from rfcv._validation.learners import Learner, OwnLearner

type ScoreKind = Literal["test", "train", "oob", "baseline"]

type PerFold = list[float | None]
"""One metric's score on each split, or None where it is undefined."""

HEADINGS: dict[ScoreKind, str] = {
    "test": "held-out",
    "oob": "out-of-bag",
    "train": "training",
    "baseline": "baseline",
}


class Job:
    """Every learner on every split. It pickles, and any unit of it can run anywhere."""

    def __init__(
        self, problem: Problem, splits: Splits, learners: Sequence[Learner], request: Request
    ) -> None:
        self.problem, self.splits, self.learners, self.request = problem, splits, learners, request
        self.specs = {
            index: learner.spec(problem.data)
            for index, learner in enumerate(learners)
            if isinstance(learner, OwnLearner)
        }
        """The fit of each learner that is one of rfcv's models, by the learner's index."""
        self.batched = [index for index, spec in self.specs.items() if spec.is_one_growth]
        """The learners that the core fits many at a time.

        A tree with cp folds is fitted alone, since it keeps its growth in memory for those folds.
        So is an auto forest.
        """

    @property
    def data(self) -> Data:
        return self.problem.data

    def rows(self, index: int) -> FitRows:
        split = self.splits[index]
        inner_cv = functools.partial(self.splits.inner_cv, train=split.train)
        return FitRows(split.train, split.test, inner_cv)

    def unbatched(self) -> list[int]:
        return sorted(set(range(len(self.learners))).difference(self.batched))

    def check(self) -> None:
        """Raise what is wrong with any learner, before the first is fitted."""
        # Making a spec has checked all but a model's own folds.
        unchecked = self.unbatched()
        if unchecked:
            rows = self.rows(int(self.splits.n_train.argmin()))
            smallest = rows.training_data(self.data)
            for index in unchecked:
                self.learners[index].check(smallest, rows.inner_cv)

    def steps(self, unit: Unit) -> int:
        """The unit's share of a progress bar: its trees, and one for each fit of another kind."""
        each = (self.specs[j].n_steps if j in self.specs else 1 for j in unit.learners)
        return len(unit.splits) * sum(each)

    def on(self, problem: Any) -> Job:
        """A copy of this job with another problem. Dask sends the job and its problem apart."""
        job = copy.copy(self)
        job.problem = problem
        return job

    def only_forest(self, unit: Unit) -> TreeRanges | None:
        """The unit's forest, if the unit is just one forest on one split."""
        if len(unit.splits) > 1 or len(unit.learners) > 1 or self.steps(unit) == 1:
            return None
        spec, rows = self.specs[unit.learners[0]], self.rows(unit.splits[0]).train
        return TreeRanges(spec.columns, spec.params, rows) if spec.is_one_growth else None

    def run(
        self, unit: Unit, n_threads: int, report: Report, grown: Sequence[_core.Forest] = ()
    ) -> list[list[FoldResult]]:
        """The unit's results by split, then learner."""
        splits = list(map(self.rows, unit.splits))
        wants_trial = self.request.trial_model and unit.splits[0] == 0
        if unit.learners[0] not in self.specs:
            [rows], [index] = splits, unit.learners
            return [[self._run_learner(rows, self.learners[index], wants_trial, n_threads)]]
        specs = [self.specs[index] for index in unit.learners]
        wanted = Wanted(
            self.request.train, any(map(self._wants_oob, specs)), self.request.needs_models
        )
        fits = fit_all(self.problem, specs, splits, wanted, n_threads, report, grown)
        return [
            [
                self._result_of_fit(index, fit, wants_trial)
                for index, fit in zip(unit.learners, row, strict=True)
            ]
            for row in fits
        ]

    def _wants_oob(self, spec: FitSpec) -> bool:
        return self.request.test_is_out_of_bag or (self.request.diagnostics and spec.oob_score)

    def _run_learner(
        self, rows: FitRows, learner: Learner, wants_trial: bool, n_threads: int
    ) -> FoldResult:
        """Fits and scores, through its own methods, a learner that has no `FitSpec`."""
        fitted = learner.fit(self.problem, rows, n_threads)
        test = fitted.predict(self.data.take(rows.test), n_threads) if len(rows.test) else None
        train = (
            fitted.predict(rows.training_data(self.data), n_threads) if self.request.train else None
        )
        result = self._result(rows, test, train, fitted.n_leaves())
        self._add_quantiles(result, fitted, rows, n_threads)
        self._add_importance(result, fitted, rows, n_threads)
        result.chosen = fitted.chosen()
        result.fitted = fitted if self.request.models else None
        result.trial_model = fitted if wants_trial else None
        return result

    def _result_of_fit(self, index: int, fit: Fit, wants_trial: bool) -> FoldResult:
        """Scores what the core gave for the learner with that index."""
        request, rows, outcome = self.request, fit.rows, fit.final_outcome()
        assert rows.train is not None
        train = None if outcome.train is None else fit.predicted(outcome.train)
        wants_oob, oob, oob_rows = self._wants_oob(fit.spec), None, NO_ROWS
        if wants_oob and outcome.oob is not None:
            oob, oob_rows = fit.predicted(outcome.oob.values), rows.train
            if not outcome.oob.n_trees.all():
                left_out = np.flatnonzero(outcome.oob.n_trees)
                oob, oob_rows = oob.take(left_out), oob_rows[left_out]
        if oob is not None and request.test_is_out_of_bag:
            result = self._result(rows._replace(test=oob_rows), oob, train, outcome.n_leaves)
        else:
            result = self._result(rows, fit.predicted(outcome.test), train, outcome.n_leaves)
            result.oob = self._score(oob_rows, oob)
        if oob is not None:
            result.n_never_out_of_bag = len(rows.train) - len(oob_rows)
        elif wants_oob:
            result.repeats_rows = bool(np.bincount(rows.train).max() > 1)
        # An auto forest is a whole model already, as is a tree that a cp rule has pruned.
        wants_trial = wants_trial and fit.model is not None
        if request.needs_models or wants_trial:
            learner = self.learners[index]
            assert isinstance(learner, OwnLearner)
            fitted = learner.fitted_as(fit.fitted())
            self._add_quantiles(result, fitted, rows, fit.n_threads)
            self._add_importance(result, fitted, rows, fit.n_threads)
            result.fitted = fitted if request.models else None
            result.trial_model = fitted if wants_trial else None
        return result

    def _result(
        self, rows: FitRows, test: Predicted | None, train: Predicted | None, n_leaves: int | None
    ) -> FoldResult:
        assert rows.train is not None
        request, result = self.request, FoldResult(len(rows.train), n_leaves)
        result.test, result.train = self._score(rows.test, test), self._score(rows.train, train)
        if request.diagnostics:
            assert test is not None
            assert request.scorer is not None
            if request.baseline is None:
                sides = *self.data.truth(rows.train), *self.data.truth(rows.test)
                result.baseline = request.scorer.baseline(*sides, test.threshold)
            else:
                result.baseline = self._score(rows.test, request.baseline.take(rows.test))
            result.absent_classes = self._absent_classes(rows.train)
        if request.predictions:
            result.rows, result.predicted = rows.test, test
        return result

    def _add_quantiles(
        self, result: FoldResult, fitted: Learner, rows: FitRows, n_threads: int
    ) -> None:
        if (scorer := self.request.quantiles) is None:
            return
        assert result.test is not None
        assert result.baseline is not None
        truth, weights = self.data.truth(rows.test)
        result.quantiles = fitted.predict_quantiles(
            self.data.take(rows.test), scorer.levels, n_threads
        )
        result.test.values.update(scorer.score(truth, result.quantiles, weights))
        constant = scorer.constant(*self.data.truth(rows.train))
        result.baseline.values.update(scorer.score(truth, constant, weights))

    def _add_importance(
        self, result: FoldResult, fitted: Learner, rows: FitRows, n_threads: int
    ) -> None:
        """A fold has none if it is too small to shuffle, or if the metric is undefined on it."""
        if (shuffling := self.request.importance) is not None and len(rows.test) > 1:
            with contextlib.suppress(UndefinedScoreError):
                result.importance = fitted.importance(
                    self.data.take(rows.test), shuffling, n_threads
                )

    def _score(self, rows: Codes, predicted: Predicted | None) -> Scores | None:
        if self.request.scorer is None or predicted is None:
            return None
        return self.request.scorer.score_rows(predicted, self.data, rows)

    def _absent_classes(self, train: Codes) -> list[int]:
        target = self.data.target
        if target.n_classes is None:
            return []
        counts = np.bincount(target.values.take(train), minlength=target.n_classes)
        absent: list[int] = np.flatnonzero(counts == 0).tolist()
        return absent


@dataclass(frozen=True)
class Request:
    """What to work out for each fit, besides its score on the held-out rows."""

    scorer: Scorer | None
    train: bool = False
    """The score on the training rows."""
    diagnostics: bool = False
    """Out-of-bag and baseline scores, and the classes that the training rows lack."""
    predictions: bool = False
    models: bool = False
    test_is_out_of_bag: bool = False
    trial_model: bool = False
    """The first split's model, if fitting makes it anyway. The notes then need not fit one."""
    baseline: Predicted | None = None
    """A prediction for every row, to score in place of the training rows' constant."""
    quantiles: QuantileScorer | None = None
    importance: Shuffling | None = None

    @property
    def measures_models(self) -> bool:
        """Whether a figure needs each whole model, and not just its predictions."""
        return self.quantiles is not None or self.importance is not None

    @property
    def needs_models(self) -> bool:
        return self.models or self.measures_models


@dataclass
class FoldResult:
    """What one learner gave on one split. A field that was not requested keeps its default."""

    n_train: int
    n_leaves: int | None
    test: Scores | None = None
    train: Scores | None = None
    oob: Scores | None = None
    baseline: Scores | None = None
    rows: Codes | None = None
    predicted: Predicted | None = None
    quantiles: Floats | None = None
    importance: pl.DataFrame | None = None
    fitted: Learner | None = None
    trial_model: Learner | None = None
    chosen: dict[str, Any] | None = None
    absent_classes: list[int] = field(default_factory=list)
    n_never_out_of_bag: int = 0
    repeats_rows: bool = False
    """Whether a forest has no out-of-bag figure because its training rows repeat."""


class Unit(NamedTuple):
    """Some learners on some splits, by their indices in the job."""

    splits: range
    learners: tuple[int, ...]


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


def per_fold(results: Iterable[FoldResult], kind: ScoreKind, metric: str) -> PerFold:
    found = (getattr(result, kind) for result in results)
    return [None if scores is None else scores.values.get(metric) for scores in found]


def mean(values: PerFold) -> float | None:
    """The mean of the values that are defined."""
    return estimate_mean(values, None).mean


def differences(left: PerFold, right: PerFold) -> PerFold:
    return [None if a is None or b is None else a - b for a, b in zip(left, right, strict=True)]


def first_reason(results: Iterable[FoldResult], metric: str) -> str | None:
    """Why `metric` is undefined on some held-out rows, if it is."""
    return next(
        (r.test.reasons[metric] for r in results if r.test and metric in r.test.reasons), None
    )


def ranking_metric(scorer: Scorer, scoring: Scoring, learners: Iterable[Learner]) -> str:
    """The metric that ranks models. The default gives way to accuracy without probabilities."""
    if scoring is None and scorer.needs_proba and not all(e.has_probabilities for e in learners):
        return "accuracy"
    return scorer.ranking


def ranks(scores: Sequence[PerFold], sign: int) -> list[int]:
    """Ranks by mean score, from 1 for the best. Ties share a rank.

    A mean over fewer folds may have skipped the hard ones, so it ranks after those over more.
    """
    keys = [(values.count(None), -sign * (mean(values) or 0)) for values in scores]
    ordered = sorted(keys)
    return [bisect.bisect_left(ordered, key) + 1 for key in keys]

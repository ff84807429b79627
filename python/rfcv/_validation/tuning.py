"""A grid's candidates, how a search scores them, and which one it picks."""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from rfcv import _checks
from rfcv._checks import is_integer
from rfcv._data.containers import Table
from rfcv._data.roles import Data, Needs
from rfcv._data.targets import Outputs, Task
from rfcv._explain.importance import Shuffling
from rfcv._fit import FitRows, InnerCV, Problem
from rfcv._models.base import Model
from rfcv._models.protocol import clone, overrides
from rfcv._runtime import resolve_seed
from rfcv._scoring.metrics import estimate_mean
from rfcv._scoring.predictions import Predicted
from rfcv._scoring.scorer import Scorer
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import Plan, needs_of_cv, plan_for
from rfcv._types import Floats
from rfcv._validation.adapters import as_learner
from rfcv._validation.grid import Point, grid_points, point_columns
from rfcv._validation.job import (
    AllRows,
    FoldResult,
    Job,
    Request,
    first_reason,
    mean,
    per_fold,
    ranking_metric,
    ranks,
)
from rfcv._validation.learners import Learner
from rfcv._validation.scheduler import RunOptions, results_by_learner

_N_BLOCKS = 10


class SearchLearner(Learner):
    """A `GridSearchCV` as a learner. It also carries out the search."""

    @property
    def name(self) -> str:
        return f"{super().name} of {self._base.name}"

    @cached_property
    def _base(self) -> Learner:
        return as_learner(self.estimator.estimator)

    @cached_property
    def _points(self) -> list[Point]:
        search = self.estimator
        return grid_points(
            search.param_grid, search.n_candidates, resolve_seed(search.random_state)
        )

    @cached_property
    def _candidates(self) -> list[Learner]:
        base = self._base.estimator
        if not hasattr(base, "set_params"):
            raise TypeError(
                f"a search needs an estimator with set_params; {self._base.name} has none"
            )
        # Candidates that differed in their seeds would be compared on luck, and share no trees.
        if isinstance(base, Model) and not is_integer(base.random_state):
            base = clone(base).set_params(random_state=resolve_seed(base.random_state))
        return [as_learner(clone(base).set_params(**clone(point))) for point in self._points]

    @property
    def _is_out_of_bag(self) -> bool:
        return isinstance(self.estimator.cv, str) and self.estimator.cv == "oob"

    @property
    def task(self) -> Task | None:
        return self._candidates[0].task

    @property
    def has_probabilities(self) -> bool:
        return all(candidate.has_probabilities for candidate in self._candidates)

    @property
    def n_jobs(self) -> int | None:
        n_jobs: int | None = self.estimator.n_jobs
        return self._base.n_jobs if n_jobs is None else n_jobs

    def needs(self, X: Table) -> Needs:
        of_cv = needs_of_cv(None if self._is_out_of_bag else self.estimator.cv, X)
        return Needs.of_all([of_cv, *(candidate.needs(X) for candidate in self._candidates)])

    def check(self, data: Data, inner_cv: InnerCV) -> None:
        self._job(Problem(data), inner_cv(self.estimator.cv)).check()

    def check_columns(self, train: Data, test: Data) -> None:
        self._candidates[0].check_columns(train, test)

    def inputs(self, data: Data) -> tuple[Table, list[str] | None]:
        return self._candidates[0].inputs(data)

    def features_used(self, data: Data) -> tuple[int | None, dict[str, str]]:
        return self._candidates[0].features_used(data)

    def with_quantiles(self) -> Self:
        search = clone(self.estimator)
        search.estimator = self._base.with_quantiles().estimator
        return type(self)(search)

    def predict_quantiles(self, data: Data, levels: list[float], n_threads: int) -> Floats:
        return self._result.winner.predict_quantiles(data, levels, n_threads)

    @property
    def has_own_trees(self) -> bool:
        return self._base.has_own_trees

    def importance(self, data: Data, shuffling: Shuffling, n_threads: int) -> pl.DataFrame:
        return self._result.winner.importance(data, shuffling, n_threads)

    def inner_folds(self, inner_cv: InnerCV) -> dict[str, Any]:
        return {"cv": inner_cv(self.estimator.cv)}

    def fit(self, problem: Problem, rows: FitRows, n_threads: int) -> Self:
        search, inner = clone(self.estimator), Problem(rows.training_data(problem.data))
        search._result = self.search(inner, rows.inner_cv(search.cv), RunOptions(n_threads))
        return type(self)(search)

    def predict(self, data: Data, n_threads: int) -> Predicted:
        return self._result.winner.predict(data, n_threads)

    def n_leaves(self) -> int | None:
        return self._result.winner.n_leaves()

    def chosen(self) -> Point:
        return self._result.params

    @property
    def _result(self) -> SearchResult:
        found: SearchResult = self.estimator._result
        return found

    def _job(self, problem: Problem, cv: Any) -> Job:
        search, data, candidates = self.estimator, problem.data, self._candidates
        needs_leaves = _checks.choice("select", search.select, ("best", "one_se")) == "one_se"
        if needs_leaves and not all(candidate.may_have_leaves for candidate in candidates):
            raise _no_leaves(self._base)
        scorer = scorer_for(data, search.scoring, search.pos_label)
        ranking = scorer.only(ranking_metric(scorer, search.scoring, candidates))
        if ranking.needs_proba and not self.has_probabilities:
            raise ValueError(
                f"scoring={ranking.ranking!r} needs predict_proba, which {self._base.name} lacks; "
                "put a metric of labels first, such as accuracy"
            )
        if self._is_out_of_bag:
            self._check_out_of_bag()
        splits = AllRows(data) if self._is_out_of_bag else plan_for(data, cv, search.random_state)
        request = Request(
            ranking if search.scoring is None else scorer, test_is_out_of_bag=self._is_out_of_bag
        )
        return Job(problem, splits, candidates, request)

    def _check_out_of_bag(self) -> None:
        for candidate in self._candidates:
            model: Any = candidate.estimator
            if not isinstance(model, Model) or not hasattr(model, "bootstrap"):
                raise ValueError(
                    f'cv="oob" needs one of rfcv\'s forests, not {candidate.name}; '
                    "give cv as a number of folds"
                )
            if replaced := sorted(overrides(model)):
                raise ValueError(
                    f'cv="oob" scores the trees alone, so it would ignore {candidate.name}.'
                    f"{replaced[0]}; give cv as a number of folds"
                )
            if not model.bootstrap and getattr(model, "max_samples", None) is None:
                raise ValueError(
                    'cv="oob" needs a draw that leaves rows out; set bootstrap=True or max_samples'
                )

    def search(self, problem: Problem, cv: Any, running: RunOptions) -> SearchResult:
        """Score every candidate, pick one, and fit it on all rows."""
        job = self._job(problem, cv)
        scorer, results = job.request.scorer, results_by_learner(job, running)
        assert scorer is not None
        metric = scorer.ranking
        scores = [per_fold(each, "test", metric) for each in results]
        order = ranks(scores, scorer.direction(metric))
        index = order.index(1)
        if mean(scores[index]) is None:
            reason = first_reason(results[index], metric) or "no row is out of bag"
            raise ValueError(
                f"{metric} is undefined on every split ({reason}), so no candidate can be picked; "
                "change scoring or cv"
            )
        quietly = dataclasses.replace(running, progress=running.progress and "auto")
        if self.estimator.select == "one_se":
            index = _one_se_choice(index, job, scorer, results, order, quietly)

        rows = AllRows(problem.data, job.splits if isinstance(job.splits, Plan) else None)
        refit = Job(problem, rows, [self._candidates[index]], Request(None, models=True))
        [[fit]] = results_by_learner(refit, dataclasses.replace(quietly, description="Fitting"))
        assert fit.fitted is not None
        columns = _score_columns(scorer, results, order)
        n_features, left_out = self._candidates[index].features_used(problem.data)
        return SearchResult(
            winner=fit.fitted,
            best_index=index,
            params=self._points[index],
            score=columns["mean"][index],
            metric=metric,
            greater_is_better=scorer.greater_is_better[metric],
            points=self._full_points(),
            scores=columns,
            outputs=problem.data.target.outputs,
            n_features=n_features,
            left_out=left_out,
        )

    def _full_points(self) -> list[Point]:
        """The points, each with every parameter. A grid that omits one takes the estimator's."""
        names = dict.fromkeys(name for point in self._points for name in point)
        if all(len(point) == len(names) for point in self._points):
            return self._points
        own = self._base.estimator.get_params()
        return [{name: point.get(name, own.get(name)) for name in names} for point in self._points]


class SearchResult(NamedTuple):
    """What a fitted `GridSearchCV` holds: its winner, and every candidate's scores."""

    winner: Learner
    best_index: int
    params: Point
    score: float
    metric: str
    greater_is_better: bool
    points: list[Point]
    scores: dict[str, list[Any]]
    outputs: Outputs
    n_features: int | None
    left_out: dict[str, str]

    def table(self) -> pl.DataFrame:
        """`results_`. It is made on demand, since a fit on NumPy input must not call polars."""
        settings = {
            f"param_{column.name}" if column.name in self.scores else column.name: column
            for column in point_columns(self.points)
        }
        columns = {
            name: pl.Series(values, dtype=pl.Int64 if name == "rank" else pl.Float64)
            for name, values in self.scores.items()
        }
        return pl.DataFrame(settings | columns)


def _score_columns(
    scorer: Scorer, results: list[list[FoldResult]], order: list[int]
) -> dict[str, list[Any]]:
    estimates = [estimate_mean(per_fold(each, "test", scorer.ranking), None) for each in results]
    return {
        "mean": [estimate.mean for estimate in estimates],
        "std": [estimate.std for estimate in estimates],
        "rank": order,
        **{
            f"mean_{metric}": [mean(per_fold(each, "test", metric)) for each in results]
            for metric in scorer.names[1:]
        },
    }


def _no_leaves(learner: Learner) -> ValueError:
    return ValueError(
        f'select="one_se" prefers fewer leaves, and {learner.name} has none to count; '
        'use select="best"'
    )


def _one_se_choice(
    best: int,
    job: Job,
    scorer: Scorer,
    results: Sequence[Sequence[FoldResult]],
    order: Sequence[int],
    running: RunOptions,
) -> int:
    """The candidate of fewest leaves among those within one standard error of `best`."""
    sizes = [[result.n_leaves for result in each] for each in results]
    if any(None in each for each in sizes):
        raise _no_leaves(job.learners[best])
    metric, sign = scorer.ranking, scorer.direction(scorer.ranking)
    scores = [per_fold(each, "test", metric) for each in results]
    samples = scores[best] if len(job.splits) > 1 else _block_scores(best, job, scorer, running)
    spread = estimate_mean(samples, None).std or 0
    error = spread / math.sqrt(max(len(samples) - samples.count(None), 1))
    floor = sign * (mean(scores[best]) or 0) - error
    near = [
        index
        for index, each in enumerate(scores)
        if each.count(None) == scores[best].count(None) and sign * (mean(each) or 0) >= floor
    ]
    return min(near, key=lambda index: (sum(n or 0 for n in sizes[index]), order[index]))


def _block_scores(index: int, job: Job, scorer: Scorer, running: RunOptions) -> list[float | None]:
    """Scores on blocks of a single split's held-out rows, which give it a standard error."""
    request = dataclasses.replace(job.request, scorer=None, predictions=True)
    [[result]] = results_by_learner(
        Job(job.problem, job.splits, [job.learners[index]], request), running
    )
    rows, predicted, data = result.rows, result.predicted, job.data
    assert rows is not None
    assert predicted is not None
    units = rows if data.group_codes is None else data.group_codes[rows]
    blocks = np.unique(units, return_inverse=True)[1] % _N_BLOCKS
    scores = []
    for block in range(_N_BLOCKS):
        part = np.flatnonzero(blocks == block)
        found = scorer.score_rows(predicted.take(part), data, rows[part])
        scores.append(found.values[scorer.ranking])
    return scores

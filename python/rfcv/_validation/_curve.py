"""Scores against the number of training rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from rfcv import _checks
from rfcv._data import ColumnLike, Data, Table
from rfcv._models import Outcomes, Problem
from rfcv._running import Progress, RandomState, resolve_seed
from rfcv._scoring import Scoring, estimate_mean, scorer_for
from rfcv._splitting import Holdout, Plan, Split, plan_for, plan_splits
from rfcv._types import Codes
from rfcv._validation._arguments import as_learner, resolve_for
from rfcv._validation._job import Job, Request
from rfcv._validation._scheduler import Running, results_by_learner
from rfcv._validation._scores import mean, per_fold
from rfcv._validation._shared_docs import with_shared_docs

_SCHEMA = {
    "n_train": pl.Int64,
    "metric": pl.String,
    "mean": pl.Float64,
    "std": pl.Float64,
    "train": pl.Float64,
}


class _Shrunk:
    """A plan's splits with fewer training rows: all of them at one size, then at the next."""

    def __init__(self, data: Data, plan: Plan, train_sizes: Any, seed: int) -> None:
        self._outcomes, self._plan, self._seed = Outcomes.of(data), plan, seed
        sizes = sorted(
            {tuple(_rows_per_split(each, plan)) for each in _listed(train_sizes)}, key=sum
        )
        self.n_train, self.n_test = np.concatenate(sizes), np.tile(plan.n_test, len(sizes))

    def __len__(self) -> int:
        return len(self.n_train)

    def __getitem__(self, index: int) -> Split:
        place, n_rows = index % len(self._plan), int(self.n_train[index])
        split = self._plan[place]
        if n_rows == len(split.train):
            return split
        return split._replace(train=split.train[self._subset(split.train, n_rows, place)])

    def _subset(self, train: Codes, n_rows: int, place: int) -> Any:
        if self._plan.is_time:
            return np.sort(np.argsort(self._plan.times(train), kind="stable")[-n_rows:])
        y, n_classes, _, groups = self._outcomes.copy(train)
        if groups is not None and np.ptp(groups) == 0:
            return slice(None)
        seed = (self._seed + 1 + place) % 2**64
        draw = Holdout(n_rows, stratify=None if n_classes is None else True, random_state=seed)
        return plan_splits(draw, y, y, n_classes, groups)[0].test

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        return self._plan.inner_cv(cv, train)


def _listed(train_sizes: Any) -> list[int | float]:
    if not isinstance(train_sizes, Iterable):
        raise TypeError(f"train_sizes must be a list of shares or counts, not {train_sizes!r}")
    sizes = [_checks.size("each of train_sizes", each) for each in train_sizes]
    if not sizes:
        raise ValueError("train_sizes is empty; give shares or counts, such as [0.25, 0.5, 1.0]")
    return sizes


def _rows_per_split(wanted: int | float, plan: Plan) -> Iterable[int]:
    fewest = int(plan.n_train.min())
    if not 0 < wanted <= (fewest if isinstance(wanted, int) else 1):
        raise ValueError(
            f"train_sizes takes shares above 0 and up to 1.0, or counts from 1 to {fewest:,} "
            f"(the smallest training set), not {wanted}"
        )
    if isinstance(wanted, int):
        return [wanted] * len(plan)
    return map(int, np.maximum(np.rint(wanted * plan.n_train), 1))


@with_shared_docs
def learning_curve(
    estimator: Any,
    X: Table,
    y: ColumnLike,
    *,
    train_sizes: Sequence[int | float] | np.ndarray[Any, Any] = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = 5,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    scoring: Scoring = None,
    pos_label: object = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> pl.DataFrame:
    """Cross-validate on parts of each training set, to see what more rows would bring.

    Where the curve is flat at its end, the number of folds hardly matters. Unlike
    scikit-learn's, a part is drawn at random, keeps the class shares and holds whole groups;
    under time splits it is the latest rows.

    Parameters
    ----------
    {estimator}
    {data}
    train_sizes : list of float or int, default=(0.1, 0.325, 0.55, 0.775, 1.0)
        Shares of each training set, or numbers of rows.
    {cv}
    {roles}
    {scoring}
    {running}
    {progress}

    Returns
    -------
    polars.DataFrame
        A row for each size and ``metric``. ``n_train`` is the mean number of training rows,
        ``mean`` and ``std`` are of the held-out scores, and ``train`` is the mean training score.

    Examples
    --------
    >>> import rfcv
    >>> tree, tosses = rfcv.DecisionTreeClassifier(max_depth=2), rfcv.datasets.coin_toss()
    >>> rfcv.learning_curve(tree, tosses, "response", scoring="brier")["n_train"].to_list()
    [80, 260, 440, 620, 800]
    """
    learner, seed = as_learner(estimator), resolve_seed(random_state)
    running = Running.of([learner], n_jobs, progress, "Validating", client)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, seed)
    splits = _Shrunk(data, plan, train_sizes, seed)
    job = Job(Problem(data), splits, [learner], Request(scorer, train=True))
    [results] = results_by_learner(job, running)

    rows = []
    for start in range(0, len(results), len(plan)):
        folds = results[start : start + len(plan)]
        n_train = round(sum(result.n_train for result in folds) / len(folds))
        for metric in scorer.names:
            test = estimate_mean(per_fold(folds, "test", metric), None)
            rows.append(
                (n_train, metric, test.mean, test.std, mean(per_fold(folds, "train", metric)))
            )
    return pl.DataFrame(rows, _SCHEMA, orient="row")

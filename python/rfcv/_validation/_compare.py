"""Several models on the same folds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcv import _checks
from rfcv._data import (
    ColumnLike,
    Data,
    Needs,
    Selection,
    Table,
    Task,
    column_names,
    columns_read,
    get_column,
    is_by_name,
    listed,
)
from rfcv._diagnostics import resolve
from rfcv._diagnostics._copies import copies_in_test
from rfcv._models import Problem
from rfcv._running import Progress, RandomState
from rfcv._scoring import Scoring, scorer_for
from rfcv._splitting import plan_for
from rfcv._validation._arguments import AllRows, as_learner, resolve_for
from rfcv._validation._comparison import Comparison, HoldoutScores
from rfcv._validation._cross_validate import validate_all
from rfcv._validation._job import Job, Request
from rfcv._validation._learner import Learner
from rfcv._validation._result import names_to_keep
from rfcv._validation._scheduler import Running, results
from rfcv._validation._scores import ranking_metric
from rfcv._validation._shared_docs import with_shared_docs


@with_shared_docs
def compare(
    estimators: Mapping[str, Any],
    X: Table,
    y: ColumnLike,
    *,
    cv: Any = 5,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    scoring: Scoring = None,
    pos_label: object = None,
    test: Any = None,
    keep: Selection = None,
    keep_models: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> Comparison:
    """Cross-validate several models on the same folds, rank them, and test their differences.

    Parameters
    ----------
    estimators : dict of name to model
        Each is anything that `cross_validate` takes.
    {data}
    {cv}
    {roles}
    {scoring}
    test : frame, ``(X_test, y_test)`` or ``(X_test, y_test, weights)``, optional
        Rows on which to score one fit of each model on all of `X`. A frame alone serves where
        `y` and `sample_weight` are names or expressions.
    {keep}
    keep_models : bool, default=False
        Whether to keep each fold's fitted model, in each result's ``models``.
    {running}
    {progress}

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import rfcv
    >>> trees = {
    ...     "deep": rfcv.DecisionTreeClassifier(),
    ...     "stump": rfcv.DecisionTreeClassifier(max_depth=1),
    ... }
    >>> comparison = rfcv.compare(trees, rfcv.datasets.coin_toss(), "response", scoring="brier")
    >>> comparison.summary.select("model", "rank").rows()
    [('deep', 2), ('stump', 1)]
    """
    named, keep_models = _learners(estimators), _checks.flag("keep_models", keep_models)
    learners = list(named.values())
    running = Running.of(learners, n_jobs, progress, "Comparing", client)
    kept = names_to_keep(keep, X)
    data = resolve_for(learners, X, y, cv, groups, sample_weight, running.n_threads, kept)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, random_state)
    if test is not None:
        test = _test_data(test, data, y, sample_weight, groups, plan.is_time)
        test_scorer = scorer_for(test, scoring, pos_label)
        for learner in learners:
            learner.check_columns(data, test)

    problem, ranking = Problem(data), ranking_metric(scorer, scoring, learners)
    found = validate_all(named, problem, plan, scorer, ranking, kept, keep_models, running)
    holdout: HoldoutScores = {}
    if test is not None:
        job = Job(problem, AllRows(data, plan), learners, Request(None, models=True))
        for _, place, result in results(job, running):
            assert result.fitted is not None
            predicted = result.fitted.predict(test, running.n_threads)
            scores = predicted.score(test_scorer, test.target.values, test.weights)
            holdout[list(named)[place]] = scores.values
    copies = None if test is None else copies_in_test(data, test)
    return Comparison(dict(zip(named, found, strict=True)), plan, scorer, ranking, holdout, copies)


def _learners(estimators: Mapping[str, Any]) -> dict[str, Learner]:
    if not isinstance(estimators, Mapping) or not all(isinstance(k, str) for k in estimators):
        raise TypeError('estimators must be a dict of name to model, such as {"forest": forest}')
    if not estimators:
        raise ValueError("estimators is empty; give it the models to compare, by name")
    return {name: as_learner(estimator) for name, estimator in estimators.items()}


def _test_data(
    test: Any, train: Data, y: Any, sample_weight: Any, groups: Any, is_time: bool
) -> Data:
    """The test rows, with the roles that they have in training."""
    if isinstance(test, tuple) and len(test) in (2, 3):
        X, y, sample_weight = (*test, None)[:3]
    elif is_by_name(y) and (sample_weight is None or is_by_name(sample_weight)):
        X = test
    else:
        raise TypeError(
            "unless y and sample_weight name columns, test must be (X_test, y_test) or "
            "(X_test, y_test, weights)"
        )
    needed = [] if groups is None else columns_read(train.table, groups, "groups")
    if is_time or not needed or not set(needed) <= set(column_names(X) or []):
        groups = None
    elif not is_by_name(groups):
        # A Series may bear a column's name and yet hold something computed from it.
        own, given = (get_column(train.table, spec, "groups") for spec in (needed[0], groups))
        groups = needed[0] if np.array_equal(own, given) else None
    classes = train.target.classes
    task: Task = "regression" if classes is None else "classification"
    try:
        data = resolve(
            X,
            y,
            task,
            Needs(choices=(None,)),
            sample_weight=sample_weight,
            groups=groups,
            is_new=True,
            classes=classes,
        )
    except (TypeError, ValueError) as error:
        error.add_note("This is about the rows given as test.")
        raise
    if data.groups is not None and train.groups is not None:
        labels = data.groups.labels.values
        shared = labels[np.flatnonzero(train.groups.labels.positions(labels) >= 0)]
        if len(shared):
            raise ValueError(
                f"the groups {listed(shared.tolist(), 3)} are in both X and test, which leaks; "
                "split with train_test_split(..., groups=...)"
            )
    return data

"""Cross-validation of one model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rfcv import _checks
from rfcv._data import ColumnLike, Selection, Table
from rfcv._models import Problem
from rfcv._running import Progress, RandomState
from rfcv._scoring import Scorer, Scoring, scorer_for
from rfcv._splitting import Plan, plan_for
from rfcv._validation._arguments import as_learner, resolve_for
from rfcv._validation._findings import Examiner
from rfcv._validation._job import Job, Request
from rfcv._validation._learner import Learner
from rfcv._validation._result import CVResult, names_to_keep
from rfcv._validation._scheduler import Running, results_by_learner
from rfcv._validation._scores import ranking_metric
from rfcv._validation._shared_docs import with_shared_docs


@with_shared_docs
def cross_validate(
    estimator: Any,
    X: Table,
    y: ColumnLike,
    *,
    cv: Any = 5,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    scoring: Scoring = None,
    pos_label: object = None,
    keep: Selection = None,
    keep_models: bool = False,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> CVResult:
    """Estimate how a model does on rows that it has not seen.

    Each fold's model is the one that ``fit`` gives on that fold's training rows. Unlike
    scikit-learn's, the result has every held-out prediction, and the training, out-of-bag and
    baseline scores beside the held-out ones.

    Parameters
    ----------
    {estimator}
    {data}
    {cv}
    {roles}
    {scoring}
    {keep}
    keep_models : bool, default=False
        Whether to keep each fold's fitted model, in ``models``.
    {running}
    {progress}

    Returns
    -------
    CVResult

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> result = rfcv.cross_validate(rfcv.DecisionTreeClassifier(max_depth=1), tosses, "response")
    >>> result.summary["metric"].to_list()
    ['accuracy', 'roc_auc', 'brier']
    >>> result.predictions.columns
    ['row', 'repeat', 'fold', 'truth', 'prediction', 'proba_head', 'proba_tail']
    """
    learner, keep_models = as_learner(estimator), _checks.flag("keep_models", keep_models)
    running = Running.of([learner], n_jobs, progress, "Validating", client)
    kept = names_to_keep(keep, X)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads, kept)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, random_state)
    ranking = ranking_metric(scorer, scoring, [learner])
    learners = {learner.name: learner}
    [result] = validate_all(
        learners, Problem(data), plan, scorer, ranking, kept, keep_models, running
    )
    return result


def validate_all(
    learners: Mapping[str, Learner],
    problem: Problem,
    plan: Plan,
    scorer: Scorer,
    ranking: str,
    kept: list[str],
    keep_models: bool,
    running: Running,
) -> list[CVResult]:
    """A result for each of the named learners, from one job."""
    data, in_order = problem.data, list(learners.values())
    examiner = Examiner(data, plan, in_order, running.n_threads)
    request = Request(
        scorer,
        train=True,
        diagnostics=True,
        predictions=True,
        models=keep_models,
        trial_model=examiner.wants_first_model,
    )
    found = results_by_learner(Job(problem, plan, in_order, request), running)
    reports = []
    for place, (name, results) in enumerate(zip(learners, found, strict=True)):
        findings, used = examiner.findings(place, results), in_order[place].features_used(data)
        reports.append(CVResult(name, data, plan, scorer, ranking, results, findings, kept, used))
    return reports

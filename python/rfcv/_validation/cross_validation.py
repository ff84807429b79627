"""Cross-validation of one model, and the parameters that all validation functions share."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from rfcv import _checks
from rfcv._data.containers import ColumnLike, Table
from rfcv._data.roles import Selection
from rfcv._docstrings import filled_from
from rfcv._explain.importance import FeatureGroups, Shuffling
from rfcv._fit import Problem
from rfcv._porting import naming_replacements
from rfcv._runtime import Progress, RandomState
from rfcv._scoring.metrics import Scoring
from rfcv._scoring.predictions import Predicted
from rfcv._scoring.quantiles import QuantileScorer
from rfcv._scoring.scorer import Scorer
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import Plan, plan_for
from rfcv._validation.adapters import as_learner
from rfcv._validation.baseline import needs_of_baseline, read_baseline
from rfcv._validation.held_out import HeldOutRows
from rfcv._validation.importance import shuffling_for
from rfcv._validation.job import Job, Request, ranking_metric
from rfcv._validation.learners import Learner, resolve_for
from rfcv._validation.notes import NoteWriter
from rfcv._validation.result import CVResult, check_kept, names_to_keep
from rfcv._validation.scheduler import RunOptions, results_by_learner

_PARTS = {
    "estimator": """
        estimator : model
            One of rfcv's, a `GridSearchCV`, or any estimator or Pipeline in scikit-learn's style.
            It is left unfitted.
        """,
    "data": """
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            The features. A column that serves as `y`, `groups`, `sample_weight` or `cv` is left
            out. Another library's estimator gets the rest, in the container given.
        y : column name, polars expression, Series or 1-D array
            The target.
        """,
    "cv": """
        cv : int, splitter, column name or iterable of (train, test) rows, default=5
            A number of folds is stratified for classifiers, grouped if there are `groups`, and,
            unlike in scikit-learn, shuffled. A column holds each row's fold.
        """,
    "roles": """
        groups : as `y`, optional
            What each row belongs to, such as a patient. Groups stay whole in the splits, and in
            the draws and inner folds of rfcv's models.
        sample_weight : as `y`, optional
            Each row's weight in every fit and every score. A row of weight 0 is as if absent.
        """,
    "scoring": """
        scoring : str, list of str, or dict of name to `Metric`, optional
            The default is accuracy, roc_auc and brier, or rmse, mae and r2.
        pos_label : optional
            The class that metrics such as recall are about. Labels such as 0 and 1 need none.
        """,
    "keep": """
        keep : list of str or polars selector, optional
            Columns to copy into ``predictions``, such as an identifier. They are no features.
        """,
    "running": """
        random_state : int, NumPy generator or None, default=0
            The seed of the splits. A splitter and an estimator each have their own.
        n_jobs : int, optional
            Threads for rfcv's models. The default is the estimator's, or else every usable core.
        """,
    "progress": """
        progress : bool or "auto", default="auto"
            "auto" shows a bar after two seconds, in a terminal or a notebook.
        client : dask.distributed.Client, optional
            A cluster to spread the fits over. The result is the same, bit for bit.
        """,
}
with_shared_docs = filled_from(_PARTS)


@naming_replacements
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
    baseline: ColumnLike | None = None,
    quantiles: ArrayLike | None = None,
    importance: bool | FeatureGroups = False,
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
    baseline : as `y`, optional
        The predictions to beat, such as last month's value. The default is the training rows'
        mean or class shares. A column that it reads stays a feature.
    quantiles : list of float, optional
        For a forest regressor, such as ``[0.05, 0.95]``. It adds them to ``predictions``, and to
        the scores their pinball losses and the ``coverage`` from the lowest to the highest.
    importance : bool or dict, default=False
        Whether to measure permutation importance on each fold's held-out rows, for the result's
        ``importance``. It uses the first of `scoring`, or else brier or rmse. A dict turns it on,
        and names groups of features as the ``feature_groups`` of ``permutation_importance`` does.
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
    running = RunOptions.of([learner], n_jobs, progress, "Validating", client)
    intervals = None if quantiles is None else QuantileScorer(quantiles)
    learner = learner if intervals is None else learner.with_quantiles()
    kept, needs = names_to_keep(keep, X), needs_of_baseline(baseline, X)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads, kept, needs)
    check_kept(kept, data, intervals)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, random_state)
    rule = None if baseline is None else read_baseline(baseline, data, plan)
    ranking = ranking_metric(scorer, scoring, [learner])
    shuffling = shuffling_for(importance, learner, plan, scorer.only(ranking), random_state)
    learners, problem = {learner.name: learner}, Problem(data)
    [result] = validate_all(
        learners,
        problem,
        plan,
        scorer,
        ranking,
        kept,
        keep_models,
        running,
        rule,
        intervals,
        shuffling,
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
    running: RunOptions,
    baseline: Predicted | None = None,
    quantiles: QuantileScorer | None = None,
    importance: Shuffling | None = None,
) -> list[CVResult]:
    """A result for each of the named learners, from one job."""
    data, in_order = problem.data, list(learners.values())
    writer = NoteWriter(
        problem, plan, scorer, ranking, in_order, running.n_threads, baseline is not None, quantiles
    )
    request = Request(
        scorer,
        train=True,
        diagnostics=True,
        predictions=True,
        models=keep_models,
        trial_model=writer.wants_trial_model,
        baseline=baseline,
        quantiles=quantiles,
        importance=importance,
    )
    found = results_by_learner(Job(problem, plan, in_order, request), running)
    reports = []
    for index, (name, results) in enumerate(zip(learners, found, strict=True)):
        held_out, used = HeldOutRows(data, results), in_order[index].features_used(data)
        notes = writer.notes(index, results, held_out)
        reports.append(
            CVResult(name, data, plan, scorer, results, held_out, notes, kept, used, quantiles)
        )
    return reports

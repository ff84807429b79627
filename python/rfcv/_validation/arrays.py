"""Cross-validation that returns a bare array, as scikit-learn's functions of these names do."""

from typing import Any, Literal

import numpy as np

from rfcv import _checks
from rfcv._data.containers import ColumnLike, Table
from rfcv._fit import Problem
from rfcv._porting import naming_replacements
from rfcv._runtime import Progress, RandomState
from rfcv._scoring.metrics import Scoring
from rfcv._scoring.predictions import as_probabilities, logarithms
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import plan_for
from rfcv._types import Floats
from rfcv._validation.adapters import as_learner
from rfcv._validation.cross_validation import with_shared_docs
from rfcv._validation.held_out import HeldOutRows
from rfcv._validation.job import Job, Request, per_fold
from rfcv._validation.learners import resolve_for
from rfcv._validation.scheduler import RunOptions, results_by_learner


@naming_replacements
@with_shared_docs
def cross_val_score(
    estimator: Any,
    X: Table,
    y: ColumnLike,
    *,
    cv: Any = 5,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    scoring: Scoring = None,
    pos_label: object = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> Floats:
    """Return one metric's held-out score on each fold, or NaN where it is undefined.

    `cross_validate` gives the same scores, with a baseline, an interval and notes on leaks.

    Parameters
    ----------
    {estimator}
    {data}
    {cv}
    {roles}
    scoring : str, or dict of one name to a `Metric`, optional
        The default is accuracy or R².
    pos_label : optional
        As in `cross_validate`.
    {running}
    {progress}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> rfcv.cross_val_score(rfcv.DecisionTreeClassifier(max_depth=1), tosses, "response").shape
    (5,)
    """
    learner = as_learner(estimator)
    running = RunOptions.of([learner], n_jobs, progress, "Validating", client)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads)
    default = "r2" if data.target.task == "regression" else "accuracy"
    scorer = scorer_for(data, default if scoring is None else scoring, pos_label)
    if len(scorer.names) > 1:
        raise ValueError(f"scoring must be one metric here, not {scorer.names}; use cross_validate")
    job = Job(Problem(data), plan_for(data, cv, random_state), [learner], Request(scorer))
    [results] = results_by_learner(job, running)
    return np.array(per_fold(results, "test", scorer.ranking), np.float64)


@naming_replacements
@with_shared_docs
def cross_val_predict(
    estimator: Any,
    X: Table,
    y: ColumnLike,
    *,
    cv: Any = 5,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    method: Literal["predict", "predict_proba", "predict_log_proba"] = "predict",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> Any:
    """Return each row's prediction by the model of the fold that held it out, in the rows' order.

    Parameters
    ----------
    {estimator}
    {data}
    {cv}
    {roles}
    method : {"predict", "predict_proba", "predict_log_proba"}, default="predict"
        Probabilities have a column for each class of `y`, in sorted order.
    {running}
    {progress}

    Examples
    --------
    >>> import rfcv
    >>> tree, tosses = rfcv.DecisionTreeClassifier(max_depth=1), rfcv.datasets.coin_toss()
    >>> rfcv.cross_val_predict(tree, tosses, "response", method="predict_proba").shape
    (1000, 2)
    """
    learner = as_learner(estimator)
    _checks.choice("method", method, ("predict", "predict_proba", "predict_log_proba"))
    if method != "predict" and not learner.has_probabilities:
        raise ValueError(f"{learner.name} has no probabilities; leave method out")
    running = RunOptions.of([learner], n_jobs, progress, "Validating", client)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads)
    plan, n_times = plan_for(data, cv, random_state), np.zeros(data.n_rows, np.int64)
    for split in plan:
        np.add.at(n_times, split.test, 1)
    if (n_times != 1).any():
        raise ValueError(
            "cross_val_predict needs each row to be held out once, unlike in repeats, hold-outs, "
            "time splits and rows of weight 0; read cross_validate(...).predictions"
        )
    job = Job(Problem(data), plan, [learner], Request(None, predictions=True))
    held_out = HeldOutRows(data, results_by_learner(job, running)[0])
    predicted, classes = held_out.predicted.take(held_out.rows.argsort()), data.target.classes
    if method == "predict" and classes is not None:
        return np.asarray(classes.values[predicted.codes()])
    assert predicted.values is not None
    if method == "predict":
        several = data.target.several
        if several is None:
            return predicted.values[:, 0]
        return several.labels(predicted.of_several())
    proba = as_probabilities(predicted.values, data.target.several)
    return proba if method == "predict_proba" else logarithms(proba)

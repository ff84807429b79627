"""Validation on other draws of the training rows: learning curves, and the .632 bootstrap."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data.containers import ColumnLike, Table
from rfcv._data.roles import Data
from rfcv._fit import Problem
from rfcv._fitted import RowData
from rfcv._porting import naming_replacements
from rfcv._runtime import Progress, RandomState, resolve_seed
from rfcv._scoring.metrics import Scoring, estimate_mean
from rfcv._scoring.scorer import Loss
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import Plan, Split, plan_for, plan_splits
from rfcv._splitting.splitters import Holdout
from rfcv._types import Codes
from rfcv._validation.adapters import as_learner
from rfcv._validation.cross_validation import with_shared_docs
from rfcv._validation.job import Job, Request, mean, per_fold
from rfcv._validation.learners import resolve_for
from rfcv._validation.scheduler import RunOptions, results_by_learner, run_job

_CURVE_SCHEMA = {
    "n_train": pl.Int64,
    "metric": pl.String,
    "mean": pl.Float64,
    "std": pl.Float64,
    "train": pl.Float64,
}

_MAX_RESAMPLES = 100_000
_IN_BAG, _LEFT_OUT = 0.632, 0.368
# The salt makes the resamples differ from the draws of a forest that has the same seed.
_SEED_SALT = 0x632B_0075_7BA9_0368


@naming_replacements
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
    running = RunOptions.of([learner], n_jobs, progress, "Validating", client)
    data = resolve_for([learner], X, y, cv, groups, sample_weight, running.n_threads)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, seed)
    splits = _SubsampledSplits(data, plan, train_sizes, seed)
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
    return pl.DataFrame(rows, _CURVE_SCHEMA, orient="row")


@with_shared_docs
def bootstrap_error(
    estimator: Any,
    X: Table,
    y: ColumnLike,
    *,
    n_resamples: int = 50,
    loss: str | None = None,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
    client: Any = None,
) -> pl.DataFrame:
    """Estimate a model's loss on new rows by the .632 and .632+ bootstrap.

    Parameters
    ----------
    {estimator}
    {data}
    n_resamples : int, default=50
        How many times to draw the rows, or whole groups, with replacement and fit on them.
    loss : str, optional
        "misclassification" (the default), "brier" or "log_loss" for a classifier;
        "squared_error" (the default) or "absolute_error" for a regressor.
    {roles}
    {running}
    {progress}

    Returns
    -------
    polars.DataFrame
        One row. ``apparent`` is the loss on the training rows. ``loo_bootstrap`` is the mean over
        rows of a row's loss under the resamples that left it out. ``no_information`` is the loss
        if features and target were unrelated. ``b632`` blends the first two, and is optimistic
        for a model that memorises; ``b632plus`` corrects that.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> errors = rfcv.bootstrap_error(rfcv.DecisionTreeClassifier(), tosses, "response")
    >>> errors["apparent"].item() < errors["b632"].item() < errors["b632plus"].item()
    True
    """
    _checks.count("n_resamples", n_resamples, 1, _MAX_RESAMPLES)
    learner = as_learner(estimator)
    running = RunOptions.of([learner], n_jobs, progress, "Resampling", client)
    data = resolve_for([learner], X, y, None, groups, sample_weight, running.n_threads)
    if data.target.several is not None:
        raise ValueError("the .632+ rule is for the loss of one target; use cross_validate")
    truth, classes = data.target.values, data.target.classes
    rule = Loss(loss, None if classes is None else classes.values)
    resamples = _Resamples(data, int(n_resamples), resolve_seed(random_state))
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.max()

    totals, counts = np.zeros((2, data.n_rows))
    job = Job(Problem(data), resamples, [learner], Request(None, predictions=True))
    for index, _, result in run_job(job, running):
        if result.rows is None or result.predicted is None:
            continue
        rows, (values, threshold, labels) = result.rows, result.predicted
        losses = rule.per_row(truth[rows], values, threshold=threshold, labels=labels)
        if index == 0:
            apparent = float(np.average(losses, weights=weights[rows]))
            no_information = rule.no_information(
                truth[rows], values, weights[rows], threshold=threshold, labels=labels
            )
        else:
            totals[rows] += losses
            counts[rows] += 1
    left_out = np.flatnonzero(counts)
    if len(left_out) == 0:
        raise ValueError("no resample left a row out; raise n_resamples")
    error = float(np.average(totals[left_out] / counts[left_out], weights=weights[left_out]))
    return pl.DataFrame([_estimates(apparent, error, no_information)])


class _SubsampledSplits:
    """A plan's splits with fewer training rows: every split at one size, then at the next size."""

    def __init__(self, data: Data, plan: Plan, train_sizes: Any, seed: int) -> None:
        self._row_data, self._plan, self._seed = RowData.of(data), plan, seed
        sizes = sorted(
            {tuple(_rows_per_split(each, plan)) for each in _checked_sizes(train_sizes)}, key=sum
        )
        self.n_train, self.n_test = np.concatenate(sizes), np.tile(plan.n_test, len(sizes))

    def __len__(self) -> int:
        return len(self.n_train)

    def __getitem__(self, index: int) -> Split:
        fold, n_rows = index % len(self._plan), int(self.n_train[index])
        split = self._plan[fold]
        if n_rows == len(split.train):
            return split
        return split._replace(train=split.train[self._subset(split.train, n_rows, fold)])

    def _subset(self, train: Codes, n_rows: int, fold: int) -> Any:
        """The positions in `train` to keep: the latest rows under time splits, or else a sample."""
        if self._plan.is_time:
            return np.sort(np.argsort(self._plan.times(train), kind="stable")[-n_rows:])
        y, n_classes, _, groups = self._row_data.copy(train)
        if groups is not None and np.ptp(groups) == 0:
            return slice(None)
        seed = (self._seed + 1 + fold) % 2**64
        draw = Holdout(n_rows, stratify=None if n_classes is None else True, random_state=seed)
        return plan_splits(draw, y, y, n_classes, groups)[0].test

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        return self._plan.inner_cv(cv, train)


def _checked_sizes(train_sizes: Any) -> list[int | float]:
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


class _Resamples:
    """The bootstrap's splits.

    The first trains and tests on all rows, for the apparent error. Each of the others trains on a
    resample, and tests on the rows that it leaves out.
    """

    def __init__(self, data: Data, n_resamples: int, seed: int) -> None:
        self._row_data = row_data = RowData.of(data)
        self._has_weight = (
            np.ones(data.n_rows, np.bool_) if data.weights is None else data.weights > 0
        )
        units = np.arange(data.n_rows) if row_data.groups is None else row_data.groups
        if np.ptp(units[self._has_weight]) == 0:
            unit = "rows" if row_data.groups is None else "groups"
            raise ValueError(f"the bootstrap needs at least 2 {unit}, so that one can be left out")
        self._draw = _core.Params(
            task="regression" if row_data.n_classes is None else "classification",
            model="forest",
            n_estimators=n_resamples,
            bootstrap=True,
            seed=seed ^ _SEED_SALT,
        )
        self.n_train = self.n_test = np.full(n_resamples + 1, data.n_rows)

    def __len__(self) -> int:
        return len(self.n_train)

    def __getitem__(self, index: int) -> Split:
        is_left_out = self._has_weight.copy()
        if index == 0:
            train = np.flatnonzero(self._has_weight).astype(np.uint32)
        else:
            train = np.sort(_core.draw_rows(self._draw, *self._row_data, index - 1))
            is_left_out[train] = False
        return Split(index, 0, train, np.flatnonzero(is_left_out).astype(np.uint32))

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        return cv


def _estimates(apparent: float, left_out: float, no_information: float) -> dict[str, float]:
    """The .632 and .632+ estimates of Efron and Tibshirani (1997)."""
    b632 = _LEFT_OUT * apparent + _IN_BAG * left_out
    excess = min(left_out, no_information) - apparent
    overfitting = excess / (no_information - apparent) if excess > 0 else 0.0
    correction = excess * _LEFT_OUT * _IN_BAG * overfitting / (1 - _LEFT_OUT * overfitting)
    return {
        "apparent": apparent,
        "loo_bootstrap": left_out,
        "no_information": no_information,
        "b632": b632,
        "b632plus": b632 + correction,
    }

"""Efron and Tibshirani's bootstrap estimates of prediction error."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data import ColumnLike, Data, Table
from rfcv._models import Outcomes, Problem
from rfcv._running import Progress, RandomState, resolve_seed
from rfcv._scoring import Loss
from rfcv._splitting import Split
from rfcv._types import Codes
from rfcv._validation._arguments import as_learner, resolve_for
from rfcv._validation._job import Job, Request
from rfcv._validation._scheduler import Running, results
from rfcv._validation._shared_docs import with_shared_docs

_MAX_RESAMPLES = 100_000
_IN_BAG, _LEFT_OUT = 0.632, 0.368
# Keeps the resamples apart from the draws of a forest that has the same seed.
_SEED_SALT = 0x632B_0075_7BA9_0368


class _Resamples:
    """All rows on both sides, and then each resample with the rows that it leaves out."""

    def __init__(self, data: Data, n_resamples: int, seed: int) -> None:
        self._outcomes = outcomes = Outcomes.of(data)
        self._counts = np.ones(data.n_rows, np.bool_) if data.weights is None else data.weights > 0
        units = np.arange(data.n_rows) if outcomes.groups is None else outcomes.groups
        if np.ptp(units[self._counts]) == 0:
            unit = "rows" if outcomes.groups is None else "groups"
            raise ValueError(f"the bootstrap needs at least 2 {unit}, so that one can be left out")
        self._draw = _core.Params(
            criterion="squared_error" if outcomes.n_classes is None else "gini",
            n_estimators=n_resamples,
            bootstrap=True,
            seed=seed ^ _SEED_SALT,
        )
        self.n_train = self.n_test = np.full(n_resamples + 1, data.n_rows)

    def __len__(self) -> int:
        return len(self.n_train)

    def __getitem__(self, index: int) -> Split:
        is_left_out = self._counts.copy()
        if index == 0:
            train = np.flatnonzero(self._counts).astype(np.uint32)
        else:
            train = np.sort(_core.draw_rows(self._draw, *self._outcomes, index - 1))
            is_left_out[train] = False
        return Split(index, 0, train, np.flatnonzero(is_left_out).astype(np.uint32))

    def inner_cv(self, cv: Any, train: Codes) -> Any:
        return cv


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
    running = Running.of([learner], n_jobs, progress, "Resampling", client)
    data = resolve_for([learner], X, y, None, groups, sample_weight, running.n_threads)
    truth, classes = data.target.values, data.target.classes
    rule = Loss(loss, None if classes is None else classes.values)
    resamples = _Resamples(data, int(n_resamples), resolve_seed(random_state))
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.max()

    totals, counts = np.zeros((2, data.n_rows))
    job = Job(Problem(data), resamples, [learner], Request(None, predictions=True))
    for index, _, result in results(job, running):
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


def _estimates(apparent: float, left_out: float, no_information: float) -> dict[str, float]:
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

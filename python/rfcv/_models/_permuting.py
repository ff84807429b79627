"""Permutation importance, on given rows and out of bag."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data import ColumnLike, Data, Table
from rfcv._models._base import Model
from rfcv._models._fitted import Fitted, Training
from rfcv._models._frames import importance_frame
from rfcv._models._overrides import refuse_to_bypass
from rfcv._running import (
    Progress,
    RandomState,
    progress_bar,
    resolve_seed,
    row_progress,
    thread_count,
)
from rfcv._scoring import Scoring
from rfcv._types import Codes, Floats

_Report = Callable[[int], None] | None

MAX_PREDICTIONS = 2**23
"""Features are shuffled in batches whose predictions are about this many numbers."""

REPEATS_AT_ONCE = 5
"""Repeats in one batch share the walk of each row, but each takes memory of its own."""


class Permuting(Model):
    """Permutation importance on given rows."""

    def permutation_importance(
        self,
        X: Table,
        y: ColumnLike,
        *,
        scoring: Scoring = None,
        n_repeats: int = 5,
        pos_label: object = None,
        sample_weight: ColumnLike | None = None,
        random_state: RandomState = 0,
        progress: Progress = "auto",
    ) -> pl.DataFrame:
        """Measure how much worse the model scores when each feature is shuffled.

        Give it held-out rows: on its training rows, a deep tree depends on noise too.

        Parameters
        ----------
        X, y, sample_weight, progress
            As in `fit`.
        scoring : str, or dict of one name to a `Metric`, optional
            The default is brier or rmse, where scikit-learn's is accuracy or R².
        n_repeats : int, default=5
            How often each feature is shuffled.
        pos_label : optional
            As in `evaluate`.
        random_state : int, NumPy generator or None, default=0
            The seed of the shuffles.

        Returns
        -------
        DataFrame
            ``feature``, and the ``mean`` and ``std`` of the change over the repeats. It is
            positive when the feature helps, whichever way the metric points.

        Examples
        --------
        >>> import rfcv
        >>> train, test = rfcv.train_test_split(rfcv.datasets.coin_toss())
        >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(train, "response")
        >>> forest.permutation_importance(test, "response").sort("mean")["feature"][-1]
        'inst'
        """
        refuse_to_bypass(self, "permutation_importance")
        fitted, n_threads = self._state, thread_count(self.n_jobs)
        n_repeats = _checks.count("n_repeats", n_repeats)
        test = self._evaluation(fitted, X, y, scoring, pos_label, sample_weight)
        if scoring is not None and len(test.scorer.names) > 1:
            raise ValueError(f"scoring must be one metric here, not {test.scorer.names}")
        name = test.scorer.ranking
        test = replace(test, scorer=test.scorer.only(name))
        sign = 1 if test.scorer.greater_is_better[name] else -1

        def merit(outputs: Floats) -> float:
            scores = test.score(outputs)
            if (value := scores.values[name]) is None:
                raise ValueError(
                    f"{name} is undefined on these rows, as {scores.reasons[name]}; "
                    "give more rows or another scoring"
                )
            return sign * value

        forest, n_features, n_rows = fitted.forest, len(fitted.schema.dtypes), test.data.n_rows
        seed, n_outputs = resolve_seed(random_state), len(forest.classes or [0])
        per_feature = min(n_repeats, REPEATS_AT_ONCE) * n_rows * n_outputs
        batches = list(_spans(n_features, max(MAX_PREDICTIONS // max(per_feature, 1), 1)))

        def drops(features: tuple[int, int], donors: Codes, report: _Report) -> Floats:
            found = _core.predict_shuffled(forest, test.source, features, donors, n_threads, report)
            intact, *shuffled = map(merit, found.reshape(-1, n_rows, n_outputs))
            return np.subtract(intact, shuffled).reshape(features[1] - features[0], -1)

        table, n_done = np.empty((n_features, n_repeats)), 0
        n_walks = len(batches) * n_repeats * n_rows
        with row_progress(progress, n_walks, forest.n_trees, "Shuffling") as report:
            for first, end in _spans(n_repeats, REPEATS_AT_ONCE):
                donors = _donors(test.data, range(first, end), seed)
                for batch in batches:
                    table[slice(*batch), first:end] = drops(batch, donors, _after(n_done, report))
                    n_done += len(donors) * forest.n_trees
        mean = table.mean(axis=1)
        # A squared error may be too large to square again.
        std = np.hypot.reduce(table - mean[:, np.newaxis], axis=1, initial=0) / np.sqrt(n_repeats)
        return importance_frame(fitted.schema, np.array([mean, std]))


def _spans(count: int, size: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + size, count)) for first in range(0, count, size))


def _donors(data: Data, repeats: range, seed: int) -> Codes:
    """For each repeat and row, the row whose cell it takes. Rows of weight 0 take no part."""
    if data.weights is None:
        return _core.shuffled_rows(data.n_rows, len(repeats), seed, repeats.start).ravel()
    counted = np.flatnonzero(data.weights).astype(np.uint32)
    shuffled = counted[_core.shuffled_rows(len(counted), len(repeats), seed, repeats.start)]
    donors = np.tile(np.arange(data.n_rows, dtype=np.uint32), (len(repeats), 1))
    donors[:, counted] = shuffled
    return donors.ravel()


def _after(n_done: int, report: _Report) -> _Report:
    return None if report is None else lambda done: report(n_done + done)


class OutOfBagPermuting(Model):
    """A forest's ``oob_importance``."""

    oob_importance: bool

    def _complete(
        self, fitted: Fitted, training: Training, params: _core.Params, progress: Progress
    ) -> Fitted:
        if self.oob_importance:
            forest, n_threads = fitted.forest, thread_count(self.n_jobs)
            with progress_bar(progress, forest.n_trees, "Shuffling") as report:
                importance = _core.out_of_bag_importance(
                    forest, training.dataset, params, training.rows, n_threads, report
                )
            fitted = replace(fitted, importance=importance)
        return super()._complete(fitted, training, params, progress)

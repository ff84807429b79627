"""Runs the checks of `_diagnostics` for the learners of one validation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfcv._data import Data
from rfcv._diagnostics._columns import Columns
from rfcv._diagnostics._copies import Copies, Repeats, held_out_copies, repeated_rows
from rfcv._diagnostics._dates import leaned_on, mixed_dates, trial_split
from rfcv._diagnostics._errors import Errors, Outlier, never_predicted, outlier, squared_errors
from rfcv._diagnostics._leaks import Giveaways, giveaways
from rfcv._splitting import Plan
from rfcv._types import Floats
from rfcv._validation._job import Result
from rfcv._validation._learner import Learner, Predicted


class Findings(NamedTuple):
    """What the data and one learner's held-out errors show."""

    giveaways: Giveaways
    copies: Copies | None
    dates: list[str]
    """The date columns that the model leans on, under folds that ignore time."""
    never_predicted: list[int]
    outlier: Outlier | None


class Examiner:
    """Looks at each choice of columns once, however many learners share it."""

    def __init__(self, data: Data, plan: Plan, learners: Sequence[Learner], n_threads: int) -> None:
        self._data, self._plan, self._learners, self._n_threads = data, plan, learners, n_threads
        self._columns = [Columns(each.inputs(data), each.input_names(data)) for each in learners]
        self._split = trial_split(plan)
        self._dates = [
            [] if plan.is_time else mixed_dates(columns, self._split) for columns in self._columns
        ]
        self._seen: dict[tuple[str, ...], tuple[Giveaways, Repeats | None]] = {}

    @property
    def wants_first_model(self) -> bool:
        """Whether the first split's model would spare a fit."""
        return any(self._dates) and len(self._split.test) == self._plan.n_test[0]

    def findings(self, place: int, results: Sequence[Result]) -> Findings:
        """Of the learner at that place, whose results must still hold their predictions."""
        data, plan, columns = self._data, self._plan, self._columns[place]
        key = tuple(columns.names)
        if key not in self._seen:
            self._seen[key] = giveaways(columns, data, plan.is_time), repeated_rows(columns, data)
        leaks, repeats = self._seen[key]
        errors = self._errors(results)
        fitted, results[0].trial_model = results[0].trial_model, None
        return Findings(
            leaks,
            repeats and held_out_copies(repeats, plan, errors),
            self._leaned_on(place, fitted) if self._dates[place] else [],
            never_predicted(data, errors),
            outlier(data, errors),
        )

    def _errors(self, results: Sequence[Result]) -> Errors:
        rows = np.concatenate([result.rows for result in results if result.rows is not None])
        target = self._data.target.take(rows)
        parts = [result.predicted for result in results if result.predicted is not None]
        values, _, labels = Predicted.joined(parts, target.classes is not None)
        return Errors(rows, squared_errors(target, values, labels), labels)

    def _leaned_on(self, place: int, fitted: Learner | None) -> list[str]:
        data, split, n_threads = self._data, self._split, self._n_threads
        inner_cv = functools.partial(self._plan.inner_cv, train=split.train)
        model = fitted or (
            self._learners[place].cheaper().fit(data.take(split.train), inner_cv, n_threads)
        )

        def losses(test: Data) -> Floats:
            values, _, labels = model.predict(test, n_threads)
            return squared_errors(test.target, values, labels)

        return leaned_on(self._columns[place], self._dates[place], data, split, losses)

"""Several models on the same folds, ranked and tested against each other."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rfcv import _checks
from rfcv._data.containers import ColumnLike, Table, column_names, listed
from rfcv._data.roles import Data, Selection, columns_read, get_column, is_by_name
from rfcv._data.several import each_target
from rfcv._diagnostics.held_out import Copies, copies_in_test
from rfcv._display import MISSING, Form, Html, Text, counted, number_format
from rfcv._fit import Problem
from rfcv._models.base import resolve_test_rows
from rfcv._runtime import Progress, RandomState
from rfcv._scoring.metrics import Scoring, estimate_mean
from rfcv._scoring.scorer import Scorer
from rfcv._scoring.several import scorer_for
from rfcv._splitting.plan import Plan, plan_for
from rfcv._validation.adapters import as_learner
from rfcv._validation.baseline import needs_of_baseline, read_baseline
from rfcv._validation.cross_validation import validate_all, with_shared_docs
from rfcv._validation.job import AllRows, Job, Request, differences, ranking_metric, ranks
from rfcv._validation.learners import Learner, resolve_for
from rfcv._validation.notes import note_on_test_rows
from rfcv._validation.report import MetricSummary, describe_plan, figure_cells
from rfcv._validation.result import CVResult, check_kept, names_to_keep
from rfcv._validation.scheduler import RunOptions, run_job
from rfcv.plot import _scores as score_plots
from rfcv.plot._inputs import chosen_metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_HoldoutScores = dict[str, dict[str, float | None]]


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
    baseline: ColumnLike | None = None,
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
    baseline : as `y`, optional
        The predictions to beat, as in `cross_validate`.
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
    running = RunOptions.of(learners, n_jobs, progress, "Comparing", client)
    kept, needs = names_to_keep(keep, X), needs_of_baseline(baseline, X)
    data = resolve_for(learners, X, y, cv, groups, sample_weight, running.n_threads, kept, needs)
    check_kept(kept, data, None)
    scorer, plan = scorer_for(data, scoring, pos_label), plan_for(data, cv, random_state)
    if test is not None:
        test = _test_data(test, data, y, sample_weight, groups, plan.is_time)
        test_scorer = scorer_for(test, scoring, pos_label)
        for learner in learners:
            learner.check_columns(data, test)

    problem, ranking = Problem(data), ranking_metric(scorer, scoring, learners)
    rule = None if baseline is None else read_baseline(baseline, data, plan)
    found = validate_all(named, problem, plan, scorer, ranking, kept, keep_models, running, rule)
    holdout: _HoldoutScores = {}
    if test is not None:
        job = Job(problem, AllRows(data, plan), learners, Request(None, models=True))
        for _, index, result in run_job(job, running):
            assert result.fitted is not None
            predicted = result.fitted.predict(test, running.n_threads)
            holdout[list(named)[index]] = test_scorer.score_rows(predicted, test).values
    copies = None if test is None else copies_in_test(data, test)
    return Comparison(dict(zip(named, found, strict=True)), plan, scorer, ranking, holdout, copies)


class Comparison:
    """What `compare` found. Print it for a report.

    Attributes
    ----------
    results : dict of name to `CVResult`
        Each model's own cross-validation.
    """

    def __init__(
        self,
        results: dict[str, CVResult],
        plan: Plan,
        scorer: Scorer,
        ranking: str,
        holdout: _HoldoutScores,
        copies: Copies | None,
    ) -> None:
        self.results, self._copies = results, copies
        self._plan, self._scorer, self._ranking, self._holdout = plan, scorer, ranking, holdout
        scores = [result._per_fold("test", ranking) for result in results.values()]
        self._ranks = dict(zip(results, ranks(scores, scorer.direction(ranking)), strict=True))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """`CVResult.summary` for each ``model``, with ``rank`` and ``holdout``.

        A model has one ``rank``, by the first metric given, or else by brier or rmse; ties share
        it. ``holdout`` is null unless there was a ``test`` set.
        """
        rows = [
            (name, *figures, self._ranks[name], self._holdout.get(name, {}).get(figures.metric))
            for name, result in self.results.items()
            for figures in result._summaries
        ]
        schema = dict.fromkeys(["model", *MetricSummary._fields, "rank", "holdout"], pl.Float64)
        types = {"model": pl.String, "metric": pl.String, "rank": pl.Int64}
        return pl.DataFrame(rows, schema | types, orient="row")

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """A row for each ``metric`` and each two models.

        ``difference`` is the mean over folds of ``model`` less ``other``. ``ci_low``, ``ci_high``
        and ``p_value`` are from Nadeau and Bengio's corrected t-test, with no allowance for the
        number of pairs. They are null for one split and for time splits.
        """
        rows = [
            tuple(self._pair(model, other, metric))
            for model, other in itertools.combinations(self.results, 2)
            for metric in self._scorer.names
        ]
        types = dict.fromkeys(_Pair._fields[:3], pl.String)
        return pl.DataFrame(rows, dict.fromkeys(_Pair._fields, pl.Float64) | types, orient="row")

    def _pair(self, model: str, other: str, metric: str) -> _Pair:
        left, right = (self.results[name]._per_fold("test", metric) for name in (model, other))
        mean, _, *test = estimate_mean(differences(left, right), self._plan.test_ratio)
        return _Pair(model, other, metric, mean, *test)

    @property
    def notes(self) -> list[str]:
        """The models' notes. One that not all of them have starts with their names."""
        notes = self._merged_lines(lambda result: result.notes)
        if self._copies:
            notes.append(note_on_test_rows(self._copies))
        return notes

    def _merged_lines(self, lines_of: Callable[[CVResult], list[str]]) -> list[str]:
        """The models' lines, each once. A line that only some models have follows their names."""
        holders: dict[str, list[str]] = {}
        for name, result in self.results.items():
            for line in lines_of(result):
                holders.setdefault(line, []).append(name)
        return [
            line if len(names) == len(self.results) else f"{', '.join(names)}: {line}"
            for line, names in holders.items()
        ]

    def plot(self, metric: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Plot each model's training score against its held-out one, and return the Figure.

        The gap between the two is the overfitting. The best model is at the top.

        Parameters
        ----------
        metric : str, optional
            The default is the one that the models are ranked by.
        ax : matplotlib Axes, optional
            Where to draw. The default is a new figure.
        """
        [metric] = chosen_metrics(metric or self._ranking, self._scorer.names)
        return score_plots.models(self.summary, metric, self._scorer.greater_is_better[metric], ax)

    def __repr__(self) -> str:
        return self._report(Text)

    def _repr_html_(self) -> str:
        return self._report(Html)

    def _report(self, form: Form) -> str:
        models = sorted(self.results, key=self._ranks.__getitem__)
        heading = f"{counted(len(models), 'model')}, best {self._ranking} first"
        features = self._merged_lines(lambda result: [result._features_line])
        return form.report(
            form.heading(f"{heading}: {describe_plan(self._plan)}"),
            *(form.table(self._cells(models, index)) for index in range(len(self._scorer.names))),
            self._pair_lines(models, form),
            [line for text in features for line in form.paragraph(text)],
            form.notes_section(self.notes),
        )

    def _cells(self, models: Sequence[str], index: int) -> list[list[str]]:
        metric = self._scorer.names[index]
        printed = {
            name: self.results[name]._summaries[index].printed()
            | {"test set": self._holdout.get(name, {}).get(metric)}
            for name in models
        }
        return figure_cells(printed, self._plan.is_leave_one_out, metric, alike=True)

    def _pair_lines(self, models: Sequence[str], form: Form) -> list[str]:
        best, *others = models
        pairs = [self._pair(name, best, self._ranking) for name in others]
        if not pairs or self._plan.test_ratio is None:
            return []
        spell = number_format(value for pair in pairs for value in pair[3:6])
        cells = [[self._ranking, "difference", "95% from", "to", "p"]]
        for name, _, _, *figures, p_value in pairs:
            p = MISSING if p_value is None else f"{p_value:.3f}"
            cells.append([name, *map(spell, figures), p])
        return [*form.paragraph(f"Against {best}, fold by fold"), *form.table(cells)]


class _Pair(NamedTuple):
    """A row of `Comparison.pairs`."""

    model: str
    other: str
    metric: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None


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
    listed_targets = each_target(train.table, y, train.target.classes is not None)
    specs = [spec for _, spec in listed_targets] or [y]
    if isinstance(test, tuple) and len(test) in (2, 3):
        X, y, sample_weight = (*test, None)[:3]
    elif all(map(is_by_name, specs)) and (sample_weight is None or is_by_name(sample_weight)):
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
    try:
        data = resolve_test_rows(X, y, sample_weight, train.target.outputs, groups=groups)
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

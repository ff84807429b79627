"""The notes of a cross-validation: plain sentences on what could mislead in it."""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from rfcv._data.containers import listed
from rfcv._data.labels import Labels
from rfcv._data.roles import Data
from rfcv._diagnostics.held_out import (
    Copies,
    Errors,
    Outlier,
    Repeats,
    held_out_copies,
    leaking_dates,
    never_predicted,
    outlier,
    overlapping_dates,
    repeated_rows,
    squared_errors,
    trial_split,
)
from rfcv._diagnostics.leaks import Columns, Giveaways, giveaways
from rfcv._display import counted, number_format
from rfcv._fit import FitRows, Problem
from rfcv._models.auto import AutoForest
from rfcv._models.forest import Forest
from rfcv._scoring.metrics import estimate_mean
from rfcv._scoring.quantiles import QuantileScorer
from rfcv._scoring.scorer import Scorer
from rfcv._splitting.plan import Plan
from rfcv._types import Floats
from rfcv._validation.held_out import HeldOutRows
from rfcv._validation.job import FoldResult, PerFold, differences, first_reason, mean, per_fold
from rfcv._validation.learners import Learner


class NoteWriter:
    """Writes each learner's notes. Learners that share their columns share the checks of them."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        scorer: Scorer,
        ranking: str,
        learners: Sequence[Learner],
        n_threads: int,
        has_own_baseline: bool,
        quantiles: QuantileScorer | None,
    ) -> None:
        self._has_own_baseline, self._quantiles = has_own_baseline, quantiles
        self._problem, self._plan, self._scorer, self._ranking = problem, plan, scorer, ranking
        self._learners, self._n_threads = learners, n_threads
        self._columns = [Columns(*each.inputs(problem.data)) for each in learners]
        self._split = trial_split(plan)
        self._dates = [
            [] if plan.is_time else overlapping_dates(columns, self._split)
            for columns in self._columns
        ]
        self._checked: dict[tuple[str, ...], tuple[Giveaways, Repeats | None]] = {}

    @property
    def wants_trial_model(self) -> bool:
        """Whether the check of date columns can use the first split's model, and so fit none."""
        return any(self._dates) and len(self._split.test) == self._plan.n_test[0]

    def notes(self, index: int, results: Sequence[FoldResult], held_out: HeldOutRows) -> list[str]:
        """The notes on the learner with that index."""
        data, plan, columns = self._problem.data, self._plan, self._columns[index]
        key, classes = tuple(columns.names), data.target.classes
        if key not in self._checked:
            self._checked[key] = (
                _giveaways_of_any(columns, data, plan.is_time),
                repeated_rows(columns, data),
            )
        leaks, repeats = self._checked[key]
        values, _, labels = held_out.predicted
        errors = Errors(held_out.rows, squared_errors(held_out.target, values, labels), labels)
        # The trial model is released here, since the results outlive this call.
        fitted, results[0].trial_model = results[0].trial_model, None
        dates = self._dates_relied_on(index, fitted) if self._dates[index] else []
        return [
            *_giveaways(leaks, dates, "a target" if data.target.several else "the target"),
            *_dates(dates),
            *_copies(repeats and held_out_copies(repeats, plan, errors)),
            *_shared_groups(plan),
            *_outlier(None if data.target.several else outlier(data, errors)),
            *_baseline(
                results,
                plan,
                self._scorer,
                self._ranking,
                self._learners[index],
                data.target.task == "classification",
                self._has_own_baseline,
            ),
            *_low_coverage(results, plan, self._quantiles),
            *_absent_classes(results, classes),
            *_never_predicted(
                results, classes, never_predicted(data, errors), self._learners[index]
            ),
            *_undefined_metrics(results, self._scorer),
            *_leave_one_out(plan),
            *_out_of_bag(results, plan),
            *_flattering_out_of_bag(results, plan, self._scorer, self._ranking),
        ]

    def _dates_relied_on(self, index: int, fitted: Learner | None) -> list[str]:
        """The date columns that a model of the trial split relies on. It fits one if need be."""
        data, split, n_threads = self._problem.data, self._split, self._n_threads
        inner_cv = functools.partial(self._plan.inner_cv, train=split.train)
        rows = FitRows(split.train, inner_cv=inner_cv)
        model = fitted or self._learners[index].cheaper().fit(self._problem, rows, n_threads)

        def losses(test: Data) -> Floats:
            values, _, labels = model.predict(test, n_threads)
            return squared_errors(test.target, values, labels)

        return leaking_dates(self._columns[index], self._dates[index], data, split, losses)


def note_on_test_rows(copies: Copies) -> str:
    return (
        f"{copies.share:.0%} of the test rows have an exact copy in X{_apart_from(copies)}, so the "
        "scores on the test set may reward memory. Leave those rows out of X."
    )


def _giveaways_of_any(columns: Columns, data: Data, is_time: bool) -> Giveaways:
    """The columns that give the target away, or any one of several."""
    found = [giveaways(columns, replace(data, target=each), is_time) for each in data.target.each()]
    return Giveaways(*(list(dict.fromkeys(chain(*lists))) for lists in zip(*found, strict=True)))


def _giveaways(leaks: Giveaways, dates: Sequence[str], target: str) -> Iterator[str]:
    by_value, by_presence = leaks
    if columns := [name for name in by_value if name not in (*by_presence, *dates)]:
        yield (
            f"{_subject(columns)} predicts {target} almost exactly by itself. Drop a column that "
            "is made from the target, is not known when predicting, or numbers the rows of a "
            "sorted table. If it tells the time, split by time."
        )
    if by_presence:
        yield (
            f"{_subject(by_presence)} is filled in, or is empty, for hardly any rows but those of "
            "one class. Drop a column that is recorded only once the class is known."
        )


def _dates(columns: Sequence[str]) -> Iterator[str]:
    if columns:
        yield (
            f"The model leans on {listed(columns)}, and the folds train it on both earlier and "
            "later dates than they test. To learn how it does on dates to come, pass "
            "cv=rfcv.TimeSeriesSplit(), with the date as time=."
        )


def _copies(copies: Copies | None) -> Iterator[str]:
    if copies:
        yield (
            f"{copies.share:.0%} of the held-out rows have an exact copy among the training rows"
            f"{_apart_from(copies)}, so the scores may reward memory. If they are the same cases, "
            "drop the duplicates, or pass groups= to keep them together."
        )


def _outlier(outlier: Outlier | None) -> Iterator[str]:
    if outlier:
        yield (
            f"One row makes {outlier.share:.0%} of the squared error: row {outlier.row}, counting "
            f"from 0, whose target is {outlier.target:,.10g}. If it is a row of totals or a "
            "mistake, drop it. If it is real, judge by mae, or predict the target's logarithm."
        )


def _shared_groups(plan: Plan) -> Iterator[str]:
    if plan.shares_groups:
        yield (
            "Some groups have rows on both sides of a time split, so the scores describe the "
            "future of known groups, not new ones."
        )


def _baseline(
    results: Sequence[FoldResult],
    plan: Plan,
    scorer: Scorer,
    ranking: str,
    learner: Learner,
    classifies: bool,
    is_given: bool,
) -> Iterator[str]:
    """One note on the metrics that are worse than the baseline.

    The ranking metric is included unless it beats the baseline by more than a standard error.
    """
    failed: dict[str, str] = {}
    verdict = "worse than"
    for metric in scorer.names:
        model, baseline = per_fold(results, "test", metric), per_fold(results, "baseline", metric)
        advantage, error = _advantage(model, baseline, plan, scorer.direction(metric))
        if advantage is None:
            continue
        ours, theirs = mean(model), mean(baseline)
        shown = number_format([ours, theirs])
        figures = f"{shown(ours)} against {shown(theirs)}"
        if advantage < 0 and not math.isclose(ours or 0, theirs or 0):
            failed[metric] = figures
        elif metric == ranking and advantage <= error:
            failed[metric] = figures + ", given how much the folds differ" * (advantage > 0)
            verdict = "no better than"
    if not failed:
        return
    metrics = ", ".join(f"{metric} ({figures})" for metric, figures in failed.items())
    if ranking not in failed:
        remedy = "If that matters, tune the model for it, with scoring= in GridSearchCV."
        if failed.keys() == {"accuracy"} and scorer.needs_proba:
            remedy += " Accuracy says little about a rare class; for one, see thresholds()."
    elif is_given and plan.is_time and learner.may_have_leaves and not classifies:
        remedy = "A forest cannot follow a trend, so try predicting the change from the baseline."
    else:
        remedy = _better_model(learner, classifies)
    constant = f"of always predicting the training {'prior' if classifies else 'mean'}"
    yield (
        f"On {metrics}, the model is {verdict} the baseline "
        f"{'that was given' if is_given else constant}. {remedy}"
    )


def _better_model(learner: Learner, classifies: bool) -> str:
    """What to try when a model does not beat the baseline on the ranking metric."""
    if isinstance(learner.estimator, AutoForest):
        return "The features may say little about the target."
    if not isinstance(learner.estimator, Forest):
        return "Try a simpler model, as with a larger min_samples_leaf, or better features."
    models = "AutoForestClassifier, calibrate=True" if classifies else "AutoForestRegressor"
    return f"Try {models}, a larger min_samples_leaf, or better features."


def _low_coverage(
    results: Sequence[FoldResult], plan: Plan, quantiles: QuantileScorer | None
) -> Iterator[str]:
    """A note if the interval misses a third more rows than it should, and not by chance."""
    if quantiles is None or len(results) < 3:
        return
    due, covered = (
        max(quantiles.levels) - min(quantiles.levels),
        per_fold(results, "test", "coverage"),
    )
    shortfall, error = _advantage([due] * len(covered), covered, plan, 1)
    if shortfall is not None and shortfall > max(2 * error, (1 - due) / 3):
        yield (
            f"The interval should cover {due:.0%} of the held-out targets, and covers "
            f"{mean(covered):.0%}. Ask for wider quantiles, or raise min_samples_leaf."
        )


def _absent_classes(results: Sequence[FoldResult], classes: Labels | None) -> Iterator[str]:
    absent = Counter(code for result in results for code in result.absent_classes)
    if classes is None or not absent:
        return
    names = listed([classes.names[code] for code in sorted(absent)], 5)
    n_folds = sum(bool(result.absent_classes) for result in results)
    yield (
        f"The training rows of {n_folds:,} of {counted(len(results), 'fold')} lack a class "
        f"({names}). A model gives such a class probability 0, which worsens its fold's scores "
        "and the pooled figures."
    )


def _never_predicted(
    results: Sequence[FoldResult], classes: Labels | None, codes: Sequence[int], learner: Learner
) -> Iterator[str]:
    """Leaves out the classes that some fold's training rows lack, which have their own note."""
    absent = {code for result in results for code in result.absent_classes}
    if classes is None or not (names := [classes.names[c] for c in codes if c not in absent]):
        return
    threshold = ", or set a threshold, chosen from thresholds()" * (len(classes) == 2)
    model = learner.estimator
    # A calibration undoes the effect of class_weight.
    is_calibrated = isinstance(model, AutoForest) or getattr(model, "calibrate", False)
    weights = "sample_weight" if is_calibrated else 'class_weight="balanced"'
    yield (
        f"The model never predicts the class{'es' * (len(names) > 1)} {listed(names, 5)}. To catch "
        f"such rows, weight the classes, as with {weights}{threshold}."
    )


def _undefined_metrics(results: Sequence[FoldResult], scorer: Scorer) -> Iterator[str]:
    for metric in scorer.names:
        n_undefined = per_fold(results, "test", metric).count(None)
        if not n_undefined:
            continue
        where = f"{n_undefined:,} of {counted(len(results), 'fold')}"
        note = f"{metric} is undefined in {where}: {first_reason(results, metric)}."
        if n_undefined < len(results):
            note += " Its mean leaves those folds out, while the pooled figure uses every row."
        yield note


def _leave_one_out(plan: Plan) -> Iterator[str]:
    if plan.is_leave_one_out:
        yield (
            "Under leave-one-out a fold has one row, so read the pooled figures. They run a little "
            "pessimistic, roc_auc and r2 most, because leaving a row out tilts the model against "
            "that row."
        )


def _out_of_bag(results: Sequence[FoldResult], plan: Plan) -> Iterator[str]:
    if n_never := sum(result.n_never_out_of_bag for result in results):
        yield (
            f"Over all folds, {n_never:,} of {sum(r.n_train for r in results):,} training rows "
            "were never out of bag, and the out-of-bag figures leave them out. Raise n_estimators."
        )
    if n_folds := sum(result.repeats_rows for result in results):
        yield (
            f"There is no out-of-bag figure for {n_folds:,} of {counted(len(results), 'fold')}, "
            "whose training rows repeat: a row left out of a tree could have a copy in it."
        )
    if plan.is_time and any(result.oob for result in results):
        yield (
            "The out-of-bag figures ignore time, since a row is predicted by trees grown on later "
            "rows too. Trust the held-out ones."
        )


def _flattering_out_of_bag(
    results: Sequence[FoldResult], plan: Plan, scorer: Scorer, metric: str
) -> Iterator[str]:
    """A note if the out-of-bag score is far better than the held-out one.

    That happens when the folds keep related rows together, but the forest's draws do not.
    """
    if plan.is_time or len(results) < 3:
        return
    oob, sign = per_fold(results, "oob", metric), scorer.direction(metric)
    held_out = per_fold(results, "test", metric)
    lead, error = _advantage(oob, held_out, plan, sign)
    skill, skill_error = _advantage(oob, per_fold(results, "baseline", metric), plan, sign)
    if lead is None or skill is None or skill <= 4 * skill_error:
        return
    if lead > max(4 * error, skill / 3):
        shown = number_format([mean(oob), mean(held_out)])
        yield (
            f"On {metric}, the out-of-bag figure ({shown(mean(oob))}) is far better than the "
            f"held-out one ({shown(mean(held_out))}), as happens when the folds keep related rows "
            "together. Trust the held-out one, and pass what relates them as groups=."
        )


def _apart_from(copies: Copies) -> str:
    return f", apart from {listed(copies.identifiers)}" if copies.identifiers else ""


def _subject(columns: Sequence[str]) -> str:
    return listed(columns) if len(columns) == 1 else f"Each of {listed(columns)}"


def _advantage(left: PerFold, right: PerFold, plan: Plan, sign: int) -> tuple[float | None, float]:
    """How much better `left` is over the folds, and the standard error of that."""
    gains = differences(left, right)
    gain, n_folds = estimate_mean(gains, None), len(gains) - gains.count(None)
    if gain.mean is None:
        return None, 0.0
    return sign * gain.mean, (gain.std or 0) * math.sqrt(1 / n_folds + (plan.test_ratio or 0))

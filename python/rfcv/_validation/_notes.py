"""Plain sentences on what could mislead in one cross-validation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rfcv._data import Labels, listed
from rfcv._display._text import counted, number_format
from rfcv._scoring import Scorer, estimate_mean
from rfcv._splitting import Plan
from rfcv._validation._job import Result
from rfcv._validation._scores import PerFold, differences, direction, first_reason, mean, per_fold


class Leaks(NamedTuple):
    """How the data itself gives the held-out answers away."""

    giveaways: list[str]
    copied_share: float


def write_notes(
    results: Sequence[Result],
    plan: Plan,
    scorer: Scorer,
    ranking: str,
    classes: Labels | None,
    leaks: Leaks,
) -> list[str]:
    return [
        *_leaks(plan, leaks),
        *_baseline(results, plan, scorer, ranking, classes is not None),
        *_absent_classes(results, classes),
        *_undefined_metrics(results, scorer),
        *_leave_one_out(plan),
        *_out_of_bag(results, plan),
        *_flattering_out_of_bag(results, plan, scorer, ranking),
    ]


def _leaks(plan: Plan, leaks: Leaks) -> Iterator[str]:
    giveaways, copied_share = leaks
    if giveaways:
        yield (
            f"The target is among the features, as it is or on a log scale: {listed(giveaways)}. "
            "Drop what will not be known when predicting."
        )
    if copied_share:
        yield (
            f"{copied_share:.0%} of the held-out rows have an exact copy among the training rows, "
            "so the scores may reward memory. Drop the duplicates, or pass groups= to keep them "
            "together."
        )
    if plan.shares_groups:
        yield (
            "Some groups have rows on both sides of a time split, so the scores describe the "
            "future of known groups, not new ones."
        )


def _baseline(
    results: Sequence[Result], plan: Plan, scorer: Scorer, metric: str, classifies: bool
) -> Iterator[str]:
    model, baseline = per_fold(results, "test", metric), per_fold(results, "baseline", metric)
    advantage, error = _advantage(model, baseline, plan, direction(scorer, metric))
    if advantage is None or advantage > error:
        return
    shown = number_format([mean(model), mean(baseline)])
    yield (
        f"On {metric}, the model ({shown(mean(model))}) is no better than the baseline "
        f"({shown(mean(baseline))}) of always predicting the training "
        f"{'prior' if classifies else 'mean'}"
        f"{', given how much the folds differ' if advantage > 0 else ''}."
    )


def _advantage(left: PerFold, right: PerFold, plan: Plan, sign: int) -> tuple[float | None, float]:
    """How much better `left` is over the folds, and the standard error of that."""
    gains = differences(left, right)
    gain, n_folds = estimate_mean(gains, None), len(gains) - gains.count(None)
    if gain.mean is None:
        return None, 0.0
    return sign * gain.mean, (gain.std or 0) * math.sqrt(1 / n_folds + (plan.test_ratio or 0))


def _absent_classes(results: Sequence[Result], classes: Labels | None) -> Iterator[str]:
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


def _undefined_metrics(results: Sequence[Result], scorer: Scorer) -> Iterator[str]:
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


def _out_of_bag(results: Sequence[Result], plan: Plan) -> Iterator[str]:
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
    results: Sequence[Result], plan: Plan, scorer: Scorer, metric: str
) -> Iterator[str]:
    """Folds that keep related rows together, unknown to the forest, leave its bags leaking."""
    if plan.is_time or len(results) < 3:
        return
    oob, sign = per_fold(results, "oob", metric), direction(scorer, metric)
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

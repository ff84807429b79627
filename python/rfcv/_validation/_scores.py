"""One learner's scores over the splits of a job, and learners ranked by them."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from rfcv._scoring import Scorer, Scoring, estimate_mean
from rfcv._validation._job import Result
from rfcv._validation._learner import Learner

Kind: TypeAlias = Literal["test", "train", "oob", "baseline"]
PerFold: TypeAlias = list[float | None]

HEADINGS: dict[Kind, str] = {
    "test": "held-out",
    "oob": "out-of-bag",
    "train": "training",
    "baseline": "baseline",
}


def per_fold(results: Iterable[Result], kind: Kind, metric: str) -> PerFold:
    found = (getattr(result, kind) for result in results)
    return [None if scores is None else scores.values[metric] for scores in found]


def mean(values: PerFold) -> float | None:
    """Of the values that are defined."""
    return estimate_mean(values, None).mean


def differences(left: PerFold, right: PerFold) -> PerFold:
    return [None if a is None or b is None else a - b for a, b in zip(left, right, strict=True)]


def direction(scorer: Scorer, metric: str) -> int:
    """1 if greater is better, else -1."""
    return 1 if scorer.greater_is_better[metric] else -1


def first_reason(results: Iterable[Result], metric: str) -> str | None:
    """Why `metric` is undefined on some held-out rows, if it is."""
    return next(
        (r.test.reasons[metric] for r in results if r.test and metric in r.test.reasons), None
    )


def ranking_metric(scorer: Scorer, scoring: Scoring, learners: Iterable[Learner]) -> str:
    """The scorer's, unless that is a default which some of the learners cannot be scored on."""
    if scoring is None and scorer.needs_proba and not all(e.has_probabilities for e in learners):
        return "accuracy"
    return scorer.ranking


def ranks(scores: Sequence[PerFold], sign: int) -> list[int]:
    """From 1 for the best mean, with ties sharing a rank.

    A mean over fewer folds may have skipped the hard ones, so it ranks after those over more.
    """
    keys = [(values.count(None), -sign * (mean(values) or 0)) for values in scores]
    ordered = sorted(keys)
    return [bisect.bisect_left(ordered, key) + 1 for key in keys]

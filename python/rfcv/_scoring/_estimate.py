"""The mean of a score over folds, and how sure it is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rfcv import _core


class Estimate(NamedTuple):
    """A mean with Nadeau and Bengio's 95% interval, and its two-sided p-value against 0."""

    mean: float | None
    std: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None


def estimate_mean(scores: Iterable[float | None], test_ratio: float | None) -> Estimate:
    """Summarise the scores that are defined. The interval needs two, and a `test_ratio`."""
    defined = [score for score in scores if score is not None]
    return Estimate(*_core.estimate_mean(defined, test_ratio))

"""Held-out permutation importance, fold by fold and over all folds."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rfcv._explain.importance import DEFAULT_REPEATS, FeatureGroups, Shuffling
from rfcv._fitted import UnavailableError, importance_frame
from rfcv._runtime import RandomState, resolve_seed
from rfcv._scoring.scorer import Scorer
from rfcv._splitting.plan import Plan
from rfcv._validation.learners import Learner


def shuffling_for(
    importance: bool | FeatureGroups,
    learner: Learner,
    plan: Plan,
    scorer: Scorer,
    random_state: RandomState,
) -> Shuffling | None:
    """What the `importance` argument of `cross_validate` asks of each fold."""
    groups = importance if isinstance(importance, Mapping) else None
    if groups is None and not isinstance(importance, bool | np.bool_):
        raise TypeError(f"importance must be True, False or a dict of groups, not {importance!r}")
    if groups is None and not importance:
        return None
    if not learner.has_own_trees:
        raise ValueError(
            f"importance needs one of rfcv's models as it is, or a search of one, and not "
            f"{learner.name}; transform X first, or use sklearn.inspection with keep_models=True"
        )
    if plan.n_test.max() < 2:
        raise ValueError("importance shuffles the rows of a fold, and these have one; use cv=10")
    return Shuffling(scorer, groups, DEFAULT_REPEATS, resolve_seed(random_state), with_errors=False)


def over_folds(found: Sequence[pl.DataFrame | None], test_ratio: float | None) -> pl.DataFrame:
    """The mean of the folds' importances. One is 0 in a fold whose model lacks the feature.

    The folds share training rows, so the standard error has Nadeau and Bengio's correction.
    """
    if not (by_fold := [frame for frame in found if frame is not None]):
        raise UnavailableError(
            "importance needs cross_validate(..., importance=True), and a fold on which the first "
            "metric is defined"
        )
    names = pl.concat(frame["feature"] for frame in by_fold).unique(maintain_order=True)
    means = np.array([names.replace_strict(f["feature"], f["mean"], default=0.0) for f in by_fold])
    n_folds, mean = len(means), means.mean(axis=0)
    # `hypot` adds squares without forming them, and a squared error may be too large to square.
    std = np.hypot.reduce(means - mean) / np.sqrt(n_folds - 1 or np.nan)
    std_error = std * np.sqrt(1 / n_folds + (np.nan if test_ratio is None else test_ratio))
    return importance_frame(names.to_list(), np.array([mean, std, std_error]))

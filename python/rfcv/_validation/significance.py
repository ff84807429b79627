"""The p-values of importance, from forests that are fitted to shuffled targets."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._data.containers import ColumnLike, Table
from rfcv._data.roles import Data
from rfcv._fit import FitSpec, Problem, fit_model
from rfcv._fitted import importance_frame
from rfcv._models.forest import Forest
from rfcv._runtime import Progress, RandomState, progress_bar, resolve_seed, thread_count
from rfcv._types import Floats
from rfcv._validation.adapters import as_learner
from rfcv._validation.cross_validation import with_shared_docs
from rfcv._validation.learners import OwnLearner, resolve_for


@with_shared_docs
def importance_test(
    forest: Any,
    X: Table,
    y: ColumnLike,
    *,
    n_shuffles: int = 100,
    groups: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> pl.DataFrame:
    """Test each feature's out-of-bag importance against forests fitted to shuffled targets.

    A feature's p-value is the share of all these fits, the real one included, in which its
    importance is at least as many standard errors above 0 as in the real one.

    The importance here is the gain of the feature's splits, as measured on out-of-bag rows. Unlike
    permutation importance, it is 0 on average for noise that is correlated with other features.

    Parameters
    ----------
    forest : model
        One of rfcv's random forests, or extra trees with ``bootstrap=True``. It is left unfitted.
    {data}
    n_shuffles : int, default=100
        How many more forests to fit. No p-value is below ``1 / (n_shuffles + 1)``.
    groups, sample_weight
        As in ``fit``.
    random_state : int, NumPy generator or None, default=0
        The seed of the shuffles. The forest has its own.
    n_jobs : int, optional
        The default is the forest's, or else every usable core.
    progress : bool or "auto", default="auto"
        As in ``fit``.

    Returns
    -------
    polars.DataFrame
        ``feature``, ``mean``, ``std`` and ``std_error`` as in ``oob_.importance``, and ``p_value``.

    Examples
    --------
    >>> import rfcv
    >>> forest = rfcv.RandomForestClassifier(20, min_samples_leaf=20)
    >>> found = rfcv.importance_test(forest, rfcv.datasets.coin_toss(), "response", n_shuffles=19)
    >>> found.select("feature", "p_value").row(0)
    ('inst', 0.05)
    """
    learner, n_shuffles = as_learner(forest), _checks.count("n_shuffles", n_shuffles)
    if not (isinstance(learner, OwnLearner) and isinstance(forest, Forest)):
        raise TypeError(
            f"importance_test needs one of rfcv's random forests or extra trees, as they are, and "
            f"not {learner.name}. For a Pipeline, transform X first and pass its forest; for a "
            "tree, an auto forest or a search, use cross_validate(..., importance=True)"
        )
    n_threads = thread_count(forest.n_jobs if n_jobs is None else n_jobs)
    data = resolve_for([learner], X, y, None, groups, sample_weight, n_threads)
    spec, seed = learner.spec(data), resolve_seed(random_state)

    with progress_bar(progress, n_shuffles, "Shuffling", "forest") as report:
        found = _out_of_bag_importance(data, spec, n_threads)
        ratio, n_as_high = _ratio(found), np.ones(found.shape[1])
        for shuffle in range(n_shuffles):
            shuffled = _with_shuffled_target(data, (seed, shuffle))
            n_as_high += _ratio(_out_of_bag_importance(shuffled, spec, n_threads)) >= ratio
            if report is not None:
                report(shuffle + 1)
    frame = importance_frame(data.schemas[spec.columns.key()].feature_names, found)
    return frame.with_columns(p_value=n_as_high / (n_shuffles + 1))


def _with_shuffled_target(data: Data, draw: tuple[int, int]) -> Data:
    """The weights move with the targets, since they are often made from them."""
    weights, groups = data.weights, data.group_codes
    counted = np.flatnonzero(np.ones(data.n_rows) if weights is None else weights)
    _core.shuffle_rows(donors := counted.astype(np.uint32), draw)
    if groups is not None:
        # The targets of a group stay side by side, so that they are as alike within the groups that
        # receive them.
        codes, own = np.unique(groups[donors], return_inverse=True)
        _core.shuffle_rows(turns := np.arange(len(codes), dtype=np.uint32), draw)
        donors = donors[np.argsort(turns[own], kind="stable")]
        counted = counted[np.argsort(groups[counted], kind="stable")]
    rows = np.arange(data.n_rows)
    rows[counted] = donors
    return replace(
        data, target=data.target.take(rows), weights=None if weights is None else weights[rows]
    )


def _out_of_bag_importance(data: Data, spec: FitSpec, n_threads: int) -> Floats:
    bare = replace(spec, oob_score=False, oob_importance=False)
    growth = fit_model(Problem(data), bare, n_threads, None).outcome.growth
    assert growth is not None
    if (importance := growth.importance("gain", n_threads, None)) is None:
        raise ValueError("importance_test needs out-of-bag rows; set the forest's bootstrap=True")
    return importance


def _ratio(importance: Floats) -> Floats:
    """Each importance in units of its standard error, or 0 for a feature with no splits.

    The importance itself would not do as the statistic. Real features leave less of the target for
    a useless one to fit by chance, so its importance varies less than under shuffled targets.
    """
    mean, _, std_error = importance
    with np.errstate(all="ignore"):
        ratio: Floats = np.nan_to_num(mean / std_error)
    return ratio

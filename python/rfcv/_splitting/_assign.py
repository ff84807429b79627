"""Folds as a column."""

from __future__ import annotations

from typing import Any

import polars as pl

from rfcv._running import RandomState
from rfcv._splitting._resolve import plan_table
from rfcv._splitting._table import Table


def assign_folds(
    X: Any, y: Any = None, *, cv: Any = 5, groups: Any = None, random_state: RandomState = 0
) -> pl.Series:
    """The fold in which each row is held out, to keep beside the data and pass as `cv`.

    Parameters
    ----------
    X : frame or array
        The rows to assign.
    y : column name, polars expression or 1-D array, optional
        With a number of folds, what to stratify on; a continuous one is stratified by rank.
    cv : int, splitter or index pairs, default 5
        As in `cross_validate`, but without repeats.
    groups : column name, polars expression or 1-D array, optional
        Keeps each group in one fold.
    random_state : int or None, default 0
        The seed for a number of folds. A splitter has its own.

    Returns
    -------
    polars.Series
        Named ``fold`` and counting from 0; null for a row that is never held out.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss(100)
    >>> tosses = tosses.with_columns(rfcv.assign_folds(tosses, "response", cv=4))
    >>> tosses["fold"].unique_counts().to_list()
    [25, 25, 25, 25]
    """
    table = Table.of_user(X, y, groups)
    plan = plan_table(cv, table, y is not None, random_state, "cv")
    if plan.n_repeats > 1:
        raise ValueError(
            f"cv has {plan.n_repeats} repeats, and a column holds only one fold for each row; "
            "use n_repeats=1, with another random_state for each column"
        )
    folds = pl.Series(plan.by_repeat[0].fold_of_rows(table.n_rows))
    return plan.fold_labels().gather(folds.replace(-1, None))

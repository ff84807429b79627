"""Splits made elsewhere, by scikit-learn or by hand: checked, and sorted into repeats."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from rfcv._splitting._repeats import Listed, Repeat
from rfcv._types import Codes


def read_pairs(
    pairs: Iterable[Any], n_rows: int, kept: Codes | None, name: str
) -> tuple[list[Repeat], bool]:
    """The repeats, over the `kept` rows alone, and whether they always train on earlier rows.

    A new repeat starts whenever a row is held out for a second time.
    """
    renumbered = None if kept is None else _renumbering(kept, n_rows)
    n_kept = n_rows if kept is None else len(kept)
    repeats: list[list[tuple[Codes | None, Codes]]] = []
    held_out = np.ones(n_kept, bool)
    n_splits, forward = 0, True
    for pair in pairs:
        split = f"split {n_splits} of {name}"
        train, test = _sides(pair, n_rows, split)
        if renumbered is not None:
            train, test = (rows[rows < n_kept] for rows in (renumbered[train], renumbered[test]))
        if len(train) == 0 or len(test) == 0:
            side = "test" if len(train) else "training"
            raise ValueError(f"{split} has no {side} rows{'' if kept is None else ' with weight'}")
        if held_out[test].any():
            repeats.append([])
            held_out[:] = False
        held_out[test] = True
        is_the_rest = len(train) + len(test) == n_kept and (train[:-1] < train[1:]).all()
        repeats[-1].append((None if is_the_rest else train, test))
        n_splits += 1
        forward = forward and bool(train.max() < test.min())
    if n_splits == 0:
        raise ValueError(f"{name} gave no splits; a generator gives its splits only once")
    return [Listed(each, n_kept) for each in repeats], forward and n_splits > 1


def _renumbering(kept: Codes, n_rows: int) -> Codes:
    """Each row's place among the kept ones, or their number if it has none."""
    places = np.full(n_rows, len(kept), np.uint32)
    places[kept] = np.arange(len(kept), dtype=np.uint32)
    return places


def _sides(pair: Any, n_rows: int, split: str) -> tuple[Codes, Codes]:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise TypeError(
            f"{split} is not a pair of training rows and test rows; to give each row's fold "
            "instead, use a column's name, a Series or a NumPy array"
        ) from None
    train, test = _rows(train, n_rows, "training", split), _rows(test, n_rows, "test", split)
    in_test = np.zeros(n_rows, bool)
    in_test[test] = True
    if np.count_nonzero(in_test) < len(test):
        raise ValueError(f"the test rows of {split} repeat a row; list each once")
    shared = train[in_test[train]]
    if len(shared):
        raise ValueError(
            f"the training and test rows of {split} overlap, as at row {shared[0]}; "
            "a held-out row must not be trained on"
        )
    return train, test


def _rows(given: Any, n_rows: int, side: str, split: str) -> Codes:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise TypeError(
            f"the {side} rows of {split} must be row numbers or a mask of all {n_rows} rows, "
            f"not {rows.dtype} values of shape {rows.shape}"
        )
    if len(rows) and not 0 <= rows.min() <= rows.max() < n_rows:
        stray = rows.min() if rows.min() < 0 else rows.max()
        raise ValueError(
            f"the {side} rows of {split} are out of range: they include {stray}, and the rows "
            f"are numbered from 0 to {n_rows - 1}"
        )
    return rows.astype(np.uint32)

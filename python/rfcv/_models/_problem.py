"""A table that is encoded when first needed, wherever that is, and ranges of trees grown on it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from rfcv import _core
from rfcv._data import ColumnChoice, Data
from rfcv._models._fitted import Training
from rfcv._types import Codes


class Problem:
    """The data that all fits of one call share. It pickles without its encoding.

    Only the latest choice of columns stays encoded, so memory does not grow with their number.
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        self._lock = threading.Lock()
        self._latest: tuple[bytes, Training] | None = None

    def training(self, columns: ColumnChoice, n_threads: int) -> Training:
        key = columns.key()
        with self._lock:
            if self._latest is None or self._latest[0] != key:
                self._latest = None
                self._latest = key, Training.encode(self.data, columns, n_threads)
            return self._latest[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.data,)


class Growth(NamedTuple):
    """A forest to be grown, in ranges of trees that join up to the same bits."""

    columns: ColumnChoice
    params: _core.Params
    rows: Codes | None

    def grow(
        self,
        problem: Problem,
        trees: tuple[int, int],
        n_threads: int,
        report: Callable[[int], object] | None,
    ) -> _core.Forest:
        dataset = problem.training(self.columns, n_threads).dataset
        return _core.Forest.fit(dataset, self.params, n_threads, report, self.rows, trees)


def ranges(count: int, n_parts: int) -> list[tuple[int, int]]:
    """`count` things in up to `n_parts` half-open ranges of nearly one size."""
    n_parts = min(n_parts, count)
    return list(pairwise(count * part // n_parts for part in range(n_parts + 1)))

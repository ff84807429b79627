"""Checks on what a plot is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks
from rfcv._data.containers import listed
from rfcv._types import Floats

MAX_ROWS = 250


def columns_of(frame: Any, names: Sequence[str], origin: str) -> list[pl.Series]:
    """The named columns of a frame. `origin` says, for errors, where such a frame comes from."""
    if not isinstance(frame, pl.DataFrame):
        raise TypeError(f"expected a polars frame such as {origin}, not {type(frame).__name__}")
    if absent := [name for name in names if name not in frame.columns]:
        raise ValueError(f"the frame has no column {listed(absent)}; expected one such as {origin}")
    if frame.is_empty():
        raise ValueError("the frame has no rows to plot")
    return list(map(frame.get_column, names))


def floats(column: pl.Series) -> Floats:
    """The column as floats. Missing and infinite values become NaN, which matplotlib skips."""
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def chosen_metrics(metric: str | None, metrics: Sequence[str]) -> Sequence[str]:
    if metric is not None and metric not in metrics:
        raise ValueError(f"metric={metric!r} was not scored; choose from {listed(metrics)}")
    return metrics if metric is None else [metric]


def largest(values: Floats, top: int | None) -> NDArray[np.intp]:
    """The positions of the `top` largest values, from the largest down, with NaN last."""
    top = None if top is None else _checks.cap("top", top)
    order = np.argsort(-values, kind="stable")[:top]
    if len(order) > MAX_ROWS:
        raise ValueError(f"a plot has room for {MAX_ROWS} rows, not {len(order):,}; lower top")
    return order

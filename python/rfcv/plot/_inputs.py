"""Checks on what a plot is given."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks
from rfcv._data.containers import listed
from rfcv._data.conversion import position_names
from rfcv._data.labels import spell
from rfcv._types import Floats
from rfcv.plot._style import MAX_ROWS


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


def checked_names(given: Iterable[str] | None, count: int) -> list[str]:
    if count == 0:
        raise ValueError("there are no features to plot")
    names = position_names(count) if given is None else list(map(str, given))
    if len(names) != count:
        raise ValueError(f"feature_names has {len(names):,} names for {count:,} features")
    return names


def spell_cells(column: pl.Series, digits: int = 6) -> list[str]:
    """Each value as a label. A float keeps so many `digits`, or all that precede its point."""

    def text_of(number: float) -> str:
        return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"

    column = column.alias("")
    if column.dtype.is_float():
        numbers = column.fill_nan(None)
        column = pl.Series([None if x is None else text_of(x) for x in numbers], dtype=pl.String)
    return spell(column, "(missing)")


def chosen_metrics(metric: str | None, metrics: Sequence[str]) -> Sequence[str]:
    if metric is not None and metric not in metrics:
        raise ValueError(f"metric={metric!r} was not scored; choose from {listed(metrics)}")
    return metrics if metric is None else [metric]


def sample_of(n_rows: int, most: int) -> NDArray[np.intp]:
    """The positions of at `most` so many rows, which are the same every time."""
    rows: Any = np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)
    return np.asarray(rows, np.intp)


def largest(values: Floats, top: int | None) -> NDArray[np.intp]:
    """The positions of the `top` largest values, from the largest down, with NaN last."""
    top = None if top is None else _checks.cap("top", top)
    order = np.argsort(-values, kind="stable")[:top]
    if len(order) > MAX_ROWS:
        raise ValueError(f"a plot has room for {MAX_ROWS} rows, not {len(order):,}; lower top")
    return order

"""SHAP values: a waterfall for one row, a beeswarm for many, and bars for many outputs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from rfcv._data.containers import (
    Table,
    as_table,
    column_names,
    count_rows,
    is_sparse,
    refuse_lazy,
    select,
    take,
)
from rfcv._data.conversion import as_columns, as_frame, as_matrix, from_records, position_names
from rfcv._data.dtypes import is_text
from rfcv._data.shap_values import OneOutput, ShapValues
from rfcv._types import Floats
from rfcv.plot import _style
from rfcv.plot._inputs import checked_names, floats, largest, sample_of, spell_cells
from rfcv.plot._room import Label, shortened
from rfcv.plot._style import PLAIN, describe, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DOTS = 1000
_SWARM_BINS = 100
_MAX_LINES, _MAX_LINES_PER_FEATURE = 40, 5


def shap(
    values: ArrayLike | pl.DataFrame,
    X: Table | None = None,
    feature_names: Iterable[str] | None = None,
    *,
    output: object = None,
    top: int | None = 20,
    ax: Axes | None = None,
) -> Figure:
    """Plot SHAP values, with the features in order of their mean size.

    One row gives a waterfall from the base value to the prediction. Many rows give a dot for each
    row and feature, from a fixed sample of at most 1,000 rows. Many rows of more than two classes,
    or several targets, give bars of the mean size for each, unless `output` names one.

    Parameters
    ----------
    values : array or polars.DataFrame
        What a model's ``shap_values`` or ``shap_frame`` returns, or some of its rows.
    X : frame or 2-D array, optional
        The rows that were explained. A waterfall shows their values. A dot's colour is the rank of
        its value, and a text column gets a line of dots for each of its main levels.
    feature_names : list of str, optional
        The model's ``feature_names_in_``. What ``shap_values`` returns has them, as do its
        slices of rows or classes. A copy, such as arithmetic or a list of rows gives, does not.
    output : optional
        The class or target to draw from an array, as in ``shap_frame``.
    top : int or None, default=20
        How many features to draw. None is all.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure, as tall as its rows need.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(tosses, "response")
    >>> figure = rfcv.plot.shap(forest.shap_values(tosses), tosses, output="head")
    """
    if isinstance(values, pl.DataFrame) and values.dtypes == [pl.Struct]:
        values = values.to_series().struct.unnest()
    found = _read(values, output)
    refuse_lazy(X, "the values are matched to the rows of X")
    X = None if X is None else as_table(from_records(X))
    if feature_names is None:
        feature_names = found.features
        if feature_names and X is not None and column_names(X) is None:
            X = _named_columns(as_matrix(X), feature_names)
    n_rows, n_features = found.values.shape[:2]
    names = _names(X, feature_names, n_rows, n_features)
    sizes = np.abs(found.values).mean(axis=0).reshape(n_features, -1)
    order = largest(sizes.sum(axis=1), top)
    if n_rows == 1 and isinstance(found, OneOutput):
        # The base value, the other features, a calibration and the prediction take a row each.
        order = order[: max(_style.rows_that_fit(ax) - 4, 1)]
    shown, suffix = [names[index] for index in order], some_of(len(order), n_features, "features")

    if isinstance(found, ShapValues):
        ax = _style.named_rows(ax, shown)
        describe(ax, "SHAP values" + suffix, "mean size")
        _stack_bars(ax, sizes[order], None if found.outputs is None else found.outputs.names)
        return _style.figure_of(ax)
    rows = sample_of(n_rows, _MAX_DOTS)
    cells = None if X is None else _cells(take(X, rows), shown, order)
    if n_rows == 1:
        return _waterfall(found, order, shown, cells, ax)
    measure = f"SHAP value{_subject(found, ' for the {}')}"
    are_levels = None if found.are_levels is None else [found.are_levels[index] for index in order]
    n_lines = min(_style.rows_that_fit(ax), _MAX_LINES)
    swarms = _swarms(found.values[np.ix_(rows, order)].T, shown, cells, are_levels, n_lines)
    ax = _style.named_rows(ax, [each.name for each in swarms])
    _draw_swarms(ax, swarms)
    describe(ax, "SHAP values" + suffix, measure)
    return _style.figure_of(ax)


def _read(values: ArrayLike | pl.DataFrame, output: object) -> OneOutput | ShapValues:
    """The values of one output, if there is one to draw, and else those of all."""
    if isinstance(values, pl.DataFrame) and OneOutput.is_held_by(values):
        if output is not None:
            raise ValueError("a frame holds one output; pass output to shap_frame")
        return OneOutput.from_frame(values)
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.dtype.kind not in "fiu" or array.size == 0:
        raise ValueError(
            "values must be (rows, features) or (rows, features, classes) numbers, as "
            f"shap_values returns; for one row, keep its axis: values[i : i + 1]. Got {array.shape}"
        )
    found = ShapValues.from_array(array)
    n_rows, _, n_outputs = found.values.shape
    has_default = n_outputs == 1 or (found.are_classes and (n_outputs == 2 or n_rows == 1))
    return found.of(output) if has_default or output is not None else found


def _subject(found: OneOutput, template: str) -> str:
    """What the values explain, within `template`; or nothing if the model has just one number."""
    if found.outputs is None:
        return ""
    if found.outputs.n_unique() > 1:
        return template.format("probability of each row's class")
    kind = "probability" if found.are_probabilities else "prediction"
    return template.format(f"{kind} of {shortened(found.outputs[0], 24)}")


def _named_columns(X: Any, names: Sequence[str]) -> Any:
    """Picks the columns of an array by names such as x3. With other names, it returns `X`."""
    position = {name: index for index, name in enumerate(position_names(X.shape[1]))}
    return X[:, [position[name] for name in names]] if position.keys() >= set(names) else X


def _names(X: Table | None, given: Iterable[str] | None, n_rows: int, width: int) -> list[str]:
    if X is None:
        return checked_names(given, width)
    if count_rows(X) != n_rows:
        hint = "; for one row, pass values[i : i + 1]" * (count_rows(X) == 1)
        raise ValueError(f"X has {count_rows(X):,} rows, and values has {n_rows:,}{hint}")
    if column_names(X) is None:
        if (n_columns := as_matrix(X).shape[1]) != width:
            raise ValueError(f"X has {n_columns:,} columns for {width:,} features; pass only those")
    elif given is None:
        raise ValueError(
            "values does not say which columns of X it is about; "
            "pass feature_names=model.feature_names_in_"
        )
    return checked_names(given, width)


def _cells(X: Table, names: Sequence[str], positions: Any) -> list[pl.Series]:
    """The columns of the features that are drawn."""
    is_array = column_names(X) is None
    part: Any = as_matrix(X)[:, positions] if is_array else select(X, names, "the plot")
    columns = as_columns(part.toarray() if is_sparse(part) else part, names)
    frame = as_frame(columns, names) if isinstance(columns, np.ndarray) else columns
    # polars would take a name such as "^a.*$" for a pattern.
    return [column.alias("") for column in frame]


def _stack_bars(ax: Axes, sizes: Floats, outputs: Sequence[str] | None) -> None:
    """A bar for each feature, in a part for each output. The largest outputs get the colours."""
    names = outputs or [f"output {index}" for index in range(sizes.shape[1])]
    order = np.argsort(-sizes.sum(axis=0), kind="stable")
    named, others = np.split(order, [len(_style.COLORS)])
    parts = [(sizes[:, code], shortened(names[code], 24)) for code in named]
    parts += [(sizes[:, others].sum(axis=1), f"{len(others):,} more")] * (len(others) > 0)
    entries, left = [], np.zeros(len(sizes))
    for (lengths, name), color in zip(parts, (*_style.COLORS, _style.GREY), strict=False):
        entries.append((ax.barh(range(len(sizes)), lengths, 0.7, left, color=color)[0], name))
        left = left + lengths
    _style.legend(ax, entries)


def _waterfall(
    found: OneOutput,
    order: NDArray[np.intp],
    names: Sequence[str],
    cells: Sequence[pl.Series] | None,
    ax: Axes | None,
) -> Figure:
    """Steps down from the base value to the prediction, the largest step first."""
    [values], labels = found.values, list(names)
    if cells is not None:
        labels = list(map(_assignment, names, (spell_cells(c)[0] for c in cells), strict=True))
    steps = values[order].tolist()
    if (n_others := len(values) - len(order)) > 0:
        labels.append(f"{n_others:,} other feature{'s' * (n_others > 1)}")
        steps.append(np.delete(values, order).sum())
    base = 0.0 if found.base_values is None else found.base_values[0]
    if found.calibration is not None:
        labels.append("calibration")
        steps.append(found.calibration[0])
    if found.predictions is not None:
        # The user may have dropped or changed some values.
        rest = found.predictions[0] - base - sum(steps)
        if abs(rest) > 1e-9 * (abs(base) + np.abs(values).sum()):
            labels.append("the rest")
            steps.append(rest)
    ends = base + np.cumsum([0, *steps])

    first, last = ("start", "sum") if found.base_values is None else ("base value", "prediction")
    measure = _subject(found, "{}") or ("SHAP value" if found.base_values is None else "prediction")
    ax = _style.named_rows(ax, [first, *labels, last])
    rows = np.arange(1, len(steps) + 1)
    colors = np.where(np.array(steps) < 0, _style.BLUE, _style.RED)
    ax.barh(rows, steps, 0.7, ends[:-1], color=colors.tolist(), alpha=0.85)
    ax.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, _style.GREY, linewidth=0.8)
    ink = ax.xaxis.label.get_color()
    ax.plot(ends[[0, -1]], [0, len(ends)], color=ink, marker="D", markersize=5, linestyle="")

    # The figures stand in a column at the right, where no bar can hide them.
    form = _number_format(np.abs(steps).max() or abs(base) or 1)
    changes = (format(step, f"+z{form}") for step in steps)
    _style.annotate_rows(ax, [format(ends[0], f"z{form}"), *changes, format(ends[-1], f"z{form}")])
    ax.use_sticky_edges = False
    ax.autoscale(axis="x")
    describe(ax, "SHAP values of a row", measure)
    return _style.figure_of(ax)


def _number_format(largest_step: float) -> str:
    """One number of decimals for all figures, which shows three digits of the largest step."""
    decimals = 2 - math.floor(math.log10(largest_step)) if math.isfinite(largest_step) else 0
    return f",.{max(decimals, 0)}f" if -9 < decimals < 9 else ".4g"


def _assignment(name: str, value: str) -> str:
    return Label(name, f" = {shortened(value, 20)}")


class _Swarm(NamedTuple):
    """One line of dots. A rank runs from 0 to 1, and is NaN for a missing value."""

    name: str
    values: Floats
    ranks: Floats | None


def _swarms(
    values: Floats,
    names: Sequence[str],
    cells: Sequence[pl.Series] | None,
    are_levels: Sequence[bool] | None,
    n_lines: int,
) -> list[_Swarm]:
    """A line for each feature. Categorical ones share what is left of `n_lines`."""
    if cells is None:
        return [_Swarm(name, own, None) for name, own in zip(names, values, strict=True)]
    are_levels = are_levels or [is_text(column.dtype) for column in cells]
    n_spare = max(n_lines - len(names), 0) // max(sum(are_levels), 1)
    each, swarms = min(1 + n_spare, _MAX_LINES_PER_FEATURE), []
    for name, own, column, has_levels in zip(names, values, cells, are_levels, strict=True):
        if has_levels and each > 1:
            swarms += _by_level(name, own, column, each)
        else:
            swarms.append(_Swarm(name, own, None if has_levels else _ranks(column)))
    return swarms


def _by_level(name: str, values: Floats, column: pl.Series, n_lines: int) -> list[_Swarm]:
    """A line for each of the levels that move the predictions most, and one for all the others."""
    levels, codes = np.unique(
        spell_cells(column.cast(pl.String).str.strip_chars() if is_text(column.dtype) else column),
        return_inverse=True,
    )
    n_named = n_lines if len(levels) <= n_lines else n_lines - 1
    totals = np.bincount(codes, values)
    named = largest(np.abs(totals), n_named)
    named = named[np.argsort(-(totals / np.bincount(codes))[named], kind="stable")]
    swarms = [
        _Swarm(_assignment(name, levels[code]), values[codes == code], None) for code in named
    ]
    if (n_others := len(levels) - len(named)) > 0:
        label = Label(name, f": {n_others:,} others")
        swarms.append(_Swarm(label, values[~np.isin(codes, named)], None))
    return swarms


def _ranks(column: pl.Series) -> Floats:
    """Colouring by rank stops an outlier from pushing all other values into one colour."""
    # Text that the model read as dates is in ISO 8601, which sorts by time.
    numbers = column.cast(pl.String) if is_text(column.dtype) else column.to_physical()
    rank = floats((numbers.fill_nan(None) if numbers.dtype.is_float() else numbers).rank())
    low, high = np.fmin.reduce(rank), np.fmax.reduce(rank)
    return (rank - low) / (high - low) if high > low else rank * 0 + 0.5


def _draw_swarms(ax: Axes, swarms: Sequence[_Swarm]) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    def scatter(lines: dict[int, _Swarm], **style: Any) -> Any:
        x = np.concatenate([each.values for each in lines.values()])
        y = np.concatenate([row + _offsets(each.values) for row, each in lines.items()])
        return ax.scatter(x, y, s=7, linewidths=0, alpha=0.8, rasterized=True, **style)

    ax.axvline(0, color=_style.GREY, linewidth=0.8, zorder=1)
    if plain := {row: each for row, each in enumerate(swarms) if each.ranks is None}:
        scatter(plain, color=_style.GREEN)
    if ranked := {row: each for row, each in enumerate(swarms) if row not in plain}:
        ramp = LinearSegmentedColormap.from_list("rank", [_style.BLUE, _style.PINK, _style.RED])
        ranks = np.concatenate([each.ranks for each in swarms if each.ranks is not None])
        colors = ramp.with_extremes(bad=_style.GREY)
        dots = scatter(ranked, c=ranks, cmap=colors, vmin=0, vmax=1, plotnonfinite=True)
        bar = _style.color_bar(ax, dots, "feature's value", height=min(1, 10 / len(swarms)))
        bar.set_ticks([0, 1], labels=["low", "high"], **PLAIN)
        bar.ax.yaxis.labelpad = 0 if _style.is_narrow(ax) else -12
        bar.ax.tick_params(length=0)


def _offsets(values: Floats) -> Floats:
    """Heights that spread the dots out where they are dense."""
    values = np.nan_to_num(values)
    bins = ((values - values.min()) / (np.ptp(values) or 1) * _SWARM_BINS).astype(np.intp)
    counts = np.bincount(bins)
    widths = 0.4 * np.sqrt((counts[bins] - 1) / counts.max())
    offsets: Floats = widths * np.random.default_rng(0).uniform(-1, 1, len(values))
    return offsets

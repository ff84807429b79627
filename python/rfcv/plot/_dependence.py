"""Partial dependence: curves or dots for one feature, and a map for two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from rfcv._data.containers import listed
from rfcv._data.labels import spell
from rfcv._types import Floats
from rfcv.plot import _style
from rfcv.plot._inputs import columns_of, floats, largest, sample_of, spell_cells
from rfcv.plot._room import shortened
from rfcv.plot._style import Entry, describe, legend, name_columns, name_rows, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ORIGIN = "model.partial_dependence returns"
_TITLE = "Partial dependence"
_MAX_CURVES = 100


def partial_dependence(
    dependence: pl.DataFrame,
    feature: str = "value",
    *,
    classes: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean prediction against one feature, or as a map of two.

    One feature gives a line, or a row of dots for each level. Beside a line, a dotted level marks
    the prediction where the feature is missing. Individual curves are drawn faintly behind their
    mean, from a fixed sample of at most 100 rows.

    Parameters
    ----------
    dependence : polars.DataFrame
        What a model's ``partial_dependence`` returns.
    feature : str, optional
        The name of one feature, for the axis. A frame of two features names them itself.
    classes : list, optional
        The classes or targets to draw. The default is the second of two classes, or else all, with
        the six that vary most in colour. Individual curves and maps draw just one.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure.
    """
    names = dependence.columns if isinstance(dependence, pl.DataFrame) else []
    pair = [name for name in names if name.startswith("value_")]
    axes = columns_of(dependence, pair if len(pair) == 2 else ["value"], _ORIGIN)
    outputs = _Outputs.of(dependence, classes)
    if len(axes) == 2:
        return _map(axes, outputs.only("a map"), outputs.measure, ax)

    [values], lines, curves = axes, outputs.lines, np.empty((0, len(dependence)))
    if "row" in names:
        _, values, curves = _pivot(dependence["row"], values, outputs.only("individual curves"))
        lines = [("", np.nanmean(curves, axis=0))]
    n_rows, curves = len(curves), curves[sample_of(len(curves), _MAX_CURVES)]
    title = _TITLE + some_of(len(curves), n_rows, "rows")
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        ax = _style.panel(ax)
        unit, entries = _draw_lines(ax, values, lines, curves)
        describe(ax, title, shortened(feature, 56) + unit, outputs.measure)
        legend(ax, entries)
        return _style.figure_of(ax)

    # If not all levels can be named, those that differ most are kept. A legend takes some room.
    room = _style.rows_that_fit(ax) // (2 if ax is not None and len(lines) > 1 else 1)
    differences = np.sum([np.abs(means - np.nanmedian(means)) for _, means in lines], axis=0)
    kept = np.sort(largest(differences, min(max(room, 1), _style.MAX_ROWS)))
    rows = np.arange(len(kept))
    title += some_of(len(rows), len(values), "levels")
    ax = _style.named_rows(ax, spell_cells(values.gather(kept)))
    describe(ax, title, outputs.measure, shortened(feature, min(56, 12 + 2 * len(rows))))
    ax.grid(True, axis="y", color=_style.GREY, alpha=0.2)
    if len(curves):
        heights = rows + np.random.default_rng(0).uniform(-0.3, 0.3, (len(curves), 1))
        ax.scatter(curves[:, kept], heights, s=6, color=_style.GREY, alpha=0.4, linewidths=0)
    dots = [_style.Curve(label, means[kept], rows) for label, means in lines]
    legend(ax, _style.class_curves(ax, dots, marker="o", markersize=5.5, linestyle=""))
    return _style.figure_of(ax)


class _Outputs(NamedTuple):
    """The columns to draw, each with its label for a legend, and what they measure."""

    lines: list[tuple[str, Floats]]
    measure: str

    @classmethod
    def of(cls, dependence: pl.DataFrame, classes: Sequence[object] | None) -> _Outputs:
        columns = dependence.columns
        is_proba = any(name.startswith("proba_") for name in columns)
        prefix, measure = ("proba_", "probability") if is_proba else ("prediction_", "prediction")
        measure = measure if "row" in columns else f"mean {measure}"
        lines = {
            n.removeprefix(prefix): floats(dependence[n]) for n in columns if n.startswith(prefix)
        }
        names = list(lines)
        if classes is not None:
            names = [
                spell(pl.Series([label]))[0] for label in np.atleast_1d(np.array(classes, object))
            ]
            if not names or not set(names) <= set(lines):
                raise ValueError(
                    f"classes must be among {listed(list(lines))}, not {listed(names)}"
                )
        elif not lines:
            return cls([("", floats(*columns_of(dependence, ["prediction"], _ORIGIN)))], measure)
        elif is_proba and len(lines) == 2 and np.allclose(sum(lines.values()), 1):
            # The curve of the first class only mirrors that of the second.
            names = names[1:]
        if len(names) == 1:
            return cls([("", lines[names[0]])], f"{measure} of {shortened(names[0], 24)}")
        if len(names) > len(_style.COLORS):
            names.sort(key=lambda name: -np.ptp(lines[name]))
        return cls([(shortened(name, 24), lines[name]) for name in names], measure)

    def only(self, what: str) -> Floats:
        if len(self.lines) > 1:
            names = listed([label for label, _ in self.lines])
            raise ValueError(
                f"{what} can show one class or target; name one of {names} in classes="
            )
        return self.lines[0][1]


def _distinct(column: pl.Series) -> tuple[pl.Series, Any]:
    """A column's distinct values in their first order, and each cell's position among them."""
    codes = column.alias("").to_physical().rank("dense").fill_null(0).to_numpy()
    _, first, positions = np.unique(codes, return_index=True, return_inverse=True)
    return column.gather(np.sort(first)), first.argsort().argsort()[positions]


def _pivot(
    down: pl.Series, across: pl.Series, numbers: Floats
) -> tuple[pl.Series, pl.Series, Floats]:
    (rows, i), (columns, j) = _distinct(down), _distinct(across)
    matrix = np.full((len(rows), len(columns)), np.nan)
    matrix[i, j] = numbers
    return rows, columns, matrix


def _in_order(values: pl.Series, descending: bool) -> Any:
    """Numbers and times are sorted, and levels stay as they are."""
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return np.arange(len(values))
    return values.alias("").arg_sort(descending=descending, nulls_last=not descending).to_numpy()


def _map(axes: Sequence[pl.Series], numbers: Floats, measure: str, ax: Axes | None) -> Figure:
    """A cell for each pair of values. All are of one size, since the grids follow the data."""
    # Names are easier to read at the side than upright below.
    across, down = sorted(axes, key=lambda axis: not axis.dtype.is_numeric())
    rows, columns, matrix = _pivot(down, across, numbers)
    i, j = _in_order(rows, descending=True), _in_order(columns, descending=False)
    rows, columns, matrix = rows.gather(i), columns.gather(j), matrix[np.ix_(i, j)]
    ax = _style.panel(ax, min(max(4.6, 1.6 + 0.15 * len(rows)), 12), grid=None)
    image = ax.imshow(matrix, cmap="viridis", aspect="auto", interpolation="nearest")
    names = list(map(shortened, spell_cells(rows, 4)))
    name_rows(ax, names, most=12 if rows.dtype.is_numeric() else None)
    ax.spines[:].set_visible(False)
    _style.color_bar(ax, image, measure)
    describe(
        ax, _TITLE, *(shortened(axis.name.removeprefix("value_"), 56) for axis in (across, down))
    )
    labels = [shortened(text, 24) for text in spell_cells(columns, 4)]
    name_columns(ax, labels, most=8 if columns.dtype.is_numeric() else None)
    return _style.figure_of(ax)


def _draw_lines(
    ax: Axes, values: pl.Series, lines: Sequence[tuple[str, Floats]], curves: Floats
) -> tuple[str, list[Entry]]:
    """Draws `lines` over the faint `curves`. Returns a suffix for the x label, and the entries."""
    order = values.arg_sort(nulls_last=True).to_numpy()
    present, missing = np.split(order, [len(values) - values.null_count()])
    x, unit = _axis_values(values.gather(present))
    if len(curves):
        ax.plot(x, curves[:, present].T, color=_style.GREY, alpha=0.25, linewidth=0.6)
    means = [_style.Curve(label, x, heights[present]) for label, heights in lines]
    size = 3.5 * (len(x) <= _style.MAX_MARKERS)
    entries = _style.class_curves(ax, means, marker="o", markersize=size)
    if len(missing):
        for (_, heights), color in zip(lines, _style.COLORS, strict=False):
            ax.axhline(heights[missing[0]], color=color, linestyle=":", linewidth=1.2)
        unit += "\n(dotted: where it is missing)"
    if x.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        formatter: Any = ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", integer=values.dtype.is_integer())
    return unit, entries


def _axis_values(values: pl.Series) -> tuple[Any, str]:
    """The values as matplotlib can draw them, and their unit as a suffix for the label."""
    dtype = values.dtype
    if isinstance(dtype, pl.Datetime):
        zone = f" ({dtype.time_zone})" if dtype.time_zone else ""
        return values.dt.replace_time_zone(None).to_numpy(), zone
    if dtype == pl.Date:
        return values.to_numpy(), ""
    if dtype == pl.Time:
        return floats(values.to_physical()) / 3600e9, " (hour of the day)"
    if isinstance(dtype, pl.Duration):
        seconds = floats(values.to_physical()) / {"ms": 1e3, "us": 1e6, "ns": 1e9}[dtype.time_unit]
        longest = np.abs(seconds).max(initial=0)
        for unit, length in [("days", 86_400), ("hours", 3_600), ("minutes", 60)]:
            if longest >= 3 * length:
                return seconds / length, f" ({unit})"
        return seconds, " (seconds)"
    return floats(values), ""

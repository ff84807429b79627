"""Partial dependence on a number, a time or a category."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rfcv._data import listed, spell
from rfcv._types import Floats
from rfcv.plot import _style
from rfcv.plot._inputs import MOST_ROWS, columns_of, floats
from rfcv.plot._labels import describe, name_rows, shortened, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ORIGIN = "model.partial_dependence returns"
_TITLE = "Partial dependence"


def partial_dependence(
    dependence: pl.DataFrame,
    feature: str = "value",
    *,
    classes: Sequence[object] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean prediction against one feature: a line, or a row of dots for each level.

    Beside a line, a dotted level marks the prediction where the feature is missing.

    Parameters
    ----------
    dependence : polars.DataFrame
        What a model's ``partial_dependence`` returns.
    feature : str, optional
        The feature's name, for the axis.
    classes : list, optional
        The classes to draw. The default is all, with the six that vary most in colour.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure.
    """
    [values] = columns_of(dependence, ["value"], _ORIGIN)
    outputs = _outputs(dependence, classes)
    measure = "mean prediction" if "prediction" in dependence.columns else "mean probability"
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        ax = _style.panel(ax)
        unit = _draw_lines(ax, values, outputs)
        describe(ax, _TITLE, shortened(feature, 56) + unit, measure)
    else:
        shown = values.head(MOST_ROWS)
        ax = _style.row_panel(ax, max(len(shown), min(len(outputs), len(_style.COLORS)) + 1))
        rows = np.arange(len(shown))
        dots = [_style.Curve(label, means[rows], rows) for label, means in outputs]
        _style.class_curves(ax, dots, marker="o", markersize=5.5, linestyle="")
        ax.grid(True, axis="y", color=_style.GREY, alpha=0.2)
        levels = shown.cast(pl.String).fill_null("(missing)")
        name_rows(ax, [shortened(level, 28) for level in levels])
        title = _TITLE + some_of(len(shown), len(values), "levels")
        describe(ax, title, measure, shortened(feature, min(56, 12 + 2 * len(shown))))
    return _style.figure_of(ax)


def _outputs(
    dependence: pl.DataFrame, classes: Sequence[object] | None
) -> list[tuple[str, Floats]]:
    """Each line's label and heights."""
    names = [name[6:] for name in dependence.columns if name.startswith("proba_")]
    if not names and classes is None:
        return [("", floats(*columns_of(dependence, ["prediction"], _ORIGIN)))]
    if classes is not None:
        asked = np.atleast_1d(np.array(classes, object))
        wanted = [spell(pl.Series([label]))[0] for label in asked]
        if not wanted or not set(wanted) <= set(names):
            raise ValueError(f"classes must be among {listed(names)}, not {listed(wanted)}")
        names = wanted
    outputs = [(shortened(name, 24), floats(dependence[f"proba_{name}"])) for name in names]
    if len(outputs) > len(_style.COLORS):
        outputs.sort(key=lambda output: -np.ptp(output[1]))
    return outputs


def _draw_lines(ax: Axes, values: pl.Series, outputs: Sequence[tuple[str, Floats]]) -> str:
    """Returns the unit of the axis, where that needs saying."""
    order = values.arg_sort(nulls_last=True).to_numpy()
    present, missing = np.split(order, [len(values) - values.null_count()])
    x, unit = _positions(values.gather(present))
    curves = [_style.Curve(label, x, means[present]) for label, means in outputs]
    _style.class_curves(ax, curves, marker="o", markersize=3.5 * (len(x) <= _style.MOST_MARKERS))
    if x.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        formatter: Any = ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=6, integer=values.dtype.is_integer())
    if len(missing):
        for (_, means), color in zip(outputs, _style.COLORS, strict=False):
            ax.axhline(means[missing[0]], color=color, linestyle=":", linewidth=1.2)
        unit += "\n(dotted: where it is missing)"
    return unit


def _positions(values: pl.Series) -> tuple[Any, str]:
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

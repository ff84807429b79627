"""What the features do: importance, SHAP values and partial dependence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rfcv._data.containers import (
    Table,
    as_table,
    column_names,
    count_rows,
    is_sparse,
    listed,
    names_of,
    refuse_lazy,
    select,
    take,
)
from rfcv._data.conversion import as_columns, as_frame, as_matrix, from_records, position_names
from rfcv._data.labels import spell
from rfcv._types import Floats
from rfcv.plot import _style
from rfcv.plot._inputs import MAX_ROWS, columns_of, floats, largest
from rfcv.plot._style import FONT_SIZE, describe, name_rows, shortened, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DOTS = 1000
_SWARM_BINS = 100

_DEPENDENCE_ORIGIN = "model.partial_dependence returns"
_DEPENDENCE_TITLE = "Partial dependence"


def importance(
    scores: pl.DataFrame | ArrayLike,
    feature_names: Iterable[str] | None = None,
    *,
    top: int | None = 20,
    ax: Axes | None = None,
) -> Figure:
    """Plot a bar for each feature, the most important first.

    Parameters
    ----------
    scores : polars.DataFrame or 1-D array
        ``oob_.importance`` or what ``permutation_importance`` returns, drawn with whiskers of
        one ``std``; or an array such as ``feature_importances_``.
    feature_names : list of str, optional
        For an array: the model's ``feature_names_in_``.
    top : int or None, default=20
        How many features to draw. None is all.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure, as tall as its rows need.

    Examples
    --------
    >>> import rfcv
    >>> forest = rfcv.RandomForestClassifier(oob_importance=True)
    >>> forest = forest.fit(rfcv.datasets.coin_toss(), "response")
    >>> figure = rfcv.plot.importance(forest.oob_.importance)
    """
    if isinstance(scores, np.ndarray | list | tuple | pl.Series) and np.ndim(scores) == 1:
        means, spread = floats(pl.Series(np.asarray(scores, np.float64))), None
        names, title, measure = (
            _checked_names(feature_names, len(means)),
            "Importance",
            "importance",
        )
    else:
        features, *figures = columns_of(
            scores, ["feature", "mean", "std"], "forest.oob_.importance"
        )
        means, spread = map(floats, figures)
        names = (
            features.to_list()
            if feature_names is None
            else _checked_names(feature_names, len(means))
        )
        title, measure = "Permutation importance", "loss when shuffled (mean ± std)"
    order = largest(means, top)
    ax = _feature_rows(ax, names, order, title, measure)
    _bars(ax, means[order], None if spread is None else spread[order])
    return _style.figure_of(ax)


def shap(
    values: ArrayLike,
    X: Table | None = None,
    feature_names: Iterable[str] | None = None,
    *,
    top: int | None = 20,
    ax: Axes | None = None,
) -> Figure:
    """Plot SHAP values, with the features in order of their mean size.

    Many rows give a dot for each row and feature, from a fixed sample of at most 1,000 rows. One
    row gives a signed bar for each feature. Of two classes, the second is drawn. More classes,
    or several targets, give bars of the mean size over all; pass ``values[:, :, k]`` to see one.

    Parameters
    ----------
    values : array of (rows, features) or (rows, features, classes)
        What a model's ``shap_values`` returns.
    X : frame or 2-D array, optional
        The rows that were explained. A dot's colour is the rank of its value in `X`; categories
        and missing values are grey.
    feature_names : list of str, optional
        The model's ``feature_names_in_``. What ``shap_values`` returns has them, as do its
        slices of rows or classes. A copy, such as arithmetic or a list of rows gives, does not.
    top : int or None, default=20
        How many features to draw. None is all.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure, as tall as its rows need.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(tosses, "response")
    >>> figure = rfcv.plot.shap(forest.shap_values(tosses), tosses)
    """
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.dtype.kind not in "fiu" or array.size == 0:
        raise ValueError(
            "values must be (rows, features) or (rows, features, classes) numbers, as "
            f"shap_values returns; for one row, keep its axis: values[i : i + 1]. Got {array.shape}"
        )
    measure = "SHAP value"
    if array.ndim == 3 and (array.shape[2] == 1 or _are_two_classes(array)):
        measure += " for the second class" * (array.shape[2] == 2)
        array = array[:, :, -1]
    refuse_lazy(X, "the values are matched to the rows of X")
    X = None if X is None else as_table(from_records(X))
    if feature_names is None:
        feature_names = names_of(values)
        if feature_names and X is not None and column_names(X) is None:
            X = _named_columns(as_matrix(X), feature_names)
    names = _shap_names(X, feature_names, *array.shape[:2])
    sizes = np.abs(array).mean(axis=0).reshape(len(names), -1).mean(axis=1)
    order = largest(sizes, top)

    if array.ndim == 3:
        ax = _feature_rows(ax, names, order, "SHAP values", "mean size over rows and outputs")
        _bars(ax, sizes[order])
    elif len(array) == 1:
        ax = _feature_rows(ax, names, order, "SHAP values of a row", measure)
        _bars(ax, array[0, order])
    else:
        rows = np.random.default_rng(0).choice(len(array), min(len(array), _MAX_DOTS), False)
        ranks = None if X is None else _ranks(take(X, rows), names, order)
        ax = _feature_rows(ax, names, order, "SHAP values", measure)
        _swarms(ax, array[np.ix_(rows, order)].T, ranks)
    return _style.figure_of(ax)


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
    [values] = columns_of(dependence, ["value"], _DEPENDENCE_ORIGIN)
    outputs = _dependence_lines(dependence, classes)
    measure = "mean probability" if _prefix(dependence) == "proba_" else "mean prediction"
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        ax = _style.panel(ax)
        unit = _draw_lines(ax, values, outputs)
        describe(ax, _DEPENDENCE_TITLE, shortened(feature, 56) + unit, measure)
    else:
        shown = values.head(MAX_ROWS)
        ax = _style.row_panel(ax, max(len(shown), min(len(outputs), len(_style.COLORS)) + 1))
        rows = np.arange(len(shown))
        dots = [_style.Curve(label, means[rows], rows) for label, means in outputs]
        _style.class_curves(ax, dots, marker="o", markersize=5.5, linestyle="")
        ax.grid(True, axis="y", color=_style.GREY, alpha=0.2)
        levels = shown.cast(pl.String).fill_null("(missing)")
        name_rows(ax, [shortened(level, 28) for level in levels])
        title = _DEPENDENCE_TITLE + some_of(len(shown), len(values), "levels")
        describe(ax, title, measure, shortened(feature, min(56, 12 + 2 * len(shown))))
    return _style.figure_of(ax)


def _are_two_classes(values: Floats) -> bool:
    """What one of two classes gains, the other loses. That is not so of two targets."""
    return values.shape[2] == 2 and np.allclose(values.sum(2), 0, atol=1e-6 * np.abs(values).max())


def _checked_names(given: Iterable[str] | None, count: int) -> list[str]:
    if count == 0:
        raise ValueError("there are no features to plot")
    names = position_names(count) if given is None else list(map(str, given))
    if len(names) != count:
        raise ValueError(f"feature_names has {len(names):,} names for {count:,} features")
    return names


def _named_columns(X: Any, names: Sequence[str]) -> Any:
    """Picks the columns of an array by names such as x3. With other names, it returns `X`."""
    position = {name: index for index, name in enumerate(position_names(X.shape[1]))}
    return X[:, [position[name] for name in names]] if position.keys() >= set(names) else X


def _shap_names(X: Table | None, given: Iterable[str] | None, n_rows: int, width: int) -> list[str]:
    if X is None:
        return _checked_names(given, width)
    if count_rows(X) != n_rows:
        raise ValueError(f"X has {count_rows(X):,} rows, and values has {n_rows:,}")
    if column_names(X) is None:
        if (n_columns := as_matrix(X).shape[1]) != width:
            raise ValueError(f"X has {n_columns:,} columns for {width:,} features; pass only those")
    elif given is None:
        raise ValueError(
            "values does not say which columns of X it is about; "
            "pass feature_names=model.feature_names_in_"
        )
    return _checked_names(given, width)


def _ranks(X: Table, names: Sequence[str], order: Any) -> Floats:
    """Each value's rank from 0 to 1, with shape (features, rows), or NaN if it has no order.

    Colouring by rank stops an outlier from pushing all other values into one colour.
    """
    shown = [names[index] for index in order]
    part: Any = as_matrix(X)[:, order] if column_names(X) is None else select(X, shown, "the plot")
    columns = as_columns(part.toarray() if is_sparse(part) else part, shown)
    frame = as_frame(columns, shown) if isinstance(columns, np.ndarray) else columns
    ranks = np.full(frame.shape[::-1], np.nan)
    for row, column in zip(ranks, frame, strict=True):
        if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
            # polars would take a name such as "^a.*$" for a pattern.
            numbers = column.alias("").to_physical()
            rank = floats((numbers.fill_nan(None) if numbers.dtype.is_float() else numbers).rank())
            low, high = np.fmin.reduce(rank), np.fmax.reduce(rank)
            row[:] = (rank - low) / (high - low) if high > low else rank * 0 + 0.5
    return ranks


def _feature_rows(
    ax: Axes | None, names: Sequence[str], order: Any, title: str, measure: str
) -> Axes:
    ax = _style.row_panel(ax, len(order))
    name_rows(ax, [shortened(names[index]) for index in order])
    describe(ax, title + some_of(len(order), len(names), "features"), measure)
    ax.axvline(0, color=_style.GREY, linewidth=0.8, zorder=1)
    return ax


def _bars(ax: Axes, lengths: Floats, spread: Floats | None = None) -> None:
    rows, colors = np.arange(len(lengths)), np.where(lengths < 0, _style.RED, _style.BLUE)
    ax.barh(rows, np.nan_to_num(lengths), 0.7, color=colors.tolist(), alpha=0.85)
    if spread is not None:
        ink = ax.xaxis.label.get_color()
        ax.hlines(rows, lengths - spread, lengths + spread, color=ink, alpha=0.7, linewidth=1)


def _swarms(ax: Axes, values: Floats, ranks: Floats | None) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    heights = np.array([row + _swarm_offsets(each) for row, each in enumerate(values)])
    dots: dict[str, Any] = {"s": 7, "linewidths": 0, "alpha": 0.8, "rasterized": True}
    if ranks is None:
        ax.scatter(values, heights, color=_style.BLUE, **dots)
        return
    ramp = LinearSegmentedColormap.from_list("rank", [_style.BLUE, _style.PINK, _style.RED])
    colors = ramp.with_extremes(bad=_style.GREY)
    points = ax.scatter(
        values, heights, c=ranks, cmap=colors, vmin=0, vmax=1, plotnonfinite=True, **dots
    )
    bar = _style.color_bar(ax, points, "feature's value", height=min(1, 10 / len(values)))
    bar.set_ticks([0, 1], labels=["low", "high"], fontsize=FONT_SIZE)
    bar.ax.yaxis.labelpad = -12
    bar.ax.tick_params(length=0)


def _swarm_offsets(values: Floats) -> Floats:
    """Heights that spread the dots out where they are dense."""
    values = np.nan_to_num(values)
    bins = ((values - values.min()) / (np.ptp(values) or 1) * _SWARM_BINS).astype(np.intp)
    counts = np.bincount(bins)
    widths = 0.4 * np.sqrt((counts[bins] - 1) / counts.max())
    offsets: Floats = widths * np.random.default_rng(0).uniform(-1, 1, len(values))
    return offsets


def _prefix(dependence: pl.DataFrame) -> str:
    """What precedes the names of the classes or of several targets, in their columns."""
    return (
        "proba_" if any(name.startswith("proba_") for name in dependence.columns) else "prediction_"
    )


def _dependence_lines(
    dependence: pl.DataFrame, classes: Sequence[object] | None
) -> list[tuple[str, Floats]]:
    """Each line's label and heights."""
    prefix = _prefix(dependence)
    names = [name.removeprefix(prefix) for name in dependence.columns if name.startswith(prefix)]
    if not names and classes is None:
        return [("", floats(*columns_of(dependence, ["prediction"], _DEPENDENCE_ORIGIN)))]
    if classes is not None:
        asked = np.atleast_1d(np.array(classes, object))
        wanted = [spell(pl.Series([label]))[0] for label in asked]
        if not wanted or not set(wanted) <= set(names):
            raise ValueError(f"classes must be among {listed(names)}, not {listed(wanted)}")
        names = wanted
    outputs = [(shortened(name, 24), floats(dependence[prefix + name])) for name in names]
    if len(outputs) > len(_style.COLORS):
        outputs.sort(key=lambda output: -np.ptp(output[1]))
    return outputs


def _draw_lines(ax: Axes, values: pl.Series, outputs: Sequence[tuple[str, Floats]]) -> str:
    """Draws a line for each output, and returns a suffix for the label of the x axis."""
    order = values.arg_sort(nulls_last=True).to_numpy()
    present, missing = np.split(order, [len(values) - values.null_count()])
    x, unit = _axis_values(values.gather(present))
    curves = [_style.Curve(label, x, means[present]) for label, means in outputs]
    _style.class_curves(ax, curves, marker="o", markersize=3.5 * (len(x) <= _style.MAX_MARKERS))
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

"""A bar for each feature's importance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rfcv.plot import _style
from rfcv.plot._inputs import checked_names, columns_of, floats, largest
from rfcv.plot._style import some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LEVEL = 0.05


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
        A frame of permutation importance, drawn with whiskers of two standard errors; or an array
        such as ``feature_importances_``. A bar is grey if it has a ``p_value`` of 0.05 or more.
    feature_names : list of str, optional
        The model's ``feature_names_in_`` for an array, or names to use in place of a frame's own.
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
    title, measure = "Permutation importance", "loss when shuffled"
    if isinstance(scores, np.ndarray | list | tuple | pl.Series) and np.ndim(scores) == 1:
        names = checked_names(feature_names, len(scores))
        scores = pl.DataFrame({"feature": names, "mean": np.asarray(scores, np.float64)})
        title, measure, feature_names = "Importance", "importance", None
    features, mean = columns_of(scores, ["feature", "mean"], "forest.oob_.importance")
    assert isinstance(scores, pl.DataFrame)
    if "p_value" in scores.columns:
        title, measure = "Out-of-bag importance", "gain of its splits"
    names = checked_names(features if feature_names is None else feature_names, len(mean))
    order = largest(floats(mean), top)
    means, errors, p_values = (
        floats(scores[name])[order] if name in scores.columns else np.full(len(order), np.nan)
        for name in ("mean", "std_error", "p_value")
    )

    measure += " (± 2 standard errors)" * bool(np.isfinite(errors).any())
    title += some_of(len(order), len(names), "features")
    ax = _style.named_rows(ax, [names[index] for index in order])
    _style.describe(ax, title, measure)
    rows, is_doubtful = np.arange(len(order)), p_values >= _LEVEL
    colors = np.where(is_doubtful, _style.GREY, np.where(means < 0, _style.RED, _style.BLUE))
    bars = ax.barh(rows, np.nan_to_num(means), 0.7, color=colors.tolist(), alpha=0.85)
    ax.axvline(0, color=_style.GREY, linewidth=0.8, zorder=1)
    if np.isfinite(errors).any():
        ink = ax.xaxis.label.get_color()
        ax.hlines(rows, means - 2 * errors, means + 2 * errors, color=ink, alpha=0.7, linewidth=1)
    if is_doubtful.any():
        _style.legend(ax, [(bars[is_doubtful.argmax()], f"p ≥ {_LEVEL}")], corner="lower right")
    return _style.figure_of(ax)

"""Held-out predictions against the truth."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcv._scoring.predictions import Confusion, threshold_table
from rfcv._scoring.scorer import Scorer
from rfcv._types import Codes, Floats
from rfcv.plot import _style
from rfcv.plot._inputs import floats, largest
from rfcv.plot._room import FONT_SIZE, POINTS_PER_INCH, Label, inside, shortened, text_width
from rfcv.plot._style import describe, legend, name_columns, name_rows, some_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_CLASSES = 30
_SMALLEST_COUNT_FONT = 5
_MAX_DOTS = 5000
_MAX_VERTICES = 2000
_N_BINS, _FEWEST_ROWS = 10, 10
_LARGEST_DOT = 60

# Each kind has a title, two axis labels, and a metric with its name in the legend.
_CURVES = {
    "roc": ("ROC", "false positive rate", "true positive rate", "roc_auc", "AUC"),
    "precision_recall": ("Precision and recall", "recall", "precision", "average_precision", "AP"),
    "calibration": ("Calibration", "predicted probability", "observed share", "brier", "Brier"),
}


def confusion(table: Confusion, names: Sequence[str], ax: Axes | None) -> Figure:
    """Draws counts, shaded by their share of the true class. Many classes are cut to the worst."""
    truth, predicted, weights = table
    mistakes = np.bincount(truth, weights * (truth != predicted), len(names))
    shown = np.sort(largest(mistakes.astype(np.float64), _MAX_CLASSES))
    n = len(shown)
    # The other classes share a last row and column, so that the shares are of whole classes.
    position = np.full(len(names), n)
    position[shown] = np.arange(n)
    flat = np.bincount(position[truth] * (n + 1) + position[predicted], weights, (n + 1) ** 2)
    cells = flat.reshape(n + 1, n + 1)[:n]
    totals = cells.sum(axis=1, keepdims=True)
    counts, shares = cells[:, :n], cells[:, :n] / np.where(totals > 0, totals, 1)

    labels = [shortened(names[code], 24) for code in shown]
    margin = max(map(text_width, labels)) / POINTS_PER_INCH
    side = max(3.0, 0.3 * n)
    fits_across = margin + 0.05 < side / n
    ax = _style.panel(ax, side + 0.9 + margin * (not fits_across), side + 1.6 + margin, grid=None)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    name_rows(ax, labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = _style.color_bar(ax, image, "share of the true class", width=0.12 / side)
    bar.set_ticks([0, 0.5, 1], labels=["0%", "50%", "100%"], usetex=False)
    describe(ax, "Held-out predictions" + some_of(n, len(names), "classes"), "predicted", "truth")
    name_columns(ax, labels)
    _write_counts(ax, counts, shares, *(length / n for length in inside(ax)))
    return _style.figure_of(ax)


def probabilities(
    kind: str,
    truth: Codes,
    proba: Floats,
    weights: Floats | None,
    classes: Mapping[int, str],
    ax: Axes | None,
) -> Figure:
    """Draws a curve for each of `classes`, a map from code to name, against the rest.

    If there are more classes than colours, the worst classes get the colours.
    """
    title, x_label, y_label, metric, abbreviation = _CURVES[kind]
    scorer = Scorer(metric, [0, 1])
    scored, priors = [], []
    for code, name in classes.items():
        is_class = (truth == code).astype(np.uint32)
        both = np.column_stack([1 - proba[:, code], proba[:, code]])
        score = scorer.score(is_class, both, weights).values[metric]
        if score is not None and 0 < is_class.sum() < len(is_class):
            table = threshold_table(is_class, both, weights, 1).reverse()
            threshold, tp, fp = (floats(table[name]) for name in ("threshold", "tp", "fp"))
            is_binned = kind == "calibration"
            x, y, *counts = (
                _bins(threshold, tp, fp, len(truth)) if is_binned else _points(kind, tp, fp)
            )
            label = Label(name, f" ({abbreviation} {score:.3f})")
            scored.append((score, _style.Curve(label, x, y), counts))
            priors.append(table["precision"][-1])
    if not scored:
        raise ValueError(f"kind={kind!r} needs held-out rows both of a class and of the others")
    if len(scored) > len(_style.COLORS):
        scored.sort(key=lambda each: each[0], reverse=not scorer.greater_is_better[metric])

    ax = _style.panel(ax, 4.6)
    curves = [curve for _, curve, _ in scored]
    if kind == "precision_recall":
        entries = _style.class_curves(ax, curves, drawstyle="steps-pre")
        for prior, color in zip(priors if len(priors) <= 2 else [], _style.COLORS, strict=False):
            ax.axhline(prior, color=color, **_style.DASHED)
    else:
        entries = _style.class_curves(ax, curves)
        ax.plot([0, 1], [0, 1], color=_style.GREY, **_style.DASHED)
    # A rare class's calibration would fill only a corner of the unit square.
    end = min(1, 1.2 * max(max(curve.x.max(), curve.y.max()) for curve in curves))
    ax.set(xlim=(-0.02 * end, 1.02 * end), ylim=(-0.02 * end, 1.02 * end))
    describe(ax, f"{title}, all held-out rows", x_label, y_label)
    if kind == "calibration":
        unit = "a bin of {} rows" if weights is None else "a bin of weight {}"
        entries.append(_show_counts(ax, curves, [counts for *_, [counts] in scored], unit, end))
    legend(ax, entries, corner="lower right" if kind == "roc" else "best")
    return _style.figure_of(ax)


def residuals(truth: Floats, predicted: Floats, ax: Axes | None) -> Figure:
    """A dot per row or, for many rows, their density."""
    errors = truth - predicted
    ax = _style.panel(ax)
    if len(errors) <= _MAX_DOTS:
        alpha = 0.8 if len(errors) <= 300 else 0.35
        ax.scatter(predicted, errors, s=12, color=_style.BLUE, alpha=alpha, linewidths=0)
    else:
        from matplotlib.colors import LinearSegmentedColormap

        colors = LinearSegmentedColormap.from_list("rows", ["#9ecae1", _style.BLUE, "#08306b"])
        cells = ax.hexbin(predicted, errors, gridsize=70, bins="log", cmap=colors, linewidths=0.1)
        _style.color_bar(ax, cells, "rows")
    ax.axhline(0, color=_style.RED, **_style.DASHED)
    describe(ax, "Held-out residuals", "prediction", "truth less prediction")
    return _style.figure_of(ax)


def _write_counts(ax: Axes, counts: Any, shares: Any, width: float, height: float) -> None:
    """`width` and `height` are those of one cell. Counts that cannot be read are left out."""
    texts = {cell: _spell_count(count) for cell, count in np.ndenumerate(counts)}
    widest = max(map(text_width, set(texts.values())))
    size = min(FONT_SIZE + 1, FONT_SIZE * 0.9 * width / widest, 0.7 * height)
    if size >= _SMALLEST_COUNT_FONT:
        for (i, j), text in texts.items():
            color = "white" if shares[i, j] > 0.55 else "black" if counts[i, j] else _style.GREY
            ax.text(j, i, text, size=size, color=color, ha="center", va="center", in_layout=False)


def _show_counts(
    ax: Axes, curves: Sequence[_style.Curve], counts: Sequence[Floats], unit: str, end: float
) -> _style.Entry:
    """Gives each bin a dot whose area is its count. With few curves, the count is written too."""
    most = max(map(max, counts))
    for curve, own, color in zip(curves, counts, _style.COLORS, strict=False):
        ax.scatter(curve.x, curve.y, np.maximum(_LARGEST_DOT * own / most, 6), color, zorder=4)
    if len(curves) <= 2:
        _write_beside_dots(ax, curves, counts, end)
    return ax.scatter([], [], _LARGEST_DOT, _style.GREY), unit.format(_spell_count(most))


def _write_beside_dots(
    ax: Axes, curves: Sequence[_style.Curve], counts: Sequence[Floats], end: float
) -> None:
    """Puts each count at the first corner of its dot that is free. Both axes run up to `end`."""
    from matplotlib.transforms import Bbox

    size, room = 7, np.array(inside(ax))
    page, taken = Bbox.from_bounds(0, 0, *room).padded(5), list[Bbox]()
    for curve in curves:
        centres = np.column_stack([curve.x, curve.y]) * room / end
        taken += [Bbox([centre - 1.5, centre + 1.5]) for centre in centres]
    for curve, own, color in zip(curves, counts, _style.COLORS, strict=False):
        for x, y, text in zip(curve.x, curve.y, map(_spell_count, own), strict=True):
            width = text_width(text, size)
            for shift in itertools.product([5, -5 - width], [-4 - size, 4]):
                box = Bbox.from_bounds(0, 0, width, size).translated(*(room * (x, y) / end + shift))
                if page.count_contains(box.corners()) == 4 and not box.padded(2).count_overlaps(
                    taken
                ):
                    style: dict[str, Any] = {"size": size, "color": color, "in_layout": False}
                    ax.annotate(text, (x, y), shift, textcoords="offset points", **style)
                    taken.append(box)
                    break


def _spell_count(count: float) -> str:
    return f"{count:,.0f}" if 100 <= count < 1e9 else f"{count:.3g}"


def _points(kind: str, tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    """The points of a curve, from the counts at each threshold in descending order."""
    if kind == "roc":
        return _thinned(np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1]))
    precision = tp / (tp + fp)
    return _thinned(np.append(0, tp / tp[-1]), np.append(precision[0], precision))


def _bins(threshold: Floats, tp: Floats, fp: Floats, n_rows: int) -> tuple[Floats, Floats, Floats]:
    """The mean probability, the share of positives and the count in each bin of a calibration."""
    # Bins of equal width would hide a rare class in the first, and bins of equal counts would
    # lump its high probabilities together. These are halfway between the two.
    positives, rows = np.diff(tp, prepend=0), np.diff(tp + fp, prepend=0)
    share_below = 1 - (tp + fp - rows / 2) / (tp[-1] + fp[-1])
    bins = np.clip((threshold + share_below) / 2 * _N_BINS, 0, _N_BINS - 1).astype(np.intp)
    sums = np.array([np.bincount(bins, each) for each in (rows, rows * threshold, positives)])
    # The share among a handful of rows says nothing, so such a bin joins the one below it.
    least = min(_FEWEST_ROWS / n_rows, 0.02) * rows.sum()
    for index in range(sums.shape[1] - 1, 0, -1):
        if sums[0, index] < least:
            sums[:, index - 1], sums[:, index] = sums[:, index - 1] + sums[:, index], 0
    total, predicted, observed = sums[:, sums[0] > 0]
    return predicted / total, observed / total, total


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Thins a long curve. Both ends of each equal stretch are kept, so no long step is lost."""
    if len(x) <= _MAX_VERTICES:
        return x, y
    length = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    starts = np.flatnonzero(np.diff(np.floor(length / length[-1] * (_MAX_VERTICES / 2 - 1))))
    kept = np.unique(np.concatenate([[0, len(x) - 1], starts, starts + 1]))
    return x[kept], y[kept]

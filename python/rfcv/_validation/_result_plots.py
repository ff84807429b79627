"""Which parts of a `CVResult` each kind of plot takes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from rfcv import _checks
from rfcv._scoring import evident_positive, positive_code
from rfcv._validation._scores import HEADINGS
from rfcv.plot import _predictions, _scores
from rfcv.plot._inputs import chosen_metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rfcv._validation._result import CVResult

PlotKind: TypeAlias = Literal[
    "folds", "confusion", "roc", "precision_recall", "calibration", "residuals"
]

_MOST_NAMED_FOLDS = 30


def plot_result(
    result: CVResult, kind: PlotKind, metric: str | None, pos_label: object, ax: Axes | None
) -> Figure:
    _checks.choice("kind", kind, get_args(PlotKind))
    if metric is not None and kind != "folds":
        raise ValueError(f"metric is for kind='folds', not {kind!r}; leave it out")
    if pos_label is not None and kind in ("folds", "confusion", "residuals"):
        raise ValueError(f"kind={kind!r} is not about one class; leave pos_label out")
    if kind == "folds":
        return _plot_folds(result, metric, ax)

    held_out, name = result._held_out, result._name
    truth, classes, outputs = held_out.target.values, held_out.target.classes, held_out.predicted
    if classes is None:
        if kind != "residuals":
            raise ValueError(f"kind={kind!r} is for classifiers; for {name}, try 'residuals'")
        assert outputs.values is not None
        return _predictions.residuals(truth, outputs.values[:, 0], ax)
    if kind == "residuals":
        raise ValueError(f"kind='residuals' is for regressors; for {name}, try 'confusion'")
    if kind == "confusion":
        return _predictions.confusion(truth, outputs.codes(), held_out.weights, classes.names, ax)
    if outputs.values is None:
        raise ValueError(f"kind={kind!r} needs probabilities, and {name} has none; try 'confusion'")

    positive = result._scorer.positive
    if pos_label is not None:
        positive = positive_code(pos_label, classes.values, kind)
    elif positive is None:
        positive = evident_positive(classes.values)
    shown = {code: each for code, each in enumerate(classes.names) if positive in (None, code)}
    return _predictions.probabilities(kind, truth, outputs.values, held_out.weights, shown, ax)


def _plot_folds(result: CVResult, metric: str | None, ax: Axes | None) -> Figure:
    plan = result._plan
    scores = {
        name: {heading: result._per_fold(kind, name) for kind, heading in HEADINGS.items()}
        for name in chosen_metrics(metric, result._scorer.names)
    }
    if len(plan) > _MOST_NAMED_FOLDS:
        return _scores.folds(scores, None, "row of .folds", ax)
    axis, *names = result._fold_names(len(plan))
    return _scores.folds(scores, names, axis, ax)

"""The metrics that `scoring` may name, and the mean of a score over folds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

from rfcv import _checks, _core


@dataclass(frozen=True)
class Metric:
    """A metric of your own, for ``scoring={"name": Metric(...)}``.

    Parameters
    ----------
    fn : callable
        Called as ``fn(y_true, y_pred)`` with NumPy arrays, and with ``sample_weight=`` too when
        there are weights. It returns a number; NaN or None means undefined on those rows.
    greater_is_better : bool
        Whether a model with a higher value ranks first.
    needs : {"label", "proba"}, default "label"
        What ``y_pred`` holds: predicted labels or values, or probabilities. As in scikit-learn's
        scorers, two classes give one probability a row, that of ``pos_label`` or else of the
        last class in ``classes_``; more give a column for each class.

    Examples
    --------
    >>> import numpy as np
    >>> import rfcv
    >>> def worst_error(y_true, y_pred, sample_weight=None):
    ...     return np.abs(y_true - y_pred).max()
    >>> scoring = {"worst": rfcv.Metric(worst_error, greater_is_better=False)}
    """

    fn: Callable[..., Any]
    _: KW_ONLY
    greater_is_better: bool
    needs: Literal["label", "proba"] = "label"

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise TypeError(f"fn must be a function of y_true and y_pred, not {self.fn!r}")
        _checks.flag("greater_is_better", self.greater_is_better)
        _checks.choice("needs", self.needs, ("label", "proba"))


class BuiltIn(NamedTuple):
    """A metric that the core computes. `negated` is for scikit-learn's ``neg_`` names."""

    name: str
    greater_is_better: bool = True
    needs: Literal["label", "proba"] = "label"
    negated: bool = False


type Scoring = str | Iterable[str] | Mapping[str, str | Metric] | None


_FOR_CLASSIFIERS = (
    BuiltIn("accuracy"),
    BuiltIn("balanced_accuracy"),
    BuiltIn("precision"),
    BuiltIn("recall"),
    BuiltIn("f1"),
    BuiltIn("precision_macro"),
    BuiltIn("recall_macro"),
    BuiltIn("f1_macro"),
    BuiltIn("precision_weighted"),
    BuiltIn("recall_weighted"),
    BuiltIn("f1_weighted"),
    BuiltIn("mcc"),
    BuiltIn("kappa"),
    BuiltIn("roc_auc", needs="proba"),
    BuiltIn("roc_auc_weighted", needs="proba"),
    BuiltIn("average_precision", needs="proba"),
    BuiltIn("log_loss", greater_is_better=False, needs="proba"),
    BuiltIn("brier", greater_is_better=False, needs="proba"),
)
_FOR_REGRESSORS = (
    BuiltIn("rmse", greater_is_better=False),
    BuiltIn("mse", greater_is_better=False),
    BuiltIn("mae", greater_is_better=False),
    BuiltIn("r2"),
    BuiltIn("mape", greater_is_better=False),
    BuiltIn("poisson_deviance", greater_is_better=False),
)
CLASSIFICATION = {metric.name: metric for metric in _FOR_CLASSIFIERS}
REGRESSION = {metric.name: metric for metric in _FOR_REGRESSORS}
_SCIKIT_LEARN_NAMES = {
    "matthews_corrcoef": "mcc",
    "roc_auc_ovr": "roc_auc",
    "roc_auc_ovr_weighted": "roc_auc_weighted",
    "mean_absolute_percentage_error": "mape",
    "mean_poisson_deviance": "poisson_deviance",
    "brier_score": "brier",
    "root_mean_squared_error": "rmse",
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
}
_OWN_METRIC = "scoring={'name': rfcv.Metric(fn, greater_is_better=...)}"


def resolve_metrics(scoring: object, classifies: bool) -> dict[str, BuiltIn | Metric]:
    """The metrics that `scoring` asks for, under the names to report them by."""
    if isinstance(scoring, Mapping):
        entries = list(scoring.items())
    else:
        several = isinstance(scoring, Iterable) and not isinstance(scoring, str)
        entries = [(name, name) for name in (scoring if several else [scoring])]  # type: ignore[attr-defined]
        if isinstance(scoring, set | frozenset):
            # The first metric ranks the models, so the order must not change between runs.
            entries.sort(key=str)
    if not entries:
        raise ValueError("scoring is empty; name a metric, or leave it as None for the defaults")
    metrics: dict[str, BuiltIn | Metric] = {}
    for name, metric in entries:
        if not isinstance(name, str) or not isinstance(metric, str | Metric):
            raise TypeError(f"scoring takes names of metrics, or {_OWN_METRIC}, not {metric!r}")
        if isinstance(metric, Metric) and metric.needs == "proba" and not classifies:
            raise ValueError(f'the metric {name!r} has needs="proba", which a regressor lacks')
        metrics[name] = metric if isinstance(metric, Metric) else _built_in(metric, classifies)
    return metrics


def _built_in(name: str, classifies: bool) -> BuiltIn:
    """Looks up a metric by rfcv's name or scikit-learn's. A loss may have the prefix ``neg_``."""
    bare = name.removeprefix("neg_")
    negated, bare = bare != name, _SCIKIT_LEARN_NAMES.get(bare, bare)
    known, others = (CLASSIFICATION, REGRESSION) if classifies else (REGRESSION, CLASSIFICATION)
    metric = known.get(bare)
    if metric is not None and not negated:
        return metric
    if metric is not None and not metric.greater_is_better:
        return metric._replace(greater_is_better=True, negated=True)
    if name == "coverage" or name.startswith("pinball"):
        raise ValueError(
            f"{name} comes from cross_validate(..., quantiles=[0.05, 0.95]), not scoring"
        )
    task = "classifier" if classifies else "regressor"
    fault = f"cannot score a {task}" if bare in others else "is not a known metric"
    raise ValueError(f"scoring={name!r} {fault}; use one of {', '.join(known)}, or {_OWN_METRIC}")


class Estimate(NamedTuple):
    """A mean with Nadeau and Bengio's 95% interval, and its two-sided p-value against 0."""

    mean: float | None
    std: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None


def estimate_mean(scores: Iterable[float | None], test_ratio: float | None) -> Estimate:
    """Summarises the scores that are not None. An interval needs two scores and a `test_ratio`."""
    defined = [score for score in scores if score is not None]
    return Estimate(*_core.estimate_mean(defined, test_ratio))

"""`scoring`, `pos_label` and `loss`, resolved once and then applied to any number of folds."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.roles import Data
from rfcv._scoring.metrics import BuiltIn, Metric, Scoring, resolve_metrics
from rfcv._scoring.predictions import (
    Classes,
    Predicted,
    ScoredRows,
    Threshold,
    positive_code,
    predicted_codes,
    scored_rows,
    weighted_mean,
)
from rfcv._types import Codes, Floats

_ONE_CLASS_METRICS = ("precision", "recall", "f1")
# These map the name of each loss to its name in the core. The first of each is the default.
_CLASSIFICATION_LOSSES = {name: name for name in ("misclassification", "brier", "log_loss")}
_REGRESSION_LOSSES = {"squared_error": "mse", "absolute_error": "mae", "mse": "mse", "mae": "mae"}


class Scores(NamedTuple):
    """Each metric's value and, for each one that is None, a clause that says why."""

    values: dict[str, float | None]
    reasons: dict[str, str]


class Scorer:
    """The metrics asked for, checked against the task. `classes` is None for regression."""

    def __init__(self, scoring: Scoring, classes: Classes | None, pos_label: object = None) -> None:
        classifies = classes is not None
        default = ("accuracy", "roc_auc", "brier") if classifies else ("rmse", "mae", "r2")
        metrics = resolve_metrics(default if scoring is None else scoring, classifies)
        self._classes = None if classes is None else np.asarray(classes)
        self._set_metrics(
            metrics, "brier" if classifies and scoring is None else next(iter(metrics))
        )
        self.positive = self._resolve_positive(pos_label)

    def _set_metrics(self, metrics: dict[str, BuiltIn | Metric], ranking: str) -> None:
        self._metrics = metrics
        self._built_in = [each.name for each in metrics.values() if isinstance(each, BuiltIn)]
        self.names = list(metrics)
        self.ranking = ranking
        self.greater_is_better = {name: each.greater_is_better for name, each in metrics.items()}
        self.needs_proba = any(each.needs == "proba" for each in metrics.values())

    def _resolve_positive(self, pos_label: object) -> int | None:
        if self._classes is None:
            if pos_label is not None:
                raise ValueError("pos_label is for classifiers; leave it out for a regressor")
            return None
        if pos_label is not None:
            return positive_code(pos_label, self._classes, "scoring")
        is_multiclass = len(self._classes) > 2
        for name in self._built_in:
            if name in _ONE_CLASS_METRICS and is_multiclass:
                raise ValueError(
                    f"scoring={name!r} is about one class, and the target has "
                    f"{len(self._classes)}: use '{name}_macro', or name the class as pos_label"
                )
            if name in _ONE_CLASS_METRICS or (name == "average_precision" and not is_multiclass):
                return positive_code(None, self._classes, f"scoring={name!r}")
        return None

    @property
    def parts(self) -> list[str]:
        """The names of the scores that are given besides `names`, and that those are means of."""
        return []

    def only(self, name: str) -> Scorer:
        """A copy of this scorer that computes only the named metric."""
        narrowed = copy.copy(self)
        narrowed._set_metrics({name: self._metrics[name]}, name)
        return narrowed

    def score(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        weights: Floats | None = None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
        skip_missing: bool = False,
    ) -> Scores:
        """Scores predictions of shape (rows, outputs) against class codes or numbers.

        `labels` are the predicted classes. By default they follow from the probabilities and
        `threshold`. Rows of weight 0 are left out. With `skip_missing`, so are rows predicted as
        NaN.
        """
        classifies = self._classes is not None
        rows = scored_rows(classifies, truth, predictions, labels, weights, skip_missing)
        computed = iter(self._score_built_in(rows, threshold))
        scores = Scores({}, {})
        for name, metric in self._metrics.items():
            if isinstance(metric, Metric):
                result = self._score_custom(name, metric, rows, threshold)
            else:
                result = next(computed)
                if metric.negated and not isinstance(result, str):
                    result = -result
            if isinstance(result, str):
                scores.values[name], scores.reasons[name] = None, result
            else:
                scores.values[name] = result
        return scores

    def score_rows(self, predicted: Predicted, data: Data, rows: Codes | None = None) -> Scores:
        """Score what was predicted for some of the data's rows."""
        values, threshold, labels = predicted
        truth, weights = data.truth(rows)
        return self.score(truth, values, weights, threshold=threshold, labels=labels)

    def direction(self, name: str) -> int:
        """1 if a greater value of that metric is better, else -1."""
        return 1 if self.greater_is_better[name] else -1

    def baseline(
        self,
        train_truth: NDArray[Any],
        train_weights: Floats | None,
        truth: NDArray[Any],
        weights: Floats | None,
        threshold: Threshold | None = None,
    ) -> Scores:
        """Score a model that always predicts the training rows' class shares, or their mean."""
        predictions = self._constant(train_truth, train_weights)[np.newaxis].repeat(len(truth), 0)
        return self.score(truth, predictions, weights, threshold=threshold)

    def _constant(self, truth: NDArray[Any], weights: Floats | None) -> Floats:
        if self._classes is None:
            return weighted_mean(truth[:, np.newaxis], weights)
        totals = np.bincount(truth, weights, len(self._classes))
        return np.asarray(totals / totals.sum())

    def _score_built_in(self, rows: ScoredRows, threshold: Threshold | None) -> list[float | str]:
        truth, predictions, labels, weights = rows
        if self._classes is None:
            assert predictions is not None
            return _core.score_values(self._built_in, truth, predictions, weights)
        n_classes, positive = len(self._classes), self.positive
        return _core.score_classes(
            self._built_in, truth, n_classes, predictions, labels, weights, threshold, positive
        )

    def _score_custom(
        self, name: str, metric: Metric, rows: ScoredRows, threshold: Threshold | None
    ) -> float | str:
        truth, predictions, labels, weights = rows
        if len(truth) == 0:
            return "there are no rows to score"
        # The function gets copies, so that nothing it does can reach another score.
        if self._classes is not None and metric.needs == "label" and labels is not None:
            predicted = self._classes[labels]
        elif predictions is None:
            return "the model gives no probabilities"
        elif self._classes is None:
            predicted = predictions.copy()
        elif metric.needs == "label":
            predicted = self._classes[predicted_codes(predictions, threshold)]
        elif len(self._classes) == 2:
            predicted = predictions[:, 1 if self.positive is None else self.positive].copy()
        else:
            predicted = predictions.copy()
        actual = truth.copy() if self._classes is None else self._classes[truth]
        extra = {} if weights is None else {"sample_weight": weights.copy()}
        try:
            result = metric.fn(actual, predicted, **extra)
        except Exception as error:
            error.add_note(f"Raised by the metric {name!r}.")
            raise
        return _number_or_reason(name, result)


class Loss:
    """A loss for each row. The default is misclassification, or squared error for regression."""

    def __init__(self, name: str | None, classes: Classes | None) -> None:
        known = _REGRESSION_LOSSES if classes is None else _CLASSIFICATION_LOSSES
        self.name = next(iter(known)) if name is None else name
        if not isinstance(self.name, str) or self.name not in known:
            task = "regressor" if classes is None else "classifier"
            raise ValueError(f"the loss of a {task} is one of {', '.join(known)}, not {name!r}")
        self._kind = known[self.name]
        self._n_classes = 0 if classes is None else len(classes)
        self.needs_proba = self._kind in ("brier", "log_loss")

    def per_row(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
    ) -> Floats:
        """Each row's loss. The arguments are those of `Scorer.score`."""
        rows = scored_rows(self._n_classes > 0, truth, predictions, labels, None)
        if self._kind == "misclassification":
            return np.asarray(rows.truth != self._labels(rows, threshold), np.float64)
        losses = _core.probability_losses if self.needs_proba else _core.value_losses
        return losses(self._kind, rows.truth, self._predictions(rows))

    def no_information(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        weights: Floats | None = None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
    ) -> float:
        """The mean loss over all pairings of one row's truth with any row's prediction."""
        rows = scored_rows(self._n_classes > 0, truth, predictions, labels, weights)
        if self._kind == "misclassification":
            labels = self._labels(rows, threshold)
            return _core.no_information_of_labels(rows.truth, labels, self._n_classes, rows.weights)
        rate = (
            _core.no_information_of_probabilities
            if self.needs_proba
            else _core.no_information_of_values
        )
        return rate(self._kind, rows.truth, self._predictions(rows), rows.weights)

    def _labels(self, rows: ScoredRows, threshold: Threshold | None) -> Codes:
        if rows.labels is not None:
            return rows.labels
        return predicted_codes(self._predictions(rows), threshold)

    def _predictions(self, rows: ScoredRows) -> Floats:
        if rows.predictions is None:
            raise ValueError(
                f"the loss {self.name!r} needs predict_proba, which this model lacks; "
                "use 'misclassification'"
            )
        return rows.predictions


def _number_or_reason(name: str, result: Any) -> float | str:
    if np.ndim(result) != 0 or isinstance(result, str | bytes | dict):
        raise TypeError(f"the metric {name!r} must return one number, not {result!r}")
    if result is None or not math.isfinite(result):
        return f"its function returned {result}"
    return float(result)

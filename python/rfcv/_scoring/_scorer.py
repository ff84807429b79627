"""`scoring` and `pos_label`, resolved once and then applied to any number of folds."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data import Data
from rfcv._scoring._labels import Classes, Threshold, positive_code, predicted_codes
from rfcv._scoring._metrics import BuiltIn, Metric, Scoring, resolve_metrics
from rfcv._scoring._rows import Scored, scored_rows
from rfcv._types import Codes, Floats

_OF_ONE_CLASS = ("precision", "recall", "f1")


class Scores(NamedTuple):
    """Each metric's value and, for each one that is None, a clause that says why."""

    values: dict[str, float | None]
    reasons: dict[str, str]


class Scorer:
    """The metrics asked for, checked against the task. `classes` is None to regress."""

    def __init__(self, scoring: Scoring, classes: Classes | None, pos_label: object = None) -> None:
        classifies = classes is not None
        default = ("accuracy", "roc_auc", "brier") if classifies else ("rmse", "mae", "r2")
        metrics = resolve_metrics(default if scoring is None else scoring, classifies)
        self._classes = None if classes is None else np.asarray(classes)
        self._use(metrics, "brier" if classifies and scoring is None else next(iter(metrics)))
        self.positive = self._resolve_positive(pos_label)

    def _use(self, metrics: dict[str, BuiltIn | Metric], ranking: str) -> None:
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
        many = len(self._classes) > 2
        for name in self._built_in:
            if name in _OF_ONE_CLASS and many:
                raise ValueError(
                    f"scoring={name!r} is about one class, and the target has "
                    f"{len(self._classes)}: use '{name}_macro', or name the class as pos_label"
                )
            if name in _OF_ONE_CLASS or (name == "average_precision" and not many):
                return positive_code(None, self._classes, f"scoring={name!r}")
        return None

    def only(self, name: str) -> Scorer:
        """A scorer of just that one of `names`."""
        narrowed = copy.copy(self)
        narrowed._use({name: self._metrics[name]}, name)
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
        """Score (rows, outputs) predictions against class codes or values.

        `labels` are a classifier's own predicted codes, which otherwise follow from the
        probabilities and `threshold`. Rows of weight 0 do not count, nor with `skip_missing` do
        rows predicted as NaN.
        """
        classifies = self._classes is not None
        rows = scored_rows(classifies, truth, predictions, labels, weights, skip_missing)
        computed = iter(self._score_built_in(rows, threshold))
        scores = Scores({}, {})
        for name, metric in self._metrics.items():
            if isinstance(metric, Metric):
                result = self._score_own(name, metric, rows, threshold)
            else:
                result = next(computed)
                if metric.negated and not isinstance(result, str):
                    result = -result
            if isinstance(result, str):
                scores.values[name], scores.reasons[name] = None, result
            else:
                scores.values[name] = result
        return scores

    def baseline(
        self,
        train_truth: NDArray[Any],
        train_weights: Floats | None,
        truth: NDArray[Any],
        weights: Floats | None,
        threshold: Threshold | None = None,
    ) -> Scores:
        """Score a model that always predicts the training rows' class shares, or their mean."""
        train = scored_rows(self._classes is not None, train_truth, None, None, train_weights)
        if self._classes is None:
            # A product with a tiny weight would lose its digits.
            relative = None if train.weights is None else train.weights / train.weights.max()
            constant = np.average(train.truth, weights=relative, keepdims=True)
        else:
            totals = np.bincount(train.truth, train.weights, len(self._classes))
            constant = totals / totals.sum()
        predictions = constant[np.newaxis].repeat(len(truth), axis=0)
        return self.score(truth, predictions, weights, threshold=threshold)

    def _score_built_in(self, rows: Scored, threshold: Threshold | None) -> list[float | str]:
        truth, predictions, labels, weights = rows
        if self._classes is None:
            assert predictions is not None
            return _core.score_values(self._built_in, truth, predictions, weights)
        n_classes, positive = len(self._classes), self.positive
        return _core.score_classes(
            self._built_in, truth, n_classes, predictions, labels, weights, threshold, positive
        )

    def _score_own(
        self, name: str, metric: Metric, rows: Scored, threshold: Threshold | None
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


def scorer_for(data: Data, scoring: Scoring, pos_label: object) -> Scorer:
    classes = data.target.classes
    return Scorer(scoring, None if classes is None else classes.values, pos_label)


def _number_or_reason(name: str, result: Any) -> float | str:
    if np.ndim(result) != 0 or isinstance(result, str | bytes | dict):
        raise TypeError(f"the metric {name!r} must return one number, not {result!r}")
    if result is None or not math.isfinite(result):
        return f"its function returned {result}"
    return float(result)

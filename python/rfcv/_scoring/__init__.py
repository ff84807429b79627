"""The one path from predictions to scores. Only its tables touch polars."""

from rfcv._scoring._estimate import estimate_mean
from rfcv._scoring._labels import (
    Threshold,
    evident_positive,
    positive_code,
    predicted_codes,
    resolve_threshold,
    with_all_classes,
)
from rfcv._scoring._loss import Loss
from rfcv._scoring._metrics import Metric, Scoring
from rfcv._scoring._scorer import Scorer, Scores, scorer_for
from rfcv._scoring._tables import confusion_table, threshold_table

__all__ = [
    "Loss",
    "Metric",
    "Scorer",
    "Scores",
    "Scoring",
    "Threshold",
    "confusion_table",
    "estimate_mean",
    "evident_positive",
    "positive_code",
    "predicted_codes",
    "resolve_threshold",
    "scorer_for",
    "threshold_table",
    "with_all_classes",
]

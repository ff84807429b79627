"""Fit on some rows and score on others: one scheduler, and the reports built on it."""

from rfcv._validation.arrays import cross_val_predict, cross_val_score
from rfcv._validation.comparison import Comparison, compare
from rfcv._validation.cross_validation import cross_validate
from rfcv._validation.resampling import bootstrap_error, learning_curve
from rfcv._validation.result import CVResult
from rfcv._validation.search import GridSearchCV
from rfcv._validation.significance import importance_test

__all__ = [
    "CVResult",
    "Comparison",
    "GridSearchCV",
    "bootstrap_error",
    "compare",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "importance_test",
    "learning_curve",
]

"""Fit on some rows and score on others: one scheduler, and the reports built on it."""

from rfcv._validation._bootstrap import bootstrap_error
from rfcv._validation._compare import compare
from rfcv._validation._comparison import Comparison
from rfcv._validation._cross_validate import cross_validate
from rfcv._validation._curve import learning_curve
from rfcv._validation._result import CVResult
from rfcv._validation._search import GridSearchCV

__all__ = [
    "CVResult",
    "Comparison",
    "GridSearchCV",
    "bootstrap_error",
    "compare",
    "cross_validate",
    "learning_curve",
]

"""Fast, exact CART trees, random forests and cross-validation for polars and NumPy."""

from rfcv import datasets
from rfcv._core import __version__
from rfcv._models import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from rfcv._scoring import Metric

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Metric",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "__version__",
    "datasets",
]

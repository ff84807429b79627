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
from rfcv._splitting import (
    GroupKFold,
    Holdout,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    assign_folds,
    train_test_split,
)

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GroupKFold",
    "Holdout",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "Metric",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "TimeSeriesSplit",
    "__version__",
    "assign_folds",
    "datasets",
    "train_test_split",
]

"""Fast, exact CART trees, random forests and cross-validation for polars and NumPy."""

from rfcv import datasets, plot
from rfcv._core import __version__
from rfcv._models import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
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
from rfcv._validation import (
    Comparison,
    CVResult,
    GridSearchCV,
    bootstrap_error,
    compare,
    cross_validate,
    learning_curve,
)

__all__ = [
    "CVResult",
    "Comparison",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GridSearchCV",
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
    "bootstrap_error",
    "compare",
    "cross_validate",
    "datasets",
    "learning_curve",
    "load",
    "plot",
    "train_test_split",
]

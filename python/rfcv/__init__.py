"""Fast, exact CART trees, random forests and cross-validation for polars and NumPy."""

import importlib
from typing import TYPE_CHECKING

from rfcv import _porting, datasets
from rfcv._core import __version__
from rfcv._models.auto import AutoForestClassifier, AutoForestRegressor
from rfcv._models.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
)
from rfcv._runtime import DataWarning
from rfcv._scoring.metrics import Metric
from rfcv._splitting.plan import assign_folds
from rfcv._splitting.splitters import (
    GroupKFold,
    Holdout,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)
from rfcv._splitting.time_series import TimeSeriesSplit

if TYPE_CHECKING:
    from rfcv import plot
    from rfcv._validation import (
        Comparison,
        CVResult,
        GridSearchCV,
        bootstrap_error,
        compare,
        cross_val_predict,
        cross_val_score,
        cross_validate,
        importance_test,
        learning_curve,
    )
else:

    def __getattr__(name):
        """Plots and validation load when first used, which a process that only predicts skips."""
        if name == "plot":
            return importlib.import_module("rfcv.plot")
        _porting.refuse_import(name)
        if name not in __all__:
            raise AttributeError(f"module 'rfcv' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module("rfcv._validation"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING", "importlib"})


__all__ = [
    "AutoForestClassifier",
    "AutoForestRegressor",
    "CVResult",
    "Comparison",
    "DataWarning",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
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
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "datasets",
    "importance_test",
    "learning_curve",
    "load",
    "plot",
    "train_test_split",
]

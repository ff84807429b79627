"""The four estimators."""

from rfcv._models._base import Model
from rfcv._models._fitted import Fitted, Training
from rfcv._models._forest import RandomForest, RandomForestClassifier, RandomForestRegressor
from rfcv._models._loading import load
from rfcv._models._protocol import Estimator, clone
from rfcv._models._tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor

__all__ = [
    "DecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Estimator",
    "Fitted",
    "Model",
    "RandomForest",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Training",
    "clone",
    "load",
]

"""The four estimators."""

from rfcv._models._base import Model
from rfcv._models._evaluation import call_predict
from rfcv._models._fitted import Outcomes, Training
from rfcv._models._forest import RandomForestClassifier, RandomForestRegressor
from rfcv._models._frames import proba_columns
from rfcv._models._loading import load
from rfcv._models._overrides import overrides, refuse_to_bypass
from rfcv._models._problem import Growth, Problem, ranges
from rfcv._models._protocol import Estimator, clone, not_fitted
from rfcv._models._pruning import Pruning
from rfcv._models._tree import DecisionTreeClassifier, DecisionTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Estimator",
    "Growth",
    "Model",
    "Outcomes",
    "Problem",
    "Pruning",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Training",
    "call_predict",
    "clone",
    "load",
    "not_fitted",
    "overrides",
    "proba_columns",
    "ranges",
    "refuse_to_bypass",
]

"""Pictures of the frames and arrays that rfcv returns.

They need matplotlib, which is the ``plot`` extra and is imported by the first plot. Each function
returns the Figure. Trees, `CVResult`, `Comparison` and `GridSearchCV` have a ``plot`` method.
"""

from rfcv.plot._dependence import partial_dependence
from rfcv.plot._importance import importance
from rfcv.plot._scores import cp_table, learning_curve, oob_curve
from rfcv.plot._shap import shap

__all__ = ["cp_table", "importance", "learning_curve", "oob_curve", "partial_dependence", "shap"]

"""Pictures of the frames and arrays that rfcv returns.

They need matplotlib, which is the ``plot`` extra and is imported by the first plot. Each function
returns the Figure. Trees, `CVResult`, `Comparison` and `GridSearchCV` have a ``plot`` method.
"""

from rfcv.plot._curves import cp_table, learning_curve, oob_curve
from rfcv.plot._dependence import partial_dependence
from rfcv.plot._features import importance, shap

__all__ = ["cp_table", "importance", "learning_curve", "oob_curve", "partial_dependence", "shap"]

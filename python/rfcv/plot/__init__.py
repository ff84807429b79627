"""Pictures of the frames and arrays that rfcv returns.

They need matplotlib, which is the ``plot`` extra and is imported by the first plot. Each function
returns the Figure. Trees, `CVResult`, `Comparison` and `GridSearchCV` have a ``plot`` method.
"""

from rfcv.plot._features import importance, partial_dependence, shap
from rfcv.plot._scores import cp_table, learning_curve, oob_curve

__all__ = ["cp_table", "importance", "learning_curve", "oob_curve", "partial_dependence", "shap"]

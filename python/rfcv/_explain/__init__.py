"""SHAP values, partial dependence and permutation importance: calls to the core, and results."""

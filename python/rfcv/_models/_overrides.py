"""A user's subclass that fits or predicts in its own way.

rfcv mostly reaches the trees without calling `fit` or `predict`. For such a subclass it has to
call them, or else refuse.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

PREDICTING = frozenset({"predict", "predict_proba"})

# These cannot call an override. For a classifier, each stands in for the methods listed.
_FROM_THE_TREES = {
    "predict_expr": PREDICTING,
    "permutation_importance": PREDICTING,
    "predict_proba_expr": {"predict_proba"},
    "partial_dependence": {"predict_proba"},
    "shap_values": {"predict_proba"},
}


def overrides(estimator: object) -> set[str]:
    """Which of `fit`, `predict` and `predict_proba` a subclass has replaced.

    One that is running does not count. It may call `score` or `cross_validate` on its own model,
    and those must not call it back without end.
    """
    kind = type(estimator)
    replaced = [name for name in ("fit", *PREDICTING) if is_replaced(kind, name)]
    return {name for name in replaced if not _is_running(getattr(kind, name))}


def is_replaced(kind: type, method: str) -> bool:
    owner = next((each for each in kind.__mro__ if method in vars(each)), None)
    return owner is not None and not owner.__module__.startswith("rfcv.")


def _is_running(method: Any) -> bool:
    code = getattr(inspect.unwrap(method), "__code__", None)
    frame = sys._getframe()
    while frame.f_code is not code:
        if frame.f_back is None:
            return False
        frame = frame.f_back
    return True


def refuse_to_bypass(estimator: Any, method: str) -> None:
    """Raises if `method` would describe the trees where the subclass predicts something else."""
    # A subclass that has its own version of the method knows what the trees give.
    if method not in _FROM_THE_TREES or is_replaced(type(estimator), method):
        return
    is_classifier = estimator._estimator_type == "classifier"
    needed = _FROM_THE_TREES[method] if is_classifier else {"predict"}
    if bypassed := sorted(overrides(estimator) & needed):
        name = type(estimator).__name__
        raise TypeError(
            f"{method} works on the trees alone, so it would ignore {name}.{bypassed[0]}. Use a "
            "tool that calls that method, such as map_batches, sklearn.inspection or "
            f"shap.KernelExplainer; or define {method} in {name}, where it may call super()"
        )

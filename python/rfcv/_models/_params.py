"""From an estimator's attributes to the values that `_core.Params` takes.

Types are checked here, ranges there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from rfcv import _checks
from rfcv._data import Labels

Size: TypeAlias = int | float
MaxFeatures: TypeAlias = Size | Literal["sqrt", "log2"] | None
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced", "balanced_subsample"] | None
ClassThreshold: TypeAlias = Mapping[Any, float] | None


def _max_features(name: str, value: Any) -> Size | str:
    if isinstance(value, str):
        if value not in ("sqrt", "log2"):
            raise ValueError(
                f"{name} must be 'sqrt', 'log2', a count, a share or None, not {value!r}"
            )
        return str(value)
    return 1.0 if value is None else _checks.size(name, value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "max_depth": _checks.optional(_checks.integer),
    "min_samples_split": _checks.size,
    "min_samples_leaf": _checks.size,
    "max_leaf_nodes": _checks.optional(_checks.integer),
    "min_impurity_decrease": _checks.number,
    "min_weight_fraction_leaf": _checks.number,
    "max_features": _max_features,
    "ccp_alpha": _checks.number,
}


def growth_settings(model: object) -> dict[str, Any]:
    """The settings that all four models have."""
    return {name: check(name, getattr(model, name)) for name, check in _CHECKS.items()}


def class_weights(class_weight: Any, labels: Labels) -> list[float] | str | None:
    """A weight for each of `labels`, "balanced" or None."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        _checks.choice("class_weight", class_weight, ("balanced", "balanced_subsample"))
        return "balanced"
    if not isinstance(class_weight, Mapping):
        raise TypeError(
            f'class_weight must be a dict of class to weight, "balanced" or None, '
            f"not {class_weight!r}"
        )
    by_code, stranger = {}, None
    for label, weight in class_weight.items():
        checked = _checks.number(f"class_weight[{label!r}]", weight)
        try:
            by_code[labels.code_of(label, "class_weight")] = checked
        except ValueError as error:
            stranger = error
    # A fold may lack a class, but a stranger beside a class with no weight is a misspelling.
    if stranger is not None and len(by_code) < len(labels):
        raise stranger
    return [by_code.get(code, 1.0) for code in range(len(labels))]

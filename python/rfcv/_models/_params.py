"""From an estimator's attributes to the values that `_core.Params` takes.

Types are checked here, ranges there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from rfcv._data import Labels
from rfcv._running import is_integer

Size: TypeAlias = int | float
MaxFeatures: TypeAlias = Size | Literal["sqrt", "log2"] | None
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced", "balanced_subsample"] | None
Threshold: TypeAlias = Mapping[Any, float] | None


def integer(name: str, value: Any) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(value)


def positive_integer(name: str, value: Any) -> int:
    if not 0 < integer(name, value) < 2**63:
        raise ValueError(f"{name} must be from 1 to 2**63 - 1, not {value}")
    return int(value)


def number(name: str, value: Any) -> float:
    if not (isinstance(value, float | np.floating) or is_integer(value)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def size(name: str, value: Any) -> Size:
    if is_integer(value):
        return int(value)
    if not isinstance(value, float | np.floating):
        raise TypeError(f"{name} must be a count (int) or a share (float), not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return str(value)


def optional(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda name, value: None if value is None else check(name, value)


def _max_features(name: str, value: Any) -> Size | str:
    if isinstance(value, str):
        if value not in ("sqrt", "log2"):
            raise ValueError(
                f"{name} must be 'sqrt', 'log2', a count, a share or None, not {value!r}"
            )
        return str(value)
    return 1.0 if value is None else size(name, value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "max_depth": optional(integer),
    "min_samples_split": size,
    "min_samples_leaf": size,
    "max_leaf_nodes": optional(integer),
    "min_impurity_decrease": number,
    "min_weight_fraction_leaf": number,
    "max_features": _max_features,
    "ccp_alpha": number,
}


def growth_settings(model: object) -> dict[str, Any]:
    """The settings that all four models have."""
    return {name: check(name, getattr(model, name)) for name, check in _CHECKS.items()}


def class_weights(class_weight: Any, labels: Labels) -> list[float] | str | None:
    """A weight for each of `labels`, "balanced" or None."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        choice("class_weight", class_weight, ("balanced", "balanced_subsample"))
        return "balanced"
    if not isinstance(class_weight, Mapping):
        raise TypeError(
            f'class_weight must be a dict of class to weight, "balanced" or None, '
            f"not {class_weight!r}"
        )
    by_code, stranger = {}, None
    for label, weight in class_weight.items():
        checked = number(f"class_weight[{label!r}]", weight)
        try:
            by_code[labels.code_of(label, "class_weight")] = checked
        except ValueError as error:
            stranger = error
    # A fold may lack a class, but a stranger beside a class with no weight is a misspelling.
    if stranger is not None and len(by_code) < len(labels):
        raise stranger
    return [by_code.get(code, 1.0) for code in range(len(labels))]

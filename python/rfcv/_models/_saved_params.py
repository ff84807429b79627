"""An estimator's parameters as JSON, which can hold no object that runs code."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcv import _splitting
from rfcv._data import Labels
from rfcv._models._fitted import Fitted

_BY_CLASS = ("class_weight", "threshold")
_SPLITTERS = {
    name: kind
    for name, kind in vars(_splitting).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


def params_to_json(params: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    def convert(name: str, value: Any) -> Any:
        try:
            if name in _BY_CLASS and isinstance(value, Mapping):
                return {"by_class": _pairs(value, fitted.classes)}
            if _SPLITTERS.get(type(value).__name__) is type(value):
                fields = {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
                return {"splitter": type(value).__name__, "params": fields}
            return _plain(value)
        except TypeError:
            return _stand_in(name, value, fitted)

    return {name: convert(name, value) for name, value in params.items()}


def params_from_json(params: dict[str, Any], classes: Labels | None) -> dict[str, Any]:
    def label(key: Any) -> Any:
        if isinstance(key, dict) and classes is not None:
            return classes.values[int(key["class"])]
        return _scalar(key)

    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            return _plain(value)
        if "by_class" in value:
            return {label(key): _scalar(number) for key, number in value["by_class"]}
        fields = {name: _plain(field) for name, field in value["params"].items()}
        return _SPLITTERS[value["splitter"]](**fields)

    return {name: convert(value) for name, value in params.items()}


def _scalar(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise TypeError(f"{type(value).__name__} is not a plain value")


def _plain(value: Any) -> Any:
    """A number, a text or None, or a list of them. Arrays are left out, as they hold row data."""
    return list(map(_scalar, value)) if isinstance(value, list | tuple) else _scalar(value)


def _pairs(by_class: Mapping[Any, Any], classes: Labels | None) -> list[list[Any]]:
    pairs = []
    for label, number in by_class.items():
        try:
            pairs.append([_scalar(label), _scalar(number)])
        except TypeError:
            # Such as a date. One that is no class of this model has no effect on it.
            with contextlib.suppress(ValueError):
                if classes is not None:
                    pairs.append([{"class": classes.code_of(label, "")}, _scalar(number)])
    return pairs


def _stand_in(name: str, value: Any, fitted: Fitted) -> Any:
    """What a file holds in place of a selector, a generator or any other object."""
    schema = fitted.schema
    columns = schema.names or schema.positions or range(schema.n_inputs)
    if name == "features":
        return list(columns)
    if name == "categorical_features":
        return [column for index, column in enumerate(columns) if schema.is_categorical(index)]
    if name == "random_state":
        return None
    # Fitting refuses this text, where a default might quietly give other folds.
    return f"<{type(value).__name__}, not saved>"

"""A model's parameters and all that it has learned besides its trees, as JSON.

JSON can hold no object that runs code. Reading checks the description against the trees.
"""

import contextlib
import dataclasses
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rfcv import _core
from rfcv._data.dtypes import check_time_zone, is_printable
from rfcv._data.labels import Labels
from rfcv._data.monotonic import as_dict_if_labelled
from rfcv._data.schema import Schema
from rfcv._data.several import Several
from rfcv._fitted import CP_COLUMNS, Fitted, OutOfBagSummary, Trial
from rfcv._splitting.splitters import (
    GroupKFold,
    Holdout,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    Splitter,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from rfcv._splitting.time_series import TimeSeriesSplit
from rfcv._types import Floats

_TICKS = re.compile("-?[0-9]{1,30}")
# NumPy's kind of the labels of each polars type that is not a number.
_LABEL_KINDS = {
    "Boolean": "b",
    "Date": "M",
    "Datetime": "M",
    "Duration": "m",
    **dict.fromkeys(("String", "Categorical", "Enum"), "U"),
}
_BY_CLASS = ("class_weight", "threshold")
_SPLITTERS: dict[str, type[Splitter]] = {
    kind.__name__: kind
    for kind in (
        KFold,
        StratifiedKFold,
        GroupKFold,
        StratifiedGroupKFold,
        LeaveOneOut,
        LeaveOneGroupOut,
        Holdout,
        TimeSeriesSplit,
    )
}


def describe_fitted(fitted: Fitted, oob: OutOfBagSummary | None) -> dict[str, Any]:
    return {
        "criterion": fitted.criterion,
        "features": fitted.schema.to_json(),
        "classes": None if fitted.classes is None else _labels_to_json(fitted.classes),
        "oob": None if oob is None else _oob_to_json(oob),
        "importance": _floats_to_json(fitted.importance),
        "cp": fitted.cp,
        "cp_table": _floats_to_json(fitted.cp_table),
        **({"targets": _several_to_json(fitted.several)} if fitted.several else {}),
        **({"candidates": [each._asdict() for each in fitted.trials]} if fitted.trials else {}),
    }


def read_fitted(
    description: dict[str, Any], forest: _core.Forest, quantiles: _core.Quantiles | None
) -> Fitted:
    schema = Schema.from_json(description["features"])
    _check_schema(schema, forest)
    classes = None if description["classes"] is None else _labels_from_json(description["classes"])
    require(len(classes or ()) == len(forest.classes or ()), "its labels do not match its trees")
    require(classes is None or len(classes) > 0, "its list of labels is empty")

    several = _several_from_json(description["targets"]) if "targets" in description else None
    n_outputs = len(several or classes or ()) or 1
    require(
        n_outputs == forest.n_outputs and not (several and classes),
        "its targets do not match its trees",
    )

    cp = None if description["cp"] is None else float(description["cp"])
    require(cp is None or 0 <= cp < np.inf, "its cp is out of range")
    oob, importance, table = (description[key] for key in ("oob", "importance", "cp_table"))
    return Fitted(
        forest,
        description["criterion"],
        schema,
        classes,
        oob=None if oob is None else _oob_from_json(oob, forest),
        importance=None if importance is None else _importance(importance, len(schema.dtypes)),
        quantiles=quantiles,
        several=several,
        cp=cp,
        cp_table=None if table is None else _cp_table(table),
        trials=tuple(_trial(Trial(**each)) for each in description.get("candidates", ())),
    )


def params_to_json(params: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    def convert(name: str, value: Any) -> Any:
        try:
            if name in _BY_CLASS and isinstance(value, Mapping):
                return {"by_class": _pairs(value, fitted.classes)}
            if name == "monotonic_cst" and value is not None:
                if isinstance(signs := as_dict_if_labelled(value), Mapping):
                    return {"by_feature": list(map(_plain, signs.items()))}
                return _plain(list(value))
            if _SPLITTERS.get(type(value).__name__) is type(value):
                fields = {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
                return {"splitter": type(value).__name__, "params": fields}
            return _plain(value)
        except TypeError:
            return _placeholder(name, value, fitted)

    return {name: convert(name, value) for name, value in params.items()}


def params_from_json(params: dict[str, Any], classes: Labels | None) -> dict[str, Any]:
    def label(key: Any) -> Any:
        if isinstance(key, dict) and classes is not None:
            return classes.values[int(key["class"])]
        return _scalar(key)

    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            return _plain(value)
        if "by_feature" in value:
            return dict(map(_plain, value["by_feature"]))
        if "by_class" in value:
            return {label(key): _scalar(number) for key, number in value["by_class"]}
        fields = {name: _plain(field) for name, field in value["params"].items()}
        return _SPLITTERS[value["splitter"]](**fields)

    return {name: convert(value) for name, value in params.items()}


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _check_schema(schema: Schema, forest: _core.Forest) -> None:
    kinds = list(map(schema.is_categorical, range(len(schema.dtypes))))
    require(kinds == _core.categorical_features(forest), "its columns do not match its trees")
    for dtype in set(schema.dtypes):
        check_time_zone(dtype)
    for feature in filter(schema.is_temporal, schema.numeric_levels):
        levels = _core.feature_levels(forest, feature)
        require(all(map(_TICKS.fullmatch, levels)), "a level of a temporal column is not a time")


def _labels_to_json(classes: Labels) -> dict[str, Any]:
    state = classes.to_json()
    try:
        _labels_from_json(json.loads(json.dumps(state)))
    except ValueError as error:
        raise ValueError(
            f"a model file cannot hold class labels such as {classes.values[-1]!r}; "
            "cast y to strings or integers before fitting, or use pickle"
        ) from error
    return state


def _labels_from_json(state: dict[str, Any]) -> Labels:
    """Reads and checks the labels. It makes no Series, since polars hangs in a forked process."""
    classes = Labels.from_json(state)
    values, dtype = classes.values, classes.dtype
    kind = values.dtype.kind
    if kind == "O":
        types = set(map(type, values))
        require(types in ({str}, {int}), "its labels are neither all text nor all integers")
        kind = "U" if types == {str} else "i"
    if kind == "M":
        days = values.astype("M8[D]").view(np.int64).tolist()
        require(is_printable("Date", days), "its labels are not times")
    if dtype is not None:
        check_time_zone(state["polars"] or "")
        allowed = "iuf" if dtype.is_numeric() else _LABEL_KINDS.get(type(dtype).__name__, "")
        is_listed = state["categories"] is None or set(values) <= set(state["categories"])
        require(kind in allowed and is_listed, "its labels are not of their stated type")
    return classes


def _several_to_json(several: Several) -> dict[str, Any]:
    answers = several.answers and list(map(_labels_to_json, several.answers))
    return {"names": several.names, "answers": answers}


def _several_from_json(state: dict[str, Any]) -> Several:
    names, answers = state["names"], state["answers"]
    are_names = type(names) is list and len(names) > 1 and all(type(name) is str for name in names)
    require(are_names, "its targets are not a list of names")
    if answers is not None:
        answers = tuple(map(_labels_from_json, answers))
        require(list(map(len, answers)) == [2] * len(names), "a target is not yes or no")
    return Several(tuple(names), answers)


def _floats_to_json(values: Floats | None) -> Any:
    return None if values is None else np.ma.masked_invalid(values).tolist()


def _floats(values: Any, *shape: int) -> Floats:
    array = np.array(values, np.float64)
    require(array.shape == shape, f"a table has shape {array.shape} where {shape} belongs")
    return array


def _importance(rows: Any, n_features: int) -> Floats:
    # Format 1 has no row of standard errors.
    return _floats([*rows, [None] * n_features] if len(rows) == 2 else rows, 3, n_features)


def _cp_table(rows: Any) -> Floats:
    table = _floats(rows, len(rows), len(CP_COLUMNS))
    cp, n_splits = table[:, 0], table[:, 1]
    descends = cp[-1] >= 0 and np.all(np.diff(cp) < 0)
    grows = n_splits[0] == 0 and np.all(np.diff(n_splits) > 0) and n_splits[-1] < _core.MAX_ROWS
    require(descends and grows, "its cp table is out of order")
    return table


def _trial(trial: Trial) -> Trial:
    counts = [trial.max_features, trial.max_depth or 0, trial.min_samples_leaf, trial.n_trees]
    numbers = [trial.learning_rate or 0.0, trial.relative_error, trial.weight]
    has_counts = all(type(count) is int and 0 <= count <= _core.MAX_ROWS for count in counts)
    has_numbers = all(type(number) is float and 0 <= number < np.inf for number in numbers)
    require(type(trial.kind) is str and has_counts and has_numbers, "a candidate is malformed")
    return trial


def _oob_to_json(oob: OutOfBagSummary) -> dict[str, Any]:
    values = np.array(list(oob.metrics.values()), np.float64)
    return {
        "curve": _floats_to_json(oob.curve),
        "metrics": dict(zip(oob.metrics, _floats_to_json(values), strict=True)),
        "n_never_left_out": oob.n_never_left_out,
        "threshold": oob.threshold,
    }


def _oob_from_json(state: dict[str, Any], forest: _core.Forest) -> OutOfBagSummary:
    threshold = state["threshold"]
    if threshold is not None:
        code, probability = threshold
        threshold = int(code), float(probability)
    return OutOfBagSummary(
        _floats(state["curve"], forest.n_trees),
        {name: None if value is None else float(value) for name, value in state["metrics"].items()},
        int(state["n_never_left_out"]),
        threshold,
    )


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
    """A dict by class as [label, number] pairs, since the keys of JSON can only be text."""
    pairs = []
    for label, number in by_class.items():
        try:
            pairs.append([_scalar(label), _scalar(number)])
        except TypeError:
            # A label that JSON cannot hold, such as a date, is saved as its class's code. If it is
            # not a class of this model, it has no effect and is left out.
            with contextlib.suppress(ValueError):
                if classes is not None:
                    pairs.append([{"class": classes.code_of(label, "")}, _scalar(number)])
    return pairs


def _placeholder(name: str, value: Any, fitted: Fitted) -> Any:
    """What a file holds in place of a selector, a generator or any other object."""
    schema = fitted.schema
    columns = schema.names or schema.positions or range(schema.n_inputs)
    if name == "features":
        return list(columns)
    if name == "categorical_features":
        return [column for index, column in enumerate(columns) if schema.is_categorical(index)]
    if name == "random_state":
        return None
    # Fitting refuses this text. Saving the default in its stead could silently change the folds.
    return f"<{type(value).__name__}, not saved>"

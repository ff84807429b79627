"""What a model has learned besides its trees, as JSON. Reading checks it against the trees."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np

from rfcv import _core
from rfcv._data import Labels, Schema, check_time_zone, is_printable
from rfcv._models._fitted import Fitted, OutOfBagSummary
from rfcv._models._pruning import CP_COLUMNS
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


def describe(fitted: Fitted, oob: OutOfBagSummary | None) -> dict[str, Any]:
    return {
        "criterion": fitted.criterion,
        "features": fitted.schema.to_json(),
        "classes": None if fitted.classes is None else _labels_to_json(fitted.classes),
        "oob": None if oob is None else _oob_to_json(oob),
        "importance": _floats_to_json(fitted.importance),
        "cp": fitted.cp,
        "cp_table": _floats_to_json(fitted.cp_table),
    }


def read_fitted(
    description: dict[str, Any], forest: _core.Forest, quantiles: _core.Quantiles | None
) -> Fitted:
    schema = Schema.from_json(description["features"])
    _check_schema(schema, forest)
    classes = None if description["classes"] is None else _labels_from_json(description["classes"])
    require(len(classes or ()) == len(forest.classes or ()), "its labels do not match its trees")
    require(classes is None or len(classes) > 0, "its list of labels is empty")

    cp = None if description["cp"] is None else float(description["cp"])
    require(cp is None or 0 <= cp < np.inf, "its cp is out of range")
    oob, importance, table = (description[key] for key in ("oob", "importance", "cp_table"))
    return Fitted(
        forest,
        description["criterion"],
        schema,
        classes,
        oob=None if oob is None else _oob_from_json(oob, forest),
        importance=importance if importance is None else _floats(importance, 2, len(schema.dtypes)),
        quantiles=quantiles,
        cp=cp,
        cp_table=None if table is None else _cp_table(table),
    )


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
    """Checked without making a Series of them, since polars hangs in a forked process."""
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


def _floats_to_json(values: Floats | None) -> Any:
    return None if values is None else np.ma.masked_invalid(values).tolist()


def _floats(values: Any, *shape: int) -> Floats:
    array = np.array(values, np.float64)
    require(array.shape == shape, f"a table has shape {array.shape} where {shape} belongs")
    return array


def _cp_table(rows: Any) -> Floats:
    table = _floats(rows, len(rows), len(CP_COLUMNS))
    cp, n_splits = table[:, 0], table[:, 1]
    descends = cp[-1] >= 0 and np.all(np.diff(cp) < 0)
    grows = n_splits[0] == 0 and np.all(np.diff(n_splits) > 0) and n_splits[-1] < _core.MAX_ROWS
    require(descends and grows, "its cp table is out of order")
    return table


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

"""Puts an ONNX model together, and turns its trees' votes into its outputs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.labels import Labels
from rfcv._data.several import YES_ABOVE
from rfcv._data.targets import task_of_outputs
from rfcv._fitted import Fitted
from rfcv._io.onnx.graph import Graph
from rfcv._io.onnx.inputs import Inputs, input_names
from rfcv._io.onnx.trees import add_sums
from rfcv._runtime import warn
from rfcv._scoring.predictions import Threshold

_DEPTH_FOR_ANY_STACK, _DEPTH_FOR_8_MB = 999, 4999


def to_onnx(fitted: Fitted, name: str, threshold: Threshold | None) -> onnx.ModelProto:
    forest, several, names = fitted.forest, fitted.several, set(input_names(fitted))
    classifies = task_of_outputs(fitted.outputs) == "classification"
    if reserved := names & {"", "prediction", *["proba"] * classifies}:
        raise ValueError(
            f"an ONNX input cannot be named {min(reserved)!r}, which is empty or an output's name; "
            "rename that column, and fit again"
        )
    _check_depth(forest.depth())
    graph = Graph(name, names)
    outputs = add_sums(graph, Inputs(graph, fitted), forest)
    if (intercept := _core.intercept(forest)) is None:
        outputs = graph.apply("Div", outputs, float(forest.n_trees))
    else:
        outputs = graph.apply("Add", outputs, intercept)
    if (calibration := _core.calibration(forest)) is not None:
        outputs = _calibrated(graph, outputs, *calibration)

    if fitted.classes is not None:
        _add_classes(graph, outputs, fitted.classes, threshold)
    elif several is None:
        number = graph.apply("Gather", outputs, np.array(0), axis=1)
        graph.add_output(number, "prediction", float, [], "The predicted number.")
    else:
        graph.add_metadata("targets", json.dumps(several.names))
        if several.answers is None:
            graph.add_output(outputs, "prediction", float, [len(several)], "Each target's number.")
        else:
            _add_answers(graph, outputs, several.answers)
    return graph.model


def _check_depth(depth: int) -> None:
    """onnxruntime loads a tree by recursion, and the process dies if that fills its stack."""
    problem = f"a tree is {depth:,} splits deep, so loading it can crash onnxruntime"
    remedy = f"fit again with max_depth={_DEPTH_FOR_ANY_STACK}"
    if depth > _DEPTH_FOR_8_MB:
        raise ValueError(f"{problem}; {remedy}")
    if depth > _DEPTH_FOR_ANY_STACK:
        warn(f"{problem} on a stack of under 8 MB, as on Windows; to be safe, {remedy}")


def _calibrated(
    graph: Graph, votes: str, slope: float, scales: list[float], offsets: list[float]
) -> str:
    """``softmax(slope × asinh(scale × vote) + offset)``, as the core's calibration has it."""
    largest = float(np.finfo(float).max)
    scaled = graph.apply("Clip", graph.apply("Mul", votes, np.array(scales)), -largest, largest)
    scores = graph.apply("Mul", _asinh(graph, scaled), slope)
    return graph.apply("Softmax", graph.apply("Add", scores, np.array(offsets)))


def _asinh(graph: Graph, x: str) -> str:
    """onnxruntime has Asinh only for floats.

    For x ≥ 0 it is ``ln(x + √(x² + 1))``. Taking out the factor ``max(x, 1)`` keeps x² finite.
    """
    size = graph.apply("Abs", x)
    factor = graph.apply("Max", size, 1.0)
    a, b = (graph.apply("Div", part, factor) for part in (size, 1.0))
    squares = graph.apply("Add", graph.apply("Mul", a, a), graph.apply("Mul", b, b))
    rest = graph.apply("Add", a, graph.apply("Sqrt", squares))
    logarithm = graph.apply("Add", graph.apply("Log", factor), graph.apply("Log", rest))
    return graph.apply("Mul", graph.apply("Sign", x), logarithm)


def _add_classes(graph: Graph, proba: str, classes: Labels, threshold: Threshold | None) -> None:
    if threshold is None:
        codes = graph.apply("ArgMax", proba, axis=1, keepdims=0)
    else:
        code, least = threshold
        own = graph.apply("Gather", proba, np.array(code), axis=1)
        is_chosen = graph.apply("GreaterOrEqual", own, float(least))
        codes = graph.apply("Where", is_chosen, np.array(code), np.array(1 - code))
    labels = _as_tensor([classes])
    graph.add_output(
        graph.apply("Gather", labels, codes), "prediction", labels.dtype, [], "The class."
    )
    meaning = "The probability of each of the classes that the metadata lists."
    graph.add_output(proba, "proba", float, [len(classes)], meaning)
    graph.add_metadata("classes", json.dumps(classes.names))


def _add_answers(graph: Graph, proba: str, answers: Sequence[Labels]) -> None:
    is_yes, labels = graph.apply("Greater", proba, YES_ABOVE), _as_tensor(answers)
    codes = graph.apply("Add", graph.cast(is_yes, np.int64), 2 * np.arange(len(answers)))
    chosen, widths = graph.apply("Gather", labels, codes), [len(answers)]
    graph.add_output(chosen, "prediction", labels.dtype, widths, "Each target's label.")
    graph.add_output(proba, "proba", float, widths, "Each target's probability of yes.")


def _as_tensor(all_labels: Sequence[Labels]) -> NDArray[Any]:
    """The labels end to end. Unless they are numbers or Booleans, they are spelled as text."""
    if all(labels.values.dtype.kind in "biuf" for labels in all_labels):
        values = np.concatenate([labels.values for labels in all_labels])
        wide = {"i": np.int64, "f": np.float64}.get(values.dtype.kind, values.dtype)
        return values.astype(wide)
    return np.array([name for labels in all_labels for name in labels.names], object)

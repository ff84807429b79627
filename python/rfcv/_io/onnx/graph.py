"""Writes an ONNX graph a node at a time, and keeps it within the size of a file."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import AttributeProto, helper, numpy_helper

from rfcv import _core

MAX_BYTES = onnx.checker.MAXIMUM_PROTOBUF
"""A protocol buffer, and so an ONNX file, cannot be larger."""

# These are the oldest versions that have every operator used.
_IR_VERSION = 10
_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
# More than the names and framing of any one node, tensor or attribute take.
_OVERHEAD = 128

type Operand = str | NDArray[Any] | float
"""The name of a value in the graph, or a constant."""


class Graph:
    """A model under construction. Its values get names that no input has."""

    def __init__(self, name: str, inputs: Collection[str]) -> None:
        self.model = onnx.ModelProto(
            ir_version=_IR_VERSION,
            opset_import=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="rfcv",
            producer_version=_core.__version__,
        )
        self._graph = self.model.graph
        self._graph.name = name
        self._names = (name for name in map("_{}".format, itertools.count()) if name not in inputs)
        self._n_bytes = 0

    def add_input(self, name: str, dtype: Any, widths: Sequence[int], meaning: str) -> None:
        self._graph.input.append(self._describe(name, dtype, widths, meaning))

    def add_output(
        self, value: str, name: str, dtype: Any, widths: Sequence[int], meaning: str
    ) -> None:
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(self._describe(name, dtype, widths, meaning))

    def add_metadata(self, key: str, value: str) -> None:
        self._grow(len(value.encode()))
        self.model.metadata_props.add(key=key, value=value)

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Adds a node, and returns the name of its first result.

        An attribute that is an array becomes a tensor, and an `Integers` a list.
        """
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        # StringSplit also returns the number of parts.
        results = [next(self._names) for _ in range(2 if operator == "StringSplit" else 1)]
        self._grow(sum(len(name.encode()) + 4 for name in inputs))
        node = self._graph.node.add(op_type=operator, input=inputs, output=results)
        node.domain = _ML if operator in _ML_OPERATORS else ""
        for name, value in attributes.items():
            if isinstance(value, Integers):
                self._grow(value.n_bytes())
                node.attribute.add(name=name, type=AttributeProto.INTS).ints.extend(value.to_list())
            else:
                tensor = self._tensor(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(name, tensor))
        return results[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=_element_type(dtype))

    def as_column(self, value: str) -> str:
        """Turns a value for each row into a matrix of one column."""
        return self.apply("Unsqueeze", value, np.array([1]))

    def _constant(self, value: ArrayLike) -> str:
        tensor = self._tensor(np.asarray(value))
        tensor.name = next(self._names)
        self._graph.initializer.append(tensor)
        return tensor.name

    def _tensor(self, array: NDArray[Any]) -> onnx.TensorProto:
        is_text = array.dtype == object
        self._grow(sum(len(text.encode()) + 6 for text in array.flat) if is_text else array.nbytes)
        return numpy_helper.from_array(array)

    def _describe(
        self, name: str, dtype: Any, widths: Sequence[int], meaning: str
    ) -> onnx.ValueInfoProto:
        self._grow(len((name + meaning).encode()))
        return helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *widths], meaning)

    def _grow(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes + _OVERHEAD
        check_size(self._n_bytes)


class Integers:
    """An attribute that is a list of integers, none of them negative."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values.astype(np.int64)

    def to_list(self) -> list[int]:
        return self._values.tolist()  # type: ignore[no-any-return]

    def n_bytes(self) -> int:
        """Each takes a byte for its tag, and one for every seven bits."""
        longer = (np.count_nonzero(self._values >> bits) for bits in range(7, 35, 7))
        return 2 * len(self._values) + int(sum(longer))


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            "the model would take over 2 GB, which is the limit of an ONNX file; fit fewer trees, "
            "or smaller ones with min_samples_leaf, max_depth or max_samples"
        )


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

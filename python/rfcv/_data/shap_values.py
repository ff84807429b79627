"""SHAP values together with what they explain, and their forms as an array and as a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import listed
from rfcv._data.conversion import position_names
from rfcv._data.labels import Labels
from rfcv._types import Floats

_PREFIX = "shap_"


@dataclass(frozen=True, eq=False)
class ShapValues:
    """SHAP values by row, feature and output. Of a plain array, nothing else is known."""

    values: Floats
    features: Sequence[str] | None = None
    """None if the features are all the columns of an array."""
    outputs: Labels | None = None
    """The classes, or the names of several targets."""
    are_classes: bool = False
    are_probabilities: bool = False
    base_values: Floats | None = None
    """One for each output."""
    predictions: Floats | None = None
    """By row and output."""
    calibration: Floats | None = None
    """What a calibrated model adds to each sum of values, to reach its prediction."""
    are_levels: Sequence[bool] | None = None
    """Whether each feature is categorical."""

    def of(self, output: object) -> OneOutput:
        """The values of the class or target named.

        The default is the second of two classes, or each row's most probable of more.
        """
        rows, codes = np.arange(len(self.values)), self._codes_of(output)
        return OneOutput(
            self.values[rows, :, codes],
            self.features,
            None if self.outputs is None else pl.Series(self.outputs.names).gather(codes),
            self.are_probabilities,
            None if self.base_values is None else self.base_values[codes],
            None if self.predictions is None else self.predictions[rows, codes],
            None if self.calibration is None else self.calibration[rows, codes],
            self.are_levels,
        )

    def _codes_of(self, output: object) -> NDArray[np.intp]:
        n_rows, _, n_outputs = self.values.shape
        if output is not None:
            return np.full(n_rows, _code_of_output(self.outputs, output, self.are_classes))
        if n_outputs == 1 or (n_outputs == 2 and self.are_classes):
            return np.full(n_rows, n_outputs - 1)
        if not self.are_classes or self.predictions is None:
            names = "" if self.outputs is None else f", one of {listed(self.outputs.names)}"
            raise ValueError(f"there are several targets; name the one to explain as output{names}")
        codes: NDArray[np.intp] = self.predictions.argmax(axis=1)
        return codes

    def to_array(self) -> Floats:
        """A plain array, from whose slices `from_array` can still tell what they explain.

        That belongs to the array's memory. A subclass of ndarray could hold it, but libraries that
        check for the exact type, as shap does, would slice it wrongly.
        """
        array = np.asarray(_Memory(self))
        return array[:, :, 0] if self.outputs is None else array

    @classmethod
    def from_array(cls, array: NDArray[Any]) -> ShapValues:
        """The values in an array. If it is a slice of rows or outputs, the rest is known too."""
        values = np.atleast_3d(array)
        memory: object = array
        while isinstance(memory, np.ndarray):
            memory = memory.base
        if isinstance(memory, _Memory) and (picked := _slices_of(array, memory.whole.values)):
            (rows, codes), whole = picked, memory.whole
            cells = np.ix_(rows, codes)
            assert whole.base_values is not None
            assert whole.predictions is not None
            return replace(
                whole,
                values=values,
                outputs=whole.outputs and whole.outputs.take(codes),
                base_values=whole.base_values[codes],
                are_classes=whole.are_classes and len(codes) == whole.values.shape[2],
                predictions=whole.predictions[cells],
                calibration=None if whole.calibration is None else whole.calibration[cells],
            )
        # What one of two classes gains, the other loses. That is not so of two targets.
        are_two_classes = values.shape[2] == 2 and np.allclose(
            values.sum(axis=2), 0, atol=1e-6 * np.abs(values).max()
        )
        return cls(values, are_classes=are_two_classes)


class OneOutput(NamedTuple):
    """SHAP values by row and feature. The other fields are those of `ShapValues`, by row."""

    values: Floats
    features: Sequence[str] | None
    outputs: pl.Series | None
    are_probabilities: bool
    base_values: Floats | None
    predictions: Floats | None
    calibration: Floats | None
    are_levels: Sequence[bool] | None = None

    def to_frame(self) -> pl.DataFrame:
        features = self.features or position_names(self.values.shape[1])
        columns = {
            "output": self.outputs,
            "base_value": self.base_values,
            **dict(zip((_PREFIX + name for name in features), self.values.T, strict=True)),
            "calibration": self.calibration,
            "proba" if self.are_probabilities else "prediction": self.predictions,
        }
        return pl.DataFrame({name: each for name, each in columns.items() if each is not None})

    @staticmethod
    def is_held_by(frame: pl.DataFrame) -> bool:
        return any(name.startswith(_PREFIX) for name in frame.columns)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> OneOutput:
        """The inverse of `to_frame`. Only the columns of values are required."""
        names = [name for name in frame.columns if name.startswith(_PREFIX)]
        if frame.is_empty():
            raise ValueError("the frame has no rows to plot")

        def numbers(name: str) -> Floats | None:
            return frame[name].cast(pl.Float64).to_numpy() if name in frame.columns else None

        are_probabilities = "proba" in frame.columns
        return cls(
            np.column_stack([frame[name].cast(pl.Float64) for name in names]),
            [name.removeprefix(_PREFIX) for name in names],
            frame.get_column("output", default=None),
            are_probabilities,
            numbers("base_value"),
            numbers("proba" if are_probabilities else "prediction"),
            numbers("calibration"),
        )


def _code_of_output(outputs: Labels | None, output: object, are_classes: bool) -> int:
    """The position of a class or target, which may be named as polars prints it."""
    if outputs is None:
        raise ValueError("these values have no named classes or targets; leave output out")
    if isinstance(output, str) and output in outputs.names:
        return outputs.names.index(output)
    if not are_classes:
        raise ValueError(
            f"output must be among the targets {listed(outputs.names)}, not {output!r}"
        )
    return outputs.code_of(output, "output")


class _Memory:
    def __init__(self, whole: ShapValues) -> None:
        self.whole, self.__array_interface__ = whole, whole.values.__array_interface__


def _slices_of(view: NDArray[Any], whole: Floats) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The rows and outputs of `whole` in `view`, or None unless it has every feature in order."""
    _, n_features, n_outputs = whole.shape
    row_size = n_features * n_outputs
    row_step, feature_step, output_step = (each // view.itemsize for each in (*view.strides, 0)[:3])
    has_features = view.shape[1] == n_features and (n_features == 1 or feature_step == n_outputs)
    if view.dtype != whole.dtype or not has_features or (len(view) > 1 and row_step % row_size):
        return None
    first_row, first_output = divmod(
        (view.ctypes.data - whole.ctypes.data) // view.itemsize, row_size
    )
    rows = first_row + row_step // row_size * np.arange(len(view))
    codes = first_output + output_step * np.arange(np.atleast_3d(view).shape[2])
    return (rows, codes) if codes.min() >= 0 and codes.max() < n_outputs else None

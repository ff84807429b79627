"""Plain arrays whose columns have names, so that a plot can match them to a frame.

The names belong to the array's memory. A subclass of ndarray could hold them, but libraries that
check for the exact type, as shap does, would slice it wrongly.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Memory:
    def __init__(self, array: NDArray[Any], names: tuple[str, ...]) -> None:
        self.array, self.names = array, names
        self.__array_interface__ = array.__array_interface__


def with_names(array: NDArray[Any], names: tuple[str, ...]) -> NDArray[Any]:
    """A view of a C-ordered array, with a name for each place on its second axis."""
    return np.asarray(_Memory(array, names))


def names_of(view: object) -> tuple[str, ...] | None:
    """The names from `with_names`, if `view` is a slice that has every column in its place."""
    memory = view
    while isinstance(memory, np.ndarray):
        memory = memory.base
    if not (isinstance(memory, _Memory) and isinstance(view, np.ndarray) and view.size):
        return None
    row, column = memory.array.strides[:2]
    is_in_place = (
        view.shape[1:2] == (len(memory.names),)
        and view.strides[0] % row == 0
        and view.strides[1] == column
        and (view.ctypes.data - memory.array.ctypes.data) % row < column
    )
    return memory.names if is_in_place else None

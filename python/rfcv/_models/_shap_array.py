"""SHAP values that know which feature each column belongs to."""

from __future__ import annotations

from typing import Any

import numpy as np


class ShapArray(np.ndarray[Any, np.dtype[np.float64]]):
    """An array whose `feature_names` let a plot label it, whatever the order of a frame's columns.

    They survive picking rows or a class. Anything else might move the columns, and drops them.
    """

    feature_names: tuple[str, ...] | None = None

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, ShapArray) and self._keeps_columns(key, part.ndim):
            part.feature_names = self.feature_names
        return part

    def _keeps_columns(self, key: Any, ndim: int) -> bool:
        keys = list(key) if isinstance(key, tuple) else [key]
        if self.ndim == 3 and len(keys) == 2 and keys[0] is Ellipsis:
            keys[:1] = [slice(None), slice(None)]
        rows, columns, classes = (*keys, slice(None), slice(None), slice(None))[:3]
        return (
            ndim >= 2
            and (isinstance(rows, slice) or np.ndim(rows) == 1)
            and isinstance(columns, slice)
            and columns == slice(None)
            and isinstance(classes, slice | int | np.integer)
        )

    def __array_wrap__(self, array: Any, *_: Any) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

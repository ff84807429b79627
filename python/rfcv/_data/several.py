"""Several targets at once: how `y` lists them, and what a model keeps of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import Table, column_names, is_pandas, listed
from rfcv._data.labels import Labels

_ANSWERS: list[tuple[Any, Any]] = [(False, True), (-1, 1)]
_ANSWERS += [(case("no"), case("yes")) for case in (str.lower, str.title, str.upper)]
_ANSWERS += [(case("false"), case("true")) for case in (str.lower, str.title, str.upper)]


@dataclass(frozen=True, eq=False)
class Several:
    """The targets of a model that has several. The core takes each as numbers, with 1 for yes."""

    names: tuple[str, ...]
    answers: tuple[Labels, ...] | None
    """Each target's labels for no and for yes. It is None for numbers."""

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"y has two targets named {listed(repeated)}; rename one")

    def __len__(self) -> int:
        return len(self.names)

    def labels(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        """The predictions as an array: the numbers, or the more probable answers."""
        if self.answers is None:
            return outputs
        columns = [
            each.values[codes]
            for each, codes in zip(self.answers, codes_of(outputs).T, strict=True)
        ]
        is_mixed = len({each.is_text for each in self.answers}) > 1
        return np.stack(columns, 1, dtype=object if is_mixed else None)

    def frame(self, outputs: NDArray[np.float64], prefix: str = "") -> pl.DataFrame:
        """The same as a frame, with each target's labels in the type that they came in."""
        if self.answers is None:
            return pl.DataFrame({prefix + name: outputs[:, i] for i, name in enumerate(self.names)})
        parts = zip(self.answers, codes_of(outputs).T, self.names, strict=True)
        return pl.DataFrame([each.series(codes, prefix + name) for each, codes, name in parts])

    def order_of(self, names: Sequence[str]) -> list[int]:
        """Where each of these targets is among those of a later `y`: by name, or else in order."""
        if len(names) != len(self):
            raise ValueError(
                f"y has {len(names):,} of the model's targets, {listed(self.names)}; give them all"
            )
        if set(names) == set(self.names):
            return list(map(list(names).index, self.names))
        return list(range(len(self)))


def codes_of(probabilities: NDArray[np.float64]) -> NDArray[np.uint32]:
    """1 where yes is the more probable answer, and else 0."""
    return (probabilities > 0.5).astype(np.uint32)


def answers_of(classes: Labels, what: str) -> Labels:
    """The labels for no and for yes, of which a target may have only one."""
    found = classes.values.tolist()
    for pair in _ANSWERS:
        if set(found) <= set(pair) and classes.values.dtype.kind not in "mM":
            values = np.array(pair, object if classes.is_text else classes.values.dtype)
            is_enum = isinstance(classes.dtype, pl.Enum)
            return Labels(values, pl.String() if is_enum and len(found) < 2 else classes.dtype)
    raise ValueError(
        f"{what} has the labels {listed(found, 4)}, but each of several targets must be yes or no: "
        "True and False, 1 and 0, or those words. Compare it with one label, or fit a "
        "model for each"
    )


def each_target(X: Table, y: Any) -> list[tuple[str, Any]]:
    """The name of each target that `y` lists, and what stands for it. One target gives none."""
    names = column_names(X) or []
    if (
        isinstance(y, pl.Expr)
        and y.meta.is_column_selection()
        and isinstance(X, pl.DataFrame | pl.LazyFrame)
    ):
        y = X.lazy().select(y).collect_schema().names() if y.meta.has_multiple_outputs() else y
    if isinstance(y, list | tuple) and _lists_columns(y, X, names):
        targets = [(item if isinstance(item, str) else item.meta.output_name(), item) for item in y]
    elif isinstance(y, pl.DataFrame) and y.width > 1:
        targets = [(column.name, column) for column in y]
    elif is_pandas(y, "DataFrame") and y.shape[1] > 1:
        targets = [(str(name), column) for name, column in y.items()]
    elif _is_matrix(y):
        targets = [(f"y{index}", column) for index, column in enumerate(np.asarray(y).T)]
    else:
        return []
    if len(targets) > _core.MAX_TARGETS:
        raise ValueError(f"y has {len(targets):,} targets, and the limit is {_core.MAX_TARGETS:,}")
    return targets


def _lists_columns(y: Sequence[Any], X: Table, names: Sequence[str]) -> bool:
    """As many texts as there are rows are the rows' labels. Fewer name columns, if any does."""
    if not all(isinstance(item, str | pl.Expr) for item in y[: _core.MAX_TARGETS]):
        return False
    if any(isinstance(item, pl.Expr) for item in y[: _core.MAX_TARGETS]):
        return True
    return (
        len(y) != getattr(X, "shape", [0])[0]
        and len(y) <= len(names) + 1
        and any(item in names for item in y)
    )


def _is_matrix(y: Any) -> bool:
    if isinstance(y, list | tuple):
        are_rows = all(
            isinstance(row, list | tuple | np.ndarray) and np.ndim(row) == 1 for row in y
        )
        return are_rows and len({len(row) for row in y}) == 1 and len(y[0]) > 1
    return isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1

"""Several targets at once: how `y` lists them, and what a model keeps of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import Table, column_names, is_pandas, listed
from rfcv._data.conversion import output_names
from rfcv._data.labels import Labels

YES_ABOVE = 0.5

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

    @property
    def has_names(self) -> bool:
        """Whether `y` named the targets, which an array does not."""
        return self.names != tuple(map(_position_name, range(len(self))))

    def labels(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """The predictions as an array: the numbers, or the more probable answers."""
        if self.answers is None:
            return outputs
        columns = [
            each.values[codes]
            for each, codes in zip(self.answers, codes_of(outputs).T, strict=True)
        ]
        is_mixed = len({each.is_text for each in self.answers}) > 1
        return np.stack(columns, 1, dtype=object if is_mixed else None)

    def frame(self, outputs: NDArray[Any], prefix: str = "") -> pl.DataFrame:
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
        for given, own in zip(names, self.names, strict=True):
            if given != own and given in self.names:
                raise ValueError(
                    f"y has {given!r} where the model has {own!r}; give the targets in the order "
                    f"{listed(self.names)}, or give them all by those names"
                )
        return list(range(len(self)))


def codes_of(probabilities: NDArray[np.float64]) -> NDArray[np.uint32]:
    """1 where yes is the more probable answer, and else 0."""
    return (probabilities > YES_ABOVE).astype(np.uint32)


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


def each_target(X: Table, y: Any, may_be_labels: bool) -> list[tuple[str, Any]]:
    """The name of each target that `y` lists, and what stands for it. One target gives none.

    `may_be_labels` says whether a list of texts could be the classes of one target.
    """
    if _selects_several(y):
        y = [y]
    if isinstance(y, list | tuple) and _lists_columns(y, X, may_be_labels):
        items = [each for item in y for each in _expanded(item, X)]
        targets = [(_name_of(item) or _position_name(i), item) for i, item in enumerate(items)]
    elif isinstance(y, pl.DataFrame) and y.width > 1:
        targets = [(column.name, column) for column in y]
    elif is_pandas(y, "DataFrame") and y.shape[1] > 1:
        targets = [(str(name), column) for name, column in y.items()]
    elif _is_matrix(y):
        targets = [(_position_name(index), column) for index, column in enumerate(np.asarray(y).T)]
    else:
        return []
    if len(targets) > _core.MAX_TARGETS:
        raise ValueError(f"y has {len(targets):,} targets, and the limit is {_core.MAX_TARGETS:,}")
    return targets


def _position_name(index: int) -> str:
    return f"y{index}"


def _name_of(item: str | pl.Expr | pl.Series) -> str | None:
    if isinstance(item, pl.Expr):
        return item.meta.output_name(raise_if_undetermined=False)
    return item if isinstance(item, str) else item.name


def _expanded(item: Any, X: Table) -> list[Any]:
    """The names that a selector picks, or else just the item."""
    if _selects_several(item) and (names := column_names(X)):
        return output_names(item, X, names, "y") or [item]
    return [item]


def _selects_several(item: Any) -> TypeGuard[pl.Expr]:
    meta = item.meta if isinstance(item, pl.Expr) else None
    return meta is not None and meta.is_column_selection() and meta.has_multiple_outputs()


def _lists_columns(y: Sequence[Any], X: Table, may_be_labels: bool) -> bool:
    """As many texts as there are rows are the rows' labels. Fewer name columns, if any does."""
    first = y[: _core.MAX_TARGETS]
    if not all(isinstance(item, str | pl.Expr | pl.Series) for item in first):
        return False
    if not all(isinstance(item, str) for item in first):
        return True
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        names, n_rows = list(X[0]), len(X)
    else:
        names, n_rows = column_names(X) or [], getattr(X, "shape", [0])[0]
    if may_be_labels and len(y) == n_rows:
        return False
    return len(y) <= len(names) + 1 and any(item in names for item in y)


def _is_matrix(y: Any) -> bool:
    if isinstance(y, list | tuple):
        are_rows = all(
            isinstance(row, list | tuple | np.ndarray) and np.ndim(row) == 1 for row in y
        )
        return are_rows and len({len(row) for row in y}) == 1 and len(y[0]) > 1
    return isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1

"""What all splitters share: scikit-learn's protocol, and checks of their parameters."""

from __future__ import annotations

import dataclasses
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from rfcv._splitting._repeats import Repeat
from rfcv._splitting._table import Table

MAX_REPEATS = 10_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Splitter(ABC):
    """A way of holding rows out."""

    # Whether the splitter keeps groups whole, or else may be expected to cut through them.
    _groups: ClassVar[Literal["kept", "ignored", "excused"]] = "ignored"

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """Yield the training and test rows of each split, as ascending index arrays.

        Parameters
        ----------
        X : frame, array or list
            Only its length and the columns that the splitter names are read.
        y, groups : column name, polars expression or 1-D array, optional
            The target, for stratifying, and the group of each row.
        """
        if groups is not None and self._groups == "ignored":
            warnings.warn(
                f"{type(self).__name__} ignores groups; to keep each on one side, use GroupKFold, "
                "StratifiedGroupKFold or LeaveOneGroupOut",
                stacklevel=2,
            )
        table = Table.of_user(X, y, groups if self._groups == "kept" else None)
        for repeat in self._repeats(table):
            for fold in range(len(repeat)):
                yield repeat.rows(fold, np.int64)

    @abstractmethod
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits that `split` yields, over all repeats."""

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn, when it routes metadata, whether to pass `groups`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        if self._groups == "kept":
            request.split.add_request(param="groups", alias=True)
        return request

    @abstractmethod
    def _repeats(self, table: Table) -> Iterator[Repeat]:
        """Cut the table up, one repeat at a time."""

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return f"<{len(value)} values>" if getattr(value, "shape", ()) else repr(value)

        fields = ((each.name, getattr(self, each.name)) for each in dataclasses.fields(self))
        return f"{type(self).__name__}({', '.join(f'{k}={shown(v)}' for k, v in fields)})"

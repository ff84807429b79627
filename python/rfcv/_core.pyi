from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__version__: str

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uint32]
_Progress: TypeAlias = Callable[[int], object] | None

# Running

MAX_ROWS: int
MAX_FEATURES: int
MAX_CLASSES: int
MAX_LEVELS: int
MAX_TREES: int
MAX_MAGNITUDE: float

def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its cgroup's quota."""

def instruction_levels() -> list[str]:
    """The levels that this processor has, best first."""

def use_instruction_level(name: str) -> None:
    """Make every kernel in this process run at that level."""

# Input

@final
class Source:
    """Feature columns, read in place."""

# Models

@final
class Dataset:
    """Columns encoded once, for any number of fits.

    `y` holds class codes if `n_classes` is given. Rows of weight 0 may hold any target.
    """

    def __new__(
        cls,
        source: Source,
        y: _Floats | _Indices,
        n_classes: int | None,
        weights: _Floats | None,
        groups: _Indices | None,
        n_threads: int,
    ) -> Dataset: ...

@final
class Params:
    """Range-checked settings. A size is a count if an int and a share if a float.

    `n_estimators=None` is a single tree. `class_weight` is indexed by class code.
    """

    def __new__(
        cls,
        *,
        criterion: Literal["gini", "entropy", "squared_error"],
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | Literal["sqrt", "log2"] = 1.0,
        ccp_alpha: float = 0.0,
        cp: float | None = None,
        class_weight: Sequence[float] | Literal["balanced"] | None = None,
        n_estimators: int | None = None,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        hard_voting: bool = False,
        seed: int = 0,
    ) -> Params: ...
    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, object]]: ...

@final
class OutOfBag:
    """Predictions for the training rows, in their order, by the trees that did not draw them."""

    @property
    def values(self) -> _Floats:
        """(rows, outputs); NaN where `n_trees` is 0, as it is for rows of weight 0."""

    @property
    def n_trees(self) -> _Indices: ...
    @property
    def curve(self) -> _Floats:
        """Weighted misclassification rate or mean squared error after 1, 2, ... trees."""

@final
class Forest:
    """Fitted trees; a single tree is a forest of one. Immutable.

    Its outputs are the mean, or a probability for each of `classes`.
    """

    @staticmethod
    def fit(
        dataset: Dataset,
        params: Params,
        n_threads: int,
        progress: _Progress = None,
        rows: _Indices | None = None,
        trees: tuple[int, int] | None = None,
    ) -> Forest:
        """Grow all trees or a range of them, on all rows or some. Progress counts trees."""

    @staticmethod
    def concat(parts: Sequence[Forest]) -> Forest: ...
    def out_of_bag(
        self, dataset: Dataset, params: Params, n_threads: int, rows: _Indices | None = None
    ) -> OutOfBag | None:
        """None if the draw leaves no row out, or `rows` repeats one."""

    @property
    def classes(self) -> list[int]:
        """The codes of the classes that had weight in training; empty for regression."""

    @property
    def n_trees(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    def depth(self) -> int: ...
    def tree(self, index: int) -> Forest: ...
    def predict(self, source: Source, n_threads: int) -> _Floats:
        """(rows, outputs)"""

    def apply(self, source: Source, n_threads: int) -> NDArray[np.int64]:
        """(rows, trees): node numbers, in preorder."""

def draw_rows(
    params: Params,
    y: _Floats | _Indices,
    n_classes: int | None,
    weights: _Floats | None,
    groups: _Indices | None,
    tree: int,
) -> _Indices:
    """The rows that one tree drew, each as often as it was drawn."""

# Saving

# Resampling

# Metrics

# Validating

@final
class Outcome:
    """One candidate on one split. Predictions are (rows, outputs), with all of the dataset's
    classes: one that the training rows lack has probability 0."""

    @property
    def test(self) -> _Floats: ...
    @property
    def train(self) -> _Floats | None: ...
    @property
    def oob(self) -> OutOfBag | None: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def forest(self) -> Forest | None: ...

def validate(
    dataset: Dataset,
    splits: Sequence[tuple[_Indices, _Indices]],
    candidates: Sequence[Params],
    n_threads: int,
    progress: _Progress = None,
    *,
    train: bool = False,
    oob: bool = False,
    keep_forests: bool = False,
) -> list[list[Outcome]]:
    """Outcomes by split, then candidate, from one parallel job.

    Candidates that differ only in `n_estimators`, `max_depth`, `min_samples_split` or pruning
    share one growth. Progress counts each candidate's trees on each split.
    """

# Pruning

# Explaining

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, final

import numpy as np
from numpy.typing import NDArray

__version__: str

type _Floats = NDArray[np.float64]
type _Indices = NDArray[np.uint32]
type _Task = Literal["classification", "regression"]
type _Progress = Callable[[int], object] | None

# Running

MAX_ROWS: int
MAX_FEATURES: int
MAX_CLASSES: int
MAX_TARGETS: int
MAX_LEVELS: int
MAX_TREES: int
MAX_MAGNITUDE: float

def usable_cores() -> int:
    """The cores that this process may use, given its affinity and its cgroup's quota."""

@final
class SharedPool:
    """Threads that concurrent calls queue on, so that together they keep to one allowance."""

    def __new__(cls, n_threads: int) -> SharedPool: ...
    def call[T](self, function: Callable[[], T]) -> T:
        """Call `function`. Until it returns, all work that this thread starts runs on the pool."""

def call_interruptibly[T](function: Callable[[], T], check: Callable[[], object]) -> T:
    """Call `function`. Until it returns, work that this thread starts stops if `check` raises."""

def instruction_levels() -> list[str]:
    """The levels that this processor has, best first."""

def use_instruction_level(name: str) -> None:
    """Make every kernel in this process run at that level."""

# Input

@final
class Layout:
    """What each feature column should hold, and whether its numbers are levels.

    A kind is "number", "text", "date", "time", "empty" (anything, read as missing), or
    "datetime" or "duration" with a unit, as in "datetime[us]".
    """

    def __new__(cls, kinds: Sequence[str], numeric_levels: Sequence[bool]) -> Layout: ...

@final
class Source:
    """Feature columns, read in place."""

    @staticmethod
    def from_array(array: object, layout: Layout) -> Source | None:
        """None unless it is a plain, aligned 2-D array of native numbers that suits `layout`."""

    @staticmethod
    def from_csr(
        starts: NDArray[np.uintp], columns: NDArray[np.int32], values: object, layout: Layout
    ) -> Source | None:
        """None unless `layout` is all numbers, and `values` are floats or 64-bit integers."""

    @staticmethod
    def from_arrow(parts: Sequence[object], layout: Layout) -> Source:
        """The columns of polars frames and Series, side by side."""

    @property
    def n_rows(self) -> int: ...
    @property
    def misfits(self) -> list[int]:
        """The columns whose type does not suit the layout. They read as missing."""

    def distinct(self, columns: Sequence[int], n_threads: int) -> list[list[str]]:
        """The levels of some text columns. A later encoding does not list them again."""

    def levels(self, column: int) -> tuple[list[str], _Indices]:
        """A categorical column's levels, and each row's. A null has the code after the last."""

# Models

@final
class Dataset:
    """Columns encoded once, for any number of fits.

    `y` holds class codes if `n_classes` is given, and a column for each of several targets.
    Rows of weight 0 may hold any target. `spaced` ranks give the same trees, and give them
    sooner if their `Params` say so.
    """

    def __new__(
        cls,
        source: Source,
        y: _Floats | _Indices,
        n_classes: int | None,
        weights: _Floats | None,
        groups: _Indices | None,
        n_threads: int,
        *,
        spaced: bool = False,
    ) -> Dataset: ...
    def fingerprint(self, n_threads: int) -> int:
        """A checksum of every cell, target, weight and group."""

@final
class Params:
    """Checked settings, from an estimator's own parameters. One that is left out has its default.

    A size is a count if an int and a share if a float. `class_weight` is None, "balanced" or a
    list by class code, `monotonic_cst` a sign for each feature, `cp` None or a number, and
    `seed` is an int.
    """

    def __new__(
        cls, *, task: _Task, model: Literal["tree", "forest"], **settings: object
    ) -> Params: ...
    @property
    def criterion(self) -> str:
        """The canonical name."""

    @property
    def n_trees(self) -> int: ...
    @property
    def suits_spaced_ranks(self) -> bool: ...
    @property
    def cp(self) -> float | None: ...
    @property
    def seed(self) -> int: ...
    def has_same_trees_as(self, other: Params) -> bool:
        """Whether the two differ at most in their number of trees, and in `calibrate`."""

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, object]]: ...

def criteria(task: _Task) -> list[str]:
    """The canonical names of the criteria that suit a task."""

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

    @property
    def classes(self) -> list[int] | None:
        """The codes of the classes that had weight in training, or None for regression."""

    @property
    def n_trees(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def is_blended(self) -> bool:
        """Whether the votes are a weighted sum of the trees', and not their mean."""

    def depth(self) -> int: ...
    def starts_with(self, other: Forest) -> bool: ...
    def tree(self, index: int) -> Forest:
        """One tree alone, without its weight or the calibration."""

    def predict(self, source: Source, n_threads: int) -> _Floats:
        """(rows, outputs)"""

    def read_levels(self, source: Source) -> None:
        """Read the categorical columns, as `predict` would, for `unseen_columns`."""

    def unseen_columns(self, source: Source) -> list[int]:
        """The features that the trees use, and in which a level that they lack has been read."""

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

# Reading trees

def impurity_importance(forest: Forest, criterion: str, n_threads: int) -> _Floats:
    """Each feature's share; all 0 if no split reduces impurity."""

def categorical_features(forest: Forest) -> list[bool]: ...
def feature_levels(forest: Forest, feature: int) -> list[str]:
    """In sorted order; empty unless the feature is categorical."""

@final
class Nodes:
    """The first tree's nodes to `max_depth`, in preorder. What a node lacks is -1 or NaN."""

    def __new__(cls, forest: Forest, criterion: str, max_depth: int | None) -> Nodes: ...
    @property
    def parent(self) -> NDArray[np.int64]: ...
    @property
    def right(self) -> NDArray[np.int64]: ...
    @property
    def depth(self) -> NDArray[np.int64]: ...
    @property
    def feature(self) -> NDArray[np.int64]: ...
    @property
    def threshold(self) -> _Floats: ...
    @property
    def missing_left(self) -> NDArray[np.bool_]: ...
    @property
    def unseen_left(self) -> NDArray[np.bool_]: ...
    @property
    def is_cut(self) -> NDArray[np.bool_]:
        """Whether a node has children below `max_depth`. It is otherwise listed as a leaf."""

    @property
    def n_samples(self) -> NDArray[np.int64]: ...
    @property
    def weight(self) -> _Floats: ...
    @property
    def impurity(self) -> _Floats: ...
    @property
    def value(self) -> _Floats:
        """(nodes, outputs)"""

    @property
    def exact_thresholds(self) -> dict[int, tuple[list[int], list[int | float]]]:
        """By feature: the nodes that split it at a finite threshold, and those thresholds."""

    @property
    def all_thresholds(self) -> dict[int, _Floats]:
        """For the same features: their finite thresholds at any depth."""

    @property
    def levels(self) -> dict[int, tuple[NDArray[np.int64], _Indices]]:
        """By feature: children of its splits, each beside a level that leads there."""

def nodes_per_depth(forest: Forest) -> list[int]:
    """The number of nodes at each depth of the first tree."""

def range_of_means(forest: Forest) -> tuple[float, float]:
    """The lowest and the highest mean in the first tree."""

def ensure_memory(n_bytes: int, remedy: str) -> None:
    """Raises a MemoryError that ends in `remedy`, unless so much more memory is available."""

# Saving

HEADER_LENGTH: int

def check_header(start: bytes, file_length: int | None) -> None:
    """Raises ValueError unless a model file of that length can start so. A stream has no length."""

def encode_model(
    description: str, forest: Forest, quantiles: Quantiles | None, n_threads: int
) -> bytes:
    """The bytes of a model file."""

def decode_model(file: bytes, n_threads: int) -> tuple[str, Forest, Quantiles | None]:
    """Checks all but the description; a ValueError says what is wrong."""

def decode_forest(file: bytes) -> Forest:
    """How a `Forest` is unpickled."""

# Exporting

type _Encoding = Literal["direct", "opposed", "tabled"]

MISSING_CODE: int
UNSEEN_CODE: int
FIRST_LEVEL_CODE: int

@final
class FlatTrees:
    """Some of a model's trees, in the terms of ONNX's TreeEnsemble.

    A split reads a feature's values or codes, or a further column from `orders`.
    """

    def __new__(cls, forest: Forest, trees: Sequence[int], encoding: _Encoding) -> FlatTrees: ...
    @property
    def roots(self) -> NDArray[np.int64]: ...
    @property
    def columns(self) -> NDArray[np.int64]: ...
    @property
    def limits(self) -> _Floats:
        """The highest value that passes each split, or NaN if its set in `members` does."""

    @property
    def nan_passes(self) -> NDArray[np.bool_]: ...
    @property
    def children(self) -> NDArray[np.int64]:
        """(splits, 2): where a value goes if it passes, and if not. Leaf `i` is given as `~i`."""

    @property
    def members(self) -> _Floats: ...
    @property
    def orders(self) -> list[tuple[int, _Floats]]:
        """For each column after the features: a feature, and that column's value for each code."""

    @property
    def targets(self) -> NDArray[np.int64]: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def votes(self) -> _Floats:
        """Under "tabled", a leaf's target is its tree and its weight is a row of this."""

def leaf_encodings(forest: Forest) -> list[_Encoding]:
    """How each tree's votes are fitted into leaves that add one number to one target."""

def intercept(forest: Forest) -> _Floats | None:
    """What a blend adds to its sums. Without one, they are divided by the number of trees."""

def calibration(forest: Forest) -> tuple[float, list[float], list[float]] | None:
    """The slope, and each class's scale and offset."""

# Resampling

# A seed and the number of a repeat.
type _Draw = tuple[int, int]

def k_fold(
    n_rows: int, n_folds: int, strata: _Indices | None, groups: _Indices | None, draw: _Draw | None
) -> _Indices:
    """Each row's fold."""

def holdout(
    n_rows: int, n_drawn: int, strata: _Indices | None, groups: _Indices | None, draw: _Draw
) -> _Indices:
    """1 for each row that is drawn, else 0."""

def quantile_bins(ranks: _Indices, n_bins: int) -> _Indices: ...
def count_codes(values: _Indices) -> _Indices: ...
def has_shared_group(parts: _Indices, groups: _Indices) -> bool: ...
def shuffle_rows(rows: _Indices, draw: _Draw) -> None: ...
def select_rows(
    parts: _Indices, range: tuple[int, int], inside: bool, rows: _Indices | NDArray[np.int64]
) -> None:
    """Fill `rows` with those whose part is inside, or outside, the half-open range."""

# Metrics

def score_classes(
    names: Sequence[str],
    truth: _Indices,
    n_classes: int,
    proba: _Floats | None,
    labels: _Indices | None,
    weights: _Floats | None,
    threshold: tuple[int, float] | None,
    positive: int | None,
) -> list[float | str]:
    """Each metric's value, or why it has none. Here and below, weights are positive."""

def score_values(
    names: Sequence[str], truth: _Floats, predicted: _Floats, weights: _Floats | None
) -> list[float | str]: ...
def predicted_codes(proba: _Floats, threshold: tuple[int, float] | None) -> _Indices: ...
def confusion_cells(
    truth: _Indices, labels: _Indices, n_classes: int, weights: _Floats | None
) -> tuple[_Indices, _Indices, _Floats]:
    """The true class, the predicted class and the weight of each cell."""

def threshold_curve(
    truth: _Indices, proba: _Floats, weights: _Floats | None, positive: int
) -> tuple[_Floats, _Floats, _Floats]:
    """Each distinct probability, highest first, with the true and false positives from it up."""

def probability_losses(name: str, truth: _Indices, proba: _Floats) -> _Floats: ...
def value_losses(name: str, truth: _Floats, predicted: _Floats) -> _Floats: ...
def no_information_of_labels(
    truth: _Indices, labels: _Indices, n_classes: int, weights: _Floats | None
) -> float: ...
def no_information_of_probabilities(
    name: str, truth: _Indices, proba: _Floats, weights: _Floats | None
) -> float: ...
def no_information_of_values(
    name: str, truth: _Floats, predicted: _Floats, weights: _Floats | None
) -> float: ...
def estimate_mean(scores: Sequence[float], test_ratio: float | None) -> list[float | None]:
    """The mean, standard deviation, both ends of the interval, and the p-value."""

# Fitting

@final
class Growth:
    """A forest with the dataset, rows and parameters that it was grown from."""

    @property
    def forest(self) -> Forest: ...
    def importance(
        self, measure: Literal["permutation", "gain"], n_threads: int, progress: _Progress
    ) -> _Floats | None:
        """Out-of-bag importance: a row each of means, deviations and standard errors.

        It is None if there are no out-of-bag figures. Progress counts trees.
        """

    def quantiles(self, n_threads: int) -> Quantiles: ...
    def cp_errors(
        self, splits: Iterator[tuple[_Indices, _Indices]], n_threads: int, progress: _Progress
    ) -> _Floats:
        """The cross-validated error of each row of a lone tree's cp table, and its standard error.

        The splits list rows of the dataset. Progress counts splits.
        """

@final
class Outcome:
    """One candidate on one split. Predictions are (rows, outputs)."""

    @property
    def classes(self) -> list[int] | None:
        """The code of each output's class, or None for regression.

        A class that the training rows lack has no output.
        """

    @property
    def test(self) -> _Floats: ...
    @property
    def train(self) -> _Floats | None: ...
    @property
    def oob(self) -> OutOfBag | None:
        """None if the draw leaves no row out, or if a training row is listed twice.

        Its curve is empty unless the growth is kept.
        """

    @property
    def n_leaves(self) -> int: ...
    @property
    def growth(self) -> Growth | None: ...

def fit(
    dataset: Dataset,
    splits: Sequence[tuple[_Indices | None, _Indices]],
    candidates: Sequence[Params],
    n_threads: int,
    progress: _Progress = None,
    *,
    train: bool = False,
    oob: bool = False,
    keep: bool = False,
    grown: Sequence[Forest] = ...,
) -> list[list[Outcome]]:
    """Fit each candidate on each split, in one parallel job. Outcomes are by split, then candidate.

    A split is its training rows (None for all) and its test rows. With one split and one
    candidate, `grown` may hold that model's first trees, and growth resumes after them. Progress
    counts the trees that each candidate gains on each split.
    """

AUTO_STEPS: int

def fit_auto(
    dataset: Dataset,
    split: tuple[_Indices | None, _Indices],
    seed: int,
    n_threads: int,
    progress: _Progress,
    train: bool,
) -> tuple[
    Outcome, Forest, list[tuple[str, int, int | None, int, float | None, float, float, int]]
]:
    """Choose and fit an auto forest on one split. Progress counts up to `AUTO_STEPS`.

    The list has the fields of a `Trial` for each candidate.
    """

def growth_families(candidates: Sequence[Params]) -> list[list[int]]:
    """The candidates' indices, sorted into the families that share one growth."""

def grow_trees(
    dataset: Dataset,
    params: Params,
    rows: _Indices | None,
    trees: tuple[int, int],
    n_threads: int,
    progress: _Progress,
) -> Forest:
    """Grow a half-open range of a model's trees. Progress counts trees."""

# Pruning

def prune(forest: Forest, cp: float) -> Forest:
    """The first tree, pruned."""

def cp_table(forest: Forest, cp: float) -> _Floats:
    """A row of (cp, splits, relative error) for each of the first tree's subtrees, down to `cp`."""

def choose_subtrees(means: Sequence[float], stds: Sequence[float]) -> dict[str, int]:
    """The row of a cp table that "best" picks by its cross-validated errors, and "one_se"."""

# Explaining
# Unless it says otherwise, progress counts rows times trees.

def expected_value(forest: Forest) -> _Floats: ...
def shap_values(forest: Forest, source: Source, n_threads: int, progress: _Progress) -> _Floats:
    """(rows * features, outputs)"""

def grid_rows(forest: Forest, source: Source, feature: int, size: int) -> list[int]:
    """Rows whose values of `feature` make a grid of at most `size`, and then a missing one."""

def partial_dependence(
    forest: Forest,
    source: Source,
    features: Sequence[int],
    grids: Sequence[Source],
    individual: bool,
    n_threads: int,
    progress: _Progress,
) -> _Floats:
    """(points, outputs), for every combination of the values in `grids`, the last varying fastest.

    If `individual`, it has the points of each row in turn.
    """

def shuffled_rows(n_rows: int, n_repeats: int, seed: int) -> _Indices:
    """(repeats, rows): the shuffles that `permutation_importance` uses."""

def permutation_importance(
    forest: Forest,
    source: Source,
    weights: _Floats | None,
    groups: Sequence[Sequence[int]],
    n_repeats: int,
    seed: int,
    with_errors: bool,
    merit: Callable[[_Floats, bool], float],
    max_predictions: int,
    n_threads: int,
    progress: _Progress,
) -> _Floats:
    """(3, features + groups): the mean fall in `merit`, its deviation and its standard error.

    `merit` gets (rows, outputs) on the calling thread, and whether the mean needs the result. Rows
    of weight 0 are not shuffled. About `max_predictions` numbers are held at once. Progress counts
    (features + groups) * repeats shuffles.
    """

@final
class Quantiles:
    """A regression forest with the training targets in each of its leaves."""

    def predict(
        self, source: Source, levels: Sequence[float], n_threads: int, progress: _Progress
    ) -> _Floats:
        """(rows, levels)"""

"""Splitters that hold out random rows or groups, and what all splitters share."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._checks import is_integer
from rfcv._data.containers import as_table, check_aligned, count_rows, refuse_lazy, take
from rfcv._data.labels import encode
from rfcv._data.roles import is_by_name
from rfcv._runtime import RandomState, resolve_seed
from rfcv._splitting.rows import Partition, Population, Repeat
from rfcv._types import Codes

_MAX_REPEATS = 10_000

_DEFAULT_TEST_SIZE = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Splitter(ABC):
    """A way of holding rows out."""

    # What `split` does with groups: keeps each on one side, ignores them with a warning, or
    # ignores them silently because time splits are expected to divide them.
    _groups: ClassVar[Literal["kept", "ignored", "divided"]] = "ignored"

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
        population = Population.from_arguments(X, y, groups if self._groups == "kept" else None)
        for repeat in self._repeats(population):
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
    def _repeats(self, population: Population) -> Iterator[Repeat]:
        """Yields the splits, one repeat at a time."""

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return f"<{len(value)} values>" if getattr(value, "shape", ()) else repr(value)

        settings = (f"{each.name}={shown(getattr(self, each.name))}" for each in fields(self))
        return f"{type(self).__name__}({', '.join(settings)})"


@dataclass(frozen=True, eq=False, repr=False)
class _Folds(Splitter):
    n_splits: int = 5
    _: KW_ONLY
    n_repeats: int = 1
    shuffle: bool = True
    random_state: RandomState = 0

    def __post_init__(self) -> None:
        _checks.count("n_splits", self.n_splits, 2)
        _checks.count("n_repeats", self.n_repeats, 1, _MAX_REPEATS)
        _checks.flag("shuffle", self.shuffle)
        if self.n_repeats > 1 and not self.shuffle:
            raise ValueError("with shuffle=False all repeats are alike; set n_repeats=1 or shuffle")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits: `n_splits` for each repeat."""
        return int(self.n_splits) * int(self.n_repeats)

    def _strata(self, population: Population) -> Codes | None:
        return None

    def _repeats(self, population: Population) -> Iterator[Repeat]:
        groups = population.required_groups(self) if self._groups == "kept" else None
        strata, seed = self._strata(population), resolve_seed(self.random_state)
        for repeat in range(self.n_repeats):
            draw = (seed, repeat) if self.shuffle else None
            yield Partition(_core.k_fold(population.n_rows, self.n_splits, strata, groups, draw))


@dataclass(frozen=True, eq=False, repr=False)
class _StratifiedFolds(_Folds):
    _: KW_ONLY
    stratify: Any = None

    def _strata(self, population: Population) -> Codes | None:
        stratify = True if self.stratify is None else self.stratify
        return population.strata(stratify, coarse=self._groups == "kept")


class KFold(_Folds):
    """Folds of random rows, whose sizes differ by at most one.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    n_repeats : int, default 1
        How many times to deal the rows into folds anew.
    shuffle : bool, default True
        False makes each fold a run of consecutive rows. Unlike scikit-learn's, the default is
        True, since tables so often come sorted.
    random_state : int or None, default 0
        None draws a fresh seed at each call of `split`.

    Examples
    --------
    >>> import rfcv
    >>> [len(test) for train, test in rfcv.KFold(3).split(range(10))]
    [4, 3, 3]
    """


class StratifiedKFold(_StratifiedFolds):
    """Folds whose sizes, and whose counts of each class, differ by at most one.

    Unlike scikit-learn's, it shuffles by default, stratifies a continuous target by rank, and
    spreads a class of fewer than `n_splits` rows over as many folds as it has rows.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state
        As in `KFold`.
    stratify : column name, polars expression, list of those, or 1-D array, optional
        What to balance instead of the target. Several columns are balanced in combination, with
        continuous ones cut into quintiles. Missing values are a stratum of their own.

    Examples
    --------
    >>> import numpy as np
    >>> import rfcv
    >>> y = np.array([0] * 9 + [1] * 3)
    >>> [int(y[test].sum()) for train, test in rfcv.StratifiedKFold(3).split(y, y)]
    [1, 1, 1]
    """


class GroupKFold(_Folds):
    """Folds of whole groups. None is empty, and their sizes are as even as a greedy fill gets.

    Unlike scikit-learn's, it shuffles by default, and still balances the rows when it does.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state
        As in `KFold`.

    Examples
    --------
    >>> import rfcv
    >>> patient = ["a", "a", "a", "b", "b", "c"]
    >>> sorted(test.tolist() for _, test in rfcv.GroupKFold(3).split(patient, groups=patient))
    [[0, 1, 2], [3, 4], [5]]
    """

    _groups = "kept"


class StratifiedGroupKFold(_StratifiedFolds):
    """Folds of whole groups, none empty, that share out each class as evenly as they can.

    Unlike scikit-learn's, it shuffles by default, and cuts a continuous target into quintiles.

    Parameters
    ----------
    n_splits, n_repeats, shuffle, random_state, stratify
        As in `StratifiedKFold`.
    """

    _groups = "kept"


class LeaveOneOut(Splitter):
    """One split for each row, which is held out alone.

    Metrics that need several rows, such as ``roc_auc`` and ``r2``, have only a pooled value.
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of rows in `X`."""
        if X is None:
            raise ValueError("LeaveOneOut needs X to count its splits")
        return count_rows(X)

    def _repeats(self, population: Population) -> Iterator[Repeat]:
        if population.n_rows < 2:
            raise ValueError(f"LeaveOneOut needs at least 2 rows, not {population.n_rows}")
        yield Partition(np.arange(population.n_rows, dtype=np.uint32))


class LeaveOneGroupOut(Splitter):
    """One split for each group, which is held out whole, in the order of the groups' labels."""

    _groups = "kept"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of distinct `groups`."""
        if groups is None:
            raise ValueError("LeaveOneGroupOut needs groups to count its splits")
        population = Population.from_arguments(groups if X is None else X, None, groups)
        return len(next(self._repeats(population)))

    def _repeats(self, population: Population) -> Iterator[Repeat]:
        # Groups without weight have codes but no rows, and must not become empty folds.
        partition = Partition(encode(population.required_groups(self), "groups").codes)
        if len(partition) < 2:
            raise ValueError(f"LeaveOneGroupOut needs at least 2 groups, not {len(partition)}")
        yield partition


@dataclass(frozen=True, eq=False, repr=False)
class Holdout(Splitter):
    """One random test set for each repeat. With `groups`, it is made of whole groups.

    It stands for scikit-learn's ShuffleSplit, StratifiedShuffleSplit and GroupShuffleSplit.
    Unlike the last, it measures `test_size` in rows, and comes as near as whole groups allow.

    Parameters
    ----------
    test_size : float or int, default 0.25
        The share of the rows to hold out, rounded up, or their number.
    n_repeats : int, default 1
        How many test sets to draw. They may overlap.
    stratify : True, column name, polars expression, list of those, or 1-D array, optional
        What to keep in proportion on both sides; True is the target. See `StratifiedKFold`.
    random_state : int or None, default 0
        None draws a fresh seed at each call of `split`.

    Examples
    --------
    >>> import rfcv
    >>> [(len(train), len(test)) for train, test in rfcv.Holdout(0.2).split(range(50))]
    [(40, 10)]
    """

    _groups = "kept"

    test_size: float | int = _DEFAULT_TEST_SIZE
    _: KW_ONLY
    n_repeats: int = 1
    stratify: Any = None
    random_state: RandomState = 0

    def __post_init__(self) -> None:
        _check_size("test_size", self.test_size)
        _checks.count("n_repeats", self.n_repeats, 1, _MAX_REPEATS)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of repeats."""
        return int(self.n_repeats)

    def _repeats(self, population: Population) -> Iterator[Repeat]:
        _, n_test = _sizes(population.n_rows, None, self.test_size)
        strata = population.strata(self.stratify, coarse=population.groups is not None)
        seed = resolve_seed(self.random_state)
        for repeat in range(self.n_repeats):
            yield _draw_holdout(
                population.n_rows, n_test, strata, population.groups, (seed, repeat)
            )


def train_test_split(
    *data: Any,
    test_size: float | int | None = None,
    train_size: float | int | None = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
    random_state: RandomState = 0,
) -> list[Any]:
    """Split frames, Series, arrays or lists of one length into a training and a test part.

    Unlike scikit-learn's, it is seeded by default, takes `groups` and column names, and
    stratifies continuous values and classes of any size.

    Parameters
    ----------
    *data
        What to split. Column names and expressions refer to the first.
    test_size, train_size : float or int, optional
        A share of the rows or their number. One left out is the rest; with neither, a quarter
        is held out.
    shuffle : bool, default True
        False keeps the order, and trains on the first rows.
    stratify : column name, polars expression, list of those, or 1-D array, optional
        What to keep in proportion in both parts. See `StratifiedKFold`.
    groups : column name, polars expression or 1-D array, optional
        Keeps each group in one part; the sizes are then as near as whole groups allow.
    random_state : int or None, default 0
        None draws a fresh seed.

    Returns
    -------
    list
        The training part and then the test part of each of `data`, in the type that it had.

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss(1000)
    >>> train, test = rfcv.train_test_split(tosses, test_size=0.2, stratify="response")
    >>> len(train), len(test)
    (800, 200)
    """
    if not data:
        raise ValueError("train_test_split needs a frame or an array to split")
    _checks.flag("shuffle", shuffle)
    if stratify is True:
        raise ValueError("stratify must be a column's name or its values, not True")
    strata = stratify if isinstance(stratify, list | tuple) else [stratify]
    by_value = any(each is not None and not is_by_name(each) for each in (*strata, groups))
    for each in data:
        check_aligned(data[0], each, "y")
        if len(data) > 1 or by_value:
            refuse_lazy(each, "the arguments of train_test_split are matched to each other")
    eager = [as_table(each) if isinstance(each, pl.LazyFrame) else each for each in data]
    lengths = [count_rows(each) for each in eager]
    if len(set(lengths)) > 1:
        raise ValueError(f"the data to split must be of one length, not {lengths}")
    n_train, n_test = _sizes(lengths[0], train_size, test_size)
    if shuffle:
        population = Population.from_arguments(eager[0], None, groups)
        sides = _draw_train_and_test(
            population, n_train, n_test, stratify, resolve_seed(random_state)
        )
    elif stratify is None and groups is None:
        sides = np.split(np.arange(n_train + n_test, dtype=np.uint32), [n_train])
    else:
        raise ValueError("stratify and groups need shuffle=True")
    return [
        take(each, rows).lazy() if isinstance(given, pl.LazyFrame) else take(each, rows)
        for given, each in zip(data, eager, strict=True)
        for rows in sides
    ]


def _draw_holdout(
    n_rows: int, n_drawn: int, strata: Codes | None, groups: Codes | None, draw: tuple[int, int]
) -> Partition:
    return Partition(_core.holdout(n_rows, n_drawn, strata, groups, draw), first=1)


def _draw_train_and_test(
    population: Population, n_train: int, n_test: int, stratify: Any, seed: int
) -> list[Codes]:
    """The training and the test rows, each in random order."""
    strata, groups = (
        population.strata(stratify, coarse=population.groups is not None),
        population.groups,
    )
    train, test = _draw_holdout(population.n_rows, n_test, strata, groups, (seed, 0)).rows(
        0, np.uint32
    )
    if n_train + n_test < population.n_rows and n_train < len(train):
        strata, groups = (None if each is None else each[train] for each in (strata, groups))
        if groups is None or (groups != groups[0]).any():
            _, drawn = _draw_holdout(len(train), n_train, strata, groups, (seed, 1)).rows(
                0, np.uint32
            )
            train = train[drawn]
    _core.shuffle_rows(train, (seed, 2))
    _core.shuffle_rows(test, (seed, 3))
    return [train, test]


def _check_size(name: str, size: Any) -> None:
    forms = "a share between 0 and 1, or a whole number of rows"
    if not is_integer(size) and not isinstance(size, float | np.floating):
        raise TypeError(f"{name} must be {forms}, not {size!r}")
    if not (size >= 1 if is_integer(size) else 0 < size < 1):
        raise ValueError(f"{name} must be {forms}, not {size}")


def _sizes(n_rows: int, train_size: Any, test_size: Any) -> tuple[int, int]:
    """The numbers of training and test rows, rounded as scikit-learn rounds them."""
    if train_size is None and test_size is None:
        test_size = _DEFAULT_TEST_SIZE
    n_train = n_test = 0
    if train_size is not None:
        _check_size("train_size", train_size)
        n_train = int(train_size) if is_integer(train_size) else math.floor(train_size * n_rows)
    if test_size is not None:
        _check_size("test_size", test_size)
        n_test = int(test_size) if is_integer(test_size) else math.ceil(test_size * n_rows)
    n_train = n_rows - n_test if train_size is None else n_train
    n_test = n_rows - n_train if test_size is None else n_test
    if min(n_train, n_test) < 1 or n_train + n_test > n_rows:
        given = {"train_size": train_size, "test_size": test_size}
        sizes = " and ".join(f"{name}={size}" for name, size in given.items() if size is not None)
        raise ValueError(
            f"{n_rows} rows cannot be split with {sizes}: both parts need a row, and they cannot "
            "overlap; change the size"
        )
    return n_train, n_test

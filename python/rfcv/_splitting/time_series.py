"""Splits that train on the past and test on what follows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from rfcv import _checks, _core
from rfcv._checks import is_integer
from rfcv._data.containers import advice_for
from rfcv._data.conversion import as_times
from rfcv._data.labels import Labels, encode
from rfcv._splitting.rows import Population, Repeat, Window, Windows
from rfcv._splitting.splitters import Splitter
from rfcv._types import Codes

type Size = int | str | timedelta | np.timedelta64
_DAY = 86_400
# These are lower bounds on each unit's length, allowing for short months and daylight saving.
_MIN_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "mo": 27 * _DAY, "m": 60, "h": 3600}
_MIN_SECONDS |= {"d": 0.9 * _DAY, "w": 6 * _DAY, "q": 88 * _DAY, "y": 364 * _DAY}
_TERM = re.compile(rf"(\d+)({'|'.join(_MIN_SECONDS)})")
_DURATION = re.compile(f"({_TERM.pattern})+")
_WHOLE_MONTHS = re.compile(r"(\d+(mo|q|y))+")


@dataclass(frozen=True, eq=False, repr=False)
class TimeSeriesSplit(Splitter):
    """Consecutive test periods that end with the data, each trained on the rows before it.

    Each size is a number of rows or, with a Date or Datetime `time`, a duration: a
    ``timedelta``, or a polars duration such as ``"36h"``, ``"2w"`` or ``"3mo"``.

    Parameters
    ----------
    n_splits : int, default 5
        The number of test periods.
    time : column name, polars expression or 1-D array, optional
        Each row's time, as a date, a time or a number; scikit-learn has no such parameter. Rows
        may then come in any order, and equal times stay together: a number of rows is rounded
        up to whole times for `test_size` and `gap`, and down for `max_train_size`. Without it,
        the rows are taken to be in time order, and the index arrays are read-only.
    gap : int or duration, default 0
        How much to leave out between the training rows and the test rows.
    test_size : int or duration, optional
        The length of each test period; by default about ``n_rows // (n_splits + 1)`` rows.
    max_train_size : int or duration, optional
        Train on only this much of the most recent past.

    Examples
    --------
    >>> import rfcv
    >>> for train, test in rfcv.TimeSeriesSplit(2, gap=1).split(range(9)):
    ...     print(train, test)
    [0 1] [3 4 5]
    [0 1 2 3 4] [6 7 8]
    """

    _groups = "divided"

    n_splits: int = 5
    _: KW_ONLY
    time: Any = None
    gap: Size = 0
    test_size: Size | None = None
    max_train_size: Size | None = None

    def __post_init__(self) -> None:
        _checks.count("n_splits", self.n_splits, 2)
        self._check_size("gap", self.gap, 0)
        if self.test_size is not None:
            self._check_size("test_size", self.test_size, 1)
        if self.max_train_size is not None:
            self._check_size("max_train_size", self.max_train_size, 1)

    def _check_size(self, name: str, size: Any, least: int) -> None:
        if _is_row_count(size):
            _checks.count(name, size, least)
            return
        forms = 'a number of rows, a timedelta, or a duration such as "7d" or "3mo"'
        if not isinstance(size, str | timedelta | np.timedelta64):
            raise TypeError(f"{name} must be {forms}, not {size!r}")
        duration = _duration(size)
        if not _DURATION.fullmatch(duration):
            raise ValueError(f"{name} must be {forms}, not {size!r}")
        if least > 0 and not re.search("[1-9]", duration):
            raise ValueError(f"{name} must be longer than {size!r}")
        if self.time is None:
            raise ValueError(f"{name} is a duration, so name the column of times as time=")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of test periods."""
        return int(self.n_splits)

    def _repeats(self, population: Population) -> Iterator[Repeat]:
        line = _Timeline(population, self.time)
        if line.n_times <= self.n_splits:
            raise ValueError(
                f"{self.n_splits} time splits need more than {self.n_splits} "
                f"{'rows' if self.time is None else 'distinct times'}, and there are "
                f"{line.n_times}; lower n_splits"
            )
        windows = [self._window(line, test) for test in pairwise(self._test_edges(line))]
        yield Windows(windows, line.ranks, line.starts, line.times)

    def _test_edges(self, line: _Timeline) -> list[int]:
        """The rank at which each test period starts, and the one at which the last ends."""
        edges, size, n_splits = [line.n_times], self.test_size, self.get_n_splits()
        for count in range(1, n_splits + 1):
            if size is None:
                n_rows = line.starts[-1]
                nearest = line.nearest(n_rows - count * (n_rows // (n_splits + 1)))
                # Leave at least one time for each period and for the first training set.
                edges.append(max(min(nearest, edges[-1] - 1), n_splits - count + 1))
            elif _is_row_count(size):
                edges.append(line.at_least(size, before=edges[-1]))
            else:
                edges.append(line.back(size, line.n_times - 1, "right", count))
            if edges[-1] <= 0:
                raise ValueError(
                    f"{self.n_splits} test periods of test_size={size!r} leave no rows to train "
                    "on; lower test_size or n_splits"
                )
        return edges[::-1]

    def _window(self, line: _Timeline, test: tuple[int, int]) -> Window:
        if test[0] == test[1]:
            raise ValueError(
                f"a test period of test_size={self.test_size!r} holds no rows; raise test_size, "
                "or give it as a number of rows"
            )
        gap, most = self.gap, self.max_train_size
        stop = (
            line.at_least(gap, test[0]) if _is_row_count(gap) else line.back(gap, test[0], "left")
        )
        if stop <= 0:
            raise ValueError(
                f"gap={gap!r} leaves the first split no rows to train on; lower gap, test_size "
                "or n_splits"
            )
        if most is None:
            return Window((0, stop), test)
        start = (
            line.at_most(most, stop) if _is_row_count(most) else line.back(most, stop - 1, "right")
        )
        if start >= stop:
            raise ValueError(f"max_train_size={most!r} is less than the rows of one time; raise it")
        return Window((start, stop), test)


class _Timeline:
    """The distinct times in order. Boundary `r` lies just before the time of rank `r`.

    `starts[r]` is the number of rows before boundary `r`.
    """

    def __init__(self, population: Population, time: Any) -> None:
        self.ranks: Codes | None = None
        self.times: Labels | None = None
        self.starts: Sequence[int] | Any = range(population.n_rows + 1)
        if time is not None:
            times = as_times(population.column(time, "time"), "time", advice_for(population.X))
            coded = encode(times, "time")
            self.ranks, self.times = coded.codes, coded.labels
            self.starts = np.append(0, _core.count_codes(self.ranks).cumsum(dtype=np.int64))
        self.n_times = len(self.starts) - 1

    def nearest(self, n_rows: int) -> int:
        """The boundary whose number of earlier rows is nearest to `n_rows`."""
        after = bisect_left(self.starts, n_rows)
        return after - int(n_rows - self.starts[after - 1] < self.starts[after] - n_rows)

    def at_least(self, n_rows: Any, before: int) -> int:
        """The last boundary with `n_rows` rows or more between it and `before`, or -1."""
        return bisect_right(self.starts, self.starts[before] - int(n_rows)) - 1

    def at_most(self, n_rows: Any, before: int) -> int:
        """The first boundary with `n_rows` rows or fewer between it and `before`."""
        return bisect_left(self.starts, self.starts[before] - int(n_rows))

    def back(self, size: Any, rank: int, side: Literal["left", "right"], count: int = 1) -> int:
        """The boundary `count` durations before the time of `rank`. `side` settles a tie."""
        times = self._datetimes
        duration = re.sub(r"\d+", lambda number: str(count * int(number[0])), _duration(size))
        # A duration far longer than the data could wrap around in polars' arithmetic.
        seconds = sum(
            float(number) * _MIN_SECONDS[unit] for number, unit in _TERM.findall(duration)
        )
        # Times stay in polars, which has the time zones that Python may lack.
        first, last = times.gather([0, -1]).dt.epoch("ms")
        if seconds > (last - first) / 1000 + _DAY:
            return 0
        origin = times.slice(rank, 1)
        try:
            moved = origin.dt.offset_by(f"-{duration}")
            # A month before 30 June is the end of May.
            if _WHOLE_MONTHS.fullmatch(duration) and origin.equals(origin.dt.month_end()):
                moved = moved.dt.month_end()
        except pl.exceptions.PolarsError as error:
            raise ValueError(
                f"no single time lies {duration} before {origin.dt.to_string()[0]}; give the "
                "duration in hours, or convert the time column to UTC"
            ) from error
        return int(times.search_sorted(moved, side)[0])

    @cached_property
    def _datetimes(self) -> pl.Series:
        assert self.times is not None
        times = self.times.series()
        if times.dtype not in (pl.Date, pl.Datetime):
            raise TypeError(
                f"a duration needs a Date or Datetime time column, not {times.dtype}; cast it, "
                "or give the sizes as numbers of rows"
            )
        return times.cast(pl.Datetime("ms")) if times.dtype == pl.Date else times


def _is_row_count(size: object) -> bool:
    # NumPy's durations are integers too.
    return is_integer(size) and not isinstance(size, np.timedelta64)


def _duration(size: str | timedelta | np.timedelta64) -> str:
    """A duration as polars spells it."""
    if isinstance(size, str):
        return size
    if isinstance(size, timedelta):
        seconds, rest = divmod(size, timedelta(seconds=1))
        return f"{seconds}s{rest.microseconds}us"
    unit, step = np.datetime_data(size.dtype)
    spelled = {"Y": "y", "M": "mo", "W": "w", "D": "d"}.get(unit, unit)
    return f"{int(size.astype(np.int64)) * step}{spelled}"

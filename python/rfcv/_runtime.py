"""What every long call shares: its threads, its seed, its progress bar and its warnings."""

import functools
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from rfcv import _core
from rfcv._checks import is_integer
from rfcv._types import Report

type Progress = bool | Literal["auto"]
type RandomState = int | np.random.RandomState | np.random.Generator | None

_MAX_THREADS = 1024
_QUIET_SECONDS = 2.0
_N_SEEDS = 2**64
# The count is cached, because reading the cgroup files takes longer than predicting a row.
_usable_cores = functools.cache(_core.usable_cores)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)


class DataWarning(UserWarning):
    """The data is valid, but the model or its predictions may mislead."""


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None or -1 is every usable core, -2 all but one."""
    if n_jobs is None:
        return _usable_cores()
    if type(n_jobs) is not int and not is_integer(n_jobs):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}")
    if n_jobs < 0:
        return max(_usable_cores() + 1 + int(n_jobs), 1)
    if not 0 < n_jobs <= _MAX_THREADS:
        raise ValueError(
            f"n_jobs must be from 1 to {_MAX_THREADS}, or None for every core, not {n_jobs}"
        )
    return int(n_jobs)


def resolve_seed(random_state: RandomState) -> int:
    """A 64-bit seed: the integer itself, a fresh one for None, or one drawn from a generator."""
    if random_state is None:
        return int.from_bytes(os.urandom(8), "little")
    if isinstance(random_state, int | np.integer) and not isinstance(random_state, bool):
        if not 0 <= int(random_state) < _N_SEEDS:
            raise ValueError(f"random_state must be from 0 to 2**64 - 1, not {random_state}")
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    raise TypeError(
        f"random_state must be an integer, a NumPy generator or None, not {random_state!r}"
    )


@contextmanager
def progress_bar(
    progress: Progress, total: int, description: str, unit: str = "tree"
) -> Iterator[Report]:
    """Yield a callback that takes the steps done so far, or None if nothing is to be shown."""
    if not isinstance(progress, bool) and progress != "auto":
        raise ValueError(f'progress must be "auto", True or False, not {progress!r}')
    if progress is False or (progress == "auto" and not _is_interactive()):
        yield None
        return

    due = time.monotonic() + _QUIET_SECONDS
    bar: Any = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif progress is True or time.monotonic() >= due:
            from tqdm.auto import tqdm

            bar = tqdm(
                total=total, initial=done, desc=description, unit=unit, leave=progress is True
            )

    try:
        report(0)
        yield report
        if bar is not None:
            report(total)
    finally:
        if bar is not None:
            bar.close()


@contextmanager
def row_progress(
    progress: Progress, n_rows: int, n_trees: int, description: str
) -> Iterator[Report]:
    """A `progress_bar` that shows rows, for a job that reports its steps as rows times trees."""
    with progress_bar(progress, n_rows, description, unit="row") as report:
        yield None if report is None else lambda done: report(done // n_trees)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the first caller outside rfcv, so that the warning points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("rfcv."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _is_interactive() -> bool:
    """Whether this is a notebook or a terminal."""
    # Loggers and GUIs replace stderr with objects that have no `isatty`.
    is_terminal = getattr(sys.stderr, "isatty", None)
    return "ipykernel" in sys.modules or (is_terminal is not None and is_terminal())

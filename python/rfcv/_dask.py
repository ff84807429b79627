"""Runs fits on a Dask cluster, with the caller's settings. Dask schedules and retries them."""

import functools
import importlib.util
import os
import pickle
import sys
import threading
import time
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any, NamedTuple, Protocol, TextIO, cast

import numpy as np

import rfcv
from rfcv import _core
from rfcv._data.roles import ColumnChoice
from rfcv._fit import FitSpec, Problem, fit_model
from rfcv._fitted import Fitted
from rfcv._runtime import Progress, warn
from rfcv._types import Codes, Report

_POLL_SECONDS = 0.02

# Dask hands tasks to whichever worker is free only if there are more than this many per thread.
_QUEUED_ABOVE = 2

_PIECES_PER_WORKER = 4

# Work is divided before it starts, so plan for at least this many workers: more may join later.
_EXPECTED_WORKERS = 8

_pools: weakref.WeakKeyDictionary[Any, _core.SharedPool] = weakref.WeakKeyDictionary()
_INTERPRETER = uuid.uuid4()


class Cluster:
    """A `dask.distributed.Client`, for the length of one call."""

    def __init__(self, client: Any) -> None:
        distributed = sys.modules.get("distributed")
        if distributed is None or not isinstance(client, distributed.Client) or client.asynchronous:
            raise TypeError(
                f"client must be a synchronous dask.distributed.Client or None, not {client!r}; "
                'Dask comes with pip install "rfcv[dask]"'
            )
        self._client = client
        self._shared: dict[int, tuple[object, Any]] = {}
        self._check_versions()
        self._caller = _CallerSettings.here()

    def _check_versions(self) -> None:
        # A local function is pickled by value, so this also runs on a worker that lacks rfcv.
        def installed() -> str | None:
            try:
                import rfcv
            except ImportError:
                return None
            return rfcv.__version__

        # A worker that is dying does not answer, and one that joins later is checked by its tasks.
        for worker, version in self._client.run(installed, on_error="ignore").items():
            _require_version(rfcv.__version__, version, worker)

    def _count_workers(self) -> int:
        """How many workers to plan for. A cluster of one or none is taken to be starting up."""
        n_joined = len(self._client.nthreads())
        return n_joined if n_joined > 1 else _EXPECTED_WORKERS

    def count_pieces(self) -> int:
        """How many pieces of work keep all the workers busy, late ones too, until near the end."""
        return _PIECES_PER_WORKER * max(self._count_workers(), _EXPECTED_WORKERS)

    def _share(self, value: object) -> Any:
        """A future of `value`, which each worker then fetches once."""
        import dask.config

        if id(value) not in self._shared:
            # Unlike scattered data, the argument of a task outlives the workers that held it.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                future = self._client.submit(_hold, _Parcel.of(value), key=_key("share"))
            self._shared[id(value)] = value, future
        return self._shared[id(value)][1]

    def _submit(
        self, function: Callable[..., object], calls: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """Futures of `function(*call, n_threads, report)`. Futures may stand in for arguments."""
        task = functools.partial(_run_task, rfcv.__version__, self._caller, function)
        key, threads = _key(function.__name__), self._client.nthreads()
        keys = [(key, index) for index in range(len(calls))]
        workers = list(threads)
        if not workers or len(calls) > _QUEUED_ABOVE * sum(threads.values()):
            return list(self._client.map(task, calls, key=keys))
        # Dask would give so few tasks all to the first worker that has the data, so spread them.
        return [
            self._client.submit(
                task,
                call,
                key=key,
                workers=workers[key[1] % len(workers)],
                allow_other_workers=True,
            )
            for key, call in zip(keys, calls, strict=True)
        ]

    def _results(self, futures: list[Any], steps: Sequence[int], report: Report) -> Iterator[Any]:
        """Yields the futures' values in order, and repeats their warnings here.

        It empties `futures` as it goes. If it stops early, it cancels those that remain.
        """
        total = sum(steps)
        try:
            while futures:
                if report is not None:
                    waiting = zip(reversed(futures), reversed(steps), strict=False)
                    report(total - sum(count for future, count in waiting if not future.done()))
                if futures[0].done():
                    done: _TaskResult = futures[0].result().open()
                    for warned in done.warned:
                        warned.repeat()
                    yield done.value
                    futures.pop(0).release()
                else:
                    # Dask's own wait raises on a timeout, and the traceback keeps the data alive.
                    time.sleep(_POLL_SECONDS)
        finally:
            if futures and self._client.status == "running":
                self._client.cancel(futures)

    def fit(
        self,
        problem: Problem,
        spec: FitSpec,
        n_threads: int,
        report: Report,
        earlier: Sequence[_core.Forest],
    ) -> Callable[[Progress], Fitted]:
        """Grows the trees after the `earlier` ones, and returns the function that ends the fit."""
        if spec.model == "auto":
            # Each of its stages needs the last, so one worker takes them all.
            futures = self._submit(_fit_whole, [(self._share(problem), self._share(spec))])
            [fitted] = self._results(futures, [spec.n_steps], report)
            return lambda _: cast("Fitted", fitted)
        forest = TreeRanges(spec.columns, spec.params, None)
        parts = forest.ranges(self.count_pieces(), sum(each.n_trees for each in earlier))
        futures = self._submit_ranges(self._share(problem), [(forest, trees) for trees in parts])
        grown = list(self._results(futures, [stop - start for start, stop in parts], report))
        return fit_model(problem, spec, n_threads, None, [*earlier, *grown]).fitted

    def run(self, job: _Job, units: Sequence[Any], report: Report) -> Iterator[Any]:
        """What `job.run` gives for each unit, in order."""
        shared = self._share(job.on(None)), self._share(job.problem)
        # If the last round of units would leave half the workers idle, that many units are divided
        # into ranges of trees. Otherwise, gathering the trees would cost more than it saves.
        n_workers = self._count_workers()
        n_odd = len(units) % n_workers
        if len(units) >= _PIECES_PER_WORKER * n_workers or 2 * n_odd > n_workers:
            n_odd = 0
        # The forests of the first units, up to the first unit that is not a single forest.
        forests = list(filter(None, takewhile(bool, map(job.only_forest, units[:n_odd]))))
        parts = [
            (each, trees) for each in forests for trees in each.ranges(n_workers // len(forests))
        ]
        grown: dict[int, list[Any]] = {id(forest): [] for forest in forests}
        for (forest, _), future in zip(parts, self._submit_ranges(shared[1], parts), strict=True):
            grown[id(forest)].append(future)
        futures = self._submit(
            _run_unit, [(*shared, *each) for each in zip(units, grown.values(), strict=False)]
        )
        futures += self._submit(_run_unit, [(*shared, unit, []) for unit in units[len(forests) :]])
        return self._results(futures, list(map(job.steps, units)), report)

    def _submit_ranges(
        self, problem: Any, parts: Sequence[tuple[TreeRanges, tuple[int, int]]]
    ) -> list[Any]:
        return self._submit(
            TreeRanges.grow, [(self._share(forest), problem, trees) for forest, trees in parts]
        )


class TreeRanges(NamedTuple):
    """A forest to be grown in ranges of trees. Joined in order, they equal a single fit."""

    columns: ColumnChoice
    params: _core.Params
    rows: Codes | None

    def ranges(self, n_parts: int, first: int = 0) -> list[tuple[int, int]]:
        n_trees = self.params.n_trees - first
        return list(
            pairwise(sorted({first + n_trees * part // n_parts for part in range(n_parts + 1)}))
        )

    def grow(
        self, problem: Problem, trees: tuple[int, int], n_threads: int, report: Report
    ) -> _core.Forest:
        dataset = problem.encoded(self.columns, n_threads, [self.params]).dataset
        return _core.grow_trees(dataset, self.params, self.rows, trees, n_threads, report)


class _Job(Protocol):
    """What a cluster needs of `_validation.job.Job`, which this lower layer cannot import."""

    problem: Problem

    def on(self, problem: Any) -> _Job: ...
    def steps(self, unit: Any) -> int: ...
    def only_forest(self, unit: Any) -> TreeRanges | None: ...
    def run(
        self, unit: Any, n_threads: int, report: Report, grown: Sequence[_core.Forest] = ()
    ) -> Any: ...


def _fit_whole(problem: Problem, spec: FitSpec, n_threads: int, report: Report) -> Fitted:
    return fit_model(problem, spec, n_threads, report).fitted()


def _run_unit(
    job: _Job,
    problem: Problem,
    unit: Any,
    grown: list[_core.Forest],
    n_threads: int,
    report: Report,
) -> Any:
    return job.on(problem).run(unit, n_threads, report, grown)


class _Parcel:
    """A value that travels as one string of bytes, and is unpickled once wherever it is used.

    Dask itself would send arrays as separate buffers, which may arrive misaligned.
    """

    def __init__(self, payload: bytes) -> None:
        self._payload, self._lock = payload, threading.Lock()
        self._value: list[Any] = []

    @classmethod
    def of(cls, value: object) -> _Parcel:
        import cloudpickle

        return cls(cloudpickle.dumps(value))

    def open(self) -> Any:
        with self._lock:
            if not self._value:
                self._value.append(pickle.loads(self._payload))
            return self._value[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._payload,)


class _TaskResult(NamedTuple):
    """A task's value, with its own warnings and those of the tasks that it depended on."""

    value: object
    warned: list[_RecordedWarning]


def _key(name: str) -> str:
    return f"rfcv_{name.strip('_')}-{uuid.uuid4().hex}"


def _require_version(wanted: str, found: str | None, worker: str) -> None:
    if found != wanted:
        raise ValueError(
            f"the Dask worker {worker} has {f'rfcv {found}' if found else 'no rfcv'}, but this "
            f"process has rfcv {wanted}; install that version on every worker"
        )


def _hold(parcel: _Parcel) -> _Parcel:
    """The task that keeps a shared value on the cluster."""
    return parcel


def _opened(argument: Any, warned: list[_RecordedWarning]) -> Any:
    """An argument's value, out of its parcel. Adds the warnings that came with it to `warned`."""
    if type(argument) is list:
        return [_opened(each, warned) for each in argument]
    value = argument.open() if isinstance(argument, _Parcel) else argument
    if not isinstance(value, _TaskResult):
        return value
    warned += value.warned
    return value.value


def _run_task(
    version: str, caller: _CallerSettings, function: Callable[..., object], call: tuple[Any, ...]
) -> _Parcel:
    """Runs on a worker: calls `function` with the caller's settings, on the worker's pool."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    _require_version(version, rfcv.__version__, worker.address)
    key = worker.get_current_task()

    def stop_if_cancelled(_: int) -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            # An error would be final, but the task may be wanted again by the time that it stops.
            raise Reschedule

    # All of a worker's tasks share one pool, so that together they use only its threads.
    n_threads = worker.state.nthreads
    pool = _pools.get(worker) or _pools.setdefault(worker, _core.SharedPool(n_threads))
    with caller.applied() as warned:
        arguments = [_opened(each, warned) for each in call]
        value = pool.call(lambda: function(*arguments, n_threads, stop_if_cancelled))
    return _Parcel.of(_TaskResult(value, warned))


def _process_id() -> tuple[uuid.UUID, int]:
    """Identifies this process. Machines share process ids, and a forked child shares the UUID."""
    return _INTERPRETER, os.getpid()


@dataclass(frozen=True)
class _RecordedWarning:
    """A warning from a worker. It travels in parts, since some warnings cannot be unpickled."""

    category: type[Warning]
    text: str
    attributes: dict[str, Any]
    filename: str
    lineno: int
    module: str

    def repeat(self) -> None:
        """Raise it in this process, where the caller's filters apply."""
        # rfcv's warnings point at the line that called it, which on a worker is Dask's.
        if self.module.partition(".")[0] in ("dask", "distributed"):
            warn(self.text, self.category)
            return
        message = self.category.__new__(self.category, self.text)
        vars(message).update(self.attributes)
        # Python notes in this registry which of a module's warnings it has already shown.
        home = sys.modules.get(self.module, sys.modules[__name__])
        registry = vars(home).setdefault("__warningregistry__", {})
        warnings.warn_explicit(
            message, self.category, self.filename, self.lineno, self.module, registry
        )


class _Recorder:
    """Records each thread's warnings apart.

    `warnings.catch_warnings` acts on the whole process, so tasks that overlap share one: the
    first to start enters it, and the last to end leaves it.
    """

    def __init__(self) -> None:
        self._lock, self._catching = threading.Lock(), ExitStack()
        self._by_thread: dict[int, list[_RecordedWarning]] = {}
        self._show = warnings.showwarning

    @contextmanager
    def recording(self, warned: list[_RecordedWarning]) -> Iterator[None]:
        with self._lock:
            if not self._by_thread:
                self._catching.enter_context(warnings.catch_warnings(action="always"))
                self._show, warnings.showwarning = warnings.showwarning, self._record
            self._by_thread[threading.get_ident()] = warned
        try:
            yield
        finally:
            with self._lock:
                del self._by_thread[threading.get_ident()]
                if not self._by_thread:
                    self._catching.close()

    def _record(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        warned = self._by_thread.get(threading.get_ident())
        if warned is None:
            self._show(message, category, filename, lineno, file, line)
            return
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename != filename:
            frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        warned.append(
            _RecordedWarning(category, str(message), vars(message), filename, lineno, module)
        )


_recorder = _Recorder()


@dataclass(frozen=True)
class _CallerSettings:
    """The settings of the calling thread that can change what an estimator does."""

    process: tuple[uuid.UUID, int]
    numpy_errors: dict[str, Any]
    sklearn_config: dict[str, Any] | None

    @classmethod
    def here(cls) -> _CallerSettings:
        sklearn = sys.modules.get("sklearn")
        return cls(_process_id(), dict(np.geterr()), sklearn.get_config() if sklearn else None)

    @contextmanager
    def applied(self) -> Iterator[list[_RecordedWarning]]:
        """Apply the settings to this thread, and yield a list that collects its warnings."""
        warned: list[_RecordedWarning] = []
        # In the caller's own process, warnings reach it without help.
        recording = nullcontext() if self.process == _process_id() else _recorder.recording(warned)
        with self._sklearn_context(), np.errstate(**self.numpy_errors), recording:
            yield warned

    def _sklearn_context(self) -> AbstractContextManager[object]:
        # A worker that runs only rfcv's models need not have scikit-learn, or the same version.
        if self.sklearn_config is None or importlib.util.find_spec("sklearn") is None:
            return nullcontext()
        import sklearn

        known = self.sklearn_config.keys() & sklearn.get_config().keys()
        context: AbstractContextManager[object] = sklearn.config_context(
            **{name: self.sklearn_config[name] for name in known}
        )
        return context

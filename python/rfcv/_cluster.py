"""Runs pieces of work on a Dask cluster. Dask schedules and retries them."""

from __future__ import annotations

import functools
import pickle
import sys
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import rfcv
from rfcv import _core
from rfcv._caller import Caller, Warned

_POLL_SECONDS = 0.02
# Dask queues tasks for whichever worker is free only if there are more than this many a thread.
_QUEUED_ABOVE = 2
PIECES_PER_WORKER = 4
# Work is cut before it starts, so it is cut for this many workers even if fewer have joined yet.
_EXPECTED_WORKERS = 8

_pools: weakref.WeakKeyDictionary[Any, _core.SharedPool] = weakref.WeakKeyDictionary()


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


class _Done(NamedTuple):
    """What a task gives, with the warnings of that task and of those that it took values from."""

    value: object
    warned: list[Warned]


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
        self._caller = Caller.here()

    def _check_versions(self) -> None:
        # As a local function it travels by value, so it also runs where rfcv is missing.
        def installed() -> str | None:
            try:
                import rfcv
            except ImportError:
                return None
            return rfcv.__version__

        # A worker that is dying does not answer, and one that joins later is checked by its tasks.
        for worker, version in self._client.run(installed, on_error="ignore").items():
            _require_version(rfcv.__version__, version, worker)

    def count_workers(self) -> int:
        """How many workers to plan for. A cluster of one or none is taken to be starting up."""
        n_joined = len(self._client.nthreads())
        return n_joined if n_joined > 1 else _EXPECTED_WORKERS

    def count_pieces(self) -> int:
        """How many pieces of work keep all the workers busy, late ones too, until near the end."""
        return PIECES_PER_WORKER * max(self.count_workers(), _EXPECTED_WORKERS)

    def share(self, value: object) -> Any:
        """A future of `value`, which each worker then fetches once."""
        import dask.config

        if id(value) not in self._shared:
            # Unlike scattered data, the argument of a task outlives the workers that held it.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                future = self._client.submit(_hold, _Parcel.of(value), key=_key("share"))
            self._shared[id(value)] = value, future
        return self._shared[id(value)][1]

    def submit(
        self, function: Callable[..., object], calls: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """Futures of `function(*call, n_threads, report)`. Futures may stand in for arguments."""
        task = functools.partial(_work, rfcv.__version__, self._caller, function)
        key, threads = _key(function.__name__), self._client.nthreads()
        keys = [(key, index) for index in range(len(calls))]
        workers = list(threads)
        if not workers or len(calls) > _QUEUED_ABOVE * sum(threads.values()):
            return list(self._client.map(task, calls, key=keys))
        # Dask would leave so few tasks with the one worker that has the data first.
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

    def results(
        self, futures: list[Any], steps: Sequence[int], report: Callable[[int], None] | None
    ) -> Iterator[Any]:
        """The results in order. It empties `futures`, and cancels the rest if it is cut short."""
        total = sum(steps)
        try:
            while futures:
                if report is not None:
                    waiting = zip(reversed(futures), reversed(steps), strict=False)
                    report(total - sum(count for future, count in waiting if not future.done()))
                if futures[0].done():
                    done: _Done = futures[0].result().open()
                    for warned in done.warned:
                        warned.repeat()
                    yield done.value
                    futures.pop(0).release()
                else:
                    # A wait that timed out would raise, and its traceback keep the data alive.
                    time.sleep(_POLL_SECONDS)
        finally:
            if futures and self._client.status == "running":
                self._client.cancel(futures)


def _key(name: str) -> str:
    return f"rfcv_{name.strip('_')}-{uuid.uuid4().hex}"


def _require_version(wanted: str, found: str | None, worker: str) -> None:
    if found != wanted:
        raise ValueError(
            f"the Dask worker {worker} has {f'rfcv {found}' if found else 'no rfcv'}, but this "
            f"process has rfcv {wanted}; install that version on every worker"
        )


def _hold(parcel: _Parcel) -> _Parcel:
    return parcel


def _opened(argument: Any, warned: list[Warned]) -> Any:
    if type(argument) is list:
        return [_opened(each, warned) for each in argument]
    value = argument.open() if isinstance(argument, _Parcel) else argument
    if not isinstance(value, _Done):
        return value
    warned += value.warned
    return value.value


def _work(
    version: str, caller: Caller, function: Callable[..., object], call: tuple[Any, ...]
) -> _Parcel:
    from distributed import Reschedule, get_worker

    worker = get_worker()
    _require_version(version, rfcv.__version__, worker.address)
    key = worker.get_current_task()

    def stop_if_cancelled(_: int) -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            # Not an error, since the task may be wanted again by the time that this lands.
            raise Reschedule

    # All of a worker's tasks share one pool, so that together they keep to its allowance.
    n_threads = worker.state.nthreads
    pool = _pools.get(worker) or _pools.setdefault(worker, _core.SharedPool(n_threads))
    with caller.imitated() as warned:
        arguments = [_opened(each, warned) for each in call]
        value = pool.call(lambda: function(*arguments, n_threads, stop_if_cancelled))
    return _Parcel.of(_Done(value, warned))

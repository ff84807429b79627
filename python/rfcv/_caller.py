"""Carries a caller's settings to a task on a worker, and the task's warnings back."""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from rfcv._warnings import warn

_INTERPRETER = uuid.uuid4()


def _process() -> tuple[uuid.UUID, int]:
    """Machines share process ids, and a forked child shares the UUID, so it takes both."""
    return _INTERPRETER, os.getpid()


@dataclass(frozen=True)
class Warned:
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
        self._by_thread: dict[int, list[Warned]] = {}
        self._show = warnings.showwarning

    @contextmanager
    def recording(self, warned: list[Warned]) -> Iterator[None]:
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
        warned.append(Warned(category, str(message), vars(message), filename, lineno, module))


_recorder = _Recorder()


@dataclass(frozen=True)
class Caller:
    """The settings of the calling thread that can change what an estimator does."""

    process: tuple[uuid.UUID, int]
    numpy_errors: dict[str, Any]
    sklearn_config: dict[str, Any] | None

    @classmethod
    def here(cls) -> Caller:
        sklearn = sys.modules.get("sklearn")
        return cls(_process(), dict(np.geterr()), sklearn.get_config() if sklearn else None)

    @contextmanager
    def imitated(self) -> Iterator[list[Warned]]:
        """Apply the settings to this thread, and yield a list that collects its warnings."""
        warned: list[Warned] = []
        # In the caller's own process, warnings reach it without help.
        recording = nullcontext() if self.process == _process() else _recorder.recording(warned)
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

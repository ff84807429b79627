"""Writing a model to a file."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path

from rfcv import _core
from rfcv._models._base import Model
from rfcv._models._description import describe
from rfcv._models._out_of_bag import OutOfBag
from rfcv._models._protocol import parameter_defaults
from rfcv._models._saved_params import params_to_json
from rfcv._running import thread_count


class Saving(Model):
    """`save`, for all four models."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `rfcv.load` reads without running any code from it.

        An earlier file at `path` is replaced at once, or left as it was if saving fails.

        The file leaves out each row's out-of-bag prediction and ``estimators_samples_``, which
        pickle keeps. A selector is saved as the columns that it chose, and a NumPy generator as
        None. A ``cp_cv`` that holds arrays or another library's splitter must be set again before
        another fit.

        Examples
        --------
        >>> import tempfile
        >>> import rfcv
        >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tree.save(f"{folder}/tree.rfcv")
        ...     rfcv.load(f"{folder}/tree.rfcv").predict([[2]])
        array([30.])
        """
        fitted = self._state
        # A user's subclass is saved as the model that it extends.
        kind = next(k for k in type(self).__mro__ if k.__module__.startswith("rfcv._models."))
        params = {name: getattr(self, name) for name in parameter_defaults(kind)}
        oob = None if fitted.oob is None else OutOfBag(fitted, self._threshold(fitted))._summary()
        description = {
            "written_by": _core.__version__,
            "model": kind.__name__,
            "params": params_to_json(params, fitted),
            **describe(fitted, oob),
        }
        text = json.dumps(description, allow_nan=False, separators=(",", ":"))
        n_threads = thread_count(self.n_jobs)
        _write_atomically(
            path, _core.encode_model(text, fitted.forest, fitted.quantiles, n_threads)
        )


def _write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}, which is not a regular file")
    try:
        # In a folder of its own the draft gets a new file's usual permissions, not mkstemp's.
        with tempfile.TemporaryDirectory(prefix=".rfcv-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error

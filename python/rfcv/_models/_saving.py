"""Writing a model to a file."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import uuid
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

        An earlier file at `path` is replaced at once, or left as it was if saving fails. The
        new file keeps its permissions, and its owner and group where the system allows.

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
        # That module imports the models, which import this one.
        from rfcv._models._loading import MODELS

        fitted = self._state
        # A user's subclass is saved as the model that it extends.
        kind = next(base for base in type(self).__mro__ if base in MODELS.values())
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
    # Made beside the target, and not by `tempfile`, the draft gets the access of any new file.
    draft = target.with_name(f".rfcv-{uuid.uuid4().hex}")
    try:
        replaces = target.exists()
        # Until it has an earlier file's access, which may be narrow, only we can open the draft.
        mode = 0o600 if replaces else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if replaces:
                _copy_access(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _copy_access(source: Path, draft: Path) -> None:
    if sys.platform != "win32":
        status = source.stat()
        # A member of the group may set it, but only root may give a file to another owner.
        with contextlib.suppress(OSError):
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    # This copies Linux's access lists as well as the mode. Writing then sets the time anew.
    shutil.copystat(source, draft)

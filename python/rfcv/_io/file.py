"""Writing a model's file safely, and reading it without trusting it."""

import contextlib
import json
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rfcv import _core
from rfcv._data.targets import Task, task_of_outputs
from rfcv._fit import ModelKind
from rfcv._fitted import Fitted, OutOfBagSummary
from rfcv._io.description import (
    describe_fitted,
    params_from_json,
    params_to_json,
    read_fitted,
    require,
)
from rfcv._runtime import thread_count

# What Python raises on meeting a JSON value of the wrong type, size or depth.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError)


class SavedClass(NamedTuple):
    """An estimator class that a file may name, with the facts that the file is checked against."""

    task: Task
    model: ModelKind
    score_name: str
    make: Callable[[dict[str, Any], Fitted], Any]
    """Makes a fitted estimator from its parameters and what it has learned."""


def save_model(
    path: str | os.PathLike[str],
    class_name: str,
    params: dict[str, Any],
    fitted: Fitted,
    oob: OutOfBagSummary | None,
    n_threads: int,
) -> None:
    description = {
        "written_by": _core.__version__,
        "model": class_name,
        "params": params_to_json(params, fitted),
        **describe_fitted(fitted, oob),
    }
    text = json.dumps(description, allow_nan=False, separators=(",", ":"))
    write_atomically(path, _core.encode_model(text, fitted.forest, fitted.quantiles, n_threads))


def load_model(path: str | os.PathLike[str], classes: Mapping[str, SavedClass]) -> Any:
    try:
        return _assemble(*_core.decode_model(_read(Path(path)), thread_count(None)), classes)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot save to {os.fspath(path)!r}, which is not a regular file")
    # `tempfile` would make the draft private. Made here, it gets the permissions of any new file.
    draft = target.with_name(f".rfcv-{uuid.uuid4().hex}")
    try:
        replaces = target.exists()
        # The file that it replaces may be private, so the draft is too until it has that access.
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


def _read(path: Path) -> bytes:
    """The file's bytes, unless its header shows that it holds no model."""
    with path.open("rb") as file:
        start, status = file.read(_core.HEADER_LENGTH), os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            # A pipe has no length, and cannot be read twice.
            _core.check_header(start, None)
            return start + file.read()
        _core.check_header(start, status.st_size)
        _core.ensure_memory(status.st_size, "load the model on a larger machine")
        file.seek(0)
        return file.read(status.st_size)


def _assemble(
    text: str,
    forest: _core.Forest,
    quantiles: _core.Quantiles | None,
    classes: Mapping[str, SavedClass],
) -> Any:
    is_newer = False
    try:
        description = json.loads(text)
        is_newer = _release(description.get("written_by", "")) > _release(_core.__version__)
        kind, fitted = classes[description["model"]], read_fitted(description, forest, quantiles)
        require(fitted.criterion in _core.criteria(kind.task), "its criterion is unknown")
        require(kind.task == task_of_outputs(fitted.outputs), "its trees are for the other task")
        require(kind.model != "tree" or forest.n_trees == 1, "a single tree's file holds several")
        is_auto = kind.model == "auto"
        require(is_auto or not forest.is_blended, "its kind of model has no weighted trees")
        require(is_auto == bool(fitted.trials), "its candidates do not suit its kind of model")
        lacks_score = isinstance(fitted.oob, OutOfBagSummary) and (
            kind.score_name not in fitted.oob.metrics
        )
        require(not lacks_score, "its out-of-bag score is missing")
        return kind.make(params_from_json(description["params"], fitted.classes), fitted)
    except (ValueError, *_MALFORMED) as error:
        if is_newer:
            raise ValueError(
                "the model file is from a newer rfcv: it describes a model or a parameter "
                f"that this release does not know ({error!r}); upgrade rfcv"
            ) from error
        what = (
            error if isinstance(error, ValueError) else f"its description is malformed ({error!r})"
        )
        raise ValueError(f"the file does not hold a valid model: {what}") from error


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]

"""Reading a model from a file."""

from __future__ import annotations

import json
import os
import re
import stat
from pathlib import Path
from typing import Any

from rfcv import _core
from rfcv._models._base import Model
from rfcv._models._description import read_fitted, require
from rfcv._models._fitted import OutOfBagSummary
from rfcv._models._forest import RandomForest, RandomForestClassifier, RandomForestRegressor
from rfcv._models._saved_params import params_from_json
from rfcv._models._tree import DecisionTreeClassifier, DecisionTreeRegressor
from rfcv._running import thread_count

MODELS: dict[str, type[Model]] = {
    kind.__name__: kind
    for kind in (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
}
"""The classes that a file can hold, by the name that it gives."""

# What Python raises on meeting a JSON value of the wrong type, size or depth.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote.

    The file is checked in full, and no code in it is ever run, so it may come from anywhere.

    Returns
    -------
    A fitted model of the class that was saved.

    Raises
    ------
    ValueError
        If the file is no model file, or is cut short, damaged, invalid or from a newer release.
        The message says which.
    """
    try:
        return _assemble(*_core.decode_model(_read(Path(path)), thread_count(None)))
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error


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


def _assemble(text: str, forest: _core.Forest, quantiles: _core.Quantiles | None) -> Model:
    is_newer = False
    try:
        description = json.loads(text)
        is_newer = _release(description.get("written_by", "")) > _release(_core.__version__)
        kind, fitted = MODELS[description["model"]], read_fitted(description, forest, quantiles)
        require(fitted.criterion in kind._criteria.values(), "its criterion is unknown")
        is_classifier = kind._task == "classification"
        require(is_classifier == (fitted.classes is not None), "its trees are for the other task")
        is_forest = issubclass(kind, RandomForest)
        require(is_forest or forest.n_trees == 1, "a single tree's file holds several")
        lacks_score = isinstance(fitted.oob, OutOfBagSummary) and (
            kind._score_name not in fitted.oob.metrics
        )
        require(not lacks_score, "its out-of-bag score is missing")
        model = kind(**params_from_json(description["params"], fitted.classes))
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
    model._fitted = fitted
    return model


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]

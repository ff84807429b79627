"""Rows with known targets, ready to score a fitted model's outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rfcv import _core
from rfcv._data import Data, Labels, Table, encode
from rfcv._scoring import Scorer, Scores, Threshold, predicted_codes, with_all_classes
from rfcv._types import Codes, Floats


@dataclass(frozen=True, eq=False)
class Evaluation:
    data: Data
    source: _core.Source
    scorer: Scorer
    threshold: Threshold | None

    def score(self, outputs: Floats) -> Scores:
        """A class that the model never saw has probability 0."""
        target, labels = self.data.target, None
        if target.classes is not None:
            labels = predicted_codes(outputs, self.threshold)
            outputs = with_all_classes(outputs, range(outputs.shape[1]), target.n_classes)
        return self.scorer.score(target.values, outputs, self.data.weights, labels=labels)


def call_predict(model: Any, X: Table, data: Data) -> tuple[Floats | None, Codes | None]:
    """What any estimator's public methods say of `X`, the features of `data`.

    The first part is (rows, outputs), or None for a classifier without probabilities. The second
    is a classifier's own choice of class. Both are in terms of all the data's classes.
    """
    name, classes = type(model).__name__, data.target.classes
    if classes is None:
        return _numbers(model.predict(X), (data.n_rows, 1), f"{name}.predict"), None
    labels = _codes(model.predict(X), classes, name)
    if not hasattr(model, "predict_proba"):
        return None, labels
    known = _codes(model.classes_, classes, name)
    proba = _numbers(model.predict_proba(X), (data.n_rows, len(known)), f"{name}.predict_proba")
    return with_all_classes(proba, known, len(classes)), labels


def _numbers(given: Any, shape: tuple[int, int], method: str) -> Floats:
    values = np.asarray(given, np.float64)
    if values.shape[:1] != shape[:1] or values.size != shape[0] * shape[1]:
        raise ValueError(f"{method} gave shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{method} gave NaN or infinity, which cannot be scored")
    return values.reshape(shape)


def _codes(given: Any, classes: Labels, name: str) -> Codes:
    found = encode(np.asarray(given).reshape(-1), f"what {name} predicted", keep_spelling=True)
    labels = found.labels.values
    codes = classes.positions(labels)
    if (codes < 0).any():
        raise ValueError(
            f"{name} predicted {labels[codes.argmin()]!r}, which is not a class of y; "
            "if it is a regressor, derive it from scikit-learn's RegressorMixin"
        )
    return codes.astype(np.uint32)[found.codes]

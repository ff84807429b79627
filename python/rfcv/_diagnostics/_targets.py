"""Targets that a reader misread, or that belong to the other task."""

from __future__ import annotations

import json

import numpy as np
import polars as pl

from rfcv._data import (
    USE_A_REGRESSOR,
    Advice,
    Labels,
    Target,
    Vector,
    Weights,
    encode,
    holds_text,
    is_missing_mark,
    listed,
)
from rfcv._diagnostics._text_columns import FEW_VALUES, remedy_for_numbers
from rfcv._warnings import DataWarning, warn


def refuse_misread_numbers(vector: Vector, what: str, name: str, advice: Advice) -> None:
    """Raises if a column that has to hold numbers holds them as text. `name` is its header."""
    if holds_text(vector):
        labels = encode(vector, what, allow_missing=True, keep_spelling=True).labels
        if (remedy := remedy_for_numbers(name, labels.values.tolist(), advice)) is not None:
            raise ValueError(f"{what} holds numbers as text. To use them, {remedy}")


def check_classes(target: Target, weights: Weights, what: str, advice: Advice) -> None:
    """Looks for classes that are really missing values, or really amounts."""
    classes, counts = target.classes, target.class_counts(weights)
    assert classes is not None
    if holds_text(classes.values[:1]):
        _refuse_missing_marks(classes, counts, what, advice)
    if len(classes) > FEW_VALUES:
        _check_for_amounts(classes, counts, what)


def _refuse_missing_marks(classes: Labels, counts: np.ndarray, what: str, advice: Advice) -> None:
    """A rare class such as "NA" or "?" is refused, unless its type says that it is meant."""
    if classes.dtype not in (None, pl.String):
        return
    texts = classes.values.tolist()
    is_rare = counts < counts.mean() / 2
    marks = [
        text for text, rare in zip(texts, is_rare, strict=True) if rare and is_missing_mark(text)
    ]
    # Beside "EU", the class "NA" is North America.
    if marks == ["NA"] and any(text != "NA" and len(text) > 1 and text.isupper() for text in texts):
        return
    if marks:
        cells = json.dumps(marks)
        raise ValueError(
            f"{what} holds {listed(marks)}. If that means missing, "
            f"{advice.mark_missing.format(cells)} and drop those rows; if it is a class, "
            f"{advice.to_category}"
        )


def _check_for_amounts(classes: Labels, counts: np.ndarray, what: str) -> None:
    n_rows, values = int(counts.sum()), classes.values
    message = (
        f"{what} has {len(classes):,} distinct values in {n_rows:,} rows, so it looks continuous. "
        f"{USE_A_REGRESSOR}"
    )
    # The codes of classes are consecutive, or else they recur. Amounts such as prices do neither.
    kind = values.dtype.kind
    step = (float(values[-1]) - float(values[0])) / len(values) if kind in "iuf" else 0
    is_scattered = step > 2 and (counts == 1).mean() >= 1 / 2
    if len(classes) > n_rows // 3 and (is_scattered or (kind == "f" and step > 1.25)):
        raise ValueError(f"{message}. If they are classes, cast them to text")
    if is_scattered or len(classes) > 0.9 * n_rows:
        warn(message, DataWarning)

"""Which class is the positive one, and which one a row is predicted to be."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data import Labels, listed
from rfcv._types import Floats

Classes: TypeAlias = Sequence[Any] | NDArray[Any]
"""The labels, in the order of their codes."""

Threshold: TypeAlias = tuple[int, float]
"""A class's code, and the probability from which it is predicted."""


def predicted_codes(
    proba: NDArray[np.float64], threshold: Threshold | None = None
) -> NDArray[np.uint32]:
    """Each row's class: by the threshold, or else the first of the most probable."""
    return _core.predicted_codes(np.ascontiguousarray(proba, np.float64), threshold)


def with_all_classes(values: Floats, codes: Any, n_classes: int | None) -> Floats:
    """Probabilities of the classes `codes`, with 0 for the others."""
    if n_classes is None or np.array_equal(codes, range(n_classes)):
        return values
    padded = np.zeros((len(values), n_classes))
    padded[:, codes] = values
    return padded


def resolve_threshold(threshold: object, classes: Classes) -> Threshold | None:
    """Check a classifier's `threshold` parameter against its classes."""
    if threshold is None:
        return None
    labels = np.asarray(classes).tolist()
    if not isinstance(threshold, Mapping) or len(threshold) != 1:
        kind = ValueError if isinstance(threshold, Mapping) else TypeError
        raise kind(
            "threshold must name one class and the probability from which to predict it, "
            f"such as {{{labels[-1]!r}: 0.2}}, not {threshold!r}"
        )
    if len(labels) != 2:
        raise ValueError(
            f"threshold needs exactly two classes, and the target has {len(labels)}; "
            "leave it as None to predict the most probable"
        )
    [(label, probability)] = threshold.items()
    if isinstance(probability, bool) or not isinstance(probability, Real):
        raise TypeError(f"threshold must give a probability, not {probability!r}")
    if not 0 <= float(probability) <= 1:
        raise ValueError(f"threshold must give a probability from 0 to 1, not {probability}")
    return _code_of(label, classes, "threshold"), float(probability)


def positive_code(pos_label: object, classes: Classes, needed_by: str) -> int:
    """The code of `pos_label`, which may be left out only for labels such as 0 and 1."""
    if pos_label is not None:
        return _code_of(pos_label, classes, "pos_label")
    if (evident := evident_positive(classes)) is not None:
        return evident
    raise ValueError(
        f"{needed_by} depends on which class is the positive one: "
        f"set pos_label to one of {listed(np.asarray(classes).tolist())}"
    )


def evident_positive(classes: Classes) -> int | None:
    """The code of the positive class, for labels such as 0 and 1."""
    labels = np.asarray(classes).tolist()
    return len(labels) - 1 if labels in ([0, 1], [-1, 1], [1]) else None


def _code_of(label: Any, classes: Classes, parameter: str) -> int:
    if np.ndim(label) != 0:
        raise TypeError(f"{parameter} must name one class, not {label!r}")
    return Labels(np.asarray(classes)).code_of(label, parameter)

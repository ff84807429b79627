"""What the held-out errors show, row by row, that a mean score hides."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rfcv._data import Data, Target
from rfcv._types import Codes, Floats

# Among fewer rows, ordinary noise often gives one of them most of the error.
_LEAST_ROWS = 20
_NEGLIGIBLE_SHARE_OF_VARIANCE = 0.01


class Errors(NamedTuple):
    """The held-out rows of all splits, one split after another."""

    rows: Codes
    losses: Floats
    labels: Codes | None
    """The predicted classes, or None for a regressor."""


class Outlier(NamedTuple):
    """A row that makes most of the squared error."""

    row: int
    target: float
    share: float


def squared_errors(target: Target, values: Floats | None, labels: Codes | None) -> Floats:
    """Each row's squared error: of its number, its probabilities, or else its label."""
    truth = target.values
    if values is None:
        return np.asarray(labels != truth, np.float64)
    if target.classes is None:
        return np.asarray((values[:, 0] - truth) ** 2)
    of_truth = values[np.arange(len(truth)), truth]
    return np.asarray(np.einsum("ij,ij->i", values, values) - 2 * of_truth + 1)


def never_predicted(data: Data, errors: Errors) -> list[int]:
    """The codes of the classes that some held-out row has, and none is given."""
    if errors.labels is None:
        return []
    n_true, n_predicted = (
        np.bincount(codes, minlength=data.target.n_classes or 0)
        for codes in (data.target.values[errors.rows], errors.labels)
    )
    codes: list[int] = np.flatnonzero((n_true > 0) & (n_predicted == 0)).tolist()
    return codes


def outlier(data: Data, errors: Errors) -> Outlier | None:
    """The row that makes most of a regressor's squared error, unless that error is negligible."""
    if errors.labels is not None or len(errors.rows) < _LEAST_ROWS:
        return None
    weights = np.ones(len(errors.rows)) if data.weights is None else data.weights[errors.rows]
    weights = weights / weights.sum()
    by_row = np.bincount(errors.rows, errors.losses * weights)
    row, total = int(by_row.argmax()), by_row.sum()
    if not by_row[row] > total / 2:
        return None
    truth = data.target.values[errors.rows]
    variance = weights @ (truth - weights @ truth) ** 2
    if np.ptp(truth) == 0 or total < _NEGLIGIBLE_SHARE_OF_VARIANCE * variance:
        return None
    return Outlier(row, float(data.target.values[row]), float(by_row[row] / total))

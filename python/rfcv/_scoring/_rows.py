"""Predictions as the core takes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfcv._types import Codes, Floats


class Scored(NamedTuple):
    """The rows that count, in contiguous arrays. A regressor's predictions are 1-D."""

    truth: NDArray[Any]
    predictions: Floats | None
    labels: Codes | None
    weights: Floats | None


def scored_rows(
    classifies: bool,
    truth: NDArray[Any],
    predictions: Floats | None,
    labels: Codes | None,
    weights: Floats | None,
    skip_missing: bool = False,
) -> Scored:
    """Leave out the rows of weight 0 and, if asked, those without a prediction."""
    kept = None
    if weights is not None:
        weights = np.ascontiguousarray(weights, np.float64)
        kept = weights != 0
    if labels is not None:
        labels = np.ascontiguousarray(labels, np.uint32)
    if predictions is not None:
        predictions = np.ascontiguousarray(predictions, np.float64)
        if not classifies:
            predictions = predictions.reshape(-1)
        if skip_missing:
            predicted = ~np.isnan(predictions[:, 0] if classifies else predictions)
            kept = predicted if kept is None else kept & predicted
    truth = np.ascontiguousarray(truth, np.uint32 if classifies else np.float64)
    if kept is None or kept.all():
        return Scored(truth, predictions, labels, weights)
    return Scored(
        truth[kept],
        None if predictions is None else predictions.compress(kept, axis=0),
        None if labels is None else labels[kept],
        None if weights is None else weights[kept],
    )

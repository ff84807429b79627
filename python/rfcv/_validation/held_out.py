"""The held-out rows of a validation, with their predictions."""

from collections.abc import Sequence

import numpy as np

from rfcv._data.roles import Data
from rfcv._scoring.predictions import Predicted
from rfcv._types import Codes
from rfcv._validation.job import FoldResult


class HeldOutRows:
    """The held-out rows of all splits, one split after another, with their predictions.

    It takes the predictions out of `results`, so that they are not kept twice.
    """

    def __init__(self, data: Data, results: Sequence[FoldResult]) -> None:
        parts = [result.predicted for result in results if result.predicted is not None]
        self.rows: Codes = np.concatenate([r.rows for r in results if r.rows is not None])
        self.target = data.target.take(self.rows)
        self.weights = (
            data.weights[self.rows] if data.weights is not None and data.is_weighted else None
        )
        self.groups = None if data.groups is None else data.groups.take(self.rows)
        self.predicted = Predicted.joined(parts, data.target.classes is not None)
        quantiles = [result.quantiles for result in results if result.quantiles is not None]
        self.quantiles = np.concatenate(quantiles) if quantiles else None
        for result in results:
            result.rows = result.predicted = result.quantiles = None

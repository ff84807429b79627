"""Losses that each row has on its own, as the bootstrap estimators need them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcv import _core
from rfcv._scoring._labels import Classes, Threshold, predicted_codes
from rfcv._scoring._rows import Scored, scored_rows
from rfcv._types import Codes, Floats

_OF_CLASSES = {"misclassification": "misclassification", "brier": "brier", "log_loss": "log_loss"}
_OF_VALUES = {"squared_error": "mse", "absolute_error": "mae", "mse": "mse", "mae": "mae"}


class Loss:
    """A loss by name; None is misclassification, or squared error where `classes` is None."""

    def __init__(self, name: str | None, classes: Classes | None) -> None:
        known = _OF_VALUES if classes is None else _OF_CLASSES
        self.name = next(iter(known)) if name is None else name
        if not isinstance(self.name, str) or self.name not in known:
            task = "regressor" if classes is None else "classifier"
            raise ValueError(f"the loss of a {task} is one of {', '.join(known)}, not {name!r}")
        self._kind = known[self.name]
        self._n_classes = 0 if classes is None else len(classes)
        self.needs_proba = self._kind in ("brier", "log_loss")

    def per_row(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
    ) -> Floats:
        """Each row's loss. The arguments are those of `Scorer.score`."""
        rows = scored_rows(self._n_classes > 0, truth, predictions, labels, None)
        if self._kind == "misclassification":
            return np.asarray(rows.truth != self._labels(rows, threshold), np.float64)
        losses = _core.probability_losses if self.needs_proba else _core.value_losses
        return losses(self._kind, rows.truth, self._predictions(rows))

    def no_information(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        weights: Floats | None = None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
    ) -> float:
        """The mean loss over all pairings of one row's truth with any row's prediction."""
        rows = scored_rows(self._n_classes > 0, truth, predictions, labels, weights)
        if self._kind == "misclassification":
            labels = self._labels(rows, threshold)
            return _core.no_information_of_labels(rows.truth, labels, self._n_classes, rows.weights)
        rate = (
            _core.no_information_of_probabilities
            if self.needs_proba
            else _core.no_information_of_values
        )
        return rate(self._kind, rows.truth, self._predictions(rows), rows.weights)

    def _labels(self, rows: Scored, threshold: Threshold | None) -> Codes:
        if rows.labels is not None:
            return rows.labels
        return predicted_codes(self._predictions(rows), threshold)

    def _predictions(self, rows: Scored) -> Floats:
        if rows.predictions is None:
            raise ValueError(
                f"the loss {self.name!r} needs predict_proba, which this model lacks; "
                "use 'misclassification'"
            )
        return rows.predictions

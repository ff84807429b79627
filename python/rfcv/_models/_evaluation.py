"""Rows with known targets, ready to score a fitted model's outputs."""

from __future__ import annotations

from dataclasses import dataclass

from rfcv import _core
from rfcv._data import Data
from rfcv._scoring import Scorer, Scores, Threshold, predicted_codes, with_all_classes
from rfcv._types import Floats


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

"""Scores each of several targets, and takes the mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcv._data.roles import Data
from rfcv._data.several import Several
from rfcv._data.targets import Outputs
from rfcv._scoring.metrics import BuiltIn, Scoring
from rfcv._scoring.predictions import Threshold, of_target, weighted_mean
from rfcv._scoring.scorer import Scorer, Scores
from rfcv._types import Codes, Floats


class SeveralScorer(Scorer):
    """Gives each metric's mean under its own name, and one target's score as ``rmse[price]``."""

    def __init__(self, scoring: Scoring, several: Several, pos_label: object = None) -> None:
        if pos_label is not None:
            raise ValueError("each of several targets is scored on its yes; leave pos_label out")
        super().__init__(scoring, None if several.answers is None else [0, 1])
        self._several, self.positive = several, None if several.answers is None else 1
        metrics = dict(self._metrics)
        for name, metric in metrics.items():
            if isinstance(metric, BuiltIn) and metric.name.endswith("_weighted"):
                raise ValueError(
                    f"scoring={name!r} weighs classes, not targets; use its _macro form"
                )
            if isinstance(metric, BuiltIn):
                # As in scikit-learn, a macro mean is then over the targets and not the classes.
                metrics[name] = metric._replace(name=metric.name.removesuffix("_macro"))
        self._set_metrics(metrics, self.ranking)

    @property
    def parts(self) -> list[str]:
        return [f"{metric}[{target}]" for metric in self.names for target in self._several.names]

    def score(
        self,
        truth: NDArray[Any],
        predictions: Floats | None,
        weights: Floats | None = None,
        *,
        threshold: Threshold | None = None,
        labels: Codes | None = None,
        skip_missing: bool = False,
    ) -> Scores:
        assert predictions is not None
        by_target = {}
        for index, target in enumerate(self._several.names):
            own = of_target(predictions, index, self._several).values
            by_target[target] = super().score(
                truth[:, index], own, weights, skip_missing=skip_missing
            )
        means, parts = Scores({}, {}), dict[str, float | None]()
        for metric in self.names:
            values = {target: each.values[metric] for target, each in by_target.items()}
            parts |= {f"{metric}[{target}]": value for target, value in values.items()}
            if undefined := [target for target, value in values.items() if value is None]:
                reason = by_target[undefined[0]].reasons[metric]
                means.values[metric], means.reasons[metric] = (
                    None,
                    f"for {undefined[0]!r}, {reason}",
                )
            else:
                means.values[metric] = float(np.mean(np.array(list(values.values()))))
        return Scores(means.values | parts, means.reasons)

    def _constant(self, truth: NDArray[Any], weights: Floats | None) -> Floats:
        return weighted_mean(truth, weights)


def make_scorer(scoring: Scoring, outputs: Outputs, pos_label: object = None) -> Scorer:
    if isinstance(outputs, Several):
        return SeveralScorer(scoring, outputs, pos_label)
    return Scorer(scoring, None if outputs is None else outputs.values, pos_label)


def scorer_for(data: Data, scoring: Scoring, pos_label: object) -> Scorer:
    return make_scorer(scoring, data.target.outputs, pos_label)

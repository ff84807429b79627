"""Scores each of several targets, and takes the mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rfcv._data.roles import Data
from rfcv._data.several import Several
from rfcv._data.targets import Outputs
from rfcv._scoring.metrics import BuiltIn, Scoring
from rfcv._scoring.predictions import Threshold, of_target, scored_rows, weighted_mean
from rfcv._scoring.scorer import Scorer, Scores
from rfcv._types import Codes, Floats


class SeveralScorer(Scorer):
    """Gives each metric's mean under its own name, and one target's score as ``rmse[price]``."""

    def __init__(self, scoring: Scoring, several: Several, pos_label: object = None) -> None:
        if pos_label is not None:
            raise ValueError("each of several targets is scored on its yes; leave pos_label out")
        super().__init__(scoring, None if several.answers is None else [0, 1])
        self._several, self.positive = several, None if several.answers is None else 1
        metrics, self._macro = dict(self._metrics), set[str]()
        for name, metric in metrics.items():
            if not isinstance(metric, BuiltIn):
                continue
            if metric.name.endswith("_weighted"):
                raise ValueError(
                    f"scoring={name!r} weighs classes, not targets; use "
                    f"{metric.name.removesuffix('_weighted')!r}, the mean over the targets"
                )
            if metric.name.endswith("_macro"):
                # As in scikit-learn, a macro mean is then over the targets and not the classes.
                metrics[name] = metric._replace(name=metric.name.removesuffix("_macro"))
                self._macro.add(name)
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
        by_target, with_yes = {}, []
        for index, target in enumerate(self._several.names):
            own, _, answers = of_target(predictions, index, self._several)
            answers = answers if labels is None else labels[:, index]
            classifies = answers is not None
            rows = scored_rows(classifies, truth[:, index], own, answers, weights, skip_missing)
            by_target[target] = super().score(
                rows.truth, rows.predictions, rows.weights, labels=rows.labels
            )
            if rows.labels is not None and (rows.truth.any() or rows.labels.any()):
                with_yes.append(target)
        means, parts = Scores({}, {}), dict[str, float | None]()
        for metric in self.names:
            values = {target: each.values[metric] for target, each in by_target.items()}
            parts |= {f"{metric}[{target}]": value for target, value in values.items()}
            if metric in self._macro and with_yes:
                # The rule is that of a macro mean over classes.
                values = {target: values[target] or 0.0 for target in with_yes}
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

"""Quantiles of a target: their levels and names, and the scores of their predictions."""

import numpy as np
from numpy.typing import ArrayLike

from rfcv._scoring.predictions import weighted_mean
from rfcv._types import Floats


def quantile_levels(quantiles: ArrayLike) -> list[float]:
    levels = np.atleast_1d(quantiles)
    if levels.ndim != 1 or levels.dtype.kind not in "iuf":
        raise TypeError(f"quantiles must be a number or a list of numbers, not {quantiles!r}")
    if len(levels) == 0 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be from 0 to 1, such as [0.05, 0.95], not {quantiles!r}")
    return list(map(float, levels))


def quantile_names(levels: list[float]) -> list[str]:
    """Such as ``q0.05``."""
    names = [f"q{np.format_float_positional(level, trim='-')}" for level in levels]
    if len(set(names)) < len(names):
        raise ValueError(f"quantiles name the result's columns, so must differ; got {levels}")
    return names


class QuantileScorer:
    """Each quantile's pinball loss, and the share of targets from the lowest to the highest."""

    def __init__(self, quantiles: ArrayLike) -> None:
        self.levels = quantile_levels(quantiles)
        self.columns = quantile_names(self.levels)
        self.names = [f"pinball_{name}" for name in self.columns]
        self.names += ["coverage"] * (len(self.levels) > 1)

    def score(
        self, truth: Floats, predicted: Floats, weights: Floats | None
    ) -> dict[str, float | None]:
        """`predicted` has a column for each level, and a row for each row or one for all."""
        levels, errors = np.array(self.levels), truth[:, np.newaxis] - predicted
        losses = np.maximum(levels * errors, (levels - 1) * errors)
        is_covered = (errors[:, levels.argmin()] >= 0) & (errors[:, levels.argmax()] <= 0)
        means = weighted_mean(np.column_stack([losses, is_covered]), weights)
        return dict(zip(self.names, means.tolist(), strict=False))

    def constant(self, truth: Floats, weights: Floats | None) -> Floats:
        """The quantiles of `truth` itself, which are the baseline."""
        found = np.quantile(truth, self.levels, method="inverted_cdf", weights=weights)
        return np.asarray(found)

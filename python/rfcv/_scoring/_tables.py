"""A classifier's mistakes as frames. Counts are integers, or with weights their sums."""

from __future__ import annotations

import numpy as np
import polars as pl

from rfcv import _core
from rfcv._scoring._rows import scored_rows
from rfcv._types import Codes, Floats


def confusion_table(
    truth: Codes, predicted: Codes, weights: Floats | None, labels: pl.Series
) -> pl.DataFrame:
    """`truth`, `prediction`, `count`: every pair of up to 100 classes, else those that occur."""
    rows = scored_rows(True, truth, None, predicted, weights)
    assert rows.labels is not None
    actual, given, counts = _core.confusion_cells(
        rows.truth, rows.labels, len(labels), rows.weights
    )
    return pl.DataFrame(
        {
            "truth": labels.gather(actual),
            "prediction": labels.gather(given),
            "count": counts.astype(np.int64) if weights is None else counts,
        }
    )


def threshold_table(
    truth: Codes, proba: Floats, weights: Floats | None, positive: int
) -> pl.DataFrame:
    """What predicting the positive class from each distinct probability up gives, lowest first."""
    rows = scored_rows(True, truth, proba, None, weights)
    assert rows.predictions is not None
    thresholds, hits, alarms = _core.threshold_curve(
        rows.truth, rows.predictions, rows.weights, positive
    )
    tp, fp, fn = pl.col("tp"), pl.col("fp"), pl.col("fn")
    return (
        pl.DataFrame({"threshold": thresholds, "tp": hits, "fp": alarms})
        .reverse()
        .with_columns(pl.col("tp", "fp").cast(pl.Int64 if weights is None else pl.Float64))
        .with_columns(fn=tp.first() - tp, tn=fp.first() - fp)
        .with_columns(
            precision=tp / (tp + fp),
            recall=(tp / tp.first()).fill_nan(None),
            f1=2 * tp / (2 * tp + fp + fn),
        )
    )

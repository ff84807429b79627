"""A forest's `oob_`."""

from __future__ import annotations

import numpy as np
import polars as pl

from rfcv._models._fitted import Fitted, Outcomes, OutOfBagRows, OutOfBagSummary
from rfcv._models._frames import importance_frame, prediction_column, proba_columns
from rfcv._models._protocol import UnavailableError
from rfcv._scoring import Scorer, Threshold


class OutOfBag:
    """How a forest does on its training rows, each predicted by the trees that did not draw it.

    Each figure is worked out when it is asked for.
    """

    def __init__(self, fitted: Fitted, threshold: Threshold | None) -> None:
        assert fitted.oob is not None
        self._fitted, self._kept, self._threshold = fitted, fitted.oob, threshold

    @property
    def metrics(self) -> dict[str, float | None]:
        """The default metrics, weighted, over the rows that some tree left out."""
        if isinstance(self._kept, OutOfBagSummary) and self._kept.threshold == self._threshold:
            return dict(self._kept.metrics)
        (rows, outcomes), classes = self._per_row(), self._fitted.classes
        truth, labels = outcomes.y, None
        if classes is not None:
            labels = classes.values
            # A fold's model may have only some of the table's classes.
            truth = np.searchsorted(self._fitted.forest.classes or [], truth).astype(np.uint32)
        scores = Scorer(None, labels).score(
            truth, rows.values, outcomes.weights, threshold=self._threshold, skip_missing=True
        )
        return scores.values

    @property
    def n_never_left_out(self) -> int:
        """How many rows of positive weight every tree drew. `metrics` leaves them out."""
        if isinstance(self._kept, OutOfBagSummary):
            return self._kept.n_never_left_out
        rows, outcomes = self._per_row()
        never = rows.n_trees == 0
        return int(np.sum(never if outcomes.weights is None else never[outcomes.weights > 0]))

    @property
    def predictions(self) -> pl.DataFrame:
        """``row``, ``n_trees``, ``prediction`` and ``proba_<class>``, for each training row.

        The last two are null where no tree left the row out, or its weight is 0.
        """
        (rows, _), classes = self._per_row(), self._fitted.classes
        frame = pl.DataFrame({"n_trees": rows.n_trees}).with_row_index("row").cast(pl.Int64)
        outputs = np.nan_to_num(rows.values)
        columns = [prediction_column(outputs, classes, self._threshold)]
        if classes is not None:
            columns += proba_columns(outputs, classes).get_columns()
        is_known = frame["n_trees"] > 0
        return frame.hstack([column.zip_with(is_known, column.clear(1)) for column in columns])

    @property
    def curve(self) -> pl.DataFrame:
        """``error`` after each number ``n_trees`` of trees, which shows whether more would help.

        It is the mean squared error, or the rate at which the most probable class is wrong.
        """
        errors = pl.Series(self._kept.curve, nan_to_null=True)
        return pl.DataFrame({"n_trees": np.arange(1, len(errors) + 1), "error": errors})

    @property
    def importance(self) -> pl.DataFrame:
        """``feature``, ``mean`` and ``std``: how much shuffling a column hurts a tree."""
        if self._fitted.importance is None:
            raise UnavailableError("oob_.importance needs a forest fitted with oob_importance=True")
        return importance_frame(self._fitted.schema, self._fitted.importance)

    def _per_row(self) -> tuple[OutOfBagRows, Outcomes]:
        if isinstance(self._kept, OutOfBagSummary) or self._fitted.draw is None:
            raise UnavailableError(
                "this needs each row's out-of-bag prediction, which save leaves out; "
                "pickle keeps them"
            )
        return self._kept, self._fitted.draw[1]

    def _summary(self) -> OutOfBagSummary:
        """What `save` keeps."""
        if isinstance(self._kept, OutOfBagSummary):
            return self._kept
        curve = self._kept.curve
        return OutOfBagSummary(curve, self.metrics, self.n_never_left_out, self._threshold)

    def __repr__(self) -> str:
        scores = self._summary().metrics.items()
        shown = (f"{name}={'None' if v is None else format(v, '.4g')}" for name, v in scores)
        return f"OutOfBag({', '.join(shown)}, n_never_left_out={self.n_never_left_out})"

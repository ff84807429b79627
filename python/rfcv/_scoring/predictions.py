"""A model's predictions: classes from probabilities, and tables of its mistakes."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import Table, is_sparse, listed
from rfcv._data.labels import Labels, encode
from rfcv._data.roles import Data
from rfcv._data.several import Several, codes_of
from rfcv._types import Codes, Floats

type Classes = Sequence[Any] | NDArray[Any]
"""The labels, in the order of their codes."""

type Threshold = tuple[int, float]
"""A class's code, and the probability from which it is predicted."""


class Predicted(NamedTuple):
    """A model's predictions for some rows, with classes coded as in the whole table."""

    values: Floats | None
    """Has shape (rows, outputs). It is None for a classifier that gives no probabilities."""
    threshold: Threshold | None = None
    labels: Codes | None = None
    """The predicted classes, if they do not follow from `values` and `threshold`.

    It has a column for each of several targets.
    """

    @classmethod
    def joined(cls, parts: Sequence[Predicted], classifies: bool) -> Predicted:
        """Concatenates the parts. Each part's own threshold decides its classes."""
        values = [part.values for part in parts if part.values is not None]
        has_labels = classifies or parts[0].labels is not None
        return cls(
            np.concatenate(values) if len(values) == len(parts) else None,
            labels=np.concatenate([part.codes() for part in parts]) if has_labels else None,
        )

    def codes(self) -> Codes:
        if self.labels is not None:
            return self.labels
        assert self.values is not None
        return predicted_codes(self.values, self.threshold)

    def of_several(self) -> Floats | Codes:
        """What `Several` makes labels of: the model's own answers, or else its outputs."""
        assert self.values is not None
        return self.values if self.labels is None else self.labels

    def take(self, rows: NDArray[Any]) -> Predicted:
        values, labels = (None if a is None else a[rows] for a in (self.values, self.labels))
        return Predicted(values, self.threshold, labels)


class ScoredRows(NamedTuple):
    """The rows that a score counts, in contiguous arrays. A regressor's predictions are 1-D."""

    truth: NDArray[Any]
    predictions: Floats | None
    labels: Codes | None
    weights: Floats | None


class Confusion(NamedTuple):
    """The weight of each pair of true and predicted class.

    Every pair is listed for up to 100 classes. Above that, only the pairs that occur are.
    """

    truth: Codes
    predicted: Codes
    weight: Floats

    @classmethod
    def of(cls, truth: Codes, predicted: Codes, weights: Floats | None, n_classes: int) -> Self:
        rows = scored_rows(True, truth, None, predicted, weights)
        assert rows.labels is not None
        return cls(*_core.confusion_cells(rows.truth, rows.labels, n_classes, rows.weights))


def call_predict(model: Any, X: Table, data: Data) -> Predicted:
    """Predicts `X`, the features of `data`, through any estimator's public methods."""
    name, classes = type(model).__name__, data.target.classes
    shape = data.n_rows, len(data.target.each())
    if data.target.task == "regression":
        return Predicted(_checked_numbers(model.predict(X), shape, f"{name}.predict"))
    if classes is None:
        yes = _probabilities_of_yes(model, X, data)
        return Predicted(
            _checked_numbers(yes, shape, f"{name}.predict_proba"),
            labels=_codes_of_answers(model.predict(X), data, name),
        )
    labels = _codes_of_labels(model.predict(X), classes, name)
    if not hasattr(model, "predict_proba"):
        return Predicted(None, labels=labels)
    known = _codes_of_labels(model.classes_, classes, name)
    proba = _checked_numbers(
        model.predict_proba(X), (data.n_rows, len(known)), f"{name}.predict_proba"
    )
    return Predicted(with_all_classes(proba, known, len(classes)), labels=labels)


def _probabilities_of_yes(model: Any, X: Table, data: Data) -> Any:
    """scikit-learn's models give a matrix, or a list with a matrix for each target."""
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"several yes/no targets need predict_proba, which {type(model).__name__} lacks"
        )
    proba = model.predict_proba(X)
    if not isinstance(proba, list):
        return proba
    columns = []
    for own, classes, target in zip(proba, model.classes_, data.target.each(), strict=True):
        assert target.classes is not None
        columns.append(with_all_classes(own, target.classes.positions(classes), 2)[:, 1])
    return np.column_stack(columns)


def _codes_of_answers(given: Any, data: Data, name: str) -> Codes:
    columns = np.asarray(given.toarray() if is_sparse(given) else given).T
    if columns.shape[::-1] != data.target.values.shape:
        raise ValueError(
            f"{name}.predict gave shape {columns.shape[::-1]}, not {data.target.values.shape}"
        )
    assert data.target.several is not None
    answers = zip(columns, data.target.several.answers or (), strict=True)
    return np.column_stack([_codes_of_labels(column, each, name) for column, each in answers])


def of_target(outputs: Floats, index: int, several: Several) -> Predicted:
    """What a model of several targets predicts for one, as if that were its only one."""
    own = outputs[:, index]
    if several.answers is None:
        return Predicted(own[:, np.newaxis])
    return Predicted(np.column_stack([1 - own, own]), labels=codes_of(own))


def as_probabilities(outputs: Floats, several: Several | None) -> Any:
    """What `predict_proba` returns. For several targets, it lists each one's no and yes."""
    if several is None:
        return outputs
    return [of_target(outputs, index, several).values for index in range(len(several))]


def logarithms(proba: Any) -> Any:
    """What `predict_log_proba` returns, given what `predict_proba` does."""
    with np.errstate(divide="ignore"):
        return list(map(np.log, proba)) if isinstance(proba, list) else np.log(proba)


def weighted_mean(table: Floats, weights: Floats | None) -> Floats:
    """The mean of each column, over the rows that have weight."""
    if weights is None:
        return np.asarray(table.mean(axis=0))
    # A product with a tiny weight would lose its digits.
    return np.asarray(np.average(table[weights > 0], 0, weights[weights > 0] / weights.max()))


def predicted_codes(proba: Floats, threshold: Threshold | None = None) -> Codes:
    """Each row's class, by the threshold or else the most probable. The first class wins a tie."""
    return _core.predicted_codes(np.ascontiguousarray(proba, np.float64), threshold)


def with_all_classes(values: Floats, codes: Any, n_classes: int) -> Floats:
    """Widens the probabilities of the classes `codes` to all classes, with 0 for the others."""
    if np.array_equal(codes, range(n_classes)):
        return values
    padded = np.zeros((len(values), n_classes))
    padded[:, codes] = values
    return padded


def resolve_threshold(threshold: object, classes: Classes) -> Threshold | None:
    """Check a classifier's `threshold` parameter against its classes."""
    if threshold is None:
        return None
    labels = np.asarray(classes).tolist()
    if not isinstance(threshold, Mapping) or len(threshold) != 1:
        kind = ValueError if isinstance(threshold, Mapping) else TypeError
        raise kind(
            "threshold must name one class and the probability from which to predict it, "
            f"such as {{{labels[-1]!r}: 0.2}}, not {threshold!r}"
        )
    if len(labels) != 2:
        raise ValueError(
            f"threshold needs exactly two classes, and the target has {len(labels)}; "
            "leave it as None to predict the most probable"
        )
    [(label, probability)] = threshold.items()
    if isinstance(probability, bool) or not isinstance(probability, Real):
        raise TypeError(f"threshold must give a probability, not {probability!r}")
    if not 0 <= float(probability) <= 1:
        raise ValueError(f"threshold must give a probability from 0 to 1, not {probability}")
    return _code_of(label, classes, "threshold"), float(probability)


def positive_code(pos_label: object, classes: Classes, needed_by: str) -> int:
    """The code of `pos_label`, which may be left out only for labels such as 0 and 1."""
    if pos_label is not None:
        return _code_of(pos_label, classes, "pos_label")
    if (evident := evident_positive(classes)) is not None:
        return evident
    raise ValueError(
        f"{needed_by} depends on which class is the positive one: "
        f"set pos_label to one of {listed(np.asarray(classes).tolist())}"
    )


def evident_positive(classes: Classes) -> int | None:
    """The code of the positive class if the labels make it evident, as 0 and 1 do."""
    labels = np.asarray(classes).tolist()
    return len(labels) - 1 if labels in ([0, 1], [-1, 1], [1]) else None


def scored_rows(
    classifies: bool,
    truth: NDArray[Any],
    predictions: Floats | None,
    labels: Codes | None,
    weights: Floats | None,
    skip_missing: bool = False,
) -> ScoredRows:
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
        return ScoredRows(truth, predictions, labels, weights)
    return ScoredRows(
        truth[kept],
        None if predictions is None else predictions.compress(kept, axis=0),
        None if labels is None else labels[kept],
        None if weights is None else weights[kept],
    )


def confusion_table(
    truth: Codes, predicted: Codes, weights: Floats | None, labels: pl.Series
) -> pl.DataFrame:
    """``truth``, ``prediction`` and ``count``, which is an integer unless there are weights."""
    actual, given, counts = Confusion.of(truth, predicted, weights, len(labels))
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
    """The counts, precision and recall with each distinct probability as threshold, ascending."""
    rows = scored_rows(True, truth, proba, None, weights)
    assert rows.predictions is not None
    thresholds, true_positives, false_positives = _core.threshold_curve(
        rows.truth, rows.predictions, rows.weights, positive
    )
    tp, fp, fn = pl.col("tp"), pl.col("fp"), pl.col("fn")
    return (
        pl.DataFrame({"threshold": thresholds, "tp": true_positives, "fp": false_positives})
        .reverse()
        .with_columns(pl.col("tp", "fp").cast(pl.Int64 if weights is None else pl.Float64))
        .with_columns(fn=tp.first() - tp, tn=fp.first() - fp)
        .with_columns(
            precision=tp / (tp + fp),
            recall=(tp / tp.first()).fill_nan(None),
            f1=2 * tp / (2 * tp + fp + fn),
        )
    )


def _code_of(label: Any, classes: Classes, parameter: str) -> int:
    if np.ndim(label) != 0:
        raise TypeError(f"{parameter} must name one class, not {label!r}")
    return Labels(np.asarray(classes)).code_of(label, parameter)


def _checked_numbers(given: Any, shape: tuple[int, int], method: str) -> Floats:
    values = np.asarray(given, np.float64)
    if values.shape[:1] != shape[:1] or values.size != shape[0] * shape[1]:
        raise ValueError(f"{method} gave shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{method} gave NaN or infinity, which cannot be scored")
    return values.reshape(shape)


def _codes_of_labels(given: Any, classes: Labels, name: str) -> Codes:
    found = encode(np.asarray(given).reshape(-1), f"what {name} predicted", keep_spelling=True)
    labels = found.labels.values
    codes = classes.positions(labels)
    if (codes < 0).any():
        raise ValueError(
            f"{name} predicted {labels[codes.argmin()]!r}, which is not a class of y; "
            "if it is a regressor, derive it from scikit-learn's RegressorMixin"
        )
    return codes.astype(np.uint32)[found.codes]

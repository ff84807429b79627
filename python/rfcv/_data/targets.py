"""A target and its weights, checked and in the form that the core takes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv import _core
from rfcv._data.containers import listed
from rfcv._data.conversion import (
    Vector,
    as_floats,
    holds_text,
    is_continuous,
    refuse_missing,
    refuse_rows,
)
from rfcv._data.labels import Labels, encode
from rfcv._data.several import Several, answers_of
from rfcv._runtime import warn

type Task = Literal["classification", "regression"]
type Weights = NDArray[np.float64] | None
type Outputs = Labels | Several | None
"""What a model predicts: classes, several targets, or None for one number."""
USE_A_REGRESSOR = "To predict a number, use RandomForestRegressor or DecisionTreeRegressor"


@dataclass(frozen=True, eq=False)
class Target:
    """What is to be predicted, as `_core.Dataset` takes it."""

    values: NDArray[Any]
    """float64 numbers, with a column for each of `several`; or uint32 codes of `classes`."""
    classes: Labels | None = None
    is_unknown: NDArray[np.bool_] | None = None
    """Marks the rows of weight 0 whose target is missing or not a class. Their `values` are 0."""
    several: Several | None = None

    @classmethod
    def of_several(
        cls,
        names: Sequence[str],
        targets: Sequence[Target],
        what: Sequence[str],
        known: Several | None,
    ) -> Target:
        """Joins targets that were read one by one. `known` are a fitted model's."""
        columns, answers = [], []
        for target, described in zip(targets, what, strict=True):
            columns.append(target.values)
            if target.classes is not None:
                answers.append(answers_of(target.classes, described))
                columns[-1] = answers[-1].positions(target.classes.values)[target.values]
        several = Several(tuple(names), tuple(answers) or None)
        values = np.stack(columns, 1, dtype=np.float64)
        if known is None:
            return cls(values, several=several)
        return cls(values[:, known.order_of(several.names)], several=known)

    @property
    def outputs(self) -> Outputs:
        return self.several or self.classes

    @property
    def task(self) -> Task:
        return task_of_outputs(self.outputs)

    def each(self) -> list[Target]:
        """Each of several targets as one of its own, or else just this one."""
        if self.several is None:
            return [self]
        if self.several.answers is None:
            return list(map(Target, self.values.T))
        return list(map(Target, self.values.T.astype(np.uint32), self.several.answers, strict=True))

    @property
    def n_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    def class_counts(self, weights: Weights) -> NDArray[np.intp]:
        """How many of the rows that have weight are in each class."""
        codes = self.values if weights is None else self.values[weights > 0]
        return np.bincount(codes, minlength=self.n_classes or 0)

    def original(self) -> NDArray[Any]:
        """The labels or numbers themselves, as another library's estimator takes them."""
        if self.several is not None:
            return self.several.labels(self.values)
        return self.values if self.classes is None else self.classes.values[self.values]

    def series(self, rows: NDArray[Any] | None = None, name: str = "") -> pl.Series:
        """The target in all rows or some, with labels in the type that they came in."""
        part = self if rows is None else self.take(rows)
        if part.classes is None:
            series = pl.Series(name, part.values)
        else:
            series = part.classes.series(part.values, name)
        if part.is_unknown is None:
            return series
        return series.zip_with(pl.Series(~part.is_unknown), series.clear(1))

    def take(self, rows: NDArray[Any]) -> Target:
        is_unknown = None if self.is_unknown is None else self.is_unknown[rows]
        return Target(self.values[rows], self.classes, is_unknown, self.several)


def task_of_outputs(outputs: Outputs) -> Task:
    labels = outputs.answers if isinstance(outputs, Several) else outputs
    return "regression" if labels is None else "classification"


class DataConversionWarning(UserWarning):
    """The input was reshaped to make it fit."""


def regression_target(vector: Vector, what: str, weights: Weights) -> Target:
    values = as_floats(vector)
    if values is None and holds_text(vector):
        texts = encode(vector, what, allow_missing=True).labels.values.tolist()
        raise ValueError(
            f"{what} holds text, such as {listed(texts, 3)}. If it should hold numbers, mend that; "
            "to predict classes, use RandomForestClassifier or DecisionTreeClassifier"
        )
    if values is None:
        raise TypeError(
            f"{what} must hold numbers, not {vector.dtype}; convert it, as with "
            ".dt.total_seconds() for a duration or for the time since some start"
        )
    is_usable = np.abs(values) <= _core.MAX_MAGNITUDE
    if is_usable.all():
        return Target(values)
    counted = values if weights is None else values[weights > 0]
    refuse_missing(int(np.isnan(counted).sum()), what)
    _refuse_huge(counted, what)
    return Target(np.where(is_usable, values, 0.0), is_unknown=~is_usable)


def class_target(vector: Vector, what: str, weights: Weights, known: Labels | None) -> Target:
    """Encodes the labels as classes. A label that occurs only at weight 0 is not a class.

    The `known` classes of a fitted model keep their codes, and new labels get the next ones.
    """
    coded = encode(_as_plain_numbers(vector), what, allow_missing=True, keep_spelling=True)
    n_labels = len(coded.labels)
    counted = coded.codes if weights is None else coded.codes[weights > 0]
    counts = np.bincount(counted, minlength=n_labels + 1)
    refuse_missing(int(counts[n_labels]), what)
    is_class = counts > 0
    classes = coded.labels.take(is_class[:n_labels])
    _check_label_type(classes, counts[is_class], what)
    if known is None:
        if len(classes) > _core.MAX_CLASSES:
            raise ValueError(
                f"{what} has {len(classes):,} distinct values, and the limit is "
                f"{_core.MAX_CLASSES:,} classes. {USE_A_REGRESSOR}"
            )
        if len(classes) == n_labels and not coded.n_missing:
            return Target(coded.codes, classes)
        positions = np.arange(len(classes))
    else:
        classes, positions = _extend(known, classes, what)
    new_codes = np.zeros(len(is_class), np.uint32)
    new_codes[is_class] = positions
    is_unknown = ~is_class[coded.codes]
    return Target(new_codes[coded.codes], classes, is_unknown if is_unknown.any() else None)


def check_weights(vector: Vector, what: str) -> NDArray[np.float64]:
    weights = as_floats(vector)
    if weights is None:
        raise TypeError(f"{what} must hold numbers, not {vector.dtype}; convert it to floats")
    low, high = weights.min(), weights.max()
    if not 0 <= low <= high <= _core.MAX_MAGNITUDE:
        refuse_missing(int(np.isnan(weights).sum()), what)
        refuse_rows(int((weights < 0).sum()), what, "negative")
        _refuse_huge(weights, what)
    if high == 0:
        raise ValueError(
            f"{what} is zero in all {len(weights):,} rows; give at least one a positive weight"
        )
    return weights


def warn_of_column_vector(y: object) -> None:
    if getattr(y, "ndim", None) == 2 and isinstance(y, np.ndarray) and y.shape[1] == 1:
        # Users of scikit-learn filter by its warning class, so use that if it is already imported.
        exceptions = sys.modules.get("sklearn.exceptions")
        warn(
            "A column-vector y was passed when a 1d array was expected; pass y.ravel()",
            exceptions.DataConversionWarning if exceptions else DataConversionWarning,
        )


def _refuse_huge(values: NDArray[np.float64], what: str) -> None:
    refuse_rows(int(np.isinf(values).sum()), what, "infinite")
    if count := int((np.abs(values) > _core.MAX_MAGNITUDE).sum()):
        raise ValueError(
            f"{what} is beyond the limit of {_core.MAX_MAGNITUDE:g} in {count:,} of its rows; "
            "rescale it"
        )


def _as_plain_numbers(vector: Vector) -> Vector:
    """Casts decimals and long doubles to ordinary integers or floats."""
    if isinstance(vector, pl.Series):
        if vector.dtype.is_decimal():
            return vector.cast(pl.Float64 if getattr(vector.dtype, "scale", 0) else pl.Int128)
    elif vector.dtype == np.longdouble:
        return vector.astype(np.float64)
    return vector


def _check_label_type(classes: Labels, counts: NDArray[Any], what: str) -> None:
    values = classes.values
    if values.dtype.kind == "f":
        refuse_rows(int(counts[np.isinf(values)].sum()), what, "infinite")
        if is_continuous(values):
            raise ValueError(f"Unknown label type: {what} is continuous. {USE_A_REGRESSOR}")
    if values.dtype.kind == "O" and not all(isinstance(v, str | int) for v in values.tolist()):
        raise TypeError(
            f"Unknown label type: {what} holds values like {values[0]!r}; class labels are text, "
            "whole numbers, Booleans or times, so convert them to one of those"
        )


def _extend(known: Labels, found: Labels, what: str) -> tuple[Labels, NDArray[np.int64]]:
    """Appends new labels to `known`, and returns the result with the codes of `found` in it."""
    if _label_kind(known) != _label_kind(found):
        raise TypeError(
            f"{what} holds labels like {listed(found.values.tolist(), 3)}, but the model's "
            f"classes are {listed(known.values.tolist(), 3)}; cast it to their type"
        )
    positions = known.positions(found.values)
    is_new = positions < 0
    if not is_new.any():
        return known, positions
    positions[is_new] = len(known) + np.arange(is_new.sum())
    return Labels(np.concatenate([known.values, found.values[is_new]])), positions


def _label_kind(labels: Labels) -> str:
    kind = labels.values.dtype.kind
    return "text" if labels.is_text else kind if kind in "mM" else "number"

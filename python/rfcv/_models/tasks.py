"""Prediction, for each of the two tasks."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rfcv._data.containers import Table
from rfcv._data.labels import Labels
from rfcv._fitted import Fitted, prediction_expression, proba_columns
from rfcv._models.explaining import ExplainedModel
from rfcv._models.protocol import is_replaced, overrides, refuse_to_bypass
from rfcv._runtime import thread_count
from rfcv._scoring.predictions import (
    Threshold,
    as_probabilities,
    logarithms,
    predicted_codes,
    resolve_threshold,
)
from rfcv._types import Floats


class Regressor(ExplainedModel):
    _task = "regression"
    _estimator_type = "regressor"
    _score_name = "r2"

    def predict(self, X: Table) -> Floats:
        """Predict a number for each row, with a column for each of several targets.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            A frame's columns are found by name, in any order, and others are ignored. An array's
            are taken by position.
        """
        fitted = self._require_fitted()
        outputs = self._outputs(fitted, X)
        return outputs.ravel() if fitted.several is None else outputs


class Classifier(ExplainedModel):
    _task = "classification"
    _estimator_type = "classifier"
    _score_name = "accuracy"

    threshold: Mapping[Any, float] | None

    def _threshold(self, fitted: Fitted) -> Threshold | None:
        threshold = self.threshold
        if fitted.several is not None:
            if threshold is not None:
                raise ValueError("a model of several targets cannot take threshold")
            return None
        if type(threshold) is dict and len(threshold) == 1:
            [(label, probability)] = threshold.items()
            if type(probability) is float:
                return _known_threshold(label, probability, _classes(fitted))
        return resolve_threshold(threshold, _classes(fitted).values)

    @property
    def classes_(self) -> Any:
        """The labels that had weight in training, sorted: the columns of `predict_proba`.

        With several targets it is a list, with each one's labels for no and for yes.
        """
        fitted = self._require_fitted()
        if fitted.several is not None:
            return [each.values.copy() for each in fitted.several.answers or ()]
        return _classes(fitted).values.copy()

    def predict(self, X: Table) -> NDArray[Any]:
        """Predict a label for each row: by ``threshold``, or else the first of the most probable.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
            A frame's columns are found by name, in any order, and others are ignored. An array's
            are taken by position.
        """
        fitted = self._require_fitted()
        if fitted.several is not None:
            self._threshold(fitted)
            yes = (
                np.column_stack([each[:, 1] for each in self.predict_proba(X)])
                if self._follows_own_proba()
                else self._outputs(fitted, X)
            )
            return fitted.several.labels(yes)
        labels = _classes(fitted).values
        if type(self).predict_proba is not Classifier.predict_proba and self._follows_own_proba():
            proba = np.ascontiguousarray(self.predict_proba(X), np.float64)
        else:
            proba = self._outputs(fitted, X)
        codes: NDArray[Any]
        if self.threshold is None and len(proba) == 1:
            # On one row, NumPy's argmax saves half a microsecond; on many it is the slower.
            codes = proba.argmax(1)
        else:
            codes = predicted_codes(proba, self._threshold(fitted))
        predicted: NDArray[Any] = labels.take(codes)
        return predicted

    def _follows_own_proba(self) -> bool:
        """Whether `predict` should call a subclass's `predict_proba`.

        It should not if `predict` is overridden too: each may transform X, which must happen once.
        """
        return "predict_proba" in overrides(self) and not is_replaced(type(self), "predict")

    def predict_proba(self, X: Table) -> Any:
        """Return each row's probability of each of `classes_`, for `X` as in `predict`.

        With several targets it is a list of such arrays, as in scikit-learn.
        """
        fitted = self._require_fitted()
        return as_probabilities(self._outputs(fitted, X), fitted.several)

    def predict_log_proba(self, X: Table) -> Any:
        """Return the natural logarithm of `predict_proba`; that of 0 is ``-inf``."""
        return logarithms(self.predict_proba(X))

    def predict_proba_expr(self) -> pl.Expr:
        """Return `predict_proba` as a polars struct named ``proba``, of fields ``proba_<class>``.

        With several targets, ``proba_<target>`` is the probability of yes.
        It works in eager, lazy and streaming queries, and keeps the model as it is now.
        """
        refuse_to_bypass(self, "predict_proba_expr")
        fitted, n_threads = self._require_fitted(), thread_count(self.n_jobs)
        classes = fitted.several or _classes(fitted)
        return prediction_expression(
            fitted.schema,
            lambda batch: proba_columns(
                fitted.predict(batch, "the model", n_threads), classes
            ).to_struct(),
            pl.Struct(proba_columns(np.empty((0, len(classes))), classes).schema),
            "proba",
        )


# This is cached because checking a threshold takes longer than predicting a row.
@functools.lru_cache(maxsize=64)
def _known_threshold(label: object, probability: float, classes: Labels) -> Threshold | None:
    return resolve_threshold({label: probability}, classes.values)


def _classes(fitted: Fitted) -> Labels:
    assert fitted.classes is not None
    return fitted.classes

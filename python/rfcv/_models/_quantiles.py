"""Meinshausen's quantile regression forest."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rfcv import _core
from rfcv._data import Table
from rfcv._models._base import Model
from rfcv._models._fitted import Fitted, Training
from rfcv._models._frames import prediction_expression
from rfcv._running import Progress, row_progress, thread_count
from rfcv._types import Floats


class Quantiles(Model):
    """A regression forest's ``store_quantiles``."""

    store_quantiles: bool

    def _complete(
        self, fitted: Fitted, training: Training, params: _core.Params, progress: Progress
    ) -> Fitted:
        if self.store_quantiles:
            n_threads = thread_count(self.n_jobs)
            kept = _core.Quantiles.fit(fitted.forest, training.dataset, training.rows, n_threads)
            fitted = replace(fitted, quantiles=kept)
        return super()._complete(fitted, training, params, progress)

    def predict_quantiles(
        self, X: Table, quantiles: ArrayLike, *, progress: Progress = "auto"
    ) -> Floats:
        """Predict quantiles of each row's target. It needs ``store_quantiles=True``.

        Each tree divides one unit of weight among all the training rows in the row's leaf, drawn
        or not, in proportion to their ``sample_weight``. A quantile is the smallest training
        target at which those weights add up to its share.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array or list of rows
            As in `predict`.
        quantiles : float or list of float
            From 0 to 1, in any order.
        progress : bool or "auto", default="auto"
            As in `fit`.

        Returns
        -------
        ndarray
            (rows, quantiles)

        Examples
        --------
        >>> import rfcv
        >>> tosses = rfcv.datasets.coin_toss()
        >>> forest = rfcv.RandomForestRegressor(store_quantiles=True).fit(tosses, "volt")
        >>> low, high = forest.predict_quantiles(tosses, [0.05, 0.95]).T
        >>> bool((low <= high).all())
        True
        """
        fitted = self._state
        kept, levels = _kept(fitted), _levels(quantiles)
        source = fitted.source(X, type(self).__name__)
        with row_progress(progress, source.n_rows, fitted.forest.n_trees, "Predicting") as report:
            return kept.predict(source, levels, thread_count(self.n_jobs), report)

    def predict_quantiles_expr(self, quantiles: ArrayLike) -> pl.Expr:
        """Return `predict_quantiles` as a polars struct named ``quantiles``.

        Its fields have names such as ``q0.05``. It works in eager, lazy and streaming queries,
        and keeps the model as it is now.
        """
        fitted, n_threads = self._state, thread_count(self.n_jobs)
        levels = _levels(quantiles)
        _kept(fitted)
        fields = {f"q{np.format_float_positional(level, trim='-')}": pl.Float64 for level in levels}
        if len(fields) < len(levels):
            raise ValueError(f"quantiles name the struct's fields, so must differ; got {levels}")

        def predict(batch: pl.DataFrame) -> pl.Series:
            # The quantile data pickles only as a part of `fitted`.
            kept = _kept(fitted)
            found = kept.predict(fitted.source(batch, "the model"), levels, n_threads, None)
            return pl.DataFrame(dict(zip(fields, found.T, strict=True))).to_struct()

        return prediction_expression(fitted.schema, predict, pl.Struct(fields), "quantiles")


def _kept(fitted: Fitted) -> _core.Quantiles:
    if fitted.quantiles is None:
        raise ValueError("quantiles need a forest that was fitted with store_quantiles=True")
    return fitted.quantiles


def _levels(quantiles: ArrayLike) -> list[float]:
    levels = np.atleast_1d(quantiles)
    if levels.ndim != 1 or levels.dtype.kind not in "iuf":
        raise TypeError(f"quantiles must be a number or a list of numbers, not {quantiles!r}")
    if len(levels) == 0 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be from 0 to 1, such as [0.05, 0.95], not {quantiles!r}")
    return list(map(float, levels))

"""What a forest has that a single tree lacks: out-of-bag figures, its trees, and quantiles."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from rfcv import _core
from rfcv._data.containers import Table
from rfcv._fitted import Fitted, OutOfBag, UnavailableError, prediction_expression
from rfcv._models.base import Model, with_fitted
from rfcv._models.paths import paths_to
from rfcv._models.tasks import Classifier, Regressor
from rfcv._models.tree import Tree
from rfcv._runtime import Progress, row_progress, thread_count
from rfcv._scoring.quantiles import quantile_levels, quantile_names
from rfcv._types import Floats


class Forest(Model):
    """What the forests share."""

    _model = "forest"
    _tree_class: ClassVar[type[Tree]]

    def apply(self, X: Table) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree, as (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Table) -> tuple[Any, NDArray[np.int64]]:
        """Return the nodes that each row passes through. It needs SciPy.

        Returns
        -------
        scipy.sparse.csr_array
            (rows, nodes of all the trees), with 1 for each node on a row's path.
        ndarray
            The column at which each tree's nodes start, and then the number of columns.
        """
        from scipy.sparse import hstack

        fitted, by_tree = self._require_fitted(), self._leaves(X).T
        parts = [
            paths_to(leaves, fitted.forest.tree(index), fitted.criterion)
            for index, leaves in enumerate(by_tree)
        ]
        return hstack(parts, "csr"), np.cumsum([0, *(part.shape[1] for part in parts)])

    @property
    def oob_(self) -> OutOfBag | None:
        """How the trees do on the rows that they did not draw.

        It has ``metrics``, ``predictions``, ``curve`` and ``importance``. It is None if
        ``oob_score`` was off, or if the draw leaves no row out.
        """
        fitted = self._require_fitted()
        return None if fitted.oob is None else OutOfBag(fitted, self._threshold(fitted))

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy or R², NaN if undefined.

        Unlike in scikit-learn, it is weighted, and leaves out rows that every tree drew.
        """
        score = self._require_oob().metrics[self._score_name]
        return np.nan if score is None else score

    def _require_oob(self) -> OutOfBag:
        oob = self.oob_
        if oob is None:
            raise UnavailableError(
                "this forest has no out-of-bag figures: they need oob_score=True, and a draw "
                "that leaves rows out (bootstrap=True, or max_samples)"
            )
        return oob

    @property
    def estimators_(self) -> Sequence[Tree]:
        """The fitted trees, each made on demand.

        Unlike scikit-learn's, they take the same columns and give the same labels as the forest.
        """
        fitted = self._require_fitted()
        shared = self._tree_class().get_params().keys() - {"class_weight", "threshold"}
        settings = self.get_params() | self._fixed_params
        params = {name: value for name, value in settings.items() if name in shared}

        def make(index: int) -> Tree:
            tree = Fitted(
                fitted.forest.tree(index),
                fitted.criterion,
                fitted.schema,
                fitted.classes,
                several=fitted.several,
            )
            return with_fitted(self._tree_class(**params), tree)

        return _PerTree(fitted.forest.n_trees, make)

    @property
    def estimators_samples_(self) -> Sequence[NDArray[np.int64]]:
        """The rows that each tree drew, as often as it drew them; each array made on demand."""
        fitted = self._require_fitted()
        if fitted.draw is None:
            raise UnavailableError(
                "estimators_samples_ needs the training rows, which save leaves out; "
                "pickle keeps them"
            )
        params, row_data = fitted.draw
        return _PerTree(
            fitted.forest.n_trees,
            lambda tree: _core.draw_rows(params, *row_data, tree).astype(np.int64),
        )


class ForestClassifier(Classifier, Forest):
    """What the forests for classification share."""

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Out-of-bag probabilities, (rows, classes); NaN for a row that was never out of bag.

        With several targets it is (rows, 2, targets), as in scikit-learn.
        """
        values = self._require_oob()._per_row()[0].values
        return (
            np.stack([1 - values, values], 1) if self._require_fitted().several else values.copy()
        )


class ForestRegressor(Regressor, Forest):
    """What the forests for regression share."""

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag predictions; NaN for a row that was never out of bag."""
        values = self._require_oob()._per_row()[0].values
        return (values if values.shape[1] > 1 else values[:, 0]).copy()

    def predict_quantiles(
        self, X: Table, quantiles: ArrayLike, *, progress: Progress = "auto"
    ) -> Floats:
        """Predict quantiles of each row's target. It needs ``store_quantiles=True``.

        Each tree divides one unit of weight among all the training rows in the row's leaf, drawn
        or not, in proportion to their ``sample_weight``. A quantile is the smallest training
        target at which those weights add up to its share.

        Parameters
        ----------
        X : DataFrame, LazyFrame, 2-D array, sparse matrix or list of rows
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
        fitted = self._require_fitted()
        kept, levels = stored_quantiles(fitted), quantile_levels(quantiles)
        source = fitted.source(X, type(self).__name__)
        with row_progress(progress, source.n_rows, fitted.forest.n_trees, "Predicting") as report:
            return kept.predict(source, levels, thread_count(self.n_jobs), report)

    def predict_quantiles_expr(self, quantiles: ArrayLike) -> pl.Expr:
        """Return `predict_quantiles` as a polars struct named ``quantiles``.

        Its fields have names such as ``q0.05``. It works in eager, lazy and streaming queries,
        and keeps the model as it is now.
        """
        fitted, n_threads = self._require_fitted(), thread_count(self.n_jobs)
        levels = quantile_levels(quantiles)
        stored_quantiles(fitted)  # Raises now, and not when the query runs.
        fields = dict.fromkeys(quantile_names(levels), pl.Float64)

        def predict(batch: pl.DataFrame) -> pl.Series:
            # This closure holds `fitted`, because the quantile data cannot be pickled alone.
            kept = stored_quantiles(fitted)
            found = kept.predict(fitted.source(batch, "the model"), levels, n_threads, None)
            return pl.DataFrame(dict(zip(fields, found.T, strict=True))).to_struct()

        return prediction_expression(fitted.schema, predict, pl.Struct(fields), "quantiles")


class _PerTree[T](Sequence[T]):
    """A read-only list with an item for each tree, made when it is asked for."""

    def __init__(self, n_trees: int, make: Callable[[int], T]) -> None:
        self._trees = range(n_trees)
        self._make = make

    def __len__(self) -> int:
        return len(self._trees)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self._make(tree) for tree in self._trees[index]]
        return self._make(self._trees[index])

    def __repr__(self) -> str:
        return f"<an item for each of {len(self)} trees>"


def stored_quantiles(fitted: Fitted) -> _core.Quantiles:
    if fitted.quantiles is None:
        raise ValueError("quantiles need a forest that was fitted with store_quantiles=True")
    return fitted.quantiles

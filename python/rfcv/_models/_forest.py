"""Random forests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from rfcv import _checks, _core
from rfcv._data import Labels, Selection, Table
from rfcv._models._displaying import Displaying
from rfcv._models._explaining import Explaining
from rfcv._models._fitted import Fitted, Outcomes, OutOfBagRows, Training
from rfcv._models._out_of_bag import OutOfBag
from rfcv._models._params import ClassThreshold, ClassWeight, MaxFeatures, Size
from rfcv._models._permuting import OutOfBagPermuting, Permuting
from rfcv._models._protocol import UnavailableError
from rfcv._models._quantiles import Quantiles
from rfcv._models._saving import Saving
from rfcv._models._shared_docs import with_shared_docs
from rfcv._models._tasks import Classifier, Regressor
from rfcv._models._tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from rfcv._running import Progress, RandomState, thread_count

_T = TypeVar("_T")


class PerTree(Sequence[_T]):
    """A read-only list with an item for each tree, made when it is asked for."""

    def __init__(self, n_trees: int, make: Callable[[int], _T]) -> None:
        self._trees = range(n_trees)
        self._make = make

    def __len__(self) -> int:
        return len(self._trees)

    @overload
    def __getitem__(self, index: int) -> _T: ...
    @overload
    def __getitem__(self, index: slice) -> list[_T]: ...
    def __getitem__(self, index: int | slice) -> _T | list[_T]:
        if isinstance(index, slice):
            return [self._make(tree) for tree in self._trees[index]]
        return self._make(self._trees[index])

    def __repr__(self) -> str:
        return f"<an item for each of {len(self)} trees>"


class RandomForest(Displaying, Saving, Explaining, Permuting, OutOfBagPermuting):
    """What the two forests share."""

    _tree_kind: ClassVar[type[DecisionTree]]

    n_estimators: int
    bootstrap: bool
    max_samples: Size | None
    oob_score: bool
    oob_importance: bool

    def _settings(self, classes: Labels | None) -> dict[str, Any]:
        _checks.flag("oob_score", self.oob_score)
        _checks.flag("oob_importance", self.oob_importance)
        return super()._settings(classes) | {
            "n_estimators": _checks.integer("n_estimators", self.n_estimators),
            "bootstrap": _checks.flag("bootstrap", self.bootstrap),
            "max_samples": _checks.optional(_checks.size)("max_samples", self.max_samples),
        }

    def _n_trees(self) -> int:
        return int(self.n_estimators)

    def _complete(
        self, fitted: Fitted, training: Training, params: _core.Params, progress: Progress
    ) -> Fitted:
        oob = None
        if self.oob_score or self.oob_importance:
            n_threads = thread_count(self.n_jobs)
            found = fitted.forest.out_of_bag(training.dataset, params, n_threads, training.rows)
            oob = None if found is None else OutOfBagRows(found.curve, found.values, found.n_trees)
        draw = params, Outcomes.of(training.data).copy(training.rows)
        return super()._complete(replace(fitted, oob=oob, draw=draw), training, params, progress)

    def apply(self, X: Table) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree, as (rows, trees)."""
        return self._leaves(X)

    @property
    def oob_(self) -> OutOfBag | None:
        """How the trees do on the rows that they did not draw.

        It has ``metrics``, ``predictions``, ``curve`` and ``importance``. It is None if
        ``oob_score`` was off, or if the draw leaves no row out.
        """
        fitted = self._state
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
    def estimators_(self) -> Sequence[DecisionTree]:
        """The fitted trees, each made on demand.

        Unlike scikit-learn's, they take the same columns and give the same labels as the forest.
        """
        fitted = self._state
        shared = self._tree_kind().get_params().keys() - {"class_weight", "threshold"}
        params = {name: value for name, value in self.get_params().items() if name in shared}

        def make(index: int) -> DecisionTree:
            tree = self._tree_kind(**params)
            tree._fitted = fitted.with_trees(fitted.forest.tree(index))
            return tree

        return PerTree(fitted.forest.n_trees, make)

    @property
    def estimators_samples_(self) -> Sequence[NDArray[np.int64]]:
        """The rows that each tree drew, as often as it drew them; each array made on demand."""
        fitted = self._state
        if fitted.draw is None:
            raise UnavailableError(
                "estimators_samples_ needs the training rows, which save leaves out; "
                "pickle keeps them"
            )
        params, outcomes = fitted.draw
        return PerTree(
            fitted.forest.n_trees,
            lambda tree: _core.draw_rows(params, *outcomes, tree).astype(np.int64),
        )


@with_shared_docs
class RandomForestClassifier(Classifier, RandomForest):
    """A random forest of exact CART classification trees.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    {classifier_criterion}
    {limits}
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        The columns drawn as candidates at each node; None is all of them.
    {bagging}
    class_weight : dict or "balanced", optional
        How heavily each class is drawn, since weights in the impurity do nothing for pure
        leaves. Unlike in scikit-learn, no class is drawn past its own size, so every row can be
        out of bag: "balanced" draws about the smallest class's count from each.
    voting : {"soft", "hard"}, default="soft"
        Whether a probability is the mean of the leaves' class shares, or the share of the trees
        that vote for the class, as in Breiman's forest.
    {threshold}
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.RandomForestClassifier(min_samples_leaf=20).fit(tosses, "response")
    >>> forest.predict_proba(tosses).shape
    (1000, 2)
    >>> list(forest.oob_.metrics)
    ['accuracy', 'roc_auc', 'brier']
    """

    _tree_kind = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: Size = 2,
        min_samples_leaf: Size = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        bootstrap: bool = True,
        max_samples: Size | None = None,
        oob_score: bool = True,
        oob_importance: bool = False,
        class_weight: ClassWeight = None,
        voting: Literal["soft", "hard"] = "soft",
        threshold: ClassThreshold = None,
        features: Selection = None,
        categorical_features: Selection = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.oob_importance = oob_importance
        self.class_weight = class_weight
        self.voting = voting
        self.threshold = threshold
        self.features = features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _settings(self, classes: Labels | None) -> dict[str, Any]:
        voting = _checks.choice("voting", self.voting, ("soft", "hard"))
        return super()._settings(classes) | {"hard_voting": voting == "hard"}

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Out-of-bag probabilities, (rows, classes); NaN for a row that was never out of bag."""
        return self._require_oob()._per_row()[0].values.copy()


@with_shared_docs
class RandomForestRegressor(Regressor, RandomForest, Quantiles):
    """A random forest of exact CART regression trees.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    {regressor_criterion}
    {limits}
    max_features : int, float, "sqrt", "log2" or None, default=1/3
        The columns drawn as candidates at each node; None is all of them. The default is
        Breiman's third, where scikit-learn's is all.
    {bagging}
    store_quantiles : bool, default=False
        Whether to keep what `predict_quantiles` needs.
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.RandomForestRegressor(min_samples_leaf=20).fit(tosses, "inst")
    >>> forest.feature_names_in_.tolist()
    ['volt', 'water', 'response']
    >>> list(forest.oob_.metrics)
    ['rmse', 'mae', 'r2']
    """

    _tree_kind = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        max_depth: int | None = None,
        min_samples_split: Size = 2,
        min_samples_leaf: Size = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: MaxFeatures = 1 / 3,
        bootstrap: bool = True,
        max_samples: Size | None = None,
        oob_score: bool = True,
        oob_importance: bool = False,
        store_quantiles: bool = False,
        features: Selection = None,
        categorical_features: Selection = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.oob_importance = oob_importance
        self.store_quantiles = store_quantiles
        self.features = features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _settings(self, classes: Labels | None) -> dict[str, Any]:
        _checks.flag("store_quantiles", self.store_quantiles)
        return super()._settings(classes)

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Out-of-bag predictions; NaN for a row that was never out of bag."""
        return self._require_oob()._per_row()[0].values[:, 0].copy()

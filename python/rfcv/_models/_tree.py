"""Single CART trees."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rfcv._data import Selection, Table
from rfcv._models._explaining import Explaining
from rfcv._models._params import ClassThreshold, ClassWeight, MaxFeatures, Size
from rfcv._models._permuting import Permuting
from rfcv._models._pruning import Pruning
from rfcv._models._saving import Saving
from rfcv._models._shared_docs import with_shared_docs
from rfcv._models._tasks import Classifier, Regressor
from rfcv._models._tree_views import TreeViews
from rfcv._running import RandomState


class DecisionTree(TreeViews, Pruning, Saving, Explaining, Permuting):
    """What the two trees share."""

    def apply(self, X: Table) -> NDArray[np.int64]:
        """Return the leaf that each row reaches, as its ``node`` in `nodes`."""
        return self._leaves(X).ravel()

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        return self._state.forest.depth()

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._state.forest.n_leaves


@with_shared_docs
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A CART classification tree with exact splits, grown fully by default.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    {classifier_criterion}
    {limits}
    {cp}
    max_features : int, float, "sqrt" or "log2", optional
        The columns drawn as candidates at each node. The default is all of them, and then
        ties go to the first column, not to a random one as in scikit-learn.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows. "balanced" makes the classes weigh the same.
    {threshold}
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> tree = rfcv.DecisionTreeClassifier(max_depth=1).fit(tosses, "response")
    >>> tree.predict([[2.0, 0.0, 0.0]]).tolist()
    ['head']
    """

    def __init__(
        self,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: Size = 2,
        min_samples_leaf: Size = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        cp: float | Literal["best", "one_se"] | None = None,
        cp_cv: Any = None,
        max_features: MaxFeatures = None,
        class_weight: ClassWeight = None,
        threshold: ClassThreshold = None,
        features: Selection = None,
        categorical_features: Selection = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.cp = cp
        self.cp_cv = cp_cv
        self.max_features = max_features
        self.class_weight = class_weight
        self.threshold = threshold
        self.features = features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs


@with_shared_docs
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A CART regression tree with exact splits, grown fully by default.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    {regressor_criterion}
    {limits}
    {cp}
    max_features : int, float, "sqrt" or "log2", optional
        The columns drawn as candidates at each node. The default is all of them, and then
        ties go to the first column, not to a random one as in scikit-learn.
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [10.0, 10.0, 30.0, 30.0])
    >>> tree.predict([[0], [9]])
    array([10., 30.])
    """

    def __init__(
        self,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        max_depth: int | None = None,
        min_samples_split: Size = 2,
        min_samples_leaf: Size = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        cp: float | Literal["best", "one_se"] | None = None,
        cp_cv: Any = None,
        max_features: MaxFeatures = None,
        features: Selection = None,
        categorical_features: Selection = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.cp = cp
        self.cp_cv = cp_cv
        self.max_features = max_features
        self.features = features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

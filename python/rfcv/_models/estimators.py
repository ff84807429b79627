"""The estimators that users construct: each one's parameters and defaults."""

import os
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal, cast, dataclass_transform

from rfcv._data.monotonic import MonotonicCst
from rfcv._data.roles import Selection
from rfcv._docstrings import filled_from
from rfcv._fitted import Fitted
from rfcv._io.file import SavedClass, load_model
from rfcv._models.base import Model, with_fitted
from rfcv._models.forest import ForestClassifier, ForestRegressor
from rfcv._models.parameters import DESCRIPTIONS, ClassThreshold, ClassWeight, MaxFeatures, Size
from rfcv._models.tasks import Classifier, Regressor
from rfcv._models.tree import Tree
from rfcv._porting import naming_replacements
from rfcv._runtime import RandomState

_RANDOM_CUTS = {"splitter": "random"}

_SAVED_CLASSES: dict[str, SavedClass] = {}


@dataclass_transform(eq_default=False)
def estimator[M: Model](cls: type[M]) -> type[M]:
    """Gives a class a constructor that stores its fields, and lets a model file name it."""

    def make(params: dict[str, Any], fitted: Fitted) -> M:
        return with_fitted(cls(**params), fitted)

    cls._library_class = cls
    _SAVED_CLASSES[cls.__name__] = SavedClass(cls._task, cls._model, cls._score_name, make)
    declared = set(vars(filled_from(DESCRIPTIONS)(cls)))
    dataclass(eq=False, repr=False)(cls)
    # Only the constructor is kept. Dask rebuilds a dataclass from its fields, which would lose
    # the fitted trees.
    for name in {each.name for each in fields(cast("Any", cls))} | (vars(cls).keys() - declared):
        if name != "__init__":
            delattr(cls, name)
    cast("Any", cls).__init__ = naming_replacements(cls.__init__)
    return cls


@estimator
class DecisionTreeClassifier(Classifier, Tree):
    """A CART classification tree with exact splits, grown fully by default.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    {classifier_criterion}
    {splitter}
    {limits}
    {cp}
    max_features : int, float, "sqrt" or "log2", optional
        The columns drawn as candidates at each node. The default is all of them, and then
        the best splitter gives ties to the first column, not to a random one as in scikit-learn.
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

    _: KW_ONLY
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    splitter: Literal["best", "random"] = "best"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    cp: float | Literal["best", "one_se"] | None = None
    cp_cv: Any = None
    max_features: MaxFeatures = None
    class_weight: ClassWeight = None
    threshold: ClassThreshold = None
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class DecisionTreeRegressor(Regressor, Tree):
    """A CART regression tree with exact splits, grown fully by default.

    It takes numeric, temporal, categorical and missing values as they are.

    Parameters
    ----------
    {regressor_criterion}
    {splitter}
    {limits}
    {cp}
    max_features : int, float, "sqrt" or "log2", optional
        The columns drawn as candidates at each node. The default is all of them, and then
        the best splitter gives ties to the first column, not to a random one as in scikit-learn.
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tree = rfcv.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [10.0, 10.0, 30.0, 30.0])
    >>> tree.predict([[0], [9]])
    array([10., 30.])
    """

    _: KW_ONLY
    criterion: Literal["squared_error", "poisson"] = "squared_error"
    splitter: Literal["best", "random"] = "best"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    cp: float | Literal["best", "one_se"] | None = None
    cp_cv: Any = None
    max_features: MaxFeatures = None
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class RandomForestClassifier(ForestClassifier):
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
    {warm_start}
    {forest_classes}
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

    _tree_class = DecisionTreeClassifier

    n_estimators: int = 100
    _: KW_ONLY
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    max_features: MaxFeatures = "sqrt"
    bootstrap: bool = True
    max_samples: Size | None = None
    oob_score: bool = True
    oob_importance: bool = False
    warm_start: bool = False
    class_weight: ClassWeight = None
    voting: Literal["soft", "hard"] = "soft"
    calibrate: bool = False
    threshold: ClassThreshold = None
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class RandomForestRegressor(ForestRegressor):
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
    {warm_start}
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

    _tree_class = DecisionTreeRegressor

    n_estimators: int = 100
    _: KW_ONLY
    criterion: Literal["squared_error", "poisson"] = "squared_error"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    max_features: MaxFeatures = 1 / 3
    bootstrap: bool = True
    max_samples: Size | None = None
    oob_score: bool = True
    oob_importance: bool = False
    warm_start: bool = False
    store_quantiles: bool = False
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class ExtraTreesClassifier(ForestClassifier):
    """A forest of extremely randomised classification trees.

    Each node draws one cut of each candidate column, uniformly between the column's least and
    greatest value in the node, and takes the best of those cuts. It takes numeric, temporal,
    categorical and missing values as they are.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    {classifier_criterion}
    {limits}
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        The columns drawn as candidates at each node; None is all of them.
    {optional_bagging}
    {warm_start}
    {forest_classes}
    {threshold}
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.ExtraTreesClassifier(min_samples_leaf=20).fit(tosses, "response")
    >>> forest.predict_proba(tosses).shape
    (1000, 2)
    """

    _tree_class = DecisionTreeClassifier
    _fixed_params = _RANDOM_CUTS

    n_estimators: int = 100
    _: KW_ONLY
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    max_features: MaxFeatures = "sqrt"
    bootstrap: bool = False
    max_samples: Size | None = None
    oob_score: bool = False
    oob_importance: bool = False
    warm_start: bool = False
    class_weight: ClassWeight = None
    voting: Literal["soft", "hard"] = "soft"
    calibrate: bool = False
    threshold: ClassThreshold = None
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


@estimator
class ExtraTreesRegressor(ForestRegressor):
    """A forest of extremely randomised regression trees.

    Each node draws one cut of each candidate column, uniformly between the column's least and
    greatest value in the node, and takes the best of those cuts. It takes numeric, temporal,
    categorical and missing values as they are.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    {regressor_criterion}
    {limits}
    max_features : int, float, "sqrt", "log2" or None, default=1.0
        The columns drawn as candidates at each node; None is all of them.
    {optional_bagging}
    {warm_start}
    store_quantiles : bool, default=False
        Whether to keep what `predict_quantiles` needs.
    {columns_and_running}

    Examples
    --------
    >>> import rfcv
    >>> tosses = rfcv.datasets.coin_toss()
    >>> forest = rfcv.ExtraTreesRegressor(min_samples_leaf=20).fit(tosses, "inst")
    >>> forest.feature_names_in_.tolist()
    ['volt', 'water', 'response']
    """

    _tree_class = DecisionTreeRegressor
    _fixed_params = _RANDOM_CUTS

    n_estimators: int = 100
    _: KW_ONLY
    criterion: Literal["squared_error", "poisson"] = "squared_error"
    max_depth: int | None = None
    min_samples_split: Size = 2
    min_samples_leaf: Size = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: MonotonicCst = None
    max_features: MaxFeatures = 1.0
    bootstrap: bool = False
    max_samples: Size | None = None
    oob_score: bool = False
    oob_importance: bool = False
    warm_start: bool = False
    store_quantiles: bool = False
    features: Selection = None
    categorical_features: Selection = None
    random_state: RandomState = 0
    n_jobs: int | None = None


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote.

    The file is checked in full, and no code in it is ever run, so it may come from anywhere.

    Returns
    -------
    A fitted model of the class that was saved.

    Raises
    ------
    ValueError
        If the file is no model file, or is cut short, damaged, invalid or from a newer release.
        The message says which.
    """
    return load_model(path, _SAVED_CLASSES)

"""The estimators that users construct: each one's parameters, with their descriptions."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Literal, cast, dataclass_transform

from rfcv._data.monotonic import MonotonicCst
from rfcv._data.roles import Selection
from rfcv._docstrings import filled_from
from rfcv._fitted import Fitted
from rfcv._io.file import SavedClass, load_model
from rfcv._models.base import Model, with_fitted
from rfcv._models.forest import ForestClassifier, ForestRegressor
from rfcv._models.tasks import Classifier, Regressor
from rfcv._models.tree import Tree
from rfcv._porting import naming_replacements
from rfcv._runtime import RandomState

type Size = int | float

type MaxFeatures = Size | Literal["sqrt", "log2"] | None

type ClassWeight = Mapping[Any, float] | Literal["balanced", "balanced_subsample"] | None

type ClassThreshold = Mapping[Any, float] | None

_PARTS = {
    "classifier_criterion": """
        criterion : {"gini", "entropy", "log_loss"}, default="gini"
            The impurity that splits reduce. The last two are the same.
        """,
    "regressor_criterion": """
        criterion : {"squared_error", "poisson"}, default="squared_error"
            The impurity that splits reduce. "poisson" suits counts and rates: it needs a target
            that is never negative, and makes no split that would predict 0.
        """,
    "splitter": """
        splitter : {"best", "random"}, default="best"
            Whether a node scores every cut of each candidate column, or one that is drawn
            uniformly between the column's least and greatest value in the node.
        """,
    "limits": """
        max_depth : int, optional
            The most splits between the root and a leaf.
        min_samples_split : int or float, default=2
            The fewest rows in a node that is split. A float is a share of the rows.
        min_samples_leaf : int or float, default=1
            The fewest rows in a leaf. A float is a share of the rows.
        min_weight_fraction_leaf : float, default=0.0
            The least share of the total weight in a leaf.
        max_leaf_nodes : int, optional
            The most leaves in a tree, which then grows best split first.
        min_impurity_decrease : float, default=0.0
            The least fall in impurity, times the node's share of the weight, that earns a split.
        ccp_alpha : float, default=0.0
            The cost of a leaf in cost-complexity pruning, in units of impurity.
        monotonic_cst : dict of feature to 1 or -1, or list of 1, 0 or -1 for each feature, optional
            The prediction never falls (1) or never rises (-1) as that feature rises. A classifier
            must have two classes, and this is about the probability of the second.
        """,
    "cp": """
        cp : float, "best" or "one_se", optional
            rpart's complexity parameter: a split is kept if it saves that share of the root's
            error. "best" takes the value with the least cross-validated error, and "one_se" the
            smallest tree within one standard error of that.
        cp_cv : int, splitter, column name or index pairs, optional
            The folds for the ``xerror`` column of `cp_table_`; 10 if `cp` needs them.
        """,
    "bagging": """
        bootstrap : bool, default=True
            Whether each tree draws its rows with replacement. Unlike in scikit-learn,
            ``sample_weight`` acts on impurity and leaves, not on the draw.
        max_samples : int or float, optional
            The rows that each tree draws; a float is a share of them. Unlike in scikit-learn, it
            works with ``bootstrap=False``, which then samples without replacement.
        oob_score : bool, default=True
            Whether to predict each row by the trees that did not draw it, for `oob_`.
            scikit-learn's default is False.
        oob_importance : bool, default=False
            Whether to compute permutation importance on those rows, for ``oob_.importance``.
        """,
    "optional_bagging": """
        bootstrap : bool, default=False
            Whether each tree draws its rows with replacement. Unlike in scikit-learn,
            ``sample_weight`` acts on impurity and leaves, not on the draw.
        max_samples : int or float, optional
            The rows that each tree draws; a float is a share of them. Unlike in scikit-learn, it
            works with ``bootstrap=False``, which then samples without replacement.
        oob_score : bool, default=False
            Whether to predict each row by the trees that did not draw it, for `oob_`. It needs
            ``bootstrap=True`` or ``max_samples``.
        oob_importance : bool, default=False
            Whether to compute permutation importance on those rows, for ``oob_.importance``.
        """,
    "warm_start": """
        warm_start : bool, default=False
            Whether `fit` adds trees to the fitted forest, up to ``n_estimators``. The result is
            that of one fit. Unlike in scikit-learn, other data or settings are refused.
        """,
    "forest_classes": """
        class_weight : dict or "balanced", optional
            How heavily each class is drawn, since weights in the impurity do nothing for pure
            leaves. Unlike in scikit-learn, no class is drawn past its own size, so every row can be
            out of bag: "balanced" draws about the smallest class's count from each.
        voting : {"soft", "hard"}, default="soft"
            Whether a probability is the mean of the leaves' class shares, or the share of the trees
            that vote for the class, as in Breiman's forest.
        calibrate : bool, default=False
            Whether to map the votes to probabilities that match the out-of-bag rows' classes. This
            also undoes the effect of ``class_weight`` on them.
        """,
    "threshold": """
        threshold : dict, optional
            Such as ``{"bad": 0.2}``: of two classes, predict that one from that probability up.
            Metrics follow it, and it can be changed without fitting again.
        """,
    "columns_and_running": """
        features : list of str or polars selector, optional
            The columns to use. The default is all but the target, weights and groups.
        categorical_features : list of str or int, or polars selector, optional
            Columns to treat as categories, besides String, Categorical and Enum ones.
        random_state : int, NumPy generator or None, default=0
            One seed gives the same model on any machine and number of threads. None, which is
            scikit-learn's default, draws a fresh seed.
        n_jobs : int, optional
            Threads for fitting and prediction; -2 is all cores but one. The default is every
            usable core, where scikit-learn's is one.
        """,
}

_RANDOM_CUTS = {"splitter": "random"}

_SAVED_CLASSES: dict[str, SavedClass] = {}


@dataclass_transform(eq_default=False)
def estimator[M: Model](cls: type[M]) -> type[M]:
    """Gives a class a constructor that stores its fields, and lets a model file name it."""

    def make(params: dict[str, Any], fitted: Fitted) -> M:
        return with_fitted(cls(**params), fitted)

    cls._library_class = cls
    _SAVED_CLASSES[cls.__name__] = SavedClass(cls._task, cls._model, cls._score_name, make)
    declared = set(vars(filled_from(_PARTS)(cls)))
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

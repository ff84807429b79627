"""The estimators' parameters: the types and descriptions that they share."""

from collections.abc import Mapping
from typing import Any, Literal

type Size = int | float

type MaxFeatures = Size | Literal["sqrt", "log2"] | None

type ClassWeight = Mapping[Any, float] | Literal["balanced", "balanced_subsample"] | None

type ClassThreshold = Mapping[Any, float] | None

DESCRIPTIONS = {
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

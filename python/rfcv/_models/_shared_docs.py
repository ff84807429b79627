"""Parameter descriptions that several of the four models' docstrings share."""

from __future__ import annotations

from rfcv._docstrings import filled_from

_PARTS = {
    "classifier_criterion": """
        criterion : {"gini", "entropy", "log_loss"}, default="gini"
            The impurity that splits reduce. The last two are the same.
        """,
    "regressor_criterion": """
        criterion : {"squared_error"}, default="squared_error"
            The impurity that splits reduce.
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

with_shared_docs = filled_from(_PARTS)

"""The parameters that the validation functions have in common, described once."""

from __future__ import annotations

from rfcv._docstrings import filled_from

_PARTS = {
    "estimator": """
        estimator : model
            One of rfcv's, a `GridSearchCV`, or any estimator or Pipeline in scikit-learn's style.
            It is left unfitted.
        """,
    "data": """
        X : DataFrame, LazyFrame, 2-D array or list of rows
            The features. A column that serves as `y`, `groups`, `sample_weight` or `cv` is left
            out. Another library's estimator gets the rest, in the container given.
        y : column name, polars expression, Series or 1-D array
            The target.
        """,
    "cv": """
        cv : int, splitter, column name or iterable of (train, test) rows, default=5
            A number of folds is stratified for classifiers, grouped if there are `groups`, and,
            unlike in scikit-learn, shuffled. A column holds each row's fold.
        """,
    "roles": """
        groups : as `y`, optional
            What each row belongs to, such as a patient. Groups stay whole in the splits, and in
            the draws and inner folds of rfcv's models.
        sample_weight : as `y`, optional
            Each row's weight in every fit and every score. A row of weight 0 is as if absent.
        """,
    "scoring": """
        scoring : str, list of str, or dict of name to `Metric`, optional
            The default is accuracy, roc_auc and brier, or rmse, mae and r2.
        pos_label : optional
            The class that metrics such as recall are about. Labels such as 0 and 1 need none.
        """,
    "keep": """
        keep : list of str or polars selector, optional
            Columns to copy into ``predictions``, such as an identifier. They are no features.
        """,
    "running": """
        random_state : int, NumPy generator or None, default=0
            The seed of the splits. A splitter and an estimator each have their own.
        n_jobs : int, optional
            Threads for rfcv's models. The default is the estimator's, or else every usable core.
        """,
    "progress": """
        progress : bool or "auto", default="auto"
            "auto" shows a bar after two seconds, in a terminal or a notebook.
        client : dask.distributed.Client, optional
            A cluster to spread the fits over. The result is the same, bit for bit.
        """,
}

with_shared_docs = filled_from(_PARTS)

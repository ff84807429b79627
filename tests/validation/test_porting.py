"""Scripts written for scikit-learn run, or stop at an error that says what to write."""

import re

import numpy as np
import pytest
import rfcv
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import datasets, model_selection
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

X, Y = datasets.load_wine(return_X_y=True)
TUNING = """
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), test_size=0.3, random_state=0)
folds = StratifiedKFold(3, shuffle=True, random_state=0)
forest = RandomForestClassifier(n_estimators=20, random_state=0, warm_start=False)
search = GridSearchCV(forest, {"max_depth": [2, None]}, cv=folds, scoring="f1_weighted").fit(X, y)
result = min(search.score(X_test, y_test), cross_val_score(search.best_estimator_, X, y).mean())
"""
TEXT = """
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

texts = [f"order {n} was {word}" for n in range(30) for word in ("late", "broken", "fine", "good")]
labels = ["bad", "bad", "good", "good"] * 30
model = make_pipeline(TfidfVectorizer(), ExtraTreesClassifier(n_estimators=20, random_state=0))
result = (cross_val_predict(model, texts, labels, cv=3) == labels).mean()
"""
MULTILABEL = """
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

X, Y = make_multilabel_classification(600, n_classes=4, length=300, random_state=0)
forest = RandomForestClassifier(n_estimators=30, random_state=0).fit(X[:400], Y[:400])
assert forest.predict(X[400:]).shape == Y[400:].shape
proba = forest.predict_proba(X[400:])
areas = [roc_auc_score(Y[400:, k], each[:, 1]) for k, each in enumerate(proba)]
result = min(*areas, cross_val_score(forest, X, Y, scoring="f1_macro").mean())
"""


@pytest.mark.parametrize("script", [TUNING, TEXT, MULTILABEL], ids=["tuning", "text", "multilabel"])
def test_a_script_needs_only_its_imports_changed(script):
    theirs, ours = {}, {}
    exec(script, theirs)
    exec(re.sub(r"sklearn\.(ensemble|model_selection)", "rfcv", script), ours)
    assert ours["result"] == pytest.approx(theirs["result"], abs=0.06)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("from rfcv import RandomizedSearchCV", "n_candidates"),
        ("rfcv.RepeatedKFold", "n_repeats"),
        ("tree.set_params(verbose=1)", "progress=True"),
        ("rfcv.GridSearchCV(tree, {'cp': [0]}).fit(X, Y).cv_results_", "results_ holds"),
        ("rfcv.RandomForestRegressor(verbose=1)", "progress=True"),
        ("rfcv.GridSearchCV(tree, {}, refit='f1')", "always refitted"),
        ("rfcv.cross_validate(tree, X, Y, return_estimator=True)", "keep_models=True"),
        ("tree.fit(X, Y).tree_", "nodes()"),
        ("tree.set_params(criterion='friedman_mse').fit(X, Y)", "squared_error"),
        ("tree.set_params(criterion='absolute_error').fit(X, Y)", "predict_quantiles"),
    ],
)
def test_what_rfcv_lacks_names_its_replacement(code, advice):
    with pytest.raises(
        (AttributeError, ImportError, TypeError, ValueError), match=re.escape(advice)
    ):
        exec(code, globals() | {"tree": rfcv.DecisionTreeRegressor()})


@pytest.mark.parametrize(
    "model", [rfcv.RandomForestClassifier(9), LogisticRegression(solver="newton-cholesky")]
)
def test_arrays_are_scikit_learns(model):
    folds = rfcv.KFold(4)
    assert_allclose(
        *(each.cross_val_score(model, X, Y, cv=folds) for each in (rfcv, model_selection))
    )
    for method in "predict", "predict_proba":
        assert_allclose(
            *(
                each.cross_val_predict(model, X, Y, cv=folds, method=method)
                for each in (rfcv, model_selection)
            )
        )
    with pytest.raises(ValueError, match="held out once"):
        rfcv.cross_val_predict(model, X, Y, cv=rfcv.Holdout())


def test_decision_paths_are_scikit_learns():
    x, y = np.random.default_rng(0).random((2, 200, 1), np.float32)
    ours, theirs = (each.DecisionTreeRegressor().fit(x, y[:, 0]) for each in (rfcv, sklearn.tree))
    assert_array_equal(ours.decision_path(x).toarray(), theirs.decision_path(x).toarray())
    forest = rfcv.RandomForestClassifier(3).fit(X, Y)
    paths, starts = forest.decision_path(X)
    assert starts[-1] == paths.shape[1]
    assert_array_equal(
        paths[:, starts[1] : starts[2]].toarray(), forest.estimators_[1].decision_path(X).toarray()
    )


def test_a_search_draws_from_distributions():
    grid = {
        "max_depth": stats.randint(1, 9),
        "max_features": stats.uniform(0.1, 0.5),
        "criterion": ["gini", "entropy"],
    }
    first, again, other = (
        rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), grid, n_candidates=12, random_state=seed)
        .fit(X, Y)
        .results_
        for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert first["max_features"].n_unique() == 12
    assert first["max_features"].is_between(0.1, 0.6).all()
    assert not first["max_depth"].equals(other["max_depth"])
    with pytest.raises(ValueError, match="how many candidates"):
        rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), grid).fit(X, Y)


def test_advice_hides_nothing_and_breaks_no_check():
    assert not hasattr(rfcv, "clone")
    search = rfcv.GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}).fit(X, Y)
    assert search.tree_.node_count == 3

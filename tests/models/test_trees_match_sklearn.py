"""Where no two splits tie, a single tree is scikit-learn's."""

import numpy as np
import pytest
import rfcv
import sklearn.tree

LIMITS = [
    {"max_depth": 3},
    {"min_samples_split": 60},
    {"min_samples_split": 0.111},
    {"min_samples_leaf": 15},
    {"min_samples_leaf": 0.033},
    {"min_weight_fraction_leaf": 0.04},
    {"max_leaf_nodes": 2},
    {"max_leaf_nodes": 11},
    {"max_leaf_nodes": 9, "max_depth": 4},
    {"min_impurity_decrease": 0.008},
    {"ccp_alpha": 0.008},
]


def make_rows(criterion, n, seed, missing=0.0):
    rng = np.random.default_rng(seed)
    # scikit-learn rounds its input to float32.
    X = rng.normal(size=(n, 4)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n)
    X[rng.random(X.shape) < missing] = np.nan
    return (
        X,
        y if criterion == "squared_error" else np.digitize(y, [-0.5, 1]),
        rng.uniform(0.2, 3, n),
    )


def fit_both(criterion, params, X, y, weights):
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    return [
        getattr(library, name)(criterion=criterion, random_state=0, **params).fit(X, y, weights)
        for library in (rfcv, sklearn.tree)
    ]


def outputs(tree, X):
    return tree.predict_proba(X) if hasattr(tree, "classes_") else tree.predict(X)


def assert_same(ours, theirs, X):
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-6)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss", "squared_error"])
@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_each_growth_limit(criterion, limit):
    X, y, weights = make_rows(criterion, 500, seed=1)
    # Tiny nodes tie, since several columns cut them alike.
    ours, theirs = fit_both(criterion, {"min_samples_leaf": 8} | limit, X, y, weights)
    assert ours.get_n_leaves() > 1
    assert_same(ours, theirs, make_rows(criterion, 500, seed=2)[0])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_large_nodes_without_weights(criterion, missing):
    X, y, _ = make_rows(criterion, 5000, seed=3, missing=missing)
    ours, theirs = fit_both(criterion, {"max_depth": 4, "min_samples_leaf": 40}, X, y, None)
    assert_same(ours, theirs, X)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}], ids=str)
def test_class_weights(class_weight):
    X, y, _ = make_rows("gini", 2000, seed=4)
    params = {"max_depth": 3, "class_weight": class_weight}
    assert_same(*fit_both("gini", params, X, y, None), X)


def test_a_full_regression_tree_on_one_column():
    X, y, weights = make_rows("squared_error", 300, seed=5)
    ours, theirs = fit_both("squared_error", {}, X[:, :1], y, weights)
    assert_same(ours, theirs, np.linspace(-3, 3, 1000, dtype=np.float32)[:, None])

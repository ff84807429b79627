"""Poisson trees are scikit-learn's, in every layout."""

import numpy as np
import pytest
import rfcv
import scipy.sparse
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal


def counts(n, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4)).astype(np.float32)
    return X, rng.poisson(scale * np.exp(X[:, 0] + X[:, 1] * X[:, 2] / 3)), rng.uniform(0.2, 3, n)


@pytest.mark.parametrize("scale", [0.3, 1e6])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 11},
        {"min_impurity_decrease": 0.002},
        {"ccp_alpha": 0.002},
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns(limit, scale):
    X, y, weights = counts(3000, scale=scale)
    ours, theirs = (
        library.DecisionTreeRegressor(criterion="poisson", min_samples_leaf=10, **limit).fit(
            X, y, weights
        )
        for library in (rfcv, sklearn.tree)
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 5
    assert_allclose(ours.predict(X), theirs.predict(X), 1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("kind", [rfcv.RandomForestRegressor, rfcv.ExtraTreesRegressor])
def test_no_leaf_predicts_zero_and_sparse_input_gives_the_same(kind):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((600, 200), density=0.02, rng=rng, format="csr")
    y = rng.poisson(0.3 + 3 * X[:, :20].sum(axis=1))
    sparse, dense = (kind(5, criterion="poisson").fit(each, y) for each in (X, X.toarray()))
    assert_array_equal(sparse.predict(X), dense.predict(X))
    assert min(tree.predict(X).min() for tree in sparse.estimators_) > 0


def test_a_negative_target_is_refused_unless_it_has_no_weight():
    forest, X = rfcv.RandomForestRegressor(criterion="poisson"), np.arange(4)[:, None]
    with pytest.raises(ValueError, match="negative"):
        forest.fit(X, [1, -1, 2, 3])
    assert forest.fit(X, [1, -1, 2, 3], [1, 0, 1, 1]).predict(X).min() >= 1


def test_it_is_validated_and_saved(tmp_path):
    X, y, _ = counts(1000)
    forest = rfcv.RandomForestRegressor(20, criterion="poisson", min_samples_leaf=10)
    scores = rfcv.cross_validate(forest, X, y, scoring="poisson_deviance").summary
    assert scores["mean"].item() < 0.7 * scores["baseline"].item()
    forest.fit(X, y).save(tmp_path / "model")
    assert_array_equal(
        rfcv.load(tmp_path / "model").feature_importances_, forest.feature_importances_
    )

"""A constrained model's predictions keep to their directions, and lose no accuracy by it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rfcv
import sklearn.ensemble
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

SIGNS = {"up": 1, "down": -1}
MODELS = [
    lambda **given: rfcv.DecisionTreeRegressor(**given),
    lambda **given: rfcv.DecisionTreeRegressor(cp=0.002, max_leaf_nodes=40, **given),
    lambda **given: rfcv.DecisionTreeClassifier(criterion="entropy", **given),
    lambda **given: rfcv.RandomForestRegressor(3, criterion="poisson", **given),
    lambda **given: rfcv.RandomForestClassifier(9, calibrate=True, **given),
    lambda **given: rfcv.RandomForestClassifier(3, voting="hard", min_samples_leaf=3, **given),
    lambda **given: rfcv.ExtraTreesRegressor(3, **given),
    lambda **given: rfcv.ExtraTreesClassifier(3, **given),
]


def table(n, seed, missing=0.2, zeros=0.0):
    """The target goes against the constraints in places."""
    rng = np.random.default_rng(seed)
    up, down, free = rng.normal(size=(3, n)) * (rng.random((3, n)) >= zeros)
    level = rng.integers(4, size=n) * (rng.random(n) >= zeros)
    y = up + np.sin(4 * up) - down * np.sign(free) + level % 2 + rng.normal(size=n)
    for column in up, down, free:
        is_missing = rng.random(n) < missing * (1 - zeros)
        column[is_missing] = np.nan
        y += rng.normal(0, 3) * is_missing
    columns = {"up": up, "down": down.round(1), "free": free, "level": level.astype(str)}
    return pl.DataFrame(columns), np.exp(y / 3)


def output(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)


@settings(max_examples=150)
@given(
    st.sampled_from(MODELS),
    st.sampled_from([(20, 0), (120, 0), (700, 0), (3000, 0), (3000, 0.985)]),
    st.integers(0, 2**32),
    st.booleans(),
)
def test_predictions_are_monotonic(make, size, seed, weighted):
    (X, y), model = table(size[0], seed, zeros=size[1]), make(monotonic_cst=SIGNS)
    y = y > np.median(y) if hasattr(model, "predict_proba") else y
    model.fit(X, y, np.random.default_rng(seed).uniform(0.1, 2, len(y)) if weighted else None)
    rows = pl.concat([X[:10], table(20, 1)[0]])
    for name, sign in SIGNS.items():
        grid = pl.DataFrame({name: np.r_[-np.inf, np.linspace(-3, 3, 60), np.inf]})
        curves = output(model, rows.drop(name).join(grid, how="cross", maintain_order="left_right"))
        assert (sign * np.diff(curves.reshape(len(rows), -1)) >= -1e-12).all()


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
def test_a_tree_is_scikit_learns(name):
    X, y = table(4000, 0, missing=0)
    X, y = X.cast(pl.Float32).to_numpy(), y > 1.2 if "Class" in name else y
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, theirs = (
        getattr(library, name)(monotonic_cst=[1, -1, 0, 0], max_depth=6, min_samples_leaf=25).fit(
            X, y, weights
        )
        for library in (rfcv, sklearn.tree)
    )
    assert_allclose(output(ours, X), output(theirs, X), atol=1e-9)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_a_forest_scores_as_scikit_learns_does(name):
    X, y = table(5000, 1, missing=0)
    X, y = X.cast(pl.Float32).to_numpy(), y > 1.2 if "Class" in name else np.log(y)
    ours, theirs = (
        getattr(library, name)(60, monotonic_cst=[1, -1, 0, 0], max_features=2, random_state=0).fit(
            X[:1500], y[:1500]
        )
        for library in (rfcv, sklearn.ensemble)
    )
    own, peer = (np.mean((output(model, X[1500:]) - y[1500:]) ** 2) for model in (ours, theirs))
    assert own == pytest.approx(peer, rel=0.03)


def test_names_lists_tuning_and_files_agree(tmp_path):
    X, y = table(300, 2)
    by_name = rfcv.RandomForestRegressor(5, monotonic_cst=SIGNS).fit(X, y)
    for given_as in np.array([1, -1, 0, 0]), {0: 1, 1: -1}:
        rfcv.RandomForestRegressor(5, monotonic_cst=given_as).fit(X, y).save(tmp_path / "model")
        assert_array_equal(rfcv.load(tmp_path / "model").fit(X, y).predict(X), by_name.predict(X))
    grid = {"monotonic_cst": [None, SIGNS], "max_depth": [3, None]}
    search = rfcv.GridSearchCV(rfcv.RandomForestRegressor(5), grid).fit(X, y)
    alone = rfcv.RandomForestRegressor(5, max_depth=3, monotonic_cst=SIGNS)
    assert search.results_["mean"][1] == rfcv.cross_validate(alone, X, y).summary["mean"][0]


@pytest.mark.parametrize(
    ("constraints", "n_classes", "message"),
    [
        ({"level": 1}, 2, "categories"),
        ({"upp": 1}, 2, "not among the features"),
        ({"up": 2}, 2, "not 2"),
        ([1, 0], 2, "2 entries for 4 features"),
        ("up", 2, "must be a dict"),
        (SIGNS, 3, "two classes"),
    ],
)
def test_what_has_no_meaning_is_refused(constraints, n_classes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rfcv.RandomForestClassifier(monotonic_cst=constraints).fit(
            table(60, 0)[0], np.arange(60) % n_classes
        )


def test_a_series_is_read_by_its_labels(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), ["a", "b", "y"])
    by_series, by_dict = (
        rfcv.DecisionTreeRegressor(monotonic_cst=make({"b": 0, "a": 1})).fit(frame, "y")
        for make in (pd.Series, dict)
    )
    assert by_series.nodes().equals(by_dict.nodes())
    by_series.save(tmp_path / "model")
    assert rfcv.load(tmp_path / "model").monotonic_cst == by_dict.monotonic_cst


def test_a_clipped_leafs_impurity_is_its_squared_error():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = X[:, 0] + 3 * X[:, 0] * X[:, 1]
    tree = rfcv.DecisionTreeRegressor(monotonic_cst=[1, 0], min_samples_leaf=5).fit(X, y)
    leaves = tree.nodes().filter(pl.col("left").is_null())
    errors = np.bincount(tree.apply(X), (tree.predict(X) - y) ** 2)[leaves["node"]]
    assert_allclose(leaves["impurity"] * leaves["weight"], errors)

import itertools
import math

import numpy as np
import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table, on_every_machine
from sklearn.datasets import load_diabetes, load_digits


def shapley_values(tree, row, names):
    """By the definition, from the worth of every set of features."""
    nodes = tree.nodes().rows_by_key("node", named=True, unique=True)

    def worth(known, number=0):
        node = nodes[number]
        if node["left"] is None:
            return np.array(node["value"])
        if node["feature"] in known:
            cell = row[names.index(node["feature"])]
            left = node["missing_left"] if np.isnan(cell) else cell <= node["threshold"]
            return worth(known, node["left" if left else "right"])
        children = (node["left"], node["right"])
        return sum(nodes[c]["weight"] * worth(known, c) for c in children) / node["weight"]

    def gain(order, name):
        before = order[: order.index(name)]
        return worths[frozenset([*before, name])] - worths[frozenset(before)]

    sets = (itertools.combinations(names, size) for size in range(len(names) + 1))
    worths = {frozenset(known): worth(known) for known in itertools.chain(*sets)}
    orders = list(itertools.permutations(names))
    return np.array([sum(gain(order, name) for order in orders) / len(orders) for name in names])


@pytest.mark.parametrize("min_samples_leaf", [1, 4])
def test_equals_brute_force_shapley_values(min_samples_leaf):
    rng = np.random.default_rng(0)
    X, names = rng.normal(size=(60, 4)), ["a", "b", "c", "d"]
    y = X[:, 0] * X[:, 1] + X[:, 2]
    X[rng.random(X.shape) < 0.1] = np.nan
    frame = pl.DataFrame(X, schema=names)
    forest = rfcv.RandomForestRegressor(3, min_samples_leaf=min_samples_leaf)
    forest.fit(frame, y, sample_weight=rng.uniform(0.5, 3, 60))
    for row, found in zip(X[:5], forest.shap_values(frame), strict=False):
        expected = np.mean([shapley_values(t, row, names) for t in forest.estimators_], axis=0)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def assert_adds_up(model, X):
    predicted = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
    total = model.expected_value_ + model.shap_values(X).sum(axis=1)
    assert total.shape == predicted.shape
    np.testing.assert_allclose(total, predicted, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "load"),
    [
        (rfcv.RandomForestRegressor(), load_diabetes),
        (rfcv.RandomForestClassifier(30), load_digits),
        (rfcv.RandomForestClassifier(30, min_samples_leaf=9), load_digits),
        (rfcv.RandomForestClassifier(30, min_samples_leaf=9, voting="hard"), load_digits),
    ],
)
def test_adds_up_to_the_prediction_on_real_tables(model, load):
    X, y = load(return_X_y=True)
    assert_adds_up(model.fit(X[100:], y[100:]), X[:200])


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (rfcv.RandomForestRegressor(10), "amount"),
        (rfcv.DecisionTreeRegressor(), "amount"),
        (rfcv.RandomForestClassifier(10, class_weight="balanced"), "grade"),
        (rfcv.DecisionTreeClassifier(cp=0.01), "grade"),
    ],
)
def test_adds_up_with_levels_dates_and_missing_values(model, target):
    new = mixed_table(seed=1).with_columns(pl.col("colour").replace("red", "unseen"))
    assert_adds_up(model.fit(mixed_table(), target), new)


def test_a_path_of_over_100_features():
    # Only the row of zeros is worth 1. A withheld feature keeps a share of the path's weight, and
    # the shares of any features multiply, so each value is an integral of one known polynomial.
    n = 120
    X, y = np.eye(n + 1, n), np.arange(n + 1) == n
    tree = rfcv.DecisionTreeRegressor().fit(X, y.astype(float))
    assert tree.get_depth() == n
    forks = tree.nodes().drop_nulls("left").sort("depth")
    shares = 1 - 1 / forks["weight"].to_numpy()
    found = tree.shap_values(X[-1:])[0, [int(name[1:]) for name in forks["feature"]]]
    for place in range(0, n, 17):
        by_size = np.ones(1)
        for share in np.delete(shares, place):
            by_size = np.convolve(by_size, [share, 1])
        mean = sum(total / math.comb(n - 1, size) for size, total in enumerate(by_size)) / n
        assert found[place] == pytest.approx((1 - shares[place]) * mean, abs=1e-13)
    assert_adds_up(tree, X)


def test_a_chain_20000_deep():
    X, y = np.arange(20_000.0)[:, np.newaxis], np.arange(20_000) % 2
    tree = rfcv.DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 19_999
    assert_adds_up(tree, X[::199])


def test_a_row_gets_the_same_bits_alone_and_on_any_machine():
    table = mixed_table(700)
    forest = rfcv.RandomForestClassifier(40).fit(table, "grade")
    values = on_every_machine(forest, lambda: forest.shap_values(table))
    np.testing.assert_array_equal(forest.shap_values(table[613]), values[613:614])


def test_no_rows_one_class_and_unused_columns():
    X = np.column_stack([np.arange(10.0), np.ones(10)])
    assert not rfcv.DecisionTreeRegressor().fit(X, X[:, 0]).shap_values(X)[:, 1].any()
    forest = rfcv.RandomForestClassifier(3).fit(X, np.zeros(10, int))
    np.testing.assert_array_equal(forest.shap_values(X), np.zeros((10, 2, 1)))
    assert forest.expected_value_.tolist() == [1.0]
    assert forest.shap_values(X[:0]).shape == (0, 2, 1)


def test_the_bar_counts_rows(capsys):
    table = mixed_table(123)
    rfcv.RandomForestRegressor(7).fit(table, "amount").shap_values(table, progress=True)
    assert "123/123" in capsys.readouterr().err

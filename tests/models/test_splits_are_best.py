"""Every split that the engine chooses is the one that trying them all would choose."""

import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_oracle import columns_of, cost, goes_left, least_cost, row_sums, walk

CRITERIA = ["gini", "entropy", "squared_error"]
NEAR_TIE = 1e-6

ORDERED = {
    "continuous": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: np.exp(4 * rng.normal(size=n)),
    "binary": lambda rng, n: rng.integers(2, size=n),
    "few values": lambda rng, n: rng.integers(5, size=n),
    "some ties": lambda rng, n: rng.integers(n // 3 + 2, size=n),
    "mostly zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.1),
}
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: np.append(1.0, rng.integers(4, size=n - 1)),
    "real": lambda rng, n: np.exp(rng.normal(size=n)),
    "one heavy row": lambda rng, n: np.append(1e6, np.ones(n - 1)),
}


@st.composite
def tables(draw, criterion, sizes, categorical=False):
    """A frame, a target that follows it more or less closely, and weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(sizes)
    columns, signal = {}, np.zeros(n)
    for index, kind in enumerate(
        draw(st.lists(st.sampled_from(list(ORDERED)), min_size=1, max_size=4))
    ):
        values = ORDERED[kind](rng, n).astype(float)
        values[rng.random(n) < draw(st.sampled_from([0, 0, 0.05, 0.5]))] = np.nan
        signal += np.where(np.isnan(values), rng.normal(), np.sin(2 * values))
        columns[f"x{index}"] = values
    if categorical:
        levels = ["a", "b", "c", "d", "e", None][: draw(st.integers(2, 6))]
        codes = rng.integers(len(levels), size=n)
        signal += 2 * rng.normal(size=len(levels))[codes]
        columns["level"] = pl.Series([levels[code] for code in codes], dtype=pl.String)
    y = draw(st.sampled_from([0, 1, 10])) * signal + rng.normal(size=n)
    if criterion != "squared_error":
        shares = np.sort(rng.random(draw(st.sampled_from([1, 1, 2, 4, 19]))))
        y = np.searchsorted(np.quantile(y, shares), y)
    elif draw(st.booleans()):
        y = y.round()
    return pl.DataFrame(columns), y, WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, n)


def make_tree(criterion, **params):
    is_regression = criterion == "squared_error"
    kind = rfcv.DecisionTreeRegressor if is_regression else rfcv.DecisionTreeClassifier
    return kind(criterion=criterion, **params)


def assert_best_everywhere(tree, frame, y, weights):
    columns, criterion = columns_of(frame), tree.criterion
    limits = tree.min_samples_leaf, tree.min_weight_fraction_leaf * weights.sum()
    for node, rows in walk(tree, columns, np.flatnonzero(weights)):
        sums = row_sums(y[rows], weights[rows], criterion)
        before = cost(sums.sum(axis=0), criterion)
        assert node["n_samples"] == len(rows) >= min(tree.min_samples_leaf, (weights > 0).sum())
        assert node["weight"] == pytest.approx(weights[rows].sum())
        assert node["impurity"] == pytest.approx(before / node["weight"], rel=1e-5, abs=1e-9)
        if len(set(y[rows])) == 1 or node["depth"] == tree.max_depth:
            assert node["left"] is None
            continue
        best = min(least_cost(v[rows], sums, criterion, *limits) for v in columns.values())
        if node["left"] is None:
            assert best == np.inf, "a leaf that could be split"
            continue
        left = goes_left(node, columns[node["feature"]][rows])
        chosen = sum(cost(sums[side].sum(axis=0), criterion) for side in (left, ~left))
        assert chosen == pytest.approx(best, rel=0, abs=NEAR_TIE * before), node


def fit_and_check(table, criterion, **params):
    frame, y, weights = table
    tree = make_tree(criterion, **params).fit(frame, y, None if (weights == 1).all() else weights)
    assert_best_everywhere(tree, frame, y, weights)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("sizes", "max_depth", "leaf_sizes"),
    [
        pytest.param((2, 10), None, [1, 1, 2, 3], id="tiny"),
        pytest.param((11, 55), 3, [1, 1, 2, 5], id="small"),
        pytest.param((60, 70), 2, [1, 1, 5, 30], id="around-64"),
        pytest.param((44, 52), 2, [1, 1, 5, 20], id="around-48"),
        pytest.param((124, 134), 2, [1, 1, 5, 60], id="around-128"),
        pytest.param((120, 600), 2, [1, 1, 5, 50], id="hundreds"),
        pytest.param((1000, 6000), 2, [1, 1, 20, 450], id="thousands"),
    ],
)
@settings(max_examples=25)
@given(data=st.data())
def test_ordered_splits_are_best(criterion, sizes, max_depth, leaf_sizes, data):
    table = data.draw(tables(criterion, st.integers(*sizes)))
    min_samples_leaf = data.draw(st.sampled_from(leaf_sizes))
    fit_and_check(table, criterion, max_depth=max_depth, min_samples_leaf=min_samples_leaf)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=20)
@given(data=st.data())
def test_splits_are_best_among_those_with_enough_weight(criterion, data):
    table = data.draw(tables(criterion, st.integers(4, 500)))
    share = data.draw(st.sampled_from([0.0501, 0.2003, 0.4507]))
    fit_and_check(table, criterion, max_depth=2, min_weight_fraction_leaf=share)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=25)
@given(data=st.data())
def test_subsets_of_levels_are_best(criterion, data):
    table = data.draw(tables(criterion, st.integers(3, 300), categorical=True))
    fit_and_check(table, criterion, max_depth=3)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=10)
@given(data=st.data())
def test_a_forests_splits_are_best_on_the_rows_drawn(criterion, data):
    frame, y, weights = data.draw(tables(criterion, st.integers(5, 150)))
    is_regression = criterion == "squared_error"
    kind = rfcv.RandomForestRegressor if is_regression else rfcv.RandomForestClassifier
    forest = kind(1, criterion=criterion, max_features=None).fit(frame, y, weights)
    counts = np.bincount(forest.estimators_samples_[0], minlength=len(y))
    assert_best_everywhere(forest.estimators_[0], frame, y, weights * counts)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n", [6, 60, 66, 3000])
def test_ties_go_to_the_first_column_then_the_lowest_threshold(criterion, n):
    x = np.arange(n)
    y = (x // (n // 3) == 1).astype(int)
    order = np.random.default_rng(n).permutation(n)
    for columns in ({"a": x, "b": -x, "c": x // (n // 3)}, {"c": x // (n // 3), "b": -x, "a": x}):
        frame = pl.DataFrame(columns)
        root = (
            make_tree(criterion, max_depth=1).fit(frame[order], y[order]).nodes().row(0, named=True)
        )
        assert root["feature"] == frame.columns[0]
        assert (frame[:, 0] <= root["threshold"]).sum() == n // 3


@pytest.mark.parametrize("n", [10, 2000])
def test_a_threshold_is_midway_between_the_nodes_own_neighbours(n):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    tree = rfcv.DecisionTreeRegressor(max_depth=5).fit(frame, rng.normal(size=n))
    columns = columns_of(frame)
    for node, rows in walk(tree, columns, np.arange(n)):
        if node["left"] is not None:
            values = columns[node["feature"]][rows]
            left = goes_left(node, values)
            assert node["threshold"] == pytest.approx(
                (values[left].max() + values[~left].min()) / 2
            )


def test_a_forest_draws_on_past_constant_columns():
    X = np.zeros((40, 30))
    X[:, 17] = np.arange(40)
    forest = rfcv.RandomForestClassifier(10, max_features=1).fit(X, X[:, 17] >= 20)
    assert [tree.get_n_leaves() for tree in forest.estimators_] == [2] * 10


@pytest.mark.parametrize("weight", np.arange(1, 100, 7) / 100)
def test_a_limit_that_is_met_exactly_allows_the_split(weight):
    X, y, weights = np.arange(4)[:, None], np.array([0, 0, 1, 1]), np.full(4, weight)
    for limit in "min_weight_fraction_leaf", "min_impurity_decrease":
        assert make_tree("gini", **{limit: 0.5}).fit(X, y, weights).get_n_leaves() == 2
    tree = make_tree("squared_error", min_impurity_decrease=weight**2 / 4)
    assert tree.fit(X, weight * y).get_n_leaves() == 2

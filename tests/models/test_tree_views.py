import datetime as dt

import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import tree as sklearn_tree


def mixed_table(seed, n_levels, n_rows=300):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, n_levels, n_rows)
    number = rng.normal(size=n_rows)
    frame = pl.DataFrame(
        {
            "number": np.where(rng.random(n_rows) < 0.1, np.nan, number),
            "text": pl.Series([f"L{i}" for i in level]).scatter(range(0, n_rows, 9), None),
            "flag": rng.random(n_rows) < 0.5,
            "y": number + level % 3 + rng.normal(size=n_rows),
            "w": rng.uniform(0.1, 3, n_rows),
        }
    )
    return frame.fill_nan(None)


def path_of(nodes, row):
    """The nodes that a row passes through, by the frame alone."""
    node = nodes[0]
    yield node["node"]
    while node["feature"] is not None:
        value = row[node["feature"]]
        if value is None:
            goes_left = node["missing_left"]
        elif node["left_levels"] is not None:
            goes_left = value in node["left_levels"]
        else:
            goes_left = value <= node["threshold"]
        child = nodes[node["left"] if goes_left else node["right"]]
        assert (child["parent"], child["depth"]) == (node["node"], node["depth"] + 1)
        node = child
        yield node["node"]


@pytest.mark.parametrize("n_levels", [4, 70])
@pytest.mark.parametrize("from_forest", [False, True])
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_nodes_hold_the_rows_that_their_splits_send_them(seed, n_levels, from_forest):
    frame = mixed_table(seed, n_levels)
    if from_forest:
        forest = rfcv.RandomForestRegressor(1, bootstrap=False, min_samples_leaf=3)
        tree = forest.fit(frame, "y", "w").estimators_[0]
    else:
        tree = rfcv.DecisionTreeRegressor(min_samples_leaf=3).fit(frame, "y", "w")
    nodes = tree.nodes().to_dicts()
    paths = [list(path_of(nodes, row)) for row in frame.to_dicts()]
    assert [path[-1] for path in paths] == tree.apply(frame).tolist()
    y, w = frame["y"].to_numpy(), frame["w"].to_numpy()
    for node in nodes:
        rows = [row for row, path in enumerate(paths) if node["node"] in path]
        mean = np.average(y[rows], weights=w[rows])
        variance = np.average((y[rows] - mean) ** 2, weights=w[rows])
        found = [node[key] for key in ("n_samples", "weight", "value", "impurity")]
        assert found == pytest.approx([len(rows), w[rows].sum(), mean, variance])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_nodes_and_importance_equal_scikit_learns(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4)).astype(np.float32)
    y, weights = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=500), rng.uniform(0.5, 2, 500)
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    if name == "DecisionTreeClassifier":
        y = np.digitize(y, [0, 1.5])
    params = {"criterion": criterion, "min_samples_leaf": 15, "max_depth": 4}
    ours = getattr(rfcv, name)(**params).fit(X, y, weights)
    theirs = getattr(sklearn_tree, name)(**params).fit(X, y, weights)
    nodes, expected = ours.nodes(), theirs.tree_
    assert nodes["left"].fill_null(-1).to_list() == expected.children_left.tolist()
    assert nodes["right"].fill_null(-1).to_list() == expected.children_right.tolist()
    assert nodes["n_samples"].to_list() == expected.n_node_samples.tolist()
    np.testing.assert_allclose(nodes["threshold"].fill_null(-2), expected.threshold)
    np.testing.assert_allclose(nodes["impurity"], expected.impurity, atol=1e-12)
    np.testing.assert_allclose(nodes["value"].to_list(), expected.value.squeeze(), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_a_forests_importance_is_the_mean_of_its_trees_on_any_threads():
    frame = mixed_table(0, 5)
    forest = rfcv.RandomForestRegressor(20, n_jobs=1).fit(frame, "y")
    shares = forest.feature_importances_
    each = [tree.feature_importances_ for tree in forest.estimators_]
    np.testing.assert_allclose(shares, np.mean(each, axis=0))
    assert forest.set_params(n_jobs=3).feature_importances_.tolist() == shares.tolist()


def test_a_lone_leaf():
    tree = rfcv.DecisionTreeClassifier().fit([[1.0], [2.0]], ["a", "a"])
    assert tree.feature_importances_.tolist() == [0]
    assert tree.export_text() == "root: a (100.0% of 2 rows)"
    split = rfcv.DecisionTreeClassifier().fit(mixed_table(0, 3), "flag")
    assert tree.nodes().schema == split.nodes().schema


NOON = dt.datetime(2024, 3, 1, 12)


@pytest.mark.parametrize(
    ("column", "left", "right"),
    [
        (pl.Series([1.9, 3.0]), "<= 2.45", "> 2.45"),
        (pl.Series([1.9, 3.0], dtype=pl.Float32), "<= 2.45", "> 2.45"),
        (pl.Series([0.0, 2 / 3]), "<= 0.333333", "> 0.333333"),
        (pl.Series([1.000000029, 1.00000003]), "<= 1.0000000295", "> 1.0000000295"),
        (pl.Series([1_700_000_029, 1_700_000_030]), "<= 1700000029.5", "> 1700000029.5"),
        (pl.Series([2**60 + 1, 2**60 + 2]), f"<= {2**60 + 1}", f"> {2**60 + 1}"),
        (pl.Series([False, True]), "is false", "is true"),
        (pl.Series([0.0, None]), "is not missing", "is missing"),
        (pl.Series(["a", None]), "is not missing", "is missing"),
        (pl.Series(["", "b\nc"]), 'in {""}', r'in {"b\nc"}'),
        (pl.Series([dt.date(2024, 3, 1), dt.date(2024, 3, 4)]), "<= 2024-03-02", "> 2024-03-02"),
        (pl.Series([dt.time(8), dt.time(9)]), "<= 08:30:00", "> 08:30:00"),
        (pl.Series([dt.timedelta(days=1), dt.timedelta(days=2)]), "<= 1d 12h", "> 1d 12h"),
        (
            pl.Series([NOON, NOON.replace(hour=13)], dtype=pl.Datetime("ns", "UTC")),
            "<= 2024-03-01 12:30:00 UTC",
            "> 2024-03-01 12:30:00 UTC",
        ),
    ],
)
def test_conditions_are_in_the_columns_own_terms(column, left, right):
    tree = rfcv.DecisionTreeRegressor().fit(column.to_frame("^{a}*$"), [1.0, 2.0])
    assert tree.export_text().splitlines() == [
        "root: 1.5 (2 rows)",
        f"|--- ^{{a}}*$ {left}: 1 (1 row)",
        f"|--- ^{{a}}*$ {right}: 2 (1 row)",
    ]


def test_a_time_beyond_the_calendar_is_shown_as_its_count():
    days = pl.Series([2_000_000_000, 2_000_000_002], dtype=pl.Int32).cast(pl.Date)
    for marked, condition in [(None, "day <= 2000000001"), (["day"], 'day in {"2000000000"}')]:
        tree = rfcv.DecisionTreeRegressor(categorical_features=marked)
        assert condition in tree.fit(days.to_frame("day"), [1.0, 2.0]).export_text()


def test_missing_values_are_named_only_on_the_lighter_branch():
    def conditions(y):
        tree = rfcv.DecisionTreeClassifier().fit([[1], [2], [3], [4], [np.nan]], y)
        return tree.nodes()["condition"].to_list()[1:]

    assert conditions([0, 1, 1, 1, 0]) == ["x0 <= 1.5 or missing", "x0 > 1.5"]
    assert conditions([0, 1, 1, 1, 1]) == ["x0 <= 1.5", "x0 > 1.5"]


def test_a_split_at_an_infinity_is_no_split_on_missing_values():
    tree = rfcv.DecisionTreeRegressor().fit([[-np.inf], [1.5], [np.inf]], [0, 10, 11])
    conditions = ["x0 <= -inf", "x0 > -inf", "x0 <= 1.5", "x0 > 1.5"]
    assert tree.nodes()["condition"].to_list()[1:] == conditions


def test_text_cuts_long_lists_but_the_frame_does_not():
    frame = pl.DataFrame({"id": [f"{i:03}" for i in range(100)], "y": [0.0, 1.0] * 50})
    tree = rfcv.DecisionTreeRegressor(categorical_features=["id"]).fit(frame, "y")
    assert tree.nodes()["left_levels"][0].to_list() == frame["id"][::2].to_list()
    assert '"012", "014" and 42 more}: 0 (50 rows)' in tree.export_text()


def test_text_follows_the_threshold_and_shows_means_beside_an_offset():
    tree = rfcv.DecisionTreeClassifier(threshold={"bad": 0.2}).fit([[0]] * 4, ["bad"] + ["ok"] * 3)
    assert tree.export_text() == "root: bad (25.0% of 4 rows)"
    tree = rfcv.DecisionTreeRegressor().fit([[0], [1]], [1e9, 1e9 + 1])
    assert tree.export_text(0) == "root: 1000000000.5 (2 rows) ..."
    with pytest.raises(ValueError, match="max_depth"):
        tree.export_text(-1)


def test_a_chain_of_20000_rows_is_shown_saved_and_pruned(tmp_path):
    X = np.arange(20_000.0)[:, None]
    y = np.arange(20_000) % 2
    tree = rfcv.DecisionTreeClassifier().fit(X, y)
    assert tree.nodes()["depth"].max() == 19_999
    lines = tree.export_text(max_depth=None).splitlines()
    assert len(lines) == 39_999
    assert max(map(len, lines)) < 200
    assert sum("[depth 19999]" in line for line in lines) == 2
    assert len(tree.export_text().splitlines()) == 21
    assert tree.cp_table_["n_splits"][-1] == tree.prune(0).get_depth() == 19_999
    tree.save(tmp_path / "chain")
    assert rfcv.load(tmp_path / "chain").predict(X[::97]).tolist() == y[::97].tolist()


@pytest.mark.parametrize("offset", [0, 1e7])
def test_the_top_of_a_tree_reads_as_it_does_in_the_whole(offset):
    frame = mixed_table(0, 20).with_columns(pl.col("number", "y") + offset).drop("w")
    tree = rfcv.DecisionTreeRegressor().fit(frame, "y")
    whole, nodes = tree.export_text(None).splitlines(), tree.nodes()
    for max_depth in range(5):
        expected = [
            line + " ..." * (depth == max_depth and left is not None)
            for line, depth, left in zip(whole, nodes["depth"], nodes["left"], strict=True)
            if depth <= max_depth
        ]
        assert tree.export_text(max_depth).splitlines() == expected


@pytest.mark.parametrize("n_levels", [5, 90])
@pytest.mark.parametrize("is_in_forest", [False, True])
def test_a_walk_of_the_nodes_ends_where_apply_does(n_levels, is_in_forest):
    rng = np.random.default_rng(0)

    def table(n_levels):
        shops = [f"shop {code}" if code else None for code in rng.integers(0, n_levels, 400)]
        return pl.DataFrame({"shop": shops, "size": rng.normal(size=400)})

    model = rfcv.RandomForestRegressor(1) if is_in_forest else rfcv.DecisionTreeRegressor()
    model.fit(table(n_levels), rng.normal(size=400))
    tree, rows = model.estimators_[0] if is_in_forest else model, table(n_levels * 4 // 3)
    nodes = tree.nodes().to_dicts()

    def goes_left(node, value):
        if value is None:
            return node["missing_left"]
        if node["threshold"] is not None:
            return value <= node["threshold"]
        is_known = value in node["left_levels"] + node["right_levels"]
        return value in node["left_levels"] if is_known else node["unseen_left"]

    for row, leaf in zip(rows.to_dicts(), tree.apply(rows), strict=True):
        node = nodes[0]
        while node["feature"] is not None:
            node = nodes[node["left" if goes_left(node, row[node["feature"]]) else "right"]]
        assert node["node"] == leaf

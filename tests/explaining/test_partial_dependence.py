import datetime

import numpy as np
import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table, on_every_machine


@pytest.fixture(scope="module")
def table():
    return mixed_table()


@pytest.fixture
def forest(table):
    return rfcv.RandomForestRegressor(10).fit(table, "amount")


@pytest.mark.parametrize("feature", ["size", "day", "colour", "town"])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (rfcv.RandomForestRegressor(10), "amount"),
        (rfcv.DecisionTreeRegressor(), "amount"),
        (rfcv.RandomForestClassifier(10, min_samples_leaf=5), "grade"),
        (rfcv.RandomForestClassifier(10, min_samples_leaf=5, voting="hard"), "grade"),
    ],
)
def test_is_the_mean_prediction_with_the_column_set(table, model, target, feature):
    model.fit(table, target)
    found = model.partial_dependence(table, feature, grid_resolution=12)
    outputs = ["prediction"] if target == "amount" else ["proba_high", "proba_low", "proba_mid"]
    assert found.columns == ["value", *outputs]
    assert found["value"].dtype == table[feature].dtype
    predict = model.predict if target == "amount" else model.predict_proba
    for value, *means in found.rows():
        changed = table.with_columns(pl.lit(value, table[feature].dtype).alias(feature))
        np.testing.assert_allclose(means, predict(changed).mean(axis=0), atol=1e-12)


def test_the_grid_comes_from_the_column(table, forest):
    def grid(X, feature, **options):
        return forest.partial_dependence(X, feature, **options)["value"].to_list()

    assert grid(table, "colour") == ["blue", "green", "red", None]
    unseen = table.drop_nulls().with_columns(pl.col("colour").replace("red", "pink"))
    assert grid(unseen.lazy(), "colour") == ["blue", "green"]
    assert grid(table, "town", grid_resolution=2) == ["town 1", "town 2", None]
    sizes = grid(table.drop_nulls("size"), "size", grid_resolution=10)
    ranks = table["size"].drop_nulls().sort().search_sorted(pl.Series(sizes)).to_numpy()
    np.testing.assert_allclose(ranks / table["size"].count(), np.arange(0.05, 1, 0.1), atol=0.01)


def test_a_column_of_mostly_zeros_keeps_zero_and_the_rest():
    X = np.r_[np.zeros(20_000), np.arange(1.0, 201)][:, np.newaxis]
    found = rfcv.DecisionTreeRegressor().fit(X, X[:, 0]).partial_dependence(X, 0)
    assert found["value"][0] == 0
    assert found.height > 40
    np.testing.assert_allclose(found["prediction"], found["value"])


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        ("size", [1, -2, None]),
        ("size", np.linspace(-1, 1, 3)),
        ("day", [datetime.date(2020, 6, 1), datetime.date(1999, 1, 1)]),
        ("day", [datetime.datetime(2020, 6, 1, 12)]),
        ("colour", ["red", "unseen"]),
    ],
)
def test_given_values(table, forest, feature, values):
    found = forest.partial_dependence(table, feature, values=values)
    assert found["value"].to_list() == list(values)
    for value, mean in found.rows():
        changed = table.with_columns(pl.lit(value, found["value"].dtype).alias(feature))
        assert mean == pytest.approx(forest.predict(changed).mean(), abs=1e-12)


def test_more_rows_than_one_chunk_holds_on_any_machine():
    X = np.random.default_rng(0).normal(size=(70_000, 2))
    forest = rfcv.RandomForestRegressor(3).fit(X[:200], X[:200].sum(axis=1))
    found = on_every_machine(forest, lambda: forest.partial_dependence(X, 1, values=[1]).to_numpy())
    X[:, 1] = 1
    assert found[0, 1] == pytest.approx(forest.predict(X).mean(), abs=1e-12)


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        ("weight", {}, "weight"),
        (17, {}, "17"),
        (1.5, {}, "feature"),
        ("size", {"grid_resolution": 0}, "grid_resolution"),
        ("size", {"values": ["big"]}, "size"),
        ("size", {"values": []}, "values"),
    ],
)
def test_bad_requests_are_named(table, forest, feature, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        forest.partial_dependence(table, feature, **options)


def test_no_rows(table, forest):
    with pytest.raises(ValueError, match="no rows"):
        forest.partial_dependence(table.clear(), "size")


@pytest.mark.parametrize("calibrate", [False, True])
def test_two_features_take_every_pair_of_values(calibrate):
    table = mixed_table(80)
    forest = rfcv.RandomForestClassifier(5, calibrate=calibrate).fit(table, "grade")
    found = forest.partial_dependence(table, ["colour", "size"], values=[None, [-1.0, 0.5]])
    assert found.columns[:2] == ["value_colour", "value_size"]
    assert len(found.unique(found.columns[:2])) == 8
    for colour, size, *means in found.rows():
        changed = table.with_columns(colour=pl.lit(colour, pl.String), size=size)
        np.testing.assert_allclose(means, forest.predict_proba(changed).mean(axis=0), atol=1e-12)
    assert len(forest.partial_dependence(table, ("size", "amount"))) == 26 * 25


@pytest.mark.parametrize("n_rows", [1, 700])
def test_individual_curves_are_each_rows_predictions(n_rows):
    table = mixed_table(700)
    forest = rfcv.RandomForestRegressor(5).fit(table, "amount")
    found = forest.partial_dependence(table[:n_rows], "size", individual=True)
    changed = table[found["row"]].with_columns(size=found["value"])
    assert found["row"].n_unique() * found["value"].n_unique() == len(found) >= n_rows
    np.testing.assert_array_equal(found["prediction"], forest.predict(changed))


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["low", "mid", "high", None], dtype=pl.Enum(["low", "mid", "high"])),
        pl.Series([-1, 2, 10, None]),
    ],
)
def test_levels_keep_their_own_order(column):
    table = column.gather([2, 3, 0, 1] * 3).to_frame("x")
    tree = rfcv.DecisionTreeRegressor(categorical_features="x").fit(table, [2, 3, 0, 1] * 3)
    assert tree.partial_dependence(table, "x").rows() == list(zip(column, range(4), strict=True))


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        (["size", "size"], {}, "two different"),
        (["size", "day", "town"], {}, "two different"),
        (["size", "day"], {"values": [1, 2]}, "a list for each"),
        (["size", "day"], {"individual": True}, "one feature"),
    ],
)
def test_bad_pairs_are_named(feature, options, message):
    tree = rfcv.DecisionTreeRegressor().fit(mixed_table(), "amount")
    with pytest.raises(ValueError, match=message):
        tree.partial_dependence(mixed_table(), feature, **options)

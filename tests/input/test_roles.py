"""Targets, weights and groups: where they come from, and that they never become features."""

import datetime as dt
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from polars.testing import assert_series_equal
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    TimeSeriesSplit,
    _core,
    cross_validate,
)
from rfcv._data.containers import take
from rfcv._data.labels import Labels, encode
from rfcv._data.roles import ColumnChoice, Needs, Role
from rfcv._data.schema import Schema
from rfcv._diagnostics.intake import read_features, resolve
from sklearn.datasets import load_diabetes

COLUMNS = {"area": [1.0, 2, 3, 4], "town": list("abab"), "w": [1, 2, 1, 2], "price": [5.0, 6, 7, 8]}
HOUSES = pl.DataFrame(COLUMNS)
EAGER = [pl.DataFrame, pd.DataFrame]
CONTAINERS = [*EAGER, pl.LazyFrame]


def features_of(X, *args, params=None, **kwargs):
    tree = DecisionTreeRegressor(**params or {}).fit(X, *args, **kwargs)
    return tree.feature_names_in_.tolist()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "y",
    [
        "price",
        pl.col("price").log().alias("area"),
        pl.last() * 2,
        cs.starts_with("pr").log(),
    ],
    ids=range(4),
)
def test_the_target_is_no_feature(container, y):
    assert features_of(container(COLUMNS), y) == ["area", "town", "w"]


@pytest.mark.parametrize("container", EAGER)
def test_a_target_that_bears_a_columns_name_is_no_feature(container):
    for y in (
        HOUSES["price"].log(),
        HOUSES.select("price"),
        np.log(pd.DataFrame(COLUMNS)["price"]),
    ):
        assert features_of(container(COLUMNS), y) == ["area", "town", "w"]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_column_that_a_role_reads_is_left_out(container):
    X = container(COLUMNS)
    assert features_of(X, pl.col("price") / pl.col("area"), pl.col("w")) == ["town"]
    assert features_of(X, "price", groups="town", params={"features": cs.all()}) == ["area", "w"]
    assert features_of(X, pl.col("price") - pl.sum_horizontal(cs.integer())) == ["area", "town"]
    with pytest.raises(ValueError, match=r"0 feature.*Left out: 'price' .the target"):
        features_of(X, "price", params={"features": ["price"]})


def test_a_default_name_is_a_role_only_if_y_follows_from_the_column():
    unnamed = pl.DataFrame({"": [1, 2, 3], "a": [3, 4, 5]})
    assert features_of(unnamed, unnamed[""]) == ["a"]
    assert features_of(unnamed, pl.Series([5, 7, 6])) == ["", "a"]
    X = pd.DataFrame(np.arange(12).reshape(4, 3))
    assert features_of(X, X[2]) == ["0", "1"]
    assert features_of(X, pd.Series([1, 0, 1, 0], name=0)) == ["0", "1", "2"]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("town", ["town"]),
        (["w", "area", "w"], ["w", "area"]),
        ({"w", "area"}, ["area", "w"]),
        (cs.numeric(), ["area", "w"]),
        (pl.exclude("w"), ["area", "town"]),
        (["w", cs.string()], ["w", "town"]),
    ],
)
def test_features_are_chosen_by_name_or_selector(container, features, expected):
    assert features_of(container(COLUMNS), "price", params={"features": features}) == expected


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"features": ["aera"]}, "no column 'aera', which features needs.*Did you mean 'area'"),
        ({"categorical_features": "zip"}, "no column 'zip', which categorical_features needs"),
        ({"features": [4]}, "position 4, but X has 4 columns"),
        ({"features": [True]}, "mask of 1 values"),
        ({"features": pl.col("area").log()}, "cannot compute"),
        ({"features": pl.col("area").alias("w")}, "cannot compute"),
    ],
)
def test_a_bad_choice_of_features_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        features_of(HOUSES, "price", params=params)


def test_a_lazy_frame_is_run_once_for_only_the_columns_used():
    runs = []

    def spy(name):
        def record(column):
            runs.append(name)
            return column

        return pl.col(name).map_batches(record, return_dtype=HOUSES.schema[name])

    lazy = HOUSES.lazy().with_columns(map(spy, COLUMNS))
    tree = DecisionTreeRegressor(features=["area"]).fit(lazy, pl.col("price").log())
    assert sorted(runs) == ["area", "price"]
    runs.clear()
    lazy.select(tree.predict_expr()).collect()
    assert runs == ["area"]


@pytest.mark.parametrize("model", [DecisionTreeRegressor, DecisionTreeClassifier])
@pytest.mark.parametrize("bad", [None, np.nan, np.inf])
def test_a_bad_target_is_counted_unless_it_has_no_weight(model, bad):
    frame = HOUSES.with_columns(price=pl.Series([bad, 6.0, bad, 8.0]))
    with pytest.raises(ValueError, match=r"column 'price'.* in 2 rows"):
        model().fit(frame, "price")
    weighted = model().fit(frame, "price", [0, 1, 0, 1])
    assert_array_equal(weighted.predict(frame), model().fit(frame[1::2], "price").predict(frame))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, -1, 1], "negative in 2 rows"),
        ([1, None, 1, 1], "missing .* in 1 row;"),
        ([1, np.inf, 1, 1], "infinite in 1 row;"),
        ([1, 1e200, 1, 1], "beyond the limit"),
        ([0, 0, 0, 0], "zero in all 4 rows"),
    ],
)
def test_bad_weights_are_counted(weights, message):
    frame = HOUSES.with_columns(w=pl.Series(weights, dtype=pl.Float64))
    with pytest.raises(ValueError, match=f"column 'w'.*{message}"):
        DecisionTreeRegressor().fit(frame, "price", "w")


@pytest.mark.parametrize(
    ("X", "roles", "error", "message"),
    [
        (HOUSES, {"y": [1, 2]}, ValueError, "X has 4 rows, but y has 2 values"),
        (HOUSES, {"y": pl.col("price").mean()}, ValueError, "X has 4 rows, but y has 1"),
        (HOUSES.lazy(), {"y": pl.col("price").head(2)}, ValueError, "X has 4 rows, but y has 2"),
        (HOUSES, {"y": cs.numeric() * 2}, ValueError, "y must be one column"),
        (HOUSES, {"y": np.ones((4, 2, 2))}, ValueError, "y should be a 1d array"),
        (HOUSES, {"y": pl.col("town").cast(int)}, ValueError, "polars could not compute y"),
        (HOUSES, {"y": pl.col("w").cast(pl.Date)}, TypeError, "must hold numbers, not Date"),
        (HOUSES, {"y": "price", "sample_weight": "town"}, TypeError, "must hold numbers"),
        (HOUSES, {"y": "price", "groups": ["a", None, "a", "b"]}, ValueError, "groups is missing"),
        (np.ones((4, 2)), {"y": "price"}, TypeError, "X is no frame"),
    ],
)
def test_a_bad_role_is_refused(X, roles, error, message):
    with pytest.raises(error, match=message):
        DecisionTreeRegressor().fit(X, **roles)


def test_the_wrong_task_names_the_other_model():
    X = np.arange(_core.MAX_CLASSES + 1)[:, None]
    for y in (X[:50, 0] / 3, X[:50, 0] * 1000.0, X[:50, 0] * 1000, X[:, 0]):
        with pytest.raises(ValueError, match="RandomForestRegressor"):
            DecisionTreeClassifier().fit(X[: len(y)], y)
    round_prices = np.append(X[:500, 0] % 20 * 5000, X[1:21, 0] * 4999)
    for y in (X[:50, 0], round_prices):
        with pytest.warns(UserWarning, match="RandomForestRegressor") as caught:
            DecisionTreeClassifier().fit(X[: len(y)], y)
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        DecisionTreeClassifier().fit(X[:500], X[:500, 0] % 100 * 17)
    with pytest.raises(ValueError, match=r"column 'town'.*RandomForestClassifier"):
        DecisionTreeRegressor().fit(HOUSES, "town")


NOON = dt.datetime(2024, 6, 1, 12)
LABELLED = [
    (pl.Series([True, False]), ["false", "true"]),
    (pl.Series([7, -1], dtype=pl.Int8), ["-1", "7"]),
    (pl.Series([2**64 - 1, 1], dtype=pl.UInt64), ["1", str(2**64 - 1)]),
    (pl.Series([2, 1], dtype=pl.Int128), ["1", "2"]),
    (pl.Series([1.0, 0.0]), ["0.0", "1.0"]),
    (pl.Series(["<script>", "$x$"]), ["$x$", "<script>"]),
    (pl.Series(["b", "a"], dtype=pl.Categorical), ["a", "b"]),
    (pl.Series(["b", "a"], dtype=pl.Enum(["c", "b", "a"])), ["a", "b"]),
    (pl.Series([NOON.date(), dt.date(2020, 1, 1)]), ["2020-01-01", "2024-06-01"]),
    (
        pl.Series([NOON, NOON.replace(hour=9)]).dt.replace_time_zone("Europe/Oslo"),
        ["2024-06-01 09:00:00 CEST", "2024-06-01 12:00:00 CEST"],
    ),
    (pl.Series([dt.timedelta(2), dt.timedelta(1)]), ["1d", "2d"]),
]


@pytest.mark.parametrize(("y", "names"), LABELLED, ids=[str(y.dtype) for y, _ in LABELLED])
def test_labels_keep_their_type_through_json(y, names):
    target = resolve([[0], [1]], y, "classification", Needs()).target
    restored = Labels.from_json(json.loads(json.dumps(target.classes.to_json())))
    for labels in (target.classes, restored):
        assert labels.names == names
        assert_series_equal(labels.series(target.values), y, categorical_as_str=True)
        assert labels.code_of(labels.values[1], "pos_label") == 1
        assert labels.code_of(y[0], "pos_label") == 1
        with pytest.raises(ValueError, match="pos_label names the class 'other'"):
            labels.code_of("other", "pos_label")


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f4", "U1", "O"])
def test_predictions_have_the_type_of_y(dtype):
    y = np.array(["b", "a"] if dtype in ("U1", "O") else [1, 0], dtype)
    predictions = DecisionTreeClassifier().fit([[0], [1]], y).predict([[0], [1]])
    assert_array_equal(predictions, y, strict=True)


def test_labels_that_a_model_never_saw_follow_its_own():
    known = encode(["b", "d"], "y").labels
    target = resolve(HOUSES, list("adcb"), "classification", Needs(), outputs=known).target
    assert target.classes.names == list("bdac")
    assert target.values.tolist() == [2, 1, 3, 0]
    with pytest.raises(TypeError, match="the model's classes are 'b', 'd'"):
        resolve(HOUSES, "w", "classification", Needs(), outputs=known)


@given(
    st.sampled_from(
        [st.integers(-3, 3), st.integers(-(2**63), 2**63 - 1), st.text(max_size=14).map(str.strip)]
    ).flatmap(lambda values: st.lists(st.none() | values, min_size=1, max_size=30)),
    st.sampled_from([list, pl.Series, pd.array]),
)
def test_codes_order_as_the_values_do(values, container):
    distinct = sorted(set(values) - {None})
    coded = encode(container(values), "groups", allow_missing=True)
    assert coded.codes.tolist() == [[*distinct, None].index(value) for value in values]
    assert coded.n_missing == values.count(None)
    assert coded.series().to_list() == values


def test_several_columns_make_one_group():
    groups = resolve(HOUSES, "price", None, Needs(), groups=pl.struct("town", "w")).groups
    assert groups.codes.tolist() == [0, 1, 0, 1]
    assert groups.series().to_list() == HOUSES.select("town", "w").to_dicts()


def test_times_are_times_or_numbers_and_all_present():
    def first_test_rows(time):
        return next(TimeSeriesSplit(2, time=time).split(range(3)))[1].tolist()

    days = ["1970-01-03", "1970-01-01", "1970-01-02"]
    for time in (
        list(map(dt.date.fromisoformat, days)),
        np.array(days, "M8[h]"),
        [3, 1, 1.5],
        days,
    ):
        assert first_test_rows(time) == [2]
    with pytest.raises(ValueError, match="time is missing"):
        first_test_rows([NOON, NOON, None])
    with pytest.raises(TypeError, match="'1/2/2024', which is not ISO 8601"):
        first_test_rows(["1/2/2024"] * 3)


@pytest.mark.parametrize("container", [pl.DataFrame, pd.DataFrame])
def test_other_estimators_get_the_container_without_the_roles(container):
    data = resolve(
        container(COLUMNS), "town", None, Needs(roles={"price": Role("")}), sample_weight="w"
    )
    part = pickle.loads(pickle.dumps(data)).take(np.array([3, 0], np.uint32))
    assert isinstance(part.X, container)
    assert part.X.to_numpy().tolist() == [[4], [1]]
    assert part.target.original().tolist() == ["b", "a"]
    assert part.weights.tolist() == [2, 1]
    assert take([[1], [2]], np.array([1])) == [[2]]


def test_a_schema_survives_json_and_spells_its_times():
    frame = pl.DataFrame({"day": [NOON.date()], "at": [NOON.replace(tzinfo=dt.UTC)], "on": [True]})
    schema, _ = read_features(resolve(frame, [1], None, Needs()), ColumnChoice(None, "on"), 1)
    state = json.loads(json.dumps(schema.to_json()))
    assert Schema.from_json(state) == pickle.loads(pickle.dumps(schema)) == schema
    assert schema.spell_times(0, [-0.5, 1.5]) == ["1969-12-31", "1970-01-02"]
    assert schema.spell_times(1, [1e6]) == ["1970-01-01 00:00:01 UTC"]
    assert schema.spell_levels(2, ["1"]) == ["true"]
    for damage in ({"dtypes": ["eval"] * 3}, {"names": ["a"]}, {"numeric_levels": [3]}, {"x": 1}):
        with pytest.raises(ValueError, match="malformed"):
            Schema.from_json(state | damage)


@pytest.mark.parametrize("container", EAGER)
def test_a_nameless_target_that_is_still_a_column_is_warned_of(container):
    rng = np.random.default_rng(0)
    price, sold = rng.lognormal(size=60), rng.choice(["no", "yes"], 60)
    X = container({"area": price + rng.normal(size=60), "price": price, "sold": sold})
    junk, weights = np.append(price[:-1], -1), np.append(np.ones(59), 0)
    for model, roles, name in [
        (DecisionTreeRegressor(), [price], "price"),
        (DecisionTreeRegressor(), [-np.log(price)], "price"),
        (DecisionTreeRegressor(), [junk, weights], "price"),
        (DecisionTreeClassifier(), [sold.tolist()], "sold"),
        (DecisionTreeRegressor(), [np.log1p(price).astype(np.float32)], "price"),
    ]:
        with pytest.warns(UserWarning, match=f"drop '{name}' from X"):
            model.fit(X, *roles)
    with warnings.catch_warnings(action="error"):
        DecisionTreeRegressor().fit(X, junk)
        DecisionTreeRegressor(features=["area", "sold"]).fit(X, price)
        DecisionTreeClassifier().fit(X, price > 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", EAGER)
def test_a_column_that_determines_the_target_is_no_copy_of_it(container):
    rng = np.random.default_rng(0)
    size, gap = rng.normal(size=200), rng.choice([0, np.nan], 200)
    X = container({"size": size, "gap": gap})
    DecisionTreeClassifier().fit(X, size > 0)
    DecisionTreeClassifier().fit(X, np.isnan(gap))
    DecisionTreeRegressor().fit(X, size**2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [200, 1000])
@pytest.mark.parametrize("step", [1, 1.0, 17])
def test_many_classes_with_few_rows_each_are_ordinary(n_classes, step):
    rng, pairs = np.random.default_rng(0), np.arange(2 * n_classes) // 2
    for codes in (pairs, rng.permutation(pairs)[: len(pairs) * 3 // 4], rng.choice(pairs, 2000)):
        tree = DecisionTreeClassifier(max_depth=1).fit(codes[:, None], codes * step)
        assert_array_equal(tree.classes_, np.unique(codes) * step)


def test_measurements_in_whole_floats_are_not_classes():
    with pytest.raises(ValueError, match="RandomForestRegressor"):
        DecisionTreeClassifier().fit(*load_diabetes(return_X_y=True))


def test_a_list_of_names_is_not_taken_for_values():
    with pytest.raises(ValueError, match=r"groups is a list.*pl.struct\('town', 'w'\)"):
        DecisionTreeRegressor().fit(HOUSES, "price", groups=["town", "w"])
    with pytest.raises(ValueError, match=r"give one name$"):
        DecisionTreeRegressor().fit(HOUSES, "price", ["w"])
    with pytest.raises(ValueError, match="'prise'"):
        DecisionTreeRegressor().fit(HOUSES, ["w", "prise"])


@pytest.mark.parametrize("picked", [1, -3, [False, True, False, False], cs.by_index(1)], ids=str)
def test_positions_in_a_lazy_frame_count_all_its_columns(picked):
    lazy = HOUSES.lazy()
    assert features_of(lazy, "price", params={"features": picked}) == ["town"]
    marked = DecisionTreeRegressor(features=["w", "town"], categorical_features=picked)
    assert marked.fit(lazy, "price").nodes().equals(marked.fit(HOUSES, "price").nodes())


def test_a_fold_column_picked_by_position_in_a_lazy_frame():
    tree = DecisionTreeRegressor(features="w")
    result = cross_validate(tree, HOUSES.lazy(), "price", cv=pl.nth(1))
    assert result.folds["fold"].to_list() == ["a", "b"]

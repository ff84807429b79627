import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tree_oracle import leaves_and_values

MODELS = [
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
]


def mixed_frame(rng, n, missing):
    def holes(values):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(n) < missing), None)

    return pl.DataFrame(
        {
            "real": holes(rng.normal(size=n)),
            "narrow": holes(rng.normal(size=n).astype(np.float32)),
            "count": holes(rng.integers(-5, 5, size=n)),
            "few": "f" + holes(rng.integers(4, size=n)).cast(pl.String),
            "many": "m" + holes(np.arange(n) % 70).cast(pl.String),
        }
    )


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.sampled_from([1, 2, 7, 17, 255, 257, 700]),
    max_depth=st.sampled_from([None, None, 1, 4]),
    missing=st.sampled_from([0, 0.2]),
    columns=st.sampled_from([slice(None), slice(1), slice(3), slice(4)]),
)
def test_prediction_equals_a_plain_walk(kind, seed, n_rows, max_depth, missing, columns):
    rng = np.random.default_rng(seed)
    frame, new = mixed_frame(rng, 700, missing)[:, columns], mixed_frame(rng, n_rows, 0.1)
    is_forest = hasattr(kind(), "n_estimators")
    model = kind(max_depth=max_depth, **({"n_estimators": 3} if is_forest else {}))
    model.fit(frame, np.arange(700) % 70 // 24 + rng.integers(2, size=700))

    walks = [leaves_and_values(tree, new) for tree in (model.estimators_ if is_forest else [model])]
    leaves = np.column_stack([leaves for leaves, _ in walks])
    np.testing.assert_array_equal(model.apply(new), leaves if is_forest else leaves[:, 0])
    expected = np.mean([values for _, values in walks], axis=0)
    np.testing.assert_allclose(outputs(model, new), expected, atol=1e-12)


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_row_alone_gets_the_same_bits_as_in_a_batch(kind, dtype):
    rng = np.random.default_rng(0)
    X = (100 * rng.normal(size=(600, 5))).astype(dtype)
    if dtype is not np.int64:
        X[rng.random(X.shape) < 0.1] = np.nan
    model = kind(37, min_samples_leaf=3).fit(X[:300], rng.integers(3, size=300))
    batch = outputs(model, X)
    for size in (1, 2, 5, 33):
        parts = [outputs(model, X[start : start + size]) for start in range(0, 600, size)]
        np.testing.assert_array_equal(np.concatenate(parts), batch)
    assert [model.predict(row[None])[0] for row in X] == model.predict(X).tolist()


def test_equally_probable_classes_go_to_the_first():
    tree = DecisionTreeClassifier().fit([[0]] * 5, ["c", "b", "c", "b", "a"])
    assert [*tree.predict([[0]]), *tree.predict([[0], [1]])] == ["b"] * 3


def test_hard_voting_counts_the_trees_labels():
    tosses = rfcv.datasets.coin_toss(300)
    forest = RandomForestClassifier(9, max_depth=3, voting="hard").fit(tosses, "response")
    votes = np.mean([tree.predict(tosses) == "head" for tree in forest.estimators_], axis=0)
    np.testing.assert_allclose(forest.predict_proba(tosses)[:, 0], votes)
    soft = RandomForestClassifier(9, max_depth=3).fit(tosses, "response")
    for hard_tree, soft_tree in zip(forest.estimators_, soft.estimators_, strict=True):
        np.testing.assert_array_equal(hard_tree.predict(tosses), soft_tree.predict(tosses))


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1, 1e9), (1e99, 0), (1e-100, 0)])
@pytest.mark.parametrize("n", [40, 3000])
def test_the_targets_scale_and_offset_change_no_split(scale, offset, n):
    X = np.random.default_rng(0).random((n, 3))
    y = 4.0 * (X[:, 0] > 0.4) + (X[:, 1] > 0.7)
    plain = DecisionTreeRegressor().fit(X, y)
    moved = DecisionTreeRegressor().fit(X, y * scale + offset)
    assert plain.get_n_leaves() == 4
    assert moved.nodes()["feature", "threshold"].equals(plain.nodes()["feature", "threshold"])
    np.testing.assert_allclose(moved.predict(X), y * scale + offset, rtol=1e-14)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("n", [30, 1000])
def test_missingness_alone_can_split(kind, n):
    y = np.arange(n) % 3 == 0
    model = kind().fit(np.where(y, np.nan, 0.0)[:, None], y.astype(int))
    assert model.predict([[np.nan], [0.0], [5.0]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("heavy", [0, 1])
@pytest.mark.parametrize("column", [[1.0, 2.0, 3.0, 4.0], ["a", "a", "b", "c"]], ids=str)
def test_a_value_unlike_any_in_training_follows_the_heavier_child(heavy, column):
    frame, y = pl.DataFrame({"x": column}), np.array([0, 0, 1, 1])
    tree = DecisionTreeClassifier().fit(frame, y, np.where(y == heavy, 3.0, 1.0))
    strangers = pl.Series([None, "new" if frame["x"].dtype == pl.String else np.nan])
    assert tree.predict(pl.DataFrame({"x": strangers})).tolist() == [heavy, heavy]


@pytest.mark.parametrize("kind", MODELS)
def test_the_smallest_tables_fit(kind):
    assert kind().fit([[1.0, 2.0]], [7]).predict([[0.0, 0.0]]).tolist() == [7]
    assert kind().fit([[1.0], [2.0], [3.0]], [7, 7, 7]).predict([[0.0]]).tolist() == [7]
    constant = kind().fit(np.ones((20, 3)), [7] * 19 + [8])
    assert constant.predict(np.zeros((1, 3))) == pytest.approx([7], abs=0.1)
    assert constant.feature_importances_.tolist() == [0, 0, 0]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("container", [np.asarray, pl.DataFrame])
def test_zero_rows_cannot_be_fitted_but_can_be_predicted(kind, container):
    X, y = container(np.arange(12.0).reshape(6, 2)), np.arange(6) % 2
    with pytest.raises(ValueError, match=r"no rows|0 (rows|sample)"):
        kind().fit(X[:0], y[:0])
    model = kind().fit(X, y)
    assert model.predict(X[:0]).shape == (0,)
    assert outputs(model, X[:0]).shape == (0, outputs(model, X).shape[1])
    assert len(model.apply(X[:0])) == 0


def test_a_chain_of_depth_20_000():
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) % 2
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 19_999
    np.testing.assert_array_equal(tree.predict(X[::7]), y[::7])
    assert tree.feature_importances_.tolist() == [1]

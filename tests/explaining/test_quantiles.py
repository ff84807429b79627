import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table, on_every_machine
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes

LEVELS = [0.5, 0.0, 0.05, 0.25, 0.95, 1.0, 0.5]


def meinshausen(forest, X, y, weights, new, levels):
    order = np.argsort(y)
    shared = forest.apply(new)[:, np.newaxis] == forest.apply(X[order])
    by_tree = shared * weights[order, np.newaxis]
    masses = (by_tree / by_tree.sum(axis=1, keepdims=True)).mean(axis=2)
    reached = [(masses.cumsum(axis=1) >= level - 1e-12) & (masses > 0) for level in levels]
    return y[order][np.argmax(reached, axis=2)].T


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(1, 150), st.sampled_from([1, 5, 100]), st.booleans())
def test_agrees_with_plain_meinshausen_weights(seed, n, min_samples_leaf, weighted):
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(n, 3)), rng.normal(size=(20, 3))
    y = (X[:, 0] + rng.normal(size=n)).round(1)
    weights = np.r_[1.0, rng.choice([0, 0.3, 1, 7], n - 1)] if weighted else np.ones(n)
    forest = rfcv.RandomForestRegressor(8, min_samples_leaf=min_samples_leaf, store_quantiles=True)
    forest.fit(X, np.where(weights > 0, y, np.nan), sample_weight=weights if weighted else None)
    expected = meinshausen(forest, X, y, weights, new, LEVELS)
    np.testing.assert_array_equal(forest.predict_quantiles(new, LEVELS), expected)


def test_agrees_on_more_rows_than_one_block_holds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 2)), rng.normal(size=9000)
    forest = rfcv.RandomForestRegressor(3, max_depth=6, store_quantiles=True).fit(X, y)
    expected = meinshausen(forest, X, y, np.ones(9000), X[::300], LEVELS)
    np.testing.assert_array_equal(forest.predict_quantiles(X, LEVELS)[::300], expected)


def test_default_intervals_cover_about_what_they_claim():
    X, y = load_diabetes(return_X_y=True)
    covered = []
    for train, test in rfcv.KFold().split(X):
        forest = rfcv.RandomForestRegressor(store_quantiles=True).fit(X[train], y[train])
        low, high = forest.predict_quantiles(X[test], [0.05, 0.95]).T
        covered.extend((low <= y[test]) & (y[test] <= high))
    assert 0.85 <= np.mean(covered) <= 0.95


@pytest.fixture
def forest():
    return rfcv.RandomForestRegressor(20, store_quantiles=True).fit(mixed_table(), "amount")


def test_same_bits_on_any_machine(forest):
    table = mixed_table()
    on_every_machine(forest, lambda: forest.fit(table, "amount").predict_quantiles(table, LEVELS))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_the_expression_keeps_the_model_and_names_its_fields(forest, engine):
    table = mixed_table(seed=1)
    expected = forest.predict_quantiles(table, [0.1, 0.975])
    expression = forest.predict_quantiles_expr([0.1, 0.975])
    forest.fit(table, "amount")
    found = table.lazy().select(expression).collect(engine=engine).unnest("quantiles")
    assert found.schema == {"q0.1": pl.Float64, "q0.975": pl.Float64}
    np.testing.assert_array_equal(found.to_numpy(), expected)


def test_survives_saving_and_pickling(forest, tmp_path):
    table = mixed_table(seed=1)
    forest.save(tmp_path / "model")
    for copy in (rfcv.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest))):
        np.testing.assert_array_equal(
            copy.predict_quantiles(table, LEVELS), forest.predict_quantiles(table, LEVELS)
        )


def test_one_level_and_no_rows(forest):
    assert forest.predict_quantiles(mixed_table(5), 0.5).shape == (5, 1)
    assert forest.predict_quantiles(mixed_table().clear(), [0.1, 0.9]).shape == (0, 2)


@pytest.mark.parametrize("levels", [[5, 95], [-0.1], [np.nan], [], [[0.5]], "median", None])
def test_bad_levels_are_named(forest, levels):
    with pytest.raises((ValueError, TypeError), match="quantiles"):
        forest.predict_quantiles(mixed_table(5), levels)
    with pytest.raises((ValueError, TypeError), match="quantiles"):
        forest.predict_quantiles_expr(levels)


def test_asks_for_store_quantiles(forest):
    forest.set_params(store_quantiles=False).fit(mixed_table(), "amount")
    with pytest.raises(ValueError, match="store_quantiles=True"):
        forest.predict_quantiles(mixed_table(5), [0.5])

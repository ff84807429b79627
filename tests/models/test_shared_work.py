"""Sharing a tree among threads, drawing few rows and walking many at once change no result."""

import numpy as np
import polars as pl
import pytest
import rfcv

N_ROWS = 40_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=N_ROWS), rng.integers(90, size=N_ROWS)
    columns = {
        "x": np.where(rng.random(N_ROWS) < 0.1, np.nan, x),
        # A midpoint of two such values is nearly, but not quite, a third.
        "cents": (rng.integers(300, size=N_ROWS) / 100).astype(np.float32),
        "instant": 1_700_000_000 * 10**9 + rng.integers(10**6, size=N_ROWS),
        "shop": [None if code == 0 else f"s{code}" for code in shop],
        "region": [f"r{code % 7}" for code in shop],
        "aisle": [f"a{code}" for code in rng.integers(30, size=N_ROWS)],
        "y": x + np.sin(shop) + rng.normal(size=N_ROWS),
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize("n_rows", [8192, 8193, N_ROWS])
@pytest.mark.parametrize(
    "estimator",
    [
        rfcv.DecisionTreeRegressor(min_samples_leaf=4),
        rfcv.RandomForestRegressor(2, bootstrap=False),
        rfcv.ExtraTreesRegressor(1, max_depth=9),
    ],
    ids=["tree", "forest", "extra"],
)
def test_threads_inside_a_tree_give_the_same_file(frame, estimator, n_rows, tmp_path):
    files = []
    for n_jobs in 1, 3:
        estimator.set_params(n_jobs=n_jobs).fit(frame[:n_rows], "y")
        estimator.set_params(n_jobs=1).save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert files[0] == files[1]


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("n_draws", [1, 100, 101])
def test_a_small_bag_does_not_depend_on_the_bags_before_it(frame, bootstrap, n_draws):
    forest = rfcv.RandomForestRegressor(6, bootstrap=bootstrap, max_samples=n_draws, n_jobs=1)
    forest.fit(frame[:1600], "y")
    # Each of these is drawn into a new bag.
    bags = forest.estimators_samples_
    assert all(len(rows) == n_draws for rows in bags)
    n_in_bag = sum(np.isin(np.arange(1600), rows) for rows in bags)
    np.testing.assert_array_equal(forest.oob_.predictions["n_trees"], 6 - n_in_bag)
    assert [tree.nodes()["n_samples"][0] for tree in forest.estimators_] == [
        len(set(rows)) for rows in bags
    ]


@pytest.mark.parametrize("n_rows", [11, 31, 33, 1025, 2100])
@pytest.mark.parametrize(
    "estimator",
    [rfcv.RandomForestRegressor(4), rfcv.ExtraTreesRegressor(2), rfcv.DecisionTreeRegressor()],
    ids=["forest", "extra", "tree"],
)
def test_many_rows_reach_the_leaves_that_single_rows_do(frame, estimator, n_rows):
    estimator.fit(frame[:3000], "y")
    new = frame[-n_rows:].with_columns(pl.col("aisle").replace("a3", "unseen"))
    expected = np.concatenate([estimator.predict(rows) for rows in new.iter_slices(4)])
    np.testing.assert_array_equal(estimator.predict(new), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [8, 17, 70])
def test_rows_that_differ_in_the_last_bit_are_told_apart(dtype, n_columns):
    rng = np.random.default_rng(0)
    X = (1 + np.finfo(dtype).eps * rng.integers(40, size=(300, n_columns))).astype(dtype)
    X[:, ::2] *= -1
    y = rng.normal(size=300)
    np.testing.assert_array_equal(rfcv.DecisionTreeRegressor().fit(X, y).predict(X), y)

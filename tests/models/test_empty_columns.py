"""A column with no value in any training row changes nothing."""

import numpy as np
import polars as pl
import pytest
import rfcv

pytestmark = pytest.mark.filterwarnings("ignore::rfcv.DataWarning")

N_ROWS = 300


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N_ROWS, 6))
    level = rng.integers(20, size=N_ROWS)
    y = x[:, 0] + level % 3 + rng.normal(size=N_ROWS)
    return pl.DataFrame(x).with_columns(level=pl.Series(level).cast(pl.String), y=y)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.String])
@pytest.mark.parametrize("max_features", ["sqrt", "log2", 0.5, 2, None])
@pytest.mark.parametrize("estimator", [rfcv.DecisionTreeRegressor, rfcv.RandomForestRegressor])
def test_empty_columns_are_neither_counted_nor_drawn(table, estimator, max_features, dtype):
    empty = pl.lit(None, dtype)
    padded = table.select(empty.alias("first"), pl.all(), empty.alias("last"))

    def predictions(frame):
        model = estimator(max_features=max_features).fit(frame[:200], "y")
        return np.asarray(model.predict(frame[200:]))

    np.testing.assert_array_equal(predictions(padded), predictions(table))


def test_only_training_rows_decide_whether_a_column_is_empty(table):
    weights = np.arange(N_ROWS) < 200
    padded = table.select(pl.Series("late", np.where(weights, np.nan, 1.0)), pl.all())

    def predictions(frame):
        model = rfcv.RandomForestRegressor(10).fit(frame, "y", sample_weight=weights * 1.0)
        return np.asarray(model.predict(frame))

    np.testing.assert_array_equal(predictions(padded), predictions(table))


@pytest.mark.parametrize("max_features", ["sqrt", "log2", 0.5, 2])
def test_a_table_of_empty_columns_predicts_the_mean(max_features):
    x, y = np.full((100, 3), np.nan), np.arange(100.0)
    model = rfcv.DecisionTreeRegressor(max_features=max_features).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), np.full(100, y.mean()))

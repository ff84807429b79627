"""Arrays, lists of rows and pandas frames give what the same polars frame gives."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from rfcv import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor

RNG = np.random.default_rng(0)
X = RNG.integers(0, 100, (300, 4)).astype(float)
Y = X @ [1, 2, 3, 4] + RNG.normal(size=300)


def out_of_bag(X, y=Y, **params):
    """Depends on every cell of X, in fitting and in prediction."""
    forest = RandomForestRegressor(n_estimators=3, **params).fit(X, y)
    return np.append(forest.oob_prediction_, forest.predict(X))


def unaligned(X):
    records = np.zeros(len(X), [("pad", "u1"), ("cells", "f8", X.shape[1])])
    records["cells"] = X
    return records["cells"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "masked": np.ma.masked_array,
    "lists": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "polars": pl.DataFrame,
    "pandas": pd.DataFrame,
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ["f2", "f4", "g", ">f8", ">i2", "O", *(k + n for k in "iu" for n in "1248")]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_type_change_nothing(layout):
    other = LAYOUTS[layout](X)
    assert_array_equal(out_of_bag(other), out_of_bag(X))
    tree = DecisionTreeRegressor().fit(X, Y)
    assert_array_equal(tree.predict(other), tree.predict(X))


def test_booleans_are_zero_and_one():
    assert_array_equal(out_of_bag(X > 50), out_of_bag(1.0 * (X > 50)))


def test_masks_and_nones_are_missing():
    expected = out_of_bag(np.where(X < 20, np.nan, X))
    for dtype in (float, int):
        assert_array_equal(out_of_bag(np.ma.masked_less(X.astype(dtype), 20)), expected)
    assert_array_equal(out_of_bag(np.where(X < 20, None, X)), expected)
    assert_array_equal(out_of_bag(np.where(X < 20, pd.NA, X)), expected)


@pytest.mark.parametrize("container", [list, lambda rows: np.array(rows, object)])
def test_large_integers_in_rows_are_not_rounded(container):
    rows = container([[2**53 + step, 0.5] for step in range(8)])
    assert_array_equal(DecisionTreeRegressor().fit(rows, range(8)).predict(rows), range(8))


def test_rows_may_mix_text_numbers_and_dates():
    rows = [
        [a, None if b < 20 else f"level {b % 5}", dt.date(2024, 1, 1) + dt.timedelta(c)]
        for a, b, c, _ in X.tolist()
    ]
    assert_array_equal(out_of_bag(rows), out_of_bag(pl.DataFrame(rows, orient="row")))


def test_positions_pick_an_arrays_columns():
    expected = out_of_bag(pl.DataFrame(X[:, [3, 1]], ["d", "b"]), categorical_features="b")
    assert_array_equal(out_of_bag(X, features=[-1, 1], categorical_features=[1]), expected)
    mask = [False, True, False, False]
    assert_array_equal(out_of_bag(X, features=["x3", "x1"], categorical_features=mask), expected)


def test_an_array_is_matched_by_position_to_a_frames_features():
    tree = DecisionTreeRegressor().fit(pl.DataFrame(X), Y)
    assert_array_equal(tree.predict(X), tree.predict(pl.DataFrame(X)))
    with pytest.raises(ValueError, match=r"X has 3 features.*expecting 4.*'column_0'"):
        tree.predict(X[:, 1:])
    with pytest.raises(TypeError, match="column 'a' is Float64, but was String"):
        DecisionTreeClassifier().fit(pl.DataFrame({"a": ["u", "v"]}), [0, 1]).predict(X[:, :1])


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        (X[:, 0], ValueError, "Reshape your data"),
        (X[:, :, None], ValueError, "rows and columns"),
        (X[:, :0], ValueError, "0 feature"),
        (X + 1j, ValueError, "Complex data"),
        ([*X.tolist()[1:], [1]], ValueError, "differ in length"),
        ([*X.tolist()[1:], [1, "a", 1, 1]], TypeError, "column 'x1' holds objects of type"),
        (scipy.sparse.coo_array(X[:, :0]), ValueError, "0 feature"),
        (pl.DataFrame(X).to_arrow(), TypeError, "pyarrow Table; make a polars frame"),
        ({"a": Y}, TypeError, "not dict; make a frame"),
        ("data.csv", TypeError, "X must be a polars or pandas frame"),
        (pd.DataFrame(X, columns=list("abca")), ValueError, "more than one column called 'a'"),
    ],
)
def test_what_is_no_table_is_refused(bad, error, message):
    with pytest.raises(error, match=message):
        DecisionTreeRegressor().fit(bad, Y)


COUNTS = pl.Series("x", X[:, 3]).cast(pl.Int64).scatter([0, 5, 9], None)
WORDS = "level " + (COUNTS % 7).cast(pl.String)
INSTANTS = (COUNTS * 1000).cast(pl.Datetime("ms"))


def in_pandas(column, dtype):
    return pd.Series(column.to_list(), dtype=dtype)


@pytest.mark.parametrize(
    ("column", "twin"),
    [
        (COUNTS + 2**60, in_pandas(COUNTS + 2**60, "Int64")),
        (COUNTS, in_pandas(COUNTS, "Float32")),
        (COUNTS, in_pandas(COUNTS, object)),
        (COUNTS, in_pandas(COUNTS, float).astype("Sparse[float]")),
        (COUNTS > 50, in_pandas(COUNTS > 50, "boolean")),
        (COUNTS > 50, in_pandas(COUNTS > 50, object)),
        (WORDS, in_pandas(WORDS, object).fillna(np.nan)),
        (WORDS, in_pandas(WORDS, None)),
        (WORDS, in_pandas(WORDS, "string[python]")),
        (WORDS, in_pandas(WORDS, "category")),
        (INSTANTS, in_pandas(INSTANTS, "datetime64[s]")),
        (INSTANTS, in_pandas(INSTANTS, None).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        (INSTANTS, in_pandas(INSTANTS, None).dt.to_period("s")),
        ((COUNTS * 1000).cast(pl.Duration("ms")), pd.to_timedelta(in_pandas(COUNTS, float), "s")),
        (COUNTS.cast(pl.Date), in_pandas(COUNTS.cast(pl.Date), object)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_pandas_types_match_their_polars_twins(column, twin):
    frame, other = pl.DataFrame({"x": column, "y": Y}), pd.DataFrame({"x": twin, "y": Y})
    assert_array_equal(out_of_bag(other, "y"), out_of_bag(frame, "y"))
    tree = DecisionTreeRegressor().fit(frame, "y")
    assert_array_equal(tree.predict(other), tree.predict(frame))


def test_pandas_categories_of_numbers_are_categorical():
    expected = out_of_bag(COUNTS.to_frame(), categorical_features="x")
    assert_array_equal(out_of_bag(in_pandas(COUNTS, "category").to_frame("x")), expected)


def test_pandas_needs_no_pyarrow_and_numpy_needs_no_polars():
    script = """
import sys
sys.modules["pyarrow"] = None
import numpy as np, pandas as pd, rfcv

frame = pd.DataFrame({"a": ["u", None], "b": pd.array([1, None]), "c": pd.Categorical(["u", "v"])})
assert rfcv.DecisionTreeClassifier().fit(frame, "c").predict(frame).tolist() == ["u", "v"]

calls = []
sys.setprofile(lambda frame, *_: calls.append(frame.f_globals.get("__name__", "")))
X = np.arange(40).reshape(20, 2) % 7
model = rfcv.RandomForestClassifier(n_estimators=2, categorical_features=[0], features=[1, 0])
model.fit(X, ["u", "v"] * 10, np.ones(20), groups=X[:, 0]).predict(X.tolist())
rfcv.DecisionTreeRegressor().fit(X.astype("f2"), X[:, 0]).predict(X > 3)
sys.setprofile(None)
assert not {name for name in calls if name.startswith("polars")}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_dicts_other_fields_are_not_read():
    tree = DecisionTreeRegressor().fit([{"a": 1}, {"a": 2}], [10, 20])
    assert tree.predict([{"tags": ["new"], "a": 2}]).tolist() == [20]
    with pytest.raises(TypeError, match=r"pass \[X\]"):
        tree.predict({"a": 2})

"""Every ordinary column type, and how later frames line up with the training frame."""

import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from numpy.testing import assert_array_equal
from rfcv import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor

N = 60
FLIP = np.arange(N) >= N // 2
STEPS = pl.Series("x", range(N))


def assert_one_perfect_split(X, y=FLIP):
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_n_leaves() == 2
    assert_array_equal(tree.predict(X), y)


def memoriser(column, **params):
    """A tree that gives each distinct value its own row number."""
    return DecisionTreeRegressor(**params).fit(column.to_frame("x"), np.arange(len(column)))


def rows_of(tree, column):
    return tree.predict(column.to_frame("x")).tolist()


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    towns = ["Oslo", "Tromsø", "Llanfairpwllgwyngyllgogerychwyrndrobwll", "Newcastle upon Tyne"]
    frame = pl.DataFrame(
        {
            "size": rng.normal(size=300),
            "rooms": rng.integers(1, 9, 300),
            "town": rng.choice(towns, 300),
            "new": rng.random(300) < 0.5,
        }
    )
    price = pl.col("size") + pl.col("rooms") + pl.col("town").str.len_chars() + pl.col("new")
    holes = [pl.when(pl.Series(rng.random(300) > 0.1)).then(name) for name in frame.columns]
    return frame.select(*holes, price=price)


@pytest.fixture(scope="module")
def forest(mixed):
    return RandomForestRegressor(n_estimators=5).fit(mixed, "price")


@pytest.mark.parametrize(
    "column",
    [
        STEPS + 1_700_000_000,
        1 + STEPS * 1e-9,
        STEPS + 2**53,
        pl.Series([-(2**63) + 1 + step for step in range(N)]),
        pl.Series([2**64 - N + step for step in range(N)], dtype=pl.UInt64),
        pl.Series([10**30 + step for step in range(N)], dtype=pl.Int128),
        pl.Series([10**30 * (step - 5) for step in range(N)], dtype=pl.Int128),
        pl.Series([Decimal(10**20 + step) for step in range(N)]),
        pl.Series([Decimal(step) / 100 for step in range(N)], dtype=pl.Decimal(38, 18)),
        (STEPS + 1_700_000_000 * 10**9).cast(pl.Datetime("ns", "Asia/Tokyo")),
        STEPS.cast(pl.Date),
        STEPS.cast(pl.Duration("ms")),
        STEPS.cast(pl.Time),
        pl.Series(FLIP),
        *(STEPS.cast(t) for t in (pl.Int8, pl.UInt8, pl.Int16, pl.UInt16, pl.UInt32, pl.Float32)),
        STEPS.cast(pl.Float16),
        STEPS.cast(pl.UInt128),
    ],
    ids=lambda column: str(column.dtype),
)
def test_neighbouring_values_stay_apart(column):
    assert_one_perfect_split(column.to_frame("x"))
    with_nulls = pl.concat([column, column.clear(3)]).to_frame("x")
    assert_one_perfect_split(with_nulls, np.append(FLIP, [False] * 3))


@pytest.mark.parametrize("container", [np.array, lambda rows: pl.DataFrame(rows, orient="row")])
def test_extreme_floats_are_ordered_and_the_zeros_are_one_value(container):
    values = [-np.inf, -1e308, -5e-324, 0.0, 5e-324, 1.0, np.nextafter(1, 2), 1e308, np.inf]
    X = container([[value] for value in values])
    tree = DecisionTreeRegressor().fit(X, np.arange(9))
    assert_array_equal(tree.predict(X), np.arange(9))
    assert DecisionTreeClassifier().fit(container([[0.0], [-0.0]]), [0, 1]).get_n_leaves() == 1


def test_null_and_nan_are_the_same(mixed, forest):
    as_nan = mixed.with_columns(cs.numeric().cast(pl.Float64).fill_null(np.nan))
    refit = RandomForestRegressor(n_estimators=5).fit(as_nan, "price")
    assert_array_equal(refit.predict(mixed), forest.predict(as_nan))


def test_columns_are_matched_by_name(mixed, forest):
    shuffled = mixed.select("new", pl.lit([1]).alias("extra"), "town", "size", "rooms")
    assert_array_equal(forest.predict(shuffled), forest.predict(mixed))


@pytest.mark.parametrize("container", [pl.DataFrame, pl.DataFrame.to_pandas])
def test_a_missing_column_is_named(mixed, forest, container):
    with pytest.raises(ValueError, match=r"no column 'rooms'.*Did you mean 'Rooms'"):
        forest.predict(container(mixed.rename({"rooms": "Rooms"})))


def test_a_prediction_does_not_depend_on_the_other_rows(mixed, forest):
    together = forest.predict(mixed)
    stranger = mixed.head(1).with_columns(town=pl.lit("Atlantis"))
    for row in range(10):
        assert forest.predict(mixed[row])[0] == together[row]
        assert forest.predict(pl.concat([stranger, mixed[row]]))[1] == together[row]


@pytest.mark.parametrize("repeats", [1, 40])
def test_chunks_and_slices_change_nothing(mixed, forest, repeats):
    expected = np.tile(forest.predict(mixed)[3:], repeats)
    for frame in (mixed, mixed.cast({"town": pl.Categorical})):
        pieces = pl.concat([frame[3:14], frame[14:15], frame[15:]] * repeats, rechunk=False)
        n_chunks = pieces.n_chunks()
        assert_array_equal(forest.predict(pieces), expected)
        assert pieces.n_chunks() == n_chunks
    fit = RandomForestRegressor(n_estimators=2).fit
    assert_array_equal(
        fit(pieces, "price").predict(mixed), fit(pieces.rechunk(), "price").predict(mixed)
    )


LEVELS = ["01", "1", "1.0", "", "é", "e\u0301", "e", "NA", "a\0", "a", "x" * 40, "x" * 41]
TEXT_TYPES = [pl.String, pl.Categorical, pl.Enum(["unused", *LEVELS[::-1]])]


@pytest.mark.parametrize("at_fit", TEXT_TYPES)
@pytest.mark.parametrize("at_prediction", TEXT_TYPES)
def test_levels_are_matched_by_their_text(at_fit, at_prediction):
    made_first = pl.Series(sorted(LEVELS), dtype=pl.Categorical)
    column = pl.Series([*LEVELS, None])
    tree = memoriser(column.cast(at_fit))
    assert rows_of(tree, column.reverse().cast(at_prediction)) == list(range(len(column)))[::-1]
    assert rows_of(tree, made_first[:1]) == [LEVELS.index("")]


def test_many_levels_stay_distinct():
    column = pl.Series([f"customer {number}" for number in range(5000)])
    assert rows_of(memoriser(column, features="x"), column) == list(range(5000))


DAYS = pl.Series(pl.date_range(dt.date(1969, 12, 20), dt.date(1970, 1, 20), eager=True))
INSTANTS = [
    DAYS,
    *(DAYS.cast(pl.Datetime(unit)) for unit in ("ms", "us", "ns")),
    DAYS.cast(pl.Datetime("us", "UTC")),
    DAYS.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone("Asia/Tokyo"),
]


@pytest.mark.parametrize("at_fit", INSTANTS[:-1], ids=lambda column: str(column.dtype))
def test_times_are_matched_across_units_and_zones(at_fit):
    tree = memoriser(at_fit)
    for column in INSTANTS:
        assert rows_of(tree, column) == list(range(len(DAYS)))


def test_a_date_is_a_day_on_the_local_clock():
    midnights = DAYS.cast(pl.Datetime("us")).dt.replace_time_zone("Pacific/Auckland")
    expected = list(range(len(DAYS)))
    assert rows_of(memoriser(midnights), DAYS) == expected
    assert rows_of(memoriser(DAYS), midnights) == expected
    assert rows_of(memoriser(DAYS), DAYS.cast(pl.Datetime("us")).dt.offset_by("23h")) == expected


@pytest.mark.parametrize("start", [-7, 2**53])
def test_a_finer_unit_keeps_its_fractions(start):
    tree = memoriser(pl.Series([start, start + 2]).cast(pl.Duration("us")))
    threshold = (start + 1) * 1000
    assert rows_of(tree, pl.Series([threshold, threshold + 1]).cast(pl.Duration("ns"))) == [0, 1]


NUMBER_TYPES = [pl.Int64, pl.UInt8, pl.Float32, pl.Float64, pl.Decimal(10, 2)]


@pytest.mark.parametrize("categorical", [None, ["x"]])
@pytest.mark.parametrize("at_fit", NUMBER_TYPES)
def test_numbers_are_matched_by_value(at_fit, categorical):
    tree = memoriser(STEPS.cast(at_fit), categorical_features=categorical)
    for dtype in NUMBER_TYPES:
        assert rows_of(tree, STEPS.cast(dtype)) == list(range(N))


@pytest.mark.parametrize("column", [STEPS, STEPS / 7, STEPS + 2**60, STEPS.cast(pl.Date)])
def test_marked_columns_are_split_as_sets(column):
    X, y = column.to_frame("x"), np.arange(N) % 2
    tree = DecisionTreeClassifier(categorical_features=cs.all()).fit(X, y)
    assert tree.get_n_leaves() == 2
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64, pl.Date])
def test_an_empty_column_may_have_any_type(mixed, forest, dtype):
    nothing = pl.lit(None, dtype)
    typed = mixed.with_columns(size=pl.lit(None, pl.Float64), town=pl.lit(None, pl.String))
    untyped = mixed.with_columns(size=nothing, town=nothing)
    assert_array_equal(forest.predict(untyped), forest.predict(typed))
    tree = DecisionTreeRegressor().fit(untyped, "price")
    assert_array_equal(tree.predict(mixed), tree.predict(untyped))


@pytest.mark.parametrize(
    ("column", "remedy"),
    [
        (pl.Series([[1], [2]]), "to_struct"),
        (pl.Series([{"a": 1}, {"a": 2}]), "unnest"),
        (pl.Series([b"a", b"b"]), r"cast\(pl.String\)"),
        (pl.Series([object(), object()], dtype=pl.Object), "map_elements"),
    ],
)
def test_other_types_are_refused_with_a_remedy(column, remedy):
    with pytest.raises(TypeError, match=f"column 'x'.*{remedy}"):
        memoriser(column)
    for repeats in (1, 5000):
        with pytest.raises(TypeError, match=f"column 'x'.*{remedy}"):
            rows_of(memoriser(STEPS), column.gather([0, 1] * repeats))
    DecisionTreeRegressor(features="a").fit(pl.DataFrame({"x": column, "a": [1, 2]}), [1, 2])


@pytest.mark.parametrize(
    ("at_fit", "at_prediction", "remedy"),
    [
        (STEPS, STEPS.cast(pl.String), r"cast\(pl.Float64\)"),
        (STEPS, STEPS.cast(pl.String).cast(pl.Categorical), r"cast\(pl.Float64\)"),
        (pl.Series(["1", "b"]), STEPS.cast(pl.UInt32), "schema_overrides"),
        (DAYS, STEPS, "cast it to Date"),
        (STEPS.cast(pl.Duration), INSTANTS[1], "cast it to Duration"),
    ],
)
def test_a_column_that_changed_its_kind_is_refused(at_fit, at_prediction, remedy):
    with pytest.raises(TypeError, match=f"column 'x'.*in training.*{remedy}"):
        rows_of(memoriser(at_fit), at_prediction)


def test_degenerate_tables(mixed, forest):
    assert DecisionTreeRegressor().fit(mixed[0], "price").predict(mixed)[5] == mixed["price"][0]
    one_class = DecisionTreeClassifier().fit(mixed, ["only"] * len(mixed))
    assert one_class.predict_proba(mixed[:2]).tolist() == [[1.0], [1.0]]
    constant = pl.DataFrame({"a": [1] * N, "b": ["b"] * N})
    assert DecisionTreeClassifier().fit(constant, FLIP).get_n_leaves() == 1
    assert forest.predict(mixed.clear()).shape == (0,)
    with pytest.raises(ValueError, match="no rows"):
        DecisionTreeRegressor().fit(mixed.clear(), "price")


ODD_NAMES = ["*", "^a.*$", "<b>", "fold", "row", "", "y", "a\0b"]


@pytest.mark.parametrize("container", [pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize("target", ODD_NAMES)
def test_names_are_only_names(target, container):
    frame = pl.DataFrame({name: STEPS * (name != "ab") for name in ["ab", *ODD_NAMES]})
    others = [name for name in ODD_NAMES if name != target]
    tree = DecisionTreeRegressor(features=others).fit(container(frame), target)
    assert tree.feature_names_in_.tolist() == others
    assert_array_equal(tree.predict(frame), STEPS)


def test_prediction_inside_a_polars_query(mixed, forest):
    frame = pl.concat([mixed] * 3, rechunk=False).cast({"rooms": pl.Decimal(9, 1)})
    for engine in ("in-memory", "streaming"):
        scored = frame.lazy().select(forest.predict_expr()).collect(engine=engine)
        assert_array_equal(scored.to_series(), np.tile(forest.predict(mixed), 3))

"""What a text column is taken for: the same as the clean column, an error, or a warning."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
import rfcv
from numpy.testing import assert_array_equal
from rfcv import DataWarning, DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor

pytestmark = pytest.mark.filterwarnings("error")

N = 120
RNG = np.random.default_rng(0)
Y = np.sin(np.arange(N) / 9) + RNG.normal(0, 0.1, N)
NOISE = RNG.normal(size=N)
DAYS = pl.date_range(dt.date(2023, 12, 1), dt.date(2025, 1, 1), eager=True)[:N]
INSTANTS = DAYS.cast(pl.Datetime("us")) + dt.timedelta(hours=23, minutes=30)
CONTAINERS = [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.rows, pl.DataFrame.to_dicts]


def table(column):
    return pl.DataFrame({"x": column, "noise": NOISE})


def fitted(X, **params):
    return RandomForestRegressor(5, **params).fit(X, Y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        (DAYS, "%F"),
        (DAYS, " %F "),
        (DAYS.dt.month_start(), "%Y-%m"),
        (INSTANTS, "%F %R"),
        (INSTANTS, "%FT%T%.3f"),
        (INSTANTS.dt.replace_time_zone("UTC"), "%FT%TZ"),
        (INSTANTS.dt.replace_time_zone("America/Chicago"), "%F %T%:z"),
        (pl.time_range(interval="7m", eager=True)[:N], "%R"),
    ],
    ids=range(8),
)
def test_iso_text_is_read_as_times(container, times, spelling):
    clean, text = (
        table(times.scatter(5, None)),
        table(times.dt.to_string(spelling).scatter(5, "NA")),
    )
    expected = fitted(clean).predict(clean)
    model = fitted(container(text))
    assert_array_equal(model.predict(container(text)), expected)
    assert_array_equal(model.predict(clean), expected)
    assert_array_equal(text.select(fitted(clean).predict_expr()).to_series(), expected)


def test_a_date_in_text_is_the_day_on_its_own_clock():
    model = DecisionTreeRegressor().fit(DAYS.to_frame("x"), np.arange(N))
    late = pl.DataFrame({"x": ["2023-12-02T23:30-08:00", "2023-12-02 00:30:00+0530"]})
    assert model.predict(late).tolist() == [1, 1]
    with pytest.raises(TypeError, match=r"'x'.*'2/12/2023'.*ISO 8601"):
        model.predict(pl.DataFrame({"x": ["2023-12-01", "2/12/2023"]}))


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y",
        "%-m/%-d/%y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%d-%b-%y",
        "%B %-d, %Y",
        "%b-%Y",
        "%a, %d %b %Y",
        "%m/%d/%Y 10:30 AM",
    ],
)
def test_other_dates_are_refused(spelling):
    text = table(DAYS.dt.to_string(spelling))
    with pytest.raises(ValueError, match=r"'x' holds dates.*str.to_date.*categorical_features"):
        fitted(text)
    with pytest.raises(ValueError, match=r"pd\.to_datetime"):
        fitted(text.to_pandas())
    assert fitted(text, categorical_features="x").n_features_in_ == 2


def test_a_stray_cell_among_dates_is_shown():
    with pytest.raises(ValueError, match=r"'x' holds dates.*'pending'"):
        fitted(table(DAYS.cast(pl.String).scatter(3, "pending")))


WHOLE = pl.Series(np.arange(N) % 60 * 37).cast(pl.String)


@pytest.mark.parametrize(
    "stray", ["unknown", "#DIV/0!", "<5", "x", "007", "₹1,200", "1 200", "12 "]
)
def test_one_stray_cell_among_whole_numbers_is_shown(stray):
    frame = table(WHOLE.clone().scatter(3, stray))
    with pytest.raises(ValueError, match=f"'x' holds numbers.*{stray!r}"):
        fitted(frame)
    with pytest.raises(ValueError, match=f"holds numbers.*{stray!r}") as refusal:
        DecisionTreeRegressor().fit(frame.to_pandas(), "x")
    assert not any(word in str(refusal.value) for word in ("Classifier", "null_values", "pl."))


@pytest.mark.parametrize("spelling", ["${},000", "{} %", "({})", "{} kg", "R$ {},50", "1.{:0>3},5"])
def test_formatted_numbers_are_refused(spelling):
    with pytest.raises(ValueError, match=r"'x' holds numbers.*symbols"):
        fitted(table([spelling.format(number % 60) for number in range(N)]))


def test_the_remedy_for_a_stray_cell_works_in_each_library():
    text = "x,y\n" + "".join(f"{'?!' if row == 3 else row},{row % 3}\n" for row in range(50))
    for read in (pl.read_csv, pd.read_csv):
        with pytest.raises(ValueError, match="read the file with") as refusal:
            DecisionTreeRegressor().fit(read(io.StringIO(text)), "y")
        option, cells = str(refusal.value).split("file with ")[1].split("]")[0].split("=[")
        mended = read(io.StringIO(text), **{option: [cells.strip('"')]})
        assert DecisionTreeRegressor().fit(mended, "y").nodes()["threshold"].count() > 0


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3+", "none"],
        [*map(str, range(11)), "11+"],
        [f"{code:05}" for code in range(990, 1020)],
        [*(f"{code:02}" for code in range(1, 30)), "2A", "971"],
        [f"1.2.{patch}" for patch in range(30)],
        [f"{row}{seat}" for row in range(10) for seat in "ABC"],
        [f"{year}-{year % 100 + 1}" for year in range(2013, 2020)],
        ["Jan", "Feb", "May", "Mayfair 1", "Marseille 13"],
    ],
    ids=range(8),
)
def test_codes_and_few_values_are_categories_on_every_route(levels):
    X = table(np.resize(levels, N))
    assert_array_equal(fitted(X).predict(X), fitted(X, categorical_features="x").predict(X))
    search = rfcv.GridSearchCV(DecisionTreeRegressor(cp="best", cp_cv=2), {"max_depth": [2]}, cv=2)
    assert len(rfcv.learning_curve(search, X, Y, cv=2, train_sizes=[8], scoring="r2")) == 1


def test_few_numbers_with_a_mark_are_reported_once():
    X = table(np.resize(["1", "2", "3", "NA"], N))
    with pytest.warns(DataWarning, match=r"'x' holds numbers.*null_values") as caught:
        rfcv.cross_validate(DecisionTreeRegressor(cp="best", cp_cv=2), X, Y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_an_identifier_is_left_out_unless_it_is_named(dtype, tmp_path):
    X = table(pl.Series([f"R-{row % (N - 3)}" for row in range(N)], dtype=dtype))
    model, expected = fitted(X), fitted(X.drop("x")).predict(X)
    model.save(tmp_path / "model")
    for each in (model, rfcv.load(tmp_path / "model"), fitted(X, features=cs.all())):
        assert list(each.left_out_) == ["x"]
        assert_array_equal(each.predict(X), expected)
    assert_array_equal(fitted(X.rows()).predict(X.rows()), expected)
    for params in ({"features": ["x", "noise"]}, {"categorical_features": [0]}):
        assert fitted(X, **params).left_out_ == {}
    with pytest.raises(ValueError, match=r"Left out: 'x'.*features="):
        fitted(X.select("x"))


def test_a_mostly_empty_column_of_remarks_is_kept():
    assert fitted(table([f"remark {n}" if n < 30 else None for n in range(N)])).left_out_ == {}


SIZES = pl.Series(RNG.choice(["small", "large", "huge"], N))
PADDED = pl.Series([" " * (row % 3) + size + "\t" * (row % 2) for row, size in enumerate(SIZES)])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("padded", [PADDED, " " + SIZES], ids=["beside", "instead"])
def test_padding_changes_no_feature(padded, dtype):
    clean, padded = table(SIZES), table(padded.cast(dtype))
    expected = fitted(clean)
    for model in (expected, fitted(padded)):
        for X in (clean, padded, padded.to_pandas()):
            assert_array_equal(model.predict(X), expected.predict(clean))
            assert_array_equal(model.shap_values(X), expected.shap_values(clean))
        assert_array_equal(padded.select(model.predict_expr()).to_series(), expected.predict(clean))
        curves = (
            each.partial_dependence(padded, "x", values=[" huge"]) for each in (model, expected)
        )
        assert next(curves).equals(next(curves))


def test_padding_changes_no_class_or_group():
    X = table(Y)
    clean, padded = (DecisionTreeClassifier().fit(X, y) for y in (SIZES, PADDED))
    assert_array_equal(padded.predict(X), clean.predict(X))
    assert clean.score(X, PADDED) == 1
    spaced = DecisionTreeClassifier().fit(X, " " + SIZES)
    assert_array_equal(spaced.predict(X), " " + SIZES)
    assert spaced.evaluate(X, SIZES, scoring="recall", pos_label="huge") == {"recall": 1}
    first, second = (
        rfcv.cross_validate(RandomForestRegressor(3), X, NOISE, cv=3, groups=groups).predictions
        for groups in (SIZES, PADDED)
    )
    assert first.equals(second)


@pytest.mark.parametrize(
    ("known", "given"), [("Oslo", "OSLO"), ("01", "1"), ("7", "7.0"), ("é", "e\u0301")]
)
def test_a_level_spelled_another_way_is_refused_or_reported(known, given):
    model = fitted(table(np.resize([known, "2A", "other"], N)))
    calls = [model.predict, model.apply, model.shap_values, lambda X: model.evaluate(X, Y)]
    for call in calls:
        with pytest.raises(ValueError, match=f"'x' has '{given}' where the model knows '{known}'"):
            call(table([given] * N))
        with pytest.warns(DataWarning, match=f"'{given}'.* 1 of {N} rows"):
            call(table([given] + [known] * (N - 1)))


def test_a_column_that_is_mostly_unseen_is_reported_but_not_inside_folds():
    X = table(SIZES)
    model = fitted(X)
    model.predict(table(SIZES.clone().scatter(range(N // 2), "new")))
    with pytest.warns(DataWarning, match=r"'x' is mostly levels.*'new'"):
        model.predict(table(["new"] * N))
    codes = np.arange(N)[:, None] % 4
    with pytest.warns(DataWarning, match=r"'x0' is mostly levels.*'4'"):
        fitted(codes, categorical_features=[0]).predict(codes + 4)
    tree = DecisionTreeRegressor(features=["x", "noise"], cp="best", cp_cv=2)
    assert len(rfcv.cross_validate(tree, X, Y, cv=3, groups="x").folds) == 3


@pytest.mark.parametrize("labels", [["high.", "low."], ["High", "low"], ["yes", "no"]])
def test_labels_that_match_no_class_are_refused(labels):
    X = table(Y)
    model, y = (
        DecisionTreeClassifier().fit(X, np.where(Y > 0, "high", "low")),
        np.where(Y > 0, *labels),
    )
    for call in (model.score, model.permutation_importance):
        with pytest.raises(ValueError, match=f"{labels[0]!r}.*classes are 'high', 'low'"):
            call(X, y)
    assert model.score(X, np.where(Y > 0, "high", "new")) == np.mean(Y > 0)


def test_intervals_are_matched_by_value():
    ages = pd.Series(np.arange(N))
    whole, real = (pd.cut(ages, np.array([-1, 30, 60, N], kind)) for kind in (int, float))
    for at_fit, later in [(whole, real), (real, whole)]:
        model = DecisionTreeRegressor().fit(at_fit.to_frame("age"), at_fit.cat.codes.to_numpy())
        assert_array_equal(model.predict(later.to_frame("age")), at_fit.cat.codes)


def test_durations_in_a_list_of_rows_keep_their_unit():
    model = DecisionTreeRegressor().fit([[np.timedelta64(d, "D"), 0] for d in (1, 24)], [1, 24])
    for other in (0, 0.5):
        assert model.predict([[np.timedelta64(24, "h"), other]]).tolist() == [1]


@pytest.mark.parametrize("offset", ["+02:00", "+05:30", "-08:00"])
def test_a_fixed_offset_keeps_its_day(offset):
    model = DecisionTreeRegressor().fit(DAYS.to_frame("x"), np.arange(N))
    times = pd.to_datetime([f"2023-12-02 {clock}{offset}" for clock in ("00:10", "23:50")])
    assert model.predict(pd.DataFrame({"x": times})).tolist() == [1, 1]
    assert model.predict([[time] for time in times.to_pydatetime()]).tolist() == [1, 1]

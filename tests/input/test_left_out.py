"""Which columns a role takes from the features, and how rows are matched."""

import io

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
import rfcv
from numpy.testing import assert_array_equal
from rfcv import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor
from sklearn import model_selection
from sklearn.neighbors import KNeighborsRegressor

N = 60
RNG = np.random.default_rng(0)
SHOPS = pl.DataFrame(
    {
        "day": np.arange(N),
        "shop": np.arange(N) % 4,
        "w": RNG.uniform(1, 2, N),
        "sales": RNG.lognormal(size=N),
    }
)
SALES = pl.col("sales")


def left_out(y, X=SHOPS, model=DecisionTreeRegressor, features=None, **roles):
    fitted = model(features=features).fit(X, y, **roles)
    assert not set(fitted.left_out_) & set(fitted.feature_names_in_)
    return list(fitted.left_out_)


@pytest.mark.parametrize("by_value", [False, True])
@pytest.mark.parametrize(
    "y", [SALES, -SALES.log(), SALES.round(), SALES - SALES.mean(), SALES > 1], ids=range(5)
)
def test_a_column_of_which_y_is_a_function_is_never_a_feature(y, by_value):
    y = SHOPS.select(y).to_series() if by_value else y
    assert left_out(y) == left_out(y, features=["w", "sales"]) == ["sales"]


def test_a_relabelling_is_a_function():
    bands = SHOPS["sales"].bin_intervals([0.5, 2], labels=["low", "mid", "high"])
    for y in (bands, SHOPS["shop"] % 2):
        assert left_out(y, model=DecisionTreeClassifier) == [y.name]
    priced = SHOPS.with_columns(pl.format("${}", SALES).alias("sales"))
    assert left_out(SHOPS["sales"], priced) == ["sales"]
    assert left_out((SALES - 1).abs()) == ["sales"]


@pytest.mark.parametrize("by_value", [False, True])
@pytest.mark.parametrize(
    "y", [SALES.shift(-1), SALES.diff(), SALES.rolling_mean(3, center=True)], ids=range(3)
)
def test_a_target_from_other_rows_needs_features_to_settle_it(y, by_value):
    y = SHOPS.select(y.fill_null(0)).to_series() if by_value else y.fill_null(0)
    for features in (None, cs.all()):
        with pytest.raises(ValueError, match=r"'sales'.*features=.*drop it"):
            left_out(y, features=features)
    with pytest.raises(ValueError, match="'sales'"):
        rfcv.cross_validate(KNeighborsRegressor(), SHOPS, y)
    assert left_out(y, features=["w", "sales"]) == left_out(y, features=["w"]) == []
    assert DecisionTreeRegressor(features=["w", "sales"]).fit(SHOPS, y).score(SHOPS, y) == 1


def test_a_shift_of_a_rising_column_is_not_taken_for_a_transform():
    with pytest.raises(ValueError, match="'day'"):
        left_out(pl.col("day").shift(-1).fill_null(N))


def test_a_name_in_features_wins_over_a_role_and_a_selector_does_not():
    y, roles = SALES / pl.col("day").add(1), {"groups": "shop", "sample_weight": "w"}
    assert left_out(y, features=SHOPS.columns, **roles) == []
    assert left_out(y, features=[cs.all(), "day"], **roles) == ["shop", "w", "sales"]
    assert left_out("sales", features=SHOPS.columns, **roles) == ["sales"]


def test_only_a_column_that_is_the_weight_is_left_out():
    for weights in (0.9 ** (N - pl.col("day")), SHOPS["day"] + 1):
        assert left_out("sales", sample_weight=weights) == ["sales"]
    for weights in ("w", pl.col("w").alias("weight"), SHOPS["w"]):
        assert left_out("sales", sample_weight=weights) == ["w", "sales"]


@pytest.mark.parametrize(
    "cv", [rfcv.TimeSeriesSplit(3, time="day"), model_selection.TimeSeriesSplit(3)]
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_stay_features_under_time_splits(cv):
    tree = DecisionTreeRegressor()
    assert list(rfcv.cross_validate(tree, SHOPS, "sales", cv=cv, groups="shop").left_out) == [
        "sales"
    ]
    search = rfcv.GridSearchCV(tree, {"max_depth": [1]}, cv=cv).fit(SHOPS, "sales", groups="shop")
    assert "shop" in search.feature_names_in_
    assert "shop" in rfcv.cross_validate(tree, SHOPS, "sales", cv=3, groups="shop").left_out


@pytest.mark.parametrize("name", [0, 2])
def test_integer_column_names_are_names(name):
    X = pd.DataFrame(RNG.normal(size=(N, 3)))
    X[name] = RNG.choice(["yes", "no"], N)
    assert left_out(X[name] == "yes", X, DecisionTreeClassifier) == [str(name)]


def test_every_printout_says_what_is_left_out():
    X, tree = SHOPS.rename({"w": "<b>"}), DecisionTreeRegressor(max_depth=1)
    search = rfcv.GridSearchCV(tree, {"max_depth": [1]}).fit(X, "sales", "<b>")
    result = rfcv.cross_validate(tree, X, "sales", sample_weight="<b>")
    comparison = rfcv.compare({"tree": tree}, X, "sales", sample_weight="<b>")
    assert result.left_out == search.left_out_ == {"<b>": "the weights", "sales": "the target"}
    for shown in (search.best_estimator_, search, result, comparison):
        assert "2 features; left out: '<b>' (the weights)" in str(shown)
        assert "&lt;b&gt;&#x27; (the weights)" in shown._repr_html_()


@pytest.mark.parametrize("container", [pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_kept_columns_reach_the_predictions_and_no_model(container):
    forest = RandomForestRegressor(3, features=cs.numeric())
    result = rfcv.cross_validate(forest, container(SHOPS), "sales", keep=["day"])
    plain = rfcv.cross_validate(forest, SHOPS.drop("day"), "sales")
    assert result.predictions["day"].equals(SHOPS["day"])
    assert result.predictions.drop("day").equals(plain.predictions)
    assert "day" in result.left_out
    with pytest.raises(ValueError, match=r"'row'.*rename"):
        rfcv.cross_validate(forest, SHOPS.with_row_index("row"), "sales", keep="row")


def test_the_rows_of_a_lazy_frame_are_paired_with_nothing_outside_it():
    lazy, values, tree = SHOPS.lazy(), SHOPS["shop"].to_numpy(), DecisionTreeRegressor()
    forest = RandomForestRegressor(2, store_quantiles=True).fit(lazy, "sales", 2.0)

    def validate(**roles):
        return rfcv.cross_validate(tree, lazy, "sales", **roles)

    for call in [
        lambda: tree.fit(lazy, values),
        lambda: tree.fit(lazy, "sales", values),
        lambda: validate(groups=values),
        lambda: validate(cv=values),
        lambda: validate(cv=list(rfcv.KFold().split(SHOPS))),
        lambda: validate(cv=rfcv.TimeSeriesSplit(2, time=values)),
        lambda: validate(cv=rfcv.StratifiedKFold(stratify=values.tolist())),
        lambda: DecisionTreeRegressor(cp_cv=values).fit(lazy, "sales"),
        lambda: forest.predict(lazy),
        lambda: forest.apply(lazy),
        lambda: forest.shap_values(lazy),
        lambda: forest.predict_quantiles(lazy, 0.5),
        lambda: forest.score(lazy, values),
        lambda: rfcv.assign_folds(lazy),
        lambda: list(rfcv.KFold().split(lazy)),
        lambda: rfcv.train_test_split(lazy, values),
        lambda: rfcv.train_test_split(lazy, groups=values),
    ]:
        with pytest.raises(TypeError, match=r"LazyFrame.*\.collect\(\)"):
            call()
    assert forest.score(lazy, "sales") == forest.score(SHOPS, "sales")
    assert forest.partial_dependence(lazy, "w").equals(forest.partial_dependence(SHOPS, "w"))
    assert len(validate(cv=rfcv.StratifiedKFold(2, stratify=["shop"])).folds) == 2
    assert rfcv.train_test_split(lazy, groups="shop")[1].collect()["shop"].n_unique() == 1


def test_pandas_labels_in_another_order_are_refused():
    frame, tree = SHOPS.to_pandas(), DecisionTreeRegressor()
    X, y = frame.drop(columns="sales").sort_values("w"), frame["sales"]
    for call in [
        lambda: tree.fit(X, y),
        lambda: tree.fit(X, y[X.index], y),
        lambda: rfcv.cross_validate(tree, X, y[X.index], cv=frame["shop"]),
        lambda: rfcv.train_test_split(X, y),
    ]:
        with pytest.raises(ValueError, match=r"index.*\.loc\[X.index\]"):
            call()
    assert tree.fit(X, y.set_axis(range(N, 2 * N))).score(X, y.to_numpy()) == 1


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(3), KNeighborsRegressor()], ids=["own", "other"]
)
@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv])
def test_empty_rows_are_absent(read, model):
    lines = SHOPS.write_csv().splitlines()
    clean, gappy = (
        read(io.StringIO("\n".join(each)))
        for each in (lines, [*lines[:9], ",,,", *lines[9:], ",,,"])
    )
    expected, found = (
        rfcv.cross_validate(model, X, "sales", cv=3, groups="shop") for X in (clean, gappy)
    )
    assert found.summary.equals(expected.summary)
    assert 8 not in found.predictions["row"]


def test_an_empty_row_is_absent_whatever_the_target_makes_of_it():
    gappy = pl.concat([SHOPS, SHOPS.clear(5)]).to_pandas()
    fit = DecisionTreeClassifier().fit
    assert fit(gappy, gappy["sales"] > 1, "w").nodes()["n_samples"][0] == N
    array = gappy.to_numpy()
    assert_array_equal(fit(array[:, 2:], array[:, 1]).predict(array[:N, 2:]), SHOPS["shop"])
    with pytest.raises(ValueError, match="missing"):
        fit(array[:, 2:], np.roll(array[:, 1], 1))

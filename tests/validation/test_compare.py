import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import DecisionTreeRegressor, RandomForestRegressor, compare, cross_validate
from scipy import stats

MODELS = {
    "stump": DecisionTreeRegressor(max_depth=1),
    "forest": RandomForestRegressor(n_estimators=30),
    "same stump": DecisionTreeRegressor(max_depth=1),
    "age only": DecisionTreeRegressor(features=["age"]),
}


def test_each_result_equals_a_separate_cross_validation(houses):
    comparison = compare(MODELS, houses, "price")
    for name, model in MODELS.items():
        alone = cross_validate(model, houses, "price")
        assert comparison.results[name].predictions.equals(alone.predictions)
        summary = comparison.summary.filter(model=name)
        assert summary.drop("model", "rank", "holdout").equals(alone.summary)
    assert comparison.summary.filter(metric="rmse")["rank"].to_list() == [2, 1, 2, 4]


def test_folds_are_shared_even_when_they_are_unseeded(houses):
    results = compare(MODELS, houses, "price", random_state=None).results
    assert results["stump"].predictions["fold"].equals(results["forest"].predictions["fold"])


def test_pairs_hold_the_corrected_t_test(houses):
    comparison = compare(MODELS, houses, "price")
    assert comparison.pairs.height == 6 * 3
    stump, forest = (comparison.results[name].folds["test_mae"] for name in ("stump", "forest"))
    difference = (stump - forest).to_numpy()
    error = np.sqrt((1 / 5 + 1 / 4) * difference.var(ddof=1))
    pair = comparison.pairs.filter(model="stump", other="forest", metric="mae").row(0)
    margin, mean = stats.t.ppf(0.975, 4) * error, difference.mean()
    p_value = 2 * stats.t.sf(abs(mean) / error, 4)
    assert pair[3:] == pytest.approx((mean, mean - margin, mean + margin, p_value))


def test_holdout_is_one_fit_scored_on_the_test_rows(houses):
    houses = houses.with_columns(w=1 + pl.int_range(200) % 3)
    train, test = rfcv.train_test_split(houses)
    forest = RandomForestRegressor(n_estimators=30).fit(train, "price", "w")
    expected = list(forest.evaluate(test, "price", sample_weight="w").values())
    for given in (test, test.lazy(), (test.drop("price", "w"), test["price"], test["w"])):
        summary = compare(MODELS, train, "price", sample_weight="w", test=given).summary
        assert summary.filter(model="forest")["holdout"].to_list() == expected


def test_test_rows_that_were_trained_on_are_noted(houses):
    def is_noted(X, y, test):
        return any(
            "100% of the test rows" in note
            for note in compare({"tree": DecisionTreeRegressor()}, X, y, test=test).notes
        )

    test = houses[150:].select(reversed(houses.columns))
    assert is_noted(houses, "price", test)
    assert not is_noted(houses[:150], "price", test)
    few_values = np.random.default_rng(0).integers(2, size=(200, 3))
    X, y = few_values[:, :2], few_values[:, 2]
    assert not is_noted(X[:150], y[:150], (X[150:], y[150:]))


def test_bad_test_rows_fail_before_any_tree(houses, no_growth):
    houses = houses.with_columns(street=pl.int_range(200) % 20)
    train, test = houses[:150], houses[150:]
    for groups in ("street", train["street"]):
        with pytest.raises(ValueError, match="both"):
            compare(MODELS, train, "price", groups=groups, test=test)
    with pytest.raises(ValueError, match="price"):
        compare(MODELS, train, "price", test=test.drop("price"))
    with pytest.raises(ValueError, match="age"):
        compare(MODELS, train, "price", test=test.drop("age"))
    with pytest.raises(TypeError, match="X_test, y_test"):
        compare(MODELS, train.drop("price"), train["price"].to_numpy(), test=test)


def test_bad_collections_of_models(houses, no_growth):
    with pytest.raises(ValueError, match="empty"):
        compare({}, houses, "price")
    with pytest.raises(TypeError, match="dict"):
        compare(list(MODELS.values()), houses, "price")
    with pytest.raises(ValueError, match="classifiers and regressors"):
        compare(MODELS | {"other": rfcv.DecisionTreeClassifier()}, houses, "price")
    with pytest.raises(ValueError, match="max_depth"):
        compare(MODELS | {"last": DecisionTreeRegressor(max_depth=-1, cp="best")}, houses, "price")


def test_the_printout_fits_80_columns_and_puts_the_best_first(houses):
    models = MODELS | {"a very long name " * 6: DecisionTreeRegressor()}
    text = str(compare(models, houses[:150], pl.col("price") * 1e5, test=houses[150:]))
    assert max(map(len, text.splitlines())) <= 80
    assert text.index("forest") < text.index("stump") < text.index("age only")

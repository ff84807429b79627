import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GridSearchCV,
    RandomForestClassifier,
    RandomForestRegressor,
    cross_validate,
)
from rfcv._validation import scheduler
from sklearn import base, model_selection

DEPTHS = {"max_depth": [1, 2, 4, None]}


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (
            RandomForestClassifier(),
            {
                "max_features": [1, 1.0],
                "max_depth": [2, None],
                "min_samples_split": [2, 20],
                "n_estimators": [3, 8],
            },
        ),
        (RandomForestClassifier(n_estimators=4), {"max_leaf_nodes": [4, 9], "max_depth": [2, 5]}),
        (RandomForestClassifier(n_estimators=4), {"ccp_alpha": [0, 0.02], "max_depth": [2, 5]}),
        (DecisionTreeClassifier(), {"cp": [None, 0, 0.02, "best"], "max_depth": [3, None]}),
        (DecisionTreeClassifier(), {"features": [["soil"], ["height", "width"], None]}),
        (DecisionTreeClassifier(), [{"max_depth": [1, 3]}, {"criterion": ["entropy"]}]),
    ],
    ids=str,
)
def test_each_candidates_score_equals_separate_refits(plants, model, grid):
    cv = rfcv.KFold(2)
    search = GridSearchCV(model, grid, cv=cv).fit(plants, "kind")
    expected = []
    for params in model_selection.ParameterGrid(grid):
        candidate = base.clone(model).set_params(**params)
        first, second = (
            candidate.fit(plants[train], "kind").evaluate(plants[test], "kind")["brier"]
            for train, test in cv.split(plants)
        )
        expected.append((first + second) / 2)
    assert search.results_["mean"].to_list() == expected
    assert search.best_score_ == min(expected)
    assert search.best_params_ == model_selection.ParameterGrid(grid)[int(np.argmin(expected))]
    assert search.results_["rank"].to_list() == pl.Series(expected).rank("min").to_list()


def test_batch_sizes_change_no_bit(plants, monkeypatch):
    search = GridSearchCV(RandomForestClassifier(n_estimators=4), DEPTHS | {"max_features": [1, 2]})
    expected = search.fit(plants, "kind").results_
    monkeypatch.setattr(scheduler, "BATCH_BYTES", 1)
    assert search.fit(plants, "kind").results_.equals(expected)


def test_a_search_is_a_model_that_delegates_to_its_winner(plants):
    search = GridSearchCV(RandomForestClassifier(n_estimators=10), DEPTHS)
    assert hasattr(search, "predict_proba")
    with pytest.raises(ValueError, match="fit"):
        search.predict(plants)
    search.fit(plants, "kind")
    plain = RandomForestClassifier(n_estimators=10, **search.best_params_).fit(plants, "kind")

    assert np.array_equal(search.predict_proba(plants), plain.predict_proba(plants))
    assert np.array_equal(plants.select(search.predict_expr()).to_series(), plain.predict(plants))
    assert search.score(plants, "kind") == plain.score(plants, "kind")
    assert search.oob_.metrics == plain.oob_.metrics
    assert list(search.classes_) == ["fern", "moss", "reed"]
    assert pickle.loads(pickle.dumps(search)).results_.equals(search.results_)
    assert not hasattr(GridSearchCV(DecisionTreeRegressor(), DEPTHS), "predict_proba")


def test_scikit_learn_can_clone_and_cross_validate_a_search(houses):
    search = GridSearchCV(DecisionTreeRegressor(), DEPTHS, cv=3)
    assert base.is_regressor(search)
    copy = base.clone(search).set_params(estimator__min_samples_leaf=3)
    assert (copy.estimator.min_samples_leaf, search.estimator.min_samples_leaf) == (3, 1)
    X, y, cv = houses.drop("price").to_numpy(), houses["price"].to_numpy(), rfcv.KFold(3)
    theirs = model_selection.cross_val_score(search, X, y, cv=cv)
    assert cross_validate(search, X, y, cv=cv).folds["test_r2"].to_list() == pytest.approx(theirs)


def test_the_first_metric_ranks_and_the_others_are_reported(houses):
    search = GridSearchCV(DecisionTreeRegressor(), DEPTHS, scoring=["r2", "mae"])
    results = search.fit(houses, "price").results_
    assert search.best_score_ == results["mean"].max()
    alone = cross_validate(DecisionTreeRegressor(max_depth=1), houses, "price").summary
    assert (results["mean_mae"][0], results["mean"][0]) == tuple(alone["mean"][1:])


def test_ties_share_a_rank_and_the_first_wins(plants):
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [50, 60]}).fit(plants, "kind")
    assert search.results_["rank"].to_list() == [1, 1]
    assert search.best_params_ == {"max_depth": 50}


def test_an_unseeded_forest_is_given_one_seed_for_all_candidates(plants):
    forest = RandomForestClassifier(n_estimators=3, random_state=None)
    results = GridSearchCV(forest, {"max_depth": [50, 60]}).fit(plants, "kind").results_
    assert results["rank"].to_list() == [1, 1]


def test_parameters_of_mixed_types_become_text(plants):
    grid = {"max_features": ["sqrt", 1, 1.0], "max_depth": [None, 2]}
    results = GridSearchCV(DecisionTreeClassifier(), grid).fit(plants, "kind").results_
    assert results["max_features"].to_list() == ["sqrt", "1", "1.0"] * 2
    assert results["max_depth"].to_list() == [None] * 3 + [2] * 3


def test_out_of_bag_tuning_equals_separate_fits(subjects):
    forest = RandomForestClassifier(n_estimators=15)
    search = GridSearchCV(forest, DEPTHS, cv="oob").fit(subjects, "ill", groups="subject")
    assert search.results_["mean"].to_list() == [
        forest.set_params(max_depth=depth)
        .fit(subjects, "ill", groups="subject")
        .oob_.metrics["brier"]
        for depth in DEPTHS["max_depth"]
    ]


def test_one_se_takes_the_fewest_leaves_within_one_standard_error(tosses):
    grid = {"max_depth": [6, 5, 4, 3, 2, 1]}
    search = GridSearchCV(DecisionTreeClassifier(), grid, cv="fold", select="one_se")
    results = search.fit(tosses, "response").results_
    best = results.row(by_predicate=pl.col("rank") == 1, named=True)
    close = results.filter(pl.col("mean") <= best["mean"] + best["std"] / np.sqrt(10))
    assert search.best_params_ == {"max_depth": close["max_depth"].min()}
    assert search.best_params_["max_depth"] < best["max_depth"]
    assert search.best_score_ == results["mean"][search.best_index_]


@pytest.mark.parametrize("cv", ["oob", rfcv.Holdout()], ids=str)
def test_one_se_without_folds(tosses, cv):
    forest = RandomForestClassifier(max_features=1.0, max_depth=2)
    search = GridSearchCV(forest, {"n_estimators": [60, 50, 40, 30, 1]}, cv=cv, select="one_se")
    assert search.fit(tosses.drop("fold"), "response").best_params_["n_estimators"] <= 30


def test_n_candidates_samples_a_grid_too_large_to_list(houses):
    grid = dict.fromkeys(["max_depth", "min_samples_leaf", "max_leaf_nodes"], range(2, 10**4))

    def sample(grid, **settings):
        search = GridSearchCV(DecisionTreeRegressor(), grid, n_candidates=6, cv=2, **settings)
        return search.fit(houses, "price").results_.select(list(grid))

    assert sample(grid).n_unique() == 6
    assert sample(grid).equals(sample(grid))
    assert not sample(grid).equals(sample(grid, random_state=1))
    assert sample(DEPTHS).height == 4


@pytest.mark.parametrize("inner", [3, "oob", "batch"])
def test_nested_folds_equal_searches_on_the_training_rows(houses, inner):
    rows = np.arange(200)
    houses = houses.with_columns(street=rows // 4, w=1.0 + rows % 3)
    if inner == "batch":
        houses = houses.with_columns(batch=rows // 4 % 3)
    roles = {"groups": "street", "sample_weight": "w"}
    search = GridSearchCV(RandomForestRegressor(n_estimators=8), DEPTHS, cv=inner)
    result = cross_validate(search, houses, "price", cv=3, keep_models=True, **roles)
    for fold, kept in enumerate(result.models):
        is_test = result.predictions["fold"] == fold
        search.fit(houses.filter(~is_test), "price", **roles)
        assert kept.results_.equals(search.results_)
        assert list(kept.feature_names_in_) == ["area", "age"]
        assert result.folds["params"][fold] == search.best_params_
        predicted = result.predictions["prediction"].filter(is_test)
        assert np.array_equal(predicted, search.predict(houses.filter(is_test)))


def test_inner_folds_follow_time(houses):
    houses = houses.with_columns(day=np.random.default_rng(0).permutation(200))
    outer = rfcv.TimeSeriesSplit(2, time="day")
    numeric, explicit = (
        cross_validate(
            GridSearchCV(DecisionTreeRegressor(), DEPTHS, cv=inner),
            houses,
            "price",
            cv=outer,
            keep_models=True,
        )
        for inner in (3, rfcv.TimeSeriesSplit(3, time="day"))
    )
    for ours, expected in zip(numeric.models, explicit.models, strict=True):
        assert ours.results_.equals(expected.results_)


def test_on_noise_the_best_score_is_optimistic_and_nested_validation_is_not():
    grid = {"random_state": range(20), "max_depth": [1, 2, 4]}
    search = GridSearchCV(DecisionTreeClassifier(max_features=1), grid, cv=3, scoring="accuracy")
    best, nested = [], []
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(80, 30)), np.arange(80) % 2
        best.append(search.fit(X, y).best_score_)
        nested.append(cross_validate(search, X, y, cv=4, scoring="accuracy").summary["mean"][0])
    assert np.mean(best) > 0.59
    assert np.mean(nested) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("grid", "settings", "message"),
    [
        ({}, {}, "empty"),
        ([], {}, "empty"),
        ({"max_depth": []}, {}, "max_depth"),
        ({"max_depth": 3}, {}, "list"),
        ({"criterion": "gini"}, {}, "list"),
        ({"depth": [1]}, {}, "depth"),
        ({"max_depth": [1, -1]}, {}, "max_depth"),
        ({"features": [["inst"], ["nope"]]}, {}, "nope"),
        ({"bootstrap": [True, False]}, {"cv": "oob"}, "bootstrap"),
        (DEPTHS, {"cv": 1}, "cv|n_splits"),
        (DEPTHS, {"scoring": "auroc"}, "auroc"),
        (DEPTHS, {"select": "smallest"}, "select"),
        (DEPTHS, {"n_candidates": 0}, "n_candidates"),
        (dict.fromkeys(["max_depth", "n_estimators"], range(1, 10**5)), {}, "n_candidates"),
    ],
)
def test_impossible_searches_fail_before_any_tree(
    tosses, no_growth, nested, grid, settings, message
):
    search = GridSearchCV(RandomForestClassifier(), grid, **settings)
    run = (lambda *data: cross_validate(search, *data)) if nested else search.fit
    with pytest.raises((ValueError, TypeError), match=message):
        run(tosses, "response")


def test_out_of_bag_tuning_needs_a_forest(plants, no_growth):
    with pytest.raises(ValueError, match="forest"):
        GridSearchCV(DecisionTreeClassifier(), DEPTHS, cv="oob").fit(plants, "kind")


def test_a_metric_undefined_on_every_fold_cannot_choose(houses):
    search = GridSearchCV(DecisionTreeRegressor(), DEPTHS, cv=rfcv.LeaveOneOut(), scoring="r2")
    with pytest.raises(ValueError, match="r2 is undefined"):
        search.fit(houses[:10], "price")


def test_rows_of_weight_zero_are_as_if_absent_but_keep_their_place(houses):
    weights, cv = np.arange(200) % 4, rfcv.TimeSeriesSplit(2, time="age")
    kept = weights > 0
    for model in (RandomForestRegressor(n_estimators=5), DecisionTreeRegressor(cp="best")):
        weighted = GridSearchCV(model, DEPTHS, cv=cv).fit(houses, "price", weights)
        dropped = GridSearchCV(model, DEPTHS, cv=cv).fit(
            houses.filter(kept), "price", weights[kept]
        )
        assert weighted.results_.equals(dropped.results_)
        assert np.array_equal(weighted.predict(houses), dropped.predict(houses))
        if isinstance(model, RandomForestRegressor):
            assert np.isnan(weighted.oob_prediction_[~kept]).all()


def test_arrays_are_searched_and_validated_without_polars(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("polars hangs in a forked process")

    for kind in (pl.Series, pl.DataFrame):
        monkeypatch.setattr(kind, "__init__", refuse)
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    search = GridSearchCV(DecisionTreeClassifier(), DEPTHS)
    assert search.fit(X, y).predict(X).shape == (60,)
    assert len(cross_validate(search, X, y, keep_models=True).models) == 5


def test_cv_none_is_five_folds_as_in_scikit_learn(houses):
    def scores(cv):
        search = rfcv.GridSearchCV(rfcv.DecisionTreeRegressor(), {"max_depth": [1, 2]}, cv=cv)
        outer = rfcv.TimeSeriesSplit(2)
        nested = rfcv.cross_validate(search, houses, "price", cv=outer, keep_models=True)
        return [model.best_score_ for model in (*nested.models, search.fit(houses, "price"))]

    assert scores(None) == scores(5)


def test_inner_folds_that_cannot_be_made_are_named(houses):
    tree = rfcv.DecisionTreeRegressor(cp="best")
    with pytest.raises(ValueError, match="cp_cv: cannot make 10 folds"):
        tree.fit(houses[:5], "price")
    years = rfcv.TimeSeriesSplit(3, time=np.arange(200) // 25)
    with pytest.raises(ValueError, match=r"cp_cv asks for 10 splits.*only 2 distinct times"):
        rfcv.cross_validate(tree, houses, "price", cv=years)

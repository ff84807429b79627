"""Standard errors and p-values mean what they say, over many simulated tables."""

import numpy as np
import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table, on_every_machine
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

FOREST = rfcv.RandomForestRegressor(20, min_samples_leaf=3, n_jobs=1)


def simulated(seed, n=200):
    """A strong feature, a weaker one, and four of noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    X[:, 5] = X[:, 5] > 0
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=n)


def total_error(truth, predicted):
    return np.abs(truth - predicted).sum()


@pytest.mark.parametrize(
    "scoring", ["rmse", "r2", {"total": rfcv.Metric(total_error, greater_is_better=False)}]
)
def test_a_standard_error_is_the_spread_over_new_test_rows(scoring):
    forest = rfcv.RandomForestRegressor(10).fit(*simulated(1000))
    found = [
        forest.permutation_importance(*simulated(seed), scoring=scoring, random_state=seed)
        for seed in range(50)
    ]
    means, errors = (np.array([each[name] for each in found]) for name in ("mean", "std_error"))
    assert_allclose(np.sqrt((errors**2).mean(axis=0)) / means.std(axis=0), 1.1, atol=0.35)


def test_out_of_bag_errors_part_effects_from_noise_however_many_trees():
    forest = rfcv.RandomForestRegressor(150, min_samples_leaf=3, oob_importance=True)
    found = [forest.fit(*simulated(seed)).oob_.importance for seed in range(30)]
    is_clear = np.array([each["mean"].abs() > 2 * each["std_error"] for each in found])
    assert is_clear[:, :2].all()
    assert is_clear[:, 2:].mean() < 0.1


def test_copies_within_groups_do_not_shrink_the_standard_error():
    X, y = simulated(0)
    forest, rows = rfcv.RandomForestRegressor(oob_importance=True), np.arange(200).repeat(9)
    once = forest.fit(X, y).oob_.importance["std_error"]
    copied = forest.fit(X[rows], y[rows], groups=rows).oob_.importance["std_error"]
    assert_allclose((copied / once)[:2], 1, atol=0.45)


def test_noise_is_significant_about_one_time_in_twenty_and_effects_are_found():
    found = [rfcv.importance_test(FOREST, *simulated(seed), n_shuffles=20) for seed in range(50)]
    is_significant = np.array([each["p_value"] < 0.05 for each in found])
    assert is_significant[:, :2].mean() > 0.95
    assert 0.015 < is_significant[:, 2:].mean() < 0.09


def test_the_test_is_the_same_on_any_machine_and_without_rows_of_weight_zero():
    table = mixed_table().with_columns(weight=pl.int_range(300) % 3, site=pl.int_range(300) // 5)
    forest = rfcv.RandomForestClassifier(5, oob_importance=True)
    roles = {"sample_weight": "weight", "groups": "site"}

    def compute(rows=table):
        return rfcv.importance_test(forest, rows, "grade", n_shuffles=4, **roles)

    found = on_every_machine(forest, compute)
    assert_frame_equal(found, compute(table.filter(pl.col("weight") > 0)))
    assert found["feature"].to_list() == ["size", "day", "colour", "town", "amount"]


@pytest.mark.parametrize("is_class", [False, True])
def test_the_tests_importance_is_the_gain_of_splits_on_left_out_rows(is_class):
    (X, y), weights = simulated(0, 80), np.linspace(0.5, 2, 80)
    y = np.digitize(y, [-1, 1]) if is_class else y
    forest = (rfcv.RandomForestClassifier if is_class else rfcv.RandomForestRegressor)(4)
    truth, gains = np.eye(3)[y] if is_class else y[:, np.newaxis], np.zeros((4, 6))
    forest.fit(X, y, weights)
    for gain, tree, drawn in zip(
        gains, forest.estimators_, forest.estimators_samples_, strict=True
    ):
        own = np.where(np.isin(np.arange(80), drawn), 0, weights)
        reaches, nodes = tree.decision_path(X).toarray().T * own / own.sum(), tree.nodes()
        for feature, *sides in nodes.drop_nulls("left").select("feature", "left", "right").rows():
            if (sizes := reaches[sides].sum(axis=1)).all():
                left_out = np.diff(reaches[sides] @ truth / sizes[:, np.newaxis], axis=0)
                trained = np.diff(nodes["value"].gather(sides).to_list(), axis=0)
                gain[int(feature[1:])] += sizes.prod() / sizes.sum() * (left_out * trained).sum()
    found = rfcv.importance_test(forest, X, y, sample_weight=weights, n_shuffles=1)
    assert_allclose(found["mean", "std"], np.transpose([gains.mean(0), gains.std(0)]), atol=1e-12)


@pytest.mark.parametrize("kind", [rfcv.RandomForestClassifier, rfcv.RandomForestRegressor])
def test_correlated_noise_has_no_importance_in_the_test(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 4)) / 10
    X[:, 0] = rng.normal(size=2000)
    y, forest = X[:, 0] + rng.normal(size=2000) > 2.3, kind(30, oob_importance=True)
    own, tested = forest.fit(X, y).oob_.importance, rfcv.importance_test(forest, X, y, n_shuffles=1)
    assert (own["mean"] > 4 * own["std_error"]).all()
    assert (tested["mean"].abs() > 3 * tested["std_error"]).to_list() == [True, False, False, False]


def test_noise_that_is_constant_within_groups_is_seldom_significant():
    groups, found = np.arange(200) // 10, []
    for rng in map(np.random.default_rng, range(40)):
        X, y = rng.normal(size=(20, 5))[groups], rng.normal(size=20)[groups]
        found.append(rfcv.importance_test(FOREST, X, y, groups=groups, n_shuffles=20)["p_value"])
    assert (np.array(found) < 0.05).mean() < 0.08


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (rfcv.ExtraTreesRegressor(3), "bootstrap=True"),
        (rfcv.AutoForestRegressor(), "importance=True"),
    ],
)
def test_the_test_needs_out_of_bag_rows(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rfcv.importance_test(model, *simulated(0))


@pytest.mark.parametrize(
    "model",
    [
        rfcv.RandomForestClassifier(5),
        rfcv.DecisionTreeClassifier(cp="one_se"),
        rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), {"max_depth": [2, 4]}, cv=2),
    ],
)
def test_cross_validated_importance_is_the_mean_over_each_folds_held_out_rows(model):
    table, groups = mixed_table(), {"place": ["town", "colour"]}
    result = rfcv.cross_validate(model, table, "grade", cv=4, importance=groups, keep_models=True)
    means = np.array(
        [
            each.permutation_importance(
                table[result.predictions.filter(fold=fold)["row"]], "grade", feature_groups=groups
            )["mean"]
            for fold, each in enumerate(result.models)
        ]
    )
    found, std = result.importance, means.std(axis=0, ddof=1)
    assert found["feature"].to_list() == ["place", "size", "day", "amount"]
    expected = [means.mean(axis=0), std, std * np.sqrt(1 / 4 + 1 / 3)]
    assert_allclose(found.drop("feature").to_numpy().T, expected, atol=1e-12)


def test_a_group_may_name_a_column_that_a_folds_model_lacks():
    search = rfcv.GridSearchCV(rfcv.DecisionTreeRegressor(), {"features": [["size"]]}, cv=2)
    result = rfcv.cross_validate(
        search, mixed_table(), "amount", importance={"both": ["size", "day"]}
    )
    assert result.importance["feature"].to_list() == ["both"]


def test_a_few_rows_give_no_standard_error():
    X, y = simulated(0)
    tree = rfcv.DecisionTreeRegressor().fit(X, y)
    counts = [tree.permutation_importance(X[:n], y[:n])["std_error"].null_count() for n in (9, 10)]
    assert counts == [6, 0]


def test_folds_without_a_score_are_skipped_and_time_splits_have_no_standard_error():
    X, y = simulated(0)
    is_high = (y > 0) & (np.arange(200) < 150)
    options = {"cv": rfcv.TimeSeriesSplit(3), "scoring": "roc_auc", "importance": True}
    found = rfcv.cross_validate(rfcv.RandomForestClassifier(9), X, is_high, **options).importance
    assert found["mean"].arg_max() == 0
    assert found["std_error"].null_count() == 6


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (FOREST, {}, "importance=True"),
        (FOREST, {"importance": "yes"}, "importance must be"),
        (FOREST, {"importance": True, "cv": rfcv.LeaveOneOut()}, "these have one"),
        (Ridge(), {"importance": True}, "not Ridge"),
    ],
)
def test_cross_validation_says_why_it_has_no_importance(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rfcv.cross_validate(model, *simulated(0), **options).importance  # noqa: B018

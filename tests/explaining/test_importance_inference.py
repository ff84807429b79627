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
    assert is_significant[:, :2].mean() > 0.97
    assert 0.015 < is_significant[:, 2:].mean() < 0.09


def test_the_test_reports_the_forests_own_importance_on_any_machine():
    table = mixed_table().with_columns(weight=pl.int_range(300) % 3, site=pl.int_range(300) // 5)
    forest = rfcv.RandomForestClassifier(5, oob_importance=True)
    roles = {"sample_weight": "weight", "groups": "site"}

    def compute(rows=table):
        return rfcv.importance_test(forest, rows, "grade", n_shuffles=4, **roles)

    found = on_every_machine(forest, compute)
    assert_frame_equal(found, compute(table.filter(pl.col("weight") > 0)))
    assert_frame_equal(found.drop("p_value"), forest.fit(table, "grade", **roles).oob_.importance)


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

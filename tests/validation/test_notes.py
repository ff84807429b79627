import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    cross_validate,
)
from sklearn import datasets


def noted(result, *words):
    return any(all(word in note for word in words) for note in result.notes)


def test_ordinary_data_has_no_notes(plants, houses, tosses):
    classifier = RandomForestClassifier(n_estimators=40, min_samples_leaf=5)
    regressor = RandomForestRegressor(n_estimators=40)
    for model, X, y in [
        (classifier, plants, "kind"),
        (classifier, tosses.drop("fold"), "response"),
        (classifier, *datasets.load_iris(return_X_y=True)),
        (regressor, houses, "price"),
        (regressor, *datasets.load_diabetes(return_X_y=True)),
    ]:
        assert cross_validate(model, X, y).notes == []


def test_rows_that_repeat_because_columns_have_few_values_are_ordinary():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(600, 4))
    assert cross_validate(DecisionTreeClassifier(), X, X.sum(axis=1) > 4).notes == []


@pytest.mark.parametrize("container", ["polars", "pandas", "numpy"])
def test_copied_rows_are_noted_unless_groups_keep_them_together(houses, container):
    doubled = pl.concat([houses, houses])
    X, y = doubled.drop("price"), doubled["price"].to_numpy()
    if container == "pandas":
        X = pytest.importorskip("pandas").DataFrame(X.to_dict(as_series=False))
    elif container == "numpy":
        X = X.to_numpy()
    assert noted(cross_validate(DecisionTreeRegressor(), X, y), "copy", "groups")
    assert cross_validate(DecisionTreeRegressor(), X, y, groups=np.arange(400) % 200).notes == []


@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_class(tosses, size):
    y = np.arange(1000) < size
    model = RandomForestClassifier(n_estimators=30)
    result = cross_validate(model, tosses.drop("fold"), y, scoring=["log_loss", "roc_auc"])
    assert result.predictions.select("proba_false", "proba_true").null_count().row(0) == (0, 0)
    assert result.folds["test_log_loss"].is_finite().all()
    assert result.folds["test_roc_auc"].null_count() == 5 - size
    assert result.summary["pooled"].null_count() == 0
    assert noted(result, "roc_auc", "undefined", f"{5 - size} of 5", "pooled")
    assert noted(result, "'true'", "training rows", "pooled") == (size == 1)


def test_leave_one_out_has_r2_only_when_pooled(houses):
    result = cross_validate(DecisionTreeRegressor(), houses[:60], "price", cv=rfcv.LeaveOneOut())
    assert result.folds["test_r2"].null_count() == 60
    r2 = result.summary.row(2, named=True)
    assert r2["mean"] is None
    assert r2["pooled"] > 0.6
    assert noted(result, "r2", "undefined")
    assert noted(result, "leave-one-out", "pooled")


def test_a_model_no_better_than_the_baseline(tosses):
    model = RandomForestClassifier(n_estimators=30, features=["volt", "water"])
    for scoring in (None, "accuracy"):
        assert noted(cross_validate(model, tosses, "response", scoring=scoring), "baseline")


def test_rows_never_out_of_bag(houses):
    result = cross_validate(RandomForestRegressor(n_estimators=3), houses, pl.col("price") + 1000)
    assert noted(result, "never out of bag", "n_estimators")
    assert result.folds["oob_r2"].min() > 0


def test_a_training_set_that_repeats_rows_has_no_out_of_bag_figure(houses):
    cv = [(np.arange(300) % 150, np.arange(150, 200))]
    result = cross_validate(RandomForestRegressor(n_estimators=30), houses, "price", cv=cv)
    assert result.summary["oob"].null_count() == 3
    assert noted(result, "out-of-bag", "repeat")


def test_time_splits(houses):
    cv, groups = rfcv.TimeSeriesSplit(3), np.arange(200) % 20
    forest = cross_validate(RandomForestRegressor(n_estimators=40), houses, "price", cv=cv)
    assert noted(forest, "out-of-bag", "time")
    assert cross_validate(DecisionTreeRegressor(), houses, "price", cv=cv).notes == []
    grouped = cross_validate(DecisionTreeRegressor(), houses, "price", cv=cv, groups=groups)
    assert noted(grouped, "groups", "both sides")


def test_notes_are_printed(houses):
    result = cross_validate(RandomForestRegressor(n_estimators=3), houses, "price")
    assert result.notes[0] in " ".join(str(result).split())


def test_a_feature_that_restates_the_target(houses):
    tree, logged = DecisionTreeRegressor(), houses.with_columns(twin=pl.col("price").exp())
    assert noted(cross_validate(tree, logged, "price"), "among the features", "'twin'")
    assert noted(
        cross_validate(tree, houses.select("age", "price").to_numpy(), houses["price"]), "'x1'"
    )
    tree.set_params(features=pl.exclude("twin"))
    assert cross_validate(tree, logged, "price").notes == []


def test_folds_that_know_of_subjects_when_the_forest_does_not():
    rng, subject = np.random.default_rng(0), np.arange(500) // 5
    X = rng.normal(size=(100, 5))[subject] + rng.normal(0, 0.01, (500, 5))
    y, forest = rng.integers(2, size=100)[subject], RandomForestClassifier(30)
    assert noted(cross_validate(forest, X, y, cv=subject % 5), "far better", "groups=")
    assert not noted(cross_validate(forest, X, y, cv=subject % 5, groups=subject), "far better")

import numpy as np
import pandas as pd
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
from rfcv._data.labels import Labels
from rfcv._data.targets import Target
from rfcv._diagnostics.leaks import copies_of_target
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

CONTAINERS = ["polars", "pandas", "numpy"]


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


@pytest.mark.parametrize("container", CONTAINERS)
def test_copied_rows_are_noted_unless_groups_keep_them_together(houses, container):
    doubled = pl.concat([houses, houses])
    X, y = doubled.drop("price"), doubled["price"].to_numpy()
    if container == "pandas":
        X = pd.DataFrame(X.to_dict(as_series=False))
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
    assert noted(cross_validate(tree, logged, "price"), "by itself", "'twin'")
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


def in_container(container, frame):
    """The frame in that container, and what a note calls its first column."""
    if container == "numpy":
        return frame.to_numpy(), "'x0'"
    if container == "pandas":
        return pd.DataFrame(frame.to_dict(as_series=False)), repr(frame.columns[0])
    return frame, repr(frame.columns[0])


def leaky_tables():
    rng, n = np.random.default_rng(0), 600
    amount, kind = rng.lognormal(size=n), rng.integers(3, size=n)
    is_rare, row = rng.random(n) < 0.04, np.arange(n)
    return {
        "counter": (row, np.sort(kind)),
        "counter with gaps": (1000 + rng.integers(1, 9, n).cumsum(), np.sort(amount)),
        "descending counter": (-row, np.sort(is_rare)),
        "counter of two sorted parts": (row, row // 150 % 2),
        "transform": (-np.sqrt(amount), amount),
        "relabelling": (np.array(["b", "c", "a"])[kind], kind),
        "many labels": (rng.permutation(100)[row % 100], row % 100),
        "cut": (amount, np.digitize(amount, [0.5, 2])),
        "cut of a rare class": (amount, amount > 6),
        "filled for one class": (np.where(kind == 1, amount, np.nan), kind),
        "often filled for one class": (np.where((kind == 1) & (amount > 1), 1, np.nan), kind),
        "empty for one class": (np.where(is_rare, np.nan, amount), is_rare),
        "near copy of a number": (amount * rng.normal(1, 0.03, n), amount),
        "near copy of classes": ((kind > 0) ^ (rng.random(n) < 0.03), kind > 0),
        "copy with gaps": (np.where(rng.random(n) < 0.15, np.nan, amount), amount),
    }


@pytest.mark.filterwarnings("ignore:y is")
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("case", leaky_tables())
def test_a_column_that_gives_the_target_away(case, container):
    leak, y = leaky_tables()[case]
    noise = np.random.default_rng(1).normal(size=len(y))
    X, name = in_container(container, pl.DataFrame({"leak": leak, "noise": noise}))
    tree = DecisionTreeRegressor() if y.dtype.kind == "f" else DecisionTreeClassifier()
    [note] = [note for note in cross_validate(tree, X, y).notes if name in note]
    assert "'noise'" not in note
    assert "'x1'" not in note


def test_a_giveaway_is_named_by_its_place_in_the_whole_array(houses):
    tree = DecisionTreeRegressor(features=[1, 2])
    assert noted(cross_validate(tree, houses.to_numpy(), houses["price"].to_numpy()), "'x2'")


def test_columns_that_give_nothing_away():
    rng, y = np.random.default_rng(0), np.arange(400) >= 300
    X = pl.DataFrame(
        {
            "strong": y + rng.normal(0, 0.35, 400),
            "constant": np.ones(400),
            "shuffled id": rng.permutation(400),
            "sparse": np.where(rng.random(400) < 0.03, 1, np.nan),
        }
    )
    assert cross_validate(RandomForestClassifier(40), X, y).notes == []


def test_a_column_that_only_names_the_group_gives_nothing_away():
    rng, subject = np.random.default_rng(0), np.arange(2000) // 50
    X, y = rng.normal(size=(40, 2))[subject], rng.integers(2, size=40)[subject]
    assert not noted(cross_validate(DecisionTreeClassifier(), X, y, groups=subject), "by itself")


def test_comparisons_and_searches_note_a_counter_once():
    rng = np.random.default_rng(0)
    X, y = pl.DataFrame({"Id": range(200), "x": rng.normal(size=200)}), np.arange(200) // 100
    models = {
        "search": rfcv.GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}),
        "foreign": LinearDiscriminantAnalysis(),
    }
    [note] = rfcv.compare(models, X, y).notes
    assert note.startswith("'Id'")


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_counter_does_not_hide_copies(houses, container):
    doubled = pl.concat([houses, houses]).with_row_index("Id")
    X, name = in_container(container, doubled.drop("price"))
    y, tree = doubled["price"].to_numpy(), DecisionTreeRegressor()
    assert noted(cross_validate(tree, X, y), "copy", name)
    comparison = rfcv.compare({"tree": tree}, X[:200], y[:200], test=(X[200:], y[200:]))
    assert noted(comparison, "100% of the test rows", name)


def test_rows_of_no_weight_are_no_copies(houses):
    padded, weights = pl.concat([houses, houses]), np.arange(400) < 200
    assert (
        cross_validate(DecisionTreeRegressor(), padded, "price", sample_weight=weights).notes == []
    )


@pytest.mark.parametrize("noise", [0, 0.3, 1])
@pytest.mark.parametrize("width", [8, 20])
def test_correlated_answers_coincide_without_being_copies(noise, width):
    rng = np.random.default_rng(0)
    trait = rng.normal(size=2000)
    X = trait[:, None] + rng.normal(0, 0.4, (2000, width)) > 0
    y = X[:, :3].sum(axis=1) + rng.normal(0, noise, 2000) > 1.5
    assert not noted(cross_validate(RandomForestClassifier(30), X, y), "copy")


def test_copies_among_few_valued_columns_that_raise_the_score():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(400, 10)), rng.integers(2, size=400)
    result = cross_validate(RandomForestClassifier(30), np.tile(X, (2, 1)), np.tile(y, 2))
    assert noted(result, "copy")


@pytest.fixture(scope="module")
def days():
    rng = np.random.default_rng(0)
    wind, drift = rng.normal(size=500), rng.normal(0, 0.3, 500).cumsum()
    day = np.datetime64("2024-01-01") + np.arange(500).astype("m8[D]")
    return pl.DataFrame({"day": day, "wind": wind}), wind + drift, wind + rng.normal(0, 0.5, 500)


@pytest.mark.parametrize("container", ["polars", "pandas"])
@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("us", "UTC")])
@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(40),
        RandomForestClassifier(40),
        DecisionTreeRegressor(),
        rfcv.GridSearchCV(DecisionTreeRegressor(), {"max_depth": [4, 8]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_shuffled_folds_when_the_model_leans_on_a_date(days, model, dtype, container):
    X, drifting, steady = days
    X, _ = in_container(container, X.cast({"day": dtype}))
    if isinstance(model, RandomForestClassifier):
        drifting, steady = drifting > np.median(drifting), steady > 0
    assert noted(cross_validate(model, X, drifting), "TimeSeriesSplit", "'day'")
    assert not noted(cross_validate(model, X, steady), "'day'")
    for cv in (rfcv.TimeSeriesSplit(time="day"), [(np.arange(400), np.arange(400, 500))]):
        assert not noted(cross_validate(model, X, drifting, cv=cv), "'day'")


def test_only_the_model_that_reads_the_date_leans_on_it(days):
    def reading(*names):
        as_numbers = FunctionTransformer(lambda X: X.select(names).cast(pl.Float64).to_numpy())
        return make_pipeline(as_numbers, KNeighborsRegressor())

    X, drifting, _ = days
    notes = rfcv.compare(
        {"both": reading("day", "wind"), "wind": reading("wind")}, X, drifting
    ).notes
    assert [note.split(":")[0] for note in notes if "TimeSeriesSplit" in note] == ["both"]


def test_a_date_that_was_left_as_text(days):
    X, drifting, _ = days
    result = cross_validate(RandomForestRegressor(40), X.cast({"day": pl.String}), drifting)
    assert noted(result, "TimeSeriesSplit", "'day'")


def test_a_date_under_leave_one_out(days):
    X, drifting, _ = days
    result = cross_validate(DecisionTreeRegressor(), X[:300], drifting[:300], cv=rfcv.LeaveOneOut())
    assert noted(result, "TimeSeriesSplit")


def test_a_class_that_is_never_predicted(plants):
    stump = DecisionTreeClassifier(max_depth=1)
    table = plants.with_columns(kind=plants["kind"].scatter(range(10), "ivy"))
    assert noted(cross_validate(stump, table, "kind"), "never predicts", "'ivy'", "class_weight")


def test_any_metric_worse_than_its_baseline_shares_one_note():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(size=1000) > 2
    model, scoring = LogisticRegression(class_weight="balanced"), ["roc_auc", "accuracy", "brier"]
    [note] = cross_validate(model, X, y, scoring=scoring).notes
    assert all(word in note for word in ("accuracy", "brier", "worse", "scoring="))
    assert "roc_auc" not in note


@pytest.mark.parametrize("cv", [5, rfcv.KFold(3, n_repeats=2)])
def test_a_row_of_totals(houses, cv):
    houses = houses.select(pl.all().abs())
    table, forest = pl.concat([houses, houses.sum()]), RandomForestRegressor(30)
    assert noted(cross_validate(forest, table, "price", cv=cv), "row 200", "totals")
    weights = np.arange(201) < 200
    assert not noted(cross_validate(forest, table, "price", cv=cv, sample_weight=weights), "totals")


def test_strict_copies_of_the_target():
    rng = np.random.default_rng(0)
    y, kind = np.tile(rng.normal(size=100), 2), rng.integers(3, size=200)
    X = pl.DataFrame(
        {
            "cube": -(y**3),
            "square": y**2,
            "near": y + rng.normal(0, 0.01, 200),
            "rounded": y.round(),
            "letter": np.array(["b", "c", "a"])[kind],
            "finer": kind + rng.random(200),
        }
    )
    assert copies_of_target(X, Target(y), None) == ["cube"]
    for target in (
        Target(kind.astype(float)),
        Target(kind.astype(np.uint32), Labels(np.arange(3))),
    ):
        assert copies_of_target(X, target, None) == ["letter"]

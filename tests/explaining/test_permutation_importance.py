import numpy as np
import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table, on_every_machine
from polars.testing import assert_frame_equal
from rfcv import _core
from rfcv._explain import importance
from sklearn.metrics import median_absolute_error

MEDIAN_ERROR = {"median": rfcv.Metric(median_absolute_error, greater_is_better=False)}


@pytest.mark.parametrize(
    ("model", "target", "scoring", "sign"),
    [
        (rfcv.RandomForestRegressor(10), "amount", "r2", 1),
        (rfcv.RandomForestRegressor(10), "amount", "neg_mean_squared_error", 1),
        (rfcv.DecisionTreeRegressor(), "amount", MEDIAN_ERROR, -1),
        (rfcv.RandomForestClassifier(10), "grade", "accuracy", 1),
        (rfcv.RandomForestClassifier(10, min_samples_leaf=5), "grade", "brier", -1),
        (rfcv.RandomForestClassifier(10, min_samples_leaf=5, voting="hard"), "grade", "brier", -1),
        (rfcv.DecisionTreeClassifier(max_depth=4), "grade", "roc_auc", 1),
    ],
)
def test_equals_scoring_each_shuffled_table(model, target, scoring, sign):
    model.fit(mixed_table(), target)
    table = mixed_table(150, seed=1).with_columns(weight=np.linspace(0.5, 2, 150))
    options = {"scoring": scoring, "sample_weight": "weight"}

    def score(rows):
        [value] = model.evaluate(rows, target, **options).values()
        return sign * value

    found = model.permutation_importance(table, target, n_repeats=9, random_state=4, **options)
    assert found["feature"].to_list() == list(model.feature_names_in_)
    for name, mean, std, _ in found.rows():
        shuffled = [table[name].gather(rows) for rows in _core.shuffled_rows(150, 9, 4)]
        drops = [score(table) - score(table.with_columns(column)) for column in shuffled]
        assert (mean, std) == pytest.approx((np.mean(drops), np.std(drops)), abs=1e-12)


def test_same_bits_on_any_machine_and_in_any_batches(monkeypatch):
    table, forest = mixed_table(), rfcv.RandomForestRegressor(10, oob_importance=True)

    def compute():
        both = forest.fit(table, "amount").oob_.importance
        return both.vstack(forest.permutation_importance(table, "amount")).drop("feature")

    expected = on_every_machine(forest, compute)
    monkeypatch.setattr(importance, "MAX_PREDICTIONS", 1)
    assert_frame_equal(compute(), expected, check_exact=True)


def test_noise_is_near_zero_whatever_its_number_of_values():
    rng, n = np.random.default_rng(0), 4000
    signal = rng.random(n) < 0.5
    noise = {f"{k} numbers": rng.integers(0, k, n) for k in (2, 20)} | {"real": rng.random(n)}
    noise |= {f"{k} levels": [f"id{i}" for i in rng.integers(0, k, n)] for k in (5, 100, n)}
    table = pl.DataFrame({"signal": signal, **noise, "y": signal ^ (rng.random(n) < 0.2)})
    forest = rfcv.RandomForestClassifier(oob_importance=True).fit(table[:2000], "y")
    for found in (forest.oob_.importance, forest.permutation_importance(table[2000:], "y")):
        assert found["mean"][0] > 0.1
        assert found["mean"][1:].abs().max() < 0.01


@pytest.mark.parametrize("model", [rfcv.RandomForestRegressor, rfcv.RandomForestClassifier])
def test_out_of_bag_importance_is_the_rise_in_each_trees_error(model):
    # A shuffle gives each row a random one of the left-out values, so the oracle takes them all.
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150, 3)), rng.uniform(0.2, 3, 150)
    y = (2 * X[:, 0] + X[:, 1] > 0).astype(int)
    forest = model(200, oob_importance=True).fit(X, y, sample_weight=weights)
    rises = []
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(150), drawn)
        own, donors = rows.repeat(len(rows)), np.tile(rows, len(rows))
        tables = [X[own]] + [np.where(np.arange(3) == j, X[donors], X[own]) for j in range(3)]
        errors = [np.average(tree.predict(t) != y[own], weights=weights[own]) for t in tables]
        rises.append(np.array(errors[1:]) - errors[0])
    found = forest.oob_.importance
    np.testing.assert_allclose(found["mean"], np.mean(rises, axis=0), atol=0.012)
    assert (found["std"].to_numpy() > np.std(rises, axis=0)).all()
    assert found["std"].max() < 0.12


def test_shallow_trees_on_a_rare_class_still_rank_the_columns():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    y = rng.random(4000) < 0.2 * (X[:, 0] > 0.5)
    forest = rfcv.RandomForestClassifier(30, min_samples_leaf=100, oob_importance=True).fit(X, y)
    signal, noise = forest.oob_.importance["mean"]
    assert not forest.predict(X).any()
    assert signal > 10 * abs(noise) > 0


def test_rows_of_weight_zero_are_as_if_absent():
    table = mixed_table().with_columns(weight=(pl.int_range(300) % 4 > 0).cast(float))
    junk = table.with_columns(amount=pl.when(pl.col("weight") > 0).then("amount"))
    found = []
    for rows in (junk, table.filter(pl.col("weight") > 0)):
        forest = rfcv.RandomForestRegressor(10, oob_importance=True)
        forest.fit(rows, "amount", sample_weight="weight")
        given = forest.permutation_importance(rows, "amount", sample_weight="weight")
        found.append(forest.oob_.importance.vstack(given))
    assert_frame_equal(*found)


def test_follows_the_threshold_and_asks_for_pos_label():
    table = mixed_table().with_columns(pl.col("grade").replace("mid", "low"))
    forest = rfcv.RandomForestClassifier(10, min_samples_leaf=20).fit(table, "grade")
    with pytest.raises(ValueError, match="pos_label"):
        forest.permutation_importance(table, "grade", scoring="recall")
    options = {"scoring": "recall", "pos_label": "high"}
    assert forest.permutation_importance(table, "grade", **options)["mean"].max() > 0
    forest.set_params(threshold={"high": 1e-9})
    assert forest.permutation_importance(table, "grade", **options)["mean"].abs().max() == 0


@pytest.mark.parametrize(
    ("n_rows", "options", "message"),
    [
        (9, {"n_repeats": 0}, "n_repeats"),
        (9, {"n_repeats": 10**15}, "n_repeats"),
        (9, {"scoring": ["rmse", "mae"]}, "one metric"),
        (1, {}, "two rows"),
        (0, {}, "rows"),
    ],
)
def test_bad_requests_are_named(n_rows, options, message):
    tree = rfcv.DecisionTreeRegressor().fit(mixed_table(), "amount")
    with pytest.raises((ValueError, MemoryError), match=message):
        tree.permutation_importance(mixed_table()[:n_rows], "amount", **options)


def test_an_undefined_metric_is_an_error_with_the_reason():
    X = np.arange(6.0)[:, np.newaxis]
    tree = rfcv.DecisionTreeClassifier().fit(X, X[:, 0] > 2)
    with pytest.raises(ValueError, match="roc_auc"):
        tree.permutation_importance(X, np.ones(6, bool), scoring="roc_auc")


def test_huge_targets_only_scale_the_figures():
    X = np.random.default_rng(0).random((50, 2))
    found = []
    for scale in (1.0, 2.0**320):
        forest = rfcv.RandomForestRegressor(5, oob_importance=True).fit(X, X[:, 0] * scale)
        given = forest.permutation_importance(X, X[:, 0] * scale, scoring="mse")
        found.append(forest.oob_.importance.vstack(given).drop("feature").to_numpy() / scale**2)
    np.testing.assert_allclose(*found)


def test_a_group_is_shuffled_as_one():
    forest = rfcv.RandomForestRegressor(10).fit(mixed_table(), "amount")
    table = mixed_table(150, seed=1).with_columns(extra=pl.lit("a"), weight=pl.int_range(150) % 3)
    groups = {"text": pl.selectors.string() - pl.selectors.by_name("grade"), "size": ["size", 1]}
    options = {"scoring": "mse", "sample_weight": "weight"}
    found = forest.permutation_importance(table, "amount", feature_groups=groups, **options)
    assert found["feature"].to_list() == ["text", "size", "grade"]

    rows = table.filter(pl.col("weight") > 0)
    for names, mean in zip(
        [["colour", "town"], ["size", "day"], ["grade"]], found["mean"], strict=True
    ):
        shuffled = [
            rows.with_columns(rows[names][order]) for order in _core.shuffled_rows(100, 5, 0)
        ]
        intact, *others = (
            forest.evaluate(t, "amount", **options)["mse"] for t in [rows, *shuffled]
        )
        assert mean == pytest.approx(np.mean(others) - intact)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([["size", "day"]], "must be a dict"),
        ({"a": ["size", "sise"]}, "'sise' is not among the features"),
        ({"a": []}, "none of the model's features"),
        ({"town": ["size"]}, "name of another feature"),
    ],
)
def test_bad_groups_are_named(groups, message):
    tree = rfcv.DecisionTreeRegressor().fit(mixed_table(), "amount")
    with pytest.raises((TypeError, ValueError), match=message):
        tree.permutation_importance(mixed_table(), "amount", feature_groups=groups)

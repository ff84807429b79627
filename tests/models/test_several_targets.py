"""Several targets, through every path that one takes."""

import itertools

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import rfcv
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from tree_oracle import columns_of, cost, goes_left, left_sums, row_sums, walk

CRITERIA = ["squared_error", "poisson", "gini", "entropy"]


def arrays(criterion, n, n_targets=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4)).astype(np.float32)
    Y = np.sin(X @ rng.normal(size=(4, n_targets))) + rng.normal(size=(n, n_targets)) / 2
    Y = {"squared_error": Y * np.arange(1, n_targets + 1), "poisson": np.exp(Y)}.get(
        criterion, Y > 0
    )
    return X, Y, rng.uniform(0.2, 3, n)


def tree_of(library, criterion, **settings):
    task = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    return getattr(library, f"DecisionTree{task}")(criterion=criterion, **settings)


def outputs(model, X):
    if hasattr(model, "predict_proba"):
        return np.column_stack([each[:, 1] for each in model.predict_proba(X)])
    return model.predict(X)


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    size, town = rng.normal(size=400), rng.integers(5, size=400)
    frame = pl.DataFrame({"size": size, "town": town.astype(str), "noise": rng.random(400)})
    sales, costs = size + rng.normal(size=400) / 2, town % 2 * 3 + rng.normal(size=400)
    late = np.where(costs > 1.5, "yes", "no")
    return (
        frame,
        pl.DataFrame({"sales": sales, "costs": costs}),
        pl.DataFrame({"big": sales > 0, "late": late}),
    )


@pytest.fixture(params=["numbers", "answers"])
def case(request, shops):
    X, numbers, answers = shops
    if request.param == "numbers":
        return rfcv.RandomForestRegressor(20), X.hstack(numbers), numbers.columns
    return rfcv.RandomForestClassifier(20), X.hstack(answers), answers.columns


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 7},
        {"max_leaf_nodes": 11},
        {"min_impurity_decrease": 0.002},
        {"ccp_alpha": 0.002},
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns(criterion, limit):
    X, Y, weights = arrays(criterion, 2000, 5)
    ours, theirs = (
        tree_of(library, criterion, min_samples_leaf=12, **limit).fit(X, Y, weights)
        for library in (rfcv, sklearn.tree)
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 3
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@settings(max_examples=40)
@given(
    st.sampled_from(["squared_error", "gini", "entropy"]),
    st.sampled_from([5, 60, 129, 400]),
    st.sampled_from([2, 3, 6]),
    st.integers(0, 2**32),
    st.booleans(),
)
def test_every_split_is_the_best(criterion, n, n_targets, seed, is_sparse):
    X, Y, weights = arrays(criterion, n, n_targets, seed)
    rng = np.random.default_rng(seed)
    X[rng.random(X.shape) < 0.1] = np.nan
    frame = pl.DataFrame(X * (rng.random(X.shape) < 0.02) if is_sparse else X).fill_nan(
        0.0 if is_sparse else None
    )
    if not is_sparse:
        frame = frame.with_columns(level=rng.integers(4, size=n).astype(str))
    tree, columns = tree_of(rfcv, criterion).fit(frame, Y, weights), columns_of(frame)
    for node, rows in walk(tree, columns, np.arange(n)):
        sums = [row_sums(y[rows], weights[rows], criterion) for y in Y.T]

        def costs(lefts, sums=sums):
            sides = [
                np.stack([left, own.sum(axis=0) - left])
                for left, own in zip(lefts, sums, strict=True)
            ]
            allowed = (sides[0][..., 0] >= 1).all(axis=0)
            return sum(cost(each[:, allowed], criterion).sum(axis=0) for each in sides)

        best = min(
            costs([left_sums(values[rows], own) for own in sums]).min(initial=np.inf)
            for values in columns.values()
        )
        whole = sum(cost(own.sum(axis=0), criterion) for own in sums)
        if node["left"] is None:
            assert best == np.inf or whole < 1e-9
        else:
            left = goes_left(node, columns[node["feature"]][rows])
            assert (
                costs([own[left].sum(axis=0)[None] for own in sums])[0]
                <= best + 1e-6 * whole + 1e-9
            )


@pytest.mark.parametrize(
    "kind", ["RandomForestRegressor", "ExtraTreesRegressor", "ExtraTreesClassifier"]
)
def test_a_forest_scores_as_scikit_learns_does(kind):
    X, Y, _ = arrays("gini" if "Class" in kind else "squared_error", 3000)
    ours, theirs = (
        getattr(library, kind)(50, max_features=2, random_state=0).fit(X[:1000], Y[:1000])
        for library in (rfcv, sklearn.ensemble)
    )
    own, peer = (np.mean((outputs(model, X[1000:]) - Y[1000:]) ** 2) for model in (ours, theirs))
    assert own == pytest.approx(peer, rel=0.03)


@pytest.mark.parametrize("kind", [rfcv.RandomForestRegressor, rfcv.ExtraTreesRegressor])
def test_copies_of_one_target_give_its_model(kind):
    X = scipy.sparse.random_array((500, 100), density=0.02, rng=0, format="csr")
    for table in X, np.random.default_rng(0).random((500, 5)):
        y = np.random.default_rng(1).normal(size=500)
        several, one = (kind(4).fit(table, each) for each in (np.column_stack([y, y]), y))
        assert_array_equal(several.predict(table)[:, 1], one.predict(table))


def test_every_way_to_name_the_targets_gives_one_model(case):
    model, frame, names = case
    expected = outputs(model.fit(frame, names), frame)
    assert list(model.left_out_) == names
    for X, y in [
        (frame.lazy(), names),
        (frame, pl.col(names)),
        (frame, list(map(pl.col, names))),
        (frame, frame[names]),
        (frame.to_pandas(), frame[names].to_pandas()),
    ]:
        assert_array_equal(outputs(model.fit(X, y), frame), expected)


def test_prediction_out_of_bag_files_and_explanations(case, tmp_path):
    model, frame, names = case
    model.set_params(oob_importance=True).fit(frame, names, groups=np.arange(400) // 2).save(
        tmp_path / "model"
    )
    found, loaded = outputs(model, frame), rfcv.load(tmp_path / "model")
    predicted = frame.select(loaded.predict_expr()).unnest("prediction")
    assert predicted.schema == frame[names].schema
    assert predicted.rows() == list(map(tuple, model.predict(frame).tolist()))
    assert_array_equal(outputs(loaded, frame[:1]), found[:1])
    assert loaded.oob_.metrics == model.oob_.metrics
    assert f"prediction_{names[1]}" in model.oob_.predictions.columns
    assert model.oob_.curve["error"][-1] == pytest.approx(
        model.oob_.metrics.get("brier")
        or np.mean([model.oob_.metrics[f"rmse[{name}]"] ** 2 for name in names])
    )
    assert_allclose(model.expected_value_ + model.shap_values(frame).sum(axis=1), found, atol=1e-9)
    dependence = model.partial_dependence(frame, "size", values=[0.5])
    assert_allclose(
        dependence.row(0)[1:], outputs(model, frame.with_columns(size=0.5)).mean(axis=0)
    )
    assert (
        len(rfcv.plot.partial_dependence(model.partial_dependence(frame, "size")).axes[0].lines)
        == 2
    )
    for importance in model.oob_.importance, model.permutation_importance(frame, names[::-1]):
        assert importance.sort("mean")["feature"][0] == "noise"
    assert model.estimators_[0].export_text(0).count(",") == 1
    assert "2 targets" in model._repr_html_()


def test_validation_gives_each_score_and_their_mean(case):
    model, frame, names = case
    metric = "brier" if hasattr(model, "predict_proba") else "mse"
    result = rfcv.cross_validate(model, frame, names, cv=3, scoring=metric, keep_models=True)
    test = frame[result.predictions.filter(fold=0)["row"]]
    truth = test.select(
        pl.col(names[0]).cast(float),
        pl.col(names[1]).cast(str) == "yes" if metric == "brier" else names[1],
    )
    each = metrics.mean_squared_error(
        truth, outputs(result.models[0], test), multioutput="raw_values"
    )
    found = result.folds.select(f"test_{metric}", *(f"test_{metric}[{name}]" for name in names))
    assert found.row(0) == pytest.approx((each.mean(), *each))
    assert (result.summary["mean"] < 0.7 * result.summary["baseline"]).all()
    assert (result.summary["gap"] > 0).all()
    assert result.notes == []
    assert f"{metric}[{names[1]}]" in str(result)
    assert len(result.plot().axes) == 3
    assert rfcv.cross_val_predict(model, frame, names).shape == (400, 2)
    assert len(rfcv.learning_curve(model, frame, names)) > 0


def test_tuning_pruning_and_other_libraries(case):
    model, frame, names = case
    search = rfcv.GridSearchCV(model, {"max_depth": [1, 4]}).fit(frame, names)
    assert search.best_params_ == {"max_depth": 4}
    assert search.score(frame, names) == search.best_estimator_.score(frame, names) > 0.6
    task, numeric = type(model).__name__.removeprefix("RandomForest"), frame.cast({"town": int})
    numeric = numeric.with_columns(pl.col(pl.String) == "yes")
    models = {
        "tree": getattr(rfcv, f"DecisionTree{task}")(cp="one_se"),
        "peer": getattr(sklearn.ensemble, type(model).__name__)(10, random_state=0),
    }
    results = rfcv.compare(models, numeric, names, test=numeric[:50]).results
    tree, peer = (each.summary["mean"][0] for each in results.values())
    assert tree == pytest.approx(peer, rel=0.15)


def test_a_column_that_gives_one_target_away_is_named(case):
    model, frame, names = case
    notes = rfcv.cross_validate(model, frame.with_columns(leak=pl.col(names[1])), names).notes
    assert any("'leak' predicts a target" in note for note in notes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (rfcv.RandomForestClassifier(calibrate=True), "calibrate"),
        (rfcv.RandomForestClassifier(voting="hard"), "voting"),
        (rfcv.RandomForestClassifier(class_weight="balanced"), "class_weight"),
        (rfcv.DecisionTreeClassifier(threshold={1: 0.2}), "threshold"),
        (rfcv.RandomForestRegressor(store_quantiles=True), "store_quantiles"),
        (rfcv.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]), "monotonic_cst"),
        (rfcv.AutoForestClassifier(), "one target"),
    ],
)
def test_settings_for_one_target_are_refused(model, message):
    X, Y, _ = arrays("gini", 50)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y.astype(int))


def test_other_targets_are_refused():
    X, Y, _ = arrays("gini", 50)
    with pytest.raises(ValueError, match="must be yes or no"):
        rfcv.DecisionTreeClassifier().fit(X, Y + np.arange(50)[:, None] % 3)
    tree = rfcv.DecisionTreeClassifier().fit(X, Y)
    for other in Y[:, :2], Y[:, 0]:
        with pytest.raises(ValueError, match="give them all"):
            tree.score(X, other)
    with pytest.raises(ValueError, match="the model has one"):
        tree.fit(X, Y[:, 0]).score(X, Y)


@pytest.mark.parametrize("n_levels", [6, 30])
@pytest.mark.parametrize("names", [["varies", "constant"], ["constant", "varies"]])
def test_levels_are_split_by_the_one_target_that_varies(n_levels, names):
    level = np.arange(600) % n_levels
    effects = np.random.default_rng(0).permutation(n_levels) % 2
    frame = pl.DataFrame({"level": level.astype(str), "varies": effects[level], "constant": 0})
    tree = rfcv.DecisionTreeRegressor(max_depth=1, categorical_features="level").fit(frame, names)
    assert_array_equal(tree.predict(frame), frame.select(names))


@pytest.mark.parametrize("seed", range(40, 60))
def test_the_best_subset_of_levels_leaves_each_count_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(6, size=300)
    Y = rng.poisson((rng.exponential(2, (6, 2)) * (rng.random((6, 2)) > 0.3))[level])

    def gain(is_left):
        sides = [Y[rows] for rows in (is_left, ~is_left) if rows.any()]
        if not all(side.any(axis=0).all() for side in sides):
            return -np.inf
        return sum(side.sum(0) @ np.log(side.mean(0) / Y.mean(0)) for side in sides)

    tree = rfcv.DecisionTreeRegressor(criterion="poisson", max_depth=1, categorical_features=[0])
    leaves = tree.fit(level[:, None], Y).apply(level[:, None])
    subsets = itertools.product([False, True], repeat=6)
    assert gain(leaves == leaves[0]) == pytest.approx(max(gain(np.take(s, level)) for s in subsets))


def test_more_ways_to_list_the_targets(case):
    model, frame, names = case
    expected = model.fit(frame, names).evaluate(frame, names)
    for X, y in [
        (frame, [pl.col(names)]),
        (frame, frame[names].get_columns()),
        (frame.to_dicts(), names),
        (frame.to_pandas(), cs.by_name(names)),
    ]:
        assert model.fit(X, y).evaluate(X, y) == expected
    assert model.evaluate(frame[:2], names) == model.evaluate(frame[:2], frame[:2, names])


def test_a_target_in_anothers_place_is_refused(case):
    model, frame, [first, second] = case
    model.fit(frame, [first, second])
    renamed = frame.rename({first: "actual"})
    assert model.score(renamed, ["actual", second]) == model.score(frame, [first, second])
    with pytest.raises(ValueError, match=f"{second!r} where the model has {first!r}"):
        model.score(renamed, [second, "actual"])


def test_a_renamed_copy_of_a_target_is_noticed(shops):
    frame = shops[0].hstack(shops[1])
    for y in frame["costs"].alias("other"), frame.select("sales", other="costs"):
        with pytest.warns(rfcv.DataWarning, match="copy of 'costs'"):
            rfcv.DecisionTreeRegressor().fit(frame, y)


class Contrary(rfcv.RandomForestClassifier):
    def fit(self, X, y):
        return super().fit(X, y)

    def predict(self, X):
        return ~super().predict(X)


def test_a_subclass_keeps_its_answers_and_the_targets_names(shops):
    X, Y = shops[0], shops[2].with_columns(pl.col("late") == "yes")
    plain, contrary = (
        rfcv.cross_validate(make(9), X, Y, keep_models=True)
        for make in (rfcv.RandomForestClassifier, Contrary)
    )
    assert_allclose(contrary.folds["test_accuracy"], 1 - plain.folds["test_accuracy"])
    answers = contrary.predictions.select(cs.starts_with("prediction_")).to_numpy()
    assert_array_equal(~answers, plain.predictions.select(cs.starts_with("prediction_")))
    assert_array_equal(rfcv.cross_val_predict(Contrary(9), X, Y), answers)
    assert contrary.models[0].score(X, Y["late", "big"]) == pytest.approx(
        1 - plain.models[0].score(X, Y)
    )


@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
def test_a_macro_mean_treats_targets_as_classes(name):
    X, Y, _ = arrays("gini", 200, 4)
    Y[:, 2], Y[:, 3] = False, np.arange(200) == 150
    tree = rfcv.DecisionTreeClassifier(min_samples_leaf=9).fit(X, Y)
    expected = getattr(metrics, f"{name}_score")(
        Y, tree.predict(X), labels=[0, 1, 3], average="macro", zero_division=0
    )
    assert tree.evaluate(X, Y, scoring=f"{name}_macro")[f"{name}_macro"] == pytest.approx(expected)


def test_reports_and_plots(case):
    model, frame, names = case
    tree = tree_of(rfcv, model.criterion, max_depth=2).fit(frame, names)
    assert len(tree.plot().axes[0].texts) == len(tree.nodes())
    figure = rfcv.plot.shap(tree.shap_values(frame), frame)
    assert "mean size" in figure.axes[0].get_xlabel()
    kept = f"truth_{names[0]}"
    with pytest.raises(ValueError, match="a name that predictions uses"):
        rfcv.cross_validate(tree, frame.rename({"noise": kept}), names, keep=kept)
    many = rfcv.cross_validate(tree, *arrays(model.criterion, 100, 50)[:2])
    assert len(many.summary) == 3 * 51
    assert len(many.plot().axes) == 3
    assert len(str(many).splitlines()) < 40

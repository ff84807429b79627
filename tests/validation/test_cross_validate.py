import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    cross_validate,
)
from rfcv._validation import scheduler
from scipy import stats
from sklearn import metrics


def figures(result, metric):
    return result.summary.row(by_predicate=pl.col("metric") == metric, named=True)


def held_out(result, fold):
    return result.predictions.filter(fold=fold)["row"].to_numpy()


def without(frame, rows):
    return frame.filter(~pl.int_range(pl.len()).is_in(rows.tolist()))


@pytest.mark.parametrize(
    ("settings", "training", "per_fold"),
    [
        (
            {"features": ["inst"], "max_depth": 30, "cp": 0},
            0.999,
            [62, 67, 66, 59, 60, 65, 56, 66, 64, 56],
        ),
        (
            {"min_samples_split": 10, "min_samples_leaf": 3, "cp": 0.01},
            0.701,
            [69, 71, 69, 70, 71, 63, 69, 69, 73, 62],
        ),
        (
            {"features": ["inst"], "min_samples_split": 10, "min_samples_leaf": 3, "cp": 0.01},
            0.701,
            [69, 71, 67, 70, 71, 63, 69, 71, 73, 62],
        ),
    ],
)
def test_coin_toss_accuracies_are_rparts(tosses, settings, training, per_fold):
    tree = DecisionTreeClassifier(**settings)
    folds = cross_validate(tree, tosses, "response", cv="fold").folds
    assert folds["fold"].to_list() == list(range(1, 11))
    assert (folds["test_accuracy"] * 100).round().to_list() == per_fold
    tree.fit(tosses.drop("fold"), "response")
    assert tree.score(tosses, "response") == pytest.approx(training)


@settings(max_examples=40)
@given(
    labels=st.lists(st.integers(0, 3), min_size=8, max_size=60),
    k=st.integers(2, 8),
    repeats=st.integers(1, 3),
    seed=st.integers(0, 2**32),
)
def test_every_row_is_predicted_once_per_repeat(labels, k, repeats, seed):
    n = len(labels)
    X = np.random.default_rng(seed).normal(size=(n, 2))
    cv = rfcv.StratifiedKFold(k, n_repeats=repeats, random_state=seed)
    result = cross_validate(DecisionTreeClassifier(), X, labels, cv=cv)
    predictions = result.predictions

    assert predictions["row"].to_list() == list(range(n)) * repeats
    assert predictions["repeat"].to_list() == np.repeat(range(repeats), n).tolist()
    assert predictions["truth"].to_list() == labels * repeats
    sizes = predictions.group_by("repeat", "fold").len().sort("repeat", "fold")["len"]
    assert sizes.to_list() == result.folds["n_test"].to_list()
    assert sizes.max() - sizes.min() <= 1
    assert (result.folds["n_train"] == n - result.folds["n_test"]).all()
    for _, rows in predictions.group_by("repeat", "truth"):
        assert np.ptp(np.bincount(rows["fold"], minlength=k)) <= 1
    np.testing.assert_allclose(predictions.select("^proba_.*$").sum_horizontal(), 1)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(n_estimators=12),
        RandomForestClassifier(n_estimators=12, class_weight="balanced", voting="hard"),
        DecisionTreeClassifier(cp=0.02, features=["soil", "width"]),
        DecisionTreeClassifier(cp="one_se", cp_cv=3),
    ],
    ids=repr,
)
def test_a_folds_model_and_scores_are_those_of_a_plain_fit(plants, model):
    rng = np.random.default_rng(0)
    plants = plants.with_columns(plot=rng.integers(60, size=240), w=rng.uniform(0.5, 2, 240))
    roles = {"groups": "plot", "sample_weight": "w"}
    result = cross_validate(model, plants, "kind", cv=3, keep_models=True, **roles)

    for fold, kept in enumerate(result.models):
        rows = held_out(result, fold)
        train, test = without(plants, rows), plants[rows]
        plain = type(model)(**model.get_params()).fit(train, "kind", **roles)
        assert not set(train["plot"]) & set(test["plot"])
        assert kept.get_params() == plain.get_params()
        assert np.array_equal(kept.predict_proba(plants), plain.predict_proba(plants))
        predicted = result.predictions.filter(fold=fold)
        assert np.array_equal(predicted.select("^proba_.*$"), plain.predict_proba(test))
        assert predicted["group"].to_list() == test["plot"].to_list()

        expected = {
            "test": plain.evaluate(test, "kind", sample_weight="w"),
            "train": plain.evaluate(train, "kind", sample_weight="w"),
        }
        if isinstance(model, RandomForestClassifier):
            expected["oob"] = plain.oob_.metrics
            assert_frame_equal(kept.oob_.predictions, plain.oob_.predictions)
        for kind, scores in expected.items():
            assert {name: result.folds[f"{kind}_{name}"][fold] for name in scores} == scores


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), scale=st.sampled_from([1e-6, 1, 1e9]), classify=st.booleans())
def test_held_out_targets_never_change_a_folds_model(plants, seed, scale, classify):
    rng = np.random.default_rng(seed)
    X, folds = plants.drop("kind"), rng.permutation(240) % 3
    if classify:
        model = RandomForestClassifier(n_estimators=5, class_weight="balanced")
        y, junk = rng.integers(3, size=240), rng.integers(3, size=240)
    else:
        model = RandomForestRegressor(n_estimators=5)
        y, junk = rng.normal(size=240), scale * rng.normal(size=240)
    cv = [(np.flatnonzero(folds != 0), np.flatnonzero(folds == 0))]
    before, after = (
        cross_validate(model, X, target, cv=cv, keep_models=True)
        for target in (y, np.where(folds == 0, junk, y))
    )
    assert_frame_equal(
        before.predictions.drop("truth"), after.predictions.drop("truth"), check_exact=True
    )
    assert np.array_equal(before.models[0].apply(X), after.models[0].apply(X))


def test_threads_and_batch_sizes_change_no_bit(plants, monkeypatch):
    def run(n_jobs):
        model = RandomForestClassifier(n_estimators=10)
        return cross_validate(model, plants, "kind", n_jobs=n_jobs)

    results = [run(1), run(2), run(7)]
    monkeypatch.setattr(scheduler, "BATCH_BYTES", 1)
    for other in [*results[1:], run(2)]:
        assert other.folds.equals(results[0].folds)
        assert other.predictions.equals(results[0].predictions)


def test_summary_follows_from_the_folds_and_predictions(houses):
    cv = rfcv.KFold(4, n_repeats=2)
    result = cross_validate(RandomForestRegressor(n_estimators=20), houses, "price", cv=cv)
    assert result.summary["metric"].to_list() == ["rmse", "mae", "r2"]
    rmse, folds, price = figures(result, "rmse"), result.folds, houses["price"].to_numpy()
    scores = folds["test_rmse"].to_numpy()
    margin = stats.t.ppf(0.975, 7) * np.sqrt((1 / 8 + 1 / 3) * scores.var(ddof=1))
    baselines = [
        metrics.root_mean_squared_error(price[test], np.full(len(test), price[train].mean()))
        for train, test in cv.split(houses)
    ]
    assert rmse == pytest.approx(
        {
            "metric": "rmse",
            "mean": scores.mean(),
            "std": scores.std(ddof=1),
            "ci_low": scores.mean() - margin,
            "ci_high": scores.mean() + margin,
            "pooled": metrics.root_mean_squared_error(*result.predictions["truth", "prediction"]),
            "oob": folds["oob_rmse"].mean(),
            "train": folds["train_rmse"].mean(),
            "gap": scores.mean() - folds["train_rmse"].mean(),
            "baseline": np.mean(baselines),
        }
    )
    assert rmse["gap"] > 0
    assert figures(result, "r2")["gap"] > 0


def test_the_interval_is_null_where_it_does_not_hold(houses):
    for cv in (rfcv.Holdout(), rfcv.TimeSeriesSplit(3)):
        summary = cross_validate(DecisionTreeRegressor(), houses, "price", cv=cv).summary
        assert summary["ci_low"].null_count() == summary["oob"].null_count() == 3
        assert summary["mean"].null_count() == 0


def test_predictions_metrics_and_tables_follow_the_threshold(tosses):
    model = RandomForestClassifier(n_estimators=20, threshold={"head": 0.2})
    result = cross_validate(
        model, tosses, "response", cv="fold", scoring="recall", pos_label="head"
    )
    truth, predicted, proba = result.predictions["truth", "prediction", "proba_head"]
    assert ((predicted == "head") == (proba >= 0.2)).all()
    recall = metrics.recall_score(truth, predicted, pos_label="head")
    assert figures(result, "recall")["pooled"] == pytest.approx(recall)
    counts = metrics.confusion_matrix(truth, predicted).ravel().tolist()
    assert result.confusion_matrix["count"].to_list() == counts
    at_threshold = result.thresholds().filter(pl.col("threshold") >= 0.2).sort("threshold")
    assert at_threshold["recall"][0] == pytest.approx(recall)
    assert not result.thresholds("tail").equals(result.thresholds("head"))


def test_a_custom_metric_sees_labels_and_weights(plants):
    def ferns_missed(y_true, y_pred, sample_weight=None):
        return np.sum(sample_weight * ((y_true == "fern") & (y_pred != "fern")))

    scoring = {"missed": rfcv.Metric(ferns_missed, greater_is_better=False)}
    result = cross_validate(
        DecisionTreeClassifier(), plants, "kind", scoring=scoring, sample_weight=np.full(240, 2)
    )
    missed = result.predictions.filter(pl.col("prediction") != "fern", truth="fern")
    assert result.folds["test_missed"].sum() == 2 * missed.height > 0
    assert figures(result, "missed")["gap"] > 0


def test_rows_of_weight_zero_are_as_if_absent(houses):
    absent = np.arange(200) % 4 == 0
    junk = houses.with_columns(price=pl.when(pl.Series(~absent)).then("price"), w=1.0 - absent)
    model = RandomForestRegressor(n_estimators=20)
    weighted = cross_validate(model, junk, "price", sample_weight="w")
    dropped = cross_validate(model, houses.filter(~absent), "price")
    assert_frame_equal(weighted.folds, dropped.folds)
    assert_frame_equal(weighted.summary, dropped.summary)


def test_groups_bring_folds_and_out_of_bag_to_chance(subjects):
    model = RandomForestClassifier(n_estimators=30)
    leaky = figures(cross_validate(model, subjects.drop("subject"), "ill"), "accuracy")
    honest = figures(cross_validate(model, subjects, "ill", groups="subject"), "accuracy")
    assert min(leaky["mean"], leaky["oob"]) > 0.95
    assert (honest["mean"], honest["oob"]) == pytest.approx((0.5, 0.5), abs=0.1)


def test_rows_sorted_by_the_target_score_as_if_shuffled(houses):
    result = cross_validate(RandomForestRegressor(n_estimators=20), houses.sort("price"), "price")
    assert figures(result, "r2")["mean"] > 0.8


@pytest.mark.parametrize("sizes", [[40] * 5, [180, 5, 5, 5, 5]])
def test_as_many_groups_as_folds_leaves_no_fold_empty(houses, sizes):
    groups = np.repeat(range(5), sizes)
    result = cross_validate(DecisionTreeRegressor(), houses, "price", groups=groups)
    assert sorted(result.folds["n_test"]) == sorted(sizes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": 1}, "cv|n_splits"),
        ({"cv": 1001}, "1,?000"),
        ({"cv": 11, "groups": "fold"}, "groups"),
        ({"cv": rfcv.KFold(), "groups": "fold"}, "group"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "both|overlap"),
        ({"cv": [([0, 1], [1000])]}, "1,?000"),
        ({"cv": "folds"}, "folds"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": "rmse"}, "rmse"),
        ({"scoring": "recall"}, "pos_label"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"progress": "yes"}, "progress"),
    ],
)
def test_impossible_requests_fail_before_any_tree(tosses, no_growth, arguments, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(RandomForestClassifier(), tosses, "response", **arguments)


@pytest.mark.parametrize("estimator", [RandomForestClassifier, "forest", None])
def test_the_estimator_must_be_a_model(plants, estimator):
    with pytest.raises(TypeError, match="estimator"):
        cross_validate(estimator, plants, "kind")


def test_awkward_names_are_only_names():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.normal(size=60) for name in ["fold", "row", "*", "<b>"]})
    labels = np.where(frame.to_numpy()[:, 2] > 0, "<script>", "$x$")
    frame = frame.hstack([pl.Series("^a.*$", labels), pl.Series("truth", np.arange(60) // 3)])
    scoring = {"^.*$": rfcv.Metric(metrics.accuracy_score, greater_is_better=True)}
    result = cross_validate(
        DecisionTreeClassifier(), frame, "^a.*$", groups="truth", scoring=scoring
    )
    assert result.predictions.columns == [
        *["row", "repeat", "fold", "group", "truth", "prediction"],
        *["proba_$x$", "proba_<script>"],
    ]
    assert result.summary["mean"][0] > 0.9
    assert "^.*$" in str(result)


def test_containers_give_the_same_result(houses):
    model = RandomForestRegressor(n_estimators=5)
    expected = cross_validate(model, houses, "price").folds
    X, y = houses.drop("price").to_numpy(), houses["price"].to_numpy()
    pandas = pytest.importorskip("pandas").DataFrame(houses.to_dict(as_series=False))
    for data in [(houses.lazy(), "price"), (pandas, "price"), (X, y), (X.tolist(), y.tolist())]:
        assert cross_validate(model, *data).folds.equals(expected)


def test_a_lazy_frame_keeps_the_columns_that_the_splitter_reads(houses):
    model = DecisionTreeRegressor(features=["area"])
    cv = rfcv.TimeSeriesSplit(3, time="age")
    lazy, eager = (cross_validate(model, X, "price", cv=cv) for X in (houses.lazy(), houses))
    assert lazy.folds.equals(eager.folds)


def test_the_estimator_is_left_unfitted_and_models_are_kept_on_request(plants):
    model = DecisionTreeClassifier()
    result = cross_validate(model, plants, "kind")
    assert not hasattr(model, "classes_")
    assert result.models is None


def test_a_result_pickles(plants):
    result = cross_validate(DecisionTreeClassifier(), plants, "kind", keep_models=True)
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result)
    assert copy.predictions.equals(result.predictions)


def test_tables_of_classes_refuse_a_regression(houses):
    result = cross_validate(DecisionTreeRegressor(), houses, "price")
    with pytest.raises(ValueError, match="classifier"):
        result.thresholds()
    assert result.confusion_matrix is None


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6, 1e15])
@pytest.mark.parametrize("cv", [3, 40])
def test_the_printout_fits_80_columns(houses, scale, cv):
    scoring = ["neg_root_mean_squared_error", "mse", "mae", "r2"]
    y = pl.col("price") * scale
    text = str(
        cross_validate(RandomForestRegressor(n_estimators=3), houses, y, cv=cv, scoring=scoring)
    )
    lines = text.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 50
    assert all(word in text for word in ("held-out", "out-of-bag", "training", "baseline"))


def test_progress_reaches_the_total(plants, capsys):
    cross_validate(RandomForestClassifier(n_estimators=4), plants, "kind", progress=True)
    assert "20/20" in capsys.readouterr().err


def test_a_short_window_of_a_long_table_scores_as_a_fit_on_it():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 3)), rng.normal(size=20_000)
    train, test = np.arange(9_000, 9_300), np.arange(9_300, 9_400)
    result = cross_validate(RandomForestRegressor(30), X, y, cv=[(train, test)])
    model = RandomForestRegressor(30).fit(X[train], y[train])
    assert result.predictions["prediction"].to_list() == model.predict(X[test]).tolist()
    assert result.folds["oob_rmse"].item() == model.oob_.metrics["rmse"]

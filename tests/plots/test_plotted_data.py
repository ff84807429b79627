"""Each plot draws the right numbers beside the right names, or says why it cannot."""

import datetime as dt

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rfcv
from drawn import bars, legend, line, rows, title
from numpy.testing import assert_allclose
from rfcv._scoring.predictions import Confusion
from rfcv.plot import _predictions
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier

TOSSES = rfcv.datasets.coin_toss(300)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
LABELS = np.where(X[:, 0] + RNG.normal(size=300) > 0.7, "bad", "good")
WEIGHTS = RNG.uniform(0.5, 2, 300)
FOREST = rfcv.RandomForestClassifier(10, min_samples_leaf=5)


@pytest.fixture(scope="module")
def result():
    return rfcv.cross_validate(FOREST, X, LABELS, sample_weight=WEIGHTS)


def test_importance_is_sorted_and_owns_up_to_what_it_leaves_out():
    frame = pl.DataFrame({"feature": list("abcd"), "mean": [1, None, 3, -2], "std_error": 0.25})
    figure = rfcv.plot.importance(frame, top=3)
    assert (rows(figure), bars(figure)) == (["c", "a", "d"], [3, 1, -2])
    assert "3 of 4" in title(figure)
    assert_allclose(figure.axes[0].collections[0].get_segments()[0], [[2.5, 0], [3.5, 0]])
    assert rows(rfcv.plot.importance(np.array([0.2, 0.8]), ["a", "b"])) == ["b", "a"]


def test_oob_and_learning_curves():
    curve = rfcv.RandomForestClassifier(10).fit(X, LABELS).oob_.curve
    assert_allclose(rfcv.plot.oob_curve(curve).axes[0].lines[0].get_xydata(), curve.to_numpy())
    curve = rfcv.learning_curve(FOREST, X, LABELS, train_sizes=[0.5, 1.0], cv=2)
    assert [ax.get_ylabel() for ax in rfcv.plot.learning_curve(curve).axes] == [
        "accuracy",
        "roc_auc",
        "brier",
    ]
    figure, brier = rfcv.plot.learning_curve(curve, metric="brier"), curve.filter(metric="brier")
    assert_allclose(line(figure, "held-out"), brier["n_train", "mean"].to_numpy().T)
    assert_allclose(line(figure, "training")[1], brier["train"])


@pytest.mark.parametrize("rule", ["best", "one_se"])
def test_cp_table_rings_the_tree_that_the_rule_picks(rule):
    tree = rfcv.DecisionTreeRegressor(cp=rule).fit(X, X[:, 0] + X[:, 1] ** 2 + 2 * WEIGHTS)
    figure = rfcv.plot.cp_table(tree.cp_table_)
    assert line(figure, f"{rule}: cp={tree.cp_:.3g}")[0] == [tree.get_n_leaves() - 1]
    assert_allclose(line(figure, "held-out")[1], tree.cp_table_["xerror"])


def test_cp_table_without_cross_validation():
    stump = rfcv.DecisionTreeClassifier().fit([[1]], [1])
    assert legend(rfcv.plot.cp_table(stump.cp_table_)) == ["training"]


@pytest.mark.parametrize(
    ("values", "positions"),
    [
        ([3.0, None, 1.0], [1, 3]),
        ([dt.timedelta(days=9), None, dt.timedelta(hours=12)], [0.5, 9]),
        ([dt.time(18), None, dt.time(6, 30)], [6.5, 18]),
        ([dt.date(1970, 1, 9), None, dt.date(1970, 1, 2)], [1, 8]),
        ([dt.datetime(1970, 1, day, tzinfo=dt.UTC) if day else None for day in (9, 0, 2)], [1, 8]),
    ],
)
def test_partial_dependence_on_ordered_values(values, positions):
    frame = pl.DataFrame({"value": values, "prediction": [30.0, 20.0, 10.0]})
    curve, missing = rfcv.plot.partial_dependence(frame).axes[0].lines
    assert_allclose(curve.get_xydata().T, [positions, [10, 30]])
    assert missing.get_ydata()[0] == 20


def test_partial_dependence_on_levels_for_a_chosen_class():
    frame = pl.DataFrame(
        {"value": ["a", None], "proba_false": [0.9, 0.6], "proba_true": [0.1, 0.4]}
    )
    figure = rfcv.plot.partial_dependence(frame, classes=[True])
    assert rows(figure) == ["a", "(missing)"]
    assert figure.axes[0].get_xlabel() == "mean probability of true"
    for drawn in (figure, rfcv.plot.partial_dependence(frame)):
        [dots] = drawn.axes[0].lines
        assert_allclose(dots.get_data(), [[0.1, 0.4], [0, 1]])


def test_individual_curves_lie_behind_their_mean():
    frame = pl.DataFrame({"row": [0, 0, 1, 1], "value": [2, 1] * 2, "prediction": [1.0, 3, 5, 9]})
    *curves, mean = rfcv.plot.partial_dependence(frame).axes[0].lines
    assert sorted(curve.get_ydata().tolist() for curve in curves) == [[3, 1], [9, 5]]
    assert_allclose(mean.get_data(), [[1, 2], [6, 3]])


def test_two_features_give_a_map_with_the_levels_at_the_side():
    columns = {
        "value_kind": list("bbaa"),
        "value_size": [1.5, None] * 2,
        "prediction": [1, 2, 3, 4],
    }
    [ax] = rfcv.plot.partial_dependence(pl.DataFrame(columns)).axes
    assert (rows(ax.figure), ax.get_ylabel(), ax.get_xlabel()) == (["b", "a"], "kind", "size")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1.5", "(missing)"]
    assert_allclose(ax.images[0].get_array(), [[1, 2], [3, 4]])


@pytest.mark.parametrize("contain", [pl.DataFrame, pd.DataFrame])
def test_shap_dots_take_their_colours_from_columns_by_name(contain):
    columns = {"y": [0] * 4, "text": list("pqqp"), "^n.*$": [10.0, 1e9, None, 0.0]}
    values = np.array([[1, 0.1], [2, 0.2], [3, 0.3], [4, 0.4]])
    figure = rfcv.plot.shap(values, contain(columns), ["^n.*$", "text"])
    levels, dots = figure.axes[0].collections
    assert rows(figure) == ["^n.*$", "text = p", "text = q"]
    assert dict(levels.get_offsets().round(1).tolist()).keys() == {0.1, 0.2, 0.3, 0.4}
    assert all(round(y) == (1 if x in (0.1, 0.4) else 2) for x, y in levels.get_offsets().tolist())
    assert_allclose(
        dots.get_array().filled(-1)[np.argsort(dots.get_offsets()[:, 0])], [0.5, 1, -1, 0]
    )


def test_shap_labels_follow_the_model_whatever_the_frames_order():
    tree = rfcv.DecisionTreeClassifier(max_depth=1).fit(TOSSES, "response")
    reordered = TOSSES.select("water", "volt", "inst")
    values = tree.shap_values(reordered)
    for part in (values, values[:, :, 0], values[..., 1], values[3:4], values[:9, :, 1]):
        names = rows(rfcv.plot.shap(part, reordered[: len(part)]))
        assert names[len(part) == 1].startswith("inst")
    for moved in (
        values[:, ::-1],
        values[:, [2, 1, 0]],
        values[:, :, 0][..., ::-1],
        values[:, :, 0].ravel()[1:-2].reshape(-1, 3),
        -values,
    ):
        with pytest.raises(ValueError, match="feature_names="):
            rfcv.plot.shap(moved, reordered[: len(moved)])
    assert type(values) is np.ndarray
    assert type(values.sum()) is np.float64


def test_shap_of_one_row_and_of_classes():
    values = np.array([[[1.0, -1.0], [-3.0, 3.0]]])
    assert bars(rfcv.plot.shap(values)) == [3, -1]
    many = RNG.normal(size=(9, 3, 4))
    totals = np.reshape(bars(rfcv.plot.shap(many, X[:9])), (4, 3)).sum(axis=0)
    assert_allclose(totals, np.sort(abs(many).mean(0).sum(1))[::-1])


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_waterfall_runs_from_the_base_value_to_the_prediction(calibrate):
    forest = rfcv.RandomForestClassifier(9, calibrate=calibrate).fit(TOSSES, "response")
    values, row = forest.shap_values(TOSSES), TOSSES[7:8]
    for given, output in [
        (values[7:8], "head"),
        (values[::-1][292:293, :, ::-1][..., 1], None),
        (values[1::2][3][np.newaxis], "head"),
        (forest.shap_frame(TOSSES, "head")[7], None),
    ]:
        figure = rfcv.plot.shap(given, row, output=output, top=2)
        [ax], ends = figure.axes, [forest.expected_value_[0], forest.predict_proba(row)[0, 0]]
        assert_allclose(ax.lines[0].get_xdata(), ends)
        assert sum(bars(figure)) == pytest.approx(ends[1] - ends[0])
        assert ax.get_xlabel() == "probability of head"
        assert f"inst = {row['inst'][0]:.6g}" in rows(figure)
        assert rows(figure)[3:] == ["1 other feature", *["calibration"] * calibrate, "prediction"]
        assert ax.child_axes[0].get_yticklabels()[-1].get_text() == f"{ends[1]:.3f}"


def test_values_that_were_dropped_are_not_called_a_calibration():
    frame = rfcv.RandomForestClassifier(5).fit(TOSSES, "response").shap_frame(TOSSES[:1])
    assert rows(rfcv.plot.shap(frame.drop("shap_inst")))[-2:] == ["the rest", "prediction"]
    assert rows(rfcv.plot.shap(frame.to_struct().to_frame())) == rows(rfcv.plot.shap(frame))


def test_a_beeswarm_follows_how_the_model_read_a_column():
    table = pl.DataFrame(
        {"^code.*$": [7, 9] * 6, "day": [f"2024-01-{day + 10}" for day in range(12)]}
    )
    tree = rfcv.DecisionTreeRegressor(categorical_features=[0]).fit(table, np.arange(12) % 4)
    names = rows(rfcv.plot.shap(tree.shap_values(table), table))
    assert sorted(names) == ["^code.*$ = 7", "^code.*$ = 9", "day"]
    assert tree.partial_dependence(table, "^code.*$")["value"].to_list() == [7, 9]


def test_levels_that_differ_most_are_kept_where_not_all_fit():
    means = np.where(np.arange(99) % 33 == 5, 9.0, 1.0)
    frame = pl.DataFrame({"value": [f"level {index}" for index in range(99)], "prediction": means})
    figure = rfcv.plot.partial_dependence(frame, ax=plt.figure(figsize=(6, 2)).add_subplot())
    assert {"level 5", "level 38", "level 71"} <= set(rows(figure))
    assert f"{len(rows(figure))} of 99 levels" in title(figure)


def test_a_bin_of_a_few_rows_joins_its_neighbour():
    proba = np.repeat([0.1, 0.5, 0.9], [500, 499, 1])
    truth, both = (np.arange(1000) % 2).astype(np.uint32), np.column_stack([1 - proba, proba])
    figure = _predictions.probabilities("calibration", truth, both, None, {1: "yes"}, None)
    assert [text.get_text() for text in figure.axes[0].texts] == ["500", "500"]


def test_many_classes_go_by_their_names():
    labels = np.array(["ant", "bee", "cow"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    values = rfcv.RandomForestClassifier(5).fit(X, labels).shap_values(X)
    assert sorted(legend(rfcv.plot.shap(values))) == ["ant", "bee", "cow"]
    assert rfcv.plot.shap(values[:, :, 2]).axes[0].get_xlabel().endswith("of cow")
    assert rfcv.plot.shap(values[:1]).axes[0].get_xlabel() == f"probability of {labels[0]}"


def test_folds(result):
    assert len(result.plot().axes) == 3
    figure = result.plot(metric="brier")
    for label, kind in [("held-out", "test"), ("training", "train"), ("out-of-bag", "oob")]:
        assert_allclose(line(figure, label)[1], result.folds[f"{kind}_brier"])


def test_curves_and_counts_are_scikit_learns(result):
    found = result.predictions
    is_bad, proba = LABELS == "bad", found["proba_bad"].to_numpy()
    auc = metrics.roc_auc_score(is_bad, proba, sample_weight=WEIGHTS)
    figure = result.plot("roc")
    assert legend(figure) == [f"bad (AUC {auc:.3f})", f"good (AUC {auc:.3f})"]
    roc = metrics.roc_curve(is_bad, proba, sample_weight=WEIGHTS, drop_intermediate=False)
    assert_allclose(line(figure, legend(figure)[0]), roc[:2])

    precision, recall, _ = metrics.precision_recall_curve(is_bad, proba, sample_weight=WEIGHTS)
    figure = result.plot("precision_recall", pos_label="bad")
    x, y = figure.axes[0].lines[0].get_data()
    assert_allclose([x[:0:-1], y[:0:-1]], [recall[:-1], precision[:-1]])

    counts = metrics.confusion_matrix(LABELS, found["prediction"], sample_weight=WEIGHTS)
    ax = result.plot("confusion").axes[0]
    assert_allclose(ax.images[0].get_array(), counts / counts.sum(1, keepdims=True))
    assert_allclose([float(text.get_text()) for text in ax.texts], counts.ravel(), rtol=0.005)


def test_calibration_gives_each_probabilitys_weighted_share():
    proba = np.repeat([0.01, 0.5, 0.9], 4)
    truth = np.array([0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 0], np.uint32)
    weights, both = 1.0 + 2 * truth, np.column_stack([1 - proba, proba])
    figure = _predictions.probabilities("calibration", truth, both, weights, {1: "yes"}, None)
    assert_allclose(figure.axes[0].lines[0].get_data(), [[0.01, 0.5, 0.9], [0, 0.5, 0.9]])
    assert [text.get_text() for text in figure.axes[0].texts] == ["4", "6", "10"]


def test_many_rows_are_drawn_with_few_marks_and_the_same_shape():
    proba = RNG.uniform(size=50_000)
    truth = (RNG.uniform(size=len(proba)) < proba).astype(np.uint32)
    both = np.column_stack([1 - proba, proba])
    x, y = (
        _predictions.probabilities("roc", truth, both, None, {1: ""}, None)
        .axes[0]
        .lines[0]
        .get_data()
    )
    assert len(x) <= 2000
    assert metrics.auc(x, y) == pytest.approx(metrics.roc_auc_score(truth, proba), abs=1e-4)
    [cells] = _predictions.residuals(truth, proba, None).axes[0].collections
    assert cells.get_array().sum() == len(proba)
    [dots] = rfcv.plot.shap(both).axes[0].collections
    assert len(dots.get_offsets()) == 2000


def test_confusion_keeps_the_most_mistaken_of_many_classes():
    truth = np.repeat(np.arange(500, dtype=np.uint32), 2)
    predicted = truth.copy()
    predicted[-1] = 400
    table = Confusion.of(truth, predicted, None, 500)
    figure = _predictions.confusion(table, list(map(str, range(500))), None)
    assert rows(figure)[-1] == "499"
    assert figure.axes[0].images[0].get_array()[-1, -1] == 0.5
    assert "30 of 500" in title(figure)


def test_a_cell_without_rows_shows_a_zero():
    codes = np.array([0, 1, 1], np.uint32)
    figure = _predictions.confusion(Confusion.of(codes, codes, None, 2), ["a", "b"], None)
    assert [text.get_text() for text in figure.axes[0].texts] == ["1", "0", "0", "2"]


def test_residuals():
    result = rfcv.cross_validate(rfcv.DecisionTreeRegressor(), X, WEIGHTS)
    dots = result.plot("residuals").axes[0].collections[0].get_offsets()
    expected = result.predictions.select("prediction", error=pl.col("truth") - pl.col("prediction"))
    assert sorted(map(tuple, dots.tolist())) == sorted(expected.rows())
    with pytest.raises(ValueError, match="for classifiers"):
        result.plot("roc")


def test_comparison_puts_the_best_model_first():
    models = {"deep": rfcv.DecisionTreeClassifier(), "forest": FOREST}
    comparison = rfcv.compare(models, X, LABELS, test=(X[:50], LABELS[:50]))
    figure, brier = comparison.plot(), comparison.summary.filter(metric="brier").reverse()
    assert rows(figure) == ["forest", "deep"]
    for label, column in [("held-out", "mean"), ("training", "train"), ("test set", "holdout")]:
        assert_allclose(line(figure, label)[0], brier[column])
    assert comparison.plot("accuracy").axes[0].get_xlabel() == "accuracy (higher is better)"


def test_search_draws_a_line_for_each_value_of_the_second_parameter():
    grid = {"criterion": ["gini", "entropy"], "max_depth": [None, 3, 1]}
    search = rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), grid, cv=2).fit(X, LABELS)
    figure = search.plot()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["1", "3", "None"]
    entropy = search.results_.filter(criterion="entropy").sort("max_depth", nulls_last=True)
    assert_allclose(line(figure, "entropy")[1], entropy["mean"])
    assert line(figure, "chosen")[1] == [search.best_score_]


@pytest.mark.parametrize(
    "grid", [{"max_depth": [2]}, {"class_weight": [None, {"bad": 2}]}, {"features": [[0], [1]]}]
)
def test_search_over_unusual_grids(grid):
    search = rfcv.GridSearchCV(rfcv.DecisionTreeClassifier(), grid, cv=2).fit(X, LABELS)
    assert search.best_score_ in np.concatenate(line(search.plot(), "chosen"))


def test_tree_says_what_each_node_predicts():
    frame = pl.DataFrame({"age": [1, 2, 3, 4], "y": ["no", "no", "yes", "no"]})
    tree = rfcv.DecisionTreeClassifier(threshold={"yes": 0.4}).fit(frame, "y")
    figure = tree.plot(max_depth=1)
    assert [" ".join(text.get_text().split()) for text in figure.axes[0].texts] == [
        "all rows no (75%) · 4 rows",
        "age <= 2.5 no (100%) · 2 rows",
        "age > 2.5 yes (50%) · 2 rows",
    ]
    assert (title(figure), title(tree.plot())) == ("Tree, to depth 1 of 2", "Tree")


def test_own_axes_are_used_and_nothing_global_changes(result):
    before = dict(plt.rcParams)
    figure = plt.figure()
    left, right = figure.subfigures(1, 2)
    assert result.plot(ax=left.subplots()) is figure
    assert rfcv.plot.importance([1, 2], ax=right.subplots()) is figure
    assert plt.get_fignums() == [figure.number]
    result.plot("confusion")
    assert dict(plt.rcParams) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.plot("rock"), "kind must be"),
        (lambda r: r.plot("residuals"), "for regressors"),
        (lambda r: r.plot(metric="f1"), "metric='f1' was not scored"),
        (lambda r: r.plot("roc", metric="brier"), "metric is for"),
        (lambda r: r.plot("roc", pos_label="ugly"), "pos_label"),
        (lambda r: r.plot(ax=plt.figure()), "ax must be"),
        (lambda r: rfcv.cross_validate(RidgeClassifier(), X, LABELS).plot("roc"), "probabilities"),
        (lambda r: rfcv.plot.importance(FOREST), "oob_.importance"),
        (lambda r: rfcv.plot.importance([1, 2], ["a"]), "1 names for 2"),
        (lambda r: rfcv.plot.importance([1, 2], top=0), "top must be"),
        (lambda r: rfcv.plot.importance(np.ones(999), top=None), "lower top"),
        (lambda r: rfcv.plot.oob_curve(r.folds), "no column 'n_trees'"),
        (lambda r: rfcv.plot.shap(X, TOSSES), "feature_names=model.feature_names_in_"),
        (lambda r: rfcv.plot.shap(X, X[:5]), "X has 5 rows"),
        (lambda r: rfcv.plot.shap(X[0]), "keep its axis"),
        (lambda r: rfcv.DecisionTreeClassifier().plot(), "not fitted"),
        (lambda r: rfcv.GridSearchCV(FOREST, {}).plot(), "not fitted"),
    ],
)
def test_errors_name_the_cause(result, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(result)


def test_an_arrays_chosen_columns_keep_their_own_names():
    tree = rfcv.DecisionTreeRegressor(max_depth=2, features=[2, 0]).fit(X, X[:, 0])
    assert rows(rfcv.plot.importance(tree.feature_importances_))[0] == "x0"
    assert rows(rfcv.plot.shap(tree.shap_values(X))) == ["x0", "x2"]
    figure = rfcv.plot.shap(tree.shap_values(X), X, top=1)
    [dots] = figure.axes[0].collections
    assert rows(figure) == ["x0"]
    assert np.corrcoef(dots.get_offsets()[:, 0], dots.get_array())[0, 1] > 0.8

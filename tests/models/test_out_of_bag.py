import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import RandomForestClassifier, RandomForestRegressor
from sklearn import metrics


def make_rows(n=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=n), rng.uniform(0.5, 2, n)


def running_means(forest, outputs):
    """(trees, rows, outputs): the mean over the trees so far that did not draw the row."""
    outputs = np.array(outputs)
    left_out = np.ones(outputs.shape[:2], bool)
    for tree, drawn in enumerate(forest.estimators_samples_):
        left_out[tree, drawn] = False
    with np.errstate(invalid="ignore"):
        means = (outputs * left_out[..., None]).cumsum(axis=0) / left_out.cumsum(axis=0)[..., None]
    return means, left_out.sum(axis=0)


def weighted_curve(losses, means, weights):
    seen = ~np.isnan(means[..., 0])
    return [np.average(loss[s], weights=weights[s]) for loss, s in zip(losses, seen, strict=True)]


def test_a_tree_leaves_out_36_8_percent():
    X, y, _ = make_rows(2000)
    forest = RandomForestRegressor(50, max_depth=1).fit(X, y)
    assert {len(drawn) for drawn in forest.estimators_samples_} == {2000}
    left_out = [1 - len(set(drawn)) / 2000 for drawn in forest.estimators_samples_]
    assert np.mean(left_out) == pytest.approx(0.368, abs=0.004)
    assert forest.oob_.predictions["n_trees"].mean() == pytest.approx(50 * np.mean(left_out))


@pytest.mark.parametrize(
    "params", [{}, {"max_samples": 0.3}, {"bootstrap": False, "max_samples": 200}], ids=str
)
def test_regression_figures_equal_a_recomputation(params):
    X, y, weights = make_rows()
    forest = RandomForestRegressor(6, **params).fit(X, y, weights)
    means, n_trees = running_means(forest, [t.predict(X)[:, None] for t in forest.estimators_])
    expected, seen = means[-1, :, 0], n_trees > 0

    np.testing.assert_allclose(forest.oob_prediction_, expected, atol=1e-12)
    predictions = forest.oob_.predictions
    assert predictions.columns == ["row", "n_trees", "prediction"]
    assert predictions["row"].to_list() == list(range(300))
    assert predictions["n_trees"].to_list() == n_trees.tolist()
    np.testing.assert_array_equal(predictions["prediction"], forest.oob_prediction_)

    curve = forest.oob_.curve
    assert curve["n_trees"].to_list() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(
        curve["error"], weighted_curve((means[..., 0] - y) ** 2, means, weights)
    )
    scored = {"y_true": y[seen], "y_pred": expected[seen], "sample_weight": weights[seen]}
    assert forest.oob_.metrics == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(**scored),
            "mae": metrics.mean_absolute_error(**scored),
            "r2": metrics.r2_score(**scored),
        }
    )
    assert forest.oob_score_ == forest.oob_.metrics["r2"]


@pytest.mark.parametrize("params", [{}, {"voting": "hard"}, {"class_weight": "balanced"}], ids=str)
def test_classification_figures_equal_a_recomputation(params):
    X, y, weights = make_rows()
    codes, labels = np.digitize(y, [0.5, 2.5]), np.array(["a", "b", "c"])
    forest = RandomForestClassifier(7, min_samples_leaf=4, **params).fit(X, labels[codes], weights)
    outputs = [tree.predict_proba(X) for tree in forest.estimators_]
    if forest.voting == "hard":
        outputs = np.eye(3)[np.argmax(outputs, axis=2)]
    means, n_trees = running_means(forest, outputs)
    seen = n_trees > 0

    np.testing.assert_allclose(forest.oob_decision_function_, means[-1], atol=1e-12)
    predictions = forest.oob_.predictions
    assert predictions.columns == ["row", "n_trees", "prediction", "proba_a", "proba_b", "proba_c"]
    expected = labels[means[-1, seen].argmax(axis=1)]
    assert predictions["prediction"].drop_nulls().to_list() == expected.tolist()
    assert predictions["proba_b"].is_not_null().to_list() == seen.tolist()
    curve = weighted_curve(means.argmax(axis=2) != codes, means, weights)
    np.testing.assert_allclose(forest.oob_.curve["error"], curve)
    assert forest.oob_score_ == pytest.approx(1 - curve[-1])


def test_max_samples_without_bootstrap_repeats_no_row():
    forest = RandomForestRegressor(3, bootstrap=False, max_samples=0.5).fit(*make_rows())
    assert [len(set(drawn)) for drawn in forest.estimators_samples_] == [150] * 3


@pytest.mark.parametrize("params", [{"bootstrap": False}, {"oob_score": False}], ids=str)
def test_no_figures_without_rows_left_out(params):
    forest = RandomForestRegressor(3, **params).fit(*make_rows())
    assert forest.oob_ is None
    assert not hasattr(forest, "oob_score_")
    with pytest.raises(AttributeError, match="oob_score=True"):
        forest.oob_prediction_  # noqa: B018


def test_changing_the_inputs_or_the_outputs_changes_no_figure():
    X, y, weights = make_rows()
    expected = RandomForestRegressor(20).fit(X, y, weights).oob_.metrics
    forest = RandomForestRegressor(20).fit(X, y, weights)
    y[:], weights[:], forest.oob_prediction_[:] = 0, 1, 0
    forest.oob_.metrics.clear()
    assert forest.oob_.metrics == expected


def test_rows_never_out_of_bag_are_null_left_out_and_counted():
    X, y, _ = make_rows(1000)
    forest = RandomForestRegressor(5, max_features=None).fit(X, y + 1000)
    predictions = forest.oob_.predictions
    never = predictions["n_trees"] == 0
    assert 60 < never.sum() == forest.oob_.n_never_left_out
    assert (predictions["prediction"].is_null() == never).all()
    assert forest.oob_score_ > 0.7


def rare_class(shift, n, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 20 == 0
    return rng.normal(size=(n, 2)) + shift * y[:, None], y


def test_a_balanced_draw_leaves_the_rare_class_out_of_bag_too():
    X, y = rare_class(20, 1000, seed=0)
    forest = RandomForestClassifier(40, class_weight="balanced").fit(X, y)
    assert forest.oob_.predictions["prediction"].filter(y).to_list() == [True] * 50
    drawn = np.mean([np.bincount(y[rows]) for rows in forest.estimators_samples_], axis=0)
    assert drawn == pytest.approx([50, 50], rel=0.1)


def test_a_balanced_draw_raises_recall_on_an_overlapping_class():
    X, y = rare_class(1, 2000, seed=1)
    new_X, new_y = rare_class(1, 4000, seed=2)
    plain, balanced = (
        RandomForestClassifier(40, class_weight=weight).fit(X, y).predict(new_X[new_y]).mean()
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.3


@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestClassifier])
def test_rows_of_weight_zero_are_as_if_absent(kind):
    X, y, weights = make_rows()
    frame = pl.DataFrame(X).with_columns(level=pl.Series(list("abc") * 100))
    y = y if kind is RandomForestRegressor else (y > 1).astype(float)
    kept = np.arange(300) % 4 > 0
    junk = np.where(kept, y, np.resize([np.nan, 7.0, 1e30], 300))
    padded = kind(20).fit(frame, junk, weights * kept)
    clean = kind(20).fit(frame.filter(kept), y[kept], weights[kept])

    np.testing.assert_array_equal(padded.predict(frame), clean.predict(frame))
    assert padded.oob_.metrics == pytest.approx(clean.oob_.metrics, rel=1e-12)
    assert padded.oob_.curve.equals(clean.oob_.curve)
    assert (
        padded.oob_.predictions.filter(kept).drop("row").equals(clean.oob_.predictions.drop("row"))
    )
    assert padded.oob_.predictions.filter(~kept)["prediction"].is_null().all()
    assert padded.oob_.n_never_left_out == clean.oob_.n_never_left_out
    assert padded.score(frame, junk, weights * kept) == pytest.approx(
        clean.score(frame.filter(kept), y[kept], weights[kept])
    )


@pytest.mark.parametrize("rows_per_level", [1, 3, 10, 30])
def test_a_column_of_meaningless_levels_neither_leaks_nor_costs(rows_per_level):
    n, rng = 3000, np.random.default_rng(rows_per_level)
    X, y, _ = make_rows(2 * n)
    ids = pl.Series(rng.permutation(2 * n) % (n // rows_per_level)).cast(pl.String)
    frame = pl.DataFrame(X).with_columns(id="id" + ids, y=y)

    def scores(features):
        forest = RandomForestRegressor(40, max_features=0.5, features=features).fit(frame[:n], "y")
        return np.array([forest.oob_score_, forest.score(frame[n:], "y")])

    assert (scores(["id"]) < 0.01).all()
    assert (scores(None) > scores(frame.columns[:4]) - 0.02).all()


def test_groups_keep_near_copies_out_of_each_others_bags():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(200), 5)
    X = rng.normal(size=(200, 5))[subject] + 0.01 * rng.normal(size=(1000, 5))
    y = rng.integers(2, size=200)[subject]
    assert RandomForestClassifier(40).fit(X, y).oob_score_ > 0.95
    forest = RandomForestClassifier(40).fit(X, y, groups=subject)
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.1)
    counts = np.bincount(forest.estimators_samples_[0], minlength=1000).reshape(200, 5)
    assert (counts == counts[:, :1]).all()


def test_figures_follow_the_threshold():
    tosses = rfcv.datasets.coin_toss(300)
    forest = RandomForestClassifier(30).fit(tosses, "response")
    forest.set_params(threshold={"head": 0.2})
    predictions = forest.oob_.predictions
    assert ((predictions["prediction"] == "head") == (predictions["proba_head"] >= 0.2)).all()
    accuracy = (predictions["prediction"] == tosses["response"]).mean()
    assert forest.oob_score_ == pytest.approx(accuracy)

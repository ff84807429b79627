"""The built-in metrics against scikit-learn, and against brute force where it has none."""

import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rfcv._scoring.metrics import estimate_mean
from rfcv._scoring.predictions import confusion_table, threshold_table
from rfcv._scoring.scorer import Loss, Scorer
from scipy import stats
from sklearn import metrics as sk

OF_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "precision_macro": partial(sk.precision_score, average="macro"),
    "recall_macro": partial(sk.recall_score, average="macro"),
    "f1_macro": partial(sk.f1_score, average="macro"),
    "precision_weighted": partial(sk.precision_score, average="weighted"),
    "recall_weighted": partial(sk.recall_score, average="weighted"),
    "f1_weighted": partial(sk.f1_score, average="weighted"),
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
}
OF_ONE_CLASS = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
OF_PROBABILITIES = ["roc_auc", "average_precision", "log_loss", "brier"]
OF_VALUES = {
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
    "r2": sk.r2_score,
}


def some_weights(rng, n, weighted):
    return rng.exponential(size=n) if weighted else None


def classified(seed, n, n_classes, votes, weighted):
    """Every class occurs. Few votes make ties, and probabilities of exactly 0 and 1."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.r_[np.arange(n_classes), rng.integers(n_classes, size=n)])
    chances = rng.dirichlet(np.ones(n_classes), len(truth)) + np.eye(n_classes)[truth] / 4
    proba = rng.multinomial(votes, chances / 1.25000001) / votes
    return truth.astype(np.uint32), proba, some_weights(rng, len(truth), weighted)


classifications = st.builds(
    classified,
    st.integers(0, 2**32),
    st.integers(0, 60),
    st.sampled_from([2, 2, 3, 7]),
    st.sampled_from([1, 4, 1024]),
    st.booleans(),
)


@settings(max_examples=60)
@given(classifications, st.integers(0, 1))
def test_classification_metrics_equal_scikit_learns(case, positive):
    truth, proba, weights = case
    n_classes, labels = proba.shape[1], proba.argmax(axis=1)
    with warnings.catch_warnings(action="ignore"):
        expected = {
            name: fn(truth, labels, sample_weight=weights) for name, fn in OF_LABELS.items()
        }
        for name, fn in OF_ONE_CLASS.items():
            expected[name] = fn(
                truth == positive, labels == positive, sample_weight=weights, zero_division=np.nan
            )
    ranked = proba[:, 1] if n_classes == 2 else proba
    expected |= {
        "roc_auc": sk.roc_auc_score(truth, ranked, sample_weight=weights, multi_class="ovr"),
        "average_precision": sk.average_precision_score(
            truth == positive, proba[:, positive], sample_weight=weights
        ),
        "log_loss": sk.log_loss(truth, proba, sample_weight=weights),
        "brier": sk.brier_score_loss(truth, ranked, sample_weight=weights),
    }
    scores = Scorer(list(expected), range(n_classes), positive).score(truth, proba, weights)
    values = {name: np.nan if value is None else value for name, value in scores.values.items()}
    assert values == pytest.approx(expected, rel=1e-10, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_average_precision_of_many_classes_is_the_macro_mean(weighted):
    truth, proba, weights = classified(0, 200, 4, 10, weighted)
    scores = Scorer("average_precision", range(4)).score(truth, proba, weights)
    expected = sk.average_precision_score(truth, proba, sample_weight=weights)
    assert scores.values["average_precision"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore")
def test_macro_means_cover_the_classes_that_occur_or_are_predicted():
    truth, labels = np.array([0, 0, 1, 1, 4]), np.array([0, 2, 1, 0, 1])
    scores = Scorer(list(OF_LABELS), range(6)).score(truth, None, labels=labels)
    assert scores.values == pytest.approx({k: fn(truth, labels) for k, fn in OF_LABELS.items()})


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(2, 60), st.booleans(), st.sampled_from([0, 1e9]))
def test_regression_metrics_equal_scikit_learns(seed, n, weighted, offset):
    rng = np.random.default_rng(seed)
    truth = offset + rng.normal(size=n)
    predicted, weights = truth + rng.normal(size=n), some_weights(rng, n, weighted)
    scores = Scorer(list(OF_VALUES), None).score(truth, predicted[:, None], weights)
    expected = {name: fn(truth, predicted, sample_weight=weights) for name, fn in OF_VALUES.items()}
    assert scores.values == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("scale", [1e-200, 1e100])
def test_the_scale_of_the_weights_changes_nothing(scale):
    truth, proba, weights = classified(1, 50, 2, 10, True)
    scorer = Scorer([*OF_LABELS, *OF_ONE_CLASS, *OF_PROBABILITIES], [0, 1])
    expected = scorer.score(truth, proba, weights).values
    assert scorer.score(truth, proba, weights * scale).values == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "truth", "proba", "reason"),
    [
        ("roc_auc", [1, 1], [[0.2, 0.8], [0.4, 0.6]], "only one class"),
        ("roc_auc", [0, 1], [[0.5, 0.3, 0.2], [0.1, 0.8, 0.1]], "a class has no rows"),
        ("average_precision", [0, 0], [[0.2, 0.8], [0.4, 0.6]], "positive class has no rows"),
        ("recall", [0, 0], [[0.2, 0.8], [0.9, 0.1]], "positive class has no rows"),
        ("f1", [0, 0], [[0.8, 0.2], [0.9, 0.1]], "positive class has no rows"),
        ("precision", [0, 1], [[0.8, 0.2], [0.9, 0.1]], "no row is predicted"),
        ("mcc", [1, 1], [[0.2, 0.8], [0.9, 0.1]], "only one class"),
        ("kappa", [1, 1], [[0.2, 0.8], [0.1, 0.9]], "only one class"),
        ("accuracy", [0, 1], [[0.8, 0.2], [np.nan, np.nan]], "missing or infinite"),
        ("brier", [], np.empty((0, 2)), "no rows"),
    ],
)
def test_an_undefined_classification_metric_is_null_with_its_reason(name, truth, proba, reason):
    proba = np.array(proba)
    scores = Scorer(name, range(proba.shape[1])).score(np.array(truth), proba)
    assert scores.values == {name: None}
    assert reason in scores.reasons[name]


@pytest.mark.parametrize(
    ("truth", "predicted", "reason"),
    [
        ([3.0], [2.0], "only one row"),
        ([0.1] * 7, range(7), "constant"),
        ([1.0, 2.0], [1.0, np.inf], "missing or infinite"),
        ([], [], "no rows"),
    ],
)
def test_an_undefined_r2_is_null_with_its_reason(truth, predicted, reason):
    scores = Scorer("r2", None).score(np.array(truth), np.array(predicted)[:, None])
    assert scores.values == {"r2": None}
    assert reason in scores.reasons["r2"]


def test_log_loss_is_finite_for_a_class_that_the_model_never_saw():
    scores = Scorer("log_loss", list("abc")).score(np.array([2]), np.array([[0.5, 0.5, 0.0]]))
    assert scores.values["log_loss"] == pytest.approx(-np.log(np.finfo(float).eps))


@settings(max_examples=20)
@given(classifications)
def test_the_confusion_table_equals_scikit_learns(case):
    truth, proba, weights = case
    names = pl.Series(list("abcdefg")[: proba.shape[1]])
    table = confusion_table(truth, proba.argmax(axis=1), weights, names)
    expected = sk.confusion_matrix(truth, proba.argmax(axis=1), sample_weight=weights)
    assert table["count"].to_numpy().reshape(expected.shape) == pytest.approx(expected)
    assert table.select("truth", "prediction").rows() == [(a, b) for a in names for b in names]
    assert table["count"].dtype == (pl.Int64 if weights is None else pl.Float64)


def test_the_confusion_table_of_many_classes_lists_only_the_pairs_that_occur():
    table = confusion_table(
        np.array([9999, 5, 5]), np.array([0, 5, 5]), None, pl.Series(range(10_000))
    )
    assert table.rows() == [(5, 5, 2), (9999, 0, 1)]


@settings(max_examples=20)
@given(classifications, st.integers(0, 1))
def test_each_row_of_the_threshold_table_is_what_that_threshold_gives(case, positive):
    truth, proba, weights = case
    table = threshold_table(truth, proba, weights, positive)
    assert table["threshold"].to_list() == sorted(set(proba[:, positive]))
    weights = np.ones(len(truth)) if weights is None else weights
    actual = truth == positive
    for threshold, *figures in table.rows():
        said = proba[:, positive] >= threshold
        tp, fp, fn, tn = (weights[a & b].sum() for a in (said, ~said) for b in (actual, ~actual))
        expected = [tp, fp, fn, tn, tp / (tp + fp), tp / (tp + fn), 2 * tp / (2 * tp + fp + fn)]
        assert figures == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "n_classes", "metric"),
    [
        ("misclassification", 3, "accuracy"),
        ("brier", 2, "brier"),
        ("brier", 4, "brier"),
        ("log_loss", 3, "log_loss"),
        ("squared_error", None, "mse"),
        ("absolute_error", None, "mae"),
    ],
)
def test_losses_average_to_their_metric_and_over_all_pairings(name, n_classes, metric, weighted):
    truth, predictions, weights = classified(2, 30, n_classes or 5, 8, weighted)
    classes = n_classes and range(n_classes)
    if n_classes is None:
        truth, predictions = truth / 4, predictions[:, :1]
    loss, n = Loss(name, classes), len(truth)

    score = Scorer(metric, classes).score(truth, predictions, weights).values[metric]
    mean = np.average(loss.per_row(truth, predictions), weights=weights)
    assert mean == pytest.approx(1 - score if metric == "accuracy" else score)

    pairings = loss.per_row(truth.repeat(n), np.tile(predictions, (n, 1)))
    expected = np.average(
        pairings, weights=np.outer(weights, weights).ravel() if weighted else None
    )
    assert loss.no_information(truth, predictions, weights) == pytest.approx(expected)


@pytest.mark.parametrize("n_folds", [2, 3, 5, 10, 101, 20_000])
@pytest.mark.parametrize("shift", [0, 0.01, 1, 30])
def test_the_interval_is_nadeau_and_bengios(n_folds, shift):
    scores = np.random.default_rng(n_folds).normal(shift, size=n_folds)
    ratio = 1 / (n_folds - 1)
    mean, std = scores.mean(), scores.std(ddof=1)
    error = std * np.sqrt(1 / n_folds + ratio)
    low, high = stats.t.interval(0.95, n_folds - 1, mean, error)
    p_value = 2 * stats.t.sf(abs(mean) / error, n_folds - 1)
    estimate = estimate_mean([*scores, None], ratio)
    assert estimate == pytest.approx((mean, std, low, high, p_value), rel=1e-7, abs=1e-300)


def test_an_estimate_says_no_more_than_its_scores_allow():
    assert estimate_mean([None], 0.25) == (None,) * 5
    assert estimate_mean([0.5], 0.25) == (0.5, None, None, None, None)
    assert estimate_mean([1.0, 2.0, 3.0], None) == (2.0, 1.0, None, None, None)
    assert estimate_mean([0.0] * 3, 0.5) == (0.0, 0.0, 0.0, 0.0, 1.0)
    assert estimate_mean([0.1] * 3, 0.5) == (0.1, 0.0, 0.1, 0.1, 0.0)


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_of_rates_and_of_classes_by_their_weight(weighted):
    rng = np.random.default_rng(0)
    counts, rates, weights = rng.poisson(2, 99), rng.random(99), some_weights(rng, 99, weighted)
    scorer = Scorer(["poisson_deviance", "mape"], None)
    found = scorer.score(counts, rates, weights)
    expected = sk.mean_poisson_deviance(counts, rates, sample_weight=weights)
    assert found.values == {"poisson_deviance": pytest.approx(expected), "mape": None}
    expected = sk.mean_absolute_percentage_error(counts - 0.5, rates, sample_weight=weights)
    found = scorer.score(counts - 0.5, rates, weights)
    assert found.values == {"poisson_deviance": None, "mape": pytest.approx(expected)}
    truth, proba = rng.choice(3, 99, p=[0.6, 0.3, 0.1]), rng.dirichlet(np.ones(3), 99)
    expected = sk.roc_auc_score(
        truth, proba, average="weighted", multi_class="ovr", sample_weight=weights
    )
    found = Scorer("roc_auc_ovr_weighted", range(3)).score(truth, proba, weights)
    assert found.values["roc_auc_ovr_weighted"] == pytest.approx(expected)

"""`scoring`, `pos_label` and `threshold`: what they resolve to, and what they refuse."""

import datetime
import pickle

import numpy as np
import pytest
import rfcv
from rfcv._scoring.predictions import positive_code, predicted_codes, resolve_threshold
from rfcv._scoring.scorer import Loss, Scorer
from sklearn import metrics as sk

CREDIT = np.array(["bad", "good"])
TRUTH = np.array([0, 0, 0, 1, 1, 1], np.uint32)
BAD = np.array([0.9, 0.4, 0.2, 0.3, 0.1, 0.0])
PROBA = np.column_stack([BAD, 1 - BAD])


def test_defaults_and_the_metric_that_ranks():
    classifier, regressor = Scorer(None, CREDIT), Scorer(None, None)
    assert classifier.greater_is_better == {"accuracy": True, "roc_auc": True, "brier": False}
    assert regressor.greater_is_better == {"rmse": False, "mae": False, "r2": True}
    assert (classifier.ranking, regressor.ranking) == ("brier", "rmse")
    assert Scorer(["mcc", "brier"], CREDIT).ranking == "mcc"


def test_scikit_learns_neg_spellings_negate_the_value_and_the_direction():
    truth, predicted = np.array([1.0, 2.0, 4.0]), np.array([[2.0], [2.0], [1.0]])
    names = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    scorer = Scorer(names, None)
    assert all(scorer.greater_is_better.values())
    values = list(scorer.score(truth, predicted).values.values())
    assert values == pytest.approx([-10 / 3, -np.sqrt(10 / 3), -4 / 3])
    values = Scorer(["brier", "neg_brier_score"], CREDIT).score(TRUTH, PROBA).values
    assert values["neg_brier_score"] == -values["brier"]


@pytest.mark.parametrize("name", ["precision", "recall", "f1", "average_precision"])
@pytest.mark.parametrize("classes", [CREDIT, np.array([1, 2])])
def test_a_metric_of_one_class_asks_for_pos_label(name, classes):
    with pytest.raises(ValueError, match=f"{name}.*pos_label"):
        Scorer(name, classes)


@pytest.mark.parametrize("classes", [[False, True], [0, 1], [-1, 1], [0.0, 1.0]])
def test_true_or_one_is_the_positive_class(classes):
    assert positive_code(None, np.array(classes), "recall") == 1


def test_pos_label_is_found_among_labels_of_any_type():
    days = np.array(["2024-01-01", "2024-06-01"], "datetime64[D]")
    assert positive_code(datetime.date(2024, 6, 1), days, "recall") == 1
    assert positive_code(days[1], days.astype("datetime64[ns]"), "recall") == 1
    assert positive_code(False, np.array([False, True]), "recall") == 0


def test_metrics_follow_pos_label_and_threshold():
    scorer = Scorer(["recall", "precision"], CREDIT, "bad")
    assert scorer.score(TRUTH, PROBA).values == {"recall": 1 / 3, "precision": 1.0}
    threshold = resolve_threshold({"bad": 0.2}, CREDIT)
    assert predicted_codes(PROBA, threshold).tolist() == [0, 0, 0, 0, 1, 1]
    assert scorer.score(TRUTH, PROBA, threshold=threshold).values == {
        "recall": 1.0,
        "precision": 0.75,
    }


def test_a_tie_goes_to_the_first_class_in_any_memory_layout():
    proba = np.array([[0.2, 0.4, 0.4], [0.5, 0.0, 0.5], [0.1, 0.2, 0.7]])
    assert predicted_codes(proba).tolist() == [1, 0, 2]
    assert predicted_codes(np.asfortranarray(proba)).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("scoring", "classes", "pos_label", "error", "message"),
    [
        ("acuracy", CREDIT, None, ValueError, "'acuracy' is not a known metric.*accuracy"),
        ("neg_accuracy", CREDIT, None, ValueError, "not a known metric"),
        ("rmse", CREDIT, None, ValueError, "cannot score a classifier"),
        ("roc_auc", None, None, ValueError, "cannot score a regressor.*rmse"),
        ([], CREDIT, None, ValueError, "empty"),
        (sk.accuracy_score, CREDIT, None, TypeError, "rfcv.Metric"),
        ({"mine": sk.accuracy_score}, CREDIT, None, TypeError, "rfcv.Metric"),
        ("f1", [0, 1, 2], None, ValueError, "f1_macro"),
        (None, CREDIT, "Bad", ValueError, "pos_label names the class 'Bad'.*'bad', 'good'"),
        (None, CREDIT, ["bad"], TypeError, "one class"),
        (None, None, 1, ValueError, "pos_label is for classifiers"),
    ],
)
def test_an_impossible_request_says_what_to_change(scoring, classes, pos_label, error, message):
    with pytest.raises(error, match=message):
        Scorer(scoring, classes, pos_label)


@pytest.mark.parametrize(
    ("threshold", "classes", "error", "message"),
    [
        (0.2, CREDIT, TypeError, "such as {'good': 0.2}"),
        ({"bad": 0.2, "good": 0.8}, CREDIT, ValueError, "one class"),
        ({"ugly": 0.2}, CREDIT, ValueError, "the classes are"),
        ({"bad": 20}, CREDIT, ValueError, "from 0 to 1"),
        ({"bad": np.nan}, CREDIT, ValueError, "from 0 to 1"),
        ({"bad": "0.2"}, CREDIT, TypeError, "probability"),
        ({0: 0.2}, [0, 1, 2], ValueError, "two classes"),
    ],
)
def test_a_bad_threshold_says_what_to_change(threshold, classes, error, message):
    with pytest.raises(error, match=message):
        resolve_threshold(threshold, classes)


def test_rows_without_weight_or_prediction_are_as_if_absent():
    truth = np.array([1.0, np.nan, 3.0, 5.0, 8.0])
    predicted = np.array([[1.5], [0.0], [2.0], [np.nan], [8.0]])
    weights, kept = np.array([1.0, 0.0, 2.0, 1.0, 3.0]), [0, 2, 4]
    scorer = Scorer(None, None)
    expected = scorer.score(truth[kept], predicted[kept], weights[kept])
    assert scorer.score(truth, predicted, weights, skip_missing=True) == expected
    assert scorer.score(truth, predicted, weights).values["rmse"] is None


def test_a_model_without_probabilities_is_scored_on_its_labels():
    scores = Scorer(None, CREDIT).score(TRUTH, None, labels=np.array([0, 0, 1, 1, 1, 1]))
    assert scores.values == {"accuracy": 5 / 6, "roc_auc": None, "brier": None}
    assert scores.reasons["brier"] == "the model gives no probabilities"
    with pytest.raises(ValueError, match="predict_proba"):
        Loss("brier", CREDIT).per_row(TRUTH, None, labels=TRUTH)


def test_the_baseline_predicts_the_weighted_training_prior_or_mean():
    weights = np.array([1.0, 1, 1, 3, 3, 3])
    scores = Scorer(None, CREDIT).baseline(TRUTH, weights, TRUTH[2:], None)
    assert scores.values == pytest.approx({"accuracy": 0.75, "roc_auc": 0.5, "brier": 0.1875})
    train, weights = np.array([1.0, 4.0, np.nan]), np.array([2.0, 1.0, 0.0])
    scores = Scorer("mae", None).baseline(train, weights, np.array([0.0, 3.0]), None)
    assert scores.values == {"mae": 1.5}


def test_own_metrics_get_labels_or_the_positive_classs_probability():
    calls = []

    def record(y_true, y_pred, sample_weight=None):
        calls.append((y_true.tolist(), y_pred.tolist(), sample_weight.tolist()))
        return np.float32(2)

    scoring = {
        "of_labels": rfcv.Metric(record, greater_is_better=False),
        "hits": "accuracy",
        "of_proba": rfcv.Metric(record, greater_is_better=True, needs="proba"),
    }
    scores = Scorer(scoring, CREDIT, "bad").score(TRUTH, PROBA, np.array([1.0, 0, 0, 0, 3, 0]))
    assert scores.values == {"of_labels": 2.0, "hits": 1.0, "of_proba": 2.0}
    assert calls == [
        (["bad", "good"], ["bad", "good"], [1, 3]),
        (["bad", "good"], [0.9, 0.1], [1, 3]),
    ]


def test_scikit_learns_functions_serve_as_own_metrics_and_survive_pickling():
    own = rfcv.Metric(sk.roc_auc_score, greater_is_better=True, needs="proba")
    scorer = pickle.loads(pickle.dumps(Scorer({"own": own, "ours": "roc_auc"}, CREDIT)))
    values = scorer.score(TRUTH, PROBA).values
    assert values["own"] == pytest.approx(values["ours"])
    assert scorer.only("own").score(TRUTH, PROBA).values == {"own": values["own"]}


def test_an_own_metric_may_be_undefined_but_must_be_a_number():
    def scorer(fn):
        return Scorer({"mine": rfcv.Metric(fn, greater_is_better=True)}, CREDIT)

    scores = scorer(lambda y_true, y_pred: np.nan).score(TRUTH, PROBA)
    assert scores == ({"mine": None}, {"mine": "its function returned nan"})
    with pytest.raises(TypeError, match="'mine' must return one number"):
        scorer(lambda y_true, y_pred: y_true == y_pred).score(TRUTH, PROBA)


def test_an_own_metric_cannot_spoil_the_data():
    def in_place(y_true, y_pred):
        y_true -= y_pred
        y_pred[:] = 0
        return y_true.max()

    truth, predicted = np.array([1.0, 5.0]), np.array([[1.0], [2.0]])
    scorer = Scorer({"mine": rfcv.Metric(in_place, greater_is_better=False)}, None)
    assert [scorer.score(truth, predicted).values["mine"] for _ in range(2)] == [3.0, 3.0]

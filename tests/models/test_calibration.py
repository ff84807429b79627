"""`calibrate=True`, against SciPy's optimiser and against the uncalibrated forest."""

import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import RandomForestClassifier
from scipy.optimize import minimize
from scipy.special import log_softmax


def table(n_rows, shares=(0.8, 0.2), signal=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), size=n_rows, p=shares)
    return rng.normal(size=(n_rows, 4)) + signal * (y[:, None] == np.arange(4)), y


def pair(X, y, sample_weight=None, **settings):
    """A forest, and the same one calibrated."""
    return [
        RandomForestClassifier(calibrate=calibrate, **settings).fit(X, y, sample_weight)
        for calibrate in (False, True)
    ]


def brier(forest, X, y):
    return np.sum((forest.predict_proba(X) - (y[:, None] == forest.classes_)) ** 2) / len(y)


def best_link(votes, y, weights):
    """The map from votes to probabilities with the lowest penalised log loss."""
    shares = np.bincount(y, weights) / weights.sum()
    weights = weights * weights.sum() / (weights**2).sum()

    def log_probabilities(parameters, votes):
        a, b, log_epsilon = parameters
        e = np.exp(log_epsilon) * len(shares) * shares
        q = (votes + np.sqrt(votes**2 + 4 * e**2)) / 2
        return log_softmax(a * np.log(q / shares) + b * np.log(shares), axis=1)

    def loss(parameters):
        pull = np.sum(((parameters - [1, 1, -5]) / [1, 1, 2]) ** 2) / 2
        return pull - weights @ log_probabilities(parameters, votes)[np.arange(len(y)), y]

    best = minimize(loss, [1, 1, -5], bounds=[(0, 100), (-100, 100), (-20, 5)]).x
    return lambda votes: np.exp(log_probabilities(best, votes))


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.5, 0.3, 0.15, 0.05)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"class_weight": "balanced"}, {"max_depth": 2, "voting": "hard"}], ids=str
)
def test_the_fit_is_scipys(shares, weighted, settings):
    (X, y), (new, _) = table(800, shares), table(200, shares, seed=1)
    weights = np.random.default_rng(0).exponential(size=800) if weighted else np.ones(800)
    raw, calibrated = pair(X, y, weights, **settings)
    link = best_link(raw.oob_decision_function_, y, weights)
    assert np.allclose(calibrated.predict_proba(new), link(raw.predict_proba(new)), atol=0.01)
    assert np.allclose(
        calibrated.oob_decision_function_, link(raw.oob_decision_function_), atol=0.01
    )


def test_pure_noise_gives_the_shares():
    (X, y), (new, _) = table(3000, signal=0), table(500, signal=0, seed=1)
    for class_weight in (None, "balanced"):
        forest = RandomForestClassifier(calibrate=True, class_weight=class_weight).fit(X, y)
        assert np.abs(forest.predict_proba(new)[:, 1] - y.mean()).mean() < 0.015


@pytest.mark.parametrize("n_estimators", [1, 3, 100])
def test_a_balanced_draw_is_undone(n_estimators):
    (X, y), (new, truth) = (table(3000, (0.93, 0.07), 1, seed) for seed in (0, 1))
    raw, calibrated = pair(X, y, class_weight="balanced", n_estimators=n_estimators)
    assert raw.predict_proba(new)[:, 1].mean() > 0.2
    assert calibrated.predict_proba(new)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)
    assert brier(calibrated, new, truth) < 0.6 * brier(raw, new, truth)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_rare", [1, 3])
@pytest.mark.parametrize("n_estimators", [1, 5, 100])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("shares", [(1.0,), (0.5, 0.5)])
def test_a_tiny_class_does_no_harm(n_rare, n_estimators, class_weight, shares):
    (X, y), (new, truth) = table(300, shares), table(1000, shares, seed=1)
    y[:n_rare] = 9
    raw, calibrated = pair(X, y, n_estimators=n_estimators, class_weight=class_weight)
    probabilities = calibrated.predict_proba(new)
    assert (probabilities > 0).all()
    assert probabilities[:, -1].mean() < 0.03
    assert brier(calibrated, new, truth) < 1.05 * brier(raw, new, truth) + 0.001


def test_the_trees_the_curve_and_shap_values_stay_raw():
    X, y = table(300)
    raw, calibrated = pair(X, y, n_estimators=20)
    assert calibrated.oob_.curve.equals(raw.oob_.curve)
    assert calibrated.oob_.metrics["brier"] != raw.oob_.metrics["brier"]
    assert np.array_equal(*(each.estimators_[3].predict_proba(X) for each in (raw, calibrated)))
    explained = calibrated.expected_value_ + calibrated.shap_values(X).sum(axis=1)
    assert np.allclose(explained, raw.predict_proba(X))


def test_every_route_gives_the_same_probabilities(tmp_path):
    X, y = table(300)
    frame = pl.DataFrame(X, schema=list("abcd"))
    settings = {"calibrate": True, "n_estimators": 30, "threshold": {1: 0.3}}
    forest = RandomForestClassifier(**settings).fit(frame, y)
    expected = forest.predict_proba(frame)
    forest.save(tmp_path / "forest.rfcv")
    others = [
        rfcv.load(tmp_path / "forest.rfcv"),
        pickle.loads(pickle.dumps(forest)),
        RandomForestClassifier(**settings, oob_score=False, n_jobs=1).fit(frame, y),
    ]
    for other in others:
        assert np.array_equal(other.predict_proba(frame), expected)
    assert others[-1].oob_ is None
    assert np.array_equal(forest.predict_proba(frame[:1]), expected[:1])
    assert np.array_equal(frame.select(forest.predict_proba_expr()).unnest("proba"), expected)
    assert np.array_equal(forest.predict(frame), expected[:, 1] >= 0.3)


def test_partial_dependence_is_the_mean_probability():
    X, y = table(700, (0.5, 0.3, 0.2))
    frame, values = pl.DataFrame(X, schema=list("abcd")), np.linspace(-2, 3, 40)
    forest = RandomForestClassifier(10, calibrate=True).fit(frame, y)
    expected = [forest.predict_proba(frame.with_columns(b=value)).mean(axis=0) for value in values]
    found = forest.partial_dependence(frame, "b", values=values)
    assert np.allclose(found.select("^proba_.*$"), expected, rtol=0, atol=1e-12)


def test_a_fold_is_predicted_by_the_model_of_its_rows():
    X, y = table(400)
    train, test = np.arange(300), np.arange(300, 400)
    forest = RandomForestClassifier(30, calibrate=True)
    result = rfcv.cross_validate(forest, X, y, cv=[(train, test)], keep_models=True)
    expected = forest.fit(X[train], y[train]).predict_proba(X[test])
    assert np.array_equal(result.predictions.select("^proba_.*$"), expected)
    assert np.array_equal(result.models[0].predict_proba(X[test]), expected)


def test_copies_of_a_training_row_do_not_vouch_for_each_other():
    X, y = table(1500, signal=0)
    train, test = np.random.default_rng(0).integers(1000, size=1000), np.arange(1000, 1500)
    forest = RandomForestClassifier(calibrate=True)
    result = rfcv.cross_validate(forest, X, y, cv=[(train, test)], keep_models=True)
    assert result.predictions["proba_1"].std() < 0.04
    assert result.models[0].oob_ is None


@pytest.mark.parametrize(
    "settings", [{}, {"max_samples": 1.0}, {"class_weight": "balanced"}], ids=str
)
def test_a_draw_that_never_leaves_a_class_out_is_refused(settings):
    forest = RandomForestClassifier(calibrate=True, bootstrap=False, **settings)
    with pytest.raises(ValueError, match="calibrate=True needs rows"):
        forest.fit(*table(200))
    assert forest.set_params(max_samples=0.5).fit(*table(200)).oob_ is not None

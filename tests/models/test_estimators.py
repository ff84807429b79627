"""Parameters, attributes and scores of the four models."""

import inspect

import numpy as np
import pytest
import rfcv
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn import metrics

MODELS = [
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
]
TOSSES = rfcv.datasets.coin_toss(300)
NEW_TOSSES = rfcv.datasets.coin_toss(200, random_state=1).with_columns(w=np.arange(200) % 3)

BAD_VALUES = {
    "criterion": ["absolute_error", None],
    "splitter": ["worst", None],
    "max_depth": [0, -1, 2.5, "3", True],
    "min_samples_split": [1, -2, 0.0, 1.5, None],
    "min_samples_leaf": [0, -1, 1.5, np.nan, "1"],
    "min_weight_fraction_leaf": [-0.1, 0.6, np.nan, None],
    "max_leaf_nodes": [1, -5, 4.0],
    "min_impurity_decrease": [-1, np.nan, "0"],
    "ccp_alpha": [-1, np.nan, None, np.inf],
    "cp": [-1, np.nan, "min", [0.1]],
    "max_features": [0, -1, 0.0, 1.5, "auto", [1]],
    "n_estimators": [0, -1, 10.0, None],
    "bootstrap": ["no", None],
    "max_samples": [0, -1, 0.0, np.nan, "half", 10**30],
    "oob_score": ["yes", len],
    "oob_importance": [1],
    "store_quantiles": [None],
    "voting": ["majority", True],
    "class_weight": ["even", [1, 2], {2: 1}, {0: -1}, {0: np.nan}, {0: "1"}, {0: 0, 1: 0}],
    "threshold": [0.3, {2: 0.3}, {0: 1.5}, {0: 0.2, 1: 0.8}],
    "random_state": [-1, 2**64, 1.0, "0"],
    "n_jobs": [0, 10**9, 1.0, "all"],
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_bad_parameter_is_named(kind):
    X, y = np.arange(30.0).reshape(10, 3), np.arange(10) % 2
    for name in kind().get_params().keys() & BAD_VALUES.keys():
        for value in BAD_VALUES[name]:
            model = kind(**{name: value})
            with pytest.raises((TypeError, ValueError), match=name):
                model.fit(X, y)
            assert not hasattr(model, "n_features_in_")


def test_numpy_scalars_serve_as_parameters():
    plain = {"n_estimators": 4, "max_depth": 3, "max_features": 0.5, "bootstrap": True}
    scalars = {name: np.array(value)[()] for name, value in plain.items()}
    first, second = (RandomForestRegressor(**p).fit(TOSSES, "inst") for p in (plain, scalars))
    np.testing.assert_array_equal(first.predict(TOSSES), second.predict(TOSSES))


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    tree = DecisionTreeClassifier(class_weight={"a": 1, "b": 3, "c": 9}).fit([[0], [0]], ["a", "b"])
    assert tree.predict_proba([[0]]).tolist() == [[0.25, 0.75]]


def test_an_unknown_parameter_changes_nothing():
    model = DecisionTreeClassifier()
    with pytest.raises(ValueError, match="did you mean 'max_depth'"):
        model.set_params(cp=0.1, max_dept=3)
    assert model.cp is None


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(RandomForestRegressor()) == "RandomForestRegressor()"
    assert repr(DecisionTreeRegressor(max_features=1)) == "DecisionTreeRegressor(max_features=1)"
    model = RandomForestClassifier(5, class_weight="balanced", features=["a" * 30], max_depth=2)
    assert max(map(len, repr(model).splitlines())) < 80
    assert eval(repr(model)).get_params() == model.get_params()


@pytest.mark.parametrize("kind", MODELS)
def test_every_parameter_and_member_is_documented(kind):
    assert [name for name in kind().get_params() if f"\n{name} : " not in kind.__doc__] == []
    members = [name for name in dir(kind) if not name.startswith("_")]
    assert [name for name in members if not inspect.getdoc(getattr(kind, name))] == []


@pytest.mark.parametrize("kind", MODELS)
def test_an_unfitted_model_says_so(kind):
    for use in (lambda m: m.predict([[1]]), lambda m: m.predict_expr(), lambda m: m.apply([[1]])):
        with pytest.raises(ValueError, match="not fitted"):
            use(kind())
    assert not any(hasattr(kind(), name) for name in dir(kind) if name[0] != "_" == name[-1])


def test_fitted_attributes():
    model = RandomForestClassifier(4).fit(TOSSES, "response")
    assert model.classes_.tolist() == ["head", "tail"]
    assert model.feature_names_in_.tolist() == ["inst", "volt", "water"]
    assert model.n_features_in_ == 3
    assert model.feature_importances_.argmax() == 0
    assert len(model.estimators_) == len(model.estimators_samples_) == 4
    assert model.estimators_[-1].nodes().equals(model.estimators_[1:][2].nodes())
    with pytest.raises(IndexError):
        model.estimators_[4]
    assert not hasattr(model.fit([[1], [2]], [0, 1]), "feature_names_in_")


def test_default_numbers_of_candidate_columns():
    X = np.random.default_rng(0).normal(size=(100, 18))
    for kind, count in [(RandomForestClassifier, 4), (RandomForestRegressor, 6)]:
        default, counted = (kind(3, **p).fit(X, X[:, 0] > 0) for p in ({}, {"max_features": count}))
        np.testing.assert_array_equal(default.apply(X), counted.apply(X))


def test_log_probabilities_of_zero_raise_no_warning():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with np.errstate(all="raise"):
        assert tree.predict_log_proba([[0]]).tolist() == [[0, -np.inf]]


@pytest.mark.parametrize("label", ["head", "tail"])
def test_a_threshold_applies_from_that_probability_up(label):
    model = RandomForestClassifier(4).fit(TOSSES, "response").set_params(threshold={label: 0.25})
    chance = model.predict_proba(NEW_TOSSES)[:, model.classes_.tolist().index(label)]
    predicted = model.predict(NEW_TOSSES)
    assert (chance == 0.25).any()
    np.testing.assert_array_equal(predicted == label, chance >= 0.25)
    accuracy = np.mean(predicted == NEW_TOSSES["response"].to_numpy())
    assert model.score(NEW_TOSSES, "response") == pytest.approx(accuracy)


def test_evaluate_equals_sklearns_metrics():
    model = RandomForestClassifier(10).fit(TOSSES, "response")
    heads, weights = NEW_TOSSES["response"] == "head", NEW_TOSSES["w"]
    chance, predicted = model.predict_proba(NEW_TOSSES)[:, 0], model.predict(NEW_TOSSES) == "head"
    found = model.evaluate(
        NEW_TOSSES.lazy(),
        "response",
        scoring=["f1", "roc_auc"],
        pos_label="head",
        sample_weight="w",
    )
    assert found == pytest.approx(
        {
            "f1": metrics.f1_score(heads, predicted, sample_weight=weights),
            "roc_auc": metrics.roc_auc_score(heads, chance, sample_weight=weights),
        }
    )
    regressor = DecisionTreeRegressor(max_depth=2).fit(TOSSES, "inst")
    expected = metrics.r2_score(NEW_TOSSES["inst"], regressor.predict(NEW_TOSSES))
    assert regressor.score(NEW_TOSSES, "inst") == pytest.approx(expected)


def test_scores_count_a_class_that_training_lacked_as_an_error():
    tree = DecisionTreeClassifier().fit([[0], [1]], ["b", "d"])
    assert tree.score([[0], [1], [1], [0]], ["b", "d", "c", "a"]) == 0.5
    assert tree.score([[1]], ["d"]) == 1
    assert tree.set_params(threshold={"d": 0.0}).score([[0], [0]], ["d", "a"]) == 0.5


def test_labels_of_another_type_are_refused_not_scored_zero():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    assert tree.score([[0], [1]], [0.0, 1.0]) == 1
    with pytest.raises((TypeError, ValueError), match="y"):
        tree.score([[0], [1]], ["0", "1"])


def test_an_undefined_score_is_none_or_nan():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0.0, 1.0])
    assert tree.evaluate([[0]], [2.0]) == {"rmse": 2, "mae": 2, "r2": None}
    assert np.isnan(tree.score([[0]], [2.0]))


def test_coin_toss():
    tosses = rfcv.datasets.coin_toss(20_000)
    assert tosses.equals(rfcv.datasets.coin_toss(20_000))
    assert not tosses.equals(rfcv.datasets.coin_toss(20_000, random_state=1))
    means = tosses.group_by("response").mean().sort("response").drop("response")
    np.testing.assert_allclose(means, [[1, 0, 0], [0, 0, 0]], atol=0.04)
    best_rule = (tosses["inst"] > 0.5) == (tosses["response"] == "head")
    assert best_rule.mean() == pytest.approx(0.691, abs=0.01)
    with pytest.raises(ValueError, match="n must"):
        rfcv.datasets.coin_toss(0)

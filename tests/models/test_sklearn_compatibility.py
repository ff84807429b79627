import copy

import numpy as np
import pandas as pd
import polars.selectors as cs
import pytest
import rfcv
import sklearn
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

X, y = make_classification(200, 6, random_state=0)


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeRegressor(),
        RandomForestClassifier(10),
        RandomForestRegressor(10),
        ExtraTreesClassifier(10),
        ExtraTreesRegressor(10),
    ],
    ids=lambda model: type(model).__name__,
)
def test_check_estimator(model):
    excuses = {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows change the draw"
        for kind in ("dense", "sparse")
    }
    results = check_estimator(
        model,
        expected_failed_checks=excuses if hasattr(model, "n_estimators") else None,
        on_fail=None,
        on_skip=None,
    )
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_clone_keeps_the_parameters_and_drops_the_fit():
    model = RandomForestClassifier(3, features=cs.numeric(), threshold={"head": 0.3})
    cloned = clone(model.fit(rfcv.datasets.coin_toss(50), "response"))
    assert cloned.features.meta.eq(model.features)
    assert cloned.get_params() | {"features": None} == model.get_params() | {"features": None}
    assert is_classifier(cloned)
    assert is_regressor(DecisionTreeRegressor())
    with pytest.raises(NotFittedError):
        cloned.predict(X)


def test_pipeline_passes_weights_on():
    weights = np.arange(200) % 3
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(5))
    pipeline.fit(X, y, randomforestclassifier__sample_weight=weights)
    scaled = StandardScaler().fit_transform(X)
    expected = RandomForestClassifier(5).fit(scaled, y, weights).predict_proba(scaled)
    np.testing.assert_array_equal(pipeline.predict_proba(X), expected)
    assert "RandomForestClassifier" in pipeline._repr_html_()


@pytest.mark.parametrize("container", ["polars", "pandas"])
def test_cross_val_score_on_frames_with_text_labels(container):
    tosses = rfcv.datasets.coin_toss(200)
    frame, labels = tosses.drop("response"), tosses["response"].to_numpy()
    given = frame if container == "polars" else pd.DataFrame(frame.to_dict(as_series=False))
    model = RandomForestClassifier(5)
    expected = [
        clone(model).fit(frame[train], labels[train]).evaluate(frame[test], labels[test])["roc_auc"]
        for train, test in StratifiedKFold(3).split(frame, labels)
    ]
    assert cross_val_score(model, given, labels, cv=3, scoring="roc_auc") == pytest.approx(expected)


def test_grid_search_finds_the_simple_tree():
    tosses = rfcv.datasets.coin_toss()
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": np.array([30, 1])}, cv=3)
    search.fit(tosses.drop("response"), tosses["response"])
    assert search.best_params_ == {"max_depth": 1}


def test_routed_groups_reach_the_draw():
    groups = np.arange(200) // 4
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(RandomForestClassifier(5), {"max_depth": [3]}, cv=GroupKFold(2))
        search.fit(X, y, groups=groups)
    expected = RandomForestClassifier(5, max_depth=3).fit(X, y, groups=groups)
    np.testing.assert_array_equal(search.predict_proba(X), expected.predict_proba(X))


def test_calibration():
    calibrated = CalibratedClassifierCV(RandomForestClassifier(10), cv=3).fit(X[:150], y[:150])
    np.testing.assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)
    assert calibrated.score(X[150:], y[150:]) > 0.8


def test_stacking():
    classifiers = [("forest", RandomForestClassifier(10)), ("tree", DecisionTreeClassifier())]
    regressors = [("forest", RandomForestRegressor(10)), ("tree", DecisionTreeRegressor())]
    stacked = StackingClassifier(classifiers, LogisticRegression(), cv=3).fit(X[:150], y[:150])
    assert stacked.score(X[150:], y[150:]) > 0.8
    stacked = StackingRegressor(regressors, Ridge(), cv=3).fit(X[:150], X[:150, 0])
    assert stacked.score(X[150:], X[150:, 0]) > 0.8


def test_inspection():
    model = RandomForestRegressor(10, max_features=None).fit(X, X[:, 0])
    curve = partial_dependence(model, X, [0], grid_resolution=5)
    np.testing.assert_allclose(curve["average"][0], curve["grid_values"][0], atol=0.2)


@pytest.mark.parametrize("features", [[3, 2, 1, 0], [4, 1], [False, True, True, False, True]])
def test_importances_follow_the_columns_of_an_array(features):
    noise = np.random.default_rng(0).normal(size=(300, 5))
    model = RandomForestClassifier(10, features=features)
    picker = SelectFromModel(model, max_features=1).fit(noise, noise[:, 1] > 0)
    assert picker.get_support(indices=True).tolist() == [1]
    chosen = np.arange(5)[features]
    expected = np.zeros(5)
    alone = RandomForestClassifier(10).fit(noise[:, chosen], noise[:, 1] > 0)
    expected[chosen] = alone.feature_importances_
    np.testing.assert_array_equal(picker.estimator_.feature_importances_, expected)


def test_feature_elimination_takes_missing_values():
    holed = np.where(np.arange(X.size).reshape(X.shape) % 17, X, np.nan)
    picker = RFE(DecisionTreeClassifier(), n_features_to_select=1).fit(holed, X[:, 2] > 0)
    assert picker.get_support(indices=True).tolist() == [2]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (DecisionTreeClassifier, "classifier"),
        (RandomForestClassifier, "classifier"),
        (DecisionTreeRegressor, "regressor"),
        (RandomForestRegressor, "regressor"),
    ],
)
def test_scikit_learn_is_told_the_task(kind, expected):
    for model in (kind(), rfcv.GridSearchCV(kind(), {"max_depth": [1]})):
        assert is_classifier(model) == (expected == "classifier") != is_regressor(model)


@pytest.mark.parametrize("cloned", [clone, rfcv._models.protocol.clone])
def test_requests_decline_or_rename_metadata_and_outlast_a_clone(cloned):
    weights, groups = np.arange(200) % 3, np.arange(200) // 4
    with sklearn.config_context(enable_metadata_routing=True):
        model = RandomForestClassifier(5).set_fit_request(sample_weight="effort", groups=False)
        model = cloned(model.set_score_request(sample_weight=False))
        search = GridSearchCV(model, {"max_depth": [3]}, cv=GroupKFold(2))
        search.fit(X, y, effort=weights, groups=groups)
    expected = RandomForestClassifier(5, max_depth=3).fit(X, y, weights)
    np.testing.assert_array_equal(search.predict_proba(X), expected.predict_proba(X))
    with pytest.raises(TypeError, match="score takes no 'groups'"):
        model.set_score_request(groups=True)


def test_feature_names_may_be_cleared_as_shap_does_but_not_changed():
    tosses = rfcv.datasets.coin_toss(50)
    model = RandomForestClassifier(3).fit(tosses, "response")
    predict = copy.deepcopy(model.predict_proba)
    predict.__self__.feature_names_in_ = None
    rows = tosses.drop("response").to_numpy()
    np.testing.assert_array_equal(predict(rows), model.predict_proba(tosses))
    with pytest.raises(ValueError, match="renamed"):
        model.feature_names_in_ = ["a", "b", "c"]

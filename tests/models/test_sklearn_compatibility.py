import numpy as np
import pandas as pd
import polars.selectors as cs
import pytest
import rfcv
import sklearn
from rfcv import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.exceptions import NotFittedError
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
    ],
    ids=lambda model: type(model).__name__,
)
def test_check_estimator(model):
    excuses = {"check_sample_weight_equivalence_on_dense_data": "repeated rows change the draw"}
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
    copy = clone(model.fit(rfcv.datasets.coin_toss(50), "response"))
    # polars 1.30 copies a selector as a plain expression, which prints differently.
    assert copy.features.meta.eq(model.features)
    assert copy.get_params() | {"features": None} == model.get_params() | {"features": None}
    assert is_classifier(copy)
    assert is_regressor(DecisionTreeRegressor())
    with pytest.raises(NotFittedError):
        copy.predict(X)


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

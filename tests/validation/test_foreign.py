"""Estimators that are not rfcv's own."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rfcv
import sklearn
from rfcv import GridSearchCV, cross_validate
from sklearn import ensemble, model_selection, tree
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


class MeanModel:
    """The least that a regressor can be."""

    def fit(self, X, y):
        self.mean = np.mean(y)

    def predict(self, X):
        return np.full(len(X), self.mean)


def test_scores_equal_scikit_learns(tosses):
    X, y = tosses.drop("response", "fold").to_numpy(), tosses["response"].to_numpy()
    cv, scoring = model_selection.KFold(4), ["accuracy", "roc_auc", "neg_log_loss"]
    ours = cross_validate(logistic(), X, y, cv=cv, scoring=scoring).folds
    theirs = model_selection.cross_validate(
        logistic(), X, y, cv=cv, scoring=scoring, return_train_score=True
    )
    for column in ours.columns[4:]:
        np.testing.assert_allclose(ours[column], theirs[column])


def test_a_search_equals_scikit_learns(houses):
    X, y, cv = houses.drop("price").to_numpy(), houses["price"].to_numpy(), rfcv.KFold(3)
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [100, 0.1, 10]}
    ours = GridSearchCV(model, grid, cv=cv, scoring="r2").fit(X, y)
    theirs = model_selection.GridSearchCV(model, grid, cv=cv).fit(X, y)
    np.testing.assert_allclose(ours.results_["mean"], theirs.cv_results_["mean_test_score"])
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_a_fitted_search_passes_on_only_the_columns_it_was_fitted_on(tosses):
    search = GridSearchCV(logistic(), {"logisticregression__alpha": [0.01, 1]}, cv="fold")
    search.fit(tosses, "response")
    features = tosses.drop("response", "fold")
    expected = search.best_estimator_.predict(features)
    assert np.array_equal(search.predict(tosses[:, ::-1]), expected)
    assert search.score(tosses, "response") == np.mean(expected == tosses["response"].to_numpy())


def test_steps_in_a_grid_are_not_fitted_in_place(houses):
    steps = [Ridge(1), Ridge(1000)]
    GridSearchCV(make_pipeline(Ridge()), {"ridge": steps}, cv=2).fit(houses, "price")
    assert not any(hasattr(step, "coef_") for step in steps)


@pytest.mark.parametrize("container", [pl.DataFrame, pd.DataFrame])
def test_x_arrives_in_its_container_less_the_columns_with_a_role(tosses, container):
    seen = []

    def first_items(X):
        seen.append((type(X), list(X.columns)))
        return np.array([[items[0]] for items in X["items"].to_list()])

    columns = tosses.drop("water").to_dict(as_series=False)
    columns |= {"items": [[value] for value in columns.pop("inst")], "w": [2.0] * 1000}
    model = make_pipeline(FunctionTransformer(first_items), LogisticRegression())
    result = cross_validate(model, container(columns), "response", cv="fold", sample_weight="w")
    assert all(call == (container, ["volt", "items"]) for call in seen)
    assert result.summary["mean"][0] > 0.65


def test_weights_go_to_the_final_step(tosses):
    X, y = tosses.select("inst"), tosses["response"]
    weights = np.where(y == "head", 5.0, 1.0)
    train, test = np.arange(500), np.arange(500, 1000)
    nested = make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))
    result = cross_validate(nested, X, y, cv=[(train, test)], sample_weight=weights)
    plain = logistic().fit(X[train], y[train], logisticregression__sample_weight=weights[train])
    np.testing.assert_allclose(result.predictions["proba_head"], plain.predict_proba(X[test])[:, 0])


def test_weights_that_cannot_be_passed_on_raise(tosses):
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(TypeError, match=r"KNeighborsClassifier.*sample_weight"):
        cross_validate(model, tosses, "response", sample_weight="fold")


def test_a_class_missing_from_training_has_probability_zero():
    X, y = np.arange(30.0)[:, None], np.array(["a"] + ["b", "c"] * 14 + ["c"])
    result = cross_validate(LogisticRegression(), X, y)
    first = result.predictions.row(0, named=True)
    assert (first["proba_a"], first["proba_b"] + first["proba_c"]) == pytest.approx((0, 1))


def test_a_classifier_without_probabilities(tosses):
    result = cross_validate(RidgeClassifier(), tosses, "response", cv="fold")
    assert result.summary["mean"].is_null().to_list() == [False, True, True]
    assert result.predictions.columns[-1] == "prediction"
    assert any("probabilities" in note for note in result.notes)
    with pytest.raises(ValueError, match="probabilities"):
        result.thresholds("head")

    grid = {"alpha": [1, 1e9]}
    assert GridSearchCV(RidgeClassifier(), grid).fit(tosses, "response").best_score_ > 0.65
    with pytest.raises(ValueError, match="predict_proba"):
        GridSearchCV(RidgeClassifier(), grid, scoring="brier").fit(tosses, "response")
    models = {"tree": rfcv.DecisionTreeClassifier(), "ridge": RidgeClassifier()}
    ranks = rfcv.compare(models, tosses, "response", cv="fold").summary.filter(metric="accuracy")
    assert ranks["rank"].to_list() == [2, 1]


def test_a_model_with_only_fit_and_predict_scores_as_the_baseline(houses):
    summary = cross_validate(MeanModel(), houses, "price").summary
    np.testing.assert_allclose(summary["mean"], summary["baseline"])


def test_predictions_that_are_not_numbers_raise(houses):
    class Broken(MeanModel):
        def predict(self, X):
            return np.full(len(X), np.nan)

    with pytest.raises(ValueError, match=r"Broken.*NaN"):
        cross_validate(Broken(), houses, "price")


def test_our_model_in_a_pipeline_scores_as_it_does_alone(houses):
    forest = rfcv.RandomForestRegressor(n_estimators=5)
    models = {"alone": forest, "piped": make_pipeline(FunctionTransformer(), forest)}
    results = rfcv.compare(models, houses, "price").results
    assert results["alone"].predictions.equals(results["piped"].predictions)


def test_one_se_counts_the_leaves_of_foreign_trees(tosses):
    model, grid = tree.DecisionTreeClassifier(random_state=0), {"max_depth": [4, 3, 2, 1]}
    search = GridSearchCV(model, grid, cv="fold", select="one_se", scoring="accuracy")
    results = search.fit(tosses, "response").results_
    best = results.sort("rank").row(0, named=True)
    close = results.filter(pl.col("mean") >= best["mean"] - best["std"] / np.sqrt(10))
    assert search.best_params_ == {"max_depth": close["max_depth"].min()}
    with pytest.raises(ValueError, match="leaves"):
        GridSearchCV(Ridge(), {"alpha": [1, 2]}, select="one_se").fit(
            tosses.drop("response"), "inst"
        )


def test_documents_and_sparse_matrices():
    documents, y = [f"{word} day {n}" for n in range(20) for word in ("good", "bad")], [1, 0] * 20
    for model, X in [
        (make_pipeline(CountVectorizer(), LogisticRegression()), documents),
        (LogisticRegression(), CountVectorizer().fit_transform(documents).tocoo()),
    ]:
        assert cross_validate(model, X, y).summary["mean"][0] == 1


def test_weights_follow_metadata_routing_where_it_is_on(houses):
    weights = np.arange(200) % 3 + 1
    expected = cross_validate(Ridge(), houses, "price", sample_weight=weights).folds
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(Ridge().set_fit_request(sample_weight=True))
        assert cross_validate(model, houses, "price", sample_weight=weights).folds.equals(expected)


@pytest.mark.parametrize("wrap", [lambda stack: stack, make_pipeline], ids=["alone", "piped"])
def test_a_stack_may_leave_its_final_estimator_to_the_default(houses, wrap):
    X, y, cv = houses.drop("price").to_numpy(), houses["price"].to_numpy(), rfcv.KFold(2)
    regressor = ensemble.StackingRegressor([("tree", rfcv.DecisionTreeRegressor())])
    classifier = ensemble.StackingClassifier([("tree", rfcv.DecisionTreeClassifier())])
    for stack, target, metric in [(regressor, y, "r2"), (classifier, y > 0, "neg_log_loss")]:
        expected = model_selection.cross_val_score(stack, X, target, cv=cv, scoring=metric)
        found = cross_validate(wrap(stack), X, target, cv=cv, scoring=metric)
        np.testing.assert_allclose(found.folds[f"test_{metric}"], expected)
    search = GridSearchCV(classifier, {"cv": [2]}, cv=cv, scoring="brier").fit(X, y > 0)
    assert search.best_score_ < 0.25


def test_a_pipeline_that_only_transforms_is_refused(houses):
    with pytest.raises(TypeError, match="fit and predict"):
        cross_validate(make_pipeline(StandardScaler()), houses, "price")


def test_text_is_refused_before_lightgbm_can_abort_on_it():
    from sklearn.dummy import DummyClassifier

    stand_in = type("LGBMClassifier", (DummyClassifier,), {"__module__": "lightgbm.sklearn"})
    table = rfcv.datasets.coin_toss(50).with_columns(side=pl.lit("up"))
    with pytest.raises(TypeError, match=r"'side'.*to_pandas"):
        rfcv.cross_validate(stand_in(), table, "response")
    assert (
        len(
            rfcv.cross_validate(
                stand_in(), table.select(pl.selectors.numeric(), "response"), "response"
            ).folds
        )
        == 5
    )

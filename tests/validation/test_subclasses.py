"""Subclasses that override `fit`, `predict` or `predict_proba` are scored as they behave."""

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import DecisionTreeRegressor, GridSearchCV, RandomForestClassifier, cross_validate
from sklearn import metrics


class Doubled(rfcv.RandomForestRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


class Shifted(rfcv.RandomForestRegressor):
    def fit(self, X, y):
        return super().fit(X, y + 1)


class Reversed(RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class Ferns(RandomForestClassifier):
    def predict(self, X):
        return np.full(len(X), "fern")


class Passing:
    """Overrides all three methods and changes nothing."""

    def fit(self, X, y, *args, **kwargs):
        return super().fit(X, y, *args, **kwargs)

    def predict(self, X):
        return super().predict(X)

    def predict_proba(self, X):
        return super().predict_proba(X)


class Opaque:
    """Hides a model's class, so that rfcv has only the public methods to call."""

    def __init__(self, kind, max_depth=None):
        self.kind, self.max_depth, self._estimator_type = kind, max_depth, kind._estimator_type

    def get_params(self, deep=True):
        return {"kind": self.kind, "max_depth": self.max_depth}

    def set_params(self, max_depth):
        return Opaque(self.kind, max_depth)

    def fit(self, X, y):
        model = self.kind(5, max_depth=self.max_depth).fit(X, y)
        for name in ("predict", "predict_proba", "classes_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))

    def predict(self, X):
        raise NotImplementedError

    def __getattr__(self, name):
        if name == "predict_proba" and self._estimator_type == "classifier":
            return self.predict
        raise AttributeError(name)


@pytest.fixture(params=[Doubled, Shifted, Reversed, Ferns])
def case(request, houses, plants):
    kind = request.param
    return (kind, plants, "kind") if hasattr(kind, "predict_proba") else (kind, houses, "price")


def test_every_way_to_validate_calls_the_overrides(case):
    kind, table, y = case

    def figures(model):
        search = GridSearchCV(model, {"max_depth": [1, 3]}, cv=2).fit(table, y)
        compared = rfcv.compare({"a": model, "b": model}, table[:150], y, cv=2, test=table[150:])
        return [
            cross_validate(model, table.lazy(), y, cv=2).predictions,
            compared.summary,
            search.results_,
            pl.DataFrame({"y": search.predict(table).tolist(), **search.evaluate(table, y)}),
            rfcv.learning_curve(model, table, y, cv=2),
            rfcv.bootstrap_error(model, table, y, n_resamples=5),
        ]

    for ours, expected in zip(figures(kind(5)), figures(Opaque(kind)), strict=True):
        assert ours.equals(expected)


def test_evaluate_and_score_call_the_overrides(case):
    kind, table, y = case
    X, truth, weights = table.drop(y), table[y].to_numpy(), np.arange(len(table)) % 3
    model = kind(5).fit(X, truth)
    metric = metrics.r2_score if y == "price" else metrics.accuracy_score
    expected = metric(truth, model.predict(X), sample_weight=weights)
    assert model.score(table.lazy().with_columns(w=weights), y, "w") == pytest.approx(expected)
    if y == "kind":
        expected = metrics.roc_auc_score(truth, model.predict_proba(X), multi_class="ovr")
        assert model.evaluate(X, truth)["roc_auc"] == pytest.approx(expected)


def test_predict_follows_an_override_of_predict_proba(plants):
    model = Reversed(5).fit(plants, "kind")
    expected = model.classes_[model.predict_proba(plants).argmax(1)]
    assert model.predict(plants).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("kind", "params", "roles"),
    [
        (RandomForestClassifier, {"n_estimators": 5}, {"groups": "plot", "sample_weight": "w"}),
        (RandomForestClassifier, {"n_estimators": 5}, {"groups": pl.struct("plot", "w")}),
        (RandomForestClassifier, {"features": ["height", "plot"]}, {"groups": "plot"}),
        (rfcv.DecisionTreeClassifier, {"cp": "best", "cp_cv": "w"}, {}),
        (rfcv.DecisionTreeClassifier, {"cp": "best", "cp_cv": 3}, {"cv": rfcv.TimeSeriesSplit(2)}),
        (
            rfcv.DecisionTreeClassifier,
            {"max_depth": 2},
            {"cv": rfcv.KFold(2), "keep_models": True},
        ),
    ],
)
def test_overrides_that_change_nothing_give_the_same_predictions(plants, kind, params, roles):
    table = plants.with_columns(plot=np.arange(240) // 4, w=np.arange(240) % 3)
    table = table.with_columns(table["kind"].scatter(0, "alga"))
    subclass = type("Subclass", (Passing, kind), {})
    ours, expected = (
        cross_validate(each(**params), table, "kind", **roles) for each in (subclass, kind)
    )
    assert ours.predictions.equals(expected.predictions)


def test_weights_that_an_override_cannot_take_are_refused(houses):
    with pytest.raises(TypeError, match=r"Shifted\.fit takes no sample_weight"):
        cross_validate(Shifted(5), houses, "price", sample_weight=np.arange(200))


def test_positions_that_would_move_are_refused(houses):
    cross_validate(Shifted(2, features=[0]), houses, "price")
    with pytest.raises(ValueError, match="as names"):
        cross_validate(Shifted(2, features=[1]), houses[:, ::-1], "price")


def test_an_override_may_make_its_own_features(houses):
    class Engineered(DecisionTreeRegressor):
        def fit(self, X, y):
            return super().fit(X.with_columns(worth=3 * pl.col("area") - pl.col("age")), y)

        def predict(self, X):
            return super().predict(X.with_columns(worth=3 * pl.col("area") - pl.col("age")))

    result = cross_validate(Engineered(features=["worth"]), houses, "price", scoring="r2")
    assert result.summary["mean"][0] > 0.9


def test_an_override_may_score_and_validate_its_own_model(houses):
    class Reflective(DecisionTreeRegressor):
        def fit(self, X, y):
            self.validated_ = cross_validate(self, X, y, cv=2, scoring="r2").summary["mean"][0]
            self.trained_ = super().fit(X, y).score(X, y)
            return self

        def predict(self, X):
            trees = X.select(self.predict_expr())["prediction"].to_numpy()
            assert self.score(X, trees) == 1
            return -trees

    [model, _] = cross_validate(Reflective(), houses, "price", cv=2, keep_models=True).models
    assert max(model.validated_, model.trained_) < 0


def test_what_cannot_call_an_override_says_so(houses, plants):
    doubled, ferns = Doubled(5).fit(houses, "price"), Ferns(5).fit(plants, "kind")
    for call in (
        doubled.predict_expr,
        ferns.predict_expr,
        Reversed(5).fit(plants, "kind").predict_proba_expr,
        lambda: doubled.permutation_importance(houses, "price"),
        lambda: doubled.partial_dependence(houses, "age"),
        lambda: doubled.shap_values(houses),
        GridSearchCV(doubled, {"max_depth": [1]}).fit(houses, "price").predict_expr,
    ):
        with pytest.raises(TypeError, match=r"would ignore \w+\.predict"):
            call()
    with pytest.raises(ValueError, match=r"would ignore Shifted\.fit"):
        GridSearchCV(Shifted(), {"max_depth": [1]}, cv="oob").fit(houses, "price")
    assert ferns.shap_values(plants).shape == (240, 3, 3)


def test_a_subclass_may_bring_its_own_expression(houses):
    class Complete(Doubled):
        def predict_expr(self):
            return super().predict_expr() * 2

    model = Complete(5).fit(houses, "price")
    np.testing.assert_array_equal(houses.select(model.predict_expr())[:, 0], model.predict(houses))


def test_a_search_may_be_subclassed_too(houses):
    class Zero(GridSearchCV):
        def predict(self, X):
            return np.zeros(len(X))

    search = Zero(DecisionTreeRegressor(), {"max_depth": [3]})
    assert not cross_validate(search, houses, "price").predictions["prediction"].to_numpy().any()
    assert search.fit(houses, "price").score(houses, "price") <= 0


def test_a_subclass_without_overrides_keeps_the_fast_route_and_its_parameters(houses):
    class Tagged(rfcv.RandomForestRegressor):
        def __init__(self, tag="", **kwargs):
            super().__init__(**kwargs)
            self.tag = tag

    ours, expected = (
        cross_validate(kind(n_estimators=7), houses, "price", keep_models=True)
        for kind in (Tagged, rfcv.RandomForestRegressor)
    )
    # Only the fast route has out-of-bag scores.
    assert "oob_r2" in ours.folds.columns
    assert ours.folds.equals(expected.folds)
    assert ours.models[0].n_estimators == 7


def test_parameters_may_name_the_classes_that_an_override_of_fit_makes(plants):
    class Renamed(rfcv.DecisionTreeClassifier):
        def fit(self, X, y):
            return super().fit(X, "_" + pl.Series(y))

        def predict(self, X):
            return np.array([label[1:] for label in super().predict(X)])

        @property
        def classes_(self):
            return np.array([label[1:] for label in super().classes_])

    ours = cross_validate(Renamed(class_weight={"_fern": 3}), plants, "kind")
    plain = cross_validate(rfcv.DecisionTreeClassifier(class_weight={"fern": 3}), plants, "kind")
    assert ours.predictions.equals(plain.predictions)


def test_annotations_that_only_a_type_checker_can_resolve():
    class Annotated(DecisionTreeRegressor):
        def __init__(self, max_depth: Depth = 2, **others):  # noqa: F821
            super().__init__(max_depth=max_depth, **others)

        def fit(self, X: Rows, y, sample_weight=None):  # noqa: F821
            return super().fit(X, y, sample_weight=sample_weight)

    X, settings = np.arange(60.0)[:, None], {"sample_weight": np.arange(60) + 1, "random_state": 0}
    found, expected = (
        cross_validate(model, X, X[:, 0], **settings).predictions
        for model in (
            Annotated().set_fit_request(sample_weight=True),
            DecisionTreeRegressor(max_depth=2),
        )
    )
    assert found.equals(expected)

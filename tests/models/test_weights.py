"""Only the ratios of weights matter, however small the weights are."""

import numpy as np
import polars as pl
import pytest
import rfcv
from polars.testing import assert_frame_equal
from sklearn.base import clone, is_classifier

N = 600
MODELS = [
    rfcv.DecisionTreeClassifier(),
    rfcv.DecisionTreeClassifier(cp=0.004, class_weight="balanced", min_weight_fraction_leaf=0.01),
    rfcv.DecisionTreeRegressor(ccp_alpha=0.002),
    rfcv.RandomForestClassifier(10, min_samples_leaf=2, oob_importance=True),
    rfcv.RandomForestClassifier(10, class_weight="balanced"),
    rfcv.RandomForestRegressor(10, min_samples_leaf=2, store_quantiles=True),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def table(model):
    """Features of few values, whose cuts often tie, and a target that suits `model`."""
    rng = np.random.default_rng(0)
    codes = rng.integers(8, size=(N, 4))
    X = pl.DataFrame(codes, list("abcd")).with_columns(d=pl.format("level {}", "d"))
    y = (codes[:, 0] + codes[:, 3] + rng.integers(6, size=N)) // 7
    return X, y if is_classifier(model) else y + rng.integers(3, size=N) / 10


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def nodes(model):
    return getattr(model, "estimators_", [model])[0].nodes()


def assert_same_model(first, second, X):
    np.testing.assert_array_equal(outputs(first, X), outputs(second, X))
    np.testing.assert_array_equal(first.feature_importances_, second.feature_importances_)
    assert_frame_equal(nodes(first).drop("weight"), nodes(second).drop("weight"), check_exact=True)
    if getattr(first, "store_quantiles", False):
        np.testing.assert_array_equal(
            *(m.predict_quantiles(X, [0.25, 0.5]) for m in (first, second))
        )
    if hasattr(first, "oob_"):
        assert first.oob_.metrics == pytest.approx(second.oob_.metrics, rel=1e-12)
        assert first.oob_.curve.equals(second.oob_.curve)
        assert not first.oob_importance or first.oob_.importance.equals(second.oob_.importance)


@each_model
@pytest.mark.parametrize("weight", [1.1, 1 / 3, 7e90, 3e-200, 5e-324])
def test_equal_weights_are_the_same_as_none(model, weight):
    X, y = table(model)
    plain, weighted = clone(model).fit(X, y), clone(model).fit(X, y, np.full(N, weight))
    assert_same_model(plain, weighted, X)
    assert weighted.score(X, y, np.full(N, weight)) == plain.score(X, y)


@each_model
def test_equal_weights_beside_zeros_are_the_same_as_none(model):
    X, y = table(model)
    kept = np.arange(N) % 5 > 0
    plain = clone(model).fit(X.filter(kept), y[kept])
    assert_same_model(plain, clone(model).fit(X, y, 1.1 * kept), X)


@each_model
def test_weights_that_are_equal_in_a_folds_training_rows_are_the_same_as_none(model):
    X, y = table(model)
    train, test = np.split(np.arange(N), [500])
    weights = np.r_[np.full(500, 1.1), np.linspace(0.3, 9, 100)]
    plain, weighted = (
        rfcv.cross_validate(model, X, y, cv=[(train, test)], sample_weight=given).predictions
        for given in (None, weights)
    )
    assert weighted.select(plain.columns).equals(plain)


@each_model
@pytest.mark.parametrize("factor", [1.1, 1 / 777, 5e-324])
@pytest.mark.parametrize("lightest", [1, 3])
def test_counts_times_a_constant_are_the_same_as_the_counts(model, factor, lightest):
    X, y = table(model)
    counts = np.random.default_rng(1).integers(lightest, 8, N)
    assert_same_model(clone(model).fit(X, y, counts), clone(model).fit(X, y, counts * factor), X)


@each_model
def test_any_weights_times_a_power_of_two_are_the_same(model):
    X, y = table(model)
    weights = np.random.default_rng(1).uniform(0.1, 3, N)
    tiny = clone(model).fit(X, y, weights * 2.0**-1000)
    np.testing.assert_array_equal(outputs(tiny, X), outputs(clone(model).fit(X, y, weights), X))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]], ids=repr)
def test_equal_class_weights_are_the_same_as_none(model):
    X, y = table(model)
    weighted = clone(model).set_params(class_weight=dict.fromkeys(range(3), 1.1))
    assert_same_model(clone(model).fit(X, y), weighted.fit(X, y), X)


@pytest.mark.parametrize("scale", [1.1, 2.0**-1060])
@pytest.mark.parametrize("spread", [0, 1, 0.37])
def test_nodes_show_the_weights_as_given(scale, spread, tmp_path):
    X, y = table(MODELS[0])
    weights = scale * (1 + spread * np.arange(N))
    tree = rfcv.DecisionTreeClassifier(class_weight={0: 3}).fit(X, y, weights)
    tree.save(tmp_path / "tree")
    total = np.sum(weights * np.where(y == 0, 3, 1))
    for model in (tree, rfcv.load(tmp_path / "tree")):
        assert model.nodes()["weight"][0] == pytest.approx(total, rel=1e-9, abs=0)


@each_model
@pytest.mark.parametrize("heaviest", [1, 1e100])
def test_weights_may_decay_to_the_smallest_float(model, heaviest, tmp_path):
    X, y = table(model)
    weights = np.exp(np.linspace(np.log(heaviest) - 1, -744.4, N))
    fitted = clone(model).fit(X, y, weights)
    assert np.isfinite(outputs(fitted, X)).all()
    assert np.isfinite(fitted.feature_importances_).all()
    assert np.isfinite(fitted.shap_values(X[-20:])).all()
    fitted.save(tmp_path / "model")
    loaded = rfcv.load(tmp_path / "model")
    np.testing.assert_array_equal(outputs(loaded, X), outputs(fitted, X))
    if getattr(model, "store_quantiles", False):
        assert np.isin(loaded.predict_quantiles(X, [0.1, 0.9]), y).all()


def test_a_leaf_of_tiny_weights_beside_ordinary_ones_has_their_weighted_mean():
    X, y = np.array([[0], [0], [1], [1], [2], [2]]), np.array([1, 2, 0.1, 0.5, 7, 9])
    weights = np.array([1, 3, 5e-324, 15e-324, 3e-250, 1e-250])
    tree = rfcv.DecisionTreeRegressor().fit(X, y, weights)
    assert tree.predict(X[::2]) == pytest.approx([1.75, 0.4, 7.5], rel=1e-14)


@pytest.mark.parametrize("model", [MODELS[3], MODELS[5]], ids=repr)
def test_validation_under_tiny_weights_gives_the_same_figures(model):
    X, y = table(model)
    counts = np.random.default_rng(1).integers(1, 8, N)
    ordinary, tiny = (
        rfcv.cross_validate(model, X, y, sample_weight=weights).summary
        for weights in (counts, counts * 5e-324)
    )
    assert_frame_equal(tiny, ordinary, rel_tol=1e-10, abs_tol=1e-12)

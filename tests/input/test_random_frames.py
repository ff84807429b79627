"""Any frame gives a valid result or a clear error, and only its values decide the result."""

import numpy as np
import polars as pl
import rfcv
from hypothesis import event, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing.parametric import dataframes, series

SIZES = {"min_size": 1, "max_size": 12, "allow_null": True, "allow_chunks": True}
UNUSABLE = [pl.List, pl.Array, pl.Struct, pl.Map, pl.Binary, pl.Extension]
MODELS = [
    rfcv.DecisionTreeClassifier,
    rfcv.DecisionTreeRegressor,
    rfcv.RandomForestClassifier,
    rfcv.RandomForestRegressor,
]


@st.composite
def models(draw, names):
    model = draw(st.sampled_from(MODELS))(
        max_depth=draw(st.none() | st.integers(1, 3)),
        min_samples_leaf=draw(st.integers(1, 2)),
        categorical_features=draw(st.lists(st.sampled_from(names), max_size=2)),
    )
    return model.set_params(n_estimators=3) if "Forest" in type(model).__name__ else model


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@settings(max_examples=100)
@given(dataframes(min_cols=1, max_cols=4, excluded_dtypes=UNUSABLE, **SIZES), st.data())
def test_only_the_values_matter(tmp_path_factory, X, data):
    y = data.draw(st.lists(st.integers(0, 2), min_size=len(X), max_size=len(X)))
    model = data.draw(models(X.columns))
    try:
        expected = outputs(model.fit(X, y), X)
    except ValueError as error:
        event("refused")
        assert_names_one(error, X.columns, "categorical_features")
        return
    assert len(expected) == len(X)
    assert ((expected >= 0) & (expected <= 2)).all()
    if expected.ndim == 2:
        assert_allclose(expected.sum(axis=1), 1)

    cut = data.draw(st.integers(0, len(X)))
    rechunked = pl.concat([X[:cut], X[cut:]], rechunk=False)
    for other in (rechunked, X[data.draw(st.permutations(X.columns))]):
        assert_array_equal(outputs(model, other), expected)
    assert_array_equal(outputs(model, X[cut:]), expected[cut:])
    path = tmp_path_factory.getbasetemp() / "random.rfcv"
    model.save(path)
    assert_array_equal(outputs(rfcv.load(path), X), expected)
    assert_array_equal(outputs(model.fit(rechunked, y), X), expected)


def assert_names_one(error, names, cause=""):
    assert cause in str(error)
    assert any(repr(name) in str(error) for name in names), error


@settings(max_examples=100)
@given(series(name="x", **SIZES), series(name="x", **SIZES), st.data())
def test_any_type_in_training_and_any_other_in_prediction(train, new, data):
    model = data.draw(models(["x"]))
    try:
        predictions = outputs(
            model.fit(train.to_frame(), np.arange(len(train)) % 2), new.to_frame()
        )
    except (TypeError, ValueError) as error:
        assert_names_one(error, ["x"])
    else:
        assert len(predictions) == len(new)
        assert np.isfinite(predictions).all()


@settings(max_examples=100)
@given(
    series(name="x", **SIZES | {"allow_null": False}) | series(name="x", **SIZES),
    st.sampled_from(["y", "sample_weight", "groups"]),
    st.data(),
)
def test_any_type_in_any_role(tmp_path_factory, column, role, data):
    X = column.to_frame().with_row_index("row")
    model = data.draw(models(["row"]))
    try:
        model.fit(X, **{"y": np.arange(len(X)) % 2, role: "x"})
    except (TypeError, ValueError) as error:
        assert_names_one(error, ["x"])
    else:
        path = tmp_path_factory.getbasetemp() / "role.rfcv"
        model.save(path)
        assert_array_equal(rfcv.load(path).predict(X), model.predict(X))
        assert len(X.select(model.predict_expr())) == len(X)

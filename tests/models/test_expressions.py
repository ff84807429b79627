import datetime
import pickle

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor

TOSSES = rfcv.datasets.coin_toss(400)


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    """Adds columns to a frame on one of polars' engines."""
    if request.param == "eager":
        return lambda frame, *columns: frame.with_columns(*columns)
    return lambda frame, *columns: frame.lazy().with_columns(*columns).collect(engine=request.param)


def test_expressions_equal_the_methods(run):
    classifier = RandomForestClassifier(10, threshold={"head": 0.3}).fit(TOSSES, "response")
    regressor = RandomForestRegressor(10).fit(TOSSES, "inst")
    frame = pl.concat([TOSSES, TOSSES.reverse()], rechunk=False)[:, ::-1]
    scored = run(
        frame,
        classifier.predict_expr(),
        classifier.predict_proba_expr(),
        regressor.predict_expr().alias("reading"),
    )
    assert scored["prediction"].to_list() == classifier.predict(frame).tolist()
    assert scored["proba"].struct.fields == ["proba_head", "proba_tail"]
    np.testing.assert_array_equal(scored["proba"].struct.unnest(), classifier.predict_proba(frame))
    np.testing.assert_array_equal(scored["reading"], regressor.predict(frame))


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([False, True]),
        pl.Series([3, 200], dtype=pl.UInt8),
        pl.Series(["z", "a"], dtype=pl.Enum(["z", "unused", "a"])),
        pl.Series(["z", "a"], dtype=pl.Categorical),
        pl.Series([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=lambda labels: str(labels.dtype.base_type()),
)
def test_labels_keep_their_dtype(run, labels):
    frame = pl.DataFrame({"x": [1, 2], "y": labels})
    model = DecisionTreeClassifier().fit(frame, "y")
    assert frame.lazy().select(model.predict_expr()).collect_schema()["prediction"] == labels.dtype
    predicted = run(frame, model.predict_expr())["prediction"]
    assert (predicted.dtype, predicted.to_list()) == (labels.dtype, labels.to_list())


def test_an_empty_frame_gives_an_empty_column(run):
    model = DecisionTreeClassifier().fit(TOSSES, "response")
    scored = run(TOSSES.clear(), model.predict_expr(), model.predict_proba_expr())
    assert scored.shape == (0, 6)
    assert scored.schema["prediction"] == pl.String


def test_an_expression_keeps_the_model_as_it_was():
    model = DecisionTreeClassifier(max_depth=3, threshold={"head": 0.3}).fit(TOSSES, "response")
    expression, expected = model.predict_expr(), model.predict(TOSSES)
    model.threshold["head"] = 0.9
    model.fit(TOSSES.select("volt", "response"), "response")
    assert TOSSES.select(expression)["prediction"].to_list() == expected.tolist()


def test_names_are_never_patterns(run):
    frame = TOSSES.select("inst", "volt", "water", "response")
    frame.columns = ["*", "^a.*$", "abc", "response"]
    model = DecisionTreeClassifier(features=["*", "^a.*$"]).fit(frame, "response")
    assert run(frame, model.predict_expr())["prediction"].equals(frame["response"])


def test_expressions_work_in_filters_and_groups():
    model = RandomForestRegressor(5).fit(TOSSES, "inst")
    scored = TOSSES.with_columns(prediction=model.predict(TOSSES))
    assert len(TOSSES.filter(model.predict_expr() > 0.5)) == (scored["prediction"] > 0.5).sum()
    by_group = TOSSES.group_by("response").agg(model.predict_expr().max()).sort("response")
    assert by_group.equals(scored.group_by("response").agg(pl.max("prediction")).sort("response"))


def test_scan_to_sink(tmp_path):
    model = RandomForestClassifier(5).fit(TOSSES, "response")
    TOSSES.write_parquet(tmp_path / "new.parquet", row_group_size=64)
    query = pl.scan_parquet(tmp_path / "new.parquet").select(model.predict_expr())
    query.sink_parquet(tmp_path / "scored.parquet")
    scored = pl.read_parquet(tmp_path / "scored.parquet")
    assert scored["prediction"].to_list() == model.predict(TOSSES).tolist()


def test_a_missing_column_is_named():
    model = DecisionTreeClassifier().fit(TOSSES, "response")
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match="volt"):
        TOSSES.drop("volt").select(model.predict_expr())


def test_a_model_fitted_on_an_array_has_no_columns_to_name():
    with pytest.raises(ValueError, match="fit it on a frame"):
        DecisionTreeClassifier().fit([[1], [2]], [0, 1]).predict_expr()


def test_expressions_pickle(run):
    classifier = RandomForestClassifier(5, threshold={"head": 0.3}).fit(TOSSES, "response")
    regressor = RandomForestRegressor(5, store_quantiles=True).fit(TOSSES, "inst")
    for expression in (
        classifier.predict_expr(),
        classifier.predict_proba_expr(),
        regressor.predict_expr(),
        regressor.predict_quantiles_expr([0.1, 0.9]),
    ):
        assert run(TOSSES, pickle.loads(pickle.dumps(expression))).equals(run(TOSSES, expression))

"""SHAP values as a frame, as an expression, and for the shap package."""

import polars as pl
import pytest
import rfcv
from explained_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

TABLE = mixed_table(120).with_columns(large=pl.col("amount") > 2, twice=2 * pl.col("amount"))
FEATURES = ["size", "day", "colour", "town"]
SHAP = pl.selectors.starts_with("shap_")


def fitted(target, **params):
    is_number = target in ("amount", ["amount", "twice"])
    kind = rfcv.RandomForestRegressor if is_number else rfcv.RandomForestClassifier
    return kind(5, min_samples_leaf=3, features=FEATURES, **params).fit(TABLE, target)


@pytest.mark.parametrize(
    ("target", "output", "index", "name"),
    [
        ("large", None, 1, "true"),
        ("large", False, 0, "false"),
        ("grade", "low", 1, "low"),
        (["amount", "twice"], "twice", 1, "twice"),
    ],
)
def test_a_frame_holds_one_output_and_adds_up(target, output, index, name):
    model = fitted(target)
    frame = model.shap_frame(TABLE, output)
    assert_array_equal(frame.select(SHAP), model.shap_values(TABLE)[:, :, index])
    assert frame["output"].unique().to_list() == [name]
    predictions = getattr(model, "predict_proba", model.predict)(TABLE)[:, index]
    assert_array_equal(frame[:, -1], predictions)
    assert_allclose(frame.select(SHAP, "base_value").sum_horizontal(), predictions, atol=1e-12)


def test_many_classes_explain_each_rows_own_by_default():
    model = fitted("grade", calibrate=True)
    frame = model.shap_frame(TABLE)
    assert_array_equal(frame["output"], model.predict(TABLE))
    assert_array_equal(frame["proba"], model.predict_proba(TABLE).max(axis=1))
    assert_allclose(
        frame.select(SHAP, "base_value", "calibration").sum_horizontal(), frame["proba"]
    )
    assert_frame_equal(
        frame.filter(output="mid"), model.shap_frame(TABLE, "mid").filter(frame["output"] == "mid")
    )


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("target", ["amount", "grade"])
@pytest.mark.parametrize("n_rows", [0, 120])
def test_the_expression_gives_the_frame(target, engine, n_rows):
    model, rows = fitted(target), TABLE[:n_rows]
    query = rows.lazy().select(model.shap_expr()).unnest("shap")
    assert_frame_equal(query.collect(engine=engine), model.shap_frame(rows))


@pytest.mark.parametrize(
    ("target", "output", "message"),
    [
        ("grade", "top", "the classes are 'high', 'low'"),
        ("amount", "x", "leave output out"),
        (["amount", "twice"], None, "name the one to explain"),
        (["amount", "twice"], "thrice", "among the targets"),
    ],
)
def test_a_wrong_output_is_refused_before_the_query_runs(target, output, message):
    with pytest.raises(ValueError, match=message):
        fitted(target).shap_expr(output)


def test_the_shap_package_draws_an_explanation():
    shap, pyplot = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    model = fitted("large")
    explanation = model.shap_explanation(TABLE)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(totals, model.predict_proba(TABLE)[:, 1], atol=1e-12)
    for plot, part in [
        (shap.plots.beeswarm, explanation),
        (shap.plots.violin, explanation),
        (shap.plots.bar, explanation),
        (shap.plots.heatmap, explanation),
        (shap.plots.scatter, explanation[:, "size"]),
        (shap.plots.scatter, explanation[:, "colour"]),
        (shap.plots.waterfall, explanation[0]),
    ]:
        pyplot.close("all")
        plot(part, show=False)
    labels = [label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels()]
    assert f"{TABLE['colour'][0]} = colour" in labels
    pyplot.close("all")

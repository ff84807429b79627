"""Quantiles, a baseline of one's own, and the dates of time splits."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import rfcv
from sklearn import metrics

DAYS = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True)
NOISE = np.random.default_rng(0).normal(size=len(DAYS))
SALES = pl.DataFrame({"day": DAYS, "sales": np.arange(len(DAYS)) + NOISE, "w": 1 + NOISE**2})
BY_MONTH = rfcv.TimeSeriesSplit(3, time="day", test_size="1mo", gap="2d")
YESTERDAY = pl.col("sales").shift(1)


@pytest.mark.parametrize("is_search", [False, True])
def test_quantiles_are_those_of_each_folds_model(is_search):
    model = rfcv.RandomForestRegressor(10, min_samples_leaf=5)
    model = rfcv.GridSearchCV(model, {"max_depth": [2, 6]}) if is_search else model
    result = rfcv.cross_validate(
        model, SALES, "sales", sample_weight="w", quantiles=[0.9, 0.1], keep_models=True
    )
    for fold, fitted in zip(result.folds.iter_rows(named=True), result.models, strict=True):
        held_out = result.predictions.filter(fold=fold["fold"])
        rows = SALES[held_out["row"]]
        high, low = fitted.predict_quantiles(rows, [0.9, 0.1]).T
        assert held_out.select("q0.9", "q0.1").rows() == list(zip(high, low, strict=True))
        loss = metrics.mean_pinball_loss(rows["sales"], low, sample_weight=rows["w"], alpha=0.1)
        covered = np.average(
            (low <= rows["sales"].to_numpy()) & (rows["sales"].to_numpy() <= high),
            weights=rows["w"],
        )
        assert (fold["test_pinball_q0.1"], fold["test_coverage"]) == pytest.approx((loss, covered))
    coverage = result.summary.row(by_predicate=pl.col("metric") == "coverage", named=True)
    assert coverage["baseline"] == pytest.approx(0.8, abs=0.05)
    assert "coverage" in str(result)


@pytest.mark.parametrize(
    "model",
    [rfcv.DecisionTreeRegressor(), rfcv.AutoForestRegressor(), rfcv.RandomForestClassifier()],
)
def test_other_models_have_no_quantiles(model):
    with pytest.raises(ValueError, match="quantiles need RandomForestRegressor"):
        rfcv.cross_validate(model, SALES, "sales", quantiles=0.5)


@pytest.mark.parametrize("table", [SALES, SALES.lazy(), SALES.to_pandas()])
def test_a_baseline_is_scored_on_each_folds_rows(table):
    forest = rfcv.RandomForestRegressor(10, features="day")
    result = rfcv.cross_validate(
        forest, table, "sales", cv=BY_MONTH, baseline=YESTERDAY, scoring="mae"
    )
    errors = SALES.select((pl.col("sales") - YESTERDAY).abs()).to_series()
    by_fold = (
        result.predictions.with_columns(error=errors.gather(result.predictions["row"]))
        .group_by("fold")
        .agg(pl.mean("error"))
    )
    assert result.summary["baseline"].item() == pytest.approx(by_fold["error"].mean())
    assert any("cannot follow a trend" in note for note in result.notes)


def test_a_classifiers_baseline_is_a_column_of_labels():
    rows = SALES.with_columns(up=pl.col("w") > 2).with_columns(rule=pl.col("w") > 3)
    result = rfcv.cross_validate(rfcv.DecisionTreeClassifier(), rows, "up", baseline="rule")
    accuracy, *of_probabilities = result.summary["baseline"]
    assert accuracy == pytest.approx((rows["up"] == rows["rule"]).mean(), abs=0.01)
    assert of_probabilities == [None, None]


def test_a_held_out_row_needs_a_baseline():
    with pytest.raises(ValueError, match="baseline is missing in 1 of the held-out rows"):
        rfcv.cross_validate(rfcv.DecisionTreeRegressor(), SALES, "sales", baseline=YESTERDAY)


def test_time_splits_show_their_dates():
    result = rfcv.cross_validate(
        rfcv.DecisionTreeRegressor(), SALES.reverse(), "sales", cv=BY_MONTH
    )
    periods = result.folds.select("train_start", "train_end", "test_start", "test_end")
    assert periods.row(1) == (
        date(2024, 1, 1),
        date(2024, 10, 29),
        date(2024, 11, 1),
        date(2024, 11, 30),
    )
    assert "2024-11-01  2024-11-30" in str(result)


def test_a_constant_baseline_and_a_time_zone():
    days = pl.datetime_range(pl.datetime(2020, 1, 1), pl.datetime(2020, 2, 9), time_zone="UTC")
    frame = pl.select(day=days).with_columns(x=pl.int_range(40) % 7, y=pl.lit(3.0))
    folds = rfcv.TimeSeriesSplit(2, time="day")
    result = rfcv.cross_validate(
        rfcv.DecisionTreeRegressor(), frame, "y", cv=folds, baseline=pl.lit(1), scoring="mae"
    )
    assert result.summary["baseline"].item() == 2
    assert "2020-02-09 00:00:00 UTC" in str(result)


def test_a_comparison_takes_the_baseline_too():
    model, options = rfcv.DecisionTreeRegressor(), {"cv": BY_MONTH, "baseline": YESTERDAY}
    compared = rfcv.compare({"tree": model}, SALES, "sales", **options).summary
    alone = rfcv.cross_validate(model, SALES, "sales", **options).summary
    assert compared["baseline"].to_list() == alone["baseline"].to_list()


@pytest.mark.parametrize("cv", [BY_MONTH, 5])
def test_an_interval_that_misses_too_often_gets_a_note(cv):
    forest = rfcv.RandomForestRegressor(30, min_samples_leaf=5)
    notes = rfcv.cross_validate(forest, SALES, "sales", cv=cv, quantiles=[0.05, 0.95]).notes
    assert any("should cover 90%" in note for note in notes) == (cv is BY_MONTH)

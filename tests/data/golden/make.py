"""Write a model file of each kind, and what each model gives, in a folder for the format's version.

Run it when a version is introduced: `python make.py v2`. Files of a released version stand for
those that users hold, so they are never written again.
"""

import datetime as dt
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import rfcv


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    number, level, code = rng.normal(size=n_rows), rng.integers(4, size=n_rows), np.arange(n_rows)
    days, serial = rng.integers(300, size=n_rows), rng.integers(100, size=n_rows)
    amount = number + 2 * (level % 2) + code % 2 + days / 100 + serial / 30 - 1.5
    return pl.DataFrame(
        {
            "number": np.where(rng.random(n_rows) < 0.2, np.nan, number.round(2)),
            "colour": np.array(["red", "grün", "", "01"])[level],
            "code": [f"c{i % 66}" for i in code],
            "day": np.datetime64("2024-01-01") + days,
            "serial": serial + 2**60,
            "amount": amount.round(3),
            "grade": np.array(["low", "mid", "high"])[np.digitize(amount, [2, 4])],
            "due": np.datetime64("2024-01-01") + (amount > 3).astype(int),
            "weight": rng.choice([0.5, 1, 2.25], n_rows),
        }
    )


def models(train):
    shared = {"features": train.columns[:5], "categorical_features": ["code"]}
    trees = shared | {"min_samples_leaf": 4, "cp_cv": rfcv.KFold(3), "cp": 0.005}
    forests = shared | {"n_estimators": 3, "max_depth": 4, "oob_importance": True}
    yield rfcv.DecisionTreeClassifier(**trees, class_weight={"low": 2}).fit(train, "grade")
    yield rfcv.DecisionTreeRegressor(**trees).fit(train, "amount")
    voters = {"voting": "hard", "threshold": {dt.date(2024, 1, 2): 0.3}}
    yield rfcv.RandomForestClassifier(**forests, **voters).fit(train, "due", "weight")
    yield rfcv.RandomForestRegressor(**forests, store_quantiles=True).fit(train, "amount", "weight")
    yield rfcv.ExtraTreesClassifier(**forests, bootstrap=True, calibrate=True).fit(train, "grade")
    yield rfcv.AutoForestClassifier(**shared).fit(train[:24], "due")


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    rows = table(30, seed=1)[:, :5].with_columns(pl.col("code").replace("c3", "new"))
    rows = rows.vstack(rows.clear(1))
    rows.write_csv(folder / "rows.csv", null_value="NA")
    for model in models(table(400, seed=0)):
        name = type(model).__name__
        model.save(folder / f"{name}.rfcv")
        gives = {"predict": model.predict(rows).tolist()}
        if hasattr(model, "predict_proba"):
            gives["predict_proba"] = model.predict_proba(rows).tolist()
        if hasattr(model, "predict_quantiles"):
            gives["predict_quantiles"] = model.predict_quantiles(rows, [0.1, 0.9]).tolist()
        if hasattr(model, "oob_"):
            gives["oob_metrics"] = model.oob_.metrics
        if hasattr(model, "cp_table_"):
            gives["xerror"] = model.cp_table_["xerror"].to_list()
        (folder / f"{name}.json").write_text(json.dumps(gives, default=str) + "\n")

"""Fitting away from the default settings, beside the faster of intelex and scikit-learn."""

from functools import partial

import numpy as np
import peers
import rfcv
import sklearn.tree
from harness import Table, race

MAX_ROWS = 30_000

SETTINGS = {
    "one tree": {"n_estimators": 1, "bootstrap": False, "max_features": 1.0},
    "entropy": {"criterion": "entropy"},
    "weights": {},
    "missing values": {},
    "`min_samples_leaf=5`": {"min_samples_leaf": 5},
    "`max_depth=8`": {"max_depth": 8},
    "`max_features=1.0`": {"max_features": 1.0},
}


def other_settings(workloads):
    workloads = [workload.split()[0].rows(slice(MAX_ROWS)) for workload in workloads]
    names = [workload.name for workload in workloads]
    table = Table(
        f"Other settings, against the faster peer (at most {MAX_ROWS:,} rows)", "setting", *names
    )
    for setting in SETTINGS:
        table.row(setting, *[_ratio(table, setting, workload) for workload in workloads])
    table.show()


def _ratio(table, setting, workload):
    if setting == "entropy" and not workload.classify:
        return ""
    rng = np.random.default_rng(0)
    X, weights = workload.array, None
    if setting == "weights":
        weights = rng.uniform(0.5, 2, len(X))
    if setting == "missing values":
        X = np.where(rng.random(X.shape) < 0.1, np.float32("nan"), X)
    models = {name: peers.forest(name, workload, **SETTINGS[setting]) for name in peers.LIBRARIES}
    if setting == "one tree":
        tree = "DecisionTreeClassifier" if workload.classify else "DecisionTreeRegressor"
        models |= {"rfcv": getattr(rfcv, tree)(), "scikit-learn": getattr(sklearn.tree, tree)()}
    elif setting in ("entropy", "missing values"):
        del models["intelex"]  # It hands these to scikit-learn.
    else:
        del models["scikit-learn"]  # Slower than intelex on every workload.
    fits = {name: partial(model.fit, X, workload.y, weights) for name, model in models.items()}
    timings = race(fits, budget=0.3)
    own = timings.pop("rfcv").seconds
    return table.ratio(min(timing.seconds for timing in timings.values()), own)

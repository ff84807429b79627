"""Fitting away from the default settings, beside the faster of intelex and scikit-learn."""

from functools import partial

import numpy as np
import peers
import rfcv
import sklearn.tree
from harness import N_THREADS, Table, race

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


def awkward_cases():
    """Cases in which the fixed costs of encoding or laying out have little work to pay for them."""
    rng = np.random.default_rng(0)
    X = rng.random((200_000, 20), np.float32)
    y = (X[:, 0] + rng.normal(0, 0.3, len(X)) > 0.5).astype(int)
    many = (X[:10_000, 0] * 500).astype(int)
    zeros = np.where(rng.random((3000, 10_000)) < 0.002, np.float32(1), np.float32(0))
    stump = {"n_estimators": 1, "max_depth": 1, "max_features": 1}
    table = Table("Awkward cases, against scikit-learn", "case", "fit", "predict")
    for name, settings, cells, labels in [
        ("one stump of one feature, 200,000 × 20", stump, X, y),
        ("100 such stumps", stump | {"n_estimators": 100}, X, y),
        ("`max_samples=0.001`", {"max_samples": 0.001}, X, y),
        ("500 classes, 10,000 × 20, 10 trees", {"n_estimators": 10}, X[:10_000], many),
        ("dense and 0.2% filled, 3,000 × 10,000, 10 trees", {"n_estimators": 10}, zeros, y[:3000]),
    ]:
        models = [
            peers.LIBRARIES[library].RandomForestClassifier(
                n_jobs=N_THREADS, oob_score=False, random_state=0, **settings
            )
            for library in ("rfcv", "scikit-learn")
        ]
        ratios = []
        for method, arguments in ("fit", (cells, labels)), ("predict_proba", (cells,)):
            calls = {model: partial(getattr(model, method), *arguments) for model in models}
            own, peer = race(calls, budget=0.5).values()
            ratios.append(table.ratio(peer.seconds, own.seconds))
        table.row(name, *ratios)
    table.show()

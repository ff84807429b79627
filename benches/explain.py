"""Times explanations of fully grown 100-tree forests beside other packages.

Each package explains its own forest, grown on the same array with the same `max_features`.
"""

from functools import cache, partial

import numpy as np
import quantile_forest
import rfcv
import shap
import shapiq
from harness import N_THREADS, Table, duration, race, times
from peers import as_columns, ydf_fit
from sklearn import ensemble, inspection
from workloads import load

LEVELS = [0.05, 0.5, 0.95]


@cache
def forest(package, name, **options):
    train, _ = load(name).split()
    kind = package.RandomForestClassifier if train.classify else package.RandomForestRegressor
    model = kind(max_features=train.max_features, n_jobs=N_THREADS, random_state=0, **options)
    return model.fit(train.array, train.y)


def held_out(name):
    return load(name).split()[1]


def shapiq_seconds(peer, row):
    """It takes many seconds a row, so this times one tree and multiplies."""
    explainer = shapiq.TreeExplainer(peer.estimators_[0], max_order=1, index="SV")
    timing = race({"shapiq": partial(explainer.explain, row)}, budget=0.3)["shapiq"]
    return timing.seconds * len(peer.estimators_)


def shap_values():
    columns = "rfcv", "one row alone", "shap", "YDF", "shapiq", "against shap", "against the best"
    table = Table("SHAP values, per row", "workload", *columns)
    for name in ["credit", "ames", "digits"]:
        train, test = load(name).split()
        own, peer, few = forest(rfcv, name), forest(ensemble, name), test.array[:16]
        contenders = {
            "rfcv": (own.shap_values, test.array),
            "alone": (own.shap_values, few[:1]),
            "shap": (shap.TreeExplainer(peer).shap_values, few),
            "ydf": (partial(ydf_shap, ydf_fit(train)()), few),
        }
        timings = race({key: partial(*call) for key, call in contenders.items()})
        seconds = {key: timings[key].seconds / len(rows) for key, (_, rows) in contenders.items()}
        seconds["shapiq"] = shapiq_seconds(peer, few[0])
        best = min(seconds["shap"], seconds["ydf"], seconds["shapiq"])
        ratios = times(seconds["shap"] / seconds["rfcv"]), table.ratio(best, seconds["rfcv"])
        table.row(name, *map(duration, seconds.values()), *ratios)
    table.show()


def ydf_shap(model, rows):
    return model.predict_shap(as_columns(rows), num_threads=N_THREADS)


def against(title, peer_name, contenders_by_workload):
    table = Table(title, "workload", "rfcv", peer_name, "speed-up")
    for name, (own, peer) in contenders_by_workload:
        own, peer = (timing.seconds for timing in race({"own": own, "peer": peer}).values())
        table.row(name, duration(own), duration(peer), table.ratio(peer, own))
    table.show()


def permutation():
    def contenders(name):
        test = held_out(name)
        options = {"scoring": "accuracy" if test.classify else "r2", "n_repeats": 5}
        calls = (
            forest(rfcv, name).permutation_importance,
            partial(inspection.permutation_importance, forest(ensemble, name)),
        )
        return name, [partial(call, test.array, test.y, **options) for call in calls]

    workloads = map(contenders, ["credit", "ames", "diamonds"])
    against("Permutation importance, 5 repeats", "scikit-learn", workloads)


def dependence():
    def contenders(name, column):
        test = held_out(name).rows(slice(2000))
        X, feature = test.array, test.frame.columns.index(column)
        own = partial(forest(rfcv, name).partial_dependence, X, feature)
        # scikit-learn's other method, "recursion", is not the mean over the rows of X.
        options = {"method": "brute", "custom_values": {feature: own()["value"].to_numpy()}}
        peer = partial(inspection.partial_dependence, forest(ensemble, name), X, [feature])
        return f"{name}, {column}", (own, partial(peer, **options))

    columns = {"credit": "Income", "ames": "Gr_Liv_Area", "diamonds": "carat"}
    against(
        "Partial dependence",
        "scikit-learn",
        map(contenders, columns, columns.values(), strict=False),
    )


def quantiles():
    def contenders(name):
        train, test = load(name).split()
        peer = quantile_forest.RandomForestQuantileRegressor(
            max_features=train.max_features, n_jobs=N_THREADS, random_state=0
        ).fit(train.array, train.y)
        calls = forest(rfcv, name, store_quantiles=True).predict_quantiles, peer.predict
        return name, [partial(call, test.array, LEVELS) for call in calls]

    against("Three quantiles", "quantile-forest", map(contenders, ["ames", "diamonds"]))


def coverage():
    table = Table("Held-out targets within the 90% interval, with defaults", "table", "covered")
    credit = load("credit").frame
    tables = {
        "ames (log price)": (load("ames").frame, load("ames").y),
        "diamonds (price)": (load("diamonds").frame, load("diamonds").y),
        "credit (price)": (credit.drop("Price"), credit["Price"].to_numpy()),
    }
    for name, (X, y) in tables.items():
        covered = []
        for train, test in rfcv.KFold().split(X):
            model = rfcv.RandomForestRegressor(store_quantiles=True).fit(X[train], y[train])
            low, high = model.predict_quantiles(X[test], [0.05, 0.95]).T
            covered.extend((low <= y[test]) & (y[test] <= high))
        table.row(name, f"{np.mean(covered):.1%}")
    table.show()


def explain():
    for part in shap_values, permutation, dependence, quantiles, coverage:
        part()

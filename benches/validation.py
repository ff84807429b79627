"""Cross-validation, tuning, splitters and metrics, beside scikit-learn's."""

from functools import partial

import numpy as np
import peers
import rfcv
from harness import Table, duration, race
from rfcv._scoring.scorer import Scorer
from sklearn import metrics, model_selection


def _compare(table, name, own, peer, budget=1.0):
    own, peer = race({"rfcv": own, "peer": peer}, budget).values()
    cells = duration(own.seconds), duration(peer.seconds), table.ratio(peer.seconds, own.seconds)
    table.row(name, *cells)


def cross_validation(workloads):
    table = Table(
        "10-fold cross-validation with training scores (rfcv adds out-of-bag scores)",
        *["workload", "rfcv", "scikit-learn over intelex", "ratio"],
    )
    # The rows are shuffled already, and scikit-learn cannot stratify the smallest tables.
    own_cv, peer_cv = rfcv.KFold(10, shuffle=False), model_selection.KFold(10)
    for workload in workloads:
        train = workload.split()[0]
        data = train.array, train.y
        own, peer = peers.forest("rfcv", train, oob_score=True), peers.forest("intelex", train)
        _compare(
            table,
            workload.name,
            lambda own=own, data=data: rfcv.cross_validate(own, *data, cv=own_cv).summary,
            partial(
                model_selection.cross_validate, peer, *data, cv=peer_cv, return_train_score=True
            ),
        )
    table.show()


def grid_search(workloads):
    table = Table(
        "A grid of 48 candidates, 5 folds", "workload", "rfcv", "scikit-learn over intelex", "ratio"
    )
    for workload in workloads:
        train = workload.split()[0]
        grid = {
            "max_features": [train.max_features, 2 * train.max_features],
            "max_depth": [4, 8, 16, None],
            "min_samples_split": [2, 5, 10],
            "n_estimators": [50, 100],
        }
        own = rfcv.GridSearchCV(peers.forest("rfcv", train), grid, cv=5)
        peer = model_selection.GridSearchCV(peers.forest("intelex", train), grid, cv=5)
        fits = [partial(search.fit, train.array, train.y) for search in (own, peer)]
        _compare(table, workload.name, *fits)
    table.show()


def splitters_and_metrics(n_rows):
    rng = np.random.default_rng(0)
    X, groups = np.empty((n_rows, 1), np.float32), rng.integers(10_000, size=n_rows)
    values = rng.normal(size=n_rows)
    guesses = values + rng.normal(size=n_rows)
    labels, positive = (values > 0).astype(np.int64), 1 / (1 + np.exp(-guesses))
    proba, predicted = np.column_stack([1 - positive, positive]), (guesses > 0).astype(np.int64)
    table = Table(f"Splitters and metrics, {n_rows:,} rows", "", "rfcv", "scikit-learn", "ratio")

    def consume(splitter, groups):
        return sum(len(train) + len(test) for train, test in splitter.split(X, labels, groups))

    for name, peer in [
        ("KFold", model_selection.KFold(shuffle=True)),
        ("StratifiedKFold", model_selection.StratifiedKFold(shuffle=True)),
        ("GroupKFold", model_selection.GroupKFold(shuffle=True)),
        ("StratifiedGroupKFold", model_selection.StratifiedGroupKFold(shuffle=True)),
        ("TimeSeriesSplit", model_selection.TimeSeriesSplit()),
        ("Holdout", model_selection.ShuffleSplit(1, test_size=0.25)),
    ]:
        by = groups if "Group" in name else None
        runs = [partial(consume, splitter, by) for splitter in (getattr(rfcv, name)(), peer)]
        _compare(table, f"`{name}`", *runs, 0.3)

    codes = labels.astype(np.uint32)
    for name, metric, arguments in [
        ("accuracy", metrics.accuracy_score, (labels, predicted)),
        ("f1", metrics.f1_score, (labels, predicted)),
        ("roc_auc", metrics.roc_auc_score, (labels, positive)),
        ("average_precision", metrics.average_precision_score, (labels, positive)),
        ("log_loss", metrics.log_loss, (labels, proba)),
        ("brier", metrics.brier_score_loss, (labels, positive)),
        ("rmse", metrics.root_mean_squared_error, (values, guesses)),
        ("r2", metrics.r2_score, (values, guesses)),
    ]:
        if arguments[0] is labels:
            own = partial(Scorer(name, [0, 1]).score, codes, proba)
        else:
            own = partial(Scorer(name, None).score, values, guesses[:, None])
        _compare(table, f"`{name}`", own, partial(metric, *arguments), 0.3)
    table.show()

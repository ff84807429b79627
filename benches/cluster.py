"""Two Dask workers of one thread each against two local threads."""

import time

import rfcv
import workloads
from distributed import Client, LocalCluster
from harness import N_THREADS, Table, duration

_TRIAL_TREES = 20


def _jobs(workload):
    """By name, calls that take a number of trees and a client, and return something to compare."""
    X, y = workload.frame, workload.y

    def forest(n_trees):
        kind = rfcv.RandomForestClassifier if workload.classify else rfcv.RandomForestRegressor
        return kind(n_trees, n_jobs=N_THREADS)

    def fit(n_trees, client):
        return forest(n_trees).fit(X, y, client=client, progress=False).oob_.predictions

    def validate(n_trees, client):
        return rfcv.cross_validate(forest(n_trees), X, y, client=client, progress=False).folds

    def search(n_trees, client):
        grid = {"max_features": [2, 4], "max_depth": [8, 16, None]}
        search = rfcv.GridSearchCV(forest(n_trees), grid)
        return search.fit(X, y, client=client, progress=False).results_

    return {"fit": fit, "cross_validate, 5 folds": validate, "GridSearchCV, 5 folds": search}


def _timed(job, n_trees, client):
    start = time.perf_counter()
    result = job(n_trees, client)
    return time.perf_counter() - start, result


def cluster_overhead(seconds=30.0, workload="gauss"):
    """Prints both times for each kind of job."""
    table = Table(f"Dask, on {workload}", "job", "trees", "2 threads", "2 workers", "time ratio")
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=N_THREADS, **settings) as cluster, Client(cluster) as client:
        client.run(lambda: rfcv.__version__)
        for name, job in _jobs(workloads.load(workload)).items():
            # The first call also pays for imports, so the size comes from the second.
            trial, _ = [_timed(job, _TRIAL_TREES, None) for _ in range(2)][1]
            n_trees = max(N_THREADS, round(_TRIAL_TREES * seconds / trial))
            local, expected = _timed(job, n_trees, None)
            spread, result = _timed(job, n_trees, client)
            if not result.equals(expected):
                raise AssertionError(f"{name} gave another result on the cluster")
            table.row(name, n_trees, duration(local), duration(spread), f"{spread / local:.2f}")
    table.show()

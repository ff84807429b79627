"""How time and memory grow. Each case runs in a process of its own; Linux only."""

import math
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import rfcv
from harness import N_THREADS, Table, duration, race, times


def _in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _cost(call, *arguments):
    """The seconds that a call takes, and its peak memory above what was in use before."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _resident("VmRSS"), time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start, _resident("VmHWM") - before


def _fit_cost(model, X, y):
    return _cost(model.fit, X, y)


def _megabytes(n_bytes):
    return f"{n_bytes / 1e6:,.0f} MB"


def peak_memory(workloads):
    import peers

    table = Table(
        "Peak memory of a fit, above the input", "workload", "rfcv", "scikit-learn", "ratio"
    )
    for workload in workloads:
        train = workload.split()[0]
        own, peer = (
            _in_fresh_process(_fit_cost, peers.forest(name, train), train.array, train.y)[1]
            for name in ("rfcv", "scikit-learn")
        )
        table.row(workload.name, _megabytes(own), _megabytes(peer), table.ratio(peer, own))
    table.show()


def _fit_and_predict_cost(model, train, test):
    """What `_cost` gives for the fit, and then the predictions' `Timing`."""
    cost = _cost(model.fit, *train)
    return *cost, race({"predict": partial(model.predict, test)}, budget=0.5)["predict"]


def sparse_text(workloads):
    import peers

    table = Table(
        "Sparse text: fit, 100 full trees (time, then held-out accuracy or R²)",
        *["workload", "rows × columns", "rfcv", "scikit-learn", "ratio"],
        *["peak memory", "scikit-learn's", "prediction, against scikit-learn"],
    )
    for workload in workloads:
        train, test = workload.split()
        data = (train.array, train.y), test.array
        seconds, peaks, predictions = zip(
            *[
                _in_fresh_process(_fit_and_predict_cost, peers.forest(name, train), *data)
                for name in ("rfcv", "scikit-learn")
            ],
            strict=True,
        )
        table.row(
            workload.name,
            "{:,} × {:,}".format(*train.array.shape),
            *[
                f"{duration(fit)} ({peers.score(test, predicted.result)})"
                for fit, predicted in zip(seconds, predictions, strict=True)
            ],
            table.ratio(seconds[1], seconds[0]),
            *map(_megabytes, peaks),
            times(predictions[1].seconds / predictions[0].seconds),
        )
    table.show()


def _synthetic(n_rows, n_features=10, n_classes=2, n_levels=0):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_features), np.float32)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 0.2 * rng.normal(size=n_rows)
    y = signal.argsort().argsort() * n_classes // n_rows
    if n_levels:
        X = pl.DataFrame(X).with_columns(
            level="L" + pl.Series(rng.integers(n_levels, size=n_rows)).cast(str)
        )
    return X, y


def _forest(n_trees):
    return rfcv.RandomForestClassifier(n_trees, n_jobs=N_THREADS)


def _synthetic_fit(n_trees, shape):
    return _cost(_forest(n_trees).fit, *_synthetic(**shape))


def _synthetic_validation(n_trees):
    return _cost(rfcv.cross_validate, _forest(n_trees), *_synthetic(20_000))


def scaling(largest):
    table = Table(
        "Growth: 4 trees on 10 columns", "rows", "time", "per n log₂ n", "memory", "per row"
    )
    for n_rows in (largest // 100, largest // 10, largest):
        seconds, n_bytes = _in_fresh_process(_synthetic_fit, 4, {"n_rows": n_rows})
        per_step = f"{seconds / n_rows / math.log2(n_rows) * 1e9:.1f} ns"
        table.row(
            f"{n_rows:,}",
            duration(seconds),
            per_step,
            _megabytes(n_bytes),
            f"{n_bytes / n_rows:.0f} B",
        )
    table.show()

    table = Table("Extreme shapes", "case", "time", "memory")
    cases = {
        "100,000 columns, 500 rows, 100 trees": (100, {"n_rows": 500, "n_features": 100_000}),
        "1,000 classes, 50,000 rows, 20 trees": (20, {"n_rows": 50_000, "n_classes": 1000}),
        "100,000 levels, 500,000 rows, 20 trees": (20, {"n_rows": 500_000, "n_levels": 100_000}),
    }
    costs = {name: _in_fresh_process(_synthetic_fit, *case) for name, case in cases.items()}
    for n_trees in 50, 500:
        name = f"`cross_validate`, 20,000 rows, {n_trees} trees"
        costs[name] = _in_fresh_process(_synthetic_validation, n_trees)
    for name, (seconds, n_bytes) in costs.items():
        table.row(name, duration(seconds), _megabytes(n_bytes))
    table.show()

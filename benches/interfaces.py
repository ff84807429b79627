"""What frames, expressions, out-of-bag scoring, threads and the import cost."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import peers
import polars as pl
import rfcv
from harness import N_THREADS, Table, duration, race, times


def _extra(timings, name, base):
    return f"{timings[name].seconds / timings[base].seconds - 1:+.0%}"


def overheads(workloads):
    table = Table(
        "Extra time: a raw frame over the same data as an array (and over plain integer codes)",
        *["workload", "fit", "predict", "expression over `predict`", "out-of-bag over `fit`"],
    )
    for workload in workloads:
        train, test = workload.split()
        # The same data: this array keeps the frame's missing values, and marks its levels.
        text = [index for index, dtype in enumerate(train.frame.dtypes) if dtype == pl.String]
        same = workload.frame.with_columns(pl.col(pl.String).rank("dense")).to_numpy(order="c")
        forest = partial(peers.forest, "rfcv", train)
        cases = {
            "frame": (forest(), train.frame, test.frame),
            "same": (forest(categorical_features=text or None), *np.split(same, [len(train.y)])),
            "codes": (forest(), train.array, test.array),
        }
        fits = {name: partial(model.fit, X, train.y) for name, (model, X, _) in cases.items()}
        fits["oob"] = partial(_fit_and_score, forest(oob_score=True), train.array, train.y)
        fits = race(fits, budget=2)
        predictions = {name: partial(model.predict, X) for name, (model, _, X) in cases.items()}
        predictions["expression"] = partial(test.frame.select, cases["frame"][0].predict_expr())
        predictions = race(predictions, budget=0.5)
        table.row(
            workload.name,
            *[
                f"{_extra(t, 'frame', 'same')} ({_extra(t, 'frame', 'codes')})"
                for t in (fits, predictions)
            ],
            _extra(predictions, "expression", "frame"),
            _extra(fits, "oob", "codes"),
        )
    table.show()


def _fit_and_score(model, X, y):
    return model.fit(X, y).oob_score_


def threads(workloads):
    table = Table(
        "Two threads against one (serial share: the time that the second core stands idle)",
        *["workload", "speed-up", "serial share"],
    )
    for workload in workloads:
        train = workload.split()[0]

        def fit(n_jobs, train=train):
            start, busy = time.perf_counter(), time.process_time()
            peers.forest("rfcv", train, n_jobs=n_jobs).fit(train.array, train.y)
            return 2 * (time.perf_counter() - start) / (time.process_time() - busy) - 1

        one, two = race({n_jobs: partial(fit, n_jobs) for n_jobs in (1, 2)}, budget=3).values()
        table.row(workload.name, times(one.seconds / two.seconds, 2), f"{two.result:.1%}")
    table.show()


def threads_in_one_tree(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 10), np.float32)
    y = X[:, 0] * np.sin(6 * X[:, 1]) + X[:, 2] + rng.normal(0, 0.3, n_rows)
    table = Table(f"One full tree on {n_rows:,} × 10", "task", "one thread", "two", "speed-up")
    for task, tree, target in [
        ("regression", rfcv.DecisionTreeRegressor, y),
        ("classification", rfcv.DecisionTreeClassifier, y > 0.5),
    ]:
        fits = {n_jobs: partial(tree(n_jobs=n_jobs).fit, X, target) for n_jobs in (1, 2)}
        one, two = (timing.seconds for timing in race(fits, budget=4).values())
        table.row(task, duration(one), duration(two), times(one / two, 2))
    table.show()


def other_models(workloads):
    table = Table(
        "Prediction by the other models, as a multiple of a default forest's time",
        *["workload", "model", "trees", "array", "frame", "expression", "one row"],
    )
    for workload in workloads:
        train, test = workload.split()
        task = "Classifier" if train.classify else "Regressor"
        kinds = {"forest": {}, "extra trees": {}, "auto forest": {}}
        kinds |= {"calibrated": {"calibrate": True}} if train.classify else {}
        names = {"extra trees": "ExtraTrees", "auto forest": "AutoForest"}
        for kind, settings in kinds.items():
            model = partial(getattr(rfcv, names.get(kind, "RandomForest") + task), **settings)
            coded, raw = (
                model(n_jobs=N_THREADS).fit(X, train.y) for X in (train.array, train.frame)
            )
            calls = {
                "array": partial(coded.predict, test.array),
                "frame": partial(raw.predict, test.frame),
                "expression": partial(test.frame.select, raw.predict_expr()),
                "one row": partial(coded.predict, test.array[:1]),
            }
            seconds = np.array([timing.seconds for timing in race(calls, 0.2).values()])
            if kind == "forest":
                plain = seconds
            else:
                n_trees = f"{coded._require_fitted().forest.n_trees:,}"
                table.row(workload.name, kind, n_trees, *map(times, seconds / plain))
    table.show()


def import_time():
    code = "import time, numpy, polars; t = time.perf_counter(); import rfcv;"
    code += "print(time.perf_counter() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"\n`import rfcv` adds {duration(seconds)} to polars and NumPy.")

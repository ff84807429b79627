"""What frames, expressions, out-of-bag scoring, threads and the import cost."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import peers
import polars as pl
from harness import Table, duration, race, times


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


def import_time():
    code = "import time, numpy, polars; t = time.perf_counter(); import rfcv;"
    code += "print(time.perf_counter() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"\n`import rfcv` adds {duration(seconds)} to polars and NumPy.")

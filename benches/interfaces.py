"""What frames, expressions, out-of-bag scoring, threads and the import cost."""

import subprocess
import sys
import time
from functools import partial

import peers
import polars as pl
from harness import Table, duration, race, times


def _extra(timings, name, base):
    return f"{timings[name].seconds / timings[base].seconds - 1:+.0%}"


def overheads(workloads):
    table = Table(
        "Extra time over a ready array (the expression: over `predict` on the frame)",
        *["workload", "fit on the frame", "out-of-bag", "predict on the frame", "expression"],
    )
    for workload in workloads:
        train, test = workload.split()
        # The same data: the array keeps the frame's missing values, and marks its levels.
        text = [index for index, dtype in enumerate(train.frame.dtypes) if dtype == pl.String]
        coded = workload.frame.with_columns(pl.col(pl.String).rank("dense")).to_numpy(order="c")
        train_array, test_array = coded[: len(train.y)], coded[len(train.y) :]
        on_array = partial(peers.forest, "rfcv", train, categorical_features=text or None)
        array_model, frame_model = on_array(), peers.forest("rfcv", train)
        fits = race(
            {
                "array": partial(array_model.fit, train_array, train.y),
                "frame": partial(frame_model.fit, train.frame, train.y),
                "oob": partial(_fit_and_score, on_array(oob_score=True), train_array, train.y),
            },
            budget=2,
        )
        predictions = race(
            {
                "array": partial(array_model.predict, test_array),
                "frame": partial(frame_model.predict, test.frame),
                "expression": partial(test.frame.select, frame_model.predict_expr()),
            },
            budget=0.5,
        )
        table.row(
            workload.name,
            *[_extra(fits, name, "array") for name in ("frame", "oob")],
            _extra(predictions, "frame", "array"),
            _extra(predictions, "expression", "frame"),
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

"""Fitting, prediction and saved size, beside the peers."""

import itertools
import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import Table, duration, race, times
from rfcv import _core

# intelex uses AVX-512 on Intel's processors only, so where rfcv has it, it is also timed without.
_AVX2_COLUMN = ["with AVX2"] * ("avx512" in _core.instruction_levels())


def fit_and_predict(workloads):
    """One pass over the workloads fills four tables, since scikit-learn's fits take minutes."""
    fits = Table(
        "Fit, 100 full trees (time, then held-out accuracy or R²)",
        *["workload", "rows × columns", "rfcv", "intelex", "scikit-learn"],
        *["against intelex", *_AVX2_COLUMN, "against scikit-learn"],
    )
    batches = Table(
        "Batch prediction",
        *[
            "workload",
            "rows",
            "rfcv",
            "intelex",
            "onnxruntime",
            "against the faster",
            *_AVX2_COLUMN,
        ],
    )
    rows = Table("One NumPy row", "workload", "rfcv", "onnxruntime", "ratio")
    sizes = Table("Saved size", "workload", "rfcv", "scikit-learn's pickle", "ratio")
    for workload in workloads:
        train, test = workload.split()
        models = {name: peers.forest(name, train) for name in peers.LIBRARIES}
        fit = race(_with_avx2({n: partial(m.fit, train.array, train.y) for n, m in models.items()}))
        scores = {name: peers.score(test, m.predict(test.array)) for name, m in models.items()}
        fits.row(
            workload.name,
            "{:,} × {:,}".format(*train.array.shape),
            *[f"{duration(fit[name].seconds)} ({scores[name]})" for name in models],
            fits.ratio(fit["intelex"].seconds, fit["rfcv"].seconds),
            *_avx2_ratio(fit, fit["intelex"].seconds),
            times(fit["scikit-learn"].seconds / fit["rfcv"].seconds),
        )
        session = peers.onnx_session(models["scikit-learn"])
        _predict(batches, test, models, session)
        _predict_one_row(rows, test, models["rfcv"], session)
        _save(sizes, workload.name, models)
    for table in fits, batches, rows, sizes:
        table.show()


def _with_avx2(contenders):
    def at_avx2():
        with peers.instruction_level("avx2"):
            return contenders["rfcv"]()

    return contenders | ({"avx2": at_avx2} if _AVX2_COLUMN else {})


def _avx2_ratio(timings, peer_seconds):
    return [times(peer_seconds / timings["avx2"].seconds) for _ in _AVX2_COLUMN]


def _predict(table, test, models, session):
    contenders = {name: partial(models[name].predict, test.array) for name in ["rfcv", "intelex"]}
    contenders["onnxruntime"] = partial(session.run, None, {"x": test.array})
    timings = race(_with_avx2(contenders), budget=0.5)
    exported = timings["onnxruntime"].result[0]
    exported = exported.argmax(1) if test.classify else exported[:, 0]
    agreement = np.isclose(exported, models["scikit-learn"].predict(test.array), rtol=0.02).mean()
    assert agreement > 0.95, "the ONNX model is not scikit-learn's"
    fastest = min(timings["intelex"].seconds, timings["onnxruntime"].seconds)
    table.row(
        test.name,
        f"{len(test.y):,}",
        *[duration(timings[name].seconds) for name in contenders],
        table.ratio(fastest, timings["rfcv"].seconds),
        *_avx2_ratio(timings, fastest),
    )


def _predict_one_row(table, test, model, session):
    # Different rows, so that neither the cache nor the branch predictor learns one path.
    rows = list(itertools.islice(test.array[:, None], 2000))
    timings = race(
        {
            "rfcv": lambda: [model.predict(row) for row in rows],
            "onnxruntime": lambda: [session.run(None, {"x": row}) for row in rows],
        },
        budget=0.3,
    )
    own, peer = (timing.seconds / len(rows) for timing in timings.values())
    table.row(test.name, duration(own), duration(peer), table.ratio(peer, own))


def _save(table, name, models):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.rfcv")
        models["rfcv"].save(path)
        own = path.stat().st_size
    peer = len(pickle.dumps(models["scikit-learn"]))
    table.row(name, f"{own / 1e6:.3g} MB", f"{peer / 1e6:.4g} MB", table.ratio(peer, own))


def compiled_peer(workloads):
    """Compiling takes about a minute for each 100,000 nodes, so this has a few small forests."""
    table = Table("Batch prediction beside tl2cgen", "workload", "rfcv", "tl2cgen", "ratio")
    for workload in workloads:
        train, test = workload.split()
        own, peer = (
            peers.forest(name, train).fit(train.array, train.y) for name in ("rfcv", "scikit-learn")
        )
        calls = {"rfcv": own.predict, "tl2cgen": peers.tl2cgen_predict(peer)}
        own, peer = race({n: partial(call, test.array) for n, call in calls.items()}).values()
        cells = duration(own.seconds), duration(peer.seconds)
        table.row(workload.name, *cells, table.ratio(peer.seconds, own.seconds))
    table.show()


def other_peers(workloads):
    table = Table(
        "Fit beside ranger and YDF", "workload", "rfcv", "ranger", "YDF", "against the faster"
    )
    for workload in workloads:
        train, test = workload.split()
        model = peers.forest("rfcv", train)
        own, ydf = race(
            {"rfcv": partial(model.fit, train.array, train.y), "YDF": peers.ydf_fit(train)}
        ).values()
        ranger_seconds, ranger_predictions = peers.ranger_forest(train, test)
        ydf_predict = ydf.result.predict_class if test.classify else ydf.result.predict
        results = [
            (own.seconds, model.predict(test.array)),
            (ranger_seconds, ranger_predictions),
            (ydf.seconds, ydf_predict(peers.as_columns(test.array)).astype(test.y.dtype)),
        ]
        table.row(
            workload.name,
            *[f"{duration(seconds)} ({peers.score(test, y)})" for seconds, y in results],
            table.ratio(min(ranger_seconds, ydf.seconds), own.seconds),
        )
    table.show()

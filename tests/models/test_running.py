"""Threads, processes, seeds, interruptions and progress."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import RandomForestClassifier, RandomForestRegressor, _core, _runtime

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")

rng = np.random.default_rng(0)
X = rng.normal(size=(2500, 5))
Y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=2500)
WEIGHTS = rng.uniform(0.1, 5, 2500)
FRAME = pl.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X)).with_columns(
    coarse=(3 * X[:, 1]).round(), level="L" + pl.Series(rng.integers(80, size=2500)).cast(pl.String)
)

CASES = {
    "two classes": (RandomForestClassifier, {}, (X, Y > 0)),
    "entropy": (RandomForestClassifier, {"criterion": "entropy"}, (FRAME, Y.round(), WEIGHTS)),
    "gini": (RandomForestClassifier, {"min_samples_leaf": 3}, (FRAME, Y.round(), WEIGHTS)),
    "regression": (RandomForestRegressor, {}, (X, Y)),
    "weighted regression": (RandomForestRegressor, {}, (FRAME, Y, WEIGHTS)),
}


def all_bits(case, n_jobs=None):
    kind, params, data = CASES[case]
    forest = kind(9, n_jobs=n_jobs, **params).fit(*data)
    predict = getattr(forest, "predict_proba", forest.predict)
    arrays = [
        predict(data[0]),
        predict(data[0][:1]),
        forest.apply(data[0]),
        forest.feature_importances_,
        forest.oob_.predictions.to_numpy(),
        forest.oob_.curve.to_numpy(),
        np.array(list(forest.oob_.metrics.values()), float),
    ]
    return [array.tobytes() for array in arrays]


def run_python(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("case", CASES)
def test_same_bits_on_any_number_of_threads(case):
    assert all_bits(case, 1) == all_bits(case, 2) == all_bits(case, 7)


@pytest.mark.parametrize("case", CASES)
def test_same_bits_at_every_instruction_level(case):
    best, *others = _core.instruction_levels()
    if not others:
        pytest.skip("this processor has one level, which the core's frozen hashes check")
    expected = all_bits(case)
    try:
        for level in others:
            _core.use_instruction_level(level)
            assert all_bits(case) == expected, level
    finally:
        _core.use_instruction_level(best)


def test_python_threads_share_a_model():
    model = RandomForestRegressor(8).fit(X, Y)
    expected = model.predict(X)

    def work(index):
        return (model.fit(X, Y) if index % 4 == 0 else model).predict(X)

    with ThreadPoolExecutor(4) as pool:
        for predicted in pool.map(work, range(16)):
            np.testing.assert_array_equal(predicted, expected)


@on_linux
def test_a_forked_child_fits_the_same_forest():
    same, polars_calls = run_python("""
        import multiprocessing, sys, numpy as np, rfcv

        X = np.random.default_rng(0).normal(size=(3000, 4))
        y = np.where(X[:, 0] > 0, "a", "b")

        def work():
            calls = []
            sys.setprofile(lambda frame, *_: calls.append(frame.f_globals["__name__"]))
            forest = rfcv.RandomForestClassifier(8, n_jobs=2).fit(X, y)
            found = forest.predict(X).tolist(), forest.predict_proba(X).tolist(), forest.oob_score_
            sys.setprofile(None)
            return found, sum(name.startswith("polars") for name in calls)

        in_parent = work()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(work).get(60) == in_parent, in_parent[1])
    """)
    assert (same, polars_calls) == ("True", "0")


@on_linux
def test_ctrl_c_stops_one_huge_tree_and_leaves_the_model_as_it_was():
    # Processor time, unlike the clock, does not depend on what else the machine is doing.
    busy_after_signal, prediction = run_python("""
        import os, signal, threading, time, numpy as np, rfcv

        signal.signal(signal.SIGINT, signal.default_int_handler)
        tree, n_rows, seconds = rfcv.DecisionTreeClassifier(n_jobs=1), 1000, 0
        # Under emulation, the first fit spends its time in translating code.
        tree.fit(np.arange(n_rows)[:, None], np.arange(n_rows) % 2)
        # However fast a fit is, find a table on which it would far outlast the signal.
        while seconds < 0.6:
            n_rows += n_rows // 3
            rows, start = np.arange(n_rows), time.process_time()
            tree.fit(rows[:, None], rows % 2)
            seconds = time.process_time() - start
        tree.fit([[0], [1]], ["no", "yes"])
        due, sent = time.process_time() + seconds / 4, []

        def interrupt():
            while time.process_time() < due:
                time.sleep(0.005)
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            tree.fit(rows[:, None], rows % 2)
        except KeyboardInterrupt:
            print(time.process_time() - sent[0], *tree.predict([[1]]))
    """)
    assert float(busy_after_signal) < 0.2
    assert prediction == "yes"


@on_linux
@pytest.mark.parametrize("expression", ["predict_expr()", "predict_quantiles_expr(0.5)"])
def test_ctrl_c_stops_a_streaming_query_within_its_batch(expression):
    [busy_after_signal] = run_python(f"""
        import os, signal, threading, time

        signal.signal(signal.SIGINT, signal.default_int_handler)
        import numpy as np, polars as pl, rfcv

        frame = pl.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)), ["x", "y"])
        forest = rfcv.RandomForestRegressor(5000, store_quantiles=True).fit(frame[:300], "y")
        # However fast a prediction is, take enough rows for about ten seconds of it.
        expression = forest.{expression}
        frame.select(expression)
        start = time.process_time()
        frame.select(expression)
        n_rows = int(10 * len(frame) / (time.process_time() - start))
        query, sent = frame.sample(n_rows, with_replacement=True).lazy().select(expression), []

        def interrupt():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Timer(0.4, interrupt).start()
        try:
            try:
                query.collect(engine="streaming")
            finally:
                # polars and Python each raise a KeyboardInterrupt, and this takes the second.
                time.sleep(0)
        except KeyboardInterrupt:
            print(time.process_time() - sent[0])
    """)
    assert float(busy_after_signal) < 0.5


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = RandomForestRegressor(3).fit(X, Y)
    expected = model.predict(X), model.oob_score_
    with pytest.raises(ValueError, match="max_samples"):
        model.set_params(max_samples=200).fit(X[:100, :2], Y[:100])
    np.testing.assert_equal((model.predict(X), model.oob_score_), expected)


@pytest.mark.parametrize("n_estimators", [10**12, 10**30])
def test_absurdly_many_trees_are_refused(n_estimators):
    with pytest.raises(ValueError, match="n_estimators"):
        RandomForestRegressor(n_estimators).fit(X, Y)


@on_linux
def test_a_job_too_large_for_memory_is_a_memory_error():
    outcomes = run_python("""
        import resource, numpy as np, rfcv

        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(50_000, 2)), rng.normal(size=50_000)
        small = rfcv.RandomForestRegressor(2000, n_jobs=2).fit(X[:50], y[:50])
        many = rfcv.DecisionTreeClassifier(max_depth=1).fit(X[:9000], np.arange(9000) // 3)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, resource.RLIM_INFINITY))
        for job in (
            lambda: rfcv.RandomForestRegressor(100_000, n_jobs=2).fit(X, y),
            lambda: small.fit(np.broadcast_to(X[:, :1], (50_000, 20_000)), y),
            lambda: small.apply(X),
            lambda: many.predict_proba(X),
        ):
            try:
                job()
            except MemoryError:
                print("refused")
        print(len(small.predict(X[:7])))
    """)
    assert outcomes == ["refused"] * 4 + ["7"]


def test_optional_packages_are_not_imported():
    imported = run_python("""
        import sys, rfcv

        tosses = rfcv.datasets.coin_toss(50)
        forest = rfcv.RandomForestClassifier(3).fit(tosses, "response")
        forest.predict(tosses), forest.oob_.predictions, repr(forest)
        try:
            rfcv.RandomForestClassifier().predict(tosses)
        except ValueError:
            print(*sys.modules)
    """)
    assert "rfcv" in imported
    assert not {"sklearn", "pandas", "scipy", "matplotlib", "dask", "tqdm"} & set(imported)
    assert not {"rfcv.plot", "rfcv._validation"} & set(imported)


def test_seeds():
    def predictions(random_state):
        forest = RandomForestRegressor(2, random_state=random_state)
        return forest.fit(X[:100], Y[:100]).predict(X[:100]).tobytes()

    assert predictions(1) == predictions(np.int64(1)) != predictions(2**64 - 1)
    assert predictions(None) != predictions(None)
    for generator in (np.random.RandomState, np.random.default_rng):
        assert predictions(generator(1)) == predictions(generator(1)) != predictions(generator(2))


def test_negative_n_jobs_counts_back_from_every_core():
    every = _runtime.thread_count(None)
    assert [_runtime.thread_count(n) for n in (-1, -2, -(10**6), 3)] == [
        every,
        max(every - 1, 1),
        1,
        3,
    ]


@on_linux
def test_the_default_thread_count_follows_the_affinity_mask():
    core = min(os.sched_getaffinity(0))
    script = f"""
        import os
        os.sched_setaffinity(0, [{core}])
        from rfcv._runtime import thread_count
        print(thread_count(None))
    """
    assert run_python(script) == ["1"]


@pytest.mark.parametrize(
    ("progress", "is_terminal", "quiet_seconds", "is_shown"),
    [
        (True, False, 1e9, True),
        (False, True, 0, False),
        ("auto", True, 0, True),
        ("auto", True, 1e9, False),
        ("auto", False, 0, False),
    ],
)
def test_when_a_bar_is_shown(capsys, monkeypatch, progress, is_terminal, quiet_seconds, is_shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(_runtime, "_QUIET_SECONDS", quiet_seconds)
    rfcv.RandomForestRegressor(7).fit(X[:50], Y[:50], progress=progress)
    shown = capsys.readouterr().err
    assert ("/7" in shown) == is_shown
    assert ("7/7" in shown) or progress is not True


@pytest.mark.parametrize("progress", ["auto", True])
def test_stderr_need_only_write(monkeypatch, progress):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append, flush=lambda: None))
    RandomForestRegressor(7).fit(X[:50], Y[:50], progress=progress)
    assert ("7/7" in "".join(written)) == (progress is True)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_call_does_not_wait_for_another_threads_fit(n_jobs):
    model = RandomForestRegressor(20, n_jobs=n_jobs)
    source = _core.Source.from_array(X, _core.Layout(["number"] * 5, [False] * 5))
    dataset = _core.Dataset(source, Y, None, None, None, 1)
    endless = _core.Params(task="regression", model="forest", n_estimators=100_000, max_depth=4)
    reports = []

    def report(n_grown):
        """A second report comes only if the long fit outlasts the calls made in the first."""
        if reports:
            raise InterruptedError
        reports.append(model.fit(X, Y).predict(X))

    with pytest.raises(InterruptedError):
        _core.grow_trees(dataset, endless, None, (0, endless.n_trees), n_jobs, report)

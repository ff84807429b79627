"""Jobs raise MemoryError when memory is short, and take no more than their results need."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rfcv import _core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")

PRELUDE = """
import pickle, resource, numpy as np, rfcv

rng = np.random.default_rng(0)
X, y = rng.normal(size=(200_000, 8)), rng.normal(size=200_000)

def forest(n_trees, kind=rfcv.RandomForestRegressor, **params):
    return kind(n_trees, oob_score=False, n_jobs=2, **params)

def attempt(megabytes, job):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, resource.RLIM_INFINITY))
    try:
        job()
        print("done")
    except MemoryError:
        print("refused")
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

small = forest(3).fit(X[:5000], y[:5000])
"""


def outcomes(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_memory_that_is_in_use_is_not_promised():
    lines = Path("/proc/meminfo").read_text().splitlines()
    sizes = {line.split(":")[0]: 1024 * int(line.split()[1]) for line in lines}
    # Linux would grant a reservation of this size.
    with pytest.raises(MemoryError, match="more than is available; ask for less"):
        _core.ensure_memory(sizes["MemTotal"] + sizes["SwapTotal"] - 2**20, "ask for less")


def test_very_many_trees_are_refused():
    found = outcomes("""
        for megabytes in (30, 400, 700):
            attempt(megabytes, lambda: forest(10**6).fit(X[:4], y[:4]))
        many = forest(200_000)
        attempt(300, lambda: rfcv.cross_validate(many, X[:8], y[:8], cv=2, keep_models=True))
        saved = pickle.dumps(many.fit(X[:4], y[:4]))
        attempt(50, lambda: pickle.loads(saved))
        attempt(8, lambda: pickle.dumps(many))
    """)
    assert found == ["refused"] * 6


def test_histograms_of_thousands_of_classes_are_counted():
    found = outcomes("""
        model = forest(2, rfcv.RandomForestClassifier, max_depth=1, max_features=None)
        attempt(70, lambda: model.fit(X.reshape(-1, 40)[:18_000], np.arange(18_000) // 3))
    """)
    assert found == ["refused"]


def test_permutation_importance_needs_no_more_memory_for_more_repeats():
    found = outcomes("""
        for megabytes in (8, 30, 60):
            attempt(megabytes, lambda: small.permutation_importance(X, y))
        tree = rfcv.DecisionTreeRegressor(max_depth=1, n_jobs=2).fit(X[:9, :1], y[:9])
        attempt(100, lambda: tree.permutation_importance(X[:, :1], y, n_repeats=150))
    """)
    assert found == ["refused"] * 3 + ["done"]


def test_the_top_of_a_large_tree_needs_little_memory():
    found = outcomes("""
        tree = rfcv.DecisionTreeClassifier().fit(X[:30_000, :2], rng.integers(1000, size=30_000))
        small.estimators_[0].export_text()
        attempt(200, tree.nodes)
        attempt(200, lambda: (tree.export_text(max_depth=2), tree._repr_html_()))
    """)
    assert found == ["refused", "done"]

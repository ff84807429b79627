"""`client=`, on worker processes of this machine."""

import _thread
import dataclasses
import functools
import gc
import os
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import rfcv
import sklearn
from rfcv import GridSearchCV, RandomForestClassifier, RandomForestRegressor, _core, cross_validate
from rfcv._dask import Cluster, _CallerSettings
from rfcv._fit import Problem
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def busy_workers(client):
    def is_busy(dask_worker):
        return any("share" not in str(task.key) for task in dask_worker.state.executing)

    return sum(client.run(is_busy).values())


def assert_same(ours, expected):
    assert ours.folds.equals(expected.folds)
    assert ours.predictions.equals(expected.predictions)
    assert str(ours) == str(expected)


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("kind", [RandomForestClassifier, rfcv.ExtraTreesClassifier])
def test_a_forest_is_the_same_bits(client, plants, capsys, kind, calibrate):
    roles = {"groups": pl.int_range(pl.len()) // 3, "sample_weight": pl.int_range(pl.len()) % 4}
    params = {"bootstrap": True, "oob_score": True, "calibrate": calibrate}
    local, spread = (
        kind(21, features=pl.selectors.all(), **params).fit(
            plants.lazy(), "kind", client=each, progress=each is not None, **roles
        )
        for each in (None, client)
    )
    assert np.array_equal(spread.apply(plants), local.apply(plants))
    assert np.array_equal(spread.predict_proba(plants), local.predict_proba(plants))
    assert spread.oob_.predictions.equals(local.oob_.predictions)
    assert "21/21" in capsys.readouterr().err


def test_an_auto_forest_is_the_same_bits(client, plants):
    local, spread = (
        rfcv.AutoForestClassifier().fit(plants, "kind", client=each) for each in (None, client)
    )
    assert np.array_equal(spread.predict_proba(plants), local.predict_proba(plants))
    assert spread.candidates_.equals(local.candidates_)
    ours, expected = (cross_validate(local, plants, "kind", cv=3, client=c) for c in (client, None))
    assert_same(ours, expected)


@pytest.mark.parametrize("cv", [3, 20, rfcv.Holdout()], ids=str)
def test_cross_validation_is_the_same_bits(client, plants, cv):
    # Whichever fold holds out the first row lacks its class.
    plants = plants.with_columns(plants["kind"].scatter(0, "alga"))
    model = RandomForestClassifier(n_estimators=9)
    local, spread = (
        cross_validate(model, plants, "kind", cv=cv, keep_models=True, client=each)
        for each in (None, client)
    )
    assert_same(spread, local)
    assert spread.models[0].oob_.metrics == local.models[0].oob_.metrics


def test_a_fold_grown_in_ranges_may_lack_a_class(client, plants):
    by_kind = np.argsort(plants["kind"].to_numpy(), kind="stable")
    cv, model = [(by_kind[120:], by_kind[:120])], RandomForestClassifier(n_estimators=5)
    assert_same(*(cross_validate(model, plants, "kind", cv=cv, client=c) for c in (client, None)))


def test_a_comparison_of_every_kind_of_model_is_the_same_bits(client, houses):
    class Median:
        def fit(self, X, y):
            self.median = np.median(y)

        def predict(self, X):
            return np.full(len(X), self.median)

    models = {
        "forest": RandomForestRegressor(n_estimators=6),
        "pruned": rfcv.DecisionTreeRegressor(cp="best", cp_cv=3),
        "tuned": GridSearchCV(rfcv.DecisionTreeRegressor(), {"max_depth": [1, 4]}),
        "foreign": Median(),
    }
    scoring = {"worst": rfcv.Metric(lambda y, p: np.abs(y - p).max(), greater_is_better=False)}
    local, spread = (
        rfcv.compare(
            models, houses[:150], "price", cv=2, scoring=scoring, test=houses[150:], client=each
        )
        for each in (None, client)
    )
    assert spread.summary.equals(local.summary)


@pytest.mark.parametrize("cv", [3, "oob"])
def test_a_search_is_the_same_bits_and_sends_its_data_once(client, houses, cv, monkeypatch):
    sent = []
    reduce = Problem.__reduce__
    monkeypatch.setattr(Problem, "__reduce__", lambda self: sent.append(self) or reduce(self))
    grid = {"max_depth": [2, None], "max_features": [1, 2], "n_estimators": [5, 9]}
    local, spread = (
        GridSearchCV(RandomForestRegressor(), grid, cv=cv, select="one_se").fit(
            houses, "price", client=each
        )
        for each in (None, client)
    )
    assert spread.results_.equals(local.results_)
    assert np.array_equal(spread.predict(houses), local.predict(houses))
    assert len(sent) == 1


def test_the_bootstrap_and_a_learning_curve_are_the_same_bits(client, houses):
    tree = rfcv.DecisionTreeRegressor()
    for function in (rfcv.bootstrap_error, rfcv.learning_curve):
        assert function(tree, houses, "price", client=client).equals(
            function(tree, houses, "price")
        )


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(5, store_quantiles=True),
        rfcv.DecisionTreeRegressor(cp="best"),
        GridSearchCV(RandomForestRegressor(5), {"max_depth": [1, 4]}),
    ],
    ids=["forest", "tree", "search"],
)
def test_a_fitted_model_survives_being_an_argument_of_a_task(client, houses, model):
    """Dask rebuilds an argument that is a dataclass from its fields, which lack the trees."""
    import dask

    def describe(model):
        return str(model), model.predict(houses).tolist(), repr(getattr(model, "oob_", None))

    expected = describe(model.fit(houses, "price"))
    assert client.submit(describe, model).result() == expected
    assert client.compute(dask.delayed(describe)(model)).result() == expected
    assert describe(dask.delayed(model).compute(scheduler="synchronous")) == expected


def test_a_call_leaves_nothing_on_the_cluster(client):
    gc.collect()
    gc.disable()
    try:
        tosses = rfcv.datasets.coin_toss(20_000)
        cross_validate(RandomForestClassifier(20), tosses, "response", cv=2, client=client)
        wait_until(lambda: not client.cluster.scheduler.tasks)
    finally:
        gc.enable()


def test_an_error_on_a_worker_arrives_as_it_is(client, houses):
    scoring = {"broken": rfcv.Metric(lambda y_true, y_pred: 1 // 0, greater_is_better=True)}
    with pytest.raises(ZeroDivisionError):
        cross_validate(RandomForestRegressor(5), houses, "price", scoring=scoring, client=client)


def test_tasks_run_under_the_callers_scikit_learn_settings(client, houses):
    weights = np.arange(200) % 3 + 1
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True),
            Ridge(100).set_fit_request(sample_weight=False),
        )
        local, spread = (
            cross_validate(model, houses, "price", sample_weight=weights, client=each)
            for each in (None, client)
        )
    assert_same(spread, local)


def test_warnings_reach_the_caller_and_meet_its_filters(client, houses):
    def said(client, **ignored):
        with warnings.catch_warnings(record=True, action="always") as caught:
            warnings.filterwarnings("ignore", **ignored)
            cross_validate(Lasso(1e-9, max_iter=1), houses, "price", cv=3, client=client)
        return [(each.category, str(each.message), each.filename) for each in caught]

    local = said(None, category=ResourceWarning)
    assert [category for category, *_ in local] == [ConvergenceWarning] * 3
    assert said(client, category=ResourceWarning) == local
    assert said(client, module="sklearn") == []


def test_a_warning_about_the_table_comes_once_and_points_at_the_caller(client, houses):
    with pytest.warns(UserWarning, match="copy of") as caught:
        RandomForestRegressor(9).fit(houses, houses["price"].to_numpy(), client=client)
    assert [each.filename for each in caught] == [__file__]


def test_rfcvs_own_warnings_within_a_task_reach_the_caller(client, houses):
    model = make_pipeline(RandomForestRegressor(2))
    with pytest.warns(rfcv.DataWarning, match="copy of") as caught:
        cross_validate(model, houses, houses["price"].to_numpy(), cv=2, client=client)
    assert len(caught) == 2


def test_tasks_that_overlap_keep_their_own_warnings():
    elsewhere, both = (
        dataclasses.replace(_CallerSettings.here(), process=None),
        threading.Barrier(2),
    )

    def task(text):
        with elsewhere.applied() as warned:
            both.wait()
            warnings.warn(text, stacklevel=1)
            both.wait()
        return [each.text for each in warned]

    before = warnings.showwarning, list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(task, "ab")) == [["a"], ["b"]]
    assert (warnings.showwarning, warnings.filters) == before


def cluster_in_this_process(n_workers):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=False,
        host="tcp://127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def test_after_a_cluster_in_this_process_calls_still_do_not_wait_for_each_other(houses):
    model = RandomForestRegressor(20, n_jobs=1)
    with (
        cluster_in_this_process(1) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        expected = model.fit(houses, "price", client=client).predict(houses)
    X, y = houses.drop("price").to_numpy(), houses["price"].to_numpy()
    layout = _core.Layout(["number"] * 2, [False] * 2)
    dataset = _core.Dataset(_core.Source.from_array(X, layout), y, None, None, None, 1)
    endless, reports = _core.Params(task="regression", model="forest", n_estimators=100_000), []

    def report(n_grown):
        """A second report comes only if the long fit outlasts the call made in the first."""
        if reports:
            raise InterruptedError
        reports.append(model.fit(X, y).predict(X))

    with pytest.raises(InterruptedError):
        _core.grow_trees(dataset, endless, None, (0, endless.n_trees), 1, report)
    assert np.array_equal(reports[0], expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda *data, client: RandomForestRegressor(40).fit(*data, client=client),
        functools.partial(cross_validate, RandomForestRegressor(8), cv=20),
        functools.partial(cross_validate, RandomForestRegressor(8), cv=rfcv.Holdout()),
    ],
    ids=["fit", "folds", "holdout"],
)
def test_there_are_tasks_for_workers_that_join_late(houses, call):
    with (
        cluster_in_this_process(0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        called = pool.submit(call, houses, "price", client=client)
        try:
            wait_until(
                lambda: sum(type(key) is tuple for key in list(cluster.scheduler.tasks)) >= 8
            )
        finally:
            cluster.scale(2)
        called.result()


def test_a_worker_with_another_version_is_refused(client, houses):
    def claim(version):
        import rfcv

        rfcv.__version__ = version

    worker = next(iter(client.nthreads()))
    client.run(claim, "0.0.0", workers=[worker])
    try:
        with pytest.raises(ValueError, match=f"{worker} has rfcv 0.0.0, but this process"):
            RandomForestRegressor().fit(houses, "price", client=client)
    finally:
        client.run(claim, rfcv.__version__)


def test_a_worker_that_joins_with_another_version_is_refused(client, houses, monkeypatch):
    monkeypatch.setattr(Cluster, "_check_versions", lambda self: None)
    monkeypatch.setattr(rfcv, "__version__", "99.0")
    with pytest.raises(ValueError, match=r"this process has rfcv 99\.0"):
        cross_validate(RandomForestRegressor(), houses, "price", client=client)


def test_only_a_client_will_do(houses):
    with pytest.raises(TypeError, match="client must be"):
        cross_validate(RandomForestRegressor(), houses, "price", client="cluster")


def test_ctrl_c_stops_the_workers_too(client):
    def interrupt():
        wait_until(lambda: busy_workers(client) == 2)
        _thread.interrupt_main()

    tosses, thread = rfcv.datasets.coin_toss(20_000), threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        cross_validate(RandomForestClassifier(100_000), tosses, "response", cv=4, client=client)
    thread.join()
    wait_until(lambda: busy_workers(client) == 0)


def test_killing_a_worker_midway_changes_no_bit(client, plants, tmp_path):
    def accuracy(y_true, y_pred):
        if os.getpid() != here and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return np.mean(y_true == y_pred)

    here, before = os.getpid(), set(client.nthreads())
    model = RandomForestClassifier(n_estimators=5)
    scoring = {"accuracy": rfcv.Metric(accuracy, greater_is_better=True)}
    local, spread = (
        cross_validate(model, plants, "kind", cv=9, scoring=scoring, client=each)
        for each in (None, client)
    )
    assert_same(spread, local)
    assert not before <= set(client.nthreads())


def test_a_warm_start_with_constraints_and_a_forecast(client, houses):
    def forest(n_trees, **settings):
        return rfcv.RandomForestRegressor(n_trees, monotonic_cst={"area": 1}, **settings)

    warm = forest(5, warm_start=True).fit(houses, "price")
    for n_trees in 5, 6, 20:
        warm.set_params(n_estimators=n_trees).fit(houses, "price", client=client)
        assert warm.oob_.predictions.equals(forest(n_trees).fit(houses, "price").oob_.predictions)
    here, there = (
        rfcv.cross_validate(
            forest(9), houses, "price", baseline="area", quantiles=[0.1, 0.9], client=each
        )
        for each in (None, client)
    )
    assert there.summary.equals(here.summary)


def test_several_targets(client, houses):
    forest, targets = rfcv.RandomForestRegressor(9), ["price", "age"]
    here, there = (
        rfcv.cross_validate(forest, houses, targets, client=each) for each in (None, client)
    )
    assert there.predictions.equals(here.predictions)
    spread = forest.fit(houses, targets, client=client).oob_.predictions
    assert spread.equals(forest.fit(houses, targets).oob_.predictions)

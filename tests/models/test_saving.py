import copy
import datetime as dt
import errno
import os
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import rfcv
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, model_selection

MODELS = [
    (rfcv.DecisionTreeClassifier(cp="one_se", class_weight={"a": 2}), "label"),
    (rfcv.DecisionTreeRegressor(cp_cv=rfcv.KFold(3), min_samples_leaf=3), "amount"),
    (rfcv.RandomForestClassifier(5, oob_importance=True, voting="hard"), "label"),
    (rfcv.RandomForestRegressor(5, store_quantiles=True, min_samples_leaf=3), "amount"),
]
EACH_MODEL = pytest.mark.parametrize(("model", "target"), MODELS, ids=lambda v: type(v).__name__)


def table(seed=0, n_rows=200):
    rng = np.random.default_rng(seed)
    number, level = rng.normal(size=n_rows), rng.integers(0, 90, n_rows)
    amount = number + level % 3 + rng.normal(size=n_rows)
    return pl.DataFrame(
        {
            "number": np.where(rng.random(n_rows) < 0.1, np.nan, number),
            "few": pl.Series([f"é{i % 3}" for i in level]).scatter([1, 2], None),
            "many": [f"L{i}" for i in level],
            "big": rng.integers(2**63, 2**63 + 50, n_rows, np.uint64),
            "day": np.datetime64("2024-01-01") + rng.integers(0, 99, n_rows).astype("m8[D]"),
            "amount": amount,
            "label": np.array(["a", "b", "c"])[np.digitize(amount, [0, 2])],
        }
    )


def fitted(model, target, frame, weights=None):
    return copy.deepcopy(model).set_params(features=frame.columns[:5]).fit(frame, target, weights)


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.rfcv"

    def save_and_load(model):
        model.save(path)
        return rfcv.load(path)

    return save_and_load


def assert_same(model, other, rows):
    assert type(other) is type(model)
    assert repr(other) == repr(model)
    for method in ("predict", "predict_proba", "apply", "shap_values"):
        if hasattr(model, method):
            found, expected = getattr(other, method)(rows), getattr(model, method)(rows)
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
    assert other.feature_importances_.tolist() == model.feature_importances_.tolist()
    if hasattr(model, "nodes"):
        assert other.nodes().equals(model.nodes())
        assert (other.cp_, other.cp_table_.rows()) == (model.cp_, model.cp_table_.rows())
        return
    assert other.estimators_[-1].nodes().equals(model.estimators_[-1].nodes())
    assert other.oob_.metrics == model.oob_.metrics
    assert other.oob_.curve.equals(model.oob_.curve)
    if model.oob_importance:
        assert other.oob_.importance.equals(model.oob_.importance)
    else:
        found, expected = (each.predict_quantiles(rows, [0.1, 0.9]) for each in (other, model))
        assert found.tolist() == expected.tolist()


@EACH_MODEL
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), decades=st.sampled_from([None, 0.5, 99]))
def test_a_file_and_a_pickle_give_back_the_same_model(model, target, reloaded, seed, decades):
    weights = decades and 10 ** np.random.default_rng(seed).uniform(-decades, decades, 200)
    model = fitted(model, target, table(seed), weights)
    rows = table(seed + 1, 40)
    assert_same(model, reloaded(reloaded(model)), rows)
    assert_same(model, pickle.loads(pickle.dumps(model)), rows)


def test_extreme_values_survive(reloaded):
    X = np.array([[-np.inf], [-1e308], [-5e-324], [0], [1e308], [np.inf], [np.nan]]).repeat(2, 0)
    y = np.array([1e100, -1e100, 1e100, 1e100, 0, 5e-324, 1] * 2)
    tree = rfcv.DecisionTreeRegressor().fit(X, y, np.tile([1e100, 1e-100], 7))
    assert reloaded(tree).predict(X).tolist() == tree.predict(X).tolist()


def test_only_pickle_keeps_the_figures_of_each_row(reloaded):
    forest = fitted(*MODELS[2], table())
    pickled = pickle.loads(pickle.dumps(forest))
    assert pickled.oob_.predictions.equals(forest.oob_.predictions)
    assert pickled.estimators_samples_[1].tolist() == forest.estimators_samples_[1].tolist()
    with pytest.raises(ValueError, match="save leaves out"):
        _ = reloaded(forest).oob_.predictions


def test_a_bare_forest_pickles():
    state = fitted(*MODELS[2], table())._fitted
    source = state.schema.source(table(1))
    again = pickle.loads(pickle.dumps(state.forest))
    assert again.predict(source, 1).tolist() == state.forest.predict(source, 1).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array(["", "<b>\0é"]),
        np.array(["2024-01-01", "2024-01-02"], "M8[D]"),
        pl.Series(["z", "a"], dtype=pl.Enum(["z", "unused", "a"])),
        pl.Series(["z", "a"], dtype=pl.Categorical),
        pl.Series([1, 2], dtype=pl.Int8),
        pl.Series([Decimal(1), Decimal(2)]),
        pl.Series([dt.timedelta(1), dt.timedelta(2)]),
        pl.Series([1, 2]).cast(pl.Datetime("ms", "Europe/Oslo")),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, reloaded):
    frame = pl.DataFrame({"x": [0, 1]})
    tree = rfcv.DecisionTreeClassifier().fit(frame, labels)
    tree.set_params(threshold={tree.classes_[0]: 0.0})
    loaded = reloaded(tree)
    assert loaded.classes_.dtype == tree.classes_.dtype
    assert loaded.predict(frame).tolist() == tree.classes_[[0, 0]].tolist()
    found, expected = (frame.select(model.predict_expr()) for model in (loaded, tree))
    assert (found.schema, found.rows()) == (expected.schema, expected.rows())


def test_labels_that_would_not_load_are_refused_when_saving(tmp_path):
    beyond_the_calendar = np.array([0, 10**9], "M8[D]")
    tree = rfcv.DecisionTreeClassifier().fit([[0], [1]], beyond_the_calendar)
    with pytest.raises(ValueError, match="or use pickle"):
        tree.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(tree)).predict([[1]])[0] == beyond_the_calendar[1]


def test_objects_among_the_parameters_are_saved_as_what_they_meant(reloaded):
    frame = table()
    tree = rfcv.DecisionTreeRegressor(
        features=cs.numeric() | cs.by_name("few"),
        categorical_features=cs.integer(),
        max_depth=np.int64(3),
        random_state=np.random.default_rng(0),
        cp_cv=model_selection.TimeSeriesSplit(2),
    ).fit(frame, "amount")
    loaded = reloaded(tree)
    assert loaded.features == ["number", "few", "big"]
    assert loaded.categorical_features == ["few", "big"]
    assert (loaded.max_depth, loaded.random_state) == (3, None)
    with pytest.raises(ValueError, match="TimeSeriesSplit, not saved"):
        loaded.fit(frame, "amount")
    assert loaded.set_params(cp_cv=None).fit(frame, "amount").nodes().equals(tree.nodes())


class Stump(rfcv.DecisionTreeRegressor):
    def __init__(self):
        super().__init__(max_depth=1)


def test_a_subclass_loads_as_the_model_that_it_extends(reloaded):
    stump = Stump().fit([[0], [1]], [0, 1])
    assert repr(reloaded(stump)) == "DecisionTreeRegressor(max_depth=1)"
    assert type(pickle.loads(pickle.dumps(stump))) is Stump


def test_a_subclass_is_known_by_its_bases_and_not_its_name_or_module(reloaded):
    namespace = {"__module__": "rfcv._models.mine"}
    lookalike = type("RandomForestRegressor", (rfcv.DecisionTreeRegressor,), namespace)
    assert type(reloaded(lookalike().fit([[0], [1]], [0, 1]))) is rfcv.DecisionTreeRegressor


def test_an_unfitted_model_pickles_but_is_not_saved(tmp_path):
    assert pickle.loads(pickle.dumps(rfcv.RandomForestRegressor(7))).n_estimators == 7
    with pytest.raises(ValueError, match="not fitted"):
        rfcv.RandomForestRegressor().save(tmp_path / "model")


def test_the_same_model_gives_the_same_bytes(tmp_path):
    model = fitted(*MODELS[3], table())
    model.save(tmp_path / "first")
    rfcv.load(tmp_path / "first").save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("kind", ["RandomForestClassifier", "RandomForestRegressor"])
@pytest.mark.parametrize("min_samples_leaf", [1, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_file_is_under_a_quarter_of_scikit_learns(kind, min_samples_leaf, weighted, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6))
    y = X[:, 0] + rng.normal(size=2000)
    y = y > 0 if kind == "RandomForestClassifier" else y
    weights = rng.uniform(0.5, 1.5, 2000) if weighted else None
    params = {"n_estimators": 5, "min_samples_leaf": min_samples_leaf, "max_features": 2}
    getattr(rfcv, kind)(**params).fit(X, y, weights).save(tmp_path / "model")
    theirs = getattr(ensemble, kind)(**params, random_state=0).fit(X, y, weights)
    assert (tmp_path / "model").stat().st_size < len(pickle.dumps(theirs)) / 4


def test_many_classes_cost_no_more_per_node_than_two(tmp_path):
    def bytes_per_leaf(n_classes):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(2000, 4)), rng.integers(n_classes, size=2000)
        forest = rfcv.RandomForestClassifier(5).fit(X, y)
        forest.save(tmp_path / "model")
        return (tmp_path / "model").stat().st_size / forest._fitted.forest.n_leaves

    assert bytes_per_leaf(200) < 1.1 * bytes_per_leaf(2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_write_that_runs_out_of_room_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model"
    rfcv.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).save(path)
    earlier = path.read_bytes()
    script = """
import resource, sys, numpy as np, rfcv
tree = rfcv.DecisionTreeRegressor().fit(np.arange(999.0)[:, None], np.arange(999.0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
tree.save(sys.argv[1])
"""
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert run.stderr.endswith(f"{os.strerror(errno.EFBIG)}: {str(path)!r}\n")
    assert path.read_bytes() == earlier
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")
def test_saving_respects_permissions_and_links(tmp_path):
    tree = rfcv.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    path, link, plain = tmp_path / "model", tmp_path / "latest", tmp_path / "plain"
    tree.save(path)
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    tree.fit([[0], [1]], [0, 5]).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert rfcv.load(path).predict([[1]]).tolist() == [5]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX groups")
def test_saving_keeps_the_owner_and_the_group(tmp_path):
    path = tmp_path / "model"
    path.touch()
    is_root = os.geteuid() == 0
    groups = {4321} if is_root else set(os.getgroups()) - {path.stat().st_gid}
    if not groups:
        pytest.skip("needs a second group")
    owner, group = 1234 if is_root else os.geteuid(), groups.pop()
    os.chown(path, owner, group)
    path.chmod(0o660)
    os.utime(path, (0, 0))
    rfcv.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).save(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (owner, group, 0o660)
    assert status.st_mtime > 0
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_path_is_named(tmp_path):
    tree = rfcv.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    with pytest.raises(FileNotFoundError, match=r"tree\.rfcv"):
        tree.save(tmp_path / "nowhere" / "tree.rfcv")
    with pytest.raises(ValueError, match="not a regular file"):
        tree.save(tmp_path)

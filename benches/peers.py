"""The same model in each library."""

import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import rfcv
import sklearn.ensemble
import sklearnex.ensemble
import tl2cgen
import treelite
import ydf
from harness import N_THREADS
from onnx import TensorProto, helper
from rfcv import _core
from sklearn.metrics import accuracy_score, r2_score

LIBRARIES = {"rfcv": rfcv, "intelex": sklearnex.ensemble, "scikit-learn": sklearn.ensemble}


def forest(library, workload, **overrides):
    """100 fully grown trees, with the same features per node, threads and out-of-bag setting."""
    name = "RandomForestClassifier" if workload.classify else "RandomForestRegressor"
    settings = {
        "n_estimators": 100,
        "max_features": workload.max_features,
        "oob_score": False,
        "n_jobs": N_THREADS,
        "random_state": 0,
    }
    return getattr(LIBRARIES[library], name)(**settings | overrides)


def score(workload, predictions):
    return f"{(accuracy_score if workload.classify else r2_score)(workload.y, predictions):.3f}"


@contextmanager
def instruction_level(name):
    _core.use_instruction_level(name)
    try:
        yield
    finally:
        _core.use_instruction_level(_core.instruction_levels()[0])


def onnx_session(model):
    """A fitted scikit-learn forest in onnxruntime.

    This is skl2onnx's operator, filled from whole arrays, since its own converter takes many
    minutes on these forests. Leaves list only the classes that they hold, which is faster.
    """
    trees = [estimator.tree_ for estimator in model.estimators_]

    def joined(attribute):
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    is_leaf = joined("children_left") < 0
    values = joined("value")[:, 0]
    nodes, outputs = np.nonzero(is_leaf[:, None] & (values != 0))
    node = helper.make_node(
        "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=values.shape[1]
    )
    lists = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_featureids": joined("feature").clip(0),
        "nodes_truenodeids": joined("children_left").clip(0),
        "nodes_falsenodeids": joined("children_right").clip(0),
        "nodes_values": joined("threshold"),
        "nodes_modes": np.array([b"BRANCH_LEQ", b"LEAF"], object)[is_leaf.astype(int)],
        "target_treeids": tree_ids[nodes],
        "target_nodeids": node_ids[nodes],
        "target_ids": outputs,
        "target_weights": values[nodes, outputs] / len(trees),
    }
    for name, cells in lists.items():
        field = {"i": "ints", "f": "floats", "O": "strings"}[cells.dtype.kind]
        getattr(node.attribute.add(name=name, type=field.upper()), field).extend(cells.tolist())
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, model.n_features_in_])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, values.shape[1]])
    opsets = [helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 17)]
    graph = helper.make_graph([node], "forest", [x], [y])
    serialised = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = N_THREADS
    # Spinning workers would take a core from whichever contender runs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(serialised, options)


def tl2cgen_predict(model):
    """A function that predicts by a fitted scikit-learn forest, compiled to machine code."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "forest.so")
        tl2cgen.export_lib(
            treelite.sklearn.import_model(model),
            "gcc",
            library,
            {"parallel_comp": 4 * N_THREADS, "quantize": 1},
        )
        predictor = tl2cgen.Predictor(library, nthread=N_THREADS)
    return lambda array: predictor.predict(tl2cgen.DMatrix(array))


def as_columns(array):
    return {f"x{index}": column for index, column in enumerate(np.ascontiguousarray(array.T))}


def ydf_fit(workload):
    """A function that fits YDF's forest and returns it. The forest reads `as_columns`."""
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if workload.classify else ydf.Task.REGRESSION,
        num_trees=100,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=workload.max_features,
        compute_oob_performances=False,
        winner_take_all=False,
        num_threads=N_THREADS,
    )
    return partial(learner.train, as_columns(workload.array) | {"y": workload.y}, verbose=0)


def ranger_forest(train, test):
    """The seconds that ranger takes to fit, as timed inside R, and its predictions."""
    with tempfile.TemporaryDirectory() as folder:
        cells = Path(folder, "cells")
        with cells.open("wb") as file:
            for array in train.array.T, train.y, test.array.T:
                file.write(array.astype(float).tobytes())
        arguments = [*train.array.shape, len(test.y), train.max_features, N_THREADS, train.classify]
        script = Path(__file__).with_name("ranger.R")
        output = subprocess.check_output(["Rscript", script, cells, *map(str, arguments)])
    seconds, *predictions = map(float, output.split())
    return seconds, np.array(predictions).astype(test.y.dtype)

"""Files that this release did not write: earlier ones, damaged ones and made-up ones."""

import contextlib
import json
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import _core

GOLDEN = Path(__file__).parents[1] / "data/golden/v1"
NAMES = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]


@pytest.fixture(scope="module")
def rows():
    return pl.read_csv(GOLDEN / "rows.csv", null_values="NA", try_parse_dates=True)


@pytest.fixture
def load_bytes(tmp_path):
    def load(file):
        (tmp_path / "model").write_bytes(file)
        return rfcv.load(tmp_path / "model")

    return load


@pytest.mark.parametrize("name", NAMES)
def test_files_of_version_1_give_what_they_gave(name, rows):
    model = rfcv.load(GOLDEN / f"{name}.rfcv")
    assert type(model) is getattr(rfcv, name)
    gives = {
        "predict": lambda: model.predict(rows).tolist(),
        "predict_proba": lambda: model.predict_proba(rows).tolist(),
        "predict_quantiles": lambda: model.predict_quantiles(rows, [0.1, 0.9]).tolist(),
        "oob_metrics": lambda: model.oob_.metrics,
        "xerror": lambda: model.cp_table_["xerror"].to_list(),
    }
    for key, expected in json.loads((GOLDEN / f"{name}.json").read_text()).items():
        assert json.loads(json.dumps(gives[key](), default=str)) == expected


def sealed(body, version=1):
    header = b"\x89RFCV\r\n\x1a" + struct.pack("<IQI", version, len(body), zlib.crc32(body))
    return header + struct.pack("<I", zlib.crc32(header)) + body


def by_hand(nodes):
    """A file written from the documentation alone, of one regression tree on one float."""
    description = {
        "model": "DecisionTreeRegressor",
        "params": {},
        "criterion": "squared_error",
        "features": {"names": None, "dtypes": ["Float64"], "numeric_levels": [], "n_inputs": 1},
    } | dict.fromkeys(["classes", "oob", "importance", "cp", "cp_table"])
    text = json.dumps(description).encode()
    length = bytes([len(text) % 128 + 128, len(text) // 128])
    tree = b"\x00" + b"".join(nodes)
    return sealed(length + text + bytes([1, 0, 0, 0, 1, len(tree)]) + tree + b"\x00")


def fork(feature=0):
    return bytes([2 << 2 | 1, feature]) + struct.pack("<d", 2.5)[-2:]


def leaf(mean):
    return bytes([1 << 4 | 4]) + struct.pack("<d", mean)


def test_a_file_written_from_the_documentation_loads(load_bytes):
    tree = load_bytes(by_hand([fork(), leaf(10), leaf(30)]))
    assert tree.predict([[2.5], [2.6], [np.nan]]).tolist() == [10, 30, 10]


STUMP = by_hand([fork(), leaf(10), leaf(30)])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "cut short"),
        (STUMP[:20], "cut short"),
        (STUMP[:-3], "cut short: its last 3 bytes are missing"),
        (STUMP[:-5] + bytes([STUMP[-5] ^ 4]) + STUMP[-4:], "damaged"),
        (STUMP + b"\n", "damaged"),
        (pickle.dumps([1]), "not an rfcv model file"),
        (sealed(b"anything", version=2), "newer rfcv: it has format version 2"),
        (by_hand([fork(7), leaf(10), leaf(30)]), "feature index is 7"),
        (by_hand([fork(), leaf(10)]), "node without children"),
        (by_hand([leaf(10), leaf(30)]), "node without a parent"),
        (by_hand([fork(), leaf(10), leaf(np.inf)]), "mean inf"),
        (sealed(b"\x00\xff\xff\xff\x03"), "too many features"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_says_what_is_wrong_with_which_file(file, message, load_bytes):
    with pytest.raises(ValueError, match=f"cannot load '.*model': .*{message}"):
        load_bytes(file)


def opened(name):
    """A golden file's description, and a function that makes the file with another."""
    text, forest, quantiles = _core.decode_model((GOLDEN / f"{name}.rfcv").read_bytes(), 1)
    return json.loads(text), lambda text: _core.encode_model(text, forest, quantiles, 1)


def replaced(value, path, new):
    if not path:
        return new
    value = value.copy()
    value[path[0]] = replaced(value[path[0]], path[1:], new)
    return value


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["model"], "os.system", "malformed"),
        (["model"], "DecisionTreeClassifier", "holds several"),
        (["model"], "RandomForestRegressor", "criterion"),
        (["params"], {"__class__": 1}, "malformed"),
        (["params", "features"], {"splitter": "Plan", "params": {}}, "malformed"),
        (["features", "dtypes", 0], "String", "columns do not match"),
        (["features", "dtypes", 0], "Datetime[us, Mars/Gale]", "time zone 'Mars/Gale'"),
        (["classes", "polars"], "Datetime[us, Mars/Gale]", "time zone 'Mars/Gale'"),
        (["features", "names"], ["one"], "features is malformed"),
        (["classes", "values"], [1], "labels do not match"),
        (["classes", "values"], [1, 2**40], "labels are not times"),
        (["classes"], None, "labels do not match"),
        (["oob", "curve"], [0.5], "shape"),
        (["oob", "metrics"], {}, "score is missing"),
        (["importance"], [[1.0], [1.0]], "shape"),
        (["cp"], -1, "cp is out of range"),
        (["cp_table"], [[0, 0, 1, 1, 1], [1, 1, 1, 1, 1]], "out of order"),
    ],
)
def test_a_description_must_suit_the_trees(path, value, message, load_bytes):
    description, file_with = opened("RandomForestClassifier")
    with pytest.raises(ValueError, match=f"not hold a valid model: .*{message}"):
        load_bytes(file_with(json.dumps(replaced(description, path, value))))


@pytest.mark.parametrize("text", ["", "[]", "{}", "[" * 100_000, "9" * 100_000], ids=len)
def test_a_description_must_be_one(text, load_bytes):
    with pytest.raises(ValueError, match="not hold a valid model"):
        load_bytes(opened(NAMES[0])[1](text))


def paths_in(value):
    yield ()
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield from ((key, *rest) for rest in paths_in(value[key]))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
def test_no_value_in_a_description_gives_more_than_a_plain_error(name, rows, load_bytes):
    description, file_with = opened(name)
    n_loaded = 0
    for path in paths_in(description):
        is_param = path[:1] == ("params",) and path[1:2] not in [("threshold",), ("n_jobs",)]
        for value in [{"a": 1}] if is_param else [None, -1, 10**30, "Time", [], [[]], {}]:
            with contextlib.suppress(ValueError, TypeError):
                model = load_bytes(file_with(json.dumps(replaced(description, path, value))))
                n_loaded += 1
                tree = model.estimators_[0] if hasattr(model, "estimators_") else model
                tree.export_text()
                tree.prune(0.1).cp_table_.rows()
                repr(getattr(model, "oob_", model))
                model.predict_proba(rows)
                model.predict_expr()
    assert n_loaded > 20

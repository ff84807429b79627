"""Files that this release did not write: earlier ones, damaged ones and made-up ones."""

import contextlib
import json
import os
import pickle
import struct
import sys
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import rfcv
from rfcv import _core

GOLDEN = Path(__file__).parents[1] / "data/golden"
NAMES = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]


@pytest.fixture(scope="module")
def rows():
    return pl.read_csv(GOLDEN / "v1/rows.csv", null_values="NA", try_parse_dates=True)


@pytest.fixture
def load_bytes(tmp_path):
    def load(file):
        (tmp_path / "model").write_bytes(file)
        return rfcv.load(tmp_path / "model")

    return load


@pytest.mark.parametrize(
    "path", sorted(GOLDEN.glob("v*/*.rfcv")), ids=lambda p: "/".join(p.parts[-2:])
)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_files_of_every_version_give_what_they_gave(path, is_saved_again, rows, tmp_path):
    name, version = path.stem, int(path.parent.name[1:])
    assert path.read_bytes()[8:12] == struct.pack("<I", version)
    model = rfcv.load(path)
    if is_saved_again:
        model.save(tmp_path / "model")
        model = rfcv.load(tmp_path / "model")
    assert type(model) is getattr(rfcv, name)
    gives = {
        "predict": lambda: model.predict(rows).tolist(),
        "predict_proba": lambda: model.predict_proba(rows).tolist(),
        "predict_quantiles": lambda: model.predict_quantiles(rows, [0.1, 0.9]).tolist(),
        "oob_metrics": lambda: model.oob_.metrics,
        "xerror": lambda: model.cp_table_["xerror"].to_list(),
    }
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        assert json.loads(json.dumps(gives[key](), default=str)) == expected


def sealed(body, version=2):
    header = b"\x89RFCV\r\n\x1a" + struct.pack("<IQI", version, len(body), zlib.crc32(body))
    return header + struct.pack("<I", zlib.crc32(header)) + body


def section(tag, content, is_required=False):
    return bytes([tag, is_required, len(content)]) + content


def by_hand(nodes, sections=(), output=b"\x00\x00"):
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
    tagged = output + bytes([len(sections)]) + b"".join(sections)
    return sealed(length + text + tagged + bytes([1, 0, 1, len(tree)]) + tree)


def fork(feature=0):
    return bytes([2 << 2 | 1, feature]) + struct.pack("<d", 2.5)[-2:]


def leaf(mean):
    return bytes([1 << 4 | 4]) + struct.pack("<d", mean)


def test_a_file_written_from_the_documentation_loads(load_bytes):
    tree = load_bytes(by_hand([fork(), leaf(10), leaf(30)]))
    assert tree.predict([[2.5], [2.6], [np.nan]]).tolist() == [10, 30, 10]


NODES = [fork(), leaf(10), leaf(30)]
STUMP = by_hand(NODES)
QUANTILES = b"\x01\x02" + struct.pack("<2d", 10, 30) + b"\x00\x01"


def test_an_unknown_section_is_skipped_if_it_says_so(load_bytes):
    file = by_hand(NODES, [section(0, QUANTILES), section(7, b"later"), section(9, b"")])
    assert load_bytes(file).predict([[2], [3]]).tolist() == [10, 30]
    assert _core.decode_model(file, 1)[2] is not None


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "cut short"),
        (STUMP[:20], "cut short"),
        (STUMP[:-3], "cut short: its last 3 bytes are missing"),
        (STUMP[:-5] + bytes([STUMP[-5] ^ 4]) + STUMP[-4:], "damaged"),
        (STUMP + b"\n", "damaged"),
        (pickle.dumps([1]), "not an rfcv model file"),
        (sealed(b"anything", version=3), "newer rfcv: it has format version 3"),
        (by_hand([b"a new leaf"], output=b"\x09\x01a"), "newer rfcv: its output is of kind 9"),
        (by_hand([b"a new rule"], [section(7, b"", True)]), "newer rfcv: it needs section 7"),
        (by_hand(NODES, output=b"\x01\x02\x00\x00"), "votes without classes"),
        (by_hand(NODES, output=b"\x00\x01a"), "1 bytes too many"),
        (by_hand(NODES, [section(0, QUANTILES + b"a")]), "1 bytes too many"),
        (by_hand(NODES, [section(0, QUANTILES)] * 2), "section 0 is repeated"),
        (by_hand(NODES, [section(1, bytes(8))]), "unit of weight is 0"),
        (by_hand(NODES, [section(7, b"", 2)]), "flag is 2"),
        (by_hand([fork(7), leaf(10), leaf(30)]), "feature index is 7"),
        (by_hand([fork(), leaf(10)]), "node without children"),
        (by_hand([leaf(10), leaf(30)]), "node without a parent"),
        (by_hand([fork(), leaf(10), leaf(np.inf)]), "mean inf"),
        (sealed(b"\x00\x00\x00\x00\xff\xff\xff\x03"), "too many features"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_says_what_is_wrong_with_which_file(file, message, load_bytes):
    with pytest.raises(ValueError, match=f"cannot load '.*model': .*{message}"):
        load_bytes(file)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"a,b,c\n", "not an rfcv model file"),
        (STUMP, "damaged: [0-9]+ bytes follow its end"),
        (sealed(b"", version=3), "newer rfcv"),
    ],
    ids=["csv", "longer", "newer"],
)
def test_a_large_file_is_refused_from_its_header(start, message, tmp_path):
    path = tmp_path / "large"
    path.write_bytes(start)
    os.truncate(path, 2**28)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            rfcv.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a path for a pipe")
def test_a_model_loads_from_a_pipe():
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(STUMP)
    with open(reading, "rb"):
        assert rfcv.load(f"/dev/fd/{reading}").predict([[3]]).tolist() == [30]


def opened(name):
    """A golden file's description, and a function that makes the file with another."""
    text, forest, quantiles = _core.decode_model((GOLDEN / f"v2/{name}.rfcv").read_bytes(), 1)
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


@pytest.mark.parametrize(
    "unknown", [{"model": "LaterForest"}, {"criterion": "later"}, {"params": {"later": 1}}]
)
def test_what_only_a_later_release_knows_is_called_newer(unknown, load_bytes):
    description, file_with = opened("RandomForestRegressor")
    description["written_by"] = "99.0.0"
    assert load_bytes(file_with(json.dumps(description))).n_estimators == 3
    with pytest.raises(ValueError, match="from a newer rfcv"):
        load_bytes(file_with(json.dumps(description | unknown)))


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

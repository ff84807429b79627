"""Frames of over 8,192 rows reach the core column by column, which polars versions do unalike."""

import pickle

import numpy as np
import polars as pl
import pytest
import rfcv

N_ROWS = 10_000
CODES = np.random.default_rng(0).integers(6, size=N_ROWS)
# Arrow keeps a text of up to 12 bytes in line, and a longer one in a buffer.
LEVELS = ["a", "b", "é", "a level of more than twelve bytes", "another of that length", "z"]
TEXT = pl.Series(np.array(LEVELS)[CODES])
DAYS = pl.Series(CODES + 19_000, dtype=pl.Int32).cast(pl.Date)
NAMED = pl.Categorical(pl.Categories("levels", "tests", pl.UInt8))
TEXT_TYPES = [pl.String, pl.Categorical(), NAMED, pl.Enum(LEVELS[::-1])]


def in_chunks(frame):
    return pl.concat([frame[:3000], frame[3000:]], rechunk=False)


@pytest.mark.parametrize("arrange", [pl.DataFrame.rechunk, in_chunks])
@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.cast(pl.Datetime("us")),
        DAYS.cast(pl.Datetime("ms")).dt.replace_time_zone("Europe/Oslo"),
        pl.Series(CODES).cast(pl.Duration("ms")),
        pl.Series(CODES).cast(pl.Time),
        *map(TEXT.cast, TEXT_TYPES),
    ],
    ids=lambda column: str(column.dtype.base_type()),
)
def test_a_feature_is_read_whole(column, arrange):
    frame = arrange(pl.DataFrame({"x": column, "y": CODES}))
    tree = rfcv.DecisionTreeRegressor().fit(frame, "y")
    assert tree.predict(frame).tolist() == CODES.tolist()
    assert tree.predict(frame[:50]).tolist() == CODES[:50].tolist()
    assert frame.select(tree.predict_expr()).to_series().to_list() == CODES.tolist()


@pytest.mark.parametrize("dtype", TEXT_TYPES, ids=["String", "Categorical", "named", "Enum"])
def test_a_target_keeps_its_type_in_a_pickle_and_a_file(dtype, tmp_path):
    frame = pickle.loads(pickle.dumps(pl.DataFrame({"x": DAYS, "y": TEXT.cast(dtype)})))
    tree = rfcv.DecisionTreeClassifier().fit(frame, "y")
    tree.save(tmp_path / "tree.rfcv")
    for model in (tree, pickle.loads(pickle.dumps(tree)), rfcv.load(tmp_path / "tree.rfcv")):
        predicted = frame.select(model.predict_expr()).to_series()
        assert predicted.dtype == dtype
        assert (predicted == frame["y"]).all()
        assert model.score(frame, "y") == 1

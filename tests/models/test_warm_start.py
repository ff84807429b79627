"""Trees that are added later give the forest of one fit."""

import pickle

import numpy as np
import polars as pl
import pytest
import rfcv

TOSSES = rfcv.datasets.coin_toss(300).with_columns(group=pl.int_range(300) // 3)


def fit(forest, frame=TOSSES, **given):
    return forest.fit(frame, "response", groups="group", **given)


def assert_same(found, expected):
    assert (found.predict_proba(TOSSES) == expected.predict_proba(TOSSES)).all()
    for name in "predictions", "curve", "importance":
        assert getattr(found.oob_, name).equals(getattr(expected.oob_, name))


def saved(forest, folder):
    forest.save(folder / "model")
    return rfcv.load(folder / "model")


@pytest.mark.parametrize("was_warm", [True, False])
@pytest.mark.parametrize(
    "kept", [lambda f, _: f, lambda f, _: pickle.loads(pickle.dumps(f)), saved]
)
def test_more_trees_give_one_fit(was_warm, kept, tmp_path):
    settings = {"calibrate": True, "oob_importance": True, "monotonic_cst": {"inst": -1}}
    forest = kept(fit(rfcv.RandomForestClassifier(7, warm_start=was_warm, **settings)), tmp_path)
    for n_trees in 7, 8, 40:
        fit(forest.set_params(n_estimators=n_trees, warm_start=True))
        assert_same(forest, fit(rfcv.RandomForestClassifier(n_trees, **settings)))


def test_only_the_new_trees_are_grown_and_a_drawn_seed_is_kept(capsys):
    forest = fit(rfcv.RandomForestClassifier(30, warm_start=True, random_state=None))
    before = forest.apply(TOSSES)
    fit(forest.set_params(n_estimators=37), progress=True)
    assert (forest.apply(TOSSES)[:, :30] == before).all()
    assert "/7 " in capsys.readouterr().err


@pytest.mark.parametrize("was_warm", [True, False])
@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (TOSSES.with_columns(pl.col("inst").reverse()), {}, "other data"),
        (TOSSES.with_columns(pl.col("response").reverse()), {}, "other data"),
        (TOSSES.with_columns(pl.col("group") // 2), {}, "other data"),
        (TOSSES.rename({"inst": "x"}), {}, "other columns"),
        (TOSSES, {"max_depth": 2}, "other settings"),
        (TOSSES, {"random_state": 1}, "other settings"),
        (TOSSES, {"n_estimators": 4}, "only adds trees"),
    ],
)
def test_anything_else_is_refused(was_warm, frame, settings, message):
    forest = fit(rfcv.RandomForestClassifier(5, warm_start=was_warm))
    with pytest.raises(ValueError, match=message):
        fit(forest.set_params(**{"n_estimators": 9, "warm_start": True} | settings), frame)
    assert len(forest.estimators_) == 5


def test_one_changed_cell_is_noticed():
    X = np.random.default_rng(0).random((3000, 3))
    forest = rfcv.ExtraTreesRegressor(2, max_depth=1, warm_start=True).fit(X, y := X[:, 0].copy())
    forest.fit(np.asfortranarray(X), y)
    X[2999, 2] += 1e-9
    with pytest.raises(ValueError, match="other data"):
        forest.fit(X, y)


def test_a_file_without_a_seed_is_refused_for_that_reason(tmp_path):
    forest = fit(rfcv.RandomForestClassifier(3, warm_start=True, random_state=None))
    with pytest.raises(ValueError, match="needs the forest's seed"):
        fit(saved(forest, tmp_path).set_params(n_estimators=5))

"""A forest learns the effects of levels with few rows, and memorises none that are not there."""

import numpy as np
import polars as pl
import pytest
import rfcv

pytestmark = pytest.mark.filterwarnings("ignore:.*levels that the model never saw")

N = 1200
CUTS = {"regression": None, "two classes": [0], "five classes": [-1.6, -0.5, 0.5, 1.6]}
each_task = pytest.mark.parametrize("cuts", CUTS.values(), ids=CUTS)


def skill(features, signal, cuts, weights=None):
    """R² or Brier skill on the rows after the first N, with every column as a feature."""
    X = pl.DataFrame(features)
    kind = rfcv.RandomForestRegressor if cuts is None else rfcv.RandomForestClassifier
    y = signal if cuts is None else np.digitize(signal, cuts)
    forest = kind(50, features=X.columns).fit(X[:N], y[:N], weights)
    truth = y if cuts is None else np.eye(len(cuts) + 1)[y]
    predicted = forest.predict(X[N:]) if cuts is None else forest.predict_proba(X[N:])
    return 1 - np.mean((predicted - truth[N:]) ** 2) / np.mean(truth[N:].var(axis=0))


def as_text(codes):
    return [f"u{code}" for code in codes]


def numbers(rng):
    x = rng.normal(size=(3, 2 * N))
    return dict(zip("abc", x, strict=True)), x.sum(axis=0) * 0.6 + 0.3 * rng.normal(size=2 * N)


@each_task
@pytest.mark.parametrize("rows_per_level", [3, 10])
@pytest.mark.parametrize("weighted", [False, True])
def test_text_beats_integer_codes_where_levels_have_effects(cuts, rows_per_level, weighted):
    rng = np.random.default_rng(0)
    features, signal = numbers(rng)
    codes = np.arange(2 * N) % (N // rows_per_level)
    signal = signal + 2 * rng.normal(size=N)[codes]
    weights = rng.uniform(0.2, 3, N) if weighted else None
    on_text, on_codes = (
        skill(features | {"unit": unit}, signal, cuts, weights) for unit in (as_text(codes), codes)
    )
    assert on_text > on_codes + 0.05


@each_task
@pytest.mark.parametrize("n_levels", [40, 400, N, 100 * N])
def test_levels_of_no_effect_cost_no_more_than_a_column_of_noise(cuts, n_levels):
    rng = np.random.default_rng(1)
    features, signal = numbers(rng)
    codes = rng.integers(n_levels, size=2 * N)
    on_text, on_codes = (
        skill(features | {"unit": unit}, signal, cuts) for unit in (as_text(codes), codes)
    )
    assert on_text > on_codes - 0.02


@each_task
def test_a_few_repeated_rows_do_not_make_the_forest_memorise_names(cuts):
    features, signal = numbers(np.random.default_rng(2))
    codes = np.arange(2 * N)
    codes[:40], signal[:40] = codes[40:80], signal[40:80]
    without = skill(features | {"name": ["same"] * 2 * N}, signal, cuts)
    assert skill(features | {"name": as_text(codes)}, signal, cuts) > without - 0.02


def test_levels_that_matter_only_together_are_learnt():
    codes = np.random.default_rng(5).integers(6, size=(2, 2 * N))
    features = {"row": as_text(codes[0]), "column": as_text(codes[1])}
    assert skill(features, codes.sum(axis=0) % 2.0, None) > 0.9


@pytest.mark.parametrize("rows_per_level", [1, 3, 10, 30])
def test_an_id_alone_scores_near_zero_out_of_bag(rows_per_level):
    rng = np.random.default_rng(6)
    X = pl.DataFrame({"id": as_text(np.arange(3000) // rows_per_level)})
    forest = rfcv.RandomForestRegressor(features=["id"]).fit(X, rng.normal(size=3000))
    assert -0.07 < forest.oob_score_ < 0.01


def test_informative_missing_values_are_no_evidence_that_levels_differ():
    rng = np.random.default_rng(3)
    features, signal = numbers(rng)
    codes, missing = rng.integers(300, size=2 * N), rng.random(2 * N) < 0.3
    signal = signal + 2 * missing
    unit = pl.Series(as_text(codes)).scatter(np.flatnonzero(missing), None)
    on_codes = skill(features | {"unit": np.where(missing, np.nan, codes)}, signal, None)
    assert skill(features | {"unit": unit}, signal, None) > on_codes - 0.02


@each_task
def test_levels_that_only_held_out_rows_have_change_no_bit(cuts):
    rng = np.random.default_rng(4)
    features, signal = numbers(rng)
    codes = np.r_[rng.integers(200, size=N) * 2, rng.integers(400, size=N)]
    signal = signal + rng.normal(size=400)[codes]
    X = pl.DataFrame(features | {"unit": as_text(codes)})
    y = signal if cuts is None else np.digitize(signal, cuts)
    forest = (rfcv.RandomForestRegressor if cuts is None else rfcv.RandomForestClassifier)(10)
    fold = np.split(np.arange(2 * N), 2)
    result = rfcv.cross_validate(forest, X, y, cv=[fold], keep_models=True)
    alone = forest.fit(X[:N], y[:N])
    for in_fold, tree in zip(result.models[0].estimators_, alone.estimators_, strict=True):
        assert in_fold.nodes().equals(tree.nodes())

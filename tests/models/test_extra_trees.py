"""Random cuts are distributed as the manual says, and extra trees do all that forests do."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import rfcv
import sklearn.ensemble
import sklearn.model_selection
import sklearn.tree
from rfcv import ExtraTreesClassifier, ExtraTreesRegressor
from scipy import stats
from sklearn.datasets import make_classification, make_friedman1

# These lie on both sides of each size at which the search changes.
SIZES = [2, 3, 4, 5, 8, 9, 16, 17, 64, 65, 300]
UNLIKELY = 1e-4


def stump_leaves(X, y, n_trees, **params):
    forest = ExtraTreesRegressor(n_trees, max_depth=1, **params).fit(X, y)
    return forest.apply(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", SIZES)
def test_a_cut_is_uniform_in_value_and_parts_the_rows_as_stored(n_rows, dtype):
    x = (np.random.default_rng(n_rows).exponential(size=n_rows) ** 3 - 1).astype(dtype)
    y = np.random.default_rng(0).normal(size=n_rows)
    forest = ExtraTreesRegressor(500, max_depth=1, random_state=n_rows).fit(x[:, None], y)
    probes = forest.apply(np.linspace(float(x.min()), float(x.max()), 500)[:, None])
    shares = (probes == probes[0]).mean(axis=0)
    # A leaf's value is the mean of the rows that growth put there.
    assert forest.predict(x[:, None]).mean() == pytest.approx(y.mean())
    assert stats.kstest(shares, "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("n_rows", [11, 101])
@pytest.mark.parametrize(
    "column",
    [
        lambda steps: pl.Series([2**62 + step for step in steps]),
        lambda steps: pl.Series([2**64 - 200 + step for step in steps], dtype=pl.UInt64),
        lambda steps: pl.Series([(step - 50) * 2**57 for step in steps]),
        lambda steps: pl.Series([(step - 50) * 3e306 for step in steps]),
        lambda steps: pl.Series(
            [datetime.datetime(2020, 1, 1) + datetime.timedelta(step) for step in steps]
        ).cast(pl.Datetime("ns")),
    ],
    ids=["large", "unsigned", "far apart", "huge floats", "times"],
)
def test_a_gap_is_cut_in_proportion_to_its_width(column, n_rows):
    steps = [*np.resize([0, 10, 40], n_rows - 1).tolist(), 100]
    X = pl.DataFrame({"x": column(steps)})
    leaves = stump_leaves(X, np.arange(n_rows, dtype=float), 1000)[[0, 1, 2, -1]]
    counts = (leaves[1:] != leaves[:-1]).sum(axis=1)
    assert stats.chisquare(counts, [100, 300, 600]).pvalue > UNLIKELY


@pytest.mark.parametrize("n_rows", SIZES[1:])
def test_infinities_are_parted_from_finite_values(n_rows):
    x = np.array([-np.inf, *range(n_rows - 2), np.inf])[:, None]
    y = np.arange(n_rows, dtype=float)
    leaves = stump_leaves(x, y, 50)
    assert (leaves[1:-1] == leaves[1]).all()
    assert (leaves[0] != leaves[-1]).all()
    assert ExtraTreesRegressor(1).fit(x, y).predict(x).tolist() == y.tolist()


@pytest.mark.parametrize(("n_levels", "copies"), [(4, 2), (4, 4), (4, 10), (4, 50), (100, 3)])
def test_each_gap_between_levels_is_equally_likely(n_levels, copies):
    codes = np.tile(np.arange(n_levels), copies)
    X = pl.DataFrame({"level": [f"l{code}" for code in codes]})
    leaves = stump_leaves(X, codes**2.0, 1000)[:n_levels]
    n_left = (leaves == leaves.min(axis=0)).sum(axis=0)
    assert stats.chisquare(np.bincount(n_left, minlength=n_levels)[1:]).pvalue > UNLIKELY


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [("gini", 2), ("gini", 5), ("entropy", 3), ("squared_error", 0)]
)
@pytest.mark.parametrize("n_rows", SIZES[1:])
def test_the_best_of_the_drawn_cuts_is_taken(n_rows, criterion, n_classes, weighted):
    """A column of two values has only one cut, so the exact search is an oracle."""
    rng = np.random.default_rng(n_rows)
    X = rng.integers(2, size=(n_rows, 40)) * rng.normal(size=40)
    y = np.arange(n_rows) % n_classes if n_classes else rng.normal(size=n_rows)
    weights = rng.uniform(0.1, 3, n_rows) if weighted else None
    kind = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    params = {
        "criterion": criterion,
        "max_depth": 1,
        "min_samples_leaf": 1 + n_rows // 3 * weighted,
    }
    ours = getattr(rfcv, kind)(splitter="random", **params).fit(X, y, weights).nodes()
    exact = getattr(sklearn.tree, kind)(**params).fit(X, y, weights).tree_
    expected = (exact.impurity * exact.weighted_n_node_samples)[1:].sum()
    assert (ours["impurity"] * ours["weight"])[1:].sum() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("n_rows", SIZES[1:])
@pytest.mark.parametrize("like", [0, 1])
def test_missing_values_go_to_the_better_side(n_rows, like):
    y = np.array([*np.arange(n_rows - 1) % 2, like], float)
    X = np.append(y[:-1], np.nan)[:, None]
    assert ExtraTreesRegressor(10, max_depth=1).fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("n_rows", [2, 10, 100])
def test_ties_go_to_a_random_column(n_rows):
    y = np.arange(n_rows) % 2.0
    forest = ExtraTreesRegressor(600).fit(np.column_stack([y, y, y]), y)
    assert stats.chisquare(forest.feature_importances_ * 600).pvalue > UNLIKELY


def test_constant_columns_do_not_stop_a_node():
    y = np.arange(100.0)
    X = np.column_stack([np.zeros((100, 20)), y])
    assert ExtraTreesRegressor(1, max_features=1).fit(X, y).predict(X).tolist() == y.tolist()


def test_the_limit_on_a_leafs_weight_holds():
    X, y = make_friedman1(300, random_state=0)
    tree = rfcv.DecisionTreeRegressor(splitter="random", min_weight_fraction_leaf=0.05)
    weights = tree.fit(X, y, X[:, 0]).nodes()["weight"]
    assert len(weights) > 10
    assert weights.min() >= 0.05 * weights[0]


@pytest.fixture(scope="module")
def mixed():
    """A table with wide numbers, levels, missing values, weights and groups."""
    X, y = make_friedman1(400, 5, random_state=0)
    rng = np.random.default_rng(0)
    X[rng.random(X.shape) < 0.1] = np.nan
    return pl.DataFrame(np.exp(8 * X), orient="row").with_columns(
        level=pl.Series([f"l{code}" for code in rng.zipf(1.5, 400) % 90]),
        y=y,
        weight=rng.uniform(0.5, 2, 400),
        group=np.arange(400) // 4,
    )


@pytest.mark.parametrize("bootstrap", [False, True])
def test_held_out_rows_cannot_move_a_cut(mixed, bootstrap):
    model = ExtraTreesRegressor(5, bootstrap=bootstrap)
    test, train = np.arange(100), np.arange(100, 400)
    validated = rfcv.cross_validate(model, mixed, "y", cv=[(train, test)])
    alone = model.fit(mixed[train], "y").predict(mixed[test])
    assert validated.predictions["prediction"].to_list() == alone.tolist()


@pytest.mark.parametrize("params", [{}, {"min_samples_leaf": 5}, {"max_depth": 4}])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("kind", ["ExtraTreesClassifier", "ExtraTreesRegressor"])
def test_scores_are_no_worse_than_scikit_learns(kind, missing, params):
    if kind == "ExtraTreesClassifier":
        X, y = make_classification(3000, 12, n_informative=6, random_state=0)
    else:
        X, y = make_friedman1(3000, noise=1, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    ours, theirs = (
        getattr(library, kind)(60, random_state=0, **params)
        .fit(X[:600], y[:600])
        .score(X[600:], y[600:])
        for library in (rfcv, sklearn.ensemble)
    )
    assert ours > theirs - 0.025
    assert missing or ours < theirs + 0.025


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, ExtraTreesRegressor])
def test_defaults_are_scikit_learns(kind):
    ours, theirs = kind().get_params(), getattr(sklearn.ensemble, kind.__name__)().get_params()
    shared = (ours.keys() & theirs.keys()) - {"random_state"}
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}


def test_out_of_bag_quantiles_and_saving(mixed, tmp_path):
    assert ExtraTreesRegressor(5, oob_score=True).fit(mixed, "y").oob_ is None
    model = ExtraTreesRegressor(30, bootstrap=True, oob_score=True, store_quantiles=True)
    model.fit(mixed, "y", "weight", groups="group").save(tmp_path / "model")
    loaded = rfcv.load(tmp_path / "model")
    assert type(loaded) is ExtraTreesRegressor
    assert loaded.oob_score_ == model.oob_score_ > 0.2
    assert np.array_equal(loaded.predict_quantiles(mixed, 0.9), model.predict_quantiles(mixed, 0.9))
    trees = loaded.estimators_
    assert trees[0].splitter == "random"
    assert np.allclose(np.mean([tree.predict(mixed) for tree in trees], 0), model.predict(mixed))


def test_a_tree_from_a_file_without_a_splitter_has_the_best_one():
    path = Path(__file__).parents[1] / "data/golden/v1/DecisionTreeClassifier.rfcv"
    assert rfcv.load(path).splitter == "best"


@pytest.mark.parametrize(
    ("model", "grid", "cv"),
    [
        (ExtraTreesRegressor(), {"n_estimators": [3, 6], "max_depth": [3, None]}, 3),
        (ExtraTreesRegressor(20, bootstrap=True), {"min_samples_split": [2, 30]}, "oob"),
        (rfcv.DecisionTreeRegressor(), {"splitter": ["best", "random"]}, 3),
    ],
)
def test_a_candidate_in_a_search_scores_as_it_does_alone(mixed, model, grid, cv):
    def scores(grid):
        search = rfcv.GridSearchCV(model, grid, cv=cv).fit(mixed, "y")
        return set(search.results_.select(*sorted(grid), "mean").rows())

    together = scores(grid)
    assert len({row[-1] for row in together}) == len(together)
    for params in sklearn.model_selection.ParameterGrid(grid):
        assert scores({name: [value] for name, value in params.items()}) <= together

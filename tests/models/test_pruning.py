import numpy as np
import polars as pl
import pytest
import rfcv
from polars.testing import assert_frame_equal
from sklearn import tree as sklearn_tree

TREES = [rfcv.DecisionTreeClassifier, rfcv.DecisionTreeRegressor]


def noisy_table(kind, n_rows=240, seed=0):
    rng = np.random.default_rng(seed)
    a, level = rng.normal(size=n_rows), rng.integers(0, 6, n_rows)
    y = a + level % 2 + rng.normal(size=n_rows) / 2
    return pl.DataFrame(
        {
            "a": a,
            "b": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            # Two levels of one row each, which some folds therefore lack.
            "c": ["0", "1", *(f"L{i}" for i in level[2:])],
            "y": y if kind is rfcv.DecisionTreeRegressor else np.digitize(y, [0, 1]),
        }
    )


def weights_of(frame):
    return np.random.default_rng(1).uniform(0.2, 3, len(frame))


def losses(tree, frame):
    predicted, y = tree.predict(frame), frame["y"].to_numpy()
    return (predicted - y) ** 2 if isinstance(tree, rfcv.DecisionTreeRegressor) else predicted != y


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_ccp_alpha_equals_scikit_learns(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)).astype(np.float32)
    y, weights = X[:, 0] * X[:, 1] + rng.normal(size=400), rng.uniform(0.5, 2, 400)
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    if name == "DecisionTreeClassifier":
        y = np.digitize(y, [-0.5, 0.5])
    params = {"criterion": criterion, "min_samples_leaf": 8}
    path = getattr(sklearn_tree, name)(**params).cost_complexity_pruning_path(X, y, weights)
    assert len(path.ccp_alphas) > 12
    for alpha in np.outer(path.ccp_alphas, [1 - 1e-9, 1 + 1e-9]).ravel():
        ours = getattr(rfcv, name)(**params, ccp_alpha=alpha).fit(X, y, weights)
        theirs = getattr(sklearn_tree, name)(**params, ccp_alpha=alpha).fit(X, y, weights)
        assert ours.apply(X).tolist() == theirs.apply(X).tolist()


@pytest.mark.parametrize("kind", TREES)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_row_of_the_table_is_what_pruning_and_fitting_give(kind, weighted):
    frame = noisy_table(kind)
    weights = weights_of(frame) if weighted else None
    full = kind(min_samples_leaf=6).fit(frame, "y", weights)
    table, nodes = full.cp_table_, full.nodes()
    assert table["xerror"].null_count() == table["xstd"].null_count() == len(table) > 4
    root_error = np.average(losses(full.prune(1), frame), weights=weights)
    for row, (cp, n_splits, rel_error, _, _) in enumerate(table.rows()):
        pruned = full.prune(cp)
        assert (pruned.get_n_leaves(), pruned.cp, pruned.cp_) == (n_splits + 1, cp, cp)
        error = np.average(losses(pruned, frame), weights=weights)
        assert error / root_error == pytest.approx(rel_error)
        assert_frame_equal(pruned.cp_table_, table[: row + 1])
        refit = kind(**pruned.get_params()).fit(frame, "y", weights)
        assert refit.nodes().equals(pruned.nodes())
    assert full.cp is None
    assert full.nodes().equals(nodes)


@pytest.mark.parametrize("kind", TREES)
def test_xerror_is_that_of_pruning_each_folds_tree(kind):
    frame = noisy_table(kind, 120)
    weights, folds = weights_of(frame), np.arange(120) % 3
    tree = kind(min_samples_leaf=4, cp_cv="fold")
    table = tree.fit(frame.with_columns(fold=folds), "y", weights).cp_table_
    assert tree.feature_names_in_.tolist() == ["a", "b", "c"]
    root_error = np.average(losses(tree.prune(1), frame), weights=weights)
    cp = table["cp"].to_numpy()
    held_out = np.zeros((len(cp), len(frame)))
    for test in folds == np.arange(3)[:, None]:
        train = frame.filter(~test)
        grown = kind(min_samples_leaf=4).fit(train, "y", weights[~test])
        scale = root_error / np.average(losses(grown.prune(1), train), weights=weights[~test])
        for row, middle in enumerate([1, *np.sqrt(cp[1:] * cp[:-1]) * scale]):
            held_out[row, test] = losses(grown.prune(middle), frame.filter(test))
    mean = np.average(held_out, axis=1, weights=weights)
    std = np.linalg.norm(weights * (held_out - mean[:, None]), axis=1) / weights.sum()
    np.testing.assert_allclose(table["xerror"], mean / root_error)
    np.testing.assert_allclose(table["xstd"], std / root_error)


@pytest.mark.parametrize("kind", TREES)
def test_the_rules_pick_from_the_whole_table(kind):
    frame = noisy_table(kind)
    table = kind(cp_cv=10).fit(frame, "y").cp_table_
    best = table.row(table["xerror"].arg_min(), named=True)
    within = table.filter(pl.col("xerror") <= best["xerror"] + best["xstd"]).row(0, named=True)
    assert 0 < within["n_splits"] <= best["n_splits"] < table["n_splits"][-1]
    for rule, row in [("best", best), ("one_se", within)]:
        tree = kind(cp=rule).fit(frame, "y")
        assert (tree.cp, tree.get_n_leaves()) == (rule, row["n_splits"] + 1)
        assert tree.cp_ == pytest.approx(row["cp"])
        assert_frame_equal(tree.cp_table_, table)
        assert tree.prune(table["cp"][1]).get_n_leaves() == table["n_splits"][1] + 1
        with pytest.raises(ValueError, match="already pruned"):
            tree.prune(0)


def test_pruning_below_the_fitted_cp_changes_nothing():
    kind = rfcv.DecisionTreeRegressor
    tree = kind(cp=0.02, cp_cv=3).fit(noisy_table(kind), "y")
    assert tree.prune(0).cp == 0.02
    assert tree.prune(0).cp_table_.equals(tree.cp_table_)


def test_a_folds_tree_picks_the_cp_that_fitting_on_its_rows_picks():
    kind = rfcv.DecisionTreeRegressor
    frame, cv = noisy_table(kind).with_columns(group=np.arange(240) // 4), rfcv.GroupKFold(3)
    roles = {"sample_weight": weights_of(frame), "groups": "group"}
    result = rfcv.cross_validate(kind(cp="best"), frame, "y", cv=cv, keep_models=True, **roles)
    for model, (train, _) in zip(result.models, cv.split(frame, groups="group"), strict=True):
        alone = kind(cp="best").fit(frame[train], "y", weights_of(frame)[train], groups="group")
        assert model.cp_table_.equals(alone.cp_table_)
        assert model.nodes().equals(alone.nodes())


def test_groups_reach_the_folds():
    rng = np.random.default_rng(0)
    subject = np.arange(80).repeat(5)
    X = rng.normal(size=(80, 3))[subject] + rng.normal(size=(400, 3)) / 1000
    y = rng.integers(0, 2, 80)[subject]
    tree = rfcv.DecisionTreeClassifier(cp="best")
    assert tree.fit(X, y).cp_table_["xerror"].min() < 0.2
    assert tree.fit(X, y, groups=subject).cp_table_["xerror"].min() > 0.7
    with pytest.raises(ValueError, match="cp_cv puts rows of one group"):
        tree.set_params(cp_cv=rfcv.KFold()).fit(X, y, groups=subject)


@pytest.mark.parametrize("kind", TREES)
def test_the_table_ignores_threads_rows_without_weight_and_the_weights_scale(kind):
    frame = noisy_table(kind)
    tree = kind(cp_cv=10, min_samples_leaf=5, n_jobs=1)
    table = tree.fit(frame, "y").cp_table_
    assert tree.set_params(n_jobs=3).fit(frame, "y").cp_table_.equals(table)
    for scale in [2.0**-300, 2.0**300]:
        assert tree.fit(frame, "y", np.full(240, scale)).cp_table_.equals(table)
    padded = pl.concat([noisy_table(kind, 60, seed=5), frame])
    assert tree.fit(padded, "y", np.arange(300) >= 60).cp_table_.equals(table)


def test_fractional_weights_break_no_ties_in_the_table():
    kind = rfcv.DecisionTreeClassifier
    frame = noisy_table(kind)
    expected = kind().fit(frame, "y").cp_table_
    assert_frame_equal(kind().fit(frame, "y", np.full(240, 0.1)).cp_table_, expected)


def test_the_table_ignores_the_targets_scale():
    kind = rfcv.DecisionTreeRegressor
    frame = noisy_table(kind)
    table = kind(cp_cv=4, cp=0.005).fit(frame, "y").cp_table_
    for y in [pl.col("y") * 1e-90, pl.col("y") * 1e90, pl.col("y") + 1e8]:
        assert_frame_equal(kind(cp_cv=4, cp=0.005).fit(frame, y).cp_table_, table)


def test_class_weights_count_in_the_held_out_error():
    kind = rfcv.DecisionTreeClassifier
    frame = noisy_table(kind)
    by_class = kind(cp_cv=5, class_weight={0: 4}).fit(frame, "y")
    by_row = kind(cp_cv=5).fit(frame, "y", np.where(frame["y"] == 0, 4, 1))
    assert_frame_equal(by_class.cp_table_, by_row.cp_table_)


def test_repeating_the_folds_does_not_shrink_the_standard_error():
    kind = rfcv.DecisionTreeRegressor
    frame = noisy_table(kind)
    pairs = list(rfcv.KFold(3).split(frame))
    once, thrice = (kind(cp_cv=pairs * n, cp=0.005).fit(frame, "y").cp_table_ for n in (1, 3))
    assert_frame_equal(once, thrice)


@pytest.mark.parametrize("kind", TREES)
def test_a_root_without_error_has_no_relative_xerror(kind):
    tree = kind(cp="one_se").fit(np.arange(20.0)[:, None], np.ones(20, int))
    assert tree.cp_table_.rows() == [(0.0, 0, 1.0, None, None)]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cp": "least"}, "cp must be 'best' or 'one_se'"),
        ({"cp": -0.1}, "cp must be finite and at least 0"),
        ({"cp": "best", "ccp_alpha": 0.1}, "set only one"),
        ({"cp_cv": 1}, "cp_cv"),
        ({"cp_cv": "nowhere"}, "nowhere"),
    ],
)
def test_bad_settings_are_named(params, message):
    kind = rfcv.DecisionTreeRegressor
    with pytest.raises(ValueError, match=message):
        kind(**params).fit(noisy_table(kind), "y")


@pytest.mark.parametrize("cp", [-1, np.nan, np.inf, "best", None])
def test_prune_takes_only_a_price(cp):
    with pytest.raises((ValueError, TypeError), match="cp must be"):
        rfcv.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).prune(cp)

"""What each splitter promises, over any rows, labels, groups and seed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rfcv
import sklearn
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import model_selection as sk
from sklearn.tree import DecisionTreeClassifier

seeds = st.integers(0, 2**64 - 1)
n_folds = st.integers(2, 7)
n_repeats = st.integers(1, 3)


@st.composite
def tables(draw, min_rows=7):
    """Skewed labels and groups, so that some are rare and one may hold most rows."""
    rng = np.random.default_rng(draw(seeds))
    n = draw(st.integers(min_rows, 90))

    def column(n_values):
        return rng.choice(n_values, n, p=rng.dirichlet(np.full(n_values, 0.6)))

    return column(draw(st.integers(1, 12))), column(draw(st.integers(2, 40)))


def partitions(splitter, y, groups=None):
    """Each repeat's test sets, checked to hold every row once and to train on all the rest."""
    rows = np.arange(len(y))
    splits = list(splitter.split(y, y, groups))
    assert len(splits) == splitter.get_n_splits(y, y, groups)
    for train, test in splits:
        assert len(test) > 0
        assert np.array_equal(train, np.setdiff1d(rows, test))
        assert groups is None or not np.isin(groups[train], groups[test]).any()
    tests, size = [test for _, test in splits], getattr(splitter, "n_splits", len(splits))
    repeats = [tests[start : start + size] for start in range(0, len(tests), size)]
    for repeat in repeats:
        assert np.array_equal(np.sort(np.concatenate(repeat)), rows)
    return repeats


def spread(tests, among=None):
    return np.ptp([len(test) if among is None else among[test].sum() for test in tests])


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


@given(tables(), n_folds, n_repeats, seeds)
def test_k_fold_sizes_differ_by_at_most_one(table, k, repeats, seed):
    for tests in partitions(rfcv.KFold(k, n_repeats=repeats, random_state=seed), table[0]):
        assert spread(tests) <= 1


@given(tables(), n_folds, n_repeats, seeds, st.booleans())
def test_stratified_sizes_and_class_counts_differ_by_at_most_one(table, k, repeats, seed, shuffle):
    y = table[0]
    splitter = rfcv.StratifiedKFold(
        k, n_repeats=repeats if shuffle else 1, shuffle=shuffle, random_state=seed
    )
    for tests in partitions(splitter, y):
        assert spread(tests) <= 1
        assert all(spread(tests, y == label) <= 1 for label in set(y))


@given(st.integers(7, 90), n_folds, seeds)
def test_a_continuous_target_is_stratified_by_rank(n, k, seed):
    y = np.random.default_rng(seed).lognormal(size=n)
    [tests] = partitions(rfcv.StratifiedKFold(k, random_state=seed), y)
    assert all(spread(tests, y <= value) <= 1 for value in y)


@given(tables(), n_folds, n_repeats, seeds, st.booleans())
def test_group_folds_keep_groups_whole_and_none_is_empty(table, k, repeats, seed, stratified):
    y, groups = table
    assume(len(set(groups)) >= k)
    kind = rfcv.StratifiedGroupKFold if stratified else rfcv.GroupKFold
    for tests in partitions(kind(k, n_repeats=repeats, random_state=seed), y, groups):
        assert stratified or spread(tests) <= np.bincount(groups).max()


@given(tables())
def test_leaving_one_out_equals_scikit_learn(table):
    y, groups = table
    assume(len(set(groups)) >= 2)
    partitions(rfcv.LeaveOneOut(), y[:12])
    partitions(rfcv.LeaveOneGroupOut(), y, groups)
    assert listed(rfcv.LeaveOneOut().split(y)) == listed(sk.LeaveOneOut().split(y))
    expected = listed(sk.LeaveOneGroupOut().split(y, y, groups))
    assert listed(rfcv.LeaveOneGroupOut().split(y, y, groups)) == expected


@given(tables(), st.floats(0.02, 0.85), n_repeats, seeds, st.booleans())
def test_a_holdout_has_its_size_and_each_class_its_share(table, share, repeats, seed, stratified):
    y = table[0]
    splitter = rfcv.Holdout(share, n_repeats=repeats, stratify=stratified, random_state=seed)
    splits = list(splitter.split(y, y))
    assert len(splits) == splitter.get_n_splits()
    for train, test in splits:
        assert len(test) == np.ceil(share * len(y))
        assert np.array_equal(train, np.setdiff1d(np.arange(len(y)), test))
        for label in set(y) if stratified else ():
            assert abs((y[test] == label).sum() - (y == label).mean() * len(test)) < 1


@given(tables(), st.floats(0.02, 0.85), seeds, st.booleans())
def test_a_holdout_keeps_groups_whole_and_neither_side_is_empty(table, share, seed, stratified):
    y, groups = table
    assume(len(set(groups)) >= 2)
    [(train, test)] = rfcv.Holdout(share, stratify=stratified, random_state=seed).split(
        y, y, groups
    )
    assert min(len(train), len(test)) > 0
    assert np.array_equal(train, np.setdiff1d(np.arange(len(y)), test))
    assert not np.isin(groups[train], groups[test]).any()
    assert stratified or abs(len(test) - share * len(y)) <= np.bincount(groups).max() + 1


@pytest.mark.parametrize("stratify", [None, np.arange(20) % 3, np.arange(20) / 7])
def test_a_holdout_gives_every_row_the_same_chance(stratify):
    splits = rfcv.Holdout(0.3, n_repeats=2000, stratify=stratify).split(range(20))
    chances = np.bincount(np.concatenate([test for _, test in splits])) / 2000
    assert chances == pytest.approx(0.3, abs=0.04)


@given(tables(min_rows=40), n_folds)
def test_unshuffled_folds_equal_scikit_learns(table, k):
    y, groups = table
    y = np.r_[y % 3, np.arange(3).repeat(k)][::-1]
    assume(len(set(groups)) >= k)
    for ours, theirs, data in [
        (rfcv.KFold, sk.KFold, (y,)),
        (rfcv.StratifiedKFold, sk.StratifiedKFold, (y, y)),
        (rfcv.GroupKFold, sk.GroupKFold, (groups, None, groups)),
    ]:
        assert listed(ours(k, shuffle=False).split(*data)) == listed(theirs(k).split(*data))


@pytest.mark.parametrize("kind", [rfcv.GroupKFold, rfcv.StratifiedGroupKFold])
def test_one_group_with_most_rows_leaves_no_fold_empty(kind):
    groups = np.r_[np.zeros(90, int), np.arange(10) % 4 + 1]
    for tests in partitions(kind(5, n_repeats=10), np.arange(100) % 2, groups):
        assert sorted(map(len, tests)) == [2, 2, 3, 3, 90]


def test_grouped_stratifying_spreads_a_rare_class_and_a_continuous_target():
    rng = np.random.default_rng(0)
    groups = rng.integers(100, size=2000)
    rare, level = groups < 10, rng.normal(size=100)[groups]
    for tests in partitions(rfcv.StratifiedGroupKFold(n_repeats=5), rare, groups):
        assert [len(set(groups[test][rare[test]])) for test in tests] == [2] * 5
        assert spread(tests) < 40
    plain, stratified = (
        np.std([level[test].mean() for _, test in kind(n_repeats=20).split(level, level, groups)])
        for kind in (rfcv.GroupKFold, rfcv.StratifiedGroupKFold)
    )
    assert stratified < plain / 2
    for _, test in rfcv.Holdout(0.3, n_repeats=10, stratify=True).split(rare, rare, groups):
        assert rare[test].sum() / rare.sum() == pytest.approx(0.3, abs=0.07)


@pytest.mark.parametrize(
    "kind",
    [rfcv.KFold, rfcv.StratifiedKFold, rfcv.GroupKFold, rfcv.StratifiedGroupKFold, rfcv.Holdout],
)
def test_the_seed_decides_the_splits_and_repeats_differ(kind):
    sized = np.arange(20).repeat(np.arange(1, 21))
    y, groups = np.arange(len(sized)) / 3, sized if "Group" in kind.__name__ else None

    def tests(**settings):
        splitter = pickle.loads(pickle.dumps(kind(**settings)))
        return {tuple(test) for _, test in splitter.split(y, y, groups)}

    assert tests() == tests(random_state=0) != tests(random_state=1)
    assert tests(random_state=None) != tests(random_state=None)
    assert tests() < tests(n_repeats=2)


def test_stratifying_on_columns_balances_their_combinations():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "site": pl.Series(rng.choice(["a", "b", "c"], 300)).replace("c", None),
            "sick": rng.random(300) < 0.2,
            "age": rng.uniform(20, 80, 300),
        }
    )
    for stratify in (["site", "sick"], ["site", pl.col("age") > 50], "site", frame["sick"]):
        tests = [test for _, test in rfcv.StratifiedKFold(stratify=stratify).split(frame)]
        for _, rows in frame.with_row_index().group_by(stratify):
            assert spread(tests, np.isin(np.arange(300), rows["index"])) <= 1
    tests = [test for _, test in rfcv.StratifiedKFold(stratify=["age", "sick"]).split(frame)]
    assert spread(tests, frame["sick"].to_numpy()) <= 5
    assert spread(tests, (frame["age"].rank() <= 60).to_numpy()) <= 1


def test_every_container_gives_the_same_splits():
    y, groups = list("abcabbabccab"), [5, 5, 1, 1, 2, 2, 9, 9, 3, 3, 4, 4]
    frame = pl.DataFrame({"y": y, "g": groups})
    split = rfcv.StratifiedGroupKFold(3).split
    expected = listed(split(np.zeros((12, 2)), np.array(y), np.array(groups)))
    assert listed(split(frame, "y", "g")) == expected
    assert listed(split(frame, pl.col("y"), pl.col("g") * 2)) == expected
    assert listed(split(frame, frame["y"].cast(pl.Categorical), frame["g"])) == expected
    assert listed(split(pd.DataFrame({"y": y, "g": groups}), "y", "g")) == expected
    assert listed(split([[0]] * 12, y, pd.Series(groups))) == expected


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "cv",
    [
        rfcv.KFold(3, n_repeats=2),
        rfcv.StratifiedKFold(3),
        rfcv.GroupKFold(3),
        rfcv.StratifiedGroupKFold(3),
        rfcv.LeaveOneOut(),
        rfcv.LeaveOneGroupOut(),
        rfcv.TimeSeriesSplit(3),
        rfcv.Holdout(n_repeats=2),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters_serve_as_scikit_learns_cv(cv, routing):
    y = np.arange(16) % 2
    X, grouped = y[:, None], "Group" in repr(cv) or "Holdout" in repr(cv)
    groups = {"groups": np.arange(16) // 4} if grouped else {}
    search = sk.GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=cv)
    with sklearn.config_context(enable_metadata_routing=routing):
        search = sklearn.clone(search).fit(X, y, **groups)
    assert search.n_splits_ == cv.get_n_splits(X, y, **groups)
    assert search.best_score_ == 1


def test_a_splitter_that_ignores_groups_says_so():
    with pytest.warns(UserWarning, match="KFold ignores groups.*GroupKFold"):
        next(rfcv.KFold(2).split(range(4), groups=[0, 0, 1, 1]))


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        (lambda: rfcv.KFold(1), ValueError, "n_splits must be at least 2"),
        (lambda: rfcv.KFold(2.0), TypeError, "n_splits must be an integer"),
        (lambda: rfcv.KFold(10**30), ValueError, "n_splits must be at most"),
        (lambda: rfcv.KFold(n_repeats=0), ValueError, "n_repeats"),
        (lambda: rfcv.KFold(n_repeats=2, shuffle=False), ValueError, "repeats are alike"),
        (lambda: rfcv.KFold(5).split(range(4)), ValueError, "5 folds from 4 rows"),
        (lambda: rfcv.KFold(5).split([]), ValueError, "at least 5 rows"),
        (lambda: rfcv.StratifiedKFold().split(range(9)), ValueError, "pass y"),
        (lambda: rfcv.StratifiedKFold().split(range(9), [0, 1]), ValueError, "y has 2"),
        (lambda: rfcv.GroupKFold().split(range(9)), ValueError, "GroupKFold needs groups"),
        (lambda: rfcv.GroupKFold(3).split(range(4), None, [1, 1, 2, 2]), ValueError, "2 groups"),
        (lambda: rfcv.GroupKFold(2).split(range(3), None, [1, None, 2]), ValueError, "missing"),
        (lambda: rfcv.LeaveOneOut().split([1]), ValueError, "at least 2 rows"),
        (lambda: rfcv.LeaveOneGroupOut().split([1, 2], None, [7, 7]), ValueError, "2 groups"),
        (lambda: rfcv.Holdout(1.0), ValueError, "test_size must be a share"),
        (lambda: rfcv.Holdout(9).split(range(9)), ValueError, "9 rows cannot be split"),
        (lambda: rfcv.Holdout().split(range(4), None, [7] * 4), ValueError, "2 groups"),
    ],
)
def test_an_impossible_split_says_what_to_change(request_, error, message):
    with pytest.raises(error, match=message):
        next(request_())


def test_train_test_split_returns_the_types_given_and_keeps_rows_together():
    ids = np.arange(20)
    frame = pl.DataFrame({"id": ids})
    data = [ids, ids.tolist(), frame, frame["id"], pd.DataFrame(ids, index=ids[::-1])]
    parts = rfcv.train_test_split(*data)
    assert [type(part) for part in parts] == [type(each) for each in data for _ in range(2)]
    rows = [np.asarray(part).ravel().tolist() for part in parts]
    assert rows == rows[:2] * len(data)
    assert (len(rows[1]), sorted(rows[0] + rows[1])) == (5, ids.tolist())
    assert rows[0] != sorted(rows[0])


@pytest.mark.parametrize(
    "sizes",
    [{}, {"test_size": 0.1}, {"train_size": 0.5}, {"test_size": 4, "train_size": 0.3}],
    ids=str,
)
def test_train_test_split_has_scikit_learns_sizes(sizes):
    rows = list(range(31))
    expected = sk.train_test_split(rows, shuffle=False, **sizes)
    assert rfcv.train_test_split(rows, shuffle=False, **sizes) == expected
    train, test = rfcv.train_test_split(rows, **sizes)
    assert [len(train), len(test)] == [len(part) for part in expected]
    assert not set(train) & set(test)


def test_train_test_split_honours_stratify_and_groups():
    frame = pl.DataFrame({"y": ["rare"] * 20 + ["common"] * 180, "g": np.arange(200) // 2})
    for stratify in ("y", ["y"], frame["y"], frame["y"].to_list()):
        parts = rfcv.train_test_split(frame, test_size=0.2, train_size=0.4, stratify=stratify)
        assert [(len(part), (part["y"] == "rare").sum()) for part in parts] == [(80, 8), (40, 4)]
    train, test = rfcv.train_test_split(frame, test_size=40, train_size=80, groups="g")
    assert (len(train), len(test)) == (80, 40)
    assert not set(train["g"]) & set(test["g"])
    with pytest.raises(ValueError, match="shuffle=True"):
        rfcv.train_test_split(frame, groups="g", shuffle=False)
    with pytest.raises(ValueError, match="one length"):
        rfcv.train_test_split(frame, [1, 2])


@pytest.mark.parametrize(
    ("splitter", "expected"),
    [
        (rfcv.KFold(3), [0, 2, 4, 6]),
        (rfcv.StratifiedKFold(3), [0, 1, 9, 11]),
        (rfcv.GroupKFold(3), [4, 5, 6, 7]),
        (rfcv.StratifiedGroupKFold(3), [4, 5, 6, 7]),
        (rfcv.Holdout(), [0, 2, 5]),
        (rfcv.Holdout(stratify=True), [4, 5, 6]),
    ],
    ids=str,
)
def test_a_seed_means_the_same_rows_in_every_release(splitter, expected):
    rows = np.arange(12)
    groups = rows // 2 if "Group" in repr(splitter) else None
    assert next(splitter.split(rows, rows % 3, groups))[1].tolist() == expected
